/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Every export that acts on an existing ID, with good arguments, for cases
 * that try them all. Inline, because the kernel's own ib_cm lacks some.
 */
#ifndef IBCM_TEST_CALLS_H
#define IBCM_TEST_CALLS_H

#include <rdma/ib_cm_ext.h>

#include "pair.h"

#define CALLS(X) X(LISTEN) X(SET_BACKLOG) X(REQ) X(REP) X(RTU) X(MRA)	\
	X(PREPARE_MRA) X(REJ) X(DREQ) X(DREP) X(LAP) X(APR) X(SIDR_REQ)	\
	X(SIDR_REP) X(COMM_EST) X(PATH_MIG) X(QP_INIT) X(QP_RTR) X(QP_RTS)

#define CALL_ENUM(name) CALL_##name,
#define CALL_NAME(name) #name,

enum call { CALLS(CALL_ENUM) CALL_COUNT };

static inline const char *call_name(enum call call)
{
	static const char * const names[] = { CALLS(CALL_NAME) };

	return names[call];
}

/* A hook that keeps a LAP open, without a packet, for the case to answer. */
static inline int defer_lap(struct endpoint *ep, const struct ib_cm_event *event)
{
	if (event->event == IB_CM_LAP_RECEIVED)
		ib_prepare_cm_mra(ep->id);
	return 0;
}

static inline int call_init_qp_attr(struct ib_cm_id *id, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask;

	return ib_cm_init_qp_attr(id, &attr, &mask);
}

/* @pair supplies the arguments; its path must start at @id's device. */
static inline int make_call(struct pair *pair, struct ib_cm_id *id, enum call call)
{
	struct ib_cm_sidr_req_param sidr_req = pair_sidr_req(pair);
	static const char data[] = "private";

	switch (call) {
	case CALL_LISTEN:
		return ib_cm_listen(id, fresh_service_id());
	case CALL_SET_BACKLOG:
		return ib_cm_set_backlog(id, 4);
	case CALL_REQ:
		return ib_send_cm_req(id, &pair->req);
	case CALL_REP:
		return ib_send_cm_rep(id, &pair->rep);
	case CALL_RTU:
		return ib_send_cm_rtu(id, data, sizeof(data));
	case CALL_MRA:
		return ib_send_cm_mra(id, pair->service_timeout, data, sizeof(data));
	case CALL_PREPARE_MRA:
		return ib_prepare_cm_mra(id);
	case CALL_REJ:
		return ib_send_cm_rej(id, IB_CM_REJ_NO_RESOURCES, NULL, 0, data, sizeof(data));
	case CALL_DREQ:
		return ib_send_cm_dreq(id, data, sizeof(data));
	case CALL_DREP:
		return ib_send_cm_drep(id, data, sizeof(data));
	case CALL_LAP:
		return ib_send_cm_lap(id, &pair->path, data, sizeof(data));
	case CALL_APR:
		return ib_send_cm_apr(id, IB_CM_APR_SUCCESS, NULL, 0, data, sizeof(data));
	case CALL_SIDR_REQ:
		return ib_send_cm_sidr_req(id, &sidr_req);
	case CALL_SIDR_REP:
		return ib_send_cm_sidr_rep(id, &(struct ib_cm_sidr_rep_param){ .qp_num = 7 });
	case CALL_COMM_EST:
		return ib_cm_notify(id, IB_EVENT_COMM_EST);
	case CALL_PATH_MIG:
		return ib_cm_notify(id, IB_EVENT_PATH_MIG);
	case CALL_QP_INIT:
		return call_init_qp_attr(id, IB_QPS_INIT);
	case CALL_QP_RTR:
		return call_init_qp_attr(id, IB_QPS_RTR);
	default:
		return call_init_qp_attr(id, IB_QPS_RTS);
	}
}

#endif /* IBCM_TEST_CALLS_H */
