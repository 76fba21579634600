// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An ID as its consumer owns it: creating it, listening on it and destroying it. The
 * connection may outlive that, so here too is what ends it when its device goes.
 */
#include "conn/event.h"
#include "diag/refusal.h"

#define CM_COMPLAIN_AFTER (10 * HZ)

/* @dev is NULL if @device has no CM. */
struct cm_conn *cm_id_create(struct ib_device *device, struct cm_device *dev,
			     ib_cm_handler handler, void *context)
{
	struct cm_conn *conn = cm_conn_alloc(dev, cm_timer_work, cm_timer_ah_work);

	if (!conn)
		return NULL;
	conn->id.device = device;
	conn->id.cm_handler = handler;
	conn->id.context = context;
	/* The first request takes this comm ID, unless another has meanwhile. */
	conn->id.local_id = cpu_to_be32(cm_random_id());
	conn->id.remote_cm_qpn = CM_GSI_QPN;
	return conn;
}

/* Returns @conn, now listening; or with @share, another ID that already is; or an error. */
struct cm_conn *cm_id_listen(struct cm_conn *conn, __be64 service_id, bool share)
{
	struct cm_step step = {};
	struct cm_conn *result;

	cm_step_begin(conn, &step, CM_CALL_LISTEN, false);
	if (cm_step_accepted(&step))
		result = cm_listener_add(conn, service_id, share);
	else
		result = ERR_PTR(cm_refuse_state(&conn->id, CM_CALL_LISTEN));
	if (result == conn)
		cm_step_apply(conn, &step);
	cm_step_end(conn, &step);

	/* The other ID's own call may still be here, on its way to LISTEN. */
	if (!IS_ERR(result) && result != conn) {
		spin_lock_irq(&result->lock);
		spin_unlock_irq(&result->lock);
	}
	return result;
}

static void cm_id_wait(struct cm_conn *conn, struct completion *handler_done)
{
	while (!wait_for_completion_timeout(handler_done, CM_COMPLAIN_AFTER))
		pr_err_ratelimited("ib_cm: destroying ID %u waits for its handler, %ps\n",
				   be32_to_cpu(conn->id.local_id), conn->id.cm_handler);
}

/* Returns false if others still share the ID. The last user waits for the request handlers. */
static bool cm_id_stop_listening(struct cm_conn *conn)
{
	bool shared;
	struct cm_listener *listener = cm_listener_remove(conn, &shared);

	if (listener) {
		if (cm_listener_close(listener))
			cm_id_wait(conn, &listener->idle);
		cm_listener_put(listener);
	}
	return !shared;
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
	struct cm_event *undelivered = NULL;
	struct cm_step step = {};
	bool running;

	if (READ_ONCE(conn->listener) && !cm_id_stop_listening(conn))
		return false;
	cm_step_begin(conn, &step, input, true);
	/* A handler may return non-zero just as another thread destroys its ID. */
	if (!conn->destroyed) {
		conn->destroyed = true;
		cm_step_apply(conn, &step);
	}
	if (conn->state == CM_LINGER &&
	    cm_gauge_exceeds(CM_LIVE_LINGERING, cm_param(max_lingering))) {
		cm_addr_drop(&conn->addr, CM_DROP_LINGERING_LIMIT, NULL);
		cm_step_run(conn, &step, CM_ON_EXPIRY);
	}
	swap(conn->events, undelivered);
	running = conn->in_handler;
	if (running && handler_done)
		conn->destroyer = handler_done;
	cm_step_end(conn, &step);

	while (undelivered)
		cm_event_finish(cm_event_unlink(&undelivered));
	return running;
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

/* Moves the first connection of @from to the end of @to, and returns it held and locked. */
static struct cm_conn *cm_ids_lock_next(struct cm_device *dev, struct list_head *from,
					struct list_head *to)
{
	struct cm_conn *conn;

	cond_resched();
	spin_lock_irq(&dev->lock);
	conn = list_first_entry_or_null(from, struct cm_conn, link);
	if (conn)
		list_move_tail(&cm_conn_hold(conn)->link, to);
	spin_unlock_irq(&dev->lock);
	if (conn) {
		spin_lock_irq(&conn->lock);
		__release(&conn->lock);
	}
	return conn;
}

/* Ends the lingering connections whose source GID has been deleted. */
void cm_ids_end_without_source(struct cm_device *dev)
{
	struct cm_conn *conn;
	LIST_HEAD(unchecked);

	spin_lock_irq(&dev->lock);
	list_splice_init(&dev->lingering, &unchecked);
	spin_unlock_irq(&dev->lock);

	while ((conn = cm_ids_lock_next(dev, &unchecked, &dev->lingering))) {
		if (conn->state == CM_LINGER && !cm_addr_has_source(&conn->addr)) {
			cm_addr_drop(&conn->addr, CM_DROP_SOURCE_GID_GONE, NULL);
			cm_step_run(conn, &(struct cm_step) {}, CM_ON_EXPIRY);
		}
		cm_conn_unlock_put(conn);
	}
}

static void cm_ids_end_listed(struct cm_device *dev, struct list_head *list)
{
	struct cm_conn *conn;

	while ((conn = cm_ids_lock_next(dev, list, list))) {
		cm_step_run(conn, &(struct cm_step) {}, CM_ON_DEVICE_GONE);
		cm_conn_leave_device(conn);
		cm_conn_unlock_put(conn);
	}
}

/* The device has no users left. A destroy may still move connections to the second list. */
void cm_ids_end_with_device(struct cm_device *dev)
{
	cm_ids_end_listed(dev, &dev->connections);
	cm_ids_end_listed(dev, &dev->lingering);
}
