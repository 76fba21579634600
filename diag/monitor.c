// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Carries connects, failures and disconnects to those who watch them. They happen under
 * a connection's lock, with interrupts off, so a copy waits here for a worker.
 */
#include <linux/llist.h>
#include <linux/slab.h>

#include "diag/record.h"

/* Events that may wait, which is about 4 MB. */
#define CM_MONITOR_BACKLOG 4096

struct cm_monitor_event {
	struct llist_node node;
	struct cm_record record;
};

const struct cm_monitor_ops *cm_monitor __read_mostly;

/* Publishing allocates and takes sleeping locks, so it cannot share a queue that reclaim needs. */
static struct workqueue_struct *cm_monitor_wq;
static LLIST_HEAD(cm_monitor_queue);
static atomic_t cm_monitor_waiting;
static atomic_t cm_monitor_lost;
static u64 cm_monitor_seq;

static void cm_monitor_publish(struct work_struct *work)
{
	struct llist_node *oldest = llist_reverse_order(llist_del_all(&cm_monitor_queue));
	struct cm_monitor_event *event, *next;
	unsigned int lost;

	llist_for_each_entry_safe(event, next, oldest, node) {
		event->record.seq = ++cm_monitor_seq;
		cm_monitor->publish(&event->record);
		kfree(event);
		atomic_dec(&cm_monitor_waiting);
		cond_resched();
	}
	lost = atomic_xchg(&cm_monitor_lost, 0);
	cm_monitor_seq += lost;
	if (lost)
		cm_monitor->publish(NULL);
}

static DECLARE_WORK(cm_monitor_work, cm_monitor_publish);

/* Any context. */
void cm_monitor_report(const struct cm_record *record)
{
	struct cm_monitor_event *event = NULL;

	if (atomic_inc_return(&cm_monitor_waiting) <= CM_MONITOR_BACKLOG)
		/* Connections need the emergency reserves more than their watchers do. */
		event = kmalloc(sizeof(*event), GFP_NOWAIT | __GFP_NOWARN);
	if (event) {
		event->record = *record;
		llist_add(&event->node, &cm_monitor_queue);
	} else {
		atomic_dec(&cm_monitor_waiting);
		atomic_inc(&cm_monitor_lost);
	}
	queue_work(cm_monitor_wq, &cm_monitor_work);
}

/* Before the first device is added. */
int cm_monitor_init(const struct cm_monitor_ops *ops)
{
	cm_monitor = ops;
	cm_monitor_wq = alloc_ordered_workqueue("ib_cm_monitor", 0);
	return cm_monitor_wq ? 0 : -ENOMEM;
}

/* After the last device has gone, so that nothing more is reported. */
void cm_monitor_exit(void)
{
	destroy_workqueue(cm_monitor_wq);
}
