/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef FABRIC_INTERNAL_H
#define FABRIC_INTERNAL_H

#include <linux/prandom.h>
#include <linux/timerqueue.h>

#include "fabric.h"

#define FABRIC_PKEYS		3
#define FABRIC_ICRC_BYTES	4

/* Ports belong to the fabric, so that packets in flight can outlive a device. */
struct fabric_port {
	struct fabric *fabric;
	unsigned int host;
	u32 num;
	u32 cap_flags;
	bool gid_is_set;
	union ib_gid gid;
	struct net_device *netdev;
	spinlock_t lock;	/* qp, its queues, and leaving */
	struct fabric_qp *qp;
	bool leaving;
};

struct fabric_device {
	struct ib_device ib;
	struct fabric *fabric;
	struct fabric_device_config config;
	unsigned int slot;
};

struct fabric {
	struct fabric_config config;
	u8 subnet;		/* keeps apart the addresses of fabrics that coexist */
	struct fabric_device *devices[FABRIC_MAX_DEVICES];
	struct fabric_port ports[FABRIC_MAX_DEVICES * FABRIC_PORTS];
	atomic_long_t counters[FABRIC_COUNTERS];
	struct task_struct *delay_thread;

	spinlock_t lock;	/* all below */
	bool faulty;
	struct fabric_faults faults;
	struct rnd_state random;
	struct timerqueue_head delayed;
	struct fabric_capture *capture;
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

/* address.c */
u16 fabric_port_pkey(const struct fabric_port *port, unsigned int index);
void fabric_network_header(const struct fabric *fabric, const struct fabric_packet *packet,
			   union rdma_network_hdr *header);
enum rdma_network_type fabric_network_type(const struct fabric *fabric,
					   const struct fabric_packet *packet);

/* capture.c */
void fabric_capture_packet(struct fabric *fabric, const struct fabric_packet *packet);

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
extern const struct ib_device_ops fabric_verbs;
void fabric_port_receive(struct fabric_port *port, const struct fabric_packet *packet);
void fabric_port_release(struct fabric_port *port);

#endif /* FABRIC_INTERNAL_H */
