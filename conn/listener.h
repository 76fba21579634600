/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Listeners, and the count of requests that nobody has answered yet. */
#ifndef CM_LISTEN_H
#define CM_LISTEN_H

#include <linux/completion.h>
#include <linux/wait.h>

#include "cm_msgs.h"
#include "diag/owner.h"

struct cm_conn;
struct cm_event;

/* Requests that wait for one of a fixed number of workers. It is under the listener's lock. */
struct cm_request_queue {
	struct list_head waiting;
	unsigned int idle_workers;
};

struct cm_listener {
	struct hlist_node node;
	const void *device;		/* only compared */
	__be64 service_id;
	struct cm_conn *conn;		/* the listening ID, held */
	refcount_t refs;
	unsigned int shares;		/* destroys still to come, under the table's lock */

	unsigned int backlog;
	atomic_t unanswered;
	atomic_long_t requests;
	atomic_long_t drops;
	unsigned long dropped_at;	/* jiffies */
	unsigned long since;
	u64 serial;			/* falls along each chain of the table */

	/* The program for which rdma_cm listens, unless there have been several. */
	struct cm_owner *opener;
	bool opened_by_several;

	/* These only decide whether a request waits a little, so they need no lock. */
	atomic_t answers;		/* accepts and rejects so far */
	unsigned long shed_at;		/* when a request was last shed */
	unsigned long shed_since;	/* and the first since a long pause */
	wait_queue_head_t answered;

	spinlock_t lock;		/* inside a connection's; covers the next two */
	unsigned int handlers;		/* workers that are in the consumer */
	bool closed;
	struct completion idle;
	struct rcu_head rcu;
	unsigned int queue_count;
	struct cm_request_queue queues[];
};

/* The counts that one received request is in. */
struct cm_admission {
	struct cm_listener *listener;
	atomic_t *source;
};

/* A reader's place in the table. It starts as all zeros, and holds nothing. */
struct cm_listener_cursor {
	unsigned int bucket;
	u64 serial;			/* of the last that was read in that bucket, or 0 */
	struct cm_listener *last;	/* valid while the table's count of removals is the next */
	u64 removals;
};

struct cm_listener_summary {
	__be64 service_id;
	u32 users;
	u32 backlog;
	u32 unanswered;
	u64 requests;
	u64 drops;
	u64 age_ms;
	u64 dropped_ms;
};

struct cm_conn *cm_listener_add(struct cm_conn *conn, __be64 service_id, bool share);
struct cm_listener *cm_listener_remove(struct cm_conn *conn, bool *shared);
bool cm_listener_close(struct cm_listener *listener);
struct cm_listener *cm_listener_find(const void *device, __be64 service_id);
void cm_listener_put(struct cm_listener *listener);
struct cm_conn *cm_listener_next(struct cm_listener_cursor *cursor,
				 struct cm_listener_summary *summary);
void cm_listener_count_drop(struct cm_listener *listener);

struct cm_request_queue *cm_listener_queue(struct cm_listener *listener, u32 port_num);
bool cm_listener_get_worker(struct cm_event *request);
unsigned long cm_listener_overload(const struct cm_listener *listener);
void cm_listener_note_shed(struct cm_listener *listener);
bool cm_listener_await_room(struct cm_event *request, int answers);
bool cm_listener_enter(struct cm_listener *listener);
struct cm_event *cm_listener_pass_worker(struct cm_event *request, bool entered);

enum cm_drop cm_admit(struct cm_admission *admission, struct cm_listener *listener,
		      const struct cm_endpoint *sender, bool in_backlog);
void cm_admission_leave_backlog(struct cm_admission *admission, bool answered);
void cm_admission_end(struct cm_admission *admission);

#endif /* CM_LISTEN_H */
