// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What a connection's timer does: retransmit, give a message up, send a delayed MRA, and
 * end TIMEWAIT or LINGER. It may fire for nothing, since it is only ever moved forward, so
 * each time everything is checked against the clock.
 */
#include "conn/event.h"

/* If the event cannot be allocated, nothing changes and the timer tries again after this. */
#define CM_EVENT_RETRY_MS 10

static bool cm_timer_alloc_event(struct cm_conn *conn, struct cm_step *step)
{
	step->event = cm_event_alloc();
	if (!step->event)
		cm_conn_set_timer(conn, jiffies + msecs_to_jiffies(CM_EVENT_RETRY_MS));
	return step->event;
}

static void cm_timer_give_up(struct cm_conn *conn, struct cm_pending *pending, u64 now)
{
	bool timeout = pending->error == IB_WC_RESP_TIMEOUT_ERR;
	struct cm_step step = { .now = now };

	if (!cm_timer_alloc_event(conn, &step))
		return;
	if (timeout)
		cm_peer_note_timeout(pending->repair.peer);
	/* The handle is for the REJ that tells the peer that we have given up. */
	step.ah = cm_pending_find_ah(pending, false) ?: ERR_PTR(-EADDRNOTAVAIL);
	step.event->ib.param.send_status = pending->error;
	cm_trace_send_error(&conn->id, pending->error);

	if (pending == cm_conn_lap_msg(conn))
		cm_step_run(conn, &step, CM_ON_LAP_FAILED);
	else
		cm_step_run(conn, &step, timeout ? CM_ON_TIMEOUT : CM_ON_SEND_ERROR);
	cm_ah_put(step.ah);
	cm_event_free(step.event);
}

static enum cm_ah_need cm_timer_serve_pending(struct cm_conn *conn, struct cm_pending *pending,
					      struct cm_ah *made, u64 now)
{
	enum cm_ah_need need;

	if (!pending)
		return CM_NEEDS_NO_AH;
	/* A send may have failed just before the destroy, and nobody is left to hear of it. */
	if (conn->state == CM_LINGER)
		pending->error = IB_WC_SUCCESS;
	need = cm_pending_run(pending, made, now);
	if (pending->error)
		cm_timer_give_up(conn, pending, now);
	return need;
}

static void cm_timer_serve_expiry(struct cm_conn *conn, u64 now)
{
	struct cm_step step = { .now = now };

	if (time_before(jiffies, conn->expires))
		cm_conn_set_timer(conn, conn->expires);
	else if (conn->state == CM_LINGER || cm_timer_alloc_event(conn, &step))
		cm_step_run(conn, &step, CM_ON_EXPIRY);
}

static enum cm_ah_need cm_timer_serve_mra(struct cm_conn *conn, struct cm_ah *made, u64 now)
{
	union cm_msg mra;
	struct cm_step step = { .now = now, .msg = &mra, .ah = made };

	if (time_before(jiffies, conn->expires)) {
		cm_conn_set_timer(conn, conn->expires);
		return CM_NEEDS_NO_AH;
	}
	if (!made)
		return CM_NEEDS_ANY_AH;
	if (conn->answer)
		mra = *conn->answer;
	else
		cm_msg_compose(&mra, CM_MSG_MRA, &(struct cm_payload) { .code = conn->mra_timeout });
	conn->mra_due = false;
	cm_step_run(conn, &step, CM_ON_LAST_TRY);
	return CM_NEEDS_NO_AH;
}

static enum cm_ah_need cm_timer_serve(struct cm_conn *conn, struct cm_ah *made)
{
	enum cm_ah_need need;
	u64 now = cm_now();

	if (conn->state == CM_MRA_REQ_SENT && conn->mra_due)
		return cm_timer_serve_mra(conn, made, now);
	/* A LAP is pending only in ESTABLISHED, where no other message is. */
	need = cm_timer_serve_pending(conn, conn->msg ?: cm_conn_lap_msg(conn), made, now);
	if (cm_state_in(conn->state, CM_EXPIRING))
		cm_timer_serve_expiry(conn, now);
	return need;
}

/* This never sleeps, so that no connection can delay another's timer. */
void cm_timer_work(struct work_struct *work)
{
	struct cm_conn *conn = container_of(work, struct cm_conn, timer_work);

	spin_lock_irq(&conn->lock);
	if (cm_timer_serve(conn, NULL))
		cm_conn_queue(conn, cm_ah_wq, &conn->ah_work);
	spin_unlock_irq(&conn->lock);
	cm_conn_put(conn);
}

/* By the time that this runs, another connection may have made a handle that will do. */
void cm_timer_ah_work(struct work_struct *work)
{
	struct cm_conn *conn = container_of(work, struct cm_conn, ah_work);
	struct cm_ah *made = NULL;
	enum cm_ah_need need;
	unsigned long flags;

	spin_lock_irqsave(&conn->lock, flags);
	need = cm_timer_serve(conn, NULL);
	if (need) {
		made = cm_conn_get_ah(conn, need == CM_NEEDS_OWN_LABEL, true, &flags);
		cm_timer_serve(conn, made);
	}
	spin_unlock_irqrestore(&conn->lock, flags);
	cm_ah_put(made);
	cm_conn_put(conn);
}
