// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A received REQ or SIDR_REQ is a copy of one that we have, or it is refused, or it
 * becomes a new ID for a listener. cm_recv_request(), at the end, is the way in.
 */
#include <rdma/ib_cache.h>
#include <rdma/opa_addr.h>

#include "rx/rx.h"

static bool cm_request_is_sidr(const struct cm_rx *rx)
{
	return rx->type == CM_MSG_SIDR_REQ;
}

/* Sets the request's partition and digest as well. */
static void cm_request_identify(struct cm_rx *rx, struct cm_ids *ids)
{
	rx->sender.pkey = cm_route_pkey(rx->port, rx->received);
	rx->event.digest = cm_digest(rx->msg, &rx->sender, rx->port);
	*ids = (struct cm_ids) { .remote_id = cm_msg_local_id(rx->msg) };
	if (cm_request_is_sidr(rx)) {
		ids->remote_guid = cpu_to_be64(cm_endpoint_secure_hash(&rx->sender, rx->port));
	} else {
		ids->remote_guid = cm_msg_guid(rx->msg);
		ids->remote_qpn = rx->event.ib.param.req_rcvd.remote_qpn;
	}
}

static void cm_request_refuse(struct cm_rx *rx, u16 code, const union ib_gid *ari)
{
	struct cm_payload refusal = { .code = code, .info = ari, .info_len = sizeof(*ari) };

	cm_reply_refuse_request(rx, &refusal);
}

/* A sender beyond a router cannot know the LIDs of our subnet. The packet has them. */
static void cm_request_get_path(const struct cm_rx *rx, bool alternate, struct cm_wire_path *wire)
{
	const struct ib_wc *wc = rx->received->wc;

	cm_msg_get_path(rx->msg, alternate, wire);
	if (rx->port->roce || wire->subnet_local)
		return;
	if (wire->local_lid == CM_LID_PERMISSIVE) {
		wire->local_lid = wc->slid;
		wire->sl = wc->sl;
	}
	if (wire->remote_lid == CM_LID_PERMISSIVE)
		wire->remote_lid = wc->dlid_path_bits;
}

static void cm_request_make_path(const struct cm_rx *rx, const struct cm_wire_path *wire,
				 enum sa_path_rec_type type, struct sa_path_rec *path)
{
	const struct cm_req_msg *req = &rx->msg->req;

	cm_path_from_wire(path, wire, type, IBA_GET(CM_REQ_PARTITION_KEY, req),
			  IBA_GET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req));
	path->service_id = cm_msg_service_id(rx->msg);
}

/* Consumers know a port by its first GID, not by the one that OPA makes from its LID. */
static void cm_request_show_sgid(const struct cm_port *port, struct sa_path_rec *path)
{
	if (path && port->opa && ib_is_opa_gid(&path->sgid))
		rdma_query_gid(port->dev->ib, port->num, 0, &path->sgid);
}

/* To the GID that the REQ names, by way of the LID or MAC that the packet came from. */
static int cm_request_primary(struct cm_rx *rx, struct cm_conn *conn)
{
	const struct ib_global_route *back = &rx->back.attr.grh;
	enum sa_path_rec_type type = SA_PATH_REC_TYPE_IB;
	struct sa_path_rec *path = &rx->paths[0];
	struct cm_wire_path wire;

	cm_request_get_path(rx, false, &wire);
	conn->qp.data_dlid = wire.local_lid;
	wire.local_lid = rx->sender.lid;
	wire.hop_limit = back->hop_limit;
	if (rx->port->roce)
		type = sa_conv_gid_to_pathrec_type(back->sgid_attr->gid_type);
	else if (rx->port->opa && ib_is_opa_gid(&wire.local_gid))
		type = SA_PATH_REC_TYPE_OPA;
	cm_request_make_path(rx, &wire, type, path);

	sa_path_set_dmac(path, rx->back.attr.roce.dmac);
	/* The route between the packet's own addresses has just been looked up. */
	if (type == SA_PATH_REC_TYPE_ROCE_V2)
		path->roce.route_resolved = !memcmp(&path->dgid, &back->dgid, sizeof(path->dgid)) &&
					    !memcmp(&path->sgid, &rx->local.gid, sizeof(path->sgid));
	rx->event.ib.param.req_rcvd.primary_path = path;
	return cm_addr_from_path(&conn->addr, rx->port->dev, path, back->sgid_attr);
}

