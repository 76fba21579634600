/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Listeners, and the count of requests that nobody has answered yet. */
#ifndef CM_LISTEN_H
#define CM_LISTEN_H

#include "cm_path.h"

struct cm_conn;
struct cm_event;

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

	spinlock_t lock;		/* inside a connection's; covers the next four */
	struct list_head waiting;	/* requests that have no worker yet */
	unsigned int workers;
	unsigned int handlers;		/* those of the workers that are in the consumer */
	bool closed;
	struct completion idle;
	struct rcu_head rcu;
};

/* The counts that one received request is in. */
struct cm_admission {
	struct cm_listener *listener;
	atomic_t *source;
};

int cm_listen(struct cm_conn *conn, __be64 service_id);
struct cm_conn *cm_listen_share(struct cm_conn *candidate, __be64 service_id);
bool cm_listen_stop(struct cm_conn *conn);
void cm_listener_for_each(void (*visit)(struct cm_listener *listener, void *data), void *data);

struct cm_listener *cm_listener_find(const void *device, __be64 service_id);
void cm_listener_put(struct cm_listener *listener);

bool cm_listener_take_turn(struct cm_event *request);
struct cm_event *cm_listener_pass_turn(struct cm_listener *listener);
bool cm_listener_enter(struct cm_listener *listener);
void cm_listener_exit(struct cm_listener *listener);

enum cm_drop cm_admit(struct cm_admission *admission, struct cm_listener *listener,
		      const struct cm_place *sender, bool in_backlog);
void cm_admission_leave_backlog(struct cm_admission *admission);
void cm_admission_end(struct cm_admission *admission);

#endif /* CM_LISTEN_H */
