// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A message has regular copies, at the interval that the two ends negotiated,
 * and inside the first interval a few early ones, whose ages grow
 * geometrically from the peer's round trip.
 */
#include "cm_schedule.h"

#define CM_RTT_MAX	60000000
#define CM_RATIO_MIN	8
#define CM_RATIO_MAX	255

static u64 cm_later(u64 a, u64 b)
{
	return a > b ? a : b;
}

/* TCP's estimator, with its gains of 1/8 and 1/4. */
void cm_rtt_sample(struct cm_rtt *rtt, u64 sample)
{
	u32 value = sample > CM_RTT_MAX ? CM_RTT_MAX : cm_later(sample, 1);
	u32 error = value > rtt->mean ? value - rtt->mean : rtt->mean - value;

	if (!rtt->mean) {
		rtt->mean = value;
		rtt->deviation = value / 2;
		return;
	}
	rtt->deviation = (3 * rtt->deviation + error) / 4;
	rtt->mean = (7 * rtt->mean + value) / 8;
}

/* Answers that come in a batch are alike and wear the deviation down, so it has a floor. */
u64 cm_rtt_timeout(const struct cm_rtt *rtt)
{
	if (!rtt->mean)
		return CM_RTO_UNKNOWN;
	return cm_later(rtt->mean + cm_later(4 * rtt->deviation, rtt->mean), CM_RTO_MIN);
}

/* With an @interval of 0 the message is sent once and waits for ever. */
void cm_schedule_init(struct cm_schedule *schedule, u64 interval, u8 retries, u8 early)
{
	*schedule = (struct cm_schedule) {
		.interval = interval,
		.early_due = CM_NEVER,
		.regular_due = CM_NEVER,
		.retries_left = retries,
		.early_left = retries ? early : 0,
	};
}

/* The smallest ratio, in quarters and from 2, at which @copies reach across the interval. */
static u8 cm_schedule_ratio(u64 first, unsigned int copies, u64 interval)
{
	unsigned int ratio, copy;

	for (ratio = CM_RATIO_MIN; ratio < CM_RATIO_MAX; ratio += ratio / CM_RATIO_MIN) {
		u64 age = first;

		for (copy = 0; copy < copies && age < interval; copy++)
			age = age * ratio / 4;
		if (age >= interval)
			return ratio;
	}
	return CM_RATIO_MAX;
}

/*
 * The age of the next early copy, give or take an eighth. Without that, the
 * messages that overflowed a backlog together would do so again every time.
 */
static u64 cm_schedule_next_age(struct cm_schedule *schedule, u64 age)
{
	age = age * cm_schedule_ratio(age, schedule->early_left, schedule->interval) / 4;
	/* Goes through all 256 values. */
	schedule->random = schedule->random * 157 + 43;
	return age - age / 8 + age * schedule->random / 1024;
}

/* An early copy just ahead of the first regular one would gain nothing. */
static void cm_schedule_early_at(struct cm_schedule *schedule, u64 when)
{
	if (when - schedule->start >= schedule->interval - schedule->interval / 8)
		schedule->early_left = 0;
	schedule->early_due = schedule->early_left ? when : CM_NEVER;
}

/* The first transmission is made @now. */
void cm_schedule_start(struct cm_schedule *schedule, u64 now, u64 rto, u8 random)
{
	schedule->start = now;
	schedule->random = random;
	if (!schedule->interval)
		return;
	schedule->regular_due = now + schedule->interval;
	schedule->jitter = schedule->interval / 32 * random / 256;
	cm_schedule_early_at(schedule, now + rto);
}

/* Before the first regular copy: how long the message would wait in silence. */
u64 cm_schedule_span(const struct cm_schedule *schedule)
{
	return schedule->interval * (schedule->retries_left + 1);
}

static u64 cm_schedule_next_regular(const struct cm_schedule *schedule)
{
	if (schedule->regular_due == CM_NEVER)
		return CM_NEVER;
	return cm_later(schedule->regular_due + schedule->jitter,
			schedule->retries_left ? 0 : schedule->hold_until);
}

u64 cm_schedule_next(const struct cm_schedule *schedule)
{
	return schedule->early_due != CM_NEVER ? schedule->early_due :
						 cm_schedule_next_regular(schedule);
}

enum cm_due cm_schedule_due(const struct cm_schedule *schedule, u64 now)
{
	if (now >= cm_schedule_next_regular(schedule))
		return schedule->retries_left ? CM_DUE_REGULAR : CM_DUE_GIVE_UP;
	return now >= schedule->early_due ? CM_DUE_EARLY : CM_DUE_NOTHING;
}

void cm_schedule_sent(struct cm_schedule *schedule, enum cm_due copy, u64 now)
{
	if (copy == CM_DUE_EARLY) {
		u64 age = cm_schedule_next_age(schedule, now - schedule->start);

		schedule->early_sent = true;
		schedule->early_left--;
		cm_schedule_early_at(schedule, schedule->start + age);
		return;
	}
	schedule->regular_sent = true;
	schedule->retries_left--;
	schedule->early_due = CM_NEVER;
	/* Lateness does not add up, but nor does it make copies bunch. */
	schedule->regular_due = cm_later(schedule->regular_due + schedule->interval,
					 now + schedule->interval / 2);
}

/* Put off a copy that is due. A regular one yields half an interval at most. */
void cm_schedule_postpone(struct cm_schedule *schedule, enum cm_due copy, u64 until)
{
	u64 most = schedule->interval / 2, wanted = until - schedule->regular_due;

	if (copy == CM_DUE_EARLY)
		cm_schedule_early_at(schedule, until);
	else if (wanted <= most)
		schedule->jitter = wanted;
}

/*
 * An MRA. If an early copy provoked it, the first regular copy stays in place:
 * without early copies the peer would have been asked then, and its answer may
 * be lost in the meantime.
 */
void cm_schedule_extend(struct cm_schedule *schedule, u64 until)
{
	schedule->early_due = CM_NEVER;
	schedule->hold_until = cm_later(schedule->hold_until, until);
	if (!schedule->early_sent || schedule->regular_sent)
		schedule->regular_due = cm_later(schedule->regular_due, until);
}
