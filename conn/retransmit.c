// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sends a connection's messages, and sends again those that await an answer.
 * proto/schedule.c says when a regular copy is due, and peer/repair.c grants early
 * ones. All but the last function run under the connection's lock.
 */
#include <linux/random.h>

#include "base/cache.h"
#include "conn/conn.h"

/* Microseconds that a copy waits for a handle with its own flow label, before it takes another. */
#define CM_LABEL_PATIENCE 100000
/* The port has a message's timer set a few ticks after it is sent, which is too late for this. */
#define CM_SHORT_INTERVAL 100000

static struct cm_cache cm_pending_cache __read_mostly;

static noinline void cm_send_drop(struct cm_conn *conn, const union cm_msg *msg,
				  enum cm_drop reason, u64 now)
{
	cm_history_note(&conn->history, CM_NOTE_DROP, reason, now);
	cm_addr_drop(&conn->addr, reason, msg);
}

static __always_inline struct ib_mad_send_buf *cm_send_post(struct cm_conn *conn,
							    struct cm_packet *packet, u64 now)
{
	struct ib_mad_send_buf *buf;

	lockdep_assert_held(&conn->lock);
	packet->addr = &conn->addr;
	cm_history_note(&conn->history, CM_NOTE_TX, packet->type, now);
	buf = cm_mad_post(packet);
	if (IS_ERR(buf))
		cm_send_drop(conn, packet->msg, cm_drop_for_error(PTR_ERR(buf)), now);
	return buf;
}

/* A GID that is missing only for a moment costs a packet, and does not fail the call. */
static int cm_send_result(const struct ib_mad_send_buf *buf)
{
	return buf == ERR_PTR(-EINPROGRESS) ? 0 : PTR_ERR_OR_ZERO(buf);
}

int cm_send_once(struct cm_conn *conn, const union cm_msg *msg, struct cm_ah *ah, u64 now)
{
	struct cm_packet packet = {
		.msg = msg,
		.type = cm_msg_type(msg),
		.ah = ah,
		.qpn = READ_ONCE(conn->id.remote_cm_qpn),
	};

	return cm_send_result(cm_send_post(conn, &packet, now));
}

static void cm_pending_wake_at(struct cm_pending *pending, u64 when, u64 now)
{
	if (when != CM_NEVER)
		cm_conn_set_timer(pending->conn, jiffies + cm_delay_until(when, now));
}

/* The port's lock keeps the message, and so its connection, from being freed meanwhile. */
static void cm_pending_wake(struct cm_repair_entry *entry)
{
	struct cm_conn *conn = container_of(entry, struct cm_pending, repair)->conn;

	cm_conn_queue(conn, cm_timer_wq, &conn->timer_work);
}

/* Only the port's lock is held, so this reads nothing that changes, and may set it too soon. */
static void cm_pending_set_first_timer(struct cm_repair_entry *entry, u64 now)
{
	struct cm_pending *pending = container_of(entry, struct cm_pending, repair);

	if (pending->schedule.interval)
		cm_pending_wake_at(pending, entry->first_sent + pending->schedule.interval, now);
}

static struct cm_conn *cm_pending_hold_conn(struct cm_repair_entry *entry)
{
	return cm_conn_hold(container_of(entry, struct cm_pending, repair)->conn);
}

/* The work function takes the connection's lock, so it may run beside its own work item. */
static void cm_pending_serve_conn(struct cm_conn *conn)
{
	conn->timer_work.func(&conn->timer_work);
}

static const struct cm_repair_ops cm_pending_ops = {
	.wake = cm_pending_wake,
	.set_timer = cm_pending_set_first_timer,
	.hold = cm_pending_hold_conn,
	.serve = cm_pending_serve_conn,
};

static void cm_pending_note_sent(struct cm_pending *pending, enum cm_due copy, u64 now)
{
	struct cm_conn *conn = pending->conn;

	/* Our comm ID is random, so its low byte serves for the jitter. */
	if (copy == CM_DUE_FIRST)
		cm_schedule_start(&pending->schedule, now, conn->keys.ids.local_id,
				  cm_repair_is_crowded(&cm_addr_port(&conn->addr)->repair));
	else
		conn->history.repeats += conn->history.repeats < U16_MAX;
	/* Before any MRA, a reminder has the same risks as an early copy. */
	if (copy == CM_DUE_REMINDER && !pending->schedule.service)
		copy = CM_DUE_EARLY;
	if (copy == CM_DUE_EARLY)
		cm_schedule_sent_early(&pending->schedule);
	cm_repair_sent(&pending->repair, copy, now);
}

