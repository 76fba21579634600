// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The copies that the stock module would send, at the interval that the two ends
 * negotiated. Early copies come on top of these, and never delay or replace one.
 */
#include "proto/schedule.h"

/* Reminders divide an MRA's service time into this many waits. */
#define CM_SERVICE_PARTS 4

static u64 cm_later(u64 a, u64 b)
{
	return a > b ? a : b;
}

/* With an @interval of 0 the message is sent once and waits for ever. */
void cm_schedule_init(struct cm_schedule *schedule, u64 interval, u8 retries)
{
	*schedule = (struct cm_schedule) {
		.interval = interval,
		.due = CM_NEVER,
		.reminder = CM_NEVER,
		.retries_left = retries,
		.spare_retry = true,
	};
}

/*
 * Jitter keeps a lost burst from returning as a burst. It is drawn afresh for each
 * copy, or a queue that overflows would drop the same messages every time.
 */
static void cm_schedule_draw_jitter(struct cm_schedule *schedule, u8 random)
{
	schedule->jitter = (schedule->interval >> (schedule->crowd ? 3 : 5)) * random / 256;
}

/* The first transmission is made @now. A message that is one of a @crowd gets more jitter. */
void cm_schedule_start(struct cm_schedule *schedule, u64 now, u8 random, bool crowd)
{
	if (!schedule->interval)
		return;
	schedule->due = now + schedule->interval;
	schedule->crowd = crowd;
	cm_schedule_draw_jitter(schedule, random);
}

static u64 cm_schedule_next_regular(const struct cm_schedule *schedule)
{
	if (schedule->due == CM_NEVER)
		return CM_NEVER;
	return cm_later(schedule->due + schedule->jitter,
			schedule->retries_left ? 0 : schedule->hold_until);
}

u64 cm_schedule_next(const struct cm_schedule *schedule)
{
	u64 regular = cm_schedule_next_regular(schedule);

	return schedule->reminder < regular ? schedule->reminder : regular;
}

enum cm_due cm_schedule_due(const struct cm_schedule *schedule, u64 now)
{
	if (now < cm_schedule_next_regular(schedule))
		return now < schedule->reminder ? CM_DUE_NOTHING : CM_DUE_REMINDER;
	return schedule->retries_left ? CM_DUE_REGULAR : CM_DUE_GIVE_UP;
}

/* With @keep_service the next wait is as long as an MRA has asked, as all of stock's are. */
void cm_schedule_sent(struct cm_schedule *schedule, u64 now, u8 random, bool keep_service)
{
	u64 wait = schedule->interval;

	schedule->retries_left--;
	if (schedule->firm_copies)
		schedule->firm_copies--;
	if (keep_service && !schedule->firm_copies)
		wait = cm_later(wait, schedule->service);
	/* Lateness does not add up, but nor does it make copies bunch. */
	schedule->due = cm_later(schedule->due + wait, now + wait / 2);
	cm_schedule_draw_jitter(schedule, random);
}

/* The next regular copy is not to use up a retry. */
void cm_schedule_add_retry(struct cm_schedule *schedule)
{
	schedule->retries_left++;
}

/*
 * A regular copy or a reminder has been sent @now. If it is lost, or the peer's answer is, the
 * next comes a whole service time later. So a @lossy peer is asked more often, until its MRA
 * shows that it still has the message.
 */
void cm_schedule_plan_reminder(struct cm_schedule *schedule, u64 now, bool lossy)
{
	u64 when = now + cm_later(schedule->service / CM_SERVICE_PARTS, schedule->interval);
	bool has_room = when + schedule->interval < cm_schedule_next_regular(schedule);

	schedule->reminder = lossy && has_room ? when : CM_NEVER;
}

/* A regular copy has been sent @now, and there has been no MRA. */
void cm_schedule_remind_halfway(struct cm_schedule *schedule, u64 now)
{
	schedule->reminder = now + schedule->interval / 2;
}

/*
 * Without the early copy, the peer might first have got the message with the next
 * regular one, and so have sent an MRA only for the one after that. Had we let an
 * MRA postpone either, a lost answer would cost us a minute where stock loses seconds.
 */
void cm_schedule_sent_early(struct cm_schedule *schedule)
{
	schedule->firm_copies = 2;
}

/* What is due waits for another interval, and uses up no retry. */
void cm_schedule_postpone(struct cm_schedule *schedule, u64 now)
{
	schedule->due = cm_later(schedule->due, now + schedule->interval);
	schedule->reminder = CM_NEVER;
}

/* A copy that has been postponed is due after all. */
void cm_schedule_resume(struct cm_schedule *schedule, u64 now)
{
	schedule->due = now;
	schedule->jitter = 0;
}

/* An MRA asks for @service more. */
void cm_schedule_extend(struct cm_schedule *schedule, u64 now, u64 service)
{
	schedule->hold_until = cm_later(schedule->hold_until, now + service);
	schedule->service = service;
	schedule->reminder = CM_NEVER;
	if (!schedule->firm_copies) {
		schedule->due = cm_later(schedule->due, now + service);
	} else if (schedule->firm_copies == 1 && schedule->spare_retry) {
		/* Stock might have waited from here, so the next copy must not use up a retry. */
		schedule->spare_retry = false;
		cm_schedule_add_retry(schedule);
	}
}
