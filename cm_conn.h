/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A connection, and the one way to change it: lock, give it an input, unlock. */
#ifndef CM_CONN_H
#define CM_CONN_H

#include "cm_history.h"
#include "cm_listen.h"
#include "cm_timewait.h"

/* What the two ends have agreed for our queue pair, in the order that packs best. */
struct cm_qp {
	u32 local_qpn : 24;
	u8 type;
	u32 remote_qpn : 24;
	u8 mtu;
	u32 sq_psn : 24;
	u8 initiator_depth;
	u32 rq_psn : 24;
	u8 responder_resources;
	u16 data_dlid;		/* for data, where that differs from the CM's path */
	u8 retry_count;
	u8 rnr_retry_count;
};

/* Only for a connection that has, or has been offered, an alternate path. */
struct cm_alt {
	struct cm_addr addr;	/* after a migration, the former primary */
	struct cm_addr proposed;
	bool loaded;		/* @addr is the alternate */
	bool by_lap;		/* and came after the QP was set up */

	/* The peer's latest LAP, and our MRA or APR for it. */
	__be64 tid;
	u64 digest;
	union cm_msg *answer;
	struct ratelimit_state laps;
};

/* All that a new REQ or SIDR_REQ replaces. */
struct cm_attempt {
	struct cm_exchange *exchange;
	struct cm_addr addr;
	struct cm_alt *alt;
	union cm_msg *answer;	/* our RTU or MRA, if it has private data */
	__be64 tid;		/* that our answers echo */
	struct cm_qp qp;
	u32 stale_id;		/* the comm ID of the REP that we rejected as stale */
	u32 interval_ms;
	u8 retries;
	u8 response_timeout;
	u8 mra_timeout;
	struct cm_history history;
};

struct cm_conn {
	struct ib_cm_id id;
	struct cm_device *dev;		/* NULL if the device has no CM */
	refcount_t refs;		/* one is for not being DEAD */

	spinlock_t lock;		/* with interrupts off; covers all below */
	enum cm_state state : 8;
	enum cm_lap_state lap_state : 8;
	bool destroyed;			/* the consumer has let go */
	bool delivering;		/* it has a worker, or awaits one or its turn */
	bool in_handler;
	unsigned long since;		/* jiffies at the last change of state */
	struct cm_attempt attempt;
	struct cm_slot *msg;
	struct cm_slot *lap_msg;
	struct cm_listener *listener;	/* in LISTEN; under the listener table's lock */
	struct cm_admission admission;
	struct list_head link;		/* in the device, while there is an address */

	struct list_head events;
	struct completion *destroyer;	/* waits for the handler */
	union {				/* cm_lane.c's, while @delivering */
		struct list_head ready;
		struct work_struct event_work;
	};
	union {
		struct delayed_work expiry;
		struct rcu_head rcu;
	};
};

/**
 * struct cm_step - One input on its way through a connection.
 * @input: What happened.
 * @may_sleep: Whether cm_conn_lock() may sleep to make an address handle.
 * @has_data: @msg has private data, so it cannot be made again from nothing.
 * @msg: The consumer's message, without IDs. If NULL the CM makes its own.
 * @received: The message that is the input.
 * @event: Taken, and set to NULL, if the input raises an event.
 * @proposed: Taken if the input proposes an alternate path.
 * @handle: For sending, or an error. cm_conn_lock() finds one if it is needed.
 * @effects: What cm_conn_input() did.
 * @died: The connection is now DEAD.
 * @retired: An exchange to let go of after unlocking.
 * @flags: The caller's interrupt state.
 */
struct cm_step {
	enum cm_input input;
	bool may_sleep;
	bool has_data;
	union cm_msg *msg;
	const union cm_msg *received;
	struct cm_event *event;
	struct cm_addr *proposed;
	struct cm_handle *handle;

	struct cm_effects effects;
	bool died;
	struct cm_exchange *retired;
	unsigned long flags;
};

static inline struct cm_conn *cm_conn_of(struct ib_cm_id *id)
{
	return container_of(id, struct cm_conn, id);
}

static inline struct cm_conn *cm_conn_hold(struct cm_conn *conn)
{
	refcount_inc(&conn->refs);
	return conn;
}

void cm_conn_put(struct cm_conn *conn);

void cm_conn_lock(struct cm_conn *conn, struct cm_step *step) __acquires(&conn->lock);
void cm_conn_unlock(struct cm_conn *conn, struct cm_step *step) __releases(&conn->lock);
struct cm_conn *cm_conn_of_exchange(struct cm_exchange *x, struct cm_step *step);
void cm_conn_release(struct cm_conn *conn, struct cm_step *step);
bool cm_conn_accepts(const struct cm_conn *conn, enum cm_input input);
int cm_conn_input(struct cm_conn *conn, struct cm_step *step);
int cm_conn_step(struct cm_conn *conn, struct cm_step *step);
void cm_conn_expire(struct work_struct *work);

#endif /* CM_CONN_H */
