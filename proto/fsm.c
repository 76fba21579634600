// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The one table that maps (state, input) to effects. It takes no lock,
 * allocates nothing and does no I/O, so that `make explore` can search it.
 *
 * CALL_ inputs come from the consumer, RX_ inputs are messages that have been
 * matched to the connection, and ON_ inputs are what the CM notices itself.
 */
#include "proto/fsm.h"

#define RULES(...)		((const struct cm_rule[]) { __VA_ARGS__ })
#define IN(set, ...)		{ .states = (set), .effects = { __VA_ARGS__ } }
#define IN_LAP(set, ...)							\
	{ .states = CM_IN(ESTABLISHED), .laps = (set), .effects = { __VA_ARGS__ } }
#define OTHERWISE(...)		IN(CM_ANY_STATE, __VA_ARGS__)
#define OTHERWISE_DESTROY	{ .states = CM_ANY_STATE, .as_destroy = true }
#define OTHERWISE_REFUSED	OTHERWISE(IGNORE(WRONG_STATE))
#define OTHERWISE_IMPOSSIBLE							\
	{ .states = CM_ANY_STATE, .effects = { IGNORE(WRONG_STATE) }, .impossible = true }
#define NO_CONNECTION		IN(CM_IN(DEAD), IGNORE(NO_CONNECTION))

#define TO(state)		.next = CM_##state
#define TO_LAP(state)		.next_lap = CM_##state
/* The state changes even if the message cannot be sent. */
#define SURELY_TO(state)	.next = CM_##state, .unsent = CM_##state
#define SEND(type)		.send = CM_MSG_##type
#define KEEP(type)		.keep = CM_MSG_##type
#define ANSWER(type)		SEND(type), KEEP(type)
#define REPLY(type)		.reply = CM_MSG_##type
#define REPLAY(type)		REPLY(type), .replay = true
#define OF(what)		.subject = CM_OF_##what
#define CODE(name)		.code = CM_CODE_##name
#define DISCONNECT		TO(DREQ_SENT), SEND(DREQ), .unsent = CM_TIMEWAIT
#define RAISE(type)		.event = CM_EVENT_##type
#define IGNORE(reason)		.drop = CM_DROP_##reason
#define DUPLICATE		.duplicate = true, .drop = CM_DROP_DUPLICATE

