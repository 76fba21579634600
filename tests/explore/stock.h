/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The events and call results that the kernel's own ib_cm can give one ID. */
#ifndef STOCK_H
#define STOCK_H

#include "world.h"

/* Whether stock can take an ID from @before to @after with the same event or call result. */
bool stock_could(const struct conn *before, const struct conn *after, const struct step *step);
bool stock_refuses(const struct conn *conn, enum cm_input call);

#endif /* STOCK_H */
