// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A RoCE port's net device. It carries no traffic: it is there for the GID
 * table, routes and neighbours, which modules can set only through rtnetlink.
 */
#include <linux/etherdevice.h>
#include <linux/iopoll.h>
#include <linux/rtnetlink.h>
#include <net/netlink.h>
#include <net/sock.h>
#include <rdma/ib_cache.h>

#include "internal.h"

#define HOST_BITS		15	/* of the hosts before FABRIC_FIRST_ROUTED */
#define GID_TABLE_WAIT_US	(60 * USEC_PER_SEC)

struct request {
	struct nlmsghdr header;
	u8 body[128];
};

static bool is_ipv4(const struct fabric_port *port)
{
	return port->fabric->config.link == FABRIC_ROCE_IPV4;
}

static u8 family(const struct fabric_port *port)
{
	return is_ipv4(port) ? AF_INET : AF_INET6;
}

static u8 prefix_len(const struct fabric_port *port)
{
	return (is_ipv4(port) ? 32 : 128) - HOST_BITS;
}

static void request_init(struct request *request, u16 type, const void *body, size_t len)
{
	*request = (struct request) {
		.header.nlmsg_len = NLMSG_SPACE(len),
		.header.nlmsg_type = type,
		.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK,
	};
	if (type != RTM_DELADDR && type != RTM_DELNEIGH)
		request->header.nlmsg_flags |= NLM_F_CREATE | NLM_F_REPLACE;
	memcpy(request->body, body, len);
}

static void request_put(struct request *request, u16 type, const void *data, size_t len)
{
	struct nlattr *attr = (void *)request + request->header.nlmsg_len;

	attr->nla_type = type;
	attr->nla_len = nla_attr_size(len);
	memcpy(nla_data(attr), data, len);
	request->header.nlmsg_len += nla_total_size(len);
}

static void request_put_ip(struct request *request, u16 type, const struct fabric_port *port,
			   unsigned int host)
{
	union ib_gid gid = fabric_host_addr(port->fabric, host).gid;
	size_t len = is_ipv4(port) ? sizeof(struct in_addr) : sizeof(gid);

	request_put(request, type, gid.raw + sizeof(gid) - len, len);
}

static int request_send(struct request *request)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK };
	struct msghdr out = { .msg_name = &kernel, .msg_namelen = sizeof(kernel) }, in = {};
	struct kvec vec = { request, request->header.nlmsg_len };
	struct socket *sock;
	int ret;

	ret = sock_create_kern(&init_net, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE, &sock);
	if (ret)
		return ret;
	ret = kernel_sendmsg(sock, &out, &vec, 1, vec.iov_len);
	if (ret >= 0)
		ret = kernel_recvmsg(sock, &in, &vec, 1, vec.iov_len, MSG_DONTWAIT);
	sock_release(sock);
	return ret < 0 ? ret : ((struct nlmsgerr *)request->body)->error;
}

static int change_ip(struct fabric_port *port, u16 type, unsigned int host)
{
	/* Only the port's own address has the prefix, so no other is its secondary. */
	struct ifaddrmsg body = {
		.ifa_family = family(port),
		.ifa_prefixlen = prefix_len(port) + (host == port->host ? 0 : HOST_BITS),
		.ifa_flags = is_ipv4(port) ? 0 : IFA_F_NODAD,
		.ifa_index = port->netdev->ifindex,
	};
	struct request request;

	request_init(&request, type, &body, sizeof(body));
	request_put_ip(&request, IFA_LOCAL, port, host);
	return request_send(&request);
}

static int add_router(struct fabric_port *port)
{
	struct rtmsg body = {
		.rtm_family = family(port),
		.rtm_dst_len = prefix_len(port),
		.rtm_table = RT_TABLE_MAIN,
		.rtm_protocol = RTPROT_STATIC,
		.rtm_type = RTN_UNICAST,
	};
	struct request request;

	request_init(&request, RTM_NEWROUTE, &body, sizeof(body));
	request_put_ip(&request, RTA_DST, port, FABRIC_FIRST_ROUTED);
	request_put_ip(&request, RTA_GATEWAY, port, FABRIC_ROUTER);
	request_put(&request, RTA_OIF, &port->netdev->ifindex, sizeof(u32));
	request_put(&request, RTA_PRIORITY, &port->host, sizeof(u32));
	return request_send(&request);
}

