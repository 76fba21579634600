// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/slab.h>

#include "cm_attempt.h"
#include "cm_event.h"
#include "cm_id.h"
#include "cm_params.h"
#include "cm_trace.h"

#define CM_COMPLAIN_AFTER	(10 * HZ)

static struct kmem_cache *cm_conn_cache;

struct cm_conn *cm_id_create(struct ib_device *device, ib_cm_handler handler, void *context)
{
	struct cm_conn *conn = kmem_cache_zalloc(cm_conn_cache, GFP_NOIO | __GFP_NOWARN);

	if (!conn)
		return NULL;
	conn->id.device = device;
	conn->id.cm_handler = handler;
	conn->id.context = context;
	/* The first request takes this ID, unless another has meanwhile. */
	conn->id.local_id = cpu_to_be32(cm_random_id());
	conn->id.remote_cm_qpn = CM_GSI_QPN;
	conn->dev = cm_device_get(device);
	refcount_set(&conn->refs, 1);
	spin_lock_init(&conn->lock);
	conn->state = CM_IDLE;
	conn->lap_state = CM_LAP_UNINIT;
	INIT_LIST_HEAD(&conn->link);
	INIT_LIST_HEAD(&conn->events);
	INIT_DELAYED_WORK(&conn->expiry, cm_conn_expire);
	cm_gauge_inc(CM_LIVE_CONNECTIONS);
	return conn;
}

static void cm_conn_free(struct rcu_head *rcu)
{
	kmem_cache_free(cm_conn_cache, container_of(rcu, struct cm_conn, rcu));
}

/* Any context: by the last put the connection is DEAD, and holds only its device's memory. */
void cm_conn_put(struct cm_conn *conn)
{
	if (!refcount_dec_and_test(&conn->refs))
		return;
	cm_device_put(conn->dev);
	cm_gauge_dec(CM_LIVE_CONNECTIONS);
	call_rcu(&conn->rcu, cm_conn_free);
}

/**
 * cm_id_end - Take an ID from its consumer. No handler starts after this.
 * @conn: Held by the caller.
 * @input: The kind of destroy.
 * @handler_done: To be completed when a running handler returns, or NULL.
 *
 * A shared listener only loses one of its users.
 *
 * Return: True if there is a running handler to wait for.
 */
bool cm_id_end(struct cm_conn *conn, enum cm_input input, struct completion *handler_done)
{
	struct cm_step step = { .input = input, .may_sleep = true };
	struct cm_event *event, *next;
	LIST_HEAD(undelivered);
	bool running;

	if (!cm_listen_stop(conn))
		return false;
	/* A handler may return non-zero just as another thread destroys its ID. */
	cm_conn_lock(conn, &step);
	if (!conn->destroyed)
		cm_conn_input(conn, &step);
	conn->destroyed = true;
	if (conn->state == CM_LINGER &&
	    cm_gauge_read(CM_LIVE_LINGERING) > cm_param(max_lingering)) {
		cm_drop(CM_DROP_LINGERING_LIMIT, NULL, &conn->attempt.addr);
		step.input = CM_ON_EXPIRY;
		cm_conn_input(conn, &step);
	}
	list_splice_init(&conn->events, &undelivered);
	running = conn->in_handler;
	if (running && handler_done)
		conn->destroyer = handler_done;
	cm_conn_unlock(conn, &step);

	list_for_each_entry_safe(event, next, &undelivered, link)
		cm_event_free(event);
	return running;
}

void cm_id_wait(struct cm_conn *conn, struct completion *handler_done)
{
	while (!wait_for_completion_timeout(handler_done, CM_COMPLAIN_AFTER))
		pr_err_ratelimited("ib_cm: destroying ID %u waits for its handler, %ps\n",
				   be32_to_cpu(conn->id.local_id), conn->id.cm_handler);
}

/* The consumer's destroy. It waits for a running handler and for nothing else. */
void cm_id_destroy(struct cm_conn *conn, enum cm_input input)
{
	DECLARE_COMPLETION_ONSTACK(handler_done);

	might_sleep();
	cm_conn_hold(conn);
	if (cm_id_end(conn, input, &handler_done))
		cm_id_wait(conn, &handler_done);
	cm_conn_put(conn);
}

/* A connection with an address is on one of its device's lists, for removal to find. */
void cm_id_link(struct cm_conn *conn, struct list_head *list)
{
	lockdep_assert_held(&conn->lock);
	spin_lock(&conn->dev->lock);
	list_move_tail(&conn->link, list);
	spin_unlock(&conn->dev->lock);
}

/* Let go of the device: the addresses first, since removal need not wait after that. */
void cm_id_unlink(struct cm_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	if (!conn->attempt.addr.peer)
		return;
	cm_attempt_release(&conn->attempt);
	spin_lock(&conn->dev->lock);
	list_del_init(&conn->link);
	spin_unlock(&conn->dev->lock);
}

/* Move the first connection of @from to the end of @to, and hold it. */
static struct cm_conn *cm_id_rotate(struct cm_device *dev, struct list_head *from,
				    struct list_head *to)
{
	struct cm_conn *conn;

	cond_resched();
	spin_lock_irq(&dev->lock);
	conn = list_first_entry_or_null(from, struct cm_conn, link);
	if (conn)
		list_move_tail(&cm_conn_hold(conn)->link, to);
	spin_unlock_irq(&dev->lock);
	return conn;
}

/* End the lingering connections whose source GID has been deleted. */
void cm_id_end_homeless(struct cm_device *dev)
{
	struct cm_conn *conn;
	LIST_HEAD(unchecked);

	spin_lock_irq(&dev->lock);
	list_splice_init(&dev->lingering, &unchecked);
	spin_unlock_irq(&dev->lock);

	while ((conn = cm_id_rotate(dev, &unchecked, &dev->lingering))) {
		struct cm_step step = { .input = CM_ON_EXPIRY };

		cm_conn_lock(conn, &step);
		if (conn->state == CM_LINGER && cm_addr_check_source(&conn->attempt.addr)) {
			cm_drop(CM_DROP_SOURCE_GID_GONE, NULL, &conn->attempt.addr);
			cm_conn_input(conn, &step);
		}
		cm_conn_unlock(conn, &step);
		cm_conn_put(conn);
	}
}

static void cm_id_evict(struct cm_device *dev, struct list_head *list)
{
	struct cm_conn *conn;

	while ((conn = cm_id_rotate(dev, list, list))) {
		struct cm_step step = { .input = CM_ON_DEVICE_GONE };

		cm_conn_lock(conn, &step);
		cm_conn_input(conn, &step);
		cm_id_unlink(conn);
		cm_conn_unlock(conn, &step);
		cm_conn_put(conn);
	}
}

/* The device has no users left. A destroy may still move connections to the second list. */
void cm_id_evict_all(struct cm_device *dev)
{
	cm_id_evict(dev, &dev->connections);
	cm_id_evict(dev, &dev->lingering);
}

int cm_id_init(void)
{
	cm_conn_cache = KMEM_CACHE(cm_conn, 0);
	return cm_conn_cache ? 0 : -ENOMEM;
}

void cm_id_exit(void)
{
	rcu_barrier();
	kmem_cache_destroy(cm_conn_cache);
}
