// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Carries out the table's effects, as conn/step.c and conn/compose.c do. */
#include "cells.h"
#include "promises.h"
#include "trace.h"

/* A new ID with a new exchange, or NULL if the host has used all its comm IDs. */
struct end *end_create(struct world *w, int host)
{
	struct end *end = &w->ends[host * ENDS_PER_HOST + w->hosts[host].ids_used];

	if (w->hosts[host].ids_used == (bounds->forged_ids ?: ENDS_PER_HOST)) {
		expect(bounds->forged_ids, "a host needs no more comm IDs than the search has");
		return NULL;
	}
	w->hosts[host].ids_used++;
	end->x.exists = true;
	end->conn.state = CM_IDLE;
	end->conn.lap_state = CM_LAP_UNINIT;
	/* A request has an alternate path where the search may migrate to it. */
	end->conn.loaded = !!(bounds->calls & BIT(CM_CALL_PATH_MIG));
	return end;
}

/* cm_exchange_retire() */
void end_retire(struct world *w, struct end *end)
{
	const struct exchange *x = &end->x;

	end->conn = (struct conn) {};
	end->x.stale_id = 0;
	end->x.probed = false;
	if (!x->paired || x->forgotten || !(x->passive || x->answer) ||
	    w->hosts[host_of(w, end)].gone)
		end->x = (struct exchange) {};
}

void channel_post(struct world *w, union message msg)
{
	int at = CHANNEL_SIZE - 1;

	trace_send(msg);
	if (bounds->forged_ids ||
	    !expect(!w->channel[at].bits, "no more messages are in flight than the channel holds"))
		return;
	for (; at && w->channel[at - 1].bits < msg.bits; at--)
		w->channel[at] = w->channel[at - 1];
	w->channel[at] = msg;
}

/* cm_attempt_address() */
union message conn_message(const struct world *w, const struct end *end, enum cm_msg_type type)
{
	union message msg = { .type = type, .to = !host_of(w, end) };

	if (type != CM_MSG_REQ)
		msg.remote_id = end->x.peer_id;
	if (type != CM_MSG_REJ || end->conn.state != CM_REQ_RCVD)
		msg.local_id = id_of(w, end);
	if (type == CM_MSG_REQ || type == CM_MSG_REP)
		msg.tag = end->conn.qpn;
	else if (type == CM_MSG_LAP)
		msg.tag = end->conn.lap_msg;
	else if (type == CM_MSG_APR)
		msg.tag = end->conn.peer_lap;
	return msg;
}

bool conn_accepts(const struct end *end, enum cm_input input)
{
	struct cm_effects effects = decide(end->conn.state, end->conn.lap_state, input);

	return !effects.drop && !effects.reply;
}

/* The lowest that is free, so that a QP is used again as soon as it may be. */
static int conn_choose_qpn(const struct world *w, int host)
{
	const struct end *end;
	unsigned int busy = BIT(0);

	for_each_end_of(end, w, host)
		if (!end->x.qp_free)
			busy |= BIT(end->conn.qpn);
	return __builtin_ctz(~busy);
}

static int conn_code(const struct step *step)
{
	if (step->input == CM_CALL_REJ)
		return CM_CODE_CONSUMER;
	return step->input == CM_CALL_APR_REFUSE ? CM_CODE_APR_REJECT : step->effects.code;
}

/* cm_attempt_keep(). An RTU, MRA or DREP has no private data here, and so needs no copy. */
static void conn_keep(struct end *end, const struct cm_effects *effects, union message msg)
{
	if (cm_state_in(effects->next, CM_FINISHED)) {
		expect(!end->x.answer, "an exchange keeps one answer");
		if (msg.type == CM_MSG_DREP)
			return;
		end->x.answer = msg.type;
		end->x.answer_code = msg.code;
		end->x.answer_id = msg.local_id;
	} else if (msg.type == CM_MSG_APR ||
		   (msg.type == CM_MSG_MRA && msg.subject == CM_OF_OTHER)) {
		end->conn.apr_kept = msg.type == CM_MSG_APR;
		end->conn.apr_code = msg.code;
	}
}

