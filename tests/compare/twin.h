/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Our module under another name, beside the stock one. */
#ifndef COMPARE_TWIN_H
#define COMPARE_TWIN_H

#include "cm_compat.h"
#include "consumer/consumer.h"

extern const struct cm_calls twin_calls;
/* Devices that are added while this is set are ours. The others are stock's. */
extern bool twin_claims_devices;

#endif /* COMPARE_TWIN_H */