static int cm_request_alternate(struct cm_rx *rx, struct cm_conn *conn)
{
	struct sa_path_rec *path = &rx->paths[1];
	struct cm_wire_path wire;

	cm_msg_get_path(rx->msg, true, &wire);
	if (!wire.local_lid && !ib_is_opa_gid(&wire.local_gid))
		return 0;
	conn->alt = cm_alt_alloc();
	if (!conn->alt)
		return -ENOMEM;
	conn->alt->loaded = true;
	cm_request_get_path(rx, true, &wire);
	cm_request_make_path(rx, &wire, rx->paths[0].rec_type, path);
	rx->event.ib.param.req_rcvd.alternate_path = path;
	return cm_addr_from_path(&conn->alt->addr, rx->port->dev, path, NULL);
}

static bool cm_request_short_of_room(int err)
{
	return err == -ENOMEM || err == -ENOBUFS;
}

/* This and the next return false if they have dropped or refused @rx. */
static bool cm_request_read_req(struct cm_rx *rx, struct cm_conn *conn)
{
	struct ib_cm_req_event_param *param = &rx->event.ib.param.req_rcvd;
	union ib_gid gid;
	int err;

	err = cm_request_primary(rx, conn);
	if (err && !cm_request_short_of_room(err)) {
		err = rdma_query_gid(rx->port->dev->ib, rx->port->num, 0, &gid);
		cm_request_refuse(rx, IB_CM_REJ_INVALID_GID, err ? NULL : &gid);
		return false;
	}
	err = err ?: cm_request_alternate(rx, conn);
	if (cm_request_short_of_room(err)) {
		cm_rx_drop(rx, cm_drop_for_error(err));
		return false;
	}
	if (err) {
		gid = rx->paths[0].sgid;
		cm_addr_move(&rx->back, &conn->addr);
		cm_request_refuse(rx, IB_CM_REJ_INVALID_ALT_GID, &gid);
		return false;
	}

	cm_request_show_sgid(cm_addr_port(&conn->addr), param->primary_path);
	cm_request_show_sgid(cm_addr_port(&conn->addr), param->alternate_path);
	param->listen_id = &rx->event.listener->conn->id;
	param->bth_pkey = rx->sender.pkey;
	param->port = cm_addr_port(&conn->addr)->num;
	param->ppath_sgid_attr = rx->back.attr.grh.sgid_attr;

	conn->response_timeout = param->remote_cm_response_timeout;
	conn->peer_timeout = param->local_cm_response_timeout;
	conn->interval_ms = cm_time_ms(conn->response_timeout);
	conn->retries = IBA_GET(CM_REQ_MAX_CM_RETRIES, &rx->msg->req);
	conn->qp.remote_qpn = param->remote_qpn;
	conn->qp.sq_psn = param->starting_psn;
	conn->qp.type = param->qp_type;
	conn->qp.mtu = rx->paths[0].mtu;
	conn->qp.responder_resources = param->responder_resources;
	conn->qp.initiator_depth = param->initiator_depth;
	conn->qp.retry_count = param->retry_count;
	conn->qp.rnr_retry_count = param->rnr_retry_count;
	return true;
}

