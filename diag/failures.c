// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeps the latest failures for `ibcm why`. A repeat takes the place of its like and
 * adds to its count, so that one client's storm does not push out all the others.
 */
#include <linux/jhash.h>

#include "diag/record.h"

static_assert(CM_FAILURES - 1 <= U8_MAX);

/* A lock for each slot, so that failing connections do not queue for one. */
static struct cm_failure_slot {
	spinlock_t lock;	/* inside a connection's */
	struct cm_record failure;
} cm_failures[CM_FAILURES];
/* Written under the slot's lock. Without that they only say where to look, or in what order. */
static u32 cm_failure_hashes[CM_FAILURES];
static unsigned long cm_failure_order[CM_FAILURES];
static atomic_t cm_failure_slots_taken;
static atomic64_t cm_failure_seq;

static bool cm_failure_repeats(const struct cm_record *failure, const struct cm_record *kept)
{
	return kept->count && !memcmp(&failure->key, &kept->key, sizeof(kept->key)) &&
	       !strcmp(failure->owner.name, kept->owner.name);
}

/* A request that gets no ID is refused afresh for each of its copies. */
static bool cm_failure_is_copy(const struct cm_record *failure, const struct cm_record *kept)
{
	return !failure->local_id && failure->remote_id == kept->remote_id &&
	       failure->remote_qpn == kept->remote_qpn;
}

static void cm_failure_store(unsigned int index, struct cm_record *failure, u32 hash)
{
	lockdep_assert_held(&cm_failures[index].lock);
	failure->seq = atomic64_inc_return(&cm_failure_seq);
	cm_failures[index].failure = *failure;
	WRITE_ONCE(cm_failure_hashes[index], hash);
	WRITE_ONCE(cm_failure_order[index], failure->seq);
}

/* Returns -ENOENT if the slot has another failure, and -EEXIST if it has this very attempt. */
static int cm_failure_merge(unsigned int index, struct cm_record *failure, u32 hash)
{
	struct cm_failure_slot *slot = &cm_failures[index];
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&slot->lock, flags);
	if (!cm_failure_repeats(failure, &slot->failure)) {
		err = -ENOENT;
	} else if (cm_failure_is_copy(failure, &slot->failure)) {
		err = -EEXIST;
	} else {
		failure->count += slot->failure.count;
		failure->first_date = slot->failure.first_date;
		cm_failure_store(index, failure, hash);
	}
	spin_unlock_irqrestore(&slot->lock, flags);
	return err;
}

/* Any context. Returns false if this attempt has been recorded already. */
bool cm_failure_record(struct cm_record *failure)
{
	u32 hash = jhash2((const u32 *)&failure->key, sizeof(failure->key) / sizeof(u32), 0);
	unsigned long flags;
	unsigned int index;
	int err;

	failure->count = 1;
	failure->first_date = failure->date;
	for (index = 0; index < CM_FAILURES; index++) {
		if (READ_ONCE(cm_failure_hashes[index]) != hash)
			continue;
		err = cm_failure_merge(index, failure, hash);
		if (err != -ENOENT)
			return !err;
	}

	index = (unsigned int)atomic_fetch_inc(&cm_failure_slots_taken) % CM_FAILURES;
	spin_lock_irqsave(&cm_failures[index].lock, flags);
	cm_failure_store(index, failure, hash);
	spin_unlock_irqrestore(&cm_failures[index].lock, flags);
	return true;
}

/* The order is fixed here, so a failure that keeps repeating is read exactly once. */
void cm_failure_begin(struct cm_failure_cursor *cursor)
{
	unsigned int index, place;
	unsigned long order;

	cursor->count = 0;
	cursor->next = 0;
	for (index = 0; index < CM_FAILURES; index++) {
		order = READ_ONCE(cm_failure_order[index]);
		if (!order)
			continue;
		for (place = cursor->count++;
		     place && READ_ONCE(cm_failure_order[cursor->slots[place - 1]]) > order; place--)
			cursor->slots[place] = cursor->slots[place - 1];
		cursor->slots[place] = index;
	}
}

/* Copies out the failures, oldest first. Returns false after the last. */
bool cm_failure_next(struct cm_failure_cursor *cursor, struct cm_record *failure)
{
	struct cm_failure_slot *slot;

	if (cursor->next == cursor->count)
		return false;
	slot = &cm_failures[cursor->slots[cursor->next++]];
	spin_lock_irq(&slot->lock);
	*failure = slot->failure;
	spin_unlock_irq(&slot->lock);
	return true;
}

void cm_failure_init(void)
{
	int index;

	for (index = 0; index < CM_FAILURES; index++)
		spin_lock_init(&cm_failures[index].lock);
}
