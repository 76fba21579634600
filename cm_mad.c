// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Hands messages to the MAD layer. Each transmission gets a send buffer of its own,
 * with no time-out. So the MAD layer keeps nothing that would have to be cancelled,
 * and ending a connection never waits for the device.
 *
 * Making and freeing a buffer is a large part of a message's cost, so each port keeps
 * some whose sends have succeeded. Posting one again resets all that the MAD layer has
 * noted in it, but its QPN and P_Key index are fixed. So only the usual ones are kept.
 */
#include <linux/mm.h>

#include "cm_mad.h"
#include "diag/trace.h"

/* A buffer's context has no room for a flag, so this is added to the pointer to its handle. */
#define CM_BUF_IS_USUAL 1UL

static struct ib_mad_send_buf *cm_mad_take_spare(struct cm_spare_bufs *spares)
{
	struct ib_mad_send_buf *buf = NULL;
	unsigned long flags;

	spin_lock_irqsave(&spares->lock, flags);
	if (spares->count)
		buf = spares->bufs[--spares->count];
	spin_unlock_irqrestore(&spares->lock, flags);
	return buf;
}

static bool cm_mad_keep_spare(struct cm_spare_bufs *spares, struct ib_mad_send_buf *buf)
{
	unsigned long flags;
	bool kept;

	spin_lock_irqsave(&spares->lock, flags);
	kept = spares->count < spares->limit;
	if (kept)
		spares->bufs[spares->count++] = buf;
	spin_unlock_irqrestore(&spares->lock, flags);
	return kept;
}

/* The MAD layer has done with @buf. Unless it was @sent, a mark to retry it may be left in it. */
void cm_mad_completed(struct cm_port *port, struct ib_mad_send_buf *buf, bool sent)
{
	unsigned long context = (unsigned long)buf->context[CM_CONTEXT_AH];

	cm_ah_put((struct cm_ah *)(context & ~CM_BUF_IS_USUAL));
	cm_gauge_dec(CM_LIVE_MESSAGES);
	if (!sent || !(context & CM_BUF_IS_USUAL) || !cm_mad_keep_spare(&port->spare_bufs, buf))
		ib_free_send_mad(buf);
}

void cm_mad_open(struct cm_port *port)
{
	spin_lock_init(&port->spare_bufs.lock);
	/* A kernel that is told to wipe freed memory must get it back. */
	port->spare_bufs.limit = want_init_on_free() ? 0 : CM_SPARE_BUFS;
}

/* Unregistering the agent waits for all its buffers to be freed. Sends may still complete. */
void cm_mad_close(struct cm_port *port)
{
	struct cm_spare_bufs *spares = &port->spare_bufs;
	struct ib_mad_send_buf *buf;

	spin_lock_irq(&spares->lock);
	spares->limit = 0;
	spin_unlock_irq(&spares->lock);
	while ((buf = cm_mad_take_spare(spares)))
		ib_free_send_mad(buf);
}

static noinline void cm_mad_trace(const struct cm_packet *packet)
{
	struct cm_endpoint remote = cm_addr_remote(packet->addr);

	cm_trace_transmit(packet->msg, &remote, packet->repeat);
}

static void cm_mad_count(struct cm_port *port, const struct cm_packet *packet)
{
	enum cm_msg_type type = packet->type;

	cm_port_count(port, CM_TX_MSGS, type);
	if (packet->repeat)
		cm_port_count(port, CM_TX_RETRIES, type);
	if (type == CM_MSG_REJ)
		cm_stats_rej(packet->msg, true);
}

/**
 * cm_mad_post - Send a message once. Does not sleep.
 * @packet: Its address handle may be an error, which is then returned.
 *
 * Return: The send buffer, which may be freed or reused at any moment and so can
 * only be compared; or an error, among them those of cm_gid_check().
 */
struct ib_mad_send_buf *cm_mad_post(const struct cm_packet *packet)
{
	bool usual = packet->qpn == CM_GSI_QPN && !packet->addr->pkey_index;
	struct cm_ah *ah = packet->ah;
	struct ib_mad_send_buf *buf;
	int err;

	/* A send from a deleted GID can put the port's one GSI queue pair in error. */
	err = PTR_ERR_OR_ZERO(ah) ?: cm_gid_check(ah->ib->sgid_attr);
	if (err)
		return ERR_PTR(err);

	if (tracepoint_enabled(icm_transmit) || tracepoint_enabled(icm_retransmit))
		cm_mad_trace(packet);
	buf = usual ? cm_mad_take_spare(&ah->port->spare_bufs) : NULL;
	if (!buf)
		buf = ib_create_send_mad(ah->port->agent, packet->qpn, packet->addr->pkey_index, 0,
					 IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA,
					 GFP_ATOMIC | __GFP_NOWARN, IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf))
		return buf;

	memcpy(buf->mad, packet->msg, sizeof(*packet->msg));
	buf->ah = ah->ib;
	buf->context[CM_CONTEXT_AH] = (void *)cm_ah_hold(ah) + (usual ? CM_BUF_IS_USUAL : 0);
	buf->context[CM_CONTEXT_OWNER] = packet->owner;
	cm_gauge_inc(CM_LIVE_MESSAGES);
	err = ib_post_send_mad(buf, NULL);
	if (err) {
		cm_mad_completed(ah->port, buf, false);
		return ERR_PTR(err);
	}
	cm_mad_count(ah->port, packet);
	return buf;
}
