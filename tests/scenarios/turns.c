// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The turns that a host's ports take with their first REQs, and the holds for distant peers. */
#include "scenario.h"

/* This kernel takes longer over a REQ than the default turn lasts. */
#define TURN_MS		8
#define SPAN_MS		96
#define FIRST_REQS	64
#define FEW		8
#define DISTANT_MS	20
/* A caller that is quicker is held for a near peer. This kernel is too slow, so see load k10. */
#define SPACING_US	104
/* For so few REQs that do not wait. */
#define PROMPT_MS	(2 * TURN_MS)

/* Moves *@s to a new device, and returns a connection on its other port. */
static struct scenario *two_idle_ports(struct scenario **s)
{
	struct scenario *second;

	*s = on_new_device(*s, NULL);
	second = another(*s);
	set_ends(second, second->port2, second->peer);
	admin_set_param(second->test, "port_turn_us", TURN_MS * USEC_PER_MSEC);
	stop_watching(*s);
	/* The ports of earlier cases have had their turns by then. */
	msleep(SPAN_MS);
	return second;
}

/* How long it takes to make so many REQs, with each of the two in turn. */
static s64 connect_ms(struct scenario *first, struct scenario *second, unsigned int count)
{
	ktime_t start = ktime_get();
	unsigned int i;

	for (i = 0; i < count; i++)
		connect_another(i % 2 ? second : first);
	return ktime_ms_delta(ktime_get(), start);
}

static void check_turns_are_taken(struct scenario *first, struct scenario *second)
{
	check_range(first, connect_ms(first, second, FEW), (FEW - 1) * TURN_MS - 1, FEW * TURN_MS);
}

SCENARIO(ports_take_turns_with_their_first_reqs, IDLE, IB | ROCE | OURS)
{
	struct scenario *second = two_idle_ports(&s);

	check_turns_are_taken(s, second);
}

SCENARIO(port_takes_no_turns_with_itself, IDLE, IB | OURS)
{
	two_idle_ports(&s);
	check_range(s, connect_ms(s, s, FEW), 0, PROMPT_MS);
}

SCENARIO(turns_end_96_ms_into_a_burst, IDLE, IB | OURS)
{
	struct scenario *second = two_idle_ports(&s);

	admin_set_param(s->test, "port_turn_us", UINT_MAX);
	check_range(s, connect_ms(s, second, FEW), SPAN_MS - 1, SPAN_MS + PROMPT_MS);
}

SCENARIO(busy_port_takes_no_turns_until_it_has_paused, IDLE, IB | OURS)
{
	struct scenario *second = two_idle_ports(&s);

	connect_ms(s, s, FIRST_REQS);
	msleep(MSEC_PER_SEC / 2);
	check_range(s, connect_ms(s, second, FEW), 0, PROMPT_MS);
	msleep(MSEC_PER_SEC);
	check_turns_are_taken(s, second);
}

static long connect_in_work_item(void *data)
{
	struct scenario *s = data;

	return ib_send_cm_req(s->id, &s->req);
}

SCENARIO(work_item_waits_for_no_turn, IDLE, IB | OURS)
{
	struct scenario *second = two_idle_ports(&s);
	ktime_t start = ktime_get();

	admin_set_param(s->test, "port_turn_us", UINT_MAX);
	connect_another(s);
	ok(s, work_on_cpu(0, connect_in_work_item, second));
	check_range(s, ktime_ms_delta(ktime_get(), start), 0, PROMPT_MS);
}

SCENARIO(either_parameter_turns_the_turns_off, IDLE, IB | OURS)
{
	struct scenario *second = two_idle_ports(&s);

	admin_set_param(s->test, "max_window", 0);
	check_range(s, connect_ms(s, second, FEW), 0, PROMPT_MS);
	admin_set_param(s->test, "max_window", FIRST_REQS);
	admin_set_param(s->test, "port_turn_us", 0);
	check_range(s, connect_ms(s, second, FEW), 0, PROMPT_MS);
}

/* In how many of so many calls the caller sleeps. A hold is too short to be timed on this kernel. */
static unsigned int count_holds(struct scenario *s, unsigned int calls)
{
	unsigned long before;
	unsigned int holds = 0;
	struct scenario *next;

	while (calls--) {
		next = another(s);
		udelay(SPACING_US);
		before = current->nvcsw;
		ok(s, ib_send_cm_req(next->id, &next->req));
		holds += current->nvcsw != before;
	}
	return holds;
}

/* On a new port whose one answer has taken so long. */
static struct scenario *with_round_trip(struct scenario *s, unsigned int ms)
{
	s = on_new_device(s, NULL);
	reach(s, REQ_SENT);
	fsleep(ms * USEC_PER_MSEC);
	proceed(s, ACTIVE);
	stop_watching(s);
	msleep(SPAN_MS);
	return s;
}

SCENARIO(caller_is_held_for_each_req_that_joins_others_to_a_distant_peer, IDLE, IB | OURS)
{
	s = with_round_trip(s, DISTANT_MS);
	check(s, count_holds(s, 1), 0);
	check(s, count_holds(s, FEW), FEW);
}

SCENARIO(caller_is_held_for_a_peer_that_may_be_distant, IDLE, IB | OURS)
{
	two_idle_ports(&s);
	connect_another(s);
	check(s, count_holds(s, FEW), FEW);
}

SCENARIO(slow_caller_is_not_held_for_a_near_peer, IDLE, IB | OURS)
{
	s = with_round_trip(s, 0);
	check(s, count_holds(s, FEW), 0);
}

SCENARIO(holds_end_with_the_turns, IDLE, IB | OURS)
{
	unsigned int ms;

	s = with_round_trip(s, DISTANT_MS);
	for (ms = 0; ms < SPAN_MS; ms += TURN_MS / 2) {
		count_holds(s, 1);
		usleep_range(TURN_MS / 2 * USEC_PER_MSEC, TURN_MS / 2 * USEC_PER_MSEC);
	}
	check(s, count_holds(s, FEW), 0);

	msleep(SPAN_MS);
	check(s, count_holds(s, FEW), FEW);
	connect_ms(s, s, FIRST_REQS);
	msleep(SPAN_MS);
	check(s, count_holds(s, FEW), 0);
}

/* It comes in the middle of a turn, and outlasts that. */
static enum hrtimer_restart hog_the_cpu(struct hrtimer *timer)
{
	mdelay(TURN_MS);
	return HRTIMER_NORESTART;
}

SCENARIO(caller_that_is_woken_late_ends_the_holds_until_a_pause, IDLE, IB | OURS)
{
	struct scenario *second = two_idle_ports(&s);
	struct hrtimer timer;

	connect_another(second);
	connect_another(s);
	hrtimer_init_on_stack(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	timer.function = hog_the_cpu;
	hrtimer_start(&timer, ms_to_ktime(TURN_MS / 2), HRTIMER_MODE_REL_HARD);
	connect_another(second);
	hrtimer_cancel(&timer);
	destroy_hrtimer_on_stack(&timer);
	check(s, count_holds(second, FEW), 0);
	msleep(MSEC_PER_SEC);
	check(s, count_holds(second, FEW), FEW);
}
