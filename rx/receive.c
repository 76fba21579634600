// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes each message from the MAD layer, checks that it can be read, and passes it on
 * by its type. This runs in the port's receive handler, so states change in the order
 * in which messages arrive.
 *
 * That saves a context switch, but meanwhile the receive ring fills, and a stock peer
 * takes seconds to repeat what a full ring loses. So in a burst of requests the handler
 * only queues messages, all of them for the sake of their order, until a worker has
 * caught up.
 */
#include "rx/rx.h"

static void (*const cm_receivers[CM_MSG_COUNT])(struct cm_rx *rx) = {
	[CM_MSG_REQ] = cm_recv_request,
	[CM_MSG_MRA] = cm_recv_mra,
	[CM_MSG_REJ] = cm_recv_rej,
	[CM_MSG_REP] = cm_recv_rep,
	[CM_MSG_RTU] = cm_recv_rtu,
	[CM_MSG_DREQ] = cm_recv_dreq,
	[CM_MSG_DREP] = cm_recv_drep,
	[CM_MSG_SIDR_REQ] = cm_recv_request,
	[CM_MSG_SIDR_REP] = cm_recv_sidr_rep,
	[CM_MSG_LAP] = cm_recv_lap,
	[CM_MSG_APR] = cm_recv_apr,
};

/*
 * A scripted peer may leave out the unused end of its private data, which then
 * reads as zeros. False if more is missing. Not every RoCE driver counts the
 * network header in the length (qedr does not), so there this is lenient by that much.
 */
static bool cm_rx_pad(struct cm_rx *rx, size_t fixed_size)
{
	size_t header = rx->port->roce ? 0 : sizeof(struct ib_grh);
	size_t length = rx->received->wc->byte_len;

	if (length < header + fixed_size)
		return false;
	length -= header;
	if (length < sizeof(*rx->msg))
		memset((void *)rx->msg + length, 0, sizeof(*rx->msg) - length);
	return true;
}

static bool cm_rx_is_whole(const struct cm_rx *rx)
{
	return rx->received->wc->byte_len >= sizeof(struct ib_grh) + sizeof(*rx->msg);
}

/* One port's messages come here one at a time, in the order of their arrival. */
static void cm_rx_dispatch(struct cm_rx *rx)
{
	enum cm_msg_type type = rx->type;
	int err = cm_route_ends(rx->port, rx->received, &rx->local, &rx->sender);

	if (!type) {
		cm_rx_drop(rx, CM_DROP_UNKNOWN_ATTRIBUTE);
	} else if (!cm_rx_is_whole(rx) && !cm_rx_pad(rx, cm_msg_fixed_size(type))) {
		cm_rx_drop(rx, CM_DROP_TRUNCATED);
	} else if (err) {
		cm_rx_drop(rx, CM_DROP_NO_RETURN_ADDRESS);
	} else {
		if (tracepoint_enabled(icm_receive))
			cm_trace_receive(rx->msg, &rx->sender);
		cm_msg_to_event(rx->msg, &rx->event.ib);
		if (type == CM_MSG_REJ)
			cm_stats_rej(rx->msg, false);
		rx->resume = cm_receivers[type];
		rx->resume(rx);
	}
}

/* The port outlasts the message, since it is closed only when its queue has drained. */
static void cm_burst_work(struct work_struct *work)
{
	struct cm_rx *rx = container_of(work, struct cm_rx, burst_work);
	struct cm_burst *burst = &rx->port->burst;

	cm_rx_dispatch(rx);
	atomic_dec_return_release(&burst->queued);
}

static bool cm_burst_count_request(struct cm_burst *burst)
{
	unsigned long now = jiffies;

	if (burst->jiffy != now)
		burst->requests = 0;
	burst->jiffy = now;
	return ++burst->requests > cm_param(burst_requests);
}

static void cm_rx_take(struct cm_rx *rx, enum cm_msg_type type)
{
	bool request = type == CM_MSG_REQ || type == CM_MSG_SIDR_REQ;
	struct cm_burst *burst = &rx->port->burst;

	/* The read pairs with cm_burst_work(), which has then done with all earlier messages. */
	if (!(request && cm_burst_count_request(burst)) && !atomic_read_acquire(&burst->queued)) {
		cm_rx_dispatch(rx);
		return;
	}
	/* Requests may take only half of the room, so that connections can still finish. */
	if (cm_gauge_exceeds(CM_LIVE_EVENTS, (u64)cm_param(max_events) * (request ? 1 : 2))) {
		cm_rx_drop(rx, CM_DROP_EVENT_LIMIT);
		return;
	}
	atomic_inc(&burst->queued);
	INIT_WORK(&rx->burst_work, cm_burst_work);
	queue_work(burst->queue, &rx->burst_work);
}

/* NULL if the message has been dropped. */
static __always_inline struct cm_rx *cm_rx_admit(struct cm_port *port,
						 struct ib_mad_recv_wc *received)
{
	enum cm_drop drop = CM_DROP_DEVICE_GONE;
	struct cm_rx *rx;

	if (cm_device_enter(port->dev)) {
		rx = cm_rx_alloc(port, received);
		if (rx)
			return rx;
		cm_device_exit(port->dev);
		drop = CM_DROP_NO_MEMORY;
	}
	cm_port_count_drop(port, drop);
	cm_drop(drop, (union cm_msg *)received->recv_buf.mad, true, NULL);
	ib_free_recv_mad(received);
	return NULL;
}

void cm_receive(struct cm_port *port, struct ib_mad_recv_wc *received)
{
	enum cm_msg_type type = cm_msg_type((union cm_msg *)received->recv_buf.mad);
	struct cm_rx *rx;

	cm_port_count(port, CM_RX_MSGS, type);
	rx = cm_rx_admit(port, received);
	if (rx)
		cm_rx_take(rx, type);
}

/* A Get is about no connection, so it need not keep its place among the messages. */
void cm_receive_get(struct cm_port *port, struct ib_mad_recv_wc *received)
{
	struct cm_rx *rx = cm_rx_admit(port, received);

	if (!rx)
		return;
	if (cm_route_ends(port, received, &rx->local, &rx->sender))
		cm_rx_drop(rx, CM_DROP_NO_RETURN_ADDRESS);
	else if (!cm_rx_pad(rx, sizeof(struct ib_mad_hdr)))
		cm_rx_drop(rx, CM_DROP_TRUNCATED);
	else
		cm_recv_get(rx);
}
