/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Received messages. A function that is given a struct cm_rx and returns void has taken it. */
#ifndef CM_RECV_H
#define CM_RECV_H

#include "cm_event.h"

/* One message, from its arrival until it is dropped, replied to or delivered. */
struct cm_rx {
	struct cm_event event;
	struct cm_port *port;		/* whose device stays entered meanwhile */
	struct ib_mad_recv_wc *received;
	union cm_msg *msg;		/* in that buffer; a reply takes its place */
	struct cm_place local;
	struct cm_place sender;
	struct cm_addr back;		/* the way to the sender, once @routed */
	bool routed;
	bool parked;			/* now or earlier, so no longer on the port's queue */
	bool replying;
	bool repeat;			/* the reply has been sent before */
	unsigned long parked_at;
	void (*resume)(struct cm_rx *rx);
	union {
		struct sa_path_rec paths[2];	/* of a REQ or LAP event */
		struct delayed_work wake;	/* while parked */
	};
};

int cm_recv_init(void);
void cm_recv_exit(void);
void cm_recv(struct cm_port *port, struct ib_mad_recv_wc *received);
void cm_recv_check(struct cm_rx *rx);

void cm_rx_drop(struct cm_rx *rx, enum cm_drop reason);
bool cm_rx_from_peer(const struct cm_rx *rx, const struct cm_exchange *x,
		     const struct cm_conn *conn);
struct cm_conn *cm_rx_begin(struct cm_rx *rx, struct cm_exchange *x, struct cm_step *step);
void cm_rx_refuse(struct cm_rx *rx, struct cm_conn *conn, struct cm_step *step,
		  enum cm_drop reason);
void cm_rx_commit(struct cm_rx *rx, struct cm_conn *conn, struct cm_step *step);
bool cm_rx_ends_stale(struct cm_rx *rx, const struct cm_peer_ids *peer);

/* cm_request.c and cm_lap.c */
void cm_recv_request(struct cm_rx *rx);
void cm_recv_lap(struct cm_rx *rx);
struct cm_exchange *cm_rx_find_paired(const struct cm_rx *rx);

#endif /* CM_RECV_H */
