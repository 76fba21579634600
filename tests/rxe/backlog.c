// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The three ways to drop a request so that the peer tries again. */
#include "rig.h"

/* Nothing has been said to the client, and its next copy is a new request. */
static void expect_forgotten(struct pair *pair)
{
	struct endpoint *dropped = pair->passive;

	wire_expect_silence();
	pair->listener->hook = NULL;
	pair->listener->verdict = 0;
	pair->passive = rig_repeat_until_offered(pair);
	wire_expect_silence();
	endpoint_expect_silence(dropped, 0);

	pair_send_rep(pair);
	pair_send_rtu(pair);
}

static void expect_rejected_by_consumer(struct endpoint *ep)
{
	struct record *rej = endpoint_expect(ep, IB_CM_REJ_RECEIVED);

	KUNIT_EXPECT_EQ(ep->test, rej->event.param.rej_rcvd.reason, IB_CM_REJ_CONSUMER_DEFINED);
}

static void enomem_drops_the_request(struct kunit *test)
{
	struct pair *pair = rig_pair(test);

	pair->listener->verdict = -ENOMEM;
	pair_send_req(pair);
	wire_expect(CM_REQ_ATTR_ID);
	expect_forgotten(pair);
}

static int busy_three_times(struct endpoint *ep, const struct ib_cm_event *event)
{
	if (event->event == IB_CM_REQ_RECEIVED && atomic_inc_return(ep->hook_data) <= 3)
		return -ENOMEM;
	return endpoint_agree(ep, event);
}

static void the_clients_own_retries_get_through(struct kunit *test)
{
	atomic_t *offers = kunit_kzalloc(test, sizeof(*offers), GFP_KERNEL);
	struct pair *pair = rig_pair(test);

	admin_set_param(test, "fast_retry", 1);
	pair_hasten(pair);
	pair->listener->hook_data = offers;
	pair->listener->hook = busy_three_times;
	assert_ok(test, ib_send_cm_req(pair->active->id, &pair->req));
	endpoint_expect(pair->active, IB_CM_REP_RECEIVED);
	KUNIT_EXPECT_EQ(test, atomic_read(offers), 4);
}

static void any_other_verdict_rejects(struct kunit *test)
{
	static const int verdicts[] = { 1, ENOMEM, -EAGAIN, -ENOBUFS, -EINVAL };
	int i;

	for (i = 0; i < ARRAY_SIZE(verdicts); i++) {
		struct pair *pair = rig_pair(test);

		pair->listener->verdict = verdicts[i];
		pair_send_req(pair);
		expect_rejected_by_consumer(pair->active);
	}
}

static int accept_then_enomem(struct endpoint *ep, const struct ib_cm_event *event)
{
	endpoint_agree(ep, event);
	/* A REJ that finds the REP undelivered takes its place. */
	msleep(QUIET_MS);
	return -ENOMEM;
}

static void enomem_elsewhere_is_an_ordinary_verdict(struct kunit *test)
{
	struct pair *pair = rig_pair(test);
	struct record *rep;

	pair->listener->hook = accept_then_enomem;
	pair_send_req(pair);
	endpoint_expect(pair->active, IB_CM_REP_RECEIVED);
	expect_rejected_by_consumer(pair->active);

	pair = rig_pair(test);
	pair->active->verdict = -ENOMEM;
	pair_send_req(pair);
	pair_send_rep(pair);
	expect_rejected_by_consumer(pair->passive);

	pair = rig_pair(test);
	pair->listener->verdict = -ENOMEM;
	assert_ok(test, make_call(pair, pair->active->id, CALL_SIDR_REQ));
	rep = endpoint_expect(pair->active, IB_CM_SIDR_REP_RECEIVED);
	KUNIT_EXPECT_EQ(test, rep->event.param.sidr_rep_rcvd.status, IB_SIDR_REJECT);
}

static const struct mra_kind {
	const char *name;
	enum call call;
} mra_kinds[] = { { "sent", CALL_MRA }, { "deferred", CALL_PREPARE_MRA } };

KUNIT_ARRAY_PARAM_DESC(mra_kind, mra_kinds, name);

static int mra_then_enomem(struct endpoint *ep, const struct ib_cm_event *event)
{
	const struct mra_kind *kind = ep->test->param_value;

	KUNIT_EXPECT_EQ(ep->test, make_call(ep->hook_data, ep->id, kind->call), 0);
	expect_state(ep, IB_CM_MRA_REQ_SENT);
	return -ENOMEM;
}

static void enomem_drops_after_an_mra_too(struct kunit *test)
{
	const struct mra_kind *kind = test->param_value;
	struct pair *pair = rig_pair(test);

	pair->listener->hook_data = pair;
	pair->listener->hook = mra_then_enomem;
	pair_send_req(pair);
	wire_expect(CM_REQ_ATTR_ID);
	if (kind->call == CALL_MRA) {
		wire_expect(CM_MRA_ATTR_ID);
		endpoint_expect(pair->active, IB_CM_MRA_RECEIVED);
	}
	expect_forgotten(pair);
}

