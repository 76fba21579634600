// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Alternate paths, and the LAP's independence of the connection's own message. */
#include "rig.h"

static const struct direction {
	const char *name;
	enum side proposer;
} directions[] = { { "from the client", CLIENT }, { "from the server", SERVER } };

KUNIT_ARRAY_PARAM_DESC(direction, directions, name);

static struct endpoint *end_of(struct pair *pair, enum side side)
{
	return side == CLIENT ? pair->active : pair->passive;
}

static struct packet *propose(struct endpoint *from)
{
	struct sa_path_rec path = rig_path(side_of(from), VIA_ALTERNATE);

	assert_ok(from->test, ib_send_cm_lap(from->id, &path, NULL, 0));
	return wire_expect(CM_LAP_ATTR_ID);
}

static void expect_apr(struct endpoint *ep, enum ib_cm_apr_status status)
{
	struct record *apr = endpoint_expect(ep, IB_CM_APR_RECEIVED);

	KUNIT_EXPECT_EQ(ep->test, apr->event.param.apr_rcvd.ap_status, status);
	KUNIT_EXPECT_EQ(ep->test, apr->id.state, IB_CM_ESTABLISHED);
	wire_skip();
}

static void expect_only_path(struct endpoint *ep, enum network network)
{
	struct ib_qp_attr attr;
	int mask;

	attr = rig_qp_attr(ep, IB_QPS_RTR, &mask);
	KUNIT_EXPECT_FALSE(ep->test, mask & IB_QP_ALT_PATH);
	rig_expect_address(ep, &attr.ah_attr, network);
	KUNIT_EXPECT_EQ(ep->test, ib_cm_notify(ep->id, IB_EVENT_PATH_MIG), -EINVAL);
}

static void expect_as_connected(struct endpoint *ep)
{
	int mask;

	expect_only_path(ep, VIA_IPV4);
	rig_qp_attr(ep, IB_QPS_RTS, &mask);
	KUNIT_EXPECT_EQ(ep->test, mask, IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_RETRY_CNT |
			IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC | IB_QP_TIMEOUT);
}

static void expect_alternate_loaded(struct endpoint *ep)
{
	struct ib_qp_attr attr;
	int mask;

	KUNIT_EXPECT_EQ(ep->test, ep->id->lap_state, IB_CM_LAP_IDLE);
	attr = rig_qp_attr(ep, IB_QPS_RTS, &mask);
	KUNIT_ASSERT_EQ(ep->test, mask, IB_QP_ALT_PATH | IB_QP_PATH_MIG_STATE);
	KUNIT_EXPECT_EQ(ep->test, attr.path_mig_state, IB_MIG_REARM);
	KUNIT_EXPECT_EQ(ep->test, attr.alt_port_num, 1);
	KUNIT_EXPECT_EQ(ep->test, attr.alt_timeout, 18);
	rig_expect_address(ep, &attr.alt_ah_attr, VIA_ALTERNATE);
	attr = rig_qp_attr(ep, IB_QPS_RTR, &mask);
	rig_expect_address(ep, &attr.ah_attr, VIA_IPV4);
}

static void a_path_is_loaded_and_migrated_to(struct kunit *test)
{
	enum side side = ((const struct direction *)test->param_value)->proposer;
	union ib_gid source = rig_gid(side, VIA_ALTERNATE);
	struct pair *pair = rig_pair(test);
	struct endpoint *from, *to;

	rig_reach(pair, IB_CM_ESTABLISHED);
	from = end_of(pair, side);
	to = end_of(pair, !side);
	to->hook = defer_lap;
	propose(from);
	KUNIT_EXPECT_EQ(test, from->id->lap_state, IB_CM_LAP_SENT);
	KUNIT_EXPECT_EQ(test, endpoint_expect(to, IB_CM_LAP_RECEIVED)->id.lap_state, IB_CM_LAP_RCVD);
	KUNIT_EXPECT_EQ(test, make_call(pair, pair->active->id, CALL_LAP), -EINVAL);
	expect_only_path(from, VIA_IPV4);
	expect_only_path(to, VIA_IPV4);

	assert_ok(test, make_call(pair, to->id, CALL_APR));
	expect_apr(from, IB_CM_APR_SUCCESS);
	expect_alternate_loaded(from);
	expect_alternate_loaded(to);

	assert_ok(test, ib_cm_notify(from->id, IB_EVENT_PATH_MIG));
	assert_ok(test, ib_cm_notify(to->id, IB_EVENT_PATH_MIG));
	expect_only_path(from, VIA_ALTERNATE);
	expect_only_path(to, VIA_ALTERNATE);
	assert_ok(test, ib_send_cm_dreq(from->id, NULL, 0));
	KUNIT_EXPECT_MEMEQ(test, &wire_expect(CM_DREQ_ATTR_ID)->source, &source, sizeof(source));
	endpoint_expect(to, IB_CM_DREQ_RECEIVED);
}

