/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The verbs objects that every fabric has. A managed one adds those of managed.h. */
#ifndef FABRIC_VERBS_H
#define FABRIC_VERBS_H

#include <linux/irq_work.h>
#include <linux/kfifo.h>

#include "internal.h"

struct fabric_ah {
	struct ib_ah ib;
	struct rdma_ah_attr attr;
	atomic_t withheld;
};

struct fabric_cq {
	struct ib_cq ib;
	spinlock_t lock;	/* the next two; nests inside a port's lock, or the switch's */
	bool armed;
	DECLARE_KFIFO_PTR(entries, struct ib_wc);
	struct irq_work interrupt;
};

struct receive_buffer {
	struct ib_cqe *cqe;
	void *data;
};

struct send_completion {
	struct ib_cqe *cqe;
	struct fabric_ah *ah;
	enum ib_wc_status status;
};

/* A port's QP 1. */
struct fabric_qp {
	struct ib_qp ib;
	struct fabric_port *port;
	unsigned int reserve;	/* posted buffers that a smaller ring does not use */
	DECLARE_KFIFO_PTR(buffers, struct receive_buffer);
	DECLARE_KFIFO_PTR(withheld, struct send_completion);
};

#define to_ah(ah) container_of(ah, struct fabric_ah, ib)
#define to_cq(cq) container_of(cq, struct fabric_cq, ib)

/* With no DMA device, the addresses in work requests are kernel pointers. */
static inline void *fabric_dma_to_ptr(u64 address)
{
	return (void *)(uintptr_t)address;
}

/* Under the lock that keeps the queue pair, and so its CQs, alive. */
static inline void fabric_complete(struct ib_cq *ib, const struct ib_wc *wc)
{
	struct fabric_cq *cq = to_cq(ib);

	spin_lock(&cq->lock);
	WARN_ONCE(!kfifo_put(&cq->entries, *wc), "completion queue overrun");
	if (cq->armed) {
		cq->armed = false;
		/* Such a handler raises a softirq, and counts on the end of an interrupt to run it. */
		if (ib->poll_ctx == IB_POLL_SOFTIRQ)
			irq_work_queue(&cq->interrupt);
		else
			ib->comp_handler(ib, ib->cq_context);
	}
	spin_unlock(&cq->lock);
}

#endif /* FABRIC_VERBS_H */
