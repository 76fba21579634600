// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The queue pairs of a managed fabric: their states and their queues. QP 1 is passed on. */
#include "managed.h"

#define QP_NUMBERS	XA_LIMIT(16, IB_MULTICAST_QPN - 1)

/* The core allocates the same size for every queue pair of a device. */
static_assert(sizeof(struct fabric_data_qp) >= sizeof(struct fabric_qp));

struct fabric_data_qp *fabric_qp_find(struct fabric_port *port, u32 qpn)
{
	struct fabric_switch *sw = port->fabric->sw;
	struct fabric_data_qp *qp = qpn ? xa_load(&sw->qps, qpn) : sw->qp0[port->host];

	lockdep_assert_held(&sw->lock);
	return qp && fabric_qp_receives(qp) && fabric_qp_port(qp) == port ? qp : NULL;
}

static void free_wqe(struct fabric_wqe *wqe)
{
	list_del(&wqe->node);
	kfree(wqe);
}

static void complete_wqe(struct fabric_data_qp *qp, struct ib_cq *cq, struct fabric_wqe *wqe,
			 enum ib_wc_status status)
{
	lockdep_assert_held(&qp->sw->lock);
	wqe->wc.qp = &qp->ib;
	wqe->wc.status = status;
	wqe->wc.port_num = qp->attr.port_num;
	fabric_complete(cq, &wqe->wc);
	free_wqe(wqe);
}

void fabric_qp_complete_receive(struct fabric_data_qp *qp, struct fabric_wqe *wqe,
				enum ib_wc_status status)
{
	complete_wqe(qp, qp->ib.recv_cq, wqe, status);
}

static void flush_queues(struct fabric_data_qp *qp)
{
	struct fabric_wqe *wqe, *next;

	list_for_each_entry_safe(wqe, next, &qp->sends, node)
		complete_wqe(qp, qp->ib.send_cq, wqe, IB_WC_WR_FLUSH_ERR);
	list_for_each_entry_safe(wqe, next, &qp->receives, node)
		complete_wqe(qp, qp->ib.recv_cq, wqe, IB_WC_WR_FLUSH_ERR);
}

static void run_sends(struct fabric_data_qp *qp)
{
	while (qp->attr.qp_state == IB_QPS_RTS && !list_empty(&qp->sends)) {
		struct fabric_wqe *wqe = list_first_entry(&qp->sends, struct fabric_wqe, node);
		int status = qp->ib.qp_type == IB_QPT_RC ? fabric_rc_send(qp, wqe) :
							   fabric_ud_send(qp, wqe);

		if (status == FABRIC_TRY_AGAIN)
			return;
		if (status || qp->signal_all || wqe->wr.send_flags & IB_SEND_SIGNALED)
			complete_wqe(qp, qp->ib.send_cq, wqe, status);
		else
			free_wqe(wqe);
		if (status)
			qp->attr.qp_state = IB_QPS_ERR;
	}
	if (qp->attr.qp_state == IB_QPS_ERR)
		flush_queues(qp);
}

static void retry_sends(struct work_struct *work)
{
	struct fabric_data_qp *qp = container_of(work, struct fabric_data_qp, retry.work);
	unsigned long flags;

	spin_lock_irqsave(&qp->sw->lock, flags);
	run_sends(qp);
	spin_unlock_irqrestore(&qp->sw->lock, flags);
}

/* The consumer's handler runs later, since it may call the verbs. */
void fabric_qp_report(struct fabric_data_qp *qp, enum ib_event_type event)
{
	set_bit(event, &qp->events);
	schedule_work(&qp->report);
}

static void report_events(struct work_struct *work)
{
	struct fabric_data_qp *qp = container_of(work, struct fabric_data_qp, report);
	struct ib_event event = { .device = qp->ib.device, .element.qp = &qp->ib };
	unsigned long events = xchg(&qp->events, 0);
	unsigned int type;

	for_each_set_bit(type, &events, BITS_PER_LONG) {
		event.event = type;
		if (qp->ib.event_handler)
			qp->ib.event_handler(&event, qp->ib.qp_context);
	}
}

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct fabric_switch *sw = to_fabric_switch(ib->device);
	struct fabric_data_qp *qp = to_data_qp(ib);
	int err;

	if (init->qp_type == IB_QPT_GSI)
		return fabric_verbs.create_qp(ib, init, udata);
	if (init->qp_type != IB_QPT_SMI && init->qp_type != IB_QPT_RC && init->qp_type != IB_QPT_UD)
		return -EOPNOTSUPP;

	qp->sw = sw;
	qp->attr.cap = init->cap;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	INIT_LIST_HEAD(&qp->sends);
	INIT_LIST_HEAD(&qp->receives);
	INIT_DELAYED_WORK(&qp->retry, retry_sends);
	INIT_WORK(&qp->report, report_events);
	if (init->qp_type == IB_QPT_SMI) {
		qp->attr.port_num = init->port_num;
		scoped_guard(spinlock_irqsave, &sw->lock)
			sw->qp0[fabric_qp_port(qp)->host] = qp;
		return 0;
	}

	err = xa_alloc_cyclic(&sw->qps, &ib->qp_num, qp, QP_NUMBERS, &sw->next_qpn, GFP_KERNEL);
	if (err < 0)
		return err;
	if (init->qp_type == IB_QPT_RC)
		fabric_inc(sw->fabric, FABRIC_RC_LIVE);
	return 0;
}

