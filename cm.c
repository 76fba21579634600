// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The InfiniBand Communication Manager's exports. Each checks its arguments
 * and hands the connection one input. Those that <rdma/ib_cm_ext.h> declares
 * are described there.
 */
#include <linux/module.h>

#include "admin/admin.h"
#include "cm_compat.h"
#include "device/device.h"
#include "diag/refusal.h"
#include "rx/rx.h"

/* About a minute. */
#define CM_PREPARED_SERVICE_TIMEOUT 24

static struct cm_conn *cm_create(struct ib_device *device, ib_cm_handler handler, void *context)
{
	struct cm_device *dev = cm_device_get(device);
	struct cm_conn *conn = cm_id_create(device, dev, handler, context);

	cm_device_put(dev);
	return conn;
}

/**
 * ib_create_cm_id - Make an ID, in IDLE.
 * @device: The device that all its paths will start from.
 * @cm_handler: Called with its events, one at a time, in process context.
 * @context: For the handler.
 *
 * Context: Process context. May sleep.
 * Return: The ID, or ERR_PTR(-ENOMEM).
 */
struct ib_cm_id *ib_create_cm_id(struct ib_device *device, ib_cm_handler cm_handler,
				 void *context)
{
	struct cm_conn *conn = cm_create(device, cm_handler, context);

	return conn ? &conn->id : ERR_PTR(-ENOMEM);
}
EXPORT_SYMBOL(ib_create_cm_id);

/**
 * ib_destroy_cm_id - Give up an ID, rejecting or disconnecting as its state requires.
 * @cm_id: In any state. Not from its own handler, which returns non-zero instead.
 *
 * No handler of the ID runs after this returns.
 *
 * Context: Process context. Waits for a running handler and for nothing else.
 */
void ib_destroy_cm_id(struct ib_cm_id *cm_id)
{
	cm_id_destroy(cm_conn_of(cm_id), CM_CALL_DESTROY);
}
EXPORT_SYMBOL(ib_destroy_cm_id);

void ib_cm_drop_id(struct ib_cm_id *cm_id)
{
	cm_id_destroy(cm_conn_of(cm_id), CM_CALL_DROP);
}
EXPORT_SYMBOL(ib_cm_drop_id);

/**
 * ib_cm_listen - Take the REQs and SIDR_REQs for a service, on every port of the device.
 * @cm_id: In IDLE.
 * @service_id: The service, or IB_CM_ASSIGN_SERVICE_ID to have one chosen.
 *
 * On kernels whose prototype has a mask too, one that names a range of services
 * is refused with -EOPNOTSUPP. No consumer in those kernels gives such a mask.
 *
 * Context: Does not sleep.
 * Return: 0, -EBUSY if the service is taken, -ENOMEM, or -EINVAL for a wrong
 * state or a service ID from the range that is assigned.
 */
#ifndef HAVE_service_mask
int ib_cm_listen(struct ib_cm_id *cm_id, __be64 service_id)
{
	return PTR_ERR_OR_ZERO(cm_id_listen(cm_conn_of(cm_id), service_id, false));
}
#else
int ib_cm_listen(struct ib_cm_id *cm_id, __be64 service_id, __be64 service_mask)
{
	if (service_id != IB_CM_ASSIGN_SERVICE_ID && service_mask && ~service_mask)
		return cm_refuse(-EOPNOTSUPP, "service_mask names a range of services");
	return PTR_ERR_OR_ZERO(cm_id_listen(cm_conn_of(cm_id), service_id, false));
}
#endif
EXPORT_SYMBOL(ib_cm_listen);

/**
 * ib_cm_insert_listen - Make a listening ID, or share the one that exists.
 * @device: The device.
 * @cm_handler: An existing listener is shared if it has this handler and no context.
 * @service_id: As for ib_cm_listen().
 *
 * Every success needs its own ib_destroy_cm_id().
 *
 * Context: Process context. May sleep, but never waits for a handler.
 * Return: The ID, or an ERR_PTR() of -ENOMEM or -EINVAL.
 */
