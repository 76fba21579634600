// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds the connection that a message is for and makes the message an input.
 * This runs in the port's receive handler or from its inbox, so states change
 * in arrival order; whatever would have to wait is parked instead.
 */
#include <linux/slab.h>

#include "cm_attempt.h"
#include "cm_outbox.h"
#include "cm_params.h"
#include "cm_recv.h"
#include "cm_reply.h"
#include "cm_route.h"
#include "cm_trace.h"

static struct kmem_cache *cm_rx_cache;

static void cm_rx_release(struct cm_event *event)
{
	struct cm_rx *rx = container_of(event, struct cm_rx, event);
	struct cm_device *dev = rx->port->dev;

	cm_addr_release(&rx->back);
	cm_mad_free_received(rx->received);
	kmem_cache_free(cm_rx_cache, rx);
	cm_device_exit(dev);
}

void cm_rx_drop(struct cm_rx *rx, enum cm_drop reason)
{
	cm_drop_at(reason, rx->msg, !rx->replying, &rx->sender);
	cm_event_free(&rx->event);
}

/* @conn is that of @x and locked, or NULL. */
bool cm_rx_from_peer(const struct cm_rx *rx, const struct cm_exchange *x,
		     const struct cm_conn *conn)
{
	if (!cm_param(check_sender))
		return true;
	if (x->dev != rx->port->dev)
		return false;
	if (cm_exchange_is(x, CM_X_PAIRED) && cm_place_matches(&x->sender, &rx->sender, rx->port))
		return true;
	return conn && cm_attempt_knows(&conn->attempt, &rx->sender, rx->port);
}

static void cm_rx_count(struct cm_rx *rx, const struct cm_effects *effects)
{
	if (effects->duplicate)
		cm_port_count(rx->port, CM_RX_DUPLICATES, cm_msg_type(rx->msg));
}

/* For a message with no connection: @x is all that is remembered, or NULL. */
static void cm_rx_orphan(struct cm_rx *rx, const struct cm_exchange *x, enum cm_input input)
{
	struct cm_effects effects = cm_fsm_decide(CM_DEAD, CM_LAP_UNINIT, input);
	const union cm_msg *kept = x && cm_rx_from_peer(rx, x, NULL) ? cm_exchange_answer(x) : NULL;

	effects.duplicate &= x || input == CM_RX_DREQ;
	cm_rx_count(rx, &effects);
	if (cm_reply_prepare(rx, &effects, kept, 0, 0))
		cm_reply_stateless(rx);
	else
		cm_rx_drop(rx, effects.drop);
}

/**
 * cm_rx_begin - Lock the connection that a message is for.
 * @rx: The message.
 * @x: The exchange that it names, or NULL.
 * @step: With its input set.
 *
 * Return: The connection, for cm_rx_commit() or cm_rx_refuse(). NULL if there
 * is none or the sender is not its peer, and then @rx has been dealt with.
 */
struct cm_conn *cm_rx_begin(struct cm_rx *rx, struct cm_exchange *x, struct cm_step *step)
{
	struct cm_conn *conn;

	step->received = rx->msg;
	conn = x ? cm_conn_of_exchange(x, step) : NULL;
	if (!conn) {
		cm_rx_orphan(rx, x, step->input);
		return NULL;
	}
	if (!cm_rx_from_peer(rx, x, conn)) {
		cm_rx_refuse(rx, conn, step, CM_DROP_WRONG_SENDER);
		return NULL;
	}
	return conn;
}

void cm_rx_refuse(struct cm_rx *rx, struct cm_conn *conn, struct cm_step *step,
		  enum cm_drop reason)
{
	cm_history_note(&conn->attempt.history, CM_NOTE_RX, cm_msg_type(rx->msg));
	cm_history_note(&conn->attempt.history, CM_NOTE_DROP, reason);
	cm_conn_release(conn, step);
	cm_rx_drop(rx, reason);
}

