/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Messages as they are on the wire, and their translation to and from structures. */
#ifndef CM_MSGS_H
#define CM_MSGS_H

#include <rdma/ib_cm_ext.h>
#include <rdma/ibta_vol1_c12.h>

#include "proto/fsm.h"

#define CM_CLASS_VERSION	2
#define CM_GSI_QPN		1
#define CM_QPN_MASK		0xffffff
#define CM_PSN_MASK		0xffffff
#define CM_TIME_MAX		31
#define CM_LID_PERMISSIVE	be16_to_cpu(IB_LID_PERMISSIVE)

union cm_msg {
	struct ib_mad_hdr hdr;
	struct cm_req_msg req;
	struct cm_mra_msg mra;
	struct cm_rej_msg rej;
	struct cm_rep_msg rep;
	struct cm_rtu_msg rtu;
	struct cm_dreq_msg dreq;
	struct cm_drep_msg drep;
	struct cm_sidr_req_msg sidr_req;
	struct cm_sidr_rep_msg sidr_rep;
	struct cm_lap_msg lap;
	struct cm_apr_msg apr;
};

/* A path as a REQ or LAP gives it: "local" is the sender's end. */
struct cm_wire_path {
	union ib_gid local_gid;
	union ib_gid remote_gid;
	u32 flow_label;
	u16 local_lid;
	u16 remote_lid;
	u8 rate;
	u8 traffic_class;
	u8 hop_limit;
	u8 sl;
	u8 ack_timeout;
	bool subnet_local;
};

/* One end of a path. The GID is zero without a GRH, and the LID is zero on RoCE. */
struct cm_endpoint {
	union ib_gid gid;
	u32 lid;
	u8 port;
	bool roce;
	u16 pkey;
};

static inline bool cm_endpoint_same_address(const struct cm_endpoint *a,
					    const struct cm_endpoint *b)
{
	return a->gid.global.subnet_prefix == b->gid.global.subnet_prefix &&
	       a->gid.global.interface_id == b->gid.global.interface_id &&
	       a->lid == b->lid && a->roce == b->roce;
}

/* What a consumer passes with a message, or the CM in its place. */
struct cm_payload {
	const void *data;
	const void *info;	/* the ARI of a REJ */
	u8 data_len;
	u8 info_len;
	u16 code;		/* reason, status or service time-out */
};

/* A wire time, 4.096 us * 2^@exponent, as every Linux peer rounds it. */
static inline u32 cm_time_ms(u8 exponent)
{
	return 1U << (clamp_t(u8, exponent, 8, CM_TIME_MAX) - 8);
}

static inline enum cm_msg_type cm_msg_type(const union cm_msg *msg)
{
	u16 index = be16_to_cpu(msg->hdr.attr_id) - be16_to_cpu(CM_REQ_ATTR_ID);

	return index < CM_MSG_COUNT - CM_MSG_REQ ? CM_MSG_REQ + index : CM_MSG_NONE;
}

/* Every message starts with its sender's comm ID, or with the SIDR request's ID. */
static inline u32 cm_msg_local_id(const union cm_msg *msg)
{
	return IBA_GET(CM_RTU_LOCAL_COMM_ID, &msg->rtu);
}

/* The receiver's ID, or 0 in a request, whose sender cannot know it. */
static inline u32 cm_msg_remote_id(const union cm_msg *msg)
{
	switch (cm_msg_type(msg)) {
	case CM_MSG_REQ:
	case CM_MSG_SIDR_REQ:
		return 0;
	case CM_MSG_SIDR_REP:
		return IBA_GET(CM_SIDR_REP_REQUESTID, &msg->sidr_rep);
	default:
		return IBA_GET(CM_RTU_REMOTE_COMM_ID, &msg->rtu);
	}
}

static inline void cm_msg_set_ids(union cm_msg *msg, __be64 tid, u32 local_id, u32 remote_id)
{
	enum cm_msg_type type = cm_msg_type(msg);

	msg->hdr.tid = tid;
	switch (type) {
	case CM_MSG_REQ:
		IBA_SET(CM_REQ_LOCAL_COMM_ID, &msg->req, local_id);
		break;
	case CM_MSG_SIDR_REQ:
		IBA_SET(CM_SIDR_REQ_REQUESTID, &msg->sidr_req, local_id);
		break;
	case CM_MSG_SIDR_REP:
		IBA_SET(CM_SIDR_REP_REQUESTID, &msg->sidr_rep, remote_id);
		break;
	default:
		IBA_SET(CM_RTU_LOCAL_COMM_ID, &msg->rtu, local_id);
		IBA_SET(CM_RTU_REMOTE_COMM_ID, &msg->rtu, remote_id);
	}
}

size_t cm_msg_fixed_size(enum cm_msg_type type);
u32 cm_msg_remote_qpn(const union cm_msg *msg);
unsigned int cm_msg_subject(const union cm_msg *msg);
unsigned int cm_msg_code(const union cm_msg *msg);
__be64 cm_msg_service_id(const union cm_msg *msg);
__be64 cm_msg_guid(const union cm_msg *msg);
void cm_msg_get_path(const union cm_msg *msg, bool alternate, struct cm_wire_path *path);
u32 cm_msg_rep_qpn(const union cm_msg *msg, enum ib_qp_type our_type);
void cm_msg_to_event(union cm_msg *msg, struct ib_cm_event *event);

u8 cm_ack_timeout(u8 ca_ack_delay, u8 packet_life_time);

int cm_msg_compose(union cm_msg *msg, enum cm_msg_type type, const struct cm_payload *payload);
void cm_msg_set_subject(union cm_msg *msg, enum cm_subject subject);
void cm_msg_set_remote_qpn(union cm_msg *msg, u32 qpn);
void cm_msg_set_service_id(union cm_msg *msg, __be64 service_id);
void cm_msg_fill_req(union cm_msg *msg, const struct ib_cm_req_param *param, __be64 guid,
		     u8 ca_ack_delay);
void cm_msg_fill_rep(union cm_msg *msg, const struct ib_cm_rep_param *param, __be64 guid,
		     u8 ca_ack_delay, bool xrc);
void cm_msg_fill_lap(union cm_msg *msg, struct sa_path_rec *path, u8 response_timeout,
		     u8 ca_ack_delay);
void cm_msg_fill_sidr_req(union cm_msg *msg, const struct ib_cm_sidr_req_param *param);
void cm_msg_fill_sidr_rep(union cm_msg *msg, const struct ib_cm_sidr_rep_param *param);

#endif /* CM_MSGS_H */
