// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * For each message that names a connection by our comm ID: which input it is, and what
 * the connection learns from it. Requests and LAPs have files of their own.
 */
#include <linux/slab.h>

#include "rx/rx.h"

static struct cm_conn *cm_begin_paired(struct cm_rx *rx, struct cm_step *step, enum cm_input input)
{
	return cm_rx_begin(rx, cm_rx_find(rx, CM_MATCH_PAIRED), step, input);
}

/* For a message that has served its purpose without being an input. */
static void cm_recv_done(struct cm_rx *rx, struct cm_conn *conn)
{
	cm_conn_unlock_put(conn);
	cm_event_free(&rx->event);
}

/* The REP that an RTU or an MRA answers may have been a probe. */
static void cm_recv_answer_to_rep(struct cm_rx *rx, enum cm_input input)
{
	struct cm_step step = {};
	struct cm_conn *conn = cm_begin_paired(rx, &step, input);

	if (conn && conn->probed && cm_keepalive_takes_answer(conn, rx))
		cm_recv_done(rx, conn);
	else if (conn)
		cm_rx_commit(rx, conn, &step);
}

void cm_recv_rtu(struct cm_rx *rx)
{
	cm_recv_answer_to_rep(rx, CM_RX_RTU);
}

/* The consumer of a connection that keepalive has ended sent no DREQ, and has had its event. */
void cm_recv_drep(struct cm_rx *rx)
{
	struct cm_step step = {};
	struct cm_conn *conn = cm_begin_paired(rx, &step, CM_RX_DREP);

	if (conn && conn->loss)
		cm_recv_done(rx, conn);
	else if (conn)
		cm_rx_commit(rx, conn, &step);
}

static void cm_rep_accept(struct cm_rx *rx, struct cm_conn *conn)
{
	struct ib_cm_rep_event_param *param = &rx->event.ib.param.rep_rcvd;
	struct cm_addr *alternate = conn->alt ? &conn->alt->addr : NULL;

	param->remote_qpn = conn->keys.ids.remote_qpn;
	conn->qp.remote_qpn = param->remote_qpn;
	conn->qp.sq_psn = param->starting_psn;
	conn->qp.responder_resources = param->responder_resources;
	conn->qp.initiator_depth = param->initiator_depth;
	conn->qp.rnr_retry_count = param->rnr_retry_count;
	conn->addr.ack_timeout = cm_ack_timeout(param->target_ack_delay,
						conn->addr.ack_timeout - 1);
	if (alternate)
		alternate->ack_timeout = cm_ack_timeout(param->target_ack_delay,
							alternate->ack_timeout - 1);
	conn->sender = rx->sender;
	conn->keys.paired = true;
	cm_conn_publish_ids(conn);
}

/*
 * The peer ends an exchange whose REP we reject as stale, so a copy that crossed
 * our REJ must not be accepted either. A later REP with that comm ID is the peer's
 * next try, or shows that the REJ was lost.
 */
static bool cm_rep_just_rejected(const struct cm_conn *conn, u32 comm_id)
{
	return comm_id && comm_id == conn->stale_id &&
	       (u32)jiffies - conn->stale_at < msecs_to_jiffies(CM_IN_FLIGHT_MS);
}

/* There is room to remember one such REP. While that is taken, others go unanswered. */
static void cm_rep_reject_stale(struct cm_rx *rx, struct cm_conn *conn, struct cm_step *step)
{
	u32 comm_id = cm_msg_local_id(rx->msg);

	if (!cm_rep_just_rejected(conn, conn->stale_id)) {
		conn->stale_id = comm_id;
		conn->stale_at = jiffies;
	} else if (comm_id != conn->stale_id) {
		cm_rx_refuse(rx, conn, CM_DROP_WRONG_QPN);
		return;
	}
	cm_step_decide(conn, step, CM_RX_REP_STALE);
	cm_rx_commit(rx, conn, step);
}