/*
 * The message keeps its address handle, as stock does, so that its copies neither wait
 * for a new one nor fail for lack of it. But stock holds none for a destroyed ID.
 */
static void cm_pending_keep_ah(struct cm_pending *pending, struct cm_ah *ah)
{
	if (IS_ERR(ah) || ah == pending->ah || pending->conn->destroyed)
		return;
	cm_ah_put(pending->ah);
	pending->ah = cm_ah_hold(ah);
}

/* The connection has been destroyed, and is about to set its timer for the end of LINGER. */
void cm_pending_linger(struct cm_pending *pending, u64 now)
{
	lockdep_assert_held(&pending->conn->lock);
	cm_ah_put(pending->ah);
	pending->ah = NULL;
	if (pending->repair.needs_place)
		cm_retries_linger(&pending->repair);
	/* If the timer were idle, that could race with the port's setting it, and win. */
	cm_pending_wake_at(pending, cm_schedule_next(&pending->schedule), now);
}

static bool cm_pending_can_use(const struct cm_pending *pending, const struct cm_ah *ah,
			       bool own_label)
{
	return ah && !cm_gid_check(ah->ib->sgid_attr) &&
	       (!own_label || ah->flow_label == pending->conn->addr.attr.grh.flow_label);
}

/* Returns a handle that exists already, held, or NULL. The peer's is the newer of the two. */
struct cm_ah *cm_pending_find_ah(struct cm_pending *pending, bool own_label)
{
	struct cm_ah *shared = cm_ah_cached(&pending->conn->addr);

	if (cm_pending_can_use(pending, shared, own_label))
		return shared;
	cm_ah_put(shared);
	return cm_pending_can_use(pending, pending->ah, own_label) ? cm_ah_hold(pending->ah) : NULL;
}

static u64 cm_pending_label_patience(const struct cm_pending *pending)
{
	return min_t(u64, CM_LABEL_PATIENCE, pending->schedule.interval / 2);
}

/* Regular copies take the connection's own way through the switches, as stock's do. */
static bool cm_pending_wants_own_label(const struct cm_pending *pending, enum cm_due copy, u64 now)
{
	return copy == CM_DUE_REGULAR && !pending->conn->destroyed &&
	       now < cm_schedule_next(&pending->schedule) + cm_pending_label_patience(pending) &&
	       cm_ah_has_room(pending->conn->dev);
}

/* Says why a copy that is due must be left out, if it must. */
static enum cm_drop cm_pending_obstacle(struct cm_pending *pending, enum cm_due copy, u64 now)
{
	/* One buffer at a time bounds what a stalled device can hold. */
	if (pending->in_flight)
		return CM_DROP_SEND_STALLED;
	if (pending->conn->state != CM_LINGER || copy == CM_DUE_FIRST)
		return CM_DROP_NONE;
	if (cm_peer_may_reuse_id(pending->repair.peer, pending->repair.first_sent))
		return CM_DROP_GAVE_WAY;
	if (copy == CM_DUE_REGULAR &&
	    !cm_repair_may_linger(&pending->repair, pending->schedule.interval, now))
		return CM_DROP_PEER_SILENT;
	return CM_DROP_NONE;
}

/*
 * After an MRA a peer that falls silent is soon given up, unless the silence may
 * well be loss. Then it has all the time that stock would give it.
 *
 * A peer that is slow and sends no MRA makes the time-out so long that there are no early
 * copies. If it loses packets too, a message that has used half its retries gets reminders.
 */
