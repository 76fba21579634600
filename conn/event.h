/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Events for the consumer: in order for one ID, and side by side for several. */
#ifndef CM_EVENT_H
#define CM_EVENT_H

#include <linux/slab.h>

#include "conn/conn.h"

/* How many received messages may wait in one ID's queue. */
#define CM_DEFERRED_MAX 4

struct cm_event {
	struct ib_cm_event ib;
	struct cm_event *next;			/* in its ID's queue */
	struct cm_conn *conn;
	/* Frees the received message that this is a part of. It is NULL if there is none. */
	void (*release)(struct cm_event *event);
	/* If set, this is no event yet, but a message to be judged once it is first in line. */
	void (*retry)(struct cm_event *event);
	struct cm_listener *listener;		/* of a request, held */
	struct cm_request_queue *queue;		/* that listener's queue for it */
	struct list_head waiting;
	unsigned long waiting_since;
	u64 digest;				/* of a request or a LAP */
};

/* event.c */
struct cm_event *cm_event_alloc(void);
void cm_event_queue(struct cm_conn *conn, struct cm_event *event);
unsigned int cm_event_deferred(const struct cm_conn *conn);
bool cm_event_defer(struct cm_conn *conn, struct cm_event *event,
		    void (*retry)(struct cm_event *event));
struct cm_event *cm_event_take_back(struct cm_conn *conn, enum ib_cm_event_type type);

/* Takes the event that @link points to out of its queue. Returns NULL at the end of the queue. */
static inline struct cm_event *cm_event_unlink(struct cm_event **link)
{
	struct cm_event *event = *link;

	if (event)
		*link = event->next;
	return event;
}

/* Any context. @event may be NULL. */
static inline void cm_event_free(struct cm_event *event)
{
	if (!event)
		return;
	if (event->listener)
		cm_listener_put(event->listener);
	cm_gauge_dec(CM_LIVE_EVENTS);
	if (event->release)
		event->release(event);
	else
		kfree(event);
}

/* For what has left an ID's queue. Process context, with no lock of ours held. */
static inline void cm_event_finish(struct cm_event *event)
{
	void (*retry)(struct cm_event *event) = event->retry;

	event->retry = NULL;
	if (retry)
		retry(event);
	else
		cm_event_free(event);
}

/* batch.c */
void cm_batch_init(void (*deliver)(struct cm_conn *conn));
void cm_batch_add(struct cm_conn *conn);

#endif /* CM_EVENT_H */
