// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The pacing of REQs to one peer, and the gaps between those to distant ones. */
#include "scenario.h"

#define BURST		200
#define PERIOD_MS	4
#define DISTANT_MS	160
#define FEW		16
#define QUOTA		128

struct burst {
	struct endpoint *eps[BURST];
	ktime_t start;
};

static struct burst *start_burst(struct scenario *s)
{
	struct burst *burst = run_alloc(s, sizeof(*burst));
	unsigned int i;

	burst->start = ktime_get();
	for (i = 0; i < BURST; i++)
		burst->eps[i] = connect_another(s);
	return burst;
}

/* This kernel is too slow to reach the default limit. */
static struct burst *start_paced_burst(struct scenario *s)
{
	admin_set_param(s->test, "max_window", 1);
	return start_burst(s);
}

static void accept(struct scenario *s, const struct arrival *req)
{
	fabric_inject(s->fabric, peer_drafts(s, REP, { TID, wire_get(&req->packet, TID) },
					     { REMOTE_ID, wire_get(&req->packet, LOCAL_ID) },
					     { LOCAL_ID, fresh_qpn() }, { QPN, fresh_qpn() }));
}

SCENARIO(burst_of_reqs_waits_for_no_answer, IDLE, IB | ROCE)
{
	s = on_new_device(s, NULL);
	start_burst(s);
	msleep(PERIOD_MS);
	check(s, peer_discards(s, REQ), BURST);
	stop_watching(s);
}

SCENARIO(paced_reqs_go_in_order_to_a_silent_peer, IDLE, IB | ROCE | OURS)
{
	struct burst *burst = start_paced_burst(s);
	const struct arrival *req;
	unsigned int i;

	for (i = 0; i < BURST; i++) {
		req = peer_next(s, REQ, 5 * PERIOD_MS);
		ok(s, !req);
		check(s, wire_get(&req->packet, LOCAL_ID), be32_to_cpu(burst->eps[i]->id->local_id));
		check_range(s, ktime_ms_delta(req->time, burst->start), i * PERIOD_MS - !!i,
			    i * PERIOD_MS * 5 / 4 + 3 * PERIOD_MS);
	}
	stop_watching(s);
}

SCENARIO(each_answer_lets_a_paced_req_go, IDLE, IB | OURS)
{
	struct burst *burst = start_paced_burst(s);
	unsigned int i;

	for (i = 0; i < BURST; i++)
		accept(s, peer_next(s, REQ, 5 * PERIOD_MS));
	check_range(s, ktime_ms_delta(ktime_get(), burst->start), 0, BURST * PERIOD_MS / 2);
	for (i = 0; i < BURST; i++)
		endpoint_expect(burst->eps[i], IB_CM_REP_RECEIVED);
	stop_watching(s);
}

SCENARIO(max_window_0_paces_nothing, IDLE, IB | OURS)
{
	start_paced_burst(s);
	admin_set_param(s->test, "max_window", 0);
	msleep(BURST * PERIOD_MS / 4);
	check(s, peer_discards(s, REQ), BURST);
	stop_watching(s);
}

SCENARIO(pacing_holds_up_no_other_peer, IDLE, IB | OURS)
{
	struct scenario *other = another(s);
	const struct arrival *req;
	unsigned int ahead = 0;

	set_ends(other, s->port, s->peer2);
	start_paced_burst(s);
	ok(s, ib_send_cm_req(other->id, &other->req));
	/* The burst goes on meanwhile, so this REQ need not be the very next. */
	for (req = peer_waits_for(s, REQ);
	     wire_get(&req->packet, LOCAL_ID) != be32_to_cpu(other->id->local_id);
	     req = peer_waits_for(s, REQ))
		ahead++;
	check_range(s, ahead, 1, BURST / 2);
	stop_watching(s);
}

