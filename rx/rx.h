/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Received messages. A function that is given a struct cm_rx and returns void has taken it. */
#ifndef CM_RX_H
#define CM_RX_H

#include "conn/event.h"

/* One message, from its arrival until it is dropped, replied to or delivered. */
struct cm_rx {
	struct cm_event event;
	struct cm_port *port;		/* whose device stays entered meanwhile */
	struct cm_device *other_device;	/* entered too, if @back is on another */
	struct ib_mad_recv_wc *received;
	union cm_msg *msg;		/* in that buffer; a reply takes its place */
	struct cm_endpoint local;
	struct cm_endpoint sender;
	struct cm_addr back;		/* the way to the sender, if @routed */
	struct cm_conn *reserved;	/* for a request, until its consumer is offered it */
	/* After any wait the message starts again from here, since anything may have changed. */
	void (*resume)(struct cm_rx *rx);
	unsigned long parked_at;
	enum cm_msg_type type;		/* as it was received */
	u8 deferrals;			/* how often it has waited for a handler */
	bool routed;
	bool parked;			/* now or earlier, so it holds up no other message */
	bool believed;			/* it was challenged, and the peer stayed silent */
	bool replying;
	bool repeat;			/* the reply has been sent before */
	bool twice;			/* it is likely to be lost, so two are sent */
	/* Unlike the rest, this does not start as zeros. */
	union {
		struct sa_path_rec paths[2];	/* of a REQ or LAP event */
		struct delayed_work wake;	/* while parked */
		struct work_struct burst_work;
		struct list_head link;		/* while a challenge holds it */
	};
};

/* rx.c */
int cm_rx_init(void);
void cm_rx_exit(void);
struct cm_rx *cm_rx_alloc(struct cm_port *port, struct ib_mad_recv_wc *received);
void cm_rx_unreserve(struct cm_rx *rx);
void cm_rx_drop(struct cm_rx *rx, enum cm_drop reason);
void cm_rx_park(struct cm_rx *rx, unsigned long delay, u64 reserve);
void cm_rx_await_neighbour(struct cm_rx *rx);
bool cm_rx_defer(struct cm_rx *rx, struct cm_conn *conn);
int cm_rx_try_route(struct cm_rx *rx);
bool cm_rx_route(struct cm_rx *rx);

/*
 * Room beyond max_parked, so that no setting and no flood of requests leaves a
 * disconnect unanswered. A DREP that waits for its neighbour may take half of
 * it, and any reply that only waits for an address handle may take the rest.
 */
#define CM_PARKED_RESERVE 4096ULL

/* extra.c */
bool cm_reply_is_extra(const struct cm_rx *rx);
bool cm_extra_take(const union cm_msg *reply);

/* reply.c */
bool cm_reply_prepare(struct cm_rx *rx, const struct cm_effects *effects,
		      const union cm_msg *kept, u32 local_id, u8 mra_timeout);
bool cm_reply_prepare_dreq(struct cm_rx *rx, const struct cm_keys *keys);
int cm_reply_post(struct cm_port *port, const struct cm_addr *addr, const union cm_msg *msg,
		  bool repeat);
void cm_reply_send(struct cm_rx *rx);
void cm_reply_stateless(struct cm_rx *rx);
void cm_reply_refuse_request(struct cm_rx *rx, const struct cm_payload *refusal);

/* challenge.c, all under the connection's lock */
bool cm_challenge_is_peer(const struct cm_conn *conn, const struct cm_rx *rx);
bool cm_challenge_judge(struct cm_conn *conn, const struct cm_rx *rx, const struct cm_step *step);
bool cm_challenge_takes_denial(struct cm_conn *conn, const struct cm_rx *rej);
enum cm_drop cm_challenge_message(struct cm_conn *conn, struct cm_rx *rx);
void cm_challenge_connection(struct cm_conn *conn, const struct cm_rx *claim);

/* Nearly every message is from exactly where the REQ or REP was, and needs no judging. */
static inline bool cm_rx_has_usual_sender(const struct cm_conn *conn, const struct cm_rx *rx)
{
	return conn->keys.paired && cm_endpoint_same_address(&conn->sender, &rx->sender);
}

static inline bool cm_challenge_admits(struct cm_conn *conn, const struct cm_rx *rx,
				       const struct cm_step *step)
{
	return (!conn->challenge && cm_rx_has_usual_sender(conn, rx)) ||
	       cm_challenge_judge(conn, rx, step);
}

/* keepalive.c */
void cm_keepalive_open(struct cm_port *port);
void cm_keepalive_close(struct cm_port *port);
bool cm_keepalive_takes_answer(struct cm_conn *conn, const struct cm_rx *answer);
bool cm_keepalive_takes_denial(struct cm_conn *conn, const struct cm_rx *rej);

/* match.c */
enum cm_match {
	CM_MATCH_PAIRED = BIT(0),	/* its peer has the message's Local Comm ID */
	CM_MATCH_UNPAIRED = BIT(1),	/* it has sent a request, and has no peer yet */
};

struct cm_keys *cm_rx_find(const struct cm_rx *rx, unsigned int match);
struct cm_conn *cm_rx_begin(struct cm_rx *rx, struct cm_keys *keys, struct cm_step *step,
			    enum cm_input input);
void cm_rx_refuse(struct cm_rx *rx, struct cm_conn *conn, enum cm_drop reason);
void cm_rx_commit(struct cm_rx *rx, struct cm_conn *conn, struct cm_step *step);

/* conflict.c */
enum cm_conflict {
	CM_CONFLICT_OVER,	/* the older connection has given the key up */
	CM_CONFLICT_STANDS,
	CM_CONFLICT_WAITS,	/* the message has been taken, to be judged again later */
};

enum cm_conflict cm_conflict_comm_id(struct cm_rx *rx, struct cm_keys *holder);
enum cm_conflict cm_conflict_qp(struct cm_rx *rx, const struct cm_ids *ids);

/* get.c, request.c, lap.c and messages.c */
void cm_recv_get(struct cm_rx *rx);
void cm_recv_request(struct cm_rx *rx);
void cm_recv_lap(struct cm_rx *rx);
void cm_recv_rep(struct cm_rx *rx);
void cm_recv_rtu(struct cm_rx *rx);
void cm_recv_mra(struct cm_rx *rx);
void cm_recv_rej(struct cm_rx *rx);
void cm_recv_dreq(struct cm_rx *rx);
void cm_recv_drep(struct cm_rx *rx);
void cm_recv_sidr_rep(struct cm_rx *rx);
void cm_recv_apr(struct cm_rx *rx);

/* receive.c */
void cm_receive(struct cm_port *port, struct ib_mad_recv_wc *received);
void cm_receive_get(struct cm_port *port, struct ib_mad_recv_wc *received);

#endif /* CM_RX_H */
