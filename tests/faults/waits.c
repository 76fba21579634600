// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What waits for a neighbour, a worker, a reader or memory must hold up nothing else. */
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <trace/events/kmem.h>

#include "bed.h"

#define UNRESOLVED_HOST FABRIC_FIRST_REMOTE

static struct bed *roce_bed(struct kunit *test)
{
	return bed_create(test, &(struct fabric_config){ .link = FABRIC_ROCE_IPV4 });
}

static void unresolvable_sources_delay_no_other(struct kunit *test)
{
	struct bed *bed = roce_bed(test);
	struct endpoint *listener = bed_pair(bed)->listener;
	ktime_t start = ktime_get();
	int i;

	for (i = 0; i < 16; i++) {
		struct pair *pair = bed_pair(bed);

		pair->listener = listener;
		pair->req.service_id = listener->id->service_id;
		bed_request(bed, UNRESOLVED_HOST + i % 4, pair->req.service_id);
		bed_request(bed, UNRESOLVED_HOST + 4, fresh_service_id());
		pair_reach(pair, IB_CM_ESTABLISHED);
	}
	/* All of them together take less than one failed look-up. */
	KUNIT_EXPECT_LT(test, ktime_ms_delta(ktime_get(), start), 500);
	endpoint_expect_silence(listener, 10000);
	KUNIT_EXPECT_EQ(test, listener->events, 16);
}

static void replies_that_wait_for_a_handle_delay_no_burst(struct kunit *test)
{
	struct bed *bed = bed_create(test, &(struct fabric_config){ .link = FABRIC_IB });
	ktime_t start;

	admin_set_param(test, "burst_requests", 0);
	/* This leaves the handles between client and server in the cache. */
	bed_expect_working(bed);
	fabric_set_faults(bed->fabric, &(struct fabric_faults){ .ah_delay_us = 500000 });
	start = ktime_get();
	for (int i = 0; i < 16; i++)
		bed_request(bed, FABRIC_FIRST_REMOTE + i, fresh_service_id());
	bed_expect_working(bed);
	KUNIT_EXPECT_LT(test, ktime_ms_delta(ktime_get(), start), 400);
	KUNIT_EXPECT_EQ(test, admin_stat(test, "live", "parked"), 12);
}

static void resolve(struct bed *bed, unsigned int host)
{
	assert_ok(bed->test, fabric_set_neighbour(bed->server, 1, host,
						  fabric_host_addr(bed->fabric, host).mac));
}

static void a_request_waits_for_its_neighbour(struct kunit *test)
{
	struct bed *bed = roce_bed(test);
	struct endpoint *listener = bed_pair(bed)->listener;
	struct record *request;

	bed_request(bed, UNRESOLVED_HOST, listener->id->service_id);
	endpoint_expect_silence(listener, 100);
	resolve(bed, UNRESOLVED_HOST);
	request = endpoint_expect(endpoint_request(listener), IB_CM_REQ_RECEIVED);
	KUNIT_EXPECT_MEMEQ(test, request->primary_path.roce.dmac,
			   fabric_host_addr(bed->fabric, UNRESOLVED_HOST).mac, ETH_ALEN);
}

/* Here and below the listener's owner is freed, so KASAN would see a late handler. */
static void a_listener_leaves_while_requests_wait_for_a_neighbour(struct kunit *test)
{
	struct bed *bed = roce_bed(test);
	struct endpoint *listener = endpoint_listen(test, bed->server, fresh_service_id());
	int i;

	for (i = 0; i < 8; i++)
		bed_request(bed, UNRESOLVED_HOST + i % 2, listener->id->service_id);
	endpoint_expect_silence(listener, 100);
	endpoint_free(listener);
	resolve(bed, UNRESOLVED_HOST);
	assert_eventually(test, !admin_stat(test, "live", "events"));
	msleep(5000);
	bed_expect_working(bed);
}

struct opener {
	struct delayed_work work;
	struct gate *gate;
};

static void open_gate(struct work_struct *work)
{
	gate_open(container_of(work, struct opener, work.work)->gate);
}

