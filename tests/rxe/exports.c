// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each export: where it is legal, what it does there, and what it refuses. */
#include <linux/irq_work.h>

#include "rig.h"

#define IN(state) BIT(IB_CM_##state)
#define UNANSWERED_REQ (IN(REQ_RCVD) | IN(MRA_REQ_SENT))
#define UNANSWERED_REP (IN(REP_RCVD) | IN(MRA_REP_SENT))
#define AWAITING_REP (IN(REQ_SENT) | IN(MRA_REQ_RCVD))
#define AWAITING_RTU (IN(REP_SENT) | IN(MRA_REP_RCVD))
#define PEER_QP_KNOWN (UNANSWERED_REQ | UNANSWERED_REP | AWAITING_RTU | IN(ESTABLISHED))
#define SAME -1

/* Any other call is refused. APR and PATH_MIG need a LAP first: see lap.c. */
static const struct legal_call {
	enum call call;
	unsigned long states;
	int next_state;
	u16 attribute;
} legal_calls[] = {
	{ CALL_LISTEN, IN(IDLE), IB_CM_LISTEN },
	{ CALL_SET_BACKLOG, IN(LISTEN), SAME },
	{ CALL_REQ, IN(IDLE), IB_CM_REQ_SENT, 0x10 },
	{ CALL_REP, UNANSWERED_REQ, IB_CM_REP_SENT, 0x13 },
	{ CALL_RTU, UNANSWERED_REP, IB_CM_ESTABLISHED, 0x14 },
	{ CALL_MRA, IN(REQ_RCVD), IB_CM_MRA_REQ_SENT, 0x11 },
	{ CALL_MRA, IN(REP_RCVD), IB_CM_MRA_REP_SENT, 0x11 },
	{ CALL_PREPARE_MRA, IN(REQ_RCVD), IB_CM_MRA_REQ_SENT },
	{ CALL_PREPARE_MRA, IN(REP_RCVD), IB_CM_MRA_REP_SENT },
	{ CALL_REJ, AWAITING_REP | UNANSWERED_REQ | UNANSWERED_REP, IB_CM_IDLE, 0x12 },
	{ CALL_REJ, AWAITING_RTU, IB_CM_TIMEWAIT, 0x12 },
	{ CALL_DREQ, IN(ESTABLISHED), IB_CM_DREQ_SENT, 0x15 },
	{ CALL_DREP, IN(DREQ_RCVD), IB_CM_TIMEWAIT, 0x16 },
	{ CALL_LAP, IN(ESTABLISHED), SAME, 0x19 },
	{ CALL_SIDR_REQ, IN(IDLE), IB_CM_SIDR_REQ_SENT, 0x17 },
	{ CALL_SIDR_REP, IN(SIDR_REQ_RCVD), IB_CM_IDLE, 0x18 },
	{ CALL_COMM_EST, AWAITING_RTU, IB_CM_ESTABLISHED },
	{ CALL_QP_INIT, PEER_QP_KNOWN | AWAITING_REP, SAME },
	{ CALL_QP_RTR, PEER_QP_KNOWN, SAME },
	{ CALL_QP_RTS, PEER_QP_KNOWN, SAME },
};

static const enum ib_cm_state all_states[] = {
	IB_CM_IDLE, IB_CM_LISTEN, IB_CM_REQ_SENT, IB_CM_REQ_RCVD, IB_CM_MRA_REQ_SENT,
	IB_CM_MRA_REQ_RCVD, IB_CM_REP_SENT, IB_CM_REP_RCVD, IB_CM_MRA_REP_SENT,
	IB_CM_MRA_REP_RCVD, IB_CM_ESTABLISHED, IB_CM_DREQ_SENT, IB_CM_DREQ_RCVD,
	IB_CM_TIMEWAIT, IB_CM_SIDR_REQ_SENT, IB_CM_SIDR_REQ_RCVD,
};

KUNIT_ARRAY_PARAM(state, all_states, describe_state);

