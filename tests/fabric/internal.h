/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef FABRIC_INTERNAL_H
#define FABRIC_INTERNAL_H

#include <linux/prandom.h>
#include <linux/timerqueue.h>
#include <rdma/ib_smi.h>

#include "fabric.h"

#define FABRIC_PKEYS		3
#define FABRIC_ICRC_BYTES	4
#define FABRIC_GID_PREFIX	0xfe80000000000000ULL

/* When a RoCE completion has IB_WC_WITH_VLAN. */
enum fabric_vlan_report {
	FABRIC_VLAN_IF_TAGGED,
	FABRIC_VLAN_UNLESS_0,
	FABRIC_VLAN_IF_CONFIGURED,	/* if the port has a net device on it */
	FABRIC_VLAN_ALWAYS,	/* with 0xffff for no tag */
	FABRIC_VLAN_NEVER,
};

/* How a driver departs from FABRIC_PLAIN, which is all zeros. */
struct fabric_traits {
	bool roce_v1_only, roce_v2_only;
	bool lid_in_gid;	/* a GRH only holds long LIDs, and is never on the wire */
	bool hypervisor;

	/* Address handles. */
	int max_ah;		/* 0 for INT_MAX */
	int ah_error;		/* beyond max_ah; 0 if the driver does not count them */
	unsigned int ah_us, ah_polled_us;	/* for a caller that may sleep, and any other */
	bool ah_always_sleeps;

	/* Sending. */
	int post_error;		/* 0 for -EIO */
	bool first_pkey_only;
	bool qp_per_pkey;
	u8 ecn_set, ecn_cleared;
	bool ipv4_without_tos;

	/* Receive completions. */
	enum fabric_vlan_report vlan;
	bool smac;
	bool no_header_type;
	bool header_uncounted;
};

/* Ports belong to the fabric, so that packets in flight can outlive a device. */
struct fabric_port {
	struct fabric *fabric;
	unsigned int host;
	u32 num;
	u32 cap_flags;
	bool gid_is_set;
	union ib_gid gid;
	struct net_device *netdev;
	struct ib_port_info info;
	u16 pkeys[FABRIC_PKEYS];
	spinlock_t lock;	/* all below, and the queues of qp */
	struct fabric_qp *qp;
	unsigned int received;
	bool leaving;
};

struct fabric_device {
	struct ib_device ib;
	struct fabric *fabric;
	struct fabric_device_config config;
	unsigned int slot;
	atomic_t ah_count;
};

struct fabric {
	struct fabric_config config;
	struct fabric_traits traits;
	unsigned int pkeys;
	u8 subnet;		/* keeps apart the addresses of fabrics that coexist */
	u64 guid_base;
	struct fabric_device *devices[FABRIC_MAX_DEVICES];
	struct fabric_port ports[FABRIC_MAX_DEVICES * FABRIC_PORTS];
	atomic_long_t counters[FABRIC_COUNTERS];
	struct task_struct *delay_thread;
	struct fabric_switch *sw;	/* only if managed */

	spinlock_t lock;	/* all below */
	bool faulty;
	struct fabric_faults faults;
	struct rnd_state random;
	struct timerqueue_head delayed;
	struct fabric_capture *capture;
	struct list_head mappings;
	u32 next_wire_id;
};

static inline struct fabric_device *to_fabric_device(struct ib_device *device)
{
	return container_of(device, struct fabric_device, ib);
}

static inline struct fabric_port *to_fabric_port(struct ib_device *device, u32 num)
{
	struct fabric_device *dev = to_fabric_device(device);

	return &dev->fabric->ports[dev->slot * FABRIC_PORTS + num - 1];
}

static inline bool fabric_is_roce(const struct fabric *fabric)
{
	return fabric->config.link >= FABRIC_ROCE_IPV4;
}

static inline void fabric_inc(struct fabric *fabric, enum fabric_counter counter)
{
	atomic_long_inc(&fabric->counters[counter]);
}

static inline bool fabric_in_atomic(void)
{
	return irqs_disabled() || preempt_count();
}

static inline enum ib_port_state fabric_info_state(const struct ib_port_info *info)
{
	return info->linkspeed_portstate & 0xf;
}

/* Whether it carries other packets than the subnet manager's. */
static inline bool fabric_port_is_up(const struct fabric_port *port)
{
	return fabric_info_state(&port->info) >= IB_PORT_ARMED;
}

static inline u8 fabric_port_lmc(const struct fabric_port *port)
{
	return port->info.mkeyprot_resv_lmc & 7;
}

static inline u32 fabric_path_bits(const struct fabric_port *port)
{
	return BIT(fabric_port_lmc(port)) - 1;
}

static inline u16 fabric_port_pkey(const struct fabric_port *port, unsigned int index)
{
	return index < port->fabric->pkeys ? port->pkeys[index] : 0;
}

/* The same partition, and at least one of the two is a full member. */
static inline bool fabric_pkeys_match(u16 one, u16 other)
{
	return !((one ^ other) & 0x7fff) && (one | other) & 0x8000;
}

/* address.c */
void fabric_port_reset(struct fabric_port *port);
void fabric_network_header(const struct fabric *fabric, const struct fabric_packet *packet,
			   union rdma_network_hdr *header);
enum rdma_network_type fabric_network_type(const struct fabric *fabric,
					   const struct fabric_packet *packet);

/* capture.c */
void fabric_capture_packet(struct fabric *fabric, const struct fabric_packet *packet);

/* drivers.c */
void fabric_driver_init(struct fabric *fabric);
int fabric_driver_create_ah(struct fabric_device *dev, struct rdma_ah_attr *attr, bool sleepable);
bool fabric_driver_send(struct fabric_port *port, const struct rdma_ah_attr *ah, u16 pkey_index,
			struct fabric_packet *packet);
void fabric_driver_receive(struct fabric_port *port, const struct fabric_packet *packet,
			   struct ib_wc *wc, union rdma_network_hdr *header);

/* hypervisor.c */
bool fabric_hypervisor_send(struct fabric *fabric, struct ib_mad *mad);
bool fabric_hypervisor_receive(struct fabric *fabric, struct ib_mad *mad);
void fabric_hypervisor_stop(struct fabric *fabric);

/* link.c */
int fabric_link_start(struct fabric *fabric);
void fabric_link_stop(struct fabric *fabric);
void fabric_decide(struct fabric *fabric, const struct fabric_packet *packet, bool posted,
		   struct fabric_fate *fate);
int fabric_decide_ah(struct fabric *fabric, unsigned int *delay_us);
void fabric_transmit(struct fabric *fabric, const struct fabric_packet *packet,
		     const struct fabric_fate *fate);

/* netdev.c */
int fabric_netdev_create(struct ib_device *device, u32 num);
void fabric_netdev_destroy(struct fabric_port *port);

/* verbs.c */
extern const struct ib_device_ops fabric_verbs, fabric_managed_ah_ops;
void fabric_port_receive(struct fabric_port *port, const struct fabric_packet *packet);
void fabric_port_release(struct fabric_port *port);

#endif /* FABRIC_INTERNAL_H */
