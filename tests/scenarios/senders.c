// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Whom the CM believes. Stock believes any host that knows a connection's IDs.
 * Ours first asks the peer, and believes another address if the peer is silent.
 */
#include "scenario.h"

/* A message that would change the connection at this stage. */
static struct fabric_packet *decisive(struct scenario *s, unsigned int port, unsigned int peer)
{
	enum message type = DREQ;

	if (in(s, REQ_SENT))
		type = REP;
	else if (in(s, REP_SENT))
		type = RTU;
	else if (in(s, DREQ_SENT))
		type = DREP;
	else if (in(s, SIDR_REQ_SENT))
		type = SIDR_REP;
	else if (in(s, LAP_SENT))
		type = APR;
	return peer_drafts(s, type, { PORT, port }, { PEER, peer });
}

static void has_its_event(struct scenario *s, const struct fabric_packet *packet, unsigned int ms)
{
	struct record *record = endpoint_next(s->ep, ms);

	ok(s, !record);
	check(s, !str_has_prefix(event_name(record->event.event),
				 wire_message_name(wire_type(packet))), false);
}

static void believed(struct scenario *s, const struct fabric_packet *packet)
{
	peer_posts(s, packet);
	has_its_event(s, packet, 0);
}

/* As from a host that has not seen our pending message. */
static struct fabric_packet *with_another_tid(struct fabric_packet *packet)
{
	wire_set(packet, TID, ~wire_get(packet, TID));
	return packet;
}

static void peer_gets_a_probe(struct scenario *s)
{
	const struct fabric_packet *probe = &peer_waits_for(s, REP)->packet;

	check(s, fabric_addr_host(s->fabric, &probe->dst), s->peer);
	check(s, wire_get(probe, LOCAL_ID), s->local_id);
	check(s, wire_get(probe, REMOTE_ID), s->peer_id);
}

/* The peer does what a stock host would at this stage, asked or not. */
static void peer_answers_for_it(struct scenario *s)
{
	if (in(s, ESTABLISHED)) {
		peer_gets_a_probe(s);
		peer_sends(s, RTU);
	} else if (in(s, REP_SENT)) {
		peer_gets(s, REP);
		proceed(s, PASSIVE);
	} else if (in(s, REQ_SENT)) {
		proceed(s, MRA_REQ_RCVD);
	} else {
		peer_duplicates(s, REQ);
		if (in(s, MRA_REQ_SENT))
			peer_gets(s, MRA);
	}
}

static void is_a_strangers(struct scenario *s, const struct fabric_packet *packet)
{
	long before = admin_stat(s->test, "drop", "wrong_sender");

	peer_posts(s, packet);
	peer_answers_for_it(s);
	quiet_for(s, 3000);
	check(s, admin_stat(s->test, "drop", "wrong_sender") - before, 1);
}

static void believed_only_by_stock(struct scenario *s, const struct fabric_packet *packet)
{
	if (differs(s))
		is_a_strangers(s, packet);
	else
		believed(s, packet);
}

SCENARIO(stranger_disconnects, ESTABLISHED, ALL_LINKS)
{
	believed_only_by_stock(s, decisive(s, s->port, new_host(s)));
	if (differs(s))
		believed(s, decisive(s, s->port, s->peer));
}

SCENARIO(stranger_answers, REQ_SENT | REP_SENT, IB | ROCE)
{
	believed_only_by_stock(s, with_another_tid(decisive(s, s->port, new_host(s))));
}

SCENARIO(stranger_rejects, REQ_SENT | REQ_RCVD | REP_SENT | ACTIVE, IB | ROCE)
{
	believed_only_by_stock(s, with_another_tid(peer_drafts(s, REJ, { ABOUT, about(s) },
							       { PEER, s->peer2 })));
}

/* A stock peer's TID follows from its comm ID, so that alone proves nothing. */
SCENARIO(stranger_sends_a_timeout_rej, REQ_RCVD | REP_SENT | ESTABLISHED, IB | ROCE)
{
	believed_only_by_stock(s, peer_drafts(s, REJ, { ABOUT, OF_OTHER }, { REMOTE_ID, 0 },
					      { REASON, IB_CM_REJ_TIMEOUT }, { INFO_LENGTH, 8 },
					      { INFO_HIGH, s->peer_guid }, { PEER, s->peer2 }));
}

