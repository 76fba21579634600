/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SCHEDULE_H
#define SCHEDULE_H

#include <stdbool.h>

#define MS	1000ULL
#define SECOND	(1000 * MS)
#define START	(1000 * SECOND)

bool schedule_check(void);
bool budget_check(void);

#endif /* SCHEDULE_H */
