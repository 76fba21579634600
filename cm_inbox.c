// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Dealing with a message in the port's receive handler saves a context switch,
 * but meanwhile the receive ring fills, and a stock peer takes seconds to
 * repeat what that loses. So a burst of requests opens the inbox. The handler
 * then only queues messages, all of them for the sake of their order, until a
 * worker has caught up.
 */
#include "cm_params.h"
#include "cm_recv.h"
#include "cm_trace.h"
#include "cm_work.h"

/* Messages in one run, during which the CPU's timers and handlers wait. */
#define CM_INBOX_BATCH 64

static struct cm_rx *cm_inbox_next(struct cm_inbox *inbox)
{
	struct cm_rx *rx;

	spin_lock(&inbox->lock);
	rx = list_first_entry_or_null(&inbox->queue, struct cm_rx, event.link);
	if (rx)
		list_del(&rx->event.link);
	else
		smp_store_release(&inbox->open, false); /* pairs with cm_inbox_takes() */
	spin_unlock(&inbox->lock);
	return rx;
}

static void cm_inbox_work(struct work_struct *work)
{
	struct cm_port *port = container_of(work, struct cm_port, inbox.work);
	unsigned int left = CM_INBOX_BATCH;
	struct cm_rx *rx;

	while (left--) {
		rx = cm_inbox_next(&port->inbox);
		if (!rx) {
			cm_device_exit(port->dev);
			return;
		}
		cm_recv_check(rx);
	}
	queue_work(cm_inbox_wq, work);
}

static bool cm_inbox_in_burst(struct cm_inbox *inbox)
{
	unsigned long now = jiffies;

	if (inbox->tick != now)
		inbox->requests = 0;
	inbox->tick = now;
	return ++inbox->requests > cm_param(burst_requests);
}

/* From the port's receive handler. False if that is to deal with @rx itself. */
bool cm_inbox_takes(struct cm_rx *rx)
{
	enum cm_msg_type type = cm_msg_type(rx->msg);
	bool request = type == CM_MSG_REQ || type == CM_MSG_SIDR_REQ;
	struct cm_inbox *inbox = &rx->port->inbox;

	/* Pairs with cm_inbox_next(): the worker has done with all earlier messages. */
	if (!(request && cm_inbox_in_burst(inbox)) && !smp_load_acquire(&inbox->open))
		return false;
	/* Requests cannot take all the room. */
	if (cm_gauge_read(CM_LIVE_EVENTS) > (u64)cm_param(max_events) * (request ? 1 : 2)) {
		cm_drop_at(CM_DROP_EVENT_LIMIT, rx->msg, true, NULL);
		cm_event_free(&rx->event);
		return true;
	}

	spin_lock(&inbox->lock);
	list_add_tail(&rx->event.link, &inbox->queue);
	if (!inbox->open) {
		/* The worker's, so that removal waits for it. */
		cm_device_enter_again(rx->port->dev);
		WRITE_ONCE(inbox->open, true);
		queue_work(cm_inbox_wq, &inbox->work);
	}
	spin_unlock(&inbox->lock);
	return true;
}

void cm_inbox_init(struct cm_inbox *inbox)
{
	spin_lock_init(&inbox->lock);
	INIT_LIST_HEAD(&inbox->queue);
	INIT_WORK(&inbox->work, cm_inbox_work);
}
