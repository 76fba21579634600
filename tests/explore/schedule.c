// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs cm_schedule.c to the end for each combination of a set of parameters.
 * The figures here are the documented ones, and not taken from its constants.
 */
#include <stdio.h>

#include "cm_schedule.h"
#include "promises.h"
#include "schedule.h"

#define MS		1000ULL
#define SECOND		(1000 * MS)
#define START		(1000 * SECOND)
#define MOST_EARLY	8
#define MOST_COPIES	64

enum hindrance { PUNCTUAL, LATE_TIMER, PACED, HINDRANCES };

struct trial {
	u64 interval, rto;
	u8 retries, early, random;
	enum hindrance hindrance;
	int mra_after[2];	/* this many repeats, or never if negative */
	u64 service;
};

/* Times since the first transmission. Giving up is the last of the regular ones. */
struct outcome {
	u64 early[MOST_COPIES], regular[MOST_COPIES], mra[2];
	int earlies, regulars, mras;
};

static u64 lateness(const struct trial *trial)
{
	return trial->hindrance == LATE_TIMER ? trial->interval / 4 : 0;
}

/* As the outbox's timer. */
static void run(const struct trial *trial, struct outcome *out)
{
	struct cm_schedule schedule;
	bool postponed = false;
	u64 now = START, next;
	enum cm_due due;

	cm_schedule_init(&schedule, trial->interval, trial->retries, trial->early);
	cm_schedule_start(&schedule, now, trial->rto, trial->random);
	expect(cm_schedule_span(&schedule) == trial->interval * (trial->retries + 1),
	       "the span is the negotiated one");
	while (expect(out->earlies + out->regulars < MOST_COPIES, "a message is given up")) {
		while (out->mras < 2 &&
		       trial->mra_after[out->mras] == out->earlies + out->regulars) {
			out->mra[out->mras++] = now - START;
			cm_schedule_extend(&schedule, now + trial->service);
		}
		next = cm_schedule_next(&schedule);
		expect(next <= now || !cm_schedule_due(&schedule, next - 1),
		       "nothing is due before the time that the timer is set for");
		now = (next > now ? next : now) + lateness(trial);
		due = cm_schedule_due(&schedule, now);
		if (!expect(next != CM_NEVER && due, "something is due when the timer fires"))
			return;

		postponed = trial->hindrance == PACED && !postponed && due != CM_DUE_GIVE_UP;
		if (postponed) {
			cm_schedule_postpone(&schedule, due, now + trial->interval / 5 + 1);
			continue;
		}
		if (due == CM_DUE_EARLY)
			out->early[out->earlies++] = now - START;
		else
			out->regular[out->regulars++] = now - START;
		if (due == CM_DUE_GIVE_UP)
			return;
		cm_schedule_sent(&schedule, due, now);
	}
}

static u64 most_delay(const struct trial *trial)
{
	return trial->hindrance == PUNCTUAL ? trial->interval / 8 : trial->interval / 2;
}

static void check_regular(const struct trial *trial, const struct outcome *out)
{
	if (!expect(out->regulars == trial->retries + 1, "every negotiated copy is sent"))
		return;
	for (int i = 0; i < out->regulars; i++) {
		u64 negotiated = (i + 1) * trial->interval;

		expect(out->regular[i] >= negotiated,
		       "no regular copy, and no giving up, comes before the negotiated time");
		expect(out->regular[i] <= negotiated + most_delay(trial) +
					  out->mras * (trial->service + most_delay(trial)),
		       "a regular copy is late only by a little, and by one wait for each MRA");
	}
}

/* Each age is at least 1.5 times the last, and the gap at the end is like the others. */
static void check_spread(const struct trial *trial, const struct outcome *out)
{
	double widest = 0, narrowest = 1e9, ratio;

	for (int i = 1; i < out->earlies; i++) {
		ratio = (double)out->early[i] / out->early[i - 1];
		widest = ratio > widest ? ratio : widest;
		narrowest = ratio < narrowest ? ratio : narrowest;
	}
	if (out->earlies < 2) {
		expect(trial->rto > trial->interval / 4, "early copies reach across the interval");
		return;
	}
	expect(narrowest >= 1.5 && widest <= 2 * narrowest, "early copies spread geometrically");
	expect(out->early[out->earlies - 1] * widest * 1.5 >= trial->interval,
	       "early copies reach across the interval");
}

static void check_early(const struct trial *trial, const struct outcome *out)
{
	int allowed = trial->retries ? trial->early : 0;

	expect(out->earlies <= allowed && out->earlies <= MOST_EARLY,
	       "there are no more early copies than allowed, and none without retries");
	for (int i = 0; i < out->earlies; i++)
		expect(out->early[i] >= trial->rto &&
		       out->early[i] < trial->interval + lateness(trial),
		       "early copies come after the round trip and inside the first interval");
	if (!allowed || out->mras || trial->hindrance != PUNCTUAL)
		return;
	if (trial->rto <= trial->interval / 2)
		expect(out->earlies && out->early[0] <= trial->rto + trial->rto / 4,
		       "the first early copy follows the round trip");
	if (allowed > 1)
		check_spread(trial, out);
}

