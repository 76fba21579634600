// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A slot is one message that awaits an answer. Each transmission gets a fresh
 * send buffer, so stopping a slot never waits for the device, and a late
 * completion finds only its own slot.
 */
#include <linux/random.h>
#include <linux/slab.h>

#include "cm_event.h"
#include "cm_handle.h"
#include "cm_outbox.h"
#include "cm_params.h"
#include "cm_trace.h"
#include "cm_window.h"
#include "cm_work.h"

/* Beyond this many jiffies the timer wheel rounds up, by as much as an eighth. */
#define CM_EXACT_JIFFIES 62

/* Under the connection's lock, but for the two fields that a completion writes. */
struct cm_slot {
	struct cm_conn *conn;
	struct cm_peer *peer;	/* NULL once stopped */
	refcount_t refs;	/* the connection's, the timer's and the send buffer's */
	u32 qpn;
	struct delayed_work timer;
	struct cm_schedule schedule;
	struct cm_ticket ticket;
	u64 last_sent;		/* 0 before the first transmission */
	u64 overdue;
	enum ib_wc_status error;
	bool in_flight;
	bool answered;
	bool has_turn;
	union cm_msg msg;
};

static struct kmem_cache *cm_slot_cache;

static void cm_slot_put(struct cm_slot *slot)
{
	if (!refcount_dec_and_test(&slot->refs))
		return;
	cm_conn_put(slot->conn);
	cm_gauge_dec(CM_LIVE_MESSAGES);
	kmem_cache_free(cm_slot_cache, slot);
}

/* Leaves alone a timer that is set: it can only be for sooner, and will set itself again. */
static void cm_slot_arm(struct cm_slot *slot, u64 when, u64 now)
{
	u64 delay;

	if (when == CM_NEVER)
		return;
	delay = DIV_ROUND_UP_ULL(when - min(when, now), jiffies_to_usecs(1));
	if (delay > CM_EXACT_JIFFIES)
		delay = min_t(u64, delay - delay / 8, MAX_JIFFY_OFFSET);
	refcount_inc(&slot->refs);
	if (!queue_delayed_work(cm_timer_wq, &slot->timer, delay))
		refcount_dec(&slot->refs);
}

static void cm_slot_arm_next(struct cm_slot *slot, u64 now)
{
	u64 when = cm_schedule_next(&slot->schedule);

	if (cm_ticket_state(&slot->ticket) == CM_TICKET_CREDIT)
		when = min(when, slot->overdue);
	cm_slot_arm(slot, when, now);
}

/* Needs no lock, only a slot that cannot be freed meanwhile. */
static void cm_slot_kick(struct cm_slot *slot)
{
	refcount_inc(&slot->refs);
	if (mod_delayed_work(cm_timer_wq, &slot->timer, 0))
		refcount_dec(&slot->refs);
}

static void cm_slot_granted(struct cm_ticket *ticket)
{
	cm_slot_kick(container_of(ticket, struct cm_slot, ticket));
}

void cm_outbox_completed(struct cm_slot *slot, enum ib_wc_status status)
{
	/* A flush says that the port is in trouble, not the message. */
	if (status != IB_WC_SUCCESS && status != IB_WC_WR_FLUSH_ERR) {
		WRITE_ONCE(slot->error, status);
		cm_slot_kick(slot);
	}
	WRITE_ONCE(slot->in_flight, false);
	cm_slot_put(slot);
}

/**
 * cm_outbox_handle - Get an address handle for the connection's primary path.
 * @conn: Locked. If a handle must be made it is unlocked meanwhile, and may change.
 * @own_label: Prefer not to share a handle that has another connection's flow label.
 * @may_sleep: Whether the caller may.
 * @flags: The caller's interrupt state.
 *
 * Return: The handle or an error, -EINVAL if the address or the device is gone.
 */
struct cm_handle *cm_outbox_handle(struct cm_conn *conn, bool own_label, bool may_sleep,
				   unsigned long *flags) __must_hold(&conn->lock)
{
	const struct cm_addr *primary = &conn->attempt.addr;
	struct cm_handle *handle;
	struct cm_addr addr;
	bool unchanged;

	lockdep_assert_held(&conn->lock);
	own_label = own_label && cm_handle_plentiful(conn->dev);
	while (primary->peer) {
		handle = cm_handle_cached(primary);
		if (handle && (!own_label || handle->flow_label == primary->ah.grh.flow_label))
			return handle;
		cm_handle_put(handle);
		if (!cm_device_enter(conn->dev))
			break;

		cm_addr_copy(&addr, primary);
		spin_unlock_irqrestore(&conn->lock, *flags);
		handle = cm_handle_create(&addr, may_sleep);
		spin_lock_irqsave(&conn->lock, *flags);
		unchanged = addr.peer == primary->peer;
		cm_addr_release(&addr);
		cm_device_exit(conn->dev);

		if (unchanged && !(own_label && IS_ERR(handle)))
			return handle;
		cm_handle_put(handle);
		own_label = false;
	}
	return ERR_PTR(-EINVAL);
}