static const struct legal_call *find_legal(enum call call, enum ib_cm_state state)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(legal_calls); i++)
		if (legal_calls[i].call == call && legal_calls[i].states & BIT(state))
			return &legal_calls[i];
	return NULL;
}

/* All that a consumer can learn about an ID. */
struct snapshot {
	struct ib_cm_id id;
	struct ib_qp_attr attr[3];
	int mask[3], ret[3];
};

static struct snapshot *take_snapshot(struct endpoint *ep)
{
	struct snapshot *snapshot = kunit_kzalloc(ep->test, sizeof(*snapshot), GFP_KERNEL);
	int i;

	KUNIT_ASSERT_NOT_NULL(ep->test, snapshot);
	memcpy(&snapshot->id, ep->id, sizeof(snapshot->id));
	for (i = 0; i < 3; i++) {
		snapshot->attr[i].qp_state = IB_QPS_INIT + i;
		snapshot->ret[i] = ib_cm_init_qp_attr(ep->id, &snapshot->attr[i],
						      &snapshot->mask[i]);
	}
	return snapshot;
}

static void expect_unchanged(struct endpoint *ep, const struct snapshot *before)
{
	wire_expect_silence();
	endpoint_expect_silence(ep, 0);
	KUNIT_EXPECT_MEMEQ(ep->test, take_snapshot(ep), before, sizeof(*before));
}

static void calls_in_the_wrong_state_change_nothing(struct kunit *test)
{
	enum ib_cm_state state = *(const enum ib_cm_state *)test->param_value;
	struct pair *pair = rig_pair(test);
	struct endpoint *ep = rig_reach(pair, state);
	struct snapshot *before = take_snapshot(ep);
	enum call call;

	/* Good arguments, but not those that the ID has already. */
	pair->path = rig_path(side_of(ep), VIA_ALTERNATE);
	pair->req.ppath_sgid_attr = rig_gid_attr(test, side_of(ep), VIA_ALTERNATE);
	pair->req.service_id = fresh_service_id();
	pair->req.starting_psn = 1;
	pair->rep.starting_psn = 2;

	for (call = 0; call < CALL_COUNT; call++) {
		bool connected = call == CALL_COMM_EST && state == IB_CM_ESTABLISHED;

		if (!find_legal(call, state))
			KUNIT_EXPECT_EQ_MSG(test, make_call(pair, ep->id, call),
					    connected ? -EISCONN : -EINVAL, "%s", call_name(call));
	}
	expect_unchanged(ep, before);
}

static void calls_in_the_right_state(struct kunit *test)
{
	enum ib_cm_state state = *(const enum ib_cm_state *)test->param_value;
	enum call call;

	for (call = 0; call < CALL_COUNT; call++) {
		const struct legal_call *legal = find_legal(call, state);
		struct endpoint *ep;
		struct pair *pair;

		if (!legal)
			continue;
		pair = rig_pair(test);
		ep = rig_reach(pair, state);
		wire_cut(true);
		KUNIT_ASSERT_EQ_MSG(test, make_call(pair, ep->id, call), 0, "%s", call_name(call));
		expect_state(ep, legal->next_state == SAME ? state : legal->next_state);
		if (legal->attribute)
			wire_expect(cpu_to_be16(legal->attribute));
		wire_cut(false);
	}
}

static const struct farewell {
	enum ib_cm_state state;
	u16 attribute;
	/* A REJ's reason, or a SIDR_REP's status. */
	u8 code;
} farewells[] = {
	{ IB_CM_IDLE }, { IB_CM_LISTEN }, { IB_CM_TIMEWAIT },
	{ IB_CM_DREQ_SENT }, { IB_CM_SIDR_REQ_SENT },
	{ IB_CM_REQ_SENT, 0x12, 4 }, { IB_CM_MRA_REQ_RCVD, 0x12, 4 },
	{ IB_CM_REQ_RCVD, 0x12, 28 }, { IB_CM_MRA_REQ_SENT, 0x12, 28 },
	{ IB_CM_REP_RCVD, 0x12, 28 }, { IB_CM_MRA_REP_SENT, 0x12, 28 },
	{ IB_CM_REP_SENT, 0x12, 28 }, { IB_CM_MRA_REP_RCVD, 0x12, 28 },
	{ IB_CM_ESTABLISHED, 0x15 }, { IB_CM_DREQ_RCVD, 0x16 },
	{ IB_CM_SIDR_REQ_RCVD, 0x18, IB_SIDR_REJECT },
};