struct ib_cm_id *ib_cm_insert_listen(struct ib_device *device, ib_cm_handler cm_handler,
				     __be64 service_id)
{
	struct cm_conn *fresh = cm_create(device, cm_handler, NULL), *conn;

	if (!fresh)
		return ERR_PTR(-ENOMEM);
	conn = cm_id_listen(fresh, service_id, true);
	if (conn != fresh)
		cm_id_destroy(fresh, CM_CALL_DESTROY);
	return IS_ERR(conn) ? ERR_CAST(conn) : &conn->id;
}
EXPORT_SYMBOL(ib_cm_insert_listen);

int ib_cm_set_backlog(struct ib_cm_id *listener, unsigned int n)
{
	struct cm_listener *listening = READ_ONCE(cm_conn_of(listener)->listener);

	if (!listening)
		return cm_refuse(-EINVAL, "listener is not in LISTEN");
	WRITE_ONCE(listening->backlog, n);
	return 0;
}
EXPORT_SYMBOL(ib_cm_set_backlog);

static int cm_req_param_check(const struct ib_cm_req_param *param)
{
	const struct sa_path_rec *primary = param->primary_path, *other = param->alternate_path;

	if (param->qp_type != IB_QPT_RC && param->qp_type != IB_QPT_UC &&
	    param->qp_type != IB_QPT_XRC_INI)
		return cm_refuse(-EINVAL, "qp_type is %d, and not RC, UC or XRC_INI",
				 param->qp_type);
	if (!primary)
		return cm_refuse(-EINVAL, "primary_path is NULL");
	if (other && other->pkey != primary->pkey)
		return cm_refuse(-EINVAL, "alternate_path has another pkey than primary_path");
	if (other && other->mtu != primary->mtu)
		return cm_refuse(-EINVAL, "alternate_path has another mtu than primary_path");
	return 0;
}

static __always_inline int cm_compose(union cm_msg *msg, enum cm_msg_type type,
				      const struct cm_payload *payload)
{
	return cm_msg_compose(msg, type, payload) ? cm_refuse_payload(type, payload) : 0;
}

/*
 * Starts a call that will resolve a path. On success the caller has entered the device.
 * Once the message is sent a handler may destroy the ID, so the caller keeps @dev apart.
 */
static int cm_begin_with_path(struct cm_device *dev, union cm_msg *msg, enum cm_msg_type type,
			      const void *data, u8 data_len)
{
	struct cm_payload payload = { .data = data, .data_len = data_len };
	int err;

	might_sleep();
	err = cm_compose(msg, type, &payload);
	if (err)
		return err;
	if (!cm_device_enter(dev))
		return cm_refuse(-EINVAL, "cm_id's device has no CM, or has been removed");
	return 0;
}

/**
 * ib_send_cm_req - Ask for a connection.
 * @cm_id: In IDLE. One that has been used before gets a new local_id.
 * @param: The request. Its paths start from the ID's device.
 *
 * In a burst of REQs to one peer, it may be sent a little after the call returns.
 * Early in a burst the call may sleep: briefly if the peer may be distant, and for up
 * to 96 ms if several ports start together.
 *
 * Context: Process context. May sleep.
 * Return: 0; or, with nothing changed and no event to come, -EINVAL or the
 * error of resolving a path or of sending.
 */
int ib_send_cm_req(struct ib_cm_id *cm_id, struct ib_cm_req_param *param)
{
	struct cm_conn *conn = cm_conn_of(cm_id);
	struct cm_device *dev = conn->dev;
	union cm_msg msg __uninitialized;
	int err;

	err = cm_req_param_check(param) ?:
	      cm_begin_with_path(dev, &msg, CM_MSG_REQ, param->private_data,
				 param->private_data_len);
	if (err)
		return err;
	err = cm_active_req(conn, &msg, param);
	cm_device_exit(dev);
	return err;
}
EXPORT_SYMBOL(ib_send_cm_req);

