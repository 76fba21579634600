// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each message is sent with a different value in every field and compared,
 * all 256 bytes, with bytes written out here. The event at the other end then
 * shows what the decoder makes of those bytes.
 */
#include "rig.h"

#define BODY_SIZE (MAD_SIZE - MAD_BODY)

#define BE24(x) (u8)((x) >> 16), (u8)((x) >> 8), (u8)(x)
#define BE32(x) (u8)((x) >> 24), BE24(x)
#define COMM_ID(ep) BE32(be32_to_cpu((ep)->id->local_id))
#define SERVICE_ID(pair) BE32(be64_to_cpu((pair)->req.service_id) >> 32), \
			 BE32(be64_to_cpu((pair)->req.service_id))
#define GUID(last) 0x00, 0x11, 0x22, 0xff, 0xfe, 0x33, 0x44, last
#define IPV4_GID(a, b, c, d) 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, a, b, c, d

/* No two bytes alike and none zero, for private data and information fields. */
static u8 pattern[255];
#define INFO (pattern + 100)

static struct pair *layout_pair(struct kunit *test)
{
	int i;

	for (i = 0; i < sizeof(pattern); i++)
		pattern[i] = 255 - i;
	return rig_pair(test);
}

/* Private data fills @body from @data_offset. */
static struct packet *expect_bytes(struct kunit *test, u16 attribute, u32 modifier,
				   u8 *body, size_t data_offset)
{
	struct packet *packet = wire_expect(cpu_to_be16(attribute));
	u8 header[MAD_BODY] = { 0x01, 0x07, 0x02, 0x03, [17] = attribute, [20] = BE32(modifier) };

	memcpy(header + 8, &packet->hdr.tid, sizeof(packet->hdr.tid));
	memcpy(body + data_offset, pattern, BODY_SIZE - data_offset);
	KUNIT_EXPECT_MEMEQ(test, packet->mad, header, MAD_BODY);
	KUNIT_EXPECT_MEMEQ(test, packet->mad + MAD_BODY, body, BODY_SIZE);
	KUNIT_EXPECT_EQ(test, packet->destination_qpn, 1);
	return packet;
}

static void expect_tid_of(struct kunit *test, const struct packet *answer, __be16 attr_id)
{
	KUNIT_EXPECT_EQ(test, be64_to_cpu(answer->hdr.tid), be64_to_cpu(wire_last(attr_id)->hdr.tid));
}

static struct ib_cm_event *expect_event(struct endpoint *ep, enum ib_cm_event_type type,
					size_t data_size)
{
	struct record *record = endpoint_expect(ep, type);

	KUNIT_EXPECT_MEMEQ(ep->test, record->private_data, pattern, data_size);
	return &record->event;
}

static void vary_path(struct sa_path_rec *path)
{
	path->flow_label = cpu_to_be32(0xabcde);
	path->rate = 0x15;
	path->traffic_class = 0x68;
	path->hop_limit = 0x21;
	path->sl = 0x5;
	path->packet_life_time = 20;
}

static void expect_varied_path(struct kunit *test, const struct sa_path_rec *path,
			       enum network network)
{
	union ib_gid own = rig_gid(SERVER, network), peer = rig_gid(CLIENT, network);

	KUNIT_EXPECT_EQ(test, path->rec_type, SA_PATH_REC_TYPE_ROCE_V2);
	KUNIT_EXPECT_MEMEQ(test, &path->sgid, &own, sizeof(own));
	KUNIT_EXPECT_MEMEQ(test, &path->dgid, &peer, sizeof(peer));
	KUNIT_EXPECT_EQ(test, be32_to_cpu(path->flow_label), 0xabcde);
	KUNIT_EXPECT_EQ(test, path->rate, 0x15);
	KUNIT_EXPECT_EQ(test, path->traffic_class, 0x68);
	KUNIT_EXPECT_EQ(test, path->sl, 0x5);
	KUNIT_EXPECT_EQ(test, path->packet_life_time, 20);
	KUNIT_EXPECT_EQ(test, path->mtu, IB_MTU_1024);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(path->pkey), 0xffff);
	KUNIT_EXPECT_EQ(test, path->reversible, 1);
}

static const struct transport {
	const char *name;
	enum ib_qp_type sent, received;
	/* The REQ's bytes that depend on the transport. */
	u8 byte35, byte43, byte47, byte50, byte51;
} transports[] = {
	{ "RC", IB_QPT_RC, IB_QPT_RC, 0x0d, 0xb9, 0xb5, 0x36, 0xb8 },
	{ "UC", IB_QPT_UC, IB_QPT_UC, 0x0d, 0xbb, 0xb5, 0x36, 0xb8 },
	{ "XRC", IB_QPT_XRC_INI, IB_QPT_XRC_TGT, 0x00, 0xbf, 0xb0, 0x30, 0xb1 },
};