static void cm_pending_reschedule(struct cm_pending *pending, enum cm_due copy, u64 now)
{
	struct cm_schedule *schedule = &pending->schedule;
	struct cm_repair_entry *entry = &pending->repair;
	bool lossy = cm_peer_loses_packets(entry->peer, now);

	if (copy == CM_DUE_REGULAR && entry->type == CM_MSG_REQ) {
		cm_quota_timed_out(entry, schedule->interval, now);
		if (cm_retries_copy_is_free(entry, now))
			cm_schedule_add_retry(schedule);
	}
	if (copy == CM_DUE_REGULAR)
		cm_schedule_sent(schedule, now, get_random_u8(), lossy || cm_param(mra_extends_all));
	cm_schedule_plan_reminder(schedule, now, lossy);
	if (copy != CM_DUE_REGULAR || entry->regular_copies < schedule->retries_left)
		return;
	if (entry->type == CM_MSG_REQ)
		cm_quota_half_spent(entry);
	if (lossy && !pending->conn->destroyed && cm_repair_may_remind(entry, now))
		cm_schedule_remind_halfway(schedule, now);
}

/* A transmission that fails counts as a packet that was lost. */
static int cm_pending_transmit(struct cm_pending *pending, enum cm_due copy, struct cm_ah *ah,
			       u64 now)
{
	enum cm_drop obstacle = cm_pending_obstacle(pending, copy, now);
	struct cm_packet packet = {
		.msg = &pending->msg,
		.type = pending->repair.type,
		.ah = ah,
		.owner = pending->conn,
		.qpn = pending->qpn,
		.repeat = copy != CM_DUE_FIRST,
	};
	struct ib_mad_send_buf *buf;

	cm_pending_keep_ah(pending, ah);
	if (copy == CM_DUE_REGULAR || copy == CM_DUE_REMINDER)
		cm_pending_reschedule(pending, copy, now);
	if (obstacle) {
		cm_send_drop(pending->conn, &pending->msg, obstacle, now);
		cm_repair_skipped(&pending->repair, now);
		return 0;
	}
	cm_pending_note_sent(pending, copy, now);

	/* The completion needs our lock, so it cannot come before these two are done. */
	buf = cm_send_post(pending->conn, &packet, now);
	if (!IS_ERR(buf)) {
		pending->in_flight = buf;
		pending->posted = true;
		cm_conn_hold(pending->conn);
	}
	return cm_send_result(buf);
}

/* Whether the first transmission may go. If not, the message will be woken to ask again. */
static bool cm_pending_admit(struct cm_pending *pending, u64 now)
{
	u64 when = pending->paced ? cm_pace_admit(&pending->repair, now) : 0;

	if (when)
		cm_pending_wake_at(pending, when, now);
	pending->paced = when;
	return !when;
}

/*
 * Stock starts each wait when the device has sent the message, so a paused link
 * costs it no retries. But a device that has hung must lead to an error in the end.
 */
static bool cm_pending_awaits_device(const struct cm_pending *pending, u64 now)
{
	return pending->in_flight &&
	       now < pending->repair.last_sent + (u64)cm_param(max_timeout_ms) * USEC_PER_MSEC;
}

/* Whether a regular copy that is due, or that has been withheld, may go. */
static bool cm_pending_may_retry(struct cm_pending *pending, u64 now)
{
	bool withheld = pending->withheld;

	pending->withheld = pending->repair.needs_place && !cm_retries_admit(&pending->repair, now);
	/* While it waits, it asks in each interval whether the peer has fallen silent. */
	if (pending->withheld)
		cm_schedule_postpone(&pending->schedule, now);
	else if (withheld)
		cm_schedule_resume(&pending->schedule, now);
	return !pending->withheld;
}

/* Says what is to be done now. Asking again changes nothing more. */
static enum cm_due cm_pending_due(struct cm_pending *pending, u64 now)
{
	enum cm_due copy = cm_schedule_due(&pending->schedule, now);

	if (!cm_pending_was_sent(pending))
		return cm_pending_admit(pending, now) ? CM_DUE_FIRST : CM_DUE_NOTHING;
	if (copy == CM_DUE_REGULAR || pending->withheld)
		copy = cm_pending_may_retry(pending, now) ? CM_DUE_REGULAR : CM_DUE_NOTHING;
	if (copy && cm_pending_awaits_device(pending, now)) {
		cm_send_drop(pending->conn, &pending->msg, CM_DROP_SEND_STALLED, now);
		cm_schedule_postpone(&pending->schedule, now);
		copy = CM_DUE_NOTHING;
	}
	return !copy && cm_repair_granted(&pending->repair) ? CM_DUE_EARLY : copy;
}

