// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Early copies, which are off unless a scenario turns them on, and the schedule around them. */
#include "scenario.h"

#define MAX_EARLY	4	/* in one interval, to a silent peer */
#define MAX_COPIES	32

/* When each copy came, in milliseconds after the first transmission. */
struct copies {
	unsigned int count, early;
	s64 ms[MAX_COPIES];
};

/* On a new device, since a port's past decides which copies it sends. */
static struct scenario *with_early_copies(struct scenario *s)
{
	admin_set_param(s->test, "fast_retry", 1);
	return on_new_device(s, NULL);
}

/* Rounded up, since the CM read its clock just before the first transmission arrived. */
static s64 age_ms(const struct scenario *s, ktime_t time)
{
	return DIV_ROUND_UP(ktime_us_delta(time, s->last_got_at), USEC_PER_MSEC);
}

/* Takes the copies of the message that the peer got last, until the sender gives up. */
static void collect(struct scenario *s, struct copies *copies)
{
	unsigned int interval = interval_ms(s);
	const struct arrival *copy;
	struct record *error;

	*copies = (struct copies) {};
	error = endpoint_next(s->ep, 20 * interval);
	ok(s, !error);
	check(s, error->event.param.send_status, IB_WC_RESP_TIMEOUT_ERR);
	while ((copy = peer_next(s, pending(s), 0))) {
		ok(s, copies->count == MAX_COPIES - 1);
		check_bytes(s, &copy->packet.mad, &s->last_got.mad, sizeof(copy->packet.mad));
		copies->ms[copies->count] = age_ms(s, copy->time);
		copies->early += copies->ms[copies->count++] < interval;
	}
	copies->ms[copies->count] = age_ms(s, error->time);
	/* The message that says that the sender has given up. */
	if (in(s, AWAITING_REP | AWAITING_RTU))
		check(s, peer_discards(s, in(s, AWAITING_REP) ? REJ : DREQ), 1);
	destroy(s);
}

/* The regular copies, and then the error, come no sooner than stock's and little later. */
static void check_regular(struct scenario *s, const struct copies *copies, unsigned int retries)
{
	unsigned int interval = interval_ms(s), next = copies->early, i;

	/* Time earns a probe every 4 s. */
	check_range(s, copies->count, copies->early + retries,
		    copies->early ? MAX_EARLY + retries + (retries + 1) * interval / 4000 : retries);
	for (i = 1; i <= retries + 1; i++) {
		while (next < copies->count && copies->ms[next] < i * interval)
			next++;
		check_range(s, copies->ms[i > retries ? copies->count : next], i * interval,
			    i * interval * 9 / 8 + interval / 8);
	}
}

SCENARIO(early_copies_start_at_200_ms_and_spread, IDLE, IB | ROCE | OURS)
{
	struct copies copies;

	s = with_early_copies(s);
	reach(s, REQ_SENT);
	collect(s, &copies);
	check(s, copies.early, 2);
	check_range(s, copies.ms[0], 200, 260);
	check_range(s, copies.ms[1] - copies.ms[0], 1600, 1700);
	check_regular(s, &copies, RETRIES);
}

/* Has the peer answer some REQs, each after @ms. */
static void measure_round_trip(struct scenario *model, unsigned int ms)
{
	unsigned int i;

	for (i = 0; i < 4; i++) {
		struct scenario *s = another(model);

		reach(s, REQ_SENT);
		fsleep(ms * USEC_PER_MSEC);
		proceed(s, ACTIVE);
	}
}

SCENARIO(early_copies_start_from_the_round_trip, IDLE, IB | ROCE | OURS)
{
	static const unsigned int round_trips[] = { 0, 40 };
	struct copies copies;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(round_trips); i++) {
		s = on_new_device(s, NULL);
		admin_set_param(s->test, "fast_retry", 0);
		measure_round_trip(s, round_trips[i]);
		admin_set_param(s->test, "fast_retry", 1);
		reach(s, REQ_SENT);
		collect(s, &copies);
		check_range(s, copies.early, 2, MAX_EARLY);
		check_range(s, copies.ms[0], max(4U, round_trips[i]), 4 * round_trips[i] + 20);
		check_range(s, copies.ms[copies.early - 1], ACTIVE_INTERVAL / 8, ACTIVE_INTERVAL);
		check_regular(s, &copies, RETRIES);
	}
}

SCENARIO(rep_dreq_and_lap_have_early_copies, IDLE, IB | OURS)
{
	static const enum stage stages[] = { REP_SENT, DREQ_SENT, LAP_SENT };
	struct copies copies;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(stages); i++) {
		s = with_early_copies(s);
		reach(s, stages[i]);
		collect(s, &copies);
		check_range(s, copies.early, 1, stages[i] == REP_SENT ? 1 : MAX_EARLY);
		check_regular(s, &copies, RETRIES);
	}
	stop_watching(s);
}

