// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* REJ, sent and received, and using an ID again afterwards. */
#include "scenario.h"

#define SETTING_UP (AWAITING_REP | AWAITING_RTU | OWING_REP)

SCENARIO(reject_from_every_state, SETTING_UP | OWING_RTU, IB | ROCE)
{
	ok(s, ib_send_cm_rej(s->id, IB_CM_REJ_NO_RESOURCES, some_info, 9, some_data, 30));
	peer_gets_rej(s, { REASON, IB_CM_REJ_NO_RESOURCES }, { INFO_LENGTH, 9 }, { INFO, 9 },
		      { DATA, 30 });
	if (in(s, AWAITING_RTU)) {
		state_is(s, TIMEWAIT);
		timewait_ends(s);
	}
	state_is(s, IDLE);
}

SCENARIO(reject_stops_the_pending_message, REQ_SENT | REP_SENT, IB | ROCE)
{
	ok(s, ib_send_cm_rej(s->id, IB_CM_REJ_NO_QP, NULL, 0, NULL, 0));
	peer_gets_rej(s, { REASON, IB_CM_REJ_NO_QP });
	if (differs(s))
		destroy(s);
	else
		endpoint_destroy(s->ep);
	msleep(3 * interval_ms(s));
	check(s, peer_discards(s, pending(s)), differs(s) ? 0 : RETRIES);
}

static void rej_was_lost(struct scenario *s)
{
	const struct fabric_packet *rej = peer_gets_rej(s, { REASON, IB_CM_REJ_CONSUMER_DEFINED });

	if (in(s, REP_RCVD)) {
		peer_sends(s, REP);
	} else {
		/* An established peer needs a disconnect: few consumers clean up after a REJ. */
		peer_sends(s, RTU);
		if (differs(s))
			peer_gets(s, DREQ);
		peer_sends(s, MRA, { ABOUT, OF_REP });
	}
	if (differs(s))
		check_bytes(s, &peer_waits_for(s, REJ)->packet.mad, &rej->mad, 256);
}

SCENARIO(peer_goes_on_after_a_lost_rej, REP_RCVD | REP_SENT, IB | ROCE)
{
	struct scenario *destroyed = another(s);

	reach(destroyed, s->stage);
	destroy(destroyed);
	rej_was_lost(destroyed);
	ok(s, ib_send_cm_rej(s->id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, NULL, 0));
	rej_was_lost(s);
}

SCENARIO(rej_while_setting_up_leads_to_idle, SETTING_UP, IB | ROCE)
{
	struct ib_cm_rej_event_param *rej;

	peer_sends(s, REJ, { ABOUT, about(s) }, { REASON, 0x1234 }, { INFO_LENGTH, 7 },
		   { INFO, 72 });
	rej = &consumer_gets(s, REJ_RECEIVED, IDLE)->event.param.rej_rcvd;
	check(s, rej->reason, 0x1234);
	check(s, rej->ari_length, 7);
	check_bytes(s, rej->ari, some_info, 72);
	quiet_for(s, 20000);
}

SCENARIO(stale_rej_leads_to_timewait, SETTING_UP, IB | ROCE)
{
	peer_sends(s, REJ, { ABOUT, about(s) }, { REASON, IB_CM_REJ_STALE_CONN });
	consumer_gets(s, REJ_RECEIVED, TIMEWAIT);
	timewait_ends(s);
	quiet_for(s, 20000);
}

SCENARIO(later_rej_leads_to_timewait, OWING_RTU | ESTABLISHED | DREQ_SENT, IB | ROCE)
{
	peer_sends(s, REJ, { ABOUT, OF_OTHER });
	consumer_gets(s, REJ_RECEIVED, TIMEWAIT);
	timewait_ends(s);
	quiet_for(s, 2 * ACTIVE_INTERVAL);
}

static int answer_rep_after_a_pause(struct endpoint *ep, const struct ib_cm_event *event)
{
	if (event->event == IB_CM_MRA_RECEIVED)
		msleep(100);
	return endpoint_agree(ep, event);
}

/* Were the REP shown with the ID already in TIMEWAIT, rdma_cm would report two errors. */
SCENARIO(rej_that_finds_the_rep_undelivered, REQ_SENT, IB | ROCE)
{
	s->ep->hook = answer_rep_after_a_pause;
	peer_sends(s, MRA, { ABOUT, OF_REQ });
	peer_sends(s, REP);
	peer_sends(s, REJ, { ABOUT, OF_OTHER });
	msleep(200);
	endpoint_expect(s->ep, IB_CM_MRA_RECEIVED);
	if (differs(s)) {
		consumer_gets(s, REJ_RECEIVED, IDLE);
		return;
	}
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
	peer_gets(s, RTU);
	consumer_gets(s, REJ_RECEIVED, TIMEWAIT);
}

SCENARIO(rej_after_a_dreq_is_ignored, DREQ_RCVD | TIMEWAIT | CLOSED, IB | ROCE)
{
	ignored(s, REJ, { ABOUT, OF_OTHER });
	ignored(s, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_STALE_CONN });
}

SCENARIO(every_reason_reaches_the_consumer, IDLE, IB)
{
	unsigned int reason;

	for (reason = 0; reason <= 36; reason++, s = another(s)) {
		if (reason == IB_CM_REJ_TIMEOUT || reason == IB_CM_REJ_STALE_CONN)
			continue;
		reach(s, REQ_SENT);
		peer_sends(s, REJ, { REASON, reason });
		check(s, consumer_gets(s, REJ_RECEIVED, IDLE)->event.param.rej_rcvd.reason, reason);
	}
}

