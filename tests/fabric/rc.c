// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reliable connections: who hears whom, retries, path migration, and the operations. */
#include "managed.h"

#define PSN_MASK	0xffffff
#define TIMEOUT_UNIT_NS	4096ULL

/* One end's view of a path. */
struct qp_path {
	struct fabric_port *port;
	const struct rdma_ah_attr *ah;
	u16 pkey_index;
};

static struct qp_path primary(const struct fabric_data_qp *qp)
{
	return (struct qp_path) { fabric_qp_port(qp), &qp->attr.ah_attr, qp->attr.pkey_index };
}

static struct qp_path alternate(const struct fabric_data_qp *qp)
{
	return (struct qp_path) {
		to_fabric_port(qp->ib.device, qp->attr.alt_port_num),
		&qp->attr.alt_ah_attr,
		qp->attr.alt_pkey_index,
	};
}

/* The receiver checks the source LID, path bits and all, against that of its own path. */
static bool leads_to(struct qp_path from, struct qp_path to)
{
	return fabric_switch_route(from.port->fabric->sw, rdma_ah_get_dlid(from.ah)) == to.port &&
	       fabric_source_lid(from.port, from.ah) == rdma_ah_get_dlid(to.ah) &&
	       fabric_pkeys_match(fabric_port_pkey(from.port, from.pkey_index),
				  fabric_port_pkey(to.port, to.pkey_index));
}

static bool joined(struct qp_path one, struct qp_path other)
{
	return leads_to(one, other) && leads_to(other, one);
}

static void migrate(struct fabric_data_qp *qp)
{
	qp->attr.ah_attr = qp->attr.alt_ah_attr;
	qp->attr.port_num = qp->attr.alt_port_num;
	qp->attr.pkey_index = qp->attr.alt_pkey_index;
	qp->attr.timeout = qp->attr.alt_timeout;
	qp->attr.path_mig_state = IB_MIG_MIGRATED;
	fabric_qp_report(qp, IB_EVENT_PATH_MIG);
}

/*
 * Every packet says whether its sender is in the migrated state. One that is not arms a
 * receiver that waits for that, and one that is moves an armed receiver to its alternate path.
 */
static bool reaches(struct fabric_data_qp *qp, struct fabric_data_qp *peer)
{
	enum ib_mig_state *ours = &qp->attr.path_mig_state, *theirs = &peer->attr.path_mig_state;

	if (*ours == IB_MIG_MIGRATED && *theirs == IB_MIG_ARMED &&
	    joined(primary(qp), alternate(peer)))
		migrate(peer);
	if (!joined(primary(qp), primary(peer)))
		return false;
	if (*ours != IB_MIG_MIGRATED && *theirs != IB_MIG_MIGRATED) {
		*ours = IB_MIG_ARMED;
		*theirs = IB_MIG_ARMED;
	}
	return true;
}

/* The queue pair that would acknowledge a packet now, or NULL. */
static struct fabric_data_qp *find_peer(struct fabric_data_qp *qp)
{
	struct fabric_data_qp *peer = xa_load(&qp->sw->qps, qp->attr.dest_qp_num);

	if (!peer || peer->ib.qp_type != IB_QPT_RC || !fabric_qp_receives(peer))
		return NULL;
	/* Messages are never cut in two, so sequence numbers that start equal stay so. */
	if (peer->attr.dest_qp_num != qp->ib.qp_num || peer->attr.path_mtu != qp->attr.path_mtu ||
	    (peer->attr.rq_psn ^ qp->attr.sq_psn) & PSN_MASK)
		return NULL;
	return reaches(qp, peer) ? peer : NULL;
}

static int retry_in(struct fabric_data_qp *qp, unsigned long delay)
{
	schedule_delayed_work(&qp->retry, delay);
	return FABRIC_TRY_AGAIN;
}

static int await_timeout(struct fabric_data_qp *qp)
{
	qp->timeouts++;
	return retry_in(qp, nsecs_to_jiffies(TIMEOUT_UNIT_NS << qp->attr.timeout) + 1);
}

