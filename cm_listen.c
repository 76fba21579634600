// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/hashtable.h>
#include <linux/slab.h>

#include "cm_event.h"
#include "cm_id.h"
#include "cm_params.h"

/* A listener whose handlers all sleep must not use up the workqueue. */
#define CM_LISTENER_WORKERS	16
/* Sources that share a counter share its limit. Which do is not known outside. */
#define CM_SOURCE_COUNTERS	4096

/* Not an rhashtable: ib_cm_listen() may be called with interrupts off. */
static DEFINE_HASHTABLE(cm_listeners, 10);
static DEFINE_SPINLOCK(cm_listeners_lock);	/* for writers; inside a connection's */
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
	if (!listener || !refcount_dec_and_test(&listener->refs))
		return;
	cm_conn_put(listener->conn);
	kfree_rcu(listener, rcu);
}

static int cm_listen_add(struct cm_conn *conn, __be64 service_id)
{
	struct cm_listener *listener = kzalloc(sizeof(*listener), GFP_ATOMIC | __GFP_NOWARN);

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
	INIT_LIST_HEAD(&listener->waiting);
	init_completion(&listener->idle);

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

/* Returns @conn, now listening, or if @share allows it another ID that already is. */
static struct cm_conn *cm_listen_as(struct cm_conn *conn, __be64 service_id, bool share)
{
	struct cm_step step = { .input = CM_CALL_LISTEN };
	struct cm_listener *other = NULL;
	struct cm_conn *result;

	cm_conn_lock(conn, &step);
	spin_lock(&cm_listeners_lock);
	if (service_id != IB_CM_ASSIGN_SERVICE_ID)
		other = cm_listen_lookup(cm_listen_device(conn), service_id);

	if (!cm_conn_accepts(conn, step.input) || cm_listen_reserved(service_id)) {
		result = ERR_PTR(-EINVAL);
	} else if (!other) {
		result = ERR_PTR(cm_listen_add(conn, service_id)) ?: conn;
	} else if (share && other->conn->id.cm_handler == conn->id.cm_handler &&
		   !other->conn->id.context) {
		other->shares++;
		result = other->conn;
	} else {
		result = ERR_PTR(share ? -EINVAL : -EBUSY);
	}
	/* Before the table is unlocked, so that whoever shares the ID finds it in LISTEN. */
	if (result == conn)
		cm_conn_input(conn, &step);
	spin_unlock(&cm_listeners_lock);
	cm_conn_unlock(conn, &step);
	return result;
}

int cm_listen(struct cm_conn *conn, __be64 service_id)
{
	return PTR_ERR_OR_ZERO(cm_listen_as(conn, service_id, false));
}

struct cm_conn *cm_listen_share(struct cm_conn *candidate, __be64 service_id)
{
	return cm_listen_as(candidate, service_id, true);
}

static void cm_listener_close(struct cm_listener *listener)
{
	bool busy;

	spin_lock_irq(&listener->lock);
	listener->closed = true;
	busy = listener->handlers;
	spin_unlock_irq(&listener->lock);
	if (busy)
		cm_id_wait(listener->conn, &listener->idle);
	cm_listener_put(listener);
}

/*
 * Give up one share of @conn's listener, if it has one. With the last, stop
 * listening and wait for the request handlers that are running. False if
 * others still share the ID.
 */
bool cm_listen_stop(struct cm_conn *conn)
{
	struct cm_listener *listener;
	bool last;

	if (!READ_ONCE(conn->listener))
		return true;
	spin_lock_irq(&cm_listeners_lock);
	listener = conn->listener;
	last = listener && !--listener->shares;
	if (last) {
		hash_del_rcu(&listener->node);
		WRITE_ONCE(conn->listener, NULL);
	}
	spin_unlock_irq(&cm_listeners_lock);
	if (last)
		cm_listener_close(listener);
	return last || !listener;
}

/* @visit runs under RCU. */
void cm_listener_for_each(void (*visit)(struct cm_listener *listener, void *data), void *data)
{
	struct cm_listener *listener;
	int bucket;

	for (bucket = 0; bucket < HASH_SIZE(cm_listeners); bucket++) {
		rcu_read_lock();
		hlist_for_each_entry_rcu(listener, &cm_listeners[bucket], node)
			visit(listener, data);
		rcu_read_unlock();
		cond_resched();
	}
}

/* Under the request's connection's lock. False if it must wait to be passed a turn. */
bool cm_listener_take_turn(struct cm_event *request)
{
	struct cm_listener *listener = request->listener;
	bool now;

	spin_lock(&listener->lock);
	now = listener->workers < CM_LISTENER_WORKERS;
	if (now)
		listener->workers++;
	else
		list_add_tail(&request->turn, &listener->waiting);
	spin_unlock(&listener->lock);
	return now;
}

/* One request is done with. Returns the one whose turn it now is, or NULL. */
struct cm_event *cm_listener_pass_turn(struct cm_listener *listener)
{
	struct cm_event *next;

	spin_lock_irq(&listener->lock);
	next = list_first_entry_or_null(&listener->waiting, struct cm_event, turn);
	if (next)
		list_del(&next->turn);
	else
		listener->workers--;
	spin_unlock_irq(&listener->lock);
	return next;
}

/* About to call the consumer with a request. False if it has stopped listening. */
bool cm_listener_enter(struct cm_listener *listener)
{
	bool open;

	spin_lock_irq(&listener->lock);
	open = !listener->closed;
	listener->handlers += open;
	spin_unlock_irq(&listener->lock);
	return open;
}

void cm_listener_exit(struct cm_listener *listener)
{
	spin_lock_irq(&listener->lock);
	if (!--listener->handlers && listener->closed)
		complete(&listener->idle);
	spin_unlock_irq(&listener->lock);
}

static enum cm_drop cm_admit_counts(struct cm_admission *admission, struct cm_listener *listener,
				    const struct cm_place *sender, bool in_backlog)
{
	unsigned int backlog = READ_ONCE(listener->backlog);
	u64 source = cm_digest(&sender->gid, sizeof(sender->gid), 0) + sender->lid;

	if (cm_gauge_read(CM_LIVE_EVENTS) > cm_param(max_events))
		return CM_DROP_EVENT_LIMIT;
	if (in_backlog) {
		refcount_inc(&listener->refs);
		admission->listener = listener;
		if (atomic_inc_return(&listener->unanswered) > backlog && backlog)
			return CM_DROP_BACKLOG_FULL;
	}
	if (!cm_gauge_admit(CM_LIVE_UNANSWERED, cm_param(max_unanswered)))
		return CM_DROP_UNANSWERED_LIMIT;
	admission->source = &cm_unanswered_from[source % CM_SOURCE_COUNTERS];
	if (atomic_inc_return(admission->source) > cm_param(max_unanswered_per_source))
		return CM_DROP_SOURCE_LIMIT;
	return CM_DROP_NONE;
}

/* Count a new request in, or say why it is to be shed. */
enum cm_drop cm_admit(struct cm_admission *admission, struct cm_listener *listener,
		      const struct cm_place *sender, bool in_backlog)
{
	enum cm_drop drop = cm_admit_counts(admission, listener, sender, in_backlog);

	if (drop) {
		cm_admission_end(admission);
		atomic_long_inc(&listener->drops);
	}
	return drop;
}

/* This and the next run in any context, and may be repeated. */
void cm_admission_leave_backlog(struct cm_admission *admission)
{
	if (!admission->listener)
		return;
	atomic_dec(&admission->listener->unanswered);
	cm_listener_put(admission->listener);
	admission->listener = NULL;
}

void cm_admission_end(struct cm_admission *admission)
{
	cm_admission_leave_backlog(admission);
	if (!admission->source)
		return;
	atomic_dec(admission->source);
	cm_gauge_dec(CM_LIVE_UNANSWERED);
	admission->source = NULL;
}
