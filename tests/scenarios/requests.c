// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A REQ arrives: duplicates, stale connections and refusals. */
#include <rdma/ib_cache.h>

#include "scenario.h"

SCENARIO(duplicate_req_is_not_offered_again, REQ_RCVD | PASSIVE | DREQ_RCVD, IB | ROCE)
{
	ignored_duplicate(s, REQ);
}

SCENARIO(duplicate_req_gets_the_mra_again, MRA_REQ_SENT, ALL_LINKS)
{
	peer_duplicates(s, REQ);
	peer_gets(s, MRA, { ABOUT, OF_REQ });
	state_is(s, MRA_REQ_SENT);
}

SCENARIO(delayed_mra_waits_for_a_duplicate, REQ_RCVD | REP_RCVD, IB | ROCE)
{
	bool req = in(s, REQ_RCVD);

	ok(s, ib_send_cm_mra(s->id, IB_CM_MRA_FLAG_DELAY | 24, some_data, 3));
	check(s, s->id->state, req ? IB_CM_MRA_REQ_SENT : IB_CM_MRA_REP_SENT);
	quiet_for(s, 5000);
	peer_duplicates(s, req ? REQ : REP);
	peer_gets(s, MRA, { ABOUT, req ? OF_REQ : OF_REP }, { SERVICE_TIMEOUT, 24 }, { DATA, 3 });
}

SCENARIO(prepared_mra_waits_for_a_duplicate, REQ_RCVD, IB | ROCE | OURS)
{
	ok(s, ib_prepare_cm_mra(s->id));
	refused(s, ib_prepare_cm_mra(s->id), -EINVAL);
	quiet(s);
	peer_duplicates(s, REQ);
	peer_gets(s, MRA, { ABOUT, OF_REQ }, { SERVICE_TIMEOUT, 24 }, { DATA, 0 });
}

static int arm_mra_and_sleep(struct endpoint *ep, const struct ib_cm_event *event)
{
	KUNIT_EXPECT_EQ(ep->test, ib_send_cm_mra(ep->id, IB_CM_MRA_FLAG_DELAY | 24, NULL, 0), 0);
	msleep(1000);
	return 0;
}

SCENARIO(duplicate_req_while_its_handler_runs, IDLE, IB | ROCE)
{
	const struct arrival *mra;

	s->listener->hook = arm_mra_and_sleep;
	peer_sends(s, REQ);
	peer_repeats(s);
	mra = peer_next(s, MRA, 0);
	check(s, !!mra, differs(s));
	msleep(1200);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	if (!mra)
		peer_gets(s, MRA, { SERVICE_TIMEOUT, 24 }, { DATA, 0 });
}

SCENARIO(duplicate_req_after_the_rep, IDLE, IB | ROCE)
{
	/* The port's budget pays for the repeat, and other cases have drawn on the usual one. */
	s = on_new_device(s, NULL);
	if (differs(s))
		admin_set_param(s->test, "fast_retry", 1);
	reach(s, REP_SENT);
	quiet_for(s, 10);
	peer_duplicates(s, REQ);
	if (differs(s))
		peer_gets(s, REP);
	/* After an MRA, the peer is known to have the REP. */
	proceed(s, MRA_REP_RCVD);
	quiet_for(s, 10);
	peer_duplicates(s, REQ);
	proceed(s, PASSIVE);
}

SCENARIO(duplicate_req_after_a_regular_copy_of_the_rep, IDLE, IB | OURS)
{
	s = on_new_device(s, NULL);
	admin_set_param(s->test, "fast_retry", 1);
	admin_set_param(s->test, "quiet_probe_ms", UINT_MAX);
	reach(s, REP_SENT);
	peer_gets_again(s, 1, PASSIVE_INTERVAL);
	quiet_for(s, 10);
	ignored_duplicate(s, REQ);
	proceed(s, PASSIVE);
}

SCENARIO(duplicate_req_just_after_the_disconnect, TIMEWAIT, IB | ROCE)
{
	if (differs(s))
		ignored_duplicate(s, REQ);
	else
		reach(s, REQ_RCVD);
}

SCENARIO(duplicate_req_just_after_the_destroy, PASSIVE, IB)
{
	destroy(s);
	peer_gets(s, DREQ);
	if (differs(s))
		ignored_duplicate(s, REQ);
	else
		reach(s, REQ_RCVD);
}

