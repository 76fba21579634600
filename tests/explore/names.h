/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The table's words, from the lists that make its enumerations. */
#ifndef NAMES_H
#define NAMES_H

#include "proto/fsm.h"

extern const char *const state_names[], *const lap_names[], *const event_names[];
extern const char *const msg_names[], *const input_names[], *const subject_names[];
extern const char *const drop_names[];

#endif /* NAMES_H */
