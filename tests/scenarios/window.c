// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The window that REQs to one service on one peer share. */
#include "scenario.h"

#define BURST		200
#define DEADLINE	((RETRIES + 1) * ACTIVE_INTERVAL)

struct burst {
	struct endpoint *eps[BURST];
	ktime_t start;
};

/* Returns before the first REQ is overdue. */
static struct burst *start_burst(struct scenario *s)
{
	struct burst *burst = run_alloc(s, sizeof(*burst));
	unsigned int i;

	burst->start = ktime_get();
	for (i = 0; i < BURST; i++)
		burst->eps[i] = connect_another(s);
	settle();
	return burst;
}

static void accept(struct scenario *s, const struct arrival *req)
{
	fabric_inject(s->fabric, peer_drafts(s, REP, { TID, wire_get(&req->packet, TID) },
					     { REMOTE_ID, wire_get(&req->packet, LOCAL_ID) },
					     { LOCAL_ID, fresh_qpn() }, { QPN, fresh_qpn() }));
}

/* Accepts the REQs that have come, but not those that this lets out, and counts them. */
static unsigned int accept_round(struct scenario *s)
{
	ktime_t start = ktime_get();
	unsigned int count = 0;

	for (; peer_has(s, REQ, start); count++)
		accept(s, peer_next(s, REQ, 0));
	msleep(100);
	return count;
}

SCENARIO(burst_of_reqs_to_one_service, IDLE, IB | ROCE)
{
	unsigned int first, second, total, round;
	struct burst *burst = start_burst(s);

	first = accept_round(s);
	second = accept_round(s);
	if (differs(s)) {
		check_range(s, first, 1, BURST / 3);
		check_range(s, second, first + 1, BURST);
	} else {
		check(s, first, BURST);
	}
	for (total = first + second; (round = accept_round(s)); total += round)
		;
	check(s, total, BURST);
	while (total--)
		endpoint_expect(burst->eps[total % BURST], IB_CM_REP_RECEIVED);
}

SCENARIO(window_shrinks_with_silence, IDLE, IB | OURS)
{
	const struct arrival *first;
	unsigned int wide;

	start_burst(s);
	first = peer_waits_for(s, REQ);
	wide = 1 + peer_discards(s, REQ);
	msleep(ACTIVE_INTERVAL / 2);
	check_range(s, peer_discards(s, REQ), 0, BURST / 2);

	/* Every REQ sent is overdue, so an answer lets out a whole window. */
	accept(s, first);
	settle();
	check_range(s, peer_discards(s, REQ), 1, wide / 2);
}

SCENARIO(full_window_holds_up_no_other_service_or_peer, IDLE, IB | OURS)
{
	struct scenario *service = another(s), *peer = another(s);

	start_burst(s);
	check_range(s, peer_discards(s, REQ), 1, BURST - 1);
	service->req.service_id = cpu_to_be64(++service->service);
	reach(service, ACTIVE);
	set_ends(peer, s->port, s->peer2);
	reach(peer, ACTIVE);
}

SCENARIO(full_window_holds_up_no_answer_and_no_first_dreq, ACTIVE, IB | ROCE | OURS)
{
	struct scenario *owing = another(s), *doomed = another(s), *sidr = another(s);

	reach(owing, REP_RCVD);
	reach(doomed, PASSIVE);
	start_burst(s);
	check_range(s, peer_discards(s, REQ), 1, BURST - 1);

	proceed(owing, MRA_REP_SENT);
	proceed(owing, ACTIVE);
	peer_sends(owing, LAP);
	consumer_gets(owing, LAP_RECEIVED, ESTABLISHED);
	peer_gets(owing, APR, { STATUS, IB_CM_APR_UNSUPPORTED });
	reach(sidr, SIDR_REQ_RCVD);
	ok(s, ib_send_cm_sidr_rep(sidr->id, &sidr->sidr_rep));
	peer_gets(sidr, SIDR_REP);

	ok(s, ib_send_cm_dreq(s->id, NULL, 0));
	check(s, peer_discards(s, DREQ), 1);
	destroy(doomed);
	check(s, peer_discards(s, DREQ), 1);
	reach(another(s), TIMEWAIT);
	stop_watching(s);
}

/* By then the CM may have let go of the address handle. */
SCENARIO(first_dreq_is_posted_before_the_call_returns, ESTABLISHED, IB | ROCE)
{
	struct scenario *doomed = another(s);

	set_ends(doomed, s->port, s->peer2);
	reach(doomed, s->stage);
	quiet_for(s, 150000);
	ok(s, ib_send_cm_dreq(s->id, NULL, 0));
	check(s, peer_discards(s, DREQ), 1);
	destroy(doomed);
	check(s, peer_discards(s, DREQ), 1);
}

SCENARIO(destroying_an_unsent_req_sends_nothing, IDLE, IB | OURS)
{
	struct burst *burst = start_burst(s);
	unsigned int sent = peer_discards(s, REQ), i;

	check_range(s, sent, 1, BURST - 1);
	for (i = BURST; i-- > sent;)
		endpoint_destroy(burst->eps[i]);
	quiet(s);
	for (i = 0; i < sent; i++)
		endpoint_destroy(burst->eps[i]);
	settle();
	check(s, peer_discards(s, REJ), sent);
}

SCENARIO(waiting_reqs_outlast_their_deadline_while_the_service_answers, IDLE, IB | OURS)
{
	struct burst *burst = start_burst(s);
	const struct arrival *req;
	unsigned int i;

	/* The REQs on the wire are answered in time; the last ones wait longer for their turn. */
	for (i = 0; i < 2 * DEADLINE / 500; i++) {
		req = peer_waits_for(s, REQ);
		accept(s, req);
		msleep(500);
		if (peer_has(s, REJ, ktime_get()))
			break;
	}
	check_range(s, ktime_ms_delta(ktime_get(), burst->start), DEADLINE, INT_MAX);
	check(s, burst->eps[BURST - 1]->events, 0);
	while (accept_round(s))
		;
	endpoint_expect(burst->eps[BURST - 1], IB_CM_REP_RECEIVED);
	stop_watching(s);
}

SCENARIO(waiting_reqs_fail_together_when_the_service_is_silent, IDLE, IB | OURS)
{
	struct burst *burst = start_burst(s);
	unsigned int i;

	stop_watching(s);
	for (i = 0; i < BURST; i++) {
		struct record *error = endpoint_expect(burst->eps[i], IB_CM_REQ_ERROR);

		check_range(s, ktime_ms_delta(error->time, burst->start), DEADLINE,
			    DEADLINE + ACTIVE_INTERVAL);
	}
}
