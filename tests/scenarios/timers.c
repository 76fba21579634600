// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The negotiated schedule: repeats, time-outs, MRAs and timewait. Early copies are off. */
#include "scenario.h"

static void times_out(struct scenario *s)
{
	struct record *record;

	if (in(s, AWAITING_REP))
		record = consumer_gets(s, REQ_ERROR, IDLE);
	else if (in(s, AWAITING_RTU))
		record = consumer_gets(s, REP_ERROR, IDLE);
	else if (in(s, DREQ_SENT))
		record = consumer_gets(s, DREQ_ERROR, TIMEWAIT);
	else
		record = consumer_gets(s, SIDR_REQ_ERROR, IDLE);
	check(s, record->event.param.send_status, IB_WC_RESP_TIMEOUT_ERR);
	if (in(s, AWAITING_REP) && differs(s))
		peer_gets_timeout_rej(s);
	if (in(s, AWAITING_RTU) && differs(s))
		peer_gets(s, DREQ);
}

SCENARIO(unanswered_message_repeats_and_fails, REPEATING, IB | ROCE)
{
	peer_gets_again(s, RETRIES, interval_ms(s));
	after(s, interval_ms(s));
	times_out(s);
	if (in(s, DREQ_SENT))
		timewait_ends(s);
	quiet_for(s, 3 * interval_ms(s));
}

SCENARIO(retries_are_as_many_as_asked, IDLE, IB)
{
	unsigned int retries;

	for (retries = 0; retries <= 15; retries += 15, s = another(s)) {
		s->req.max_cm_retries = retries;
		s->req.remote_cm_response_timeout = 16;
		ok(s, ib_send_cm_req(s->id, &s->req));
		peer_gets(s, REQ, { MAX_CM_RETRIES, retries }, { REMOTE_TIMEOUT, 16 });
		peer_gets_again(s, retries, 768);
		s->stage = REQ_SENT;
		after(s, 768);
		times_out(s);
	}
}

SCENARIO(passive_side_takes_its_schedule_from_the_req, IDLE, IB)
{
	peer_sends(s, REQ, { LOCAL_TIMEOUT, 21 }, { MAX_CM_RETRIES, 4 });
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	s->stage = REQ_RCVD;
	proceed(s, REP_SENT);
	peer_gets_again(s, 4, 8192);
	after(s, 8192);
	times_out(s);
}

SCENARIO(shortest_timeouts_still_repeat, IDLE, IB)
{
	s->req.remote_cm_response_timeout = 0;
	s->path.packet_life_time = 0;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { REMOTE_TIMEOUT, 0 }, { PRI_ACK_TIMEOUT, DEVICE_ACK_DELAY });
	peer_gets_again(s, RETRIES, 3);
	s->stage = REQ_SENT;
	after(s, 3);
	times_out(s);
}

SCENARIO(ack_timeout_combines_life_time_and_delay, IDLE, IB)
{
	/* A life time, and what the device's delay of 15 makes of it. */
	static const u8 rows[][2] = {
		{ 12, 15 }, { 13, 16 }, { 14, 16 }, { 15, 17 }, { 16, 17 }, { 30, 31 }, { 31, 31 },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++, s = another(s)) {
		s->path.packet_life_time = rows[i][0];
		ok(s, ib_send_cm_req(s->id, &s->req));
		peer_gets(s, REQ, { PRI_ACK_TIMEOUT, rows[i][1] });
	}
}

SCENARIO(timewait_follows_the_reps_ack_delay, REQ_SENT, IB)
{
	peer_sends(s, REP, { ACK_DELAY, 21 });
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
	peer_sends(s, REJ, { ABOUT, OF_OTHER });
	consumer_gets(s, REJ_RECEIVED, TIMEWAIT);
	after(s, 8192);
	consumer_gets(s, TIMEWAIT_EXIT, IDLE);
}

SCENARIO(mra_and_the_later_waits, REQ_SENT | REP_SENT, IB | ROCE)
{
	unsigned int lengthened = MRA_MS + timewait_ms(s);
	unsigned int later = differs(s) ? interval_ms(s) : lengthened;

	peer_gets_again(s, 1, interval_ms(s));
	proceed(s, in(s, REQ_SENT) ? MRA_REQ_RCVD : MRA_REP_RCVD);
	peer_gets_again(s, 1, lengthened);
	after(s, later);
	times_out(s);
}

SCENARIO(mra_can_lengthen_every_wait, REQ_SENT | REP_SENT, IB | OURS)
{
	admin_set_param(s->test, "mra_extends_all", 1);
	proceed(s, in(s, REQ_SENT) ? MRA_REQ_RCVD : MRA_REP_RCVD);
	peer_gets_again(s, RETRIES, MRA_MS + timewait_ms(s));
	after(s, MRA_MS + timewait_ms(s));
	times_out(s);
}

SCENARIO(giving_up_after_an_mra_names_the_peers_id, MRA_REQ_RCVD, IB | ROCE)
{
	assert_within(s->test, 4 * MRA_MS, s->id->state == IB_CM_IDLE);
	consumer_gets(s, REQ_ERROR, IDLE);
	peer_discards(s, REQ);
	if (differs(s))
		check(s, wire_get(&peer_waits_for(s, REJ)->packet, REMOTE_ID), s->peer_id);
	check(s, s->id->remote_id, 0);
}

