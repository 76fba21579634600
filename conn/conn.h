/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A connection, and the one way to change it: lock it, decide on an input, and apply that. */
#ifndef CM_CONN_H
#define CM_CONN_H

#include "base/work.h"
#include "cm_mad.h"
#include "cm_timewait.h"
#include "conn/listener.h"
#include "diag/params.h"
#include "diag/record.h"
#include "diag/trace.h"

/* How long a copy of a message may still be on its way. */
#define CM_IN_FLIGHT_MS 1000U

struct cm_challenge;
struct cm_event;
struct cm_pending;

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

/* Only a connection that has, or has been offered, more than one path has this. */
struct cm_alt {
	struct cm_addr addr;	/* after a migration, the former primary */
	struct cm_addr proposed;
	struct cm_addr former;	/* the primary, before the peer moved */
	bool loaded;		/* @addr is the alternate */
	bool by_lap;		/* and came after the QP was set up */
	struct cm_pending *lap_msg;

	/* The peer's latest LAP, and our MRA or APR for it. */
	__be64 tid;
	u64 digest;
	union cm_msg *answer;
	struct ratelimit_state laps;
};

/* A message that awaits an answer, under its connection's lock. */
struct cm_pending {
	struct cm_conn *conn;
	struct cm_ah *ah;			/* of the latest transmission, or NULL */
	struct ib_mad_send_buf *in_flight;	/* until its completion; only compared */
	struct cm_schedule schedule;
	struct cm_repair_entry repair;		/* whose peer is held */
	u32 qpn;
	enum ib_wc_status error;
	bool paced;				/* it may not be sent until the pacing says so */
	bool withheld;				/* a regular copy waits for a place */
	bool posted;				/* the device has taken a copy */
	union cm_msg msg;
};

/*
 * The references in @keys are one for not being DEAD, and one for each of the timer,
 * a queued work item, a send in flight, the listener and a lookup.
 *
 * Up to 744 bytes, eleven fit in two pages. Beyond that it costs a tenth more memory.
 */
struct cm_conn {
	struct ib_cm_id id;
	struct cm_device *dev;		/* NULL if the device has no CM */

	spinlock_t lock;		/* held with interrupts off; covers all below */
	enum cm_state state : 8;
	enum cm_lap_state lap_state : 8;
	bool destroyed : 1;		/* the consumer has let go */
	bool id_used : 1;		/* a request has had id.local_id, so the next needs another */
	bool delivering : 1;		/* a worker has its events, or will come for them */
	bool in_handler : 1;
	struct cm_keys keys;
	unsigned long since;		/* jiffies at the last change of state */
	struct cm_pending *msg;		/* a REQ, REP, DREQ or SIDR_REQ */
	struct cm_listener *listener;	/* in LISTEN; under the listener table's lock instead */
	struct cm_admission admission;
	struct list_head link;		/* in the device, while there is an address */
	struct cm_watched watched;	/* while ESTABLISHED */
	struct cm_owner *owner;		/* held; only known for rdma_cm's IDs */

	/* A new REQ or SIDR_REQ on a used ID starts all of this afresh. */
	struct_group(attempt,
		struct cm_addr addr;
		struct cm_alt *alt;
		struct cm_endpoint sender;	/* of the REQ or REP */
		struct cm_challenge *challenge;
		union cm_msg *answer;		/* our RTU or MRA, if it has private data */
		__be64 tid;			/* that our answers echo */
		struct cm_qp qp;
		u32 stale_id;			/* the comm ID of the REP that we rejected as stale */
		u32 stale_at;			/* and when, in the low bits of jiffies */
		u32 mra_id;			/* the peer's comm ID, if only its MRA has told us */
		u32 interval_ms;
		u8 retries;
		u8 response_timeout;
		u8 peer_timeout;		/* after which the peer repeats its REQ */
		u8 mra_timeout;
		bool probed;			/* the peer has been asked if it is established */
		bool failed;			/* a failure has been recorded */
		enum cm_cause loss : 8;		/* why keepalive has given it up, if it has */
		bool mra_due;			/* a delayed MRA is to be sent at @expires */
		u16 source_port;		/* of rdma_cm's client */
		u16 counted_port;		/* the first that the attempt used */
		struct cm_history history;
	);

	/* One timer serves both pending messages, an MRA, and the end of TIMEWAIT and LINGER. */
	struct timer_list timer;
	struct work_struct timer_work;
	struct work_struct ah_work;	/* does the same, but may make an address handle */
	unsigned long expires;

