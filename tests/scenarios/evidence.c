// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which of several pending messages get early copies: those that seem to be lost. */
#include "scenario.h"

#define CROWD		50
#define PROBES_SAVED	4
#define EXTRA_REPLIES	3

/* On a port with no past but a few prompt answers from the peer. */
static struct scenario *with_known_peer(struct scenario *s)
{
	unsigned int i;

	s = on_new_device(s, NULL);
	for (i = 0; i < 4; i++)
		reach(another(s), ACTIVE);
	admin_set_param(s->test, "fast_retry", 1);
	return s;
}

static void refuse(struct scenario *s, const struct arrival *req)
{
	ok(s, !req);
	fabric_inject(s->fabric, peer_drafts(s, REJ, { TID, wire_get(&req->packet, TID) },
					     { ABOUT, OF_REQ }, { LOCAL_ID, 0 },
					     { REMOTE_ID, wire_get(&req->packet, LOCAL_ID) }));
}

static bool is_copy(const struct arrival *copy, const struct arrival *first)
{
	return copy && wire_get(&copy->packet, LOCAL_ID) == wire_get(&first->packet, LOCAL_ID);
}

/* Sends REQs, of which none has a copy yet on return. */
static void send_crowd(struct scenario *s, const struct arrival **reqs, unsigned int count)
{
	unsigned int i;

	for (i = 0; i < count; i++) {
		connect_another(s);
		reqs[i] = peer_next(s, REQ, 0);
		ok(s, !reqs[i]);
	}
}

/* The same after one slow answer, which gives the sender time. */
static void send_crowd_to_slow_peer(struct scenario *s, const struct arrival **reqs)
{
	admin_set_param(s->test, "fast_retry", 0);
	send_crowd(s, reqs, 1);
	msleep(100);
	refuse(s, reqs[0]);
	settle();
	admin_set_param(s->test, "fast_retry", 1);
	send_crowd(s, reqs, CROWD);
}

SCENARIO(overtaken_req_is_repeated, IDLE, IB | ROCE | OURS)
{
	const struct arrival *reqs[CROWD];
	unsigned int i;

	s = with_known_peer(s);
	send_crowd_to_slow_peer(s, reqs);
	for (i = 0; i < CROWD; i++)
		if (i != 7 && i != 20)
			refuse(s, reqs[i]);
	check(s, is_copy(peer_next(s, REQ, 200), reqs[7]), true);
	check(s, is_copy(peer_next(s, REQ, 20), reqs[20]), true);
	stop_watching(s);
}

static void connect_with_slow_rtu(struct scenario *s, unsigned int ms)
{
	reach(s, REP_SENT);
	quiet_for(s, ms);
	proceed(s, PASSIVE);
}

/* The whole time-out would be two round trips. */
SCENARIO(overtaken_rep_is_repeated_soon_after_one_round_trip, IDLE, IB | OURS)
{
	const unsigned int round_trip_ms = 400;
	const struct arrival *copy;
	unsigned int i;

	s = on_new_device(s, NULL);
	for (i = 0; i < 20; i++)
		connect_with_slow_rtu(another(s), round_trip_ms);
	admin_set_param(s->test, "fast_retry", 1);
	reach(s, REP_SENT);
	connect_with_slow_rtu(another(s), round_trip_ms);
	copy = peer_next(s, REP, round_trip_ms / 2);
	ok(s, !copy);
	check(s, wire_get(&copy->packet, LOCAL_ID), s->local_id);
	stop_watching(s);
}

SCENARIO(reqs_that_are_answered_in_order_have_no_copies, IDLE, IB | OURS)
{
	const struct arrival *reqs[CROWD];
	unsigned int i;

	s = with_known_peer(s);
	send_crowd_to_slow_peer(s, reqs);
	/* The last waits for over twenty time-outs. */
	for (i = 0; i < CROWD; i++) {
		refuse(s, reqs[i]);
		msleep(40);
	}
	check(s, peer_discards(s, REQ), 0);
}