/* cm_conn_transmit() */
static void conn_start_slot(struct world *w, struct end *end, const struct cm_effects *effects)
{
	struct conn *conn = &end->conn;
	/* The fewest that must outlast the faults. Against a forger they play no part. */
	int retries = bounds->forged_ids ? 0 : bounds->budget.faults + 1;

	if (effects->lap_msg == CM_PENDING_START) {
		expect(!conn->lap_msg, "a slot starts only if it is free");
		conn->lap_msg = w->left.laps--;
		conn->lap_retries = retries;
	} else if (effects->msg == CM_PENDING_START) {
		expect(!conn->msg, "a slot starts only if it is free");
		conn->msg = effects->send;
		conn->msg_retries = retries;
		if (effects->send == CM_MSG_REQ || effects->send == CM_MSG_REP)
			conn->qpn = conn_choose_qpn(w, host_of(w, end));
	}
}

/* cm_conn_emit(). False if sending fails. */
static bool conn_emit(struct world *w, struct end *end, const struct step *step)
{
	const struct cm_effects *effects = &step->effects;
	bool sends = effects->send && !step->send_fails;
	union message msg;

	if (sends)
		conn_start_slot(w, end, effects);
	msg = conn_message(w, end, effects->send ?: effects->keep);
	msg.subject = effects->subject;
	msg.code = conn_code(step);
	if (sends)
		channel_post(w, msg);
	if (effects->keep && (!step->send_fails || effects->unsent))
		conn_keep(end, effects, msg);
	return !step->send_fails;
}

/* cm_conn_run_slot(). Time is not counted, so there is nothing to extend. */
static void conn_run_slots(struct conn *conn, const struct cm_effects *effects)
{
	if (effects->msg > CM_PENDING_START)
		expect(conn->msg, "only a running slot is stopped or extended");
	if (effects->lap_msg > CM_PENDING_START)
		expect(conn->lap_msg, "only a running slot is stopped or extended");
	if (effects->msg == CM_PENDING_STOP) {
		conn->msg = CM_MSG_NONE;
		conn->msg_retries = 0;
	}
	if (effects->lap_msg == CM_PENDING_STOP) {
		conn->lap_msg = 0;
		conn->lap_retries = 0;
	}
}

/* cm_attempt_change_alt() */
static void conn_change_alt(struct conn *conn, enum cm_alt_op op)
{
	if (op == CM_ALT_LOAD || op == CM_ALT_DISCARD)
		expect(conn->proposed, "only a proposed path is loaded or discarded");
	if (op == CM_ALT_LOAD || op == CM_ALT_MIGRATE)
		conn->loaded = op == CM_ALT_LOAD;
	if (op != CM_ALT_LEAVE && op != CM_ALT_MIGRATE)
		conn->proposed = op == CM_ALT_PROPOSE;
}

/* cm_conn_move() */
static void conn_move(struct end *end, const struct cm_effects *effects)
{
	struct conn *conn = &end->conn;

	conn->lap_state = effects->next_lap ?: conn->lap_state;
	if (!effects->next || effects->next == conn->state)
		return;
	conn->state = effects->next;
	conn->expiry = end_in(end, CM_IN(TIMEWAIT) | CM_IN(LINGER));
	end->x.forgotten |= effects->forget;
	end->x.qp_free |= end_in(end, CM_FINISHED | CM_IN(LINGER));
	end->x.finished |= end_in(end, CM_FINISHED);
}

/* cm_conn_input(). False if the table ignores the input, or sending fails and nothing is left. */
bool conn_input(struct world *w, struct end *end, struct step *step)
{
	struct cm_effects *effects = &step->effects;
	const struct conn before = end->conn;

	*effects = cells_decide(before.state, before.lap_state, step->input);
	trace_input(id_of(w, end), &before, step);
	if (effects->drop)
		return false;
	if ((effects->send || effects->keep) && !conn_emit(w, end, step)) {
		cm_fsm_unsent(effects);
		if (!effects->next)
			return false;
	}
	conn_run_slots(&end->conn, effects);
	conn_change_alt(&end->conn, effects->alt);
	conn_move(end, effects);
	/* cm_attempt_repeats_ms() */
	if ((step->input == CM_ON_TIMEOUT || step->input == CM_ON_SEND_ERROR) &&
	    cm_state_in(before.state, CM_AWAITING_RTU)) {
		end->x.hashed = false;
		past_forget(w, end);
	}
	trace_outcome(&before, &end->conn, effects);
	promises_of_step(w, end, &before, step);
	if (end->conn.state == CM_DEAD)
		end_retire(w, end);
	return true;
}