static void an_unanswered_lap_is_unsupported(struct kunit *test)
{
	enum side side = ((const struct direction *)test->param_value)->proposer;
	struct pair *pair = rig_pair(test);

	rig_reach(pair, IB_CM_ESTABLISHED);
	propose(end_of(pair, side));
	endpoint_expect(end_of(pair, !side), IB_CM_LAP_RECEIVED);
	expect_apr(end_of(pair, side), IB_CM_APR_UNSUPPORTED);
	expect_as_connected(pair->active);
	expect_as_connected(pair->passive);
}

static int refuse_lap(struct endpoint *ep, const struct ib_cm_event *event)
{
	if (event->event == IB_CM_LAP_RECEIVED)
		KUNIT_EXPECT_EQ(ep->test, ib_send_cm_apr(ep->id, IB_CM_APR_REJECT, NULL, 0, NULL, 0), 0);
	return 0;
}

static void a_refused_path_is_not_loaded(struct kunit *test)
{
	struct pair *pair = rig_pair(test);

	rig_reach(pair, IB_CM_ESTABLISHED);
	pair->passive->hook = refuse_lap;
	propose(pair->active);
	wire_expect(CM_APR_ATTR_ID);
	wire_expect_silence();
	expect_apr(pair->active, IB_CM_APR_REJECT);
	expect_as_connected(pair->active);
	expect_as_connected(pair->passive);
}

static void a_path_to_an_unknown_gid_is_refused(struct kunit *test)
{
	struct sa_path_rec path = rig_path(CLIENT, VIA_ALTERNATE);
	struct pair *pair = rig_pair(test);
	struct record *apr;

	path.dgid.raw[15] = 99;
	assert_ok(test, ib_send_cm_lap(rig_reach(pair, IB_CM_ESTABLISHED)->id, &path, NULL, 0));
	apr = endpoint_expect(pair->active, IB_CM_APR_RECEIVED);
	KUNIT_EXPECT_NE(test, apr->event.param.apr_rcvd.ap_status, IB_CM_APR_SUCCESS);
	endpoint_expect_silence(pair->passive, 0);
	expect_as_connected(pair->active);
	expect_as_connected(pair->passive);
}

static void lap_events_are_rate_limited(struct kunit *test)
{
	long before = admin_counter(test, rig_device(SERVER), 1, "cm_rx_msgs/lap");
	struct pair *pair = rig_pair(test);
	struct packet lap;
	int i;

	rig_reach(pair, IB_CM_ESTABLISHED);
	wire_cut(true);
	lap = *propose(pair->active);
	for (i = 1; i <= 50; i++) {
		be64_add_cpu(&lap.hdr.tid, 1);
		rig_forge(pair->passive, lap.mad);
		assert_eventually(test, admin_counter(test, rig_device(SERVER), 1,
						      "cm_rx_msgs/lap") == before + i &&
				  pair->passive->id->lap_state != IB_CM_LAP_RCVD);
	}
	endpoint_expect(pair->passive, IB_CM_LAP_RECEIVED);
	KUNIT_EXPECT_LT(test, pair->passive->events, 25);
}

/* Leaves the client's LAP repeating, on a cut wire. */
static struct packet *pending_lap(struct pair *pair, enum ib_cm_lap_state lap_state)
{
	struct fabric_packet mra;
	struct packet *lap;

	pair_hasten(pair);
	rig_reach(pair, IB_CM_ESTABLISHED);
	wire_cut(true);
	lap = propose(pair->active);
	if (lap_state == IB_CM_MRA_LAP_RCVD) {
		mra = rig_message(pair, pair->active, MRA);
		wire_put(&mra, { TID, be64_to_cpu(lap->hdr.tid) }, { ABOUT, OF_OTHER },
			 { SERVICE_TIMEOUT, pair->service_timeout });
		rig_forge(pair->active, &mra.mad);
		endpoint_expect(pair->active, IB_CM_MRA_RECEIVED);
	}
	KUNIT_ASSERT_EQ(pair->test, pair->active->id->lap_state, lap_state);
	return lap;
}

/* An MRA made here asks for over a minute. */
static void forge_to_client(struct pair *pair, enum message type, __be64 tid, u8 about)
{
	struct fabric_packet message = rig_message(pair, pair->active, type);

	wire_set(&message, TID, be64_to_cpu(tid));
	if (type == MRA || type == REJ)
		wire_set(&message, ABOUT, about);
	if (type == MRA)
		wire_set(&message, SERVICE_TIMEOUT, 24);
	rig_forge(pair->active, &message.mad);
}

