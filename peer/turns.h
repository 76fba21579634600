/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The turns that a host's ports take with their first REQs. */
#ifndef CM_TURNS_H
#define CM_TURNS_H

#include <linux/atomic.h>

struct cm_port;

/* One for each port. */
struct cm_turns {
	atomic_t left;			/* of the REQs that take one */
	bool overslept;			/* a caller has, so no more are held */
	u64 held_until;			/* for the latest; under the lock of the port's repair */
	unsigned long idle_at;		/* in jiffies: when the pause since its last REQ counts */
};

void cm_turns_init(struct cm_turns *turns);
void cm_turns_wait(struct cm_port *port);

#endif /* CM_TURNS_H */
