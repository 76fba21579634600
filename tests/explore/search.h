/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SEARCH_H
#define SEARCH_H

#include "world.h"

bool search(const struct bounds *within);

#endif /* SEARCH_H */
