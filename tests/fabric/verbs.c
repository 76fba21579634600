// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs that the MAD layer uses: completion queues, the GSI queue pair, address handles. */
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <rdma/ib_cache.h>

#include "verbs.h"

struct fabric_pd {
	struct ib_pd ib;
};

#define to_qp(qp) container_of(qp, struct fabric_qp, ib)

static int pd_noop(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static void note_ah_context(struct fabric *fabric)
{
	if (fabric_in_atomic())
		fabric_inc(fabric, FABRIC_AH_ATOMIC);
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	struct fabric *fabric = to_fabric_device(ah->device)->fabric;
	bool sleepable = init->flags & RDMA_CREATE_AH_SLEEPABLE;
	unsigned int delay_us;
	int err = fabric_decide_ah(fabric, &delay_us);

	note_ah_context(fabric);
	if (delay_us && sleepable)
		fsleep(delay_us);
	else if (delay_us)
		udelay(delay_us);

	/* The core holds the GID attribute for as long as the handle lives. */
	to_ah(ah)->attr = *init->ah_attr;
	if (!err && fabric->config.driver)
		err = fabric_driver_create_ah(to_fabric_device(ah->device), &to_ah(ah)->attr,
					      sleepable);
	if (err) {
		fabric_inc(fabric, FABRIC_AH_ERRORS);
		return err;
	}
	fabric_inc(fabric, FABRIC_AH_MADE);
	fabric_inc(fabric, FABRIC_AH_LIVE);
	return 0;
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
	struct fabric *fabric = to_fabric_device(ah->device)->fabric;

	WARN(atomic_read(&to_ah(ah)->withheld), "address handle destroyed before its send completed");
	note_ah_context(fabric);
	if (fabric->config.driver)
		atomic_dec(&to_fabric_device(ah->device)->ah_count);
	atomic_long_dec(&fabric->counters[FABRIC_AH_LIVE]);
	return 0;
}

static int query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
	*attr = to_ah(ah)->attr;
	attr->grh.sgid_attr = NULL;
	return 0;
}

static void cq_interrupt(struct irq_work *work)
{
	struct ib_cq *cq = &container_of(work, struct fabric_cq, interrupt)->ib;

	cq->comp_handler(cq, cq->cq_context);
}

static int create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr, void *user)
{
	cq->cqe = attr->cqe;
	init_irq_work(&to_cq(cq)->interrupt, cq_interrupt);
	spin_lock_init(&to_cq(cq)->lock);
	return kfifo_alloc(&to_cq(cq)->entries, attr->cqe, GFP_KERNEL);
}

static int destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	irq_work_sync(&to_cq(cq)->interrupt);
	kfifo_free(&to_cq(cq)->entries);
	return 0;
}

static int poll_cq(struct ib_cq *cq, int count, struct ib_wc *wc)
{
	return kfifo_out_spinlocked(&to_cq(cq)->entries, wc, count, &to_cq(cq)->lock);
}

static int req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags notify)
{
	struct fabric_cq *cq = to_cq(ib);
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&cq->lock, flags);
	cq->armed = true;
	missed = !kfifo_is_empty(&cq->entries);
	spin_unlock_irqrestore(&cq->lock, flags);
	return missed && (notify & IB_CQ_REPORT_MISSED_EVENTS);
}

static void complete_send(struct fabric_qp *qp, const struct send_completion *send)
{
	struct ib_wc wc = {
		.wr_cqe = send->cqe,
		.status = send->status,
		.opcode = IB_WC_SEND,
		.qp = &qp->ib,
	};

	fabric_complete(qp->ib.send_cq, &wc);
}

static void attach(struct fabric_port *port, struct fabric_qp *qp)
{
	spin_lock_irq(&port->lock);
	port->qp = qp;
	spin_unlock_irq(&port->lock);
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct fabric_qp *qp = to_qp(ib);

	attach(qp->port, NULL);
	/* The MAD layer does not wait for its own receive handler, which posts to the QP. */
	flush_work(&ib->recv_cq->work);
	kfifo_free(&qp->buffers);
	kfifo_free(&qp->withheld);
	return 0;
}

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct fabric_qp *qp = to_qp(ib);
	unsigned int ring_size;

	if (init->qp_type != IB_QPT_GSI)
		return -EOPNOTSUPP;

	qp->port = to_fabric_port(ib->device, init->port_num);
	if (kfifo_alloc(&qp->buffers, init->cap.max_recv_wr, GFP_KERNEL) ||
	    kfifo_alloc(&qp->withheld, init->cap.max_send_wr, GFP_KERNEL)) {
		kfifo_free(&qp->buffers);
		return -ENOMEM;
	}
	ring_size = min_not_zero(qp->port->fabric->config.ring_size, init->cap.max_recv_wr);
	qp->reserve = init->cap.max_recv_wr - ring_size;
	ib->qp_num = 1;
	attach(qp->port, qp);
	return 0;
}

