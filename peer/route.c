// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds the way back to the sender of a packet, without waiting for anything.
 *
 * For RoCE, ib_core's ib_init_ah_attr_from_wc() always makes a round trip
 * through one ordered workqueue, and sleeps up to a second on an unresolved
 * neighbour. This reads the routing and neighbour tables directly instead.
 */
#include <linux/ipv6.h>
#include <linux/sched/mm.h>
#include <net/inet_ecn.h>
#include <net/ip6_route.h>
#include <net/neighbour.h>
#include <net/route.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/opa_addr.h>

#include "base/work.h"
#include "peer/peer.h"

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

/*
 * An OPA completion has only 16 bits of the source LID. For a longer one the
 * driver makes up a GRH, and puts the whole LID in its source GID.
 */
static bool cm_route_grh_is_made_up(const struct cm_port *port,
				    const struct ib_mad_recv_wc *received)
{
	return port->opa && received->wc->wc_flags & IB_WC_GRH &&
	       ib_is_opa_gid(&received->recv_buf.grh->sgid);
}

/* Where a packet was sent to and from. Fails for RoCE without a network header. */
int cm_route_ends(struct cm_port *port, const struct ib_mad_recv_wc *received,
		  struct cm_endpoint *local, struct cm_endpoint *sender)
{
	const union rdma_network_hdr *header = (const void *)received->recv_buf.grh;
	const struct ib_wc *wc = received->wc;

	*sender = (struct cm_endpoint) { .port = port->num, .roce = port->roce };
	*local = *sender;
	if (!port->roce) {
		sender->lid = wc->slid;
		local->lid = READ_ONCE(port->lid) | wc->dlid_path_bits;
	}
	if (cm_route_grh_is_made_up(port, received))
		sender->lid = opa_get_lid_from_gid(&header->ibgrh.sgid);
	if (!(wc->wc_flags & IB_WC_GRH))
		return port->roce ? -EPROTO : 0;
	return ib_get_gids_from_rdma_hdr(header,
					 port->roce ? cm_route_network(received) : RDMA_NETWORK_IB,
					 &sender->gid, &local->gid);
}