static void discard_completions(struct ib_cq *ib, struct ib_qp *qp)
{
	struct fabric_cq *cq = to_cq(ib);
	unsigned int left;
	struct ib_wc wc;

	spin_lock(&cq->lock);
	for (left = kfifo_len(&cq->entries); left && kfifo_get(&cq->entries, &wc); left--)
		if (wc.qp != qp)
			kfifo_put(&cq->entries, wc);
	spin_unlock(&cq->lock);
}

static void reset(struct fabric_data_qp *qp)
{
	struct fabric_wqe *wqe, *next;

	lockdep_assert_held(&qp->sw->lock);
	list_splice_init(&qp->receives, &qp->sends);
	list_for_each_entry_safe(wqe, next, &qp->sends, node)
		free_wqe(wqe);
	discard_completions(qp->ib.send_cq, &qp->ib);
	discard_completions(qp->ib.recv_cq, &qp->ib);
	qp->attr.qp_state = IB_QPS_RESET;
	qp->attr.path_mig_state = IB_MIG_MIGRATED;
	qp->timeouts = 0;
	qp->has_received = false;
}

static int destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct fabric_data_qp *qp = to_data_qp(ib);

	if (ib->qp_type == IB_QPT_GSI)
		return fabric_verbs.destroy_qp(ib, udata);

	xa_erase(&qp->sw->qps, ib->qp_num);
	scoped_guard(spinlock_irqsave, &qp->sw->lock) {
		if (ib->qp_type == IB_QPT_SMI)
			qp->sw->qp0[fabric_qp_port(qp)->host] = NULL;
		reset(qp);
	}
	cancel_delayed_work_sync(&qp->retry);
	cancel_work_sync(&qp->report);
	/* As for QP 1, the MAD layer's receive handler may still be running. */
	if (ib->qp_type == IB_QPT_SMI)
		flush_work(&ib->recv_cq->work);
	if (ib->qp_type == IB_QPT_RC)
		atomic_long_dec(&qp->sw->fabric->counters[FABRIC_RC_LIVE]);
	return 0;
}

static void take_attributes(struct ib_qp_attr *own, const struct ib_qp_attr *attr, int mask)
{
#define ATTRIBUTE(bit, field) \
	{ bit, offsetof(struct ib_qp_attr, field), sizeof_field(struct ib_qp_attr, field) }
	static const struct {
		int bit;
		size_t offset, size;
	} attributes[] = {
		ATTRIBUTE(IB_QP_STATE, qp_state),
		ATTRIBUTE(IB_QP_ACCESS_FLAGS, qp_access_flags),
		ATTRIBUTE(IB_QP_PKEY_INDEX, pkey_index),
		ATTRIBUTE(IB_QP_PORT, port_num),
		ATTRIBUTE(IB_QP_QKEY, qkey),
		ATTRIBUTE(IB_QP_AV, ah_attr),
		ATTRIBUTE(IB_QP_PATH_MTU, path_mtu),
		ATTRIBUTE(IB_QP_TIMEOUT, timeout),
		ATTRIBUTE(IB_QP_RETRY_CNT, retry_cnt),
		ATTRIBUTE(IB_QP_RQ_PSN, rq_psn),
		ATTRIBUTE(IB_QP_SQ_PSN, sq_psn),
		ATTRIBUTE(IB_QP_MAX_QP_RD_ATOMIC, max_rd_atomic),
		ATTRIBUTE(IB_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic),
		ATTRIBUTE(IB_QP_DEST_QPN, dest_qp_num),
		ATTRIBUTE(IB_QP_PATH_MIG_STATE, path_mig_state),
		ATTRIBUTE(IB_QP_ALT_PATH, alt_ah_attr),
		ATTRIBUTE(IB_QP_ALT_PATH, alt_port_num),
		ATTRIBUTE(IB_QP_ALT_PATH, alt_pkey_index),
		ATTRIBUTE(IB_QP_ALT_PATH, alt_timeout),
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(attributes); i++)
		if (mask & attributes[i].bit)
			memcpy((void *)own + attributes[i].offset,
			       (const void *)attr + attributes[i].offset, attributes[i].size);
}

static int modify_data_qp(struct fabric_data_qp *qp, struct ib_qp_attr *attr, int mask)
{
	struct ib_qp *ib = &qp->ib;
	enum ib_qp_state state;

	lockdep_assert_held(&qp->sw->lock);
	state = mask & IB_QP_STATE ? attr->qp_state : qp->attr.qp_state;
	if (!ib_modify_qp_is_ok(qp->attr.qp_state, state, ib->qp_type, mask) ||
	    (mask & IB_QP_PORT && !rdma_is_port_valid(ib->device, attr->port_num)) ||
	    (mask & IB_QP_ALT_PATH && !rdma_is_port_valid(ib->device, attr->alt_port_num)))
		return -EINVAL;
	/* Only the loss of the primary path arms and migrates a queue pair here. */
	if (mask & IB_QP_PATH_MIG_STATE &&
	    (attr->path_mig_state != IB_MIG_REARM ||
	     !(mask & IB_QP_ALT_PATH || qp->attr.alt_port_num)))
		return -EINVAL;

	take_attributes(&qp->attr, attr, mask);
	if (state == IB_QPS_ERR)
		flush_queues(qp);
	if (state == IB_QPS_RESET)
		reset(qp);
	return 0;
}

