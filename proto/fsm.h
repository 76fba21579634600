/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The protocol's decisions. Pure: this and fsm.c also compile on the host. */
#ifndef CM_FSM_H
#define CM_FSM_H

#include <linux/bits.h>
#include <linux/types.h>

#include "proto/drops.h"

/*
 * The kernel's states in the kernel's order, then two that a consumer never
 * sees: LINGER is destroyed but still repeating its DREQ, and DEAD is also the
 * state in which a message for no connection is judged.
 */
#define CM_PUBLIC_STATES(X)							\
	X(IDLE) X(LISTEN) X(REQ_SENT) X(REQ_RCVD) X(MRA_REQ_SENT)		\
	X(MRA_REQ_RCVD) X(REP_SENT) X(REP_RCVD) X(MRA_REP_SENT)			\
	X(MRA_REP_RCVD) X(ESTABLISHED) X(DREQ_SENT) X(DREQ_RCVD) X(TIMEWAIT)	\
	X(SIDR_REQ_SENT) X(SIDR_REQ_RCVD)
#define CM_STATES(X) CM_PUBLIC_STATES(X) X(LINGER) X(DEAD)

#define CM_LAP_STATES(X)							\
	X(LAP_UNINIT) X(LAP_IDLE) X(LAP_SENT) X(LAP_RCVD) X(MRA_LAP_SENT)	\
	X(MRA_LAP_RCVD)

#define CM_EVENTS(X)								\
	X(REQ_ERROR) X(REQ_RECEIVED) X(REP_ERROR) X(REP_RECEIVED)		\
	X(RTU_RECEIVED) X(USER_ESTABLISHED) X(DREQ_ERROR) X(DREQ_RECEIVED)	\
	X(DREP_RECEIVED) X(TIMEWAIT_EXIT) X(MRA_RECEIVED) X(REJ_RECEIVED)	\
	X(LAP_ERROR) X(LAP_RECEIVED) X(APR_RECEIVED) X(SIDR_REQ_ERROR)		\
	X(SIDR_REQ_RECEIVED) X(SIDR_REP_RECEIVED)

/* In the order of their attribute IDs. */
#define CM_MSGS(X)								\
	X(REQ) X(MRA) X(REJ) X(REP) X(RTU) X(DREQ) X(DREP) X(SIDR_REQ)		\
	X(SIDR_REP) X(LAP) X(APR)

#define CM_INPUTS(X)								\
	X(CALL_LISTEN) X(CALL_REQ) X(CALL_REP) X(CALL_RTU) X(CALL_MRA)		\
	X(CALL_MRA_DELAYED) X(CALL_REJ) X(CALL_DREQ) X(CALL_DREP)		\
	X(CALL_SIDR_REQ) X(CALL_SIDR_REP) X(CALL_LAP) X(CALL_APR_ACCEPT)	\
	X(CALL_APR_REFUSE) X(CALL_COMM_EST) X(CALL_PATH_MIG) X(CALL_DESTROY)	\
	X(CALL_DESTROY_XRC) X(CALL_DROP)					\
	X(RX_REQ) X(RX_REQ_AGAIN) X(RX_REP) X(RX_REP_AGAIN) X(RX_REP_STALE)	\
	X(RX_RTU) X(RX_MRA_OF_REQ) X(RX_MRA_OF_REP) X(RX_MRA_OF_LAP) X(RX_REJ)	\
	X(RX_REJ_STALE) X(RX_REJ_REP_UNSEEN) X(RX_DREQ) X(RX_DREP)		\
	X(RX_SIDR_REQ)								\
	X(RX_SIDR_REQ_AGAIN) X(RX_SIDR_REP) X(RX_LAP) X(RX_LAP_AGAIN)		\
	X(RX_LAP_UNUSABLE) X(RX_APR_ACCEPTED) X(RX_APR_REFUSED)			\
	X(ON_TIMEOUT) X(ON_SEND_ERROR) X(ON_LAP_FAILED) X(ON_LAP_IGNORED)	\
	X(ON_EXPIRY) X(ON_STALE) X(ON_PROBE) X(ON_LISTENER_GONE)		\
	X(ON_DEVICE_GONE) X(ON_LAST_TRY) X(ON_RTU_DOUBTED) X(ON_PEER_LOST)

/* Zero is "no change" or "none" throughout, so that a cell names only what it does. */
#define CM_ENUM(name)		CM_##name,
#define CM_EVENT_ENUM(name)	CM_EVENT_##name,
#define CM_MSG_ENUM(name)	CM_MSG_##name,
enum cm_state { CM_STAY, CM_STATES(CM_ENUM) CM_STATE_COUNT };
enum cm_lap_state { CM_LAP_STAY, CM_LAP_STATES(CM_ENUM) CM_LAP_STATE_COUNT };
enum cm_event_type { CM_EVENT_NONE, CM_EVENTS(CM_EVENT_ENUM) CM_EVENT_COUNT };
enum cm_msg_type { CM_MSG_NONE, CM_MSGS(CM_MSG_ENUM) CM_MSG_COUNT };
enum cm_input { CM_INPUTS(CM_ENUM) CM_INPUT_COUNT };

/* The wire's Message REJected and Message MRAed. */
enum cm_subject { CM_OF_REQ, CM_OF_REP, CM_OF_OTHER };

