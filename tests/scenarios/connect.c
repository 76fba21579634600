// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* REP, RTU and MRA in every state, and how a message finds its ID. */
#include "scenario.h"

SCENARIO(whole_life_of_the_active_side, DREQ_SENT, ALL_LINKS)
{
	peer_sends(s, DREP);
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
	timewait_ends(s);
	quiet_for(s, 2 * ACTIVE_INTERVAL);
}

SCENARIO(whole_life_of_the_passive_side, CLOSED, ALL_LINKS)
{
	check(s, be32_to_cpu(s->id->remote_id), s->peer_id);
	quiet_for(s, 2 * PASSIVE_INTERVAL);
}

SCENARIO(rep_stops_the_req, AWAITING_REP, IB | ROCE)
{
	check(s, s->id->remote_id, 0);
	proceed(s, REP_RCVD);
	check(s, be32_to_cpu(s->id->remote_id), s->peer_id);
	quiet_for(s, 40000);
}

SCENARIO(rtu_stops_the_rep, AWAITING_RTU, IB | ROCE)
{
	proceed(s, PASSIVE);
	quiet_for(s, 40000);
}

SCENARIO(answer_follows_our_mra, MRA_REQ_SENT | MRA_REP_SENT, IB | ROCE)
{
	proceed(s, in(s, MRA_REQ_SENT) ? PASSIVE : ACTIVE);
}

SCENARIO(duplicate_rep_gets_the_rtu_again, ACTIVE, ALL_LINKS)
{
	peer_duplicates(s, REP);
	peer_gets(s, RTU, { DATA, RTU_DATA });
	state_is(s, ESTABLISHED);
}

SCENARIO(duplicate_is_answered_the_way_it_came, ACTIVE, IB | ROCE)
{
	peer_duplicates(s, REP, { PORT, s->port2 });
	peer_gets(s, RTU, { DATA, RTU_DATA }, { PORT, s->port2 });
}

SCENARIO(duplicate_rep_gets_the_mra_again, MRA_REP_SENT, IB | ROCE)
{
	peer_duplicates(s, REP);
	peer_gets(s, MRA, { ABOUT, OF_REP });
	state_is(s, MRA_REP_SENT);
}

SCENARIO(duplicate_rep_is_otherwise_ignored, REP_RCVD | DREQ_SENT, IB | ROCE)
{
	ignored_duplicate(s, REP);
}

SCENARIO(rep_to_the_passive_side_is_ignored, OWING_REP | AWAITING_RTU | DREQ_RCVD | TIMEWAIT, IB)
{
	ignored_duplicate(s, REP);
}

SCENARIO(rep_with_a_comm_id_in_use_is_ignored, REQ_SENT, IB | ROCE)
{
	struct scenario *holder = another(s);

	reach(holder, ACTIVE);
	ignored(s, REP, { LOCAL_ID, holder->peer_id });
	proceed(s, ACTIVE);
}

SCENARIO(stale_rep_is_rejected, AWAITING_REP, IB | ROCE)
{
	struct scenario *old = another(s);

	reach(old, ACTIVE);
	peer_sends(s, REP, { QPN, old->peer_qpn });
	peer_gets(s, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_STALE_CONN });
	peer_gets(old, DREQ);
	state_is(old, DREQ_SENT);
	quiet(s);
	/* The peer hears the REQ afresh, with a new ID. */
	s->peer_id = another(s)->peer_id;
	proceed(s, ACTIVE);
}

SCENARIO(copy_of_a_stale_rep, REQ_SENT, IB | ROCE)
{
	struct scenario *old = another(s);

	reach(old, ACTIVE);
	s->peer_qpn = old->peer_qpn;
	peer_sends(s, REP);
	peer_gets(s, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_STALE_CONN });
	peer_gets(old, DREQ);
	destroy(old);

	peer_sends(s, REP);
	if (differs(s))
		peer_gets(s, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_STALE_CONN });
	else
		consumer_gets(s, REP_RECEIVED, REP_RCVD);
	stop_watching(s);
}

static void rep_is_for_no_attempt(struct scenario *s)
{
	peer_sends(s, REP);
	if (differs(s))
		peer_gets(s, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_INVALID_COMM_ID });
	quiet(s);
}

