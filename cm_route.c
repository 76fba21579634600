// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * For RoCE, ib_core's ib_init_ah_attr_from_wc() always makes a round trip
 * through one ordered workqueue, and sleeps up to a second on an unresolved
 * neighbour. This reads the routing and neighbour tables directly instead.
 */
#include <linux/ipv6.h>
#include <net/ip6_route.h>
#include <net/neighbour.h>
#include <net/route.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "cm_route.h"

#define CM_NO_VLAN	0xffff
#define CM_HOP_LIMIT_MAX 255

static enum rdma_network_type cm_route_network(const struct ib_mad_recv_wc *received)
{
	const struct ib_grh *grh = received->recv_buf.grh;

	if (received->wc->wc_flags & IB_WC_WITH_NETWORK_HDR_TYPE)
		return received->wc->network_hdr_type;
	if (ib_get_rdma_header_version((const union rdma_network_hdr *)grh) == 4)
		return RDMA_NETWORK_IPV4;
	return grh->next_hdr == IPPROTO_UDP ? RDMA_NETWORK_IPV6 : RDMA_NETWORK_ROCE_V1;
}

/* Where a packet was sent to and from. Fails for RoCE without a network header. */
int cm_route_ends(struct cm_port *port, const struct ib_mad_recv_wc *received,
		  struct cm_place *local, struct cm_place *sender)
{
	const union rdma_network_hdr *header = (const void *)received->recv_buf.grh;
	const struct ib_wc *wc = received->wc;

	*sender = (struct cm_place) { .port = port->num, .roce = port->roce };
	if (ib_get_cached_pkey(port->dev->ib, port->num, wc->pkey_index, &sender->pkey))
		pr_warn_ratelimited("ib_cm: %s port %u has no P_Key at index %u\n",
				    port->dev->name, port->num, wc->pkey_index);
	*local = *sender;
	if (!port->roce) {
		sender->lid = wc->slid;
		local->lid = READ_ONCE(port->lid) | wc->dlid_path_bits;
	}
	if (!(wc->wc_flags & IB_WC_GRH))
		return port->roce ? -EPROTO : 0;
	return ib_get_gids_from_rdma_hdr(header,
					 port->roce ? cm_route_network(received) : RDMA_NETWORK_IB,
					 &sender->gid, &local->gid);
}

static struct dst_entry *cm_route_ipv4(struct net_device *ndev, const struct in6_addr *local,
				       const struct in6_addr *remote, u8 *hop_limit)
{
	struct flowi4 flow = {
		.flowi4_oif = ndev->ifindex,
		.saddr = local->s6_addr32[3],
		.daddr = remote->s6_addr32[3],
	};
	struct rtable *route = ip_route_output_key(dev_net(ndev), &flow);

	if (IS_ERR(route))
		return ERR_CAST(route);
	*hop_limit = ip4_dst_hoplimit(&route->dst);
	return &route->dst;
}

static struct dst_entry *cm_route_ipv6(struct net_device *ndev, const struct in6_addr *local,
				       const struct in6_addr *remote, u8 *hop_limit)
{
	struct flowi6 flow = { .flowi6_oif = ndev->ifindex, .saddr = *local, .daddr = *remote };
	struct dst_entry *dst;

	/* A port has link-local GIDs even if IPv6 is off. */
	if (!IS_REACHABLE(CONFIG_IPV6) || !ipv6_mod_enabled())
		return ERR_PTR(-EAFNOSUPPORT);
	dst = ip6_dst_lookup_flow(dev_net(ndev), NULL, &flow, NULL);
	if (!IS_ERR(dst))
		*hop_limit = ip6_dst_hoplimit(dst);
	return dst;
}

/* An address of this host is reached at the MAC of the interface that has it. */
static int cm_route_own_mac(struct net *net, const union ib_gid *gid, u8 *dmac)
{
	struct rdma_dev_addr owner = { .net = net };
	struct sockaddr_in6 address;
	int err;

	rdma_gid2ip((struct sockaddr *)&address, gid);
	err = rdma_translate_ip((struct sockaddr *)&address, &owner);
	if (!err)
		memcpy(dmac, owner.src_dev_addr, ETH_ALEN);
	return err;
}

static int cm_route_neighbour_mac(struct dst_entry *dst, const void *address, u8 *dmac)
{
	struct neighbour *neighbour = dst_neigh_lookup(dst, address);
	u8 hardware_address[MAX_ADDR_LEN] = {};
	int err = -EAGAIN;

	if (!neighbour)
		return -ENOMEM;
	/* Resolves a new entry, and has a stale one confirmed, as sending by IP would. */
	neigh_event_send(neighbour, NULL);
	if (READ_ONCE(neighbour->nud_state) & NUD_VALID) {
		neigh_ha_snapshot(hardware_address, neighbour, neighbour->dev);
		memcpy(dmac, hardware_address, ETH_ALEN);
		err = 0;
	}
	neigh_release(neighbour);
	return err;
}