SCENARIO(sidr_req_has_one_early_copy, IDLE, IB | ROCE | OURS)
{
	struct copies copies;

	s = with_early_copies(s);
	reach(s, SIDR_REQ_SENT);
	collect(s, &copies);
	check(s, copies.early, 1);
	check_regular(s, &copies, RETRIES);
}

SCENARIO(no_retries_means_no_early_copy, IDLE, IB | OURS)
{
	struct copies copies;

	s = with_early_copies(s);
	s->req.max_cm_retries = 0;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { MAX_CM_RETRIES, 0 });
	s->stage = REQ_SENT;
	collect(s, &copies);
	check(s, copies.early, 0);
	check_regular(s, &copies, 0);
}

SCENARIO(fast_retry_off_leaves_the_regular_copies, REPEATING, IB | OURS)
{
	struct copies copies;

	collect(s, &copies);
	check(s, copies.early, 0);
	check_regular(s, &copies, RETRIES);
}

SCENARIO(regular_copies_have_jitter, IDLE, IB | OURS)
{
	s64 first = S64_MAX, last = 0;
	struct copies copies;
	unsigned int i;

	for (i = 0; i < 16; i++, s = another(s)) {
		reach(s, REQ_SENT);
		collect(s, &copies);
		first = min(first, copies.ms[0]);
		last = max(last, copies.ms[0]);
	}
	check_range(s, last - first, 50, ACTIVE_INTERVAL / 4);
}

SCENARIO(mra_stops_the_early_copies, IDLE, IB | ROCE | OURS)
{
	s = with_early_copies(s);
	reach(s, MRA_REQ_RCVD);
	peer_gets_again(s, 1, MRA_MS + ACTIVE_TIMEWAIT);
	peer_gets_again(s, 1, ACTIVE_INTERVAL);
}

SCENARIO(provoked_mra_does_not_postpone_the_first_regular_copy, IDLE, IB | ROCE | OURS)
{
	struct copies copies;
	ktime_t first;

	s = with_early_copies(s);
	reach(s, REQ_SENT);
	first = s->last_got_at;
	peer_gets_again(s, 1, 210);
	proceed(s, MRA_REQ_RCVD);
	s->last_got_at = first;
	collect(s, &copies);
	check(s, copies.early, 0);
	check(s, copies.count, RETRIES);
	check_range(s, copies.ms[0], ACTIVE_INTERVAL, ACTIVE_INTERVAL * 5 / 4);
	/* But the peer gets all the time that it asked for. */
	check_range(s, copies.ms[copies.count], 200 + MRA_MS, 2 * MRA_MS);
}

SCENARIO(provoked_mra_can_lengthen_the_later_waits, IDLE, IB | OURS)
{
	admin_set_param(s->test, "mra_extends_all", 1);
	s = with_early_copies(s);
	reach(s, REQ_SENT);
	peer_gets_again(s, 1, 210);
	proceed(s, MRA_REQ_RCVD);
	quiet_for(s, ACTIVE_INTERVAL / 2);
	ok(s, !peer_next(s, REQ, ACTIVE_INTERVAL));
	ok(s, !peer_next(s, REQ, 2 * ACTIVE_INTERVAL));
	quiet_for(s, MRA_MS);
	stop_watching(s);
}

/* An MRA that comes only for the second regular copy shows that a packet was lost. */
SCENARIO(lossy_peer_is_reminded_until_it_sends_another_mra, IDLE, IB | OURS)
{
	const unsigned int service = 4 * MRA_MS + ACTIVE_TIMEWAIT;

	s->req.max_cm_retries = 15;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { MAX_CM_RETRIES, 15 });
	s->stage = REQ_SENT;
	peer_gets_again(s, 2, ACTIVE_INTERVAL);
	peer_sends(s, MRA, { ABOUT, OF_REQ }, { SERVICE_TIMEOUT, 24 });
	consumer_gets(s, MRA_RECEIVED, MRA_REQ_RCVD);
	peer_gets_again(s, 1, service);
	peer_gets_again(s, 2, service / 4);
	peer_duplicates(s, MRA, { ABOUT, OF_REQ }, { SERVICE_TIMEOUT, 24 });
	peer_gets_again(s, 1, service);
	stop_watching(s);
}

SCENARIO(lossy_peer_is_reminded_once_half_the_retries_are_used, IDLE, IB | OURS)
{
	struct scenario *late;
	unsigned int copies = 0;

	s = on_new_device(s, NULL);
	late = another(s);
	reach(s, REQ_SENT);
	peer_gets_again(s, 2, ACTIVE_INTERVAL);
	proceed(s, MRA_REQ_RCVD);
	peer_sends(s, REJ);
	consumer_gets(s, REJ_RECEIVED, IDLE);

	/* That answer has made the time-out longer than the interval, so no copy is early. */
	admin_set_param(s->test, "fast_retry", 1);
	late->req.max_cm_retries = 7;
	ok(s, ib_send_cm_req(late->id, &late->req));
	peer_gets(late, REQ, { MAX_CM_RETRIES, 7 });
	peer_gets_again(late, 4, ACTIVE_INTERVAL);
	while (peer_next(late, REQ, ACTIVE_INTERVAL * 3 / 4))
		copies++;
	check(s, copies, 3 + 4);
	endpoint_expect(late->ep, IB_CM_REQ_ERROR);
	stop_watching(s);
}

