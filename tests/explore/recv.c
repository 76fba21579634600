// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes a message an input, as the files in rx/ do. */
#include "cells.h"
#include "promises.h"
#include "trace.h"

enum { MATCH_PAIRED = BIT(0), MATCH_UNPAIRED = BIT(1) };

/* cm_rx_find() */
static struct end *find(struct world *w, union message msg, unsigned int match)
{
	struct end *end = msg.remote_id ? &w->ends[msg.remote_id - 1] : NULL;

	if (!end || !end->x.exists)
		return NULL;
	if (end->x.paired)
		return match & MATCH_PAIRED && end->x.peer_id == msg.local_id ? end : NULL;
	return match & MATCH_UNPAIRED ? end : NULL;
}

/* cm_exchange_by_comm_id() */
static struct end *find_by_comm_id(struct world *w, union message msg)
{
	struct end *end;

	for_each_end_of(end, w, msg.to)
		if (end->x.hashed && !end->x.forgotten && end->x.peer_id == msg.local_id &&
		    end->x.sidr_key == (msg.type == CM_MSG_SIDR_REQ))
			return end;
	return NULL;
}

/* cm_rx_find_rejected() */
static struct end *find_rejected(struct world *w, union message msg)
{
	struct end *end = msg.code == CM_CODE_TIMEOUT ? find_by_comm_id(w, msg) : NULL;

	if (end && !end->x.finished)
		return end;
	return find(w, msg, MATCH_UNPAIRED | (msg.subject == CM_OF_REQ ? 0 : MATCH_PAIRED));
}

/* cm_reply_compose() */
static union message reply_to(union message msg, enum cm_msg_type type, int code)
{
	return (union message) {
		.type = type,
		.to = !msg.to,
		.local_id = msg.remote_id,
		.remote_id = msg.local_id,
		.code = code,
		.tag = type == CM_MSG_APR ? msg.tag : 0,
	};
}

/* cm_attempt_kept(). Of no type if there is none. */
static union message kept_by(const struct world *w, const struct end *end, enum cm_msg_type type)
{
	union message kept = conn_message(w, end, type);

	if (type == CM_MSG_REP) {
		expect(end->conn.msg == type, "only a REP that is in its slot is replayed");
	} else if (type == CM_MSG_APR && end->conn.apr_kept) {
		kept.code = end->conn.apr_code;
	} else {
		kept.type = end->x.answer;
		kept.code = end->x.answer_code;
		kept.local_id = end->x.answer_id;
	}
	return kept;
}

/* cm_reply_prepare(). @end may be NULL, or have only its exchange. */
static void reply(struct world *w, const struct end *end, union message msg,
		  const struct cm_effects *effects)
{
	enum cm_msg_type type = effects->reply;
	union message answer = {};

	if (end && effects->replay)
		answer = kept_by(w, end, type);
	if (type == CM_MSG_DREQ && answer.type == CM_MSG_REJ)
		answer = reply_to(msg, type, 0);
	if (answer.type != type) {
		if (type != CM_MSG_RTU && type != CM_MSG_MRA && type != CM_MSG_DREP &&
		    !effects->code)
			return;
		answer = reply_to(msg, type, effects->code);
		if (type == CM_MSG_MRA)
			answer.local_id = end ? id_of(w, end) : 0;
	}
	answer.subject = effects->subject;
	channel_post(w, answer);
}

/* cm_rx_commit(), or cm_rx_orphan() if @end is NULL or has only its exchange. */
static void commit(struct world *w, struct end *end, union message msg, enum cm_input input)
{
	struct step step = { .input = input, .received = msg };

	if (end && end->conn.state) {
		conn_input(w, end, &step);
	} else {
		step.effects = cells_decide(CM_DEAD, CM_LAP_UNINIT, input);
		trace_input(end ? id_of(w, end) : 0, NULL, &step);
		expect(step.effects.drop || step.effects.reply,
		       "a message for no connection is answered, or dropped for a named reason");
	}
	if (step.effects.reply)
		reply(w, end, msg, &step.effects);
}

/* cm_clash_comm_id(). Returns the exchange that still has the message's comm ID, or NULL. */
static struct end *clash(struct world *w, union message msg)
{
	struct step step = { .input = CM_ON_EXPIRY };
	struct end *end = find_by_comm_id(w, msg);