static void a_listener_leaves_while_requests_wait_for_a_worker(struct kunit *test)
{
	struct bed *bed = bed_create(test, &(struct fabric_config){ .link = FABRIC_IB });
	struct endpoint *listener = endpoint_listen(test, bed->server, fresh_service_id());
	struct opener opener = { .gate = gate_create(test) };
	unsigned int running, i;

	listener->hook_data = opener.gate;
	listener->hook = wait_at_gate;
	for (i = 0; i < 100; i++)
		bed_request(bed, FABRIC_FIRST_REMOTE, listener->id->service_id);
	msleep(100);
	running = atomic_read(&opener.gate->arrivals);
	KUNIT_ASSERT_GT(test, running, 0);
	KUNIT_ASSERT_LT(test, running, 100);
	bed_expect_working(bed);

	INIT_DELAYED_WORK_ONSTACK(&opener.work, open_gate);
	schedule_delayed_work(&opener.work, HZ);
	endpoint_destroy(listener);
	KUNIT_EXPECT_EQ(test, listener->events, running);
	flush_delayed_work(&opener.work);
	destroy_delayed_work_on_stack(&opener.work);
	endpoint_free(listener);
	msleep(1000);
	KUNIT_EXPECT_EQ(test, atomic_read(&opener.gate->arrivals), running);
}

/* A timer left running would keep the message and its connection, and outlast an unload. */
static void an_answer_cancels_the_timer(struct kunit *test)
{
	struct bed *bed = bed_create(test, &(struct fabric_config){ .link = FABRIC_IB });

	admin_set_param(test, "fast_retry", 0);
	pair_reach(bed_pair(bed), IB_CM_TIMEWAIT);
	assert_within(test, 100, !admin_stat(test, "live", "messages"));
}

/* As under a pager. Both tables shrink, and the objects where the readers stopped are freed. */
static void a_reader_waits_while_its_table_empties(struct kunit *test)
{
	struct bed *bed = bed_create(test, &(struct fabric_config){ .link = FABRIC_IB });
	struct file *files[] = {
		admin_open(test, "/sys/kernel/debug/ib_cm/connections"),
		admin_open(test, "/sys/kernel/debug/ib_cm/peers"),
	};
	struct pair *pair = bed_pair(bed);
	char text[400];

	admin_set_param(test, "fast_retry", 0);
	for (int i = 0; i < 200; i++) {
		fabric_path(bed->fabric, CLIENT_HOST, FABRIC_FIRST_REMOTE + i, &pair->path);
		assert_ok(test, ib_send_cm_req(endpoint_create(test, bed->client)->id, &pair->req));
	}
	bed_settle();
	for (int i = 0; i < ARRAY_SIZE(files); i++)
		KUNIT_ASSERT_EQ(test, admin_read_on(files[i], text, sizeof(text)), sizeof(text));

	fabric_remove_device(bed->client);
	/* Until kfree_rcu() has been through. */
	ssleep(20);
	for (int i = 0; i < ARRAY_SIZE(files); i++) {
		ssize_t rest = admin_read_on(files[i], text, sizeof(text));
		int lines = 0;

		/* The end of the line that was begun, and the one row that had been copied out. */
		KUNIT_ASSERT_GT(test, rest, 0);
		for (int at = 0; at < rest; at++)
			lines += text[at] == '\n';
		KUNIT_EXPECT_LE(test, lines, 2);
		KUNIT_EXPECT_EQ(test, text[rest - 1], '\n');
		KUNIT_EXPECT_EQ(test, admin_read_on(files[i], text, sizeof(text)), 0);
	}
}

struct census {
	atomic_t allocations, with_io;
	unsigned long culprit;
};

static void count_allocation(struct census *census, unsigned long site, gfp_t flags)
{
	/* Only the recording consumer's cannot fail. */
	if (flags & __GFP_NOFAIL || !called_from_cm())
		return;
	atomic_inc(&census->allocations);
	if (current_gfp_context(flags) & (__GFP_IO | __GFP_FS)) {
		atomic_inc(&census->with_io);
		census->culprit = site;
	}
}

static void on_kmalloc(void *census, unsigned long site, const void *object, size_t asked,
		       size_t given, gfp_t flags, int node)
{
	count_allocation(census, site, flags);
}

static void on_cache_alloc(void *census, unsigned long site, const void *object,
			   struct kmem_cache *cache, gfp_t flags, int node)
{
	count_allocation(census, site, flags);
}

static void end_census(void *census)
{
	unregister_trace_kmalloc(on_kmalloc, census);
	unregister_trace_kmem_cache_alloc(on_cache_alloc, census);
	tracepoint_synchronize_unregister();
}

