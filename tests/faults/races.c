// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Races that need two CPUs, for either module. Every REJ must have a cause. */
#include <linux/kthread.h>
#include <linux/module.h>

#include "judge.h"

#define ROUNDS 200
#define STRANGER FABRIC_FIRST_REMOTE
#define FIRST_COMM_ID 0x1000

static unsigned int count_rejs(struct endpoint *ep)
{
	unsigned int count = 0;
	struct record *record;

	while ((record = endpoint_next(ep, 0)))
		count += record->event.event == IB_CM_REJ_RECEIVED;
	return count;
}

struct reaper {
	struct judge *judge;
	struct endpoint *listener;
	unsigned int requests;
};

static int destroy_requests(void *data)
{
	struct reaper *reaper = data;
	struct endpoint *ep;

	while (!kthread_should_stop()) {
		ep = endpoint_next_request(reaper->listener, 20);
		if (!ep)
			continue;
		fsleep(reaper->requests++ % 7 * 1000 + 1);
		judge_refuses(reaper->judge, ep->id->remote_id);
		endpoint_destroy(ep);
		KUNIT_EXPECT_LE(ep->test, count_rejs(ep), 1);
	}
	return 0;
}

KUNIT_DEFINE_ACTION_WRAPPER(stop_thread, kthread_stop, struct task_struct *);

static void __maybe_unused both_ends_destroy_before_any_reply(struct kunit *test)
{
	struct fabric_config config = { .link = FABRIC_IB };
	struct judge *judge = judge_create(test, &config);
	struct bed *bed = bed_create(test, &config);
	struct reaper *reaper = kunit_kzalloc(test, sizeof(*reaper), GFP_KERNEL);
	struct pair *pair = bed_pair(bed);
	struct task_struct *thread;
	int i;

	KUNIT_ASSERT_NOT_NULL(test, reaper);
	reaper->judge = judge;
	reaper->listener = pair->listener;
	/* A repeated REJ must not be a second event. */
	fabric_set_faults(bed->fabric, &(struct fabric_faults){ .duplicate_ppm = 500000 });
	thread = kthread_run(destroy_requests, reaper, "reaper");
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, thread);
	assert_ok(test, kunit_add_action_or_reset(test, stop_thread, thread));

	for (i = 0; i < ROUNDS; i++) {
		struct endpoint *ep = endpoint_create(test, bed->client);

		pair->req.qp_num = fresh_qpn();
		pair->req.starting_psn = i + 1;
		assert_ok(test, ib_send_cm_req(ep->id, &pair->req));
		fsleep(i % 11 * 1000 + 1);
		judge_gives_up(judge, pair->req.starting_psn);
		endpoint_destroy(ep);
		KUNIT_EXPECT_LE(test, count_rejs(ep), 1);
		endpoint_free(ep);
	}
	kunit_release_action(test, stop_thread, thread);
	KUNIT_EXPECT_GT(test, reaper->requests, ROUNDS / 4);
	KUNIT_EXPECT_GE(test, judge_rejs_seen(judge), ROUNDS);
	bed_expect_working(bed);
}

/* Busy for a varying time, so that the copies of the request meet each step of its end. */
static int drop_request(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	udelay(atomic_inc_return(id->context) % 16 * 20);
	return -ENOMEM;
}

KUNIT_DEFINE_ACTION_WRAPPER(destroy_id, ib_destroy_cm_id, struct ib_cm_id *);

/* Each port has its own receive handler, so copies to both are taken in side by side. */
static void send_to_both_ports(struct bed *bed, struct fabric_packet *packet)
{
	for (unsigned int port = 0; port < FABRIC_PORTS; port++) {
		packet->dst = fabric_host_addr(bed->fabric, SERVER_HOST + port);
		fabric_inject(bed->fabric, packet);
	}
}

/* Stock may still have copies queued when the case ends, and then rightly refuses them. */
static void listener_goes(struct judge *judge)
{
	for (unsigned int side = 0; side < 2; side++)
		judge_outage(judge, side, true);
}

static void copies_race_with_a_backlog_drop(struct kunit *test)
{
	atomic_t *requests = kunit_kzalloc(test, sizeof(*requests), GFP_KERNEL);
	struct fabric_config config = { .link = FABRIC_IB };
	struct judge *judge = judge_create(test, &config);
	struct bed *bed = bed_create(test, &config);
	struct ib_cm_id *listener = ib_create_cm_id(bed->server, drop_request, requests);
	struct fabric_packet packet;

	KUNIT_ASSERT_NOT_NULL(test, requests);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, listener);
	assert_ok(test, kunit_add_action_or_reset(test, destroy_id, listener));
	assert_ok(test, ib_cm_listen(listener, fresh_service_id()));
	forge_req(bed->fabric, STRANGER, SERVER_HOST, listener->service_id, fresh_qpn(), &packet);
	for (int round = 0; round < ROUNDS; round++) {
		int before = atomic_read(requests);

		for (int copy = 0; copy < 16; copy++) {
			fabric_inject(bed->fabric, &packet);
			udelay(100);
		}
		while (atomic_read(requests) == before) {
			fabric_inject(bed->fabric, &packet);
			usleep_range(1000, 2000);
		}
	}
	msleep(100);
	KUNIT_EXPECT_EQ(test, judge_rejs_seen(judge), 0);
	listener_goes(judge);
}