/* A stock server has forgotten a request that it rejected, and may accept an early copy. */
SCENARIO(accepted_copy_of_a_rejected_req_is_not_left_half_open, IDLE, IB | ROCE | OURS)
{
	s = with_early_copies(s);
	reach(s, REQ_SENT);
	peer_gets_again(s, 1, 210);
	peer_sends(s, REJ, { LOCAL_ID, 0 });
	consumer_gets(s, REJ_RECEIVED, IDLE);
	peer_sends(s, REP);
	peer_gets(s, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_INVALID_COMM_ID });
	quiet_for(s, 2 * ACTIVE_INTERVAL);
}

/* Both ends are the CM's: from port 1 to port 2. */
static void connect_and_disconnect(struct scenario *s)
{
	struct endpoint *active = connect_another(s), *passive = endpoint_request(s->listener);

	endpoint_expect(active, IB_CM_REP_RECEIVED);
	ok(s, ib_send_cm_rtu(active->id, NULL, 0));
	endpoint_expect(passive, IB_CM_REQ_RECEIVED);
	endpoint_expect(passive, IB_CM_RTU_RECEIVED);
	ok(s, ib_send_cm_dreq(active->id, NULL, 0));
	endpoint_expect(passive, IB_CM_DREQ_RECEIVED);
	endpoint_expect(active, IB_CM_DREP_RECEIVED);
	endpoint_destroy(active);
	endpoint_destroy(passive);
}

static void resolve(struct scenario *s)
{
	struct endpoint *active = endpoint_create(s->test, s->device);

	ok(s, ib_send_cm_sidr_req(active->id, &s->sidr_req));
	endpoint_expect(active, IB_CM_SIDR_REP_RECEIVED);
	endpoint_request(s->listener);
}

SCENARIO(recovery_from_one_lost_message, IDLE, IB | ROCE)
{
	static const enum message types[] = { REQ, REP, RTU, DREQ, DREP, SIDR_REQ };
	unsigned int i;

	if (differs(s))
		s = with_early_copies(s);
	s->listener->hook = endpoint_agree;
	set_ends(s, s->port, s->port2);
	for (i = 0; i < 4; i++)
		connect_and_disconnect(s);

	for (i = 0; i < ARRAY_SIZE(types); i++) {
		ktime_t start = ktime_get();

		/* Stock has left timewait by the first repeat, and never answers again. */
		if (types[i] == DREP && !differs(s))
			continue;
		lose_next(s, types[i]);
		if (types[i] == SIDR_REQ)
			resolve(s);
		else
			connect_and_disconnect(s);
		if (differs(s))
			check_range(s, ktime_ms_delta(ktime_get(), start), 4, 50);
		else
			check_range(s, ktime_ms_delta(ktime_get(), start), SIDR_INTERVAL, 10000);
	}
}

SCENARIO(regular_copies_use_the_connections_flow_label, ACTIVE, IB_GRH | ROCE6)
{
	s = another(s);
	s->path.flow_label = cpu_to_be32(0x54321);
	reach(s, REQ_SENT);
	peer_gets_again(s, 1, ACTIVE_INTERVAL);
	check(s, s->last_got.flow_label, 0x54321);
}

SCENARIO(regular_copy_falls_back_on_the_shared_handle, ACTIVE, ROCE6)
{
	s = another(s);
	s->path.flow_label = cpu_to_be32(0x54321);
	s->req.remote_cm_response_timeout = 16;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { REMOTE_TIMEOUT, 16 });
	fabric_set_faults(s->fabric, &(struct fabric_faults) { .ah_error_ppm = 1000000 });
	peer_gets_again(s, 1, 768);
}

SCENARIO(cached_address_handles_expire, IDLE, IB | ROCE | OURS)
{
	long live;

	/* Until those of earlier cases have. */
	msleep(120000);
	live = fabric_count(s->fabric, FABRIC_AH_LIVE);
	reach(s, CLOSED);
	destroy(s);
	assert_within(s->test, 120000, fabric_count(s->fabric, FABRIC_AH_LIVE) <= live);
}

SCENARIO(new_connection_follows_a_changed_mac, PASSIVE, ROCE | ROCE6)
{
	struct fabric_addr moved = fabric_host_addr(s->fabric, s->peer2);
	struct fabric_packet *rep;

	ok(s, fabric_set_neighbour(s->device, 1, s->peer, moved.mac));
	s = another(s);
	reach(s, REQ_RCVD);
	check(s, ah_host(s, &qp_attr(s, RTR)->attr.ah_attr), s->peer2);
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	rep = peer_expects(s, REP);
	memcpy(rep->dst.mac, moved.mac, ETH_ALEN);
	peer_takes(s, rep);
}
