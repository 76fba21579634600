/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Destinations: what is known of each, the address of one, and its address handle. */
#ifndef CM_PEER_H
#define CM_PEER_H

#include <linux/rhashtable.h>

#include "peer/port.h"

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
} __aligned(8);

/* Shared by all connections to one destination. */
struct cm_peer {
	struct cm_peer_key key;
	struct rhash_head node;
	refcount_t refs;
	bool used;			/* since it was last considered for expiry */
	u16 vlan;			/* of the source GID, which forgets it when deleted */
	unsigned long heard_at;		/* jiffies, or 0; it is only shown */
	struct cm_ah __rcu *ah;
	struct cm_aged aged;
	struct rcu_head rcu;

	/* Of its latest connections. These are only shown, so they have no lock. */
	u32 connect_us;
	unsigned long ended_at;		/* jiffies, or 0 */
	unsigned long lasted;
	__be64 ended_service;

	/* The rest is under the lock in the port's struct cm_repair. Times are 0 for never. */
	struct cm_rtt rtt;
	struct cm_evidence evidence;
	u64 answered_at;
	u64 answered_sent;		/* when the newest message that it has answered was sent */
	u64 req_answered_at;
	u64 accepted_at;		/* when a REP from it last answered a REQ */
	u64 lost_at;			/* when a message to or from it was last known to be lost */
	u64 backed_off_at;		/* when a copy that it answered last lengthened @rtt */
	u64 lingered_at;		/* when it was last sent a destroyed connection's DREQ again */
	u64 copies_resume_at;		/* no early copies until then */
	struct cm_repair_entry *probe;	/* the one that has early copies while the peer is silent */
	struct list_head held;		/* the others */
	struct list_head paced;		/* REQs that wait to be sent */
	u64 paced_until_ns;		/* the time that REQs have used up */
	unsigned int paced_credit;	/* how many of those that wait answers have let go */
	struct cm_quota quota;
	unsigned int pending_reqs;
	unsigned long requests;
	unsigned long repeats;
	unsigned long timeouts;

	struct cm_watch watch[2];	/* active and passive, under the lock of the port's watches */
};

/* All zeros when unset. When set it holds its source GID, and once bound its peer. */
struct cm_addr {
	struct cm_peer *peer;
	struct rdma_ah_attr attr;
	u16 pkey_index;
	u16 pkey;
	u8 ack_timeout;
};

/* An address handle. */
struct cm_ah {
	struct ib_ah *ib;
	struct cm_port *port;
	struct cm_peer *peer;		/* held while the handle is cached as that peer's */
	refcount_t refs;
	u32 flow_label;
	union {
		struct cm_aged aged;
		struct list_head dead;
	};
	struct rcu_head rcu;
};

/* peer.c */
extern struct rhashtable cm_peers;

int cm_peer_init(void);
void cm_peer_exit(void);
void cm_peer_init_device(struct cm_device *dev);
struct cm_peer *cm_peer_get(struct cm_port *port, const struct rdma_ah_attr *attr);
void cm_peer_note_req(struct cm_peer *peer);
void cm_peer_note_req_end(struct cm_peer *peer, const union cm_msg *answer, bool had_early_copy,
			  u64 now);
bool cm_peer_may_reuse_id(struct cm_peer *peer, u64 since);
bool cm_peer_loses_packets(struct cm_peer *peer, u64 now);
void cm_peer_note_timeout(struct cm_peer *peer);
u64 cm_peer_answered_ms(struct cm_peer *peer, u64 now);

/* The peer's round trip, or else its port's. The mean is 0 if neither has been measured. */
static inline const struct cm_rtt *cm_peer_rtt(const struct cm_peer *peer)
{
	return peer->rtt.mean ? &peer->rtt : &peer->key.port->repair.rtt;
}

static inline void cm_peer_note_connect(struct cm_peer *peer, u64 latency_us)
{
	WRITE_ONCE(peer->connect_us, clamp_t(u64, latency_us, 1, U32_MAX));
}

/* The connection was established at @since, in jiffies. */
static inline void cm_peer_note_disconnect(struct cm_peer *peer, __be64 service_id,
					   unsigned long since)
{
	unsigned long now = jiffies;

	WRITE_ONCE(peer->ended_at, now ?: ULONG_MAX);
	WRITE_ONCE(peer->lasted, now - since);
	WRITE_ONCE(peer->ended_service, service_id);
}