static int modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	return 0;
}

/* The MAD layer posts one request at a time, here and in post_send(). */
static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct receive_buffer buffer = { wr->wr_cqe, fabric_dma_to_ptr(wr->sg_list->addr) };
	struct fabric_qp *qp = to_qp(ib);

	*bad = wr;
	return kfifo_in_spinlocked(&qp->buffers, &buffer, 1, &qp->port->lock) ? 0 : -ENOMEM;
}

static void address_packet(struct fabric_port *port, const struct rdma_ah_attr *ah,
			   struct fabric_packet *packet)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(ah);
	struct fabric *fabric = port->fabric;

	packet->src = fabric_host_addr(fabric, port->host);
	packet->sl = rdma_ah_get_sl(ah);
	packet->grh = rdma_ah_get_ah_flags(ah) & IB_AH_GRH;
	packet->src.gid = packet->grh ? grh->sgid_attr->gid : (union ib_gid) {};
	if (packet->grh) {
		packet->dst.gid = grh->dgid;
		packet->flow_label = grh->flow_label;
		packet->traffic_class = grh->traffic_class;
		packet->hop_limit = grh->hop_limit;
	}

	if (fabric_is_roce(fabric)) {
		ether_addr_copy(packet->dst.mac, ah->roce.dmac);
		packet->roce_v1 = grh->sgid_attr->gid_type == IB_GID_TYPE_ROCE;
		if (!rcu_access_pointer(grh->sgid_attr->ndev))
			fabric_inc(fabric, FABRIC_STALE_SOURCE);
	} else {
		packet->src.lid |= rdma_ah_get_path_bits(ah) & fabric_path_bits(port);
		packet->dst.lid = rdma_ah_get_dlid(ah);
	}
}

static int build_packet(struct fabric_port *port, const struct ib_ud_wr *wr,
			struct fabric_packet *packet)
{
	const struct rdma_ah_attr *ah = &to_ah(wr->ah)->attr;
	const struct ib_sge *sge = wr->wr.sg_list;
	int i;

	memset(packet, 0, offsetof(struct fabric_packet, mad));
	packet->pkey = fabric_port_pkey(port, wr->pkey_index);
	if (WARN_ON(wr->pkey_index >= port->fabric->pkeys ||
		    rdma_ah_get_port_num(ah) != port->num ||
		    wr->ah->device != port->qp->ib.device))
		return -EINVAL;

	address_packet(port, ah, packet);
	packet->src_qp = 1;
	packet->dst_qp = wr->remote_qpn;
	for (i = 0; i < wr->wr.num_sge; i++, sge++) {
		if (WARN_ON(packet->len + sge->length > sizeof(packet->mad)))
			return -EINVAL;
		memcpy((u8 *)&packet->mad + packet->len, fabric_dma_to_ptr(sge->addr),
		       sge->length);
		packet->len += sge->length;
	}
	return 0;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	struct send_completion send = { wr->wr_cqe, to_ah(ud_wr(wr)->ah) };
	struct fabric_qp *qp = to_qp(ib);
	struct fabric *fabric = qp->port->fabric;
	struct fabric_packet packet;
	struct fabric_fate fate;
	unsigned long flags;
	int err;

	*bad = wr;
	err = build_packet(qp->port, ud_wr(wr), &packet);
	if (err)
		return err;

	if (!fabric_port_is_up(qp->port) ||
	    (fabric->config.driver &&
	     !fabric_driver_send(qp->port, &send.ah->attr, ud_wr(wr)->pkey_index, &packet))) {
		fabric_inc(fabric, FABRIC_REFUSED);
		spin_lock_irqsave(&qp->port->lock, flags);
		complete_send(qp, &send);
		spin_unlock_irqrestore(&qp->port->lock, flags);
		return 0;
	}

	fabric_decide(fabric, &packet, true, &fate);
	fabric_inc(fabric, fate.post_error ? FABRIC_POST_ERRORS : FABRIC_SENT);
	if (fate.post_error)
		return fate.post_error;
	send.status = fate.status;
	if (fate.status)
		fabric_inc(fabric, FABRIC_COMPLETION_ERRORS);
	else
		fabric_transmit(fabric, &packet, &fate);