	if (!end || (end->x.passive && msg.type != CM_MSG_REP && end->x.peer_qpn == msg.tag))
		return end;
	if (end->conn.state == CM_LINGER)
		conn_input(w, end, &step);
	return end->x.exists && !end->x.finished ? end : NULL;
}

/* cm_clash_qp() */
static bool ends_stale(struct world *w, union message msg)
{
	struct step step = { .input = CM_ON_STALE };
	struct end *end;

	for_each_end_of(end, w, msg.to) {
		if (end->conn.state && end->x.peer_qpn == msg.tag && !end->x.sidr_key &&
		    end->x.paired && !end->x.qp_free) {
			conn_input(w, end, &step);
			return true;
		}
	}
	return false;
}

/* cm_exchange_claim(), where the last holder of the comm ID has finished with it. */
static void pair(struct world *w, struct end *end, union message msg)
{
	struct end *holder = find_by_comm_id(w, msg);

	if (holder)
		holder->x.hashed = false;
	end->x.hashed = true;
	end->x.paired = true;
	end->x.sidr_key = msg.type == CM_MSG_SIDR_REQ;
	end->x.peer_id = msg.local_id;
	end->x.peer_qpn = msg.tag;
}

/* cm_reply_refuse_request() */
static void refuse(struct world *w, union message msg, enum cm_msg_type type, int code)
{
	past_give_up(w, msg.local_id);
	channel_post(w, reply_to(msg, type, code));
}

/* cm_recv_request() */
static void receive_request(struct world *w, union message msg)
{
	struct end *end = clash(w, msg);
	bool sidr = msg.type == CM_MSG_SIDR_REQ;

	if (end) {
		commit(w, end, msg, sidr ? CM_RX_SIDR_REQ_AGAIN : CM_RX_REQ_AGAIN);
	} else if (!sidr && ends_stale(w, msg)) {
		refuse(w, msg, CM_MSG_REJ, CM_CODE_STALE);
	} else if (w->hosts[msg.to].deaf) {
		refuse(w, msg, sidr ? CM_MSG_SIDR_REP : CM_MSG_REJ,
		       sidr ? CODE_SIDR_UNSUPPORTED : CODE_NO_SERVICE);
	} else {
		end = end_create(w, msg.to);
		if (!end)
			return;
		end->x.passive = true;
		end->conn.undelivered = bounds->budget.toggles || bounds->budget.outages;
		pair(w, end, msg);
		commit(w, end, msg, sidr ? CM_RX_SIDR_REQ : CM_RX_REQ);
	}
}

/* cm_attempt_note_stale_rep() */
static void receive_stale_rep(struct world *w, struct end *end, union message msg)
{
	if (end->x.stale_id) {
		trace("dropped: it is the second that is stale");
		return;
	}
	end->x.stale_id = msg.local_id;
	commit(w, end, msg, CM_RX_REP_STALE);
}

/* cm_recv_rep() */
static void receive_rep(struct world *w, union message msg)
{
	struct end *end = find(w, msg, MATCH_PAIRED | MATCH_UNPAIRED);

	if (end && end->x.paired) {
		commit(w, end, msg, CM_RX_REP_AGAIN);
	} else if (!end || !end_in(end, CM_AWAITING_REP)) {
		commit(w, end, msg, CM_RX_REP);
	} else if (end->x.stale_id == msg.local_id) {
		commit(w, end, msg, CM_RX_REP_STALE);
	} else if (clash(w, msg)) {
		trace("dropped: its comm ID is in use");
	} else if (ends_stale(w, msg)) {
		receive_stale_rep(w, end, msg);
	} else {
		if (conn_accepts(end, CM_RX_REP))
			pair(w, end, msg);
		commit(w, end, msg, CM_RX_REP);
	}
}

/* cm_recv_mra_of_req() */
static void receive_mra_of_req(struct world *w, union message msg)
{
	struct end *end = find(w, msg, MATCH_UNPAIRED);

	if (end && end->conn.state && conn_accepts(end, CM_RX_MRA_OF_REQ))
		end->x.peer_id = msg.local_id;
	commit(w, end, msg, CM_RX_MRA_OF_REQ);
}

static bool awaits_keepalive_answer(const struct world *w, const struct end *end)
{
	return end && id_of(w, end) == bounds->keepalive && end->conn.state == CM_ESTABLISHED &&
	       w->keepalive.silent;
}

