// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keepalive, with a few connections. tests/scale has it with many. */
#include "scenario.h"

#define PERIOD_MS	1000
#define PROBES		5
/* In those periods a silent connection is asked once, twice, and then three times over. */
#define ALL_COPIES	(1 + 2 + 3 * (PROBES - 2))

/* What the peer does with the probes for one connection. */
enum reaction { IGNORES, ANSWERS, DENIES };

struct cast {
	struct scenario *s;
	enum reaction reaction;
	unsigned int probes;
	u32 broken_label;	/* if any, the network loses whatever has this flow label */
};

static void react(struct cast *cast, const struct fabric_packet *probe)
{
	struct fabric_packet answer;

	cast->probes++;
	if (cast->broken_label && probe->flow_label == cast->broken_label)
		return;
	forge_answer(probe, cast->reaction == DENIES ? REJ : RTU, &answer);
	if (cast->reaction == DENIES)
		wire_put(&answer, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_INVALID_COMM_ID });
	if (cast->reaction != IGNORES)
		fabric_inject(cast->s->fabric, &answer);
}

/* Plays the peer of the connections in @cast, which ends with one that has no scenario. */
static void play(struct scenario *s, struct cast *cast, unsigned int periods)
{
	ktime_t end = ktime_add_ms(ktime_get(), periods * PERIOD_MS);
	const struct arrival *probe;
	struct cast *each;

	while (ktime_before(ktime_get(), end)) {
		probe = peer_next(s, REP, min(ktime_ms_delta(end, ktime_get()) + 1, 100));
		for (each = cast; probe && each->s; each++)
			if (wire_get(&probe->packet, LOCAL_ID) == each->s->local_id)
				react(each, &probe->packet);
	}
	peer_discards(s, RTU);
	between(s, 0, periods * PERIOD_MS);
}

static void turn_on(struct scenario *s, struct cast *cast)
{
	admin_set_param(s->test, "keepalive_ms", PERIOD_MS);
	play(s, cast, 6);
	check_range(s, cast[0].probes, 1, 4);
}

/* It has had the one event, and the peer has been told. */
static void has_ended(struct scenario *s, const char *cause)
{
	const struct arrival *dreq = peer_next(s, DREQ, 0);
	struct record *event = endpoint_expect_within(s->ep, IB_CM_DREQ_RECEIVED, 0);

	ok(s, !dreq);
	check(s, wire_get(&dreq->packet, LOCAL_ID), s->local_id);
	check(s, wire_get(&dreq->packet, QPN), s->peer_qpn);
	check(s, !memchr_inv(event->private_data, 0, sizeof(event->private_data)), true);
	one_line(s, read_file(s, "/sys/kernel/debug/ib_cm/failures"), "* %u %u * %s",
		 s->local_id, s->peer_id, cause);

	peer_sends(s, DREP);
	endpoint_expect_silence(s->ep, 0);
	ok(s, ib_send_cm_drep(s->id, NULL, 0));
	check(s, peer_discards(s, DREP), 1);
	state_is(s, TIMEWAIT);
	destroy(s);
}

SCENARIO(dead_peer_is_noticed, ESTABLISHED, IB | ROCE | ROCE6 | MLX5_ROCE | MLX4_ROCE | OURS)
{
	struct cast cast[] = { { s, ANSWERS }, {} };
	ktime_t died;

	quiet_for(s, 100 * PERIOD_MS);
	turn_on(s, cast);
	died = ktime_get();
	cast[0] = (struct cast) { s, IGNORES };
	/* The count starts with the first silent probe, which may go at the very moment of death. */
	react(cast, &peer_next(s, REP, 3 * PERIOD_MS)->packet);
	play(s, cast, PROBES - 1);
	msleep(PERIOD_MS * 9 / 10);
	state_is(s, ESTABLISHED);
	msleep((PROBES + 3) * PERIOD_MS - ktime_ms_delta(ktime_get(), died));
	state_is(s, DREQ_RCVD);
	play(s, cast, 1);
	check(s, cast[0].probes, ALL_COPIES);
	has_ended(s, "peer dead");
}

SCENARIO(peer_that_dies_just_after_connecting_is_noticed, IDLE, IB | OURS)
{
	struct cast cast[] = { { s, ANSWERS }, {} };

	admin_set_param(s->test, "keepalive_ms", PERIOD_MS);
	reach(s, ACTIVE);
	react(cast, &peer_waits_for(s, REP)->packet);
	cast[0].reaction = IGNORES;
	play(s, cast, PROBES + 3);
	has_ended(s, "peer dead");
}