int fabric_set_neighbour(struct ib_device *device, u32 num, unsigned int host, const u8 *mac)
{
	struct fabric_port *port = to_fabric_port(device, num);
	struct ndmsg body = {
		.ndm_family = family(port),
		.ndm_ifindex = port->netdev->ifindex,
		.ndm_state = NUD_PERMANENT,
	};
	struct request request;

	request_init(&request, mac ? RTM_NEWNEIGH : RTM_DELNEIGH, &body, sizeof(body));
	request_put_ip(&request, NDA_DST, port, host);
	if (mac)
		request_put(&request, NDA_LLADDR, mac, ETH_ALEN);
	return request_send(&request);
}
EXPORT_SYMBOL_GPL(fabric_set_neighbour);

static bool has_gid(struct ib_device *device, u32 num, unsigned int host)
{
	struct fabric *fabric = to_fabric_device(device)->fabric;
	union ib_gid gid = fabric_host_addr(fabric, host).gid;
	enum ib_gid_type type = IB_GID_TYPE_ROCE_UDP_ENCAP;
	const struct ib_gid_attr *attr;

	if (fabric->traits.roce_v1_only)
		type = IB_GID_TYPE_ROCE;
	attr = rdma_find_gid_by_port(device, &gid, type, num, NULL);
	if (IS_ERR(attr))
		return false;
	rdma_put_gid_attr(attr);
	return true;
}

static int await_gid(struct ib_device *device, u32 num, unsigned int host, bool wanted)
{
	bool found;

	return read_poll_timeout(has_gid, found, found == wanted, USEC_PER_MSEC,
				 GID_TABLE_WAIT_US, false, device, num, host);
}

int fabric_add_ip(struct ib_device *device, u32 num, unsigned int host)
{
	return change_ip(to_fabric_port(device, num), RTM_NEWADDR, host) ?:
	       await_gid(device, num, host, true);
}
EXPORT_SYMBOL_GPL(fabric_add_ip);

int fabric_delete_ip(struct ib_device *device, u32 num, unsigned int host)
{
	return change_ip(to_fabric_port(device, num), RTM_DELADDR, host) ?:
	       await_gid(device, num, host, false);
}
EXPORT_SYMBOL_GPL(fabric_delete_ip);

void fabric_delete_netdev(struct ib_device *device, u32 num)
{
	struct fabric_port *port = to_fabric_port(device, num);

	ib_device_set_netdev(device, NULL, num);
	/* This waits for the GID table, whose entries hold the net device. */
	fabric_netdev_destroy(port);
}
EXPORT_SYMBOL_GPL(fabric_delete_netdev);

static netdev_tx_t discard(struct sk_buff *skb, struct net_device *netdev)
{
	dev_kfree_skb(skb);
	return NETDEV_TX_OK;
}

static const struct net_device_ops netdev_ops = {
	.ndo_start_xmit = discard,
};

static int register_port_netdev(struct fabric_port *port)
{
	struct fabric_addr addr = fabric_host_addr(port->fabric, port->host);
	struct net_device *netdev = alloc_netdev(0, "fabric%d", NET_NAME_ENUM, ether_setup);
	int err;

	if (!netdev)
		return -ENOMEM;
	netdev->netdev_ops = &netdev_ops;
	netdev->priv_flags |= IFF_NO_QUEUE;
	eth_hw_addr_set(netdev, addr.mac);
	err = register_netdev(netdev);
	if (err) {
		free_netdev(netdev);
		return err;
	}

	port->netdev = netdev;
	rtnl_lock();
	err = dev_open(netdev, NULL);
	rtnl_unlock();
	return err;
}

/* Before the device registers, so that its first GID table is complete. */
int fabric_netdev_create(struct ib_device *device, u32 num)
{
	struct fabric_port *port = to_fabric_port(device, num);
	unsigned int last = max_t(unsigned int, port->fabric->config.last_neighbour, FABRIC_ROUTER);
	unsigned int host;
	int err;

	err = register_port_netdev(port) ?:
	      change_ip(port, RTM_NEWADDR, port->host) ?:
	      add_router(port);
	for (host = 1; host <= last && !err; host++) {
		struct fabric_addr addr = fabric_host_addr(port->fabric, host);

		err = fabric_set_neighbour(device, num, host, addr.mac);
	}
	return err ?: ib_device_set_netdev(device, port->netdev, num);
}

void fabric_netdev_destroy(struct fabric_port *port)
{
	struct net_device *netdev = port->netdev;

	if (!netdev)
		return;
	/* First, since receiving reads it under RCU and unregistering waits for a grace period. */
	WRITE_ONCE(port->netdev, NULL);
	unregister_netdev(netdev);
	free_netdev(netdev);
}
