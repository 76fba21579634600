// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The hash tables in which messages find their connection. When a connection is
 * destroyed, a small timewait record takes its place in them, to recognise and
 * answer late duplicates.
 *
 * The tables have a fixed size and locked buckets, as TCP's has. That lets a key be
 * claimed or released under the connection's lock, in the same step as the change of
 * state. An rhashtable cannot be changed with interrupts off on Linux 6.1.
 */
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "base/hash.h"
#include "cm_timewait.h"
#include "diag/params.h"
#include "diag/trace.h"

/* Longer than a stock rdma_cm goes on repeating its REP or DREQ. */
#define CM_TIMEWAIT_LIFETIME	(100 * HZ)

/* Each table has a bucket for every 32 KiB of memory, within these bounds. */
#define CM_BYTES_PER_BUCKET	SZ_32K
#define CM_BUCKETS_MIN		SZ_4K
#define CM_BUCKETS_MAX		SZ_256K
#define CM_BUCKET_LOCKS		1024

struct cm_timewait {
	struct cm_keys keys;
	struct cm_aged aged;
};

static struct hlist_head *cm_tables[CM_KEY_COUNT] __read_mostly;
static unsigned int cm_bucket_shift __read_mostly;
/* These nest inside a connection's lock, and never inside each other. */
static spinlock_t cm_bucket_locks[CM_BUCKET_LOCKS];
static siphash_key_t cm_secret __read_mostly;
static struct cm_hash_secret cm_bucket_secret __read_mostly;
static struct kmem_cache *cm_timewait_cache __read_mostly;

/* Each is independent of all others, so knowing some does not help to guess one. */
u32 cm_random_id(void)
{
	u32 id;

	do
		id = get_random_u32();
	while (!id);
	return id;
}

static __always_inline u64 cm_digest_add(u64 digest, const void *bytes, size_t length)
{
	const void *end = bytes + length;
	u64 word;

	for (; bytes < end; bytes += sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		digest = rol64((digest ^ word) * GOLDEN_RATIO_64, 29);
	}
	return digest;
}

/*
 * Tells a copy of a request or a LAP from a new one that has the same comm ID. It
 * need not be a secure hash: only a sender that knows the first message could imitate
 * it, and that sender could as well send a copy. It is never 0.
 */
u64 cm_digest(const union cm_msg *msg, const struct cm_endpoint *sender, const void *port)
{
	u64 digest = cm_digest_add((unsigned long)port, msg, sizeof(*msg));

	static_assert(sizeof(*msg) % sizeof(u64) == 0 && sizeof(*sender) % sizeof(u64) == 0);
	return (sender ? cm_digest_add(digest, sender, sizeof(*sender)) : digest) ?: 1;
}

/* No sender can choose an address that has another's hash. */
u64 cm_endpoint_secure_hash(const struct cm_endpoint *sender, const void *port)
{
	return siphash(sender, sizeof(*sender), &cm_secret) ^ (unsigned long)port;
}

static spinlock_t *cm_bucket_lock(u32 bucket)
{
	return &cm_bucket_locks[bucket % CM_BUCKET_LOCKS];
}

/* Our own IDs are random already. The peer's are hashed with a secret, against flooding. */
static __always_inline u32 cm_key_bucket(enum cm_key key, const struct cm_ids *ids)
{
	u64 remote[2];

	if (key == CM_KEY_LOCAL_ID)
		return ids->local_id >> cm_bucket_shift;
	remote[0] = (__force u64)ids->remote_guid;
	remote[1] = key == CM_KEY_REMOTE_ID ? ids->remote_id : ids->remote_qpn;
	return cm_hash(remote, sizeof(remote), 0, &cm_bucket_secret) >> cm_bucket_shift;
}

static struct cm_keys *cm_keys_of_node(struct hlist_node *node, enum cm_key key)
{
	return container_of(node - key, struct cm_keys, nodes[0]);
}

static __always_inline struct cm_keys *cm_bucket_search(u32 bucket, enum cm_key key,
							const struct cm_ids *ids)
{
	struct hlist_node *node;

	lockdep_assert_held(cm_bucket_lock(bucket));
	hlist_for_each(node, &cm_tables[key][bucket])
		if (cm_key_equal(key, &cm_keys_of_node(node, key)->ids, ids))
			return cm_keys_of_node(node, key);
	return NULL;
}

/*
 * Returns the connection or record that has the key, held, or NULL. Until a
 * connection is locked it can lose the key: cm_lookup() takes care of that.
 */
struct cm_keys *cm_keys_find(enum cm_key key, const struct cm_ids *ids)
{
	u32 bucket = cm_key_bucket(key, ids);
	struct cm_keys *keys;
	unsigned long flags;

	spin_lock_irqsave(cm_bucket_lock(bucket), flags);
	keys = cm_bucket_search(bucket, key, ids);
	if (keys)
		refcount_inc(&keys->refs);
	spin_unlock_irqrestore(cm_bucket_lock(bucket), flags);
	return keys;
}

