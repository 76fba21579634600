// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An MRA goes out when the consumer asks for one, and at no other time. */
#include "rig.h"

static const struct deferral {
	const char *name;
	enum ib_cm_state state;
	u16 attribute;
	/* The MRA's Message MRAed field, in place. */
	u8 acknowledged;
	bool through_prepare;
} deferrals[] = {
	{ "REQ, flag", IB_CM_REQ_RCVD, 0x10, 0x00 },
	{ "REQ, prepare", IB_CM_REQ_RCVD, 0x10, 0x00, true },
	{ "REP, flag", IB_CM_REP_RCVD, 0x13, 0x40 },
	{ "REP, prepare", IB_CM_REP_RCVD, 0x13, 0x40, true },
	{ "LAP, flag", IB_CM_ESTABLISHED, 0x19, 0x80 },
	{ "LAP, prepare", IB_CM_ESTABLISHED, 0x19, 0x80, true },
};

KUNIT_ARRAY_PARAM_DESC(deferral, deferrals, name);

static int defer(struct endpoint *ep, const struct ib_cm_event *event)
{
	const struct deferral *deferral = ep->test->param_value;
	char data[] = "wait";

	KUNIT_EXPECT_EQ(ep->test, deferral->through_prepare ? ib_prepare_cm_mra(ep->id) :
			ib_send_cm_mra(ep->id, IB_CM_MRA_FLAG_DELAY | 21, data, sizeof(data)), 0);
	/* The CM must have taken a copy. */
	memzero_explicit(data, sizeof(data));
	return 0;
}

static void a_deferred_mra_waits_for_a_duplicate(struct kunit *test)
{
	const struct deferral *deferral = test->param_value;
	struct pair *pair = rig_pair(test);
	struct endpoint *ep = rig_reach(pair, deferral->state);
	struct packet *duplicate, *mra;
	struct record *record;

	if (deferral->state == IB_CM_ESTABLISHED) {
		ep = pair->passive;
		ep->hook = defer;
		assert_ok(test, make_call(pair, pair->active->id, CALL_LAP));
		endpoint_expect(ep, IB_CM_LAP_RECEIVED);
		ep->hook = NULL;
		wire_skip();
		KUNIT_EXPECT_EQ(test, ep->id->lap_state, IB_CM_MRA_LAP_SENT);
	} else {
		defer(ep, NULL);
	}
	wire_expect_silence();

	duplicate = wire_last(cpu_to_be16(deferral->attribute));
	wire_deliver(duplicate);
	mra = wire_expect(CM_MRA_ATTR_ID);
	KUNIT_EXPECT_EQ(test, mra->mad[MAD_BODY + 8], deferral->acknowledged);
	record = endpoint_expect(pair_other(pair, ep), IB_CM_MRA_RECEIVED);
	KUNIT_EXPECT_EQ(test, record->event.param.mra_rcvd.service_timeout,
			deferral->through_prepare ? 24 : 21);
	KUNIT_EXPECT_STREQ(test, (char *)record->private_data,
			   deferral->through_prepare ? "" : "wait");

	wire_deliver(duplicate);
	assert_eventually(test, mra->copies == 2);
	wire_expect_silence();
	endpoint_expect_silence(ep, 0);
	endpoint_expect_silence(pair->listener, 0);
}

static void expect_duplicate_unanswered(struct kunit *test, enum side side, __be16 attr_id,
					const char *counter)
{
	long before = admin_counter(test, rig_device(side), 1, counter);

	wire_deliver(wire_last(attr_id));
	assert_eventually(test, admin_counter(test, rig_device(side), 1, counter) == before + 1);
	wire_expect_silence();
}

static void no_mra_is_sent_unasked(struct kunit *test)
{
	struct pair *pair = rig_pair(test);

	rig_reach(pair, IB_CM_REQ_RCVD);
	expect_duplicate_unanswered(test, SERVER, CM_REQ_ATTR_ID, "cm_rx_duplicates/req");
	pair_send_rep(pair);
	wire_expect(CM_REP_ATTR_ID);
	expect_duplicate_unanswered(test, CLIENT, CM_REP_ATTR_ID, "cm_rx_duplicates/rep");
}

/* As rdma_cm does: the user sees the request first, and may have no room. */
static int ask_the_user_then_arm(struct endpoint *ep, const struct ib_cm_event *event)
{
	struct gate *user = ep->hook_data;

	gate_pass(user);
	if (atomic_read(&user->arrivals) == 1)
		return -ENOMEM;
	KUNIT_EXPECT_EQ(ep->test, ib_prepare_cm_mra(ep->id), 0);
	return 0;
}

static void a_slow_user_with_a_full_backlog_causes_no_rej(struct kunit *test)
{
	struct pair *pair = rig_pair(test);
	struct gate *user = gate_create(test);

	pair->listener->hook_data = user;
	pair->listener->hook = ask_the_user_then_arm;
	assert_ok(test, ib_send_cm_req(pair->active->id, &pair->req));
	wire_expect(CM_REQ_ATTR_ID);
	assert_eventually(test, atomic_read(&user->arrivals));
	expect_duplicate_unanswered(test, SERVER, CM_REQ_ATTR_ID, "cm_rx_duplicates/req");
	gate_open(user);
	endpoint_request(pair->listener);
	wire_expect_silence();

	pair->passive = rig_repeat_until_offered(pair);
	pair->passive->hook = NULL;
	wire_deliver(wire_last(CM_REQ_ATTR_ID));
	endpoint_expect(pair->active, IB_CM_MRA_RECEIVED);
	pair_send_rep(pair);
	pair_send_rtu(pair);
}

static struct kunit_case mra_cases[] = {
	KUNIT_CASE_PARAM(a_deferred_mra_waits_for_a_duplicate, deferral_gen_params),
	KUNIT_CASE(no_mra_is_sent_unasked),
	KUNIT_CASE(a_slow_user_with_a_full_backlog_causes_no_rej),
	{}
};

RIG_SUITE(mra);
