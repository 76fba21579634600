// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Listeners: what they match, sharing, and their end. */
#include "scenario.h"

SCENARIO(listener_takes_both_requests_on_both_ports, IDLE, IB | ROCE)
{
	struct scenario *second = another(s), *sidr = another(s);

	reach(s, REQ_RCVD);
	set_ends(second, s->port2, s->peer2);
	reach(second, PASSIVE);
	set_ends(sidr, s->port2, s->peer2);
	reach(sidr, SIDR_REQ_RCVD);
}

SCENARIO(listener_matches_the_whole_service_id, IDLE, IB | ROCE)
{
	peer_sends(s, REQ, { SERVICE_ID, s->service ^ BIT_ULL(63) });
	peer_gets_refusal(s, INVALID_SERVICE_ID);
	s = another(s);
	peer_sends(s, REQ, { SERVICE_ID, s->service ^ 1 });
	peer_gets_refusal(s, INVALID_SERVICE_ID);
}

SCENARIO(listener_belongs_to_one_device, IDLE, IB)
{
	struct scenario *other = on_new_device(s, NULL), *late = another(other);

	reach(other, REQ_RCVD);
	check(other, other->id->device == other->device, true);
	endpoint_destroy(other->listener);
	peer_sends(late, REQ);
	peer_gets_refusal(late, INVALID_SERVICE_ID);
	reach(s, REQ_RCVD);
}

SCENARIO(taken_service_id_is_busy, IDLE, IB)
{
	refused(s, ib_cm_listen(s->id, cpu_to_be64(s->service)), -EBUSY);
	endpoint_destroy(s->listener);
	ok(s, ib_cm_listen(s->id, cpu_to_be64(s->service)));
	check(s, s->id->service_id, cpu_to_be64(s->service));
}

SCENARIO(service_ids_are_assigned_in_order, IDLE, IB)
{
	struct scenario *next = another(s);

	ok(s, ib_cm_listen(s->id, IB_CM_ASSIGN_SERVICE_ID));
	ok(s, ib_cm_listen(next->id, IB_CM_ASSIGN_SERVICE_ID));
	check(s, be64_to_cpu(s->id->service_id) >> 16, 0x020000000000);
	check(s, be64_to_cpu(next->id->service_id), be64_to_cpu(s->id->service_id) + 1);

	next = another(s);
	next->listener = s->ep;
	next->service = be64_to_cpu(s->id->service_id);
	reach(next, REQ_RCVD);
}

static int ignore_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	return 0;
}

SCENARIO(reserved_service_ids_are_refused, IDLE, IB)
{
	u64 service;

	for (service = 0x0200000000000001; service >> 56 == 2; service += BIT_ULL(51)) {
		refused(s, ib_cm_listen(s->id, cpu_to_be64(service)), -EINVAL);
		check(s, PTR_ERR(ib_cm_insert_listen(s->device, ignore_event,
						     cpu_to_be64(service))), -EINVAL);
	}
	reach(s, LISTEN);
}

SCENARIO(shared_listener_lives_until_its_last_destroy, IDLE, IB | ROCE)
{
	struct ib_cm_id *first, *second;
	struct scenario *late;
	__be64 service = fresh_service_id();

	s->service = be64_to_cpu(service);
	s->listener = endpoint_listen_shared(s->test, s->device, service);
	late = another(s);
	first = s->listener->id;
	check(s, first->state, IB_CM_LISTEN);
	check(s, first->context == NULL, true);

	second = ib_cm_insert_listen(s->device, first->cm_handler, service);
	ok(s, second != first);
	ib_destroy_cm_id(second);
	reach(s, REQ_RCVD);

	endpoint_destroy(s->listener);
	peer_sends(late, REQ);
	peer_gets_refusal(late, INVALID_SERVICE_ID);
	proceed(s, PASSIVE);
}

SCENARIO(only_like_listeners_share, IDLE, IB)
{
	__be64 service = fresh_service_id();

	endpoint_listen_shared(s->test, s->device, service);
	check(s, PTR_ERR(ib_cm_insert_listen(s->device, ignore_event, service)), -EINVAL);
	/* The handler is the same in these two, but one side has a context. */
	check(s, PTR_ERR(ib_cm_insert_listen(s->device, s->id->cm_handler,
					     cpu_to_be64(s->service))), -EINVAL);
	refused(s, ib_cm_listen(s->id, service), -EBUSY);
}

