// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One exchange through rdma_cm with native InfiniBand addresses, made while this module loads:
 * connect or resolve a datagram service, send a message, and disconnect. librdmacm's programs
 * cannot do it, because the fabric has no provider for libibverbs.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <rdma/ib.h>
#include <rdma/ib_cm.h>
#include <rdma/rdma_cm.h>

#define SERVICE_PORT	7471
#define RESOLVE_MS	5000
/* Longer than all the retries of a DREQ. */
#define PATIENCE	(150 * HZ)

static char *from = "", *to = "";
static ushort from_pkey = IB_DEFAULT_PKEY_FULL, to_pkey = IB_DEFAULT_PKEY_FULL;
static unsigned int path_bits, answer_after_ms;
static bool sidr, refuse;
module_param(from, charp, 0);
MODULE_PARM_DESC(from, "The client's GID");
module_param(to, charp, 0);
MODULE_PARM_DESC(to, "The server's GID");
module_param(from_pkey, ushort, 0);
module_param(to_pkey, ushort, 0);
module_param(path_bits, uint, 0);
MODULE_PARM_DESC(path_bits, "Added to both LIDs of the path");
module_param(answer_after_ms, uint, 0);
module_param(sidr, bool, 0);
MODULE_PARM_DESC(sidr, "Use a datagram service");
module_param(refuse, bool, 0);
MODULE_PARM_DESC(refuse, "The server refuses, and the client must hear of it");

struct message {
	struct ib_grh grh;	/* only a datagram's receiver has it */
	u8 payload[1000];
};

static struct end {
	struct rdma_cm_id *id;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct message *message;
	unsigned long events;	/* BIT(enum rdma_cm_event_type) */
	int status;		/* of the latest */
	struct ib_cqe cqe;
	struct ib_wc wc;
	bool completed;
} listener, client, server;

static struct rdma_ud_param service;
static DECLARE_WAIT_QUEUE_HEAD(progress);

/* The stock CM offers a repeated SIDR_REQ as a new one. A non-zero result destroys @id. */
static int answer_repeat(struct rdma_cm_id *id)
{
	if (sidr && server.id->qp)
		rdma_accept(id, &(struct rdma_conn_param) { .qp_num = server.id->qp->qp_num });
	return -EBUSY;
}

static int handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct end *end = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		if (cmpxchg(&server.id, NULL, id))
			return answer_repeat(id);
		end = &server;
		id->context = end;
	}
	if (event->event == RDMA_CM_EVENT_ESTABLISHED && sidr)
		service = event->param.ud;
	end->status = event->status;
	/* Whoever sees the event must see what came with it. */
	smp_mb__before_atomic();
	set_bit(event->event, &end->events);
	wake_up(&progress);
	return 0;
}

static int expect(struct end *end, enum rdma_cm_event_type event)
{
	if (wait_event_timeout(progress, test_bit_acquire(event, &end->events), PATIENCE))
		return 0;
	pr_err("the %s got no \"%s\", but events %#lx and status %d\n",
	       end == &client ? "client" : "server", rdma_event_msg(event), end->events,
	       end->status);
	return -ETIMEDOUT;
}

static void completed(struct ib_cq *cq, struct ib_wc *wc)
{
	struct end *end = container_of(wc->wr_cqe, struct end, cqe);

	end->wc = *wc;
	/* Pairs with expect_completion(). */
	smp_store_release(&end->completed, true);
	wake_up(&progress);
}

static int expect_completion(struct end *end)
{
	/* Pairs with completed(). */
	if (!wait_event_timeout(progress, smp_load_acquire(&end->completed), PATIENCE))
		return -ETIMEDOUT;
	if (end->wc.status)
		pr_err("completion: %s\n", ib_wc_status_msg(end->wc.status));
	return end->wc.status ? -EIO : 0;
}

static int create_id(struct end *end)
{
	end->id = rdma_create_id(&init_net, handler, end, sidr ? RDMA_PS_UDP : RDMA_PS_TCP,
				 sidr ? IB_QPT_UD : IB_QPT_RC);
	return PTR_ERR_OR_ZERO(end->id);
}

static int create_qp(struct end *end)
{
	end->cqe.done = completed;
	end->message = kzalloc(sizeof(*end->message), GFP_KERNEL);
	end->pd = ib_alloc_pd(end->id->device, 0);
	end->cq = ib_alloc_cq_any(end->id->device, NULL, 2, IB_POLL_WORKQUEUE);
	if (!end->message || IS_ERR(end->pd) || IS_ERR(end->cq))
		return -ENOMEM;
	return rdma_create_qp(end->id, end->pd, &(struct ib_qp_init_attr) {
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = end->id->qp_type,
	});
}

static void destroy(struct end *end)
{
	if (IS_ERR_OR_NULL(end->id))
		return;
	if (end->id->qp)
		rdma_destroy_qp(end->id);
	if (!IS_ERR_OR_NULL(end->cq))
		ib_free_cq(end->cq);
	if (!IS_ERR_OR_NULL(end->pd))
		ib_dealloc_pd(end->pd);
	rdma_destroy_id(end->id);
	kfree(end->message);
}

