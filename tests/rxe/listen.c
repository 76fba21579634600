// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which listener gets a request, and for how long. */
#include "rig.h"

static int other_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	return -EINVAL;
}

static void expect_insert_refused(struct kunit *test, ib_cm_handler handler, __be64 service_id)
{
	struct ib_cm_id *id = ib_cm_insert_listen(rig_device(SERVER), handler, service_id);

	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(id), -EINVAL);
}

static void expect_no_service(struct kunit *test, __be64 service_id)
{
	struct pair *pair = rig_pair(test);
	struct record *rej;

	pair->req.service_id = service_id;
	assert_ok(test, ib_send_cm_req(pair->active->id, &pair->req));
	rej = endpoint_expect(pair->active, IB_CM_REJ_RECEIVED);
	KUNIT_EXPECT_EQ(test, rej->event.param.rej_rcvd.reason, IB_CM_REJ_INVALID_SERVICE_ID);
}

static struct pair *pair_for(struct endpoint *listener, __be64 service_id)
{
	struct pair *pair = rig_pair(listener->test);

	pair->listener = listener;
	pair->req.service_id = service_id;
	return pair;
}

static void a_service_has_one_listener_on_each_device(struct kunit *test)
{
	struct endpoint *second = endpoint_create(test, rig_device(SERVER));
	struct pair *pair = rig_pair(test);
	__be64 service_id = pair->req.service_id;

	KUNIT_EXPECT_EQ(test, ib_cm_listen(second->id, service_id), -EBUSY);
	expect_state(second, IB_CM_IDLE);
	expect_insert_refused(test, second->id->cm_handler, service_id);
	endpoint_listen(test, rig_device(CLIENT), service_id);
	pair_reach(pair, IB_CM_REQ_RCVD);

	/* The request outlives its listener, and the service is free again. */
	endpoint_destroy(pair->listener);
	expect_no_service(test, service_id);
	pair_send_rep(pair);
	pair_send_rtu(pair);
	assert_ok(test, ib_cm_listen(second->id, service_id));
	pair_reach(pair_for(second, service_id), IB_CM_ESTABLISHED);
}

static void service_ids_can_be_assigned(struct kunit *test)
{
	struct endpoint *first = endpoint_listen(test, rig_device(SERVER), IB_CM_ASSIGN_SERVICE_ID);
	struct endpoint *second = endpoint_listen_shared(test, rig_device(SERVER),
							 IB_CM_ASSIGN_SERVICE_ID);
	struct endpoint *third = endpoint_create(test, rig_device(SERVER));
	u64 assigned = be64_to_cpu(first->id->service_id);

	KUNIT_EXPECT_EQ(test, assigned >> 56, 2);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(second->id->service_id), assigned + 1);
	pair_reach(pair_for(second, second->id->service_id), IB_CM_REQ_RCVD);

	KUNIT_EXPECT_EQ(test, ib_cm_listen(third->id, cpu_to_be64(assigned + 9)), -EINVAL);
	expect_state(third, IB_CM_IDLE);
	expect_insert_refused(test, other_handler, cpu_to_be64(assigned + 9));
}

static void a_shared_listener_lasts_until_its_last_destroy(struct kunit *test)
{
	__be64 service_id = fresh_service_id();
	struct endpoint *first = endpoint_listen_shared(test, rig_device(SERVER), service_id);
	struct endpoint *second = endpoint_listen_shared(test, rig_device(SERVER), service_id);
	struct endpoint *third = endpoint_listen_shared(test, rig_device(SERVER), service_id);

	KUNIT_EXPECT_PTR_EQ(test, first->id, second->id);
	KUNIT_EXPECT_PTR_EQ(test, first->id, third->id);
	KUNIT_EXPECT_NULL(test, first->id->context);
	expect_insert_refused(test, other_handler, service_id);
	KUNIT_EXPECT_EQ(test, ib_cm_listen(endpoint_create(test, rig_device(SERVER))->id, service_id),
			-EBUSY);

	endpoint_destroy(third);
	pair_reach(pair_for(first, service_id), IB_CM_ESTABLISHED);
	endpoint_destroy(second);
	pair_reach(pair_for(first, service_id), IB_CM_SIDR_REQ_RCVD);
	endpoint_destroy(first);
	expect_no_service(test, service_id);
}

static void sidr_for_no_listener_is_unsupported(struct kunit *test)
{
	struct pair *pair = rig_pair(test);
	struct record *rep;

	endpoint_destroy(pair->listener);
	assert_ok(test, make_call(pair, pair->active->id, CALL_SIDR_REQ));
	rep = endpoint_expect(pair->active, IB_CM_SIDR_REP_RECEIVED);
	KUNIT_EXPECT_EQ(test, rep->event.param.sidr_rep_rcvd.status, IB_SIDR_UNSUPPORTED);
	expect_state(pair->active, IB_CM_IDLE);
}

static struct kunit_case listen_cases[] = {
	KUNIT_CASE(a_service_has_one_listener_on_each_device),
	KUNIT_CASE(service_ids_can_be_assigned),
	KUNIT_CASE(a_shared_listener_lasts_until_its_last_destroy),
	KUNIT_CASE(sidr_for_no_listener_is_unsupported),
	{}
};

RIG_SUITE(listen);
