/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Address handles: one per peer, made on demand and kept briefly. */
#ifndef CM_HANDLE_H
#define CM_HANDLE_H

#include "cm_path.h"

struct cm_handle {
	struct ib_ah *ah;
	struct cm_device *dev;
	struct cm_peer *peer;	/* held while the handle is the peer's */
	refcount_t refs;
	u32 flow_label;
	union {
		struct cm_aged aged;
		struct llist_node dead;
	};
	struct rcu_head rcu;
};

void cm_handle_init_device(struct cm_device *dev);
void cm_handle_drain(struct cm_device *dev);

bool cm_handle_plentiful(const struct cm_device *dev);
struct cm_handle *cm_handle_cached(const struct cm_addr *addr);
struct cm_handle *cm_handle_create(struct cm_addr *addr, bool may_sleep);
void cm_handle_put(struct cm_handle *handle);

static inline struct cm_handle *cm_handle_hold(struct cm_handle *handle)
{
	refcount_inc(&handle->refs);
	return handle;
}

#endif /* CM_HANDLE_H */
