// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of listeners, and the limits on what each takes: how many of its request
 * handlers run at once, and how many requests may be unanswered.
 */
#include <linux/hashtable.h>
#include <linux/once.h>
#include <linux/slab.h>

#include "base/hash.h"
#include "conn/event.h"
#include "diag/refusal.h"

/* A listener whose handlers all sleep must not use up the workqueue. */
#define CM_LISTENER_WORKERS	16U
/* A request may be kept from a full backlog for this part of the time that it has been so. */
#define CM_ROOM_PATIENCE_PARTS	32
#define CM_ROOM_PATIENCE_MIN	(HZ / 50)
#define CM_ROOM_PATIENCE_MAX	HZ
/* Stock clients come back together, so an overload is over only after a longer pause than theirs. */
#define CM_OVERLOAD_PAUSE	(10 * HZ)
/* Sources that share a counter share its limit. Which do is not known outside. */
#define CM_SOURCE_COUNTERS	4096

/* Not an rhashtable: ib_cm_listen() may be called with interrupts off. */
static DEFINE_HASHTABLE(cm_listeners, 10);
static DEFINE_SPINLOCK(cm_listeners_lock);	/* for writers; inside a connection's */
static u64 cm_listeners_added, cm_listeners_removed;
static atomic64_t cm_assigned_services;
static atomic_t cm_unanswered_from[CM_SOURCE_COUNTERS];

/* A device that was removed and added again is a new one, with no listeners. */
static const void *cm_listen_device(const struct cm_conn *conn)
{
	return conn->dev ? (const void *)conn->dev : conn->id.device;
}

static u64 cm_listen_key(const void *device, __be64 service_id)
{
	return be64_to_cpu(service_id) ^ (unsigned long)device;
}

static struct cm_listener *cm_listen_lookup(const void *device, __be64 service_id)
{
	struct cm_listener *listener;

	hash_for_each_possible_rcu(cm_listeners, listener, node, cm_listen_key(device, service_id),
				   lockdep_is_held(&cm_listeners_lock))
		if (listener->device == device && listener->service_id == service_id)
			return listener;
	return NULL;
}

struct cm_listener *cm_listener_find(const void *device, __be64 service_id)
{
	struct cm_listener *listener;

	rcu_read_lock();
	listener = cm_listen_lookup(device, service_id);
	if (listener && !refcount_inc_not_zero(&listener->refs))
		listener = NULL;
	rcu_read_unlock();
	return listener;
}

/* Any context. */
void cm_listener_put(struct cm_listener *listener)
{
	if (!refcount_dec_and_test(&listener->refs))
		return;
	cm_owner_put(listener->opener);
	cm_conn_put(listener->conn);
	kfree_rcu(listener, rcu);
}

/*
 * rdma_cm's listeners at different addresses share one ID. Its request handler
 * waits for a listener's mutex without holding a reference, and the destroy of
 * one share waits for no handler, so a handler that queues on that mutex can
 * find it freed. An ID that can be shared therefore runs one handler at a time
 * for each port, and in all no more than stock's one for each CPU. The request's
 * address would not do in place of the port, since a listener can have them all.
 */
static struct cm_listener *cm_listener_alloc(bool shareable)
{
	unsigned int count = shareable ? min(num_online_cpus(), CM_LISTENER_WORKERS) : 1;
	struct cm_listener *listener;

	listener = kzalloc(struct_size(listener, queues, count), GFP_ATOMIC | __GFP_NOWARN);
	if (!listener)
		return NULL;
	listener->queue_count = count;
	while (count--) {
		INIT_LIST_HEAD(&listener->queues[count].waiting);
		listener->queues[count].idle_workers = shareable ? 1 : CM_LISTENER_WORKERS;
	}
	return listener;
}

