// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The attributes that move a connection's queue pair to INIT, RTR and RTS. */
#include "conn/conn.h"

/* Both ends' parameters are known. */
#define CM_NEGOTIATED	(CM_OWING_REP | CM_AWAITING_RTU | CM_OWING_RTU | CM_IN(ESTABLISHED))

/* A REQ carries an alternate path only if it has a LID. A LAP carries any. */
static const struct cm_alt *cm_qp_alternate(const struct cm_conn *conn)
{
	const struct cm_alt *alt = conn->alt;

	return alt && alt->loaded && (alt->by_lap || rdma_ah_get_dlid(&alt->addr.attr)) ? alt : NULL;
}

static int cm_qp_alternate_attr(const struct cm_alt *alt, struct ib_qp_attr *attr)
{
	attr->alt_port_num = cm_addr_port(&alt->addr)->num;
	attr->alt_pkey_index = alt->addr.pkey_index;
	attr->alt_timeout = alt->addr.ack_timeout;
	attr->alt_ah_attr = alt->addr.attr;
	return IB_QP_ALT_PATH;
}

/* These three return the mask. */
static int cm_qp_init(const struct cm_conn *conn, struct ib_qp_attr *attr)
{
	attr->qp_access_flags = IB_ACCESS_REMOTE_WRITE;
	if (conn->qp.responder_resources)
		attr->qp_access_flags |= IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC |
					 conn->dev->flush_access;
	attr->pkey_index = conn->addr.pkey_index;
	attr->port_num = cm_addr_port(&conn->addr)->num;
	return IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PKEY_INDEX | IB_QP_PORT;
}

static int cm_qp_rtr(const struct cm_conn *conn, struct ib_qp_attr *attr)
{
	int mask = IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN;
	const struct cm_alt *alt = cm_qp_alternate(conn);
	const struct cm_qp *qp = &conn->qp;

	attr->ah_attr = conn->addr.attr;
	if (attr->ah_attr.type == RDMA_AH_ATTR_TYPE_IB && qp->data_dlid &&
	    qp->data_dlid != CM_LID_PERMISSIVE)
		rdma_ah_set_dlid(&attr->ah_attr, qp->data_dlid);
	attr->path_mtu = qp->mtu;
	attr->dest_qp_num = qp->remote_qpn;
	attr->rq_psn = qp->rq_psn;
	if (qp->type == IB_QPT_RC || qp->type == IB_QPT_XRC_TGT) {
		attr->max_dest_rd_atomic = qp->responder_resources;
		attr->min_rnr_timer = 0;
		mask |= IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER;
	}
	return alt ? mask | cm_qp_alternate_attr(alt, attr) : mask;
}

static int cm_qp_rts(const struct cm_conn *conn, struct ib_qp_attr *attr)
{
	const struct cm_alt *alt = cm_qp_alternate(conn);
	const struct cm_qp *qp = &conn->qp;
	int mask = 0;

	if (alt) {
		attr->path_mig_state = IB_MIG_REARM;
		mask = IB_QP_PATH_MIG_STATE;
	}
	/* The QP is in RTS already, and only needs the new path. */
	if (alt && alt->by_lap)
		return mask | cm_qp_alternate_attr(alt, attr);

	attr->sq_psn = qp->sq_psn;
	if (qp->type == IB_QPT_RC || qp->type == IB_QPT_XRC_INI) {
		attr->retry_cnt = qp->retry_count;
		attr->rnr_retry = qp->rnr_retry_count;
		attr->max_rd_atomic = qp->initiator_depth;
		mask |= IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC;
	}
	if (qp->type != IB_QPT_UC) {
		attr->timeout = conn->addr.ack_timeout;
		mask |= IB_QP_TIMEOUT;
	}
	return mask | IB_QP_STATE | IB_QP_SQ_PSN;
}

int cm_qp_attr(const struct cm_conn *conn, struct ib_qp_attr *attr, int *mask)
{
	bool negotiated = cm_state_in(conn->state, CM_NEGOTIATED);

	lockdep_assert_held(&conn->lock);
	if (attr->qp_state == IB_QPS_INIT && (negotiated || cm_state_in(conn->state, CM_OPENING)))
		*mask = cm_qp_init(conn, attr);
	else if (attr->qp_state == IB_QPS_RTR && negotiated)
		*mask = cm_qp_rtr(conn, attr);
	else if (attr->qp_state == IB_QPS_RTS && negotiated)
		*mask = cm_qp_rts(conn, attr);
	else
		return -EINVAL;
	return 0;
}