SCENARIO(pacing_holds_up_no_answer_and_no_first_dreq, ACTIVE, IB | ROCE | OURS)
{
	struct scenario *owing = another(s), *doomed = another(s), *sidr = another(s);

	reach(owing, REP_RCVD);
	reach(doomed, PASSIVE);
	start_paced_burst(s);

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
	check_range(s, peer_discards(s, REQ), 1, BURST - 1);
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
	struct burst *burst = start_paced_burst(s);
	unsigned int sent, i;

	for (i = BURST; i--;)
		endpoint_destroy(burst->eps[i]);
	settle();
	sent = peer_discards(s, REQ);
	check_range(s, sent, 1, BURST / 2);
	check(s, peer_discards(s, REJ), sent);
}

/* A REQ that fails after its call has returned counts as lost. */
SCENARIO(destroying_a_req_that_could_not_be_posted_sends_nothing, IDLE, IB | OURS)
{
	struct burst *burst = start_paced_burst(s);
	unsigned int sent, late, i;

	s->fate.post_error = -EIO;
	settle();
	sent = peer_discards(s, REQ);
	msleep(BURST / 2 * PERIOD_MS);
	check(s, peer_discards(s, REQ), 0);
	s->fate.post_error = 0;
	for (i = BURST; i--;)
		endpoint_destroy(burst->eps[i]);
	settle();
	late = peer_discards(s, REQ);
	check_range(s, peer_discards(s, REJ), sent, sent + late);
}

SCENARIO(paced_req_has_its_whole_time_from_when_it_is_sent, IDLE, IB | OURS)
{
	struct burst *burst = start_paced_burst(s);
	s64 least = (BURST - 1) * PERIOD_MS + (RETRIES + 1) * ACTIVE_INTERVAL;
	struct record *error;

	stop_watching(s);
	error = endpoint_expect(burst->eps[BURST - 1], IB_CM_REQ_ERROR);
	check_range(s, ktime_ms_delta(error->time, burst->start), least, least + ACTIVE_INTERVAL);
}

/* Fills @reqs with those that the quota has let go. */
static struct burst *fill_quota(struct scenario *s, const struct arrival **reqs)
{
	struct burst *burst;
	unsigned int i;

	admin_set_param(s->test, "port_window", 1);
	burst = start_burst(s);
	msleep(DISTANT_MS);
	for (i = 0; i < QUOTA; i++)
		reqs[i] = peer_waits_for(s, REQ);
	check(s, peer_discards(s, REQ), 0);
	return burst;
}

SCENARIO(silence_lifts_the_quota, IDLE, IB | ROCE | OURS)
{
	const struct arrival **reqs = run_alloc(s, QUOTA * sizeof(*reqs));

	s = on_new_device(s, NULL);
	s->req.max_cm_retries = 1;
	fill_quota(s, reqs);
	start_burst(s);
	msleep(ACTIVE_INTERVAL * 3 / 4);
	check(s, peer_discards(s, REQ), 0);
	msleep(ACTIVE_INTERVAL / 2);
	check(s, peer_discards(s, REQ), 2 * BURST);
	stop_watching(s);
}

/* Fills the quota with a few REQs, and half an interval later a burst. Returns one of the burst. */
static const struct arrival *stagger_burst(struct scenario *s)
{
	const struct arrival *req;
	unsigned int i;

	admin_set_param(s->test, "port_window", 1);
	for (i = 0; i < FEW; i++)
		connect_another(s);
	msleep(ACTIVE_INTERVAL / 2);
	check(s, peer_discards(s, REQ), FEW);
	start_burst(s);
	msleep(DISTANT_MS);
	req = peer_waits_for(s, REQ);
	check(s, peer_discards(s, REQ), QUOTA - FEW - 1);
	return req;
}

SCENARIO(each_timeout_at_a_silent_peer_lets_one_more_req_go, IDLE, IB | OURS)
{
	s = on_new_device(s, NULL);
	stagger_burst(s);
	msleep(ACTIVE_INTERVAL * 3 / 4);
	check(s, peer_discards(s, REQ), FEW + FEW);
	stop_watching(s);
}

