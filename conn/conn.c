// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The connection as an object: making, finding and freeing it, and the resources
 * that it holds. Nothing here knows the protocol.
 */
#include "base/cache.h"
#include "cm_compat.h"
#include "conn/conn.h"

/* rdma_cm logs an error for every LAP event. */
#define CM_LAPS_PER_SEC 10

static struct cm_cache cm_conn_cache __read_mostly;

/* The timer's reference goes to the work item. */
static void cm_conn_timer_fired(struct timer_list *timer)
{
	struct cm_conn *conn = container_of(timer, struct cm_conn, timer);

	if (!queue_work(cm_timer_wq, &conn->timer_work))
		cm_conn_put(conn);
}

/* @dev may be NULL. Each of the work functions must drop one reference. */
struct cm_conn *cm_conn_alloc(struct cm_device *dev, work_func_t timer_work, work_func_t ah_work)
{
	struct cm_conn *conn = cm_cache_alloc(&cm_conn_cache, sizeof(*conn), GFP_NOIO);

	if (!conn)
		return NULL;
	conn->dev = dev ? cm_device_hold(dev) : NULL;
	refcount_set(&conn->keys.refs, 1);
	spin_lock_init(&conn->lock);
	conn->state = CM_IDLE;
	conn->lap_state = CM_LAP_UNINIT;
	INIT_LIST_HEAD(&conn->link);
	timer_setup(&conn->timer, cm_conn_timer_fired, 0);
	INIT_WORK(&conn->timer_work, timer_work);
	INIT_WORK(&conn->ah_work, ah_work);
	cm_gauge_inc(CM_LIVE_CONNECTIONS);
	return conn;
}

/* By its last put the connection is DEAD, and holds only its owner and its device's memory. */
void cm_conn_free(struct cm_conn *conn)
{
	cm_owner_put(conn->owner);
	cm_device_put(conn->dev);
	cm_gauge_dec(CM_LIVE_CONNECTIONS);
	cm_cache_free(&cm_conn_cache, conn);
}

struct cm_alt *cm_alt_alloc(void)
{
	struct cm_alt *alt = kzalloc(sizeof(*alt), GFP_NOIO | __GFP_NOWARN);

	if (alt) {
		ratelimit_state_init(&alt->laps, HZ, CM_LAPS_PER_SEC);
		ratelimit_set_flags(&alt->laps, RATELIMIT_MSG_ON_RELEASE);
	}
	return alt;
}

/* @keys may be NULL. */
void cm_lookup_end(struct cm_keys *keys)
{
	if (cm_conn_of_keys(keys))
		cm_conn_unlock_put(cm_conn_of_keys(keys));
	else if (keys)
		cm_timewait_put(keys);
}

/* A connection with an address is on one of its device's lists, for removal to find. */
void cm_conn_link(struct cm_conn *conn, struct list_head *list)
{
	lockdep_assert_held(&conn->lock);
	spin_lock(&conn->dev->lock);
	list_move_tail(&conn->link, list);
	spin_unlock(&conn->dev->lock);
}

/* The addresses go before the link, since the device's removal does not wait after that. */
void cm_conn_leave_device(struct cm_conn *conn)
{
	struct cm_alt *alt = conn->alt;

	lockdep_assert_held(&conn->lock);
	if (alt) {
		cm_addr_release(&alt->addr);
		cm_addr_release(&alt->proposed);
		cm_addr_release(&alt->former);
		cm_msg_free(alt->answer);
		kfree(alt);
		conn->alt = NULL;
	}
	if (!conn->addr.peer)
		return;
	cm_addr_release(&conn->addr);
	spin_lock(&conn->dev->lock);
	list_del_init(&conn->link);
	spin_unlock(&conn->dev->lock);
}

/* Lets go of all that the latest attempt holds. A challenge notices that it is detached. */
void cm_conn_end_attempt(struct cm_conn *conn)
{
	cm_conn_leave_device(conn);
	cm_timewait_enter(&conn->keys, conn->dev);
	cm_msg_free(conn->answer);
	conn->answer = NULL;
	conn->challenge = NULL;
}

/* Shows the consumer the comm IDs that are in use on the wire. */
void cm_conn_publish_ids(struct cm_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	conn->id.local_id = cpu_to_be32(conn->keys.ids.local_id);
	conn->id.remote_id = cpu_to_be32(cm_keys_remote_id(&conn->keys));
}

/* Queues one of the connection's own work items. It needs no lock, only a live connection. */
void cm_conn_queue(struct cm_conn *conn, struct workqueue_struct *queue, struct work_struct *work)
{
	cm_conn_hold(conn);
	if (!queue_work(queue, work))
		cm_conn_put_extra(conn);
}

/*
 * A timer that is set for sooner stays so, and its work item sets it again. The caller holds
 * the connection's lock, or that of a port on which the connection has a young message. If the
 * two set an idle timer at the same moment either may win, so neither may be too late.
 */
void cm_conn_set_timer(struct cm_conn *conn, unsigned long expires)
{
	cm_conn_hold(conn);
	if (timer_reduce(&conn->timer, expires))
		cm_conn_put_extra(conn);
}

/* A timer that has fired already finds nothing to do. */
void cm_conn_stop_timer(struct cm_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	if (timer_delete(&conn->timer))
		cm_conn_put_extra(conn);
}

/**
 * cm_conn_get_ah - Get an address handle for the primary path, making one if need be.
 * @conn: Locked. While a handle is made it is unlocked, so look at it only afterwards.
 * @own_label: Prefer not to share a handle that has another connection's flow label.
 * @may_sleep: Whether the caller may.
 * @flags: The caller's interrupt state.
 *
 * Return: The handle or an error, -EINVAL if the address or the device is gone.
 */
struct cm_ah *cm_conn_get_ah(struct cm_conn *conn, bool own_label, bool may_sleep,
			     unsigned long *flags) __must_hold(&conn->lock)
{
	struct cm_addr addr;
	struct cm_ah *ah;
	bool unchanged;

	lockdep_assert_held(&conn->lock);
	while (conn->addr.peer) {
		ah = cm_ah_cached(&conn->addr);
		if (ah && (!own_label || ah->flow_label == conn->addr.attr.grh.flow_label))
			return ah;
		cm_ah_put(ah);
		if (!cm_device_enter(conn->dev))
			break;

		cm_addr_copy(&addr, &conn->addr);
		spin_unlock_irqrestore(&conn->lock, *flags);
		ah = cm_ah_create(cm_addr_port(&addr), &addr, may_sleep);
		spin_lock_irqsave(&conn->lock, *flags);
		unchanged = addr.peer == conn->addr.peer;
		cm_addr_release(&addr);
		cm_device_exit(conn->dev);

		if (unchanged && !(own_label && IS_ERR(ah)))
			return ah;
		cm_ah_put(ah);
		own_label = false;
	}
	return ERR_PTR(-EINVAL);
}

int cm_conn_init(void)
{
	return cm_cache_init(&cm_conn_cache, KMEM_CACHE(cm_conn, 0));
}

void cm_conn_exit(void)
{
	cm_cache_exit(&cm_conn_cache);
}
