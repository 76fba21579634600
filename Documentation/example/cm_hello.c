// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A small consumer. On port 1 of every RoCE device it connects two RC queue
 * pairs to each other, exchanges greetings as private data, and disconnects.
 */
#include <linux/module.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm_ext.h>

#define SERVICE_ID	cpu_to_be64(0x1000000000000001ULL)
#define PORT		1

struct hello {
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *client_qp, *server_qp;
	struct ib_cm_id *listener, *client, *server;
};

static struct ib_client hello_client;

/* The CM knows every attribute that the queue pair needs on its way to RTS. */
static int make_ready(struct ib_cm_id *id, struct ib_qp *qp)
{
	struct ib_qp_attr attr;
	int state, mask, err = 0;

	for (state = IB_QPS_INIT; state <= IB_QPS_RTS && !err; state++) {
		attr.qp_state = state;
		err = ib_cm_init_qp_attr(id, &attr, &mask) ?: ib_modify_qp(qp, &attr, mask);
	}
	return err;
}

/* @id is new, and becomes ours if this returns 0. Anything else destroys it. */
static int accept(struct hello *hello, struct ib_cm_id *id)
{
	static const char greeting[] = "hello, client";
	struct ib_cm_rep_param rep = {
		.qp_num = hello->server_qp->qp_num,
		.private_data = greeting,
		.private_data_len = sizeof(greeting),
	};
	int err;

	/* Requests run concurrently. -ENOMEM drops one, and its sender tries again. */
	if (cmpxchg(&hello->server, NULL, id))
		return -ENOMEM;
	err = make_ready(id, hello->server_qp) ?: ib_send_cm_rep(id, &rep);
	if (err)
		WRITE_ONCE(hello->server, NULL);
	return err;
}

/* Private data comes without a length, and the peer may not have ended it. */
static void show(struct ib_cm_id *id, const char *who, const struct ib_cm_event *event)
{
	dev_info(&id->device->dev, "the %s says \"%.32s\"\n", who, (char *)event->private_data);
}

static int server_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		show(id, "client", event);
		return accept(id->context, id);
	case IB_CM_RTU_RECEIVED:
		ib_send_cm_dreq(id, NULL, 0);
		break;
	case IB_CM_DREP_RECEIVED:
		dev_info(&id->device->dev, "disconnected\n");
		break;
	case IB_CM_SIDR_REQ_RECEIVED:
		return -EOPNOTSUPP;
	default:
		break;
	}
	return 0;
}

static int client_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct hello *hello = id->context;

	switch (event->event) {
	case IB_CM_REP_RECEIVED:
		show(id, "server", event);
		if (make_ready(id, hello->client_qp) || ib_send_cm_rtu(id, NULL, 0))
			ib_send_cm_rej(id, IB_CM_REJ_NO_RESOURCES, NULL, 0, NULL, 0);
		break;
	case IB_CM_DREQ_RECEIVED:
		ib_send_cm_drep(id, NULL, 0);
		break;
	case IB_CM_REJ_RECEIVED:
		dev_err(&id->device->dev, "rejected: %s\n",
			ibcm_reject_msg(event->param.rej_rcvd.reason));
		break;
	case IB_CM_REQ_ERROR:
		dev_err(&id->device->dev, "no answer\n");
		break;
	default:
		break;
	}
	return 0;
}

static bool is_ipv4(const struct ib_gid_attr *gid)
{
	return gid->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP &&
	       ipv6_addr_v4mapped((const struct in6_addr *)&gid->gid);
}

static const struct ib_gid_attr *get_ipv4_gid(struct ib_device *device)
{
	int index;

	for (index = 0; index < device->port_data[PORT].immutable.gid_tbl_len; index++) {
		const struct ib_gid_attr *gid = rdma_get_gid_attr(device, PORT, index);

		if (IS_ERR(gid))
			continue;
		if (is_ipv4(gid))
			return gid;
		rdma_put_gid_attr(gid);
	}
	return NULL;
}

