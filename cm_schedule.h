/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* When to repeat a message. Pure, like the state table. Times are in microseconds. */
#ifndef CM_SCHEDULE_H
#define CM_SCHEDULE_H

#include <linux/types.h>

#define CM_EARLY_COPIES	8
#define CM_RTO_MIN	4000
#define CM_RTO_UNKNOWN	200000
#define CM_NEVER	(~0ULL)

/* A smoothed round trip and its mean deviation; @mean is 0 before the first sample. */
struct cm_rtt {
	u32 mean;
	u32 deviation;
};

struct cm_schedule {
	u64 start;
	u64 interval;
	u64 early_due;
	u64 regular_due;	/* of the next regular copy, or of giving up */
	u64 hold_until;		/* the end of the latest MRA's service time */
	u64 jitter;
	u8 retries_left;
	u8 early_left;
	u8 random;
	bool early_sent;
	bool regular_sent;
};

enum cm_due { CM_DUE_NOTHING, CM_DUE_EARLY, CM_DUE_REGULAR, CM_DUE_GIVE_UP };

void cm_rtt_sample(struct cm_rtt *rtt, u64 sample);
u64 cm_rtt_timeout(const struct cm_rtt *rtt);

void cm_schedule_init(struct cm_schedule *schedule, u64 interval, u8 retries, u8 early);
void cm_schedule_start(struct cm_schedule *schedule, u64 now, u64 rto, u8 random);
u64 cm_schedule_span(const struct cm_schedule *schedule);
u64 cm_schedule_next(const struct cm_schedule *schedule);
enum cm_due cm_schedule_due(const struct cm_schedule *schedule, u64 now);
void cm_schedule_sent(struct cm_schedule *schedule, enum cm_due copy, u64 now);
void cm_schedule_postpone(struct cm_schedule *schedule, enum cm_due copy, u64 until);
void cm_schedule_extend(struct cm_schedule *schedule, u64 until);

#endif /* CM_SCHEDULE_H */
