// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Limits the rate of a burst of REQs to one peer.
 *
 * A burst of REQs can overflow the peer's receive ring. So max_window of them go
 * at once, and as many again in each period. Each answer lets one more go. Time
 * alone moves the queue in paced.c, so a peer that is slow or silent can hold it up
 * only through the quota of quota.c.
 */
#include "diag/params.h"
#include "peer/peer.h"

#define CM_PACE_PERIOD_NS (4ULL * NSEC_PER_MSEC)
/* Answers come in batches, so they may put the clock back by this much. */
#define CM_PACE_AHEAD_NS (8 * CM_PACE_PERIOD_NS)
/* Of those that answers have let go, this many windows may be waiting to be sent. */
#define CM_PACE_CREDIT_MAX 2U
/* In microseconds. Nothing wakes a REQ when the quota is turned off, so it also asks again. */
#define CM_PACE_QUOTA_RECHECK 10000000

/* The time that one REQ uses up. */
static u64 cm_pace_gap_ns(void)
{
	unsigned int window = cm_param(max_window);

	return window ? div_u64(CM_PACE_PERIOD_NS, window) : 0;
}

static u64 cm_pace_next_turn(struct cm_repair_entry *req, u64 now)
{
	u64 gap = cm_pace_gap_ns(), now_ns = now * NSEC_PER_USEC, when = 0;
	bool waiting = req->place == CM_ENTRY_PACED;
	struct cm_peer *peer = req->peer;

	/* A timer fires up to a period late, and those who wait for it must not lose that time. */
	if (list_empty(&peer->paced))
		peer->paced_until_ns = clamp(peer->paced_until_ns, now_ns, now_ns + CM_PACE_PERIOD_NS);
	else if (peer->paced_until_ns + CM_PACE_PERIOD_NS < now_ns)
		peer->paced_until_ns = now_ns - CM_PACE_PERIOD_NS;

	if (!list_empty(&peer->paced) && !(waiting && list_is_first(&req->link, &peer->paced))) {
		when = CM_NEVER;
	} else if (gap && !peer->paced_credit &&
		   peer->paced_until_ns + gap > now_ns + CM_PACE_PERIOD_NS) {
		when = div_u64(peer->paced_until_ns + gap - CM_PACE_PERIOD_NS, NSEC_PER_USEC) + 1;
		cm_quota_step_aside(req);
	} else if (!cm_quota_admit(req, now)) {
		when = now + CM_PACE_QUOTA_RECHECK;
	}

	if (!when && peer->paced_credit)
		peer->paced_credit--;
	else if (!when)
		peer->paced_until_ns += gap;
	if (waiting && !when)
		cm_paced_remove(req);
	else if (!waiting && when)
		cm_paced_add(req);
	return when;
}

/*
 * A REQ passes the port's window, its peer's pace and quota, and the port's gaps, in that
 * order. Returns 0 if it may go, or when to ask again. It is also woken when one of those
 * lets it go, and when it comes to the front of its peer's list.
 */
u64 cm_pace_admit(struct cm_repair_entry *req, u64 now)
{
	struct cm_port *port = req->peer->key.port;
	u64 when;

	spin_lock(&port->repair.lock);
	req->asked_at = req->asked_at ?: now;
	if (req->had_turn) {
		when = req->place == CM_ENTRY_SPREAD ? CM_NEVER : 0;
	} else {
		when = cm_window_admit(req, now) ? cm_pace_next_turn(req, now) : CM_NEVER;
		req->had_turn = !when;
		if (req->had_turn && !cm_spread_admit(req, now))
			when = CM_NEVER;
	}
	spin_unlock(&port->repair.lock);
	return when;
}

/*
 * Most servers send an MRA only for a duplicate. So one that an early copy has drawn frees no
 * place, or the peer would get more REQs than stock sends it. The first regular copy draws another.
 */
void cm_pace_acknowledged(struct cm_repair_entry *req, u64 now)
{
	bool drawn_early = req->copies && !req->regular_copies;

	spin_lock(&req->peer->key.port->repair.lock);
	if (req->quota && !(req->quota == CM_QUOTA_PLACED && drawn_early)) {
		cm_quota_leave(req, false, now);
		cm_paced_wake_first(req->peer);
	}
	spin_unlock(&req->peer->key.port->repair.lock);
}

/*
 * If time let REQs go on top of those that answers do, more and more would wait at a peer that
 * is busy with them, until its ring overflowed. So each answer also puts the clock back by two
 * gaps. A peer that answers at half the pace sets the pace itself, and none gets less than half.
 */
static void cm_pace_note_answer(struct cm_peer *peer, u64 now)
{
	u64 gap = cm_pace_gap_ns();

	if (list_empty(&peer->paced)) {
		peer->paced_until_ns -= min(peer->paced_until_ns, gap);
		return;
	}
	peer->paced_credit = min(peer->paced_credit + 1, CM_PACE_CREDIT_MAX * cm_param(max_window));
	peer->paced_until_ns = min(peer->paced_until_ns + 2 * gap,
				   now * NSEC_PER_USEC + CM_PACE_AHEAD_NS);
}

/* The REQ has ended, whether or not it was sent. */
void cm_pace_leave(struct cm_repair_entry *req, bool answered, u64 now)
{
	struct cm_peer *peer = req->peer;
	bool makes_room, was_paced;

	spin_lock(&peer->key.port->repair.lock);
	makes_room = answered || req->quota;
	was_paced = req->place == CM_ENTRY_PACED;
	if (answered)
		peer->req_answered_at = now;
	cm_window_leave(req, answered, now);
	if (was_paced)
		cm_paced_remove(req);
	else if (req->place == CM_ENTRY_SPREAD)
		cm_spread_unlist(req);
	else if (answered)
		cm_pace_note_answer(peer, now);
	/* The peer may have kept a place for a paced REQ, which another can now have. */
	if (req->quota || was_paced || peer->quota.ran_out)
		cm_quota_leave(req, answered, now);
	if (makes_room)
		cm_paced_wake_first(peer);
	spin_unlock(&peer->key.port->repair.lock);
}