SCENARIO(keepalive_probes_is_the_number_of_silent_periods, ACTIVE, IB | OURS)
{
	struct cast cast[] = { { s, ANSWERS }, {} };

	turn_on(s, cast);
	admin_set_param(s->test, "keepalive_probes", 1);
	cast[0] = (struct cast) { s, IGNORES };
	play(s, cast, 1 + 3);
	check(s, cast[0].probes, 1);
	has_ended(s, "peer dead");
}

SCENARIO(turning_keepalive_off_forgets_the_silence, ACTIVE, IB | OURS)
{
	struct cast cast[] = { { s, ANSWERS }, {} };

	turn_on(s, cast);
	cast[0] = (struct cast) { s, IGNORES };
	while (cast[0].probes < ALL_COPIES)
		react(cast, &peer_next(s, REP, 3 * PERIOD_MS)->packet);
	admin_set_param(s->test, "keepalive_ms", 0);
	peer_discards(s, RTU);
	quiet_for(s, 100 * PERIOD_MS);

	cast[0] = (struct cast) { s, ANSWERS };
	turn_on(s, cast);
	state_is(s, ESTABLISHED);
}

SCENARIO(keepalive_refuses_bad_values, IDLE, IB | OURS)
{
	admin_shell(s->test, "cd /sys/module/ib_cm/parameters; exec 2>/dev/null; %s; %s",
		    "for v in 99 -1 5s; do if echo $v >keepalive_ms; then exit 1; fi; done",
		    "for v in 0 256; do if echo $v >keepalive_probes; then exit 1; fi; done");
	check(s, admin_get_param(s->test, "keepalive_ms"), 0);
	check(s, admin_get_param(s->test, "keepalive_probes"), PROBES);
}

static void never_answers(struct scenario *s, enum reaction reaction)
{
	struct cast cast[] = { { s, reaction }, {} };

	admin_set_param(s->test, "keepalive_ms", PERIOD_MS);
	play(s, cast, 130);
	check_range(s, cast[0].probes, 5, 10);
	cast[0].probes = 0;
	play(s, cast, 130);
	check_range(s, cast[0].probes, 1, 3);
	state_is(s, ESTABLISHED);
}

SCENARIO(peer_that_has_never_answered_a_probe_is_left_alone, ESTABLISHED, IB | OURS)
{
	never_answers(s, IGNORES);
}

SCENARIO(peer_that_refuses_every_probe_is_left_alone, PASSIVE, IB | OURS)
{
	never_answers(s, DENIES);
}

SCENARIO(peer_that_answers_in_one_role_keeps_the_other, ACTIVE, IB | OURS)
{
	struct scenario *passive = another(s);
	struct cast cast[] = { { passive, ANSWERS }, { s, IGNORES }, {} };

	reach(passive, PASSIVE);
	turn_on(s, cast);
	play(s, cast, 50);
	state_is(s, ESTABLISHED);
	state_is(passive, ESTABLISHED);
}

static void one_is_forgotten(struct scenario *s, unsigned int which, enum reaction reaction)
{
	struct cast cast[4] = {};
	unsigned int i;

	for (i = 0; i < 3; i++) {
		cast[i] = (struct cast) { another(s), ANSWERS };
		reach(cast[i].s, ACTIVE);
	}
	admin_set_param(s->test, "keepalive_ms", PERIOD_MS);
	play(s, cast, 10);
	cast[which].reaction = reaction;
	play(s, cast, 5 * 3 + PROBES + 1);
	has_ended(cast[which].s, "peer has forgotten the connection");
	for (i = 0; i < 3; i++)
		if (i != which)
			state_is(cast[i].s, ESTABLISHED);
	stop_watching(s);
}

SCENARIO(forgotten_oldest_connection_ends_alone, IDLE, IB | OURS)
{
	one_is_forgotten(s, 0, IGNORES);
}

SCENARIO(forgotten_middle_connection_ends_alone, IDLE, IB | OURS)
{
	one_is_forgotten(s, 1, IGNORES);
}

SCENARIO(denied_newest_connection_ends_alone, IDLE, IB | OURS)
{
	one_is_forgotten(s, 2, DENIES);
}

SCENARIO(only_connection_that_the_peer_still_has_stays, IDLE, IB | OURS)
{
	struct cast cast[10] = {};
	unsigned int i;

	for (i = 0; i < 9; i++) {
		cast[i] = (struct cast) { another(s), ANSWERS };
		reach(cast[i].s, PASSIVE);
	}
	admin_set_param(s->test, "keepalive_ms", PERIOD_MS);
	play(s, cast, 10);
	for (i = 0; i < 9; i++)
		cast[i].reaction = i == 6 ? ANSWERS : IGNORES;
	play(s, cast, 5 * 9 + 2 * PROBES);
	for (i = 0; i < 9; i++)
		if (i != 6)
			endpoint_expect_within(cast[i].s->ep, IB_CM_DREQ_RECEIVED, 0);
	state_is(cast[6].s, ESTABLISHED);
	stop_watching(s);
}

