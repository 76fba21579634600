// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* DREQ, DREP, timewait and destroy. */
#include "scenario.h"

SCENARIO(disconnect_from_the_passive_side, PASSIVE, ALL_LINKS)
{
	ok(s, ib_send_cm_dreq(s->id, some_data, 9));
	check(s, wire_get(peer_gets(s, DREQ, { DATA, 9 }), TID) == s->tid[REQ], false);
	peer_gets_again(s, 1, PASSIVE_INTERVAL);
	peer_sends(s, DREP);
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
	timewait_ends(s);
}

SCENARIO(dreq_stops_the_pending_message, ESTABLISHED | AWAITING_RTU | DREQ_SENT, IB | ROCE)
{
	peer_sends(s, DREQ);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
	quiet_for(s, 20000);
	ok(s, ib_send_cm_drep(s->id, NULL, 0));
	peer_gets(s, DREP);
	timewait_ends(s);
	destroy(s);
}

SCENARIO(dreq_for_another_qp_is_ignored, ESTABLISHED | DREQ_RCVD | TIMEWAIT, IB | ROCE)
{
	ignored(s, DREQ, { QPN, s->qpn + 1 });
}

SCENARIO(dreq_for_no_id_gets_a_drep, IDLE, ALL_LINKS)
{
	s = another(s);
	destroy(s);
	peer_duplicates(s, DREQ, { PORT, s->port2 }, { WIRE_PKEY, FABRIC_PKEY_FULL });
	peer_gets(s, DREP, { PORT, s->port2 }, { WIRE_PKEY, FABRIC_PKEY_FULL });
}

SCENARIO(dreq_from_another_id_gets_a_drep, ESTABLISHED | REQ_SENT, IB | ROCE)
{
	s->peer_id++;
	peer_duplicates(s, DREQ);
	peer_gets(s, DREP);
	check(s, s->id->state, in(s, REQ_SENT) ? IB_CM_REQ_SENT : IB_CM_ESTABLISHED);
}

SCENARIO(duplicate_dreq_waits_for_the_consumer, DREQ_RCVD, IB | ROCE)
{
	ignored_duplicate(s, DREQ);
}

SCENARIO(duplicate_dreq_in_timewait_gets_the_drep_again, TIMEWAIT, IB | ROCE)
{
	peer_duplicates(s, DREQ);
	peer_gets(s, DREP, { DATA, DREP_DATA });
	timewait_ends(s);
}

SCENARIO(dreq_after_timewait, CLOSED, IB | ROCE)
{
	peer_sends(s, DREQ);
	if (differs(s))
		peer_gets(s, DREP, { DATA, DREP_DATA });
	state_is(s, IDLE);
}

SCENARIO(first_dreq_in_timewait, DREQ_SENT, IB | ROCE)
{
	peer_sends(s, DREP);
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
	peer_duplicates(s, DREQ);
	if (differs(s))
		peer_gets(s, DREP);
	else
		peer_gets(s, DREP, { TID, s->tid[REQ] }, { DATA, RTU_DATA });
}

SCENARIO(dreq_before_our_rtu_is_ignored, OWING_RTU, IB | ROCE)
{
	ignored(s, DREQ);
	proceed(s, ACTIVE);
}

static int answer_slowly(struct endpoint *ep, const struct ib_cm_event *event)
{
	if (event->event != IB_CM_REP_RECEIVED)
		return 0;
	msleep(100);
	KUNIT_EXPECT_EQ(ep->test, ib_send_cm_rtu(ep->id, NULL, 0), 0);
	return 0;
}

/* The NFS client drops a reference at the disconnect that it took when established. */
SCENARIO(dreq_right_behind_the_rep_follows_the_rtu, REQ_SENT, IB | ROCE)
{
	s->ep->hook = answer_slowly;
	peer_sends(s, REP);
	peer_sends(s, DREQ);
	msleep(200);
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
	peer_gets(s, RTU);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
}

