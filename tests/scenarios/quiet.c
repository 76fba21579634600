// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which ports may probe with the default quiet_probe_ms: those that are busy or have seen loss. */
#include "scenario.h"

#define ANSWERS_TO_BE_BUSY	8
#define CROWD			64
/* Half of the time-out of a port that has measured no round trip. */
#define PROBE_MS		100
/* Eight times this is past a regular copy, but a busy port stays busy for longer. */
#define ANSWER_AGE_MS		750

/* On a port with no past but so many prompt answers. */
static struct scenario *after_answers(struct scenario *s, unsigned int answers)
{
	s = on_new_device(s, NULL);
	while (answers--)
		reach(another(s), ACTIVE);
	msleep(ANSWER_AGE_MS);
	admin_set_param(s->test, "fast_retry", 1);
	admin_set_param(s->test, "quiet_probe_ms", UINT_MAX);
	return s;
}

static void next_req_has_a_probe(struct scenario *model)
{
	struct scenario *s = another(model);

	reach(s, REQ_SENT);
	ok(s, !peer_next(s, REQ, PROBE_MS));
	stop_watching(s);
}

static void next_req_has_none(struct scenario *model)
{
	struct scenario *s = another(model);

	reach(s, REQ_SENT);
	peer_gets_again(s, 1, ACTIVE_INTERVAL);
	stop_watching(s);
}

SCENARIO(quiet_port_sends_only_regular_copies, IDLE, IB | ROCE | OURS)
{
	static const enum stage stages[] = { REQ_SENT, REP_SENT, DREQ_SENT, SIDR_REQ_SENT };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(stages); i++) {
		s = after_answers(s, 1);
		if (stages[i] == DREQ_SENT) {
			reach(s, ACTIVE);
			msleep(ANSWER_AGE_MS);
			proceed(s, DREQ_SENT);
		} else {
			reach(s, stages[i]);
		}
		peer_gets_again(s, RETRIES, interval_ms(s));
		destroy(s);
		peer_discards(s, 0);
	}
}

SCENARIO(quiet_probe_ms_is_the_wait_for_a_probe, IDLE, IB | OURS)
{
	s = after_answers(s, 1);
	admin_set_param(s->test, "quiet_probe_ms", 500);
	reach(s, REQ_SENT);
	peer_gets_again(s, 1, 500);
	stop_watching(s);
}

SCENARIO(quiet_port_repairs_an_overtaken_req, IDLE, IB | OURS)
{
	s = after_answers(s, 1);
	reach(s, REQ_SENT);
	quiet_for(s, 100);
	reach(another(s), ACTIVE);
	ok(s, !peer_next(s, REQ, PROBE_MS));
	stop_watching(s);
}

/* That one is due first, since only the other's peer is known to be slow. */
SCENARIO(quiet_port_repairs_past_a_req_that_is_only_late, IDLE, IB | OURS)
{
	struct scenario *slow, *late;
	const struct arrival *copy;

	s = after_answers(s, 1);
	slow = another(s);
	set_ends(slow, s->port, s->peer2);
	reach(slow, REQ_SENT);
	quiet_for(slow, 300);
	proceed(slow, ACTIVE);
	msleep(MSEC_PER_SEC);

	slow = another(s);
	set_ends(slow, s->port, s->peer2);
	reach(slow, REQ_SENT);
	reach(another(s), ACTIVE);
	quiet_for(s, 150);
	late = another(s);
	reach(late, REQ_SENT);
	copy = peer_next(s, REQ, ACTIVE_INTERVAL / 2);
	ok(s, !copy);
	check(s, wire_get(&copy->packet, LOCAL_ID), slow->local_id);
	stop_watching(s);
}

/* Sends two REQs, and answers only the first. Returns the second. */
static struct scenario *lose_the_tail(struct scenario *s, unsigned int delay_ms)
{
	struct scenario *tail = another(s);

	reach(s, REQ_SENT);
	reach(tail, REQ_SENT);
	quiet_for(s, delay_ms);
	proceed(s, ACTIVE);
	return tail;
}

SCENARIO(quiet_port_probes_a_tail_after_8_times_the_delay_before_it, IDLE, IB | ROCE | OURS)
{
	s = lose_the_tail(after_answers(s, 0), 50);
	quiet_for(s, 7 * 50);
	ok(s, !peer_next(s, REQ, 4 * 50));
	stop_watching(s);
}

SCENARIO(quiet_port_probes_after_8_times_the_age_of_its_peers_answer, IDLE, IB | ROCE | OURS)
{
	s = after_answers(s, 0);
	reach(another(s), ACTIVE);
	quiet_for(s, 200);
	reach(s, REQ_SENT);
	quiet_for(s, 7 * 200);
	ok(s, !peer_next(s, REQ, 4 * 200));
	stop_watching(s);
}