KUNIT_ARRAY_PARAM_DESC(transport, transports, name);

static void expect_req_event(struct pair *pair, const struct transport *transport)
{
	const struct ib_cm_req_event_param *req = &pair->request->event.param.req_rcvd;
	bool xrc = transport->sent == IB_QPT_XRC_INI;
	struct kunit *test = pair->test;

	KUNIT_EXPECT_MEMEQ(test, pair->request->private_data, pattern, 92);
	KUNIT_EXPECT_PTR_EQ(test, req->listen_id, pair->listener->id);
	KUNIT_EXPECT_EQ(test, req->port, 1);
	KUNIT_EXPECT_EQ(test, req->bth_pkey, 0xffff);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(req->remote_ca_guid), 0x001122fffe33440aULL);
	KUNIT_EXPECT_EQ(test, req->remote_qpn, pair->req.qp_num);
	KUNIT_EXPECT_EQ(test, req->qp_type, transport->received);
	KUNIT_EXPECT_EQ(test, req->starting_psn, 0xd1d2d3);
	KUNIT_EXPECT_EQ(test, req->responder_resources, 0x0e);
	KUNIT_EXPECT_EQ(test, req->initiator_depth, xrc ? 0 : 0x0d);
	KUNIT_EXPECT_EQ(test, (u8)req->local_cm_response_timeout, 23);
	KUNIT_EXPECT_EQ(test, (u8)req->remote_cm_response_timeout, 22);
	KUNIT_EXPECT_EQ(test, (u8)req->flow_control, 1);
	KUNIT_EXPECT_EQ(test, (u8)req->retry_count, xrc ? 0 : 5);
	KUNIT_EXPECT_EQ(test, (u8)req->rnr_retry_count, xrc ? 0 : 6);
	KUNIT_EXPECT_EQ(test, (u8)req->srq, !xrc);
	KUNIT_EXPECT_EQ(test, req->ece.vendor_id, 0xa1a2a3);
	KUNIT_EXPECT_EQ(test, req->ece.attr_mod, 0xb1b2b3b4);
	KUNIT_EXPECT_NULL(test, req->alternate_path);
	KUNIT_EXPECT_TRUE(test, req->primary_path->service_id == pair->req.service_id);
	expect_varied_path(test, req->primary_path, VIA_IPV4);
	KUNIT_ASSERT_NOT_NULL(test, req->ppath_sgid_attr);
	KUNIT_EXPECT_EQ(test, req->ppath_sgid_attr->index, rig_gid_attr(test, SERVER, VIA_IPV4)->index);
}

static void layout_req(struct kunit *test)
{
	const struct transport *transport = test->param_value;
	struct pair *pair = layout_pair(test);
	struct ib_cm_req_param *req = &pair->req;

	vary_path(&pair->path);
	req->qp_type = transport->sent;
	req->starting_psn = 0xd1d2d3;
	req->responder_resources = 0x0d;
	req->initiator_depth = 0x0e;
	req->remote_cm_response_timeout = 23;
	req->local_cm_response_timeout = 22;
	req->flow_control = 1;
	req->retry_count = 5;
	req->rnr_retry_count = 6;
	req->max_cm_retries = 11;
	req->srq = 1;
	req->ece = (struct rdma_ucm_ece){ .vendor_id = 0xa1a2a3, .attr_mod = 0xb1b2b3b4 };
	req->private_data = pattern;
	req->private_data_len = 92;
	pair_send_req(pair);

	expect_bytes(test, 0x10, 0xb1b2b3b4, (u8 [BODY_SIZE]) {
		[0] = COMM_ID(pair->active), 0x00, 0xa1, 0xa2, 0xa3,
		[8] = SERVICE_ID(pair), GUID(0x0a),
		[32] = BE24(req->qp_num), transport->byte35,
		[39] = 0x0e,
		[43] = transport->byte43, 0xd1, 0xd2, 0xd3, transport->byte47,
		[48] = 0xff, 0xff, transport->byte50, transport->byte51,
		[52] = 0xff, 0xff, 0xff, 0xff,
		[56] = IPV4_GID(192, 0, 2, 1), IPV4_GID(192, 0, 2, 2),
		[88] = 0xab, 0xcd, 0xe0, 0x15, 0x68, 0x21, 0x50, 0xa8,
	}, 140);
	expect_req_event(pair, transport);
}

