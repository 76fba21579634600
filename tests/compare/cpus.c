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
	else
		preempt_notifier_inc();
	return err;
}

void cpus_join(void)
{
	preempt_notifier_dec();
	clocksource_unregister(&slow_clock);
	unregister_kprobe(&slow_timer);
}

/* Counts a thread's instructions, but not while it sleeps or another has the CPU. */
struct meter {
	struct preempt_notifier notifier;
	u64 count;
};

static void meter_start(struct preempt_notifier *notifier, int cpu)
{
	container_of(notifier, struct meter, notifier)->count -= rdtsc();
}

static void meter_stop(struct preempt_notifier *notifier, struct task_struct *next)
{
	container_of(notifier, struct meter, notifier)->count += rdtsc();
}

/* Returns the nanoseconds of CPU time that it would have taken. */
static u64 connect_metered(struct connect *connect)
{
	static struct preempt_ops ops = { meter_start, meter_stop };
	struct meter meter = {};

	preempt_notifier_init(&meter.notifier, &ops);
	scoped_guard(preempt) {
		preempt_notifier_register(&meter.notifier);
		meter_start(&meter.notifier, 0);
	}
	client_connect(&connect->step);
	scoped_guard(preempt) {
		meter_stop(&meter.notifier, NULL);
		preempt_notifier_unregister(&meter.notifier);
	}
	return meter.count;
}

/* The thread of one client, which is given its first connect. */
int cpus_run_client(void *first)
{
	struct connect *connect = first;
	ktime_t due = ktime_add_us(connect->planned, dice(connect, DICE_SKEW, load.skew_us + 1));

	for (; connect < connects + load.connects; connect += load.clients) {
		u64 cost;

		due = max(due, connect->planned);
		set_current_state(TASK_IDLE);
		schedule_hrtimeout(&due, HRTIMER_MODE_ABS);
		cost = connect_metered(connect);
		due = ktime_add_us(ktime_add_ns(ktime_get(), cost), load.think_us);
	}
	return 0;
}
