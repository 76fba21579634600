// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Describes a connection for the tracepoints, for debugfs and for the record of failures. */
#include "conn/event.h"

struct cm_trace_who cm_conn_who(const struct cm_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	return (struct cm_trace_who) {
		.local_id = be32_to_cpu(conn->id.local_id),
		.remote_id = be32_to_cpu(conn->id.remote_id),
		.peer = cm_addr_remote(&conn->addr),
	};
}

/* The connection must have an address. */
void cm_conn_summarize(const struct cm_conn *conn, struct cm_summary *summary)
{
	lockdep_assert_held(&conn->lock);
	strscpy(summary->device, conn->dev->name, sizeof(summary->device));
	summary->local = cm_addr_local(&conn->addr);
	summary->remote = cm_addr_remote(&conn->addr);
	summary->service_id = conn->id.service_id;
	summary->local_id = conn->keys.ids.local_id;
	summary->remote_id = cm_keys_remote_id(&conn->keys);
	summary->local_qpn = conn->qp.local_qpn;
	summary->remote_qpn = conn->qp.remote_qpn;
	summary->state = conn->state;
	summary->passive = conn->keys.passive;
}

static noinline void cm_conn_fail(const struct cm_conn *conn, enum cm_cause cause,
				  unsigned int code)
{
	struct cm_failure failure = { .history = conn->history, .cause = cause, .code = code };

	cm_conn_summarize(conn, &failure.summary);
	cm_failure_record(&failure);
}

/* Records the attempt as failed if @step ends it so. The state has yet to change. */
void cm_conn_note_failure(const struct cm_conn *conn, const struct cm_step *step,
			  const union cm_msg *sent)
{
	const union cm_msg *msg = sent ?: step->received;
	enum cm_msg_type type = msg ? cm_msg_type(msg) : CM_MSG_NONE;

	if (step->input == CM_ON_TIMEOUT)
		cm_conn_fail(conn, CM_CAUSE_TIMEOUT, 0);
	else if (step->input == CM_ON_SEND_ERROR)
		cm_conn_fail(conn, CM_CAUSE_SEND_ERROR, step->event->ib.param.send_status);
	else if (step->input == CM_ON_STALE)
		cm_conn_fail(conn, CM_CAUSE_STALE, 0);
	else if (step->input == CM_RX_REP_STALE && conn->addr.peer)
		cm_conn_fail(conn, CM_CAUSE_REJ_SENT, IB_CM_REJ_STALE_CONN);
	else if (step->input == CM_CALL_DESTROY &&
		 cm_state_in(conn->state, CM_AWAITING_REP | CM_AWAITING_RTU | CM_IN(SIDR_REQ_SENT)))
		cm_conn_fail(conn, CM_CAUSE_ABANDONED, 0);
	else if (type == CM_MSG_REJ)
		cm_conn_fail(conn, sent ? CM_CAUSE_REJ_SENT : CM_CAUSE_REJ_RECEIVED,
			     cm_msg_code(msg));
	else if (type == CM_MSG_SIDR_REP && cm_msg_code(msg) != IB_SIDR_SUCCESS)
		cm_conn_fail(conn, sent ? CM_CAUSE_SIDR_SENT : CM_CAUSE_SIDR_RECEIVED,
			     cm_msg_code(msg));
}