bool cm_keys_exist(enum cm_key key, const struct cm_ids *ids)
{
	u32 bucket = cm_key_bucket(key, ids);
	unsigned long flags;
	bool exist;

	spin_lock_irqsave(cm_bucket_lock(bucket), flags);
	exist = cm_bucket_search(bucket, key, ids);
	spin_unlock_irqrestore(cm_bucket_lock(bucket), flags);
	return exist;
}

static struct cm_keys *cm_bucket_next_connection(u32 bucket, u32 *cursor)
{
	struct cm_keys *keys, *next = NULL;
	unsigned long flags;

	spin_lock_irqsave(cm_bucket_lock(bucket), flags);
	hlist_for_each_entry(keys, &cm_tables[CM_KEY_LOCAL_ID][bucket], nodes[CM_KEY_LOCAL_ID])
		if (!keys->is_timewait && keys->ids.local_id > *cursor &&
		    (!next || keys->ids.local_id < next->ids.local_id))
			next = keys;
	if (next) {
		refcount_inc(&next->refs);
		*cursor = next->ids.local_id;
	}
	spin_unlock_irqrestore(cm_bucket_lock(bucket), flags);
	return next;
}

/*
 * Returns the connection with the lowest comm ID above @cursor, held, and moves
 * @cursor there. The buckets are in the order of the IDs, so a reader can pause for
 * as long as it likes, and sees each lasting connection exactly once.
 */
struct cm_keys *cm_keys_next_connection(u32 *cursor)
{
	u32 bucket = *cursor >> cm_bucket_shift, last = U32_MAX >> cm_bucket_shift;
	const struct hlist_head *table = cm_tables[CM_KEY_LOCAL_ID];
	struct cm_keys *keys = NULL;

	for (; !keys && bucket <= last; bucket++)
		if (!hlist_empty(&table[bucket]))
			keys = cm_bucket_next_connection(bucket, cursor);
	return keys;
}

/*
 * For a connection that has finished or lingers: whether a request with this digest
 * is a copy of its own. Scripts and hardware send the same bytes for every
 * connection, so after a short while it is taken for a new request instead.
 */
bool cm_keys_is_repeat(const struct cm_keys *keys, u64 digest)
{
	return digest && digest == keys->digest &&
	       time_before64(get_jiffies_64(), keys->repeats_until);
}

/* Whether the peer's comm ID may go to a request with this digest, or to a REP with 0. */
bool cm_keys_yield(const struct cm_keys *keys, u64 digest)
{
	/* Pairs with cm_keys_finish(), since a claim does not lock the holder. */
	return smp_load_acquire(&keys->finished) && !cm_keys_is_repeat(keys, digest);
}

/* Takes the key that @keys->ids names. Returns false if another has it and does not yield. */
bool cm_keys_claim(struct cm_keys *keys, enum cm_key key)
{
	u32 bucket = cm_key_bucket(key, &keys->ids);
	struct cm_keys *holder;
	unsigned long flags;

	spin_lock_irqsave(cm_bucket_lock(bucket), flags);
	holder = cm_bucket_search(bucket, key, &keys->ids);
	if (holder && key == CM_KEY_REMOTE_ID && cm_keys_yield(holder, keys->digest)) {
		hlist_del_init(&holder->nodes[key]);
		holder = NULL;
	}
	if (!holder) {
		keys->buckets[key] = bucket;
		hlist_add_head(&keys->nodes[key], &cm_tables[key][bucket]);
	}
	spin_unlock_irqrestore(cm_bucket_lock(bucket), flags);
	return !holder;
}

/* Takes @preferred if that is free and not 0, and otherwise draws a comm ID. */
void cm_keys_claim_local_id(struct cm_keys *keys, u32 preferred)
{
	keys->ids.local_id = preferred ?: cm_random_id();
	while (!cm_keys_claim(keys, CM_KEY_LOCAL_ID))
		keys->ids.local_id = cm_random_id();
	cm_gauge_inc(CM_LIVE_EXCHANGES);
}

/* Takes @keys out of one table, if they are still in it, and puts any @heir in their place. */
static __always_inline void cm_keys_hand_over(struct cm_keys *keys, enum cm_key key,
					      struct cm_keys *heir)
{
	u32 bucket = keys->buckets[key];
	unsigned long flags;

	spin_lock_irqsave(cm_bucket_lock(bucket), flags);
	if (heir && cm_keys_claimed(keys, key)) {
		heir->buckets[key] = bucket;
		hlist_add_behind(&heir->nodes[key], &keys->nodes[key]);
	}
	hlist_del_init(&keys->nodes[key]);
	spin_unlock_irqrestore(cm_bucket_lock(bucket), flags);
}

void cm_keys_release(struct cm_keys *keys, enum cm_key key)
{
	if (cm_keys_claimed(keys, key))
		cm_keys_hand_over(keys, key, NULL);
}

