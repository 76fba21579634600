// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "cm_conn.h"
#include "cm_params.h"
#include "cm_timewait.h"
#include "cm_trace.h"

/* Longer than a stock rdma_cm goes on repeating its request. */
#define CM_MEMORY_LIFETIME (100 * HZ)

/* Our own IDs are random already. */
static u32 cm_hash_local_id(const void *id, u32 length, u32 seed)
{
	return *(const u32 *)id;
}

#define CM_KEY(first, last, node, hash) {						\
	.key_offset = offsetof(struct cm_exchange, first),				\
	.key_len = offsetofend(struct cm_exchange, last) - offsetof(struct cm_exchange, first), \
	.head_offset = offsetof(struct cm_exchange, node),				\
	.hashfn = hash,									\
	.min_size = 256,								\
	.automatic_shrinking = true,							\
}

static const struct rhashtable_params cm_local_key =
	CM_KEY(local_id, local_id, by_local_id, cm_hash_local_id);
static const struct rhashtable_params cm_comm_key =
	CM_KEY(peer.comm_id, peer.guid, by_comm_id, NULL);
static const struct rhashtable_params cm_qp_key = CM_KEY(peer.guid, peer.qpn, by_qpn, NULL);

struct rhashtable cm_exchanges;
static struct rhashtable cm_by_comm_id, cm_by_qpn;
static struct kmem_cache *cm_exchange_cache;
static siphash_aligned_key_t cm_digest_key;

/* Each is independent of all others, so knowing some does not help to guess one. */
u32 cm_random_id(void)
{
	u32 id;

	do
		id = get_random_u32();
	while (!id);
	return id;
}

/* Keyed, so that a peer cannot make two requests look the same. */
u64 cm_digest(const void *bytes, size_t length, u64 salt)
{
	return siphash(bytes, length, &cm_digest_key) ^ salt;
}

static void cm_exchange_free(struct rcu_head *rcu)
{
	struct cm_exchange *x = container_of(rcu, struct cm_exchange, rcu);

	kfree(x->answer);
	kmem_cache_free(cm_exchange_cache, x);
}

/* Takes @local_id if that is free and not 0. The caller's reference is for @conn. */
struct cm_exchange *cm_exchange_create(struct cm_conn *conn, u32 local_id)
{
	struct cm_exchange *x = kmem_cache_zalloc(cm_exchange_cache, GFP_NOIO | __GFP_NOWARN);
	int err;

	if (!x)
		return NULL;
	refcount_set(&x->refs, 1);
	RCU_INIT_POINTER(x->conn, conn);
	x->dev = conn->dev;
	do {
		x->local_id = local_id ?: cm_random_id();
		local_id = 0;
		err = rhashtable_lookup_insert_fast(&cm_exchanges, &x->by_local_id, cm_local_key);
	} while (err == -EEXIST);
	if (err) {
		kmem_cache_free(cm_exchange_cache, x);
		return NULL;
	}
	cm_gauge_inc(CM_LIVE_EXCHANGES);
	return x;
}

/* Either finds nothing to remove if a newer exchange has taken the key. */
static void cm_exchange_unhash_comm(struct cm_exchange *x)
{
	if (test_and_clear_bit(CM_X_HASHED_COMM, &x->flags))
		rhashtable_remove_fast(&cm_by_comm_id, &x->by_comm_id, cm_comm_key);
}

static void cm_exchange_unhash_qp(struct cm_exchange *x)
{
	if (test_and_clear_bit(CM_X_HASHED_QP, &x->flags))
		rhashtable_remove_fast(&cm_by_qpn, &x->by_qpn, cm_qp_key);
}

void cm_exchange_put(struct cm_exchange *x)
{
	if (!x || !refcount_dec_and_test(&x->refs))
		return;
	cm_exchange_unhash_qp(x);
	cm_exchange_unhash_comm(x);
	rhashtable_remove_fast(&cm_exchanges, &x->by_local_id, cm_local_key);
	cm_gauge_dec(CM_LIVE_EXCHANGES);
	call_rcu(&x->rcu, cm_exchange_free);
}

static void cm_exchange_expire(struct cm_aged *aged)
{
	cm_exchange_put(container_of(aged, struct cm_exchange, aged));
}

/* An active end's late duplicates need no memory unless it has an answer for them. */
static bool cm_exchange_memorable(const struct cm_exchange *x)
{
	return cm_exchange_is(x, CM_X_PAIRED) && !cm_exchange_is(x, CM_X_FORGOTTEN) &&
	       (cm_exchange_is(x, CM_X_PASSIVE) || x->answer);
}

/* The connection gives up its reference, to the device's memory if that has a use for it. */
void cm_exchange_retire(struct cm_exchange *x, struct cm_device *dev)
{
	struct cm_aging *memory = &dev->remembered;
	int excess;

	RCU_INIT_POINTER(x->conn, NULL);
	cm_exchange_unhash_qp(x);
	if (!cm_exchange_memorable(x) || !cm_aging_add(memory, &x->aged)) {
		cm_exchange_put(x);
		return;
	}
	/* Two for one, so that the memory comes down to a limit that was lowered. */
	for (excess = 0; excess < 2 && cm_aging_count(memory) > cm_param(max_remembered); excess++)
		if (cm_aging_expire_oldest(memory))
			cm_drop(CM_DROP_REMEMBERED_LIMIT, NULL, NULL);
}