SCENARIO(duplicate_req_after_the_rej, REQ_RCVD, IB | ROCE)
{
	ok(s, ib_send_cm_rej(s->id, IB_CM_REJ_NO_QP, some_info, 4, some_data, 20));
	peer_gets_rej(s, { REASON, IB_CM_REJ_NO_QP }, { INFO_LENGTH, 4 }, { INFO, 4 },
		      { DATA, 20 });
	destroy(s);
	quiet_for(s, 5000);
	peer_sends(s, REQ);
	if (differs(s))
		peer_takes(s, &s->last_got);
	else
		consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
}

/* A stock peer that has been redirected keeps its comm ID. */
SCENARIO(changed_req_after_a_rej_is_new, REQ_RCVD, IB | ROCE)
{
	destroy(s);
	peer_gets_rej(s, { REASON, IB_CM_REJ_CONSUMER_DEFINED });
	peer_sends(s, REQ, { PSN, 1 });
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
}

SCENARIO(same_req_on_another_port_after_a_rej_is_new, REQ_RCVD, IB)
{
	destroy(s);
	peer_gets_rej(s, { REASON, IB_CM_REJ_CONSUMER_DEFINED });
	peer_sends(s, REQ, { PORT, s->port2 });
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
}

SCENARIO(rejected_req_is_forgotten_in_time, REQ_RCVD, IB)
{
	destroy(s);
	peer_gets_rej(s, { REASON, IB_CM_REJ_CONSUMER_DEFINED });
	quiet_for(s, 10000);
	reach(s, PASSIVE);
}

SCENARIO(qpn_can_be_reused_in_timewait, TIMEWAIT, IB | ROCE)
{
	struct scenario *next = another(s);

	next->peer_qpn = s->peer_qpn;
	reach(next, PASSIVE);
}

SCENARIO(keys_include_the_peer_guid, PASSIVE, IB | ROCE)
{
	struct scenario *twin = another(s);

	set_ends(twin, s->port, s->peer2);
	twin->peer_guid ^= BIT_ULL(40);
	twin->peer_id = s->peer_id;
	twin->peer_qpn = s->peer_qpn;
	reach(twin, PASSIVE);
}

SCENARIO(rebooted_peer_ends_its_stale_connection, ESTABLISHED, ALL_LINKS)
{
	struct scenario *again = another(s), *retry = another(s);

	again->peer_qpn = s->peer_qpn;
	peer_sends(again, REQ);
	peer_gets_refusal(again, STALE_CONN);
	peer_gets(s, DREQ);
	state_is(s, DREQ_SENT);

	peer_sends(s, DREP);
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
	retry->peer_qpn = s->peer_qpn;
	reach(retry, PASSIVE);
}

SCENARIO(stale_req_leaves_an_unfinished_connection, REQ_RCVD | REP_SENT | REP_RCVD, IB | ROCE)
{
	struct scenario *again = another(s);

	again->peer_qpn = s->peer_qpn;
	/* Staleness comes before the listener. */
	peer_sends(again, REQ, { SERVICE_ID, 1 });
	peer_gets_refusal(again, STALE_CONN);
	proceed(s, in(s, REP_RCVD) ? ACTIVE : PASSIVE);
}

SCENARIO(req_for_no_listener_is_rejected, IDLE, ALL_LINKS)
{
	peer_sends(s, REQ, { SERVICE_ID, 1 }, { WIRE_PKEY, FABRIC_PKEY_FULL }, { PORT, s->port2 });
	peer_gets_refusal(s, INVALID_SERVICE_ID, { WIRE_PKEY, FABRIC_PKEY_FULL },
			  { PORT, s->port2 });
}

SCENARIO(req_refused_for_no_listener_works_once_there_is_one, IDLE, IB | ROCE)
{
	s->service = be64_to_cpu(fresh_service_id());
	peer_sends(s, REQ);
	peer_gets_refusal(s, INVALID_SERVICE_ID);
	s->listener = endpoint_listen(s->test, s->device, cpu_to_be64(s->service));
	reach(s, REQ_RCVD);
}