const struct cm_rule *const cm_fsm_rules[CM_INPUT_COUNT] = {
	[CM_CALL_LISTEN] = RULES(
		IN(CM_IN(IDLE), TO(LISTEN)),
		OTHERWISE_REFUSED),
	[CM_CALL_REQ] = RULES(
		IN(CM_IN(IDLE), TO(REQ_SENT), TO_LAP(LAP_UNINIT), SEND(REQ)),
		OTHERWISE_REFUSED),
	[CM_CALL_REP] = RULES(
		IN(CM_OWING_REP, TO(REP_SENT), SEND(REP)),
		OTHERWISE_REFUSED),
	[CM_CALL_RTU] = RULES(
		IN(CM_OWING_RTU, TO(ESTABLISHED), ANSWER(RTU)),
		OTHERWISE_REFUSED),
	[CM_CALL_MRA] = RULES(
		IN(CM_IN(REQ_RCVD), TO(MRA_REQ_SENT), ANSWER(MRA), OF(REQ)),
		IN(CM_IN(REP_RCVD), TO(MRA_REP_SENT), ANSWER(MRA), OF(REP)),
		IN_LAP(CM_IN(LAP_RCVD), TO_LAP(MRA_LAP_SENT), ANSWER(MRA), OF(OTHER)),
		OTHERWISE_REFUSED),
	[CM_CALL_MRA_DELAYED] = RULES(
		IN(CM_IN(REQ_RCVD), TO(MRA_REQ_SENT), KEEP(MRA), OF(REQ)),
		IN(CM_IN(REP_RCVD), TO(MRA_REP_SENT), KEEP(MRA), OF(REP)),
		IN_LAP(CM_IN(LAP_RCVD), TO_LAP(MRA_LAP_SENT), KEEP(MRA), OF(OTHER)),
		OTHERWISE_REFUSED),
	[CM_CALL_REJ] = RULES(
		IN(CM_AWAITING_REP, SURELY_TO(IDLE), SEND(REJ), OF(OTHER)),
		IN(CM_OWING_REP, SURELY_TO(IDLE), ANSWER(REJ), OF(REQ)),
		IN(CM_OWING_RTU, SURELY_TO(IDLE), ANSWER(REJ), OF(REP)),
		IN(CM_AWAITING_RTU, SURELY_TO(TIMEWAIT), ANSWER(REJ), OF(OTHER)),
		OTHERWISE_REFUSED),
	[CM_CALL_DREQ] = RULES(
		IN(CM_IN(ESTABLISHED), DISCONNECT),
		OTHERWISE_REFUSED),
	[CM_CALL_DREP] = RULES(
		IN(CM_IN(DREQ_RCVD), SURELY_TO(TIMEWAIT), ANSWER(DREP)),
		OTHERWISE_REFUSED),
	[CM_CALL_SIDR_REQ] = RULES(
		IN(CM_IN(IDLE), TO(SIDR_REQ_SENT), TO_LAP(LAP_UNINIT), SEND(SIDR_REQ)),
		OTHERWISE_REFUSED),
	[CM_CALL_SIDR_REP] = RULES(
		IN(CM_IN(SIDR_REQ_RCVD), TO(IDLE), ANSWER(SIDR_REP)),
		OTHERWISE_REFUSED),
	[CM_CALL_LAP] = RULES(
		IN_LAP(CM_LAP_AT_REST, TO_LAP(LAP_SENT), SEND(LAP), .alt = CM_ALT_PROPOSE),
		OTHERWISE_REFUSED),
	[CM_CALL_APR_ACCEPT] = RULES(
		IN_LAP(CM_OWING_APR, TO_LAP(LAP_IDLE), ANSWER(APR), .alt = CM_ALT_LOAD),
		OTHERWISE_REFUSED),
	[CM_CALL_APR_REFUSE] = RULES(
		IN_LAP(CM_OWING_APR, TO_LAP(LAP_IDLE), ANSWER(APR), .alt = CM_ALT_DISCARD),
		OTHERWISE_REFUSED),
	[CM_CALL_COMM_EST] = RULES(
		IN(CM_AWAITING_RTU, TO(ESTABLISHED), RAISE(USER_ESTABLISHED)),
		OTHERWISE_REFUSED),
	[CM_CALL_PATH_MIG] = RULES(
		IN_LAP(CM_LAP_AT_REST, TO_LAP(LAP_IDLE), .alt = CM_ALT_MIGRATE),
		OTHERWISE_REFUSED),
	[CM_CALL_DESTROY] = RULES(
		IN(CM_AWAITING_REP, SURELY_TO(DEAD), SEND(REJ), OF(OTHER), CODE(TIMEOUT)),
		IN(CM_OWING_REP, SURELY_TO(DEAD), ANSWER(REJ), OF(REQ), CODE(CONSUMER)),
		IN(CM_OWING_RTU, SURELY_TO(DEAD), ANSWER(REJ), OF(REP), CODE(CONSUMER)),
		IN(CM_AWAITING_RTU, SURELY_TO(DEAD), ANSWER(REJ), OF(OTHER), CODE(CONSUMER)),
		IN(CM_IN(ESTABLISHED), TO(LINGER), SEND(DREQ), .unsent = CM_DEAD),
		IN(CM_IN(DREQ_SENT), TO(LINGER)),
		IN(CM_IN(DREQ_RCVD), SURELY_TO(DEAD), SEND(DREP)),
		IN(CM_IN(SIDR_REQ_RCVD), SURELY_TO(DEAD), ANSWER(SIDR_REP), CODE(SIDR_REJECT)),
		IN(CM_IN(IDLE) | CM_IN(LISTEN) | CM_IN(TIMEWAIT) | CM_IN(SIDR_REQ_SENT), TO(DEAD)),
		OTHERWISE_IMPOSSIBLE),
	/* An XRC target QP is shared, and outlives the ID that accepted for it. */
	[CM_CALL_DESTROY_XRC] = RULES(
		IN(CM_IN(ESTABLISHED), TO(DEAD)),
		OTHERWISE_IMPOSSIBLE),
	[CM_CALL_DROP] = RULES(
		IN(CM_OWING_REP, TO(DEAD), .forget = true),
		OTHERWISE_DESTROY),

	/* A new request is given a new ID. */
	[CM_RX_REQ] = RULES(
		IN(CM_IN(IDLE), TO(REQ_RCVD), RAISE(REQ_RECEIVED)),
		OTHERWISE_IMPOSSIBLE),
	[CM_RX_REQ_AGAIN] = RULES(
		IN(CM_IN(MRA_REQ_SENT), DUPLICATE, REPLAY(MRA), OF(REQ)),
		IN(CM_IN(REP_SENT), DUPLICATE, REPLAY(REP)),
		IN(CM_FINISHED, DUPLICATE, REPLAY(REJ), OF(REQ)),
		OTHERWISE(DUPLICATE)),
	[CM_RX_REP] = RULES(
		IN(CM_AWAITING_REP, TO(REP_RCVD), RAISE(REP_RECEIVED)),
		OTHERWISE(REPLY(REJ), OF(REP), CODE(INVALID_COMM_ID))),
	[CM_RX_REP_AGAIN] = RULES(
		IN(CM_IN(ESTABLISHED), DUPLICATE, REPLAY(RTU)),
		IN(CM_IN(MRA_REP_SENT), DUPLICATE, REPLAY(MRA), OF(REP)),
		IN(CM_IN(TIMEWAIT), DUPLICATE, REPLAY(REJ), OF(REP)),
		IN(CM_AT_REST, DUPLICATE, REPLAY(REJ), OF(REP), CODE(INVALID_COMM_ID)),
		OTHERWISE(DUPLICATE)),
	/* The REQ goes on: it can succeed once the old connection is down. */
	[CM_RX_REP_STALE] = RULES(
		OTHERWISE(REPLY(REJ), OF(REP), CODE(STALE))),
	/*
	 * A peer that missed our REJ believes in the connection until it is told. By
	 * now it is established, and its consumer cleans up only after a disconnect.
	 */
	[CM_RX_RTU] = RULES(
		IN(CM_AWAITING_RTU, TO(ESTABLISHED), RAISE(RTU_RECEIVED)),
		IN(CM_IN(DEAD), IGNORE(NO_CONNECTION), REPLAY(DREQ)),
		IN(CM_FINISHED, DUPLICATE, REPLAY(DREQ)),
		OTHERWISE(DUPLICATE)),
	[CM_RX_MRA_OF_REQ] = RULES(
		IN(CM_IN(REQ_SENT), TO(MRA_REQ_RCVD), RAISE(MRA_RECEIVED), .msg = CM_PENDING_EXTEND),
		IN(CM_IN(MRA_REQ_RCVD), .duplicate = true, .msg = CM_PENDING_EXTEND),
		NO_CONNECTION,
		OTHERWISE_REFUSED),
	[CM_RX_MRA_OF_REP] = RULES(
		IN(CM_IN(REP_SENT), TO(MRA_REP_RCVD), RAISE(MRA_RECEIVED), .msg = CM_PENDING_EXTEND),
		IN(CM_IN(MRA_REP_RCVD), .duplicate = true, .msg = CM_PENDING_EXTEND),
		IN(CM_IN(DEAD), IGNORE(NO_CONNECTION), REPLAY(REJ), OF(OTHER)),
		IN(CM_FINISHED, IGNORE(WRONG_STATE), REPLAY(REJ), OF(OTHER)),
		OTHERWISE_REFUSED),
	[CM_RX_MRA_OF_LAP] = RULES(
		IN_LAP(CM_IN(LAP_SENT), TO_LAP(MRA_LAP_RCVD), RAISE(MRA_RECEIVED),
		       .lap_msg = CM_PENDING_EXTEND),
		IN_LAP(CM_IN(MRA_LAP_RCVD), .duplicate = true, .lap_msg = CM_PENDING_EXTEND),
		NO_CONNECTION,
		OTHERWISE_REFUSED),
	/* No consumer expects a REJ after a LAP or a migration, so that is a disconnect. */
	[CM_RX_REJ] = RULES(
		IN_LAP(CM_LAP_USED, DISCONNECT),
		IN(CM_AWAITING_REP | CM_OWING_REP | CM_AWAITING_RTU, TO(IDLE), RAISE(REJ_RECEIVED)),
		IN(CM_OWING_RTU | CM_IN(ESTABLISHED) | CM_IN(DREQ_SENT), TO(TIMEWAIT),
		   RAISE(REJ_RECEIVED)),
		IN(CM_IN(LINGER), TO(DEAD)),
		NO_CONNECTION,
		OTHERWISE_REFUSED),
	/* A peer that finds our REP stale repeats its REQ, which must be heard afresh. */
	[CM_RX_REJ_STALE] = RULES(
		IN_LAP(CM_LAP_USED, DISCONNECT),
		IN(CM_AWAITING_RTU, TO(TIMEWAIT), RAISE(REJ_RECEIVED), .forget = true),
		IN(CM_OPENING | CM_IN(ESTABLISHED) | CM_IN(DREQ_SENT), TO(TIMEWAIT),
		   RAISE(REJ_RECEIVED)),
		IN(CM_IN(LINGER), TO(DEAD)),
		NO_CONNECTION,
		OTHERWISE_REFUSED),
	/*
	 * The REP's event was taken back before delivery, so for the consumer that REP
	 * was lost. Otherwise its RTU would fail, and rdma_cm would report two errors.
	 */
	[CM_RX_REJ_REP_UNSEEN] = RULES(
		IN(CM_IN(REP_RCVD), TO(IDLE), RAISE(REJ_RECEIVED)),
		OTHERWISE_IMPOSSIBLE),
	/*
	 * Not before our RTU: rdma_cm would report a disconnect for a connection
	 * that it never reported as established, and its users count on the pair.
	 */
	[CM_RX_DREQ] = RULES(
		IN(CM_AWAITING_RTU | CM_IN(ESTABLISHED) | CM_IN(DREQ_SENT),
		   TO(DREQ_RCVD), RAISE(DREQ_RECEIVED)),
		IN(CM_IN(LINGER), TO(DEAD), REPLY(DREP)),
		IN(CM_IN(DREQ_RCVD), DUPLICATE),
		IN(CM_FINISHED, DUPLICATE, REPLAY(DREP)),
		OTHERWISE_REFUSED),
	[CM_RX_DREP] = RULES(
		IN(CM_IN(DREQ_SENT) | CM_IN(DREQ_RCVD), TO(TIMEWAIT), RAISE(DREP_RECEIVED)),
		IN(CM_IN(LINGER), TO(DEAD)),
		NO_CONNECTION,
		OTHERWISE_REFUSED),
	[CM_RX_SIDR_REQ] = RULES(
		IN(CM_IN(IDLE), TO(SIDR_REQ_RCVD), RAISE(SIDR_REQ_RECEIVED)),
		OTHERWISE_IMPOSSIBLE),
	[CM_RX_SIDR_REQ_AGAIN] = RULES(
		IN(CM_AT_REST, DUPLICATE, REPLAY(SIDR_REP)),
		OTHERWISE(DUPLICATE)),
	[CM_RX_SIDR_REP] = RULES(
		IN(CM_IN(SIDR_REQ_SENT), TO(IDLE), RAISE(SIDR_REP_RECEIVED)),
		NO_CONNECTION,
		OTHERWISE_REFUSED),
	[CM_RX_LAP] = RULES(
		IN_LAP(CM_LAP_AT_REST, TO_LAP(LAP_RCVD), RAISE(LAP_RECEIVED),
		       .alt = CM_ALT_PROPOSE),
		IN_LAP(CM_AWAITING_APR, REPLY(APR), CODE(APR_REJECT)),
		IN_LAP(CM_OWING_APR, DUPLICATE),
		NO_CONNECTION,
		OTHERWISE_REFUSED),
	[CM_RX_LAP_AGAIN] = RULES(
		IN_LAP(CM_IN(LAP_RCVD), DUPLICATE),
		IN_LAP(CM_IN(MRA_LAP_SENT), DUPLICATE, REPLAY(MRA), OF(OTHER)),
		IN(CM_IN(ESTABLISHED), DUPLICATE, REPLAY(APR), CODE(APR_UNSUPPORTED)),
		OTHERWISE_REFUSED),
	[CM_RX_LAP_UNUSABLE] = RULES(
		IN(CM_IN(ESTABLISHED), REPLY(APR), CODE(APR_UNSUPPORTED)),
		OTHERWISE_IMPOSSIBLE),
	[CM_RX_APR_ACCEPTED] = RULES(
		IN_LAP(CM_AWAITING_APR, TO_LAP(LAP_IDLE), RAISE(APR_RECEIVED), .alt = CM_ALT_LOAD),
		NO_CONNECTION,
		OTHERWISE_REFUSED),
	[CM_RX_APR_REFUSED] = RULES(
		IN_LAP(CM_AWAITING_APR, TO_LAP(LAP_IDLE), RAISE(APR_RECEIVED),
		       .alt = CM_ALT_DISCARD),
		NO_CONNECTION,
		OTHERWISE_REFUSED),

	/* The pending message has run out of retries. A peer whose RTUs were all lost is established. */
	[CM_ON_TIMEOUT] = RULES(
		IN(CM_AWAITING_REP, SURELY_TO(IDLE), RAISE(REQ_ERROR),
		   SEND(REJ), OF(OTHER), CODE(TIMEOUT)),
		IN(CM_AWAITING_RTU, SURELY_TO(IDLE), RAISE(REP_ERROR), ANSWER(DREQ)),
		IN(CM_IN(DREQ_SENT), TO(TIMEWAIT), RAISE(DREQ_ERROR)),
		IN(CM_IN(SIDR_REQ_SENT), TO(IDLE), RAISE(SIDR_REQ_ERROR)),
		IN(CM_IN(LINGER), TO(DEAD)),
		OTHERWISE_IMPOSSIBLE),
	[CM_ON_SEND_ERROR] = RULES(
		IN(CM_AWAITING_REP, TO(IDLE), RAISE(REQ_ERROR)),
		IN(CM_AWAITING_RTU, TO(IDLE), RAISE(REP_ERROR)),
		IN(CM_IN(DREQ_SENT), TO(TIMEWAIT), RAISE(DREQ_ERROR)),
		IN(CM_IN(SIDR_REQ_SENT), TO(IDLE), RAISE(SIDR_REQ_ERROR)),
		IN(CM_IN(LINGER), TO(DEAD)),
		OTHERWISE_IMPOSSIBLE),
	[CM_ON_LAP_FAILED] = RULES(
		IN_LAP(CM_AWAITING_APR, TO_LAP(LAP_IDLE), RAISE(LAP_ERROR), .alt = CM_ALT_DISCARD),
		OTHERWISE_IMPOSSIBLE),
	/* The handler of the latest LAP has returned 0. */
	[CM_ON_LAP_IGNORED] = RULES(
		IN_LAP(CM_IN(LAP_RCVD), TO_LAP(LAP_IDLE), ANSWER(APR), CODE(APR_UNSUPPORTED),
		       .alt = CM_ALT_DISCARD, .unsent = CM_ESTABLISHED),
		OTHERWISE_REFUSED),
	/* Timewait is over, or lingering has reached a bound or lost its address. */
	[CM_ON_EXPIRY] = RULES(
		IN(CM_IN(TIMEWAIT), TO(IDLE), RAISE(TIMEWAIT_EXIT)),
		IN(CM_IN(LINGER), TO(DEAD)),
		OTHERWISE_IMPOSSIBLE),
	/* The peer has offered this connection's QP for another. */
	[CM_ON_STALE] = RULES(
		IN(CM_IN(ESTABLISHED), DISCONNECT),
		OTHERWISE_REFUSED),
	/* A host that has the connection answers a repeated REP with an RTU, in either role. */
	[CM_ON_PROBE] = RULES(
		IN(CM_AWAITING_RTU | CM_IN(ESTABLISHED), SEND(REP)),
		OTHERWISE_REFUSED),
	/* A probe has had no answer, perhaps since the peer still waits for our RTU. */
	[CM_ON_RTU_DOUBTED] = RULES(
		IN(CM_IN(ESTABLISHED), SEND(RTU)),
		OTHERWISE_IMPOSSIBLE),
	/* Keepalive has given up. It ends as if the peer had disconnected, which is told once. */
	[CM_ON_PEER_LOST] = RULES(
		IN(CM_IN(ESTABLISHED), SURELY_TO(DREQ_RCVD), RAISE(DREQ_RECEIVED), SEND(DREQ)),
		OTHERWISE_IMPOSSIBLE),
	/* The request was never delivered, so the ID has no owner. */
	[CM_ON_LISTENER_GONE] = RULES(
		IN(CM_IN(REQ_RCVD) | CM_IN(SIDR_REQ_RCVD), TO(DEAD), .forget = true),
		IN(CM_IN(IDLE) | CM_IN(TIMEWAIT), TO(DEAD)),
		OTHERWISE_IMPOSSIBLE),
	[CM_ON_DEVICE_GONE] = RULES(
		IN(CM_IN(LINGER), TO(DEAD)),
		IN(CM_FINISHED, IGNORE(WRONG_STATE)),
		OTHERWISE(TO(IDLE))),
	/* The peer may have no retry left with which to fetch the delayed MRA. */
	[CM_ON_LAST_TRY] = RULES(
		IN(CM_IN(MRA_REQ_SENT), SEND(MRA), OF(REQ)),
		OTHERWISE_IMPOSSIBLE),
};