static int parse_address(struct sockaddr_ib *address, const char *gid, u16 pkey, u16 port)
{
	*address = (struct sockaddr_ib) {
		.sib_family = AF_IB,
		.sib_pkey = cpu_to_be16(pkey),
		.sib_sid = cpu_to_be64((sidr ? RDMA_IB_IP_PS_UDP : RDMA_IB_IP_PS_TCP) | port),
		.sib_sid_mask = cpu_to_be64(U64_MAX),
	};
	return in6_pton(gid, -1, address->sib_addr.sib_raw, -1, NULL) ? 0 : -EINVAL;
}

static int listen(void)
{
	struct sockaddr_ib address;

	return parse_address(&address, to, to_pkey, SERVICE_PORT) ?: create_id(&listener) ?:
	       rdma_bind_addr(listener.id, (struct sockaddr *)&address) ?:
	       rdma_listen(listener.id, 1);
}

static int resolve(void)
{
	struct sockaddr_ib source, target;

	return parse_address(&source, from, from_pkey, 0) ?:
	       parse_address(&target, to, from_pkey, SERVICE_PORT) ?: create_id(&client) ?:
	       rdma_resolve_addr(client.id, (struct sockaddr *)&source, (struct sockaddr *)&target,
				 RESOLVE_MS) ?:
	       expect(&client, RDMA_CM_EVENT_ADDR_RESOLVED) ?:
	       rdma_resolve_route(client.id, RESOLVE_MS) ?:
	       expect(&client, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static int request(void)
{
	struct sa_path_rec *path = client.id->route.path_rec;

	/* rdma_cm takes the first path that the subnet administrator offers: that of base LIDs. */
	sa_path_set_slid(path, be32_to_cpu(sa_path_get_slid(path)) + path_bits);
	sa_path_set_dlid(path, be32_to_cpu(sa_path_get_dlid(path)) + path_bits);
	return create_qp(&client) ?: rdma_connect(client.id, &(struct rdma_conn_param) {}) ?:
	       expect(&server, RDMA_CM_EVENT_CONNECT_REQUEST);
}

/* The fabric's devices take kernel addresses. */
static int post_receive(void)
{
	struct ib_sge sge = {
		.addr = (uintptr_t)(sidr ? (void *)server.message : server.message->payload),
		.length = sidr ? sizeof(*server.message) : sizeof(server.message->payload),
		.lkey = server.pd->local_dma_lkey,
	};
	struct ib_recv_wr wr = { .wr_cqe = &server.cqe, .sg_list = &sge, .num_sge = 1 };

	return ib_post_recv(server.id->qp, &wr, NULL);
}

static int accept(void)
{
	int err;

	rdma_lock_handler(server.id);
	err = create_qp(&server) ?: post_receive() ?:
	      rdma_accept(server.id, &(struct rdma_conn_param) {});
	rdma_unlock_handler(server.id);
	return err ?: expect(&client, RDMA_CM_EVENT_ESTABLISHED) ?:
	       sidr ? 0 : expect(&server, RDMA_CM_EVENT_ESTABLISHED);
}

static int be_refused(void)
{
	return rdma_reject(server.id, NULL, 0, IB_CM_REJ_CONSUMER_DEFINED) ?:
	       expect(&client, sidr ? RDMA_CM_EVENT_UNREACHABLE : RDMA_CM_EVENT_REJECTED) ?:
	       client.status == (sidr ? IB_SIDR_REJECT : IB_CM_REJ_CONSUMER_DEFINED) ? 0 : -EPROTO;
}

static int transfer(void)
{
	u8 *payload = client.message->payload;
	struct ib_sge sge = {
		(uintptr_t)payload, sizeof(client.message->payload), client.pd->local_dma_lkey,
	};
	struct ib_ud_wr send = {
		.wr = {
			.wr_cqe = &client.cqe, .sg_list = &sge, .num_sge = 1,
			.opcode = IB_WR_SEND, .send_flags = IB_SEND_SIGNALED,
		},
		.ah = sidr ? rdma_create_ah(client.pd, &service.ah_attr, 0) : NULL,
		.remote_qpn = service.qp_num,
		.remote_qkey = service.qkey,
	};
	int err;

	if (IS_ERR(send.ah))
		return PTR_ERR(send.ah);
	get_random_bytes(payload, sge.length);
	err = ib_post_send(client.id->qp, &send.wr, NULL) ?: expect_completion(&client) ?:
	      expect_completion(&server);
	if (send.ah)
		rdma_destroy_ah(send.ah, 0);
	return err ?: memcmp(server.message->payload, payload, sge.length) ? -EBADMSG : 0;
}

static int disconnect(void)
{
	return rdma_disconnect(client.id) ?: expect(&server, RDMA_CM_EVENT_DISCONNECTED) ?:
	       rdma_disconnect(server.id) ?: expect(&client, RDMA_CM_EVENT_DISCONNECTED);
}

static int answer(void)
{
	msleep(answer_after_ms);
	if (refuse)
		return be_refused();
	return accept() ?: transfer() ?: sidr ? 0 : disconnect();
}

static int __init af_ib_init(void)
{
	int err = listen() ?: resolve() ?: request() ?: answer();

	destroy(&listener);
	destroy(&client);
	destroy(&server);
	return err;
}
module_init(af_ib_init);

static void __exit af_ib_exit(void)
{
}
module_exit(af_ib_exit);

MODULE_DESCRIPTION("A test of rdma_cm with AF_IB addresses");
MODULE_LICENSE("Dual BSD/GPL");
