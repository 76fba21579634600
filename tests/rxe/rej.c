// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A REJ, in every state and for every reason. */
#include "rig.h"

static const struct rejection {
	enum ib_cm_state state;
	/* Unless the reason is a stale connection, which leads to TIMEWAIT. */
	enum ib_cm_state next_state;
	/* The REJ's Message REJected field. */
	u8 rejected;
	u16 pending;
} rejections[] = {
	{ IB_CM_REQ_SENT, IB_CM_IDLE, OF_REQ, REQ },
	{ IB_CM_MRA_REQ_RCVD, IB_CM_IDLE, OF_REQ, REQ },
	{ IB_CM_REP_SENT, IB_CM_IDLE, OF_REP, REP },
	{ IB_CM_MRA_REP_RCVD, IB_CM_IDLE, OF_REP, REP },
	{ IB_CM_DREQ_SENT, IB_CM_TIMEWAIT, OF_OTHER, DREQ },
	{ IB_CM_REQ_RCVD, IB_CM_IDLE, OF_OTHER },
	{ IB_CM_MRA_REQ_SENT, IB_CM_IDLE, OF_OTHER },
	{ IB_CM_REP_RCVD, IB_CM_TIMEWAIT, OF_OTHER },
	{ IB_CM_MRA_REP_SENT, IB_CM_TIMEWAIT, OF_OTHER },
	{ IB_CM_ESTABLISHED, IB_CM_TIMEWAIT, OF_OTHER },
};

static void describe_rejection(const struct rejection *rejection, char *description)
{
	describe_state(&rejection->state, description);
}

KUNIT_ARRAY_PARAM(rejection, rejections, describe_rejection);

/* The ARI is the sender's GUID, as reason 4 requires. */
static struct fabric_packet make_rej(struct pair *pair, struct endpoint *to, u8 rejected, u16 reason)
{
	struct fabric_packet rej = rig_message(pair, to, REJ);

	wire_put(&rej, { ABOUT, rejected }, { REASON, reason }, { INFO_LENGTH, sizeof(__be64) },
		 { INFO_HIGH, be64_to_cpu(rig_device(!side_of(to))->node_guid) });
	strscpy(wire_data(&rej), "why", wire_data_size(REJ));
	return rej;
}

static void reject_for(struct kunit *test, const struct rejection *rejection, u16 reason)
{
	struct pair *pair = rig_pair(test);
	struct endpoint *ep = rig_reach(pair, rejection->state);
	struct fabric_packet rej = make_rej(pair, ep, rejection->rejected, reason);
	struct record *record;

	rig_forge(ep, &rej.mad);
	record = endpoint_next(ep, PATIENCE_MS);
	KUNIT_ASSERT_NOT_NULL_MSG(test, record, "reason %u", reason);
	KUNIT_ASSERT_EQ(test, record->event.event, IB_CM_REJ_RECEIVED);
	KUNIT_EXPECT_EQ(test, record->event.param.rej_rcvd.reason, reason);
	KUNIT_EXPECT_EQ(test, record->event.param.rej_rcvd.ari_length, sizeof(__be64));
	KUNIT_EXPECT_MEMEQ(test, record->info, rej.mad.data + 12, IB_CM_REJ_ARI_LENGTH);
	KUNIT_EXPECT_STREQ(test, (char *)record->private_data, "why");
	KUNIT_EXPECT_EQ_MSG(test, record->id.state,
			    reason == IB_CM_REJ_STALE_CONN ? IB_CM_TIMEWAIT : rejection->next_state,
			    "reason %u", reason);
}

static void every_reason_reaches_the_consumer(struct kunit *test)
{
	u16 reason;

	/* 0, 34 and 36 are undefined. */
	for (reason = 0; reason <= 36; reason++)
		reject_for(test, test->param_value, reason);
}

static void the_pending_message_stops(struct kunit *test)
{
	const struct rejection *rejection = test->param_value;
	struct pair *pair = rig_pair(test);
	struct fabric_packet rej;
	struct packet *pending;
	struct endpoint *ep;

	pair_hasten(pair);
	ep = rig_reach(pair, rejection->state);
	wire_cut(true);
	pending = wire_last(cpu_to_be16(rejection->pending));
	wire_expect_repeating(pending);

	rej = make_rej(pair, ep, rejection->rejected, IB_CM_REJ_NO_RESOURCES);
	rig_forge(ep, &rej.mad);
	endpoint_expect(ep, IB_CM_REJ_RECEIVED);
	wire_expect_stopped(pending);
}