static int cm_listener_insert(struct cm_conn *conn, __be64 service_id, bool shareable)
{
	struct cm_listener *listener = cm_listener_alloc(shareable);

	lockdep_assert_held(&cm_listeners_lock);
	if (!listener)
		return -ENOMEM;
	if (service_id == IB_CM_ASSIGN_SERVICE_ID)
		service_id |= cpu_to_be64(atomic64_fetch_inc(&cm_assigned_services));
	listener->device = cm_listen_device(conn);
	listener->service_id = service_id;
	listener->conn = cm_conn_hold(conn);
	listener->shares = 1;
	refcount_set(&listener->refs, 1);
	spin_lock_init(&listener->lock);
	init_completion(&listener->idle);
	init_waitqueue_head(&listener->answered);
	listener->shed_at = jiffies - CM_OVERLOAD_PAUSE;
	listener->shed_since = jiffies;
	listener->since = jiffies;
	listener->serial = ++cm_listeners_added;
	/* Whoever adds a device opens rdma_cm's wildcard listeners on it, on others' behalf. */
	if (shareable && conn->dev && conn->dev->added_by != task_pid_nr(current))
		listener->opener = cm_owner_of_caller();

	conn->id.service_id = service_id;
	WRITE_ONCE(conn->listener, listener);
	hash_add_rcu(cm_listeners, &listener->node, cm_listen_key(listener->device, service_id));
	return 0;
}

static bool cm_listen_reserved(__be64 service_id)
{
	return (service_id & IB_SERVICE_ID_AGN_MASK) == IB_CM_ASSIGN_SERVICE_ID &&
	       service_id != IB_CM_ASSIGN_SERVICE_ID;
}

/*
 * Returns @conn, which is locked and is now in the table; or if @share allows it, another
 * ID that is there already; or an error.
 */
struct cm_conn *cm_listener_add(struct cm_conn *conn, __be64 service_id, bool share)
{
	struct cm_listener *other = NULL;
	struct cm_conn *result;

	lockdep_assert_held(&conn->lock);
	if (cm_listen_reserved(service_id))
		return cm_refuse(ERR_PTR(-EINVAL), "service_id is in the range that is assigned");

	spin_lock(&cm_listeners_lock);
	if (service_id != IB_CM_ASSIGN_SERVICE_ID)
		other = cm_listen_lookup(cm_listen_device(conn), service_id);
	if (!other) {
		result = ERR_PTR(cm_listener_insert(conn, service_id, share)) ?: conn;
	} else if (share && other->conn->id.cm_handler == conn->id.cm_handler &&
		   !other->conn->id.context) {
		other->shares++;
		if (other->opener && other->opener->pid != task_tgid_nr(current))
			WRITE_ONCE(other->opened_by_several, true);
		result = other->conn;
	} else {
		result = cm_refuse(ERR_PTR(share ? -EINVAL : -EBUSY), "service_id has a listener");
	}
	spin_unlock(&cm_listeners_lock);
	return result;
}

/*
 * Gives up one share of @conn's listener. With the last, returns the listener, which
 * has left the table. @shared is set if others still use the ID.
 */
struct cm_listener *cm_listener_remove(struct cm_conn *conn, bool *shared)
{
	struct cm_listener *listener;

	spin_lock_irq(&cm_listeners_lock);
	listener = conn->listener;
	*shared = listener && --listener->shares;
	if (listener && !*shared) {
		hash_del_rcu(&listener->node);
		cm_listeners_removed++;
		WRITE_ONCE(conn->listener, NULL);
	}
	spin_unlock_irq(&cm_listeners_lock);
	return *shared ? NULL : listener;
}

/* Lets no more request handlers start. Returns true if the caller must wait for @idle. */
bool cm_listener_close(struct cm_listener *listener)
{
	bool busy;

	spin_lock_irq(&listener->lock);
	WRITE_ONCE(listener->closed, true);
	busy = listener->handlers;
	spin_unlock_irq(&listener->lock);
	wake_up_all(&listener->answered);
	return busy;
}

/* Unless a listener has gone meanwhile, this does not walk the chain again. */
static struct cm_listener *cm_listener_after(struct cm_listener_cursor *cursor)
{
	struct cm_listener *listener = cursor->last;

	lockdep_assert_held(&cm_listeners_lock);
	if (cursor->serial && cursor->removals == cm_listeners_removed) {
		hlist_for_each_entry_continue(listener, node)
			return listener;
		cursor->bucket++;
		cursor->serial = 0;
	}
	for (; cursor->bucket < HASH_SIZE(cm_listeners); cursor->bucket++, cursor->serial = 0)
		hlist_for_each_entry(listener, &cm_listeners[cursor->bucket], node)
			if (!cursor->serial || listener->serial < cursor->serial)
				return listener;
	return NULL;
}

