// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A received message as an object, and the ways in which it can wait. A port's messages
 * are dealt with one at a time, so one that needs something slow is set aside: it is
 * parked until a neighbour or an address handle is ready, or deferred behind a handler.
 */
#include "base/cache.h"
#include "rx/rx.h"

#define CM_NEIGHBOUR_PATIENCE	HZ
#define CM_NEIGHBOUR_POLL_MAX	(HZ / 25)
/* A request may wait behind a DREQ that is waiting itself, and then for that DREQ's handler. */
#define CM_DEFERRALS_MAX	2

static struct cm_cache cm_rx_cache __read_mostly;

/* The request will not be offered to a consumer, so its next copy is a new request. */
void cm_rx_unreserve(struct cm_rx *rx)
{
	if (rx->reserved)
		cm_id_destroy(rx->reserved, CM_CALL_DESTROY);
	rx->reserved = NULL;
}

static void cm_rx_release(struct cm_event *event)
{
	struct cm_rx *rx = container_of(event, struct cm_rx, event);
	struct cm_device *dev = rx->port->dev;

	cm_rx_unreserve(rx);
	if (rx->routed)
		cm_addr_release(&rx->back);
	if (rx->other_device)
		cm_device_exit(rx->other_device);
	ib_free_recv_mad(rx->received);
	cm_cache_free(&cm_rx_cache, rx);
	cm_device_exit(dev);
}

/* The caller has entered the port's device. On success, the message takes that over. */
struct cm_rx *cm_rx_alloc(struct cm_port *port, struct ib_mad_recv_wc *received)
{
	struct cm_rx *rx = cm_cache_alloc(&cm_rx_cache, offsetof(struct cm_rx, paths), GFP_NOIO);

	if (!rx)
		return NULL;
	rx->event.release = cm_rx_release;
	rx->port = port;
	rx->received = received;
	rx->msg = (union cm_msg *)received->recv_buf.mad;
	rx->type = cm_msg_type(rx->msg);
	cm_gauge_inc(CM_LIVE_EVENTS);
	return rx;
}

void cm_rx_drop(struct cm_rx *rx, enum cm_drop reason)
{
	cm_port_count_drop(rx->port, reason);
	cm_drop(reason, rx->msg, !rx->replying, &rx->sender);
	cm_event_free(&rx->event);
}

static void cm_rx_wake(struct work_struct *work)
{
	struct cm_rx *rx = container_of(work, struct cm_rx, wake.work);

	cm_gauge_dec(CM_LIVE_PARKED);
	if (READ_ONCE(rx->port->dev->gone))
		cm_rx_drop(rx, CM_DROP_DEVICE_GONE);
	else
		rx->resume(rx);
}

/* Resumes the message after @delay, on a worker. It may exceed max_parked by @reserve. */
void cm_rx_park(struct cm_rx *rx, unsigned long delay, u64 reserve)
{
	if (!cm_gauge_admit(CM_LIVE_PARKED, cm_param(max_parked) + reserve)) {
		cm_rx_drop(rx, CM_DROP_PARKED_LIMIT);
		return;
	}
	if (!rx->parked)
		rx->parked_at = jiffies;
	rx->parked = true;
	INIT_DELAYED_WORK(&rx->wake, cm_rx_wake);
	queue_delayed_work(cm_chore_wq, &rx->wake, delay);
}

void cm_rx_await_neighbour(struct cm_rx *rx)
{
	unsigned long waited = rx->parked ? jiffies - rx->parked_at : 0;
	bool drep = rx->replying && cm_msg_type(rx->msg) == CM_MSG_DREP;

	if (waited >= CM_NEIGHBOUR_PATIENCE)
		cm_rx_drop(rx, CM_DROP_NO_NEIGHBOUR);
	else
		cm_rx_park(rx, clamp_t(unsigned long, waited / 2, 1, CM_NEIGHBOUR_POLL_MAX),
			   drep ? CM_PARKED_RESERVE / 2 : 0);
}

static void cm_rx_retry(struct cm_event *event)
{
	struct cm_rx *rx = container_of(event, struct cm_rx, event);

	rx->resume(rx);
}

/*
 * The stock module usually looks at a message only after the handler of the one
 * before has returned, and so has answered it. Where that answer decides what
 * becomes of @rx, it waits for the handler too. @conn is locked. If this returns
 * true, it has taken @rx.
 */
bool cm_rx_defer(struct cm_rx *rx, struct cm_conn *conn)
{
	if (rx->deferrals == CM_DEFERRALS_MAX || !cm_event_defer(conn, &rx->event, cm_rx_retry))
		return false;
	rx->deferrals++;
	return true;
}

/* Finds the way back, without waiting. Returns -EAGAIN if the neighbour is still being asked. */
int cm_rx_try_route(struct cm_rx *rx)
{
	int err;

	if (rx->routed)
		return 0;
	err = cm_route_back(rx->port, rx->received, &rx->back.attr);
	if (err) {
		memset(&rx->back, 0, sizeof(rx->back));
		return err;
	}
	rx->back.pkey_index = rx->received->wc->pkey_index;
	rx->back.pkey = rx->sender.pkey;
	rx->routed = true;
	return 0;
}

/* Does the same. If it returns false, @rx has been dropped or parked. */
bool cm_rx_route(struct cm_rx *rx)
{
	int err = cm_rx_try_route(rx);

	if (err == -EAGAIN)
		cm_rx_await_neighbour(rx);
	else if (err)
		cm_rx_drop(rx, CM_DROP_NO_RETURN_ADDRESS);
	return !err;
}

int cm_rx_init(void)
{
	return cm_cache_init(&cm_rx_cache, KMEM_CACHE(cm_rx, 0));
}

void cm_rx_exit(void)
{
	cm_cache_exit(&cm_rx_cache);
}