SCENARIO(silent_peer_gets_copies_of_one_req, IDLE, IB | OURS)
{
	const struct arrival *reqs[CROWD], *probe, *copy;
	unsigned int copies = 1;

	s = with_known_peer(s);
	send_crowd_to_slow_peer(s, reqs);
	msleep(ACTIVE_INTERVAL * 3 / 4);
	probe = peer_waits_for(s, REQ);
	for (; (copy = peer_next(s, REQ, 0)); copies++)
		check(s, is_copy(copy, probe), true);
	check_range(s, copies, 2, PROBES_SAVED);

	/* Each still has its regular copy. */
	msleep(ACTIVE_INTERVAL / 2);
	check_range(s, peer_discards(s, REQ), CROWD, CROWD + 1);
	stop_watching(s);
}

/* More are due together than the port queues in one hold of its lock. */
SCENARIO(probe_is_the_newest_of_a_stalled_burst, IDLE, IB | OURS)
{
	struct endpoint *newest;
	const struct arrival *probe;
	unsigned int i;

	s = with_known_peer(s);
	/* The port's timer cannot run until the whole burst is overdue. */
	sched_set_fifo_low(current);
	for (i = 0; i < CROWD; i++)
		newest = connect_another(s);
	mdelay(40);
	sched_set_normal(current, 0);
	for (i = 0; i < CROWD; i++)
		peer_waits_for(s, REQ);
	probe = peer_waits_for(s, REQ);
	check(s, wire_get(&probe->packet, LOCAL_ID), be32_to_cpu(newest->id->local_id));
	stop_watching(s);
}

SCENARIO(silent_peers_share_the_probes_of_their_port, IDLE, IB | OURS)
{
	unsigned int i;

	s = with_known_peer(s);
	for (i = 0; i < CROWD; i++) {
		set_ends(s, s->port, new_host(s));
		connect_another(s);
	}
	msleep(ACTIVE_INTERVAL * 3 / 4);
	check_range(s, peer_discards(s, REQ) - CROWD, 1, PROBES_SAVED);
	stop_watching(s);
}

SCENARIO(new_peer_starts_from_the_round_trip_of_its_port, IDLE, IB | ROCE | OURS)
{
	s = with_known_peer(s);
	msleep(10000);
	set_ends(s, s->port, new_host(s));
	reach(s, REQ_SENT);
	ok(s, !peer_next(s, REQ, 20));
	stop_watching(s);
}

/* Keeps the peer answering for @us. Returns how many copies of @other came meanwhile. */
static unsigned int keep_busy(struct scenario *s, const struct arrival *other, unsigned int us)
{
	const struct arrival *req;
	unsigned int copies = 0;

	while (ktime_us_delta(ktime_get(), other->time) < us) {
		connect_another(s);
		while ((req = peer_next(s, REQ, 0))) {
			if (is_copy(req, other))
				copies++;
			else
				refuse(s, req);
		}
		fsleep(300);
	}
	return copies;
}

SCENARIO(slower_peer_beside_a_busy_one_is_not_taken_for_lossy, IDLE, IB | OURS)
{
	unsigned int copies = 0, answer_us = 6000, i;
	const struct arrival *req;
	struct scenario *slower;

	s = with_known_peer(s);
	slower = another(s);
	set_ends(slower, s->port, s->peer2);
	for (i = 0; i < 20; i++) {
		send_crowd(slower, &req, 1);
		copies += keep_busy(s, req, answer_us);
		/* The first copy waits for a timer tick, and the peer is to be slower than that. */
		while (!copies && answer_us < 10000) {
			answer_us += 500;
			copies += keep_busy(s, req, answer_us);
		}
		refuse(slower, req);
		settle();
		copies += peer_discards(s, REQ);
	}
	check_range(s, copies, 1, 3);
}

SCENARIO(peer_that_takes_a_copy_for_a_stale_connection_gets_no_more, IDLE, IB | OURS)
{
	s = with_known_peer(s);
	reach(s, REQ_SENT);
	ok(s, !peer_next(s, REQ, 20));
	peer_sends(s, REJ, { LOCAL_ID, 0 }, { REASON, IB_CM_REJ_STALE_CONN });
	consumer_gets(s, REJ_RECEIVED, TIMEWAIT);
	destroy(s);

	s = another(s);
	reach(s, REQ_SENT);
	peer_gets_again(s, 1, ACTIVE_INTERVAL);
	stop_watching(s);
}

