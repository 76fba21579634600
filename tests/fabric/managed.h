/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What a managed fabric adds: a switch and agents for the subnet manager to configure, and
 * queue pairs that move data. QP 1 stays the one of verbs.c, with its faults and its capture.
 *
 * A message crosses whole and at once, in its sender's context. It arrives only if the
 * attributes of both queue pairs are ones with which real adapters would talk.
 */
#ifndef FABRIC_MANAGED_H
#define FABRIC_MANAGED_H

#include "verbs.h"

/* Each host is cabled to the switch's port of the same number. */
#define FABRIC_SWITCH_PORTS	(FABRIC_MANAGED_DEVICES * FABRIC_PORTS)
#define FABRIC_UNICAST_LIDS	256
#define FABRIC_MULTICAST_LIDS	128
#define FABRIC_MAX_SGE		32

/* Not a status of a completion: the request stays at the head of its queue. */
#define FABRIC_TRY_AGAIN	(-1)

struct fabric_switch_info {
	__be16 linear_capacity, random_capacity, multicast_capacity;
	u8 settings[8];
	__be16 partition_capacity;
} __packed;

struct fabric_switch {
	struct fabric *fabric;
	struct xarray qps, mrs;
	u32 next_qpn;

	spinlock_t lock;	/* all below, the QPs and MRs, and changes to any PortInfo */
	struct fabric_switch_info info;
	struct ib_port_info ports[1 + FABRIC_SWITCH_PORTS];
	__be16 pkeys[IB_SMP_DATA_SIZE / sizeof(__be16)];
	u8 unicast[FABRIC_UNICAST_LIDS];		/* the port for each LID */
	__be16 multicast[FABRIC_MULTICAST_LIDS];	/* BIT(port) for each */
	struct fabric_data_qp *qp0[1 + FABRIC_SWITCH_PORTS];
	struct list_head memberships;
};

/* The memory of a work request, or of the other end's region. */
struct fabric_buffer {
	const struct ib_sge *sge;
	int count;
	u32 offset;
	int access;		/* the remote rights that it needs */
};

struct fabric_wqe {
	struct list_head node;
	struct ib_wc wc;
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_ud_wr ud;
		struct ib_reg_wr reg;
	};
	struct fabric_buffer buffer;
	struct ib_sge sge[];
};

/* RC, UD or QP 0. */
struct fabric_data_qp {
	struct ib_qp ib;
	struct fabric_switch *sw;
	struct ib_qp_attr attr;
	bool signal_all;
	struct list_head sends, receives;
	struct delayed_work retry;
	unsigned int timeouts;	/* of the first of the sends */
	bool has_received;
	unsigned long events;	/* BIT(enum ib_event_type), for @report */
	struct work_struct report;
};

#define to_data_qp(qp) container_of(qp, struct fabric_data_qp, ib)

static inline struct fabric_switch *to_fabric_switch(struct ib_device *device)
{
	return to_fabric_device(device)->fabric->sw;
}

static inline struct fabric_port *fabric_qp_port(const struct fabric_data_qp *qp)
{
	return to_fabric_port(qp->ib.device, qp->attr.port_num);
}

static inline bool fabric_qp_receives(const struct fabric_data_qp *qp)
{
	return qp->attr.qp_state == IB_QPS_RTR || qp->attr.qp_state == IB_QPS_RTS;
}

/* The source LID of a packet that @port sends with these attributes. */
static inline u16 fabric_source_lid(const struct fabric_port *port, const struct rdma_ah_attr *ah)
{
	return be16_to_cpu(port->info.lid) | (rdma_ah_get_path_bits(ah) & fabric_path_bits(port));
}

/* agent.c */
extern const struct ib_device_ops fabric_agent_ops;
void fabric_port_info_init(struct ib_port_info *info);
void fabric_port_info_set(struct ib_port_info *info, const struct ib_port_info *wanted);
void fabric_port_info_link(struct ib_port_info *info, bool up);
void fabric_port_set_link(struct fabric_port *port, bool up);
void fabric_smp_answer(struct ib_smp *smp, bool understood);

/* memory.c */
extern const struct ib_device_ops fabric_memory_ops;
void fabric_mr_register(const struct ib_reg_wr *wr);
bool fabric_mr_invalidate(struct fabric_switch *sw, u32 key);
bool fabric_copy(struct fabric_switch *sw, const struct fabric_buffer *to,
		 const struct fabric_buffer *from, u32 length);

/* qp.c */
extern const struct ib_device_ops fabric_qp_ops;
struct fabric_data_qp *fabric_qp_find(struct fabric_port *port, u32 qpn);
void fabric_qp_complete_receive(struct fabric_data_qp *qp, struct fabric_wqe *wqe,
				enum ib_wc_status status);
void fabric_qp_report(struct fabric_data_qp *qp, enum ib_event_type event);

/* rc.c and ud.c. The two return the status of the completion, or FABRIC_TRY_AGAIN. */
int fabric_rc_send(struct fabric_data_qp *qp, struct fabric_wqe *wqe);
int fabric_ud_send(struct fabric_data_qp *qp, struct fabric_wqe *wqe);
extern const struct ib_device_ops fabric_multicast_ops;

/* switch.c */
int fabric_switch_create(struct fabric *fabric);
void fabric_switch_destroy(struct fabric_switch *sw);
struct fabric_port *fabric_switch_route(struct fabric_switch *sw, u32 lid);
bool fabric_switch_replicates(struct fabric_switch *sw, u32 lid, const struct fabric_port *port);
struct fabric_port *fabric_switch_direct(struct fabric_port *from, struct ib_smp *smp);

#endif /* FABRIC_MANAGED_H */
