// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes the workqueues, and turns times into delays for the kernel's timers. */
#include "base/work.h"
#include "cm_compat.h"

/* More would only queue side by side for the same lock or firmware command. */
#define CM_RECLAIM_WORKERS 4

/*
 * Work is often queued from a consumer's call, and a real-time thread that then
 * polls never lets a worker of its own CPU run.
 */
#define CM_ANY_CPU (WQ_UNBOUND | WQ_MEM_RECLAIM)

/* Each level of the kernel's timer wheel has this many steps, each 8 times as long as the last's. */
#define CM_WHEEL_STEPS		63
#define CM_WHEEL_LEVEL_BITS	3

struct workqueue_struct *cm_event_wq, *cm_timer_wq, *cm_ah_wq, *cm_chore_wq;

/* They are destroyed in this order, since each may queue work for those after it. */
static const struct {
	struct workqueue_struct **queue;
	const char *name;
	unsigned int flags;
	int max_active;
} cm_queues[] = {
	{ &cm_event_wq, "ib_cm", WQ_PERCPU, WQ_MAX_ACTIVE },
	{ &cm_timer_wq, "ib_cm_timer", CM_ANY_CPU, CM_RECLAIM_WORKERS },
	{ &cm_ah_wq, "ib_cm_handle", CM_ANY_CPU, CM_RECLAIM_WORKERS },
	{ &cm_chore_wq, "ib_cm_chore", CM_ANY_CPU, CM_RECLAIM_WORKERS },
};

static void cm_work_destroy(size_t count)
{
	size_t index;

	for (index = 0; index < count; index++)
		destroy_workqueue(*cm_queues[index].queue);
}

int cm_work_init(void)
{
	size_t index;

	for (index = 0; index < ARRAY_SIZE(cm_queues); index++) {
		*cm_queues[index].queue = alloc_workqueue("%s", cm_queues[index].flags,
							  cm_queues[index].max_active,
							  cm_queues[index].name);
		if (!*cm_queues[index].queue) {
			cm_work_destroy(index);
			return -ENOMEM;
		}
	}
	return 0;
}

/*
 * Every connection has ended, but the timer of one may have fired just before it was
 * stopped. Its callback must have queued the work item before that queue is drained.
 */
void cm_work_exit(void)
{
	drain_workqueue(cm_event_wq);
	synchronize_rcu();
	cm_work_destroy(ARRAY_SIZE(cm_queues));
}

/* In jiffies. A long timer is set short, since the wheel rounds it up, and must be set again. */
unsigned long cm_delay_until(u64 when, u64 now)
{
	u64 delay = DIV_ROUND_UP_ULL(when - min(when, now), jiffies_to_usecs(1));

	return delay < CM_WHEEL_STEPS ? delay : min_t(u64, delay - delay / 8, MAX_JIFFY_OFFSET);
}

/*
 * In microseconds. Each of stock's waits can be longer than negotiated by one
 * step of the timer wheel. That adds up to seconds, in which a slow peer's answer
 * still connects, so we must not give up any sooner.
 */
u64 cm_as_stock_waits(u32 ms)
{
	unsigned long delay = msecs_to_jiffies(ms);
	unsigned int level = DIV_ROUND_UP(fls_long(delay / CM_WHEEL_STEPS), CM_WHEEL_LEVEL_BITS);
	u64 step = BIT_ULL(level * CM_WHEEL_LEVEL_BITS);

	return ms ? (delay + step) * jiffies_to_usecs(1) : 0;
}