static void layout_rep(struct kunit *test)
{
	const struct transport *transport = test->param_value;
	bool xrc = transport->sent == IB_QPT_XRC_INI;
	const struct ib_cm_rep_event_param *rep;
	struct pair *pair = layout_pair(test);
	u32 qpn = pair->rep.qp_num;
	struct packet *packet;

	pair->req.qp_type = transport->sent;
	rig_reach(pair, IB_CM_REQ_RCVD);
	assert_ok(test, ib_send_cm_rep(pair->passive->id, &(struct ib_cm_rep_param){
		.qp_num = qpn,
		.starting_psn = 0xe1e2e3,
		.responder_resources = 0x0b,
		.initiator_depth = 0x0c,
		.failover_accepted = 2,
		.flow_control = 1,
		.rnr_retry_count = 5,
		.ece = { .vendor_id = 0xa1a2a3, .attr_mod = 0xb1b2b3b4 },
		.private_data = pattern,
		.private_data_len = 196,
	}));

	packet = expect_bytes(test, 0x13, 0xb1b2b3b4, (u8 [BODY_SIZE]) {
		[0] = COMM_ID(pair->passive), COMM_ID(pair->active),
		[12] = BE24(xrc ? 0 : qpn), 0xa1, BE24(xrc ? qpn : 0), 0xa2,
		[20] = 0xe1, 0xe2, 0xe3, 0xa3,
		[24] = 0x0b, xrc ? 0x00 : 0x0c, xrc ? 0x7c : 0x7d, xrc ? 0xb0 : 0xa0,
		[28] = GUID(0x0b),
	}, 36);
	expect_tid_of(test, packet, CM_REQ_ATTR_ID);

	rep = &expect_event(pair->active, IB_CM_REP_RECEIVED, 196)->param.rep_rcvd;
	KUNIT_EXPECT_EQ(test, be64_to_cpu(rep->remote_ca_guid), 0x001122fffe33440bULL);
	KUNIT_EXPECT_EQ(test, rep->remote_qpn, qpn);
	KUNIT_EXPECT_EQ(test, rep->starting_psn, 0xe1e2e3);
	KUNIT_EXPECT_EQ(test, rep->responder_resources, xrc ? 0 : 0x0c);
	KUNIT_EXPECT_EQ(test, rep->initiator_depth, 0x0b);
	KUNIT_EXPECT_EQ(test, (u8)rep->target_ack_delay, 15);
	KUNIT_EXPECT_EQ(test, (u8)rep->failover_accepted, 2);
	KUNIT_EXPECT_EQ(test, (u8)rep->flow_control, !xrc);
	KUNIT_EXPECT_EQ(test, (u8)rep->rnr_retry_count, 5);
	KUNIT_EXPECT_EQ(test, (u8)rep->srq, xrc);
	KUNIT_EXPECT_EQ(test, rep->ece.vendor_id, 0xa1a2a3);
	KUNIT_EXPECT_EQ(test, rep->ece.attr_mod, 0xb1b2b3b4);
}

static void layout_mra(struct kunit *test)
{
	struct pair *pair = layout_pair(test);
	struct ib_cm_event *event;
	struct packet *packet;

	assert_ok(test, ib_send_cm_mra(rig_reach(pair, IB_CM_REP_RCVD)->id, 0x15, pattern, 222));
	packet = expect_bytes(test, 0x11, 0, (u8 [BODY_SIZE]) {
		COMM_ID(pair->active), COMM_ID(pair->passive), 0x40, 0xa8,
	}, 10);
	expect_tid_of(test, packet, CM_REQ_ATTR_ID);
	event = expect_event(pair->passive, IB_CM_MRA_RECEIVED, 222);
	KUNIT_EXPECT_EQ(test, event->param.mra_rcvd.service_timeout, 0x15);
}

static void layout_rej(struct kunit *test)
{
	const struct ib_cm_rej_event_param *rej;
	struct pair *pair = layout_pair(test);
	struct ib_cm_id *id = rig_reach(pair, IB_CM_REP_RCVD)->id;
	u8 body[BODY_SIZE] = {
		COMM_ID(pair->active), COMM_ID(pair->passive), 0x40, 0x90, 0x12, 0x34,
	};

	assert_ok(test, ib_send_cm_rej(id, 0x1234, INFO, 72, pattern, 148));
	memcpy(body + 12, INFO, 72);
	expect_tid_of(test, expect_bytes(test, 0x12, 0, body, 84), CM_REQ_ATTR_ID);

	rej = &expect_event(pair->passive, IB_CM_REJ_RECEIVED, 148)->param.rej_rcvd;
	KUNIT_EXPECT_EQ(test, rej->reason, 0x1234);
	KUNIT_EXPECT_EQ(test, rej->ari_length, 72);
	KUNIT_EXPECT_MEMEQ(test, rej->ari, INFO, 72);
}

