// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A received REQ or SIDR_REQ: a repeat, a refusal, or a new ID for a listener. */
#include <rdma/ib_cache.h>
#include <rdma/opa_addr.h>

#include "cm_attempt.h"
#include "cm_id.h"
#include "cm_reply.h"
#include "cm_trace.h"

static bool cm_request_is_sidr(const struct cm_rx *rx)
{
	return cm_msg_type(rx->msg) == CM_MSG_SIDR_REQ;
}

/* Sets the request's digest as well. A SIDR_REQ names no CA, so its sender stands in. */
static struct cm_peer_ids cm_request_identify(struct cm_rx *rx)
{
	struct cm_peer_ids peer = { .comm_id = cm_msg_local_id(rx->msg) };
	u64 origin = cm_digest(&rx->sender, sizeof(rx->sender), (unsigned long)rx->port);

	rx->event.digest = cm_digest(rx->msg, sizeof(*rx->msg), origin);
	if (cm_request_is_sidr(rx)) {
		peer.guid = cpu_to_be64(origin);
	} else {
		peer.guid = cm_msg_guid(rx->msg);
		peer.qpn = rx->event.ib.param.req_rcvd.remote_qpn;
	}
	return peer;
}

/* Stock keeps an ID's comm ID when it tries again, for example after a redirect. */
static bool cm_request_supersedes(const struct cm_rx *rx, const struct cm_exchange *x)
{
	return cm_exchange_is(x, CM_X_FINISHED) && x->digest != rx->event.digest;
}

static void cm_request_again(struct cm_rx *rx, struct cm_exchange *x)
{
	struct cm_step step = {
		.input = cm_request_is_sidr(rx) ? CM_RX_SIDR_REQ_AGAIN : CM_RX_REQ_AGAIN,
	};
	struct cm_conn *conn;

	/* Another copy is being taken in at this moment. */
	if (!cm_exchange_is(x, CM_X_PAIRED)) {
		cm_rx_drop(rx, CM_DROP_DUPLICATE);
		return;
	}
	conn = cm_rx_begin(rx, x, &step);
	if (conn && (cm_request_supersedes(rx, x) || cm_exchange_is(x, CM_X_FORGOTTEN)))
		cm_rx_refuse(rx, conn, &step, CM_DROP_COMM_ID_IN_USE);
	else if (conn)
		cm_rx_commit(rx, conn, &step);
}

static void cm_request_refuse(struct cm_rx *rx, u16 code, const union ib_gid *ari)
{
	struct cm_payload refusal = { .code = code, .info = ari, .info_len = sizeof(*ari) };

	cm_reply_refuse_request(rx, &refusal);
}

/* Why no consumer could accept this REQ, or 0. */
static enum ib_cm_rej_reason cm_request_flaw(const struct cm_rx *rx)
{
	u8 mtu = IBA_GET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, &rx->msg->req);

	if (rx->event.ib.param.req_rcvd.qp_type == IB_QPT_MAX)
		return IB_CM_REJ_INVALID_TRANSPORT_TYPE;
	if (mtu < IB_MTU_256 || mtu > (rx->port->opa ? (u8)OPA_MTU_10240 : (u8)IB_MTU_4096))
		return IB_CM_REJ_INVALID_MTU;
	return 0;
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
static int cm_request_primary(struct cm_rx *rx, struct cm_attempt *attempt)
{
	const struct ib_global_route *back = &rx->back.ah.grh;
	enum sa_path_rec_type type = SA_PATH_REC_TYPE_IB;
	struct sa_path_rec *path = &rx->paths[0];
	struct cm_wire_path wire;

	cm_request_get_path(rx, false, &wire);
	attempt->qp.data_dlid = wire.local_lid;
	wire.local_lid = rx->sender.lid;
	wire.hop_limit = back->hop_limit;
	if (rx->port->roce)
		type = sa_conv_gid_to_pathrec_type(back->sgid_attr->gid_type);
	else if (rx->port->opa && ib_is_opa_gid(&wire.local_gid))
		type = SA_PATH_REC_TYPE_OPA;
	cm_request_make_path(rx, &wire, type, path);

	sa_path_set_dmac(path, rx->back.ah.roce.dmac);
	/* The route between the packet's own addresses has just been looked up. */
	if (type == SA_PATH_REC_TYPE_ROCE_V2)
		path->roce.route_resolved = !memcmp(&path->dgid, &back->dgid, sizeof(path->dgid)) &&
					    !memcmp(&path->sgid, &rx->local.gid, sizeof(path->sgid));
	rx->event.ib.param.req_rcvd.primary_path = path;
	return cm_addr_from_path(&attempt->addr, rx->port->dev, path, back->sgid_attr);
}