/* The partition that a packet came in. Only requests need it, and it takes a lock to read. */
u16 cm_route_pkey(struct cm_port *port, const struct ib_mad_recv_wc *received)
{
	u16 index = received->wc->pkey_index, pkey = 0;

	if (ib_get_cached_pkey(port->dev->ib, port->num, index, &pkey))
		pr_warn_ratelimited("ib_cm: %s port %u has no P_Key at index %u\n",
				    port->dev->name, port->num, index);
	return pkey;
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

/* A question to ib_core, which keeps a pointer to @addr until its worker has called back. */
struct cm_route_query {
	struct rdma_dev_addr addr;
	struct work_struct end;
};

static void cm_route_query_answered(int status, struct sockaddr *source,
				    struct rdma_dev_addr *addr, void *context)
{
}

static void cm_route_query_end(struct work_struct *work)
{
	struct cm_route_query *query = container_of(work, struct cm_route_query, end);

	rdma_addr_cancel(&query->addr);
	put_net(query->addr.net);
	kfree(query);
}

/*
 * Kernels disagree on the MAC for a route that has no neighbour, so ib_core is
 * asked. With nothing to wait for, rdma_resolve_ip() has the answer when it
 * returns, and we need not wait for its callback. Takes the reference to @net.
 */
static int cm_route_ask_core(struct net *net, int ifindex, const union ib_gid *sgid,
			     const union ib_gid *dgid, u8 *dmac)
{
	/* No destination has a multicast address, and the one on lo is all zeros. */
	static const u8 unanswered[ETH_ALEN] = { 0x01 };
	struct cm_route_query *query = kzalloc(sizeof(*query), GFP_NOIO | __GFP_NOWARN);
	struct sockaddr_in6 local, remote;
	unsigned int noio;
	int err;

	if (!query) {
		put_net(net);
		return -ENOMEM;
	}
	query->addr.net = net;
	query->addr.bound_dev_if = ifindex;
	memcpy(query->addr.dst_dev_addr, unanswered, ETH_ALEN);
	rdma_gid2ip((struct sockaddr *)&local, sgid);
	rdma_gid2ip((struct sockaddr *)&remote, dgid);
	noio = memalloc_noio_save();
	err = rdma_resolve_ip((struct sockaddr *)&local, (struct sockaddr *)&remote, &query->addr,
			      0, cm_route_query_answered, false, NULL);
	memalloc_noio_restore(noio);
	memcpy(dmac, query->addr.dst_dev_addr, ETH_ALEN);
	/* It succeeds too if it has had to put the question off, as when the route just changed. */
	if (!err && !memcmp(dmac, unanswered, ETH_ALEN))
		err = -EAGAIN;

	/* Cancelling may wait for ib_core's worker, which a WQ_MEM_RECLAIM queue must not do. */
	INIT_WORK(&query->end, cm_route_query_end);
	queue_work(cm_event_wq, &query->end);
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

/* A route to this host leads to lo, or in a VRF to the VRF's device, whatever the kernel. */
static bool cm_route_has_neighbour(const struct dst_entry *dst)
{
	return !(dst->dev->flags & (IFF_LOOPBACK | IFF_NOARP)) && !netif_is_l3_master(dst->dev);
}

/* -EOPNOTSUPP, with @hop_limit set, if the route has no neighbour. */
static int cm_route_by_ip(struct net_device *ndev, const union ib_gid *sgid,
			  const union ib_gid *dgid, u8 *dmac, u8 *hop_limit)
{
	const struct in6_addr *local = (const void *)sgid, *remote = (const void *)dgid;
	bool ipv4 = ipv6_addr_v4mapped(remote);
	struct dst_entry *dst;
	int err = -EOPNOTSUPP;

	if (ipv4 != ipv6_addr_v4mapped(local))
		return -EINVAL;
	dst = ipv4 ? cm_route_ipv4(ndev, local, remote, hop_limit) :
		     cm_route_ipv6(ndev, local, remote, hop_limit);
	if (IS_ERR(dst))
		return -ENETUNREACH;
	if (cm_route_has_neighbour(dst))
		err = cm_route_neighbour_mac(dst, &remote->s6_addr32[ipv4 ? 3 : 0], dmac);
	dst_release(dst);
	return err;
}

/* For RoCE, in process context. -EAGAIN if the neighbour is still being asked. */
int cm_route_next_hop(const struct ib_gid_attr *sgid_attr, const union ib_gid *dgid, u8 *dmac,
		      u8 *hop_limit)
{
	struct net_device *ndev;
	struct net *net = NULL;
	int err, ifindex;

	if (sgid_attr->gid_type == IB_GID_TYPE_ROCE && rdma_link_local_addr((void *)dgid)) {
		rdma_get_ll_mac((void *)dgid, dmac);
		*hop_limit = CM_HOP_LIMIT_MAX;
		return 0;
	}
	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(sgid_attr);
	err = PTR_ERR_OR_ZERO(ndev) ?: cm_route_by_ip(ndev, &sgid_attr->gid, dgid, dmac, hop_limit);
	if (err == -EOPNOTSUPP) {
		net = maybe_get_net(dev_net(ndev));
		ifindex = ndev->ifindex;
	}
	rcu_read_unlock();
	return net ? cm_route_ask_core(net, ifindex, &sgid_attr->gid, dgid, dmac) : err;
}

static bool cm_route_on_vlan(const struct ib_gid_attr *attr, u16 vlan)
{
	u16 attr_vlan;

	return !rdma_read_gid_l2_fields(attr, &attr_vlan, NULL) && attr_vlan == vlan;
}

/* The port's entry for that address on that VLAN, held, or an error. Any context. */
const struct ib_gid_attr *cm_route_find_gid(struct cm_port *port, const union ib_gid *gid,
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
	enum ib_gid_type type = ib_network_to_gid_type(network);
	const struct ib_wc *wc = received->wc;
	u16 vlan = wc->wc_flags & IB_WC_WITH_VLAN ? wc->vlan_id : CM_NO_VLAN;
	const struct ib_gid_attr *attr;
	union ib_gid sender, local;
	u8 hop_limit, traffic_class;
	u32 flow_label = 0;
	int err;

	ib_get_gids_from_rdma_hdr(header, network, &sender, &local);
	attr = cm_route_find_gid(port, &local, type, vlan);
	/* A tag with VLAN 0 carries only a priority, but some drivers report it as a VLAN. */
	if (IS_ERR(attr) && !vlan)
		attr = cm_route_find_gid(port, &local, type, CM_NO_VLAN);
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
	/* Echoed, the ECN bits would report congestion that our packet has not met. */
	if (type == IB_GID_TYPE_ROCE_UDP_ENCAP)
		traffic_class &= ~INET_ECN_MASK;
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
	int err;

	if (port->roce)
		return cm_route_back_roce(port, received, ah);
	err = ib_init_ah_attr_from_wc(port->dev->ib, port->num, received->wc,
				      received->recv_buf.grh, ah);
	if (!err && cm_route_grh_is_made_up(port, received)) {
		rdma_ah_set_dlid(ah, opa_get_lid_from_gid(&ah->grh.dgid));
		/* hfi1 leaves these unset, so each packet would seem to be from a new peer. */
		ah->grh.flow_label = 0;
		ah->grh.traffic_class = 0;
	}
	return err;
}
