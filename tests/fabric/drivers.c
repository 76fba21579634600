// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What real drivers do to address handles, packets and completions.
 * Documentation/drivers.md names the source of each trait.
 */
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <net/inet_ecn.h>
#include <rdma/ib_cache.h>
#include <rdma/opa_addr.h>

#include "internal.h"

/* Firmware decides these two, so the source does not show them. */
#define FIRMWARE_MAX_AH		8192
#define FIRMWARE_COMMAND_US	200

#define NO_VLAN			0xffff

static const struct fabric_traits drivers[] = {
	[FABRIC_MLX5_IB] = { .qp_per_pkey = true },
	[FABRIC_MLX5_IB_OLD] = { .first_pkey_only = true },
	[FABRIC_MLX5_ROCE] = { .ecn_set = INET_ECN_ECT_0 },
	[FABRIC_MLX4_ROCE] = { .vlan = FABRIC_VLAN_ALWAYS, .no_header_type = true, .smac = true },
	[FABRIC_MLX4_VF] = { .hypervisor = true },
	[FABRIC_HFI1] = { .max_ah = 0xffff, .ah_error = -ENOMEM, .lid_in_gid = true },
	[FABRIC_IRDMA] = {
		.max_ah = FIRMWARE_MAX_AH, .ah_error = -EOVERFLOW,
		.ah_us = FIRMWARE_COMMAND_US, .ah_polled_us = USEC_PER_MSEC,
		.roce_v2_only = true, .vlan = FABRIC_VLAN_UNLESS_0, .smac = true,
	},
	[FABRIC_BNXT_RE] = {
		.max_ah = FIRMWARE_MAX_AH, .ah_error = -EIO,
		.ah_us = FIRMWARE_COMMAND_US, .ah_polled_us = FIRMWARE_COMMAND_US,
		.vlan = FABRIC_VLAN_IF_CONFIGURED, .smac = true,
	},
	[FABRIC_ERDMA] = {
		.max_ah = FIRMWARE_MAX_AH, .ah_error = -ENOSPC,
		.ah_us = FIRMWARE_COMMAND_US, .ah_polled_us = FIRMWARE_COMMAND_US,
		.ah_always_sleeps = true, .roce_v2_only = true, .vlan = FABRIC_VLAN_NEVER,
	},
	[FABRIC_QEDR] = {
		.max_ah = FIRMWARE_MAX_AH, .post_error = -EAGAIN, .ipv4_without_tos = true,
		.vlan = FABRIC_VLAN_UNLESS_0, .no_header_type = true, .smac = true,
		.header_uncounted = true,
	},
	[FABRIC_HNS] = { .ecn_cleared = INET_ECN_MASK, .no_header_type = true },
	[FABRIC_OCRDMA] = {
		.max_ah = 512, .ah_error = -EAGAIN,
		.roce_v1_only = true, .vlan = FABRIC_VLAN_NEVER, .no_header_type = true,
	},
};

void fabric_driver_init(struct fabric *fabric)
{
	if (fabric->config.link == FABRIC_OPA)
		fabric->config.driver = FABRIC_HFI1;
	fabric->traits = drivers[fabric->config.driver];
	fabric->pkeys = fabric->config.driver && fabric_is_roce(fabric) ? 1 : FABRIC_PKEYS;
}

/* Without an OPA GID beside it, a LID of 0xc000 or more is taken for a multicast one. */
static u32 hfi1_dlid(const struct rdma_ah_attr *attr)
{
	u32 dlid = rdma_ah_get_dlid(attr), multicast = be16_to_cpu(IB_MULTICAST_LID_BASE);

	if (!(rdma_ah_get_ah_flags(attr) & IB_AH_GRH))
		return dlid;
	if (ib_is_opa_gid(&attr->grh.dgid))
		return opa_get_lid_from_gid(&attr->grh.dgid);
	return dlid < multicast ? dlid : dlid - multicast + opa_get_mcast_base(OPA_MCAST_NR);
}

int fabric_driver_create_ah(struct fabric_device *dev, struct rdma_ah_attr *attr, bool sleepable)
{
	const struct fabric_traits *traits = &dev->fabric->traits;

	if (atomic_inc_return(&dev->ah_count) > dev->ib.attrs.max_ah && traits->ah_error) {
		atomic_dec(&dev->ah_count);
		return traits->ah_error;
	}
	/* A sleep in atomic context would end the guest, so FABRIC_AH_ATOMIC counts it instead. */
	if (traits->ah_us && (sleepable || (traits->ah_always_sleeps && !fabric_in_atomic())))
		fsleep(traits->ah_us);
	else if (traits->ah_polled_us)
		udelay(traits->ah_polled_us);
	if (traits->lid_in_gid)
		rdma_ah_set_dlid(attr, hfi1_dlid(attr));
	return 0;
}

static void address_roce(const struct fabric_traits *traits, const struct ib_gid_attr *sgid,
			 struct fabric_packet *packet)
{
	u16 vlan = NO_VLAN;

