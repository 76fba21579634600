// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the consumers, the timers, the channel and the hardware can do. */
#include <assert.h>
#include <string.h>

#include "cells.h"
#include "moves.h"
#include "promises.h"
#include "stock.h"
#include "trace.h"

#define OFFER(moves, ...) offer(moves, (struct move) { __VA_ARGS__ })

static void offer(struct moves *moves, struct move move)
{
	assert(moves->count < MAX_MOVES);
	moves->list[moves->count++] = move;
}

static void spend_outage(struct world *w)
{
	w->left.outages--;
	past_cut_off(w);
}

static void give_input(struct world *w, struct end *end, enum cm_input input)
{
	struct step step = { .input = input };

	conn_input(w, end, &step);
}

/* The channel */

static union message take(struct world *w, int at)
{
	union message msg = w->channel[at];

	memmove(&w->channel[at], &w->channel[at + 1], (CHANNEL_SIZE - 1 - at) * sizeof(msg));
	w->channel[CHANNEL_SIZE - 1].bits = 0;
	return msg;
}

static void deliver(struct world *w, const struct move *move)
{
	trace_message(w->channel[move->at], "arrives");
	receive(w, take(w, move->at), move->fails);
}

static void duplicate(struct world *w, const struct move *move)
{
	trace_message(w->channel[move->at], "arrives, and a copy stays in flight");
	w->left.faults--;
	receive(w, w->channel[move->at], false);
}

static void lose(struct world *w, const struct move *move)
{
	trace_message(w->channel[move->at], "is lost");
	w->left.faults--;
	past_lose(w, take(w, move->at));
}

static bool can_be_unusual(union message msg)
{
	return msg.type == CM_MSG_LAP || (msg.type == CM_MSG_REJ && msg.subject == CM_OF_OTHER);
}

static void list_channel(const struct world *w, struct moves *moves)
{
	for (int at = 0; at < CHANNEL_SIZE && w->channel[at].bits; at++) {
		if (at && w->channel[at].bits == w->channel[at - 1].bits)
			continue;
		OFFER(moves, deliver, at);
		if (can_be_unusual(w->channel[at]))
			OFFER(moves, deliver, at, .fails = true);
		if (w->left.faults) {
			OFFER(moves, lose, at);
			OFFER(moves, duplicate, at);
		}
	}
}

/* A peer that keeps to no rules */

static void forge(struct world *w, const struct move *move)
{
	trace_message(move->forged, "is forged");
	receive(w, move->forged, move->fails);
}

/* One of each kind that the receive path tells apart. */
static const union message forgeries[] = {
	{ .type = CM_MSG_REQ, .tag = 1 },
	{ .type = CM_MSG_REQ, .tag = 2 },
	{ .type = CM_MSG_SIDR_REQ },
	{ .type = CM_MSG_REP, .tag = 1 },
	{ .type = CM_MSG_RTU },
	{ .type = CM_MSG_MRA, .subject = CM_OF_REQ },
	{ .type = CM_MSG_MRA, .subject = CM_OF_REP },
	{ .type = CM_MSG_MRA, .subject = CM_OF_OTHER },
	{ .type = CM_MSG_REJ, .subject = CM_OF_OTHER, .code = CM_CODE_TIMEOUT },
	{ .type = CM_MSG_REJ, .subject = CM_OF_OTHER, .code = CM_CODE_STALE },
	{ .type = CM_MSG_REJ, .subject = CM_OF_OTHER, .code = CM_CODE_CONSUMER },
	{ .type = CM_MSG_DREQ },
	{ .type = CM_MSG_DREP },
	{ .type = CM_MSG_SIDR_REP },
	{ .type = CM_MSG_LAP, .tag = 1 },
	{ .type = CM_MSG_LAP, .tag = 2 },
	{ .type = CM_MSG_APR, .tag = 1 },
	{ .type = CM_MSG_APR, .tag = 1, .code = CM_CODE_APR_REJECT },
};

static void list_forgeries(struct moves *moves, int local_id, int remote_id)
{
	for (size_t kind = 0; kind < ARRAY_SIZE(forgeries); kind++) {
		union message msg = forgeries[kind];
		bool request = msg.type == CM_MSG_REQ || msg.type == CM_MSG_SIDR_REQ;

		if (request != !remote_id || (msg.type >= CM_MSG_LAP && !bounds->budget.laps))
			continue;
		msg.local_id = local_id;
		msg.remote_id = remote_id;
		OFFER(moves, forge, .forged = msg);
		if (can_be_unusual(msg))
			OFFER(moves, forge, .forged = msg, .fails = true);
	}
}

/* The consumers */

static bool is_request(enum cm_input input)
{
	return input == CM_CALL_REQ || input == CM_CALL_SIDR_REQ;
}

