// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs the state table for a connection and carries out its effects. Calls, received
 * messages and timers all come through here, and nothing else changes a state.
 */
#include "cm_compat.h"
#include "conn/event.h"
#include "diag/refusal.h"

/* Enough for the first retry of rdma_cm, whose longest interval is 6.1 s. */
#define CM_REPLAY_MAX_MS	8000U

/* The states to which an attempt or a connection goes when it ends. */
#define CM_ENDING	(CM_FINISHED | CM_IN(DREQ_SENT) | CM_IN(DREQ_RCVD) | CM_IN(LINGER))
/* The states from which nothing more can fail. */
#define CM_ENDED	(CM_FINISHED | CM_IN(DREQ_RCVD))

/* The table's enumerations are the kernel's, moved up by one. */
#define CM_STATE_AGREES(name)	CM_##name - 1 == IB_CM_##name &&
#define CM_EVENT_AGREES(name)	CM_EVENT_##name - 1 == IB_CM_##name &&
static_assert(CM_PUBLIC_STATES(CM_STATE_AGREES) CM_LAP_STATES(CM_STATE_AGREES)
	      CM_EVENTS(CM_EVENT_AGREES) true);

/* The table's decisions for a connection that has never had a LAP, to save searching its rules. */
static struct cm_effects cm_decisions[CM_INPUT_COUNT][CM_STATE_COUNT] __ro_after_init;

void __init cm_step_init(void)
{
	enum cm_input input;
	enum cm_state state;

	for (input = 0; input < CM_INPUT_COUNT; input++)
		for (state = CM_IDLE; state < CM_STATE_COUNT; state++)
			cm_fsm_decide(state, CM_LAP_UNINIT, input, &cm_decisions[input][state]);
}

/* The decision holds for as long as the connection stays locked. */
void cm_step_decide(const struct cm_conn *conn, struct cm_step *step, enum cm_input input)
{
	lockdep_assert_held(&conn->lock);
	step->input = input;
	if (unlikely(conn->qp.type == IB_QPT_XRC_TGT) && conn->state == CM_ESTABLISHED &&
	    (input == CM_CALL_DESTROY || input == CM_CALL_DROP))
		input = CM_CALL_DESTROY_XRC;
	if (conn->lap_state == CM_LAP_UNINIT)
		step->effects = cm_decisions[input][conn->state];
	else
		cm_fsm_decide(conn->state, conn->lap_state, input, &step->effects);
	if (!step->now)
		step->now = cm_now();
}

/* For a passive exchange that @step ends: how long a copy of its request is a duplicate. */
static u32 cm_step_repeats_ms(const struct cm_conn *conn, const struct cm_step *step)
{
	u32 timewait = cm_time_ms(conn->addr.ack_timeout);
	u32 interval = cm_time_ms(conn->peer_timeout) + timewait;

	/* A peer that our REP never reached may still connect, with its next copy. */
	if (step->input == CM_ON_TIMEOUT || step->input == CM_ON_SEND_ERROR ||
	    !cm_param(max_remembered))
		return 0;
	/* If our answer is lost the peer asks again, but a SIDR_REQ does not say when. */
	if (step->effects.keep == CM_MSG_SIDR_REP)
		return CM_REPLAY_MAX_MS;
	if (step->effects.keep == CM_MSG_REJ && conn->retries)
		return clamp(interval + interval / 4, CM_IN_FLIGHT_MS, CM_REPLAY_MAX_MS);
	return min(timewait, CM_IN_FLIGHT_MS);
}

/*
 * The peer may use its QP and comm ID again as soon as it has our last message. That
 * has been sent already, but a request that follows it must wait for our lock.
 */
static void cm_step_free_remote_keys(struct cm_conn *conn, const struct cm_step *step)
{
	struct cm_keys *keys = &conn->keys;

	if (step->effects.forget)
		cm_keys_forget(keys);
	if (keys->finished)
		return;
	if (keys->passive && !keys->repeats_until)
		keys->repeats_until = get_jiffies_64() +
				      msecs_to_jiffies(cm_step_repeats_ms(conn, step));
	cm_keys_release(keys, CM_KEY_REMOTE_QP);
	if (conn->state != CM_LINGER)
		cm_keys_finish(keys);
}

static void cm_step_expire_in(struct cm_conn *conn, u32 ms)
{
	conn->expires = conn->since + msecs_to_jiffies(cm_bounded_ms(ms));
	cm_conn_set_timer(conn, conn->expires);
}