static const void *with_pending_gen_params(const void *previous, char *description)
{
	const struct rejection *next = rejection_gen_params(previous, description);

	return next->pending ? next : NULL;
}

static void a_timeout_rej_is_found_by_the_peers_guid(struct kunit *test)
{
	struct pair *pair = rig_pair(test);
	struct endpoint *ep = rig_reach(pair, IB_CM_REQ_RCVD);
	struct fabric_packet rej = make_rej(pair, ep, OF_OTHER, IB_CM_REJ_TIMEOUT);
	u64 guid = wire_get(&rej, INFO_HIGH);

	/* The client never learnt our comm ID. */
	wire_put(&rej, { REMOTE_ID, 0 }, { INFO_HIGH, guid ^ 1 });
	rig_forge(ep, &rej.mad);
	endpoint_expect_silence(ep, QUIET_MS);

	wire_set(&rej, INFO_HIGH, guid);
	rig_forge(ep, &rej.mad);
	KUNIT_EXPECT_EQ(test, endpoint_expect(ep, IB_CM_REJ_RECEIVED)->id.state, IB_CM_IDLE);
}

static void redirect(struct pair *pair, enum ib_cm_rej_reason reason)
{
	struct kunit *test = pair->test;

	assert_ok(test, ib_send_cm_rej(pair->passive->id, reason, NULL, 0, NULL, 0));
	KUNIT_EXPECT_EQ(test, endpoint_expect(pair->active, IB_CM_REJ_RECEIVED)->id.state,
			IB_CM_IDLE);
	wire_skip();
}

static void a_redirected_id_is_used_again(struct kunit *test)
{
	struct pair *pair = rig_pair(test);
	struct packet *first, *second;

	pair_send_req(pair);
	first = wire_last(CM_REQ_ATTR_ID);
	redirect(pair, IB_CM_REJ_PORT_REDIRECT);

	/* The same words again, which must not pass for a repeat. */
	pair_send_req(pair);
	second = wire_expect(CM_REQ_ATTR_ID);
	KUNIT_EXPECT_TRUE(test, second->hdr.tid != first->hdr.tid);
	KUNIT_EXPECT_MEMNEQ(test, second->mad + MAD_BODY, first->mad + MAD_BODY, sizeof(__be32));
	redirect(pair, IB_CM_REJ_PORT_CM_REDIRECT);

	pair->path = rig_path(CLIENT, VIA_ALTERNATE);
	pair->req.ppath_sgid_attr = rig_gid_attr(test, CLIENT, VIA_ALTERNATE);
	pair_reach(pair, IB_CM_TIMEWAIT);
	KUNIT_EXPECT_MEMEQ(test, &wire_last(CM_DREQ_ATTR_ID)->destination, &pair->path.dgid,
			   sizeof(union ib_gid));
}

static void a_redirect_can_name_another_queue_pair(struct kunit *test)
{
	struct pair *pair = rig_pair(test);

	pair_send_req(pair);
	redirect(pair, IB_CM_REJ_PORT_CM_REDIRECT);
	pair->active->id->remote_cm_qpn = 0x4321;
	assert_ok(test, ib_send_cm_req(pair->active->id, &pair->req));
	KUNIT_EXPECT_EQ(test, wire_expect(CM_REQ_ATTR_ID)->destination_qpn, 0x4321);
}

static struct kunit_case rej_cases[] = {
	KUNIT_CASE_PARAM(every_reason_reaches_the_consumer, rejection_gen_params),
	KUNIT_CASE_PARAM(the_pending_message_stops, with_pending_gen_params),
	KUNIT_CASE(a_timeout_rej_is_found_by_the_peers_guid),
	KUNIT_CASE(a_redirected_id_is_used_again),
	KUNIT_CASE(a_redirect_can_name_another_queue_pair),
	{}
};

RIG_SUITE(rej);
