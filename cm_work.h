/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The module's workqueues. Documentation/architecture.md says why there are four. */
#ifndef CM_WORK_H
#define CM_WORK_H

#include <linux/ktime.h>
#include <linux/workqueue.h>

/* Consumers' handlers, and nothing else. */
extern struct workqueue_struct *cm_event_wq;
/* The messages that ports have queued in a burst. */
extern struct workqueue_struct *cm_inbox_wq;
/* Repeats and time-outs. */
extern struct workqueue_struct *cm_timer_wq;
/* What may be slow and must not hold up those two: parked messages and housekeeping. */
extern struct workqueue_struct *cm_chore_wq;

int cm_work_init(void);
void cm_work_exit(void);

/* The clock of schedules and histories, in microseconds. */
static inline u64 cm_now(void)
{
	return div_u64(ktime_get_ns(), NSEC_PER_USEC);
}

#endif /* CM_WORK_H */
