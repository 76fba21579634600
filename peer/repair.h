/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A port's pending messages, and which of them gets an early copy. */
#ifndef CM_REPAIR_H
#define CM_REPAIR_H

#include <linux/hrtimer.h>
#include <linux/rbtree.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "diag/params.h"
#include "proto/budget.h"
#include "proto/fsm.h"

struct cm_peer;

/* What a port's answers, or one peer's, say against the time-out being too short. */
struct cm_evidence {
	u64 answered_first_sent;	/* when the newest message that was answered first went */
	unsigned int plain_answers;	/* to messages sent only once, and not yet relied on */
};

/* Since Linux 6.17, stock has this many of a port's messages unanswered at most. */
#define CM_STOCK_WINDOW		128U
/* In microseconds. A peer that says nothing for so long is dead, or waits for more requests. */
#define CM_LONG_SILENCE		10000000

/* CM_STOCK_WINDOW places for messages. */
struct cm_places {
	unsigned int taken;
	unsigned int passes;		/* so many unsent ones may go without a place */
	struct list_head sent;		/* these wait for one, oldest first */
	struct rb_root_cached unsent;	/* and after them these, by @asked_at */
	u64 moved_at;			/* when one was last taken or freed */
};

/* One for each port. */
struct cm_repair {
	/* Inside a connection's. Covers all below, each entry and the peers' measurements. */
	spinlock_t lock;
	struct list_head young;		/* oldest first */
	struct rb_root_cached queue;
	struct cm_budget budget;
	struct cm_places quota;		/* see quota.c */
	struct cm_places retries;	/* see retries.c */
	struct cm_rtt rtt;		/* of all the port's peers together */
	u64 answered_at;
	u64 answered_sent;		/* when the newest message that was answered was sent */
	struct cm_evidence evidence;
	u64 probed_at;
	unsigned int probes;		/* since the latest answer */
	u64 timer_due;
	struct delayed_work timer;
};

enum cm_window_state {
	CM_WINDOW_IDLE,			/* open, and watching for a burst */
	CM_WINDOW_CLOSED,
	CM_WINDOW_OPENED,		/* open until the burst is over */
};

/* One for each port, under the lock in its struct cm_repair. See window.c. */
struct cm_window {
	enum cm_window_state state;
	unsigned int unanswered;	/* REQs that have been let go */
	unsigned int before_burst;	/* how many of those there were at @burst_start */
	unsigned int answers;		/* since then */
	unsigned int released;		/* by answers, while closed */
	unsigned int waiting_count;
	struct list_head waiting;
	u64 burst_start;
	u64 heard_at;
	u64 answered_sent;		/* when the REQ that was last answered was sent */
	struct delayed_work timer;
};

/* One for each port, under the same lock. See spread.c. */
struct cm_spread {
	struct list_head waiting;
	unsigned int waiting_count;
	unsigned int most_waiting;	/* since there were none */
	u64 next_ns;			/* when the next REQ may go */
	struct hrtimer timer;
	struct work_struct work;
};

/* One for each peer, under the same lock. See quota.c. */
struct cm_quota {
	unsigned int used;		/* by REQs that have had neither an answer nor an MRA */
	unsigned int extra;		/* those of them that have no place */
	unsigned int quick_answers;
	bool ran_out;			/* a REQ has found no place */
	bool lifted;			/* by the peer's silence */
	bool stalls;			/* a REQ was overtaken, and needed a regular copy */
	u64 quickest;			/* the least time to an answer, or 0 */
};

enum cm_entry_place {
	CM_ENTRY_UNLISTED,
	CM_ENTRY_WINDOWED,		/* a REQ that waits for its port's window */
	CM_ENTRY_PACED,		/* a REQ that is yet to be sent, on its peer's list */
	CM_ENTRY_SPREAD,		/* a REQ that waits for a gap after the one before */
	CM_ENTRY_YOUNG,			/* sent so lately that it cannot be overdue */
	CM_ENTRY_QUEUED,		/* in the port's queue, by @due */
	CM_ENTRY_HELD,		/* on its silent peer's list, while another message probes */
	CM_ENTRY_GRANTED,		/* its owner has been woken to send an early copy */
};

enum cm_quota_place { CM_QUOTA_NONE, CM_QUOTA_WAITING, CM_QUOTA_PLACED, CM_QUOTA_EXTRA };

enum cm_retry_place {
	CM_RETRY_FREE,			/* it needs no place */
	CM_RETRY_PLACED,
	CM_RETRY_WAITING,
	CM_RETRY_OVERDUE,		/* waiting, and a regular copy has been withheld */
};

struct cm_conn;
struct cm_repair_entry;

/**
 * struct cm_repair_ops - What a port asks of a message's connection, under the port's lock.
 * @wake: Queue its work item, which will ask what is due.
 * @set_timer: The message is no longer young. Until then it needs no timer.
 * @hold: Return the connection, held, for @serve.
 * @serve: Without the lock, do what the work item would, and let the connection go.
 */
