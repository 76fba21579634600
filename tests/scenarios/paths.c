// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Paths: how they are written, how they are shown, and where packets go. */
#include <net/addrconf.h>
#include <rdma/ib_cache.h>

#include "scenario.h"

#define PERMISSIVE 0xffff

SCENARIO(primary_path_is_shown_from_our_end, IDLE, ALL_LINKS)
{
	struct sa_path_rec *expected = shown_path(s, s->port, s->peer);

	/* That of the way back, not the REQ's. */
	expected->hop_limit = on(s, ANY_ROCE) ? 64 : on(s, RECEIVES_GRH) ? 255 : 0;
	if (on(s, IB_ROUTED))
		sa_path_set_slid(expected, 0);
	peer_sends(s, REQ, { PRI_HOP_LIMIT, 9 });
	check_path(s, req_event(s)->primary_path, expected);
}

SCENARIO(alternate_path_is_shown_from_our_end, IDLE, IB | IB_GRH | OPA)
{
	struct sa_path_rec *expected = shown_path(s, s->port2, s->peer2);

	if (on(s, OPA))
		expected->sgid = s->path.sgid;
	s->req.alternate_path = &s->alternate;
	peer_sends(s, REQ);
	check_path(s, req_event(s)->alternate_path, expected);
}

SCENARIO(req_carries_the_alternate_path, IDLE, ANY_IB)
{
	s->req.alternate_path = &s->alternate;
	reach(s, ACTIVE);
}

SCENARIO(alternate_path_needs_a_local_lid, IDLE, IB)
{
	s->req.alternate_path = &s->alternate;
	peer_sends(s, REQ, { ALT_LOCAL_LID, 0 });
	check(s, req_event(s)->alternate_path == NULL, true);
}

SCENARIO(packet_life_time_is_not_negative, IDLE, IB)
{
	struct ib_cm_req_event_param *req;

	s->req.alternate_path = &s->alternate;
	peer_sends(s, REQ, { PRI_ACK_TIMEOUT, 0 }, { ALT_ACK_TIMEOUT, 0 });
	req = req_event(s);
	check(s, req->primary_path->packet_life_time, 0);
	check(s, req->alternate_path->packet_life_time, 0);
	check(s, qp_attr(s, RTS)->attr.timeout, 1);
	check(s, qp_attr(s, RTR)->attr.alt_timeout, 1);
}

SCENARIO(permissive_lids_come_from_the_packet, IDLE, IB_ROUTED)
{
	struct ib_cm_req_event_param *req;
	struct fabric_packet *packet, *rep;

	s->req.alternate_path = &s->alternate;
	packet = peer_drafts(s, REQ);
	packet->sl = 9;
	packet->dst.lid += 2;
	peer_posts(s, packet);
	req = req_event(s);
	check(s, be16_to_cpu(req->primary_path->ib.dlid), packet->src.lid);
	check(s, be16_to_cpu(req->primary_path->ib.slid), 2);
	check(s, req->primary_path->sl, 9);
	check(s, be16_to_cpu(req->alternate_path->ib.dlid), packet->src.lid);
	check(s, be16_to_cpu(req->alternate_path->ib.slid), 2);
	check(s, req->alternate_path->sl, 9);

	ok(s, ib_send_cm_rep(s->id, &s->rep));
	rep = peer_expects(s, REP);
	rep->sl = 9;
	rep->src.lid += 2;
	peer_takes(s, rep);
}

SCENARIO(subnet_local_path_is_not_fixed_up, IDLE, IB)
{
	struct fabric_packet *packet = peer_drafts(s, REQ, { PRI_LOCAL_LID, PERMISSIVE },
						   { PRI_REMOTE_LID, PERMISSIVE });
	struct sa_path_rec *path;

	packet->sl = 9;
	peer_posts(s, packet);
	path = req_event(s)->primary_path;
	check(s, be16_to_cpu(path->ib.slid), PERMISSIVE);
	check(s, path->sl, s->path.sl);
	check(s, ah_host(s, &qp_attr(s, RTR)->attr.ah_attr), s->peer);
}

