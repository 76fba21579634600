// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Replies that go straight back to a message's sender: the answer to a duplicate,
 * or to a message for no connection. The reply is built in the message's own buffer.
 */
#include "rx/rx.h"

/* Takes @ah, which may be an error. */
static int cm_reply_post_with(struct cm_ah *ah, const struct cm_addr *addr,
			      const union cm_msg *msg, u32 qpn, bool repeat)
{
	struct cm_packet packet = {
		.msg = msg,
		.type = cm_msg_type(msg),
		.addr = addr,
		.ah = ah,
		.qpn = qpn,
		.repeat = repeat,
	};
	int err = PTR_ERR_OR_ZERO(cm_mad_post(&packet));

	cm_ah_put(ah);
	return err;
}

/* Sends once to where a message came from. May sleep; inside cm_device_enter(). */
int cm_reply_post(struct cm_port *port, const struct cm_addr *addr, const union cm_msg *msg,
		  bool repeat)
{
	return cm_reply_post_with(cm_ah_cached(addr) ?: cm_ah_create(port, addr, true), addr, msg,
				  CM_GSI_QPN, repeat);
}

/* Unlike a CM message, the response to a Get goes to the QP that asked. */
static u32 cm_reply_qpn(const struct cm_rx *rx)
{
	return rx->msg->hdr.method == IB_MGMT_METHOD_GET_RESP ? rx->received->wc->src_qp :
								CM_GSI_QPN;
}

/* Sends the reply that has taken the message's place. */
void cm_reply_send(struct cm_rx *rx)
{
	struct cm_ah *ah;
	int err;

	rx->resume = cm_reply_send;
	if (!cm_rx_route(rx))
		return;
	/* If there is no room for a peer record, the reply gets an address handle of its own. */
	cm_addr_bind(&rx->back, rx->port);
	ah = cm_ah_cached(&rx->back);
	if (!ah && !rx->parked) {
		cm_rx_park(rx, 0, CM_PARKED_RESERVE);
		return;
	}
	ah = ah ?: cm_ah_create(rx->port, &rx->back, true);
	/* This comes last, so that only a reply that can be sent is counted. */
	if (!IS_ERR(ah) && cm_reply_is_extra(rx) && !cm_extra_take(rx->msg)) {
		cm_ah_put(ah);
		cm_rx_drop(rx, CM_DROP_DUPLICATE);
		return;
	}
	if (rx->twice && !IS_ERR(ah) && cm_extra_take(rx->msg))
		cm_reply_post_with(cm_ah_hold(ah), &rx->back, rx->msg, CM_GSI_QPN, rx->repeat);
	err = cm_reply_post_with(ah, &rx->back, rx->msg, cm_reply_qpn(rx), rx->repeat);
	if (err)
		cm_rx_drop(rx, cm_drop_for_error(err));
	else
		cm_event_free(&rx->event);
}

static bool cm_reply_allowed(struct cm_rx *rx)
{
	struct ratelimit_state *replies = &rx->port->replies;
	int limit = min_t(unsigned int, cm_param(max_replies_per_sec), INT_MAX);

	WRITE_ONCE(replies->burst, limit);
	if (limit && __ratelimit(replies))
		return true;
	cm_rx_drop(rx, CM_DROP_REPLY_LIMIT);
	return false;
}

/* A reply on behalf of no connection, which anyone can provoke. */
void cm_reply_stateless(struct cm_rx *rx)
{
	if (cm_reply_allowed(rx))
		cm_reply_send(rx);
}

static void cm_reply_compose(struct cm_rx *rx, enum cm_msg_type type,
			     const struct cm_payload *payload, u32 local_id)
{
	u32 remote_id = cm_msg_local_id(rx->msg);
	__be64 tid = rx->msg->hdr.tid;

	cm_msg_compose(rx->msg, type, payload);
	cm_msg_set_ids(rx->msg, tid, local_id, remote_id);
	rx->replying = true;
}

/**
 * cm_reply_prepare - Put the reply that the table calls for in the message's place.
 * @rx: The message.
 * @effects: The table's decision.
 * @kept: An earlier answer of ours, of any type, or NULL.
 * @local_id: Ours, for an MRA. Other replies take it from the message.
 * @mra_timeout: For an MRA.
 *
 * Return: False, with @rx unchanged, if there is nothing to reply.
 */
bool cm_reply_prepare(struct cm_rx *rx, const struct cm_effects *effects,
		      const union cm_msg *kept, u32 local_id, u8 mra_timeout)
{
	enum cm_msg_type type = effects->reply;
	bool bare = type == CM_MSG_RTU || type == CM_MSG_MRA || type == CM_MSG_DREP;
	struct cm_payload payload = { .code = type == CM_MSG_MRA ? mra_timeout : effects->code };
	__be64 tid = rx->msg->hdr.tid;

	if (!effects->replay || (kept && cm_msg_type(kept) != type))
		kept = NULL;
	if (!kept && !bare && !effects->code)
		return false;

	rx->repeat = kept || (bare && effects->replay && local_id);
	if (kept) {
		*rx->msg = *kept;
		rx->msg->hdr.tid = tid;
		rx->replying = true;
	} else {
		if (!rx->repeat)
			cm_trace_issue(type, rx->msg);
		cm_reply_compose(rx, type, &payload,
				 type == CM_MSG_MRA ? local_id : cm_msg_remote_id(rx->msg));
	}
	cm_msg_set_subject(rx->msg, effects->subject);
	return true;
}

/* The same for an RTU. False unless we rejected the connection, or gave it up, after our REP. */
bool cm_reply_prepare_dreq(struct cm_rx *rx, const struct cm_keys *keys)
{
	const union cm_msg *kept = keys->answer;

	if (!kept || (cm_msg_type(kept) != CM_MSG_REJ && cm_msg_type(kept) != CM_MSG_DREQ))
		return false;
	cm_reply_compose(rx, CM_MSG_DREQ, &(struct cm_payload) {}, keys->ids.local_id);
	cm_msg_set_remote_qpn(rx->msg, keys->ids.remote_qpn);
	return true;
}

/* Refuse a REQ or SIDR_REQ that gets no ID. */
void cm_reply_refuse_request(struct cm_rx *rx, const struct cm_payload *refusal)
{
	enum cm_msg_type answer = rx->type == CM_MSG_REQ ? CM_MSG_REJ : CM_MSG_SIDR_REP;
	__be64 service_id = cm_msg_service_id(rx->msg);

	cm_rx_unreserve(rx);
	if (!cm_reply_allowed(rx))
		return;
	cm_port_note_refusal(rx->port, rx->msg, &rx->local, &rx->sender, refusal->code);
	cm_trace_issue(answer, rx->msg);
	cm_reply_compose(rx, answer, refusal, 0);
	cm_msg_set_subject(rx->msg, CM_OF_REQ);
	cm_msg_set_service_id(rx->msg, service_id);
	cm_reply_send(rx);
}
