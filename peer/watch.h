/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Keepalive's view of a port's established connections: whom to probe, and whom to give up. */
#ifndef CM_WATCH_H
#define CM_WATCH_H

#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "diag/causes.h"

#define CM_WATCH_SLOTS 64

/* An established connection. @watch changes only with the connection locked too. */
struct cm_watched {
	struct cm_watch *watch;
	struct list_head link;
	u32 episode;		/* the watch's, when the next two were last set */
	u8 silent;		/* probes in a row that have had no answer */
	bool swept;
};

/* The connections to one peer in one role, since other stacks may answer in only one. */
struct cm_watch {
	struct cm_watches *watches;	/* the port's; NULL until the first connection */
	struct list_head connections;	/* oldest first */
	struct list_head in_slot;	/* while there are any */
	struct list_head busy;		/* while some of this round's are yet to be attended to */
	struct cm_watched *lead;	/* is probed in each round until it answers */
	struct cm_watched *witness;	/* is probed beside a silent lead */
	struct cm_watched *turn;	/* the next to lead, after the oldest */
	struct cm_watched *sweep;	/* the next that the sweep comes to */
	unsigned long vouched_at;	/* jiffies when the oldest was last known to be alive */
	u32 count;			/* of @connections */
	u32 episode;			/* changes whenever earlier silence ceases to count */
	u32 settings;			/* the port's, when this was last looked at */
	u16 batch;			/* how many the sweep may take in this run of the worker */
	u16 batch_left;
	u8 slot;
	u8 wait;			/* visits until the next round */
	u8 trials;			/* probes of a peer that has never answered one */
	u8 silent_periods;		/* since the peer was last heard */
	u8 silent_sweeps;
	bool passive : 1;
	bool answers_probes : 1;
	bool unanswered : 1;		/* a probe has gone since the peer was last heard */
	bool lead_due : 1;
	bool witness_due : 1;
	bool oldest_leads : 1;
	bool doubting : 1;
	bool sweeping : 1;
	bool dead : 1;
	bool heard : 1;			/* in either role, since the silent periods began */
	bool elder_heard : 1;		/* during the doubt, for a connection as old as @vouched_at */
};

/* One for each port. */
struct cm_watches {
	spinlock_t lock;		/* inside a connection's; covers all in this file */
	struct list_head slots[CM_WATCH_SLOTS];
	struct list_head busy;
	struct list_head serving;	/* those that were busy when the worker's run began */
	unsigned int count;
	unsigned int next_slot;		/* to be visited */
	unsigned int slots_given;
	u32 settings;			/* changes with the parameters */
	u64 visit_at;
	struct delayed_work work;
	struct list_head link;		/* for rx/keepalive.c */
};

/* What is to be done with a connection whose turn has come. */
struct cm_watch_verdict {
	enum cm_cause loss;		/* why it is to be given up; with none it is to be probed */
	unsigned int silent;		/* its probes in a row that have had no answer */
	unsigned int copies;		/* of the next */
};

/* The most connections that one run of the worker attends to. */
#define CM_WATCH_BATCH 256U

void cm_watches_init(struct cm_watches *watches, work_func_t work);
void cm_watches_restart(struct cm_watches *watches);
void cm_watches_begin_run(struct cm_watches *watches);
struct cm_watched *cm_watches_next(struct cm_watches *watches);
void cm_watches_end_run(struct cm_watches *watches);

/* These run under the connection's lock. Each but the first is for one that has a watch. */
struct cm_peer;
void cm_watch_join(struct cm_watched *entry, struct cm_peer *peer, bool passive);
void cm_watch_leave(struct cm_watched *entry);
struct cm_watch_verdict cm_watch_judge(struct cm_watched *entry);
void cm_watch_note_probe(struct cm_watched *entry, bool sent);
bool cm_watch_note_answer(struct cm_watched *entry, unsigned long since);
bool cm_watch_note_denial(struct cm_watched *entry, bool from_peer);

#endif /* CM_WATCH_H */
