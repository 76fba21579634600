/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SCHEDULE_H
#define SCHEDULE_H

#include <stdbool.h>

bool schedule_check(void);

#endif /* SCHEDULE_H */