/* A path to another host would come from the subnet administrator, or from IP routing. */
static int connect_to_self(struct hello *hello, const struct ib_gid_attr *gid)
{
	static const char greeting[] = "hello, server";
	struct sa_path_rec path = {
		.rec_type = SA_PATH_REC_TYPE_ROCE_V2,
		.sgid = gid->gid,
		.dgid = gid->gid,
		.pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL),
		.mtu = IB_MTU_1024,
		.hop_limit = 64,
		.packet_life_time = 16,
		.roce.route_resolved = true,
	};
	struct ib_cm_req_param req = {
		.primary_path = &path,
		.ppath_sgid_attr = gid,
		.service_id = SERVICE_ID,
		.qp_type = IB_QPT_RC,
		.qp_num = hello->client_qp->qp_num,
		.private_data = greeting,
		.private_data_len = sizeof(greeting),
		.local_cm_response_timeout = 20,
		.remote_cm_response_timeout = 20,
		.max_cm_retries = 15,
	};

	return rdma_read_gid_l2_fields(gid, NULL, path.roce.dmac) ?:
	       ib_send_cm_req(hello->client, &req);
}

static struct ib_qp *create_qp(struct hello *hello)
{
	return ib_create_qp(hello->pd, &(struct ib_qp_init_attr){
		.send_cq = hello->cq,
		.recv_cq = hello->cq,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1 },
		.qp_type = IB_QPT_RC,
	});
}

/* Stores a new object in @field, or evaluates to its error. */
#define KEEP(field, object) ({			\
	typeof(field) __new = (object);		\
						\
	field = IS_ERR(__new) ? NULL : __new;	\
	PTR_ERR_OR_ZERO(__new);			\
})

static int start(struct hello *hello, const struct ib_gid_attr *gid)
{
	struct ib_device *device = gid->device;

	return KEEP(hello->pd, ib_alloc_pd(device, 0)) ?:
	       KEEP(hello->cq, ib_alloc_cq_any(device, NULL, 4, IB_POLL_DIRECT)) ?:
	       KEEP(hello->server_qp, create_qp(hello)) ?:
	       KEEP(hello->client_qp, create_qp(hello)) ?:
	       KEEP(hello->listener, ib_create_cm_id(device, server_handler, hello)) ?:
	       KEEP(hello->client, ib_create_cm_id(device, client_handler, hello)) ?:
	       ib_cm_listen(hello->listener, SERVICE_ID) ?:
	       ib_cm_set_backlog(hello->listener, 1) ?:
	       connect_to_self(hello, gid);
}

static void hello_remove(struct ib_device *device, void *data)
{
	struct hello *hello = data;

	/* Destroy waits for handlers: the listener first, so that @server is final. */
	if (hello->listener)
		ib_destroy_cm_id(hello->listener);
	if (hello->server)
		ib_destroy_cm_id(hello->server);
	if (hello->client)
		ib_destroy_cm_id(hello->client);
	if (hello->client_qp)
		ib_destroy_qp(hello->client_qp);
	if (hello->server_qp)
		ib_destroy_qp(hello->server_qp);
	if (hello->cq)
		ib_free_cq(hello->cq);
	if (hello->pd)
		ib_dealloc_pd(hello->pd);
	kfree(hello);
}

static int hello_add(struct ib_device *device)
{
	const struct ib_gid_attr *gid = get_ipv4_gid(device);
	struct hello *hello;
	int err;

	if (!gid)
		return -EOPNOTSUPP;
	hello = kzalloc(sizeof(*hello), GFP_KERNEL);
	err = hello ? start(hello, gid) : -ENOMEM;
	rdma_put_gid_attr(gid);
	if (!err)
		ib_set_client_data(device, &hello_client, hello);
	else if (hello)
		hello_remove(device, hello);
	return err;
}

static struct ib_client hello_client = {
	.name = "cm_hello",
	.add = hello_add,
	.remove = hello_remove,
};

static int __init hello_init(void)
{
	return ib_register_client(&hello_client);
}

static void __exit hello_exit(void)
{
	ib_unregister_client(&hello_client);
}

module_init(hello_init);
module_exit(hello_exit);
MODULE_DESCRIPTION("Example consumer of ib_cm");
MODULE_LICENSE("Dual BSD/GPL");