/* The exchange is over. @keys->repeats_until must not change after this. */
void cm_keys_finish(struct cm_keys *keys)
{
	smp_store_release(&keys->finished, true); /* pairs with cm_keys_yield() */
}

/* Makes the next copy of the request a new request. */
void cm_keys_forget(struct cm_keys *keys)
{
	keys->forgotten = true;
	cm_keys_release(keys, CM_KEY_REMOTE_ID);
}

/*
 * A claim on another CPU may just have evicted a finished connection, and still be
 * writing to its node. Taking the bucket's lock waits for that before it is freed.
 */
static void cm_keys_leave_tables(struct cm_keys *keys, struct cm_keys *heir)
{
	if (cm_keys_claimed(keys, CM_KEY_LOCAL_ID)) {
		cm_keys_hand_over(keys, CM_KEY_LOCAL_ID, heir);
		if (!heir)
			cm_gauge_dec(CM_LIVE_EXCHANGES);
	}
	cm_keys_hand_over(keys, CM_KEY_REMOTE_ID, heir);
}

void cm_timewait_put(struct cm_keys *keys)
{
	if (!refcount_dec_and_test(&keys->refs))
		return;
	cm_msg_free(keys->answer);
	kmem_cache_free(cm_timewait_cache, container_of(keys, struct cm_timewait, keys));
}

static void cm_timewait_expire(struct cm_aged *aged)
{
	struct cm_keys *keys = &container_of(aged, struct cm_timewait, aged)->keys;

	cm_keys_leave_tables(keys, NULL);
	cm_timewait_put(keys);
}

/* Returns NULL if late duplicates need no record, as with an active end that has no answer. */
static struct cm_timewait *cm_timewait_create(const struct cm_keys *keys)
{
	struct cm_timewait *record;

	if (!keys->paired || keys->forgotten || (!keys->passive && !keys->answer))
		return NULL;
	/* Without one, a late copy of the request is taken for a new one, as stock takes it. */
	record = kmem_cache_zalloc(cm_timewait_cache, GFP_ATOMIC | __GFP_NOWARN);
	if (!record) {
		cm_drop(CM_DROP_NO_MEMORY, NULL, false, NULL);
		return NULL;
	}
	record->keys.exchange = keys->exchange;
	record->keys.is_timewait = true;
	refcount_set(&record->keys.refs, 1);
	return record;
}

static void cm_timewait_add(struct cm_timewait *record, struct cm_aging *list)
{
	int evicted;

	if (!cm_aging_add(list, &record->aged)) {
		cm_timewait_expire(&record->aged);
		return;
	}
	/* Two go for one that comes, so that the list shrinks to a limit that was lowered. */
	for (evicted = 0; evicted < 2 && cm_aging_count(list) > cm_param(max_remembered); evicted++)
		if (cm_aging_expire_oldest(list))
			cm_drop(CM_DROP_REMEMBERED_LIMIT, NULL, false, NULL);
}

/* A connection gives up all its keys, to a timewait record if one is needed. */
void cm_timewait_enter(struct cm_keys *keys, struct cm_device *dev)
{
	struct cm_timewait *record = cm_timewait_create(keys);

	cm_keys_release(keys, CM_KEY_REMOTE_QP);
	cm_keys_leave_tables(keys, record ? &record->keys : NULL);
	if (record)
		cm_timewait_add(record, &dev->timewait);
	else
		cm_msg_free(keys->answer);
	memset(&keys->exchange, 0, sizeof(keys->exchange));
}

void cm_timewait_init_device(struct cm_device *dev)
{
	cm_aging_init(&dev->timewait, CM_TIMEWAIT_LIFETIME, cm_timewait_expire);
}

void cm_timewait_exit(void)
{
	int key;

	for (key = 0; key < CM_KEY_COUNT; key++)
		kvfree(cm_tables[key]);
	kmem_cache_destroy(cm_timewait_cache);
}

int cm_timewait_init(void)
{
	u64 wanted = div_u64((u64)totalram_pages() << PAGE_SHIFT, CM_BYTES_PER_BUCKET);
	unsigned int bits = order_base_2(clamp_t(u64, wanted, CM_BUCKETS_MIN, CM_BUCKETS_MAX));
	int index;

	get_random_bytes(&cm_secret, sizeof(cm_secret));
	get_random_bytes(&cm_bucket_secret, sizeof(cm_bucket_secret));
	cm_bucket_shift = BITS_PER_TYPE(u32) - bits;
	for (index = 0; index < CM_BUCKET_LOCKS; index++)
		spin_lock_init(&cm_bucket_locks[index]);

	cm_timewait_cache = KMEM_CACHE(cm_timewait, 0);
	if (!cm_timewait_cache)
		return -ENOMEM;
	for (index = 0; index < CM_KEY_COUNT; index++) {
		cm_tables[index] = kvcalloc(BIT(bits), sizeof(struct hlist_head), GFP_KERNEL);
		if (!cm_tables[index]) {
			cm_timewait_exit();
			return -ENOMEM;
		}
	}
	return 0;
}
