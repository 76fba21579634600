// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Completes the message that a step sends, with the connection's IDs, and keeps a
 * copy of an answer that a duplicate may ask for again.
 */
#include <linux/slab.h>

#include "conn/conn.h"

/* Makes a message that the CM sends on its own account. */
void cm_step_compose(const struct cm_conn *conn, const struct cm_effects *effects,
		     union cm_msg *msg)
{
	struct cm_payload payload = { .code = effects->code };
	const struct cm_device *dev = conn->dev;

	/* The peer may not have told us its comm ID, and finds the connection by this. */
	if (effects->send == CM_MSG_REJ && effects->code == CM_CODE_TIMEOUT) {
		payload.info = &dev->guid;
		payload.info_len = sizeof(dev->guid);
	}
	cm_msg_compose(msg, effects->send, &payload);
	/* This REP is a probe. A peer that has the connection reads only the comm IDs. */
	if (effects->send == CM_MSG_REP)
		cm_msg_fill_rep(msg, &(struct ib_cm_rep_param) { .qp_num = conn->qp.local_qpn },
				dev->guid, dev->ack_delay, conn->qp.type == IB_QPT_XRC_TGT);
}

static bool cm_answers_lap(enum cm_msg_type type, const struct cm_effects *effects)
{
	return type == CM_MSG_APR || (type == CM_MSG_MRA && effects->subject == CM_OF_OTHER);
}

/* A request starts a transaction, and an answer has the TID of its request. */
static __be64 cm_compose_tid(const struct cm_conn *conn, const struct cm_effects *effects,
			     enum cm_msg_type type)
{
	u64 agent = (u64)cm_addr_port(&conn->addr)->hi_tid << 32;

	switch (type) {
	case CM_MSG_REQ:
	case CM_MSG_DREQ:
	case CM_MSG_SIDR_REQ:
		return cpu_to_be64(agent | (__force u32)conn->id.local_id);
	case CM_MSG_LAP:
		/* Each LAP has its own, so that a late APR is not taken for the next one's. */
		return cpu_to_be64(agent | cm_random_id());
	default:
		return cm_answers_lap(type, effects) ? conn->alt->tid : conn->tid;
	}
}

static void cm_compose_ids(const struct cm_conn *conn, const struct cm_effects *effects,
			   union cm_msg *msg)
{
	const struct cm_keys *keys = &conn->keys;
	enum cm_msg_type type = cm_msg_type(msg);
	/* A REQ refused outright was never given a comm ID, as far as the peer knows. */
	bool anonymous = type == CM_MSG_REJ && conn->state == CM_REQ_RCVD;

	cm_msg_set_ids(msg, cm_compose_tid(conn, effects, type), anonymous ? 0 : keys->ids.local_id,
		       keys->paired ? keys->ids.remote_id : conn->mra_id);
	if (type == CM_MSG_MRA || type == CM_MSG_REJ)
		cm_msg_set_subject(msg, effects->subject);
	else if (type == CM_MSG_DREQ || type == CM_MSG_LAP)
		cm_msg_set_remote_qpn(msg, conn->qp.remote_qpn);
	else if (type == CM_MSG_SIDR_REP)
		cm_msg_set_service_id(msg, conn->id.service_id);
}

/* A bare RTU, MRA or DREP can be made again, which spares most connections any copy. */
static bool cm_answer_needs_copy(enum cm_msg_type type, bool has_data)
{
	return has_data || (type != CM_MSG_RTU && type != CM_MSG_MRA && type != CM_MSG_DREP);
}

/*
 * @copy is of @msg, or NULL. Returns the copy that it replaces. The last message of an
 * exchange will go to its timewait record.
 */
static union cm_msg *cm_answer_keep(struct cm_conn *conn, const struct cm_effects *effects,
				    const union cm_msg *msg, union cm_msg *copy)
{
	if (effects->keep == CM_MSG_MRA)
		conn->mra_timeout = cm_msg_code(msg);

	if (cm_state_in(effects->next, CM_FINISHED))
		swap(conn->keys.answer, copy);
	else if (cm_answers_lap(effects->keep, effects))
		swap(conn->alt->answer, copy);
	else
		swap(conn->answer, copy);
	return copy;
}

/* Returns what is kept where the reply that @effects call for would be. Its type may differ. */
const union cm_msg *cm_conn_kept_answer(const struct cm_conn *conn,
					const struct cm_effects *effects)
{
	lockdep_assert_held(&conn->lock);
	if (cm_answers_lap(effects->reply, effects))
		return conn->alt->answer;
	if (effects->reply == CM_MSG_RTU || effects->reply == CM_MSG_MRA)
		return conn->answer;
	return conn->keys.answer;
}

static int cm_step_send(struct cm_conn *conn, struct cm_step *step, const union cm_msg *msg)
{
	cm_trace_send(&conn->id, msg);
	if (step->effects.lap_msg == CM_PENDING_START)
		return cm_pending_start(conn, &conn->alt->lap_msg, msg, step->ah, step->now);
	if (step->effects.msg == CM_PENDING_START)
		return cm_pending_start(conn, &conn->msg, msg, step->ah, step->now);
	/* A peer that has not been sent the REQ has no use for its REJ. */
	if (conn->msg && conn->msg->repair.type == CM_MSG_REQ && !conn->msg->posted)
		return 0;
	return cm_send_once(conn, msg, step->ah, step->now);
}

/* Sends @msg, keeps it, or both, as the step's effects say. */
int cm_step_emit(struct cm_conn *conn, struct cm_step *step, union cm_msg *msg)
{
	const struct cm_effects *effects = &step->effects;
	union cm_msg *copy = NULL;
	int err = 0;

	cm_compose_ids(conn, effects, msg);
	if (effects->keep && cm_answer_needs_copy(effects->keep, step->has_data)) {
		copy = kmemdup(msg, sizeof(*msg), GFP_ATOMIC | __GFP_NOWARN);
		if (!copy && !effects->unsent)
			return -ENOMEM;
		/* With no answer for a repeated request, let the consumer see it again. */
		if (!copy && effects->keep != CM_MSG_DREP && effects->keep != CM_MSG_APR)
			cm_keys_forget(&conn->keys);
	}
	if (effects->send)
		err = cm_step_send(conn, step, msg);
	if (effects->keep && (!err || effects->unsent))
		copy = cm_answer_keep(conn, effects, msg, copy);
	cm_msg_free(copy);
	return err;
}
