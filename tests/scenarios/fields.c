// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* From arguments to the wire, and from the wire to events. */
#include "scenario.h"

SCENARIO(req_parameters_are_cut_to_their_fields, IDLE, IB)
{
	s->req.qp_num |= 0xff000000;
	s->req.starting_psn |= 0xff000000;
	s->req.local_cm_response_timeout |= 0xe0;
	s->req.flow_control = 0xfe;
	s->req.retry_count |= 0xf8;
	s->req.rnr_retry_count |= 0xf8;
	s->req.max_cm_retries |= 0xf0;
	s->req.srq = 1;
	s->req.ece = (struct rdma_ucm_ece) { .vendor_id = 0xffabcdef, .attr_mod = 0x11223344 };
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { FLOW_CONTROL, 0 }, { SRQ, 1 }, { VENDOR, 0xabcdef },
		  { ATTR_MOD, 0x11223344 });
}

SCENARIO(req_for_uc, IDLE, IB | ROCE)
{
	s->req.qp_type = IB_QPT_UC;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { TRANSPORT, 1 });
}

SCENARIO(xrc_initiator_connects, IDLE, IB | ROCE)
{
	s->req.qp_type = IB_QPT_XRC_INI;
	s->req.srq = 1;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { TRANSPORT, 3 }, { EXTENDED_TRANSPORT, 1 }, { RESPONDER_RESOURCES, 0 },
		  { RETRY_COUNT, 0 }, { RNR_RETRY, 0 });
	peer_sends(s, REP, { QPN, 7 }, { EECN, s->peer_qpn });
	check(s, rep_event(s)->remote_qpn, s->peer_qpn);
	s->stage = REP_RCVD;
	proceed(s, DREQ_SENT);
}

SCENARIO(xrc_target_accepts, IDLE, IB | ROCE)
{
	peer_sends(s, REQ, { TRANSPORT, 3 }, { EXTENDED_TRANSPORT, 1 });
	check(s, req_event(s)->qp_type, IB_QPT_XRC_TGT);
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	peer_gets(s, REP, { QPN, 0 }, { EECN, s->qpn }, { INITIATOR_DEPTH, 0 }, { FLOW_CONTROL, 0 },
		  { SRQ, 1 });
	s->stage = REP_SENT;
	proceed(s, DREQ_RCVD);
}

SCENARIO(rep_carries_srq_and_ece, REQ_RCVD, IB | ROCE)
{
	s->rep.srq = 1;
	s->rep.flow_control = 0;
	s->rep.failover_accepted = 2;
	s->rep.ece = (struct rdma_ucm_ece) { .vendor_id = 0xabcdef, .attr_mod = 0x11223344 };
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	peer_gets(s, REP, { SRQ, 1 }, { FLOW_CONTROL, 0 }, { FAILOVER, 2 }, { VENDOR_H, 0xab },
		  { VENDOR_M, 0xcd }, { VENDOR_L, 0xef }, { ATTR_MOD, 0x11223344 });
}

/* Stock does the same with a backtrace, which would fail the run. */
SCENARIO(rep_qpn_is_cut_without_a_backtrace, REQ_RCVD, IB | OURS)
{
	s->rep.qp_num |= 0xff000000;
	proceed(s, DREQ_RCVD);
}

SCENARIO(mra_carries_five_bits_of_timeout, REQ_RCVD | REP_RCVD, IB)
{
	ok(s, ib_send_cm_mra(s->id, 0x60 | 21, NULL, 0));
	peer_gets(s, MRA, { ABOUT, in(s, REQ_RCVD) ? OF_REQ : OF_REP }, { SERVICE_TIMEOUT, 21 },
		  { DATA, 0 });
}