static void cm_outbox_drop(struct cm_conn *conn, const union cm_msg *msg, enum cm_drop reason)
{
	cm_history_note(&conn->attempt.history, CM_NOTE_DROP, reason);
	cm_drop(reason, msg, &conn->attempt.addr);
}

static int cm_outbox_post(struct cm_conn *conn, struct cm_packet *packet)
{
	int err;

	lockdep_assert_held(&conn->lock);
	packet->addr = &conn->attempt.addr;
	cm_history_note(&conn->attempt.history, CM_NOTE_TX, cm_msg_type(packet->msg));
	err = PTR_ERR_OR_ZERO(packet->handle) ?: cm_mad_post(packet);
	if (err)
		cm_outbox_drop(conn, packet->msg, cm_drop_for_send_error(err));
	return err;
}

/* A GID that is missing only for a moment costs a packet, and does not fail the call. */
static int cm_outbox_error(int err)
{
	return err == -EINPROGRESS ? 0 : err;
}

/* Send once. */
int cm_outbox_send(struct cm_conn *conn, const union cm_msg *msg, struct cm_handle *handle)
{
	struct cm_packet packet = {
		.msg = msg,
		.handle = handle,
		.qpn = READ_ONCE(conn->id.remote_cm_qpn),
	};

	return cm_outbox_error(cm_outbox_post(conn, &packet));
}

static void cm_slot_count_repeat(struct cm_slot *slot, u64 now)
{
	struct cm_history *history = &slot->conn->attempt.history;

	history->repeats += history->repeats < U16_MAX;
	cm_peer_note_repeat(slot->peer, now);
	slot->last_sent = max(now, slot->last_sent + 1);
}

/* @copy does not matter for the first transmission. A failed one counts as lost. */
static int cm_slot_transmit(struct cm_slot *slot, enum cm_due copy, struct cm_handle *handle,
			    u64 now)
{
	struct cm_packet packet = {
		.msg = &slot->msg,
		.handle = handle,
		.slot = slot,
		.qpn = slot->qpn,
		.repeat = slot->last_sent,
	};
	int err;

	if (packet.repeat) {
		cm_schedule_sent(&slot->schedule, copy, now);
		slot->has_turn = false;
		/* One buffer at a time bounds what a stalled device can hold. */
		if (READ_ONCE(slot->in_flight)) {
			cm_outbox_drop(slot->conn, &slot->msg, CM_DROP_SEND_STALLED);
			return 0;
		}
		cm_slot_count_repeat(slot, now);
	} else {
		slot->overdue = now + cm_peer_note_request(slot->peer);
		cm_schedule_start(&slot->schedule, now, slot->overdue - now, get_random_u8());
		slot->last_sent = now;
	}

	WRITE_ONCE(slot->in_flight, true);
	refcount_inc(&slot->refs);
	err = cm_outbox_post(slot->conn, &packet);
	if (err) {
		WRITE_ONCE(slot->in_flight, false);
		refcount_dec(&slot->refs);
	}
	return cm_outbox_error(err);
}

/* Early copies, and all of a DREQ's, take turns with the others to the same peer. */
static void cm_slot_pace(struct cm_slot *slot, enum cm_due copy, u64 now)
{
	enum cm_msg_type type = cm_msg_type(&slot->msg);
	u64 turn, latest = slot->schedule.regular_due;

	if (slot->has_turn || (copy == CM_DUE_REGULAR && type != CM_MSG_DREQ))
		return;
	if (copy == CM_DUE_REGULAR)
		latest += slot->schedule.interval / 2;
	turn = cm_peer_take_turn(slot->peer, type == CM_MSG_REP, now, latest);
	slot->has_turn = turn <= latest;
	if (turn > now)
		cm_schedule_postpone(&slot->schedule, copy, turn);
}

/* What the timer is to do now. Asking again changes nothing more. */
static enum cm_due cm_slot_due(struct cm_slot *slot, u64 now)
{
	struct cm_schedule *schedule = &slot->schedule;
	enum cm_due copy;

	if (cm_ticket_state(&slot->ticket) == CM_TICKET_WAITING) {
		slot->overdue = cm_window_deadline(&slot->ticket);
		return now < slot->overdue ? CM_DUE_NOTHING : CM_DUE_GIVE_UP;
	}
	if (!slot->last_sent)
		return CM_DUE_EARLY;

