/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A scenario is a timeline of one connection between the CM under test and a
 * peer that the fabric's raw endpoint plays:
 *
 *	SCENARIO(accept, REQ_RCVD, IB | ROCE)
 *	{
 *		ok(s, ib_send_cm_rep(s->id, &s->rep));
 *		peer_gets(s, REP);
 *		peer_sends(s, RTU, { DATA, 8 });
 *		consumer_gets(s, RTU_RECEIVED, ESTABLISHED);
 *	}
 *
 * It becomes one KUnit case for each stage and link that it names, and starts
 * with the connection at that stage. A message has the usual values of
 * harness/messages.c except for those listed, and zeros elsewhere; every bit
 * of it is compared. A packet or event that the timeline does not ask for fails
 * the case. Scenarios need the instruction clock and one CPU.
 */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "../../include/rdma/ib_cm_ext.h"
#include "../consumer/admin.h"
#include "../fabric/wire.h"

/* Stock lacks these, and scenarios that call them are marked OURS. */
#pragma weak ib_prepare_cm_mra
#pragma weak ib_send_cm_lap
#pragma weak ib_send_cm_apr
#pragma weak ib_cm_set_backlog
#pragma weak ib_cm_drop_id

/* Where a scenario runs. */
enum {
	IB = BIT(0),		/* InfiniBand without a GRH */
	IB_GRH = BIT(1),
	OPA = BIT(2),
	IB_ROUTED = BIT(3),	/* the peers are behind a router */
	ROCE = BIT(4),		/* RoCE v2 over IPv4 */
	ROCE6 = BIT(5),
	ROCE_ROUTED = BIT(6),
	ANY_IB = IB | IB_GRH | OPA | IB_ROUTED,
	ANY_ROCE = ROCE | ROCE6 | ROCE_ROUTED,
	ALL_LINKS = ANY_IB | ANY_ROCE,
	ROUTED = IB_ROUTED | ROCE_ROUTED,
	WITH_GRH = ALL_LINKS & ~(IB | OPA),
	RECEIVES_GRH = WITH_GRH | OPA,	/* there the driver makes one up */

	/* Not on stock, which lacks the feature or breaks. As with differs(), it needs a row. */
	OURS = BIT(7),
	SOAK = BIT(8),		/* only in the long run, which has no others */

	/* Imitations of real drivers. Each is on one of the links above, which on() knows too. */
	MLX5_IB = BIT(16),
	MLX5_IB_OLD = BIT(17),
	MLX5_ROCE = BIT(18),
	MLX4_ROCE = BIT(19),
	MLX4_VF = BIT(20),
	HFI1 = BIT(21),
	IRDMA = BIT(22),
	BNXT_RE = BIT(23),
	ERDMA = BIT(24),
	QEDR = BIT(25),
	HNS = BIT(26),
	OCRDMA = BIT(27),
	ROCE_DRIVERS = MLX5_ROCE | MLX4_ROCE | IRDMA | BNXT_RE | ERDMA | QEDR | HNS | OCRDMA,
	ALL_DRIVERS = MLX5_IB | MLX5_IB_OLD | MLX4_VF | HFI1 | ROCE_DRIVERS,
};

/* Where a scenario starts: the ID's state, except as noted. See harness/stages.c. */
enum stage {
	IDLE = BIT(0),
	LISTEN = BIT(1),
	REQ_SENT = BIT(2),
	MRA_REQ_RCVD = BIT(3),
	REP_RCVD = BIT(4),
	MRA_REP_SENT = BIT(5),
	ACTIVE = BIT(6),	/* established, by our REQ */
	REQ_RCVD = BIT(7),
	MRA_REQ_SENT = BIT(8),
	REP_SENT = BIT(9),
	MRA_REP_RCVD = BIT(10),
	PASSIVE = BIT(11),	/* established, by the peer's REQ */
	DREQ_SENT = BIT(12),	/* from ACTIVE */
	DREQ_RCVD = BIT(13),	/* from PASSIVE */
	TIMEWAIT = BIT(14),	/* from DREQ_RCVD */
	CLOSED = BIT(15),	/* IDLE again, after TIMEWAIT */
	SIDR_REQ_SENT = BIT(16),
	SIDR_REQ_RCVD = BIT(17),
	/* LAP states of ACTIVE. They run only on the links where the module can reach them. */
	MRA_LAP_SENT = BIT(18),
	LAP_IDLE = BIT(19),
	LAP_SENT = BIT(20),
	MRA_LAP_RCVD = BIT(21),