static void cm_listener_summarize(const struct cm_listener *listener,
				  struct cm_listener_summary *summary)
{
	unsigned long drops = atomic_long_read(&listener->drops);
	unsigned long dropped_at = READ_ONCE(listener->dropped_at), now = jiffies;

	*summary = (struct cm_listener_summary) {
		.service_id = listener->service_id,
		.users = listener->shares,
		.backlog = READ_ONCE(listener->backlog),
		.unanswered = atomic_read(&listener->unanswered),
		.requests = atomic_long_read(&listener->requests),
		.drops = drops,
		.age_ms = jiffies64_to_msecs(now - listener->since),
		.dropped_ms = drops ? jiffies64_to_msecs(now - dropped_at) : CM_UNKNOWN,
	};
}

/* Returns the next listening ID, held, or NULL. Each that lasts is seen exactly once. */
struct cm_conn *cm_listener_next(struct cm_listener_cursor *cursor,
				 struct cm_listener_summary *summary)
{
	struct cm_listener *listener;
	struct cm_conn *conn = NULL;

	spin_lock_irq(&cm_listeners_lock);
	listener = cm_listener_after(cursor);
	if (listener) {
		cursor->last = listener;
		cursor->serial = listener->serial;
		cursor->removals = cm_listeners_removed;
		cm_listener_summarize(listener, summary);
		conn = cm_conn_hold(listener->conn);
	}
	spin_unlock_irq(&cm_listeners_lock);
	return conn;
}

void cm_listener_count_drop(struct cm_listener *listener)
{
	WRITE_ONCE(listener->dropped_at, jiffies);
	atomic_long_inc(&listener->drops);
}

struct cm_request_queue *cm_listener_queue(struct cm_listener *listener, u32 port_num)
{
	return &listener->queues[port_num % listener->queue_count];
}

/* Returns false if the request must wait for cm_listener_pass_worker(). Its ID is locked. */
bool cm_listener_get_worker(struct cm_event *request)
{
	struct cm_request_queue *queue = request->queue;
	bool now;

	request->waiting_since = jiffies;
	spin_lock(&request->listener->lock);
	now = queue->idle_workers;
	if (now)
		queue->idle_workers--;
	else
		list_add_tail(&request->waiting, &queue->waiting);
	spin_unlock(&request->listener->lock);
	return now;
}

/* For how many jiffies the listener has been shedding requests, on and off. */
unsigned long cm_listener_overload(const struct cm_listener *listener)
{
	if (jiffies - READ_ONCE(listener->shed_at) >= CM_OVERLOAD_PAUSE)
		return 0;
	return jiffies - READ_ONCE(listener->shed_since);
}

void cm_listener_note_shed(struct cm_listener *listener)
{
	if (!cm_listener_overload(listener))
		WRITE_ONCE(listener->shed_since, jiffies);
	WRITE_ONCE(listener->shed_at, jiffies);
}

/*
 * In a long overload each place that comes free would go to the next newcomer, and those who
 * were shed would find none until their retries ran out. Waiting longer gives them their turn.
 * But the users of a shared ID have a backlog each, and must not wait long for another's.
 */
static long cm_listener_patience(const struct cm_listener *listener)
{
	/* A stale count only changes how long one request waits. */
	if (data_race(listener->shares) > 1)
		return CM_ROOM_PATIENCE_MIN;
	return clamp_t(unsigned long, cm_listener_overload(listener) / CM_ROOM_PATIENCE_PARTS,
		       CM_ROOM_PATIENCE_MIN, CM_ROOM_PATIENCE_MAX);
}

static bool cm_listener_wait_is_over(const struct cm_listener *listener, int answers)
{
	return atomic_read(&listener->answers) != answers || READ_ONCE(listener->closed);
}

/*
 * Gives a consumer that has had no room for @request a moment to answer another, and returns
 * whether it has. @answers was read before its handler was called.
 *
 * Otherwise the rest of a burst would be dropped at once, and the faster we are, the more
 * of it. Stock clients repeat those REQs seconds later, and together again, so only a few
 * would get in with each round and the others would time out.
 */