SCENARIO(rej_of_a_req_is_ignored_after_the_rep, REP_RCVD | ACTIVE | REP_SENT, IB | ROCE)
{
	ignored(s, REJ, { ABOUT, OF_REQ });
}

SCENARIO(timeout_rej_is_found_by_guid, OWING_REP | AWAITING_RTU | OWING_RTU | ESTABLISHED,
	 IB | ROCE)
{
	peer_times_out(s, { REMOTE_ID, 0 }, { INFO_HIGH, s->peer_guid + 1 });
	peer_times_out(s, { REMOTE_ID, 0 }, { LOCAL_ID, s->peer_id + 1 });
	quiet(s);
	peer_times_out(s, { REMOTE_ID, 0 }, { INFO_LENGTH, 0 });
	if (in(s, SETTING_UP))
		consumer_gets(s, REJ_RECEIVED, IDLE);
	else
		consumer_gets(s, REJ_RECEIVED, TIMEWAIT);
}

SCENARIO(timeout_rej_without_a_guid, REQ_SENT | REP_SENT, IB | ROCE)
{
	peer_times_out(s, { INFO_LENGTH, 0 }, { INFO_HIGH, 0 });
	if (differs(s))
		consumer_gets(s, REJ_RECEIVED, IDLE);
}

SCENARIO(rej_from_a_peer_whose_rep_was_lost, AWAITING_REP, IB | ROCE)
{
	peer_sends(s, REJ, { ABOUT, OF_OTHER });
	if (differs(s))
		consumer_gets(s, REJ_RECEIVED, IDLE);
}

SCENARIO(rej_with_too_long_an_info, REQ_SENT, IB)
{
	peer_sends(s, REJ, { INFO_LENGTH, 127 });
	check(s, consumer_gets(s, REJ_RECEIVED, IDLE)->event.param.rej_rcvd.ari_length,
	      differs(s) ? 72 : 127);
}

/* As ib_srp does. */
SCENARIO(redirect_to_another_port, REQ_SENT, IB | IB_GRH | ROCE)
{
	peer_sends(s, REJ, { LOCAL_ID, 0 }, { REASON, IB_CM_REJ_PORT_REDIRECT });
	consumer_gets(s, REJ_RECEIVED, IDLE);
	set_ends(s, s->port, s->peer2);
	reach(s, ACTIVE);
}

SCENARIO(redirect_to_another_cm, REQ_SENT, IB | ROCE)
{
	peer_sends(s, REJ, { LOCAL_ID, 0 }, { REASON, IB_CM_REJ_PORT_CM_REDIRECT });
	consumer_gets(s, REJ_RECEIVED, IDLE);
	set_ends(s, s->port, s->peer2);
	s->id->remote_cm_qpn = 77;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { PEER_QP, 77 });
	peer_sends(s, REP, { PEER_QP, 77 });
	consumer_gets(s, REP_RECEIVED, REP_RCVD);

	/* It is read at each call. */
	s->id->remote_cm_qpn = 78;
	ok(s, ib_send_cm_rtu(s->id, NULL, 0));
	peer_gets(s, RTU, { PEER_QP, 78 });
}

SCENARIO(reused_id_and_its_comm_id, REQ_SENT, IB | ROCE)
{
	struct fabric_packet *old_rej = peer_drafts(s, REJ, { REASON, IB_CM_REJ_PORT_REDIRECT });
	u64 old_tid = s->tid[REQ];
	u32 old_id = s->local_id;

	peer_posts(s, old_rej);
	consumer_gets(s, REJ_RECEIVED, IDLE);
	reach(s, REQ_SENT);
	check(s, s->local_id != old_id, differs(s));
	check(s, s->tid[REQ] != old_tid, differs(s));

	peer_posts(s, old_rej);
	if (differs(s))
		proceed(s, ACTIVE);
	else
		consumer_gets(s, REJ_RECEIVED, IDLE);
}

SCENARIO(reused_id_after_a_connection, DREQ_SENT, IB | ROCE)
{
	peer_sends(s, DREP);
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
	timewait_ends(s);
	s->peer_id++;
	reach(s, REQ_SENT);
	if (differs(s))
		proceed(s, DREQ_SENT);
	else
		ignored(s, REP);
}

SCENARIO(reused_id_after_being_passive, CLOSED, IB | ROCE | OURS)
{
	s->peer_id++;
	reach(s, DREQ_SENT);
}

SCENARIO(reused_id_after_sidr, SIDR_REQ_SENT, IB | ROCE | OURS)
{
	peer_sends(s, SIDR_REP);
	consumer_gets(s, SIDR_REP_RECEIVED, IDLE);
	reach(s, ACTIVE);
}

SCENARIO(reused_id_after_a_refused_path, IDLE, IB | ROCE | OURS)
{
	s->path.pkey = cpu_to_be16(0x8077);
	refused(s, ib_send_cm_req(s->id, &s->req), -ENOENT);
	s->path.pkey = cpu_to_be16(FABRIC_PKEY_DEFAULT);
	reach(s, ACTIVE);
}

SCENARIO(refused_sidr_req_and_the_address, ACTIVE, IB)
{
	usual_path(s, s->port, s->peer2, &s->path);
	refused(s, ib_send_cm_sidr_req(s->id, &s->sidr_req), -EINVAL);
	ok(s, ib_send_cm_dreq(s->id, NULL, 0));
	peer_gets(s, DREQ, { PEER, differs(s) ? s->peer : s->peer2 });
}