static bool cm_rx_prepare_reply(struct cm_rx *rx, struct cm_conn *conn,
				const struct cm_effects *effects)
{
	const union cm_msg *kept = NULL;

	if (effects->reply == CM_MSG_REP) {
		kept = cm_outbox_message(conn->msg);
		cm_outbox_note_replay(conn->msg);
	} else if (effects->replay) {
		kept = cm_attempt_kept(&conn->attempt, effects);
	}
	if (!cm_reply_prepare(rx, effects, kept, be32_to_cpu(conn->id.local_id),
			      conn->attempt.mra_timeout))
		return false;
	cm_history_note(&conn->attempt.history, CM_NOTE_TX, effects->reply);
	return true;
}

/* Give the connection the input, unlock it, and see the message on its way. */
void cm_rx_commit(struct cm_rx *rx, struct cm_conn *conn, struct cm_step *step)
{
	const struct cm_effects *effects = &step->effects;
	bool reply;

	cm_history_note(&conn->attempt.history, CM_NOTE_RX, cm_msg_type(rx->msg));
	step->event = &rx->event;
	cm_conn_input(conn, step);
	/* An event cannot be delivered, and so freed, before the unlock. */
	cm_rx_count(rx, effects);
	if (effects->reply && effects->duplicate)
		cm_trace_duplicate(conn, step->input);
	reply = effects->reply && cm_rx_prepare_reply(rx, conn, effects);
	if (!reply && effects->drop && !effects->duplicate)
		cm_history_note(&conn->attempt.history, CM_NOTE_DROP, effects->drop);
	cm_conn_release(conn, step);

	if (reply)
		cm_reply_send(rx);
	else if (effects->drop)
		cm_rx_drop(rx, effects->drop);
	else
		cm_event_free(step->event);
}

/*
 * True if a live connection has the peer's QP. The peer has evidently lost
 * that connection, so if the message is really from the peer, it is ended.
 */
bool cm_rx_ends_stale(struct cm_rx *rx, const struct cm_peer_ids *peer)
{
	struct cm_step step = { .input = CM_ON_STALE, .may_sleep = true };
	struct cm_exchange *x = cm_exchange_by_qpn(peer);
	struct cm_conn *conn = x ? cm_conn_of_exchange(x, &step) : NULL;
	bool stale = conn && !cm_exchange_is(x, CM_X_QP_FREE);

	if (stale && cm_rx_from_peer(rx, x, conn))
		cm_conn_input(conn, &step);
	else if (stale)
		cm_drop_at(CM_DROP_WRONG_SENDER, rx->msg, true, &rx->sender);
	if (conn)
		cm_conn_release(conn, &step);
	cm_exchange_put(x);
	return stale;
}

/* Which of the exchanges with the message's Remote Comm ID it can be for. */
enum cm_match {
	CM_MATCH_PAIRED = BIT(0),	/* one whose peer has its Local Comm ID */
	CM_MATCH_UNPAIRED = BIT(1),	/* one of ours that has no peer yet */
};

static struct cm_exchange *cm_rx_find(const struct cm_rx *rx, unsigned int match)
{
	struct cm_exchange *x = cm_exchange_by_local_id(cm_msg_remote_id(rx->msg));

	if (x && cm_exchange_is(x, CM_X_PAIRED)) {
		if (match & CM_MATCH_PAIRED && x->peer.comm_id == cm_msg_local_id(rx->msg))
			return x;
	} else if (x && match & CM_MATCH_UNPAIRED && !cm_exchange_is(x, CM_X_PASSIVE)) {
		return x;
	}
	cm_exchange_put(x);
	return NULL;
}

struct cm_exchange *cm_rx_find_paired(const struct cm_rx *rx)
{
	return cm_rx_find(rx, CM_MATCH_PAIRED);
}

/* Takes the reference to @x. */
static void cm_recv_plain(struct cm_rx *rx, struct cm_exchange *x, enum cm_input input)
{
	struct cm_step step = { .input = input };
	struct cm_conn *conn = cm_rx_begin(rx, x, &step);

	if (conn)
		cm_rx_commit(rx, conn, &step);
	cm_exchange_put(x);
}