SCENARIO(rep_for_no_id, REQ_SENT, IB | ROCE)
{
	destroy(s);
	peer_gets_timeout_rej(s);
	rep_is_for_no_attempt(s);
	s->local_id ^= 0x55550000;
	rep_is_for_no_attempt(s);
}

SCENARIO(rep_after_the_connection_has_ended, CLOSED | SIDR_REQ_SENT, IB)
{
	rep_is_for_no_attempt(s);
}

SCENARIO(rep_for_an_idle_id, REQ_SENT, IB | ROCE)
{
	peer_sends(s, REJ, { LOCAL_ID, 0 });
	consumer_gets(s, REJ_RECEIVED, IDLE);
	rep_is_for_no_attempt(s);
}

/* As when the peer has taken a repeat of our REQ for a second request. */
SCENARIO(rep_from_a_second_id, ACTIVE, IB | ROCE)
{
	s->peer_id++;
	s->peer_qpn = fresh_qpn();
	rep_is_for_no_attempt(s);
	state_is(s, ESTABLISHED);
}

SCENARIO(rtu_out_of_turn_is_a_duplicate, CONNECTION & ~(AWAITING_RTU | AWAITING_REP), IB)
{
	ignored_duplicate(s, RTU);
}

SCENARIO(only_replies_to_the_req_match_before_the_rep, AWAITING_REP, IB | ROCE)
{
	ignored(s, RTU);
	ignored(s, DREP);
	ignored(s, MRA, { ABOUT, OF_REP });
	ignored(s, LAP);
	ignored(s, APR);
	ignored(s, SIDR_REP);
	proceed(s, ACTIVE);
}

SCENARIO(both_comm_ids_must_match, REP_SENT, IB | ROCE)
{
	static const enum message types[] = { RTU, MRA, REJ };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(types); i++) {
		struct fabric_packet *packet = peer_drafts(s, types[i]);

		if (types[i] != RTU)
			wire_set(packet, ABOUT, OF_REP);
		wire_set(packet, LOCAL_ID, s->peer_id + 1);
		__ignored(s, packet, 0);
		wire_put(packet, { LOCAL_ID, s->peer_id }, { REMOTE_ID, s->local_id ^ 0x550000 });
		__ignored(s, packet, 0);
	}
	proceed(s, PASSIVE);
}

SCENARIO(tid_and_status_are_not_matched, REQ_SENT, IB | ROCE)
{
	u64 tid = s->tid[REQ];

	peer_sends(s, REP, { TID, 0x1234 }, { MAD_STATUS, 0x100 });
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
	ok(s, ib_send_cm_rtu(s->id, NULL, 0));
	peer_gets(s, RTU, { TID, tid });
}

SCENARIO(unknown_attributes_are_ignored, REP_SENT, IB | ROCE)
{
	static const u16 attributes[] = { 0, REQ - 1, APR + 1, 0xff00 | RTU };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(attributes); i++)
		peer_sends(s, RTU, { ATTRIBUTE, attributes[i] });
	peer_sends(s, RTU, { CLASS_VERSION, 1 });
	quiet(s);
	proceed(s, PASSIVE);
}

SCENARIO(mra_of_the_wrong_message_is_ignored, REQ_SENT | REP_SENT, IB | ROCE)
{
	unsigned int which;

	for (which = 0; which < 4; which++)
		if (which != about(s))
			ignored(s, MRA, { ABOUT, which });
	peer_gets_again(s, 1, interval_ms(s));
}

SCENARIO(mra_out_of_turn_is_ignored,
	 OWING_REP | OWING_RTU | ESTABLISHED | DREQ_SENT | DREQ_RCVD | TIMEWAIT, IB)
{
	ignored(s, MRA, { ABOUT, OF_REQ });
	ignored(s, MRA, { ABOUT, OF_REP });
	ignored(s, MRA, { ABOUT, OF_OTHER });
}

SCENARIO(messages_for_an_unused_id_are_ignored, IDLE | LISTEN | SIDR_REQ_SENT, IB)
{
	ignored(s, REJ);
	ignored(s, MRA);
	ignored(s, DREP, { LOCAL_ID, 0 });
	ignored(s, APR, { LOCAL_ID, 0 });
}