SCENARIO(peer_that_answers_only_a_dreq_is_silent_for_the_quota, IDLE, IB | OURS)
{
	struct scenario *earlier;

	s = on_new_device(s, NULL);
	earlier = another(s);
	reach(earlier, ACTIVE);
	stagger_burst(s);
	msleep(ACTIVE_INTERVAL * 3 / 8);
	proceed(earlier, DREQ_SENT);
	peer_sends(earlier, DREP);
	consumer_gets(earlier, DREP_RECEIVED, TIMEWAIT);
	destroy(earlier);
	msleep(ACTIVE_INTERVAL * 3 / 8);
	check(s, peer_discards(s, REQ), FEW + FEW);
	stop_watching(s);
}

SCENARIO(timeouts_beside_free_places_let_no_later_req_go, IDLE, IB | OURS)
{
	unsigned int i;

	s = on_new_device(s, NULL);
	admin_set_param(s->test, "port_window", 1);
	for (i = 0; i < FEW; i++)
		connect_another(s);
	msleep(ACTIVE_INTERVAL * 5 / 4);
	check(s, peer_discards(s, REQ), FEW + FEW);
	start_burst(s);
	msleep(DISTANT_MS);
	check(s, peer_discards(s, REQ), QUOTA - FEW);
	stop_watching(s);
}

SCENARIO(reqs_that_wait_go_after_the_quota_is_turned_off, IDLE, IB | OURS)
{
	const struct arrival **reqs = run_alloc(s, QUOTA * sizeof(*reqs));

	s = on_new_device(s, NULL);
	/* No regular copy is then due for half a minute. */
	s->req.remote_cm_response_timeout = 23;
	fill_quota(s, reqs);
	admin_set_param(s->test, "port_window", 0);
	msleep(12 * MSEC_PER_SEC);
	check(s, peer_discards(s, REQ), BURST - QUOTA);
	stop_watching(s);
}

SCENARIO(timeout_at_a_peer_that_answers_lets_no_more_go, IDLE, IB | OURS)
{
	const struct arrival *req;

	s = on_new_device(s, NULL);
	req = stagger_burst(s);
	msleep(ACTIVE_INTERVAL * 3 / 8);
	accept(s, req);
	msleep(ACTIVE_INTERVAL * 3 / 8);
	check(s, peer_discards(s, REQ), FEW + 1);
	stop_watching(s);
}

SCENARIO(reqs_that_silence_lets_go_use_no_retry_until_they_have_a_place, IDLE, IB | OURS)
{
	const struct arrival **reqs = run_alloc(s, QUOTA * sizeof(*reqs));
	struct burst *burst;

	s = on_new_device(s, NULL);
	burst = fill_quota(s, reqs);
	msleep(ACTIVE_INTERVAL * 5 / 4);
	check(s, peer_discards(s, REQ), BURST);
	msleep(ACTIVE_INTERVAL * 5 / 4);
	check(s, peer_discards(s, REQ), QUOTA);

	accept(s, reqs[0]);
	msleep(5 * PERIOD_MS);
	check(s, wire_get(&peer_waits_for(s, REQ)->packet, LOCAL_ID),
	      be32_to_cpu(burst->eps[QUOTA]->id->local_id));
	check(s, peer_discards(s, REQ), 0);

	/* Once the peer seems dead, it needs no place. */
	stop_watching(s);
	msleep(10 * MSEC_PER_SEC);
	endpoint_expect(burst->eps[BURST - 1], IB_CM_REQ_ERROR);
}

SCENARIO(req_of_a_long_burst_lasts_longer_while_its_peer_answers, IDLE, IB | OURS)
{
	const struct arrival **reqs = run_alloc(s, QUOTA * sizeof(*reqs));
	s64 usual = (RETRIES + 1) * ACTIVE_INTERVAL;
	struct record *error;
	struct burst *burst;
	unsigned int i;

	s = on_new_device(s, NULL);
	burst = fill_quota(s, reqs);
	for (i = 0; i <= RETRIES; i++) {
		accept(s, reqs[i]);
		msleep(ACTIVE_INTERVAL);
	}
	stop_watching(s);
	error = endpoint_expect(burst->eps[QUOTA - 1], IB_CM_REQ_ERROR);
	check_range(s, ktime_ms_delta(error->time, burst->start), usual * BURST / QUOTA, 2 * usual);
}