static void layout_rtu(struct kunit *test)
{
	struct pair *pair = layout_pair(test);
	struct packet *packet;

	assert_ok(test, ib_send_cm_rtu(rig_reach(pair, IB_CM_REP_RCVD)->id, pattern, 224));
	packet = expect_bytes(test, 0x14, 0, (u8 [BODY_SIZE]) {
		COMM_ID(pair->active), COMM_ID(pair->passive),
	}, 8);
	expect_tid_of(test, packet, CM_REQ_ATTR_ID);
	expect_event(pair->passive, IB_CM_RTU_RECEIVED, 224);
}

static void layout_dreq_and_drep(struct kunit *test)
{
	struct pair *pair = layout_pair(test);
	struct packet *packet;

	rig_reach(pair, IB_CM_ESTABLISHED);
	assert_ok(test, ib_send_cm_dreq(pair->passive->id, pattern, 220));
	expect_bytes(test, 0x15, 0, (u8 [BODY_SIZE]) {
		COMM_ID(pair->passive), COMM_ID(pair->active), BE24(pair->req.qp_num),
	}, 12);
	expect_event(pair->active, IB_CM_DREQ_RECEIVED, 220);

	assert_ok(test, ib_send_cm_drep(pair->active->id, pattern, 224));
	packet = expect_bytes(test, 0x16, 0, (u8 [BODY_SIZE]) {
		COMM_ID(pair->active), COMM_ID(pair->passive),
	}, 8);
	expect_tid_of(test, packet, CM_DREQ_ATTR_ID);
	expect_event(pair->passive, IB_CM_DREP_RECEIVED, 224);
}

static void layout_lap_and_apr(struct kunit *test)
{
	struct sa_path_rec path = rig_path(CLIENT, VIA_ALTERNATE);
	const struct ib_cm_apr_event_param *apr;
	struct pair *pair = layout_pair(test);
	struct ib_cm_id *id = rig_reach(pair, IB_CM_ESTABLISHED)->id;
	u8 apr_body[BODY_SIZE] = { COMM_ID(pair->passive), COMM_ID(pair->active), 0x48, 0x0d };
	struct ib_cm_event *event;

	pair->passive->hook = defer_lap;
	vary_path(&path);
	assert_ok(test, ib_send_cm_lap(id, &path, pattern, 168));
	expect_bytes(test, 0x19, 0, (u8 [BODY_SIZE]) {
		[0] = COMM_ID(pair->active), COMM_ID(pair->passive),
		[12] = BE24(pair->rep.qp_num), 0xb8,
		[24] = IPV4_GID(198, 51, 100, 1), IPV4_GID(198, 51, 100, 2),
		[56] = 0xab, 0xcd, 0xe0, 0x68, 0x21, 0x15, 0x50, 0xa8,
	}, 64);
	event = expect_event(pair->passive, IB_CM_LAP_RECEIVED, 168);
	expect_varied_path(test, event->param.lap_rcvd.alternate_path, VIA_ALTERNATE);

	assert_ok(test, ib_send_cm_apr(pair->passive->id, IB_CM_APR_INVALID_SL, INFO, 72,
				       pattern, 148));
	memcpy(apr_body + 12, INFO, 72);
	expect_tid_of(test, expect_bytes(test, 0x1a, 0, apr_body, 84), CM_LAP_ATTR_ID);

	apr = &expect_event(pair->active, IB_CM_APR_RECEIVED, 148)->param.apr_rcvd;
	KUNIT_EXPECT_EQ(test, apr->ap_status, IB_CM_APR_INVALID_SL);
	KUNIT_EXPECT_EQ(test, apr->info_len, 72);
	KUNIT_EXPECT_MEMEQ(test, apr->apr_info, INFO, 72);
}