/* The way to the peer was out for longer than our REP lasted, but not than its REQ. */
SCENARIO(req_that_outlasts_our_rep_connects, REP_SENT, IB)
{
	peer_gets_again(s, RETRIES, PASSIVE_INTERVAL);
	after(s, PASSIVE_INTERVAL);
	times_out(s);
	reach(s, PASSIVE);
}

SCENARIO(late_rtu_after_our_rep_has_timed_out, REP_SENT, IB)
{
	peer_gets_again(s, RETRIES, PASSIVE_INTERVAL);
	after(s, PASSIVE_INTERVAL);
	times_out(s);
	peer_sends(s, RTU);
	if (differs(s))
		peer_gets(s, DREQ);
}

SCENARIO(second_mra, MRA_REQ_RCVD | MRA_REP_RCVD, IB | ROCE)
{
	quiet_for(s, 10000);
	/* Our wait starts anew. Stock's still counts from the first. */
	if (differs(s))
		peer_duplicates(s, MRA, { ABOUT, about(s) });
	else
		ignored_duplicate(s, MRA, { ABOUT, about(s) });
	peer_gets_again(s, 1, MRA_MS + timewait_ms(s));
}

SCENARIO(slow_peer_that_keeps_sending_mras_connects, MRA_REQ_RCVD, IB | OURS)
{
	unsigned int i;

	for (i = 0; i < RETRIES; i++) {
		peer_gets_again(s, 1, MRA_MS + ACTIVE_TIMEWAIT);
		peer_duplicates(s, MRA, { ABOUT, OF_REQ });
	}
	/* No retry is left to ask with, but each MRA still counts. */
	for (i = 0; i < 12; i++) {
		quiet_for(s, MRA_MS * 3 / 4);
		peer_duplicates(s, MRA, { ABOUT, OF_REQ });
	}
	proceed(s, ACTIVE);
}

SCENARIO(peer_asks_for_hours, IDLE, IB)
{
	peer_sends(s, REQ, { LOCAL_TIMEOUT, 31 }, { MAX_CM_RETRIES, 15 });
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	s->stage = REQ_RCVD;
	proceed(s, REP_SENT);
	if (differs(s))
		peer_gets_again(s, 1, admin_get_param(s->test, "max_timeout_ms"));
	else
		quiet_for(s, 200000);
	destroy(s);
	peer_gets_rej(s, { REASON, IB_CM_REJ_CONSUMER_DEFINED });
}

SCENARIO(mra_after_the_timeout, IDLE, IB)
{
	s->req.max_cm_retries = 0;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { MAX_CM_RETRIES, 0 });
	s->stage = REQ_SENT;
	after(s, ACTIVE_INTERVAL);
	times_out(s);
	ignored(s, MRA, { ABOUT, OF_REQ });
}

SCENARIO(comm_est_stands_in_for_the_rtu, AWAITING_RTU, IB | ROCE)
{
	ok(s, ib_cm_notify(s->id, IB_EVENT_COMM_EST));
	state_is(s, ESTABLISHED);
	consumer_gets(s, USER_ESTABLISHED, ESTABLISHED);
	refused(s, ib_cm_notify(s->id, IB_EVENT_COMM_EST), -EISCONN);
	ignored_duplicate(s, RTU);
	quiet_for(s, 40000);
}

struct interrupt {
	struct hrtimer timer;
	struct ib_cm_id *id;
	int result;
};

static enum hrtimer_restart notify_in_interrupt(struct hrtimer *timer)
{
	struct interrupt *interrupt = container_of(timer, struct interrupt, timer);

	if (in_hardirq())
		interrupt->result = ib_cm_notify(interrupt->id, IB_EVENT_COMM_EST);
	return HRTIMER_NORESTART;
}

/* Stock does the same with a lockdep report, which would fail the run. */
SCENARIO(comm_est_from_a_hard_interrupt, REP_SENT, IB | ROCE | OURS)
{
	struct interrupt interrupt = { .id = s->id, .result = 1 };

	hrtimer_init_on_stack(&interrupt.timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	interrupt.timer.function = notify_in_interrupt;
	hrtimer_start(&interrupt.timer, 1000, HRTIMER_MODE_REL_HARD);
	settle();
	hrtimer_cancel(&interrupt.timer);
	ok(s, interrupt.result);
	consumer_gets(s, USER_ESTABLISHED, ESTABLISHED);
	quiet_for(s, 4 * PASSIVE_INTERVAL);
}

SCENARIO(comm_est_and_a_quick_disconnect, REP_SENT, IB)
{
	int err;

	preempt_disable();
	err = ib_cm_notify(s->id, IB_EVENT_COMM_EST) ?: ib_send_cm_dreq(s->id, NULL, 0);
	preempt_enable();
	ok(s, err);
	peer_gets(s, DREQ);
	if (differs(s))
		consumer_gets(s, USER_ESTABLISHED, DREQ_SENT);
	peer_sends(s, DREP);
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
	timewait_ends(s);
	msleep(4 * PASSIVE_INTERVAL);
	check(s, peer_discards(s, REP), differs(s) ? 0 : RETRIES);
}
