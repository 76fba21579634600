// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs proto/schedule.c to the end for each combination of a set of parameters.
 * The figures here are the documented ones, and not taken from its constants.
 */
#include <stdio.h>

#include "proto/schedule.h"
#include "promises.h"
#include "schedule.h"

#define MOST_COPIES	64
#define MOST_MRAS	2

struct trial {
	u64 interval;
	u8 retries, random;
	bool late_timer, keep_service, crowd, lossy;
	int early_after;	/* this many regular copies, or never if negative */
	int mra_after[MOST_MRAS];
	u64 service;
};

/* Times since the first transmission. Giving up is the last of the regular ones. */
struct outcome {
	u64 regular[MOST_COPIES], mra[MOST_MRAS];
	int regulars, mras, reminders;
};

/* As a connection's timer does. */
static void run(const struct trial *trial, struct outcome *out)
{
	struct cm_schedule schedule;
	u64 now = START, next;
	enum cm_due due;

	cm_schedule_init(&schedule, trial->interval, trial->retries);
	cm_schedule_start(&schedule, now, trial->random, trial->crowd);
	while (expect(out->regulars < MOST_COPIES, "a message is given up")) {
		/* An MRA ends the early copies. */
		if (trial->early_after == out->regulars && !out->mras)
			cm_schedule_sent_early(&schedule);
		while (out->mras < MOST_MRAS && trial->mra_after[out->mras] == out->regulars) {
			out->mra[out->mras++] = now - START;
			cm_schedule_extend(&schedule, now, trial->service);
		}
		next = cm_schedule_next(&schedule);
		expect(next <= now || !cm_schedule_due(&schedule, next - 1),
		       "nothing is due before the time that the timer is set for");
		now = (next > now ? next : now) + trial->late_timer * trial->interval / 4;
		due = cm_schedule_due(&schedule, now);
		if (!expect(next != CM_NEVER && due, "something is due when the timer fires"))
			return;

		if (due == CM_DUE_REMINDER) {
			if (!expect(trial->lossy && out->mras && ++out->reminders <= 4 * out->regulars,
				    "only a lossy peer is reminded, after an MRA, and a few times in each wait"))
				return;
			cm_schedule_plan_reminder(&schedule, now, true);
			continue;
		}
		out->regular[out->regulars++] = now - START;
		if (due == CM_DUE_GIVE_UP)
			return;
		/* The jitter swings between its extremes. */
		cm_schedule_sent(&schedule, now, out->regulars % 2 ? ~trial->random : trial->random,
				 trial->keep_service);
		cm_schedule_plan_reminder(&schedule, now, trial->lossy);
	}
}

static u64 most_delay(const struct trial *trial)
{
	return trial->interval / (trial->late_timer ? 2 : trial->crowd ? 8 : 32);
}

static void check_regular(const struct trial *trial, const struct outcome *out)
{
	int spare = trial->early_after >= 0 && out->mras;

	if (!expect(out->regulars > trial->retries && out->regulars <= trial->retries + 1 + spare,
		    "every negotiated copy is sent, and one more at most"))
		return;
	for (int i = 0; i < out->regulars; i++) {
		u64 negotiated = (i + 1) * trial->interval;
		int long_waits = out->mras && trial->keep_service ? i + 1 : out->mras;

		expect(out->regular[i] >= negotiated,
		       "no regular copy, and no giving up, comes before the negotiated time");
		expect(out->regular[i] <= negotiated + most_delay(trial) +
					  long_waits * (trial->service + most_delay(trial)),
		       "a regular copy is late only by a little, and by one wait for each MRA");
	}
}

static void check_mra(const struct trial *trial, const struct outcome *out)
{
	int copies = trial->mra_after[0], early = trial->early_after;
	bool provoked = early >= 0 && early <= copies && copies < early + 2;
	u64 end;

	if (!out->mras || broken)
		return;
	end = out->regular[out->regulars - 1];
	expect(end >= out->mra[out->mras - 1] + trial->service,
	       "a message is not given up within the latest MRA's service time");
	if (provoked) {
		expect(copies >= out->regulars - 1 ||
		       out->regular[copies] <= (copies + 1) * trial->interval + most_delay(trial),
		       "an MRA that an early copy may have provoked postpones no regular copy");
		return;
	}
	expect(out->regular[copies] >= out->mra[0] + trial->service,
	       "an MRA lengthens the wait that it comes in");
	if (trial->keep_service)
		expect(end >= out->mra[0] + (trial->retries + 1 - copies) * trial->service,
		       "on request it lengthens every later wait too");
}

static void print_times(const char *what, const u64 *times, int count)
{
	printf("  %s:", what);
	for (int i = 0; i < count; i++)
		printf(" %llu", times[i]);
	putchar('\n');
}

static void report(const struct trial *trial, const struct outcome *out)
{
	printf("FAILED in the schedule: %s\n", broken);
	printf("  interval %llu us, MRA service time %llu us%s\n", trial->interval, trial->service,
	       trial->keep_service ? " for every wait" : "");
	printf("  %d reminders\n", out->reminders);
	printf("  %d retries, an early copy after %d, random byte %d, %s timer\n", trial->retries,
	       trial->early_after, trial->random, trial->late_timer ? "late" : "punctual");
	print_times("MRAs", out->mra, out->mras);
	print_times("regular copies, then giving up", out->regular, out->regulars);
}

static long trials;

/* Then the same with one more MRA, after each copy in turn. */
static void try(struct trial trial, int mras)
{
	const u64 services[] = { trial.interval / 3, 20 * trial.interval };
	struct outcome out = {};

	if (broken)
		return;
	trials++;
	run(&trial, &out);
	check_regular(&trial, &out);
	check_mra(&trial, &out);
	if (broken)
		report(&trial, &out);

	for (int after = mras ? trial.mra_after[0] : 0; mras < MOST_MRAS && after < out.regulars;
	     after++) {
		trial.mra_after[mras] = after;
		for (size_t i = 0; i < (mras ? 1 : ARRAY_SIZE(services)); i++) {
			trial.service = mras ? trial.service : services[i];
			try(trial, mras + 1);
		}
	}
}

static void try_interval(u64 interval)
{
	static const u8 retries[] = { 0, 1, 2, 7, 15 };
	struct trial trial = { .interval = interval, .mra_after = { -1, -1 } };

	for (size_t digits = 0; digits < 32 * ARRAY_SIZE(retries); digits++) {
		trial.random = digits & 1 ? 255 : 0;
		trial.late_timer = digits & 2;
		trial.keep_service = digits & 4;
		trial.crowd = digits & 8;
		trial.lossy = digits & 16;
		trial.retries = retries[digits / 32];
		for (trial.early_after = -1; trial.early_after <= trial.retries; trial.early_after++)
			try(trial, 0);
	}
}

static void check_no_interval(void)
{
	struct cm_schedule schedule;

	cm_schedule_init(&schedule, 0, 15);
	cm_schedule_start(&schedule, START, 255, false);
	expect(cm_schedule_next(&schedule) == CM_NEVER && !cm_schedule_due(&schedule, 1000 * START),
	       "with no interval a message is sent once and waits for ever");
}

bool schedule_check(void)
{
	broken = NULL;
	check_no_interval();
	if (broken)
		printf("FAILED in the schedule: %s\n", broken);

	/* The wire's time-outs are powers of two, from 1 ms here to over two hours. */
	for (int exponent = 0; exponent <= 23; exponent++)
		try_interval(MS << exponent);
	try_interval(4608 * MS);
	if (!broken)
		printf("%-10s %8ld runs\n", "schedule", trials);
	return !broken;
}
