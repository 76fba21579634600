/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the module keeps for each device and port. device/device.c makes and removes both. */
#ifndef CM_PORT_H
#define CM_PORT_H

#include <linux/completion.h>
#include <linux/ratelimit.h>
#include <linux/refcount.h>

#include "base/aging.h"
#include "diag/stats.h"
#include "peer/repair.h"
#include "peer/turns.h"
#include "peer/watch.h"

/* Where a port's messages wait when requests come faster than they can be taken in. */
struct cm_burst {
	struct workqueue_struct *queue;
	atomic_t queued;
	/* Only the port's receive handler uses these, and it never runs twice at once. */
	unsigned long jiffy;
	unsigned int requests;		/* during that jiffy */
};

/* As many as one batch of handlers sends. */
#define CM_SPARE_BUFS 64

/* Send buffers that wait to be used again. See cm_mad.c. */
struct cm_spare_bufs {
	spinlock_t lock;		/* inside a connection's; covers the rest */
	unsigned int count;
	unsigned int limit;
	struct ib_mad_send_buf *bufs[CM_SPARE_BUFS];
};

struct cm_port {
	struct cm_device *dev;
	struct ib_mad_agent *agent;	/* NULL if the port has no CM */
	struct ib_mad_agent *get_agent;	/* NULL if Gets are left to the MAD layer */
	u32 num;
	u32 lid;
	u32 hi_tid;
	bool roce;
	bool opa;
	struct cm_peer __rcu *latest_peer;	/* not held; a peer usually has many connections */
	struct cm_burst burst;
	struct cm_spare_bufs spare_bufs;
	struct cm_repair repair;
	struct cm_window window;
	struct cm_spread spread;
	struct cm_turns turns;
	struct cm_watches watches;
	struct ratelimit_state replies;
	atomic_long_t counts[CM_COUNTER_COUNT][CM_MSG_COUNT];
	struct cm_port_stats stats;
};

/*
 * A reference keeps only the memory. To touch @ib, or to hold one of its GIDs or
 * address handles, be inside cm_device_enter(), or hold the lock of a connection
 * that is on @connections or @lingering.
 */
struct cm_device {
	struct ib_device *ib;
	refcount_t refs;
	refcount_t users;
	struct completion unused;
	bool gone;

	u8 ack_delay;
	int flush_access;
	__be64 guid;
	char name[IB_DEVICE_NAME_MAX];
	/* device/registry.c sets these. */
	struct list_head link;
	u32 serial;
	pid_t added_by;

	spinlock_t lock;		/* covers the next three */
	struct list_head connections;
	struct list_head lingering;
	struct list_head dead_ahs;

	struct cm_aging peers;
	struct cm_aging cached_ahs;
	struct cm_aging timewait;
	atomic_t ah_count;
	unsigned int max_cached_ahs;
	struct work_struct reap_work;

	struct ib_event_handler events;
	struct work_struct address_work;
	struct rcu_head rcu;
	u32 port_count;
	struct cm_port ports[];
};

static inline struct cm_device *cm_device_hold(struct cm_device *dev)
{
	refcount_inc(&dev->refs);
	return dev;
}

static inline void cm_device_put(struct cm_device *dev)
{
	if (dev && refcount_dec_and_test(&dev->refs))
		kfree_rcu(dev, rcu);
}

/* Holds off the device's removal until cm_device_exit(), unless that has begun. Any context. */
static inline bool cm_device_enter(struct cm_device *dev)
{
	/* Pairs with cm_device_add(), so that the ports are seen complete. */
	return dev && !smp_load_acquire(&dev->gone) && refcount_inc_not_zero(&dev->users);
}

/* For a caller that is inside already. */
static inline void cm_device_enter_again(struct cm_device *dev)
{
	refcount_inc(&dev->users);
}

static inline void cm_device_exit(struct cm_device *dev)
{
	if (refcount_dec_and_test(&dev->users))
		complete(&dev->unused);
}

/* The ports are indexed by their number, since a switch has a port 0. */
static inline struct cm_port *cm_device_port(struct cm_device *dev, u32 port_num)
{
	return &dev->ports[port_num];
}

static inline void cm_port_count(struct cm_port *port, enum cm_counter counter,
				 enum cm_msg_type type)
{
	atomic_long_inc(&port->counts[counter][type]);
}

/* For a drop that cm_drop() counts for the whole module too. */
static inline void cm_port_count_drop(struct cm_port *port, enum cm_drop reason)
{
	atomic64_inc(&port->stats.drops[reason]);
}

#endif /* CM_PORT_H */