/**
 * ib_send_cm_sidr_req - Ask for the queue pair number of a datagram service.
 * @cm_id: In IDLE.
 * @param: The request. With a timeout_ms of 0 it is sent once and never fails.
 *
 * Context: Process context. May sleep.
 * Return: As ib_send_cm_req().
 */
int ib_send_cm_sidr_req(struct ib_cm_id *cm_id, struct ib_cm_sidr_req_param *param)
{
	struct cm_conn *conn = cm_conn_of(cm_id);
	struct cm_device *dev = conn->dev;
	union cm_msg msg __uninitialized;
	int err;

	if (!param->path)
		return cm_refuse(-EINVAL, "path is NULL");
	err = cm_begin_with_path(dev, &msg, CM_MSG_SIDR_REQ, param->private_data,
				 param->private_data_len);
	if (err)
		return err;
	err = cm_active_sidr_req(conn, &msg, param);
	cm_device_exit(dev);
	return err;
}
EXPORT_SYMBOL(ib_send_cm_sidr_req);

int ib_send_cm_lap(struct ib_cm_id *cm_id, struct sa_path_rec *alternate_path,
		   const void *private_data, u8 private_data_len)
{
	struct cm_conn *conn = cm_conn_of(cm_id);
	struct cm_device *dev = conn->dev;
	union cm_msg msg __uninitialized;
	int err;

	if (!alternate_path)
		return cm_refuse(-EINVAL, "alternate_path is NULL");
	err = cm_begin_with_path(dev, &msg, CM_MSG_LAP, private_data, private_data_len);
	if (err)
		return err;
	err = cm_active_lap(conn, &msg, alternate_path);
	cm_device_exit(dev);
	return err;
}
EXPORT_SYMBOL(ib_send_cm_lap);

/**
 * ib_send_cm_rep - Accept a request for a connection.
 * @cm_id: In REQ_RCVD or MRA_REQ_SENT.
 * @param: The reply.
 *
 * Context: Process context. Does not sleep.
 * Return: 0; or, with nothing changed, -EINVAL or the error of sending.
 */
int ib_send_cm_rep(struct ib_cm_id *cm_id, struct ib_cm_rep_param *param)
{
	struct cm_payload payload = {
		.data = param->private_data,
		.data_len = param->private_data_len,
	};
	struct cm_conn *conn = cm_conn_of(cm_id);
	struct cm_qp *qp = &conn->qp;
	union cm_msg msg __uninitialized;
	struct cm_step step = { .msg = &msg };
	int err;

	err = cm_compose(&msg, CM_MSG_REP, &payload);
	if (err)
		return err;
	if (param->qp_num > CM_QPN_MASK)
		pr_warn_once("ib_cm: QP number %#x is cut to 24 bits\n", param->qp_num);

	cm_conn_find_owner(conn, cm_id->service_id, param->qp_num & CM_QPN_MASK);
	cm_step_begin(conn, &step, CM_CALL_REP, false);
	if (conn->dev)
		cm_msg_fill_rep(&msg, param, conn->dev->guid, conn->dev->ack_delay,
				qp->type == IB_QPT_XRC_TGT);
	err = cm_step_apply(conn, &step);
	if (!err) {
		qp->local_qpn = param->qp_num & CM_QPN_MASK;
		qp->rq_psn = param->starting_psn & CM_PSN_MASK;
		qp->responder_resources = param->responder_resources;
		qp->initiator_depth = param->initiator_depth;
	}
	cm_step_end(conn, &step);
	return err;
}
EXPORT_SYMBOL(ib_send_cm_rep);

