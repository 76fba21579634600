/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Where a port's messages wait when requests come faster than they can be taken in. */
#ifndef CM_INBOX_H
#define CM_INBOX_H

#include <linux/spinlock.h>
#include <linux/workqueue.h>

struct cm_rx;

struct cm_inbox {
	/* The port's receive handler, which never runs twice at once, has these two. */
	unsigned long tick;
	unsigned int requests;	/* during that jiffy */

	spinlock_t lock;	/* covers the next two; process context only */
	struct list_head queue;
	bool open;		/* until the last message in it has been dealt with */
	struct work_struct work;
};

void cm_inbox_init(struct cm_inbox *inbox);
bool cm_inbox_takes(struct cm_rx *rx);

#endif /* CM_INBOX_H */