/*
 * A delayed MRA waits for a duplicate REQ. But if the listener has been shedding requests for
 * as long as the peer's retries take, this may have been the last, and the peer would give up
 * on a request that has got in. So then the MRA goes shortly before the peer's time is out.
 */
static void cm_step_plan_mra(struct cm_conn *conn, u64 now)
{
	u32 interval_ms = cm_bounded_ms(cm_time_ms(conn->peer_timeout));
	u32 waited_ms = div_u64(cm_history_offset(&conn->history, now), USEC_PER_MSEC);
	u32 patience_ms = interval_ms - interval_ms / 8;
	unsigned long overload = cm_listener_overload(conn->admission.listener);

	conn->mra_due = overload > (u64)conn->retries * msecs_to_jiffies(interval_ms);
	if (conn->mra_due)
		cm_step_expire_in(conn, patience_ms - min(patience_ms, waited_ms));
}

static void cm_step_enter_state(struct cm_conn *conn, struct cm_step *step)
{
	conn->since = jiffies;
	if (conn->admission.listener && !cm_state_in(conn->state, CM_OWING_REP))
		cm_admission_leave_backlog(&conn->admission, !step->effects.forget);
	if (conn->admission.source && !cm_state_in(conn->state, CM_OPENING | CM_IN(SIDR_REQ_RCVD)))
		cm_admission_end(&conn->admission);
	if (cm_state_in(conn->state, CM_FINISHED | CM_IN(LINGER)))
		cm_step_free_remote_keys(conn, step);

	switch (conn->state) {
	case CM_MRA_REQ_SENT:
		if (!step->effects.send)
			cm_step_plan_mra(conn, step->now);
		break;
	case CM_TIMEWAIT:
		cm_step_expire_in(conn, cm_time_ms(conn->addr.ack_timeout));
		break;
	case CM_LINGER:
		cm_gauge_inc(CM_LIVE_LINGERING);
		cm_pending_linger(conn->msg, step->now);
		cm_conn_link(conn, &conn->dev->lingering);
		cm_step_expire_in(conn, U32_MAX);
		break;
	case CM_DEAD:
		cm_conn_end_attempt(conn);
		/* A caller whose input can end the connection holds a reference of its own. */
		cm_conn_put_extra(conn);
		break;
	default:
		break;
	}
}

/* The other end of an XRC connection may rightly have destroyed its ID, and kept its QP. */
static void cm_step_watch_peer(struct cm_conn *conn)
{
	if (conn->watched.watch)
		cm_watch_leave(&conn->watched);
	if (conn->state == CM_ESTABLISHED && conn->qp.type != IB_QPT_XRC_INI)
		cm_watch_join(&conn->watched, conn->addr.peer, conn->keys.passive);
}

static noinline void cm_step_trace_move(const struct cm_conn *conn, enum cm_state next,
					enum cm_lap_state next_lap)
{
	struct cm_trace_who who = cm_conn_who(conn);

	cm_trace_state(&who, conn->state, next, next_lap);
}

/* The only writer of the states. */
static void cm_step_move(struct cm_conn *conn, struct cm_step *step)
{
	enum cm_lap_state next_lap = step->effects.next_lap ?: conn->lap_state;
	enum cm_state former = conn->state, next = step->effects.next ?: former;

	if (next == former && next_lap == conn->lap_state)
		return;
	if (tracepoint_enabled(icm_state))
		cm_step_trace_move(conn, next, next_lap);
	conn->state = next;
	conn->lap_state = next_lap;
	WRITE_ONCE(conn->id.state, next < CM_LINGER ? next - 1 : IB_CM_IDLE);
	WRITE_ONCE(conn->id.lap_state, next_lap - 1);

	if (timer_pending(&conn->timer) && !conn->msg && !cm_conn_lap_msg(conn) &&
	    !cm_state_in(next, CM_EXPIRING))
		cm_conn_stop_timer(conn);
	if (next == former)
		return;
	if (former == CM_ESTABLISHED || next == CM_ESTABLISHED)
		cm_step_watch_peer(conn);
	if (former == CM_LINGER)
		cm_gauge_dec(CM_LIVE_LINGERING);
	cm_step_enter_state(conn, step);
}

static void cm_step_change_pending(struct cm_conn *conn, const struct cm_step *step,
				   struct cm_pending **pending, enum cm_pending_op op)
{
	u32 service_ms;

	if (op == CM_PENDING_STOP) {
		cm_pending_stop(*pending, step->received, step->now);
		*pending = NULL;
	} else if (op == CM_PENDING_EXTEND) {
		service_ms = cm_time_ms(cm_msg_code(step->received)) +
			     cm_time_ms(conn->addr.ack_timeout);
		cm_pending_extend(*pending, cm_bounded_ms(service_ms), step->now);
	}
}

