// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Service ID resolution. */
#include "scenario.h"

#define peer_gets_sidr_refusal(s, status) \
	peer_gets(s, SIDR_REP, { STATUS, status }, { QPN, 0 }, { QKEY, 0 }, { DATA, 0 })

SCENARIO(sidr_rep_ends_the_request, SIDR_REQ_SENT, ALL_LINKS)
{
	struct ib_cm_sidr_rep_event_param *rep;

	check(s, be64_to_cpu(s->id->service_id), s->service);
	ignored(s, SIDR_REP, { REMOTE_ID, s->local_id ^ 0x550000 });
	peer_sends(s, SIDR_REP, { STATUS, IB_SIDR_REDIRECT }, { INFO_LENGTH, 40 }, { INFO, 72 });
	rep = &consumer_gets(s, SIDR_REP_RECEIVED, IDLE)->event.param.sidr_rep_rcvd;
	check(s, rep->status, IB_SIDR_REDIRECT);
	check(s, rep->qpn, s->peer_qpn);
	check(s, rep->qkey, 0x81828384);
	check(s, rep->info_len, 40);
	check_bytes(s, rep->info, some_info, 72);
	ok(s, !!rep->sgid_attr != on(s, WITH_GRH));
	if (rep->sgid_attr)
		check_bytes(s, &rep->sgid_attr->gid, &s->path.sgid, 16);

	ignored(s, SIDR_REP);
	quiet_for(s, 4 * SIDR_INTERVAL);
}

SCENARIO(sidr_req_is_answered_the_way_it_came, IDLE, ALL_LINKS)
{
	struct ib_cm_sidr_req_event_param *req;

	set_ends(s, s->port2, s->peer);
	peer_sends(s, SIDR_REQ, { PKEY, 0x1234 }, { WIRE_PKEY, FABRIC_PKEY_FULL });
	req = &consumer_gets(s, SIDR_REQ_RECEIVED, SIDR_REQ_RCVD)->event.param.sidr_req_rcvd;
	check(s, req->listen_id == s->listener->id, true);
	check(s, be64_to_cpu(req->service_id), s->service);
	check(s, be64_to_cpu(s->id->service_id), s->service);
	check(s, be32_to_cpu(s->id->remote_id), s->peer_id);
	check(s, req->pkey, 0x1234);
	check(s, req->bth_pkey, FABRIC_PKEY_FULL);
	check(s, req->port, 2);
	ok(s, !!req->sgid_attr != on(s, RECEIVES_GRH));
	if (req->sgid_attr)
		check_bytes(s, &req->sgid_attr->gid, &s->path.sgid, 16);

	quiet_for(s, 10000);
	s->sidr_rep.status = IB_SIDR_NO_QP;
	ok(s, ib_send_cm_sidr_rep(s->id, &s->sidr_rep));
	peer_gets(s, SIDR_REP, { STATUS, IB_SIDR_NO_QP }, { WIRE_PKEY, FABRIC_PKEY_FULL });
	state_is(s, IDLE);
}

SCENARIO(sidr_req_uses_the_partition_of_its_path, IDLE, IB | ROCE)
{
	s->path.pkey = cpu_to_be16(FABRIC_PKEY_FULL);
	ok(s, ib_send_cm_sidr_req(s->id, &s->sidr_req));
	peer_gets(s, SIDR_REQ, { PKEY, FABRIC_PKEY_FULL }, { WIRE_PKEY, FABRIC_PKEY_FULL });
}

SCENARIO(sidr_req_for_no_listener_is_unsupported, IDLE, IB | ROCE)
{
	s->service = 1;
	peer_sends(s, SIDR_REQ);
	peer_gets_sidr_refusal(s, IB_SIDR_UNSUPPORTED);
}

SCENARIO(destroy_refuses_the_sidr_req, SIDR_REQ_RCVD, IB | ROCE)
{
	destroy(s);
	peer_gets_sidr_refusal(s, IB_SIDR_REJECT);
}

SCENARIO(duplicate_sidr_req_waits_for_the_consumer, SIDR_REQ_RCVD, IB | ROCE)
{
	ignored_duplicate(s, SIDR_REQ);
}

SCENARIO(duplicate_sidr_req_after_the_answer, SIDR_REQ_RCVD, IB | ROCE)
{
	ok(s, ib_send_cm_sidr_rep(s->id, &s->sidr_rep));
	peer_gets(s, SIDR_REP);
	destroy(s);
	quiet_for(s, 5000);
	peer_sends(s, SIDR_REQ);
	if (differs(s))
		peer_gets(s, SIDR_REP);
	else
		consumer_gets(s, SIDR_REQ_RECEIVED, SIDR_REQ_RCVD);
}

SCENARIO(sidr_request_ids_of_two_hosts_coincide, SIDR_REQ_RCVD, IB | ROCE | IB_ROUTED)
{
	struct scenario *twin = another(s);

	set_ends(twin, s->port, s->peer2);
	twin->peer_id = s->peer_id;
	if (on(s, IB) || differs(s))
		reach(twin, SIDR_REQ_RCVD);
	else
		ignored_duplicate(twin, SIDR_REQ);
}

SCENARIO(sidr_rep_info_and_vendor_id, SIDR_REQ_RCVD, IB)
{
	bool whole = differs(s);

	s->sidr_rep.ece = (struct rdma_ucm_ece) { .vendor_id = 0xabcdef, .attr_mod = 0x11223344 };
	s->sidr_rep.info = some_info;
	s->sidr_rep.info_length = 73;
	refused(s, ib_send_cm_sidr_rep(s->id, &s->sidr_rep), -EINVAL);
	s->sidr_rep.info_length = 72;
	ok(s, ib_send_cm_sidr_rep(s->id, &s->sidr_rep));
	peer_gets(s, SIDR_REP, { INFO, 72 }, { INFO_LENGTH, whole ? 72 : 0 }, { VENDOR_L, 0xef },
		  { VENDOR_H, whole ? 0xabcd : 0xcd }, { ATTR_MOD, 0x11223344 });
}

SCENARIO(sidr_rep_with_too_long_an_info, SIDR_REQ_SENT, IB)
{
	peer_sends(s, SIDR_REP, { INFO_LENGTH, 255 });
	check(s, consumer_gets(s, SIDR_REP_RECEIVED, IDLE)->event.param.sidr_rep_rcvd.info_len,
	      differs(s) ? 72 : 255);
}

SCENARIO(sidr_req_without_a_timeout_is_sent_once, IDLE, IB | ROCE)
{
	s->sidr_req.timeout_ms = 0;
	reach(s, SIDR_REQ_SENT);
	quiet_for(s, 20000);
	peer_sends(s, SIDR_REP);
	consumer_gets(s, SIDR_REP_RECEIVED, IDLE);
}

SCENARIO(dreq_for_a_sidr_request, SIDR_REQ_RCVD, IB)
{
	peer_sends(s, DREQ);
	if (!differs(s))
		peer_gets(s, DREP);
	state_is(s, SIDR_REQ_RCVD);
}

SCENARIO(sidr_rep_for_a_connection_is_ignored, ACTIVE | REP_SENT | SIDR_REQ_RCVD, IB)
{
	ignored(s, SIDR_REP);
}