static void cm_accept_rep(struct cm_rx *rx, struct cm_conn *conn, struct cm_exchange *x)
{
	struct ib_cm_rep_event_param *param = &rx->event.ib.param.rep_rcvd;
	struct cm_attempt *attempt = &conn->attempt;
	struct cm_addr *alternate = attempt->alt ? &attempt->alt->addr : NULL;

	param->remote_qpn = x->peer.qpn;
	attempt->qp.remote_qpn = param->remote_qpn;
	attempt->qp.sq_psn = param->starting_psn;
	attempt->qp.responder_resources = param->responder_resources;
	attempt->qp.initiator_depth = param->initiator_depth;
	attempt->qp.rnr_retry_count = param->rnr_retry_count;
	attempt->addr.ack_timeout = cm_ack_timeout(param->target_ack_delay,
						   attempt->addr.ack_timeout - 1);
	if (alternate)
		alternate->ack_timeout = cm_ack_timeout(param->target_ack_delay,
							alternate->ack_timeout - 1);
	x->sender = rx->sender;
	cm_exchange_mark(x, CM_X_PAIRED);
	cm_attempt_publish(conn);
}

/*
 * The peer ends an exchange whose REP we reject, so no later copy of that REP
 * may be accepted. There is room to remember one: any other that is stale is
 * dropped, and the peer repeats it.
 */
static bool cm_rejects_stale_rep(struct cm_attempt *attempt, u32 comm_id)
{
	attempt->stale_id = attempt->stale_id ?: comm_id;
	return attempt->stale_id == comm_id;
}

/* Keys cannot be taken under the lock, so the connection is locked before and after. */
static void cm_recv_first_rep(struct cm_rx *rx, struct cm_exchange *x)
{
	struct cm_peer_ids peer = { cm_msg_local_id(rx->msg), cm_msg_guid(rx->msg) };
	struct cm_step step = { .input = CM_RX_REP };
	struct cm_conn *conn = cm_rx_begin(rx, x, &step);
	int err;

	if (!conn)
		return;
	if (!cm_state_in(conn->state, CM_AWAITING_REP) && !cm_exchange_is(x, CM_X_PAIRED)) {
		cm_rx_commit(rx, conn, &step);
		return;
	}
	if (peer.comm_id && peer.comm_id == conn->attempt.stale_id) {
		step.input = CM_RX_REP_STALE;
		cm_rx_commit(rx, conn, &step);
		return;
	}
	peer.qpn = cm_msg_rep_qpn(rx->msg, conn->attempt.qp.type);
	cm_conn_release(conn, &step);

	err = cm_exchange_claim(x, &peer, true);
	if (err == -ESTALE && cm_rx_ends_stale(rx, &peer))
		step.input = CM_RX_REP_STALE;
	else if (err == -ESTALE)
		err = cm_exchange_claim(x, &peer, true);

	conn = cm_rx_begin(rx, x, &step);
	if (!conn)
		return;
	if (err && (step.input == CM_RX_REP ||
		    !cm_rejects_stale_rep(&conn->attempt, peer.comm_id))) {
		cm_rx_refuse(rx, conn, &step, cm_drop_for_claim_error(err));
		return;
	}
	if (cm_conn_accepts(conn, step.input))
		cm_accept_rep(rx, conn, x);
	cm_rx_commit(rx, conn, &step);
}

static void cm_recv_rep(struct cm_rx *rx)
{
	struct cm_exchange *x = cm_rx_find(rx, CM_MATCH_PAIRED | CM_MATCH_UNPAIRED);

	if (x && cm_exchange_is(x, CM_X_PAIRED)) {
		cm_recv_plain(rx, x, CM_RX_REP_AGAIN);
		return;
	}
	cm_recv_first_rep(rx, x);
	cm_exchange_put(x);
}

static void cm_recv_rtu(struct cm_rx *rx)
{
	cm_recv_plain(rx, cm_rx_find_paired(rx), CM_RX_RTU);
}