static void acknowledge(struct scenario *s, const struct arrival *req)
{
	fabric_inject(s->fabric,
		      peer_drafts(s, MRA, { TID, wire_get(&req->packet, TID) }, { ABOUT, OF_REQ },
				  { REMOTE_ID, wire_get(&req->packet, LOCAL_ID) }));
}

SCENARIO(answer_mra_and_destroy_each_free_a_place_in_the_quota, IDLE, IB | OURS)
{
	const struct arrival **reqs = run_alloc(s, QUOTA * sizeof(*reqs));
	struct burst *burst;

	s = on_new_device(s, NULL);
	burst = fill_quota(s, reqs);
	accept(s, reqs[0]);
	msleep(5 * PERIOD_MS);
	check(s, peer_discards(s, REQ), 1);

	acknowledge(s, reqs[1]);
	msleep(5 * PERIOD_MS);
	check(s, peer_discards(s, REQ), 1);

	endpoint_destroy(burst->eps[2]);
	msleep(5 * PERIOD_MS);
	check(s, peer_discards(s, REQ), 1);
	stop_watching(s);
}

/* Discards every REQ that has been sent, and counts those of @burst that the quota had held. */
static unsigned int reqs_past_quota(struct scenario *s, const struct burst *burst)
{
	const struct arrival *req;
	unsigned int count = 0, i;

	while ((req = peer_next(s, REQ, 0)))
		for (i = QUOTA; i < BURST; i++)
			count += wire_get(&req->packet, LOCAL_ID) ==
				 be32_to_cpu(burst->eps[i]->id->local_id);
	return count;
}

SCENARIO(mra_for_an_early_copy_frees_no_place, IDLE, IB | OURS)
{
	const struct arrival *probe;
	struct burst *burst;
	unsigned int i;

	s = on_new_device(s, NULL);
	admin_set_param(s->test, "fast_retry", 1);
	admin_set_param(s->test, "port_window", 1);
	burst = start_burst(s);
	for (i = 0; i < QUOTA; i++)
		peer_waits_for(s, REQ);
	probe = peer_next(s, REQ, ACTIVE_INTERVAL / 2);
	ok(s, !probe);
	acknowledge(s, probe);
	msleep(DISTANT_MS);
	check(s, reqs_past_quota(s, burst), 0);
	stop_watching(s);
}

SCENARIO(quick_answers_earn_nothing_for_the_peer_that_has_the_quota, IDLE, IB | OURS)
{
	const struct arrival **reqs = run_alloc(s, QUOTA * sizeof(*reqs));
	unsigned int i;

	s = on_new_device(s, NULL);
	fill_quota(s, reqs);
	for (i = 0; i < 4; i++)
		accept(s, reqs[i]);
	msleep(DISTANT_MS);
	check(s, peer_discards(s, REQ), 4);
	stop_watching(s);
}

/* Discards every REQ that has been sent, and counts those to @s's second peer. */
static unsigned int reqs_to_second_peer(struct scenario *s)
{
	const struct arrival *req;
	unsigned int count = 0;

	while ((req = peer_next(s, REQ, 0)))
		count += req->packet.dst.lid == fabric_host_addr(s->fabric, s->peer2).lid;
	return count;
}

static struct scenario *connect_few_to_second_peer(struct scenario *s)
{
	struct scenario *second = another(s);
	unsigned int i;

	set_ends(second, s->port, s->peer2);
	for (i = 0; i < FEW; i++)
		connect_another(second);
	return second;
}

/* The second peer then has its one REQ, and a few that are newer than all the first peer's. */
static struct burst *queue_behind_full_quota(struct scenario *s, const struct arrival **reqs)
{
	struct burst *burst = fill_quota(s, reqs);