static __always_inline int cm_call(struct ib_cm_id *cm_id, enum cm_input input, union cm_msg *msg,
				   bool has_data)
{
	struct cm_step step = { .msg = msg, .has_data = has_data };
	struct cm_conn *conn = cm_conn_of(cm_id);
	int err;

	cm_step_begin(conn, &step, input, false);
	err = cm_step_apply(conn, &step);
	cm_step_end(conn, &step);
	return err;
}

/* Sends a message that has nothing in it but a payload. */
static int cm_send(struct ib_cm_id *cm_id, enum cm_input input, enum cm_msg_type type,
		   const struct cm_payload *payload)
{
	union cm_msg msg __uninitialized;

	return cm_compose(&msg, type, payload) ?:
	       cm_call(cm_id, input, &msg, payload->data && payload->data_len);
}

/**
 * ib_send_cm_rtu - Complete a connection.
 * @cm_id: In REP_RCVD or MRA_REP_SENT.
 * @private_data: Sent with the RTU, or NULL.
 * @private_data_len: At most IB_CM_RTU_PRIVATE_DATA_SIZE.
 *
 * Context: Process context. Does not sleep.
 * Return: 0; or, with nothing changed, -EINVAL or the error of sending.
 */
int ib_send_cm_rtu(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	struct cm_payload payload = { .data = private_data, .data_len = private_data_len };

	return cm_send(cm_id, CM_CALL_RTU, CM_MSG_RTU, &payload);
}
EXPORT_SYMBOL(ib_send_cm_rtu);

int ib_send_cm_mra(struct ib_cm_id *cm_id, u8 service_timeout, const void *private_data,
		   u8 private_data_len)
{
	bool delayed = service_timeout & IB_CM_MRA_FLAG_DELAY;
	struct cm_payload payload = {
		.data = private_data,
		.data_len = private_data_len,
		.code = service_timeout,
	};

	return cm_send(cm_id, delayed ? CM_CALL_MRA_DELAYED : CM_CALL_MRA, CM_MSG_MRA, &payload);
}
EXPORT_SYMBOL(ib_send_cm_mra);

int ib_prepare_cm_mra(struct ib_cm_id *cm_id)
{
	return ib_send_cm_mra(cm_id, IB_CM_MRA_FLAG_DELAY | CM_PREPARED_SERVICE_TIMEOUT, NULL, 0);
}
EXPORT_SYMBOL(ib_prepare_cm_mra);

/**
 * ib_send_cm_rej - Refuse, or give up, a connection that is not yet established.
 * @cm_id: In any state from the REQ to before the RTU.
 * @reason: For the peer.
 * @ari: Additional rejection information, or NULL.
 * @ari_length: At most IB_CM_REJ_ARI_LENGTH.
 * @private_data: Sent with the REJ, or NULL.
 * @private_data_len: At most IB_CM_REJ_PRIVATE_DATA_SIZE.
 *
 * The ID goes to TIMEWAIT if it has sent a REP, and otherwise to IDLE.
 *
 * Context: Process context. Does not sleep.
 * Return: 0; -EINVAL, with nothing changed; or the error of sending, with the
 * state changed all the same.
 */
int ib_send_cm_rej(struct ib_cm_id *cm_id, enum ib_cm_rej_reason reason, void *ari,
		   u8 ari_length, const void *private_data, u8 private_data_len)
{
	struct cm_payload payload = {
		.data = private_data,
		.data_len = private_data_len,
		.info = ari,
		.info_len = ari_length,
		.code = reason,
	};

	return cm_send(cm_id, CM_CALL_REJ, CM_MSG_REJ, &payload);
}
EXPORT_SYMBOL(ib_send_cm_rej);

/**
 * ib_send_cm_dreq - Ask to disconnect. The DREQ is posted before this returns.
 * @cm_id: In ESTABLISHED.
 * @private_data: Sent with the DREQ, or NULL.
 * @private_data_len: At most IB_CM_DREQ_PRIVATE_DATA_SIZE.
 *
 * If the source address has been deleted, the DREQ counts as lost. Unless the
 * address is back in time for the first retry, IB_CM_DREQ_ERROR follows.
 *
 * Context: Process context. Does not sleep.
 * Return: 0; -EINVAL, with nothing changed; or the error of sending, with the
 * ID in TIMEWAIT.
 */
