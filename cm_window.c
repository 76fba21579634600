// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A full backlog or receive ring looks exactly like loss, so the window grows
 * with answers and shrinks with silence. It exists only while it has REQs.
 *
 * A REQ gives its place back when it is answered or first overdue: a listener
 * may hold requests for as long as it likes without holding up the rest. But a
 * REQ once sent has its whole schedule before it, so a place that silence
 * freed goes only to a REQ that has not waited long. The others wait for an
 * answer, and if none comes they fail together, at their own deadlines.
 */
#include <linux/slab.h>

#include "cm_params.h"
#include "cm_window.h"

#define CM_WINDOW_MIN		4
#define CM_WINDOW_INITIAL	64
/* Answers that it takes to grow by one. */
#define CM_WINDOW_SCALE		4
/* "Not long" is this part of a REQ's patience. */
#define CM_WINDOW_FRESH		16

struct cm_window {
	struct rb_node node;
	struct cm_peer *peer;
	u64 service;
	u64 answered_at;
	struct list_head waiting;
	unsigned int scaled_size;
	unsigned int credits;	/* tickets in CM_TICKET_CREDIT */
	unsigned int sent;	/* those and the ones in CM_TICKET_SPENT */
};

#define cm_window_of(rb) rb_entry(rb, struct cm_window, node)

static int cm_window_compare(const void *service, const struct rb_node *node)
{
	u64 ours = *(const u64 *)service, theirs = cm_window_of(node)->service;

	return (ours > theirs) - (ours < theirs);
}

static bool cm_window_less(struct rb_node *a, const struct rb_node *b)
{
	return cm_window_of(a)->service < cm_window_of(b)->service;
}

static void cm_window_resize(struct cm_window *window, int change)
{
	unsigned int most = min_not_zero(cm_param(max_window), (unsigned int)U16_MAX);
	unsigned int size = max_t(int, window->scaled_size + change,
				  CM_WINDOW_MIN * CM_WINDOW_SCALE);

	window->scaled_size = min(size, most * CM_WINDOW_SCALE);
	window->peer->last_window = window->scaled_size / CM_WINDOW_SCALE;
}

static bool cm_window_has_room(const struct cm_window *window)
{
	return window->credits < window->scaled_size / CM_WINDOW_SCALE || !cm_param(max_window);
}

static void cm_window_credit(struct cm_ticket *ticket)
{
	WRITE_ONCE(ticket->state, CM_TICKET_CREDIT);
	ticket->window->credits++;
	ticket->window->sent++;
}

static u64 cm_ticket_silent_since(const struct cm_ticket *ticket)
{
	return max(ticket->queued_at, ticket->window->answered_at);
}

static bool cm_ticket_fresh(const struct cm_ticket *ticket, u64 now)
{
	return now <= cm_ticket_silent_since(ticket) + ticket->patience / CM_WINDOW_FRESH;
}

/* With @probe one REQ goes however long it has waited, since no other is asking. */
static void cm_window_refill(struct cm_window *window, u64 now, bool probe)
{
	struct cm_ticket *ticket;

	lockdep_assert_held(&window->peer->lock);
	while (!list_empty(&window->waiting) && cm_window_has_room(window)) {
		ticket = list_first_entry(&window->waiting, struct cm_ticket, link);
		if (!cm_ticket_fresh(ticket, now))
			ticket = list_last_entry(&window->waiting, struct cm_ticket, link);
		if (!cm_ticket_fresh(ticket, now) && !probe)
			return;
		probe = false;
		list_del(&ticket->link);
		cm_window_credit(ticket);
		ticket->granted(ticket);
	}
}

static struct cm_window *cm_window_get(struct cm_peer *peer, u64 service)
{
	struct rb_node *node = rb_find(&service, &peer->windows, cm_window_compare);
	struct cm_window *window;

	if (node)
		return cm_window_of(node);
	window = kzalloc(sizeof(*window), GFP_ATOMIC | __GFP_NOWARN);
	if (!window)
		return NULL;
	window->peer = peer;
	window->service = service;
	INIT_LIST_HEAD(&window->waiting);
	cm_window_resize(window, CM_WINDOW_INITIAL * CM_WINDOW_SCALE);
	rb_add(&window->node, &peer->windows, cm_window_less);
	return window;
}

/* 0 if the REQ may go now, -EBUSY if it must wait for granted(), or -ENOMEM. */
int cm_window_join(struct cm_ticket *ticket, struct cm_peer *peer, __be64 service_id, u64 now)
{
	int err = 0;

	spin_lock(&peer->lock);
	ticket->queued_at = now;
	ticket->window = cm_window_get(peer, be64_to_cpu(service_id));
	if (!ticket->window) {
		err = -ENOMEM;
	} else if (cm_window_has_room(ticket->window)) {
		cm_window_credit(ticket);
	} else {
		WRITE_ONCE(ticket->state, CM_TICKET_WAITING);
		list_add_tail(&ticket->link, &ticket->window->waiting);
		err = -EBUSY;
	}
	spin_unlock(&peer->lock);
	return err;
}

/* When a waiting REQ fails, unless the service answers another first. */
u64 cm_window_deadline(struct cm_ticket *ticket)
{
	struct cm_peer *peer = ticket->window->peer;
	u64 deadline;

	spin_lock(&peer->lock);
	deadline = cm_ticket_silent_since(ticket) + ticket->patience;
	spin_unlock(&peer->lock);
	return deadline;
}

static void cm_window_learn(struct cm_ticket *ticket, enum cm_window_news news, u64 now)
{
	struct cm_window *window = ticket->window;

	if (news == CM_WINDOW_ANSWER)
		window->answered_at = now;
	if (ticket->state != CM_TICKET_CREDIT)
		return;
	WRITE_ONCE(ticket->state, CM_TICKET_SPENT);
	window->credits--;
	if (news != CM_WINDOW_CANCEL)
		cm_window_resize(window, news == CM_WINDOW_ANSWER ? 1 : -CM_WINDOW_SCALE);
}

/* Of a REQ that was sent and is still pending. */
void cm_window_report(struct cm_ticket *ticket, enum cm_window_news news, u64 now)
{
	struct cm_window *window = ticket->window;

	if (!window)
		return;
	spin_lock(&window->peer->lock);
	cm_window_learn(ticket, news, now);
	cm_window_refill(window, now, false);
	spin_unlock(&window->peer->lock);
}

void cm_window_leave(struct cm_ticket *ticket, enum cm_window_news news, u64 now)
{
	struct cm_window *window = ticket->window;
	struct cm_peer *peer;

	if (!window)
		return;
	peer = window->peer;
	spin_lock(&peer->lock);
	cm_window_learn(ticket, news, now);
	if (ticket->state == CM_TICKET_WAITING)
		list_del(&ticket->link);
	else
		window->sent--;
	WRITE_ONCE(ticket->state, CM_TICKET_NONE);
	ticket->window = NULL;

	cm_window_refill(window, now, news == CM_WINDOW_CANCEL && !window->sent);
	if (!window->sent && list_empty(&window->waiting)) {
		rb_erase(&window->node, &peer->windows);
		kfree(window);
	}
	spin_unlock(&peer->lock);
}
