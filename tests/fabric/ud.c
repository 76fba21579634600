// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Unreliable datagrams: to one queue pair, to a multicast group, or along a directed route. */
#include <rdma/ib_pack.h>

#include "managed.h"

/* In a work request, this bit asks for the queue pair's own Q_Key. */
#define OWN_QKEY	BIT(31)

struct membership {
	struct list_head node;
	struct fabric_data_qp *qp;
	union ib_gid gid;
};

struct datagram {
	struct fabric_data_qp *from;
	const struct rdma_ah_attr *ah;
	struct fabric_buffer payload;
	u32 length;
	u32 qkey;
	u16 slid;
};

static bool write_grh(const struct datagram *datagram, struct fabric_wqe *receive)
{
	const struct ib_global_route *route = rdma_ah_read_grh(datagram->ah);
	struct ib_grh grh = {
		.version_tclass_flow = htonl(6 << 28 | route->traffic_class << 20 |
					     route->flow_label),
		.paylen = htons(IB_BTH_BYTES + IB_DETH_BYTES + datagram->length + FABRIC_ICRC_BYTES),
		.next_hdr = 0x1b,
		.hop_limit = route->hop_limit,
		.sgid = route->sgid_attr->gid,
		.dgid = route->dgid,
	};
	struct ib_sge sge = { (uintptr_t)&grh, sizeof(grh) };

	receive->wc.wc_flags = IB_WC_GRH;
	return fabric_copy(datagram->from->sw, &receive->buffer,
			   &(struct fabric_buffer) { &sge, 1 }, sizeof(grh));
}

static bool accepts(struct fabric_data_qp *qp, const struct datagram *datagram)
{
	struct fabric_data_qp *from = datagram->from;

	if (qp->ib.qp_type != from->ib.qp_type || !fabric_qp_receives(qp))
		return false;
	return qp->ib.qp_type == IB_QPT_SMI ||
	       (datagram->qkey == qp->attr.qkey &&
		fabric_pkeys_match(fabric_port_pkey(fabric_qp_port(from), from->attr.pkey_index),
				   fabric_port_pkey(fabric_qp_port(qp), qp->attr.pkey_index)));
}

/* @qp may be NULL. */
static void deliver(struct fabric_data_qp *qp, const struct datagram *datagram)
{
	struct fabric_wqe *receive;
	bool fits = true;

	if (!qp || !accepts(qp, datagram) || list_empty(&qp->receives))
		return;
	receive = list_first_entry(&qp->receives, struct fabric_wqe, node);
	if (rdma_ah_get_ah_flags(datagram->ah) & IB_AH_GRH)
		fits = write_grh(datagram, receive);
	receive->buffer.offset = sizeof(struct ib_grh);
	fits &= fabric_copy(qp->sw, &receive->buffer, &datagram->payload, datagram->length);

	receive->wc.byte_len = sizeof(struct ib_grh) + datagram->length;
	receive->wc.src_qp = datagram->from->ib.qp_num;
	receive->wc.slid = datagram->slid;
	receive->wc.sl = rdma_ah_get_sl(datagram->ah);
	receive->wc.dlid_path_bits = rdma_ah_get_dlid(datagram->ah) &
				     fabric_path_bits(fabric_qp_port(qp));
	receive->wc.pkey_index = qp->attr.pkey_index;
	fabric_qp_complete_receive(qp, receive, fits ? IB_WC_SUCCESS : IB_WC_LOC_LEN_ERR);
}

/* The switch rewrites such a packet, so it travels as a copy. */
static int send_directed(struct datagram datagram)
{
	struct ib_smp smp;
	struct ib_sge sge = { (uintptr_t)&smp, sizeof(smp) };
	struct fabric_buffer copy = { &sge, 1 };
	struct fabric_port *port;

	if (!fabric_copy(datagram.from->sw, &copy, &datagram.payload, sizeof(smp)))
		return IB_WC_LOC_LEN_ERR;
	datagram.payload = copy;
	datagram.slid = be16_to_cpu(IB_LID_PERMISSIVE);
	port = fabric_switch_direct(fabric_qp_port(datagram.from), &smp);
	if (port)
		deliver(fabric_qp_find(port, 0), &datagram);
	return IB_WC_SUCCESS;
}

static void send_to_group(struct fabric_switch *sw, const struct datagram *datagram)
{
	struct membership *member;

	list_for_each_entry(member, &sw->memberships, node)
		if (!memcmp(&member->gid, &datagram->ah->grh.dgid, sizeof(member->gid)) &&
		    fabric_qp_receives(member->qp) &&
		    fabric_switch_replicates(sw, rdma_ah_get_dlid(datagram->ah),
					     fabric_qp_port(member->qp)))
			deliver(member->qp, datagram);
}

int fabric_ud_send(struct fabric_data_qp *qp, struct fabric_wqe *wqe)
{
	const struct rdma_ah_attr *ah = &to_ah(wqe->ud.ah)->attr;
	struct fabric_port *port = fabric_qp_port(qp);
	struct datagram datagram = {
		.from = qp,
		.ah = ah,
		.payload = wqe->buffer,
		.length = wqe->wc.byte_len,
		.qkey = wqe->ud.remote_qkey & OWN_QKEY ? qp->attr.qkey : wqe->ud.remote_qkey,
		.slid = fabric_source_lid(port, ah),
	};
	u32 dlid = rdma_ah_get_dlid(ah);

	if (wqe->wr.opcode != IB_WR_SEND)
		return IB_WC_LOC_QP_OP_ERR;
	if (qp->ib.qp_type == IB_QPT_SMI && dlid == be16_to_cpu(IB_LID_PERMISSIVE))
		return send_directed(datagram);
	if (!fabric_port_is_up(port))
		return IB_WC_SUCCESS;

	port = fabric_switch_route(qp->sw, dlid);
	if (port)
		deliver(fabric_qp_find(port, wqe->ud.remote_qpn), &datagram);
	else if (dlid >= be16_to_cpu(IB_MULTICAST_LID_BASE))
		send_to_group(qp->sw, &datagram);
	return IB_WC_SUCCESS;
}

static struct membership *find_membership(struct fabric_data_qp *qp, const union ib_gid *gid)
{
	struct membership *member;

	lockdep_assert_held(&qp->sw->lock);
	list_for_each_entry(member, &qp->sw->memberships, node)
		if (member->qp == qp && !memcmp(&member->gid, gid, sizeof(*gid)))
			return member;
	return NULL;
}

static int attach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 lid)
{
	struct fabric_data_qp *qp = to_data_qp(ib);
	struct membership *member;
	unsigned long flags;

	spin_lock_irqsave(&qp->sw->lock, flags);
	member = find_membership(qp, gid);
	if (!member) {
		member = kmalloc(sizeof(*member), GFP_ATOMIC);
		if (member) {
			*member = (struct membership) { .qp = qp, .gid = *gid };
			list_add(&member->node, &qp->sw->memberships);
		}
	}
	spin_unlock_irqrestore(&qp->sw->lock, flags);
	return member ? 0 : -ENOMEM;
}

static int detach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 lid)
{
	struct fabric_data_qp *qp = to_data_qp(ib);
	struct membership *member;
	unsigned long flags;

	spin_lock_irqsave(&qp->sw->lock, flags);
	member = find_membership(qp, gid);
	if (member) {
		list_del(&member->node);
		kfree(member);
	}
	spin_unlock_irqrestore(&qp->sw->lock, flags);
	return member ? 0 : -EINVAL;
}

const struct ib_device_ops fabric_multicast_ops = {
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
};
