// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* States are named here one by one: a mistake in the table's own sets must not hide itself. */
#include "promises.h"
#include "stock.h"

#define UNANSWERED	(CM_IN(REQ_RCVD) | CM_IN(MRA_REQ_SENT))
#define OWING		(UNANSWERED | CM_IN(REP_RCVD) | CM_IN(MRA_REP_SENT) |		\
			 CM_IN(DREQ_RCVD) | CM_IN(SIDR_REQ_RCVD))
#define CLOSING		(CM_IN(DREQ_SENT) | CM_IN(DREQ_RCVD) | CM_IN(LINGER))
#define OVER		(CM_IN(IDLE) | CM_IN(LISTEN) | CM_IN(TIMEWAIT) | CM_IN(DEAD))

const char *broken;

static const enum cm_msg_type repeated_in[CM_STATE_COUNT] = {
	[CM_REQ_SENT] = CM_MSG_REQ,
	[CM_MRA_REQ_RCVD] = CM_MSG_REQ,
	[CM_REP_SENT] = CM_MSG_REP,
	[CM_MRA_REP_RCVD] = CM_MSG_REP,
	[CM_DREQ_SENT] = CM_MSG_DREQ,
	[CM_LINGER] = CM_MSG_DREQ,
	[CM_SIDR_REQ_SENT] = CM_MSG_SIDR_REQ,
};

static bool owes_apr(const struct conn *conn)
{
	return conn->lap_state == CM_LAP_RCVD || conn->lap_state == CM_MRA_LAP_SENT;
}

/* Nothing is in flight, and no consumer has yet to answer. */
bool world_is_quiet(const struct world *w)
{
	const struct end *end;

	if (w->channel[0].bits)
		return false;
	for_each_end(end, w)
		if (end_in(end, OWING) || owes_apr(&end->conn))
			return false;
	return true;
}

bool world_is_waiting(const struct world *w)
{
	const struct end *end;

	for_each_end(end, w)
		if (end->conn.msg || end->conn.lap_msg)
			return true;
	return false;
}

/* The comm ID in the REQ or SIDR_REQ. */
static int request_of(const struct world *w, const struct end *end)
{
	return end->x.passive ? end->x.peer_id : id_of(w, end);
}

void past_give_up(struct world *w, int request)
{
	if (!w->past.cut_off)
		w->past.given_up |= BIT(request - 1);
}

/* What no longer matters is cleared, so that it tells no two states apart. */
void past_cut_off(struct world *w)
{
	w->past = (struct past) { .offered = w->past.offered, .cut_off = true };
}

/*
 * Nothing acknowledges a REJ. If one is lost, the peer's RTU fetches a DREQ;
 * but no timer covers those two, and an end established by data sends no RTU.
 */
static void past_unrepaired(struct world *w, bool lost_rej)
{
	if (w->past.cut_off)
		return;
	w->past.lost_rej |= lost_rej;
	w->past.unrepaired += w->past.unrepaired < 2;
	if (w->past.lost_rej && w->past.unrepaired == 2)
		past_cut_off(w);
}

void past_lose(struct world *w, union message msg)
{
	bool repair = msg.type == CM_MSG_DREQ && w->ends[msg.local_id - 1].x.answer;

	if (msg.type == CM_MSG_RTU || repair ||
	    (msg.type == CM_MSG_REJ && msg.subject != CM_OF_REQ))
		past_unrepaired(w, msg.type == CM_MSG_REJ);
}

void past_forget(struct world *w, const struct end *end)
{
	if (end->x.passive)
		w->past.offered &= ~BIT(end->x.peer_id - 1);
}

static bool is_call(enum cm_input input)
{
	return input < CM_RX_REQ || input == CM_ON_LISTENER_GONE;
}

static void promise_one_offer(struct world *w, const struct end *end, const struct conn *before,
			      const struct step *step)
{
	enum cm_event_type event = step->effects.event;
	enum cm_input input = step->input;

	if (bounds->forged_ids)
		return;
	if (event == CM_EVENT_REQ_RECEIVED || event == CM_EVENT_SIDR_REQ_RECEIVED) {
		expect(!(w->past.offered & BIT(end->x.peer_id - 1)), "a request is offered once");
		w->past.offered |= BIT(end->x.peer_id - 1);
	} else if (input == CM_ON_LISTENER_GONE || input == CM_RX_REJ_STALE ||
		   (input == CM_CALL_DROP && cm_state_in(before->state, UNANSWERED))) {
		past_forget(w, end);
	}
}

static void promise_no_spurious_end(struct world *w, const struct end *end,
				    const struct conn *before, const struct step *step)
{
	bool dropped = step->input == CM_CALL_DROP && cm_state_in(before->state, UNANSWERED);

	if (cm_state_in(before->state, OVER | CLOSING) || !end_in(end, OVER | CLOSING) ||
	    step->input == CM_RX_SIDR_REP)
		return;
	/* A stale REP costs the passive side an ID, but the request must still succeed. */
	if (step->input == CM_RX_REJ_STALE && end->x.passive)
		return;
	if (dropped)
		expect(!step->effects.send, "a backlog drop sends nothing");
	else if (is_call(step->input) || step->input == CM_ON_STALE)
		past_give_up(w, request_of(w, end));
	else
		expect(w->past.cut_off || w->past.given_up & BIT(request_of(w, end) - 1),
		       "a connection ends only if one side gives it up");
}

