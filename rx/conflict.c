// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Decides what happens when a new REQ or REP names a comm ID or a QP that is in use. */
#include "rx/rx.h"

/* The peer sent its DREQ first, and the handler may be about to answer and so free the keys. */
static bool cm_conflict_awaits_drep(struct cm_rx *rx, struct cm_conn *conn)
{
	return (conn->state == CM_DREQ_RCVD || cm_event_deferred(conn)) && cm_rx_defer(rx, conn);
}

/* @holder is the result of looking the comm ID up. It stays the caller's. */
enum cm_conflict cm_conflict_comm_id(struct cm_rx *rx, struct cm_keys *holder)
{
	struct cm_conn *conn = cm_conn_of_keys(holder);
	u64 digest = rx->event.digest;

	if (!holder)
		return CM_CONFLICT_OVER;
	/* Stock would have forgotten a destroyed connection, so one that lingers gives way. */
	if (conn && conn->state == CM_LINGER && !cm_keys_is_repeat(holder, digest)) {
		cm_addr_drop(&conn->addr, CM_DROP_GAVE_WAY, NULL);
		cm_step_run(conn, &(struct cm_step) {}, CM_ON_EXPIRY);
		return CM_CONFLICT_OVER;
	}
	if (conn && cm_conflict_awaits_drep(rx, conn))
		return CM_CONFLICT_WAITS;
	return cm_keys_yield(holder, digest) ? CM_CONFLICT_OVER : CM_CONFLICT_STANDS;
}

/*
 * If the conflict stands, the peer has evidently lost the older connection, which is
 * ended. If the message came from another address, the peer is asked first. The caller
 * has no connection locked.
 */
enum cm_conflict cm_conflict_qp(struct cm_rx *rx, const struct cm_ids *ids)
{
	enum cm_conflict conflict = CM_CONFLICT_STANDS;
	struct cm_step step = {};
	struct cm_conn *conn;

	/* Our REJ needs the way back, and so may the older connection's DREQ. */
	if (!cm_rx_route(rx))
		return CM_CONFLICT_WAITS;
	/* No timewait record has a QP. */
	conn = cm_conn_of_keys(cm_lookup(CM_KEY_REMOTE_QP, ids));
	if (!conn)
		return CM_CONFLICT_OVER;
	/* Copies of @rx may be among those that wait, and a REJ would end their chance too. */
	if (cm_event_deferred(conn) == CM_DEFERRED_MAX) {
		cm_rx_refuse(rx, conn, CM_DROP_DUPLICATE);
		return CM_CONFLICT_WAITS;
	}

	cm_step_decide(conn, &step, CM_ON_STALE);
	if (cm_conflict_awaits_drep(rx, conn))
		conflict = CM_CONFLICT_WAITS;
	else if (cm_challenge_is_peer(conn, rx))
		cm_step_apply(conn, &step);
	else if (cm_step_accepted(&step))
		cm_challenge_connection(conn, rx);
	cm_conn_unlock_put(conn);
	return conflict;
}