SCENARIO(duplicate_req_that_has_crossed_the_rep, IDLE, IB | ROCE)
{
	s = on_new_device(s, NULL);
	if (admin_module_is_ours())
		admin_set_param(s->test, "fast_retry", 1);
	reach(s, REQ_RCVD);
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	peer_repeats(s);
	check(s, peer_discards(s, REP), 1);
	stop_watching(s);
}

SCENARIO(dead_peer_gets_few_repeated_dreqs, IDLE, IB | OURS)
{
	struct scenario *doomed[CROWD];
	unsigned int i;

	s = on_new_device(s, NULL);
	for (i = 0; i < CROWD; i++) {
		doomed[i] = another(s);
		reach(doomed[i], ACTIVE);
	}
	admin_set_param(s->test, "fast_retry", 1);
	for (i = 0; i < CROWD; i++)
		endpoint_destroy(doomed[i]->ep);
	msleep((RETRIES + 2) * ACTIVE_INTERVAL);
	/* Time earns a probe about as often as an interval passes. */
	check_range(s, peer_discards(s, DREQ) - CROWD, RETRIES, PROBES_SAVED + 2 * (RETRIES + 1));
}

/* Had both the first regular copy and its MRA got through, there would have been no second. */
SCENARIO(mra_lengthens_every_wait_for_a_peer_that_loses_packets, IDLE, IB)
{
	s->req.max_cm_retries = 4;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { MAX_CM_RETRIES, 4 });
	s->stage = REQ_SENT;
	peer_gets_again(s, 2, ACTIVE_INTERVAL);
	proceed(s, MRA_REQ_RCVD);
	peer_gets_again(s, 1, MRA_MS + ACTIVE_TIMEWAIT);
	/* Our reminders neither replace nor move the next regular copy. */
	if (differs(s)) {
		ok(s, !peer_next(s, REQ, 2 * ACTIVE_INTERVAL));
		ok(s, !peer_next(s, REQ, 2 * ACTIVE_INTERVAL));
	}
	peer_gets_again(s, 1, MRA_MS + ACTIVE_TIMEWAIT);
	stop_watching(s);
}

SCENARIO(repeated_rep_from_a_peer_that_loses_packets_gets_two_rtus, REQ_SENT, IB | ROCE)
{
	unsigned int i;

	peer_gets_again(s, 2, ACTIVE_INTERVAL);
	proceed(s, MRA_REQ_RCVD);
	peer_sends(s, REP);
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
	s->stage = REP_RCVD;
	proceed(s, ACTIVE);

	if (admin_module_is_ours())
		admin_set_param(s->test, "fast_retry", 1);
	for (i = 0; i < EXTRA_REPLIES + 2; i++) {
		peer_sends(s, REP);
		check(s, peer_discards(s, RTU), differs(s) && i < EXTRA_REPLIES ? 2 : 1);
	}
}

/* Every copy can be in a long queue before our first reply gets back. */
static void only_the_first_copies_are_answered(struct scenario *s, enum message type,
					       enum message reply)
{
	unsigned int i;
	long drops;

	for (i = 0; i < EXTRA_REPLIES; i++) {
		peer_sends(s, type);
		check(s, peer_discards(s, reply), 1);
	}
	drops = admin_stat(s->test, "drop", "duplicate");
	peer_sends(s, type);
	quiet(s);
	check(s, admin_stat(s->test, "drop", "duplicate") - drops, 1);
}

SCENARIO(unawaited_rep_gets_three_rejs, REQ_SENT, IB | OURS)
{
	destroy(s);
	check(s, peer_discards(s, REJ), 1);
	only_the_first_copies_are_answered(s, REP, REJ);
}

SCENARIO(late_rtu_gets_three_dreqs, REP_SENT, IB | OURS)
{
	peer_gets_again(s, RETRIES, PASSIVE_INTERVAL);
	after(s, PASSIVE_INTERVAL);
	consumer_gets(s, REP_ERROR, IDLE);
	peer_gets(s, DREQ);
	only_the_first_copies_are_answered(s, RTU, DREQ);
}