	struct cm_event *events;	/* oldest first */
	struct completion *destroyer;	/* waits for the running handler */
	union {				/* batch.c has these while @delivering */
		struct llist_node ready;
		struct work_struct event_work;
	};
};

/**
 * struct cm_step - One input on its way through a locked connection.
 * @input: What happened.
 * @effects: What the table has decided, and after cm_step_apply() what was done.
 * @has_data: @msg has private data, so it cannot be made again from nothing.
 * @now: The time of the input.
 * @msg: The consumer's message, without IDs. If it is NULL, the CM makes its own.
 * @received: The message that is the input, if one is.
 * @event: Taken, and set to NULL, if the input raises an event.
 * @proposed: Taken if the input proposes an alternate path.
 * @ah: For sending, or an error. With none, a pending message is left to the timer.
 * @flags: The interrupt state, from cm_step_begin() to cm_step_end().
 */
struct cm_step {
	enum cm_input input;
	struct cm_effects effects;
	bool has_data;
	u64 now;
	union cm_msg *msg;
	const union cm_msg *received;
	struct cm_event *event;
	struct cm_addr *proposed;
	struct cm_ah *ah;
	unsigned long flags;
};

/* Whether the input is acted on, as against refused or only replied to. */
static inline bool cm_step_accepted(const struct cm_step *step)
{
	return !step->effects.drop && !step->effects.reply;
}

static inline struct cm_conn *cm_conn_of(struct ib_cm_id *id)
{
	return container_of(id, struct cm_conn, id);
}

/* Our LAP that awaits an answer, or NULL. */
static inline struct cm_pending *cm_conn_lap_msg(const struct cm_conn *conn)
{
	return conn->alt ? conn->alt->lap_msg : NULL;
}

/* Returns NULL for a timewait record, and for NULL. */
static inline struct cm_conn *cm_conn_of_keys(struct cm_keys *keys)
{
	return keys && !keys->is_timewait ? container_of(keys, struct cm_conn, keys) : NULL;
}

/* conn.c */
int cm_conn_init(void);
void cm_conn_exit(void);
struct cm_conn *cm_conn_alloc(struct cm_device *dev, work_func_t timer_work, work_func_t ah_work);
void cm_conn_free(struct cm_conn *conn);
struct cm_alt *cm_alt_alloc(void);
void cm_lookup_end(struct cm_keys *keys);
void cm_conn_link(struct cm_conn *conn, struct list_head *list);
void cm_conn_leave_device(struct cm_conn *conn);
void cm_conn_end_attempt(struct cm_conn *conn);
void cm_conn_publish_ids(struct cm_conn *conn);
void cm_conn_queue(struct cm_conn *conn, struct workqueue_struct *queue, struct work_struct *work);
void cm_conn_set_timer(struct cm_conn *conn, unsigned long expires);
void cm_conn_stop_timer(struct cm_conn *conn);
struct cm_ah *cm_conn_get_ah(struct cm_conn *conn, bool own_label, bool may_sleep,
			     unsigned long *flags) __must_hold(&conn->lock);

static inline struct cm_conn *cm_conn_hold(struct cm_conn *conn)
{
	refcount_inc(&conn->keys.refs);
	return conn;
}

/* Any context. */
static inline void cm_conn_put(struct cm_conn *conn)
{
	if (refcount_dec_and_test(&conn->keys.refs))
		cm_conn_free(conn);
}

static inline void cm_conn_unlock_put(struct cm_conn *conn)
{
	__acquire(&conn->lock);
	spin_unlock_irq(&conn->lock);
	cm_conn_put(conn);
}

/* Drops a reference that cannot be the last, since the caller has another. */
static inline void cm_conn_put_extra(struct cm_conn *conn)
{
	refcount_dec(&conn->keys.refs);
}

/**
 * cm_lookup - Find what has a key, and lock it if it is a connection.
 * @key: Which of @ids to look for.
 * @ids: Its value.
 *
 * A connection may end, or start a new attempt, while we wait for its lock. Then the
 * search starts again, so no message is judged by a connection that has lost the key.
 *
 * Context: Interrupts must be on.
 * Return: The keys of a connection or of a timewait record, for cm_lookup_end(); or NULL.
 */
static __always_inline struct cm_keys *cm_lookup(enum cm_key key, const struct cm_ids *ids)
{
	struct cm_conn *conn;
	struct cm_keys *keys;

	for (;;) {
		keys = cm_keys_find(key, ids);
		conn = cm_conn_of_keys(keys);
		if (!conn)
			return keys;
		spin_lock_irq(&conn->lock);
		/* Sparse cannot follow a lock that is held on only some returns. */
		__release(&conn->lock);
		if (cm_keys_have(keys, key, ids))
			return keys;
		cm_conn_unlock_put(conn);
	}
}