/* The keys that a REP can find in use. */
enum cm_rep_obstacle { CM_REP_FREE, CM_REP_COMM_ID_TAKEN, CM_REP_QP_TAKEN };

/* Claims both of the peer's keys, or neither. */
static enum cm_rep_obstacle cm_rep_claim(const struct cm_rx *rx, struct cm_conn *conn)
{
	struct cm_keys *keys = &conn->keys;

	keys->ids.remote_guid = cm_msg_guid(rx->msg);
	keys->ids.remote_id = cm_msg_local_id(rx->msg);
	keys->ids.remote_qpn = cm_msg_rep_qpn(rx->msg, conn->qp.type);
	if (!cm_keys_claim(keys, CM_KEY_REMOTE_ID))
		return CM_REP_COMM_ID_TAKEN;
	if (cm_keys_claim(keys, CM_KEY_REMOTE_QP))
		return CM_REP_FREE;
	cm_keys_release(keys, CM_KEY_REMOTE_ID);
	return CM_REP_QP_TAKEN;
}

/*
 * Deals with the REP and returns CM_REP_FREE, unless another connection has one of its
 * keys. Then it sets @ids and returns which, so that the other can have its say. If
 * that has happened already and the obstacle is @standing, the REP is refused.
 */
static enum cm_rep_obstacle cm_rep_try(struct cm_rx *rx, enum cm_rep_obstacle standing,
				       struct cm_ids *ids)
{
	struct cm_keys *keys = cm_rx_find(rx, CM_MATCH_PAIRED | CM_MATCH_UNPAIRED);
	enum cm_input input = keys && keys->paired ? CM_RX_REP_AGAIN : CM_RX_REP;
	struct cm_step step = {};
	struct cm_conn *conn = cm_rx_begin(rx, keys, &step, input);
	enum cm_rep_obstacle obstacle;

	if (!conn)
		return CM_REP_FREE;
	if (!cm_step_accepted(&step)) {
		cm_rx_commit(rx, conn, &step);
		return CM_REP_FREE;
	}
	if (cm_rep_just_rejected(conn, cm_msg_local_id(rx->msg))) {
		cm_rep_reject_stale(rx, conn, &step);
		return CM_REP_FREE;
	}

	obstacle = cm_rep_claim(rx, conn);
	if (!obstacle) {
		cm_rep_accept(rx, conn);
		cm_rx_commit(rx, conn, &step);
	} else if (obstacle != standing) {
		*ids = keys->ids;
		cm_conn_unlock_put(conn);
		return obstacle;
	} else if (obstacle == CM_REP_QP_TAKEN) {
		cm_rep_reject_stale(rx, conn, &step);
	} else {
		cm_rx_refuse(rx, conn, CM_DROP_COMM_ID_IN_USE);
	}
	return CM_REP_FREE;
}

/* Nobody locks two connections, so after a conflict the REP is looked up afresh. */
void cm_recv_rep(struct cm_rx *rx)
{
	enum cm_rep_obstacle obstacle = CM_REP_FREE;
	enum cm_conflict conflict;
	struct cm_keys *holder;
	struct cm_ids ids;

	while ((obstacle = cm_rep_try(rx, obstacle, &ids))) {
		if (obstacle == CM_REP_QP_TAKEN) {
			conflict = cm_conflict_qp(rx, &ids);
		} else {
			holder = cm_lookup(CM_KEY_REMOTE_ID, &ids);
			conflict = cm_conflict_comm_id(rx, holder);
			cm_lookup_end(holder);
		}
		if (conflict == CM_CONFLICT_WAITS)
			return;
		if (conflict == CM_CONFLICT_OVER)
			obstacle = CM_REP_FREE;
	}
}

static void cm_recv_mra_of_req(struct cm_rx *rx)
{
	struct cm_step step = {};
	struct cm_conn *conn;

	conn = cm_rx_begin(rx, cm_rx_find(rx, CM_MATCH_UNPAIRED), &step, CM_RX_MRA_OF_REQ);
	if (!conn)
		return;
	if (cm_step_accepted(&step))
		conn->mra_id = cm_msg_local_id(rx->msg);
	cm_rx_commit(rx, conn, &step);
}