static void cm_recv_mra(struct cm_rx *rx)
{
	switch (cm_msg_subject(rx->msg)) {
	case CM_OF_REQ:
		cm_recv_plain(rx, cm_rx_find(rx, CM_MATCH_UNPAIRED), CM_RX_MRA_OF_REQ);
		break;
	case CM_OF_REP:
		cm_recv_plain(rx, cm_rx_find_paired(rx), CM_RX_MRA_OF_REP);
		break;
	case CM_OF_OTHER:
		cm_recv_plain(rx, cm_rx_find_paired(rx), CM_RX_MRA_OF_LAP);
		break;
	default:
		cm_rx_drop(rx, CM_DROP_MALFORMED);
	}
}

static struct cm_exchange *cm_rx_find_rejected(const struct cm_rx *rx)
{
	struct cm_peer_ids peer = { cm_msg_local_id(rx->msg), cm_msg_guid(rx->msg) };
	struct cm_exchange *x;

	/* A sender that gave up waiting may never have learned our comm ID. */
	if (cm_msg_code(rx->msg) == IB_CM_REJ_TIMEOUT) {
		x = cm_exchange_by_comm_id(&peer);
		if (x && cm_exchange_is(x, CM_X_PAIRED) && !cm_exchange_is(x, CM_X_FINISHED))
			return x;
		cm_exchange_put(x);
	}
	/* Once a REP has come, a REJ of the REQ is the answer to some other copy of it. */
	if (cm_msg_subject(rx->msg) == CM_OF_REQ)
		return cm_rx_find(rx, CM_MATCH_UNPAIRED);
	return cm_rx_find(rx, CM_MATCH_PAIRED | CM_MATCH_UNPAIRED);
}

static void cm_recv_rej(struct cm_rx *rx)
{
	cm_stats_rej(rx->msg, false);
	cm_recv_plain(rx, cm_rx_find_rejected(rx),
		      cm_msg_code(rx->msg) == IB_CM_REJ_STALE_CONN ? CM_RX_REJ_STALE : CM_RX_REJ);
}

static void cm_recv_dreq(struct cm_rx *rx)
{
	struct cm_exchange *x = cm_rx_find_paired(rx);
	struct cm_step step = { .input = CM_RX_DREQ };
	struct cm_conn *conn = cm_rx_begin(rx, x, &step);

	if (conn && cm_msg_remote_qpn(rx->msg) != conn->attempt.qp.local_qpn) {
		cm_rx_refuse(rx, conn, &step, CM_DROP_WRONG_QPN);
	} else if (conn) {
		if (cm_conn_accepts(conn, step.input))
			conn->attempt.tid = rx->msg->hdr.tid;
		cm_rx_commit(rx, conn, &step);
	}
	cm_exchange_put(x);
}

static void cm_recv_drep(struct cm_rx *rx)
{
	cm_recv_plain(rx, cm_rx_find_paired(rx), CM_RX_DREP);
}

static void cm_recv_sidr_rep(struct cm_rx *rx)
{
	struct cm_exchange *x = cm_rx_find(rx, CM_MATCH_UNPAIRED);
	struct cm_step step = { .input = CM_RX_SIDR_REP };
	struct cm_conn *conn = cm_rx_begin(rx, x, &step);

	/* Whatever check_sender says: the event holds a GID, and keeps only its own device. */
	if (conn && conn->dev != rx->port->dev) {
		cm_rx_refuse(rx, conn, &step, CM_DROP_WRONG_SENDER);
	} else if (conn) {
		if (cm_conn_accepts(conn, step.input)) {
			cm_addr_copy(&rx->back, &conn->attempt.addr);
			rx->event.ib.param.sidr_rep_rcvd.sgid_attr = rx->back.ah.grh.sgid_attr;
		}
		cm_rx_commit(rx, conn, &step);
	}
	cm_exchange_put(x);
}