/* report.c */
void cm_conn_find_owner(struct cm_conn *conn, __be64 service_id, u32 qpn);
void cm_conn_describe(const struct cm_conn *conn, struct cm_record *record, u64 now);
void cm_handler_describe(ib_cm_handler handler, struct cm_record *record);
void cm_conn_note_attempt(struct cm_conn *conn, const union cm_msg *request);
void cm_conn_note_established(struct cm_conn *conn, const struct cm_step *step);
void cm_conn_note_end(struct cm_conn *conn, const struct cm_step *step, const union cm_msg *sent);
void cm_port_note_refusal(struct cm_port *port, const union cm_msg *request,
			  const struct cm_endpoint *local, const struct cm_endpoint *sender,
			  unsigned int code);
struct cm_trace_who cm_conn_who(const struct cm_conn *conn);

/* retransmit.c */
enum cm_ah_need { CM_NEEDS_NO_AH, CM_NEEDS_ANY_AH, CM_NEEDS_OWN_LABEL };

int cm_pending_init(void);
void cm_pending_exit(void);
int cm_send_once(struct cm_conn *conn, const union cm_msg *msg, struct cm_ah *ah, u64 now);
int cm_pending_start(struct cm_conn *conn, struct cm_pending **where, const union cm_msg *msg,
		     struct cm_ah *ah, u64 now);
void cm_pending_stop(struct cm_pending *pending, const union cm_msg *answer, u64 now);
void cm_pending_extend(struct cm_pending *pending, u32 ms, u64 now);
enum cm_ah_need cm_pending_run(struct cm_pending *pending, struct cm_ah *made, u64 now);
struct cm_ah *cm_pending_find_ah(struct cm_pending *pending, bool own_label);
void cm_pending_linger(struct cm_pending *pending, u64 now);
bool cm_pending_echo(struct cm_pending *pending, u64 now);
void cm_pending_completed(struct cm_conn *conn, const struct ib_mad_send_buf *buf,
			  enum ib_wc_status status);

static inline bool cm_pending_was_sent(const struct cm_pending *pending)
{
	return pending->repair.first_sent;
}

/* compose.c */
int cm_step_emit(struct cm_conn *conn, struct cm_step *step, union cm_msg *msg);
void cm_step_compose(const struct cm_conn *conn, const struct cm_effects *effects,
		     union cm_msg *msg);
const union cm_msg *cm_conn_kept_answer(const struct cm_conn *conn,
					const struct cm_effects *effects);

/* step.c */
void cm_step_init(void);
void cm_step_decide(const struct cm_conn *conn, struct cm_step *step, enum cm_input input);
int cm_step_apply(struct cm_conn *conn, struct cm_step *step);
int cm_step_run(struct cm_conn *conn, struct cm_step *step, enum cm_input input);
void cm_step_begin(struct cm_conn *conn, struct cm_step *step, enum cm_input input,
		   bool may_sleep) __acquires(&conn->lock);

static inline void cm_step_end(struct cm_conn *conn, struct cm_step *step) __releases(&conn->lock)
{
	spin_unlock_irqrestore(&conn->lock, step->flags);
	cm_ah_put(step->ah);
}

/* timer.c */
void cm_timer_work(struct work_struct *work);
void cm_timer_ah_work(struct work_struct *work);

/* id.c */
struct cm_conn *cm_id_create(struct ib_device *device, struct cm_device *dev,
			     ib_cm_handler handler, void *context);
struct cm_conn *cm_id_listen(struct cm_conn *conn, __be64 service_id, bool share);
bool cm_id_end(struct cm_conn *conn, enum cm_input input, struct completion *handler_done);
void cm_id_destroy(struct cm_conn *conn, enum cm_input input);
void cm_ids_end_without_source(struct cm_device *dev);
void cm_ids_end_with_device(struct cm_device *dev);

/* deliver.c */
void cm_deliver_events(struct cm_conn *conn);

/* qp.c */
int cm_qp_attr(const struct cm_conn *conn, struct ib_qp_attr *attr, int *mask);

/* active.c */
int cm_active_req(struct cm_conn *conn, union cm_msg *msg, struct ib_cm_req_param *param);
int cm_active_sidr_req(struct cm_conn *conn, union cm_msg *msg,
		       struct ib_cm_sidr_req_param *param);
int cm_active_lap(struct cm_conn *conn, union cm_msg *msg, struct sa_path_rec *path);

#endif /* CM_CONN_H */