	connect_few_to_second_peer(s);
	msleep(5 * PERIOD_MS);
	check(s, reqs_to_second_peer(s), 1);
	return burst;
}

SCENARIO(oldest_req_gets_a_free_place_and_each_peer_may_have_one_req, IDLE, IB | OURS)
{
	const struct arrival **reqs = run_alloc(s, QUOTA * sizeof(*reqs));
	unsigned int i;

	s = on_new_device(s, NULL);
	queue_behind_full_quota(s, reqs);

	/* These answers are late enough to earn nothing, and the first peer's REQs are older. */
	accept(s, reqs[0]);
	msleep(DISTANT_MS);
	for (i = 1; i < BURST - QUOTA; i++) {
		accept(s, reqs[i]);
		msleep(5 * PERIOD_MS);
	}
	check(s, reqs_to_second_peer(s), 0);
	for (; i < BURST - QUOTA + FEW / 2; i++)
		accept(s, reqs[i]);
	msleep(5 * PERIOD_MS);
	check(s, reqs_to_second_peer(s), FEW / 2);
	stop_watching(s);
}

/* No waiting REQ can run until all of them are free. */
static void free_places_together(struct scenario *s, struct burst *burst, unsigned int count)
{
	int err = 0;

	scoped_guard(preempt)
		while (count--)
			err |= ib_send_cm_rej(burst->eps[count]->id, IB_CM_REJ_TIMEOUT, NULL, 0, NULL, 0);
	ok(s, err);
}

SCENARIO(oldest_reqs_get_places_that_come_free_together, IDLE, IB | OURS)
{
	const struct arrival **reqs = run_alloc(s, QUOTA * sizeof(*reqs));

	s = on_new_device(s, NULL);
	free_places_together(s, queue_behind_full_quota(s, reqs), FEW);
	msleep(5 * PERIOD_MS);
	check(s, reqs_to_second_peer(s), 0);
	stop_watching(s);
}

SCENARIO(req_that_waits_for_its_pace_keeps_no_place_free, IDLE, IB | OURS)
{
	const struct arrival **reqs = run_alloc(s, QUOTA * sizeof(*reqs));
	struct burst *burst;

	s = on_new_device(s, NULL);
	burst = queue_behind_full_quota(s, reqs);
	admin_set_param(s->test, "max_window", 1);
	free_places_together(s, burst, FEW);
	msleep(FEW * PERIOD_MS);
	check_range(s, reqs_to_second_peer(s), FEW / 4, FEW * 3 / 4);
	stop_watching(s);
}

SCENARIO(peer_earns_more_reqs_while_a_dead_one_has_the_quota, IDLE, IB | OURS)
{
	const struct arrival **reqs = run_alloc(s, QUOTA * sizeof(*reqs));
	struct scenario *live;
	const struct arrival *req;
	unsigned int rounds = 0, answered = 0, i;

	s = on_new_device(s, NULL);
	fill_quota(s, reqs);
	live = connect_few_to_second_peer(s);
	for (; answered < FEW && rounds < FEW; rounds++) {
		fsleep(DISTANT_MS / 2 * USEC_PER_MSEC);
		for (i = 0; (req = peer_next(live, REQ, 0)); i++)
			reqs[i] = req;
		answered += i;
		while (i--)
			accept(live, reqs[i]);
	}
	check_range(s, rounds, 2, 3);
	stop_watching(s);
}

/* Disconnects more connections than the port has places for, and returns the first's DREQ. */
static const struct arrival *disconnect_many(struct scenario *s)
{
	struct burst *burst = start_burst(s);
	const struct arrival *first;
	unsigned int i;

	for (i = 0; i < BURST; i++)
		accept(s, peer_waits_for(s, REQ));
	for (i = 0; i < BURST; i++) {
		endpoint_expect(burst->eps[i], IB_CM_REP_RECEIVED);
		ok(s, ib_send_cm_rtu(burst->eps[i]->id, NULL, 0));
	}
	admin_set_param(s->test, "port_window", 1);
	for (i = 0; i < BURST; i++)
		ok(s, ib_send_cm_dreq(burst->eps[i]->id, NULL, 0));
	first = peer_next(s, DREQ, 0);
	check(s, peer_discards(s, DREQ), BURST - 1);
	return first;
}

