/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The keys by which a message finds its connection, and the record that outlives one. */
#ifndef CM_TIMEWAIT_H
#define CM_TIMEWAIT_H

#include <linux/slab.h>

#include "cm_compat.h"
#include "peer/port.h"

enum cm_key {
	CM_KEY_LOCAL_ID,	/* our comm ID, which every message but a request names */
	CM_KEY_REMOTE_ID,	/* the peer's GUID and comm ID, which show a repeated request */
	CM_KEY_REMOTE_QP,	/* the peer's GUID and QP, which show a stale connection */
	CM_KEY_COUNT
};

/* A SIDR_REQ names no CA, so a hash of its sender stands in for the GUID. */
struct cm_ids {
	__be64 remote_guid;
	u32 local_id;
	u32 remote_id;
	u32 remote_qpn;
};

/*
 * A connection and a timewait record both contain this, as TCP's two kinds of socket
 * both contain a struct sock_common. A connection's is under the connection's lock.
 * A record's @exchange never changes, so a reference is enough to read it.
 */
struct cm_keys {
	struct hlist_node nodes[CM_KEY_COUNT];	/* each under its bucket's lock */
	u32 buckets[CM_KEY_COUNT];
	refcount_t refs;			/* of the connection or the record */

	struct_group(exchange,
		struct cm_ids ids;
		u64 digest;		/* of the request, its sender and its port */
		u64 repeats_until;	/* jiffies; after that the same request is a new one */
		union cm_msg *answer;	/* our last message, for replaying */
		bool passive;
		bool paired;		/* the REQ or REP was accepted, so the remote IDs are fixed */
		bool finished;		/* the peer may use its comm ID for another request */
		bool forgotten;		/* and even for the same request */
	);
	bool is_timewait;
};

int cm_timewait_init(void);
void cm_timewait_exit(void);
void cm_timewait_init_device(struct cm_device *dev);

/* All the rest run in any context. */
u32 cm_random_id(void);
u64 cm_digest(const union cm_msg *msg, const struct cm_endpoint *sender, const void *port);
u64 cm_endpoint_secure_hash(const struct cm_endpoint *sender, const void *port);

struct cm_keys *cm_keys_find(enum cm_key key, const struct cm_ids *ids);
bool cm_keys_exist(enum cm_key key, const struct cm_ids *ids);
struct cm_keys *cm_keys_next_connection(u32 *cursor);
bool cm_keys_is_repeat(const struct cm_keys *keys, u64 digest);
bool cm_keys_yield(const struct cm_keys *keys, u64 digest);

void cm_keys_claim_local_id(struct cm_keys *keys, u32 preferred);
bool cm_keys_claim(struct cm_keys *keys, enum cm_key key);
void cm_keys_release(struct cm_keys *keys, enum cm_key key);
void cm_keys_finish(struct cm_keys *keys);
void cm_keys_forget(struct cm_keys *keys);

void cm_timewait_enter(struct cm_keys *keys, struct cm_device *dev);
void cm_timewait_put(struct cm_keys *keys);

/* For the copy of an answer. Few connections have one, and even kfree(NULL) has its cost. */
static inline void cm_msg_free(union cm_msg *answer)
{
	if (unlikely(answer))
		kfree(answer);
}

static inline bool cm_keys_claimed(const struct cm_keys *keys, enum cm_key key)
{
	return !hlist_unhashed_lockless(&keys->nodes[key]);
}

static inline bool cm_key_equal(enum cm_key key, const struct cm_ids *a, const struct cm_ids *b)
{
	if (key == CM_KEY_LOCAL_ID)
		return a->local_id == b->local_id;
	if (a->remote_guid != b->remote_guid)
		return false;
	return key == CM_KEY_REMOTE_ID ? a->remote_id == b->remote_id :
					 a->remote_qpn == b->remote_qpn;
}

static inline bool cm_keys_have(const struct cm_keys *keys, enum cm_key key,
				const struct cm_ids *ids)
{
	return cm_keys_claimed(keys, key) && cm_key_equal(key, &keys->ids, ids);
}

static inline u32 cm_keys_remote_id(const struct cm_keys *keys)
{
	return keys->paired ? keys->ids.remote_id : 0;
}

#endif /* CM_TIMEWAIT_H */
