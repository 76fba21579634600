// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Limits how many of a port's messages use up their retries at one time, on kernels where stock
 * limits how many are unanswered.
 *
 * There stock sends the rest of a burst only as answers come, so it neither repeats those nor
 * gives them up meanwhile. We send each DREQ at once. If a slow link then takes long over them,
 * they would all be repeated in each interval, and the last would time out. So only the oldest
 * have regular copies, in as many places as stock has. A REQ that has been let go ahead of
 * the quota waits in the same way, for a place in quota.c.
 *
 * A message to a peer that stays silent goes on without a place, so that a dead peer keeps no
 * other waiting for long.
 */
#include "peer/peer.h"

#define CM_RETRY_PARTS 256

static struct cm_repair *cm_retries_repair(const struct cm_repair_entry *entry)
{
	return &entry->peer->key.port->repair;
}

/* The message has no regular copies while it is on the list @waiting. */
void cm_retries_wait(struct cm_repair_entry *entry, struct list_head *waiting)
{
	lockdep_assert_held(&cm_retries_repair(entry)->lock);
	list_add_tail(&entry->place_link, waiting);
	entry->retry = CM_RETRY_WAITING;
}

/* Ends the wait of the oldest message on that list and returns it, or NULL. */
struct cm_repair_entry *cm_retries_release(struct list_head *waiting)
{
	struct cm_repair_entry *entry;

	entry = list_first_entry_or_null(waiting, struct cm_repair_entry, place_link);
	if (!entry)
		return NULL;
	if (entry->retry == CM_RETRY_OVERDUE)
		entry->ops->wake(entry);
	list_del(&entry->place_link);
	entry->retry = CM_RETRY_FREE;
	return entry;
}

/* The DREQ has been sent for the first time. */
void cm_retries_join(struct cm_repair_entry *dreq)
{
	struct cm_places *retries = &cm_retries_repair(dreq)->retries;

	lockdep_assert_held(&cm_retries_repair(dreq)->lock);
	if (retries->taken < CM_STOCK_WINDOW) {
		retries->taken++;
		dreq->retry = CM_RETRY_PLACED;
	} else {
		cm_retries_wait(dreq, &retries->sent);
	}
}

/* The message has ended, or for another reason needs no place. */
void cm_retries_leave(struct cm_repair_entry *entry)
{
	struct cm_places *retries = &cm_retries_repair(entry)->retries;
	struct cm_repair_entry *next;

	lockdep_assert_held(&cm_retries_repair(entry)->lock);
	if (entry->retry == CM_RETRY_PLACED) {
		next = cm_retries_release(&retries->sent);
		if (next)
			next->retry = CM_RETRY_PLACED;
		else
			retries->taken--;
	} else if (entry->retry != CM_RETRY_FREE) {
		list_del(&entry->place_link);
	}
	entry->retry = CM_RETRY_FREE;
}

/* Whether a regular copy may go. If not, the message is woken when it gets a place. */
bool cm_retries_admit(struct cm_repair_entry *entry, u64 now)
{
	struct cm_repair *repair = cm_retries_repair(entry);
	bool admitted;

	spin_lock(&repair->lock);
	if (now >= max(entry->peer->answered_at, entry->first_sent) + CM_LONG_SILENCE)
		cm_retries_leave(entry);
	admitted = entry->retry == CM_RETRY_FREE || entry->retry == CM_RETRY_PLACED;
	if (!admitted)
		entry->retry = CM_RETRY_OVERDUE;
	spin_unlock(&repair->lock);
	return admitted;
}

/*
 * Stock sends a REQ that has timed out to the back of the line. So the more REQs a port has, the
 * longer each lasts, which an overloaded server may need. For a peer that is answering, a
 * regular copy therefore uses up only that part of a retry which the places are of the REQs.
 */
bool cm_retries_copy_is_free(struct cm_repair_entry *req, u64 now)
{
	const struct cm_window *window = &req->peer->key.port->window;
	struct cm_repair *repair = cm_retries_repair(req);
	bool is_free = false;
	unsigned int reqs;

	spin_lock(&repair->lock);
	reqs = window->unanswered + window->waiting_count;
	if (req->quota != CM_QUOTA_NONE && reqs > CM_STOCK_WINDOW && req->peer->answered_at &&
	    now < req->peer->answered_at + CM_LONG_SILENCE) {
		req->retry_used += DIV_ROUND_UP(CM_RETRY_PARTS * CM_STOCK_WINDOW, reqs);
		is_free = req->retry_used < CM_RETRY_PARTS;
		req->retry_used %= CM_RETRY_PARTS;
	}
	spin_unlock(&repair->lock);
	return is_free;
}

/* Stock holds no place for an ID that has been destroyed. */
void cm_retries_linger(struct cm_repair_entry *dreq)
{
	struct cm_repair *repair = cm_retries_repair(dreq);

	spin_lock(&repair->lock);
	cm_retries_leave(dreq);
	dreq->needs_place = false;
	spin_unlock(&repair->lock);
}