	spin_lock_irqsave(&qp->port->lock, flags);
	if (fate.withhold && !qp->port->leaving && kfifo_put(&qp->withheld, send)) {
		atomic_inc(&send.ah->withheld);
		fabric_inc(fabric, FABRIC_WITHHELD);
	} else {
		complete_send(qp, &send);
	}
	spin_unlock_irqrestore(&qp->port->lock, flags);
	return 0;
}

void fabric_port_release(struct fabric_port *port)
{
	struct send_completion send;
	unsigned long flags;

	spin_lock_irqsave(&port->lock, flags);
	while (port->qp && kfifo_get(&port->qp->withheld, &send)) {
		atomic_dec(&send.ah->withheld);
		atomic_long_dec(&port->fabric->counters[FABRIC_WITHHELD]);
		complete_send(port->qp, &send);
	}
	spin_unlock_irqrestore(&port->lock, flags);
}

static unsigned int find_pkey(const struct fabric_port *port, u16 pkey)
{
	unsigned int index;

	for (index = 0; index < FABRIC_PKEYS; index++)
		if (!((fabric_port_pkey(port, index) ^ pkey) & 0x7fff))
			break;
	/* Only a managed fabric keeps two limited members apart. */
	if (port->fabric->sw && !fabric_pkeys_match(fabric_port_pkey(port, index), pkey))
		return FABRIC_PKEYS;
	return index < port->fabric->pkeys ? index : FABRIC_PKEYS;
}

static enum fabric_counter receive(struct fabric_port *port, const struct fabric_packet *packet)
{
	struct fabric *fabric = port->fabric;
	struct receive_buffer buffer;
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.byte_len = packet->len + (packet->header_uncounted ? 0 : sizeof(struct ib_grh)),
		.src_qp = packet->src_qp,
		.slid = (u16)packet->src.lid,
		.wc_flags = packet->grh ? IB_WC_GRH : 0,
		.pkey_index = find_pkey(port, packet->pkey),
		.sl = packet->sl,
		.dlid_path_bits = packet->dst.lid & fabric_path_bits(port),
		.port_num = port->num,
	};

	if (fabric_is_roce(fabric)) {
		wc.wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE;
		wc.network_hdr_type = fabric_network_type(fabric, packet);
	}

	if (!port->qp || packet->dst_qp != 1 || wc.pkey_index == FABRIC_PKEYS)
		return FABRIC_REFUSED;
	if (kfifo_len(&port->qp->buffers) <= port->qp->reserve ||
	    !kfifo_get(&port->qp->buffers, &buffer))
		return FABRIC_OVERRUNS;

	fabric_network_header(fabric, packet, buffer.data);
	memcpy(buffer.data + sizeof(struct ib_grh), &packet->mad, packet->len);
	if (fabric->config.driver)
		fabric_driver_receive(port, packet, &wc, buffer.data);
	wc.wr_cqe = buffer.cqe;
	wc.qp = &port->qp->ib;
	fabric_complete(port->qp->ib.recv_cq, &wc);
	return FABRIC_RECEIVED;
}

void fabric_port_receive(struct fabric_port *port, const struct fabric_packet *packet)
{
	unsigned long flags;

	spin_lock_irqsave(&port->lock, flags);
	fabric_inc(port->fabric, receive(port, packet));
	spin_unlock_irqrestore(&port->lock, flags);
}

/* The core gives a device no kernel clients unless it has the memory region verbs. */
static struct ib_mr *no_mr(void)
{
	return ERR_PTR(-EOPNOTSUPP);
}

/* Sending from user space needs the one, and matching a response to its request the other. */
const struct ib_device_ops fabric_managed_ah_ops = {
	.create_user_ah = create_ah,
	.query_ah = query_ah,
};

/* The casts are for arguments that are unused here and differ between kernels. */
const struct ib_device_ops fabric_verbs = {
	.alloc_pd = pd_noop,
	.dealloc_pd = pd_noop,
	.create_ah = create_ah,
	.destroy_ah = destroy_ah,
	.create_cq = (void *)create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.destroy_qp = destroy_qp,
	.post_recv = post_recv,
	.post_send = post_send,
	.get_dma_mr = (void *)no_mr,
	.reg_user_mr = (void *)no_mr,
	.dereg_mr = (void *)no_mr,

	INIT_RDMA_OBJ_SIZE(ib_pd, fabric_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_ah, fabric_ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, fabric_cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, fabric_qp, ib),
};
