// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Devices and the module leave while connections are in every state. */
#include "rig.h"

#define STATES (IB_CM_SIDR_REQ_RCVD + 1)
/* Far below any timer of the connections, so nothing can have waited for a peer. */
#define PROMPT_MS 5000
/* A pair's is 33 s, and the timer wheel may add an eighth. */
#define TIMEWAIT_MS 40000

static void reach_every_state(struct kunit *test, struct pair *pairs[STATES])
{
	enum ib_cm_state state;

	for (state = 0; state < STATES; state++) {
		pairs[state] = rig_pair(test);
		rig_reach(pairs[state], state);
	}
}

static void expect_orphaned(struct pair *pair, struct endpoint *ep)
{
	enum call call;

	expect_state(ep, IB_CM_IDLE);
	for (call = CALL_REQ; call < CALL_COUNT; call++)
		KUNIT_EXPECT_EQ_MSG(ep->test, make_call(pair, ep->id, call),
				    call == CALL_COMM_EST ? -ENODEV : -EINVAL,
				    "%s", call_name(call));
	endpoint_expect_silence(ep, 0);
	endpoint_destroy(ep);
}

static void remove_device(struct kunit *test, enum side side)
{
	ktime_t start = ktime_get();

	KUNIT_ASSERT_TRUE(test, ib_device_try_get(rig_device(side)));
	ib_unregister_device_and_put(rig_device(side));
	KUNIT_EXPECT_LT(test, ktime_ms_delta(ktime_get(), start), PROMPT_MS);
}

static void devices_leave_under_live_connections(struct kunit *test)
{
	struct pair *pairs[STATES], *lap = rig_pair(test), *lingering = rig_pair(test);
	enum ib_cm_state state;

	reach_every_state(test, pairs);
	rig_reach(lap, IB_CM_ESTABLISHED);
	rig_reach(lingering, IB_CM_ESTABLISHED);
	wire_cut(true);
	assert_ok(test, make_call(lap, lap->active->id, CALL_LAP));
	endpoint_destroy(lingering->active);

	remove_device(test, CLIENT);
	remove_device(test, SERVER);
	expect_orphaned(lap, lap->active);
	expect_orphaned(lap, lap->passive);
	expect_orphaned(lingering, lingering->passive);
	endpoint_destroy(lap->listener);
	endpoint_destroy(lingering->listener);
	/* Timewait needs no device, and runs out as usual. */
	endpoint_expect_within(pairs[IB_CM_TIMEWAIT]->active, IB_CM_TIMEWAIT_EXIT, TIMEWAIT_MS);
	endpoint_expect_within(pairs[IB_CM_TIMEWAIT]->passive, IB_CM_TIMEWAIT_EXIT, TIMEWAIT_MS);
	for (state = 0; state < STATES; state++) {
		expect_orphaned(pairs[state], pairs[state]->active);
		if (pairs[state]->passive)
			expect_orphaned(pairs[state], pairs[state]->passive);
		endpoint_destroy(pairs[state]->listener);
	}
	assert_eventually(test, !admin_stat(test, "live", NULL));

	admin_shell(test, "rdma link add cm_a type rxe netdev veth_a; "
			  "rdma link add cm_b type rxe netdev veth_b");
}

static void devices_that_come_back_are_served(struct kunit *test)
{
	pair_reach(rig_pair(test), IB_CM_TIMEWAIT);
}

static void destroy_unheard(struct endpoint *ep)
{
	if (!ep)
		return;
	ep->id->remote_cm_qpn = 0x4321;
	endpoint_destroy(ep);
}

/* rxe.suite unloads the module on top of what this leaves. */
static void connections_outlive_their_ids(struct kunit *test)
{
	long before = admin_stat(test, "live", "connections");
	struct pair *pairs[STATES];
	enum ib_cm_state state;

	reach_every_state(test, pairs);
	for (state = 0; state < STATES; state++) {
		destroy_unheard(pairs[state]->active);
		destroy_unheard(pairs[state]->passive);
		endpoint_destroy(pairs[state]->listener);
	}
	msleep(QUIET_MS);
	KUNIT_EXPECT_GT(test, admin_stat(test, "live", "connections"), before);
}

static struct kunit_case lifetime_cases[] = {
	KUNIT_CASE(devices_leave_under_live_connections),
	KUNIT_CASE(devices_that_come_back_are_served),
	KUNIT_CASE(connections_outlive_their_ids),
	{}
};

RIG_SUITE(lifetime);
