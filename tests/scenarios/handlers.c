// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The rules of event delivery. */
#include "scenario.h"

SCENARIO(state_changes_before_the_event, REQ_SENT, IB | ROCE)
{
	close_gate(s, s->ep);
	peer_sends(s, REP);
	check(s, at_gate(s), 1);
	state_is(s, REP_RCVD);

	/* No call waits for the handler. */
	qp_attr(s, RTR);
	ok(s, ib_send_cm_rtu(s->id, NULL, 0));
	peer_gets(s, RTU);
	ok(s, ib_send_cm_dreq(s->id, NULL, 0));
	peer_gets(s, DREQ);
	open_gate(s);
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
}

SCENARIO(events_come_in_arrival_order, REP_SENT, IB | ROCE)
{
	struct fabric_packet *rtu = peer_drafts(s, RTU);

	close_gate(s, s->ep);
	peer_sends(s, MRA, { ABOUT, OF_REP });
	fabric_inject(s->fabric, rtu);
	peer_sends(s, DREQ);
	check(s, at_gate(s), 1);
	open_gate(s);
	consumer_gets(s, MRA_RECEIVED, MRA_REP_RCVD);
	endpoint_expect(s->ep, IB_CM_RTU_RECEIVED);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
}

SCENARIO(messages_change_the_state_while_a_handler_sleeps, REP_SENT, IB | ROCE)
{
	close_gate(s, s->ep);
	peer_sends(s, RTU);
	peer_sends(s, DREQ);
	check(s, s->id->state, differs(s) ? IB_CM_DREQ_RCVD : IB_CM_ESTABLISHED);
	open_gate(s);
	consumer_gets(s, RTU_RECEIVED, ESTABLISHED);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
}

SCENARIO(requests_of_one_listener_run_concurrently, IDLE, IB | ROCE)
{
	struct scenario *second = another(s);

	close_gate(s, s->listener);
	peer_sends(s, REQ);
	peer_sends(second, REQ);
	/* Stock runs one handler for each CPU. */
	check(s, at_gate(s), differs(s) ? 2 : 1);
	open_gate(s);
	endpoint_expect(endpoint_request(s->listener), IB_CM_REQ_RECEIVED);
	endpoint_expect(endpoint_request(s->listener), IB_CM_REQ_RECEIVED);
}

/* rdma_cm's handlers would queue on the mutex of a listener that they hold no reference to. */
SCENARIO(requests_of_a_shared_listener_take_turns, IDLE, IB | ROCE)
{
	s->service = be64_to_cpu(fresh_service_id());
	s->listener = endpoint_listen_shared(s->test, s->device, cpu_to_be64(s->service));
	close_gate(s, s->listener);
	peer_sends(s, REQ);
	peer_sends(another(s), REQ);
	check(s, at_gate(s), 1);
	open_gate(s);
	endpoint_expect(endpoint_request(s->listener), IB_CM_REQ_RECEIVED);
	endpoint_expect(endpoint_request(s->listener), IB_CM_REQ_RECEIVED);
}

struct locked_pair {
	struct semaphore lock;
	struct endpoint *other;
	bool deadlocked;
};

static int destroy_the_other(struct endpoint *ep, const struct ib_cm_event *event)
{
	struct locked_pair *pair = ep->hook_data;

	down(&pair->lock);
	msleep(100);
	endpoint_destroy(pair->other);
	up(&pair->lock);
	return 0;
}

static int take_the_lock(struct endpoint *ep, const struct ib_cm_event *event)
{
	struct locked_pair *pair = ep->hook_data;

	pair->deadlocked = down_timeout(&pair->lock, HZ);
	if (!pair->deadlocked)
		up(&pair->lock);
	return 0;
}

static bool handlers_deadlock(struct scenario *model)
{
	struct locked_pair *pair = run_alloc(model, sizeof(*pair));
	struct scenario *first = another(model), *second = another(model);

	reach(first, ACTIVE);
	reach(second, ACTIVE);
	sema_init(&pair->lock, 1);
	pair->other = second->ep;
	first->ep->hook_data = pair;
	first->ep->hook = destroy_the_other;
	second->ep->hook_data = pair;
	second->ep->hook = take_the_lock;
	peer_sends(first, DREQ);
	peer_sends(second, DREQ);
	endpoint_expect(first->ep, IB_CM_DREQ_RECEIVED);
	endpoint_next(second->ep, 0);
	settle();
	peer_discards(model, 0);
	return pair->deadlocked;
}

