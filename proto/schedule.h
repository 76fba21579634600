/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A message's regular copies. Pure, like the state table. Times are in microseconds. */
#ifndef CM_SCHEDULE_H
#define CM_SCHEDULE_H

#include <linux/types.h>

#define CM_NEVER (~0ULL)

struct cm_schedule {
	u64 interval;
	u64 due;		/* of the next copy, or of giving up */
	u64 hold_until;		/* the end of the latest MRA's service time */
	u64 service;		/* that time */
	u64 reminder;		/* a copy within a long wait, which uses up no retry */
	u64 jitter;
	u8 retries_left;
	u8 firm_copies;		/* how many of the next copies no MRA can postpone */
	bool spare_retry;
	bool crowd;
};

enum cm_due {
	CM_DUE_NOTHING,
	CM_DUE_FIRST,
	CM_DUE_EARLY,
	CM_DUE_REGULAR,
	CM_DUE_REMINDER,
	CM_DUE_GIVE_UP,
};

void cm_schedule_init(struct cm_schedule *schedule, u64 interval, u8 retries);
void cm_schedule_start(struct cm_schedule *schedule, u64 now, u8 random, bool crowd);
u64 cm_schedule_next(const struct cm_schedule *schedule);
enum cm_due cm_schedule_due(const struct cm_schedule *schedule, u64 now);
void cm_schedule_sent(struct cm_schedule *schedule, u64 now, u8 random, bool keep_service);
void cm_schedule_add_retry(struct cm_schedule *schedule);
void cm_schedule_plan_reminder(struct cm_schedule *schedule, u64 now, bool lossy);
void cm_schedule_remind_halfway(struct cm_schedule *schedule, u64 now);
void cm_schedule_sent_early(struct cm_schedule *schedule);
void cm_schedule_postpone(struct cm_schedule *schedule, u64 now);
void cm_schedule_resume(struct cm_schedule *schedule, u64 now);
void cm_schedule_extend(struct cm_schedule *schedule, u64 now, u64 service);

#endif /* CM_SCHEDULE_H */