static bool is_destroy(enum cm_input input)
{
	return input == CM_CALL_DESTROY || input == CM_CALL_DESTROY_XRC || input == CM_CALL_DROP ||
	       input == CM_ON_LISTENER_GONE;
}

/* The peer is not told, and has to repeat its request. */
static bool is_like_a_loss(const struct end *end, enum cm_input input)
{
	return input == CM_ON_LISTENER_GONE || (input == CM_CALL_DROP && end_in(end, CM_OWING_REP));
}

static bool has_spare_id(const struct world *w, int host)
{
	return !bounds->forged_ids || w->hosts[host].ids_used < bounds->forged_ids;
}

static void request_anew(struct world *w, const struct move *move)
{
	struct end *end = end_create(w, move->at);

	trace_move(0, "%c's consumer makes an ID", 'A' + move->at);
	w->left.requests--;
	if (end)
		give_input(w, end, move->input);
}

/* cm_active_swap() */
static void request_again(struct world *w, const struct move *move)
{
	struct end *old = &w->ends[move->at], *end = end_create(w, host_of(w, old));

	trace_move(id_of(w, old), "is used again");
	w->left.reuses--;
	if (!end)
		return;
	end->conn.state = old->conn.state;
	end->conn.lap_state = old->conn.lap_state;
	end_retire(w, old);
	give_input(w, end, move->input);
}

static void make_call(struct world *w, const struct move *move)
{
	struct step step = { .input = move->input, .send_fails = move->fails };
	struct end *end = &w->ends[move->at];

	trace_move(id_of(w, end), "has a call%s", move->fails ? ", whose send fails" : "");
	if (move->fails || move->input == CM_CALL_DESTROY_XRC)
		spend_outage(w);
	if (is_like_a_loss(end, move->input))
		w->left.faults--;
	end->conn.undelivered = false;
	end->conn.destroyed = is_destroy(move->input);
	conn_input(w, end, &step);
}

/* Data can come as soon as the peer has the REP. */
static bool data_can_come(const struct world *w, const struct end *end)
{
	const struct exchange *peer = end->x.paired ? &w->ends[end->x.peer_id - 1].x : NULL;

	return bounds->forged_ids || (peer && peer->paired && peer->peer_id == id_of(w, end));
}

/* What the exports, and the code that delivers events, check before they give an input. */
static bool reaches_table(const struct world *w, const struct end *end, enum cm_input input)
{
	const struct host *host = &w->hosts[host_of(w, end)];

	switch (input) {
	case CM_CALL_REQ:
	case CM_CALL_SIDR_REQ:
	case CM_CALL_LAP:
		return !host->gone;
	case CM_CALL_COMM_EST:
		return !host->gone && end->conn.state != CM_ESTABLISHED && data_can_come(w, end);
	case CM_CALL_PATH_MIG:
		return !host->gone && end->conn.loaded;
	case CM_CALL_DESTROY_XRC:
		return end->x.passive && end->conn.state == CM_ESTABLISHED;
	case CM_ON_LAP_IGNORED:
		return !host->gone && end->conn.peer_lap;
	case CM_ON_LISTENER_GONE:
		return end->conn.undelivered && (host->deaf || host->gone);
	default:
		return true;
	}
}

static bool affordable(const struct world *w, const struct end *end, enum cm_input input)
{
	if (is_request(input))
		return w->left.reuses && has_spare_id(w, host_of(w, end));
	if (input == CM_CALL_LAP)
		return w->left.laps;
	if (input == CM_CALL_DESTROY_XRC)
		return w->left.outages;
	return !is_like_a_loss(end, input) || w->left.faults;
}

static void list_call(const struct world *w, const struct end *end, enum cm_input input,
		      struct moves *moves)
{
	enum cm_state state = end->conn.state;
	enum cm_lap_state lap = end->conn.lap_state;
	const struct cm_effects *effects = &cm_fsm_rule(state, lap, input)->effects;
	int at = end - w->ends;

	if (!reaches_table(w, end, input))
		return;
	/* A refused call changes nothing and is no move. But destroy cannot be refused. */
	if (effects->drop && !is_destroy(input)) {
		cells_reach(state, lap, input);
		expect(stock_refuses(&end->conn, input), "a call is refused only where stock refuses it");
	} else if (affordable(w, end, input)) {
		OFFER(moves, is_request(input) ? request_again : make_call, at, input);
		if (effects->send && w->left.outages && !is_request(input) &&
		    input != CM_CALL_DESTROY_XRC)
			OFFER(moves, make_call, at, input, .fails = true);
	}
}

static void toggle_listener(struct world *w, const struct move *move)
{
	struct host *host = &w->hosts[move->at];

	trace_move(0, "%c's listener %s", 'A' + move->at, host->deaf ? "is back" : "is destroyed");
	w->left.toggles--;
	host->deaf = !host->deaf;
}

