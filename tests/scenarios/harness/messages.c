// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The usual values: our arguments, the messages that they should make, and the
 * peer's messages. Neighbouring fields differ, so that a swap shows.
 */
#include "run.h"

#define USUAL_SL 3

void usual_path(struct scenario *s, unsigned int from, unsigned int to, struct sa_path_rec *path)
{
	bool alternate = from == s->port2 || to == s->port2;

	fabric_path(s->fabric, from, to, path);
	path->sl = USUAL_SL;
	path->flow_label = cpu_to_be32(alternate ? 0xabcde : 0x12345);
	path->traffic_class = alternate ? 0x14 : 0x28;
	path->rate = alternate ? IB_RATE_20_GBPS : IB_RATE_40_GBPS;
	path->packet_life_time = alternate ? 18 : 16;
}

void usual_arguments(struct scenario *s)
{
	s->req = (struct ib_cm_req_param) {
		.primary_path = &s->path, .service_id = cpu_to_be64(s->service), .qp_num = s->qpn,
		.qp_type = IB_QPT_RC, .starting_psn = 0x111213, .responder_resources = 4,
		.initiator_depth = 2, .remote_cm_response_timeout = 20,
		.local_cm_response_timeout = 21, .flow_control = 1, .retry_count = 5,
		.rnr_retry_count = 6, .max_cm_retries = RETRIES,
		.private_data = some_data, .private_data_len = 92,
	};
	s->rep = (struct ib_cm_rep_param) {
		.qp_num = s->qpn, .starting_psn = 0x212223, .responder_resources = 7,
		.initiator_depth = 3, .failover_accepted = 1, .flow_control = 1,
		.rnr_retry_count = 4, .private_data = some_data, .private_data_len = 196,
	};
	s->sidr_req = (struct ib_cm_sidr_req_param) {
		.path = &s->path, .service_id = cpu_to_be64(s->service),
		.timeout_ms = SIDR_INTERVAL, .max_cm_retries = RETRIES,
		.private_data = some_data, .private_data_len = 216,
	};
	s->sidr_rep = (struct ib_cm_sidr_rep_param) {
		.qp_num = s->qpn, .qkey = 0x31323334,
		.private_data = some_data, .private_data_len = 136,
	};
}

static void our_message(struct scenario *s, struct fabric_packet *p)
{
	u64 guid = be64_to_cpu(s->device->node_guid);

	switch (wire_type(p)) {
	case REQ:
		wire_put(p, { SERVICE_ID, s->service }, { CA_GUID, guid }, { QPN, s->qpn },
			 { PSN, 0x111213 }, { RESPONDER_RESOURCES, 4 }, { INITIATOR_DEPTH, 2 },
			 { REMOTE_TIMEOUT, 20 }, { LOCAL_TIMEOUT, 21 }, { FLOW_CONTROL, 1 },
			 { RETRY_COUNT, 5 }, { RNR_RETRY, 6 }, { MAX_CM_RETRIES, RETRIES },
			 { PKEY, 0xffff }, { MTU, IB_MTU_1024 }, { DATA, 92 });
		wire_put_path(p, PRI_LOCAL_LID, &s->path, s->port == s->port2 ? 19 : 17);
		if (s->req.alternate_path)
			wire_put_path(p, ALT_LOCAL_LID, &s->alternate, 19);
		break;
	case REP:
		wire_put(p, { CA_GUID, guid }, { QPN, s->qpn }, { PSN, 0x212223 },
			 { RESPONDER_RESOURCES, 7 }, { INITIATOR_DEPTH, 3 }, { FAILOVER, 1 },
			 { FLOW_CONTROL, 1 }, { RNR_RETRY, 4 }, { ACK_DELAY, DEVICE_ACK_DELAY },
			 { DATA, 196 });
		break;
	case MRA:
		wire_put(p, { SERVICE_TIMEOUT, MRA_TIMEOUT }, { DATA, MRA_DATA });
		break;
	case DREQ:
		wire_put(p, { QPN, s->peer_qpn });
		break;
	case SIDR_REQ:
		wire_put(p, { SERVICE_ID, s->service }, { PKEY, 0xffff }, { DATA, 216 });
		break;
	case SIDR_REP:
		wire_put(p, { SERVICE_ID, s->service }, { QPN, s->qpn }, { QKEY, 0x31323334 },
			 { DATA, 136 });
		break;
	case LAP:
		wire_put(p, { QPN, s->peer_qpn }, { REMOTE_TIMEOUT, 20 });
		wire_put_path(p, ALT_LOCAL_LID, &s->alternate, 19);
		break;
	default:
		break;
	}
}