SCENARIO(answer_earns_no_probe_for_a_later_req_to_another_peer, IDLE, IB | OURS)
{
	s = after_answers(s, 0);
	reach(another(s), ACTIVE);
	set_ends(s, s->port, s->peer2);
	next_req_has_none(s);
}

SCENARIO(quiet_port_repairs_an_overtaken_req_before_it_probes_a_tail, IDLE, IB | OURS)
{
	struct scenario *answered, *tail;
	const struct arrival *copy;

	s = after_answers(s, 0);
	answered = another(s);
	tail = another(s);
	set_ends(tail, s->port, s->peer2);
	reach(s, REQ_SENT);
	reach(answered, REQ_SENT);
	reach(tail, REQ_SENT);
	proceed(answered, ACTIVE);
	copy = peer_next(s, REQ, PROBE_MS);
	ok(s, !copy);
	check(s, wire_get(&copy->packet, LOCAL_ID), s->local_id);
	stop_watching(s);
}

SCENARIO(unanswered_tail_earns_no_probe_for_a_later_req, IDLE, IB | OURS)
{
	struct scenario *lone;
	const struct arrival *req;
	unsigned int copies = 0;

	s = after_answers(s, 0);
	lose_the_tail(s, 0);
	msleep(MSEC_PER_SEC);
	peer_discards(s, REQ);
	lone = another(s);
	set_ends(lone, s->port, s->peer2);
	ok(s, ib_send_cm_req(lone->id, &lone->req));
	while ((req = peer_next(s, REQ, ACTIVE_INTERVAL / 4)) && copies < 2)
		copies += wire_get(&req->packet, LOCAL_ID) == be32_to_cpu(lone->id->local_id);
	check(s, copies, 1);
	stop_watching(s);
}

SCENARIO(first_round_trip_shortens_the_wait_of_earlier_reqs, IDLE, IB | OURS)
{
	s = after_answers(s, 0);
	reach(s, REQ_SENT);
	reach(another(s), ACTIVE);
	ok(s, !peer_next(s, REQ, PROBE_MS));
	stop_watching(s);
}

SCENARIO(busy_port_probes, IDLE, IB | ROCE | OURS)
{
	next_req_has_a_probe(after_answers(s, ANSWERS_TO_BE_BUSY));
}

SCENARIO(port_with_too_few_answers_is_quiet, IDLE, IB | OURS)
{
	next_req_has_none(after_answers(s, ANSWERS_TO_BE_BUSY - 1));
}

SCENARIO(busy_port_is_quiet_after_a_second, IDLE, IB | OURS)
{
	s = after_answers(s, ANSWERS_TO_BE_BUSY);
	msleep(MSEC_PER_SEC - ANSWER_AGE_MS);
	next_req_has_none(s);
}

SCENARIO(crowd_of_unanswered_reqs_has_a_probe, IDLE, IB | OURS)
{
	unsigned int i;

	s = after_answers(s, 1);
	for (i = 0; i < CROWD - 1; i++)
		connect_another(s);
	msleep(MSEC_PER_SEC);
	check(s, peer_discards(s, REQ), CROWD - 1);
	connect_another(s);
	peer_waits_for(s, REQ);
	ok(s, !peer_next(s, REQ, PROBE_MS));
	stop_watching(s);
}

static void answer_the_regular_copy(struct scenario *s, unsigned int delay_ms)
{
	reach(s, REQ_SENT);
	peer_gets_again(s, 1, ACTIVE_INTERVAL);
	quiet_for(s, delay_ms);
	proceed(s, ACTIVE);
}

SCENARIO(port_probes_just_after_a_loss, IDLE, IB | OURS)
{
	s = after_answers(s, 1);
	answer_the_regular_copy(s, 0);
	msleep(MSEC_PER_SEC / 2);
	next_req_has_a_probe(s);
}

SCENARIO(port_is_quiet_after_a_loss_and_a_pause, IDLE, IB | OURS)
{
	s = after_answers(s, 1);
	reach(s, REQ_SENT);
	reach(another(s), ACTIVE);
	peer_waits_for(s, REQ);
	proceed(s, ACTIVE);
	msleep(MSEC_PER_SEC);
	next_req_has_none(s);
}

/* The answer to the copy is then its only measure of a round trip. */
SCENARIO(port_that_has_lost_its_first_packet_probes, IDLE, IB | OURS)
{
	s = after_answers(s, 0);
	answer_the_regular_copy(s, 0);
	next_req_has_a_probe(s);
}

SCENARIO(late_answer_is_not_taken_for_a_loss, IDLE, IB | OURS)
{
	s = after_answers(s, 1);
	answer_the_regular_copy(s, 200);
	next_req_has_none(s);
}
