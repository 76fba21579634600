/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A queue of objects that all expire after the same time, oldest first. */
#ifndef CM_AGING_H
#define CM_AGING_H

#include <linux/list.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

struct cm_aged {
	struct list_head link;
	unsigned long expires;
};

struct cm_aging {
	spinlock_t lock;	/* covers the next three */
	struct list_head queue;
	unsigned int count;
	bool closed;
	unsigned long lifetime;
	/* Takes back what was added. Runs without the queue's lock. */
	void (*expire)(struct cm_aged *aged);
	struct delayed_work work;
};

void cm_aging_init(struct cm_aging *aging, unsigned long lifetime,
		   void (*expire)(struct cm_aged *aged));
bool cm_aging_add(struct cm_aging *aging, struct cm_aged *aged);
struct cm_aged *cm_aging_take_oldest(struct cm_aging *aging);
bool cm_aging_expire_oldest(struct cm_aging *aging);
void cm_aging_flush(struct cm_aging *aging);
void cm_aging_close(struct cm_aging *aging);

static inline unsigned int cm_aging_count(const struct cm_aging *aging)
{
	return READ_ONCE(aging->count);
}

#endif /* CM_AGING_H */
