/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Sending and freeing MADs. */
#ifndef CM_MAD_H
#define CM_MAD_H

#include "peer/peer.h"

/**
 * struct cm_packet - One transmission.
 * @msg: What to send. It is copied.
 * @type: Its type.
 * @addr: Where to.
 * @ah: The address handle, which the send buffer will hold.
 * @owner: What cm_mad_owner() will say of the send buffer, or NULL.
 * @qpn: The QP that the peer's CM listens on.
 * @repeat: Whether the message has been sent before, for the counters.
 */
struct cm_packet {
	const union cm_msg *msg;
	enum cm_msg_type type;
	const struct cm_addr *addr;
	struct cm_ah *ah;
	void *owner;
	u32 qpn;
	bool repeat;
};

enum { CM_CONTEXT_AH, CM_CONTEXT_OWNER };

static inline void *cm_mad_owner(const struct ib_mad_send_buf *buf)
{
	return buf->context[CM_CONTEXT_OWNER];
}

/* A flush says that the port is in trouble, and nothing about the message. */
static inline bool cm_mad_failed(enum ib_wc_status status)
{
	return status != IB_WC_SUCCESS && status != IB_WC_WR_FLUSH_ERR;
}

struct ib_mad_send_buf *cm_mad_post(const struct cm_packet *packet);
void cm_mad_completed(struct cm_port *port, struct ib_mad_send_buf *buf, bool sent);
void cm_mad_open(struct cm_port *port);
void cm_mad_close(struct cm_port *port);

#endif /* CM_MAD_H */