struct cm_repair_ops {
	void (*wake)(struct cm_repair_entry *entry);
	void (*set_timer)(struct cm_repair_entry *entry, u64 now);
	struct cm_conn *(*hold)(struct cm_repair_entry *entry);
	void (*serve)(struct cm_conn *conn);
};

/* The port's view of a pending message. Its connection is locked too wherever a time is written. */
struct cm_repair_entry {
	struct cm_peer *peer;
	const struct cm_repair_ops *ops;
	union {
		struct rb_node node;
		struct list_head link;
	};
	/* While it waits in a struct cm_places, as sent or as unsent. */
	union {
		struct list_head place_link;
		struct rb_node place_node;
	};
	u64 asked_at;			/* a REQ's age in the line for a place */
	u64 first_sent;			/* 0 until then */
	u64 previous_sent;
	u64 last_sent;
	u64 due;
	enum cm_entry_place place;
	enum cm_quota_place quota;
	enum cm_retry_place retry;
	enum cm_msg_type type;
	u16 retry_used;			/* in parts; see retries.c */
	u8 copies;			/* of either kind */
	u8 regular_copies;
	u8 skipped;
	u8 early_left;
	bool in_window;			/* a REQ that the window has let go */
	bool had_turn;			/* and its peer's pace too */
	bool needs_place;		/* for its regular copies */
	bool overtaken;			/* when its latest copy was sent */
	bool acknowledged;		/* by an MRA */
};

#define CM_EARLY_UNLIMITED	U8_MAX

void cm_repair_init(struct cm_repair *repair);
void cm_repair_exit(struct cm_repair *repair);
u64 cm_repair_timeout(const struct cm_peer *peer, u64 now);

/* These run under the lock of the message's connection. */
void cm_repair_sent(struct cm_repair_entry *entry, enum cm_due copy, u64 now);
void cm_repair_skipped(struct cm_repair_entry *entry, u64 now);
bool cm_repair_may_echo(struct cm_repair_entry *rep, u64 now);
bool cm_repair_may_linger(struct cm_repair_entry *dreq, u64 interval, u64 now);
bool cm_repair_may_remind(struct cm_repair_entry *entry, u64 now);
void cm_repair_acknowledged(struct cm_repair_entry *entry, u64 now);
void cm_repair_stop(struct cm_repair_entry *entry, bool answered, u64 now);
u64 cm_pace_admit(struct cm_repair_entry *req, u64 now);
void cm_pace_acknowledged(struct cm_repair_entry *req, u64 now);
void cm_pace_leave(struct cm_repair_entry *req, bool answered, u64 now);
void cm_quota_timed_out(struct cm_repair_entry *req, u64 interval, u64 now);
void cm_quota_half_spent(struct cm_repair_entry *req);
bool cm_retries_admit(struct cm_repair_entry *entry, u64 now);
bool cm_retries_copy_is_free(struct cm_repair_entry *req, u64 now);
void cm_retries_linger(struct cm_repair_entry *dreq);

void cm_paced_add(struct cm_repair_entry *req);
void cm_paced_add_asleep(struct cm_repair_entry *req);
void cm_paced_remove(struct cm_repair_entry *req);
void cm_paced_wake_first(struct cm_peer *peer);

void cm_retries_wait(struct cm_repair_entry *entry, struct list_head *waiting);
struct cm_repair_entry *cm_retries_release(struct list_head *waiting);
void cm_retries_join(struct cm_repair_entry *dreq);
void cm_retries_leave(struct cm_repair_entry *entry);

void cm_window_init(struct cm_window *window);
void cm_window_exit(struct cm_window *window);
bool cm_window_admit(struct cm_repair_entry *req, u64 now);
void cm_window_leave(struct cm_repair_entry *req, bool answered, u64 now);

bool cm_quota_admit(struct cm_repair_entry *req, u64 now);
void cm_quota_step_aside(struct cm_repair_entry *req);
void cm_quota_leave(struct cm_repair_entry *req, bool answered, u64 now);

bool cm_spread_is_near(const struct cm_rtt *rtt);
void cm_spread_init(struct cm_spread *spread);
void cm_spread_exit(struct cm_spread *spread);
bool cm_spread_admit(struct cm_repair_entry *req, u64 now);
void cm_spread_unlist(struct cm_repair_entry *req);

static inline void cm_places_init(struct cm_places *places)
{
	INIT_LIST_HEAD(&places->sent);
	places->unsent = RB_ROOT_CACHED;
}

static inline bool cm_port_window_is_on(void)
{
	return cm_param(port_window) && cm_param(max_window);
}

/* Whether so many messages are pending that their copies, sent together, would be a burst. */
static inline bool cm_repair_is_crowded(const struct cm_repair *repair)
{
	/* It only chooses the jitter, so a stale count will do. */
	return data_race(repair->budget.pending) >= CM_CROWD;
}

static inline bool cm_repair_granted(const struct cm_repair_entry *entry)
{
	return READ_ONCE(entry->place) == CM_ENTRY_GRANTED;
}

#endif /* CM_REPAIR_H */
