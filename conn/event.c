// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each ID's queue of events. deliver.c takes them out, and calls the consumer. */
#include "conn/event.h"

/* Makes an event that no message caused. Any context. */
struct cm_event *cm_event_alloc(void)
{
	struct cm_event *event = kzalloc(sizeof(*event), GFP_ATOMIC | __GFP_NOWARN);

	if (event)
		cm_gauge_inc(CM_LIVE_EVENTS);
	return event;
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
	if (!event->listener || cm_listener_get_worker(event))
		cm_batch_add(conn);
}

/* How many received messages wait in the ID's queue. */
unsigned int cm_event_deferred(const struct cm_conn *conn)
{
	const struct cm_event *queued;
	unsigned int deferred = 0;

	lockdep_assert_held(&conn->lock);
	list_for_each_entry(queued, &conn->events, link)
		deferred += !!queued->retry;
	return deferred;
}

/**
 * cm_event_defer - Put a received message behind the events that an ID has pending.
 * @conn: The ID, locked.
 * @event: The message's.
 * @retry: Takes @event back, once those handlers have returned or the ID is destroyed.
 *
 * Return: False if no handler is pending, or too many messages wait already.
 */
bool cm_event_defer(struct cm_conn *conn, struct cm_event *event,
		    void (*retry)(struct cm_event *event))
{
	if (!conn->delivering || conn->destroyed || cm_event_deferred(conn) == CM_DEFERRED_MAX)
		return false;
	event->retry = retry;
	list_add_tail(&event->link, &conn->events);
	return true;
}

/* The event of that type, if it has yet to reach the handler. It is the caller's to free. */
struct cm_event *cm_event_take_back(struct cm_conn *conn, enum ib_cm_event_type type)
{
	struct cm_event *event;

	lockdep_assert_held(&conn->lock);
	list_for_each_entry_reverse(event, &conn->events, link) {
		if (!event->retry && event->ib.event == type) {
			list_del(&event->link);
			return event;
		}
	}
	return NULL;
}
