// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Limits a port's unanswered REQs, on kernels where stock does.
 *
 * There stock takes a burst of any size through slow servers, short backlogs or a distant,
 * short queue, since a REQ's time starts only when it is sent. Sent at once, the end of the
 * burst would be dropped, or time out. So a port has as many places as stock has. The
 * oldest REQ gets the next, as on stock: in any other order some peer falls behind, and at the
 * end has more places at once than its backlog holds.
 *
 * A backlog gives no warning before it drops requests, so prompt answers earn nothing while
 * the places move. But a dead or slow peer must not hold up the others. So a peer's only
 * REQ needs no place, and while the places stand still it earns more with answers that are about
 * as quick as its quickest, which show that no queue is building up.
 *
 * A REQ also goes if slower peers keep the places, or if a silent one may be waiting for the
 * whole burst. Those are guesses, so it still waits for a place before it uses up any retry;
 * see retries.c.
 */
#include "diag/params.h"
#include "peer/peer.h"

#define CM_ANSWERS_PER_EXTRA	2
/* REQs that a peer may have while slower ones keep the places. */
#define CM_QUOTA_BYPASS		16
/* An answer is about as quick as another if it is later by no more than this part. */
#define CM_QUOTA_TOLERANCE	8

static struct cm_places *cm_quota_places(const struct cm_peer *peer)
{
	lockdep_assert_held(&peer->key.port->repair.lock);
	return &peer->key.port->repair.quota;
}

static unsigned int cm_quota_placed(const struct cm_quota *quota)
{
	return quota->used - quota->extra;
}

#define cm_quota_req_of(rb) rb_entry_safe(rb, struct cm_repair_entry, place_node)

static bool cm_quota_req_is_older(struct rb_node *a, const struct rb_node *b)
{
	return cm_quota_req_of(a)->asked_at < cm_quota_req_of(b)->asked_at;
}

static void cm_quota_start_waiting(struct cm_repair_entry *req)
{
	req->quota = CM_QUOTA_WAITING;
	rb_add_cached(&req->place_node, &cm_quota_places(req->peer)->unsent, cm_quota_req_is_older);
}

static void cm_quota_stop_waiting(struct cm_repair_entry *req)
{
	if (req->quota == CM_QUOTA_WAITING) {
		rb_erase_cached(&req->place_node, &cm_quota_places(req->peer)->unsent);
		req->quota = CM_QUOTA_NONE;
	}
}

/* The oldest REQ stays in line until it asks, so that no newer one takes the place meanwhile. */
static void cm_quota_offer_place(struct cm_places *places)
{
	struct cm_repair_entry *oldest = cm_quota_req_of(rb_first_cached(&places->unsent));

	if (oldest && (places->taken < CM_STOCK_WINDOW || places->passes))
		oldest->ops->wake(oldest);
}

/*
 * The peer's next REQ has yet to wake up and ask. If several places were free, other
 * peers' newer REQs would take them meanwhile, so it joins the line at once.
 */
static void cm_quota_line_up_next(struct cm_repair_entry *req)
{
	if (req->place == CM_ENTRY_PACED && !list_is_last(&req->link, &req->peer->paced) &&
	    !RB_EMPTY_ROOT(&cm_quota_places(req->peer)->unsent.rb_root))
		cm_quota_start_waiting(list_next_entry(req, link));
}

/* The REQ must wait for its peer's pace, and keeps no place from others meanwhile. */
void cm_quota_step_aside(struct cm_repair_entry *req)
{
	if (req->quota == CM_QUOTA_WAITING) {
		cm_quota_stop_waiting(req);
		cm_quota_offer_place(cm_quota_places(req->peer));
	}
}

static bool cm_quota_is_next(const struct cm_repair_entry *req)
{
	const struct cm_places *places = cm_quota_places(req->peer);
	const struct cm_repair_entry *oldest = cm_quota_req_of(rb_first_cached(&places->unsent));

	return !oldest || req->asked_at <= oldest->asked_at;
}

/* A peer's only REQ would go anyway, so it takes a free place out of turn. */
static bool cm_quota_has_place_for(const struct cm_repair_entry *req)
{
	return cm_quota_places(req->peer)->taken < CM_STOCK_WINDOW &&
	       (cm_quota_is_next(req) || !req->peer->quota.used);
}

/*
 * A lost REQ keeps its place until a regular copy gets through, and ours come up to a quarter
 * later than stock's. Where that is what limits a burst, as many more REQs make up for it.
 */
static unsigned int cm_quota_extras(const struct cm_quota *quota)
{
	unsigned int for_loss = quota->stalls ? DIV_ROUND_UP(cm_quota_placed(quota), 4) : 0;

	return for_loss + quota->quick_answers / CM_ANSWERS_PER_EXTRA;
}

/* If the places have stood still for a whole round trip of this peer, slower ones have them. */
static bool cm_quota_may_bypass(const struct cm_peer *peer)
{
	return peer->answered_sent > cm_quota_places(peer)->moved_at &&
	       peer->quota.used < CM_QUOTA_BYPASS;
}

static void cm_quota_take_place(struct cm_repair_entry *req, u64 now)
{
	struct cm_places *places = cm_quota_places(req->peer);

	req->quota = CM_QUOTA_PLACED;
	places->taken++;
	places->moved_at = now;
}