static void cm_recv_mra_of_lap(struct cm_rx *rx)
{
	struct cm_step step = {};
	struct cm_conn *conn = cm_begin_paired(rx, &step, CM_RX_MRA_OF_LAP);

	if (conn)
		cm_rx_commit(rx, conn, &step);
}

void cm_recv_mra(struct cm_rx *rx)
{
	switch (cm_msg_subject(rx->msg)) {
	case CM_OF_REQ:
		cm_recv_mra_of_req(rx);
		break;
	case CM_OF_REP:
		cm_recv_answer_to_rep(rx, CM_RX_MRA_OF_REP);
		break;
	case CM_OF_OTHER:
		cm_recv_mra_of_lap(rx);
		break;
	default:
		cm_rx_drop(rx, CM_DROP_MALFORMED);
	}
}

/* A sender that gave up waiting may never have learned our comm ID, and names its CA instead. */
static struct cm_keys *cm_rej_find_timed_out(const struct cm_rx *rx)
{
	struct cm_ids ids = {
		.remote_guid = cm_msg_guid(rx->msg),
		.remote_id = cm_msg_local_id(rx->msg),
	};
	struct cm_keys *keys = cm_lookup(CM_KEY_REMOTE_ID, &ids);

	if (!keys || (keys->paired && !keys->finished))
		return keys;
	/* The request has yet to be offered. It will find its comm ID gone, and be dropped. */
	if (!keys->paired)
		cm_keys_forget(keys);
	cm_lookup_end(keys);
	return NULL;
}

static struct cm_keys *cm_rej_find(const struct cm_rx *rx)
{
	struct cm_keys *keys = NULL;

	if (cm_msg_code(rx->msg) == IB_CM_REJ_TIMEOUT)
		keys = cm_rej_find_timed_out(rx);
	/* Once a REP has come, a REJ of the REQ is the answer to some other copy of it. */
	if (cm_msg_subject(rx->msg) == CM_OF_REQ)
		return keys ?: cm_rx_find(rx, CM_MATCH_UNPAIRED);
	return keys ?: cm_rx_find(rx, CM_MATCH_PAIRED | CM_MATCH_UNPAIRED);
}

/* Keepalive and a challenge may both be waiting for it. */
static bool cm_rej_is_for_probe(struct cm_conn *conn, const struct cm_rx *rej)
{
	bool for_keepalive = cm_keepalive_takes_denial(conn, rej);

	return cm_challenge_takes_denial(conn, rej) || for_keepalive;
}

void cm_recv_rej(struct cm_rx *rx)
{
	bool stale = cm_msg_code(rx->msg) == IB_CM_REJ_STALE_CONN;
	struct cm_keys *keys = cm_rej_find(rx);
	struct cm_conn *conn = cm_conn_of_keys(keys);
	struct cm_event *unseen = NULL;
	struct cm_step step = {};

	if (conn && cm_rej_is_for_probe(conn, rx)) {
		cm_recv_done(rx, conn);
		return;
	}
	conn = cm_rx_begin(rx, keys, &step, stale ? CM_RX_REJ_STALE : CM_RX_REJ);
	if (!conn)
		return;
	if (conn->state == CM_REP_RCVD)
		unseen = cm_event_take_back(conn, IB_CM_REP_RECEIVED);
	if (unseen && !stale)
		cm_step_decide(conn, &step, CM_RX_REJ_REP_UNSEEN);
	cm_rx_commit(rx, conn, &step);
	cm_event_free(unseen);
}

/* A DREQ from a new address will be challenged. Its MAC is asked for now, for the DREP's sake. */
static struct cm_keys *cm_dreq_find(struct cm_rx *rx)
{
	struct cm_keys *keys = cm_rx_find(rx, CM_MATCH_PAIRED);
	struct cm_conn *conn = cm_conn_of_keys(keys);

