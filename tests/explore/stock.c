// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Every step that a consumer of the stock module can observe, written from that
 * module's behaviour and with none of our table's sets. Both modules queue an
 * event when the state changes, and deliver it later. So if each of our steps
 * is among these, each whole sequence that an ID sees is one of stock's too.
 * Documentation/consumers.md has the same in words.
 */
#include "stock.h"

#define S(state)	CM_IN(state)
#define REQ_OUT		(S(REQ_SENT) | S(MRA_REQ_RCVD))
#define REQ_IN		(S(REQ_RCVD) | S(MRA_REQ_SENT))
#define REP_OUT		(S(REP_SENT) | S(MRA_REP_RCVD))
#define REP_IN		(S(REP_RCVD) | S(MRA_REP_SENT))
#define NO_LAP_YET	(S(LAP_UNINIT) | S(LAP_IDLE))

struct stock_step {
	u32 from;
	enum cm_state to;
	u32 laps;	/* if not 0, only in these LAP states */
};

#define STEPS(...) ((const struct stock_step[]) { __VA_ARGS__, {} })

static const struct stock_step *const events[CM_EVENT_COUNT] = {
	/* A stale connection is disconnected with no event, and its DREQ may fail. */
	[CM_EVENT_NONE] = STEPS({ S(ESTABLISHED), CM_DREQ_SENT }, { S(ESTABLISHED), CM_TIMEWAIT }),
	[CM_EVENT_REQ_RECEIVED] = STEPS({ S(IDLE), CM_REQ_RCVD }),
	[CM_EVENT_REQ_ERROR] = STEPS({ REQ_OUT, CM_IDLE }),
	[CM_EVENT_REP_RECEIVED] = STEPS({ REQ_OUT, CM_REP_RCVD }),
	[CM_EVENT_REP_ERROR] = STEPS({ REP_OUT, CM_IDLE }),
	[CM_EVENT_RTU_RECEIVED] = STEPS({ REP_OUT, CM_ESTABLISHED }),
	[CM_EVENT_USER_ESTABLISHED] = STEPS({ REP_OUT, CM_ESTABLISHED }),
	[CM_EVENT_MRA_RECEIVED] = STEPS({ S(REQ_SENT), CM_MRA_REQ_RCVD },
					{ S(REP_SENT), CM_MRA_REP_RCVD }),
	[CM_EVENT_REJ_RECEIVED] = STEPS({ REQ_OUT | REQ_IN | REP_OUT, CM_IDLE },
					{ REQ_OUT | REQ_IN | REP_OUT, CM_TIMEWAIT },
					{ REP_IN | S(DREQ_SENT), CM_TIMEWAIT },
					{ S(ESTABLISHED), CM_TIMEWAIT, S(LAP_UNINIT) }),
	[CM_EVENT_DREQ_RECEIVED] = STEPS({ REP_OUT | S(ESTABLISHED) | S(DREQ_SENT), CM_DREQ_RCVD }),
	[CM_EVENT_DREQ_ERROR] = STEPS({ S(DREQ_SENT), CM_TIMEWAIT }),
	[CM_EVENT_DREP_RECEIVED] = STEPS({ S(DREQ_SENT) | S(DREQ_RCVD), CM_TIMEWAIT }),
	[CM_EVENT_TIMEWAIT_EXIT] = STEPS({ S(TIMEWAIT), CM_IDLE }),
	[CM_EVENT_LAP_RECEIVED] = STEPS({ S(ESTABLISHED), CM_ESTABLISHED, NO_LAP_YET }),
	[CM_EVENT_SIDR_REQ_RECEIVED] = STEPS({ S(IDLE), CM_SIDR_REQ_RCVD }),
	[CM_EVENT_SIDR_REQ_ERROR] = STEPS({ S(SIDR_REQ_SENT), CM_IDLE }),
	[CM_EVENT_SIDR_REP_RECEIVED] = STEPS({ S(SIDR_REQ_SENT), CM_IDLE }),
};

