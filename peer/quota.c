// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Limits the unanswered REQs to one peer, on kernels where stock limits those of a port.
 *
 * There stock takes a burst of any size through a slow server, a short backlog or a distant,
 * short queue, since a REQ's time starts only when it is sent. Sent at once, the end of the
 * burst would be dropped, or time out. So a peer starts with the quota that stock has.
 *
 * An answer that is about as quick as the quickest shows that no queue is building up, and
 * adds to the quota, as in TCP Vegas. Loss takes it back to the start. A peer that says
 * nothing may be waiting for the whole burst, so silence lifts the quota.
 */
#include "diag/params.h"
#include "peer/peer.h"

#define CM_QUOTA_START		128
#define CM_ANSWERS_PER_PLACE	2
/* An answer is about as quick as another if it is later by no more than this part. */
#define CM_QUOTA_TOLERANCE	8
/* These are in microseconds. A peer that has begun to answer is known to need no more REQs. */
#define CM_QUOTA_FIRST_SILENCE	1000000
#define CM_QUOTA_LATER_SILENCE	5000000

/* Returns 0 if the REQ may go, and is counted. Otherwise says when silence will let it. */
u64 cm_quota_admit(struct cm_repair_entry *req, u64 now)
{
	struct cm_quota *quota = &req->peer->quota;

	lockdep_assert_held(&req->peer->key.port->repair.lock);
	if (!cm_param(port_window) || !cm_param(max_window))
		return 0;
	if (quota->used >= CM_QUOTA_START + quota->quick_answers / CM_ANSWERS_PER_PLACE) {
		if (!quota->lifted_at)
			quota->lifted_at = now + CM_QUOTA_FIRST_SILENCE;
		if (now < quota->lifted_at)
			return quota->lifted_at;
	}
	quota->used++;
	req->in_quota = true;
	return 0;
}

/* The REQ has ended, or has had an MRA, which frees its place in stock's window too. */
void cm_quota_leave(struct cm_repair_entry *req, bool answered, u64 now)
{
	struct cm_repair *repair = &req->peer->key.port->repair;
	struct cm_quota *quota = &req->peer->quota;
	u64 took = now - req->first_sent;
	bool wanted = !list_empty(&req->peer->paced);

	lockdep_assert_held(&repair->lock);
	quota->used -= req->in_quota;
	req->in_quota = false;
	if (!wanted && quota->used < CM_QUOTA_START)
		*quota = (struct cm_quota) { .used = quota->used };
	if (!answered || !quota->lifted_at)
		return;

	quota->lifted_at = now + CM_QUOTA_LATER_SILENCE;
	quota->quickest = min_not_zero(quota->quickest, took);
	if (cm_budget_is_lossy(&repair->budget, now))
		quota->quick_answers = 0;
	else if (wanted && took <= quota->quickest + quota->quickest / CM_QUOTA_TOLERANCE)
		quota->quick_answers++;
}
