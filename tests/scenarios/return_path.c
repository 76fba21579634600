// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The way back from a RoCE packet: its traffic class, its VLAN, and the MAC of this host. */
#include <linux/etherdevice.h>
#include <net/inet_ecn.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "../consumer/gate.h"
#include "scenario.h"

#define DSCP	0x28
#define VLAN	5

static void peer_sends_marked_req(struct scenario *s, u64 service, u8 ecn)
{
	struct fabric_packet *req = peer_drafts(s, REQ, { SERVICE_ID, service });

	req->traffic_class = DSCP | ecn;
	peer_posts(s, req);
}

static void check_reply_class(struct scenario *s, u8 ecn)
{
	if (differs(s))
		check(s, s->last_got.traffic_class, DSCP);
	else if (on(s, ROCE6))
		check(s, s->last_got.traffic_class, DSCP | ecn);
	else	/* Stock reads it from the undefined bytes before an IPv4 header. */
		check(s, s->last_got.traffic_class, 0x5a);
}

SCENARIO(replies_keep_the_dscp_and_not_the_ecn_bits, IDLE, ROCE | ROCE6)
{
	long peers = 0;
	u8 ecn;

	for (ecn = 0; ecn <= INET_ECN_MASK; ecn++, s->peer_id++) {
		peer_sends_marked_req(s, 1, ecn);
		peer_gets_refusal(s, INVALID_SERVICE_ID);
		check_reply_class(s, ecn);
		if (!ecn && differs(s))
			peers = admin_stat(s->test, "live", "peers");
	}
	/* The records of earlier cases may have expired meanwhile. */
	if (differs(s))
		check_range(s, admin_stat(s->test, "live", "peers"), 1, peers);

	reach(s, REQ_RCVD);
	ok(s, ib_send_cm_mra(s->id, IB_CM_MRA_FLAG_DELAY | MRA_TIMEOUT, some_data, MRA_DATA));
	peer_sends_marked_req(s, s->service, INET_ECN_CE);
	peer_gets(s, MRA, { ABOUT, OF_REQ });
	check_reply_class(s, INET_ECN_CE);
}

SCENARIO(traffic_class_of_a_grh_has_no_ecn_bits, IDLE, IB_GRH | OCRDMA)
{
	peer_sends_marked_req(s, 1, INET_ECN_CE);
	peer_gets_refusal(s, INVALID_SERVICE_ID);
	check(s, s->last_got.traffic_class, DSCP | INET_ECN_CE);
}

static struct fabric_packet *tag(struct fabric_packet *packet, u16 vlan)
{
	packet->tagged = true;
	packet->vlan = vlan;
	packet->sl = 3;
	return packet;
}

static void peer_finishes_connecting(struct scenario *s)
{
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	s->stage = REQ_RCVD;
	proceed(s, PASSIVE);
}

/* VLAN 0 is no VLAN: the tag only carries a priority. Some drivers report it all the same. */
SCENARIO(req_with_a_priority_tag, IDLE, ROCE_DRIVERS)
{
	peer_posts(s, tag(peer_drafts(s, REQ), 0));
	if (!on(s, MLX5_ROCE | MLX4_ROCE | HNS) || differs(s))
		peer_finishes_connecting(s);
}

SCENARIO(req_from_a_vlan_that_we_are_not_on, IDLE, ROCE_DRIVERS)
{
	peer_posts(s, tag(peer_drafts(s, REQ), VLAN));
	/* These do not report it. */
	if (on(s, BNXT_RE | ERDMA | OCRDMA))
		peer_finishes_connecting(s);
}

/* Runs @commands with $dev naming the port's net device, $ip its address and $peer the peer's. */
static void configure(struct scenario *s, const char *commands)
{
	const struct ib_gid_attr *gid = s->req.ppath_sgid_attr;
	const char *dev = rcu_dereference_raw(gid->ndev)->name;
	struct sockaddr_in6 ip, peer;

	rdma_gid2ip((struct sockaddr *)&ip, &s->path.sgid);
	rdma_gid2ip((struct sockaddr *)&peer, &s->path.dgid);
	admin_shell(s->test, "dev=%s ip=%pISc peer=%pISc mac=%pM; %s", dev, &ip, &peer,
		    s->path.roce.dmac, commands);
}

static bool has_gid_on_vlan(struct scenario *s)
{
	const struct ib_gid_attr *attr;
	bool found = false;
	int index;
	u16 vlan;

	for (index = 0; index < s->device->port_data[1].immutable.gid_tbl_len; index++) {
		attr = rdma_get_gid_attr(s->device, 1, index);
		if (IS_ERR(attr))
			continue;
		found |= attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP &&
			 !memcmp(&attr->gid, &s->path.sgid, sizeof(attr->gid)) &&
			 !rdma_read_gid_l2_fields(attr, &vlan, NULL) && vlan == VLAN;
		rdma_put_gid_attr(attr);
	}
	return found;
}