SCENARIO(dreq_right_behind_an_unanswered_rep_is_ignored, REQ_SENT, IB)
{
	unsigned int i;

	close_gate(s, s->ep);
	peer_sends(s, REP);
	for (i = 0; i < 10; i++)
		peer_sends(s, DREQ);
	open_gate(s);
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
	s->stage = REP_RCVD;
	proceed(s, ACTIVE);
}

SCENARIO(dreq_before_our_rep_is_ignored, OWING_REP, IB | ROCE)
{
	ignored(s, DREQ);
	ignored(s, DREQ, { QPN, 0 });
}

SCENARIO(dreq_before_the_peers_rep, AWAITING_REP, IB)
{
	peer_sends(s, DREQ, { LOCAL_ID, 0 });
	if (differs(s))
		peer_gets(s, DREP, { REMOTE_ID, 0 });
	quiet(s);
	proceed(s, ACTIVE);
}

SCENARIO(drep_ends_crossed_disconnects, DREQ_SENT, IB | ROCE)
{
	struct fabric_packet *drep = peer_drafts(s, DREP);

	peer_sends(s, DREQ);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
	peer_posts(s, drep);
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
	refused(s, ib_send_cm_drep(s->id, NULL, 0), -EINVAL);
	timewait_ends(s);
}

SCENARIO(drep_out_of_turn_is_ignored, CONNECTION & ~(DREQ_SENT | DREQ_RCVD | AWAITING_REP), IB)
{
	ignored(s, DREP);
}

SCENARIO(destroy_sends_nothing,
	 IDLE | LISTEN | TIMEWAIT | CLOSED | SIDR_REQ_SENT, IB | ROCE)
{
	destroy(s);
	quiet_for(s, 3000);
}

SCENARIO(destroy_abandons_the_req, AWAITING_REP, IB | ROCE)
{
	destroy(s);
	peer_gets_timeout_rej(s);
	quiet_for(s, 20000);
}

SCENARIO(destroy_rejects, OWING_REP | OWING_RTU | AWAITING_RTU, IB | ROCE)
{
	destroy(s);
	peer_gets_rej(s, { REASON, IB_CM_REJ_CONSUMER_DEFINED });
	quiet_for(s, 20000);
}

SCENARIO(destroy_answers_the_dreq, DREQ_RCVD, IB | ROCE)
{
	destroy(s);
	peer_gets(s, DREP);
	quiet_for(s, 2 * PASSIVE_TIMEWAIT);
	peer_duplicates(s, DREQ);
	peer_gets(s, DREP);
}

SCENARIO(destroy_disconnects, ESTABLISHED, IB | ROCE)
{
	destroy(s);
	peer_gets(s, DREQ);
	peer_sends(s, DREP);
	quiet_for(s, 2 * ACTIVE_INTERVAL);
}

SCENARIO(destroyed_connection_and_its_lost_dreq, ESTABLISHED | DREQ_SENT, IB | ROCE)
{
	destroy(s);
	if (in(s, ESTABLISHED))
		peer_gets(s, DREQ);
	if (differs(s))
		peer_gets_again(s, RETRIES, interval_ms(s));
	quiet_for(s, 4 * ACTIVE_INTERVAL);
}

SCENARIO(destroyed_connection_answers_a_crossed_dreq, ESTABLISHED, IB | ROCE)
{
	destroy(s);
	peer_gets(s, DREQ);
	peer_sends(s, DREQ);
	peer_gets(s, DREP);
	quiet_for(s, 2 * ACTIVE_INTERVAL);
}

SCENARIO(destroy_of_passive_xrc_sends_nothing, IDLE, IB | ROCE)
{
	peer_sends(s, REQ, { TRANSPORT, 3 }, { EXTENDED_TRANSPORT, 1 });
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	peer_waits_for(s, REP);
	s->stage = REP_SENT;
	proceed(s, PASSIVE);
	destroy(s);
	quiet_for(s, 2 * PASSIVE_INTERVAL);
}
