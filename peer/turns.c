// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeps the callers of a port's first REQs after a pause from going faster than on stock.
 *
 * A faster burst can overflow a short queue or backlog that stock's fits through. A port with so
 * few messages may not repair that before the regular copy, seconds later, and far away even a
 * prompt repair takes longer than the whole burst did.
 *
 * A host's ports often lead to the same link or server, so they take turns. Separate hosts cannot,
 * so a caller is also held a little for each REQ that joins others on their way to a distant peer.
 * The gaps of spread.c do not do that, since they leave a caller that is slower than they are alone.
 * A caller that is quicker than they are is held for a near peer too.
 *
 * The caller sleeps. If the REQs were queued instead, it would make all the rest meanwhile, and
 * they would be an even larger burst when the turns ended.
 */
#include <linux/delay.h>
#include <linux/jiffies.h>
#include <linux/random.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "base/work.h"
#include "diag/params.h"
#include "peer/peer.h"

/* These five are in microseconds. The turns of a burst end so long after its start. */
#define CM_TURNS_SPAN	96000
/* A burst is over when no port has asked for a turn for so long. */
#define CM_TURNS_PAUSE	16000
/* Stock's call takes up to about 10 us longer than ours, and the rest is for the REQs after these. */
#define CM_TURNS_HOLD	32
/* REQs that pile up in the gaps leave together at the first answer, so this is longer than those. */
#define CM_TURNS_SPACING 72
/* Up to this much is added, or hosts that start together would send in step. */
#define CM_TURNS_JITTER	32

/* Covers the three below. It is taken with no other lock held, and only in process context. */
static DEFINE_SPINLOCK(cm_turns_lock);
static u64 cm_turns_deadline;
/* When the latest turn starts, and whose it is. That port may have gone, so it is only compared. */
static u64 cm_turns_latest;
static const struct cm_turns *cm_turns_owner;

/* How long the caller must wait. Its @hold ends with the turns, or many ports' would add up. */
static u32 cm_turns_book(const struct cm_turns *turns, u32 length, u32 hold)
{
	u64 now, turn;

	lockdep_assert_irqs_enabled();
	spin_lock(&cm_turns_lock);
	now = cm_now();
	turn = cm_turns_latest;
	if (now >= turn + CM_TURNS_PAUSE)
		cm_turns_deadline = now + CM_TURNS_SPAN;
	else if (cm_turns_owner != turns)
		turn += length;
	turn = max(now, min(turn, cm_turns_deadline));
	cm_turns_latest = turn;
	cm_turns_owner = turns;
	turn = max(turn, min(now + hold, cm_turns_deadline));
	spin_unlock(&cm_turns_lock);
	return turn - now;
}

/* On a busy CPU, or without high-resolution timers, one sleep can outlast all of a port's holds. */
static void cm_turns_sleep(struct cm_turns *turns, u32 wait)
{
	u64 due = cm_now() + wait;

	usleep_range(wait - 1, wait);
	if (cm_now() > due + CM_CROWD * CM_TURNS_HOLD)
		WRITE_ONCE(turns->overslept, true);
}

/* How long to hold the caller. A REQ that joins no other message is no part of a burst. */
static u32 cm_turns_hold(struct cm_port *port)
{
	struct cm_repair *repair = &port->repair;
	u32 spacing = CM_TURNS_SPACING + get_random_u8() % CM_TURNS_JITTER;
	u64 now, until;
	bool near;

	spin_lock_irq(&repair->lock);
	now = cm_now();
	near = cm_spread_is_near(&repair->rtt);
	until = now;
	if (repair->budget.pending && !near)
		until += CM_TURNS_HOLD;
	/* No early answer ends a distant peer's gaps. */
	if (repair->budget.pending && (near || !repair->rtt.mean))
		until = max(until, port->turns.held_until + spacing);
	port->turns.held_until = until;
	spin_unlock_irq(&repair->lock);
	return until - now;
}

/* Before each REQ. Callers that race at the end of a pause give the port a few turns more. */
void cm_turns_wait(struct cm_port *port)
{
	u32 length = cm_param(port_turn_us), wait = 0;
	struct cm_turns *turns = &port->turns;

	might_sleep();
	if (time_is_before_eq_jiffies(READ_ONCE(turns->idle_at))) {
		atomic_set(&turns->left, CM_CROWD);
		WRITE_ONCE(turns->overslept, false);
	}
	WRITE_ONCE(turns->idle_at, jiffies + usecs_to_jiffies(CM_RTT_FRESH));
	if (atomic_dec_if_positive(&turns->left) < 0 || !cm_param(max_window))
		return;
	if (!READ_ONCE(turns->overslept))
		wait = cm_turns_hold(port);
	/* A work item would hold up others for too long. All of rdma_cm's users share one queue. */
	if (length && !current_work())
		wait = cm_turns_book(turns, length, wait);
	if (wait)
		cm_turns_sleep(turns, wait);
}

void cm_turns_init(struct cm_turns *turns)
{
	turns->idle_at = jiffies;
}
