/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What is known of one destination, shared by all connections to it. */
#ifndef CM_PEER_H
#define CM_PEER_H

#include <linux/rbtree.h>
#include <linux/rhashtable.h>

#include "cm_mad.h"
#include "cm_schedule.h"

/* An address handle's attributes, less the flow label on RoCE v2. Hashed as bytes. */
struct cm_peer_key {
	struct cm_port *port;
	const struct ib_gid_attr *sgid;	/* only compared: a peer holds no GID */
	union ib_gid dgid;
	u32 dlid;
	u32 flow_label;
	u8 dmac[ETH_ALEN];
	u8 sl;
	u8 rate;
	u8 path_bits;
	u8 hop_limit;
	u8 traffic_class;
};

struct cm_peer {
	struct cm_peer_key key;
	struct rhash_head node;
	refcount_t refs;
	bool used;			/* since it was last considered for expiry */
	struct cm_handle __rcu *handle;
	struct cm_aged aged;
	struct rcu_head rcu;

	spinlock_t lock;		/* inside a connection's; covers all below */
	struct cm_rtt rtt;
	u64 answered_at;		/* when it last answered a message that went only once */
	u64 answered_sent;		/* when the newest such message was sent */
	u64 repeated_at;
	u64 turn[2];			/* the next free moment for a repeat; REPs have their own */
	struct rb_root windows;
	unsigned int last_window;
	unsigned long requests;
	unsigned long repeats;
	unsigned long timeouts;
};

extern struct rhashtable cm_peers;

int cm_peer_init(void);
void cm_peer_exit(void);
void cm_peer_init_device(struct cm_device *dev);

struct cm_peer *cm_peer_get(struct cm_port *port, const struct rdma_ah_attr *ah);

static inline struct cm_peer *cm_peer_hold(struct cm_peer *peer)
{
	refcount_inc(&peer->refs);
	return peer;
}

/* Any context: the last reference is always that of the device's queue. */
static inline void cm_peer_put(struct cm_peer *peer)
{
	refcount_dec(&peer->refs);
}

u64 cm_peer_note_request(struct cm_peer *peer);
void cm_peer_note_answer(struct cm_peer *peer, u64 first_sent, u64 last_sent, u64 now);
void cm_peer_note_repeat(struct cm_peer *peer, u64 now);
void cm_peer_note_timeout(struct cm_peer *peer);
u64 cm_peer_overdue_at(struct cm_peer *peer, u64 sent);
u64 cm_peer_take_turn(struct cm_peer *peer, bool rep, u64 now, u64 latest);

#endif /* CM_PEER_H */
