// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes a host's quiet ports take turns with their REQs.
 *
 * A host's ports often lead to the same link or server. Together they can send faster than
 * stock does, and so overflow a short queue or backlog that stock's burst fits through. A quiet
 * port would not repair that before the regular copy, so a few milliseconds now save seconds.
 *
 * A port never waits for itself, so this does nothing on a host that uses one. The turns get
 * shorter as more REQs wait, so that all have had theirs within CM_TURNS_SPAN_NS.
 */
#include "diag/params.h"
#include "peer/peer.h"

#define CM_TURNS_SPAN_NS (96 * NSEC_PER_MSEC)

static struct {
	/* Inside a port's repair lock. */
	spinlock_t lock;
	unsigned int waiting;		/* REQs, on all ports */
	u64 next_ns;			/* when the latest turn that was booked ends */
	u64 deadline_ns;		/* no turn is later */
	const struct cm_port *latest;	/* which booked it; only ever compared */
} cm_turns = { .lock = __SPIN_LOCK_UNLOCKED(cm_turns.lock) };

/* Sets @req->needs_turn if its port is quiet. */
void cm_turns_join(struct cm_repair_entry *req, u64 now)
{
	struct cm_repair *repair = &req->peer->key.port->repair;

	lockdep_assert_held(&repair->lock);
	if (!cm_param(port_turn_us) || !cm_budget_is_quiet(&repair->budget, now, now))
		return;
	req->needs_turn = true;
	spin_lock(&cm_turns.lock);
	if (!cm_turns.waiting++)
		cm_turns.deadline_ns = now * NSEC_PER_USEC + CM_TURNS_SPAN_NS;
	spin_unlock(&cm_turns.lock);
}

/* When the REQ may go. A port books one turn at a time, so they go round the ports. */
u64 cm_turns_book(const struct cm_repair_entry *req, u64 now_ns)
{
	const struct cm_port *port = req->peer->key.port;
	u64 turn, share;

	lockdep_assert_held(&port->repair.lock);
	spin_lock(&cm_turns.lock);
	turn = cm_turns.latest == port ? now_ns : max(now_ns, cm_turns.next_ns);
	share = div_u64(cm_turns.deadline_ns - min(cm_turns.deadline_ns, turn), cm_turns.waiting);
	cm_turns.next_ns = turn + min(share, (u64)cm_param(port_turn_us) * NSEC_PER_USEC);
	cm_turns.latest = port;
	spin_unlock(&cm_turns.lock);
	return turn;
}

/* The REQ is about to be sent, or has ended. */
void cm_turns_leave(struct cm_repair_entry *req)
{
	lockdep_assert_held(&req->peer->key.port->repair.lock);
	if (!req->needs_turn)
		return;
	req->needs_turn = false;
	spin_lock(&cm_turns.lock);
	cm_turns.waiting--;
	spin_unlock(&cm_turns.lock);
}
