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

/* The queue is short, since it takes the consumer's answer to get beyond the next few states. */
static void cm_event_append(struct cm_conn *conn, struct cm_event *event)
{
	struct cm_event **end = &conn->events;

	lockdep_assert_held(&conn->lock);
	while (*end)
		end = &(*end)->next;
	event->next = NULL;
	*end = event;
}

void cm_event_queue(struct cm_conn *conn, struct cm_event *event)
{
	event->conn = conn;
	cm_event_append(conn, event);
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
	for (queued = conn->events; queued; queued = queued->next)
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
	cm_event_append(conn, event);
	return true;
}

/* The latest event of that type, if it has yet to reach the handler. It is the caller's to free. */
struct cm_event *cm_event_take_back(struct cm_conn *conn, enum ib_cm_event_type type)
{
	struct cm_event **link, **found = NULL;

	lockdep_assert_held(&conn->lock);
	for (link = &conn->events; *link; link = &(*link)->next)
		if (!(*link)->retry && (*link)->ib.event == type)
			found = link;
	return found ? cm_event_unlink(found) : NULL;
}