SCENARIO(roce_path_is_not_fixed_up, IDLE, ROCE)
{
	struct fabric_packet *packet = peer_drafts(s, REQ);

	packet->sl = 6;
	peer_posts(s, packet);
	check(s, req_event(s)->primary_path->sl, s->path.sl);
}

SCENARIO(data_lid_of_the_passive_side_is_the_reqs, IDLE, IB | IB_ROUTED)
{
	peer_sends(s, REQ, { PRI_LOCAL_LID, 0x777 });
	check(s, req_event(s)->primary_path->ib.dlid, s->path.ib.dlid);
	check(s, rdma_ah_get_dlid(&qp_attr(s, RTR)->attr.ah_attr), 0x777);
	s->stage = REQ_RCVD;
	proceed(s, PASSIVE);
}

SCENARIO(inbound_and_outbound_paths_give_the_data_lids, IDLE, IB | IB_ROUTED)
{
	struct sa_path_rec inbound = s->path, outbound = s->path;

	sa_path_set_dlid(&inbound, 0x555);
	sa_path_set_dlid(&outbound, 0x666);
	s->req.primary_path_inbound = &inbound;
	s->req.primary_path_outbound = &outbound;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { PRI_LOCAL_LID, on(s, ROUTED) ? 0x555 : be16_to_cpu(s->path.ib.slid) });
	s->stage = REQ_SENT;
	proceed(s, ACTIVE);
	check(s, rdma_ah_get_dlid(&qp_attr(s, RTR)->attr.ah_attr), 0x666);
}

SCENARIO(path_bits_choose_the_source_lid, IDLE, IB)
{
	struct fabric_packet *packet;

	be16_add_cpu(&s->path.ib.slid, 3);
	ok(s, ib_send_cm_req(s->id, &s->req));
	packet = peer_expects(s, REQ);
	packet->src.lid += 3;
	peer_takes(s, packet);

	s = another(s);
	packet = peer_drafts(s, REQ, { SERVICE_ID, 1 });
	packet->dst.lid += 1;
	packet->sl = 9;
	peer_posts(s, packet);
	packet = peer_expects(s, REJ, { LOCAL_ID, 0 }, { REASON, IB_CM_REJ_INVALID_SERVICE_ID });
	packet->src.lid += 1;
	packet->sl = 9;
	peer_takes(s, packet);
}

SCENARIO(one_hop_roce_path_is_subnet_local, IDLE, ROCE)
{
	s->path.hop_limit = 1;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { PRI_SUBNET_LOCAL, 1 }, { PRI_LOCAL_LID, 0 }, { PRI_REMOTE_LID, 0 });
}

SCENARIO(routed_opa_path_has_permissive_lids, IDLE, OPA)
{
	/* With any other GID in the GRH, hfi1 takes a long LID for a multicast one. */
	s->path.dgid = shown_path(s, s->port, s->peer)->dgid;
	s->path.hop_limit = 2;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { PRI_LOCAL_LID, PERMISSIVE }, { PRI_REMOTE_LID, PERMISSIVE });
}

SCENARIO(opa_path_with_short_lids_is_written_as_ib, IDLE, OPA)
{
	const struct fabric_packet *req;

	sa_path_set_slid(&s->path, 0x10);
	sa_path_set_dlid(&s->path, 0xbfff);
	ok(s, ib_send_cm_req(s->id, &s->req));
	req = &peer_waits_for(s, REQ)->packet;
	check(s, wire_get(req, PRI_LOCAL_LID), 0x10);
	check(s, wire_get(req, PRI_REMOTE_LID), 0xbfff);
	check(s, wire_get(req, PRI_LOCAL_GUID), be64_to_cpu(s->path.sgid.global.interface_id));
	check(s, wire_get(req, PRI_REMOTE_GUID), be64_to_cpu(s->path.dgid.global.interface_id));
	destroy(s);
	peer_waits_for(s, REJ);
}