	if (!conn || rx->believed || cm_challenge_is_peer(conn, rx))
		return keys;
	cm_conn_unlock_put(conn);
	cm_rx_try_route(rx);
	return cm_rx_find(rx, CM_MATCH_PAIRED);
}

/* If the way back to a peer that has moved can be had, returns room for one more path. */
static struct cm_alt *cm_dreq_prepare_to_follow(struct cm_rx *rx)
{
	if (!rx->believed || cm_rx_try_route(rx) || cm_addr_bind(&rx->back, rx->port))
		return NULL;
	return cm_alt_alloc();
}

/* @spare is from cm_dreq_prepare_to_follow(), and is taken if the connection needs it. */
static void cm_dreq_accept(struct cm_rx *rx, struct cm_conn *conn, struct cm_alt **spare)
{
	conn->tid = rx->msg->hdr.tid;
	if (!*spare || conn->dev != rx->port->dev)
		return;
	if (!conn->alt)
		swap(conn->alt, *spare);
	/* The old path stays held, because the consumer's QP attributes borrow its GID. */
	cm_addr_move(&conn->alt->former, &conn->addr);
	cm_addr_copy(&conn->addr, &rx->back);
	conn->addr.ack_timeout = conn->alt->former.ack_timeout;
}

void cm_recv_dreq(struct cm_rx *rx)
{
	struct cm_alt *spare = cm_dreq_prepare_to_follow(rx);
	struct cm_step step = {};
	struct cm_conn *conn = cm_rx_begin(rx, cm_dreq_find(rx), &step, CM_RX_DREQ);

	if (conn && cm_msg_remote_qpn(rx->msg) != conn->qp.local_qpn) {
		cm_rx_refuse(rx, conn, CM_DROP_WRONG_QPN);
	} else if (conn && cm_state_in(conn->state, CM_OWING_RTU) && cm_rx_defer(rx, conn)) {
		cm_conn_unlock_put(conn);
	} else if (conn) {
		if (cm_step_accepted(&step))
			cm_dreq_accept(rx, conn, &spare);
		cm_rx_commit(rx, conn, &step);
	}
	kfree(spare);
}

/* The event shows the request's GID, so its device must outlast the event. */
static bool cm_sidr_rep_accept(struct cm_rx *rx, struct cm_conn *conn)
{
	if (conn->dev != rx->port->dev) {
		if (!cm_device_enter(conn->dev))
			return false;
		rx->other_device = conn->dev;
	}
	cm_addr_copy(&rx->back, &conn->addr);
	rx->routed = true;
	rx->event.ib.param.sidr_rep_rcvd.sgid_attr = rx->back.attr.grh.sgid_attr;
	return true;
}

void cm_recv_sidr_rep(struct cm_rx *rx)
{
	struct cm_step step = {};
	struct cm_conn *conn;

	conn = cm_rx_begin(rx, cm_rx_find(rx, CM_MATCH_UNPAIRED), &step, CM_RX_SIDR_REP);
	if (conn && cm_step_accepted(&step) && !cm_sidr_rep_accept(rx, conn))
		cm_rx_refuse(rx, conn, CM_DROP_DEVICE_GONE);
	else if (conn)
		cm_rx_commit(rx, conn, &step);
}

void cm_recv_apr(struct cm_rx *rx)
{
	bool accepted = cm_msg_code(rx->msg) == IB_CM_APR_SUCCESS;
	struct cm_step step = {};
	struct cm_conn *conn;

	conn = cm_begin_paired(rx, &step, accepted ? CM_RX_APR_ACCEPTED : CM_RX_APR_REFUSED);
	if (conn && cm_conn_lap_msg(conn) && conn->alt->lap_msg->msg.hdr.tid != rx->msg->hdr.tid)
		cm_rx_refuse(rx, conn, CM_DROP_WRONG_TID);
	else if (conn)
		cm_rx_commit(rx, conn, &step);
}
