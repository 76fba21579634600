// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each exchange is run again and again, with a new traffic class so that no
 * cache hides anything. The nth run loses its nth allocation, post, completion or
 * address handle. The exchange must reach its end all the same, with a failed
 * call made again on the same ID, or else end in the error that is documented.
 */
#include "bed.h"

enum who { END, CLIENT, SERVER };

/* More steps, beside the calls. */
enum { DESTROY = CALL_COUNT, STOP_LISTENING, WAIT };
#define NO_EVENT -1
#define PREPARED_MRA_MS 66000
#define AWAITING_ANSWER \
	(BIT(CALL_REQ) | BIT(CALL_REP) | BIT(CALL_DREQ) | BIT(CALL_LAP) | BIT(CALL_SIDR_REQ))

struct step {
	enum who who;
	int call;
	/* For the other end; after WAIT, for this one. */
	int event;
};

#define STEP(who, call, event) { who, call, IB_CM_##event }
#define REQUEST STEP(CLIENT, CALL_REQ, REQ_RECEIVED)
#define REPLY STEP(SERVER, CALL_REP, REP_RECEIVED)
#define CONNECT REQUEST, REPLY, STEP(CLIENT, CALL_RTU, RTU_RECEIVED)

static const struct exchange {
	const char *name;
	struct step steps[9];
	bool alternate_path;
} exchanges[] = {
	{ "connect and disconnect", {
		CONNECT, STEP(CLIENT, CALL_DREQ, DREQ_RECEIVED), STEP(SERVER, CALL_DREP, DREP_RECEIVED),
		STEP(CLIENT, WAIT, TIMEWAIT_EXIT), STEP(SERVER, WAIT, TIMEWAIT_EXIT) } },
	{ "MRA", {
		REQUEST, STEP(SERVER, CALL_MRA, MRA_RECEIVED), REPLY,
		STEP(CLIENT, CALL_PREPARE_MRA, MRA_RECEIVED), STEP(CLIENT, CALL_RTU, RTU_RECEIVED) } },
	{ "reject", { REQUEST, STEP(SERVER, CALL_REJ, REJ_RECEIVED) } },
	{ "no listener", {
		{ SERVER, STOP_LISTENING, NO_EVENT }, { CLIENT, CALL_REQ, NO_EVENT },
		STEP(CLIENT, WAIT, REJ_RECEIVED) } },
	{ "destroy a request", { REQUEST, STEP(SERVER, DESTROY, REJ_RECEIVED) } },
	{ "destroy a connection", { CONNECT, STEP(SERVER, DESTROY, DREQ_RECEIVED) } },
	{ "COMM_EST", {
		REQUEST, REPLY, { SERVER, CALL_COMM_EST, NO_EVENT },
		STEP(SERVER, WAIT, USER_ESTABLISHED) } },
	{ "LAP", {
		CONNECT, STEP(CLIENT, CALL_LAP, LAP_RECEIVED), STEP(SERVER, CALL_APR, APR_RECEIVED),
		{ CLIENT, CALL_PATH_MIG, NO_EVENT }, { SERVER, CALL_PATH_MIG, NO_EVENT } } },
	{ "SIDR", {
		STEP(CLIENT, CALL_SIDR_REQ, SIDR_REQ_RECEIVED),
		STEP(SERVER, CALL_SIDR_REP, SIDR_REP_RECEIVED) } },
	{ "alternate path", { CONNECT, { SERVER, CALL_PATH_MIG, NO_EVENT } }, true },
};

KUNIT_ARRAY_PARAM_DESC(exchange, exchanges, name);

enum fault { ALLOCATION, POST, COMPLETION, HANDLE };

struct run {
	struct bed *bed;
	struct pair *pair;
	enum fault fault;
	char where[64];
};