static void cm_recv_apr(struct cm_rx *rx)
{
	bool accepted = cm_msg_code(rx->msg) == IB_CM_APR_SUCCESS;
	struct cm_step step = { .input = accepted ? CM_RX_APR_ACCEPTED : CM_RX_APR_REFUSED };
	struct cm_exchange *x = cm_rx_find_paired(rx);
	struct cm_conn *conn = cm_rx_begin(rx, x, &step);

	if (conn && conn->lap_msg && cm_outbox_message(conn->lap_msg)->hdr.tid != rx->msg->hdr.tid)
		cm_rx_refuse(rx, conn, &step, CM_DROP_WRONG_TID);
	else if (conn)
		cm_rx_commit(rx, conn, &step);
	cm_exchange_put(x);
}

static void (*const cm_receivers[CM_MSG_COUNT])(struct cm_rx *rx) = {
	[CM_MSG_REQ] = cm_recv_request,
	[CM_MSG_MRA] = cm_recv_mra,
	[CM_MSG_REJ] = cm_recv_rej,
	[CM_MSG_REP] = cm_recv_rep,
	[CM_MSG_RTU] = cm_recv_rtu,
	[CM_MSG_DREQ] = cm_recv_dreq,
	[CM_MSG_DREP] = cm_recv_drep,
	[CM_MSG_SIDR_REQ] = cm_recv_request,
	[CM_MSG_SIDR_REP] = cm_recv_sidr_rep,
	[CM_MSG_LAP] = cm_recv_lap,
	[CM_MSG_APR] = cm_recv_apr,
};

/* Not every RoCE driver counts the network header in the length: qedr does not. */
static bool cm_rx_truncated(const struct cm_rx *rx)
{
	size_t header = rx->port->roce ? 0 : sizeof(struct ib_grh);

	return rx->received->wc->byte_len < header + sizeof(*rx->msg);
}

/* One port's messages come here one at a time, in the order of their arrival. */
void cm_recv_check(struct cm_rx *rx)
{
	enum cm_msg_type type = cm_msg_type(rx->msg);
	int err = cm_route_ends(rx->port, rx->received, &rx->local, &rx->sender);

	if (!type) {
		cm_rx_drop(rx, CM_DROP_UNKNOWN_ATTRIBUTE);
	} else if (cm_rx_truncated(rx)) {
		cm_rx_drop(rx, CM_DROP_TRUNCATED);
	} else if (err) {
		cm_rx_drop(rx, CM_DROP_NO_RETURN_ADDRESS);
	} else {
		cm_trace_receive(rx->msg, &rx->sender);
		cm_msg_to_event(rx->msg, &rx->event.ib);
		cm_receivers[type](rx);
	}
}

void cm_recv(struct cm_port *port, struct ib_mad_recv_wc *received)
{
	union cm_msg *msg = (union cm_msg *)received->recv_buf.mad;
	enum cm_drop drop = CM_DROP_DEVICE_GONE;
	struct cm_rx *rx;

	cm_port_count(port, CM_RX_MSGS, cm_msg_type(msg));
	if (!cm_device_enter(port->dev))
		goto drop;
	rx = kmem_cache_zalloc(cm_rx_cache, GFP_NOIO | __GFP_NOWARN);
	if (!rx) {
		cm_device_exit(port->dev);
		drop = CM_DROP_NO_MEMORY;
		goto drop;
	}
	rx->event.release = cm_rx_release;
	rx->port = port;
	rx->received = received;
	rx->msg = msg;
	cm_gauge_inc(CM_LIVE_EVENTS);
	if (!cm_inbox_takes(rx))
		cm_recv_check(rx);
	return;

drop:
	cm_drop_at(drop, msg, true, NULL);
	cm_mad_free_received(received);
}

int cm_recv_init(void)
{
	cm_rx_cache = KMEM_CACHE(cm_rx, 0);
	return cm_rx_cache ? 0 : -ENOMEM;
}

void cm_recv_exit(void)
{
	kmem_cache_destroy(cm_rx_cache);
}
