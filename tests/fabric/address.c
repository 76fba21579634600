// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* From host numbers to addresses, paths and headers, and back. */
#include <linux/etherdevice.h>
#include <linux/udp.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_pack.h>
#include <rdma/opa_addr.h>

#include "managed.h"

#define MAC_BASE	0x02fab0000000ULL
#define ROUTED_PREFIX	0xfec0000000000001ULL
#define OPA_LID_BASE	0x100000
#define HOP_LIMIT	64

/* What a port has at power-on, or for good if no subnet manager will configure it. */
void fabric_port_reset(struct fabric_port *port)
{
	static const u16 pkeys[FABRIC_PORTS][FABRIC_PKEYS] = {
		{ FABRIC_PKEY_DEFAULT, FABRIC_PKEY_FULL, FABRIC_PKEY_LIMITED },
		{ FABRIC_PKEY_DEFAULT, FABRIC_PKEY_LIMITED, FABRIC_PKEY_FULL },
	};

	memcpy(port->pkeys, pkeys[port->num - 1], sizeof(port->pkeys));
	fabric_port_info_init(&port->info);
	if (port->fabric->config.managed) {
		memset(port->pkeys + 1, 0, sizeof(port->pkeys) - sizeof(*port->pkeys));
	} else {
		port->info.linkspeed_portstate = IB_PORT_ACTIVE;
		port->info.mkeyprot_resv_lmc = port->fabric->config.lmc;
	}
}

unsigned int fabric_port_host(struct ib_device *device, u32 port)
{
	return to_fabric_port(device, port)->host;
}
EXPORT_SYMBOL_GPL(fabric_port_host);

__be64 fabric_host_guid(const struct fabric *fabric, unsigned int host)
{
	return cpu_to_be64(fabric->guid_base | host);
}
EXPORT_SYMBOL_GPL(fabric_host_guid);

static u32 lid_base(const struct fabric *fabric)
{
	return fabric->config.link == FABRIC_OPA ? OPA_LID_BASE : 0;
}

struct fabric_addr fabric_host_addr(const struct fabric *fabric, unsigned int host)
{
	bool routed = host >= FABRIC_FIRST_ROUTED;
	unsigned int next_hop = routed ? FABRIC_ROUTER : host;
	struct fabric_addr addr = {};
	struct in6_addr *ip = (struct in6_addr *)&addr.gid;

	if (!fabric_is_roce(fabric)) {
		addr.lid = lid_base(fabric) + (next_hop << fabric->config.lmc);
		if (fabric->sw && host - 1 < FABRIC_SWITCH_PORTS)
			addr.lid = be16_to_cpu(fabric->ports[host - 1].info.lid);
		addr.gid.global.subnet_prefix = cpu_to_be64(routed ? ROUTED_PREFIX :
								      FABRIC_GID_PREFIX);
		addr.gid.global.interface_id = fabric_host_guid(fabric, host);
		return addr;
	}

	u64_to_ether_addr(MAC_BASE | fabric->subnet << 16 | next_hop, addr.mac);
	if (fabric->config.link == FABRIC_ROCE_IPV4)
		ipv6_addr_set_v4mapped(htonl(10 << 24 | (128 + fabric->subnet) << 16 | host), ip);
	else
		ipv6_addr_set(ip, htonl(0xfd00fab0), htonl(fabric->subnet), 0, htonl(host));
	return addr;
}
EXPORT_SYMBOL_GPL(fabric_host_addr);

unsigned int fabric_addr_host(const struct fabric *fabric, const struct fabric_addr *addr)
{
	u16 by_gid = be64_to_cpu(addr->gid.global.interface_id);
	struct fabric_port *port;
	u64 host;

	if (fabric->sw) {
		port = fabric_switch_route(fabric->sw, addr->lid);
		return port ? port->host : 0;
	}
	if (fabric_is_roce(fabric))
		host = ether_addr_to_u64(addr->mac) ^ (MAC_BASE | fabric->subnet << 16);
	else
		host = (addr->lid - lid_base(fabric)) >> fabric->config.lmc;

	if (host == FABRIC_ROUTER && by_gid >= FABRIC_FIRST_ROUTED)
		return by_gid;
	return host < FABRIC_FIRST_ROUTED ? host : 0;
}
EXPORT_SYMBOL_GPL(fabric_addr_host);

static u8 hop_limit(const struct fabric *fabric, unsigned int from, unsigned int to)
{
	if (fabric_is_roce(fabric) || max(from, to) >= FABRIC_FIRST_ROUTED)
		return HOP_LIMIT;
	return fabric->config.grh;
}