/* cm_recv_answer_to_rep() */
static void receive_answer_to_rep(struct world *w, union message msg, enum cm_input input)
{
	struct end *end = find(w, msg, MATCH_PAIRED);

	if (awaits_keepalive_answer(w, end)) {
		trace("taken as the answer to a probe");
		w->keepalive.silent = 0;
	} else {
		commit(w, end, msg, input);
	}
}

/* cm_recv_drep() */
static void receive_drep(struct world *w, union message msg)
{
	struct end *end = find(w, msg, MATCH_PAIRED);

	if (end && id_of(w, end) == bounds->keepalive && w->keepalive.gave_up)
		trace("dropped: the consumer has had its event");
	else
		commit(w, end, msg, CM_RX_DREP);
}

/* cm_watch_note_denial() */
static void receive_denial(struct world *w)
{
	trace("taken as the denial of a probe");
	if (w->keepalive.silent < keepalive_probes() - 1)
		w->keepalive.silent = keepalive_probes() - 1;
}

/* cm_recv_rej() */
static void receive_rej(struct world *w, union message msg, bool rep_unseen)
{
	struct end *end = find_rejected(w, msg);

	if (awaits_keepalive_answer(w, end) && msg.subject == CM_OF_REP)
		receive_denial(w);
	else if (end && end->x.probed && msg.subject == CM_OF_REP &&
		 msg.code == CM_CODE_INVALID_COMM_ID)
		trace("taken as the answer to a probe");
	else if (msg.code == CM_CODE_STALE)
		commit(w, end, msg, CM_RX_REJ_STALE);
	else if (rep_unseen && end && end->conn.state == CM_REP_RCVD)
		commit(w, end, msg, CM_RX_REJ_REP_UNSEEN);
	else
		commit(w, end, msg, CM_RX_REJ);
}

/* cm_recv_lap() */
static void receive_lap(struct world *w, union message msg, bool path_usable)
{
	struct end *end = find(w, msg, MATCH_PAIRED);
	enum cm_input input = CM_RX_LAP;

	if (end && end->conn.state) {
		if (end->conn.peer_lap == msg.tag)
			input = CM_RX_LAP_AGAIN;
		if (conn_accepts(end, input) && path_usable)
			end->conn.peer_lap = msg.tag;
		else if (conn_accepts(end, input))
			input = CM_RX_LAP_UNUSABLE;
	}
	commit(w, end, msg, input);
}

/* cm_recv_apr() */
static void receive_apr(struct world *w, union message msg)
{
	struct end *end = find(w, msg, MATCH_PAIRED);

	if (end && end->conn.lap_msg && end->conn.lap_msg != msg.tag)
		trace("dropped: it answers another LAP");
	else
		commit(w, end, msg, msg.code ? CM_RX_APR_REFUSED : CM_RX_APR_ACCEPTED);
}

void receive(struct world *w, union message msg, bool unusual)
{
	if (w->hosts[msg.to].gone)
		return;

	switch (msg.type) {
	case CM_MSG_REQ:
	case CM_MSG_SIDR_REQ:
		receive_request(w, msg);
		break;
	case CM_MSG_REP:
		receive_rep(w, msg);
		break;
	case CM_MSG_RTU:
		receive_answer_to_rep(w, msg, CM_RX_RTU);
		break;
	case CM_MSG_MRA:
		if (msg.subject == CM_OF_REQ)
			receive_mra_of_req(w, msg);
		else if (msg.subject == CM_OF_REP)
			receive_answer_to_rep(w, msg, CM_RX_MRA_OF_REP);
		else
			commit(w, find(w, msg, MATCH_PAIRED), msg, CM_RX_MRA_OF_LAP);
		break;
	case CM_MSG_REJ:
		receive_rej(w, msg, unusual);
		break;
	case CM_MSG_DREQ:
		commit(w, find(w, msg, MATCH_PAIRED), msg, CM_RX_DREQ);
		break;
	case CM_MSG_DREP:
		receive_drep(w, msg);
		break;
	case CM_MSG_SIDR_REP:
		commit(w, find(w, msg, MATCH_UNPAIRED), msg, CM_RX_SIDR_REP);
		break;
	case CM_MSG_LAP:
		receive_lap(w, msg, !unusual);
		break;
	case CM_MSG_APR:
		receive_apr(w, msg);
		break;
	}
}
