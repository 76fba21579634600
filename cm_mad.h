/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Devices, their ports and the MAD agents. */
#ifndef CM_MAD_H
#define CM_MAD_H

#include <linux/completion.h>
#include <linux/llist.h>
#include <linux/ratelimit.h>
#include <linux/refcount.h>

#include "cm_aging.h"
#include "cm_inbox.h"
#include "cm_stats.h"

struct cm_addr;
struct cm_handle;
struct cm_slot;

struct cm_port {
	struct cm_device *dev;
	struct ib_mad_agent *agent;	/* NULL if the port has no CM */
	u32 num;
	u32 lid;
	u32 hi_tid;
	bool roce;
	bool opa;
	struct cm_inbox inbox;
	struct ratelimit_state replies;
	atomic_long_t counts[CM_COUNTER_COUNT][CM_MSG_COUNT];
};

/*
 * A reference keeps the memory. To touch @ib, or to hold one of its GIDs or
 * address handles, be inside cm_device_enter(), or hold the lock of a
 * connection that is on one of the two lists.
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

	spinlock_t lock;		/* the two lists of connections */
	struct list_head connections;
	struct list_head lingering;

	struct cm_aging peers;
	struct cm_aging handles;
	struct cm_aging remembered;
	atomic_t handle_count;
	struct llist_head dead_handles;
	struct work_struct reap_work;

	struct ib_event_handler events;
	struct work_struct address_work;
	struct rcu_head rcu;
	u32 port_count;
	struct cm_port ports[];
};

int cm_mad_init(void);
void cm_mad_exit(void);

struct cm_device *cm_device_get(struct ib_device *device);
void cm_device_put(struct cm_device *dev);
bool cm_device_enter(struct cm_device *dev);
void cm_device_exit(struct cm_device *dev);

/* For a caller that is inside already. */
static inline void cm_device_enter_again(struct cm_device *dev)
{
	refcount_inc(&dev->users);
}

/* Indexed by number, since a switch has a port 0. */
static inline struct cm_port *cm_device_port(struct cm_device *dev, u32 port_num)
{
	return &dev->ports[port_num];
}

static inline void cm_port_count(struct cm_port *port, enum cm_counter counter,
				 enum cm_msg_type type)
{
	atomic_long_inc(&port->counts[counter][type]);
}

/* One transmission. */
struct cm_packet {
	const union cm_msg *msg;
	const struct cm_addr *addr;
	struct cm_handle *handle;
	struct cm_slot *slot;	/* told of the completion, or NULL */
	u32 qpn;
	bool repeat;
};

int cm_mad_post(const struct cm_packet *packet);
void cm_mad_free_received(struct ib_mad_recv_wc *received);

#endif /* CM_MAD_H */