static void peer_message(struct scenario *s, struct fabric_packet *p)
{
	struct sa_path_rec path;

	wire_put(p, { DATA, wire_data_size(wire_type(p)) });
	switch (wire_type(p)) {
	case REQ:
		wire_put(p, { SERVICE_ID, s->service }, { CA_GUID, s->peer_guid },
			 { QPN, s->peer_qpn }, { QKEY, 0x41424344 }, { PSN, 0x515253 },
			 { RESPONDER_RESOURCES, 9 }, { INITIATOR_DEPTH, 8 }, { REMOTE_TIMEOUT, 20 },
			 { LOCAL_TIMEOUT, 19 }, { FLOW_CONTROL, 1 }, { RETRY_COUNT, 3 },
			 { RNR_RETRY, 1 }, { MAX_CM_RETRIES, RETRIES }, { PKEY, 0xffff },
			 { MTU, IB_MTU_2048 });
		usual_path(s, s->peer, s->port, &path);
		wire_put_path(p, PRI_LOCAL_LID, &path, 18);
		if (!s->req.alternate_path)
			break;
		usual_path(s, s->peer2, s->port2, &path);
		wire_put_path(p, ALT_LOCAL_LID, &path, 20);
		break;
	case REP:
		wire_put(p, { CA_GUID, s->peer_guid }, { QPN, s->peer_qpn }, { QKEY, 0x61626364 },
			 { PSN, 0x717273 }, { RESPONDER_RESOURCES, 11 }, { INITIATOR_DEPTH, 10 },
			 { ACK_DELAY, 14 }, { FAILOVER, 0 }, { FLOW_CONTROL, 1 }, { RNR_RETRY, 2 });
		break;
	case MRA:
		wire_put(p, { SERVICE_TIMEOUT, MRA_TIMEOUT });
		break;
	case REJ:
		wire_put(p, { REASON, IB_CM_REJ_CONSUMER_DEFINED });
		break;
	case DREQ:
		wire_put(p, { QPN, s->qpn });
		break;
	case SIDR_REQ:
		wire_put(p, { SERVICE_ID, s->service }, { PKEY, 0xffff });
		break;
	case SIDR_REP:
		wire_put(p, { SERVICE_ID, s->service }, { QPN, s->peer_qpn }, { QKEY, 0x81828384 });
		break;
	case LAP:
		wire_put(p, { QPN, s->qpn }, { REMOTE_TIMEOUT, 20 });
		usual_path(s, s->peer2, s->port2, &path);
		wire_put_path(p, ALT_LOCAL_LID, &path, 20);
		break;
	default:
		break;
	}
}

static u64 setting(const struct setting *settings, enum field field, u64 usual)
{
	for (; settings->field; settings++)
		if (settings->field == field)
			return settings->value;
	return usual;
}

/* The request whose TID a message carries. For a request, that is itself. */
static enum message request_of(enum message type, const struct setting *settings)
{
	switch (type) {
	case DREQ:
	case DREP:
		return DREQ;
	case SIDR_REQ:
	case SIDR_REP:
		return SIDR_REQ;
	case LAP:
	case APR:
		return LAP;
	default:
		return type == MRA && setting(settings, ABOUT, 0) == OF_OTHER ? LAP : REQ;
	}
}

static struct fabric_packet *start(struct scenario *s, enum message type, bool ours,
				   const struct setting *settings)
{
	unsigned int port = setting(settings, PORT, s->port);
	unsigned int peer = setting(settings, PEER, s->peer);
	struct fabric_packet *p = run_alloc(s, sizeof(*p));

	note_local_id(s);
	fabric_packet_init(s->fabric, ours ? port : peer, ours ? peer : port, p);
	/* A real driver has no place for it in an untagged Ethernet frame. */
	p->sl = on(s, ROCE_DRIVERS) ? 0 : USUAL_SL;
	p->pkey = setting(settings, WIRE_PKEY, p->pkey);
	*(ours ? &p->dst_qp : &p->src_qp) = setting(settings, PEER_QP, 1);

	wire_start(p, type);
	wire_set(p, TID, s->tid[request_of(type, settings)]);
	if (type != SIDR_REP)
		wire_set(p, LOCAL_ID, ours ? s->local_id : s->peer_id);
	if (type != REQ && type != SIDR_REQ)
		wire_set(p, REMOTE_ID, ours ? s->peer_id : s->local_id);
	return p;
}

/* Puts an ID of ours as a hypervisor would have it on the wire. */
void renumber(struct scenario *s, struct fabric_packet *p, enum field field)
{
	s64 id = on(s, MLX4_VF) ? fabric_wire_id(s->fabric, wire_get(p, field)) : -1;

	if (id >= 0)
		wire_set(p, field, id);
}

struct fabric_packet *__peer_drafts(struct scenario *s, enum message type,
				    const struct setting *settings)
{
	struct fabric_packet *p = start(s, type, false, settings);

	if (request_of(type, settings) == type)
		wire_set(p, TID, 0x7100000000000000ULL | (u64)type << 32 | s->peer_id);
	if (type != REQ && type != SIDR_REQ)
		renumber(s, p, REMOTE_ID);
	peer_message(s, p);
	wire_apply(p, settings);
	return p;
}

struct fabric_packet *__peer_expects(struct scenario *s, enum message type,
				     const struct setting *settings)
{
	struct fabric_packet *p = start(s, type, true, settings);

	/* The TID of a request is the sender's choice, which 0 stands for. */
	if (request_of(type, settings) == type)
		wire_set(p, TID, 0);
	our_message(s, p);
	wire_apply(p, settings);
	return p;
}