bool cm_listener_await_room(struct cm_event *request, int answers)
{
	struct cm_listener *listener = request->listener;
	long patience = request->waiting_since + cm_listener_patience(listener) - jiffies;

	/* Without concurrent handlers, this wait would hold up every other ID. */
	if (patience <= 0 || !cm_param(concurrent_handlers))
		return false;
	return wait_event_idle_exclusive_timeout(listener->answered,
						 cm_listener_wait_is_over(listener, answers),
						 patience) &&
	       !READ_ONCE(listener->closed);
}

/* A request handler is about to be called. Returns false if the consumer has stopped listening. */
bool cm_listener_enter(struct cm_listener *listener)
{
	bool open;

	spin_lock_irq(&listener->lock);
	open = !listener->closed;
	listener->handlers += open;
	spin_unlock_irq(&listener->lock);
	return open;
}

/*
 * @request is done with, and @entered is what cm_listener_enter() said for it.
 * Returns the request that now has its worker, or NULL.
 */
struct cm_event *cm_listener_pass_worker(struct cm_event *request, bool entered)
{
	struct cm_listener *listener = request->listener;
	struct cm_request_queue *queue = request->queue;
	struct cm_event *next;

	spin_lock_irq(&listener->lock);
	if (entered && !--listener->handlers && listener->closed)
		complete(&listener->idle);
	next = list_first_entry_or_null(&queue->waiting, struct cm_event, waiting);
	if (next)
		list_del(&next->waiting);
	else
		queue->idle_workers++;
	spin_unlock_irq(&listener->lock);
	return next;
}

static atomic_t *cm_source_counter(const struct cm_endpoint *sender)
{
	static struct cm_hash_secret secret;
	u32 hash;

	get_random_once(&secret, sizeof(secret));
	hash = cm_hash(&sender->gid, sizeof(sender->gid), 0, &secret);
	return &cm_unanswered_from[(hash + sender->lid) % CM_SOURCE_COUNTERS];
}

static enum cm_drop cm_admit_counts(struct cm_admission *admission, struct cm_listener *listener,
				    const struct cm_endpoint *sender, bool in_backlog)
{
	unsigned int backlog = READ_ONCE(listener->backlog);

	if (cm_gauge_exceeds(CM_LIVE_EVENTS, cm_param(max_events)))
		return CM_DROP_EVENT_LIMIT;
	if (in_backlog) {
		refcount_inc(&listener->refs);
		admission->listener = listener;
		if (atomic_inc_return(&listener->unanswered) > backlog && backlog)
			return CM_DROP_BACKLOG_FULL;
	}
	if (!cm_gauge_admit(CM_LIVE_UNANSWERED, cm_param(max_unanswered)))
		return CM_DROP_UNANSWERED_LIMIT;
	admission->source = cm_source_counter(sender);
	if (atomic_inc_return(admission->source) > cm_param(max_unanswered_per_source))
		return CM_DROP_SOURCE_LIMIT;
	return CM_DROP_NONE;
}

/* Counts a new request in, or says why it is to be shed. */
enum cm_drop cm_admit(struct cm_admission *admission, struct cm_listener *listener,
		      const struct cm_endpoint *sender, bool in_backlog)
{
	enum cm_drop drop = cm_admit_counts(admission, listener, sender, in_backlog);

	if (drop) {
		cm_admission_end(admission);
		cm_listener_count_drop(listener);
		cm_listener_note_shed(listener);
	}
	return drop;
}

/* This and the next run in any context, and may be repeated. */
void cm_admission_leave_backlog(struct cm_admission *admission, bool answered)
{
	struct cm_listener *listener = admission->listener;

	if (!listener)
		return;
	atomic_dec(&listener->unanswered);
	if (answered) {
		atomic_inc(&listener->answers);
		if (wq_has_sleeper(&listener->answered))
			wake_up(&listener->answered);
	}
	cm_listener_put(listener);
	admission->listener = NULL;
}

void cm_admission_end(struct cm_admission *admission)
{
	cm_admission_leave_backlog(admission, false);
	if (!admission->source)
		return;
	atomic_dec(admission->source);
	cm_gauge_dec(CM_LIVE_UNANSWERED);
	admission->source = NULL;
}