void fabric_path(const struct fabric *fabric, unsigned int from, unsigned int to,
		 struct sa_path_rec *path)
{
	struct fabric_addr src = fabric_host_addr(fabric, from);
	struct fabric_addr dst = fabric_host_addr(fabric, to);

	*path = (struct sa_path_rec) {
		.sgid = src.gid,
		.dgid = dst.gid,
		.hop_limit = hop_limit(fabric, from, to),
		.reversible = 1,
		.pkey = cpu_to_be16(FABRIC_PKEY_DEFAULT),
		.mtu = IB_MTU_1024,
		.rate = IB_RATE_10_GBPS,
		.packet_life_time = 16,
	};
	if (fabric_is_roce(fabric)) {
		path->rec_type = fabric->traits.roce_v1_only ? SA_PATH_REC_TYPE_ROCE_V1 :
							       SA_PATH_REC_TYPE_ROCE_V2;
		path->roce.route_resolved = true;
		sa_path_set_dmac(path, dst.mac);
	} else {
		path->rec_type = lid_base(fabric) ? SA_PATH_REC_TYPE_OPA : SA_PATH_REC_TYPE_IB;
		sa_path_set_slid(path, src.lid);
		sa_path_set_dlid(path, dst.lid);
	}
}
EXPORT_SYMBOL_GPL(fabric_path);

const struct ib_gid_attr *fabric_path_sgid(struct ib_device *device, struct sa_path_rec *path)
{
	return rdma_find_gid(device, &path->sgid, sa_conv_pathrec_to_gid_type(path), NULL);
}
EXPORT_SYMBOL_GPL(fabric_path_sgid);

void fabric_packet_init(const struct fabric *fabric, unsigned int from, unsigned int to,
			struct fabric_packet *packet)
{
	memset(packet, 0, sizeof(*packet));
	packet->src = fabric_host_addr(fabric, from);
	packet->dst = fabric_host_addr(fabric, to);
	packet->hop_limit = hop_limit(fabric, from, to);
	packet->grh = packet->hop_limit;
	if (!packet->grh) {
		packet->src.gid = (union ib_gid) {};
		packet->dst.gid = (union ib_gid) {};
	}
	packet->roce_v1 = fabric->traits.roce_v1_only;
	packet->src_qp = 1;
	packet->dst_qp = 1;
	packet->pkey = FABRIC_PKEY_DEFAULT;
	packet->len = sizeof(packet->mad);
}
EXPORT_SYMBOL_GPL(fabric_packet_init);

enum rdma_network_type fabric_network_type(const struct fabric *fabric,
					   const struct fabric_packet *packet)
{
	if (!fabric_is_roce(fabric))
		return RDMA_NETWORK_IB;
	if (packet->roce_v1)
		return RDMA_NETWORK_ROCE_V1;
	if (ipv6_addr_v4mapped((const struct in6_addr *)&packet->dst.gid))
		return RDMA_NETWORK_IPV4;
	return RDMA_NETWORK_IPV6;
}

/* Fills the 40 bytes that precede a received MAD. */
void fabric_network_header(const struct fabric *fabric, const struct fabric_packet *packet,
			   union rdma_network_hdr *header)
{
	enum rdma_network_type type = fabric_network_type(fabric, packet);
	unsigned int len = IB_BTH_BYTES + IB_DETH_BYTES + packet->len + FABRIC_ICRC_BYTES;
	struct iphdr *ip = &header->roce4grh;

	/* Hardware leaves what it does not write undefined: make reliance on it show. */
	memset(header, 0xa5, sizeof(*header));
	if (!packet->grh)
		return;

	if (type == RDMA_NETWORK_IPV4) {
		*ip = (struct iphdr) {
			.version = 4,
			.ihl = sizeof(*ip) / 4,
			.tos = packet->traffic_class,
			.tot_len = htons(sizeof(*ip) + sizeof(struct udphdr) + len),
			.ttl = packet->hop_limit,
			.protocol = IPPROTO_UDP,
		};
		memcpy(&ip->saddr, &packet->src.gid.raw[12], sizeof(ip->saddr));
		memcpy(&ip->daddr, &packet->dst.gid.raw[12], sizeof(ip->daddr));
		ip_send_check(ip);
		return;
	}

	if (type == RDMA_NETWORK_IPV6)
		len += sizeof(struct udphdr);
	header->ibgrh = (struct ib_grh) {
		.version_tclass_flow = htonl(6 << 28 | packet->traffic_class << 20 |
					     packet->flow_label),
		.paylen = htons(len),
		.next_hdr = type == RDMA_NETWORK_IPV6 ? IPPROTO_UDP : 0x1b,
		.hop_limit = packet->hop_limit,
		.sgid = packet->src.gid,
		.dgid = packet->dst.gid,
	};
}
