// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/slab.h>
#include <rdma/ib_cache.h>

#include "cm_active.h"
#include "cm_attempt.h"
#include "cm_handle.h"
#include "cm_id.h"

/* Puts @attempt in place and sends; @attempt is then whichever of the two is not in use. */
static int cm_active_swap(struct cm_conn *conn, struct cm_attempt *attempt, struct cm_step *step,
			  __be64 service_id)
{
	__be32 local_id = conn->id.local_id, remote_id = conn->id.remote_id;
	int err;

	if (!cm_conn_accepts(conn, step->input))
		return -EINVAL;
	swap(conn->attempt, *attempt);
	cm_attempt_publish(conn);
	err = cm_conn_input(conn, step);
	if (err) {
		swap(conn->attempt, *attempt);
		conn->id.local_id = local_id;
		conn->id.remote_id = remote_id;
		return err;
	}
	conn->attempt.tid = step->msg->hdr.tid;
	conn->id.service_id = service_id;
	cm_id_link(conn, &conn->dev->connections);
	return 0;
}

static int cm_active_start(struct cm_conn *conn, struct cm_attempt *attempt, union cm_msg *msg,
			   enum cm_input input)
{
	struct cm_step step = { .input = input, .msg = msg };
	/* If the ID has been used, its last exchange has this comm ID and a new one is drawn. */
	u32 local_id = be32_to_cpu(READ_ONCE(conn->id.local_id));
	int err;

	attempt->exchange = cm_exchange_create(conn, local_id);
	if (!attempt->exchange)
		return -ENOMEM;
	step.handle = cm_handle_cached(&attempt->addr) ?: cm_handle_create(&attempt->addr, true);

	cm_conn_lock(conn, &step);
	err = cm_active_swap(conn, attempt, &step, cm_msg_service_id(msg));
	step.retired = attempt->exchange;
	cm_conn_unlock(conn, &step);
	return err;
}

static int cm_active_alternate(struct cm_conn *conn, struct cm_attempt *attempt,
			       struct sa_path_rec *path)
{
	if (!path)
		return 0;
	attempt->alt = cm_alt_alloc();
	if (!attempt->alt)
		return -ENOMEM;
	attempt->alt->loaded = true;
	return cm_addr_from_path(&attempt->alt->addr, conn->dev, path, NULL);
}

/* The limit on peers is this module's own, and consumers know no error for it. */
static int cm_active_error(int err)
{
	return err == -ENOBUFS ? -ENOMEM : err;
}

int cm_active_req(struct cm_conn *conn, union cm_msg *msg, struct ib_cm_req_param *param)
{
	struct sa_path_rec *path = param->primary_path, *outbound = param->primary_path_outbound;
	struct cm_attempt attempt = {
		.qp = {
			.local_qpn = param->qp_num & CM_QPN_MASK,
			.rq_psn = param->starting_psn & CM_PSN_MASK,
			.data_dlid = outbound ? be16_to_cpu(outbound->ib.dlid) : 0,
			.type = param->qp_type,
			.mtu = path->mtu,
			.responder_resources = param->responder_resources,
			.initiator_depth = param->initiator_depth,
			.retry_count = param->retry_count,
		},
		.interval_ms = 2 * cm_time_ms(path->packet_life_time) +
			       cm_time_ms(param->remote_cm_response_timeout),
		.retries = param->max_cm_retries,
		.response_timeout = param->remote_cm_response_timeout,
	};
	int err;

	cm_msg_fill_req(msg, param, conn->dev->guid, conn->dev->ack_delay);
	err = cm_addr_from_path(&attempt.addr, conn->dev, path, param->ppath_sgid_attr) ?:
	      cm_active_alternate(conn, &attempt, param->alternate_path) ?:
	      cm_active_start(conn, &attempt, msg, CM_CALL_REQ);
	cm_attempt_release(&attempt);
	return cm_active_error(err);
}

int cm_active_sidr_req(struct cm_conn *conn, union cm_msg *msg,
		       struct ib_cm_sidr_req_param *param)
{
	struct cm_attempt attempt = {
		.interval_ms = min_t(unsigned long, param->timeout_ms, U32_MAX),
		.retries = param->max_cm_retries,
	};
	int err;

	cm_msg_fill_sidr_req(msg, param);
	err = cm_addr_from_path(&attempt.addr, conn->dev, param->path, param->sgid_attr) ?:
	      cm_active_start(conn, &attempt, msg, CM_CALL_SIDR_REQ);
	cm_attempt_release(&attempt);
	return cm_active_error(err);
}

static int cm_active_propose(struct cm_conn *conn, union cm_msg *msg, struct sa_path_rec *path,
			     struct cm_addr *proposed)
{
	struct cm_step step = {
		.input = CM_CALL_LAP,
		.may_sleep = true,
		.msg = msg,
		.proposed = proposed,
	};
	struct cm_alt *spare = cm_alt_alloc();
	int err;

	if (!spare)
		return -ENOMEM;
	cm_conn_lock(conn, &step);
	if (cm_conn_accepts(conn, step.input) && !conn->attempt.alt)
		swap(conn->attempt.alt, spare);
	cm_msg_fill_lap(msg, path, conn->attempt.response_timeout, conn->dev->ack_delay);
	err = cm_conn_input(conn, &step);
	cm_conn_unlock(conn, &step);
	kfree(spare);
	return err;
}

int cm_active_lap(struct cm_conn *conn, union cm_msg *msg, struct sa_path_rec *path)
{
	const struct ib_gid_attr *attr;
	struct cm_addr proposed = {};
	int err;

	/* The call has no place for the attribute, and a RoCE route is resolved from it. */
	attr = rdma_find_gid(conn->dev->ib, &path->sgid, sa_conv_pathrec_to_gid_type(path), NULL);
	if (IS_ERR(attr))
		return -EINVAL;
	err = cm_addr_from_path(&proposed, conn->dev, path, attr);
	rdma_put_gid_attr(attr);
	if (err)
		return cm_active_error(err);

	proposed.ack_timeout = cm_ack_timeout(conn->dev->ack_delay, path->packet_life_time);
	err = cm_active_propose(conn, msg, path, &proposed);
	cm_addr_release(&proposed);
	return err;
}
