// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A connection that outlives its ports. Every two-port InfiniBand adapter echoes what it is
 * sent, except the one that "client" names. That one connects from its port 1 to the server's,
 * sends numbered blocks and checks their echoes. All the while it keeps an alternate path loaded
 * between the two other ports, so that the adapters can migrate when a link fails.
 *
 * It builds on Linux 6.1 and later.
 *
 *   insmod cm_failover.ko client=mlx5_0 server=0x0002c90300001001,0x0002c90300001002
 */
#include <linux/module.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm_ext.h>

#define SERVICE_ID	cpu_to_be64(0x1100000000000001ULL)
#define PORTS		2
#define BLOCK_BYTES	4096
#define BLOCK_INTERVAL	(HZ / 50)
#define SA_TIMEOUT_MS	1000

static char *client = "";
module_param(client, charp, 0444);
MODULE_PARM_DESC(client, "The device that connects");
static unsigned long long server[PORTS];
module_param_array(server, ullong, NULL, 0444);
MODULE_PARM_DESC(server, "The GUIDs of the server's ports 1 and 2");
static unsigned int echoed;
module_param(echoed, uint, 0444);
MODULE_PARM_DESC(echoed, "How many blocks have come back intact and in order");

struct block {
	u32 *words;
	struct ib_sge sge;
	struct ib_cqe cqe;
};

struct end {
	struct ib_device *device;
	bool is_client;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	u32 psn;		/* the first that the queue pair expects */
	struct block out, in;
	struct ib_cm_id *listener;

	spinlock_t lock;	/* the next three, against the QP's events and the work items */
	struct ib_cm_id *id;
	u32 port;		/* of the primary path */
	bool stopping;

	struct delayed_work find_path, send_block;
};

static struct ib_client failover_client;
static struct ib_sa_client sa_client;

static void later(struct end *end, struct delayed_work *work, unsigned long delay)
{
	unsigned long flags;

	spin_lock_irqsave(&end->lock, flags);
	if (!end->stopping)
		queue_delayed_work(system_long_wq, work, delay);
	spin_unlock_irqrestore(&end->lock, flags);
}

/* The data. One block is under way at a time, so each end needs one buffer for each direction. */

static int post_receive(struct end *end)
{
	struct ib_recv_wr wr = { .wr_cqe = &end->in.cqe, .sg_list = &end->in.sge, .num_sge = 1 };

	ib_dma_sync_single_for_device(end->device, end->in.sge.addr, BLOCK_BYTES, DMA_BIDIRECTIONAL);
	return ib_post_recv(end->qp, &wr, NULL);
}

/* Sends what is in @out, once there is room for what the peer will send next. */
static void post_block(struct end *end)
{
	struct ib_send_wr wr = {
		.wr_cqe = &end->out.cqe,
		.sg_list = &end->out.sge,
		.num_sge = 1,
		.opcode = IB_WR_SEND,
		.send_flags = IB_SEND_SIGNALED,
	};
	int err;

	ib_dma_sync_single_for_device(end->device, end->out.sge.addr, BLOCK_BYTES,
				      DMA_BIDIRECTIONAL);
	err = post_receive(end) ?: ib_post_send(end->qp, &wr, NULL);
	if (err)
		dev_err(&end->device->dev, "failed to post: %d\n", err);
}

static void send_block(struct work_struct *work)
{
	struct end *end = container_of(work, struct end, send_block.work);
	unsigned int i, words = BLOCK_BYTES / sizeof(u32);

	for (i = 0; i < words; i++)
		end->out.words[i] = echoed * words + i;
	post_block(end);
}

static void sent(struct ib_cq *cq, struct ib_wc *wc)
{
	if (wc->status && wc->status != IB_WC_WR_FLUSH_ERR)
		dev_err(&cq->device->dev, "failed to send: %s\n", ib_wc_status_msg(wc->status));
}