/* These hold even after an outage. */
static void promise_keepalive(struct world *w, const struct end *end, const struct step *step)
{
	const struct end *peer;

	if (step->input == CM_ON_PEER_LOST) {
		peer = &w->ends[end->x.peer_id - 1];
		expect(!end_in(peer, CM_IN(ESTABLISHED) | CM_IN(REP_SENT) | CM_IN(MRA_REP_RCVD)),
		       "keepalive ends no connection that the peer still has");
		past_give_up(w, request_of(w, end));
	} else if (id_of(w, end) == bounds->keepalive && w->keepalive.gave_up) {
		expect(!step->effects.event || step->effects.event == CM_EVENT_TIMEWAIT_EXIT,
		       "a connection that keepalive ends has one event for that");
	}
}

static void promise_events(const struct end *end, const struct conn *before,
			   const struct step *step)
{
	bool moved = end->conn.state != before->state || end->conn.lap_state != before->lap_state;
	bool unannounced = step->input == CM_ON_STALE || step->input == CM_ON_DEVICE_GONE ||
			   step->input == CM_ON_LAP_IGNORED ||
			   (step->received.type == CM_MSG_REJ && end->conn.state == CM_DREQ_SENT);
	enum cm_event_type event = step->effects.event;

	if (end->conn.destroyed) {
		expect(!event, "no event follows destroy");
		return;
	}
	expect((event == CM_EVENT_TIMEWAIT_EXIT) == (before->state == CM_TIMEWAIT && moved),
	       "each timewait ends with exactly one TIMEWAIT_EXIT");
	if (step->input == CM_CALL_COMM_EST || !(is_call(step->input) || unannounced))
		expect(!!event == moved, "each change that is not the consumer's has one event");
	else
		expect(!event, "an input that brings no event raises none");
	if (cm_state_in(before->state, CM_IN(ESTABLISHED) | CLOSING) &&
	    step->input != CM_ON_DEVICE_GONE)
		expect(end_in(end, CM_IN(ESTABLISHED) | CLOSING | CM_IN(TIMEWAIT)),
		       "a connection that was established ends by way of timewait");
}

static void promise_resources(const struct end *end)
{
	const struct conn *conn = &end->conn;
	bool awaits_apr = conn->lap_state == CM_LAP_SENT || conn->lap_state == CM_MRA_LAP_RCVD;

	expect(conn->msg == repeated_in[conn->state] && !!conn->lap_msg == awaits_apr,
	       "a waiting state has its slot running, and no other state has");
	expect(conn->expiry == end_in(end, CM_IN(TIMEWAIT) | CM_IN(LINGER)),
	       "the expiry timer runs in TIMEWAIT and LINGER");
	expect(conn->destroyed == end_in(end, CM_IN(LINGER) | CM_IN(DEAD)),
	       "a destroyed ID, and no other, lingers or is freed");
	expect(conn->proposed == (awaits_apr || owes_apr(conn)),
	       "a proposed path is held while its LAP is under way, and no longer");
	expect(!conn->proposed || conn->state == CM_ESTABLISHED, "a LAP ends with ESTABLISHED");
}

/* After the effects of an input that the table did not ignore. */
void promises_of_step(struct world *w, const struct end *end, const struct conn *before,
		      const struct step *step)
{
	const struct cm_effects *effects = &step->effects;
	bool received = step->received.bits;

	promise_resources(end);
	promise_events(end, before, step);
	expect(stock_could(before, &end->conn, step), "a consumer sees only what stock could show it");
	promise_one_offer(w, end, before, step);
	promise_keepalive(w, end, step);
	promise_no_spurious_end(w, end, before, step);
	expect((effects->alt == CM_ALT_LOAD) ==
	       (step->input == CM_CALL_APR_ACCEPT || step->input == CM_RX_APR_ACCEPTED),
	       "an alternate path takes effect on a successful APR, and only then");
	expect(!effects->send || !w->hosts[host_of(w, end)].gone,
	       "nothing is sent from a device that is gone");
	/* A received message leaves sending to a slot, and becomes either the event or the reply. */
	expect(received ? (!effects->send || effects->msg == CM_PENDING_START) &&
			  !(effects->reply && effects->event) : !effects->reply,
	       "the effects are ones that conn/step.c can carry out for this input");
	expect(effects->reply != CM_MSG_REJ || step->received.type != CM_MSG_RTU,
	       "a peer that is known to be established is never rejected");
	if (step->input == CM_CALL_COMM_EST)
		past_unrepaired(w, false);
}

void promises_of_world(const struct world *w)
{
	const struct end *end, *peer;

	if (w->past.cut_off || !world_is_quiet(w) || world_is_waiting(w))
		return;
	for_each_end(end, w) {
		if (end->conn.state != CM_ESTABLISHED)
			continue;
		peer = &w->ends[end->x.peer_id - 1];
		expect(end->x.paired && peer->conn.state == CM_ESTABLISHED &&
		       peer->x.peer_id == id_of(w, end),
		       "when all is at rest, both ends are established or neither is");
	}
}

/* Where no move is left. */
void promises_of_last_world(const struct world *w)
{
	const struct end *end;

	for_each_end(end, w)
		expect(!end->x.exists && !end->conn.state, "everything ends freed");
}
