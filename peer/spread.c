// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Leaves gaps between the REQs with which a quiet port starts a burst.
 *
 * We can send a burst faster than stock does, and so overflow a short backlog or queue
 * that stock's burst just fits through. Far away the repair takes round trips, so a small
 * part of one is well spent on avoiding the loss. Nearby it takes milliseconds, but only once
 * answers come. So until then the gaps are those of the default pace, in pace.c.
 *
 * The gaps shrink as more REQs wait, so that none waits for longer than CM_SPREAD_MAX, or
 * an eighth of a distant peer's round trip. They are far below a jiffy, hence the hrtimer.
 */
#include <linux/random.h>

#include "base/work.h"
#include "cm_compat.h"
#include "diag/params.h"
#include "peer/peer.h"

/* These two are in microseconds. A peer with a shorter round trip than the first is near. */
#define CM_SPREAD_NEAR		16000
#define CM_SPREAD_MAX		32000
#define CM_SPREAD_PARTS_OF_RTT	8
/* A few REQs are spaced as if there were this many. */
#define CM_SPREAD_REQS		16U
/* Most peers that have yet to be measured will prove to be near, so they get short gaps. */
#define CM_SPREAD_REQS_UNKNOWN	512U
#define CM_SPREAD_REQS_NEAR	1024U
/* In microseconds, with the jitter and the rounding of the clock. */
#define CM_SPREAD_NEAR_GAP_MAX	(CM_SPREAD_MAX * 9 / 8 / CM_SPREAD_REQS_NEAR + 2)
/* The timer fires no more often than this, and the worker yields after a batch. */
#define CM_SPREAD_TICK_NS	50000
#define CM_SPREAD_BATCH		32

static struct cm_repair *cm_spread_repair(struct cm_spread *spread)
{
	return &container_of(spread, struct cm_port, spread)->repair;
}

bool cm_spread_is_near(const struct cm_rtt *rtt)
{
	return rtt->mean && rtt->mean < CM_SPREAD_NEAR;
}

/* The gap to leave after a REQ to @peer. It varies by an eighth, or hosts would keep in step. */
static u32 cm_spread_gap_ns(const struct cm_spread *spread, const struct cm_peer *peer)
{
	u32 rtt = cm_peer_rtt(peer)->mean, span = CM_SPREAD_MAX, gap;
	unsigned int reqs = rtt ? CM_SPREAD_REQS_NEAR : CM_SPREAD_REQS_UNKNOWN;

	if (rtt >= CM_SPREAD_NEAR) {
		span = min(rtt / CM_SPREAD_PARTS_OF_RTT, span);
		reqs = CM_SPREAD_REQS;
	}
	gap = span * NSEC_PER_USEC / max(spread->most_waiting, reqs);
	return gap - gap / 8 + gap / 4 * get_random_u8() / U8_MAX;
}

/* Whether a REQ that joined the list now would wait for a gap that is meant for a distant peer. */
static bool cm_spread_is_slow(struct cm_spread *spread, u64 now)
{
	const struct cm_repair_entry *first;

	first = list_first_entry_or_null(&spread->waiting, struct cm_repair_entry, link);
	if (first)
		return !cm_spread_is_near(cm_peer_rtt(first->peer));
	return spread->next_ns > (now + CM_SPREAD_NEAR_GAP_MAX) * NSEC_PER_USEC;
}

void cm_spread_unlist(struct cm_repair_entry *req)
{
	struct cm_spread *spread = &req->peer->key.port->spread;

	lockdep_assert_held(&cm_spread_repair(spread)->lock);
	list_del(&req->link);
	WRITE_ONCE(req->place, CM_ENTRY_UNLISTED);
	if (!--spread->waiting_count)
		spread->most_waiting = 0;
}

/* Takes the first REQ off the list if its time has come. Otherwise sets the timer for that. */
static struct cm_repair_entry *cm_spread_take(struct cm_spread *spread, u64 now_ns)
{
	u64 answered_sent = cm_spread_repair(spread)->answered_sent;
	bool proved_near = now_ns < (answered_sent + CM_SPREAD_NEAR) * NSEC_PER_USEC;
	struct cm_repair_entry *req;

	lockdep_assert_held(&cm_spread_repair(spread)->lock);
	req = list_first_entry_or_null(&spread->waiting, struct cm_repair_entry, link);
	if (!req)
		return NULL;
	if (!proved_near && now_ns < spread->next_ns) {
		hrtimer_start(&spread->timer, max(spread->next_ns, now_ns + CM_SPREAD_TICK_NS),
			      HRTIMER_MODE_ABS);
		return NULL;
	}
	if (!proved_near)
		spread->next_ns += cm_spread_gap_ns(spread, req->peer);
	cm_spread_unlist(req);
	return req;
}

/* Sends the REQs itself, since a work item for each would add a fifth to a burst's cost. */
static void cm_spread_work(struct work_struct *work)
{
	struct cm_spread *spread = container_of(work, struct cm_spread, work);
	struct cm_repair *repair = cm_spread_repair(spread);
	unsigned int left = CM_SPREAD_BATCH;
	const struct cm_repair_ops *ops;
	struct cm_repair_entry *req;
	struct cm_conn *conn;

	while (left--) {
		spin_lock_irq(&repair->lock);
		req = cm_spread_take(spread, ktime_get_ns());
		if (!req) {
			spin_unlock_irq(&repair->lock);
			return;
		}
		ops = req->ops;
		conn = ops->hold(req);
		spin_unlock_irq(&repair->lock);
		ops->serve(conn);
	}
	queue_work(cm_timer_wq, work);
}

static enum hrtimer_restart cm_spread_timer(struct hrtimer *timer)
{
	queue_work(cm_timer_wq, &container_of(timer, struct cm_spread, timer)->work);
	return HRTIMER_NORESTART;
}

/* Whether the REQ may go. If not, it will be woken when it may, and must not ask again. */
bool cm_spread_admit(struct cm_repair_entry *req, u64 now)
{
	struct cm_spread *spread = &req->peer->key.port->spread;
	struct cm_repair *repair = cm_spread_repair(spread);
	/* While answers come, the round trip may be long only because of the burst itself. */
	bool quiet = now >= repair->answered_at + CM_SPREAD_NEAR;

	lockdep_assert_held(&repair->lock);
	if (!quiet && !spread->waiting_count)
		return true;
	/* An answer may just have shown the peer to be near, while earlier REQs to it still wait. */
	if ((quiet && cm_spread_is_near(cm_peer_rtt(req->peer)) && cm_spread_is_slow(spread, now)) ||
	    !cm_param(max_window))
		return true;
	if (!spread->waiting_count && spread->next_ns <= now * NSEC_PER_USEC) {
		spread->next_ns = now * NSEC_PER_USEC + cm_spread_gap_ns(spread, req->peer);
		return true;
	}

	if (!spread->waiting_count)
		hrtimer_start(&spread->timer, spread->next_ns, HRTIMER_MODE_ABS);
	list_add_tail(&req->link, &spread->waiting);
	WRITE_ONCE(req->place, CM_ENTRY_SPREAD);
	spread->waiting_count++;
	spread->most_waiting = max(spread->most_waiting, spread->waiting_count);
	return false;
}

void cm_spread_init(struct cm_spread *spread)
{
	INIT_LIST_HEAD(&spread->waiting);
	INIT_WORK(&spread->work, cm_spread_work);
	hrtimer_setup(&spread->timer, cm_spread_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
}

/* Every REQ has ended. */
void cm_spread_exit(struct cm_spread *spread)
{
	hrtimer_cancel(&spread->timer);
	cancel_work_sync(&spread->work);
}