static void received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct end *end = cq->cq_context;

	if (wc->status)
		return;
	ib_dma_sync_single_for_cpu(end->device, end->in.sge.addr, BLOCK_BYTES, DMA_BIDIRECTIONAL);
	if (!end->is_client) {
		memcpy(end->out.words, end->in.words, BLOCK_BYTES);
		post_block(end);
	} else if (wc->byte_len != BLOCK_BYTES || memcmp(end->in.words, end->out.words, BLOCK_BYTES)) {
		dev_err(&end->device->dev, "failed: block %u came back changed\n", echoed);
	} else {
		echoed++;
		later(end, &end->send_block, BLOCK_INTERVAL);
	}
}

/* The paths. */

struct path_query {
	struct sa_path_rec *path;
	struct completion done;
	int status;
};

#ifdef HAVE_SIGNED_PATH_COUNT
static void path_found(int status, struct sa_path_rec *path, int count, void *context)
#else
static void path_found(int status, struct sa_path_rec *path, unsigned int count, void *context)
#endif
{
	struct path_query *query = context;

	query->status = status;
	if (!status)
		*query->path = *path;
	complete(&query->done);
}

/* Asks the subnet administrator for the path from our @port to the server's of that number. */
static int query_path(struct end *end, u32 port, struct sa_path_rec *path)
{
	struct path_query query = { path, COMPLETION_INITIALIZER_ONSTACK(query.done) };
	struct ib_sa_query *handle;
	int err;

	*path = (struct sa_path_rec) {
		.rec_type = SA_PATH_REC_TYPE_IB,
		.pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL),
		.reversible = 1,
		.numb_path = 1,
	};
	err = rdma_query_gid(end->device, port, 0, &path->sgid);
	if (err)
		return err;
	path->dgid.global.subnet_prefix = path->sgid.global.subnet_prefix;
	path->dgid.global.interface_id = cpu_to_be64(server[port - 1]);
	err = ib_sa_path_rec_get(&sa_client, end->device, port, path,
				 IB_SA_PATH_REC_SGID | IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_PKEY |
				 IB_SA_PATH_REC_REVERSIBLE | IB_SA_PATH_REC_NUMB_PATH,
				 SA_TIMEOUT_MS, GFP_KERNEL, path_found, &query, &handle);
	if (err < 0)
		return err;
	wait_for_completion(&query.done);
	return query.status;
}

static int connect(struct end *end, struct sa_path_rec *path)
{
	return ib_send_cm_req(end->id, &(struct ib_cm_req_param) {
		.primary_path = path,
		.service_id = SERVICE_ID,
		.qp_type = IB_QPT_RC,
		.qp_num = end->qp->qp_num,
		.starting_psn = end->psn,
		/* A queue pair migrates when these have been used up. */
		.retry_count = 1,
		.rnr_retry_count = 7,
		.local_cm_response_timeout = 20,
		.remote_cm_response_timeout = 20,
		.max_cm_retries = 15,
	});
}

/* First the path to connect on; from then on an alternate, whenever the client has none. */
static void find_path(struct work_struct *work)
{
	struct end *end = container_of(work, struct end, find_path.work);
	u32 primary = READ_ONCE(end->port);
	struct sa_path_rec path;
	int err;

	if (!primary)
		err = query_path(end, 1, &path) ?: connect(end, &path);
	else
		err = query_path(end, PORTS + 1 - primary, &path) ?:
		      ib_send_cm_lap(end->id, &path, NULL, 0);
	/* A port that has failed has no path until it is back and has been configured. */
	if (err)
		later(end, &end->find_path, HZ);
}

static int move_qp(struct end *end, struct ib_cm_id *id, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask, err;

	err = ib_cm_init_qp_attr(id, &attr, &mask);
	/* A server asks before its REP, when the CM does not know this number yet. */
	attr.rq_psn = end->psn;
	return err ?: ib_modify_qp(end->qp, &attr, mask);
}

/* After a successful APR, the attributes for RTS are the alternate path and IB_MIG_REARM. */
static void rearm(struct end *end, struct ib_cm_id *id)
{
	int err = move_qp(end, id, IB_QPS_RTS);

	if (err)
		dev_err(&end->device->dev, "failed to load the alternate path: %d\n", err);
	else
		dev_info(&end->device->dev, "port %u stands by\n", PORTS + 1 - READ_ONCE(end->port));
}

