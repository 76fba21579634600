// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of destinations. A peer's record outlives its connections by a minute
 * or two, so that the next connection starts with a measured round trip.
 */
#include <linux/random.h>
#include <linux/slab.h>
#include <rdma/ib_cache.h>

#include "base/hash.h"
#include "diag/params.h"
#include "diag/record.h"
#include "peer/peer.h"

/* A peer that nothing uses keeps its round trip for one or two of these. */
#define CM_PEER_LIFETIME	(60 * HZ)
/* How many peers to look at for an idle one, when there are too many. */
#define CM_PEER_EVICT_TRIES	16
/* How long a peer that has taken an early copy for a stale connection gets none. */
#define CM_COPIES_PAUSE		(600ULL * USEC_PER_SEC)
/* How long a loss is held against a peer: more than stock's waits after an MRA add up to. */
#define CM_PEER_LOSS_MEMORY	(1200ULL * USEC_PER_SEC)

static struct cm_hash_secret cm_peer_secret __read_mostly;

static u32 cm_peer_hash(const void *key, u32 size, u32 seed)
{
	return cm_hash(key, sizeof(struct cm_peer_key), seed, &cm_peer_secret);
}

static const struct rhashtable_params cm_peer_params = {
	.hashfn = cm_peer_hash,
	.key_len = sizeof(struct cm_peer_key),
	.key_offset = offsetof(struct cm_peer, key),
	.head_offset = offsetof(struct cm_peer, node),
	.automatic_shrinking = true,
};

struct rhashtable cm_peers;

static void cm_peer_expire(struct cm_aged *aged)
{
	struct cm_peer *peer = container_of(aged, struct cm_peer, aged);
	struct cm_device *dev = peer->key.port->dev;
	bool spare = READ_ONCE(peer->used) && cm_aging_count(&dev->peers) + 1 < cm_param(max_peers);

	WRITE_ONCE(peer->used, false);
	if (spare && cm_aging_add(&dev->peers, aged))
		return;
	if (!refcount_dec_if_one(&peer->refs)) {
		/* By the time that the queue closes, every user has let go. */
		WARN_ON_ONCE(!cm_aging_add(&dev->peers, aged));
		return;
	}
	/* Only a holder makes a peer the latest, so this one cannot become so again. */
	smp_acquire__after_ctrl_dep();
	if (rcu_access_pointer(peer->key.port->latest_peer) == peer)
		RCU_INIT_POINTER(peer->key.port->latest_peer, NULL);
	rhashtable_remove_fast(&cm_peers, &peer->node, cm_peer_params);
	cm_gauge_dec(CM_LIVE_PEERS);
	kfree_rcu(peer, rcu);
}

static bool cm_peer_make_room(struct cm_device *dev)
{
	int tries = CM_PEER_EVICT_TRIES;

	while (cm_aging_count(&dev->peers) >= cm_param(max_peers))
		if (!tries-- || !cm_aging_expire_oldest(&dev->peers))
			return false;
	return true;
}

static struct cm_peer *cm_peer_create(const struct cm_peer_key *key)
{
	struct cm_device *dev = key->port->dev;
	struct cm_peer *peer, *other;

	if (!cm_peer_make_room(dev))
		return ERR_PTR(-ENOBUFS);
	peer = kzalloc(sizeof(*peer), GFP_NOIO | __GFP_NOWARN);
	if (!peer)
		return ERR_PTR(-ENOMEM);
	memcpy(&peer->key, key, sizeof(*key));
	if (key->port->roce)
		rdma_read_gid_l2_fields(key->sgid, &peer->vlan, NULL);
	refcount_set(&peer->refs, 2);
	INIT_LIST_HEAD(&peer->held);
	INIT_LIST_HEAD(&peer->paced);

	rcu_read_lock();
	for (;;) {
		other = rhashtable_lookup_get_insert_fast(&cm_peers, &peer->node, cm_peer_params);
		if (IS_ERR_OR_NULL(other) || refcount_inc_not_zero(&other->refs))
			break;
		/* It is expiring: do not wait for that to finish. */
		rhashtable_remove_fast(&cm_peers, &other->node, cm_peer_params);
	}
	rcu_read_unlock();
	if (other) {
		kfree(peer);
		return IS_ERR(other) ? ERR_PTR(-ENOMEM) : other;
	}
	cm_gauge_inc(CM_LIVE_PEERS);
	WARN_ON_ONCE(!cm_aging_add(&dev->peers, &peer->aged));
	return peer;
}