static void list_consumer(const struct world *w, const struct end *end, struct moves *moves)
{
	for (u32 calls = bounds->calls; calls; calls &= calls - 1)
		list_call(w, end, __builtin_ctz(calls), moves);
	list_call(w, end, CM_ON_LAP_IGNORED, moves);
	list_call(w, end, CM_ON_LISTENER_GONE, moves);
}

/* The timers */

static void repeat_early(struct world *w, const struct move *move)
{
	struct end *end = &w->ends[move->at];

	trace_move(id_of(w, end), "repeats before the answer has had its time");
	w->left.faults--;
	channel_post(w, conn_message(w, end,
				     move->input == CM_ON_LAP_FAILED ? CM_MSG_LAP : end->conn.msg));
}

/* cm_doubt_probe(), after a stranger's message. */
static void probe(struct world *w, const struct move *move)
{
	struct end *end = &w->ends[move->at];

	trace_move(id_of(w, end), "probes its peer");
	w->left.faults--;
	end->x.probed |= end->conn.state == CM_ESTABLISHED;
	give_input(w, end, CM_ON_PROBE);
}

/* cm_timer_serve_mra(). It counts as a fault, like the duplicate REQ that it stands in for. */
static void send_delayed_mra(struct world *w, const struct move *move)
{
	struct end *end = &w->ends[move->at];

	trace_move(id_of(w, end), "takes the request for the peer's last try");
	w->left.faults--;
	give_input(w, end, CM_ON_LAST_TRY);
}

static void run_out(struct world *w, struct end *end, enum cm_input input)
{
	give_input(w, end, input);
	expect(w->past.cut_off, "with fewer losses than retries, nothing times out");
}

static void pass_interval(struct world *w, const struct move *move)
{
	struct end *end;

	trace_move(0, "an interval passes");
	for_each_end(end, w) {
		if (end->conn.msg_retries) {
			end->conn.msg_retries--;
			channel_post(w, conn_message(w, end, end->conn.msg));
		} else if (end->conn.msg) {
			run_out(w, end, CM_ON_TIMEOUT);
		}
		if (end->conn.lap_retries) {
			end->conn.lap_retries--;
			channel_post(w, conn_message(w, end, CM_MSG_LAP));
		} else if (end->conn.lap_msg) {
			run_out(w, end, CM_ON_LAP_FAILED);
		}
	}
}

static void fail_slot(struct world *w, const struct move *move)
{
	struct step step = { .input = move->input, .send_fails = move->fails };
	struct end *end = &w->ends[move->at];

	trace_move(id_of(w, end), "gets no further with its message");
	spend_outage(w);
	conn_input(w, end, &step);
}

static void expire(struct world *w, const struct move *move)
{
	struct end *end = &w->ends[move->at];

	trace_move(id_of(w, end), "has its expiry timer fire");
	if (end->conn.state == CM_LINGER)
		spend_outage(w);
	end->conn.expiry = false;
	give_input(w, end, CM_ON_EXPIRY);
}

static void forget(struct world *w, const struct move *move)
{
	struct end *end = &w->ends[move->at];

	trace_move(id_of(w, end), "is forgotten%s", move->fails ? " early" : "");
	if (move->fails)
		spend_outage(w);
	past_forget(w, end);
	end->x = (struct exchange) {};
}

static void list_timers(const struct world *w, const struct end *end, struct moves *moves)
{
	const struct conn *conn = &end->conn;
	int at = end - w->ends;

	if (conn->expiry && (conn->state != CM_LINGER || w->left.outages))
		OFFER(moves, expire, at);
	if (conn->msg && w->left.faults && !bounds->forged_ids)
		OFFER(moves, repeat_early, at, CM_ON_TIMEOUT);
	if (conn->lap_msg && w->left.faults && !bounds->forged_ids)
		OFFER(moves, repeat_early, at, CM_ON_LAP_FAILED);
	if (conn->state == CM_MRA_REQ_SENT && w->left.faults)
		OFFER(moves, send_delayed_mra, at);
	if (!conn_accepts(end, CM_ON_PROBE))
		cells_reach(conn->state, conn->lap_state, CM_ON_PROBE);
	else if (bounds->probes && w->left.faults)
		OFFER(moves, probe, at);
	if (conn->msg && w->left.outages) {
		OFFER(moves, fail_slot, at, CM_ON_TIMEOUT);
		OFFER(moves, fail_slot, at, CM_ON_SEND_ERROR);
		if (decide(conn->state, conn->lap_state, CM_ON_TIMEOUT).send)
			OFFER(moves, fail_slot, at, CM_ON_TIMEOUT, .fails = true);
	}
	if (conn->lap_msg && w->left.outages)
		OFFER(moves, fail_slot, at, CM_ON_LAP_FAILED);
}

/* Keepalive. A period is far longer than a round trip, so all is quiet when one ends. */