static bool cm_request_read_sidr(struct cm_rx *rx, struct cm_conn *conn)
{
	struct ib_cm_sidr_req_event_param *param = &rx->event.ib.param.sidr_req_rcvd;
	int err = cm_addr_bind(&rx->back, rx->port);

	if (err) {
		cm_rx_drop(rx, cm_drop_for_error(err));
		return false;
	}
	cm_addr_copy(&conn->addr, &rx->back);
	param->listen_id = &rx->event.listener->conn->id;
	param->bth_pkey = rx->sender.pkey;
	param->port = rx->port->num;
	param->sgid_attr = rx->back.attr.grh.sgid_attr;
	return true;
}

/*
 * Makes the request's connection, and claims the peer's comm ID for it. A request that
 * has to wait does this first, so that its copies are known for duplicates and its
 * sender's REJ finds it. Until the connection is paired, others look only at its keys.
 */
static bool cm_request_reserve(struct cm_rx *rx, const struct cm_ids *ids)
{
	struct cm_device *dev = rx->port->dev;
	struct cm_conn *conn;

	if (rx->reserved)
		return true;
	conn = cm_id_create(dev->ib, dev, NULL, NULL);
	if (!conn) {
		cm_rx_drop(rx, CM_DROP_NO_MEMORY);
		return false;
	}
	conn->keys.ids = *ids;
	conn->keys.digest = rx->event.digest;
	conn->keys.passive = true;
	rx->reserved = conn;
	if (cm_keys_claim(&conn->keys, CM_KEY_REMOTE_ID))
		return true;
	/* Another copy has come in on another CPU since the lookup. */
	cm_rx_drop(rx, CM_DROP_COMM_ID_IN_USE);
	return false;
}

/* The sender's REJ takes the comm ID away from a request that is still on its way. */
static bool cm_request_is_withdrawn(const struct cm_conn *conn)
{
	return !cm_keys_claimed(&conn->keys, CM_KEY_REMOTE_ID);
}

/* Pairs the connection and offers it to the listener's consumer. */
static void cm_request_open(struct cm_rx *rx, struct cm_conn *conn)
{
	const struct ib_cm_id *listen_id = &rx->event.listener->conn->id;
	bool sidr = cm_request_is_sidr(rx);
	struct cm_step step = { .received = rx->msg };

	spin_lock_irq(&cm_conn_hold(conn)->lock);
	__release(&conn->lock);
	if (cm_request_is_withdrawn(conn)) {
		cm_rx_refuse(rx, conn, CM_DROP_WITHDRAWN);
		return;
	}
	if (!sidr && !cm_keys_claim(&conn->keys, CM_KEY_REMOTE_QP)) {
		cm_rx_refuse(rx, conn, CM_DROP_WRONG_QPN);
		return;
	}
	cm_keys_claim_local_id(&conn->keys, be32_to_cpu(conn->id.local_id));
	conn->keys.paired = true;
	conn->id_used = true;
	cm_conn_publish_ids(conn);
	conn->id.cm_handler = READ_ONCE(listen_id->cm_handler);
	conn->id.context = READ_ONCE(listen_id->context);
	conn->id.service_id = cm_msg_service_id(rx->msg);
	conn->sender = rx->sender;
	conn->tid = rx->msg->hdr.tid;
	cm_conn_link(conn, &conn->dev->connections);
	cm_conn_note_attempt(conn, rx->msg);

	rx->reserved = NULL;
	rx->event.queue = cm_listener_queue(rx->event.listener, rx->port->num);
	cm_step_decide(conn, &step, sidr ? CM_RX_SIDR_REQ : CM_RX_REQ);
	cm_rx_commit(rx, conn, &step);
}

/* A request that is shed costs no allocation but that of the message itself. */
static void cm_request_admit(struct cm_rx *rx, const struct cm_ids *ids)
{
	struct cm_admission admission = {};
	bool sidr = cm_request_is_sidr(rx);
	struct cm_conn *conn;
	enum cm_drop drop;

	drop = cm_admit(&admission, rx->event.listener, &rx->sender, !sidr);
	if (drop) {
		cm_rx_drop(rx, drop);
		return;
	}
	if (!cm_request_reserve(rx, ids)) {
		cm_admission_end(&admission);
		return;
	}
	conn = rx->reserved;
	conn->admission = admission;
	if (sidr ? cm_request_read_sidr(rx, conn) : cm_request_read_req(rx, conn))
		cm_request_open(rx, conn);
}

