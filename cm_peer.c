// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/slab.h>

#include "cm_params.h"
#include "cm_peer.h"

/* A peer that nothing uses keeps its round trip for one or two of these. */
#define CM_PEER_LIFETIME	(60 * HZ)
/* How many peers to look at for an idle one, when there are too many. */
#define CM_PEER_EVICT_TRIES	16
/* Microseconds between repeats to one peer: under a fifth of its ring each jiffy. */
#define CM_REPEAT_GAP		50
/* Microseconds that a busy host's scheduler may keep it from answering. */
#define CM_PAUSE_ALLOWANCE	20000

static const struct rhashtable_params cm_peer_params = {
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
	refcount_set(&peer->refs, 2);
	spin_lock_init(&peer->lock);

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
struct cm_peer *cm_peer_get(struct cm_port *port, const struct rdma_ah_attr *ah)
{
	struct cm_peer_key key;
	struct cm_peer *peer;

	might_sleep();
	cm_peer_key_init(&key, port, ah);
	rcu_read_lock();
	peer = rhashtable_lookup(&cm_peers, &key, cm_peer_params);
	if (peer && !refcount_inc_not_zero(&peer->refs))
		peer = NULL;
	rcu_read_unlock();

	if (!peer)
		peer = cm_peer_create(&key);
	if (!IS_ERR(peer))
		WRITE_ONCE(peer->used, true);
	return peer;
}

/*
 * The rest run under a connection's lock, so with interrupts off.
 *
 * A message that needs an answer is first sent. Returns how long that should take.
 */
u64 cm_peer_note_request(struct cm_peer *peer)
{
	u64 rto;

	spin_lock(&peer->lock);
	peer->requests++;
	rto = cm_rtt_timeout(&peer->rtt);
	spin_unlock(&peer->lock);
	return rto;
}

void cm_peer_note_answer(struct cm_peer *peer, u64 first_sent, u64 last_sent, u64 now)
{
	spin_lock(&peer->lock);
	/* Any copy may have been the one answered, so a repeat gives only a lower bound. */
	if (first_sent == last_sent || (peer->rtt.mean && now - last_sent > peer->rtt.mean))
		cm_rtt_sample(&peer->rtt, now - last_sent);
	/* Nor does its answer say how far the peer has got with the others. */
	if (first_sent == last_sent) {
		peer->answered_at = now;
		peer->answered_sent = max(peer->answered_sent, first_sent);
	}
	spin_unlock(&peer->lock);
}

void cm_peer_note_repeat(struct cm_peer *peer, u64 now)
{
	spin_lock(&peer->lock);
	peer->repeated_at = now;
	peer->repeats++;
	spin_unlock(&peer->lock);
}

void cm_peer_note_timeout(struct cm_peer *peer)
{
	spin_lock(&peer->lock);
	peer->timeouts++;
	spin_unlock(&peer->lock);
}

/*
 * When to presume lost a message that was first @sent then. While the peer is
 * still answering older ones it is working through a queue, and the wait
 * starts afresh with each. If it answers nothing it has most likely only
 * paused, so one message asks, and the others wait longer.
 */
u64 cm_peer_overdue_at(struct cm_peer *peer, u64 sent)
{
	u64 since = sent, wait;

	spin_lock(&peer->lock);
	wait = cm_rtt_timeout(&peer->rtt);
	if (peer->answered_sent < sent) {
		since = max(sent, peer->answered_at);
		if (peer->repeated_at > since)
			wait += max_t(u64, wait, CM_PAUSE_ALLOWANCE);
	}
	spin_unlock(&peer->lock);
	return since + wait;
}

/*
 * The moment for one repeat, reserved unless it is after @latest. Turns that
 * passed unused during the last jiffy can still be taken, since timers fire
 * together.
 */
u64 cm_peer_take_turn(struct cm_peer *peer, bool rep, u64 now, u64 latest)
{
	u64 turn;

	spin_lock(&peer->lock);
	turn = max(peer->turn[rep], now - min_t(u64, now, jiffies_to_usecs(1)));
	if (turn <= latest)
		peer->turn[rep] = turn + CM_REPEAT_GAP;
	spin_unlock(&peer->lock);
	return turn;
}

void cm_peer_init_device(struct cm_device *dev)
{
	cm_aging_init(&dev->peers, CM_PEER_LIFETIME, cm_peer_expire);
}

int cm_peer_init(void)
{
	return rhashtable_init(&cm_peers, &cm_peer_params);
}

void cm_peer_exit(void)
{
	rhashtable_destroy(&cm_peers);
}
