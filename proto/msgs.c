// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Translates between CM messages and the structures that consumers use. The
 * layout of each field comes from the kernel's <rdma/ibta_vol1_c12.h>.
 */
#include <rdma/opa_addr.h>

#include "cm_compat.h"
#include "cm_msgs.h"

static_assert(sizeof(union cm_msg) == sizeof(struct ib_mad));

/* The wire's Transport Service Type, and its extension for XRC. */
enum { CM_TRANSPORT_RC, CM_TRANSPORT_UC, CM_TRANSPORT_EXTENDED = 3 };
enum { CM_EXTENDED_XRC = 1 };

struct cm_span {
	u8 offset;
	u8 size;
};

#define __CM_SPAN(msg_struct, byte_offset, type, bits) { (byte_offset), (bits) / BITS_PER_BYTE }
#define CM_SPAN(field) __CM_SPAN(field)

static const struct {
	struct cm_span data;
	struct cm_span info;
} cm_layouts[CM_MSG_COUNT] = {
	[CM_MSG_REQ] = { CM_SPAN(CM_REQ_PRIVATE_DATA) },
	[CM_MSG_MRA] = { CM_SPAN(CM_MRA_PRIVATE_DATA) },
	[CM_MSG_REJ] = { CM_SPAN(CM_REJ_PRIVATE_DATA), CM_SPAN(CM_REJ_ARI) },
	[CM_MSG_REP] = { CM_SPAN(CM_REP_PRIVATE_DATA) },
	[CM_MSG_RTU] = { CM_SPAN(CM_RTU_PRIVATE_DATA) },
	[CM_MSG_DREQ] = { CM_SPAN(CM_DREQ_PRIVATE_DATA) },
	[CM_MSG_DREP] = { CM_SPAN(CM_DREP_PRIVATE_DATA) },
	[CM_MSG_SIDR_REQ] = { CM_SPAN(CM_SIDR_REQ_PRIVATE_DATA) },
	[CM_MSG_SIDR_REP] = { CM_SPAN(CM_SIDR_REP_PRIVATE_DATA),
			      CM_SPAN(CM_SIDR_REP_ADDITIONAL_INFORMATION) },
	[CM_MSG_LAP] = { CM_SPAN(CM_LAP_PRIVATE_DATA) },
	[CM_MSG_APR] = { CM_SPAN(CM_APR_PRIVATE_DATA), CM_SPAN(CM_APR_ADDITIONAL_INFORMATION) },
};

