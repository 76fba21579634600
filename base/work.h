/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The module's workqueues. Documentation/architecture.md says why they are separate. */
#ifndef CM_WORK_H
#define CM_WORK_H

#include <linux/ktime.h>
#include <linux/workqueue.h>

/* Consumers' handlers, and nothing else. */
extern struct workqueue_struct *cm_event_wq;
/* Retransmissions and time-outs. */
extern struct workqueue_struct *cm_timer_wq;
/* Retransmissions that need a new address handle, which can take a firmware command. */
extern struct workqueue_struct *cm_ah_wq;
/* What else may be slow: parked messages, probes and housekeeping. */
extern struct workqueue_struct *cm_chore_wq;

int cm_work_init(void);
void cm_work_exit(void);
unsigned long cm_delay_until(u64 when, u64 now);
u64 cm_as_stock_waits(u32 ms);

/* The clock of schedules and histories, in microseconds. */
static inline u64 cm_now(void)
{
	return div_u64(ktime_get_ns(), NSEC_PER_USEC);
}

#endif /* CM_WORK_H */