/* The device failed to send a message that awaits an answer, and the CM said so. */
static bool is_send_error(const struct run *run, const struct ib_cm_event *event)
{
	switch (event->event) {
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
	case IB_CM_DREQ_ERROR:
	case IB_CM_LAP_ERROR:
	case IB_CM_SIDR_REQ_ERROR:
		return run->fault == COMPLETION && event->param.send_status == IB_WC_GENERAL_ERR;
	default:
		return false;
	}
}

static struct record *next_event(struct run *run, struct endpoint *ep, int type)
{
	struct record *record;

	/* A fault makes the peer repeat itself, and a repeat can draw another MRA. */
	do {
		record = endpoint_next(ep, PREPARED_MRA_MS + PATIENCE_MS);
		KUNIT_ASSERT_NOT_NULL_MSG(ep->test, record, "%s: no event", run->where);
	} while (record->event.event == IB_CM_MRA_RECEIVED && type != IB_CM_MRA_RECEIVED);
	return record;
}

/* This and the next three return false if the fault has ended the exchange, as it may. */
static bool await_event(struct run *run, struct endpoint *ep, enum ib_cm_event_type type)
{
	struct pair *pair = run->pair;
	struct record *record;

	if (!ep)
		ep = pair->passive = __endpoint_request(pair->listener, run->where);
	record = next_event(run, ep, type);
	if (is_send_error(run, &record->event))
		return false;
	KUNIT_ASSERT_STREQ_MSG(ep->test, event_name(record->event.event), event_name(type),
			       "%s", run->where);
	return true;
}

static bool recover(struct run *run, struct endpoint *ep, enum ib_cm_state before, enum call call)
{
	/* These three move on whether or not they could send. */
	enum ib_cm_state after = call == CALL_REJ ? IB_CM_IDLE :
				 call == CALL_DREQ || call == CALL_DREP ? IB_CM_TIMEWAIT : before;

	KUNIT_ASSERT_EQ_MSG(ep->test, ep->id->state, after, "%s", run->where);
	if (call == CALL_DREQ) {
		await_event(run, ep, IB_CM_TIMEWAIT_EXIT);
		return false;
	}
	if (after == before)
		KUNIT_ASSERT_EQ_MSG(ep->test, make_call(run->pair, ep->id, call), 0, "%s: %s again",
				    run->where, call_name(call));
	return true;
}

static bool take_call(struct run *run, struct endpoint *ep, enum call call)
{
	long errors = fabric_count(run->bed->fabric, FABRIC_COMPLETION_ERRORS);
	enum ib_cm_state before = ep->id->state;
	int ret = make_call(run->pair, ep->id, call);

	KUNIT_ASSERT_TRUE_MSG(ep->test, !ret || ret == -ENOMEM || ret == -EIO, "%s: %s gave %d",
			      run->where, call_name(call), ret);
	if (ret)
		return recover(run, ep, before, call);
	if (fabric_count(run->bed->fabric, FABRIC_COMPLETION_ERRORS) == errors ||
	    !(BIT(call) & AWAITING_ANSWER))
		return true;
	KUNIT_EXPECT_TRUE_MSG(ep->test, is_send_error(run, &next_event(run, ep, NO_EVENT)->event),
			      "%s", run->where);
	return false;
}

static bool take_step(struct run *run, const struct step *step)
{
	struct pair *pair = run->pair;
	struct endpoint *ep = step->who == CLIENT ? pair->active : pair->passive;

	if (step->call == DESTROY)
		endpoint_destroy(ep);
	else if (step->call == STOP_LISTENING)
		endpoint_destroy(pair->listener);
	else if (step->call != WAIT && !take_call(run, ep, step->call))
		return false;
	return step->event == NO_EVENT ||
	       await_event(run, step->call == WAIT ? ep : pair_other(pair, ep), step->event);
}

static void arm(struct bed *bed, enum fault fault, unsigned int nth)
{
	if (fault == ALLOCATION)
		slab_fail_nth(bed->test, nth);
	fabric_set_faults(bed->fabric, &(struct fabric_faults){
		.fail_post = fault == POST ? nth : 0,
		.fail_completion = fault == COMPLETION ? nth : 0,
		.fail_ah = fault == HANDLE ? nth : 0,
	});
}