	slot->overdue = cm_peer_overdue_at(slot->peer, schedule->start);
	if (now >= slot->overdue)
		cm_window_report(&slot->ticket, CM_WINDOW_SILENCE, now);
	else if (!schedule->early_sent && cm_schedule_due(schedule, now) == CM_DUE_EARLY)
		cm_schedule_postpone(schedule, CM_DUE_EARLY, slot->overdue);

	copy = cm_schedule_due(schedule, now);
	if (copy == CM_DUE_EARLY || copy == CM_DUE_REGULAR)
		cm_slot_pace(slot, copy, now);
	return cm_schedule_due(schedule, now);
}

/* Returns the status to fail with, if the slot has come to that. */
static enum ib_wc_status cm_slot_run(struct cm_slot *slot, unsigned long *flags)
	__must_hold(&slot->conn->lock)
{
	struct cm_handle *handle;
	u64 now = cm_now();
	enum cm_due copy;
	int err = 0;

	copy = cm_slot_due(slot, now);
	if (copy == CM_DUE_EARLY || copy == CM_DUE_REGULAR) {
		/* Regular copies take the connection's own way through the switches. */
		handle = cm_outbox_handle(slot->conn, copy == CM_DUE_REGULAR, true, flags);
		now = cm_now();
		copy = slot->peer ? cm_slot_due(slot, now) : CM_DUE_NOTHING;
		if (copy == CM_DUE_EARLY || copy == CM_DUE_REGULAR)
			err = cm_slot_transmit(slot, copy, handle, now);
		cm_handle_put(handle);
	}
	if (copy == CM_DUE_GIVE_UP)
		return IB_WC_RESP_TIMEOUT_ERR;
	if (err == -EADDRNOTAVAIL)
		return IB_WC_GENERAL_ERR;

	if (slot->peer && slot->last_sent)
		cm_slot_arm_next(slot, now);
	else if (slot->peer)
		cm_slot_arm(slot, slot->overdue, now);
	return IB_WC_SUCCESS;
}

static void cm_slot_fail(struct cm_slot *slot, enum ib_wc_status status)
{
	struct cm_step step = { .may_sleep = true, .event = cm_event_alloc(GFP_NOIO) };
	bool timeout = status == IB_WC_RESP_TIMEOUT_ERR;
	struct cm_conn *conn = slot->conn;

	if (cm_msg_type(&slot->msg) == CM_MSG_LAP)
		step.input = CM_ON_LAP_FAILED;
	else
		step.input = timeout ? CM_ON_TIMEOUT : CM_ON_SEND_ERROR;

	cm_conn_lock(conn, &step);
	if (!slot->peer)
		goto unlock;
	/* An MRA, or a place in the window, may have come while the lock was free. */
	if (timeout && !READ_ONCE(slot->error) && cm_slot_due(slot, cm_now()) != CM_DUE_GIVE_UP) {
		cm_slot_kick(slot);
		goto unlock;
	}
	WRITE_ONCE(slot->error, status);
	if (!step.event) {
		cm_slot_arm(slot, CM_EVENT_RETRY_MS * USEC_PER_MSEC, 0);
		goto unlock;
	}
	if (timeout)
		cm_peer_note_timeout(slot->peer);
	step.event->ib.param.send_status = status;
	cm_trace_send_error(conn, status);
	cm_conn_input(conn, &step);
unlock:
	cm_conn_unlock(conn, &step);
	cm_event_free(step.event);
}

static void cm_slot_timer(struct work_struct *work)
{
	struct cm_slot *slot = container_of(work, struct cm_slot, timer.work);
	enum ib_wc_status status = IB_WC_SUCCESS;
	unsigned long flags;

	spin_lock_irqsave(&slot->conn->lock, flags);
	/* Nobody is left to hear of a failed send, so it counts as lost. */
	if (slot->conn->state == CM_LINGER)
		WRITE_ONCE(slot->error, IB_WC_SUCCESS);
	if (slot->peer)
		status = READ_ONCE(slot->error) ?: cm_slot_run(slot, &flags);
	spin_unlock_irqrestore(&slot->conn->lock, flags);
	if (status != IB_WC_SUCCESS)
		cm_slot_fail(slot, status);
	cm_slot_put(slot);
}

static struct cm_slot *cm_slot_create(struct cm_conn *conn, const union cm_msg *msg)
{
	struct cm_slot *slot = kmem_cache_zalloc(cm_slot_cache, GFP_ATOMIC | __GFP_NOWARN);
	u8 early = cm_msg_type(msg) == CM_MSG_SIDR_REQ ? 1 : CM_EARLY_COPIES;
	const struct cm_attempt *attempt = &conn->attempt;
	u32 interval_ms = attempt->interval_ms;

