/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An exchange is one attempt to connect, or one SIDR request, as the wire
 * knows it. Messages find their connection through it, and it stays behind
 * after the connection to recognise and answer late duplicates.
 */
#ifndef CM_TIMEWAIT_H
#define CM_TIMEWAIT_H

#include <linux/rhashtable.h>

#include "cm_path.h"

struct cm_conn;

enum cm_exchange_flag {
	CM_X_PASSIVE,
	CM_X_CLAIMED,		/* someone has the right to write @peer */
	CM_X_PAIRED,		/* the REQ or REP was accepted: @peer and @sender are fixed */
	CM_X_QP_FREE,		/* the peer may use its QP for another connection */
	CM_X_FINISHED,		/* and its comm ID for another request */
	CM_X_FORGOTTEN,		/* even for the same request */
	CM_X_HASHED_COMM,
	CM_X_HASHED_QP,
};

/* Two keys that overlap in the GUID. For SIDR a hash of the sender stands in for that. */
struct cm_peer_ids {
	u32 comm_id;
	__be64 guid;
	u32 qpn;
} __packed __aligned(4);

struct cm_exchange {
	struct rhash_head by_local_id;
	struct rhash_head by_comm_id;
	struct rhash_head by_qpn;
	u32 local_id;
	refcount_t refs;
	struct cm_peer_ids peer;
	unsigned long flags;
	struct cm_conn __rcu *conn;
	const struct cm_device *dev;	/* only compared */
	struct cm_place sender;		/* of the REQ or REP */
	u64 digest;			/* of the request, its sender and its port */
	union cm_msg *answer;		/* our REJ, SIDR_REP or DREP; set at most once */
	union {
		struct cm_aged aged;
		struct rcu_head rcu;
	};
};

extern struct rhashtable cm_exchanges;

int cm_timewait_init(void);
void cm_timewait_exit(void);
void cm_timewait_init_device(struct cm_device *dev);

static inline bool cm_exchange_is(const struct cm_exchange *x, enum cm_exchange_flag flag)
{
	return test_bit_acquire(flag, &x->flags);
}

static inline void cm_exchange_mark(struct cm_exchange *x, enum cm_exchange_flag flag)
{
	/* Pairs with cm_exchange_is(): whoever sees the flag sees what it stands for. */
	smp_mb__before_atomic();
	set_bit(flag, &x->flags);
}

static inline u32 cm_exchange_remote_id(const struct cm_exchange *x)
{
	return cm_exchange_is(x, CM_X_PAIRED) ? x->peer.comm_id : 0;
}

/* Any context. */
u32 cm_random_id(void);
u64 cm_digest(const void *bytes, size_t length, u64 salt);
void cm_exchange_keep(struct cm_exchange *x, union cm_msg *answer);
const union cm_msg *cm_exchange_answer(const struct cm_exchange *x);

/* Process context with no connection's lock held, since Linux 6.1's rhashtable needs that. */
struct cm_exchange *cm_exchange_create(struct cm_conn *conn, u32 local_id);
void cm_exchange_put(struct cm_exchange *x);
void cm_exchange_retire(struct cm_exchange *x, struct cm_device *dev);
struct cm_exchange *cm_exchange_by_local_id(u32 local_id);
struct cm_exchange *cm_exchange_by_comm_id(const struct cm_peer_ids *peer);
struct cm_exchange *cm_exchange_by_qpn(const struct cm_peer_ids *peer);
int cm_exchange_claim(struct cm_exchange *x, const struct cm_peer_ids *peer, bool with_qp);

#endif /* CM_TIMEWAIT_H */