static noinline void cm_step_change_alt(struct cm_conn *conn, const struct cm_step *step)
{
	struct cm_alt *alt = conn->alt;

	switch (step->effects.alt) {
	case CM_ALT_LEAVE:
		break;
	case CM_ALT_PROPOSE:
		cm_addr_move(&alt->proposed, step->proposed);
		break;
	case CM_ALT_LOAD:
		cm_addr_move(&alt->addr, &alt->proposed);
		alt->loaded = true;
		alt->by_lap = true;
		break;
	case CM_ALT_DISCARD:
		cm_addr_release(&alt->proposed);
		break;
	case CM_ALT_MIGRATE:
		/* The old path stays held, because the consumer's QP attributes borrow its GID. */
		swap(conn->addr, alt->addr);
		conn->qp.data_dlid = 0;
		alt->loaded = false;
		alt->by_lap = false;
		cm_step_watch_peer(conn);
		break;
	}
}

static void cm_step_report(struct cm_conn *conn, const struct cm_step *step,
			   const union cm_msg *sent)
{
	if (step->effects.next == CM_ESTABLISHED) {
		if (conn->state != CM_ESTABLISHED)
			cm_conn_note_established(conn, step);
	} else if (!cm_state_in(conn->state, CM_ENDED) && step->input != CM_RX_DREP) {
		cm_conn_note_end(conn, step, sent);
	}
}

/* The CM makes the message itself. That is rare, so other steps are spared the room for it. */
static noinline int cm_step_apply_with_own_msg(struct cm_conn *conn, struct cm_step *step)
{
	union cm_msg msg __uninitialized;
	int err;

	cm_step_compose(conn, &step->effects, &msg);
	step->msg = &msg;
	err = cm_step_apply(conn, step);
	step->msg = NULL;
	return err;
}

/*
 * Carries out what cm_step_decide() has decided. Returns -EINVAL if the table ignores
 * the input, or the error of sending. A reply to a received message is left to the caller.
 */
int cm_step_apply(struct cm_conn *conn, struct cm_step *step)
{
	struct cm_effects *effects = &step->effects;
	union cm_msg *msg = NULL;
	int err = 0;

	lockdep_assert_held(&conn->lock);
	if (effects->drop) {
		cm_trace_refused(&conn->id, step->input);
		return cm_refuse_state(&conn->id, step->input);
	}
	if (effects->send || effects->keep) {
		msg = step->msg;
		if (!msg)
			return cm_step_apply_with_own_msg(conn, step);
		err = cm_step_emit(conn, step, msg);
		if (err)
			cm_fsm_unsent(effects);
		if (err && !effects->next)
			return err;
	}
	if (cm_state_in(effects->next, CM_IN(ESTABLISHED) | CM_ENDING))
		cm_step_report(conn, step, msg);
	if (effects->msg)
		cm_step_change_pending(conn, step, &conn->msg, effects->msg);
	if (effects->lap_msg)
		cm_step_change_pending(conn, step, &conn->alt->lap_msg, effects->lap_msg);
	if (effects->alt)
		cm_step_change_alt(conn, step);
	cm_step_move(conn, step);
	if (effects->event) {
		step->event->ib.event = effects->event - 1;
		cm_event_queue(conn, step->event);
		step->event = NULL;
	}
	return err;
}

/* Decides and applies, for a caller that has nothing to do in between. */
int cm_step_run(struct cm_conn *conn, struct cm_step *step, enum cm_input input)
{
	cm_step_decide(conn, step, input);
	return cm_step_apply(conn, step);
}

/**
 * cm_step_begin - Lock a connection and decide on an input that does not come from the wire.
 * @conn: The connection.
 * @step: Gets the decision, and an address handle if that sends and it has none.
 * @input: What happened. If it can send, the caller must be in process context.
 * @may_sleep: Whether making an address handle may sleep.
 */
void cm_step_begin(struct cm_conn *conn, struct cm_step *step, enum cm_input input, bool may_sleep)
	__acquires(&conn->lock)
{
	spin_lock_irqsave(&conn->lock, step->flags);
	cm_step_decide(conn, step, input);
	if (!step->effects.send || step->ah)
		return;
	step->ah = cm_ah_cached(&conn->addr);
	if (step->ah)
		return;

	/* A handle is made with the lock free, so that decision is void. */
	step->ah = cm_conn_get_ah(conn, false, may_sleep, &step->flags);
	step->now = 0;
	cm_step_decide(conn, step, input);
}
