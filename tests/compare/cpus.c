// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Gives each client a CPU of its own, in a guest that has only one.
 *
 * The guest's clock is slowed down until the time of any work is too short to matter. A client
 * then waits after each call for as long as that would have taken on the instruction clock.
 */
#include <linux/clocksource.h>
#include <linux/kprobes.h>
#include <asm/tsc.h>

#include "load.h"

/* Instructions in each nanosecond of the slow clock. */
#define SPEED_UP 1000

static u64 read_instructions(struct clocksource *clock)
{
	return rdtsc();
}

static struct clocksource slow_clock = {
	.name = "ibcm_slow",
	.rating = 499,
	.read = read_instructions,
	.mask = CLOCKSOURCE_MASK(64),
	.flags = CLOCK_SOURCE_IS_CONTINUOUS,
};

/* The first argument is the timer's count. One that is cut short only fires early, and is set again. */
static int stretch_count(struct kprobe *probe, struct pt_regs *regs)
{
	regs->di = min_t(u64, regs->di * SPEED_UP, U32_MAX);
	return 0;
}

static struct kprobe slow_timer = { .symbol_name = "lapic_next_event", .pre_handler = stretch_count };

int cpus_separate(void)
{
	int err = register_kprobe(&slow_timer);

	if (err)
		return err;
	err = clocksource_register_khz(&slow_clock, SPEED_UP * NSEC_PER_MSEC);
	if (err)
		unregister_kprobe(&slow_timer);
	return err;
}

void cpus_join(void)
{
	clocksource_unregister(&slow_clock);
	unregister_kprobe(&slow_timer);
}

/* Runs the step, and returns when a CPU of its own would have finished it. */
ktime_t cpus_run(void (*run)(struct step *step), struct step *step)
{
	ktime_t start;
	u64 cost;

	/* At the wire's priority no other thread can add its instructions to the count. */
	sched_set_fifo(current);
	start = ktime_get();
	cost = rdtsc();
	run(step);
	cost = rdtsc() - cost;
	sched_set_normal(current, 0);
	return ktime_add_ns(start, cost);
}