static void check_mra(const struct trial *trial, const struct outcome *out)
{
	int repeats = trial->mra_after[0];
	bool provoked = repeats && repeats <= out->earlies;

	if (!out->mras || broken)
		return;
	expect(out->earlies <= repeats, "an MRA stops the early copies");
	expect(out->regular[trial->retries] >= out->mra[out->mras - 1] + trial->service,
	       "a message is not given up within the latest MRA's service time");
	if (provoked)
		expect(out->regular[0] <= trial->interval + most_delay(trial),
		       "an MRA that an early copy provoked does not postpone the first regular copy");
	else
		expect(out->regular[repeats - out->earlies] >= out->mra[0] + trial->service,
		       "an MRA lengthens the wait that it comes in");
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
	static const char *const hindrances[] = { "punctual", "late timer", "paced" };

	printf("FAILED in the schedule: %s\n", broken);
	printf("  interval %llu us, first time-out %llu us, MRA service time %llu us\n",
	       trial->interval, trial->rto, trial->service);
	printf("  %d retries, %d early copies, random byte %d, %s\n", trial->retries, trial->early,
	       trial->random, hindrances[trial->hindrance]);
	print_times("early copies", out->early, out->earlies);
	print_times("MRAs", out->mra, out->mras);
	print_times("regular copies, then giving up", out->regular, out->regulars);
}

static long trials;

/* Then the same with one more MRA, after each copy in turn. */
static void try(struct trial trial, int mras)
{
	const u64 services[] = { trial.interval / 3, 20 * trial.interval };
	struct outcome out;

	if (broken)
		return;
	out.earlies = 0;
	out.regulars = 0;
	out.mras = 0;
	trials++;
	run(&trial, &out);
	check_regular(&trial, &out);
	check_early(&trial, &out);
	check_mra(&trial, &out);
	if (broken)
		report(&trial, &out);

	for (int after = mras ? trial.mra_after[0] : 0;
	     mras < 2 && after < out.earlies + out.regulars; after++) {
		trial.mra_after[mras] = after;
		for (size_t i = 0; i < (mras ? 1 : ARRAY_SIZE(services)); i++) {
			trial.service = mras ? trial.service : services[i];
			try(trial, mras + 1);
		}
	}
}

static void try_interval(u64 interval)
{
	static const u64 rtos[] = { 4 * MS, 5 * MS, 33 * MS, 200 * MS, 3 * SECOND, 300 * SECOND };
	static const u8 retries[] = { 0, 1, 2, 7, 15 }, earlies[] = { 0, 1, CM_EARLY_COPIES };
	struct trial trial = { .interval = interval, .mra_after = { -1, -1 } };
	size_t count = ARRAY_SIZE(rtos) * ARRAY_SIZE(retries) * ARRAY_SIZE(earlies) * HINDRANCES * 2;

	while (count--) {
		size_t digits = count;

		trial.rto = rtos[digits % ARRAY_SIZE(rtos)];
		digits /= ARRAY_SIZE(rtos);
		trial.retries = retries[digits % ARRAY_SIZE(retries)];
		digits /= ARRAY_SIZE(retries);
		trial.early = earlies[digits % ARRAY_SIZE(earlies)];
		digits /= ARRAY_SIZE(earlies);
		trial.hindrance = digits % HINDRANCES;
		trial.random = digits / HINDRANCES ? 255 : 0;
		try(trial, 0);
	}
}

static void check_round_trip(void)
{
	struct cm_rtt rtt = {};

	expect(cm_rtt_timeout(&rtt) == 200 * MS, "with no sample the first time-out is 200 ms");
	/* From each steady round trip to each other. */
	for (u64 before = 0; before < 60 * SECOND; before = 3 * before + 1) {
		for (u64 after = 0; after < 60 * SECOND; after = 3 * after + 1) {
			rtt = (struct cm_rtt) {};
			for (int i = 0; i < 400; i++) {
				cm_rtt_sample(&rtt, i < 100 ? before : after);
				expect(cm_rtt_timeout(&rtt) >= 4 * MS,
				       "the first time-out is at least 4 ms");
			}
			expect(cm_rtt_timeout(&rtt) >= after &&
			       cm_rtt_timeout(&rtt) <= 2 * after + 4 * MS,
			       "the first time-out settles near a steady round trip");
		}
	}
}

static void check_no_interval(void)
{
	struct cm_schedule schedule;

	cm_schedule_init(&schedule, 0, 15, CM_EARLY_COPIES);
	cm_schedule_start(&schedule, START, 4 * MS, 255);
	expect(cm_schedule_next(&schedule) == CM_NEVER && !cm_schedule_due(&schedule, 1000 * START),
	       "with no interval a message is sent once and waits for ever");
}

bool schedule_check(void)
{
	broken = NULL;
	check_round_trip();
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