const struct cm_rule *cm_fsm_rule(enum cm_state state, enum cm_lap_state lap,
				  enum cm_input input)
{
	const struct cm_rule *rule = cm_fsm_rules[input];

	while (!cm_state_in(state, rule->states) || (rule->laps && !cm_state_in(lap, rule->laps)))
		rule++;
	return rule;
}

/* A pending message starts on entering the @waiting states, and stops on leaving them. */
static enum cm_pending_op cm_fsm_pending(unsigned int from, unsigned int to, unsigned long waiting)
{
	if (cm_state_in(from, waiting) == cm_state_in(to, waiting))
		return CM_PENDING_LEAVE;
	return cm_state_in(to, waiting) ? CM_PENDING_START : CM_PENDING_STOP;
}

void cm_fsm_decide(enum cm_state state, enum cm_lap_state lap, enum cm_input input,
		   struct cm_effects *effects)
{
	const struct cm_rule *rule = cm_fsm_rule(state, lap, input);

	if (rule->as_destroy)
		rule = cm_fsm_rule(state, lap, CM_CALL_DESTROY);
	*effects = rule->effects;

	/* A LAP under way does not outlive ESTABLISHED. */
	if (effects->next && !cm_state_in(lap, CM_LAP_AT_REST)) {
		effects->next_lap = CM_LAP_IDLE;
		effects->alt = CM_ALT_DISCARD;
	}
	if (effects->next && !effects->msg)
		effects->msg = cm_fsm_pending(state, effects->next, CM_WAITING);
	if (effects->next_lap && !effects->lap_msg)
		effects->lap_msg = cm_fsm_pending(lap, effects->next_lap, CM_AWAITING_APR);
}

/* Cuts @effects down to what is left of them when their message could not be sent. */
void cm_fsm_unsent(struct cm_effects *effects)
{
	if (!effects->unsent) {
		*effects = (struct cm_effects) {};
		return;
	}
	effects->next = effects->unsent;
	effects->send = CM_MSG_NONE;
	if (effects->msg == CM_PENDING_START)
		effects->msg = CM_PENDING_LEAVE;
}