static const enum ib_cm_state unanswered[] = { IB_CM_REQ_RCVD, IB_CM_MRA_REQ_SENT };

KUNIT_ARRAY_PARAM(unanswered, unanswered, describe_state);

static void drop_id_forgets_an_unanswered_request(struct kunit *test)
{
	struct pair *pair = rig_pair(test);

	endpoint_destroy_with(rig_reach(pair, *(const enum ib_cm_state *)test->param_value),
			      ib_cm_drop_id);
	expect_forgotten(pair);
}

static void drop_id_elsewhere_is_destroy(struct kunit *test)
{
	struct pair *pair = rig_pair(test);

	endpoint_destroy_with(pair_reach(pair, IB_CM_REP_SENT), ib_cm_drop_id);
	expect_rejected_by_consumer(pair->active);

	pair = rig_pair(test);
	endpoint_destroy_with(pair_reach(pair, IB_CM_ESTABLISHED), ib_cm_drop_id);
	endpoint_expect(pair->passive, IB_CM_DREQ_RECEIVED);
}

/* A request from a new client, for the listener of @like. */
static struct pair *another_client(struct pair *like)
{
	struct pair *pair = rig_pair(like->test);

	pair->listener = like->listener;
	pair->req.service_id = like->req.service_id;
	return pair;
}

static void answer_with_rep(struct pair *pair)
{
	pair_send_rep(pair);
}

static void answer_with_rej(struct pair *pair)
{
	assert_ok(pair->test, make_call(pair, pair->passive->id, CALL_REJ));
}

static void answer_with_destroy(struct pair *pair)
{
	endpoint_destroy(pair->passive);
}

static void answer_with_drop(struct pair *pair)
{
	endpoint_destroy_with(pair->passive, ib_cm_drop_id);
}

static void client_gives_up(struct pair *pair)
{
	endpoint_destroy(pair->active);
	endpoint_expect(pair->passive, IB_CM_REJ_RECEIVED);
}

static void lift_the_limit(struct pair *pair)
{
	assert_ok(pair->test, ib_cm_set_backlog(pair->listener->id, 0));
}

static const struct relief {
	const char *name;
	void (*make_room)(struct pair *pair);
} reliefs[] = {
	{ "REP", answer_with_rep }, { "REJ", answer_with_rej },
	{ "destroy", answer_with_destroy }, { "drop", answer_with_drop },
	{ "client gives up", client_gives_up }, { "no limit", lift_the_limit },
};

KUNIT_ARRAY_PARAM_DESC(relief, reliefs, name);

static void a_full_backlog_drops_until_there_is_room(struct kunit *test)
{
	struct pair *first = rig_pair(test), *third = another_client(first);
	long drops = admin_stat(test, "drop", "backlog_full");
	const struct relief *relief = test->param_value;
	struct packet *req;

	assert_ok(test, ib_cm_set_backlog(first->listener->id, 2));
	pair_reach(first, IB_CM_REQ_RCVD);
	/* An MRA is no answer. */
	rig_reach(another_client(first), IB_CM_MRA_REQ_SENT);

	assert_ok(test, ib_send_cm_req(third->active->id, &third->req));
	req = wire_expect(CM_REQ_ATTR_ID);
	assert_eventually(test, admin_stat(test, "drop", "backlog_full") == drops + 1);
	wire_expect_silence();
	endpoint_expect_silence(first->listener, 0);

	relief->make_room(first);
	wire_deliver(req);
	third->passive = endpoint_request(first->listener);
	pair_send_rep(third);
	KUNIT_EXPECT_EQ(test, admin_stat(test, "drop", "backlog_full"), drops + 1);
}

static void the_backlog_has_no_limit_by_default(struct kunit *test)
{
	struct pair *first = rig_pair(test);
	int i;

	for (i = 0; i < 40; i++)
		pair_reach(another_client(first), IB_CM_MRA_REQ_SENT);
	KUNIT_EXPECT_EQ(test, first->listener->events, 40);
}

static struct kunit_case backlog_cases[] = {
	KUNIT_CASE(enomem_drops_the_request),
	KUNIT_CASE(the_clients_own_retries_get_through),
	KUNIT_CASE(any_other_verdict_rejects),
	KUNIT_CASE(enomem_elsewhere_is_an_ordinary_verdict),
	KUNIT_CASE_PARAM(enomem_drops_after_an_mra_too, mra_kind_gen_params),
	KUNIT_CASE_PARAM(drop_id_forgets_an_unanswered_request, unanswered_gen_params),
	KUNIT_CASE(drop_id_elsewhere_is_destroy),
	KUNIT_CASE_PARAM(a_full_backlog_drops_until_there_is_room, relief_gen_params),
	KUNIT_CASE(the_backlog_has_no_limit_by_default),
	{}
};

RIG_SUITE(backlog);