static long count_device_faults(struct bed *bed)
{
	return fabric_count(bed->fabric, FABRIC_POST_ERRORS) +
	       fabric_count(bed->fabric, FABRIC_COMPLETION_ERRORS) +
	       fabric_count(bed->fabric, FABRIC_AH_ERRORS);
}

/* Returns whether the exchange was long enough to meet the fault. */
static bool run_once(struct bed *bed, enum fault fault, unsigned int nth)
{
	struct run run = { .bed = bed, .pair = bed_pair(bed), .fault = fault };
	const struct exchange *exchange = bed->test->param_value;
	long faults = count_device_faults(bed);
	struct sa_path_rec alternate;
	const struct step *step;
	bool met;

	snprintf(run.where, sizeof(run.where), "fault %u", nth);
	run.pair->listener->hook = defer_lap;
	pair_hasten(run.pair);
	fabric_path(bed->fabric, CLIENT_HOST + 1, SERVER_HOST + 1, &alternate);
	run.pair->path.traffic_class = nth;
	alternate.traffic_class = nth;
	if (exchange->alternate_path)
		run.pair->req.alternate_path = &alternate;

	arm(bed, fault, nth);
	for (step = exchange->steps; step->who; step++)
		if (!take_step(&run, step))
			break;
	KUNIT_EXPECT_LE_MSG(bed->test, run.pair->listener->events, 1, "%s", run.where);
	pair_free(run.pair);
	bed_settle();
	met = slab_stop_failing() || count_device_faults(bed) > faults;
	fabric_set_faults(bed->fabric, NULL);
	assert_eventually(bed->test, !admin_stat(bed->test, "live", "connections"));
	return met;
}

static void sweep(struct kunit *test, enum fabric_link link, enum fault fault)
{
	const struct exchange *exchange = test->param_value;
	unsigned int nth = 1;
	struct bed *bed;

	/* On RoCE a REQ cannot have one. */
	if (exchange->alternate_path && link != FABRIC_IB)
		link = FABRIC_OPA;
	/* hfi1 takes a long LID beside an ordinary GID for a multicast one. */
	bed = bed_create(test, &(struct fabric_config){ .link = link, .grh = link != FABRIC_OPA });
	while (run_once(bed, fault, nth))
		KUNIT_ASSERT_LT(test, nth++, U8_MAX);
	kunit_info(test, "%s: %u faults", link_name(link), nth - 1);
	KUNIT_EXPECT_GT(test, nth, 1);
}

static void each_allocation_fails(struct kunit *test)
{
	sweep(test, FABRIC_IB, ALLOCATION);
}

static void each_allocation_fails_on_roce(struct kunit *test)
{
	sweep(test, FABRIC_ROCE_IPV4, ALLOCATION);
}

static void each_post_fails(struct kunit *test)
{
	sweep(test, FABRIC_IB, POST);
}

static void each_completion_fails(struct kunit *test)
{
	sweep(test, FABRIC_IB, COMPLETION);
}

static void each_address_handle_fails(struct kunit *test)
{
	sweep(test, FABRIC_IB, HANDLE);
}

static struct kunit_case sweep_cases[] = {
	KUNIT_CASE_PARAM(each_allocation_fails, exchange_gen_params),
	KUNIT_CASE_PARAM(each_allocation_fails_on_roce, exchange_gen_params),
	KUNIT_CASE_PARAM(each_post_fails, exchange_gen_params),
	KUNIT_CASE_PARAM(each_completion_fails, exchange_gen_params),
	KUNIT_CASE_PARAM(each_address_handle_fails, exchange_gen_params),
	{}
};

static struct kunit_suite sweep_suite = { .name = "sweep", .test_cases = sweep_cases };
kunit_test_suite(sweep_suite);