	AWAITING_REP = REQ_SENT | MRA_REQ_RCVD,
	AWAITING_RTU = REP_SENT | MRA_REP_RCVD,
	OWING_REP = REQ_RCVD | MRA_REQ_SENT,
	OWING_RTU = REP_RCVD | MRA_REP_SENT,
	ESTABLISHED = ACTIVE | PASSIVE,
	REPEATING = REQ_SENT | REP_SENT | DREQ_SENT | SIDR_REQ_SENT,
	ACTIVE_SIDE = AWAITING_REP | OWING_RTU | ACTIVE | DREQ_SENT,
	LAP_STAGES = MRA_LAP_SENT | LAP_IDLE | LAP_SENT | MRA_LAP_RCVD,
	/* Those in which the ID has a peer, or had one. */
	CONNECTION = AWAITING_REP | AWAITING_RTU | OWING_REP | OWING_RTU | ESTABLISHED |
		     DREQ_SENT | DREQ_RCVD | TIMEWAIT | CLOSED,
	ANY_STATE = IDLE | LISTEN | CONNECTION | SIDR_REQ_SENT | SIDR_REQ_RCVD,
};

/* The timers that the usual values lead to, in milliseconds. */
enum {
	ACTIVE_INTERVAL = 4608,		/* of REQ, DREQ and LAP */
	PASSIVE_INTERVAL = 2048,	/* of REP and DREQ */
	SIDR_INTERVAL = 1000,
	ACTIVE_TIMEWAIT = 512,
	PASSIVE_TIMEWAIT = 1024,
	RETRIES = 2,
};

#define MRA_TIMEOUT	22		/* either side's usual one */
#define MRA_MS		16384
#define MRA_DATA	10		/* bytes of data that the stages put in our MRA */
#define RTU_DATA	11
#define DREP_DATA	12
#define DEVICE_ACK_DELAY 15
#define DEVICE_LMC	2

struct arrival {
	struct list_head node;
	ktime_t time;
	struct fabric_packet packet;
};

struct scenario {
	struct kunit *test;
	enum stage stage;
	unsigned int link;
	struct fabric *fabric;
	struct ib_device *device;

	/* Our end: at first an IDLE ID, and a listener on @service. */
	struct endpoint *ep, *listener;
	struct ib_cm_id *id;
	u32 local_id;		/* as of the latest step */
	u32 qpn;
	u64 service;
	unsigned int port;	/* a host number; at first that of port 1 */
	unsigned int port2;

	/* The peer, which no other case has met. */
	unsigned int peer, peer2;	/* its two ports */
	u64 peer_guid;
	u32 peer_id, peer_qpn;

	/* The usual arguments, which a scenario may change before its call. */
	struct sa_path_rec path;	/* from @port to @peer */
	struct sa_path_rec alternate;	/* from @port2 to @peer2 */
	struct ib_cm_req_param req;
	struct ib_cm_rep_param rep;
	struct ib_cm_sidr_req_param sidr_req;
	struct ib_cm_sidr_rep_param sidr_rep;

	/* Applied to all that our end sends from now on. */
	struct fabric_fate fate;

	struct fabric_packet last_sent, last_got;
	ktime_t last_got_at;
	u64 tid[APR + 1];	/* of the latest request of each type, from either end */

	/* private: */
	struct run *run;
	struct list_head node;
	bool *removed;
};

struct scenario_def {
	const char *name;
	void (*body)(struct scenario *s);
	unsigned int stages, where;
	struct list_head node;
};

void scenario_register(struct scenario_def *def);

