// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Peers, cached address handles and timewait records all expire a fixed time after
 * they were added. A list in that order needs only one timer, for its head.
 */
#include <linux/sched.h>

#include "base/aging.h"
#include "base/work.h"

/* Objects expire in batches, so up to this much late. */
#define CM_AGING_TICK (HZ / 2)

static void cm_aging_arm(struct cm_aging *aging)
{
	struct cm_aged *oldest = list_first_entry_or_null(&aging->queue, struct cm_aged, link);

	lockdep_assert_held(&aging->lock);
	if (oldest && !aging->closed)
		queue_delayed_work(cm_chore_wq, &aging->work,
				   max_t(long, oldest->expires - jiffies, CM_AGING_TICK));
}

static struct cm_aged *cm_aging_take_by(struct cm_aging *aging, unsigned long time)
{
	struct cm_aged *oldest;
	unsigned long flags;

	spin_lock_irqsave(&aging->lock, flags);
	oldest = list_first_entry_or_null(&aging->queue, struct cm_aged, link);
	if (!oldest || time_after(oldest->expires, time)) {
		cm_aging_arm(aging);
		spin_unlock_irqrestore(&aging->lock, flags);
		return NULL;
	}
	list_del(&oldest->link);
	WRITE_ONCE(aging->count, aging->count - 1);
	spin_unlock_irqrestore(&aging->lock, flags);
	return oldest;
}

static bool cm_aging_expire_by(struct cm_aging *aging, unsigned long time)
{
	struct cm_aged *oldest = cm_aging_take_by(aging, time);

	if (oldest)
		aging->expire(oldest);
	return oldest;
}

static void cm_aging_work(struct work_struct *work)
{
	struct cm_aging *aging = container_of(work, struct cm_aging, work.work);

	while (cm_aging_expire_by(aging, jiffies))
		cond_resched();
}

void cm_aging_init(struct cm_aging *aging, unsigned long lifetime,
		   void (*expire)(struct cm_aged *aged))
{
	spin_lock_init(&aging->lock);
	INIT_LIST_HEAD(&aging->queue);
	INIT_DELAYED_WORK(&aging->work, cm_aging_work);
	aging->lifetime = lifetime;
	aging->expire = expire;
}

/* False, with @aged still the caller's, once the queue is closed. */
bool cm_aging_add(struct cm_aging *aging, struct cm_aged *aged)
{
	unsigned long flags;
	bool open;

	spin_lock_irqsave(&aging->lock, flags);
	open = !aging->closed;
	if (open) {
		aged->expires = jiffies + aging->lifetime;
		list_add_tail(&aged->link, &aging->queue);
		WRITE_ONCE(aging->count, aging->count + 1);
		if (aging->count == 1)
			cm_aging_arm(aging);
	}
	spin_unlock_irqrestore(&aging->lock, flags);
	return open;
}

/* The caller disposes of it, instead of the queue's callback. NULL if the queue is empty. */
struct cm_aged *cm_aging_take_oldest(struct cm_aging *aging)
{
	return cm_aging_take_by(aging, jiffies + MAX_JIFFY_OFFSET);
}

/* Ahead of its time. False if the queue is empty. */
bool cm_aging_expire_oldest(struct cm_aging *aging)
{
	return cm_aging_expire_by(aging, jiffies + MAX_JIFFY_OFFSET);
}

void cm_aging_flush(struct cm_aging *aging)
{
	unsigned int count = cm_aging_count(aging);

	while (count-- && cm_aging_expire_oldest(aging))
		cond_resched();
}

/* Expire everything, now and for good. */
void cm_aging_close(struct cm_aging *aging)
{
	spin_lock_irq(&aging->lock);
	aging->closed = true;
	spin_unlock_irq(&aging->lock);
	cancel_delayed_work_sync(&aging->work);
	cm_aging_flush(aging);
}