SCENARIO(sharing_waits_for_no_handler, IDLE, IB)
{
	__be64 service = fresh_service_id();
	struct ib_cm_id *second;

	s->service = be64_to_cpu(service);
	s->listener = endpoint_listen_shared(s->test, s->device, service);
	close_gate(s, s->listener);
	peer_sends(s, REQ);
	second = ib_cm_insert_listen(s->device, s->id->cm_handler, service);
	ok(s, PTR_ERR_OR_ZERO(second));
	ib_destroy_cm_id(second);
	check(s, at_gate(s), 1);
	open_gate(s);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
}

SCENARIO(request_gets_an_id_of_its_own, IDLE, IB | ROCE)
{
	struct ib_cm_id *listener = s->listener->id, *id;

	peer_sends(s, REQ);
	id = &consumer_gets(s, REQ_RECEIVED, REQ_RCVD)->id;
	check(s, id->device == s->device, true);
	check(s, id->cm_handler == listener->cm_handler, true);
	check(s, id->context == listener->context, true);
	check(s, be64_to_cpu(id->service_id), s->service);
	check(s, be32_to_cpu(id->remote_id), s->peer_id);
	check(s, id->local_id == listener->local_id, false);
	check(s, id->remote_cm_qpn, 1);
	check(s, id->lap_state, IB_CM_LAP_UNINIT);
}

static int read_listener_late(struct endpoint *ep, const struct ib_cm_event *event)
{
	msleep(100);
	KUNIT_EXPECT_PTR_EQ(ep->test, event->param.req_rcvd.listen_id->device, ep->id->device);
	return 0;
}

SCENARIO(listen_id_is_valid_while_it_is_being_destroyed, IDLE, IB)
{
	s->listener->hook = read_listener_late;
	peer_sends(s, REQ);
	endpoint_destroy(s->listener);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
}

SCENARIO(destroying_a_listener_waits_for_its_request_handler, IDLE, IB | ROCE)
{
	close_gate(s, s->listener);
	peer_sends(s, REQ);
	destroy_meanwhile(s, s->listener);
	check(s, s->listener->gone, false);
	open_gate(s);
	check(s, s->listener->gone, true);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	s->stage = REQ_RCVD;
	proceed(s, PASSIVE);
}

SCENARIO(failing_handler_ends_a_listen_begun_meanwhile, REQ_SENT, IB)
{
	__be64 service = fresh_service_id();

	s->ep->verdict = 1;
	close_gate(s, s->ep);
	peer_sends(s, REJ);
	ok(s, ib_cm_listen(s->id, service));
	open_gate(s);
	consumer_gets(s, REJ_RECEIVED, IDLE);
	s = another(s);
	ok(s, ib_cm_listen(s->id, service));
}

SCENARIO(listener_has_no_backlog_by_default, IDLE, IB)
{
	unsigned int i;

	for (i = 0; i < 40; i++)
		reach(another(s), REQ_RCVD);
}

SCENARIO(backlog_drops_requests_until_one_is_answered, IDLE, IB | ROCE | OURS)
{
	struct scenario *second = another(s), *third = another(s), *fourth = another(s);

	check(s, ib_cm_set_backlog(s->id, 2), -EINVAL);
	ok(s, ib_cm_set_backlog(s->listener->id, 2));
	reach(s, REQ_RCVD);
	reach(second, MRA_REQ_SENT);
	dropped(third, "backlog_full", REQ);

	proceed(s, REP_SENT);
	reach(third, REQ_RCVD);
	dropped(fourth, "backlog_full", REQ);
	ok(s, ib_send_cm_rej(second->id, IB_CM_REJ_NO_QP, NULL, 0, NULL, 0));
	peer_gets_rej(second, { REASON, IB_CM_REJ_NO_QP });
	reach(fourth, REQ_RCVD);
}

SCENARIO(backlog_drop_by_call_forgets_the_request, OWING_REP, IB | ROCE | OURS)
{
	ok(s, ib_cm_set_backlog(s->listener->id, 1));
	endpoint_destroy_with(s->ep, ib_cm_drop_id);
	quiet(s);
	reach(s, PASSIVE);
}

