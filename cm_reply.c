// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "cm_handle.h"
#include "cm_params.h"
#include "cm_reply.h"
#include "cm_route.h"
#include "cm_trace.h"
#include "cm_work.h"

#define CM_NEIGHBOUR_PATIENCE	HZ
#define CM_NEIGHBOUR_POLL_MAX	(HZ / 25)

static void cm_rx_wake(struct work_struct *work)
{
	struct cm_rx *rx = container_of(work, struct cm_rx, wake.work);

	cm_gauge_dec(CM_LIVE_PARKED);
	if (READ_ONCE(rx->port->dev->gone))
		cm_rx_drop(rx, CM_DROP_DEVICE_GONE);
	else
		rx->resume(rx);
}

/* Take @rx off the port's queue, where it would hold up every other message. */
static void cm_rx_park(struct cm_rx *rx, void (*resume)(struct cm_rx *rx), unsigned long delay,
		       u64 limit)
{
	if (!cm_gauge_admit(CM_LIVE_PARKED, limit)) {
		cm_rx_drop(rx, CM_DROP_PARKED_LIMIT);
		return;
	}
	if (!rx->parked)
		rx->parked_at = jiffies;
	rx->parked = true;
	rx->resume = resume;
	INIT_DELAYED_WORK(&rx->wake, cm_rx_wake);
	queue_delayed_work(cm_chore_wq, &rx->wake, delay);
}

void cm_rx_await_neighbour(struct cm_rx *rx, void (*resume)(struct cm_rx *rx))
{
	unsigned long waited = rx->parked ? jiffies - rx->parked_at : 0;

	if (waited >= CM_NEIGHBOUR_PATIENCE)
		cm_rx_drop(rx, CM_DROP_NO_NEIGHBOUR);
	else
		cm_rx_park(rx, resume, clamp_t(unsigned long, waited / 2, 1, CM_NEIGHBOUR_POLL_MAX),
			   cm_param(max_parked));
}

/* Find the way back. If false, @rx has been dropped, or parked to go on at @resume. */
bool cm_rx_route(struct cm_rx *rx, void (*resume)(struct cm_rx *rx))
{
	int err = rx->routed ? 0 : cm_route_back(rx->port, rx->received, &rx->back.ah);

	if (err == -EAGAIN) {
		cm_rx_await_neighbour(rx, resume);
	} else if (err) {
		cm_rx_drop(rx, CM_DROP_NO_RETURN_ADDRESS);
	} else if (!rx->routed) {
		rx->back.pkey_index = rx->received->wc->pkey_index;
		rx->back.pkey = rx->sender.pkey;
		rx->routed = true;
	}
	return !err;
}

/* Send the reply that has taken the message's place. */
void cm_reply_send(struct cm_rx *rx)
{
	struct cm_packet packet = {
		.msg = rx->msg,
		.addr = &rx->back,
		.qpn = CM_GSI_QPN,
		.repeat = rx->repeat,
	};
	int err;

	if (!cm_rx_route(rx, cm_reply_send))
		return;
	err = rx->back.peer ? 0 : cm_addr_bind(&rx->back, rx->port);
	if (!err) {
		packet.handle = cm_handle_cached(&rx->back);
		if (!packet.handle && !rx->parked) {
			/* Messages from unresolvable senders cannot take all the room. */
			cm_rx_park(rx, cm_reply_send, 0, 2ULL * cm_param(max_parked));
			return;
		}
		packet.handle = packet.handle ?: cm_handle_create(&rx->back, true);
		err = PTR_ERR_OR_ZERO(packet.handle) ?: cm_mad_post(&packet);
		cm_handle_put(packet.handle);
	}
	if (err)
		cm_rx_drop(rx, cm_drop_for_send_error(err));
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
	/* Stock matches a time-out REJ by a key that it has only after our REP. */
	if (kept && type == CM_MSG_REJ && effects->subject == CM_OF_REQ &&
	    cm_msg_code(kept) == IB_CM_REJ_TIMEOUT)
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

static void cm_reply_record_refusal(const struct cm_rx *rx, enum cm_msg_type answer, u16 code)
{
	bool sidr = answer == CM_MSG_SIDR_REP;
	struct cm_failure failure = {
		.summary = {
			.local = rx->local,
			.remote = rx->sender,
			.service_id = cm_msg_service_id(rx->msg),
			.remote_id = cm_msg_local_id(rx->msg),
			.remote_qpn = sidr ? 0 : rx->event.ib.param.req_rcvd.remote_qpn,
			.state = CM_IDLE,
			.passive = true,
		},
		.cause = sidr ? CM_CAUSE_SIDR_SENT : CM_CAUSE_REJ_SENT,
		.code = code,
	};

	strscpy(failure.summary.device, rx->port->dev->name, sizeof(failure.summary.device));
	cm_history_note(&failure.history, CM_NOTE_RX, cm_msg_type(rx->msg));
	cm_history_note(&failure.history, CM_NOTE_TX, answer);
	cm_failure_record(&failure);
}

/* Refuse a REQ or SIDR_REQ that gets no ID. */
void cm_reply_refuse_request(struct cm_rx *rx, const struct cm_payload *refusal)
{
	enum cm_msg_type answer = cm_msg_type(rx->msg) == CM_MSG_REQ ? CM_MSG_REJ : CM_MSG_SIDR_REP;
	__be64 service_id = cm_msg_service_id(rx->msg);

	if (!cm_reply_allowed(rx))
		return;
	cm_reply_record_refusal(rx, answer, refusal->code);
	cm_trace_issue(answer, rx->msg);
	cm_reply_compose(rx, answer, refusal, 0);
	cm_msg_set_subject(rx->msg, CM_OF_REQ);
	cm_msg_set_service_id(rx->msg, service_id);
	cm_reply_send(rx);
}