static int cm_request_alternate(struct cm_rx *rx, struct cm_attempt *attempt)
{
	struct sa_path_rec *path = &rx->paths[1];
	struct cm_wire_path wire;

	cm_msg_get_path(rx->msg, true, &wire);
	if (!wire.local_lid && !ib_is_opa_gid(&wire.local_gid))
		return 0;
	attempt->alt = cm_alt_alloc();
	if (!attempt->alt)
		return -ENOMEM;
	attempt->alt->loaded = true;
	cm_request_get_path(rx, true, &wire);
	cm_request_make_path(rx, &wire, rx->paths[0].rec_type, path);
	rx->event.ib.param.req_rcvd.alternate_path = path;
	return cm_addr_from_path(&attempt->alt->addr, rx->port->dev, path, NULL);
}

static bool cm_request_short_of_room(int err)
{
	return err == -ENOMEM || err == -ENOBUFS;
}

/* This and the next return false if they have dropped or refused @rx. */
static bool cm_request_read_req(struct cm_rx *rx, struct cm_attempt *attempt)
{
	struct ib_cm_req_event_param *param = &rx->event.ib.param.req_rcvd;
	union ib_gid gid;
	int err;

	err = cm_request_primary(rx, attempt);
	if (err && !cm_request_short_of_room(err)) {
		err = rdma_query_gid(rx->port->dev->ib, rx->port->num, 0, &gid);
		cm_request_refuse(rx, IB_CM_REJ_INVALID_GID, err ? NULL : &gid);
		return false;
	}
	err = err ?: cm_request_alternate(rx, attempt);
	if (cm_request_short_of_room(err)) {
		cm_rx_drop(rx, cm_drop_for_send_error(err));
		return false;
	}
	if (err) {
		gid = rx->paths[0].sgid;
		cm_addr_move(&rx->back, &attempt->addr);
		cm_request_refuse(rx, IB_CM_REJ_INVALID_ALT_GID, &gid);
		return false;
	}

	cm_request_show_sgid(cm_addr_port(&attempt->addr), param->primary_path);
	cm_request_show_sgid(cm_addr_port(&attempt->addr), param->alternate_path);
	param->listen_id = &rx->event.listener->conn->id;
	param->bth_pkey = rx->sender.pkey;
	param->port = cm_addr_port(&attempt->addr)->num;
	param->ppath_sgid_attr = rx->back.ah.grh.sgid_attr;

	attempt->response_timeout = param->remote_cm_response_timeout;
	attempt->interval_ms = cm_time_ms(attempt->response_timeout);
	attempt->retries = IBA_GET(CM_REQ_MAX_CM_RETRIES, &rx->msg->req);
	attempt->qp.remote_qpn = param->remote_qpn;
	attempt->qp.sq_psn = param->starting_psn;
	attempt->qp.type = param->qp_type;
	attempt->qp.mtu = rx->paths[0].mtu;
	attempt->qp.responder_resources = param->responder_resources;
	attempt->qp.initiator_depth = param->initiator_depth;
	attempt->qp.retry_count = param->retry_count;
	attempt->qp.rnr_retry_count = param->rnr_retry_count;
	return true;
}

static bool cm_request_read_sidr(struct cm_rx *rx, struct cm_attempt *attempt)
{
	struct ib_cm_sidr_req_event_param *param = &rx->event.ib.param.sidr_req_rcvd;
	int err = cm_addr_bind(&rx->back, rx->port);

	if (err) {
		cm_rx_drop(rx, cm_drop_for_send_error(err));
		return false;
	}
	cm_addr_copy(&attempt->addr, &rx->back);
	param->listen_id = &rx->event.listener->conn->id;
	param->bth_pkey = rx->sender.pkey;
	param->port = rx->port->num;
	param->sgid_attr = rx->back.ah.grh.sgid_attr;
	return true;
}

static enum cm_drop cm_request_pair(struct cm_rx *rx, struct cm_conn *conn,
				    struct cm_attempt *attempt, const struct cm_peer_ids *peer)
{
	struct cm_exchange *x = cm_exchange_create(conn, be32_to_cpu(conn->id.local_id));
	int err;

