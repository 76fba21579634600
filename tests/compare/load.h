/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One load of `make compare`, as the module's parameters give it. */
#ifndef COMPARE_LOAD_H
#define COMPARE_LOAD_H

#include <linux/timerqueue.h>

#include "fabric/wire.h"
#include "twin.h"

/* Each has a port of its own. Further peers are further addresses of those ports. */
#define MAX_HOSTS 50

enum past_loss {
	NO_LOSS,
	/* Each earlier connection lost its first REQ and RTU, and waited for the regular copies. */
	OLD_LOSS,
	/* Each host made several and lost a packet of the first, which the others showed at once. */
	RECENT_LOSS,
};

struct load {
	unsigned int seed;

	/* The connects are dealt out in turn to the clients, and to the peers from the last down. */
	unsigned int connects, clients, peers;
	unsigned int known;		/* peers, from the first, that were connected to before */
	unsigned int gap_us;		/* between connects */
	unsigned int patience_ms;	/* after which the client gives up; 0 for never */
	char *teardown;			/* "disconnect", "destroy", or destroy with the link "dead" */

	/* Whether each client is a host with a CPU of its own. The next two apply only then. */
	bool separate;
	unsigned int skew_us;		/* each starts at a random time within this */
	unsigned int think_us;		/* what its program adds to each connect */

	/* The network. Earlier connections met only the first two. */
	unsigned int past_loss;		/* an enum past_loss */
	unsigned int first_rtt_us;	/* until @jump_ms into the load */
	unsigned int jump_ms, rtt_us;
	unsigned int loss_ppm;
	unsigned int rate, depth;	/* of one queue each way, in packets; 0 for no limit */
	unsigned int burst;		/* packets that an idle queue passes at once, as a shaper does */

	/*
	 * Each peer takes @accept_us for a request: in "turn", in "parallel", in parallel
	 * and "spread" from nothing to twice that, once "all" have asked, or in the "handler".
	 */
	char *accept;
	unsigned int accept_us;
	bool mra;
	unsigned int backlog;
	unsigned int reject_percent;

	char *client, *server;		/* "ours" or "stock" */
};

extern struct load load;
extern const struct cm_calls stock_calls;

/* An endpoint's step that is due later. */
struct step {
	struct timerqueue_node node;
	void (*run)(struct step *step);
};

struct agenda {
	struct timerqueue_head steps;
	struct task_struct *thread;
};

/* On one thread, no server could accept a request until every client had made all of its own. */
extern struct agenda client_agenda, server_agenda;

void step_at(struct agenda *agenda, struct step *step, ktime_t time, void (*run)(struct step *step));
void step_cancel(struct agenda *agenda, struct step *step);

struct host {
	struct fabric *fabric;
	struct ib_device *device;
	const struct cm_calls *cm;
	unsigned int index;
	bool is_server;
	struct consumer listener;
	struct task_struct *thread;	/* of a separate client */
};

/* The connects of the load have the numbers from 0, and the earlier ones come after those. */
struct connect {
	unsigned int number, peer;
	struct host *client, *server;

	struct consumer consumer;
	struct step step;
	ktime_t planned, started;
	ktime_t ended;			/* with an accept or a refusal */
	bool is_up, was_refused, was_confirmed, has_asked;

	struct hlist_node node;		/* by @comm_id */
	__be32 comm_id;
	unsigned int sent[11];		/* by attribute ID */
};

static inline bool is_measured(const struct connect *connect)
{
	return connect->number < load.connects;
}

/* How many earlier connections it takes for every client and known peer to have had one. */
static inline unsigned int earlier_round(void)
{
	return load.known ? max(load.known, load.clients) : 0;
}

struct tally {
	ktime_t start, last_change;
	unsigned int packets, lost, requests;
	/* The least depth and backlog that would have lost nothing before the teardown. */
	unsigned int depth, backlog;
	atomic_t unsettled;		/* endpoints that still await an answer or owe one */
};

/* The guest has one CPU, so disabling preemption does for a lock. */
extern struct tally tally;
extern struct connect *connects;
void settled(void);

/* Higher purposes are the fates of packets. */
enum { DICE_REJECT, DICE_SPREAD, DICE_SKEW };

/* The same for the same arguments on either module, and unrelated for any others. */
u32 dice(const struct connect *connect, u32 purpose, u32 sides);

/* cpus.c */
int cpus_separate(void);
void cpus_join(void);
int cpus_run_client(void *first);

/* wire.c */
int host_create(struct host *host, unsigned int index, bool is_server);
void host_destroy(struct host *host);
void wire_path(const struct connect *connect, struct sa_path_rec *path);
void wire_cut(void);
bool wire_is_idle(void);

/* endpoints.c */
int server_listen(struct host *host);
int servers_init(void);
void servers_expect(const struct connect *connect);
void servers_exit(void);
void client_connect(struct step *step);
void client_disconnect(struct connect *connect);

#endif /* COMPARE_LOAD_H */