#define SCENARIO(name, stages, where)						\
	static void name(struct scenario *s);					\
	static void __attribute__((constructor)) register_##name(void)		\
	{									\
		static struct scenario_def def = { #name, name, stages, where }; \
										\
		scenario_register(&def);					\
	}									\
	static void name(struct scenario *s)

/* Zeroed memory that lasts until the case ends. */
void *run_alloc(struct scenario *s, size_t size);

/* Notes the line, for failure messages. */
struct scenario *scenario_at(struct scenario *s, const char *where);
#define AT_LINE(s) scenario_at(s, HERE)

/*
 * True on our module and false on stock; each branch asserts its module's outcome.
 * The run fails unless a row of Documentation/differences.md names the scenario.
 */
bool differs(struct scenario *s);

static inline bool in(const struct scenario *s, unsigned int stages)
{
	return s->stage & stages;
}

static inline bool on(const struct scenario *s, unsigned int links)
{
	return s->link & links;
}

/* Checks. Only ok() ends the case when it fails. */
void __check(struct scenario *s, const char *what, s64 value, s64 expected, bool fatal);
void __check_range(struct scenario *s, const char *what, s64 value, s64 min, s64 max);
#define check(s, value, expected) \
	__check(AT_LINE(s), #value, (__force s64)(value), (__force s64)(expected), false)
#define ok(s, call) __check(AT_LINE(s), #call, call, 0, true)
#define check_range(s, value, min, max) __check_range(AT_LINE(s), #value, value, min, max)
#define check_bytes(s, bytes, expected, len) check(s, memcmp(bytes, expected, len), 0)
#define state_is(s, name) __check(AT_LINE(s), "state", (s)->id->state, IB_CM_##name, false)
#define lap_state_is(s, name) \
	__check(AT_LINE(s), "lap_state", (s)->id->lap_state, IB_CM_##name, false)

/* The call fails with this error and leaves the states alone. */
#define refused(s, call, error) do {						\
	struct ib_cm_id __before = *(s)->id;					\
										\
	__check(AT_LINE(s), #call, call, error, false);				\
	check(s, (s)->id->state, __before.state);				\
	check(s, (s)->id->lap_state, __before.lap_state);			\
} while (0)

/* The peer sends, and the CM is given time to act. */
struct fabric_packet *__peer_drafts(struct scenario *s, enum message type,
				    const struct setting *settings);
void __peer_posts(struct scenario *s, const struct fabric_packet *packet);
#define peer_drafts(s, type, ...) __peer_drafts(AT_LINE(s), type, SETTINGS(__VA_ARGS__))
#define peer_posts(s, packet) __peer_posts(AT_LINE(s), packet)
#define peer_sends(s, type, ...) __peer_posts(s, peer_drafts(s, type, __VA_ARGS__))
#define peer_repeats(s) peer_posts(s, &(s)->last_sent)

/* The same, and checks how much the port's count of duplicates of that type grew. */
void __peer_posts_counted(struct scenario *s, const struct fabric_packet *packet, int duplicates);
#define peer_duplicates(s, type, ...) __peer_posts_counted(s, peer_drafts(s, type, __VA_ARGS__), 1)
/* The same, and checks that there is no reply, event or change of state. */
void __ignored(struct scenario *s, const struct fabric_packet *packet, int duplicates);
#define ignored(s, type, ...) __ignored(s, peer_drafts(s, type, __VA_ARGS__), 0)
#define ignored_duplicate(s, type, ...) __ignored(s, peer_drafts(s, type, __VA_ARGS__), 1)
/* The same as ignored(), and checks that our module counted the drop under this name. */
void __dropped(struct scenario *s, const char *reason, const struct fabric_packet *packet);
#define dropped(s, reason, type, ...) __dropped(s, reason, peer_drafts(s, type, __VA_ARGS__))

/* The peer gets the oldest packet of that type, which must be exactly as expected. */
struct fabric_packet *__peer_expects(struct scenario *s, enum message type,
				     const struct setting *settings);
const struct fabric_packet *__peer_takes(struct scenario *s, struct fabric_packet *expected);
#define peer_expects(s, type, ...) __peer_expects(AT_LINE(s), type, SETTINGS(__VA_ARGS__))
#define peer_takes(s, expected) __peer_takes(AT_LINE(s), expected)
#define peer_gets(s, type, ...) __peer_takes(s, peer_expects(s, type, __VA_ARGS__))
/* The same for the REJ that our ID makes at this stage. */
struct fabric_packet *as_our_rej(struct scenario *s, struct fabric_packet *rej);
#define peer_gets_rej(s, ...) __peer_takes(s, as_our_rej(s, peer_expects(s, REJ, __VA_ARGS__)))
#define peer_gets_timeout_rej(s)						\
	peer_gets_rej(s, { REASON, IB_CM_REJ_TIMEOUT }, { INFO_LENGTH, 8 },	\
		      { INFO_HIGH, be64_to_cpu((s)->device->node_guid) })
/* Or for one that answers a REQ for which no ID was made. */
#define peer_gets_refusal(s, reason, ...)					\
	peer_gets(s, REJ, { LOCAL_ID, 0 }, { REASON, IB_CM_REJ_##reason }, ##__VA_ARGS__)
#define peer_gets_gid_refusal(s, reason, gid)					\
	peer_gets(s, REJ, { LOCAL_ID, 0 }, { REASON, IB_CM_REJ_##reason },	\
		  { INFO_LENGTH, 16 }, { INFO_HIGH, be64_to_cpu((gid).global.subnet_prefix) }, \
		  { INFO_LOW, be64_to_cpu((gid).global.interface_id) })
#define peer_times_out(s, ...)							\
	peer_sends(s, REJ, { ABOUT, OF_OTHER }, { REASON, IB_CM_REJ_TIMEOUT }, { INFO_LENGTH, 8 }, \
		   { INFO_HIGH, (s)->peer_guid }, ##__VA_ARGS__)
/* @count more copies of the packet that it got last, each @ms after the one before. */
void __peer_gets_again(struct scenario *s, unsigned int count, unsigned int ms);
#define peer_gets_again(s, count, ms) __peer_gets_again(AT_LINE(s), count, ms)

/* Unchecked: the oldest packet of that type, or NULL if none comes in @ms. */
const struct arrival *peer_next(struct scenario *s, enum message type, unsigned int ms);
/* The same when one must come, as for peer_gets(). */
const struct arrival *__peer_waits_for(struct scenario *s, enum message type);
#define peer_waits_for(s, type) __peer_waits_for(AT_LINE(s), type)
/* Whether a packet of that type that came by @time is waiting. */
bool peer_has(struct scenario *s, enum message type, ktime_t time);
/* The next packet of that type is lost, whoever sends it. */
void lose_next(struct scenario *s, enum message type);
/* Forgets the packets of that type, or of any with 0, that have come, and counts them. */
unsigned int peer_discards(struct scenario *s, enum message type);

/*
 * The consumer gets this event next, finding the ID in this state, and with the
 * private data that the peer last sent. A request's new ID becomes s->id.
 */
struct record *__consumer_gets(struct scenario *s, enum ib_cm_event_type type,
			       enum ib_cm_state state);
#define consumer_gets(s, type, state) __consumer_gets(AT_LINE(s), IB_CM_##type, IB_CM_##state)
#define req_event(s) (&consumer_gets(s, REQ_RECEIVED, REQ_RCVD)->event.param.req_rcvd)
#define rep_event(s) (&consumer_gets(s, REP_RECEIVED, REP_RCVD)->event.param.rep_rcvd)

/* The next packet or event must come this long after the latest step, give or take timers. */
void after(struct scenario *s, unsigned int ms);
/* Or anywhere in this range. Without either, it must come promptly. */
void between(struct scenario *s, unsigned int min_ms, unsigned int max_ms);
/* No packet and no event is waiting, or comes in this time. */
void __quiet(struct scenario *s, unsigned int ms);
#define quiet_for(s, ms) __quiet(AT_LINE(s), ms)
#define quiet(s) quiet_for(s, 0)
/* From here on, packets for the peer are thrown away. */
void stop_watching(struct scenario *s);
/* Lets the CM finish what it has begun. */
void settle(void);

/* TIMEWAIT_EXIT comes one timewait after the latest step. */
#define timewait_ends(s) (after(s, timewait_ms(s)), consumer_gets(s, TIMEWAIT_EXIT, IDLE))

/* Takes the usual steps from IDLE to @stage. */
void __reach(struct scenario *s, enum stage stage);
#define reach(s, stage) __reach(AT_LINE(s), stage)
/* The same from the present stage, which must be on the way there. */
void __proceed(struct scenario *s, enum stage stage);
#define proceed(s, stage) __proceed(AT_LINE(s), stage)
/* Destroys s->id, and checks that this waits for no timer. */
void __destroy(struct scenario *s);
#define destroy(s) __destroy(AT_LINE(s))

/* A second connection, IDLE, between the same hosts and for the same service. */
struct scenario *another(struct scenario *s);
/* Sends the usual REQ, with a new QPN, from an ID whose events nothing checks. */
struct endpoint *connect_another(struct scenario *s);
/* A host that no other case has met. */
unsigned int new_host(struct scenario *s);
void usual_path(struct scenario *s, unsigned int from, unsigned int to, struct sa_path_rec *path);
/* Moves the connection's usual addresses, for what is sent from now on. */
void set_ends(struct scenario *s, unsigned int port, unsigned int peer);
/* A connection, IDLE, on a new device. The case's end removes it if the case has not. */
struct scenario *on_new_device(struct scenario *s, const struct fabric_device_config *config);
void remove_device(struct scenario *s);

/* Handlers of @ep, and of its future requests, wait until open_gate() or the case's end. */
void close_gate(struct scenario *s, struct endpoint *ep);
void open_gate(struct scenario *s);
/* How many handlers have come to the gate. */
int at_gate(struct scenario *s);

/* Destroys @ep from another thread. Its ->gone says when that has returned. */
void destroy_meanwhile(struct scenario *s, struct endpoint *ep);

const char *stage_name(const struct scenario *s);
/* What the peer would put in ABOUT of a REJ or MRA at this stage. */
int about(const struct scenario *s);
unsigned int timewait_ms(const struct scenario *s);
/* The message that our end repeats at this stage, and how often. */
enum message pending(const struct scenario *s);
unsigned int interval_ms(const struct scenario *s);

/* ib_cm_init_qp_attr(), which must succeed. The fields that it leaves hold UNTOUCHED bytes. */
struct qp_attr {
	struct ib_qp_attr attr;
	int mask;
};

#define UNTOUCHED 0xa5
struct qp_attr *__qp_attr(struct scenario *s, enum ib_qp_state state);
#define qp_attr(s, state) __qp_attr(AT_LINE(s), IB_QPS_##state)
/* The host that an address of the CM's leads to. */
unsigned int ah_host(struct scenario *s, const struct rdma_ah_attr *ah);
/* @ah is the usual path between these hosts. */
void __check_address(struct scenario *s, const struct rdma_ah_attr *ah, unsigned int port,
		     unsigned int peer);
#define check_address(s, ah, port, peer) __check_address(AT_LINE(s), ah, port, peer)
void __check_alternate(struct scenario *s, const struct qp_attr *qp, u8 timeout);
#define check_alternate(s, qp, timeout) __check_alternate(AT_LINE(s), qp, timeout)

/* How an event shows a path that the peer's usual REQ names. */
struct sa_path_rec *shown_path(struct scenario *s, unsigned int port, unsigned int peer);
void __check_path(struct scenario *s, struct sa_path_rec *got, struct sa_path_rec *expected);
#define check_path(s, got, expected) __check_path(AT_LINE(s), got, expected)

/* A file's text. It lasts until the next is read. */
char *read_file(struct scenario *s, const char *path);
/* The one line of @text that matches a shell pattern, made from a format. */
__printf(3, 4) char *__one_line(struct scenario *s, const char *text, const char *format, ...);
#define one_line(s, text, ...) __one_line(AT_LINE(s), text, __VA_ARGS__)
__printf(3, 4) int count_lines(struct scenario *s, const char *text, const char *format, ...);
/* The number in a line's column, counting from 0. */
s64 column(struct scenario *s, const char *line, unsigned int index);
/* No form of some_data or some_info is in @text. */
void __check_no_private_data(struct scenario *s, const char *text);
#define check_no_private_data(s, text) __check_no_private_data(AT_LINE(s), text)

/* A hook that answers one event with the usual MRA. */
endpoint_hook answer_with_mra;

#endif /* SCENARIO_H */