SCENARIO(gid_attribute_chooses_the_port, IDLE, IB)
{
	const struct ib_gid_attr *gid = rdma_get_gid_attr(s->device, 2, 0);
	int err;

	ok(s, PTR_ERR_OR_ZERO(gid));
	s->req.ppath_sgid_attr = gid;
	err = ib_send_cm_req(s->id, &s->req);
	rdma_put_gid_attr(gid);
	ok(s, err);
	peer_gets(s, REQ, { PORT, s->port2 });
}

SCENARIO(link_local_roce_v1_needs_no_neighbour, IDLE, ROCE6)
{
	struct fabric_packet *req = peer_drafts(s, REQ);
	struct sa_path_rec *path;

	ok(s, fabric_set_neighbour(s->device, 1, s->peer, NULL));
	ok(s, rdma_query_gid(s->device, 1, 0, &req->dst.gid));
	req->roce_v1 = true;
	req->src.gid = req->dst.gid;
	addrconf_addr_eui48(&req->src.gid.raw[8], req->src.mac);
	s->path.sgid = req->src.gid;
	s->path.dgid = req->dst.gid;
	wire_put_path(req, PRI_LOCAL_LID, &s->path, 18);
	peer_posts(s, req);
	path = req_event(s)->primary_path;
	check(s, path->hop_limit, 255);
	check_bytes(s, path->roce.dmac, req->src.mac, ETH_ALEN);
}

SCENARIO(packets_have_the_class_and_hop_limit_of_their_path, REQ_SENT | REP_SENT, WITH_GRH)
{
	u8 hop_limit = in(s, REQ_SENT) || on(s, ANY_ROCE) ? s->path.hop_limit : 255;

	check(s, s->last_got.traffic_class, s->path.traffic_class);
	check(s, s->last_got.hop_limit, hop_limit);
}

SCENARIO(connection_uses_the_partition_of_its_path, IDLE, IB | ROCE)
{
	set_ends(s, s->port2, s->peer);
	s->path.pkey = cpu_to_be16(FABRIC_PKEY_FULL);
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { PKEY, FABRIC_PKEY_FULL }, { WIRE_PKEY, FABRIC_PKEY_FULL });
	check(s, qp_attr(s, INIT)->attr.pkey_index, 2);
	check(s, qp_attr(s, INIT)->attr.port_num, 2);
}

SCENARIO(rep_uses_the_partition_named_in_the_req, IDLE, IB | ROCE)
{
	struct ib_cm_req_event_param *req;

	peer_sends(s, REQ, { PKEY, FABRIC_PKEY_FULL }, { WIRE_PKEY, FABRIC_PKEY_LIMITED });
	req = req_event(s);
	check(s, req->bth_pkey, FABRIC_PKEY_LIMITED);
	check(s, be16_to_cpu(req->primary_path->pkey), FABRIC_PKEY_FULL);
	check(s, qp_attr(s, INIT)->attr.pkey_index, 1);
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	peer_gets(s, REP, { WIRE_PKEY, FABRIC_PKEY_FULL });
	peer_sends(s, RTU, { WIRE_PKEY, FABRIC_PKEY_FULL });
	consumer_gets(s, RTU_RECEIVED, ESTABLISHED);
}

SCENARIO(rep_goes_to_the_gid_named_in_the_req, IDLE, IB_GRH)
{
	struct fabric_packet *rep;

	peer_sends(s, REQ, { PRI_LOCAL_GUID, 0x1234 });
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	rep = peer_expects(s, REP);
	rep->dst.gid.global.interface_id = cpu_to_be64(0x1234);
	peer_takes(s, rep);
}