static void allocations_start_no_io(struct kunit *test)
{
	struct census *census = kunit_kzalloc(test, sizeof(*census), GFP_KERNEL);
	struct bed *bed = bed_create(test, &(struct fabric_config){ .link = link_param(test) });
	enum ib_cm_state state;

	KUNIT_ASSERT_NOT_NULL(test, census);
	assert_ok(test, kunit_add_action(test, end_census, census));
	assert_ok(test, register_trace_kmalloc(on_kmalloc, census));
	assert_ok(test, register_trace_kmem_cache_alloc(on_cache_alloc, census));
	for (state = 0; state <= IB_CM_SIDR_REQ_RCVD; state++) {
		struct pair *pair = bed_pair(bed);

		pair_hasten(pair);
		pair_reach(pair, state);
		if (state == IB_CM_ESTABLISHED) {
			assert_ok(test, make_call(pair, pair->active->id, CALL_LAP));
			endpoint_expect(pair->active, IB_CM_APR_RECEIVED);
		}
		bed_request(bed, UNRESOLVED_HOST, pair->req.service_id);
		msleep(2 * HASTY_INTERVAL_MS);
		pair_free(pair);
	}
	kunit_release_action(test, end_census, census);
	KUNIT_EXPECT_GT(test, atomic_read(&census->allocations), 100);
	KUNIT_EXPECT_EQ_MSG(test, atomic_read(&census->with_io), 0, "one is at %pS",
			    (void *)census->culprit);
}

static void answer_with_interrupts_off(struct endpoint *ep)
{
	struct ib_cm_sidr_rep_param rep = { .qp_num = 7 };
	bool stayed_off;
	int ret;

	local_irq_disable();
	ret = ib_send_cm_sidr_rep(ep->id, &rep);
	stayed_off = irqs_disabled();
	local_irq_enable();
	KUNIT_EXPECT_TRUE(ep->test, stayed_off);
	KUNIT_EXPECT_TRUE(ep->test, !ret || ret == -EIO);
}

static void parallel_sidr_requests_leave_the_tables_empty(struct kunit *test)
{
	struct bed *bed = bed_create(test, &(struct fabric_config){ .link = FABRIC_IB });
	struct pair *pair = bed_pair(bed);
	struct ib_cm_sidr_req_param req;
	struct endpoint *clients[120], *ep;
	unsigned int i, requests = 0;

	pair_hasten(pair);
	req = pair_sidr_req(pair);
	fabric_set_faults(bed->fabric, &(struct fabric_faults){
		.seed = 1, .post_error_ppm = 100000, .completion_error_ppm = 100000 });
	for (i = 0; i < ARRAY_SIZE(clients); i++) {
		clients[i] = endpoint_create(test, bed->client);
		if (ib_send_cm_sidr_req(clients[i]->id, &req) || i % 4 == 0)
			endpoint_destroy(clients[i]);
	}
	while ((ep = endpoint_next_request(pair->listener, 1000))) {
		if (requests++ % 3)
			answer_with_interrupts_off(ep);
		endpoint_destroy(ep);
	}
	KUNIT_EXPECT_GT(test, requests, ARRAY_SIZE(clients) / 2);
	KUNIT_EXPECT_GT(test, fabric_count(bed->fabric, FABRIC_POST_ERRORS), 0);

	for (i = 0; i < ARRAY_SIZE(clients); i++) {
		if (!clients[i]->gone) {
			KUNIT_EXPECT_NOT_NULL(test, endpoint_next(clients[i], PATIENCE_MS));
			KUNIT_EXPECT_EQ(test, clients[i]->events, 1);
		}
		endpoint_free(clients[i]);
	}
	pair_free(pair);
	/* By themselves, with the devices still there. */
	for (i = 0; i < 20 && admin_stat(test, "live", NULL); i++)
		ssleep(10);
	KUNIT_EXPECT_EQ(test, admin_stat(test, "live", NULL), 0);
	KUNIT_EXPECT_EQ(test, fabric_count(bed->fabric, FABRIC_AH_LIVE), 0);
}

static struct kunit_case wait_cases[] = {
	KUNIT_CASE(unresolvable_sources_delay_no_other),
	KUNIT_CASE(replies_that_wait_for_a_handle_delay_no_burst),
	KUNIT_CASE(a_request_waits_for_its_neighbour),
	KUNIT_CASE(a_listener_leaves_while_requests_wait_for_a_neighbour),
	KUNIT_CASE(a_listener_leaves_while_requests_wait_for_a_worker),
	KUNIT_CASE(an_answer_cancels_the_timer),
	KUNIT_CASE(a_reader_waits_while_its_table_empties),
	KUNIT_CASE_PARAM(allocations_start_no_io, link_gen_params),
	KUNIT_CASE(parallel_sidr_requests_leave_the_tables_empty),
	{}
};

static struct kunit_suite wait_suite = { .name = "waits", .test_cases = wait_cases };
kunit_test_suite(wait_suite);