static void describe_farewell(const struct farewell *farewell, char *description)
{
	describe_state(&farewell->state, description);
}

KUNIT_ARRAY_PARAM(farewell, farewells, describe_farewell);

static void destroy_tells_the_peer(struct kunit *test)
{
	const struct farewell *farewell = test->param_value;
	struct endpoint *ep = rig_reach(rig_pair(test), farewell->state);
	const u8 *body;

	wire_cut(true);
	endpoint_destroy(ep);
	if (farewell->attribute) {
		body = wire_expect(cpu_to_be16(farewell->attribute))->mad + MAD_BODY;
		if (farewell->code)
			KUNIT_EXPECT_EQ(test, body[farewell->attribute == 0x12 ? 11 : 4],
					farewell->code);
	}
	wire_expect_silence();
	endpoint_expect_silence(ep, 0);
}

static void create_gives_a_fresh_idle_id(struct kunit *test)
{
	struct endpoint *ep = endpoint_create(test, rig_device(CLIENT));
	struct endpoint *other = endpoint_create(test, rig_device(SERVER));

	expect_state(ep, IB_CM_IDLE);
	KUNIT_EXPECT_EQ(test, ep->id->lap_state, IB_CM_LAP_UNINIT);
	KUNIT_EXPECT_PTR_EQ(test, ep->id->device, rig_device(CLIENT));
	KUNIT_EXPECT_PTR_EQ(test, ep->id->context, ep);
	KUNIT_EXPECT_EQ(test, ep->id->remote_cm_qpn, 1);
	KUNIT_EXPECT_FALSE(test, ep->id->remote_id);
	KUNIT_EXPECT_TRUE(test, ep->id->local_id && ep->id->local_id != other->id->local_id);
}

/* Longer than any field. */
static u8 blob[255];

#define expect_refused(test, call) KUNIT_EXPECT_EQ(test, call, -EINVAL)

#define expect_req_fails(pair, error, change...) do {				\
	struct sa_path_rec path = (pair)->path;					\
	struct ib_cm_req_param req = (pair)->req;				\
										\
	req.primary_path = &path;						\
	change;									\
	KUNIT_EXPECT_EQ_MSG((pair)->test, ib_send_cm_req((pair)->active->id, &req), \
			    error, "%s", #change);				\
} while (0)

static void bad_requests_change_nothing(struct kunit *test)
{
	struct sa_path_rec alternate = rig_path(CLIENT, VIA_ALTERNATE);
	struct pair *pair = rig_pair(test);
	struct snapshot *before = take_snapshot(pair->active);
	struct ib_cm_sidr_req_param sidr_req = pair_sidr_req(pair);

	expect_req_fails(pair, -EINVAL, req.primary_path = NULL);
	expect_req_fails(pair, -EINVAL, req.qp_type = IB_QPT_UD);
	expect_req_fails(pair, -EINVAL, req.qp_type = IB_QPT_XRC_TGT);
	expect_req_fails(pair, -EINVAL, req.private_data = blob, req.private_data_len = 93);
	expect_req_fails(pair, -ENOENT, path.pkey = cpu_to_be16(0x8123));
	expect_req_fails(pair, -EINVAL, req.ppath_sgid_attr = NULL, path.sgid.raw[15] = 99);
	expect_req_fails(pair, -EINVAL, req.alternate_path = &alternate, path.mtu = IB_MTU_512);
	expect_req_fails(pair, -EINVAL, req.alternate_path = &alternate,
			 path.pkey = cpu_to_be16(0x7fff));
	alternate.sgid.raw[15] = 99;
	expect_req_fails(pair, -EINVAL, req.alternate_path = &alternate);

	sidr_req.path = NULL;
	expect_refused(test, ib_send_cm_sidr_req(pair->active->id, &sidr_req));
	sidr_req = pair_sidr_req(pair);
	sidr_req.private_data = blob;
	sidr_req.private_data_len = 217;
	expect_refused(test, ib_send_cm_sidr_req(pair->active->id, &sidr_req));

	expect_unchanged(pair->active, before);
	pair_reach(pair, IB_CM_ESTABLISHED);
}

