// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs the state table for a connection and carries out its effects. */
#include <linux/slab.h>

#include "cm_attempt.h"
#include "cm_compat.h"
#include "cm_event.h"
#include "cm_handle.h"
#include "cm_id.h"
#include "cm_outbox.h"
#include "cm_params.h"
#include "cm_trace.h"
#include "cm_work.h"

/* The table's enumerations are the kernel's, moved up by one. */
#define CM_STATE_AGREES(name)	CM_##name - 1 == IB_CM_##name &&
#define CM_EVENT_AGREES(name)	CM_EVENT_##name - 1 == IB_CM_##name &&
static_assert(CM_PUBLIC_STATES(CM_STATE_AGREES) CM_LAP_STATES(CM_STATE_AGREES)
	      CM_EVENTS(CM_EVENT_AGREES) true);

static struct cm_effects cm_conn_decide(const struct cm_conn *conn, enum cm_input input)
{
	lockdep_assert_held(&conn->lock);
	if ((input == CM_CALL_DESTROY || input == CM_CALL_DROP) &&
	    conn->state == CM_ESTABLISHED && conn->attempt.qp.type == IB_QPT_XRC_TGT)
		input = CM_CALL_DESTROY_XRC;
	return cm_fsm_decide(conn->state, conn->lap_state, input);
}

/* Whether @input would be acted on, as against refused or only replied to. */
bool cm_conn_accepts(const struct cm_conn *conn, enum cm_input input)
{
	struct cm_effects effects = cm_conn_decide(conn, input);

	return !effects.drop && !effects.reply;
}

/* Any context, unless the input may send: then process context. */
void cm_conn_lock(struct cm_conn *conn, struct cm_step *step) __acquires(&conn->lock)
{
	spin_lock_irqsave(&conn->lock, step->flags);
	if (!step->handle && !step->received && cm_conn_decide(conn, step->input).send)
		step->handle = cm_outbox_handle(conn, false, step->may_sleep, &step->flags);
}

/* A caller whose input can end the connection holds a reference of its own. */
void cm_conn_unlock(struct cm_conn *conn, struct cm_step *step) __releases(&conn->lock)
{
	spin_unlock_irqrestore(&conn->lock, step->flags);
	cm_handle_put(step->handle);
	if (step->retired)
		cm_exchange_retire(step->retired, conn->dev);
	if (step->died)
		cm_conn_put(conn);
}

/* The connection that has @x as its current exchange, held and locked, or NULL. */
struct cm_conn *cm_conn_of_exchange(struct cm_exchange *x, struct cm_step *step)
{
	struct cm_conn *conn;

	rcu_read_lock();
	conn = rcu_dereference(x->conn);
	if (conn && !refcount_inc_not_zero(&conn->refs))
		conn = NULL;
	rcu_read_unlock();
	if (!conn)
		return NULL;

	cm_conn_lock(conn, step);
	/* Sparse cannot follow a lock that is taken on only some returns. */
	__release(&conn->lock);
	if (conn->attempt.exchange == x)
		return conn;
	cm_conn_release(conn, step);
	return NULL;
}

/* Undoes cm_conn_of_exchange(). */
void cm_conn_release(struct cm_conn *conn, struct cm_step *step)
{
	__acquire(&conn->lock);
	cm_conn_unlock(conn, step);
	cm_conn_put(conn);
}

/* Free the keys that the peer may use again as soon as it has our last message. */
static void cm_conn_release_keys(struct cm_conn *conn, enum cm_state next, bool forget)
{
	struct cm_exchange *x = conn->attempt.exchange;

	if (!x)
		return;
	if (forget)
		cm_exchange_mark(x, CM_X_FORGOTTEN);
	if (cm_state_in(next, CM_FINISHED | CM_IN(LINGER)))
		cm_exchange_mark(x, CM_X_QP_FREE);
	if (cm_state_in(next, CM_FINISHED))
		cm_exchange_mark(x, CM_X_FINISHED);
}

static int cm_conn_transmit(struct cm_conn *conn, struct cm_step *step, const union cm_msg *msg)
{
	const struct cm_effects *effects = &step->effects;

	cm_trace_send(conn, msg);
	if (effects->lap_msg == CM_SLOT_START)
		return cm_outbox_start(conn, &conn->lap_msg, msg, step->handle, false);
	/* Nobody is left to hear of an error, so a lingering DREQ is simply tried again. */
	if (effects->msg == CM_SLOT_START)
		return cm_outbox_start(conn, &conn->msg, msg, step->handle,
				       effects->next == CM_LINGER);
	/* A peer that has not been sent the REQ has no use for its REJ. */
	if (conn->msg && !cm_outbox_was_sent(conn->msg))
		return 0;
	return cm_outbox_send(conn, msg, step->handle);
}

static int cm_conn_emit(struct cm_conn *conn, struct cm_step *step, union cm_msg *msg)
{
	const struct cm_effects *effects = &step->effects;
	union cm_msg *copy = NULL;
	int err = 0;

	cm_attempt_address(conn, effects, msg);
	if (effects->keep && cm_attempt_needs_copy(effects->keep, step->has_data)) {
		copy = kmemdup(msg, sizeof(*msg), GFP_ATOMIC | __GFP_NOWARN);
		if (!copy && !effects->unsent)
			return -ENOMEM;
		/* With no answer for a repeated request, let the consumer see it again. */
		if (!copy && effects->keep != CM_MSG_DREP && effects->keep != CM_MSG_APR)
			cm_exchange_mark(conn->attempt.exchange, CM_X_FORGOTTEN);
	}
	cm_conn_release_keys(conn, effects->unsent == effects->next ? effects->next : CM_STAY,
			     false);
	if (effects->send)
		err = cm_conn_transmit(conn, step, msg);

	if (effects->keep && (!err || effects->unsent))
		cm_attempt_keep(&conn->attempt, effects, msg, copy);
	else
		kfree(copy);
	return err;
}

