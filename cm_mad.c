// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Hands messages to the MAD layer. Each transmission gets a send buffer of its own,
 * with no time-out. So the MAD layer keeps nothing that would have to be cancelled,
 * and ending a connection never waits for the device.
 */
#include "cm_mad.h"
#include "diag/trace.h"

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
 * Return: The send buffer, which may be freed at any moment and so can only be
 * compared; or an error, among them those of cm_gid_check().
 */
struct ib_mad_send_buf *cm_mad_post(const struct cm_packet *packet)
{
	struct cm_ah *ah = packet->ah;
	struct ib_mad_send_buf *buf;
	int err;

	/* A send from a deleted GID can put the port's one GSI queue pair in error. */
	err = PTR_ERR_OR_ZERO(ah) ?: cm_gid_check(ah->ib->sgid_attr);
	if (err)
		return ERR_PTR(err);

	if (tracepoint_enabled(icm_transmit) || tracepoint_enabled(icm_retransmit))
		cm_mad_trace(packet);
	buf = ib_create_send_mad(ah->port->agent, packet->qpn, packet->addr->pkey_index, 0,
				 IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA, GFP_ATOMIC | __GFP_NOWARN,
				 IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf))
		return buf;

	memcpy(buf->mad, packet->msg, sizeof(*packet->msg));
	buf->ah = ah->ib;
	buf->context[CM_CONTEXT_AH] = cm_ah_hold(ah);
	buf->context[CM_CONTEXT_OWNER] = packet->owner;
	cm_gauge_inc(CM_LIVE_MESSAGES);
	err = ib_post_send_mad(buf, NULL);
	if (err) {
		cm_mad_free_sent(buf);
		return ERR_PTR(err);
	}
	cm_mad_count(ah->port, packet);
	return buf;
}
