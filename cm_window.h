/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* REQs to one service on one peer share a window. */
#ifndef CM_WINDOW_H
#define CM_WINDOW_H

#include "cm_peer.h"

enum cm_ticket_state {
	CM_TICKET_NONE,
	CM_TICKET_WAITING,
	CM_TICKET_CREDIT,	/* may be sent, and fills a place in the window */
	CM_TICKET_SPENT,	/* was sent, and has given its place back */
};

/* One REQ's standing, under the peer's lock. */
struct cm_ticket {
	struct cm_window *window;
	struct list_head link;
	enum cm_ticket_state state;
	u64 queued_at;
	u64 patience;		/* how much silence it would have sat through, if sent */
	void (*granted)(struct cm_ticket *ticket);
};

enum cm_window_news { CM_WINDOW_ANSWER, CM_WINDOW_SILENCE, CM_WINDOW_CANCEL };

/* All run under the lock of the ticket's connection. */
int cm_window_join(struct cm_ticket *ticket, struct cm_peer *peer, __be64 service_id, u64 now);
u64 cm_window_deadline(struct cm_ticket *ticket);
void cm_window_report(struct cm_ticket *ticket, enum cm_window_news news, u64 now);
void cm_window_leave(struct cm_ticket *ticket, enum cm_window_news news, u64 now);

static inline enum cm_ticket_state cm_ticket_state(const struct cm_ticket *ticket)
{
	return READ_ONCE(ticket->state);
}

#endif /* CM_WINDOW_H */