SCENARIO(stranger_sends_an_mra, REQ_SENT | REP_SENT, IB | ROCE)
{
	believed_only_by_stock(s, with_another_tid(peer_drafts(s, MRA, { ABOUT, about(s) },
							       { PEER, s->peer2 })));
}

SCENARIO(stranger_sends_a_lap, ACTIVE, IB)
{
	believed_only_by_stock(s, peer_drafts(s, LAP, { PEER, s->peer2 }));
}

SCENARIO(stranger_repeats_the_req, MRA_REQ_SENT, IB | ROCE)
{
	if (differs(s)) {
		is_a_strangers(s, peer_drafts(s, REQ, { PEER, s->peer2 }));
	} else {
		peer_sends(s, REQ, { PEER, s->peer2 });
		peer_gets(s, MRA, { PEER, s->peer2 });
	}
	state_is(s, MRA_REQ_SENT);
}

SCENARIO(stranger_names_a_live_qp, ESTABLISHED, IB | ROCE | IB_ROUTED)
{
	struct scenario *stranger = another(s);
	struct fabric_packet *req;
	long before;

	set_ends(stranger, s->port, s->peer2);
	stranger->peer_qpn = s->peer_qpn;
	req = peer_drafts(stranger, REQ);
	before = differs(s) ? admin_stat(s->test, "drop", "wrong_sender") : 0;
	peer_posts(stranger, req);
	peer_gets_refusal(stranger, STALE_CONN);
	if (!differs(s)) {
		peer_gets(s, DREQ);
		return;
	}
	peer_answers_for_it(s);
	quiet_for(s, 3000);
	state_is(s, ESTABLISHED);
	check(s, admin_stat(s->test, "drop", "wrong_sender") - before, 1);

	/* A peer that has failed over tries again with a new QP. */
	stranger->peer_id++;
	stranger->peer_qpn = fresh_qpn();
	reach(stranger, PASSIVE);
}

SCENARIO(strangers_rep_names_a_live_qp, ACTIVE, IB | ROCE)
{
	struct scenario *stranger = another(s);

	set_ends(stranger, s->port, s->peer2);
	reach(stranger, REQ_SENT);
	peer_sends(stranger, REP, { QPN, s->peer_qpn });
	peer_gets(stranger, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_STALE_CONN });
	if (!differs(s)) {
		peer_gets(s, DREQ);
		return;
	}
	peer_answers_for_it(s);
	quiet_for(s, 3000);
	state_is(s, ESTABLISHED);
}

SCENARIO(last_probe_still_saves_the_connection, ESTABLISHED, IB | OURS)
{
	unsigned int i;

	peer_sends(s, DREQ, { PEER, s->peer2 });
	for (i = 0; i < 4; i++) {
		peer_gets_a_probe(s);
		/* Neither saying it again nor speaking for the peer helps the stranger. */
		peer_sends(s, DREQ, { PEER, s->peer2 });
		peer_sends(s, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_INVALID_COMM_ID },
			   { PEER, s->peer2 });
		between(s, 100, 250);
	}
	peer_answers_for_it(s);
	quiet_for(s, 3000);
	state_is(s, ESTABLISHED);
}

SCENARIO(probe_is_answered_in_either_role_and_from_any_address, ESTABLISHED, IB | ROCE)
{
	const struct fabric_packet *rtu;

	peer_duplicates(s, REP, { PEER, s->peer2 });
	rtu = &peer_waits_for(s, RTU)->packet;
	check(s, fabric_addr_host(s->fabric, &rtu->dst), s->peer2);
	check(s, wire_get(rtu, LOCAL_ID), s->local_id);
	check(s, wire_get(rtu, REMOTE_ID), s->peer_id);
	state_is(s, ESTABLISHED);
}

/* The message takes effect at once on stock, and on ours when the old address has been silent. */
static void believed_in_the_end(struct scenario *s, const struct fabric_packet *packet)
{
	peer_posts(s, packet);
	if (differs(s))
		endpoint_expect_silence(s->ep, 900);
	has_its_event(s, packet, differs(s) ? 300 : 0);
	peer_discards(s, REP);
}