SCENARIO(port_is_that_of_the_gid_in_the_req, IDLE, IB)
{
	set_ends(s, s->port2, s->peer);
	peer_sends(s, REQ, { PORT, fabric_port_host(s->device, 1) });
	check(s, req_event(s)->port, 2);
	s->stage = REQ_RCVD;
	proceed(s, PASSIVE);
}

SCENARIO(second_gid_of_a_port_answers_for_itself, IDLE, IB_GRH)
{
	struct fabric_packet *req = peer_drafts(s, REQ), *rep;

	req->dst.gid.global.interface_id |= cpu_to_be64(FABRIC_SECOND_GID);
	wire_set(req, PRI_REMOTE_GUID, be64_to_cpu(req->dst.gid.global.interface_id));
	peer_posts(s, req);
	check(s, req_event(s)->ppath_sgid_attr->index, 1);
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	rep = peer_expects(s, REP);
	rep->src.gid = req->dst.gid;
	peer_takes(s, rep);
}

SCENARIO(roce_version_is_that_of_the_packet, IDLE, ROCE6)
{
	struct fabric_packet *packet = peer_drafts(s, REQ);
	struct ib_cm_req_event_param *req;

	packet->roce_v1 = true;
	peer_posts(s, packet);
	req = req_event(s);
	check(s, req->primary_path->rec_type, SA_PATH_REC_TYPE_ROCE_V1);
	check(s, req->ppath_sgid_attr->gid_type, IB_GID_TYPE_ROCE);
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	packet = peer_expects(s, REP);
	packet->roce_v1 = true;
	peer_takes(s, packet);
}

SCENARIO(mac_is_the_neighbours_not_the_packets, IDLE, ROCE | ROCE6)
{
	struct fabric_packet *req = peer_drafts(s, REQ);

	req->src.mac[5] ^= 0x40;
	peer_posts(s, req);
	check_bytes(s, req_event(s)->primary_path->roce.dmac, s->path.roce.dmac, ETH_ALEN);
	s->stage = REQ_RCVD;
	proceed(s, PASSIVE);
}

SCENARIO(replies_go_to_qp_1, IDLE, IB | ROCE)
{
	peer_sends(s, REQ, { SERVICE_ID, 1 }, { PEER_QP, 77 });
	peer_gets_refusal(s, INVALID_SERVICE_ID);
	s = another(s);
	peer_sends(s, REQ, { PEER_QP, 77 });
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	s->stage = REQ_RCVD;
	proceed(s, PASSIVE);
}

SCENARIO(path_from_another_device, IDLE, IB)
{
	struct scenario *other = on_new_device(s, NULL);

	set_ends(s, other->port, s->peer);
	if (differs(s)) {
		refused(s, ib_send_cm_req(s->id, &s->req), -EINVAL);
		return;
	}
	reach(s, REQ_SENT);
	destroy(s);
	peer_gets_timeout_rej(s);
}

SCENARIO(req_for_a_gid_of_another_device, IDLE, IB)
{
	struct scenario *other = on_new_device(s, NULL);
	union ib_gid gid = other->path.sgid;

	peer_sends(s, REQ, { PRI_REMOTE_GUID, be64_to_cpu(gid.global.interface_id) });
	if (differs(s)) {
		peer_gets_gid_refusal(s, INVALID_GID, s->path.sgid);
		return;
	}
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	destroy(s);
	peer_gets_refusal(s, CONSUMER_DEFINED, { PORT, other->port });
}

/* Removing the device checks that no GID reference is left. */
SCENARIO(path_from_a_port_without_a_cm_is_refused, IDLE, IB_GRH | ROCE | OURS)
{
	s = on_new_device(s, &(struct fabric_device_config) { .ports_without_cm = BIT(2) });
	set_ends(s, s->port2, s->peer);
	refused(s, ib_send_cm_req(s->id, &s->req), -EINVAL);
	refused(s, ib_send_cm_sidr_req(s->id, &s->sidr_req), -EINVAL);
	remove_device(s);
}