static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct fabric_data_qp *qp = to_data_qp(ib);
	unsigned long flags;
	int err;

	if (ib->qp_type == IB_QPT_GSI)
		return fabric_verbs.modify_qp(ib, attr, mask, udata);

	spin_lock_irqsave(&qp->sw->lock, flags);
	err = modify_data_qp(qp, attr, mask);
	spin_unlock_irqrestore(&qp->sw->lock, flags);
	return err;
}

static int query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init)
{
	struct fabric_data_qp *qp = to_data_qp(ib);
	unsigned long flags;

	if (ib->qp_type == IB_QPT_GSI)
		return -EOPNOTSUPP;

	spin_lock_irqsave(&qp->sw->lock, flags);
	*attr = qp->attr;
	/* The references to these are the core's, and not the caller's. */
	attr->ah_attr.grh.sgid_attr = NULL;
	attr->alt_ah_attr.grh.sgid_attr = NULL;
	init->cap = attr->cap;
	spin_unlock_irqrestore(&qp->sw->lock, flags);
	return 0;
}

static struct fabric_wqe *queue_wqe(struct list_head *queue, u64 id, const struct ib_sge *sge,
				    int count)
{
	struct fabric_wqe *wqe = kzalloc(struct_size(wqe, sge, count), GFP_ATOMIC);
	int i;

	if (!wqe)
		return NULL;
	wqe->wc.wr_id = id;
	wqe->buffer = (struct fabric_buffer) { wqe->sge, count };
	for (i = 0; i < count; i++) {
		wqe->sge[i] = sge[i];
		wqe->wc.byte_len += sge[i].length;
	}
	list_add_tail(&wqe->node, queue);
	return wqe;
}

static int queue_send(struct fabric_data_qp *qp, const struct ib_send_wr *wr)
{
	bool local = wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV;
	struct fabric_wqe *wqe;

	if (qp->attr.qp_state < IB_QPS_RTS)
		return -EINVAL;
	wqe = queue_wqe(&qp->sends, wr->wr_id, wr->sg_list, local ? 0 : wr->num_sge);
	if (!wqe)
		return -ENOMEM;
	if (wr->opcode == IB_WR_REG_MR)
		wqe->reg = *reg_wr(wr);
	else if (wr->opcode == IB_WR_RDMA_READ || wr->opcode == IB_WR_RDMA_WRITE)
		wqe->rdma = *rdma_wr(wr);
	else if (qp->ib.qp_type != IB_QPT_RC)
		wqe->ud = *ud_wr(wr);
	else
		wqe->wr = *wr;
	return 0;
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	struct fabric_data_qp *qp = to_data_qp(ib);
	bool awaiting_retry;
	int err = 0;
	unsigned long flags;

	if (ib->qp_type == IB_QPT_GSI)
		return fabric_verbs.post_send(ib, wr, bad);

	spin_lock_irqsave(&qp->sw->lock, flags);
	awaiting_retry = !list_empty(&qp->sends);
	for (; wr && !err; wr = wr->next) {
		*bad = wr;
		err = queue_send(qp, wr);
	}
	if (!awaiting_retry)
		run_sends(qp);
	spin_unlock_irqrestore(&qp->sw->lock, flags);
	return err;
}

static int queue_receive(struct fabric_data_qp *qp, const struct ib_recv_wr *wr)
{
	struct fabric_wqe *wqe;

	if (qp->attr.qp_state == IB_QPS_RESET)
		return -EINVAL;
	wqe = queue_wqe(&qp->receives, wr->wr_id, wr->sg_list, wr->num_sge);
	if (!wqe)
		return -ENOMEM;
	wqe->wc.opcode = IB_WC_RECV;
	if (qp->attr.qp_state == IB_QPS_ERR)
		flush_queues(qp);
	return 0;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct fabric_data_qp *qp = to_data_qp(ib);
	unsigned long flags;
	int err = 0;

	if (ib->qp_type == IB_QPT_GSI)
		return fabric_verbs.post_recv(ib, wr, bad);

	spin_lock_irqsave(&qp->sw->lock, flags);
	for (; wr && !err; wr = wr->next) {
		*bad = wr;
		err = queue_receive(qp, wr);
	}
	spin_unlock_irqrestore(&qp->sw->lock, flags);
	return err;
}

const struct ib_device_ops fabric_qp_ops = {
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	.destroy_qp = destroy_qp,
	.post_send = post_send,
	.post_recv = post_recv,

	INIT_RDMA_OBJ_SIZE(ib_qp, fabric_data_qp, ib),
};
