// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/slab.h>

#include "cm_attempt.h"
#include "cm_event.h"

/* rdma_cm logs an error for every LAP event. */
#define CM_LAPS_PER_SEC 10

struct cm_alt *cm_alt_alloc(void)
{
	struct cm_alt *alt = kzalloc(sizeof(*alt), GFP_NOIO | __GFP_NOWARN);

	if (alt) {
		ratelimit_state_init(&alt->laps, HZ, CM_LAPS_PER_SEC);
		ratelimit_set_flags(&alt->laps, RATELIMIT_MSG_ON_RELEASE);
	}
	return alt;
}

/* Everything but the exchange. Any context. */
void cm_attempt_release(struct cm_attempt *attempt)
{
	struct cm_alt *alt = attempt->alt;

	if (alt) {
		cm_addr_release(&alt->addr);
		cm_addr_release(&alt->proposed);
		kfree(alt->answer);
		kfree(alt);
		attempt->alt = NULL;
	}
	cm_addr_release(&attempt->addr);
	kfree(attempt->answer);
	attempt->answer = NULL;
}

/* Show the consumer the exchange's comm IDs. */
void cm_attempt_publish(struct cm_conn *conn)
{
	const struct cm_exchange *x = conn->attempt.exchange;

	lockdep_assert_held(&conn->lock);
	conn->id.local_id = cpu_to_be32(x->local_id);
	conn->id.remote_id = cpu_to_be32(cm_exchange_remote_id(x));
}

static bool cm_addr_leads_to(const struct cm_addr *addr, const struct cm_place *sender,
			     struct cm_port *port)
{
	struct cm_place remote;

	if (!addr->peer)
		return false;
	cm_addr_places(addr, NULL, &remote);
	return cm_place_matches(&remote, sender, port);
}

/* Whether @sender is at the far end of one of the attempt's paths. */
bool cm_attempt_knows(const struct cm_attempt *attempt, const struct cm_place *sender,
		      struct cm_port *port)
{
	const struct cm_alt *alt = attempt->alt;

	return cm_addr_leads_to(&attempt->addr, sender, port) ||
	       (alt && (cm_addr_leads_to(&alt->addr, sender, port) ||
			cm_addr_leads_to(&alt->proposed, sender, port)));
}

void cm_attempt_change_alt(struct cm_attempt *attempt, enum cm_alt_op op, struct cm_addr *proposed)
{
	struct cm_alt *alt = attempt->alt;

	switch (op) {
	case CM_ALT_LEAVE:
		break;
	case CM_ALT_PROPOSE:
		cm_addr_move(&alt->proposed, proposed);
		break;
	case CM_ALT_LOAD:
		cm_addr_move(&alt->addr, &alt->proposed);
		alt->loaded = true;
		alt->by_lap = true;
		break;
	case CM_ALT_DISCARD:
		cm_addr_release(&alt->proposed);
		break;
	case CM_ALT_MIGRATE:
		/* The old path stays held: the consumer's QP attributes borrow its GID. */
		swap(attempt->addr, alt->addr);
		attempt->qp.data_dlid = 0;
		alt->loaded = false;
		alt->by_lap = false;
		break;
	}
}

/* A message that the CM sends on its own account. */
union cm_msg *cm_attempt_compose(const struct cm_conn *conn, const struct cm_effects *effects,
				 union cm_msg *msg)
{
	struct cm_payload payload = { .code = effects->code };

	/* The peer may not have told us its comm ID, and finds the connection by this. */
	if (effects->send == CM_MSG_REJ && effects->code == CM_CODE_TIMEOUT) {
		payload.info = &conn->dev->guid;
		payload.info_len = sizeof(conn->dev->guid);
	}
	cm_msg_compose(msg, effects->send, &payload);
	return msg;
}

static bool cm_answers_lap(enum cm_msg_type type, const struct cm_effects *effects)
{
	return type == CM_MSG_APR || (type == CM_MSG_MRA && effects->subject == CM_OF_OTHER);
}

static __be64 cm_attempt_tid(const struct cm_conn *conn, const struct cm_effects *effects,
			     enum cm_msg_type type)
{
	u64 agent = (u64)cm_addr_port(&conn->attempt.addr)->hi_tid << 32;

	switch (type) {
	case CM_MSG_REQ:
	case CM_MSG_DREQ:
	case CM_MSG_SIDR_REQ:
		return cpu_to_be64(agent | (__force u32)conn->id.local_id);
	case CM_MSG_LAP:
		/* So that a late APR is not taken for the answer to the next LAP. */
		return cpu_to_be64(agent | cm_random_id());
	default:
		return cm_answers_lap(type, effects) ? conn->attempt.alt->tid : conn->attempt.tid;
	}
}

/* Fill in what makes @msg this connection's. */
void cm_attempt_address(const struct cm_conn *conn, const struct cm_effects *effects,
			union cm_msg *msg)
{
	const struct cm_exchange *x = conn->attempt.exchange;
	enum cm_msg_type type = cm_msg_type(msg);
	/* A REQ refused outright was never given a comm ID, as far as the peer knows. */
	bool anonymous = type == CM_MSG_REJ && conn->state == CM_REQ_RCVD;

