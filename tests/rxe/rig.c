// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/inet.h>
#include <linux/module.h>
#include <rdma/ib_cache.h>

#include "rig.h"

static const char * const addresses[][2] = {
	[VIA_IPV4] = { "::ffff:192.0.2.1", "::ffff:192.0.2.2" },
	[VIA_IPV6] = { "2001:db8::1", "2001:db8::2" },
	[VIA_ALTERNATE] = { "::ffff:198.51.100.1", "::ffff:198.51.100.2" },
	[VIA_TEMPORARY] = { "::ffff:203.0.113.1", "::ffff:203.0.113.2" },
};

static struct ib_device *devices[2];
static struct net_device *netdevs[2];

struct ib_device *rig_device(enum side side)
{
	return devices[side];
}

struct net_device *rig_netdev(enum side side)
{
	return netdevs[side];
}

union ib_gid rig_gid(enum side side, enum network network)
{
	union ib_gid gid;

	in6_pton(addresses[network][side], -1, gid.raw, -1, NULL);
	return gid;
}

KUNIT_DEFINE_ACTION_WRAPPER(put_gid_attr, rdma_put_gid_attr, const struct ib_gid_attr *);

const struct ib_gid_attr *rig_gid_attr(struct kunit *test, enum side side, enum network network)
{
	union ib_gid gid = rig_gid(side, network);
	const struct ib_gid_attr *attr;

	/* The table follows the addresses with some delay. */
	assert_eventually(test, !IS_ERR(attr = rdma_find_gid_by_port(devices[side], &gid,
								     IB_GID_TYPE_ROCE_UDP_ENCAP,
								     1, NULL)));
	assert_ok(test, kunit_add_action_or_reset(test, put_gid_attr, (void *)attr));
	return attr;
}

const u8 *rig_mac(enum side side, enum network network)
{
	static const u8 alternate[][ETH_ALEN] = {
		{ 0x02, 0x11, 0x22, 0x33, 0x55, 0x0a },
		{ 0x02, 0x11, 0x22, 0x33, 0x55, 0x0b },
	};

	return network == VIA_ALTERNATE ? alternate[side] : netdevs[side]->dev_addr;
}

struct sa_path_rec rig_path(enum side from, enum network network)
{
	struct sa_path_rec path = {
		.rec_type = SA_PATH_REC_TYPE_ROCE_V2,
		.sgid = rig_gid(from, network),
		.dgid = rig_gid(!from, network),
		.hop_limit = 64,
		.reversible = 1,
		.pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL),
		.mtu = IB_MTU_1024,
		.rate = IB_RATE_10_GBPS,
		.packet_life_time = 17,
		.roce.route_resolved = true,
	};

	memcpy(path.roce.dmac, rig_mac(!from, network), ETH_ALEN);
	return path;
}

struct pair *rig_pair_on(struct kunit *test, enum network network)
{
	const struct ib_gid_attr *attr = rig_gid_attr(test, CLIENT, network);
	struct sa_path_rec path = rig_path(CLIENT, network);
	struct pair *pair = pair_create(test, devices[CLIENT], devices[SERVER], &path);

	rig_gid_attr(test, SERVER, network);
	pair->req.ppath_sgid_attr = attr;
	return pair;
}

struct endpoint *rig_reach(struct pair *pair, enum ib_cm_state state)
{
	struct endpoint *ep = pair_reach(pair, state);

	wire_skip();
	return ep;
}

struct endpoint *rig_repeat_until_offered(struct pair *pair)
{
	int tries = 0;
	struct endpoint *ep;

	/* The CM acts on a handler's verdict a moment after the case learns it. */
	do {
		KUNIT_ASSERT_LT(pair->test, tries++, 4);
		wire_deliver(wire_last(CM_REQ_ATTR_ID));
		ep = endpoint_next_request(pair->listener, PATIENCE_MS / 4);
	} while (!ep);
	endpoint_expect(ep, IB_CM_REQ_RECEIVED);
	return ep;
}

struct fabric_packet rig_message(struct pair *pair, struct endpoint *to, enum message type)
{
	struct fabric_packet message = {};

	wire_start(&message, type);
	wire_put(&message, { TID, be64_to_cpu(wire_last(CM_REQ_ATTR_ID)->hdr.tid) },
		 { LOCAL_ID, be32_to_cpu(pair_other(pair, to)->id->local_id) },
		 { REMOTE_ID, be32_to_cpu(to->id->local_id) });
	return message;
}

void rig_forge(struct endpoint *to, const void *mad)
{
	wire_forge(wire_last(CM_REQ_ATTR_ID), side_of(to) == CLIENT, mad, MAD_SIZE);
}

struct ib_qp_attr rig_qp_attr(struct endpoint *ep, enum ib_qp_state state, int *mask)
{
	struct ib_qp_attr attr = { .qp_state = state };

	assert_ok(ep->test, ib_cm_init_qp_attr(ep->id, &attr, mask));
	return attr;
}

void rig_expect_address(struct endpoint *ep, const struct rdma_ah_attr *ah, enum network network)
{
	union ib_gid own = rig_gid(side_of(ep), network), peer = rig_gid(!side_of(ep), network);

	KUNIT_EXPECT_MEMEQ(ep->test, &ah->grh.dgid, &peer, sizeof(peer));
	KUNIT_EXPECT_MEMEQ(ep->test, ah->roce.dmac, rig_mac(!side_of(ep), network), ETH_ALEN);
	KUNIT_ASSERT_NOT_NULL(ep->test, ah->grh.sgid_attr);
	KUNIT_EXPECT_MEMEQ(ep->test, &ah->grh.sgid_attr->gid, &own, sizeof(own));
}

KUNIT_DEFINE_ACTION_WRAPPER(release_device, put_device, struct device *);

int rig_init(struct kunit *test)
{
	static const char * const names[] = { "cm_a", "cm_b" };
	enum side side;

	for (side = CLIENT; side <= SERVER; side++) {
		struct ib_device *device = ib_device_get_by_name(names[side], RDMA_DRIVER_RXE);

		KUNIT_ASSERT_NOT_NULL(test, device);
		devices[side] = device;
		netdevs[side] = ib_device_get_netdev(device, 1);
		dev_put(netdevs[side]);
		/* Keep the memory, but let a case unregister the device. */
		get_device(&device->dev);
		ib_device_put(device);
		assert_ok(test, kunit_add_action_or_reset(test, release_device, &device->dev));
	}
	admin_set_param(test, "fast_retry", 0);
	wire_tap(test, netdevs[CLIENT], netdevs[SERVER]);
	return 0;
}

MODULE_DESCRIPTION("ib_cm tests on two rxe devices");
MODULE_LICENSE("Dual BSD/GPL");