SCENARIO(tag_chooses_between_two_gids_with_one_address, IDLE, MLX4_ROCE | BNXT_RE)
{
	struct scenario *untagged;

	s = on_new_device(s, NULL);
	untagged = another(s);
	configure(s, "ip link add link $dev name tagged up type vlan id " __stringify(VLAN) ";"
		     "case $ip in *:*) ip address add $ip dev tagged nodad;;"
		     "*) ip address add $ip dev tagged;; esac;"
		     "ip route add $peer dev tagged metric 1000;"
		     "ip neighbour add $peer lladdr $mac dev tagged");
	assert_eventually(s->test, has_gid_on_vlan(s));

	peer_posts(s, tag(peer_drafts(s, REQ), VLAN));
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	peer_takes(s, tag(peer_expects(s, REP), VLAN));
	reach(untagged, PASSIVE);
}

struct resolution {
	struct rdma_dev_addr addr;
	struct completion done;
	struct gate *gate;
	int status;
};

static void resolved(int status, struct sockaddr *source, struct rdma_dev_addr *addr, void *context)
{
	struct resolution *resolution = context;
	struct gate *gate = resolution->gate;

	resolution->status = status;
	complete(&resolution->done);
	if (gate)
		gate_pass(gate);
}

/* What ib_core makes of the path. With @gate, its one worker then waits there. */
static const u8 *kernels_mac(struct scenario *s, struct gate *gate)
{
	struct resolution *resolution = run_alloc(s, sizeof(*resolution));
	struct sockaddr_in6 from, to;

	rdma_gid2ip((struct sockaddr *)&from, &s->path.sgid);
	rdma_gid2ip((struct sockaddr *)&to, &s->path.dgid);
	resolution->addr.net = &init_net;
	resolution->addr.sgid_attr = s->req.ppath_sgid_attr;
	resolution->gate = gate;
	init_completion(&resolution->done);
	ok(s, rdma_resolve_ip((struct sockaddr *)&from, (struct sockaddr *)&to, &resolution->addr,
			      1000, resolved, true, resolution));
	wait_for_completion(&resolution->done);
	ok(s, resolution->status);
	return resolution->addr.dst_dev_addr;
}

static void check_mac_of_this_host(struct scenario *s)
{
	const u8 *expected = kernels_mac(s, NULL);

	stop_watching(s);
	peer_sends(s, REQ);
	check(s, ether_addr_to_u64(req_event(s)->primary_path->roce.dmac),
	      ether_addr_to_u64(expected));
	check(s, ether_addr_to_u64(qp_attr(s, RTR)->attr.ah_attr.roce.dmac),
	      ether_addr_to_u64(expected));
}

SCENARIO(mac_of_this_host, IDLE, ROCE | ROCE6)
{
	set_ends(s, s->port, s->port);
	check_mac_of_this_host(s);
	s = another(s);
	set_ends(s, s->port, s->port2);
	check_mac_of_this_host(s);
}

/* The address stays on lo, so it is one that no other case uses. */
SCENARIO(mac_of_an_address_that_is_also_on_lo, IDLE, ROCE | ROCE6)
{
	struct fabric_packet *req;
	unsigned int host = s->peer;
	const u8 *expected;

	s = on_new_device(s, NULL);
	ok(s, fabric_add_ip(s->device, 1, host));
	req = peer_drafts(s, REQ);
	set_ends(s, host, host);
	configure(s, "ip link set lo up; ip address add $ip dev lo");
	expected = kernels_mac(s, NULL);
	check_bytes(s, expected, req->dst.mac, ETH_ALEN);

	stop_watching(s);
	req->dst.gid = req->src.gid;
	wire_put_path(req, PRI_LOCAL_LID, &s->path, 18);
	peer_posts(s, req);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	check(s, ether_addr_to_u64(qp_attr(s, RTR)->attr.ah_attr.roce.dmac),
	      ether_addr_to_u64(expected));
}

/* Which MAC that is depends on the kernel: in 6.12 it is the VRF's own. */
SCENARIO(mac_of_this_host_in_a_vrf, IDLE, ROCE | ROCE6)
{
	s = on_new_device(s, NULL);
	configure(s, "modprobe vrf; ip link add name red up type vrf table 10;"
		     "ip link set $dev master red");
	/* Joining a VRF takes the net device down for a moment, and its GIDs with it. */
	msleep(100);
	ok(s, fabric_add_ip(s->device, 1, s->port));
	set_ends(s, s->port, s->port);
	check_mac_of_this_host(s);
	admin_shell(s->test, "ip link delete red");
}

SCENARIO(req_from_this_host_and_a_busy_address_resolver, IDLE, ROCE)
{
	struct gate *gate = gate_create(s->test);

	set_ends(s, s->port, s->port);
	kernels_mac(s, gate);
	peer_sends(s, REQ);
	if (!differs(s)) {
		quiet_for(s, 2000);
		gate_open(gate);
	}
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
}