static void expect_one_request(struct judge *judge, struct endpoint *listener, unsigned int round)
{
	endpoint_request(listener);
	usleep_range(5000, 10000);
	KUNIT_ASSERT_EQ(listener->test, listener->events, round + 1);
	KUNIT_ASSERT_EQ(listener->test, judge_rejs_seen(judge), 0);
}

static void refuse_all(struct judge *judge, u32 first_comm_id, unsigned int count)
{
	while (count--)
		judge_refuses(judge, cpu_to_be32(first_comm_id + count));
	listener_goes(judge);
}

static void copies_race_on_two_ports(struct kunit *test)
{
	struct fabric_config config = { .link = FABRIC_IB };
	struct judge *judge = judge_create(test, &config);
	struct bed *bed = bed_create(test, &config);
	struct endpoint *listener = endpoint_listen(test, bed->server, fresh_service_id());
	struct fabric_packet packet;

	for (int round = 0; round < ROUNDS; round++) {
		forge_req(bed->fabric, STRANGER, SERVER_HOST, listener->id->service_id,
			  FIRST_COMM_ID + round, &packet);
		send_to_both_ports(bed, &packet);
		expect_one_request(judge, listener, round);
	}
	refuse_all(judge, FIRST_COMM_ID, ROUNDS);
}

static void fresh_copies_race_with_those_that_waited(struct kunit *test)
{
	struct fabric_config config = { .link = FABRIC_ROCE_IPV4 };
	struct judge *judge = judge_create(test, &config);
	struct bed *bed = bed_create(test, &config);
	struct endpoint *listener = endpoint_listen(test, bed->server, fresh_service_id());
	struct fabric_packet packet;

	for (int round = 0; round < ROUNDS / 4; round++) {
		unsigned int host = STRANGER + round;

		forge_req(bed->fabric, host, SERVER_HOST, listener->id->service_id,
			  FIRST_COMM_ID + round, &packet);
		for (int copy = 0; copy < 8; copy++)
			fabric_inject(bed->fabric, &packet);
		usleep_range(4000, 8000);
		assert_ok(test, fabric_set_neighbour(bed->server, 1, host,
						     fabric_host_addr(bed->fabric, host).mac));
		for (int copy = 0; copy < 16; copy++) {
			fabric_inject(bed->fabric, &packet);
			udelay(500);
		}
		expect_one_request(judge, listener, round);
	}
	refuse_all(judge, FIRST_COMM_ID, ROUNDS / 4);
}

struct poller {
	struct bed *bed;
	struct pair *pair;
	atomic_t reqs;
	bool repeated, handle_freed;
	struct completion done;
};

static void count_req(void *context, const struct fabric_packet *packet)
{
	struct poller *poller = context;

	if (wire_type(packet) == REQ)
		atomic_inc(&poller->reqs);
}

/* This kernel does not preempt itself, so no worker of the CPU runs until this returns. */
#define poll_for(condition) ({							unsigned long __deadline = jiffies + 6 * HZ;													while (!(condition) && time_before(jiffies, __deadline))			udelay(10);							(condition);							})

static int connect_and_poll(void *data)
{
	struct poller *poller = data;
	struct ib_cm_id *id = poller->pair->active->id;
	struct kunit *test = poller->bed->test;

	sched_set_fifo(current);
	KUNIT_EXPECT_EQ(test, ib_send_cm_req(id, &poller->pair->req), 0);
	poller->repeated = poll_for(atomic_read(&poller->reqs) > 2);
	endpoint_destroy(poller->pair->active);
	poller->handle_freed = poll_for(!fabric_count(poller->bed->fabric, FABRIC_AH_LIVE));
	kthread_complete_and_exit(&poller->done, 0);
}

static void a_real_time_thread_connects_and_polls(struct kunit *test)
{
	struct poller *poller = kunit_kzalloc(test, sizeof(*poller), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, poller);
	init_completion(&poller->done);
	poller->bed = bed_create(test, &(struct fabric_config){
		.link = FABRIC_IB, .receive = count_req, .context = poller });
	poller->pair = bed_pair(poller->bed);
	fabric_path(poller->bed->fabric, CLIENT_HOST, STRANGER, &poller->pair->path);
	pair_hasten(poller->pair);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, kthread_run_on_cpu(connect_and_poll, poller, 1, "poll%u"));
	wait_for_completion(&poller->done);
	KUNIT_EXPECT_TRUE(test, poller->repeated);
	KUNIT_EXPECT_TRUE(test, poller->handle_freed);
}

static struct kunit_case race_cases[] = {
#ifndef IBCM_STOCK
	/* In this one the stock module of 6.12 uses freed memory. */
	KUNIT_CASE(both_ends_destroy_before_any_reply),
#endif
	KUNIT_CASE(copies_race_with_a_backlog_drop),
	KUNIT_CASE(copies_race_on_two_ports),
	KUNIT_CASE(fresh_copies_race_with_those_that_waited),
	KUNIT_CASE(a_real_time_thread_connects_and_polls),
	{}
};

static struct kunit_suite race_suite = { .name = "races", .test_cases = race_cases };
kunit_test_suite(race_suite);

MODULE_DESCRIPTION("ib_cm on two CPUs");
MODULE_LICENSE("Dual BSD/GPL");