static enum cm_ah_need cm_pending_send_copy(struct cm_pending *pending, enum cm_due copy,
					    struct cm_ah *made, u64 now)
{
	bool own_label = cm_pending_wants_own_label(pending, copy, now);
	struct cm_ah *found = cm_pending_find_ah(pending, own_label);
	int err;

	if (!found && !made && !own_label)
		return CM_NEEDS_ANY_AH;
	if (!found && !made) {
		cm_pending_wake_at(pending, now + cm_pending_label_patience(pending), now);
		return CM_NEEDS_OWN_LABEL;
	}
	if (!found && IS_ERR(made))
		found = cm_pending_find_ah(pending, false);
	err = cm_pending_transmit(pending, copy, found ?: made, now);
	cm_ah_put(found);

	/* A source address that is being added again has until the next regular copy. */
	if (err == -EADDRNOTAVAIL && copy == CM_DUE_REGULAR)
		pending->error = IB_WC_GENERAL_ERR;
	return CM_NEEDS_NO_AH;
}

/**
 * cm_pending_run - Send the copy that is due, if one is, and set the timer for the next.
 * @pending: The message. Its error is set if it has failed or run out of retries.
 * @made: An address handle that the caller has just made, its error, or NULL.
 * @now: The time.
 *
 * Return: Which address handle the caller must make, before it calls this again.
 */
enum cm_ah_need cm_pending_run(struct cm_pending *pending, struct cm_ah *made, u64 now)
{
	enum cm_ah_need need = CM_NEEDS_NO_AH;
	enum cm_due copy;

	lockdep_assert_held(&pending->conn->lock);
	if (pending->error)
		return need;
	copy = cm_pending_due(pending, now);
	if (copy == CM_DUE_GIVE_UP)
		pending->error = IB_WC_RESP_TIMEOUT_ERR;
	else if (copy)
		need = cm_pending_send_copy(pending, copy, made, now);
	if (!need && !pending->error)
		cm_pending_wake_at(pending, cm_schedule_next(&pending->schedule), now);
	return need;
}

static u8 cm_pending_early_copies(const struct cm_conn *conn, enum cm_msg_type type)
{
	if (!cm_param(fast_retry) || !conn->retries || !conn->interval_ms)
		return 0;
	/* A stock server has no MRA for a SIDR_REQ, and offers each copy once it has answered. */
	return type == CM_MSG_SIDR_REQ ? 1 : CM_EARLY_UNLIMITED;
}

static struct cm_pending *cm_pending_create(struct cm_conn *conn, const union cm_msg *msg)
{
	struct cm_pending *pending = cm_cache_alloc(&cm_pending_cache,
						    offsetof(struct cm_pending, msg), GFP_ATOMIC);
	u32 interval_ms = conn->keys.passive ? cm_bounded_ms(conn->interval_ms) : conn->interval_ms;
	enum cm_msg_type type = cm_msg_type(msg);

	if (!pending)
		return NULL;
	pending->msg = *msg;
	pending->conn = conn;
	pending->qpn = READ_ONCE(conn->id.remote_cm_qpn);
	pending->paced = type == CM_MSG_REQ;
	cm_schedule_init(&pending->schedule, cm_as_stock_waits(interval_ms), conn->retries);
	pending->repair.peer = cm_peer_hold(conn->addr.peer);
	pending->repair.ops = &cm_pending_ops;
	pending->repair.type = type;
	pending->repair.early_left = cm_pending_early_copies(conn, type);
	pending->repair.needs_place = type == CM_MSG_DREQ && !conn->destroyed && cm_port_window_is_on();
	if (type == CM_MSG_REQ)
		cm_peer_note_req(conn->addr.peer);
	cm_gauge_inc(CM_LIVE_MESSAGES);
	return pending;
}

/* Whether a first transmission that failed with @err counts as lost, and is repeated. */
static bool cm_pending_survives(const struct cm_pending *pending, int err)
{
	/* Nobody is left to hear of an error, and a deleted address is to be let go. */
	if (pending->conn->destroyed)
		return err != -EADDRNOTAVAIL;
	/* rdma_cm reports no disconnect if the call fails, and the address may come back. */
	return pending->repair.type == CM_MSG_DREQ && err == -EADDRNOTAVAIL;
}