static void layout_sidr_req(struct kunit *test)
{
	struct pair *pair = layout_pair(test);
	struct ib_cm_sidr_req_param param = pair_sidr_req(pair);
	const struct ib_cm_sidr_req_event_param *req;
	struct ib_cm_event *event;

	param.private_data = pattern;
	param.private_data_len = 216;
	assert_ok(test, ib_send_cm_sidr_req(pair->active->id, &param));
	expect_bytes(test, 0x17, 0, (u8 [BODY_SIZE]) {
		COMM_ID(pair->active), 0xff, 0xff, 0x00, 0x00, SERVICE_ID(pair),
	}, 16);

	event = expect_event(endpoint_request(pair->listener), IB_CM_SIDR_REQ_RECEIVED, 216);
	req = &event->param.sidr_req_rcvd;
	KUNIT_EXPECT_PTR_EQ(test, req->listen_id, pair->listener->id);
	KUNIT_EXPECT_TRUE(test, req->service_id == param.service_id);
	KUNIT_EXPECT_EQ(test, req->pkey, 0xffff);
	KUNIT_EXPECT_EQ(test, req->bth_pkey, 0xffff);
	KUNIT_EXPECT_EQ(test, req->port, 1);
	KUNIT_ASSERT_NOT_NULL(test, req->sgid_attr);
	KUNIT_EXPECT_MEMEQ(test, &req->sgid_attr->gid, &pair->path.dgid, sizeof(union ib_gid));
}

static void layout_sidr_rep(struct kunit *test)
{
	const struct ib_cm_sidr_rep_event_param *rep;
	struct pair *pair = layout_pair(test);
	struct ib_cm_id *id = rig_reach(pair, IB_CM_SIDR_REQ_RCVD)->id;
	u8 body[BODY_SIZE] = {
		[0] = COMM_ID(pair->active), 0x04, 0x48, 0xa1, 0xa2,
		[8] = 0xc1, 0xc2, 0xc3, 0xa3, SERVICE_ID(pair),
		[20] = 0xf1, 0xf2, 0xf3, 0xf4,
	};

	assert_ok(test, ib_send_cm_sidr_rep(id, &(struct ib_cm_sidr_rep_param){
		.qp_num = 0xc1c2c3,
		.qkey = 0xf1f2f3f4,
		.status = IB_SIDR_REDIRECT,
		.info = INFO,
		.info_length = 72,
		.ece = { .vendor_id = 0xa1a2a3, .attr_mod = 0xb1b2b3b4 },
		.private_data = pattern,
		.private_data_len = 136,
	}));
	memcpy(body + 24, INFO, 72);
	expect_tid_of(test, expect_bytes(test, 0x18, 0xb1b2b3b4, body, 96), CM_SIDR_REQ_ATTR_ID);

	rep = &expect_event(pair->active, IB_CM_SIDR_REP_RECEIVED, 136)->param.sidr_rep_rcvd;
	KUNIT_EXPECT_EQ(test, rep->status, IB_SIDR_REDIRECT);
	KUNIT_EXPECT_EQ(test, rep->qpn, 0xc1c2c3);
	KUNIT_EXPECT_EQ(test, rep->qkey, 0xf1f2f3f4);
	KUNIT_EXPECT_EQ(test, rep->info_len, 72);
	KUNIT_EXPECT_MEMEQ(test, rep->info, INFO, 72);
	KUNIT_ASSERT_NOT_NULL(test, rep->sgid_attr);
	KUNIT_EXPECT_MEMEQ(test, &rep->sgid_attr->gid, &pair->path.sgid, sizeof(union ib_gid));
}

static void short_private_data_is_padded_with_zeros(struct kunit *test)
{
	struct pair *pair = layout_pair(test);
	u8 expected[224] = { 255, 254, 253 };

	assert_ok(test, ib_send_cm_rtu(rig_reach(pair, IB_CM_REP_RCVD)->id, pattern, 3));
	KUNIT_EXPECT_MEMEQ(test, wire_expect(CM_RTU_ATTR_ID)->mad + MAD_BODY + 8, expected, 224);

	/* A length means nothing without data. */
	assert_ok(test, ib_send_cm_dreq(pair->active->id, NULL, 255));
	KUNIT_EXPECT_NULL(test, memchr_inv(wire_expect(CM_DREQ_ATTR_ID)->mad + MAD_BODY + 12, 0, 220));
}

static struct kunit_case layout_cases[] = {
	KUNIT_CASE_PARAM(layout_req, transport_gen_params),
	KUNIT_CASE_PARAM(layout_rep, transport_gen_params),
	KUNIT_CASE(layout_mra),
	KUNIT_CASE(layout_rej),
	KUNIT_CASE(layout_rtu),
	KUNIT_CASE(layout_dreq_and_drep),
	KUNIT_CASE(layout_lap_and_apr),
	KUNIT_CASE(layout_sidr_req),
	KUNIT_CASE(layout_sidr_rep),
	KUNIT_CASE(short_private_data_is_padded_with_zeros),
	{}
};

RIG_SUITE(layout);