	cm_msg_set_ids(msg, cm_attempt_tid(conn, effects, type), anonymous ? 0 : x->local_id,
		       cm_exchange_remote_id(x));
	cm_msg_set_subject(msg, effects->subject);
	cm_msg_set_remote_qpn(msg, conn->attempt.qp.remote_qpn);
	cm_msg_set_service_id(msg, conn->id.service_id);
}

/* A bare RTU, MRA or DREP can be made again, which spares most connections any copy. */
bool cm_attempt_needs_copy(enum cm_msg_type type, bool has_data)
{
	return has_data || (type != CM_MSG_RTU && type != CM_MSG_MRA && type != CM_MSG_DREP);
}

/* @copy is of @msg, or NULL. The last word of an exchange stays with the exchange. */
void cm_attempt_keep(struct cm_attempt *attempt, const struct cm_effects *effects,
		     const union cm_msg *msg, union cm_msg *copy)
{
	if (effects->keep == CM_MSG_MRA)
		attempt->mra_timeout = cm_msg_code(msg);

	if (cm_state_in(effects->next, CM_FINISHED)) {
		cm_exchange_keep(attempt->exchange, copy);
		return;
	}
	if (cm_answers_lap(effects->keep, effects))
		swap(attempt->alt->answer, copy);
	else
		swap(attempt->answer, copy);
	kfree(copy);
}

/* Where the reply that @effects call for would have been kept. It may hold another type. */
const union cm_msg *cm_attempt_kept(const struct cm_attempt *attempt,
				    const struct cm_effects *effects)
{
	if (cm_answers_lap(effects->reply, effects))
		return attempt->alt->answer;
	if (effects->reply == CM_MSG_RTU || effects->reply == CM_MSG_MRA)
		return attempt->answer;
	return cm_exchange_answer(attempt->exchange);
}

/* For a connection that has an exchange and an address. */
void cm_attempt_summarize(const struct cm_conn *conn, struct cm_summary *summary)
{
	const struct cm_attempt *attempt = &conn->attempt;

	lockdep_assert_held(&conn->lock);
	strscpy(summary->device, conn->dev->name, sizeof(summary->device));
	cm_addr_places(&attempt->addr, &summary->local, &summary->remote);
	summary->service_id = conn->id.service_id;
	summary->local_id = attempt->exchange->local_id;
	summary->remote_id = cm_exchange_remote_id(attempt->exchange);
	summary->local_qpn = attempt->qp.local_qpn;
	summary->remote_qpn = attempt->qp.remote_qpn;
	summary->state = conn->state;
	summary->passive = cm_exchange_is(attempt->exchange, CM_X_PASSIVE);
}

static noinline void cm_attempt_fail(const struct cm_conn *conn, enum cm_cause cause,
				     unsigned int code)
{
	struct cm_failure failure = {
		.history = conn->attempt.history,
		.cause = cause,
		.code = code,
	};

	cm_attempt_summarize(conn, &failure.summary);
	cm_failure_record(&failure);
}

/* Before the state changes: if @step is the end of a failed attempt, record it. */
void cm_attempt_note_failure(const struct cm_conn *conn, const struct cm_step *step,
			     const union cm_msg *sent)
{
	const union cm_msg *msg = sent ?: step->received;
	enum cm_msg_type type = msg ? cm_msg_type(msg) : CM_MSG_NONE;

	if (step->input == CM_ON_TIMEOUT)
		cm_attempt_fail(conn, CM_CAUSE_TIMEOUT, 0);
	else if (step->input == CM_ON_SEND_ERROR)
		cm_attempt_fail(conn, CM_CAUSE_SEND_ERROR, step->event->ib.param.send_status);
	else if (step->input == CM_ON_STALE)
		cm_attempt_fail(conn, CM_CAUSE_STALE, 0);
	else if (step->input == CM_RX_REP_STALE && conn->attempt.addr.peer)
		cm_attempt_fail(conn, CM_CAUSE_REJ_SENT, IB_CM_REJ_STALE_CONN);
	else if (step->input == CM_CALL_DESTROY &&
		 cm_state_in(conn->state, CM_AWAITING_REP | CM_AWAITING_RTU | CM_IN(SIDR_REQ_SENT)))
		cm_attempt_fail(conn, CM_CAUSE_ABANDONED, 0);
	else if (type == CM_MSG_REJ)
		cm_attempt_fail(conn, sent ? CM_CAUSE_REJ_SENT : CM_CAUSE_REJ_RECEIVED,
				cm_msg_code(msg));
	else if (type == CM_MSG_SIDR_REP && cm_msg_code(msg) != IB_SIDR_SUCCESS)
		cm_attempt_fail(conn, sent ? CM_CAUSE_SIDR_SENT : CM_CAUSE_SIDR_RECEIVED,
				cm_msg_code(msg));
}
