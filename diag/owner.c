// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds out who owns a connection. Nearly every ID belongs to rdma_cm, which does not
 * say whom it works for. But a program makes its calls in its own context, and the RDMA
 * core knows which module allocated the protection domain of a kernel's queue pair.
 */
#include <linux/cgroup.h>
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/percpu.h>
#include <rdma/ib_verbs.h>

#include "diag/owner.h"

/* Read under RCU. Only an owner's first and last connection take the lock. */
static DEFINE_HASHTABLE(cm_owners, 8);
static DEFINE_SPINLOCK(cm_owners_lock);		/* inside any other */

/* Without CONFIG_CGROUPS the kernel declares none of these, and no owner has a cgroup. */
#ifndef CONFIG_CGROUPS
#define task_dfl_cgroup(task)		NULL
#define cgroup_tryget(cgroup)		false
#define cgroup_put(cgroup)		BUILD_BUG()
#define cgroup_path(cgroup, buf, size)	BUILD_BUG()
#endif

/* A process can give itself any number of names, so the pid alone would make one long chain. */
static u32 cm_owner_key(const char *name, pid_t pid, const struct cgroup *cgroup)
{
	return jhash(name, strnlen(name, sizeof_field(struct cm_owner, name) - 1),
		     pid ^ hash_ptr(cgroup, 32));
}

static struct cm_owner *cm_owner_create(const char *name, pid_t pid, struct cgroup *cgroup)
{
	struct cm_owner *owner = kzalloc(sizeof(*owner), GFP_NOWAIT | __GFP_NOWARN);
	u32 key = cm_owner_key(name, pid, cgroup);
	unsigned long flags;

	if (!owner)
		return NULL;
	refcount_set(&owner->refs, 1);
	owner->pid = pid;
	strscpy(owner->name, name, sizeof(owner->name));
	if (cgroup && cgroup_tryget(cgroup))
		owner->cgroup = cgroup;
	spin_lock_irqsave(&cm_owners_lock, flags);
	hash_add_rcu(cm_owners, &owner->node, key);
	spin_unlock_irqrestore(&cm_owners_lock, flags);
	return owner;
}

/* Under RCU. Two callers may each make the same owner, which only costs the memory. */
static struct cm_owner *cm_owner_get(const char *name, pid_t pid, struct cgroup *cgroup)
{
	u32 key = cm_owner_key(name, pid, cgroup);
	struct cm_owner *owner;

	hash_for_each_possible_rcu(cm_owners, owner, node, key)
		if (owner->pid == pid && owner->cgroup == cgroup &&
		    !strncmp(owner->name, name, sizeof(owner->name) - 1) &&
		    refcount_inc_not_zero(&owner->refs))
			return owner;
	return cm_owner_create(name, pid, cgroup);
}

/*
 * Returns NULL unless the queue pair is a kernel module's. This takes a lock that is not
 * safe against interrupts, so the caller must hold none that is.
 */
struct cm_owner *cm_owner_of_qp(struct ib_device *device, u32 qpn)
{
	struct rdma_restrack_entry *res = rdma_restrack_get_byid(device, RDMA_RESTRACK_QP, qpn);
	struct cm_owner *owner = NULL;
	const struct ib_pd *pd;

	if (IS_ERR(res))
		return NULL;
	/* Destroying the queue pair waits for our reference, and its domain outlives it. */
	pd = rdma_is_kernel_res(res) ? container_of(res, struct ib_qp, res)->pd : NULL;
	if (pd && pd->res.kern_name) {
		rcu_read_lock();
		owner = cm_owner_get(pd->res.kern_name, 0, NULL);
		rcu_read_unlock();
	}
	rdma_restrack_put(res);
	return owner;
}

/* Any context. Returns NULL unless the caller is a program. */
struct cm_owner *cm_owner_of_caller(void)
{
	char name[TASK_COMM_LEN] = {};
	struct cm_owner *owner;

	if (!in_task() || current->flags & PF_KTHREAD)
		return NULL;
	rcu_read_lock();
	/* The task's lock is not safe against interrupts, and a mix of two names is harmless. */
	data_race(memcpy(name, current->group_leader->comm, sizeof(name) - 1));
	owner = cm_owner_get(name, task_tgid_nr(current), task_dfl_cgroup(current));
	rcu_read_unlock();
	return owner;
}

void cm_owner_free(struct cm_owner *owner)
{
	unsigned long flags;

	spin_lock_irqsave(&cm_owners_lock, flags);
	hash_del_rcu(&owner->node);
	spin_unlock_irqrestore(&cm_owners_lock, flags);
	if (IS_ENABLED(CONFIG_CGROUPS) && owner->cgroup)
		cgroup_put(owner->cgroup);
	kfree_rcu(owner, rcu);
}

/* Any context. @owner may be NULL. */
void cm_owner_describe(const struct cm_owner *owner, struct cm_owner_text *text)
{
	if (!owner)
		return;
	strscpy(text->name, owner->name, sizeof(text->name));
	text->pid = owner->pid;
	if (IS_ENABLED(CONFIG_CGROUPS) && owner->cgroup)
		cgroup_path(owner->cgroup, text->cgroup, sizeof(text->cgroup));
}

/*
 * Naming a function searches all of its module's symbols, which would slow a burst of
 * refusals. A name is kept only for one tick, since its module may be unloaded.
 */
struct cm_latest_name {
	spinlock_t lock;	/* inside any other; covers the rest */
	const void *handler;
	u64 tick;
	char text[CM_HANDLER_NAME_SIZE];
};

static DEFINE_PER_CPU(struct cm_latest_name, cm_latest_name) = {
	.lock = __SPIN_LOCK_UNLOCKED(cm_latest_name.lock),
};

/* Any context. Writes "function [module]". */
void cm_handler_name(const void *handler, char text[CM_HANDLER_NAME_SIZE])
{
	struct cm_latest_name *latest = raw_cpu_ptr(&cm_latest_name);
	u64 tick = get_jiffies_64();
	unsigned long flags;

	spin_lock_irqsave(&latest->lock, flags);
	if (latest->handler != handler || latest->tick != tick) {
		snprintf(latest->text, sizeof(latest->text), "%ps", handler);
		latest->handler = handler;
		latest->tick = tick;
	}
	strscpy(text, latest->text, CM_HANDLER_NAME_SIZE);
	spin_unlock_irqrestore(&latest->lock, flags);
}
