// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "cm_trace.h"

struct cm_trace_who {
	u32 local_id;
	u32 remote_id;
	struct cm_place peer;
};

#define CREATE_TRACE_POINTS
#include "cm_tracepoints.h"

/* A message is about to be sent for the first time, and the state has yet to change. */
void cm_trace_send(const struct cm_conn *conn, const union cm_msg *msg)
{
	const struct ib_cm_id *id = &conn->id;

	switch (cm_msg_type(msg)) {
	case CM_MSG_REQ:
		trace_icm_send_req(id, id->state);
		break;
	case CM_MSG_MRA:
		trace_icm_send_mra(id, id->state);
		break;
	case CM_MSG_REJ:
		trace_icm_send_rej(id, cm_msg_code(msg));
		break;
	case CM_MSG_REP:
		trace_icm_send_rep(id, id->state);
		break;
	case CM_MSG_RTU:
		trace_icm_send_rtu(id, id->state);
		break;
	case CM_MSG_DREQ:
		trace_icm_send_dreq(id, id->state);
		break;
	case CM_MSG_DREP:
		/* Stock's shows the new state, for this message alone. */
		trace_icm_send_drep(id, IB_CM_TIMEWAIT);
		break;
	case CM_MSG_SIDR_REQ:
		trace_icm_send_sidr_req(id, id->state);
		break;
	case CM_MSG_SIDR_REP:
		trace_icm_send_sidr_rep(id, id->state);
		break;
	default:
		break;
	}
}

void cm_trace_refused(const struct cm_conn *conn, enum cm_input input)
{
	const struct ib_cm_id *id = &conn->id;

	if (input == CM_CALL_REP)
		trace_icm_send_rep_err(id);
	else if (input == CM_CALL_RTU)
		trace_icm_send_cm_rtu_err(id, id->state);
	else if (input == CM_CALL_DREP)
		trace_icm_send_drep_err(id, id->state);
	else if (input == CM_CALL_REJ)
		trace_icm_send_unknown_rej_err(id, id->state);
	else if (input == CM_CALL_MRA || input == CM_CALL_MRA_DELAYED)
		trace_icm_send_mra_unknown_err(id, id->state);
}

void cm_trace_duplicate(const struct cm_conn *conn, enum cm_input input)
{
	if (input == CM_RX_REQ_AGAIN)
		trace_icm_send_dup_req(&conn->id, conn->id.state);
	else if (input == CM_RX_REP_AGAIN)
		trace_icm_send_dup_rep(&conn->id, conn->id.state);
}

void cm_trace_send_error(const struct cm_conn *conn, enum ib_wc_status status)
{
	trace_icm_mad_send_err(conn->id.state, status);
}

/* A reply that is made up on the spot, not for an ID. */
void cm_trace_issue(enum cm_msg_type reply, const union cm_msg *answered)
{
	if (reply == CM_MSG_REJ)
		trace_icm_issue_rej(answered);
	else if (reply == CM_MSG_DREP)
		trace_icm_issue_drep(answered);
}

static const struct cm_place *cm_trace_far_end(const struct cm_addr *addr, struct cm_place *place)
{
	if (!addr || !addr->peer)
		return NULL;
	cm_addr_places(addr, NULL, place);
	return place;
}

static struct cm_trace_who cm_trace_conn(const struct cm_conn *conn)
{
	struct cm_trace_who who = {
		.local_id = be32_to_cpu(conn->id.local_id),
		.remote_id = be32_to_cpu(conn->id.remote_id),
	};

	cm_trace_far_end(&conn->attempt.addr, &who.peer);
	return who;
}

static struct cm_trace_who cm_trace_msg(const union cm_msg *msg, bool received,
					const struct cm_place *peer)
{
	struct cm_trace_who who = {};

	if (peer)
		who.peer = *peer;
	if (msg && cm_msg_type(msg)) {
		who.local_id = cm_msg_type(msg) == CM_MSG_SIDR_REP ? 0 : cm_msg_local_id(msg);
		who.remote_id = cm_msg_remote_id(msg);
	}
	if (received)
		swap(who.local_id, who.remote_id);
	return who;
}

void cm_trace_state(const struct cm_conn *conn, enum cm_state next, enum cm_lap_state next_lap)
{
	struct cm_trace_who who;

	if (!trace_icm_state_enabled())
		return;
	who = cm_trace_conn(conn);
	trace_icm_state(&who, conn->state, next, next_lap);
}

void cm_trace_transmit(const struct cm_packet *packet)
{
	struct cm_trace_who who;
	struct cm_place peer;

	if (!trace_icm_transmit_enabled() && !trace_icm_retransmit_enabled())
		return;
	who = cm_trace_msg(packet->msg, false, cm_trace_far_end(packet->addr, &peer));
	if (packet->repeat)
		trace_icm_retransmit(&who, cm_msg_type(packet->msg));
	else
		trace_icm_transmit(&who, cm_msg_type(packet->msg));
}

void cm_trace_receive(const union cm_msg *msg, const struct cm_place *sender)
{
	struct cm_trace_who who;

	if (!trace_icm_receive_enabled())
		return;
	who = cm_trace_msg(msg, true, sender);
	trace_icm_receive(&who, cm_msg_type(msg));
}

void cm_drop_at(enum cm_drop reason, const union cm_msg *msg, bool received,
		const struct cm_place *peer)
{
	struct cm_trace_who who = cm_trace_msg(msg, received, peer);

	cm_stats_drop(reason);
	trace_icm_drop(&who, msg ? cm_msg_type(msg) : CM_MSG_NONE, reason);
}

void cm_drop(enum cm_drop reason, const union cm_msg *outgoing, const struct cm_addr *addr)
{
	struct cm_place peer;

	cm_drop_at(reason, outgoing, false, cm_trace_far_end(addr, &peer));
}

/* A request that already has its ID, which is locked. */
void cm_drop_request(enum cm_drop reason, enum cm_msg_type type, const struct cm_conn *conn)
{
	struct cm_trace_who who = cm_trace_conn(conn);

	cm_stats_drop(reason);
	trace_icm_drop(&who, type, reason);
}

/* For an error from resolving an address, making its handle or posting. */
enum cm_drop cm_drop_for_send_error(int err)
{
	switch (err) {
	case -ENOMEM:
		return CM_DROP_NO_MEMORY;
	case -ENOBUFS:
		return CM_DROP_PEER_LIMIT;
	case -EADDRNOTAVAIL:
	case -EINPROGRESS:
		return CM_DROP_SOURCE_GID_GONE;
	default:
		return CM_DROP_SEND_FAILED;
	}
}

/* For an error from cm_exchange_claim(). */
enum cm_drop cm_drop_for_claim_error(int err)
{
	if (err == -ENOMEM)
		return CM_DROP_NO_MEMORY;
	if (err == -ESTALE)
		return CM_DROP_WRONG_QPN;
	return err == -EEXIST ? CM_DROP_COMM_ID_IN_USE : CM_DROP_DUPLICATE;
}