SCENARIO(only_the_oldest_dreqs_are_repeated_until_the_peer_seems_dead, IDLE, IB | OURS)
{
	const struct arrival *first;
	struct fabric_packet drep;

	s = on_new_device(s, NULL);
	first = disconnect_many(s);
	msleep(ACTIVE_INTERVAL * 3 / 2);
	check(s, peer_discards(s, DREQ), QUOTA);

	forge_answer(&first->packet, DREP, &drep);
	fabric_inject(s->fabric, &drep);
	msleep(5 * PERIOD_MS);
	check(s, peer_discards(s, DREQ), 1);

	/* In the end each has had all its copies. */
	msleep(10 * MSEC_PER_SEC + (RETRIES + 2) * ACTIVE_INTERVAL);
	check(s, peer_discards(s, DREQ), (BURST - 1) * RETRIES - QUOTA);
	stop_watching(s);
}

/* On a port whose one answer so far has taken @ms, and which has been quiet since. */
static struct scenario *with_round_trip(struct scenario *s, unsigned int ms)
{
	const struct arrival *req;

	s = on_new_device(s, NULL);
	connect_another(s);
	req = peer_waits_for(s, REQ);
	fsleep(ms * USEC_PER_MSEC);
	accept(s, req);
	msleep(100);
	return s;
}

SCENARIO(burst_to_a_distant_peer_takes_an_eighth_of_the_round_trip, IDLE, IB | ROCE)
{
	const struct arrival *req;
	unsigned int i;
	ktime_t last = 0;

	s = with_round_trip(s, DISTANT_MS);
	for (i = 0; i < FEW; i++)
		connect_another(s);
	if (!differs(s)) {
		check(s, peer_discards(s, REQ), FEW);
		return;
	}
	for (i = 0; i < FEW; i++) {
		req = peer_next(s, REQ, DISTANT_MS);
		ok(s, !req);
		/* The second makes up for the time that the first call took. */
		if (i > 1)
			check_range(s, ktime_us_delta(req->time, last),
				    DISTANT_MS * USEC_PER_MSEC / 8 / FEW * 3 / 4,
				    DISTANT_MS * USEC_PER_MSEC / 8 / FEW * 5 / 4);
		last = req->time;
	}
}

SCENARIO(no_req_waits_over_32_ms_for_its_gap, IDLE, IB | OURS)
{
	s = with_round_trip(s, 2000);
	start_burst(s);
	fsleep(33 * USEC_PER_MSEC);
	check(s, peer_discards(s, REQ), BURST);
	stop_watching(s);
}

SCENARIO(near_peer_gets_no_gaps_beside_a_distant_one, IDLE, IB | OURS)
{
	struct scenario *near;
	struct endpoint *unsent, *prompt;
	const struct arrival *req;
	unsigned int seen = 0, i;

	s = with_round_trip(s, DISTANT_MS);
	near = another(s);
	set_ends(near, s->port, s->peer2);
	reach(near, ACTIVE);
	msleep(100);

	for (i = 0; i < FEW; i++)
		unsent = connect_another(s);
	check_range(s, peer_discards(s, REQ), 1, FEW / 2);
	prompt = connect_another(near);
	/* The turn of a REQ to the distant peer may come meanwhile. */
	while ((req = peer_next(near, REQ, 0)))
		seen += wire_get(&req->packet, LOCAL_ID) == be32_to_cpu(prompt->id->local_id);
	check(s, seen, 1);

	endpoint_destroy(unsent);
	msleep(DISTANT_MS);
	check(s, peer_discards(s, REJ), 0);
	stop_watching(s);
}