/* The CM must hear of a migration at once: it sends on the old path until it does. */
static void qp_event(struct ib_event *event, void *context)
{
	struct end *end = context;

	if (event->event != IB_EVENT_PATH_MIG)
		return;
	scoped_guard(spinlock_irqsave, &end->lock) {
		if (end->stopping || ib_cm_notify(end->id, IB_EVENT_PATH_MIG))
			return;
		WRITE_ONCE(end->port, PORTS + 1 - end->port);
		dev_info(&end->device->dev, "migrated to port %u\n", end->port);
	}
	if (end->is_client)
		later(end, &end->find_path, 0);
}

/* The connection. */

static int make_ready(struct end *end, struct ib_cm_id *id)
{
	return move_qp(end, id, IB_QPS_INIT) ?: move_qp(end, id, IB_QPS_RTR) ?:
	       move_qp(end, id, IB_QPS_RTS);
}

/* This server takes one connection in its life. A non-zero result rejects, and destroys @id. */
static int accept(struct end *end, struct ib_cm_id *id, u32 port)
{
	struct ib_cm_rep_param rep = {
		.qp_num = end->qp->qp_num,
		.starting_psn = end->psn,
		.rnr_retry_count = 7,
	};

	scoped_guard(spinlock_irqsave, &end->lock) {
		if (end->id)
			return -EBUSY;
		end->id = id;
		end->port = port;
	}
	if (make_ready(end, id) || post_receive(end) || ib_send_cm_rep(id, &rep))
		ib_send_cm_rej(id, IB_CM_REJ_NO_RESOURCES, NULL, 0, NULL, 0);
	return 0;
}

static void confirm(struct end *end, struct ib_cm_id *id)
{
	if (make_ready(end, id) || ib_send_cm_rtu(id, NULL, 0)) {
		ib_send_cm_rej(id, IB_CM_REJ_NO_RESOURCES, NULL, 0, NULL, 0);
		return;
	}
	WRITE_ONCE(end->port, 1);
	later(end, &end->send_block, 0);
	later(end, &end->find_path, 0);
}

static int cm_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct end *end = id->context;

	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		return accept(end, id, event->param.req_rcvd.port);
	case IB_CM_SIDR_REQ_RECEIVED:
		return -EOPNOTSUPP;
	case IB_CM_REP_RECEIVED:
		confirm(end, id);
		break;
	case IB_CM_LAP_RECEIVED:
		if (!ib_send_cm_apr(id, IB_CM_APR_SUCCESS, NULL, 0, NULL, 0))
			rearm(end, id);
		break;
	case IB_CM_APR_RECEIVED:
		if (event->param.apr_rcvd.ap_status == IB_CM_APR_SUCCESS)
			rearm(end, id);
		else
			later(end, &end->find_path, HZ);
		break;
	case IB_CM_LAP_ERROR:
		later(end, &end->find_path, HZ);
		break;
	case IB_CM_DREQ_RECEIVED:
		ib_send_cm_drep(id, NULL, 0);
		dev_info(&end->device->dev, "disconnected\n");
		break;
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
	case IB_CM_REJ_RECEIVED:
		/* The server may not be listening yet. An ID that is idle again can be reused. */
		if (!READ_ONCE(end->port))
			later(end, &end->find_path, HZ);
		else
			dev_err(&end->device->dev, "failed to stay connected\n");
		break;
	default:
		break;
	}
	return 0;
}

/* Coming and going. */

static int map_block(struct end *end, struct block *block,
		     void (*done)(struct ib_cq *cq, struct ib_wc *wc))
{
	u32 *words = kzalloc(BLOCK_BYTES, GFP_KERNEL);
	u64 address;

	if (!words)
		return -ENOMEM;
	address = ib_dma_map_single(end->device, words, BLOCK_BYTES, DMA_BIDIRECTIONAL);
	if (ib_dma_mapping_error(end->device, address)) {
		kfree(words);
		return -ENOMEM;
	}
	*block = (struct block) { words, { address, BLOCK_BYTES, end->pd->local_dma_lkey }, { done } };
	return 0;
}