static __always_inline struct cm_exchange *
cm_exchange_find(struct rhashtable *table, const void *key, const struct rhashtable_params params,
		 unsigned long unless)
{
	struct cm_exchange *x;

	rcu_read_lock();
	x = rhashtable_lookup(table, key, params);
	if (x && (READ_ONCE(x->flags) & unless || !refcount_inc_not_zero(&x->refs)))
		x = NULL;
	rcu_read_unlock();
	return x;
}

struct cm_exchange *cm_exchange_by_local_id(u32 local_id)
{
	return cm_exchange_find(&cm_exchanges, &local_id, cm_local_key, 0);
}

struct cm_exchange *cm_exchange_by_comm_id(const struct cm_peer_ids *peer)
{
	return cm_exchange_find(&cm_by_comm_id, peer, cm_comm_key, BIT(CM_X_FORGOTTEN));
}

struct cm_exchange *cm_exchange_by_qpn(const struct cm_peer_ids *peer)
{
	return cm_exchange_find(&cm_by_qpn, (const void *)peer + offsetof(typeof(*peer), guid),
				cm_qp_key, BIT(CM_X_QP_FREE));
}

static bool cm_exchange_yields_comm(const struct cm_exchange *holder, const struct cm_exchange *x)
{
	return cm_exchange_is(holder, CM_X_FORGOTTEN) || !refcount_read(&holder->refs) ||
	       (cm_exchange_is(holder, CM_X_FINISHED) &&
		(!x->digest || x->digest != holder->digest));
}

static bool cm_exchange_yields_qp(const struct cm_exchange *holder, const struct cm_exchange *x)
{
	return cm_exchange_is(holder, CM_X_QP_FREE) || !refcount_read(&holder->refs);
}

/*
 * Keys are given up by a flag, which can be set in any context, and leave the
 * table later: at the latest here, when another exchange wants them.
 */
static __always_inline int
cm_exchange_hash(struct cm_exchange *x, struct rhashtable *table,
		 const struct rhashtable_params params,
		 bool (*yields)(const struct cm_exchange *holder, const struct cm_exchange *x))
{
	struct cm_exchange *holder;

	rcu_read_lock();
	for (;;) {
		holder = rhashtable_lookup_get_insert_fast(table, (void *)x + params.head_offset,
							   params);
		if (IS_ERR_OR_NULL(holder) || !yields(holder, x))
			break;
		rhashtable_remove_fast(table, (void *)holder + params.head_offset, params);
	}
	rcu_read_unlock();
	if (IS_ERR(holder))
		return -ENOMEM;
	return holder ? -EEXIST : 0;
}

/*
 * Take the peer's keys, both or neither. -EALREADY if @x has or is taking
 * some, -EEXIST if another exchange has the comm ID, -ESTALE if the QP.
 */
int cm_exchange_claim(struct cm_exchange *x, const struct cm_peer_ids *peer, bool with_qp)
{
	int err;

	if (test_and_set_bit_lock(CM_X_CLAIMED, &x->flags))
		return -EALREADY;
	x->peer = *peer;
	err = cm_exchange_hash(x, &cm_by_comm_id, cm_comm_key, cm_exchange_yields_comm);
	if (err)
		goto err_unclaim;
	set_bit(CM_X_HASHED_COMM, &x->flags);
	if (!with_qp)
		return 0;

	err = cm_exchange_hash(x, &cm_by_qpn, cm_qp_key, cm_exchange_yields_qp);
	if (!err) {
		set_bit(CM_X_HASHED_QP, &x->flags);
		return 0;
	}
	if (err == -EEXIST)
		err = -ESTALE;
	cm_exchange_unhash_comm(x);
err_unclaim:
	clear_bit_unlock(CM_X_CLAIMED, &x->flags);
	return err;
}

/* Under the connection's lock. The exchange will free @answer. */
void cm_exchange_keep(struct cm_exchange *x, union cm_msg *answer)
{
	/* Pairs with cm_exchange_answer(), which may run without that lock. */
	smp_store_release(&x->answer, answer);
}

const union cm_msg *cm_exchange_answer(const struct cm_exchange *x)
{
	/* Pairs with cm_exchange_keep(). */
	return smp_load_acquire(&x->answer);
}

void cm_timewait_init_device(struct cm_device *dev)
{
	cm_aging_init(&dev->remembered, CM_MEMORY_LIFETIME, cm_exchange_expire);
}

int cm_timewait_init(void)
{
	get_random_bytes(&cm_digest_key, sizeof(cm_digest_key));
	cm_exchange_cache = KMEM_CACHE(cm_exchange, 0);
	if (!cm_exchange_cache)
		return -ENOMEM;
	if (rhashtable_init(&cm_exchanges, &cm_local_key))
		goto err_cache;
	if (rhashtable_init(&cm_by_comm_id, &cm_comm_key))
		goto err_local;
	if (rhashtable_init(&cm_by_qpn, &cm_qp_key))
		goto err_comm;
	return 0;

err_comm:
	rhashtable_destroy(&cm_by_comm_id);
err_local:
	rhashtable_destroy(&cm_exchanges);
err_cache:
	kmem_cache_destroy(cm_exchange_cache);
	return -ENOMEM;
}

void cm_timewait_exit(void)
{
	rcu_barrier();
	rhashtable_destroy(&cm_by_qpn);
	rhashtable_destroy(&cm_by_comm_id);
	rhashtable_destroy(&cm_exchanges);
	kmem_cache_destroy(cm_exchange_cache);
}