static inline void cm_peer_note_heard(struct cm_peer *peer)
{
	WRITE_ONCE(peer->heard_at, jiffies ?: ULONG_MAX);
}

static inline struct cm_peer *cm_peer_hold(struct cm_peer *peer)
{
	refcount_inc(&peer->refs);
	return peer;
}

/* Any context, since the last reference is always that of the device's list of peers. */
static inline void cm_peer_put(struct cm_peer *peer)
{
	refcount_dec(&peer->refs);
}

/* route.c */
int cm_route_ends(struct cm_port *port, const struct ib_mad_recv_wc *received,
		  struct cm_endpoint *local, struct cm_endpoint *sender);
u16 cm_route_pkey(struct cm_port *port, const struct ib_mad_recv_wc *received);
int cm_route_next_hop(const struct ib_gid_attr *sgid_attr, const union ib_gid *dgid, u8 *dmac,
		      u8 *hop_limit);
const struct ib_gid_attr *cm_route_find_gid(struct cm_port *port, const union ib_gid *gid,
					    enum ib_gid_type type, u16 vlan);
int cm_route_back(struct cm_port *port, const struct ib_mad_recv_wc *received,
		  struct rdma_ah_attr *ah);

/* address.c */
int cm_addr_bind(struct cm_addr *addr, struct cm_port *port);
int cm_addr_from_path(struct cm_addr *addr, struct cm_device *dev, struct sa_path_rec *path,
		      const struct ib_gid_attr *sgid_attr);
void cm_addr_copy(struct cm_addr *to, const struct cm_addr *from);
void cm_addr_move(struct cm_addr *to, struct cm_addr *from);
void cm_addr_release(struct cm_addr *addr);
int cm_gid_check_slot(const struct ib_gid_attr *attr);
const struct ib_gid_attr *cm_addr_get_source(const struct cm_addr *addr);
bool cm_addr_has_source(const struct cm_addr *addr);
struct cm_endpoint cm_addr_remote(const struct cm_addr *addr);
struct cm_endpoint cm_addr_local(const struct cm_addr *addr);
bool cm_addr_leads_to(const struct cm_addr *addr, const struct cm_endpoint *sender,
		      struct cm_port *port);
void cm_addr_drop(const struct cm_addr *addr, enum cm_drop reason, const union cm_msg *msg);
void cm_path_from_wire(struct sa_path_rec *path, const struct cm_wire_path *wire,
		       enum sa_path_rec_type type, u16 pkey, u8 mtu);
bool cm_endpoint_matches(const struct cm_endpoint *known, const struct cm_endpoint *sender,
			 struct cm_port *port);

/* As cm_gid_check_slot(). Without a GRH @attr is NULL, and there is nothing to check. */
static inline int cm_gid_check(const struct ib_gid_attr *attr)
{
	return attr ? cm_gid_check_slot(attr) : 0;
}

static inline struct cm_port *cm_addr_port(const struct cm_addr *addr)
{
	return addr->peer->key.port;
}

/* ah.c */
void cm_ah_init_device(struct cm_device *dev);
void cm_ah_drain(struct cm_device *dev);
bool cm_ah_has_room(const struct cm_device *dev);
struct cm_ah *cm_ah_create(struct cm_port *port, const struct cm_addr *addr, bool may_sleep);
void cm_ah_destroy_later(struct cm_ah *ah);

/* Any context. */
static inline struct cm_ah *cm_ah_cached(const struct cm_addr *addr)
{
	struct cm_ah *ah;

	if (!addr->peer)
		return NULL;
	rcu_read_lock();
	ah = rcu_dereference(addr->peer->ah);
	if (ah && !refcount_inc_not_zero(&ah->refs))
		ah = NULL;
	rcu_read_unlock();
	return ah;
}

static inline struct cm_ah *cm_ah_hold(struct cm_ah *ah)
{
	refcount_inc(&ah->refs);
	return ah;
}

/* Any context. @ah may be NULL or an error. */
static inline void cm_ah_put(struct cm_ah *ah)
{
	if (!IS_ERR_OR_NULL(ah) && refcount_dec_and_test(&ah->refs))
		cm_ah_destroy_later(ah);
}

#endif /* CM_PEER_H */
