// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A received LAP. Nothing about the connection changes before the path has proved usable. */
#include <linux/slab.h>
#include <rdma/ib_cache.h>
#include <rdma/opa_addr.h>

#include "cm_attempt.h"
#include "cm_reply.h"
#include "cm_route.h"
#include "cm_trace.h"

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

/* As cm_rx_begin(), with a LAP's own checks. Sets the input if this LAP has come before. */
static struct cm_conn *cm_lap_begin(struct cm_rx *rx, struct cm_exchange *x, struct cm_step *step)
{
	struct cm_conn *conn = cm_rx_begin(rx, x, step);

	if (!conn)
		return NULL;
	/* Whatever check_sender says: the path is looked for on the device of arrival. */
	if (conn->dev != rx->port->dev) {
		cm_rx_refuse(rx, conn, step, CM_DROP_WRONG_SENDER);
		return NULL;
	}
	if (cm_msg_remote_qpn(rx->msg) != conn->attempt.qp.local_qpn) {
		cm_rx_refuse(rx, conn, step, CM_DROP_WRONG_QPN);
		return NULL;
	}
	if (conn->attempt.alt && conn->attempt.alt->digest == rx->event.digest)
		step->input = CM_RX_LAP_AGAIN;
	return conn;
}

/* @spare is taken if the connection has no struct cm_alt yet. */
static void cm_lap_commit(struct cm_rx *rx, struct cm_exchange *x, struct cm_addr *proposed,
			  struct cm_alt **spare)
{
	struct cm_step step = { .input = CM_RX_LAP, .proposed = proposed };
	struct cm_conn *conn = cm_lap_begin(rx, x, &step);
	struct cm_alt *alt;

	if (!conn)
		return;
	if (cm_conn_accepts(conn, step.input)) {
		if (!conn->attempt.alt)
			swap(conn->attempt.alt, *spare);
		alt = conn->attempt.alt;
		if (!__ratelimit(&alt->laps)) {
			cm_rx_refuse(rx, conn, &step, CM_DROP_LAP_LIMIT);
			return;
		}
		if (proposed->peer) {
			alt->tid = rx->msg->hdr.tid;
			alt->digest = rx->event.digest;
		} else {
			step.input = CM_RX_LAP_UNUSABLE;
		}
	}
	cm_rx_commit(rx, conn, &step);
}

static void cm_lap_consider(struct cm_rx *rx, struct cm_exchange *x,
			    const struct cm_lap_basis *basis)
{
	struct cm_device *dev = rx->port->dev;
	struct cm_alt *spare = cm_alt_alloc();
	struct cm_addr proposed = {};
	int err;

	/* The address may hold the device's GID for a moment longer than @rx lives. */
	cm_device_enter_again(dev);
	err = spare ? cm_lap_resolve(rx, basis, &proposed) : -ENOMEM;
	if (err == -EAGAIN)
		cm_rx_await_neighbour(rx, cm_recv_lap);
	else if (err == -ENOMEM || err == -ENOBUFS)
		cm_rx_drop(rx, cm_drop_for_send_error(err));
	else
		cm_lap_commit(rx, x, &proposed, &spare);
	cm_addr_release(&proposed);
	cm_device_exit(dev);
	kfree(spare);
}

void cm_recv_lap(struct cm_rx *rx)
{
	struct cm_exchange *x = cm_rx_find_paired(rx);
	struct cm_step step = { .input = CM_RX_LAP };
	const struct ib_gid_attr *sgid;
	struct cm_lap_basis basis;
	struct cm_conn *conn;

	rx->event.digest = cm_digest(rx->msg, sizeof(*rx->msg), 0);
	conn = cm_lap_begin(rx, x, &step);
	if (conn && cm_conn_accepts(conn, step.input)) {
		sgid = conn->attempt.addr.ah.grh.sgid_attr;
		basis.gid_type = sgid ? sgid->gid_type : IB_GID_TYPE_IB;
		basis.pkey = conn->attempt.addr.pkey;
		basis.mtu = conn->attempt.qp.mtu;
		cm_conn_release(conn, &step);
		cm_lap_consider(rx, x, &basis);
	} else if (conn) {
		cm_rx_commit(rx, conn, &step);
	}
	cm_exchange_put(x);
}
