/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Two hosts and the channel between them: one state of the search, compared byte by byte. */
#ifndef WORLD_H
#define WORLD_H

#include "proto/fsm.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))

enum { HOST_A, HOST_B, HOSTS };

#define ENDS_PER_HOST	4
#define ENDS		(HOSTS * ENDS_PER_HOST)
#define CHANNEL_SIZE	10
/* A peer that has missed the RTU ignores the first probe, and perhaps the one beside the repeat. */
#define KEEPALIVE_PROBES_FOR_RTU 2

/* The refusals that are made outside the table. */
#define CODE_NO_SERVICE		8
#define CODE_SIDR_UNSUPPORTED	1

union message {
	struct {
		u32 type : 4;
		u32 to : 1;
		u32 local_id : 4;
		u32 remote_id : 4;
		u32 subject : 2;
		u32 code : 5;
		u32 tag : 12;	/* the QPN of a REQ or REP, the TID of a LAP or APR */
	};
	u32 bits;
};

/* What bears on the protocol in struct cm_exchange. */
struct exchange {
	u32 exists : 1;
	u32 passive : 1;
	u32 sidr_key : 1;	/* its key is of the kind that a SIDR_REQ has */
	u32 paired : 1;
	u32 hashed : 1;
	u32 qp_free : 1;
	u32 finished : 1;
	u32 forgotten : 1;
	u32 probed : 1;
	u32 peer_id : 4;	/* before it is paired, from an MRA */
	u32 peer_qpn : 2;	/* which also stands for the digest of a request */
	u32 answer : 4;
	u32 answer_code : 5;
	u32 answer_id : 4;
	u32 stale_id : 4;	/* the attempt's, but struct conn is full */
};

/* And in struct cm_conn. With a @state of 0 there is none. */
struct conn {
	u32 state : 5;
	u32 lap_state : 3;
	u32 destroyed : 1;
	u32 undelivered : 1;	/* its request may still be on the way to the listener */
	u32 expiry : 1;
	u32 qpn : 2;
	u32 msg : 4;		/* the type in the slot */
	u32 msg_retries : 3;
	u32 lap_msg : 2;	/* the TID in the slot */
	u32 lap_retries : 3;
	u32 peer_lap : 2;	/* the TID of the peer's latest LAP */
	u32 proposed : 1;
	u32 loaded : 1;
	u32 apr_kept : 1;
	u32 apr_code : 2;
};

/* An ID that is used again moves to a new end, and leaves its exchange in the old one. */
struct end {
	struct exchange x;
	struct conn conn;
};

/* What a run may still use. */
struct budget {
	u8 requests;	/* REQs and SIDR_REQs from new IDs */
	u8 reuses;	/* and from IDs that have been used */
	u8 laps;
	u8 faults;	/* losses, duplicates, early copies and backlog drops */
	u8 outages;	/* time-outs, send errors, device removal and limits reached */
	u8 toggles;	/* of B's listener */
};

/* What the promises need to know of the past. Bit n is for the request of end n. */
struct past {
	u8 offered;
	u8 given_up;
	u8 unrepaired : 2;	/* lost RTUs and REJs, and ends established by data */
	u8 lost_rej : 1;
	u8 cut_off : 5;		/* the ends can no longer be expected to agree */
};

struct host {
	u8 ids_used : 3;
	u8 deaf : 1;	/* has no listener */
	u8 gone : 4;
};

/* What peer/watch.c knows of the one end that it watches. */
struct keepalive {
	u8 probes_sent : 3;
	u8 silent : 3;
	u8 gave_up : 2;
};

struct world {
	struct end ends[ENDS];
	union message channel[CHANNEL_SIZE];	/* sorted, with zeroes last */
	struct budget left;
	struct past past;
	struct host hosts[HOSTS];
	struct keepalive keepalive;
	u8 padding[4];
};

/**
 * struct bounds - What one search covers.
 * @name: Selects it.
 * @budget: For each run.
 * @calls: The consumers' calls, as bits of enum cm_input.
 * @established: Runs begin with one connection up.
 * @both_ask: New IDs make requests on B, as well as on A.
 * @probes: An end may probe its peer, which counts as a fault.
 * @keepalive: If not 0, this end has keepalive on, and its peer may forget the connection.
 * @forged_ids: If not 0, B sends any message at any time, and A has this many comm IDs.
 */
struct bounds {
	const char *name;
	struct budget budget;
	u32 calls;
	bool established;
	bool both_ask;
	bool probes;
	u8 keepalive;
	u8 forged_ids;
};

extern const struct bounds *bounds;

/* One input on its way through a connection, as struct cm_step. */
struct step {
	enum cm_input input;
	bool send_fails;
	union message received;
	struct cm_effects effects;
};

#define for_each_end(end, w)	for (end = (w)->ends; end < (w)->ends + ENDS; end++)
#define for_each_end_of(end, w, host)							\
	for (end = (w)->ends + (host) * ENDS_PER_HOST;					\
	     end < (w)->ends + ((host) + 1) * ENDS_PER_HOST; end++)

/* Its comm ID. */
static inline int id_of(const struct world *w, const struct end *end)
{
	return end - w->ends + 1;
}

static inline int host_of(const struct world *w, const struct end *end)
{
	return (end - w->ends) / ENDS_PER_HOST;
}

static inline bool end_in(const struct end *end, unsigned long states)
{
	return cm_state_in(end->conn.state, states);
}

/* How many silent probes end a connection: the fewest that must outlast the faults. */
static inline int keepalive_probes(void)
{
	return bounds->budget.faults + 1 + KEEPALIVE_PROBES_FOR_RTU;
}

/* conn.c */
struct end *end_create(struct world *w, int host);
void end_retire(struct world *w, struct end *end);
void channel_post(struct world *w, union message msg);
union message conn_message(const struct world *w, const struct end *end, enum cm_msg_type type);
bool conn_accepts(const struct end *end, enum cm_input input);
bool conn_input(struct world *w, struct end *end, struct step *step);

/* recv.c */
/* With @unusual a LAP's path is unusable, or a REJ finds the REP's event undelivered. */
void receive(struct world *w, union message msg, bool unusual);

#endif /* WORLD_H */