static int cm_route_by_ip(struct net_device *ndev, const union ib_gid *sgid,
			  const union ib_gid *dgid, u8 *dmac, u8 *hop_limit)
{
	const struct in6_addr *local = (const void *)sgid, *remote = (const void *)dgid;
	bool ipv4 = ipv6_addr_v4mapped(remote);
	struct dst_entry *dst;
	int err;

	if (ipv4 != ipv6_addr_v4mapped(local))
		return -EINVAL;
	dst = ipv4 ? cm_route_ipv4(ndev, local, remote, hop_limit) :
		     cm_route_ipv6(ndev, local, remote, hop_limit);
	if (IS_ERR(dst))
		return -ENETUNREACH;
	if (dst->dev->flags & IFF_LOOPBACK)
		err = cm_route_own_mac(dev_net(ndev), dgid, dmac);
	else
		err = cm_route_neighbour_mac(dst, &remote->s6_addr32[ipv4 ? 3 : 0], dmac);
	dst_release(dst);
	return err;
}

/* For RoCE. -EAGAIN if the neighbour is still being asked. */
int cm_route_next_hop(const struct ib_gid_attr *sgid_attr, const union ib_gid *dgid, u8 *dmac,
		      u8 *hop_limit)
{
	struct net_device *ndev;
	int err;

	if (sgid_attr->gid_type == IB_GID_TYPE_ROCE && rdma_link_local_addr((void *)dgid)) {
		rdma_get_ll_mac((void *)dgid, dmac);
		*hop_limit = CM_HOP_LIMIT_MAX;
		return 0;
	}
	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(sgid_attr);
	err = PTR_ERR_OR_ZERO(ndev) ?: cm_route_by_ip(ndev, &sgid_attr->gid, dgid, dmac, hop_limit);
	rcu_read_unlock();
	return err;
}

static bool cm_route_on_vlan(const struct ib_gid_attr *attr, u16 vlan)
{
	u16 attr_vlan;

	return !rdma_read_gid_l2_fields(attr, &attr_vlan, NULL) && attr_vlan == vlan;
}

static const struct ib_gid_attr *cm_route_find_gid(struct cm_port *port, const union ib_gid *gid,
						   enum ib_gid_type type, u16 vlan)
{
	struct ib_device *device = port->dev->ib;
	const struct ib_gid_attr *attr;
	int index;

	attr = rdma_find_gid_by_port(device, gid, type, port->num, NULL);
	if (IS_ERR(attr) || cm_route_on_vlan(attr, vlan))
		return attr;

	/* The same address on several VLANs. */
	index = attr->index;
	rdma_put_gid_attr(attr);
	while (++index < device->port_data[port->num].immutable.gid_tbl_len) {
		attr = rdma_get_gid_attr(device, port->num, index);
		if (IS_ERR(attr))
			continue;
		if (attr->gid_type == type && !memcmp(&attr->gid, gid, sizeof(*gid)) &&
		    cm_route_on_vlan(attr, vlan))
			return attr;
		rdma_put_gid_attr(attr);
	}
	return ERR_PTR(-ENOENT);
}

static int cm_route_back_roce(struct cm_port *port, const struct ib_mad_recv_wc *received,
			      struct rdma_ah_attr *ah)
{
	const union rdma_network_hdr *header = (const void *)received->recv_buf.grh;
	enum rdma_network_type network = cm_route_network(received);
	const struct ib_wc *wc = received->wc;
	const struct ib_gid_attr *attr;
	union ib_gid sender, local;
	u8 hop_limit, traffic_class;
	u32 flow_label = 0;
	int err;

	ib_get_gids_from_rdma_hdr(header, network, &sender, &local);
	attr = cm_route_find_gid(port, &local, ib_network_to_gid_type(network),
				 wc->wc_flags & IB_WC_WITH_VLAN ? wc->vlan_id : CM_NO_VLAN);
	if (IS_ERR(attr))
		return PTR_ERR(attr);
	err = cm_route_next_hop(attr, &sender, ah->roce.dmac, &hop_limit);
	if (err) {
		rdma_put_gid_attr(attr);
		return err;
	}

	if (network == RDMA_NETWORK_IPV4) {
		traffic_class = header->roce4grh.tos;
	} else {
		flow_label = be32_to_cpu(header->ibgrh.version_tclass_flow) & IB_GRH_FLOWLABEL_MASK;
		traffic_class = be32_to_cpu(header->ibgrh.version_tclass_flow) >> 20;
	}
	ah->type = RDMA_AH_ATTR_TYPE_ROCE;
	rdma_ah_set_port_num(ah, port->num);
	rdma_ah_set_sl(ah, wc->sl);
	rdma_move_grh_sgid_attr(ah, &sender, flow_label, hop_limit, traffic_class, attr);
	return 0;
}

/* For a packet that passed cm_route_ends(). @ah is zeroed. -EAGAIN as above. */
int cm_route_back(struct cm_port *port, const struct ib_mad_recv_wc *received,
		  struct rdma_ah_attr *ah)
{
	if (port->roce)
		return cm_route_back_roce(port, received, ah);
	return ib_init_ah_attr_from_wc(port->dev->ib, port->num, received->wc,
				       received->recv_buf.grh, ah);
}