static void unmap_block(struct end *end, struct block *block)
{
	if (block->words)
		ib_dma_unmap_single(end->device, block->sge.addr, BLOCK_BYTES, DMA_BIDIRECTIONAL);
	kfree(block->words);
}

static int create_queues(struct end *end)
{
	end->pd = ib_alloc_pd(end->device, 0);
	if (IS_ERR(end->pd))
		return PTR_ERR(end->pd);
	end->cq = ib_alloc_cq_any(end->device, end, 8, IB_POLL_WORKQUEUE);
	if (IS_ERR(end->cq))
		return PTR_ERR(end->cq);
	end->qp = ib_create_qp(end->pd, &(struct ib_qp_init_attr) {
		.event_handler = qp_event,
		.qp_context = end,
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.cap.max_send_wr = 4,
		.cap.max_recv_wr = 4,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.qp_type = IB_QPT_RC,
	});
	return PTR_ERR_OR_ZERO(end->qp) ?: map_block(end, &end->out, sent) ?:
	       map_block(end, &end->in, received);
}

static int start(struct end *end)
{
	struct ib_cm_id *id = ib_create_cm_id(end->device, cm_handler, end);

	if (IS_ERR(id))
		return PTR_ERR(id);
	if (!end->is_client) {
		end->listener = id;
		return ib_cm_listen(id, SERVICE_ID);
	}
	end->id = id;
	later(end, &end->find_path, 0);
	return 0;
}

static void failover_remove(struct ib_device *device, void *data)
{
	struct end *end = data;

	scoped_guard(spinlock_irqsave, &end->lock)
		end->stopping = true;
	cancel_delayed_work_sync(&end->find_path);
	cancel_delayed_work_sync(&end->send_block);
	/* The listener first, so that @id is final. Destroying a connection sends its DREQ. */
	if (end->listener)
		ib_destroy_cm_id(end->listener);
	if (end->id) {
		ib_destroy_cm_id(end->id);
		if (end->port)
			ib_drain_qp(end->qp);
	}
	if (!IS_ERR_OR_NULL(end->qp))
		ib_destroy_qp(end->qp);
	if (!IS_ERR_OR_NULL(end->cq))
		ib_free_cq(end->cq);
	unmap_block(end, &end->out);
	unmap_block(end, &end->in);
	if (!IS_ERR_OR_NULL(end->pd))
		ib_dealloc_pd(end->pd);
	kfree(end);
}

static int failover_add(struct ib_device *device)
{
	struct end *end;
	int err;

	if (device->phys_port_cnt != PORTS || !rdma_protocol_ib(device, 1) ||
	    !(device->attrs.device_cap_flags & IB_DEVICE_AUTO_PATH_MIG))
		return -EOPNOTSUPP;
	end = kzalloc(sizeof(*end), GFP_KERNEL);
	if (!end)
		return -ENOMEM;
	end->device = device;
	end->psn = get_random_u32() & 0xffffff;
	end->is_client = !strcmp(dev_name(&device->dev), client);
	spin_lock_init(&end->lock);
	INIT_DELAYED_WORK(&end->find_path, find_path);
	INIT_DELAYED_WORK(&end->send_block, send_block);
	err = create_queues(end) ?: start(end);
	if (err)
		failover_remove(device, end);
	else
		ib_set_client_data(device, &failover_client, end);
	return err;
}

static struct ib_client failover_client = {
	.name = "cm_failover",
	.add = failover_add,
	.remove = failover_remove,
};

static int __init failover_init(void)
{
	ib_sa_register_client(&sa_client);
	return ib_register_client(&failover_client);
}

static void __exit failover_exit(void)
{
	ib_unregister_client(&failover_client);
	ib_sa_unregister_client(&sa_client);
}

module_init(failover_init);
module_exit(failover_exit);
MODULE_DESCRIPTION("Example consumer of ib_cm, with automatic path migration");
MODULE_LICENSE("Dual BSD/GPL");