static void late_answers_to_a_lap_leave_the_dreq_alone(struct kunit *test)
{
	struct pair *pair = rig_pair(test);
	struct packet *lap = pending_lap(pair, IB_CM_LAP_SENT), *dreq;

	assert_ok(test, ib_send_cm_dreq(pair->active->id, NULL, 0));
	dreq = wire_expect(CM_DREQ_ATTR_ID);
	forge_to_client(pair, MRA, lap->hdr.tid, OF_OTHER);
	forge_to_client(pair, APR, lap->hdr.tid, 0);
	wire_expect_repeating(dreq);
	endpoint_expect(pair->active, IB_CM_DREQ_ERROR);
	KUNIT_EXPECT_EQ(test, dreq->copies, 16);
}

static void other_answers_leave_the_lap_alone(struct kunit *test)
{
	struct pair *pair = rig_pair(test);
	struct packet *lap = pending_lap(pair, IB_CM_LAP_SENT);
	struct record *error;

	wire_deliver(wire_last(CM_REP_ATTR_ID));
	forge_to_client(pair, MRA, lap->hdr.tid, OF_REQ);
	forge_to_client(pair, MRA, lap->hdr.tid, OF_REP);
	forge_to_client(pair, RTU, lap->hdr.tid, 0);
	forge_to_client(pair, DREP, lap->hdr.tid, 0);

	error = endpoint_expect(pair->active, IB_CM_LAP_ERROR);
	KUNIT_EXPECT_EQ(test, error->event.param.send_status, IB_WC_RESP_TIMEOUT_ERR);
	KUNIT_EXPECT_EQ(test, lap->copies, 16);
	expect_as_connected(pair->active);
	propose(pair->active);
}

static void end_by_destroy(struct pair *pair)
{
	endpoint_destroy(pair->active);
}

static void end_by_own_dreq(struct pair *pair)
{
	assert_ok(pair->test, ib_send_cm_dreq(pair->active->id, NULL, 0));
}

static void end_by_peers_dreq(struct pair *pair)
{
	assert_ok(pair->test, ib_send_cm_dreq(pair->passive->id, NULL, 0));
	wire_deliver(wire_expect(CM_DREQ_ATTR_ID));
	endpoint_expect(pair->active, IB_CM_DREQ_RECEIVED);
}

static void end_by_rej(struct pair *pair)
{
	forge_to_client(pair, REJ, wire_last(CM_REQ_ATTR_ID)->hdr.tid, OF_OTHER);
	wire_expect(CM_DREQ_ATTR_ID);
	expect_state(pair->active, IB_CM_DREQ_SENT);
}

#define ENDING(lap_state, how) { #lap_state ", " #how, IB_CM_##lap_state, end_by_##how }

static const struct ending {
	const char *name;
	enum ib_cm_lap_state lap_state;
	void (*end)(struct pair *pair);
} endings[] = {
	ENDING(LAP_SENT, destroy), ENDING(MRA_LAP_RCVD, destroy),
	ENDING(LAP_SENT, own_dreq), ENDING(MRA_LAP_RCVD, own_dreq),
	ENDING(LAP_SENT, peers_dreq), ENDING(MRA_LAP_RCVD, peers_dreq),
	ENDING(LAP_SENT, rej), ENDING(MRA_LAP_RCVD, rej),
};

KUNIT_ARRAY_PARAM_DESC(ending, endings, name);

static void the_connections_end_cancels_its_lap(struct kunit *test)
{
	const struct ib_gid_attr *gid = rig_gid_attr(test, CLIENT, VIA_ALTERNATE);
	const struct ending *ending = test->param_value;
	struct pair *pair = rig_pair(test);
	struct packet *lap = pending_lap(pair, ending->lap_state);
	unsigned int references = admin_gid_references(gid);

	ending->end(pair);
	wire_expect_stopped(lap);
	endpoint_expect_silence(pair->active, 0);
	KUNIT_EXPECT_LT(test, admin_gid_references(gid), references);
}

static struct kunit_case lap_cases[] = {
	KUNIT_CASE_PARAM(the_connections_end_cancels_its_lap, ending_gen_params),
	KUNIT_CASE_PARAM(a_path_is_loaded_and_migrated_to, direction_gen_params),
	KUNIT_CASE_PARAM(an_unanswered_lap_is_unsupported, direction_gen_params),
	KUNIT_CASE(a_refused_path_is_not_loaded),
	KUNIT_CASE(a_path_to_an_unknown_gid_is_refused),
	KUNIT_CASE(lap_events_are_rate_limited),
	KUNIT_CASE(late_answers_to_a_lap_leave_the_dreq_alone),
	KUNIT_CASE(other_answers_leave_the_lap_alone),
	{}
};

RIG_SUITE(lap);
