// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds a worker for each connection that has events.
 *
 * With a work item for each connection, the worker yields after each one to the MAD
 * layer's worker, which the handler's answer has woken. That is two context switches
 * for every message; Documentation/performance.md has their cost. So on each CPU one
 * work item, @drain, serves a batch of connections.
 *
 * A handler that sleeps must not hold up the rest of its batch. So while any wait,
 * @scatter is queued too. The workqueue starts it only if the handler sleeps, and it
 * then gives each waiting connection a work item of its own.
 */
#include <linux/percpu.h>

#include "conn/event.h"

/* Connections in one batch, during which the CPU's other work items wait. */
#define CM_BATCH_SIZE 64

struct cm_batch {
	struct llist_head added;	/* newest first */
	spinlock_t lock;		/* inside a connection's; covers the next two */
	struct llist_node *ready;	/* oldest first, and all older than those in @added */
	bool draining;
	struct work_struct drain;
	struct work_struct scatter;
};

static DEFINE_PER_CPU(struct cm_batch, cm_batches);
static void (*cm_batch_deliver)(struct cm_conn *conn) __read_mostly;

static inline void cm_batch_wake(struct cm_batch *batch)
{
	lockdep_assert_held(&batch->lock);
	if (!batch->ready && llist_empty(&batch->added))
		return;
	if (!batch->draining)
		queue_work(cm_event_wq, &batch->drain);
	else if (!work_pending(&batch->scatter) && cm_param(concurrent_handlers))
		queue_work(cm_event_wq, &batch->scatter);
}

/* Any context. Has the connection's events delivered. Any CPU's batch would do. */
void cm_batch_add(struct cm_conn *conn)
{
	struct cm_batch *batch = raw_cpu_ptr(&cm_batches);
	unsigned long flags;

	if (!llist_add(&conn->ready, &batch->added))
		return;
	spin_lock_irqsave(&batch->lock, flags);
	cm_batch_wake(batch);
	spin_unlock_irqrestore(&batch->lock, flags);
}

static inline struct cm_conn *cm_batch_take(struct cm_batch *batch)
{
	struct llist_node *first = batch->ready;

	lockdep_assert_held(&batch->lock);
	if (!first)
		return NULL;
	WRITE_ONCE(batch->ready, first->next);
	return llist_entry(first, struct cm_conn, ready);
}

static void cm_batch_drain(struct work_struct *work)
{
	struct cm_batch *batch = container_of(work, struct cm_batch, drain);
	unsigned int left = CM_BATCH_SIZE;
	struct llist_node *refill;
	struct cm_conn *conn;

	do {
		/* Only this fills @ready. The list may be long, so it is turned without the lock. */
		refill = NULL;
		if (!READ_ONCE(batch->ready))
			refill = llist_reverse_order(llist_del_all(&batch->added));
		spin_lock_irq(&batch->lock);
		if (refill)
			batch->ready = refill;
		conn = left-- ? cm_batch_take(batch) : NULL;
		batch->draining = conn;
		cm_batch_wake(batch);
		spin_unlock_irq(&batch->lock);
		if (conn)
			cm_batch_deliver(conn);
	} while (conn);
}

static void cm_batch_deliver_alone(struct work_struct *work)
{
	cm_batch_deliver(container_of(work, struct cm_conn, event_work));
}

static void cm_batch_scatter_list(struct llist_node *first)
{
	struct cm_conn *conn, *next;

	llist_for_each_entry_safe(conn, next, first, ready) {
		INIT_WORK(&conn->event_work, cm_batch_deliver_alone);
		queue_work(cm_event_wq, &conn->event_work);
		cond_resched();
	}
}

static void cm_batch_scatter(struct work_struct *work)
{
	struct cm_batch *batch = container_of(work, struct cm_batch, scatter);
	struct llist_node *ready = NULL, *added = NULL;

	spin_lock_irq(&batch->lock);
	if (batch->draining) {
		ready = batch->ready;
		WRITE_ONCE(batch->ready, NULL);
		added = llist_del_all(&batch->added);
	}
	spin_unlock_irq(&batch->lock);
	cm_batch_scatter_list(ready);
	cm_batch_scatter_list(llist_reverse_order(added));
}

void cm_batch_init(void (*deliver)(struct cm_conn *conn))
{
	int cpu;

	cm_batch_deliver = deliver;
	for_each_possible_cpu(cpu) {
		struct cm_batch *batch = per_cpu_ptr(&cm_batches, cpu);

		spin_lock_init(&batch->lock);
		INIT_WORK(&batch->drain, cm_batch_drain);
		INIT_WORK(&batch->scatter, cm_batch_scatter);
	}
}