int ib_send_cm_dreq(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	struct cm_payload payload = { .data = private_data, .data_len = private_data_len };

	return cm_send(cm_id, CM_CALL_DREQ, CM_MSG_DREQ, &payload);
}
EXPORT_SYMBOL(ib_send_cm_dreq);

/**
 * ib_send_cm_drep - Agree to disconnect.
 * @cm_id: In DREQ_RCVD.
 * @private_data: Sent with the DREP, or NULL.
 * @private_data_len: At most IB_CM_DREP_PRIVATE_DATA_SIZE.
 *
 * Context: Process context. Does not sleep.
 * Return: As ib_send_cm_dreq().
 */
int ib_send_cm_drep(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	struct cm_payload payload = { .data = private_data, .data_len = private_data_len };

	return cm_send(cm_id, CM_CALL_DREP, CM_MSG_DREP, &payload);
}
EXPORT_SYMBOL(ib_send_cm_drep);

int ib_send_cm_apr(struct ib_cm_id *cm_id, enum ib_cm_apr_status status, void *info,
		   u8 info_length, const void *private_data, u8 private_data_len)
{
	struct cm_payload payload = {
		.data = private_data,
		.data_len = private_data_len,
		.info = info,
		.info_len = info_length,
		.code = status,
	};

	/* By what the peer will read in the field's eight bits. */
	return cm_send(cm_id, (u8)status == IB_CM_APR_SUCCESS ? CM_CALL_APR_ACCEPT :
								CM_CALL_APR_REFUSE,
		       CM_MSG_APR, &payload);
}
EXPORT_SYMBOL(ib_send_cm_apr);

/**
 * ib_send_cm_sidr_rep - Answer a SIDR_REQ. Its repeats get the same answer.
 * @cm_id: In SIDR_REQ_RCVD.
 * @param: The answer.
 *
 * Context: Process context. Does not sleep.
 * Return: 0; or, with nothing changed, -EINVAL or the error of sending.
 */
int ib_send_cm_sidr_rep(struct ib_cm_id *cm_id, struct ib_cm_sidr_rep_param *param)
{
	struct cm_payload payload = {
		.data = param->private_data,
		.data_len = param->private_data_len,
		.info = param->info,
		.info_len = param->info_length,
		.code = param->status,
	};
	union cm_msg msg __uninitialized;
	int err;

	err = cm_compose(&msg, CM_MSG_SIDR_REP, &payload);
	if (err)
		return err;
	cm_msg_fill_sidr_rep(&msg, param);
	return cm_call(cm_id, CM_CALL_SIDR_REP, &msg, true);
}
EXPORT_SYMBOL(ib_send_cm_sidr_rep);

static int cm_notify_established(struct cm_conn *conn)
{
	struct cm_step step = { .event = cm_event_alloc() };
	int err;

	if (!step.event)
		return -ENOMEM;
	cm_step_begin(conn, &step, CM_CALL_COMM_EST, false);
	err = conn->state == CM_ESTABLISHED ? -EISCONN : cm_step_apply(conn, &step);
	cm_step_end(conn, &step);
	cm_event_free(step.event);
	return err;
}

static int cm_notify_migrated(struct cm_conn *conn)
{
	struct cm_step step = {};
	int err;

	cm_step_begin(conn, &step, CM_CALL_PATH_MIG, false);
	if (conn->alt && conn->alt->loaded)
		err = cm_step_apply(conn, &step);
	else
		err = cm_refuse(-EINVAL, "cm_id has no alternate path to migrate to");
	cm_step_end(conn, &step);
	return err;
}