/* On two CPUs stock can deadlock too. No consumer in the kernel does this. */
SCENARIO(handler_holds_a_lock_and_destroys_another_id, IDLE, IB)
{
	check(s, handlers_deadlock(s), differs(s));
	if (differs(s)) {
		admin_set_param(s->test, "concurrent_handlers", 0);
		check(s, handlers_deadlock(s), false);
	}
}

SCENARIO(sleeping_handler_delays_no_event_that_came_with_its_own, REP_SENT, IB | OURS)
{
	struct scenario *second = another(s);
	struct fabric_packet *first_rtu, *second_rtu;

	reach(second, REP_SENT);
	close_gate(s, s->ep);
	first_rtu = peer_drafts(s, RTU);
	second_rtu = peer_drafts(second, RTU);
	preempt_disable();
	fabric_inject(s->fabric, first_rtu);
	fabric_inject(s->fabric, second_rtu);
	preempt_enable();
	settle();
	check(s, at_gate(s), 1);
	endpoint_expect_within(second->ep, IB_CM_RTU_RECEIVED, 0);
	open_gate(s);
	endpoint_expect(s->ep, IB_CM_RTU_RECEIVED);
}

SCENARIO(sleeping_handler_delays_no_other_listener, IDLE, IB | ROCE | OURS)
{
	struct scenario *model = another(s);
	unsigned int i;

	close_gate(s, s->listener);
	peer_sends(s, REQ);
	model->service = be64_to_cpu(fresh_service_id());
	model->listener = endpoint_listen(s->test, s->device, cpu_to_be64(model->service));
	for (i = 0; i < 100; i++)
		reach(another(model), PASSIVE);
	quiet_for(s, 30000);
	open_gate(s);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
}

static int count_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	++*(int *)id->context;
	return 0;
}

SCENARIO(handler_and_context_are_read_for_each_event, REP_SENT, IB)
{
	ib_cm_handler usual = s->id->cm_handler;
	int count = 0;

	s->id->cm_handler = count_event;
	s->id->context = &count;
	peer_sends(s, RTU);
	s->id->cm_handler = usual;
	s->id->context = s->ep;
	check(s, count, 1);
	peer_sends(s, DREQ);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
}

SCENARIO(handler_may_answer, IDLE, IB | ROCE)
{
	s->ep->hook = endpoint_agree;
	reach(s, REQ_SENT);
	peer_sends(s, REP);
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
	peer_gets(s, RTU);
	peer_sends(s, DREQ);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
	peer_gets(s, DREP);
}

SCENARIO(failing_request_handler_rejects, IDLE, IB | ROCE)
{
	s->listener->verdict = -EINVAL;
	reach(s, REQ_RCVD);
	peer_gets_rej(s, { REASON, IB_CM_REJ_CONSUMER_DEFINED });
}

SCENARIO(enomem_forgets_the_request, IDLE, IB | ROCE)
{
	s->listener->verdict = -ENOMEM;
	reach(s, REQ_RCVD);
	quiet(s);
	reach(s, REQ_RCVD);
	quiet(s);
	s->listener->verdict = 0;
	reach(s, PASSIVE);
}

static int arm_mra_and_fail(struct endpoint *ep, const struct ib_cm_event *event)
{
	KUNIT_EXPECT_EQ(ep->test, ib_send_cm_mra(ep->id, IB_CM_MRA_FLAG_DELAY | 24, NULL, 0), 0);
	return -ENOMEM;
}

SCENARIO(enomem_after_an_mra, IDLE, IB | ROCE)
{
	s->listener->hook = arm_mra_and_fail;
	reach(s, REQ_RCVD);
	if (!differs(s))
		peer_gets(s, REJ, { REASON, IB_CM_REJ_CONSUMER_DEFINED });
	s->listener->hook = NULL;
	reach(s, PASSIVE);
}

SCENARIO(enomem_is_ordinary_after_a_rep, REQ_SENT, IB | ROCE)
{
	s->ep->verdict = -ENOMEM;
	proceed(s, REP_RCVD);
	peer_gets_rej(s, { REASON, IB_CM_REJ_CONSUMER_DEFINED });
}