	if (!x)
		return CM_DROP_NO_MEMORY;
	cm_exchange_mark(x, CM_X_PASSIVE);
	x->sender = rx->sender;
	x->digest = rx->event.digest;
	err = cm_exchange_claim(x, peer, !cm_request_is_sidr(rx));
	if (err) {
		RCU_INIT_POINTER(x->conn, NULL);
		cm_exchange_put(x);
		return cm_drop_for_claim_error(err);
	}
	attempt->exchange = x;
	return CM_DROP_NONE;
}

/* Takes @attempt and @admission, and returns true, if it makes an ID of them. */
static bool cm_request_open(struct cm_rx *rx, struct cm_attempt *attempt,
			    struct cm_admission *admission, const struct cm_peer_ids *peer)
{
	const struct ib_cm_id *listen_id = &rx->event.listener->conn->id;
	struct cm_step step = {
		.input = cm_request_is_sidr(rx) ? CM_RX_SIDR_REQ : CM_RX_REQ,
		.received = rx->msg,
		.event = &rx->event,
	};
	struct cm_conn *conn;
	enum cm_drop drop;

	conn = cm_id_create(rx->port->dev->ib, READ_ONCE(listen_id->cm_handler),
			    READ_ONCE(listen_id->context));
	if (!conn)
		drop = CM_DROP_NO_MEMORY;
	else if (!conn->dev)
		drop = CM_DROP_DEVICE_GONE;
	else
		drop = cm_request_pair(rx, conn, attempt, peer);
	if (drop) {
		if (conn)
			cm_id_destroy(conn, CM_CALL_DESTROY);
		cm_rx_drop(rx, drop);
		return false;
	}
	attempt->tid = rx->msg->hdr.tid;
	cm_history_note(&attempt->history, CM_NOTE_RX, cm_msg_type(rx->msg));

	cm_conn_lock(cm_conn_hold(conn), &step);
	conn->attempt = *attempt;
	conn->admission = *admission;
	conn->id.service_id = cm_msg_service_id(rx->msg);
	cm_exchange_mark(attempt->exchange, CM_X_PAIRED);
	cm_attempt_publish(conn);
	cm_id_link(conn, &conn->dev->connections);
	cm_conn_input(conn, &step);
	cm_conn_unlock(conn, &step);
	cm_conn_put(conn);
	return true;
}

static void cm_request_admit(struct cm_rx *rx, const struct cm_peer_ids *peer)
{
	struct cm_device *dev = rx->port->dev;
	struct cm_admission admission = {};
	bool sidr = cm_request_is_sidr(rx);
	struct cm_attempt attempt = {};
	enum cm_drop drop;

	drop = cm_admit(&admission, rx->event.listener, &rx->sender, !sidr);
	if (drop) {
		cm_rx_drop(rx, drop);
		return;
	}
	/* The attempt may hold the device's GIDs for a moment longer than @rx lives. */
	cm_device_enter_again(dev);
	if (!(sidr ? cm_request_read_sidr(rx, &attempt) : cm_request_read_req(rx, &attempt)) ||
	    !cm_request_open(rx, &attempt, &admission, peer)) {
		cm_attempt_release(&attempt);
		cm_admission_end(&admission);
	}
	cm_device_exit(dev);
}

static void cm_request_new(struct cm_rx *rx, const struct cm_peer_ids *peer)
{
	bool sidr = cm_request_is_sidr(rx);
	enum ib_cm_rej_reason flaw;

	if (!sidr && cm_rx_ends_stale(rx, peer)) {
		cm_request_refuse(rx, IB_CM_REJ_STALE_CONN, NULL);
		return;
	}
	cm_listener_put(rx->event.listener);
	rx->event.listener = cm_listener_find(rx->port->dev, cm_msg_service_id(rx->msg));
	flaw = sidr ? 0 : cm_request_flaw(rx);

	if (!rx->event.listener && sidr)
		cm_request_refuse(rx, IB_SIDR_UNSUPPORTED, NULL);
	else if (!rx->event.listener)
		cm_request_refuse(rx, IB_CM_REJ_INVALID_SERVICE_ID, NULL);
	else if (flaw)
		cm_request_refuse(rx, flaw, NULL);
	else if (cm_rx_route(rx, cm_recv_request))
		cm_request_admit(rx, peer);
}

/* Starts afresh after waiting for a neighbour, since anything may have changed. */
void cm_recv_request(struct cm_rx *rx)
{
	struct cm_peer_ids peer = cm_request_identify(rx);
	struct cm_exchange *x = cm_exchange_by_comm_id(&peer);

	if (x && !cm_request_supersedes(rx, x))
		cm_request_again(rx, x);
	else
		cm_request_new(rx, &peer);
	cm_exchange_put(x);
}
