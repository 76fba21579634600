// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rxe finds the MAC itself and so passes traffic with a wrong one. Hardware does not. */
#include "rig.h"

static const struct route {
	const char *name;
	enum network network;
} routes[] = {
	{ "IPv4", VIA_IPV4 }, { "IPv6", VIA_IPV6 }, { "static neighbour", VIA_ALTERNATE },
};

KUNIT_ARRAY_PARAM_DESC(route, routes, name);

static void expect_rtr_address(struct endpoint *ep, enum network network)
{
	struct ib_qp_attr attr;
	int mask;

	attr = rig_qp_attr(ep, IB_QPS_RTR, &mask);
	KUNIT_EXPECT_TRUE(ep->test, mask & IB_QP_AV);
	rig_expect_address(ep, &attr.ah_attr, network);
}

static void rtr_attributes_hold_the_peers_mac(struct kunit *test)
{
	enum network network = ((const struct route *)test->param_value)->network;
	struct pair *pair;

	/* The first REQ finds no neighbour entry, and the second finds one. */
	admin_shell(test, "ip neighbour flush dev veth_b");
	for (int i = 0; i < 2; i++) {
		pair = rig_pair_on(test, network);
		pair_send_req(pair);
		KUNIT_EXPECT_MEMEQ(test, pair->request->primary_path.roce.dmac,
				   rig_mac(CLIENT, network), ETH_ALEN);
		expect_rtr_address(pair->passive, network);
		pair_send_rep(pair);
		expect_rtr_address(pair->active, network);
		pair_send_rtu(pair);
	}
}

static void a_new_request_sees_a_changed_mac(struct kunit *test)
{
	static const char command[] = "ip neighbour replace 198.51.100.1 dev veth_b lladdr %pM";
	static const u8 moved[ETH_ALEN] = { 0x02, 0x11, 0x22, 0x33, 0x66, 0x0a };
	struct pair *pair = rig_pair_on(test, VIA_ALTERNATE);
	struct ib_qp_attr attr;
	int mask;

	pair_reach(pair, IB_CM_ESTABLISHED);
	admin_shell(test, command, moved);
	pair = rig_pair_on(test, VIA_ALTERNATE);
	attr = rig_qp_attr(pair_reach(pair, IB_CM_REQ_RCVD), IB_QPS_RTR, &mask);
	KUNIT_EXPECT_MEMEQ(test, attr.ah_attr.roce.dmac, moved, ETH_ALEN);
	admin_shell(test, command, rig_mac(CLIENT, VIA_ALTERNATE));
}

/* A send from a deleted GID can put rxe's GSI queue pair in error for good. */
static void a_deleted_address_ends_its_lingering_connection(struct kunit *test)
{
	const struct ib_gid_attr *gid;
	struct packet *dreq;
	struct pair *pair;

	admin_shell(test, "ip address add 203.0.113.1/24 dev veth_a; "
			  "ip address add 203.0.113.2/24 dev veth_b");
	pair = rig_pair_on(test, VIA_TEMPORARY);
	gid = pair->req.ppath_sgid_attr;
	/* The table's and ours. */
	KUNIT_ASSERT_EQ(test, admin_gid_references(gid), 2);

	pair->req.remote_cm_response_timeout = 18;
	pair->path.packet_life_time = 8;
	rig_reach(pair, IB_CM_ESTABLISHED);
	wire_cut(true);
	endpoint_destroy(pair->active);
	dreq = wire_expect(CM_DREQ_ATTR_ID);
	wire_expect_repeating(dreq);

	admin_shell(test, "ip address delete 203.0.113.1/24 dev veth_a");
	assert_within(test, 3000, admin_gid_references(gid) == 1);
	wire_expect_stopped(dreq);
	wire_cut(false);
	pair_reach(rig_pair(test), IB_CM_TIMEWAIT);
}

static struct kunit_case address_cases[] = {
	KUNIT_CASE_PARAM(rtr_attributes_hold_the_peers_mac, route_gen_params),
	KUNIT_CASE(a_new_request_sees_a_changed_mac),
	KUNIT_CASE(a_deleted_address_ends_its_lingering_connection),
	{}
};

RIG_SUITE(address);