static int drop_once(struct endpoint *ep, const struct ib_cm_event *event)
{
	struct endpoint *listener = ep->hook_data;

	listener->hook = NULL;
	return -ENOMEM;
}

/* Another request comes, and the consumer has no room for it. */
static struct scenario *overflow_backlog(struct scenario *s)
{
	struct scenario *shed = another(s);

	s->listener->hook_data = s->listener;
	s->listener->hook = drop_once;
	peer_sends(shed, REQ);
	consumer_gets(shed, REQ_RECEIVED, REQ_RCVD);
	return shed;
}

/* Whether a request that finds no room is offered again when another is answered after @ms. */
static bool gets_in_after(struct scenario *s, unsigned int ms)
{
	struct scenario *earlier = another(s), *shed;
	unsigned int events;

	reach(earlier, REQ_RCVD);
	shed = overflow_backlog(s);
	events = s->listener->events;
	fsleep(ms * USEC_PER_MSEC);
	proceed(earlier, PASSIVE);
	if (s->listener->events == events)
		return false;
	consumer_gets(shed, REQ_RECEIVED, REQ_RCVD);
	shed->stage = REQ_RCVD;
	proceed(shed, PASSIVE);
	return true;
}

SCENARIO(request_that_finds_no_room_is_offered_again_after_an_answer, IDLE, IB | ROCE)
{
	check(s, gets_in_after(s, 1), differs(s));
}

SCENARIO(request_waits_for_room_20_ms_at_most, IDLE, IB)
{
	check(s, gets_in_after(s, 30), false);
}

SCENARIO(request_that_is_given_up_while_it_waits_for_room_is_not_offered_again, REQ_RCVD, IB)
{
	struct scenario *shed = overflow_backlog(s);

	peer_times_out(shed);
	proceed(s, PASSIVE);
	quiet_for(s, 100);
}

SCENARIO(request_that_waits_for_room_does_not_outlast_its_listener, REQ_RCVD, IB)
{
	overflow_backlog(s);
	endpoint_destroy(s->listener);
	proceed(s, PASSIVE);
	quiet_for(s, 100);
}

/* The consumer has no room for one request each second. */
static void overload_for(struct scenario *s, unsigned int seconds)
{
	struct scenario *shed = another(s);

	s->listener->verdict = -ENOMEM;
	while (seconds--) {
		peer_sends(shed, REQ);
		consumer_gets(shed, REQ_RECEIVED, REQ_RCVD);
		msleep(MSEC_PER_SEC + 50);
	}
	s->listener->verdict = 0;
}

SCENARIO(request_waits_longer_for_room_in_a_long_overload, IDLE, IB)
{
	overload_for(s, 40);
	check(s, gets_in_after(s, 900), differs(s));
	check(s, gets_in_after(s, 1100), false);

	/* After a pause the overload is over. */
	msleep(11 * MSEC_PER_SEC);
	check(s, gets_in_after(s, 30), false);
}

SCENARIO(users_of_a_shared_listener_never_wait_long_for_room, IDLE, IB)
{
	__be64 service = fresh_service_id();

	s->service = be64_to_cpu(service);
	s->listener = endpoint_listen_shared(s->test, s->device, service);
	endpoint_listen_shared(s->test, s->device, service);
	overload_for(s, 40);
	check(s, gets_in_after(s, 30), false);
}

/* The peer repeats its REQ RETRIES times, about 4 s apart. */
static void request_with_a_delayed_mra(struct scenario *s)
{
	peer_sends(s, REQ, { LOCAL_TIMEOUT, 20 }, { REMOTE_TIMEOUT, 20 });
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	ok(s, ib_send_cm_mra(s->id, IB_CM_MRA_FLAG_DELAY | MRA_TIMEOUT, some_data, MRA_DATA));
}

SCENARIO(request_that_may_be_the_last_try_gets_the_delayed_mra, IDLE, IB | ROCE)
{
	overload_for(s, 4);
	request_with_a_delayed_mra(another(s));
	overload_for(s, 5);
	quiet(s);

	request_with_a_delayed_mra(s);
	if (differs(s)) {
		between(s, 3500, 3900);
		peer_gets(s, MRA, { DATA, MRA_DATA });
	}
	quiet_for(s, 10000);
}