static void bad_answers_to_a_req_change_nothing(struct kunit *test)
{
	struct pair *pair = rig_pair(test);
	struct ib_cm_id *id = rig_reach(pair, IB_CM_REQ_RCVD)->id;
	struct snapshot *before = take_snapshot(pair->passive);
	struct ib_qp_attr attr = { .qp_state = IB_QPS_SQD };
	int mask = 0x5a5a;

	expect_refused(test, ib_send_cm_rep(id, &(struct ib_cm_rep_param){
		.starting_psn = 9, .private_data = blob, .private_data_len = 197 }));
	expect_refused(test, ib_send_cm_mra(id, 20, blob, 223));
	expect_refused(test, ib_send_cm_rej(id, IB_CM_REJ_NO_QP, blob, 73, NULL, 0));
	expect_refused(test, ib_send_cm_rej(id, IB_CM_REJ_NO_QP, NULL, 0, blob, 149));
	expect_refused(test, ib_cm_init_qp_attr(id, &attr, &mask));
	KUNIT_EXPECT_EQ(test, mask, 0x5a5a);
	expect_unchanged(pair->passive, before);
}

static void bad_calls_on_a_connection_change_nothing(struct kunit *test)
{
	struct sa_path_rec path = rig_path(CLIENT, VIA_ALTERNATE), unknown = path;
	struct pair *pair = rig_pair(test);
	struct ib_cm_id *id = rig_reach(pair, IB_CM_REP_RCVD)->id;
	struct snapshot *before = take_snapshot(pair->active);

	expect_refused(test, ib_send_cm_rtu(id, blob, 225));
	expect_unchanged(pair->active, before);
	pair_send_rtu(pair);
	wire_skip();

	before = take_snapshot(pair->active);
	unknown.sgid.raw[15] = 99;
	expect_refused(test, ib_send_cm_dreq(id, blob, 221));
	expect_refused(test, ib_send_cm_lap(id, &path, blob, 169));
	expect_refused(test, ib_send_cm_lap(id, &unknown, NULL, 0));
	expect_refused(test, ib_send_cm_lap(id, NULL, NULL, 0));
	expect_refused(test, ib_cm_notify(id, IB_EVENT_QP_FATAL));
	expect_refused(test, ib_cm_notify(id, -1));
	expect_unchanged(pair->active, before);

	pair->passive->hook = defer_lap;
	assert_ok(test, ib_send_cm_lap(id, &path, NULL, 0));
	endpoint_expect(pair->passive, IB_CM_LAP_RECEIVED);
	wire_skip();
	before = take_snapshot(pair->passive);
	expect_refused(test, ib_send_cm_apr(pair->passive->id, 0, blob, 73, NULL, 0));
	expect_refused(test, ib_send_cm_apr(pair->passive->id, 0, NULL, 0, blob, 149));
	expect_unchanged(pair->passive, before);
}

static void bad_drep_changes_nothing(struct kunit *test)
{
	struct endpoint *ep = rig_reach(rig_pair(test), IB_CM_DREQ_RCVD);
	struct snapshot *before = take_snapshot(ep);

	expect_refused(test, ib_send_cm_drep(ep->id, blob, 225));
	expect_unchanged(ep, before);
}

static void bad_sidr_rep_changes_nothing(struct kunit *test)
{
	struct endpoint *ep = rig_reach(rig_pair(test), IB_CM_SIDR_REQ_RCVD);
	struct snapshot *before = take_snapshot(ep);

	expect_refused(test, ib_send_cm_sidr_rep(ep->id, &(struct ib_cm_sidr_rep_param){
		.info = blob, .info_length = 73 }));
	expect_refused(test, ib_send_cm_sidr_rep(ep->id, &(struct ib_cm_sidr_rep_param){
		.private_data = blob, .private_data_len = 137 }));
	expect_unchanged(ep, before);
}

