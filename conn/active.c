// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The calls that name a path: REQ, SIDR_REQ and LAP. Each resolves its path first, which
 * may sleep, and only then locks the connection. The caller has entered the device.
 */
#include <linux/slab.h>
#include <rdma/ib_cache.h>

#include "conn/conn.h"
#include "diag/refusal.h"

/* What a new request brings to its ID. */
struct cm_request_setup {
	struct cm_addr addr;
	struct cm_alt *alt;
	struct cm_qp qp;
	u32 interval_ms;
	u8 retries;
	u8 response_timeout;
};

/* Takes the addresses. A used ID gets a new comm ID, so that no late message can match it. */
static void cm_active_install(struct cm_conn *conn, struct cm_request_setup *setup)
{
	if (conn->id_used) {
		cm_conn_end_attempt(conn);
		memset(&conn->attempt, 0, sizeof(conn->attempt));
	}
	conn->addr = setup->addr;
	conn->alt = setup->alt;
	conn->qp = setup->qp;
	conn->interval_ms = setup->interval_ms;
	conn->retries = setup->retries;
	conn->response_timeout = setup->response_timeout;
	cm_conn_link(conn, &conn->dev->connections);
	cm_keys_claim_local_id(&conn->keys, conn->id_used ? 0 : be32_to_cpu(conn->id.local_id));
	cm_conn_publish_ids(conn);
}

static int cm_active_send(struct cm_conn *conn, struct cm_request_setup *setup,
			  struct cm_step *step)
{
	__be32 local_id = conn->id.local_id, remote_id = conn->id.remote_id;
	int err;

	cm_active_install(conn, setup);
	err = cm_step_apply(conn, step);
	if (err) {
		cm_conn_end_attempt(conn);
		memset(&conn->attempt, 0, sizeof(conn->attempt));
		conn->id.local_id = local_id;
		conn->id.remote_id = remote_id;
		return err;
	}
	conn->id_used = true;
	conn->tid = step->msg->hdr.tid;
	conn->id.service_id = cm_msg_service_id(step->msg);
	cm_conn_note_attempt(conn, step->msg);
	return 0;
}

static void cm_active_release(struct cm_request_setup *setup)
{
	cm_addr_release(&setup->addr);
	if (setup->alt)
		cm_addr_release(&setup->alt->addr);
	kfree(setup->alt);
}

/* Takes @setup's addresses, also on failure. */
static int cm_active_start(struct cm_conn *conn, struct cm_request_setup *setup, union cm_msg *msg,
			   enum cm_input input)
{
	struct cm_step step = { .msg = msg };
	int err;

	cm_conn_find_owner(conn, cm_msg_service_id(msg), setup->qp.local_qpn);
	step.ah = cm_ah_cached(&setup->addr) ?:
		  cm_ah_create(cm_addr_port(&setup->addr), &setup->addr, true);
	cm_step_begin(conn, &step, input, true);
	if (cm_step_accepted(&step)) {
		err = cm_active_send(conn, setup, &step);
	} else {
		err = cm_refuse_state(&conn->id, input);
		cm_active_release(setup);
	}
	cm_step_end(conn, &step);
	return err;
}

static int cm_active_alternate(struct cm_conn *conn, struct cm_request_setup *setup,
			       struct sa_path_rec *path)
{
	if (!path)
		return 0;
	setup->alt = cm_alt_alloc();
	if (!setup->alt)
		return -ENOMEM;
	setup->alt->loaded = true;
	return cm_addr_from_path(&setup->alt->addr, conn->dev, path, NULL);
}

/* The limit on peers is this module's own, and consumers know no error for it. */
static int cm_active_error(int err)
{
	return err == -ENOBUFS ? -ENOMEM : err;
}

int cm_active_req(struct cm_conn *conn, union cm_msg *msg, struct ib_cm_req_param *param)
{
	struct sa_path_rec *outbound = cm_req_directed_path(param, outbound);
	struct sa_path_rec *path = param->primary_path;
	struct cm_request_setup setup = {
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
	err = cm_addr_from_path(&setup.addr, conn->dev, path, param->ppath_sgid_attr) ?:
	      cm_active_alternate(conn, &setup, param->alternate_path);
	if (err) {
		cm_active_release(&setup);
		return cm_active_error(err);
	}
	cm_turns_wait(cm_addr_port(&setup.addr));
	return cm_active_error(cm_active_start(conn, &setup, msg, CM_CALL_REQ));
}

int cm_active_sidr_req(struct cm_conn *conn, union cm_msg *msg,
		       struct ib_cm_sidr_req_param *param)
{
	struct cm_request_setup setup = {
		.interval_ms = min_t(unsigned long, param->timeout_ms, U32_MAX),
		.retries = param->max_cm_retries,
	};
	int err;

	cm_msg_fill_sidr_req(msg, param);
	err = cm_addr_from_path(&setup.addr, conn->dev, param->path, param->sgid_attr);
	return cm_active_error(err ?: cm_active_start(conn, &setup, msg, CM_CALL_SIDR_REQ));
}

static int cm_active_propose(struct cm_conn *conn, union cm_msg *msg, struct sa_path_rec *path,
			     struct cm_addr *proposed)
{
	struct cm_step step = { .msg = msg, .proposed = proposed };
	struct cm_alt *spare = cm_alt_alloc();
	int err;

	if (!spare)
		return -ENOMEM;
	cm_step_begin(conn, &step, CM_CALL_LAP, true);
	if (cm_step_accepted(&step) && !conn->alt)
		swap(conn->alt, spare);
	cm_msg_fill_lap(msg, path, conn->response_timeout, conn->dev->ack_delay);
	err = cm_step_apply(conn, &step);
	cm_step_end(conn, &step);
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
		return cm_refuse(-EINVAL, "alternate_path's sgid, %pI6c, is no GID of %s",
				 &path->sgid, conn->dev->name);
	err = cm_addr_from_path(&proposed, conn->dev, path, attr);
	rdma_put_gid_attr(attr);
	if (err)
		return cm_active_error(err);

	proposed.ack_timeout = cm_ack_timeout(conn->dev->ack_delay, path->packet_life_time);
	err = cm_active_propose(conn, msg, path, &proposed);
	cm_addr_release(&proposed);
	return err;
}
