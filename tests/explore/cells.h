/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Which cells of the table the searches reach. */
#ifndef CELLS_H
#define CELLS_H

#include "proto/fsm.h"

static inline struct cm_effects decide(enum cm_state state, enum cm_lap_state lap,
				       enum cm_input input)
{
	struct cm_effects effects;

	cm_fsm_decide(state, lap, input, &effects);
	return effects;
}

void cells_reach(enum cm_state state, enum cm_lap_state lap, enum cm_input input);
struct cm_effects cells_decide(enum cm_state state, enum cm_lap_state lap, enum cm_input input);
struct cm_rule cells_of_rule(enum cm_input input, const struct cm_rule *rule);
bool cells_check(void);

#endif /* CELLS_H */