struct interrupt {
	struct irq_work work;
	struct ib_cm_id *id;
	bool was_hard, irqs_stayed_off;
	int first, second;
};

static void notify_twice(struct irq_work *work)
{
	struct interrupt *interrupt = container_of(work, struct interrupt, work);

	interrupt->was_hard = in_hardirq();
	interrupt->first = ib_cm_notify(interrupt->id, IB_EVENT_COMM_EST);
	interrupt->second = ib_cm_notify(interrupt->id, IB_EVENT_COMM_EST);
	interrupt->irqs_stayed_off = irqs_disabled();
}

static void notify_from_a_hard_interrupt(struct kunit *test)
{
	struct interrupt interrupt = { .work = IRQ_WORK_INIT_HARD(notify_twice) };
	struct pair *pair = rig_pair(test);
	struct packet *rep;

	pair_hasten(pair);
	interrupt.id = rig_reach(pair, IB_CM_REP_SENT)->id;
	rep = wire_last(CM_REP_ATTR_ID);
	wire_cut(true);
	assert_ok(test, ib_send_cm_rtu(pair->active->id, NULL, 0));
	wire_expect_repeating(rep);

	irq_work_queue(&interrupt.work);
	irq_work_sync(&interrupt.work);
	KUNIT_EXPECT_TRUE(test, interrupt.was_hard);
	KUNIT_EXPECT_TRUE(test, interrupt.irqs_stayed_off);
	KUNIT_EXPECT_EQ(test, interrupt.first, 0);
	KUNIT_EXPECT_EQ(test, interrupt.second, -EISCONN);

	endpoint_expect(pair->passive, IB_CM_USER_ESTABLISHED);
	wire_deliver(wire_expect(CM_RTU_ATTR_ID));
	wire_expect_stopped(rep);
	endpoint_expect_silence(pair->passive, 0);
	expect_state(pair->passive, IB_CM_ESTABLISHED);
}

static void reject_reasons_have_words(struct kunit *test)
{
	static const int unknown[] = { INT_MIN, -1, 0, 34, 36, INT_MAX };
	int i;

	KUNIT_EXPECT_STREQ(test, ibcm_reject_msg(1), "no QP");
	KUNIT_EXPECT_STREQ(test, ibcm_reject_msg(8), "invalid service ID");
	KUNIT_EXPECT_STREQ(test, ibcm_reject_msg(18), "invalid alt GID");
	KUNIT_EXPECT_STREQ(test, ibcm_reject_msg(28), "consumer defined");
	KUNIT_EXPECT_STREQ(test, ibcm_reject_msg(35), "vendor option is not supported");
	for (i = 1; i <= 33; i++)
		KUNIT_EXPECT_STRNEQ(test, ibcm_reject_msg(i), "unrecognized reason");
	for (i = 0; i < ARRAY_SIZE(unknown); i++)
		KUNIT_EXPECT_STREQ(test, ibcm_reject_msg(unknown[i]), "unrecognized reason");
}

static struct kunit_case exports_cases[] = {
	KUNIT_CASE(create_gives_a_fresh_idle_id),
	KUNIT_CASE_PARAM(calls_in_the_right_state, state_gen_params),
	KUNIT_CASE_PARAM(calls_in_the_wrong_state_change_nothing, state_gen_params),
	KUNIT_CASE_PARAM(destroy_tells_the_peer, farewell_gen_params),
	KUNIT_CASE(bad_requests_change_nothing),
	KUNIT_CASE(bad_answers_to_a_req_change_nothing),
	KUNIT_CASE(bad_calls_on_a_connection_change_nothing),
	KUNIT_CASE(bad_drep_changes_nothing),
	KUNIT_CASE(bad_sidr_rep_changes_nothing),
	KUNIT_CASE(notify_from_a_hard_interrupt),
	KUNIT_CASE(reject_reasons_have_words),
	{}
};

RIG_SUITE(exports);