/* A subnet manager has given the peer a new LID, or its IP address has changed. */
SCENARIO(moved_peer_disconnects, ESTABLISHED, ALL_LINKS)
{
	believed_in_the_end(s, peer_drafts(s, DREQ, { PEER, s->peer2 }));
	ok(s, ib_send_cm_drep(s->id, some_data, DREP_DATA));
	peer_gets(s, DREP, { DATA, DREP_DATA }, { PEER, differs(s) ? s->peer2 : s->peer });
	timewait_ends(s);
}

SCENARIO(moved_peer_is_answered_once_its_mac_is_known, PASSIVE, ROCE | OURS)
{
	ok(s, fabric_set_neighbour(s->device, 1, s->peer2, NULL));
	peer_sends(s, DREQ, { PEER, s->peer2 });
	ok(s, fabric_set_neighbour(s->device, 1, s->peer2,
				   fabric_host_addr(s->fabric, s->peer2).mac));
	between(s, 900, 1200);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
	peer_discards(s, REP);
	destroy(s);
	peer_gets(s, DREP, { PEER, s->peer2 });
}

SCENARIO(moved_peer_rejects, REQ_RCVD | REP_RCVD | ACTIVE, IB | ROCE)
{
	believed_in_the_end(s, peer_drafts(s, REJ, { ABOUT, OF_OTHER }, { PEER, s->peer2 }));
}

SCENARIO(moved_peer_answers_with_a_tid_of_its_own, REQ_SENT | REP_SENT | DREQ_SENT, IB | ROCE)
{
	believed_in_the_end(s, with_another_tid(decisive(s, s->port, s->peer2)));
}

SCENARIO(moved_peer_repeats_its_req, MRA_REQ_SENT, IB)
{
	peer_sends(s, REQ, { PEER, s->peer2 });
	if (differs(s))
		between(s, 900, 1200);
	peer_gets(s, MRA, { PEER, s->peer2 });
}

SCENARIO(old_address_may_deny_the_connection, ESTABLISHED, IB | OURS)
{
	peer_sends(s, DREQ, { PEER, s->peer2 });
	peer_gets_a_probe(s);
	peer_sends(s, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_INVALID_COMM_ID });
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
}

SCENARIO(old_address_may_deny_the_connection_with_a_lost_rej, ACTIVE, IB | OURS)
{
	peer_sends(s, DREQ, { PEER, s->peer2 });
	peer_gets_a_probe(s);
	peer_sends(s, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_CONSUMER_DEFINED });
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
}

/* qedr takes the lowest free QPN, so a host that has rebooted asks with the one that it had. */
SCENARIO(peer_returns_at_another_address_with_its_old_qp, ESTABLISHED, IB | ROCE | IB_ROUTED)
{
	struct scenario *again = another(s);

	set_ends(again, s->port, s->peer2);
	again->peer_qpn = s->peer_qpn;
	peer_sends(again, REQ);
	peer_gets_refusal(again, STALE_CONN);
	if (differs(s))
		between(s, 900, 1200);
	peer_gets(s, DREQ);
	if (differs(s)) {
		peer_discards(s, REP);
		peer_gets(s, DREQ, { PEER, s->peer2 });
		peer_sends(s, DREP, { PEER, s->peer2 });
		consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
	} else {
		peer_gets_again(s, RETRIES, interval_ms(s));
		after(s, interval_ms(s));
		consumer_gets(s, DREQ_ERROR, TIMEWAIT);
	}
	again->peer_id++;
	reach(again, PASSIVE);
}

SCENARIO(returned_peer_need_not_answer_the_old_dreq, ACTIVE, IB | OURS)
{
	struct scenario *again = another(s);

	set_ends(again, s->port, s->peer2);
	reach(again, REQ_SENT);
	again->peer_qpn = s->peer_qpn;
	peer_sends(again, REP);
	peer_gets(again, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_STALE_CONN });
	msleep(1200);
	peer_discards(s, REP);
	check(s, peer_discards(s, DREQ), 2);
	state_is(s, DREQ_SENT);
	proceed(again, ACTIVE);
}

