// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Whom the CM believes. Stock believes any host that knows a connection's IDs. */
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

static void believed(struct scenario *s, const struct fabric_packet *packet)
{
	struct record *record;

	peer_posts(s, packet);
	record = endpoint_next(s->ep, 0);
	ok(s, !record);
	check(s, !str_has_prefix(event_name(record->event.event),
				 wire_message_name(wire_type(packet))), false);
}

static void believed_only_by_stock(struct scenario *s, const struct fabric_packet *packet)
{
	if (differs(s))
		__dropped(AT_LINE(s), "wrong_sender", packet);
	else
		believed(s, packet);
}

SCENARIO(stranger_answers_or_disconnects, REPEATING | ESTABLISHED | LAP_SENT, IB | ROCE)
{
	believed_only_by_stock(s, decisive(s, s->port, new_host(s)));
	if (differs(s))
		believed(s, decisive(s, s->port, s->peer));
}

SCENARIO(stranger_on_any_link_disconnects, ESTABLISHED, ALL_LINKS & ~(IB | ROCE))
{
	believed_only_by_stock(s, decisive(s, s->port, new_host(s)));
}

SCENARIO(stranger_rejects, REQ_SENT | REQ_RCVD | REP_SENT | ACTIVE, IB | ROCE)
{
	believed_only_by_stock(s, peer_drafts(s, REJ, { ABOUT, about(s) }, { PEER, s->peer2 }));
}

SCENARIO(stranger_sends_a_timeout_rej, REQ_RCVD | ESTABLISHED, IB | ROCE)
{
	believed_only_by_stock(s, peer_drafts(s, REJ, { ABOUT, OF_OTHER }, { REMOTE_ID, 0 },
					      { REASON, IB_CM_REJ_TIMEOUT }, { INFO_LENGTH, 8 },
					      { INFO_HIGH, s->peer_guid }, { PEER, s->peer2 }));
}

SCENARIO(stranger_sends_an_mra, REQ_SENT | REP_SENT, IB | ROCE)
{
	believed_only_by_stock(s, peer_drafts(s, MRA, { ABOUT, about(s) }, { PEER, s->peer2 }));
}

SCENARIO(stranger_sends_a_lap, ACTIVE, IB)
{
	believed_only_by_stock(s, peer_drafts(s, LAP, { PEER, s->peer2 }));
}

SCENARIO(stranger_repeats_the_req, MRA_REQ_SENT, IB | ROCE)
{
	peer_sends(s, REQ, { PEER, s->peer2 });
	if (!differs(s))
		peer_gets(s, MRA, { PEER, s->peer2 });
	state_is(s, MRA_REQ_SENT);
}

SCENARIO(stranger_names_a_live_qp, ESTABLISHED, IB | ROCE | IB_ROUTED)
{
	long before = differs(s) ? admin_stat(s->test, "drop", "wrong_sender") : 0;
	struct scenario *stranger = another(s);

	set_ends(stranger, s->port, s->peer2);
	stranger->peer_qpn = s->peer_qpn;
	peer_sends(stranger, REQ);
	peer_gets_refusal(stranger, STALE_CONN);
	if (!differs(s)) {
		peer_gets(s, DREQ);
		return;
	}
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
	if (!differs(s))
		peer_gets(s, DREQ);
}

SCENARIO(message_in_another_partition, ESTABLISHED, IB | ROCE)
{
	believed_only_by_stock(s, peer_drafts(s, DREQ, { WIRE_PKEY, FABRIC_PKEY_FULL }));
}

SCENARIO(message_to_another_device, ACTIVE, IB)
{
	peer_sends(s, DREQ, { PORT, on_new_device(s, NULL)->port });
	if (differs(s)) {
		peer_discards(s, DREP);
		state_is(s, ESTABLISHED);
	} else {
		consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
	}
}

SCENARIO(peer_may_use_our_other_port, ESTABLISHED, IB | ROCE)
{
	believed(s, decisive(s, s->port2, s->peer));
}

SCENARIO(peer_may_use_its_other_lids, REQ_SENT | PASSIVE, IB | OPA)
{
	struct fabric_packet *packet = decisive(s, s->port, s->peer);

	packet->src.lid += BIT(DEVICE_LMC) - 1;
	believed(s, packet);
}

SCENARIO(peer_may_use_another_router, REQ_SENT | PASSIVE, ROUTED)
{
	struct fabric_packet *packet = decisive(s, s->port, s->peer);
	struct fabric_addr router = fabric_host_addr(s->fabric, FABRIC_ROUTER - 1);

	router.gid = packet->src.gid;
	packet->src = router;
	believed(s, packet);
}

SCENARIO(peer_may_add_or_omit_the_grh, REQ_SENT | PASSIVE, IB | IB_GRH)
{
	struct fabric_packet *packet = decisive(s, s->port, s->peer);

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
	believed(s, decisive(s, s->port, s->peer2));
}