/*
 * Sends @msg until it is stopped, from a new pending message that is put in @where.
 * A REQ in a burst may go a little later. A caller that cannot wait for an address
 * handle passes none, and then the timer's work item sends.
 */
int cm_pending_start(struct cm_conn *conn, struct cm_pending **where, const union cm_msg *msg,
		     struct cm_ah *ah, u64 now)
{
	struct cm_pending *pending = cm_pending_create(conn, msg);
	int err;

	/* A destroyed connection's DREQ is worth sending even if it cannot be repeated. */
	if (!pending && conn->destroyed && ah)
		return cm_send_once(conn, msg, ah, now) ?: -ENOMEM;
	if (!pending)
		return -ENOMEM;

	if (!ah) {
		cm_pending_wake(&pending->repair);
	} else if (IS_ERR(ah) || cm_pending_admit(pending, now)) {
		err = cm_pending_transmit(pending, CM_DUE_FIRST, ah, now);
		if (err && !cm_pending_survives(pending, err)) {
			cm_pending_stop(pending, NULL, now);
			return err;
		}
		if (pending->schedule.interval < CM_SHORT_INTERVAL)
			cm_pending_wake_at(pending, cm_schedule_next(&pending->schedule), now);
	}
	*where = pending;
	return 0;
}

/* Frees the message, without waiting for a send in flight. @answer may be NULL. */
void cm_pending_stop(struct cm_pending *pending, const union cm_msg *answer, u64 now)
{
	struct cm_repair_entry *entry = &pending->repair;

	lockdep_assert_held(&pending->conn->lock);
	if (entry->type == CM_MSG_REQ) {
		cm_pace_leave(entry, answer, now);
		cm_peer_note_req_end(entry->peer, answer, entry->copies > entry->regular_copies,
				     now);
	}
	if (cm_pending_was_sent(pending))
		cm_repair_stop(entry, answer, now);
	cm_ah_put(pending->ah);
	cm_peer_put(entry->peer);
	cm_gauge_dec(CM_LIVE_MESSAGES);
	cm_cache_free(&cm_pending_cache, pending);
}

/* The peer has the message, and asks for @ms to answer it. */
void cm_pending_extend(struct cm_pending *pending, u32 ms, u64 now)
{
	if (!cm_pending_was_sent(pending))
		return;
	cm_repair_acknowledged(&pending->repair, now);
	cm_pace_acknowledged(&pending->repair, now);
	pending->withheld = false;
	cm_schedule_extend(&pending->schedule, now, cm_as_stock_waits(ms));
	/* A retry that this has granted may be due before the timer fires. */
	cm_pending_wake_at(pending, cm_schedule_next(&pending->schedule), now);
}

/* Whether the REP is to go out again, as the reply to a duplicate REQ. If so it counts as sent. */
bool cm_pending_echo(struct cm_pending *pending, u64 now)
{
	if (!cm_pending_was_sent(pending) || !pending->repair.early_left ||
	    !cm_repair_may_echo(&pending->repair, now))
		return false;
	cm_pending_note_sent(pending, CM_DUE_EARLY, now);
	return true;
}

static void cm_pending_note_completion(struct cm_pending *pending,
				       const struct ib_mad_send_buf *buf, enum ib_wc_status status)
{
	if (!pending || pending->in_flight != buf)
		return;
	pending->in_flight = NULL;
	/* For a lingering connection nobody is left to hear of it, so it counts as lost. */
	if (cm_mad_failed(status) && pending->conn->state != CM_LINGER) {
		pending->error = status;
		cm_pending_wake(&pending->repair);
	}
}

/* The device has done with @buf, whose message may have been stopped long ago. */
void cm_pending_completed(struct cm_conn *conn, const struct ib_mad_send_buf *buf,
			  enum ib_wc_status status)
{
	unsigned long flags;

	spin_lock_irqsave(&conn->lock, flags);
	cm_pending_note_completion(conn->msg, buf, status);
	cm_pending_note_completion(cm_conn_lap_msg(conn), buf, status);
	spin_unlock_irqrestore(&conn->lock, flags);
	cm_conn_put(conn);
}

int cm_pending_init(void)
{
	return cm_cache_init(&cm_pending_cache, KMEM_CACHE(cm_pending, 0));
}

void cm_pending_exit(void)
{
	cm_cache_exit(&cm_pending_cache);
}