	if (!slot)
		return NULL;
	slot->msg = *msg;
	slot->conn = cm_conn_hold(conn);
	slot->peer = cm_peer_hold(attempt->addr.peer);
	slot->qpn = READ_ONCE(conn->id.remote_cm_qpn);
	refcount_set(&slot->refs, 1);
	INIT_DELAYED_WORK(&slot->timer, cm_slot_timer);
	if (cm_exchange_is(attempt->exchange, CM_X_PASSIVE))
		interval_ms = cm_bounded_ms(interval_ms);
	cm_schedule_init(&slot->schedule, (u64)interval_ms * USEC_PER_MSEC, attempt->retries,
			 cm_param(fast_retry) ? early : 0);
	cm_gauge_inc(CM_LIVE_MESSAGES);
	return slot;
}

/*
 * Send @msg until stopped, from a new slot put in @where. A REQ may have to
 * wait for its window first. With @persist, a first transmission that fails
 * counts as lost, unless no other could succeed.
 */
int cm_outbox_start(struct cm_conn *conn, struct cm_slot **where, const union cm_msg *msg,
		    struct cm_handle *handle, bool persist)
{
	struct cm_slot *slot = cm_slot_create(conn, msg);
	u64 now = cm_now();
	int err = 0;

	if (!slot)
		return persist ? cm_outbox_send(conn, msg, handle) ?: -ENOMEM : -ENOMEM;

	if (cm_msg_type(msg) == CM_MSG_REQ) {
		slot->ticket.patience = cm_schedule_span(&slot->schedule);
		slot->ticket.granted = cm_slot_granted;
		err = cm_window_join(&slot->ticket, slot->peer, cm_msg_service_id(msg), now);
	}
	if (err == -EBUSY) {
		cm_slot_arm(slot, now + slot->ticket.patience, now);
		/* If its turn came before that, the timer must not stay set so far ahead. */
		if (cm_ticket_state(&slot->ticket) != CM_TICKET_WAITING)
			cm_slot_kick(slot);
	} else {
		err = err ?: cm_slot_transmit(slot, CM_DUE_NOTHING, handle, now);
		if (err && (!persist || err == -EADDRNOTAVAIL)) {
			cm_outbox_stop(slot, false);
			return err;
		}
		cm_slot_arm_next(slot, now);
	}
	*where = slot;
	return 0;
}

static void cm_slot_answered(struct cm_slot *slot, u64 now)
{
	if (!slot->answered && slot->last_sent)
		cm_peer_note_answer(slot->peer, slot->schedule.start, slot->last_sent, now);
	slot->answered = true;
}

/* Any context. Takes the connection's reference to @slot. */
void cm_outbox_stop(struct cm_slot *slot, bool answered)
{
	enum cm_window_news news = CM_WINDOW_CANCEL;
	u64 now = cm_now();

	lockdep_assert_held(&slot->conn->lock);
	if (answered) {
		cm_slot_answered(slot, now);
		news = CM_WINDOW_ANSWER;
	} else if (READ_ONCE(slot->error) == IB_WC_RESP_TIMEOUT_ERR) {
		news = CM_WINDOW_SILENCE;
	}
	cm_window_leave(&slot->ticket, news, now);
	cm_peer_put(slot->peer);
	slot->peer = NULL;
	if (cancel_delayed_work(&slot->timer))
		refcount_dec(&slot->refs);
	cm_slot_put(slot);
}

/* The peer has the message, and asks for @ms to answer it. */
void cm_outbox_extend(struct cm_slot *slot, u32 ms)
{
	u64 now = cm_now();

	if (!slot->last_sent)
		return;
	cm_slot_answered(slot, now);
	cm_window_report(&slot->ticket, CM_WINDOW_ANSWER, now);
	cm_schedule_extend(&slot->schedule, now + (u64)ms * USEC_PER_MSEC);
}

bool cm_outbox_was_sent(const struct cm_slot *slot)
{
	return slot->last_sent;
}

const union cm_msg *cm_outbox_message(const struct cm_slot *slot)
{
	return &slot->msg;
}

/* The message goes out again, as the reply to a duplicate. */
void cm_outbox_note_replay(struct cm_slot *slot)
{
	cm_slot_count_repeat(slot, cm_now());
}

int cm_outbox_init(void)
{
	cm_slot_cache = KMEM_CACHE(cm_slot, 0);
	return cm_slot_cache ? 0 : -ENOMEM;
}

void cm_outbox_exit(void)
{
	kmem_cache_destroy(cm_slot_cache);
}