/* The wire's codes for the refusals that the CM makes by itself. */
enum cm_code {
	CM_CODE_TIMEOUT = 4,
	CM_CODE_INVALID_COMM_ID = 6,
	CM_CODE_STALE = 10,
	CM_CODE_CONSUMER = 28,
	CM_CODE_APR_UNSUPPORTED = 2,
	CM_CODE_APR_REJECT = 3,
	CM_CODE_SIDR_REJECT = 2,
};

enum cm_pending_op { CM_PENDING_LEAVE, CM_PENDING_START, CM_PENDING_STOP, CM_PENDING_EXTEND };
enum cm_alt_op { CM_ALT_LEAVE, CM_ALT_PROPOSE, CM_ALT_LOAD, CM_ALT_DISCARD, CM_ALT_MIGRATE };

/* Sets of states. */
#define CM_IN(state)	BIT(CM_##state)
#define CM_AWAITING_REP	(CM_IN(REQ_SENT) | CM_IN(MRA_REQ_RCVD))
#define CM_OWING_REP	(CM_IN(REQ_RCVD) | CM_IN(MRA_REQ_SENT))
#define CM_AWAITING_RTU	(CM_IN(REP_SENT) | CM_IN(MRA_REP_RCVD))
#define CM_OWING_RTU	(CM_IN(REP_RCVD) | CM_IN(MRA_REP_SENT))
#define CM_OPENING	(CM_AWAITING_REP | CM_OWING_REP | CM_AWAITING_RTU | CM_OWING_RTU)
/* A connection has a pending msg in exactly these, and a lap_msg in CM_AWAITING_APR. */
#define CM_WAITING	(CM_AWAITING_REP | CM_AWAITING_RTU | CM_IN(DREQ_SENT) |	\
			 CM_IN(LINGER) | CM_IN(SIDR_REQ_SENT))
/* The expiry timer runs in exactly these. */
#define CM_EXPIRING	(CM_IN(TIMEWAIT) | CM_IN(LINGER))
/* The last exchange, if any, is over. An ID that was used can go on to listen. */
#define CM_AT_REST	(CM_IN(IDLE) | CM_IN(LISTEN) | CM_IN(DEAD))
#define CM_FINISHED	(CM_AT_REST | CM_IN(TIMEWAIT))

/* Sets of LAP states. */
#define CM_LAP_AT_REST	(CM_IN(LAP_UNINIT) | CM_IN(LAP_IDLE))
#define CM_AWAITING_APR	(CM_IN(LAP_SENT) | CM_IN(MRA_LAP_RCVD))
#define CM_OWING_APR	(CM_IN(LAP_RCVD) | CM_IN(MRA_LAP_SENT))
#define CM_LAP_USED	(CM_IN(LAP_IDLE) | CM_AWAITING_APR | CM_OWING_APR)

static inline bool cm_state_in(unsigned int state, unsigned long set)
{
	return BIT(state) & set;
}

/**
 * struct cm_effects - What one input does.
 * @next: The new state.
 * @next_lap: The new LAP state.
 * @send: A message for the connection's peer.
 * @keep: A message to keep for answering duplicates, whether or not it is sent.
 * @unsent: The state if @send fails. With CM_STAY the input then does nothing.
 * @reply: A message for the sender of the one received.
 * @replay: Reply with the kept message. Without one, a REJ, APR or SIDR_REP is
 *   made only if there is a @code. A DREQ is made only if we gave the REP up.
 * @subject: What an MRA or REJ is about.
 * @code: The reason or status, where no consumer gives one.
 * @msg: What happens to the pending REQ, REP, DREQ or SIDR_REQ.
 * @lap_msg: What happens to the pending LAP.
 * @alt: What happens to the alternate path.
 * @event: For the consumer.
 * @forget: A repeat of the request will be a new request.
 * @duplicate: Count the message in cm_rx_duplicates.
 * @drop: Why the input is ignored, unless there is a reply. A call is refused.
 */
struct cm_effects {
	enum cm_state next : 8;
	enum cm_lap_state next_lap : 8;
	enum cm_msg_type send : 8;
	enum cm_msg_type keep : 8;
	enum cm_state unsent : 8;
	enum cm_msg_type reply : 8;
	bool replay;
	enum cm_subject subject : 8;
	enum cm_code code : 8;
	enum cm_pending_op msg : 8;
	enum cm_pending_op lap_msg : 8;
	enum cm_alt_op alt : 8;
	enum cm_event_type event : 8;
	bool forget;
	bool duplicate;
	enum cm_drop drop : 8;
};

/**
 * struct cm_rule - Cells of the table that have the same effects.
 * @states: Where the rule applies. The last rule of an input has all states.
 * @laps: If not 0, the rule applies only in these LAP states.
 * @effects: Without the start or stop of a pending message, which follows from the states.
 * @as_destroy: The effects are those of CM_CALL_DESTROY.
 * @impossible: The code around the table never presents this input here.
 */
struct cm_rule {
	u32 states;
	u32 laps;
	struct cm_effects effects;
	bool as_destroy;
	bool impossible;
};

#define CM_ANY_STATE (~0U)

/* For each input, its rules; the first that applies decides. */
extern const struct cm_rule *const cm_fsm_rules[CM_INPUT_COUNT];

const struct cm_rule *cm_fsm_rule(enum cm_state state, enum cm_lap_state lap,
				  enum cm_input input);
void cm_fsm_decide(enum cm_state state, enum cm_lap_state lap, enum cm_input input,
		   struct cm_effects *effects);
void cm_fsm_unsent(struct cm_effects *effects);

#endif /* CM_FSM_H */
