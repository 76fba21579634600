// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The queue of a peer's REQs that wait for the pace of pace.c or the quota of quota.c.
 *
 * They leave in order, so only the first asks whether it may go. Each of the others
 * sleeps until it comes to the front, so a REQ costs the same however long the queue is.
 */
#include "peer/peer.h"

void cm_paced_wake_first(struct cm_peer *peer)
{
	struct cm_repair_entry *first;

	lockdep_assert_held(&peer->key.port->repair.lock);
	first = list_first_entry_or_null(&peer->paced, struct cm_repair_entry, link);
	if (first)
		first->ops->wake(first);
}

/* For a REQ that has just asked, and so knows when to ask again. */
void cm_paced_add(struct cm_repair_entry *req)
{
	lockdep_assert_held(&req->peer->key.port->repair.lock);
	list_add_tail(&req->link, &req->peer->paced);
	WRITE_ONCE(req->place, CM_ENTRY_PACED);
}

/* For a REQ that has slept in the port's window, and has not asked yet. */
void cm_paced_add_asleep(struct cm_repair_entry *req)
{
	cm_paced_add(req);
	if (list_is_singular(&req->peer->paced))
		req->ops->wake(req);
}

void cm_paced_remove(struct cm_repair_entry *req)
{
	bool first = list_is_first(&req->link, &req->peer->paced);

	lockdep_assert_held(&req->peer->key.port->repair.lock);
	list_del(&req->link);
	WRITE_ONCE(req->place, CM_ENTRY_UNLISTED);
	if (first)
		cm_paced_wake_first(req->peer);
	if (list_empty(&req->peer->paced))
		req->peer->paced_credit = 0;
}
