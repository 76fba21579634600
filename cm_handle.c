// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "cm_handle.h"
#include "cm_work.h"

/* A handle pins a GID slot, and on a bond it has chosen its slave. */
#define CM_HANDLE_LIFETIME	(2 * HZ)
/* Per device, whose supply is shared with other users. */
#define CM_HANDLES_CACHED	4096

/* Whether there is room for a handle that would be used only once. */
bool cm_handle_plentiful(const struct cm_device *dev)
{
	return atomic_read(&dev->handle_count) < 2 * CM_HANDLES_CACHED;
}

/* Any context. */
struct cm_handle *cm_handle_cached(const struct cm_addr *addr)
{
	struct cm_handle *handle;

	rcu_read_lock();
	handle = rcu_dereference(addr->peer->handle);
	if (handle && !refcount_inc_not_zero(&handle->refs))
		handle = NULL;
	rcu_read_unlock();
	return handle;
}

/* Any context, and takes NULL or an error. Drivers destroy handles only in process context. */
void cm_handle_put(struct cm_handle *handle)
{
	struct cm_device *dev;

	if (IS_ERR_OR_NULL(handle) || !refcount_dec_and_test(&handle->refs))
		return;
	dev = handle->dev;
	if (llist_add(&handle->dead, &dev->dead_handles))
		queue_work(cm_chore_wq, &dev->reap_work);
}

static void cm_handle_reap(struct work_struct *work)
{
	struct cm_device *dev = container_of(work, struct cm_device, reap_work);
	unsigned int noio = memalloc_noio_save();
	struct cm_handle *handle, *next;

	llist_for_each_entry_safe(handle, next, llist_del_all(&dev->dead_handles), dead) {
		rdma_destroy_ah(handle->ah, RDMA_DESTROY_AH_SLEEPABLE);
		cm_gauge_dec(CM_LIVE_HANDLES);
		kfree_rcu(handle, rcu);
		if (atomic_dec_and_test(&dev->handle_count))
			wake_up_var(&dev->handle_count);
		cond_resched();
	}
	memalloc_noio_restore(noio);
}

static void cm_handle_expire(struct cm_aged *aged)
{
	struct cm_handle *handle = container_of(aged, struct cm_handle, aged);

	RCU_INIT_POINTER(handle->peer->handle, NULL);
	cm_peer_put(handle->peer);
	cm_handle_put(handle);
}

/* Make @handle the peer's, unless it has one. */
static void cm_handle_share(struct cm_handle *handle, struct cm_peer *peer)
{
	struct cm_aging *cache = &handle->dev->handles;

	if (unrcu_pointer(cmpxchg(&peer->handle, NULL, RCU_INITIALIZER(handle))))
		return;
	handle->peer = cm_peer_hold(peer);
	WARN_ON_ONCE(!cm_aging_add(cache, &cm_handle_hold(handle)->aged));
	if (cm_aging_count(cache) > CM_HANDLES_CACHED)
		cm_aging_expire_oldest(cache);
}

/* Inside cm_device_enter(), in process context, with none of our locks held. */
struct cm_handle *cm_handle_create(struct cm_addr *addr, bool may_sleep)
{
	struct cm_port *port = cm_addr_port(addr);
	int err = cm_addr_check_source(addr);
	struct cm_handle *handle;
	unsigned int noio;
	struct ib_ah *ah;

	if (err)
		return ERR_PTR(err);
	handle = kzalloc(sizeof(*handle), (may_sleep ? GFP_NOIO : GFP_ATOMIC) | __GFP_NOWARN);
	if (!handle)
		return ERR_PTR(-ENOMEM);

	noio = memalloc_noio_save();
	ah = rdma_create_ah(port->agent->qp->pd, &addr->ah,
			    may_sleep ? RDMA_CREATE_AH_SLEEPABLE : 0);
	memalloc_noio_restore(noio);
	if (IS_ERR(ah)) {
		kfree(handle);
		return ERR_CAST(ah);
	}

	handle->ah = ah;
	handle->dev = port->dev;
	handle->flow_label = addr->ah.grh.flow_label;
	refcount_set(&handle->refs, 1);
	atomic_inc(&port->dev->handle_count);
	cm_gauge_inc(CM_LIVE_HANDLES);
	cm_handle_share(handle, addr->peer);
	return handle;
}

void cm_handle_init_device(struct cm_device *dev)
{
	cm_aging_init(&dev->handles, CM_HANDLE_LIFETIME, cm_handle_expire);
	INIT_WORK(&dev->reap_work, cm_handle_reap);
}

/* Wait until the last users have let go and every handle is destroyed. */
void cm_handle_drain(struct cm_device *dev)
{
	wait_var_event(&dev->handle_count, !atomic_read(&dev->handle_count));
	flush_work(&dev->reap_work);
}
