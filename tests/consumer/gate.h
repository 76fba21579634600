/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A place where handlers sleep until the case lets them go on. */
#ifndef IBCM_TEST_GATE_H
#define IBCM_TEST_GATE_H

#include "endpoint.h"

struct gate {
	struct completion open;
	atomic_t arrivals;
};

static inline void gate_open(void *gate)
{
	complete_all(&((struct gate *)gate)->open);
}

static inline void gate_pass(struct gate *gate)
{
	atomic_inc(&gate->arrivals);
	wait_for_completion(&gate->open);
}

/*
 * One a case. Make it after the endpoints, so that a case that aborts opens it
 * before it destroys them.
 */
static inline struct gate *gate_create(struct kunit *test)
{
	static struct gate gate;

	init_completion(&gate.open);
	atomic_set(&gate.arrivals, 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action(test, gate_open, &gate), 0);
	return &gate;
}

/* A hook, with the gate as its data. */
static inline int wait_at_gate(struct endpoint *ep, const struct ib_cm_event *event)
{
	gate_pass(ep->hook_data);
	return 0;
}

#endif /* IBCM_TEST_GATE_H */