SCENARIO(restarted_peer_keeps_its_new_connection, ESTABLISHED, IB | OURS)
{
	struct scenario *new = another(s);
	struct cast cast[] = { { s, ANSWERS }, { new, ANSWERS }, {} };

	turn_on(s, cast);
	cast[0].reaction = IGNORES;
	admin_set_param(s->test, "keepalive_ms", 0);
	reach(new, PASSIVE);
	admin_set_param(s->test, "keepalive_ms", PERIOD_MS);
	play(s, cast, 2 * (PROBES + 3));
	has_ended(s, "peer restarted");
	state_is(new, ESTABLISHED);
	stop_watching(s);
}

SCENARIO(broken_way_through_the_switches_ends_only_its_connection, IDLE, ROCE6 | OURS)
{
	struct cast cast[5] = {};
	unsigned int i;

	for (i = 0; i < 4; i++) {
		cast[i] = (struct cast) { another(s), ANSWERS };
		cast[i].s->path.flow_label = cpu_to_be32(100 + i);
		reach(cast[i].s, ACTIVE);
	}
	admin_set_param(s->test, "keepalive_ms", PERIOD_MS);
	play(s, cast, 10);
	for (i = 0; i < 4; i++)
		cast[i].broken_label = 100;
	play(s, cast, 5 + PROBES + 3);
	endpoint_expect_within(cast[0].s->ep, IB_CM_DREQ_RECEIVED, 0);
	for (i = 1; i < 4; i++)
		state_is(cast[i].s, ESTABLISHED);
	stop_watching(s);
}

SCENARIO(silent_probe_is_followed_by_the_rtu, ACTIVE, IB | OURS)
{
	admin_set_param(s->test, "keepalive_ms", PERIOD_MS);
	ok(s, !peer_next(s, REP, PERIOD_MS));
	check(s, peer_discards(s, RTU), 0);
	between(s, 0, 2 * PERIOD_MS);
	peer_gets(s, RTU, { DATA, RTU_DATA });
	stop_watching(s);
}

SCENARIO(peer_that_answers_on_the_alternate_path_is_alive, IDLE, IB | OURS)
{
	struct cast cast[] = { { s, ANSWERS }, {} };
	const struct arrival *probe;
	unsigned int answered = 0;

	s->req.alternate_path = &s->alternate;
	reach(s, ACTIVE);
	turn_on(s, cast);
	while (answered < 2 * PROBES) {
		probe = peer_next(s, REP, 3 * PERIOD_MS);
		ok(s, !probe);
		if (fabric_addr_host(s->fabric, &probe->packet.dst) != s->peer2)
			continue;
		react(cast, &probe->packet);
		answered++;
	}
	state_is(s, ESTABLISHED);

	/* After a migration it is watched at its new address. */
	ok(s, ib_cm_notify(s->id, IB_EVENT_PATH_MIG));
	probe = peer_next(s, REP, PERIOD_MS);
	ok(s, !probe);
	check(s, fabric_addr_host(s->fabric, &probe->packet.dst), s->peer2);
	stop_watching(s);
}

SCENARIO(xrc_initiator_is_not_probed, IDLE, IB | OURS)
{
	admin_set_param(s->test, "keepalive_ms", PERIOD_MS);
	s->req.qp_type = IB_QPT_XRC_INI;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { TRANSPORT, 3 }, { EXTENDED_TRANSPORT, 1 }, { RESPONDER_RESOURCES, 0 },
		  { RETRY_COUNT, 0 }, { RNR_RETRY, 0 });
	peer_sends(s, REP, { EECN, s->peer_qpn });
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
	s->stage = REP_RCVD;
	proceed(s, ACTIVE);
	quiet_for(s, 20 * PERIOD_MS);
}

SCENARIO(probe_that_cannot_be_sent_is_no_silence, PASSIVE, IB | OURS)
{
	struct cast cast[] = { { s, ANSWERS }, {} };

	turn_on(s, cast);
	s->fate.post_error = -ENOMEM;
	play(s, cast, 4 * PROBES);
	state_is(s, ESTABLISHED);
	stop_watching(s);
}

SCENARIO(device_goes_while_its_peer_is_in_doubt, IDLE, IB | OURS)
{
	struct cast cast[2] = {};

	s = on_new_device(s, NULL);
	reach(s, PASSIVE);
	cast[0] = (struct cast) { s, ANSWERS };
	turn_on(s, cast);
	cast[0].reaction = IGNORES;
	play(s, cast, 4);
	remove_device(s);
	peer_discards(s, REP);
	quiet_for(s, 10 * PERIOD_MS);
}