/**
 * ib_cm_notify - Tell the CM of an event on the connection's queue pair.
 * @cm_id: The connection.
 * @event: IB_EVENT_COMM_EST if data came before the RTU, or IB_EVENT_PATH_MIG
 *   if the queue pair has moved to its alternate path.
 *
 * Context: Any context.
 * Return: 0, -EISCONN if already established, -ENOMEM, -ENODEV once the device
 * is being removed, or -EINVAL for another event or state or for no alternate.
 */
int ib_cm_notify(struct ib_cm_id *cm_id, enum ib_event_type event)
{
	struct cm_conn *conn = cm_conn_of(cm_id);

	if (event == IB_EVENT_PATH_MIG)
		return cm_notify_migrated(conn);
	if (event != IB_EVENT_COMM_EST)
		return cm_refuse(-EINVAL, "event is %d, and not COMM_EST or PATH_MIG", event);
	return conn->dev && !READ_ONCE(conn->dev->gone) ? cm_notify_established(conn) : -ENODEV;
}
EXPORT_SYMBOL(ib_cm_notify);

/**
 * ib_cm_init_qp_attr - Get the attributes for the next state of the connection's queue pair.
 * @cm_id: From the REQ to ESTABLISHED; for RTR and RTS an active ID needs the REP.
 * @qp_attr: With qp_state INIT, RTR or RTS. Its addresses borrow the ID's GIDs.
 * @qp_attr_mask: Set to the attributes that were filled in.
 *
 * Context: Does not sleep.
 * Return: 0, or -EINVAL with both left alone.
 */
int ib_cm_init_qp_attr(struct ib_cm_id *cm_id, struct ib_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct cm_conn *conn = cm_conn_of(cm_id);
	unsigned long flags;
	int err;

	spin_lock_irqsave(&conn->lock, flags);
	err = cm_qp_attr(conn, qp_attr, qp_attr_mask);
	if (err)
		err = cm_refuse(err, "cm_id is in %s, which has no attributes for qp_state %d",
				cm_state_names[conn->state], qp_attr->qp_state);
	spin_unlock_irqrestore(&conn->lock, flags);
	return err;
}
EXPORT_SYMBOL(ib_cm_init_qp_attr);

/**
 * ibcm_reject_msg - Name a REJ's reason.
 * @reason: Any value.
 *
 * Context: Any context.
 * Return: A constant string.
 */
const char *__attribute_const__ ibcm_reject_msg(int reason)
{
	return cm_reject_name(reason);
}
EXPORT_SYMBOL(ibcm_reject_msg);

static int cm_start_devices(void)
{
	return cm_devices_init(cm_counter_groups);
}

/* These stop in reverse order: the devices end all connections, then the workqueues drain. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} cm_parts[] = {
	{ cm_stats_init, cm_stats_exit },
	{ cm_peer_init, cm_peer_exit },
	{ cm_timewait_init, cm_timewait_exit },
	{ cm_conn_init, cm_conn_exit },
	{ cm_pending_init, cm_pending_exit },
	{ cm_rx_init, cm_rx_exit },
	{ cm_work_init, cm_work_exit },
	{ cm_netlink_init, cm_netlink_exit },
	{ cm_start_devices, cm_devices_exit },
	{ cm_debugfs_init, cm_debugfs_exit },
};

static void cm_stop_parts(size_t count)
{
	while (count--)
		cm_parts[count].exit();
}

static int __init cm_module_init(void)
{
	size_t part;
	int err;

	cm_failure_init();
	cm_step_init();
	cm_batch_init(cm_deliver_events);
	for (part = 0; part < ARRAY_SIZE(cm_parts); part++) {
		err = cm_parts[part].init();
		if (err) {
			cm_stop_parts(part);
			return err;
		}
	}
	return 0;
}
module_init(cm_module_init);

static void __exit cm_module_exit(void)
{
	cm_stop_parts(ARRAY_SIZE(cm_parts));
}
module_exit(cm_module_exit);

MODULE_DESCRIPTION("InfiniBand CM");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_VERSION(IBCM_VERSION);