SCENARIO(refusal_and_the_vendor_id, IDLE, IB)
{
	peer_sends(s, REQ, { SERVICE_ID, 1 }, { VENDOR, 0xabcdef });
	peer_gets_refusal(s, INVALID_SERVICE_ID, { LOCAL_ID, differs(s) ? 0 : 0xabcdef });
}

static void refuses_the_path(struct scenario *s)
{
	union ib_gid gid;

	ok(s, rdma_query_gid(s->device, 1, 0, &gid));
	peer_gets_gid_refusal(s, INVALID_GID, gid);
}

SCENARIO(req_in_an_unknown_partition_is_rejected, IDLE, IB | IB_GRH | ROCE)
{
	s = on_new_device(s, NULL);
	peer_sends(s, REQ, { PKEY, 0x8077 });
	refuses_the_path(s);
	remove_device(s);
}

SCENARIO(req_for_an_unknown_gid_is_rejected, IDLE, IB)
{
	s = on_new_device(s, NULL);
	peer_sends(s, REQ, { PRI_REMOTE_GUID, 0x1234 });
	refuses_the_path(s);
	remove_device(s);
}

SCENARIO(req_with_an_unusable_alternate_is_rejected, IDLE, IB | IB_GRH)
{
	s->req.alternate_path = &s->alternate;
	peer_sends(s, REQ, { ALT_REMOTE_GUID, 0x1234 });
	peer_gets_gid_refusal(s, INVALID_ALT_GID, s->path.sgid);
}

SCENARIO(req_with_an_alternate_is_rejected_on_roce, IDLE, ROCE | ROCE6)
{
	s->req.alternate_path = &s->alternate;
	peer_sends(s, REQ);
	peer_gets_gid_refusal(s, INVALID_ALT_GID, s->path.sgid);
}

SCENARIO(req_with_no_way_back_is_dropped, IDLE, IB_GRH | ROCE)
{
	struct fabric_packet *req = peer_drafts(s, REQ), *sidr_req = peer_drafts(s, SIDR_REQ);

	req->dst.gid.raw[15] ^= 0x10;
	peer_posts(s, req);
	sidr_req->dst.gid.raw[15] ^= 0x10;
	peer_posts(s, sidr_req);
	quiet_for(s, 3000);
	reach(s, PASSIVE);
}

SCENARIO(req_with_a_reserved_transport, IDLE, IB | ROCE)
{
	static const u8 types[][2] = { { 2, 0 }, { 3, 0 }, { 3, 2 } };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(types); i++, s = another(s)) {
		peer_sends(s, REQ, { TRANSPORT, types[i][0] }, { EXTENDED_TRANSPORT, types[i][1] });
		if (differs(s))
			peer_gets_refusal(s, INVALID_TRANSPORT_TYPE);
		else
			check(s, req_event(s)->qp_type, 0);
	}
}

/* A consumer that sets up its own QP has no use for the field. */
SCENARIO(req_with_a_reserved_mtu_is_offered, IDLE, IB | ROCE)
{
	u8 mtu;

	for (mtu = 0; mtu <= 6; mtu += 6, s = another(s)) {
		peer_sends(s, REQ, { MTU, mtu });
		check(s, req_event(s)->primary_path->mtu, mtu);
	}
}

SCENARIO(req_may_leave_out_its_unused_private_data, IDLE, IB | ROCE)
{
	struct fabric_packet *req = peer_drafts(s, REQ);

	memset(req->mad.data + sizeof(req->mad.data) - 90, 0, 90);
	req->len -= 90;
	peer_posts(s, req);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
}

SCENARIO(truncated_req, IDLE, IB | ROCE)
{
	struct fabric_packet *req = peer_drafts(s, REQ);

	/* The private data starts at 164. A RoCE driver may have left a GRH out of the length. */
	req->len = on(s, ROCE) ? 123 : 163;
	if (differs(s)) {
		__dropped(s, "truncated", req);
	} else {
		peer_posts(s, req);
		endpoint_expect(endpoint_request(s->listener), IB_CM_REQ_RECEIVED);
	}
}

SCENARIO(roce_driver_may_leave_the_header_uncounted, IDLE, ROCE)
{
	struct fabric_packet *req = peer_drafts(s, REQ);

	req->header_uncounted = true;
	peer_posts(s, req);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	s->stage = REQ_RCVD;
	proceed(s, PASSIVE);
}
