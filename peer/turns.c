// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes a host's ports take turns with the first REQs that they send after a pause.
 *
 * A host's ports often lead to the same link or server. Together they can send faster than
 * stock does, and so overflow a short queue or backlog that stock's burst fits through. A port
 * with so few messages may not repair that before the regular copy, seconds later.
 *
 * The caller sleeps until its turn. If the REQs were queued instead, it would make all the rest
 * meanwhile, and they would be an even larger burst when the turns ended. A port never waits
 * for itself, so this does nothing on a host that uses only one.
 */
#include <linux/delay.h>
#include <linux/jiffies.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "base/work.h"
#include "diag/params.h"
#include "peer/turns.h"
#include "proto/budget.h"

/* These two are in microseconds. The turns of a burst end so long after its start. */
#define CM_TURNS_SPAN	96000
/* A burst is over when no port has asked for a turn for so long. */
#define CM_TURNS_PAUSE	16000

/* Covers the three below. It is taken with no other lock held, and only in process context. */
static DEFINE_SPINLOCK(cm_turns_lock);
static u64 cm_turns_deadline;
/* When the latest turn starts, and whose it is. That port may have gone, so it is only compared. */
static u64 cm_turns_latest;
static const struct cm_turns *cm_turns_owner;

/* How long the caller must wait, in microseconds. */
static u32 cm_turns_book(const struct cm_turns *turns, u32 length)
{
	u64 now, turn;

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
	spin_unlock(&cm_turns_lock);
	return turn - now;
}

/* Before each REQ. Callers that race at the end of a pause give the port a few turns more. */
void cm_turns_wait(struct cm_turns *turns)
{
	u32 length = cm_param(port_turn_us), wait;

	might_sleep();
	if (time_is_before_eq_jiffies(READ_ONCE(turns->idle_at)))
		atomic_set(&turns->left, CM_CROWD);
	WRITE_ONCE(turns->idle_at, jiffies + usecs_to_jiffies(CM_RTT_FRESH));
	if (atomic_dec_if_positive(&turns->left) < 0 || !length || !cm_param(max_window))
		return;
	/* A work item would hold up others. All of rdma_cm's users share one ordered queue. */
	if (current_work())
		return;
	wait = cm_turns_book(turns, length);
	if (wait)
		usleep_range(wait, wait);
}

void cm_turns_init(struct cm_turns *turns)
{
	turns->idle_at = jiffies;
}
