// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Between two work items a worker yields to the MAD layer's, which the last
 * handler's answer has woken: two context switches for every message. So on
 * each CPU one item, @drain, serves a batch of connections.
 *
 * While any wait behind a handler, @scatter is queued too. The workqueue starts
 * it if that handler sleeps, and it gives each connection an item of its own.
 */
#include <linux/percpu.h>

#include "cm_event.h"
#include "cm_lane.h"
#include "cm_work.h"

/* Connections in one batch, during which the CPU's other work items wait. */
#define CM_LANE_BATCH 64

struct cm_lane {
	spinlock_t lock;	/* inside a connection's; covers the next two */
	struct list_head ready;
	bool in_batch;
	struct work_struct drain;
	struct work_struct scatter;
};

static DEFINE_PER_CPU(struct cm_lane, cm_lanes);

static void cm_lane_wake(struct cm_lane *lane)
{
	lockdep_assert_held(&lane->lock);
	if (!list_empty(&lane->ready))
		queue_work(cm_event_wq, lane->in_batch ? &lane->scatter : &lane->drain);
}

/* Any context. Has the connection's events delivered. Any lane would do. */
void cm_lane_add(struct cm_conn *conn)
{
	struct cm_lane *lane = raw_cpu_ptr(&cm_lanes);
	unsigned long flags;

	spin_lock_irqsave(&lane->lock, flags);
	list_add_tail(&conn->ready, &lane->ready);
	if (list_is_singular(&lane->ready))
		cm_lane_wake(lane);
	spin_unlock_irqrestore(&lane->lock, flags);
}

static struct cm_conn *cm_lane_take(struct cm_lane *lane)
{
	struct cm_conn *conn = list_first_entry_or_null(&lane->ready, struct cm_conn, ready);

	lockdep_assert_held(&lane->lock);
	if (conn)
		list_del(&conn->ready);
	return conn;
}

static void cm_lane_drain(struct work_struct *work)
{
	struct cm_lane *lane = container_of(work, struct cm_lane, drain);
	unsigned int left = CM_LANE_BATCH;
	struct cm_conn *conn;

	do {
		spin_lock_irq(&lane->lock);
		conn = left-- ? cm_lane_take(lane) : NULL;
		lane->in_batch = conn;
		cm_lane_wake(lane);
		spin_unlock_irq(&lane->lock);
		if (conn)
			cm_event_deliver_all(conn);
	} while (conn);
}

static void cm_lane_deliver_alone(struct work_struct *work)
{
	cm_event_deliver_all(container_of(work, struct cm_conn, event_work));
}

static void cm_lane_scatter(struct work_struct *work)
{
	struct cm_lane *lane = container_of(work, struct cm_lane, scatter);
	struct cm_conn *conn;

	do {
		spin_lock_irq(&lane->lock);
		conn = lane->in_batch ? cm_lane_take(lane) : NULL;
		spin_unlock_irq(&lane->lock);
		if (conn) {
			INIT_WORK(&conn->event_work, cm_lane_deliver_alone);
			queue_work(cm_event_wq, &conn->event_work);
		}
		cond_resched();
	} while (conn);
}

void cm_lane_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct cm_lane *lane = per_cpu_ptr(&cm_lanes, cpu);

		spin_lock_init(&lane->lock);
		INIT_LIST_HEAD(&lane->ready);
		INIT_WORK(&lane->drain, cm_lane_drain);
		INIT_WORK(&lane->scatter, cm_lane_scatter);
	}
}