SCENARIO(req_event_has_every_field, IDLE, ALL_LINKS)
{
	struct ib_cm_req_event_param *req;

	peer_sends(s, REQ, { VENDOR, 0xabcdef }, { ATTR_MOD, 0x11223344 });
	req = req_event(s);
	check(s, req->listen_id == s->listener->id, true);
	check(s, req->bth_pkey, FABRIC_PKEY_DEFAULT);
	check(s, req->port, 1);
	check(s, req->alternate_path == NULL, true);
	check(s, be64_to_cpu(req->remote_ca_guid), s->peer_guid);
	check(s, req->remote_qkey, 0x41424344);
	check(s, req->remote_qpn, s->peer_qpn);
	check(s, req->qp_type, IB_QPT_RC);
	check(s, req->starting_psn, 0x515253);
	check(s, req->responder_resources, 8);
	check(s, req->initiator_depth, 9);
	check(s, req->local_cm_response_timeout, 20);
	check(s, req->remote_cm_response_timeout, 19);
	check(s, req->flow_control, 1);
	check(s, req->retry_count, 3);
	check(s, req->rnr_retry_count, 1);
	check(s, req->srq, 0);
	check(s, req->ece.vendor_id, 0xabcdef);
	check(s, req->ece.attr_mod, 0x11223344);
	ok(s, !!req->ppath_sgid_attr != on(s, RECEIVES_GRH));
	if (req->ppath_sgid_attr)
		check_bytes(s, &req->ppath_sgid_attr->gid, &s->path.sgid, 16);

	s = another(s);
	peer_sends(s, REQ, { TRANSPORT, 1 }, { SRQ, 1 }, { FLOW_CONTROL, 0 });
	req = req_event(s);
	check(s, req->qp_type, IB_QPT_UC);
	check(s, req->srq, 1);
	check(s, req->flow_control, 0);
}

SCENARIO(rep_event_has_every_field, REQ_SENT, IB | ROCE)
{
	struct ib_cm_rep_event_param *rep;

	peer_sends(s, REP, { FAILOVER, 2 }, { VENDOR_H, 0xab }, { VENDOR_M, 0xcd },
		   { VENDOR_L, 0xef }, { ATTR_MOD, 0x11223344 }, { EECN, 7 });
	rep = rep_event(s);
	check(s, be64_to_cpu(rep->remote_ca_guid), s->peer_guid);
	check(s, rep->remote_qkey, 0x61626364);
	check(s, rep->remote_qpn, s->peer_qpn);
	check(s, rep->starting_psn, 0x717273);
	check(s, rep->responder_resources, 10);
	check(s, rep->initiator_depth, 11);
	check(s, rep->target_ack_delay, 14);
	check(s, rep->failover_accepted, 2);
	check(s, rep->flow_control, 1);
	check(s, rep->rnr_retry_count, 2);
	check(s, rep->srq, 0);
	check(s, rep->ece.vendor_id, 0xabcdef);
	check(s, rep->ece.attr_mod, 0x11223344);

	s = another(s);
	reach(s, REQ_SENT);
	peer_sends(s, REP, { SRQ, 1 }, { FLOW_CONTROL, 0 });
	rep = rep_event(s);
	check(s, rep->srq, 1);
	check(s, rep->flow_control, 0);
}

SCENARIO(mra_event_has_the_timeout, REQ_SENT | REP_SENT, IB)
{
	peer_sends(s, MRA, { ABOUT, about(s) }, { SERVICE_TIMEOUT, 23 });
	check(s, endpoint_expect(s->ep, IB_CM_MRA_RECEIVED)->event.param.mra_rcvd.service_timeout,
	      23);
}

SCENARIO(requests_of_two_ids_have_different_tids, REQ_SENT, IB)
{
	struct scenario *second = another(s), *sidr = another(s);

	reach(second, REQ_SENT);
	reach(sidr, SIDR_REQ_SENT);
	check(s, s->tid[REQ] == second->tid[REQ], false);
	check(s, s->tid[REQ] == sidr->tid[SIDR_REQ], false);
	check(s, s->tid[REQ] >> 32, second->tid[REQ] >> 32);
	check(s, s->tid[REQ] >> 32, sidr->tid[SIDR_REQ] >> 32);
}

SCENARIO(req_and_dreq_of_one_id_share_a_tid, DREQ_SENT, IB)
{
	check(s, s->tid[DREQ], s->tid[REQ]);
}

SCENARIO(comm_ids_and_their_order, IDLE, IB)
{
	u32 first = be32_to_cpu(s->id->local_id), changed = 0;
	unsigned int i;

	for (i = 0; i < 64; i++) {
		u32 id = be32_to_cpu(another(s)->id->local_id);

		check(s, id == first, false);
		changed |= id ^ first;
	}
	/* Among random IDs, the chance that some bit never changes is 2^-59. */
	check(s, changed == U32_MAX, differs(s));
}
