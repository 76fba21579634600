// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fills in the tracepoints' records. Every drop is counted here too, under the same name. */
#include "diag/stats.h"
#include "diag/trace.h"

#define CREATE_TRACE_POINTS
#include "diag/tracepoints.h"

/* A message is about to be sent for the first time, and the state has yet to change. */
void cm_trace_send(const struct ib_cm_id *id, const union cm_msg *msg)
{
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

void cm_trace_refused(const struct ib_cm_id *id, enum cm_input input)
{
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

void cm_trace_duplicate(const struct ib_cm_id *id, enum cm_input input)
{
	if (input == CM_RX_REQ_AGAIN)
		trace_icm_send_dup_req(id, id->state);
	else if (input == CM_RX_REP_AGAIN)
		trace_icm_send_dup_rep(id, id->state);
}

void cm_trace_send_error(const struct ib_cm_id *id, enum ib_wc_status status)
{
	trace_icm_mad_send_err(id->state, status);
}

/* A reply that is made up on the spot, not for an ID. */
void cm_trace_issue(enum cm_msg_type reply, const union cm_msg *answered)
{
	if (reply == CM_MSG_REJ)
		trace_icm_issue_rej(answered);
	else if (reply == CM_MSG_DREP)
		trace_icm_issue_drep(answered);
}

static struct cm_trace_who cm_trace_msg(const union cm_msg *msg, bool received,
					const struct cm_endpoint *peer)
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

void cm_trace_state(const struct cm_trace_who *who, enum cm_state from, enum cm_state to,
		    enum cm_lap_state lap_state)
{
	trace_icm_state(who, from, to, lap_state);
}

void cm_trace_transmit(const union cm_msg *msg, const struct cm_endpoint *peer, bool repeat)
{
	struct cm_trace_who who = cm_trace_msg(msg, false, peer);

	if (repeat)
		trace_icm_retransmit(&who, cm_msg_type(msg));
	else
		trace_icm_transmit(&who, cm_msg_type(msg));
}

void cm_trace_receive(const union cm_msg *msg, const struct cm_endpoint *sender)
{
	struct cm_trace_who who = cm_trace_msg(msg, true, sender);

	trace_icm_receive(&who, cm_msg_type(msg));
}

void cm_drop_named(enum cm_drop reason, enum cm_msg_type type, const struct cm_trace_who *who)
{
	cm_stats_drop(reason);
	trace_icm_drop(who, type, reason);
}

void cm_drop(enum cm_drop reason, const union cm_msg *msg, bool received,
	     const struct cm_endpoint *peer)
{
	struct cm_trace_who who = cm_trace_msg(msg, received, peer);

	cm_drop_named(reason, msg ? cm_msg_type(msg) : CM_MSG_NONE, &who);
}

/* For an error from resolving an address, making its handle or posting. */
enum cm_drop cm_drop_for_error(int err)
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