static void cm_conn_run_slot(struct cm_conn *conn, struct cm_step *step, struct cm_slot **slot,
			     enum cm_slot_op op)
{
	if (op == CM_SLOT_STOP) {
		cm_outbox_stop(*slot, step->received);
		*slot = NULL;
	} else if (op == CM_SLOT_EXTEND) {
		cm_outbox_extend(*slot, cm_bounded_ms(cm_time_ms(cm_msg_code(step->received)) +
						      cm_time_ms(conn->attempt.addr.ack_timeout)));
	}
}

static void cm_conn_leave_state(struct cm_conn *conn)
{
	if (cm_state_in(conn->state, CM_EXPIRING) && cancel_delayed_work(&conn->expiry))
		cm_conn_put(conn);
	if (conn->state == CM_LINGER)
		cm_gauge_dec(CM_LIVE_LINGERING);
}

static void cm_conn_expire_in(struct cm_conn *conn, u32 ms)
{
	cm_conn_hold(conn);
	queue_delayed_work(cm_timer_wq, &conn->expiry, msecs_to_jiffies(cm_bounded_ms(ms)));
}

static void cm_conn_enter_state(struct cm_conn *conn, struct cm_step *step)
{
	conn->since = jiffies;
	if (!cm_state_in(conn->state, CM_OWING_REP))
		cm_admission_leave_backlog(&conn->admission);
	if (!cm_state_in(conn->state, CM_OPENING | CM_IN(SIDR_REQ_RCVD)))
		cm_admission_end(&conn->admission);
	cm_conn_release_keys(conn, conn->state, step->effects.forget);

	switch (conn->state) {
	case CM_ESTABLISHED:
		cm_stats_connect(cm_history_offset(&conn->attempt.history, cm_now()));
		break;
	case CM_TIMEWAIT:
		cm_conn_expire_in(conn, cm_time_ms(conn->attempt.addr.ack_timeout));
		break;
	case CM_LINGER:
		cm_gauge_inc(CM_LIVE_LINGERING);
		cm_id_link(conn, &conn->dev->lingering);
		cm_conn_expire_in(conn, U32_MAX);
		break;
	case CM_DEAD:
		cm_id_unlink(conn);
		step->retired = conn->attempt.exchange;
		conn->attempt.exchange = NULL;
		step->died = true;
		break;
	default:
		break;
	}
}

/* The only writer of the states. */
static void cm_conn_move(struct cm_conn *conn, struct cm_step *step)
{
	enum cm_lap_state next_lap = step->effects.next_lap ?: conn->lap_state;
	enum cm_state next = step->effects.next ?: conn->state;
	bool changes = next != conn->state;

	if (!changes && next_lap == conn->lap_state)
		return;
	cm_trace_state(conn, next, next_lap);
	if (changes)
		cm_conn_leave_state(conn);
	conn->state = next;
	conn->lap_state = next_lap;
	WRITE_ONCE(conn->id.state, next < CM_LINGER ? next - 1 : IB_CM_IDLE);
	WRITE_ONCE(conn->id.lap_state, next_lap - 1);
	if (changes)
		cm_conn_enter_state(conn, step);
}

/*
 * Returns -EINVAL if the table ignores the input, or the error of sending.
 * Replying to a received message is left to the caller.
 */
int cm_conn_input(struct cm_conn *conn, struct cm_step *step)
{
	struct cm_effects *effects = &step->effects;
	union cm_msg own __uninitialized, *msg = NULL;
	int err = 0;

	*effects = cm_conn_decide(conn, step->input);
	if (effects->drop) {
		cm_trace_refused(conn, step->input);
		return -EINVAL;
	}
	if (effects->send || effects->keep) {
		msg = step->msg ?: cm_attempt_compose(conn, effects, &own);
		err = cm_conn_emit(conn, step, msg);
		if (err)
			*effects = cm_fsm_unsent(*effects);
		if (err && !effects->next)
			return err;
	}
	cm_attempt_note_failure(conn, step, msg);
	cm_conn_run_slot(conn, step, &conn->msg, effects->msg);
	cm_conn_run_slot(conn, step, &conn->lap_msg, effects->lap_msg);
	if (effects->alt)
		cm_attempt_change_alt(&conn->attempt, effects->alt, step->proposed);
	cm_conn_move(conn, step);
	if (effects->event) {
		step->event->ib.event = effects->event - 1;
		cm_event_queue(conn, step->event);
		step->event = NULL;
	}
	return err;
}

int cm_conn_step(struct cm_conn *conn, struct cm_step *step)
{
	int err;

	cm_conn_lock(conn, step);
	err = cm_conn_input(conn, step);
	cm_conn_unlock(conn, step);
	return err;
}

void cm_conn_expire(struct work_struct *work)
{
	struct cm_conn *conn = container_of(work, struct cm_conn, expiry.work);
	struct cm_step step = { .input = CM_ON_EXPIRY, .event = cm_event_alloc(GFP_NOIO) };

	cm_conn_lock(conn, &step);
	if (conn->state == CM_TIMEWAIT && !step.event)
		cm_conn_expire_in(conn, CM_EVENT_RETRY_MS);
	else if (cm_state_in(conn->state, CM_EXPIRING))
		cm_conn_input(conn, &step);
	cm_conn_unlock(conn, &step);
	cm_event_free(step.event);
	cm_conn_put(conn);
}
