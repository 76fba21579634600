// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/slab.h>

#include "cm_event.h"
#include "cm_id.h"
#include "cm_lane.h"
#include "cm_trace.h"

static void cm_event_release(struct cm_event *event)
{
	kfree(event);
}

/* For an event that no message caused. */
struct cm_event *cm_event_alloc(gfp_t gfp)
{
	struct cm_event *event = kzalloc(sizeof(*event), gfp | __GFP_NOWARN);

	if (event) {
		event->release = cm_event_release;
		cm_gauge_inc(CM_LIVE_EVENTS);
	}
	return event;
}

/* Any context, and takes NULL. */
void cm_event_free(struct cm_event *event)
{
	if (!event)
		return;
	cm_listener_put(event->listener);
	cm_gauge_dec(CM_LIVE_EVENTS);
	event->release(event);
}

void cm_event_queue(struct cm_conn *conn, struct cm_event *event)
{
	lockdep_assert_held(&conn->lock);
	event->conn = conn;
	list_add_tail(&event->link, &conn->events);
	if (conn->delivering)
		return;
	conn->delivering = true;
	cm_conn_hold(conn);
	if (!event->listener || cm_listener_take_turn(event))
		cm_lane_add(conn);
}

/* Consumers change the handler from within it. */
static int cm_event_call(struct cm_conn *conn, struct cm_event *event)
{
	return READ_ONCE(conn->id.cm_handler)(&conn->id, &event->ib);
}

static void cm_event_count_drop(struct cm_conn *conn, struct cm_event *event, enum cm_drop reason)
{
	bool sidr = event->ib.event == IB_CM_SIDR_REQ_RECEIVED;

	atomic_long_inc(&event->listener->drops);
	spin_lock_irq(&conn->lock);
	cm_drop_request(reason, sidr ? CM_MSG_SIDR_REQ : CM_MSG_REQ, conn);
	spin_unlock_irq(&conn->lock);
}

/* This and the next return true if the ID is to be destroyed, with @end. */
static bool cm_event_deliver_request(struct cm_conn *conn, struct cm_event *event,
				     enum cm_input *end)
{
	struct cm_listener *listener = event->listener;
	struct cm_event *next;
	int ret = -ENODEV;

	if (!READ_ONCE(conn->dev->gone) && cm_listener_enter(listener)) {
		atomic_long_inc(&listener->requests);
		ret = cm_event_call(conn, event);
		cm_listener_exit(listener);
		*end = ret == -ENOMEM ? CM_CALL_DROP : CM_CALL_DESTROY;
		if (ret == -ENOMEM)
			cm_event_count_drop(conn, event, CM_DROP_CONSUMER_BUSY);
	} else {
		*end = CM_ON_LISTENER_GONE;
		cm_event_count_drop(conn, event, READ_ONCE(conn->dev->gone) ?
						 CM_DROP_DEVICE_GONE : CM_DROP_LISTENER_GONE);
	}
	next = cm_listener_pass_turn(listener);
	if (next)
		cm_lane_add(next->conn);
	return ret;
}

/* No consumer that predates ib_send_cm_apr() answers a LAP, and the peer should not wait. */
static void cm_event_lap_handled(struct cm_conn *conn, struct cm_event *event)
{
	struct cm_step step = { .input = CM_ON_LAP_IGNORED, .may_sleep = true };

	cm_conn_lock(conn, &step);
	if (conn->attempt.alt && conn->attempt.alt->digest == event->digest)
		cm_conn_input(conn, &step);
	cm_conn_unlock(conn, &step);
}

static bool cm_event_deliver(struct cm_conn *conn, struct cm_event *event, enum cm_input *end)
{
	int ret;

	if (event->listener)
		return cm_event_deliver_request(conn, event, end);
	ret = cm_event_call(conn, event);
	if (!ret && event->ib.event == IB_CM_LAP_RECEIVED)
		cm_event_lap_handled(conn, event);
	*end = CM_CALL_DESTROY;
	return ret;
}

/* Marks the end of the last handler and the start of the next. NULL if there is none. */
static struct cm_event *cm_event_next(struct cm_conn *conn)
{
	struct cm_event *event;

	spin_lock_irq(&conn->lock);
	if (conn->destroyer)
		complete(conn->destroyer);
	conn->destroyer = NULL;
	event = list_first_entry_or_null(&conn->events, struct cm_event, link);
	if (event)
		list_del(&event->link);
	conn->in_handler = event;
	conn->delivering = event;
	spin_unlock_irq(&conn->lock);
	return event;
}

/* Once for each cm_lane_add(). Drops the reference that was taken for that. */
void cm_event_deliver_all(struct cm_conn *conn)
{
	struct cm_event *event;
	enum cm_input end;

	while ((event = cm_event_next(conn))) {
		if (cm_event_deliver(conn, event, &end))
			cm_id_end(conn, end, NULL);
		cm_event_free(event);
	}
	cm_conn_put(conn);
}