#define MRA_STEPS STEPS({ S(REQ_RCVD), CM_MRA_REQ_SENT }, { S(REP_RCVD), CM_MRA_REP_SENT },	\
			{ S(ESTABLISHED), CM_ESTABLISHED, S(LAP_RCVD) })
#define REJ_STEPS STEPS({ REQ_OUT | REQ_IN | REP_IN, CM_IDLE }, { REP_OUT, CM_TIMEWAIT })

/* Calls that return 0. In every other state they are refused. */
static const struct stock_step *const calls[CM_INPUT_COUNT] = {
	[CM_CALL_LISTEN] = STEPS({ S(IDLE), CM_LISTEN }),
	[CM_CALL_REQ] = STEPS({ S(IDLE), CM_REQ_SENT }),
	[CM_CALL_REP] = STEPS({ REQ_IN, CM_REP_SENT }),
	[CM_CALL_RTU] = STEPS({ REP_IN, CM_ESTABLISHED }),
	[CM_CALL_MRA] = MRA_STEPS,
	[CM_CALL_MRA_DELAYED] = MRA_STEPS,
	[CM_CALL_REJ] = REJ_STEPS,
	[CM_CALL_DREQ] = STEPS({ S(ESTABLISHED), CM_DREQ_SENT }),
	[CM_CALL_DREP] = STEPS({ S(DREQ_RCVD), CM_TIMEWAIT }),
	[CM_CALL_SIDR_REQ] = STEPS({ S(IDLE), CM_SIDR_REQ_SENT }),
	[CM_CALL_SIDR_REP] = STEPS({ S(SIDR_REQ_RCVD), CM_IDLE }),
	[CM_CALL_COMM_EST] = STEPS({ REP_OUT, CM_ESTABLISHED }),
	[CM_CALL_PATH_MIG] = STEPS({ S(ESTABLISHED), CM_ESTABLISHED, NO_LAP_YET }),
};

/* Calls that return the error of sending, and move on all the same. */
static const struct stock_step *const failed_calls[CM_INPUT_COUNT] = {
	[CM_CALL_REJ] = REJ_STEPS,
	[CM_CALL_DREQ] = STEPS({ S(ESTABLISHED), CM_TIMEWAIT }),
	[CM_CALL_DREP] = STEPS({ S(DREQ_RCVD), CM_TIMEWAIT }),
};

/* With CM_STAY for @to, any step from @from will do. */
static bool among(const struct stock_step *step, const struct conn *from, enum cm_state to)
{
	for (; step && step->from; step++)
		if (cm_state_in(from->state, step->from) && (!to || to == step->to) &&
		    (!step->laps || cm_state_in(from->lap_state, step->laps)))
			return true;
	return false;
}

/* Stock can neither send a LAP nor answer one. Consumers leave a device before the CM does. */
static bool beyond_stock(enum cm_input input)
{
	switch (input) {
	case CM_CALL_LAP:
	case CM_CALL_APR_ACCEPT:
	case CM_CALL_APR_REFUSE:
	case CM_RX_MRA_OF_LAP:
	case CM_RX_APR_ACCEPTED:
	case CM_RX_APR_REFUSED:
	case CM_ON_LAP_FAILED:
	case CM_ON_LAP_IGNORED:
	case CM_ON_DEVICE_GONE:
		return true;
	default:
		return false;
	}
}

bool stock_could(const struct conn *before, const struct conn *after, const struct step *step)
{
	enum cm_event_type event = step->effects.event;
	bool is_call = step->input < CM_RX_REQ;

	/* The REP's event was taken back, so the consumer still awaits one. */
	if (step->input == CM_RX_REJ_REP_UNSEEN)
		return among(events[event], &(struct conn) { .state = CM_REQ_SENT }, after->state);
	if (after->destroyed || beyond_stock(step->input))
		return true;
	if (is_call &&
	    !among((step->send_fails ? failed_calls : calls)[step->input], before, after->state))
		return false;
	if (!event && (is_call || after->state == before->state))
		return true;
	return among(events[event], before, after->state);
}

bool stock_refuses(const struct conn *conn, enum cm_input call)
{
	return !among(calls[call], conn, CM_STAY);
}