	rdma_read_gid_l2_fields(sgid, &vlan, NULL);
	packet->tagged = vlan < VLAN_N_VID;
	packet->vlan = packet->tagged ? vlan : 0;
	/* Ethernet carries the service level only as the priority in a tag. */
	packet->sl = packet->tagged ? packet->sl & 7 : 0;
	if (packet->roce_v1)
		return;
	packet->traffic_class = (packet->traffic_class & ~traits->ecn_cleared) | traits->ecn_set;
	if (traits->ipv4_without_tos && rdma_gid_attr_network_type(sgid) == RDMA_NETWORK_IPV4)
		packet->traffic_class = 0;
}

static void strip_grh(struct fabric_packet *packet)
{
	packet->grh = false;
	packet->src.gid = (union ib_gid) {};
	packet->dst.gid = (union ib_gid) {};
	packet->traffic_class = 0;
	packet->hop_limit = 0;
	packet->flow_label = 0;
}

/* Makes @packet what the driver would put on the wire. False if it would send nothing. */
bool fabric_driver_send(struct fabric_port *port, const struct rdma_ah_attr *ah, u16 pkey_index,
			struct fabric_packet *packet)
{
	struct fabric *fabric = port->fabric;
	const struct fabric_traits *traits = &fabric->traits;

	if (fabric_is_roce(fabric))
		address_roce(traits, ah->grh.sgid_attr, packet);
	if (traits->lid_in_gid && packet->dst.lid < opa_get_mcast_base(OPA_MCAST_NR))
		strip_grh(packet);
	if (traits->first_pkey_only)
		packet->pkey = fabric_port_pkey(port, 0);
	if (traits->qp_per_pkey && READ_ONCE(fabric->faults.pkeys_without_qp) & BIT(pkey_index))
		return false;
	return !traits->hypervisor || fabric_hypervisor_send(fabric, &packet->mad);
}

static bool has_vlan(const struct fabric_port *port, u16 vlan)
{
	struct net_device *netdev;
	bool found;

	rcu_read_lock();
	netdev = READ_ONCE(port->netdev);
	found = netdev && __vlan_find_dev_deep_rcu(netdev, htons(ETH_P_8021Q), vlan);
	rcu_read_unlock();
	return found;
}

static bool reports_vlan(const struct fabric_port *port, const struct fabric_packet *packet)
{
	enum fabric_vlan_report report = port->fabric->traits.vlan;

	switch (report) {
	case FABRIC_VLAN_IF_TAGGED:
		return packet->tagged;
	case FABRIC_VLAN_UNLESS_0:
		return packet->tagged && packet->vlan;
	case FABRIC_VLAN_IF_CONFIGURED:
		return packet->tagged && packet->vlan && has_vlan(port, packet->vlan);
	default:
		return report == FABRIC_VLAN_ALWAYS;
	}
}

static void complete_roce(const struct fabric_port *port, const struct fabric_packet *packet,
			  u8 stale, struct ib_wc *wc)
{
	const struct fabric_traits *traits = &port->fabric->traits;

	wc->sl = packet->tagged ? packet->sl : 0;
	wc->vlan_id = stale;
	if (reports_vlan(port, packet)) {
		wc->wc_flags |= IB_WC_WITH_VLAN;
		wc->vlan_id = packet->tagged ? packet->vlan : NO_VLAN;
	}
	memset(wc->smac, stale, ETH_ALEN);
	if (traits->smac) {
		wc->wc_flags |= IB_WC_WITH_SMAC;
		ether_addr_copy(wc->smac, packet->src.mac);
	}
	if (traits->no_header_type) {
		wc->wc_flags &= ~IB_WC_WITH_NETWORK_HDR_TYPE;
		wc->network_hdr_type = stale;
	}
}

/* hfi1 builds this on its stack, and sets no other field. */
static void make_up_grh(struct fabric_port *port, u32 slid, u8 stale, struct ib_grh *grh)
{
	memset(grh, stale, sizeof(*grh));
	grh->hop_limit = 1;
	grh->dgid = fabric_host_addr(port->fabric, port->host).gid;
	grh->sgid.global.subnet_prefix = grh->dgid.global.subnet_prefix;
	grh->sgid.global.interface_id = OPA_MAKE_ID(slid);
}

/*
 * Makes a receive completion and its header what the driver would report. What
 * the driver leaves unset changes with each packet, so that reliance on it
 * shows. It begins like an IPv6 header, as a buffer used before would.
 */
void fabric_driver_receive(struct fabric_port *port, const struct fabric_packet *packet,
			   struct ib_wc *wc, union rdma_network_hdr *header)
{
	const struct fabric_traits *traits = &port->fabric->traits;
	u8 stale = 0x60 | (port->received++ & 0xf);

	if (fabric_network_type(port->fabric, packet) == RDMA_NETWORK_IPV4)
		memset(header, stale, offsetof(union rdma_network_hdr, roce4grh));
	if (fabric_is_roce(port->fabric))
		complete_roce(port, packet, stale, wc);
	if (traits->header_uncounted)
		wc->byte_len = packet->len;
	if (traits->hypervisor)
		wc->dlid_path_bits = 0;
	if (traits->lid_in_gid && !packet->grh) {
		make_up_grh(port, packet->src.lid, stale, &header->ibgrh);
		wc->wc_flags |= IB_WC_GRH;
	}
}
