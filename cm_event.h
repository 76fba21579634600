/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Delivery of events to the consumer: in order for one ID, side by side for several. */
#ifndef CM_EVENT_H
#define CM_EVENT_H

#include "cm_conn.h"

/* A timer that cannot allocate its event changes nothing, and tries again after this. */
#define CM_EVENT_RETRY_MS 10

struct cm_event {
	struct ib_cm_event ib;
	struct list_head link;
	struct cm_conn *conn;
	void (*release)(struct cm_event *event);
	struct cm_listener *listener;	/* of a request, held */
	struct list_head turn;		/* in that listener's queue */
	u64 digest;			/* of a request or a LAP */
};

struct cm_event *cm_event_alloc(gfp_t gfp);
void cm_event_free(struct cm_event *event);
void cm_event_queue(struct cm_conn *conn, struct cm_event *event);
void cm_event_deliver_all(struct cm_conn *conn);

#endif /* CM_EVENT_H */