/* The three path blocks have the same fields, under these prefixes, in two orders. */
#define CM_GET_PATH(prefix, body, path) do {						\
	(path)->local_lid = IBA_GET(prefix##_LOCAL_PORT_LID, body);			\
	(path)->remote_lid = IBA_GET(prefix##_REMOTE_PORT_LID, body);			\
	IBA_GET_MEM(prefix##_LOCAL_PORT_GID, (void *)(body), &(path)->local_gid,	\
		    sizeof(union ib_gid));						\
	IBA_GET_MEM(prefix##_REMOTE_PORT_GID, (void *)(body), &(path)->remote_gid,	\
		    sizeof(union ib_gid));						\
	(path)->flow_label = IBA_GET(prefix##_FLOW_LABEL, body);			\
	(path)->rate = IBA_GET(prefix##_PACKET_RATE, body);				\
	(path)->traffic_class = IBA_GET(prefix##_TRAFFIC_CLASS, body);			\
	(path)->hop_limit = IBA_GET(prefix##_HOP_LIMIT, body);				\
	(path)->sl = IBA_GET(prefix##_SL, body);					\
	(path)->subnet_local = IBA_GET(prefix##_SUBNET_LOCAL, body);			\
	(path)->ack_timeout = IBA_GET(prefix##_LOCAL_ACK_TIMEOUT, body);		\
} while (0)

#define CM_SET_PATH(prefix, body, path) do {						\
	IBA_SET(prefix##_LOCAL_PORT_LID, body, (path)->local_lid);			\
	IBA_SET(prefix##_REMOTE_PORT_LID, body, (path)->remote_lid);			\
	memcpy(IBA_GET_MEM_PTR(prefix##_LOCAL_PORT_GID, body), &(path)->local_gid,	\
	       sizeof(union ib_gid));							\
	memcpy(IBA_GET_MEM_PTR(prefix##_REMOTE_PORT_GID, body), &(path)->remote_gid,	\
	       sizeof(union ib_gid));							\
	IBA_SET(prefix##_FLOW_LABEL, body, (path)->flow_label);				\
	IBA_SET(prefix##_PACKET_RATE, body, (path)->rate);				\
	IBA_SET(prefix##_TRAFFIC_CLASS, body, (path)->traffic_class);			\
	IBA_SET(prefix##_HOP_LIMIT, body, (path)->hop_limit);				\
	IBA_SET(prefix##_SL, body, (path)->sl);						\
	IBA_SET(prefix##_SUBNET_LOCAL, body, (path)->subnet_local);			\
	IBA_SET(prefix##_LOCAL_ACK_TIMEOUT, body, (path)->ack_timeout);			\
} while (0)

/* The bytes before the additional information and the private data. */
size_t cm_msg_fixed_size(enum cm_msg_type type)
{
	return cm_layouts[type].info.offset ?: cm_layouts[type].data.offset;
}

/* Of a DREQ or LAP. */
u32 cm_msg_remote_qpn(const union cm_msg *msg)
{
	return cm_msg_type(msg) == CM_MSG_LAP ? IBA_GET(CM_LAP_REMOTE_QPN_EECN, &msg->lap) :
						IBA_GET(CM_DREQ_REMOTE_QPN_EECN, &msg->dreq);
}

/* Of an MRA or REJ. The wire has room for one value that enum cm_subject lacks. */
unsigned int cm_msg_subject(const union cm_msg *msg)
{
	return cm_msg_type(msg) == CM_MSG_MRA ? IBA_GET(CM_MRA_MESSAGE_MRAED, &msg->mra) :
						IBA_GET(CM_REJ_MESSAGE_REJECTED, &msg->rej);
}

unsigned int cm_msg_code(const union cm_msg *msg)
{
	switch (cm_msg_type(msg)) {
	case CM_MSG_MRA:
		return IBA_GET(CM_MRA_SERVICE_TIMEOUT, &msg->mra);
	case CM_MSG_REJ:
		return IBA_GET(CM_REJ_REASON, &msg->rej);
	case CM_MSG_SIDR_REP:
		return IBA_GET(CM_SIDR_REP_STATUS, &msg->sidr_rep);
	case CM_MSG_APR:
		return IBA_GET(CM_APR_AR_STATUS, &msg->apr);
	default:
		return 0;
	}
}

/* Of a REQ or SIDR_REQ. */
__be64 cm_msg_service_id(const union cm_msg *msg)
{
	return cpu_to_be64(cm_msg_type(msg) == CM_MSG_REQ ?
			   IBA_GET(CM_REQ_SERVICE_ID, &msg->req) :
			   IBA_GET(CM_SIDR_REQ_SERVICEID, &msg->sidr_req));
}

/* The sender's CA, as a REQ, a REP or a time-out REJ names it. */
__be64 cm_msg_guid(const union cm_msg *msg)
{
	__be64 guid;

	switch (cm_msg_type(msg)) {
	case CM_MSG_REQ:
		return cpu_to_be64(IBA_GET(CM_REQ_LOCAL_CA_GUID, &msg->req));
	case CM_MSG_REP:
		return cpu_to_be64(IBA_GET(CM_REP_LOCAL_CA_GUID, &msg->rep));
	default:
		memcpy(&guid, (const void *)msg + cm_layouts[CM_MSG_REJ].info.offset, sizeof(guid));
		return guid;
	}
}

/* Of a REQ or LAP. */
void cm_msg_get_path(const union cm_msg *msg, bool alternate, struct cm_wire_path *path)
{
	if (cm_msg_type(msg) == CM_MSG_LAP)
		CM_GET_PATH(CM_LAP_ALTERNATE, &msg->lap, path);
	else if (alternate)
		CM_GET_PATH(CM_REQ_ALTERNATE, &msg->req, path);
	else
		CM_GET_PATH(CM_REQ_PRIMARY, &msg->req, path);
}

u32 cm_msg_rep_qpn(const union cm_msg *msg, enum ib_qp_type our_type)
{
	return our_type == IB_QPT_XRC_INI ? IBA_GET(CM_REP_LOCAL_EE_CONTEXT_NUMBER, &msg->rep) :
					    IBA_GET(CM_REP_LOCAL_QPN, &msg->rep);
}

/* The type of our QP, or IB_QPT_MAX if the transport is none that we serve. */
static enum ib_qp_type cm_req_qp_type(const struct cm_req_msg *req)
{
	switch (IBA_GET(CM_REQ_TRANSPORT_SERVICE_TYPE, req)) {
	case CM_TRANSPORT_RC:
		return IB_QPT_RC;
	case CM_TRANSPORT_UC:
		return IB_QPT_UC;
	case CM_TRANSPORT_EXTENDED:
		if (IBA_GET(CM_REQ_EXTENDED_TRANSPORT_TYPE, req) == CM_EXTENDED_XRC)
			return IB_QPT_XRC_TGT;
	}
	return IB_QPT_MAX;
}

/* Events speak from the receiver's side, so depths and time-outs change places. */
static void cm_req_to_event(const struct cm_req_msg *req, struct ib_cm_req_event_param *param)
{
	param->remote_ca_guid = cpu_to_be64(IBA_GET(CM_REQ_LOCAL_CA_GUID, req));
	param->remote_qkey = IBA_GET(CM_REQ_LOCAL_Q_KEY, req);
	param->remote_qpn = IBA_GET(CM_REQ_LOCAL_QPN, req);
	param->qp_type = cm_req_qp_type(req);
	param->starting_psn = IBA_GET(CM_REQ_STARTING_PSN, req);
	param->responder_resources = IBA_GET(CM_REQ_INITIATOR_DEPTH, req);
	param->initiator_depth = IBA_GET(CM_REQ_RESPONDER_RESOURCES, req);
	param->local_cm_response_timeout = IBA_GET(CM_REQ_REMOTE_CM_RESPONSE_TIMEOUT, req);
	param->remote_cm_response_timeout = IBA_GET(CM_REQ_LOCAL_CM_RESPONSE_TIMEOUT, req);
	param->flow_control = IBA_GET(CM_REQ_END_TO_END_FLOW_CONTROL, req);
	param->retry_count = IBA_GET(CM_REQ_RETRY_COUNT, req);
	param->rnr_retry_count = IBA_GET(CM_REQ_RNR_RETRY_COUNT, req);
	param->srq = IBA_GET(CM_REQ_SRQ, req);
	param->ece.vendor_id = IBA_GET(CM_REQ_VENDOR_ID, req);
	param->ece.attr_mod = be32_to_cpu(req->hdr.attr_mod);
}

static void cm_rep_to_event(const struct cm_rep_msg *rep, struct ib_cm_rep_event_param *param)
{
	param->remote_ca_guid = cpu_to_be64(IBA_GET(CM_REP_LOCAL_CA_GUID, rep));
	param->remote_qkey = IBA_GET(CM_REP_LOCAL_Q_KEY, rep);
	param->starting_psn = IBA_GET(CM_REP_STARTING_PSN, rep);
	param->responder_resources = IBA_GET(CM_REP_INITIATOR_DEPTH, rep);
	param->initiator_depth = IBA_GET(CM_REP_RESPONDER_RESOURCES, rep);
	param->target_ack_delay = IBA_GET(CM_REP_TARGET_ACK_DELAY, rep);
	param->failover_accepted = IBA_GET(CM_REP_FAILOVER_ACCEPTED, rep);
	param->flow_control = IBA_GET(CM_REP_END_TO_END_FLOW_CONTROL, rep);
	param->rnr_retry_count = IBA_GET(CM_REP_RNR_RETRY_COUNT, rep);
	param->srq = IBA_GET(CM_REP_SRQ, rep);
	param->ece.vendor_id = IBA_GET(CM_REP_VENDOR_ID_H, rep) << 16 |
			       IBA_GET(CM_REP_VENDOR_ID_M, rep) << 8 |
			       IBA_GET(CM_REP_VENDOR_ID_L, rep);
	param->ece.attr_mod = be32_to_cpu(rep->hdr.attr_mod);
}

static noinline void cm_msg_to_event_param(union cm_msg *msg, enum cm_msg_type type,
					   struct ib_cm_event *event)
{
	void *info = (void *)msg + cm_layouts[type].info.offset;
	u8 info_size = cm_layouts[type].info.size;

	switch (type) {
	case CM_MSG_REQ:
		cm_req_to_event(&msg->req, &event->param.req_rcvd);
		break;
	case CM_MSG_REP:
		cm_rep_to_event(&msg->rep, &event->param.rep_rcvd);
		break;
	case CM_MSG_MRA:
		event->param.mra_rcvd.service_timeout = cm_msg_code(msg);
		break;
	case CM_MSG_REJ:
		event->param.rej_rcvd = (struct ib_cm_rej_event_param) {
			.reason = cm_msg_code(msg),
			.ari = info,
			.ari_length = min(IBA_GET(CM_REJ_REJECTED_INFO_LENGTH, &msg->rej),
					  info_size),
		};
		break;
	case CM_MSG_APR:
		event->param.apr_rcvd = (struct ib_cm_apr_event_param) {
			.ap_status = cm_msg_code(msg),
			.apr_info = info,
			.info_len = min(IBA_GET(CM_APR_ADDITIONAL_INFORMATION_LENGTH, &msg->apr),
					info_size),
		};
		break;
	case CM_MSG_SIDR_REQ:
		event->param.sidr_req_rcvd.service_id = cm_msg_service_id(msg);
		event->param.sidr_req_rcvd.pkey =
			IBA_GET(CM_SIDR_REQ_PARTITION_KEY, &msg->sidr_req);
		break;
	case CM_MSG_SIDR_REP:
		event->param.sidr_rep_rcvd = (struct ib_cm_sidr_rep_event_param) {
			.status = cm_msg_code(msg),
			.qkey = IBA_GET(CM_SIDR_REP_Q_KEY, &msg->sidr_rep),
			.qpn = IBA_GET(CM_SIDR_REP_QPN, &msg->sidr_rep),
			.info = info,
			.info_len = min(IBA_GET(CM_SIDR_REP_ADDITIONAL_INFORMATION_LENGTH,
						&msg->sidr_rep), info_size),
		};
		break;
	default:
		break;
	}
}

/* The part of the event that the message alone determines. It points into @msg. */
void cm_msg_to_event(union cm_msg *msg, struct ib_cm_event *event)
{
	enum cm_msg_type type = cm_msg_type(msg);

	event->private_data = (void *)msg + cm_layouts[type].data.offset;
	if (type != CM_MSG_RTU && type != CM_MSG_DREQ && type != CM_MSG_DREP)
		cm_msg_to_event_param(msg, type, event);
}

/*
 * The exponent of a round trip plus the CA's delay. Adding two powers of two
 * gives the larger, or the next one up if they are close.
 */
u8 cm_ack_timeout(u8 ca_ack_delay, u8 packet_life_time)
{
	int round_trip = packet_life_time + 1;
	int sum = max_t(int, round_trip, ca_ack_delay) + (abs(round_trip - ca_ack_delay) <= 1);

	return min(sum, CM_TIME_MAX);
}

static inline int cm_msg_put(union cm_msg *msg, struct cm_span span, const void *bytes, u8 length)
{
	if (!bytes)
		return 0;
	if (length > span.size)
		return -EINVAL;
	memcpy((void *)msg + span.offset, bytes, length);
	return 0;
}

/* Start a message. -EINVAL if the payload does not fit it. */
int cm_msg_compose(union cm_msg *msg, enum cm_msg_type type, const struct cm_payload *payload)
{
	u8 info_len = payload->info ? payload->info_len : 0;

	memset(msg, 0, sizeof(*msg));
	msg->hdr.base_version = IB_MGMT_BASE_VERSION;
	msg->hdr.mgmt_class = IB_MGMT_CLASS_CM;
	msg->hdr.class_version = CM_CLASS_VERSION;
	msg->hdr.method = IB_MGMT_METHOD_SEND;
	msg->hdr.attr_id = cpu_to_be16(be16_to_cpu(CM_REQ_ATTR_ID) + type - CM_MSG_REQ);

	switch (type) {
	case CM_MSG_MRA:
		IBA_SET(CM_MRA_SERVICE_TIMEOUT, &msg->mra, payload->code);
		break;
	case CM_MSG_REJ:
		IBA_SET(CM_REJ_REASON, &msg->rej, payload->code);
		IBA_SET(CM_REJ_REJECTED_INFO_LENGTH, &msg->rej, info_len);
		break;
	case CM_MSG_SIDR_REP:
		IBA_SET(CM_SIDR_REP_STATUS, &msg->sidr_rep, payload->code);
		IBA_SET(CM_SIDR_REP_ADDITIONAL_INFORMATION_LENGTH, &msg->sidr_rep, info_len);
		break;
	case CM_MSG_APR:
		IBA_SET(CM_APR_AR_STATUS, &msg->apr, payload->code);
		IBA_SET(CM_APR_ADDITIONAL_INFORMATION_LENGTH, &msg->apr, info_len);
		break;
	default:
		break;
	}
	return cm_msg_put(msg, cm_layouts[type].data, payload->data, payload->data_len) ?:
	       cm_msg_put(msg, cm_layouts[type].info, payload->info, info_len);
}

/* This and the next two leave alone a message that has no such field. */
void cm_msg_set_subject(union cm_msg *msg, enum cm_subject subject)
{
	if (cm_msg_type(msg) == CM_MSG_MRA)
		IBA_SET(CM_MRA_MESSAGE_MRAED, &msg->mra, subject);
	else if (cm_msg_type(msg) == CM_MSG_REJ)
		IBA_SET(CM_REJ_MESSAGE_REJECTED, &msg->rej, subject);
}

void cm_msg_set_remote_qpn(union cm_msg *msg, u32 qpn)
{
	if (cm_msg_type(msg) == CM_MSG_DREQ)
		IBA_SET(CM_DREQ_REMOTE_QPN_EECN, &msg->dreq, qpn);
	else if (cm_msg_type(msg) == CM_MSG_LAP)
		IBA_SET(CM_LAP_REMOTE_QPN_EECN, &msg->lap, qpn);
}

void cm_msg_set_service_id(union cm_msg *msg, __be64 service_id)
{
	if (cm_msg_type(msg) == CM_MSG_SIDR_REP)
		IBA_SET(CM_SIDR_REP_SERVICEID, &msg->sidr_rep, be64_to_cpu(service_id));
}

static void cm_path_to_wire(struct sa_path_rec *path, u8 ca_ack_delay, struct cm_wire_path *wire)
{
	__be32 slid = sa_path_get_slid(path), dlid = sa_path_get_dlid(path);

	*wire = (struct cm_wire_path) {
		.local_gid = path->sgid,
		.remote_gid = path->dgid,
		.flow_label = be32_to_cpu(path->flow_label),
		.rate = path->rate,
		.traffic_class = path->traffic_class,
		.hop_limit = path->hop_limit,
		.sl = path->sl,
		.ack_timeout = cm_ack_timeout(ca_ack_delay, path->packet_life_time),
		.subnet_local = path->hop_limit <= 1,
	};
	/* LIDs too wide for their fields travel inside the GIDs. */
	if (sa_path_is_opa(path) && opa_is_extended_lid(dlid, slid)) {
		wire->local_gid.global.interface_id = OPA_MAKE_ID(be32_to_cpu(slid));
		wire->remote_gid.global.interface_id = OPA_MAKE_ID(be32_to_cpu(dlid));
	} else {
		wire->local_lid = be32_to_cpu(slid);
		wire->remote_lid = be32_to_cpu(dlid);
	}
}

/* Our LIDs mean nothing beyond a router, so there the receiver takes the packet's. */
static void cm_req_path_to_wire(struct sa_path_rec *path, const struct sa_path_rec *inbound,
				u8 ca_ack_delay, struct cm_wire_path *wire)
{
	cm_path_to_wire(path, ca_ack_delay, wire);
	if (wire->subnet_local)
		return;
	wire->local_lid = inbound ? be16_to_cpu(inbound->ib.dlid) : CM_LID_PERMISSIVE;
	wire->remote_lid = CM_LID_PERMISSIVE;
}

void cm_msg_fill_req(union cm_msg *msg, const struct ib_cm_req_param *param, __be64 guid,
		     u8 ca_ack_delay)
{
	struct cm_req_msg *req = &msg->req;
	struct cm_wire_path wire;

	req->hdr.attr_mod = cpu_to_be32(param->ece.attr_mod);
	IBA_SET(CM_REQ_VENDOR_ID, req, param->ece.vendor_id);
	IBA_SET(CM_REQ_SERVICE_ID, req, be64_to_cpu(param->service_id));
	IBA_SET(CM_REQ_LOCAL_CA_GUID, req, be64_to_cpu(guid));
	IBA_SET(CM_REQ_LOCAL_QPN, req, param->qp_num);
	IBA_SET(CM_REQ_INITIATOR_DEPTH, req, param->initiator_depth);
	IBA_SET(CM_REQ_REMOTE_CM_RESPONSE_TIMEOUT, req, param->remote_cm_response_timeout);
	IBA_SET(CM_REQ_LOCAL_CM_RESPONSE_TIMEOUT, req, param->local_cm_response_timeout);
	IBA_SET(CM_REQ_END_TO_END_FLOW_CONTROL, req, param->flow_control);
	IBA_SET(CM_REQ_STARTING_PSN, req, param->starting_psn);
	IBA_SET(CM_REQ_MAX_CM_RETRIES, req, param->max_cm_retries);
	IBA_SET(CM_REQ_PARTITION_KEY, req, be16_to_cpu(param->primary_path->pkey));
	IBA_SET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req, param->primary_path->mtu);

	if (param->qp_type == IB_QPT_XRC_INI) {
		IBA_SET(CM_REQ_TRANSPORT_SERVICE_TYPE, req, CM_TRANSPORT_EXTENDED);
		IBA_SET(CM_REQ_EXTENDED_TRANSPORT_TYPE, req, CM_EXTENDED_XRC);
	} else {
		IBA_SET(CM_REQ_TRANSPORT_SERVICE_TYPE, req,
			param->qp_type == IB_QPT_UC ? CM_TRANSPORT_UC : CM_TRANSPORT_RC);
		IBA_SET(CM_REQ_RESPONDER_RESOURCES, req, param->responder_resources);
		IBA_SET(CM_REQ_RETRY_COUNT, req, param->retry_count);
		IBA_SET(CM_REQ_RNR_RETRY_COUNT, req, param->rnr_retry_count);
		IBA_SET(CM_REQ_SRQ, req, param->srq);
	}

	cm_req_path_to_wire(param->primary_path, cm_req_directed_path(param, inbound),
			    ca_ack_delay, &wire);
	CM_SET_PATH(CM_REQ_PRIMARY, req, &wire);
	if (param->alternate_path) {
		cm_req_path_to_wire(param->alternate_path, NULL, ca_ack_delay, &wire);
		CM_SET_PATH(CM_REQ_ALTERNATE, req, &wire);
	}
}

void cm_msg_fill_rep(union cm_msg *msg, const struct ib_cm_rep_param *param, __be64 guid,
		     u8 ca_ack_delay, bool xrc)
{
	struct cm_rep_msg *rep = &msg->rep;

	rep->hdr.attr_mod = cpu_to_be32(param->ece.attr_mod);
	IBA_SET(CM_REP_VENDOR_ID_H, rep, param->ece.vendor_id >> 16);
	IBA_SET(CM_REP_VENDOR_ID_M, rep, param->ece.vendor_id >> 8);
	IBA_SET(CM_REP_VENDOR_ID_L, rep, param->ece.vendor_id);
	IBA_SET(CM_REP_STARTING_PSN, rep, param->starting_psn);
	IBA_SET(CM_REP_RESPONDER_RESOURCES, rep, param->responder_resources);
	IBA_SET(CM_REP_TARGET_ACK_DELAY, rep, ca_ack_delay);
	IBA_SET(CM_REP_FAILOVER_ACCEPTED, rep, param->failover_accepted);
	IBA_SET(CM_REP_RNR_RETRY_COUNT, rep, param->rnr_retry_count);
	IBA_SET(CM_REP_LOCAL_CA_GUID, rep, be64_to_cpu(guid));

	if (xrc) {
		IBA_SET(CM_REP_LOCAL_EE_CONTEXT_NUMBER, rep, param->qp_num);
		IBA_SET(CM_REP_SRQ, rep, 1);
	} else {
		IBA_SET(CM_REP_LOCAL_QPN, rep, param->qp_num);
		IBA_SET(CM_REP_INITIATOR_DEPTH, rep, param->initiator_depth);
		IBA_SET(CM_REP_END_TO_END_FLOW_CONTROL, rep, param->flow_control);
		IBA_SET(CM_REP_SRQ, rep, param->srq);
	}
}

void cm_msg_fill_lap(union cm_msg *msg, struct sa_path_rec *path, u8 response_timeout,
		     u8 ca_ack_delay)
{
	struct cm_wire_path wire;

	IBA_SET(CM_LAP_REMOTE_CM_RESPONSE_TIMEOUT, &msg->lap, response_timeout);
	cm_path_to_wire(path, ca_ack_delay, &wire);
	CM_SET_PATH(CM_LAP_ALTERNATE, &msg->lap, &wire);
}

void cm_msg_fill_sidr_req(union cm_msg *msg, const struct ib_cm_sidr_req_param *param)
{
	IBA_SET(CM_SIDR_REQ_PARTITION_KEY, &msg->sidr_req, be16_to_cpu(param->path->pkey));
	IBA_SET(CM_SIDR_REQ_SERVICEID, &msg->sidr_req, be64_to_cpu(param->service_id));
}

void cm_msg_fill_sidr_rep(union cm_msg *msg, const struct ib_cm_sidr_rep_param *param)
{
	struct cm_sidr_rep_msg *rep = &msg->sidr_rep;

	rep->hdr.attr_mod = cpu_to_be32(param->ece.attr_mod);
	IBA_SET(CM_SIDR_REP_VENDOR_ID_H, rep, param->ece.vendor_id >> 8);
	IBA_SET(CM_SIDR_REP_VENDOR_ID_L, rep, param->ece.vendor_id);
	IBA_SET(CM_SIDR_REP_QPN, rep, param->qp_num);
	IBA_SET(CM_SIDR_REP_Q_KEY, rep, param->qkey);
}