SCENARIO(enomem_is_ordinary_for_sidr, IDLE, IB | ROCE)
{
	s->listener->verdict = -ENOMEM;
	reach(s, SIDR_REQ_RCVD);
	peer_gets(s, SIDR_REP, { STATUS, IB_SIDR_REJECT }, { QPN, 0 }, { QKEY, 0 }, { DATA, 0 });
}

SCENARIO(failing_handler_gets_no_queued_event, REP_SENT, IB | ROCE)
{
	s->ep->verdict = 1;
	close_gate(s, s->ep);
	peer_sends(s, RTU);
	peer_sends(s, REJ, { ABOUT, OF_OTHER });
	open_gate(s);
	consumer_gets(s, RTU_RECEIVED, ESTABLISHED);
	/* Whether the REJ was seen before the destroy is open. */
	peer_discards(s, DREQ);
	check(s, s->ep->gone, true);
	quiet_for(s, 2 * PASSIVE_TIMEWAIT);
}

static int reject_and_return(struct endpoint *ep, const struct ib_cm_event *event)
{
	KUNIT_EXPECT_EQ(ep->test, ib_send_cm_rej(ep->id, IB_CM_REJ_NO_QP, NULL, 0, NULL, 0), 0);
	return ep->verdict;
}

/* As ib_srpt does. */
SCENARIO(rejecting_handler_causes_one_rej, IDLE, IB | ROCE)
{
	int verdict;

	s->listener->hook = reject_and_return;
	for (verdict = 0; verdict < 2; verdict++, s = another(s)) {
		s->listener->verdict = verdict;
		reach(s, REQ_RCVD);
		peer_gets_rej(s, { REASON, IB_CM_REJ_NO_QP });
		destroy(s);
		quiet(s);
	}
}

SCENARIO(destroy_waits_for_the_handler, ACTIVE, IB | ROCE)
{
	close_gate(s, s->ep);
	peer_sends(s, DREQ);
	destroy_meanwhile(s, s->ep);
	check(s, s->ep->gone, false);
	open_gate(s);
	check(s, s->ep->gone, true);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
	peer_gets(s, DREP);
}

SCENARIO(destroy_waits_for_an_error_handler, REPEATING, IB | ROCE | OURS)
{
	close_gate(s, s->ep);
	peer_gets_again(s, RETRIES, interval_ms(s));
	assert_eventually(s->test, at_gate(s));
	if (in(s, REQ_SENT))
		peer_gets_timeout_rej(s);
	if (in(s, REP_SENT))
		peer_gets(s, DREQ);
	destroy_meanwhile(s, s->ep);
	quiet_for(s, 100);
	check(s, s->ep->gone, false);
	open_gate(s);
	check(s, s->ep->gone, true);
	check(s, endpoint_next(s->ep, 0)->event.param.send_status, IB_WC_RESP_TIMEOUT_ERR);
}

SCENARIO(error_event_waits_for_the_running_handler, REQ_SENT, IB | OURS)
{
	close_gate(s, s->ep);
	peer_sends(s, MRA, { ABOUT, OF_REQ }, { SERVICE_TIMEOUT, 0 });
	assert_eventually(s->test, s->id->state == IB_CM_IDLE);
	settle();
	check(s, at_gate(s), 1);
	open_gate(s);
	consumer_gets(s, MRA_RECEIVED, MRA_REQ_RCVD);
	consumer_gets(s, REQ_ERROR, IDLE);
	peer_discards(s, REQ);
	s->stage = MRA_REQ_RCVD;
	peer_gets_timeout_rej(s);
}

SCENARIO(sleeping_error_handler_stops_no_timer, IDLE, IB | OURS)
{
	struct scenario *other = another(s);

	s->sidr_req.max_cm_retries = 0;
	close_gate(s, s->ep);
	reach(s, SIDR_REQ_SENT);
	reach(other, REP_SENT);
	peer_gets_again(other, RETRIES, PASSIVE_INTERVAL);
	check(s, at_gate(s), 1);
	open_gate(s);
	consumer_gets(s, SIDR_REQ_ERROR, IDLE);
}
