/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The process or the kernel module for which a connection is made. */
#ifndef CM_OWNER_H
#define CM_OWNER_H

#include <linux/refcount.h>
#include <linux/sched.h>

#define CM_CGROUP_PATH_SIZE	256
#define CM_HANDLER_NAME_SIZE	96

struct cgroup;
struct ib_device;

/* Shared by all the connections of one process or module. Only the count changes. */
struct cm_owner {
	struct hlist_node node;
	refcount_t refs;
	pid_t pid;			/* in the initial namespace; 0 for a module */
	char name[TASK_COMM_LEN];
	struct cgroup *cgroup;		/* held, as a socket holds its own; or NULL */
	struct rcu_head rcu;
};

/* A copy that holds nothing, and so can outlive the process and its cgroup. */
struct cm_owner_text {
	char name[TASK_COMM_LEN];
	char cgroup[CM_CGROUP_PATH_SIZE];
	u32 pid;
};

struct cm_owner *cm_owner_of_qp(struct ib_device *device, u32 qpn);
struct cm_owner *cm_owner_of_caller(void);
void cm_owner_free(struct cm_owner *owner);
void cm_owner_describe(const struct cm_owner *owner, struct cm_owner_text *text);
void cm_handler_name(const void *handler, char text[CM_HANDLER_NAME_SIZE]);

/* Any context. @owner may be NULL. */
static inline void cm_owner_put(struct cm_owner *owner)
{
	if (owner && refcount_dec_and_test(&owner->refs))
		cm_owner_free(owner);
}

#endif /* CM_OWNER_H */