static void cm_peer_key_init(struct cm_peer_key *key, struct cm_port *port,
			     const struct rdma_ah_attr *ah)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(ah);

	memset(key, 0, sizeof(*key));
	key->port = port;
	key->dlid = rdma_ah_get_dlid(ah);
	key->sl = rdma_ah_get_sl(ah);
	key->rate = rdma_ah_get_static_rate(ah);
	key->path_bits = rdma_ah_get_path_bits(ah);
	if (port->roce)
		memcpy(key->dmac, ah->roce.dmac, ETH_ALEN);
	if (!grh->sgid_attr)
		return;
	key->sgid = grh->sgid_attr;
	key->dgid = grh->dgid;
	key->hop_limit = grh->hop_limit;
	key->traffic_class = grh->traffic_class;
	/* On RoCE v2 rdma_cm gives every connection a label of its own. */
	if (grh->sgid_attr->gid_type != IB_GID_TYPE_ROCE_UDP_ENCAP)
		key->flow_label = grh->flow_label;
}

/* May sleep; inside cm_device_enter(). -ENOBUFS if max_peers are all in use. */
struct cm_peer *cm_peer_get(struct cm_port *port, const struct rdma_ah_attr *attr)
{
	struct cm_peer_key key;
	struct cm_peer *peer;

	might_sleep();
	cm_peer_key_init(&key, port, attr);
	rcu_read_lock();
	peer = rcu_dereference(port->latest_peer);
	if (!peer || memcmp(&peer->key, &key, sizeof(key)))
		peer = rhashtable_lookup(&cm_peers, &key, cm_peer_params);
	if (peer && !refcount_inc_not_zero(&peer->refs))
		peer = NULL;
	rcu_read_unlock();

	if (!peer)
		peer = cm_peer_create(&key);
	if (IS_ERR(peer))
		return peer;
	WRITE_ONCE(peer->used, true);
	if (rcu_access_pointer(port->latest_peer) != peer)
		rcu_assign_pointer(port->latest_peer, peer);
	return peer;
}

#define cm_peer_lock(peer) (&(peer)->key.port->repair.lock)

/* The rest run under a connection's lock, so with interrupts off. */
void cm_peer_note_req(struct cm_peer *peer)
{
	spin_lock(cm_peer_lock(peer));
	peer->pending_reqs++;
	spin_unlock(cm_peer_lock(peer));
}

/* @answer may be NULL. */
void cm_peer_note_req_end(struct cm_peer *peer, const union cm_msg *answer, bool had_early_copy,
			  u64 now)
{
	enum cm_msg_type type = answer ? cm_msg_type(answer) : CM_MSG_NONE;

	spin_lock(cm_peer_lock(peer));
	peer->pending_reqs--;
	if (type == CM_MSG_REP)
		peer->accepted_at = now;
	/* Some stacks find the first copy's QP in use, and do not see that it is a duplicate. */
	if (type == CM_MSG_REJ && had_early_copy && cm_msg_code(answer) == IB_CM_REJ_STALE_CONN)
		peer->copies_resume_at = now + CM_COPIES_PAUSE;
	spin_unlock(cm_peer_lock(peer));
}

/*
 * Whether the peer may just have given a new connection the comm ID of one that
 * we have been disconnecting @since. Peers built in hardware do, and some match
 * a DREQ by that ID alone. Its first REP tells: either that has the ID, which
 * ends the old connection, or the peer does not hand out one ID over and over.
 */
bool cm_peer_may_reuse_id(struct cm_peer *peer, u64 since)
{
	bool may;

	spin_lock(cm_peer_lock(peer));
	may = peer->pending_reqs && peer->accepted_at <= since;
	spin_unlock(cm_peer_lock(peer));
	return may;
}

bool cm_peer_loses_packets(struct cm_peer *peer, u64 now)
{
	bool loses;

	spin_lock(cm_peer_lock(peer));
	loses = peer->lost_at && now < peer->lost_at + CM_PEER_LOSS_MEMORY;
	spin_unlock(cm_peer_lock(peer));
	return loses;
}

void cm_peer_note_timeout(struct cm_peer *peer)
{
	spin_lock(cm_peer_lock(peer));
	peer->timeouts++;
	spin_unlock(cm_peer_lock(peer));
}

/* How long ago the newest message that it has answered was sent, or CM_UNKNOWN. */
u64 cm_peer_answered_ms(struct cm_peer *peer, u64 now)
{
	u64 sent;

	spin_lock(cm_peer_lock(peer));
	sent = peer->answered_sent;
	spin_unlock(cm_peer_lock(peer));
	return sent ? div_u64(now - min(sent, now), USEC_PER_MSEC) : CM_UNKNOWN;
}

void cm_peer_init_device(struct cm_device *dev)
{
	cm_aging_init(&dev->peers, CM_PEER_LIFETIME, cm_peer_expire);
}

int cm_peer_init(void)
{
	get_random_bytes(&cm_peer_secret, sizeof(cm_peer_secret));
	return rhashtable_init(&cm_peers, &cm_peer_params);
}

void cm_peer_exit(void)
{
	rhashtable_destroy(&cm_peers);
}