/* cm_keepalive_probe() */
static void keepalive_probe(struct world *w, const struct move *move)
{
	struct end *end = &w->ends[move->at];

	trace_move(id_of(w, end), "has a keepalive period end");
	if (w->keepalive.silent && !end->x.passive)
		give_input(w, end, CM_ON_RTU_DOUBTED);
	end->x.probed = true;
	w->keepalive.probes_sent++;
	w->keepalive.silent++;
	give_input(w, end, CM_ON_PROBE);
}

/* cm_keepalive_give_up() */
static void keepalive_give_up(struct world *w, const struct move *move)
{
	struct step step = { .input = CM_ON_PEER_LOST, .send_fails = move->fails };
	struct end *end = &w->ends[move->at];

	trace_move(id_of(w, end), "has had no answer to its probes");
	if (move->fails)
		spend_outage(w);
	w->keepalive.gave_up = true;
	conn_input(w, end, &step);
}

static void lose_memory(struct world *w, const struct move *move)
{
	struct end *end = &w->ends[move->at];

	trace_move(id_of(w, end), "is lost without a word");
	spend_outage(w);
	past_forget(w, end);
	*end = (struct end) {};
}

static void list_keepalive(const struct world *w, struct moves *moves)
{
	int at = bounds->keepalive - 1;
	const struct end *end = &w->ends[at];

	if (end->conn.state != CM_ESTABLISHED)
		return;
	if (w->left.outages && w->ends[end->x.peer_id - 1].conn.state)
		OFFER(moves, lose_memory, end->x.peer_id - 1);
	if (!world_is_quiet(w))
		return;
	if (w->keepalive.silent >= keepalive_probes()) {
		OFFER(moves, keepalive_give_up, at);
		if (w->left.outages)
			OFFER(moves, keepalive_give_up, at, .fails = true);
	} else if (w->keepalive.probes_sent <= keepalive_probes()) {
		OFFER(moves, keepalive_probe, at);
	}
}

/* cm_id_evict_all() */
static void remove_device(struct world *w, const struct move *move)
{
	struct end *end;

	trace_move(0, "%c's device is removed", 'A' + move->at);
	spend_outage(w);
	w->hosts[move->at].gone = true;
	for_each_end_of(end, w, move->at) {
		if (end->conn.state)
			give_input(w, end, CM_ON_DEVICE_GONE);
		else
			end_retire(w, end);
	}
}

static void list_host(const struct world *w, int host, struct moves *moves)
{
	if (w->hosts[host].gone)
		return;
	if (w->left.outages)
		OFFER(moves, remove_device, host);
	if (w->left.toggles && (host == HOST_B || bounds->forged_ids))
		OFFER(moves, toggle_listener, host);
	if (!w->left.requests || !has_spare_id(w, host) || (host == HOST_B && !bounds->both_ask))
		return;
	if (bounds->calls & BIT(CM_CALL_REQ))
		OFFER(moves, request_anew, host, CM_CALL_REQ);
	if (bounds->calls & BIT(CM_CALL_SIDR_REQ))
		OFFER(moves, request_anew, host, CM_CALL_SIDR_REQ);
}

void moves_list(const struct world *w, struct moves *moves)
{
	bool quiet = world_is_quiet(w), waiting = world_is_waiting(w);
	const struct end *end;

	moves->count = 0;
	list_channel(w, moves);
	for_each_end(end, w) {
		if (end->conn.state) {
			if (!end->conn.destroyed)
				list_consumer(w, end, moves);
			list_timers(w, end, moves);
		} else if (end->x.exists && ((quiet && !waiting) || w->left.outages)) {
			OFFER(moves, forget, end - w->ends, .fails = !quiet || waiting);
		}
	}
	if (quiet && waiting)
		OFFER(moves, pass_interval);
	if (bounds->keepalive)
		list_keepalive(w, moves);
	list_host(w, HOST_A, moves);
	if (!bounds->forged_ids)
		list_host(w, HOST_B, moves);
	for (int theirs = 1; theirs <= bounds->forged_ids; theirs++)
		for (int ours = 0; ours <= bounds->forged_ids; ours++)
			list_forgeries(moves, ENDS_PER_HOST + theirs, ours);
}

void moves_begin(struct world *w)
{
	*w = (struct world) { .left = bounds->budget };
	if (bounds->forged_ids)
		past_cut_off(w);
	if (!bounds->established)
		return;

	w->left.requests++;
	request_anew(w, &(struct move) { .at = HOST_A, .input = CM_CALL_REQ });
	deliver(w, &(struct move) {});
	make_call(w, &(struct move) { .at = ENDS_PER_HOST, .input = CM_CALL_REP });
	deliver(w, &(struct move) {});
	make_call(w, &(struct move) { .input = CM_CALL_RTU });
	deliver(w, &(struct move) {});
}