/* This and the next two return false if they have taken @rx. */
static bool cm_request_comm_id_is_free(struct cm_rx *rx, const struct cm_ids *ids)
{
	enum cm_input input = cm_request_is_sidr(rx) ? CM_RX_SIDR_REQ_AGAIN : CM_RX_REQ_AGAIN;
	struct cm_keys *holder = cm_lookup(CM_KEY_REMOTE_ID, ids);
	enum cm_conflict conflict = cm_conflict_comm_id(rx, holder);
	struct cm_step step = {};
	struct cm_conn *conn;

	if (conflict != CM_CONFLICT_STANDS) {
		cm_lookup_end(holder);
		return conflict == CM_CONFLICT_OVER;
	}
	/* Another copy is waiting, or is being taken in at this moment. */
	if (!holder->paired) {
		cm_lookup_end(holder);
		cm_port_count(rx->port, CM_RX_DUPLICATES, rx->type);
		cm_rx_drop(rx, CM_DROP_DUPLICATE);
		return false;
	}
	conn = cm_rx_begin(rx, holder, &step, input);
	if (conn)
		cm_rx_commit(rx, conn, &step);
	return false;
}

static bool cm_request_qp_is_free(struct cm_rx *rx, const struct cm_ids *ids)
{
	enum cm_conflict conflict;

	if (!cm_keys_exist(CM_KEY_REMOTE_QP, ids))
		return true;
	/* This fails if the QP's holder is a copy of the request, which must not seem stale. */
	if (!cm_request_reserve(rx, ids))
		return false;
	conflict = cm_conflict_qp(rx, ids);
	if (conflict == CM_CONFLICT_STANDS)
		cm_request_refuse(rx, IB_CM_REJ_STALE_CONN, NULL);
	return conflict == CM_CONFLICT_OVER;
}

static bool cm_request_route(struct cm_rx *rx, const struct cm_ids *ids)
{
	return !cm_rx_try_route(rx) || (cm_request_reserve(rx, ids) && cm_rx_route(rx));
}

static void cm_request_new(struct cm_rx *rx, const struct cm_ids *ids)
{
	bool sidr = cm_request_is_sidr(rx);

	if (!sidr && !cm_request_qp_is_free(rx, ids))
		return;
	/* After a wait, the listener may have gone or been replaced. */
	if (rx->event.listener)
		cm_listener_put(rx->event.listener);
	rx->event.listener = cm_listener_find(rx->port->dev, cm_msg_service_id(rx->msg));

	if (!rx->event.listener && sidr)
		cm_request_refuse(rx, IB_SIDR_UNSUPPORTED, NULL);
	else if (!rx->event.listener)
		cm_request_refuse(rx, IB_CM_REJ_INVALID_SERVICE_ID, NULL);
	else if (!sidr && rx->event.ib.param.req_rcvd.qp_type == IB_QPT_MAX)
		cm_request_refuse(rx, IB_CM_REJ_INVALID_TRANSPORT_TYPE, NULL);
	else if (cm_request_route(rx, ids))
		cm_request_admit(rx, ids);
}

void cm_recv_request(struct cm_rx *rx)
{
	struct cm_ids ids;

	cm_request_identify(rx, &ids);
	if (rx->reserved && cm_request_is_withdrawn(rx->reserved))
		cm_rx_drop(rx, CM_DROP_WITHDRAWN);
	else if (rx->reserved || cm_request_comm_id_is_free(rx, &ids))
		cm_request_new(rx, &ids);
}