static int do_send(struct fabric_data_qp *qp, struct fabric_data_qp *peer, struct fabric_wqe *wqe)
{
	struct fabric_wqe *receive;

	/* A sender here is faster than any wire, so it waits whatever its RNR retry count. */
	if (list_empty(&peer->receives))
		return retry_in(qp, 1);
	receive = list_first_entry(&peer->receives, struct fabric_wqe, node);
	if (!fabric_copy(qp->sw, &receive->buffer, &wqe->buffer, wqe->wc.byte_len))
		return IB_WC_REM_INV_REQ_ERR;
	if (wqe->wr.opcode == IB_WR_SEND_WITH_INV) {
		if (!fabric_mr_invalidate(qp->sw, wqe->wr.ex.invalidate_rkey))
			return IB_WC_REM_ACCESS_ERR;
		receive->wc.ex.invalidate_rkey = wqe->wr.ex.invalidate_rkey;
		receive->wc.wc_flags = IB_WC_WITH_INVALIDATE;
	}
	receive->wc.byte_len = wqe->wc.byte_len;
	fabric_qp_complete_receive(peer, receive, IB_WC_SUCCESS);
	return IB_WC_SUCCESS;
}

static int do_rdma(struct fabric_data_qp *qp, struct fabric_data_qp *peer, struct fabric_wqe *wqe)
{
	struct ib_sge sge = { wqe->rdma.remote_addr, wqe->wc.byte_len, wqe->rdma.rkey };
	bool read = wqe->wr.opcode == IB_WR_RDMA_READ;
	struct fabric_buffer remote = {
		.sge = &sge,
		.count = 1,
		.access = read ? IB_ACCESS_REMOTE_READ : IB_ACCESS_REMOTE_WRITE,
	};

	wqe->wc.opcode = read ? IB_WC_RDMA_READ : IB_WC_RDMA_WRITE;
	if (read && !(qp->attr.max_rd_atomic && peer->attr.max_dest_rd_atomic))
		return IB_WC_REM_INV_REQ_ERR;
	if (!(peer->attr.qp_access_flags & remote.access) ||
	    !fabric_copy(qp->sw, read ? &wqe->buffer : &remote, read ? &remote : &wqe->buffer,
			 sge.length))
		return IB_WC_REM_ACCESS_ERR;
	return IB_WC_SUCCESS;
}

static int transmit(struct fabric_data_qp *qp, struct fabric_wqe *wqe)
{
	struct fabric_data_qp *peer;

	if (qp->timeouts > qp->attr.retry_cnt) {
		if (qp->attr.path_mig_state != IB_MIG_ARMED)
			return IB_WC_RETRY_EXC_ERR;
		migrate(qp);
		qp->timeouts = 0;
	}
	peer = find_peer(qp);
	if (!peer)
		return await_timeout(qp);
	qp->timeouts = 0;

	if (peer->attr.qp_state == IB_QPS_RTR && !peer->has_received)
		fabric_qp_report(peer, IB_EVENT_COMM_EST);
	peer->has_received = true;
	if (wqe->wr.opcode == IB_WR_RDMA_READ || wqe->wr.opcode == IB_WR_RDMA_WRITE)
		return do_rdma(qp, peer, wqe);
	return do_send(qp, peer, wqe);
}

int fabric_rc_send(struct fabric_data_qp *qp, struct fabric_wqe *wqe)
{
	lockdep_assert_held(&qp->sw->lock);
	switch (wqe->wr.opcode) {
	case IB_WR_REG_MR:
		wqe->wc.opcode = IB_WC_REG_MR;
		fabric_mr_register(&wqe->reg);
		return IB_WC_SUCCESS;
	case IB_WR_LOCAL_INV:
		wqe->wc.opcode = IB_WC_LOCAL_INV;
		return fabric_mr_invalidate(qp->sw, wqe->wr.ex.invalidate_rkey) ? IB_WC_SUCCESS :
										  IB_WC_LOC_PROT_ERR;
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_INV:
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_WRITE:
		return transmit(qp, wqe);
	default:
		return IB_WC_LOC_QP_OP_ERR;
	}
}