SCENARIO(device_is_removed_while_a_sender_is_in_doubt, IDLE, IB_GRH | OURS)
{
	struct scenario *claimant;
	ktime_t start;

	s = on_new_device(s, NULL);
	reach(s, PASSIVE);
	claimant = another(s);
	set_ends(claimant, s->port, s->peer2);
	peer_sends(claimant, REQ, { QPN, s->peer_qpn });
	peer_sends(s, DREQ, { PEER, s->peer2 });
	start = ktime_get();
	remove_device(s);
	check_range(s, ktime_ms_delta(ktime_get(), start), 0, 900);
	peer_discards(s, 0);
	quiet_for(s, 2000);
}

/* A server with two addresses answers from the one that its routes prefer. */
SCENARIO(answer_with_our_tid_may_come_from_any_address, REPEATING | LAP_SENT, IB | ROCE)
{
	believed(s, decisive(s, s->port, s->peer2));
}

SCENARIO(refusal_with_our_tid_may_come_from_any_address, REQ_SENT | REP_SENT, IB | ROCE)
{
	believed(s, peer_drafts(s, MRA, { ABOUT, about(s) }, { PEER, s->peer2 }));
	believed(s, peer_drafts(s, REJ, { ABOUT, about(s) }, { PEER, new_host(s) }));
}

SCENARIO(peer_may_go_on_from_the_address_that_answered, REQ_SENT | REP_SENT, IB | ROCE)
{
	believed(s, decisive(s, s->port, s->peer2));
	if (in(s, REQ_SENT)) {
		ok(s, ib_send_cm_rtu(s->id, NULL, 0));
		peer_gets(s, RTU);
	}
	believed(s, peer_drafts(s, DREQ, { PEER, s->peer2 }));
}

SCENARIO(peer_may_use_another_partition, REPEATING | ESTABLISHED, IB | ROCE)
{
	struct fabric_packet *packet = with_another_tid(decisive(s, s->port, s->peer));

	packet->pkey = FABRIC_PKEY_FULL;
	believed(s, packet);
}

SCENARIO(peer_may_use_our_other_device, ACTIVE | REQ_SENT | SIDR_REQ_SENT, IB_GRH)
{
	struct scenario *other = on_new_device(s, NULL);

	peer_discards(s, pending(s));
	believed(s, decisive(s, other->port, s->peer));
}

SCENARIO(peer_may_use_our_other_port, ESTABLISHED, IB | ROCE)
{
	believed(s, decisive(s, s->port2, s->peer));
}

SCENARIO(peer_may_use_its_other_lids, REQ_SENT | PASSIVE, IB | OPA)
{
	struct fabric_packet *packet = with_another_tid(decisive(s, s->port, s->peer));

	packet->src.lid += BIT(DEVICE_LMC) - 1;
	believed(s, packet);
}

SCENARIO(peer_may_use_another_router, REQ_SENT | PASSIVE, ROUTED)
{
	struct fabric_packet *packet = with_another_tid(decisive(s, s->port, s->peer));
	struct fabric_addr router = fabric_host_addr(s->fabric, FABRIC_ROUTER - 1);

	router.gid = packet->src.gid;
	packet->src = router;
	believed(s, packet);
}

SCENARIO(peer_may_add_or_omit_the_grh, REQ_SENT | PASSIVE, IB | IB_GRH)
{
	struct fabric_packet *packet = with_another_tid(decisive(s, s->port, s->peer));

	packet->grh = !packet->grh;
	packet->src.gid = s->path.dgid;
	packet->dst.gid = s->path.sgid;
	believed(s, packet);
}

SCENARIO(peer_may_use_the_alternate_path, IDLE, IB | IB_GRH | OPA)
{
	struct scenario *passive = another(s);

	s->req.alternate_path = &s->alternate;
	reach(s, ACTIVE);
	believed(s, decisive(s, s->port2, s->peer2));
	passive->req.alternate_path = &passive->alternate;
	reach(passive, PASSIVE);
	believed(passive, decisive(passive, s->port2, s->peer2));
}

SCENARIO(sender_check_can_be_turned_off, REQ_SENT | PASSIVE, IB | ROCE | OURS)
{
	admin_set_param(s->test, "check_sender", 0);
	believed(s, with_another_tid(decisive(s, s->port, s->peer2)));
}
