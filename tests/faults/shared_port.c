// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Two of rdma_cm's listeners have one port number at two addresses, and so share
 * an ID. One is destroyed in a burst of requests whose accepts sleep. KASAN sees
 * any request handler that is left waiting for that listener's mutex.
 */
#include <linux/module.h>
#include <net/ipv6.h>
#include <rdma/rdma_cm.h>

#include "bed.h"

#define PORT_NUMBER	4420
#define REQUESTS	64
#define SECOND_ADDRESS	(FABRIC_ROUTER - 1)

/* The start of the private data, as the IP annex of the specification lays it out. */
struct ip_cm_header {
	u8 version;
	u8 ip_version;
	__be16 source_port;
	struct in6_addr source, destination;
};

static __be32 ip_of(struct bed *bed, unsigned int host)
{
	union ib_gid gid = fabric_host_addr(bed->fabric, host).gid;

	return ((struct in6_addr *)&gid)->s6_addr32[3];
}

static int refuse_slowly(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	atomic_inc(id->context);
	msleep(20);
	return -ECONNREFUSED;
}

KUNIT_DEFINE_ACTION_WRAPPER(destroy_listener, rdma_destroy_id, struct rdma_cm_id *);

static struct rdma_cm_id *listen_at(struct bed *bed, unsigned int host, atomic_t *requests)
{
	struct rdma_cm_id *id = rdma_create_id(&init_net, refuse_slowly, requests, RDMA_PS_TCP,
					       IB_QPT_RC);
	struct sockaddr_in address = { AF_INET, htons(PORT_NUMBER), { ip_of(bed, host) } };

	KUNIT_ASSERT_NOT_ERR_OR_NULL(bed->test, id);
	assert_ok(bed->test, kunit_add_action_or_reset(bed->test, destroy_listener, id));
	assert_ok(bed->test, rdma_bind_addr(id, (struct sockaddr *)&address));
	assert_ok(bed->test, rdma_listen(id, REQUESTS));
	return id;
}

static void request_at(struct bed *bed, unsigned int host)
{
	struct ip_cm_header header = { .ip_version = 4 << 4 };
	struct fabric_packet packet;

	forge_req(bed->fabric, FABRIC_FIRST_REMOTE, host,
		  cpu_to_be64(RDMA_PS_TCP << 16 | PORT_NUMBER), fresh_qpn(), &packet);
	header.source.s6_addr32[3] = ip_of(bed, FABRIC_FIRST_REMOTE);
	header.destination.s6_addr32[3] = ip_of(bed, host);
	memcpy(wire_data(&packet), &header, sizeof(header));
	memcpy(packet.dst.mac, fabric_host_addr(bed->fabric, SERVER_HOST).mac, ETH_ALEN);
	fabric_inject(bed->fabric, &packet);
}

static void count_rej(void *rejs, const struct fabric_packet *packet)
{
	atomic_add(wire_type(packet) == REJ, rejs);
}

static void one_listener_is_destroyed_in_a_burst(struct kunit *test)
{
	static atomic_t rejs, doomed_requests, other_requests;
	struct bed *bed = bed_create(test, &(struct fabric_config){
		.link = FABRIC_ROCE_IPV4, .last_neighbour = FABRIC_FIRST_REMOTE,
		.receive = count_rej, .context = &rejs });
	struct rdma_cm_id *doomed;

	assert_ok(test, fabric_add_ip(bed->server, 1, SECOND_ADDRESS));
	doomed = listen_at(bed, SERVER_HOST, &doomed_requests);
	listen_at(bed, SECOND_ADDRESS, &other_requests);
	for (int i = 0; i < REQUESTS; i++) {
		request_at(bed, SERVER_HOST);
		usleep_range(1000, 2000);
	}
	kunit_release_action(test, destroy_listener, doomed);
	request_at(bed, SECOND_ADDRESS);

	assert_eventually(test, atomic_read(&rejs) == REQUESTS + 1);
	KUNIT_EXPECT_GT(test, atomic_read(&doomed_requests), 0);
	KUNIT_EXPECT_LT(test, atomic_read(&doomed_requests), REQUESTS);
	KUNIT_EXPECT_EQ(test, atomic_read(&other_requests), 1);
}

static struct kunit_case shared_port_cases[] = {
	KUNIT_CASE(one_listener_is_destroyed_in_a_burst),
	{}
};

static struct kunit_suite shared_port_suite = {
	.name = "shared_port",
	.test_cases = shared_port_cases,
};
kunit_test_suite(shared_port_suite);

MODULE_DESCRIPTION("rdma_cm's listeners on one shared ID");
MODULE_LICENSE("Dual BSD/GPL");
