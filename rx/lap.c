// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A received LAP. Nothing about the connection changes before the path has proved usable. */
#include <linux/slab.h>
#include <rdma/ib_cache.h>
#include <rdma/opa_addr.h>

#include "rx/rx.h"

/* What the proposed path has in common with the primary one. */
struct cm_lap_basis {
	enum ib_gid_type gid_type;
	u16 pkey;
	u8 mtu;
};

static int cm_lap_resolve_roce(struct cm_device *dev, struct sa_path_rec *path,
			       struct cm_addr *addr)
{
	const struct ib_gid_attr *attr;
	u8 hop_limit;
	int err;

	attr = rdma_find_gid(dev->ib, &path->sgid, sa_conv_pathrec_to_gid_type(path), NULL);
	if (IS_ERR(attr))
		return PTR_ERR(attr);
	err = cm_route_next_hop(attr, &path->dgid, sa_path_get_dmac(path), &hop_limit) ?:
	      cm_addr_from_path(addr, dev, path, attr);
	rdma_put_gid_attr(attr);
	return err;
}

/* -EAGAIN while the neighbour on the new path is being asked. */
static int cm_lap_resolve(struct cm_rx *rx, const struct cm_lap_basis *basis, struct cm_addr *addr)
{
	enum sa_path_rec_type type = sa_conv_gid_to_pathrec_type(basis->gid_type);
	struct sa_path_rec *path = &rx->paths[0];
	struct cm_wire_path wire;

	cm_msg_get_path(rx->msg, true, &wire);
	if (rx->port->opa && ib_is_opa_gid(&wire.local_gid))
		type = SA_PATH_REC_TYPE_OPA;
	cm_path_from_wire(path, &wire, type, basis->pkey, basis->mtu);
	rx->event.ib.param.lap_rcvd.alternate_path = path;
	if (sa_path_is_roce(path))
		return cm_lap_resolve_roce(rx->port->dev, path, addr);
	return cm_addr_from_path(addr, rx->port->dev, path, NULL);
}

/* Finds the connection as cm_rx_begin() does, with a LAP's own checks. */
static struct cm_conn *cm_lap_begin(struct cm_rx *rx, struct cm_step *step)
{
	struct cm_conn *conn = cm_rx_begin(rx, cm_rx_find(rx, CM_MATCH_PAIRED), step, CM_RX_LAP);

	if (!conn)
		return NULL;
	/* The proposed path is looked for on the device of arrival, so that must be ours. */
	if (conn->dev != rx->port->dev) {
		cm_rx_refuse(rx, conn, CM_DROP_WRONG_SENDER);
		return NULL;
	}
	if (cm_msg_remote_qpn(rx->msg) != conn->qp.local_qpn) {
		cm_rx_refuse(rx, conn, CM_DROP_WRONG_QPN);
		return NULL;
	}
	if (conn->alt && conn->alt->digest == rx->event.digest)
		cm_step_decide(conn, step, CM_RX_LAP_AGAIN);
	return conn;
}

/* @spare is taken if the connection has no struct cm_alt yet. */
static void cm_lap_commit(struct cm_rx *rx, struct cm_addr *proposed, struct cm_alt **spare)
{
	struct cm_step step = { .proposed = proposed };
	struct cm_conn *conn = cm_lap_begin(rx, &step);

	if (!conn)
		return;
	if (cm_step_accepted(&step)) {
		if (!conn->alt)
			swap(conn->alt, *spare);
		if (!__ratelimit(&conn->alt->laps)) {
			cm_rx_refuse(rx, conn, CM_DROP_LAP_LIMIT);
			return;
		}
		if (proposed->peer) {
			conn->alt->tid = rx->msg->hdr.tid;
			conn->alt->digest = rx->event.digest;
		} else {
			cm_step_decide(conn, &step, CM_RX_LAP_UNUSABLE);
		}
	}
	cm_rx_commit(rx, conn, &step);
}

static void cm_lap_consider(struct cm_rx *rx, const struct cm_lap_basis *basis)
{
	struct cm_device *dev = rx->port->dev;
	struct cm_alt *spare = cm_alt_alloc();
	struct cm_addr proposed = {};
	int err;

	/* The address may hold the device's GID for a moment longer than @rx lives. */
	cm_device_enter_again(dev);
	err = spare ? cm_lap_resolve(rx, basis, &proposed) : -ENOMEM;
	if (err == -EAGAIN)
		cm_rx_await_neighbour(rx);
	else if (err == -ENOMEM || err == -ENOBUFS)
		cm_rx_drop(rx, cm_drop_for_error(err));
	else
		cm_lap_commit(rx, &proposed, &spare);
	cm_addr_release(&proposed);
	cm_device_exit(dev);
	kfree(spare);
}

/* Resolving the path may sleep, so the LAP is judged once before that and again after it. */
void cm_recv_lap(struct cm_rx *rx)
{
	const struct ib_gid_attr *sgid;
	struct cm_lap_basis basis;
	struct cm_step step = {};
	struct cm_conn *conn;

	rx->event.digest = cm_digest(rx->msg, NULL, NULL);
	conn = cm_lap_begin(rx, &step);
	if (conn && cm_step_accepted(&step)) {
		sgid = conn->addr.attr.grh.sgid_attr;
		basis.gid_type = sgid ? sgid->gid_type : IB_GID_TYPE_IB;
		basis.pkey = conn->addr.pkey;
		basis.mtu = conn->qp.mtu;
		cm_conn_unlock_put(conn);
		cm_lap_consider(rx, &basis);
	} else if (conn) {
		cm_rx_commit(rx, conn, &step);
	}
}