/* A REQ that has been sent comes before all that have not, so it takes a place that is free. */
static void cm_quota_go_ahead(struct cm_repair_entry *req, u64 now)
{
	struct cm_places *places = cm_quota_places(req->peer);

	if (places->taken < CM_STOCK_WINDOW) {
		cm_quota_take_place(req, now);
		return;
	}
	req->quota = CM_QUOTA_EXTRA;
	req->peer->quota.extra++;
	req->needs_place = true;
	cm_retries_wait(req, &places->sent);
}

/* Whether the first of a peer's REQs that wait may go, and is counted. If not, it will be woken. */
bool cm_quota_admit(struct cm_repair_entry *req, u64 now)
{
	struct cm_places *places = cm_quota_places(req->peer);
	struct cm_quota *quota = &req->peer->quota;

	cm_quota_stop_waiting(req);
	if (!cm_port_window_is_on()) {
		/* Some may still wait, from before it was turned off. */
		cm_quota_offer_place(places);
		return true;
	}
	if (cm_quota_has_place_for(req)) {
		cm_quota_take_place(req, now);
	} else if (!quota->used || quota->extra < cm_quota_extras(quota)) {
		req->quota = CM_QUOTA_EXTRA;
		quota->extra++;
	} else if (quota->lifted || cm_quota_may_bypass(req->peer)) {
		quota->ran_out = true;
		cm_quota_go_ahead(req, now);
	} else if (places->passes && cm_quota_is_next(req)) {
		places->passes--;
		cm_quota_go_ahead(req, now);
	} else {
		quota->ran_out = true;
		cm_quota_start_waiting(req);
		return false;
	}
	quota->used++;
	cm_quota_line_up_next(req);
	cm_quota_offer_place(places);
	return true;
}

/*
 * The REQ has had a regular copy, after a wait of @interval. Stock would now have given its place
 * to the next in line, which a server that waits for more requests relies on. So if its peer has
 * stopped answering REQs, the oldest that waits gets a pass.
 */
void cm_quota_timed_out(struct cm_repair_entry *req, u64 interval, u64 now)
{
	struct cm_repair *repair = &req->peer->key.port->repair;

	spin_lock(&repair->lock);
	if (req->quota == CM_QUOTA_PLACED && repair->quota.taken == CM_STOCK_WINDOW &&
	    now >= req->peer->req_answered_at + interval / 2) {
		repair->quota.passes = min(repair->quota.passes + 1, CM_STOCK_WINDOW);
		cm_quota_offer_place(&repair->quota);
	}
	spin_unlock(&repair->lock);
}

/*
 * The REQ has used half its retries. A peer that has answered no REQ in that time is dead, or
 * waits for the whole burst. Stock's REQs would last through all the passes that this takes, but
 * ours would not, so the rest go now.
 */
void cm_quota_half_spent(struct cm_repair_entry *req)
{
	struct cm_peer *peer = req->peer;

	spin_lock(&peer->key.port->repair.lock);
	if (req->quota && !req->acknowledged && peer->quota.ran_out &&
	    peer->req_answered_at < req->first_sent) {
		peer->quota.lifted = true;
		cm_paced_wake_first(peer);
	}
	spin_unlock(&peer->key.port->repair.lock);
}

/*
 * More than its share would overflow a backlog that stock's share fits into. So a peer earns
 * extras only if others keep the places, which would stall stock.
 */
static void cm_quota_note_answer(struct cm_repair_entry *req, u64 now)
{
	struct cm_repair *repair = &req->peer->key.port->repair;
	struct cm_quota *quota = &req->peer->quota;
	u64 took = now - req->first_sent;

	quota->lifted = false;
	if (req->regular_copies && req->peer->evidence.answered_first_sent > req->first_sent)
		quota->stalls = true;
	quota->quickest = min_not_zero(quota->quickest, took);
	if (cm_budget_is_lossy(&repair->budget, now))
		quota->quick_answers = 0;
	else if (!list_empty(&req->peer->paced) &&
		 took <= quota->quickest + quota->quickest / CM_QUOTA_TOLERANCE &&
		 repair->quota.moved_at < req->first_sent)
		quota->quick_answers++;
}

static void cm_quota_free_place(struct cm_places *places, u64 now)
{
	struct cm_repair_entry *next = cm_retries_release(&places->sent);

	places->moved_at = now;
	if (next) {
		next->quota = CM_QUOTA_PLACED;
		next->peer->quota.extra--;
	} else {
		places->taken--;
		places->passes = 0;
	}
}

/* The REQ has ended, or has had an MRA that would free its place in stock's window too. */
void cm_quota_leave(struct cm_repair_entry *req, bool answered, u64 now)
{
	struct cm_places *places = cm_quota_places(req->peer);
	struct cm_quota *quota = &req->peer->quota;
	bool wanted = !list_empty(&req->peer->paced);

	cm_quota_stop_waiting(req);
	if (req->needs_place)
		cm_retries_leave(req);
	if (req->quota == CM_QUOTA_PLACED)
		cm_quota_free_place(places, now);
	quota->extra -= req->quota == CM_QUOTA_EXTRA;
	quota->used -= req->quota != CM_QUOTA_NONE;
	req->quota = CM_QUOTA_NONE;
	if (answered && quota->ran_out)
		cm_quota_note_answer(req, now);
	if (!wanted && quota->used < CM_STOCK_WINDOW)
		*quota = (struct cm_quota) { .used = quota->used, .extra = quota->extra };
	/* Otherwise this peer's next REQ will be its only one, and takes the place. */
	if (!wanted || quota->used)
		cm_quota_offer_place(places);
}
