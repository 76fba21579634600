/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What must hold in every run. */
#ifndef PROMISES_H
#define PROMISES_H

#include "world.h"

/* The first promise that did not hold, or NULL. */
extern const char *broken;

static inline bool expect(bool holds, const char *promise)
{
	if (!holds && !broken)
		broken = promise;
	return holds;
}

bool world_is_quiet(const struct world *w);
bool world_is_waiting(const struct world *w);

void past_give_up(struct world *w, int request);
void past_cut_off(struct world *w);
void past_lose(struct world *w, union message msg);
void past_forget(struct world *w, const struct end *end);

void promises_of_step(struct world *w, const struct end *end, const struct conn *before,
		      const struct step *step);
void promises_of_world(const struct world *w);
void promises_of_last_world(const struct world *w);

#endif /* PROMISES_H */
