// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Address handles. Making one can cost a firmware command, so all messages to a
 * peer share one, which is made on demand and cached briefly.
 */
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <rdma/ib_cache.h>

#include "base/work.h"
#include "peer/peer.h"

/* A handle pins a GID slot, and on a bond it has chosen its slave. */
#define CM_AH_LIFETIME	(2 * HZ)
/* A device's supply is shared with its other users, so the cache takes a quarter at most. */
#define CM_AHS_CACHED	4096
#define CM_AHS_SHARE	4
/* Another CPU may take the place that an eviction has freed. */
#define CM_AH_EVICTIONS	4

/* Whether there is room for a handle that only one message would use. */
bool cm_ah_has_room(const struct cm_device *dev)
{
	return atomic_read(&dev->ah_count) < 2 * dev->max_cached_ahs;
}

/* The last reference can go in any context, but drivers need process context for this. */
void cm_ah_destroy_later(struct cm_ah *ah)
{
	struct cm_device *dev = ah->port->dev;
	unsigned long flags;

	spin_lock_irqsave(&dev->lock, flags);
	list_add_tail(&ah->dead, &dev->dead_ahs);
	queue_work(cm_chore_wq, &dev->reap_work);
	spin_unlock_irqrestore(&dev->lock, flags);
}

static struct cm_ah *cm_ah_take_dead(struct cm_device *dev)
{
	struct cm_ah *ah;
	unsigned long flags;

	spin_lock_irqsave(&dev->lock, flags);
	ah = list_first_entry_or_null(&dev->dead_ahs, struct cm_ah, dead);
	if (ah)
		list_del(&ah->dead);
	spin_unlock_irqrestore(&dev->lock, flags);
	return ah;
}

static void cm_ah_destroy(struct cm_ah *ah, bool may_sleep)
{
	struct cm_device *dev = ah->port->dev;

	rdma_destroy_ah(ah->ib, may_sleep ? RDMA_DESTROY_AH_SLEEPABLE : 0);
	cm_gauge_dec(CM_LIVE_HANDLES);
	kfree_rcu(ah, rcu);
	if (atomic_dec_and_test(&dev->ah_count))
		wake_up_var(&dev->ah_count);
}

static void cm_ah_reap(struct work_struct *work)
{
	struct cm_device *dev = container_of(work, struct cm_device, reap_work);
	unsigned int noio = memalloc_noio_save();
	struct cm_ah *ah;

	while ((ah = cm_ah_take_dead(dev))) {
		cm_ah_destroy(ah, true);
		cond_resched();
	}
	memalloc_noio_restore(noio);
}

/* Returns the handle, with the reference that the cache had. */
static struct cm_ah *cm_ah_unshare(struct cm_aged *aged)
{
	struct cm_ah *ah = container_of(aged, struct cm_ah, aged);

	RCU_INIT_POINTER(ah->peer->ah, NULL);
	cm_peer_put(ah->peer);
	return ah;
}

static void cm_ah_expire(struct cm_aged *aged)
{
	cm_ah_put(cm_ah_unshare(aged));
}

/* Make @ah the peer's, unless it has one. */
static void cm_ah_share(struct cm_ah *ah, struct cm_peer *peer)
{
	struct cm_device *dev = ah->port->dev;

	if (unrcu_pointer(cmpxchg(&peer->ah, NULL, RCU_INITIALIZER(ah))))
		return;
	ah->peer = cm_peer_hold(peer);
	WARN_ON_ONCE(!cm_aging_add(&dev->cached_ahs, &cm_ah_hold(ah)->aged));
	if (cm_aging_count(&dev->cached_ahs) > dev->max_cached_ahs)
		cm_aging_expire_oldest(&dev->cached_ahs);
}

/* Give the device back one handle that no message is using. False if there is none. */
static bool cm_ah_evict(struct cm_device *dev, bool may_sleep)
{
	struct cm_ah *ah = cm_ah_take_dead(dev);
	struct cm_aged *oldest;

	while (!ah && (oldest = cm_aging_take_oldest(&dev->cached_ahs))) {
		ah = cm_ah_unshare(oldest);
		if (!refcount_dec_and_test(&ah->refs))
			ah = NULL;
	}
	if (ah)
		cm_ah_destroy(ah, may_sleep);
	return ah;
}

/* Drivers have no common error for running out, so any is a reason to make room. */
static struct ib_ah *cm_ah_create_evicting(struct cm_port *port, struct rdma_ah_attr *attr,
					   bool may_sleep)
{
	unsigned int evictions = CM_AH_EVICTIONS, noio = memalloc_noio_save();
	struct ib_ah *ib;

	do
		ib = rdma_create_ah(port->agent->qp->pd, attr,
				    may_sleep ? RDMA_CREATE_AH_SLEEPABLE : 0);
	while (IS_ERR(ib) && evictions-- && cm_ah_evict(port->dev, may_sleep));
	memalloc_noio_restore(noio);
	return ib;
}

static struct ib_ah *cm_ah_create_from_source(struct cm_port *port, const struct cm_addr *addr,
					      bool may_sleep)
{
	const struct ib_gid_attr *source = cm_addr_get_source(addr);
	struct rdma_ah_attr attr = addr->attr;
	struct ib_ah *ib;

	if (IS_ERR(source))
		return ERR_CAST(source);
	if (!source)
		return cm_ah_create_evicting(port, &attr, may_sleep);

	attr.grh.sgid_attr = source;
	attr.grh.sgid_index = source->index;
	ib = cm_ah_create_evicting(port, &attr, may_sleep);
	rdma_put_gid_attr(source);
	return ib;
}

/*
 * Inside cm_device_enter(), in process context, with none of our locks held.
 * The handle is cached if @addr has a peer record.
 */
struct cm_ah *cm_ah_create(struct cm_port *port, const struct cm_addr *addr, bool may_sleep)
{
	struct cm_ah *ah;
	struct ib_ah *ib;

	ah = kzalloc(sizeof(*ah), (may_sleep ? GFP_NOIO : GFP_ATOMIC) | __GFP_NOWARN);
	if (!ah)
		return ERR_PTR(-ENOMEM);
	ib = cm_ah_create_from_source(port, addr, may_sleep);
	if (IS_ERR(ib)) {
		kfree(ah);
		return ERR_CAST(ib);
	}

	ah->ib = ib;
	ah->port = port;
	ah->flow_label = addr->attr.grh.flow_label;
	refcount_set(&ah->refs, 1);
	atomic_inc(&port->dev->ah_count);
	cm_gauge_inc(CM_LIVE_HANDLES);
	if (addr->peer)
		cm_ah_share(ah, addr->peer);
	return ah;
}

void cm_ah_init_device(struct cm_device *dev)
{
	unsigned int share = max(dev->ib->attrs.max_ah, 0) / CM_AHS_SHARE;

	dev->max_cached_ahs = min_not_zero(share, (unsigned int)CM_AHS_CACHED);
	cm_aging_init(&dev->cached_ahs, CM_AH_LIFETIME, cm_ah_expire);
	INIT_LIST_HEAD(&dev->dead_ahs);
	INIT_WORK(&dev->reap_work, cm_ah_reap);
}

/* Wait until the last users have let go and every handle is destroyed. */
void cm_ah_drain(struct cm_device *dev)
{
	wait_var_event(&dev->ah_count, !atomic_read(&dev->ah_count));
	flush_work(&dev->reap_work);
}
