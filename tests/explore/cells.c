// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdio.h>

#include "cells.h"
#include "names.h"
#include "promises.h"

enum { BY_TWO_ENDS = BIT(0), BY_FORGER = BIT(1) };

static u8 reached[CM_INPUT_COUNT][CM_STATE_COUNT][CM_LAP_STATE_COUNT];

void cells_reach(enum cm_state state, enum cm_lap_state lap, enum cm_input input)
{
	const struct cm_rule *rule = cm_fsm_rule(state, lap, input);

	reached[input][state][lap] |= bounds->forged_ids ? BY_FORGER : BY_TWO_ENDS;
	if (rule->as_destroy)
		rule = cm_fsm_rule(state, lap, CM_CALL_DESTROY);
	expect(!rule->impossible, "no cell that is marked impossible is reached");
}

struct cm_effects cells_decide(enum cm_state state, enum cm_lap_state lap, enum cm_input input)
{
	cells_reach(state, lap, input);
	return decide(state, lap, input);
}

/* Who has had @rule decide in any of these states. */
static int reached_by(enum cm_input input, const struct cm_rule *rule, u32 states, u32 laps)
{
	int by = 0;

	for (int state = CM_IDLE; state < CM_STATE_COUNT; state++)
		for (int lap = CM_LAP_UNINIT; lap < CM_LAP_STATE_COUNT; lap++)
			if (cm_state_in(state, states) && cm_state_in(lap, laps) &&
			    cm_fsm_rule(state, lap, input) == rule)
				by |= reached[input][state][lap];
	return by;
}

/* @rule without the states in which an earlier rule hides it. */
struct cm_rule cells_of_rule(enum cm_input input, const struct cm_rule *rule)
{
	struct cm_rule visible = *rule;

	visible.states = 0;
	visible.laps = 0;
	for (int state = CM_IDLE; state < CM_STATE_COUNT; state++) {
		for (int lap = CM_LAP_UNINIT; lap < CM_LAP_STATE_COUNT; lap++) {
			if (cm_fsm_rule(state, lap, input) != rule)
				continue;
			visible.states |= BIT(state);
			visible.laps |= rule->laps & BIT(lap);
		}
	}
	return visible;
}

struct tally {
	int two_ends, forger, missed, impossible;
};

static void count(struct tally *tally, enum cm_input input, const struct cm_rule *rule,
		  const char *where, int by)
{
	tally->two_ends += !!(by & BY_TWO_ENDS);
	tally->forger += by == BY_FORGER;
	tally->missed += !by;
	if (!by)
		printf("FAILED: rule %td of %s is never reached in %s, and is not marked so\n",
		       rule - cm_fsm_rules[input] + 1, input_names[input], where);
}

/* A rule that acts must be reached in each state that it lists, any other in some state. */
static void check_rule(struct tally *tally, enum cm_input input, const struct cm_rule *rule)
{
	bool acts = !rule->effects.drop || rule->effects.reply;
	struct cm_rule visible = cells_of_rule(input, rule);

	if (rule->impossible) {
		tally->impossible++;
	} else if (!acts || rule->states == CM_ANY_STATE || !visible.states) {
		count(tally, input, rule, "any state", reached_by(input, rule, ~0U, ~0U));
	} else if (rule->laps) {
		for (int lap = CM_LAP_UNINIT; lap < CM_LAP_STATE_COUNT; lap++)
			if (cm_state_in(lap, visible.laps))
				count(tally, input, rule, lap_names[lap],
				      reached_by(input, rule, ~0U, BIT(lap)));
	} else {
		for (int state = CM_IDLE; state < CM_STATE_COUNT; state++)
			if (cm_state_in(state, visible.states))
				count(tally, input, rule, state_names[state],
				      reached_by(input, rule, BIT(state), ~0U));
	}
}

/* After all the searches. */
bool cells_check(void)
{
	struct tally tally = {};

	for (int input = 0; input < CM_INPUT_COUNT; input++) {
		const struct cm_rule *rule = cm_fsm_rules[input];

		do
			check_rule(&tally, input, rule);
		while (rule++->states != CM_ANY_STATE);
	}
	printf("%-10s %d reached by two ends, %d only by forged messages, %d missed; ", "cells",
	       tally.two_ends, tally.forger, tally.missed);
	printf("%d rules marked impossible\n", tally.impossible);
	return !tally.missed;
}
