// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each limit is lowered and then passed. What is over it goes silently and is
 * counted by name, a connection made beforehand is still served, and there is
 * room again afterwards.
 */
#include <linux/sched/signal.h>
#include <trace/events/printk.h>

#include "bed.h"

#define LIMIT 8
#define EXCESS 5
#define STRANGER FABRIC_FIRST_REMOTE

struct trial {
	struct kunit *test;
	struct bed *bed;
	struct pair *existing;
	struct endpoint *listener;
	__be64 service_id;
	/* What the raw endpoint has received. */
	atomic_t packets;
	struct fabric_packet last;

	const char *drop;
	long drops_before;
};

static void receive(void *context, const struct fabric_packet *packet)
{
	struct trial *trial = context;

	trial->last = *packet;
	atomic_inc(&trial->packets);
}

static struct trial *begin_on(struct kunit *test, enum fabric_link link)
{
	struct trial *trial = kunit_kzalloc(test, sizeof(*trial), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, trial);
	trial->test = test;
	admin_set_param(test, "fast_retry", 0);
	trial->bed = bed_create(test, &(struct fabric_config){
		.link = link, .receive = receive, .context = trial });
	trial->existing = bed_pair(trial->bed);
	pair_reach(trial->existing, IB_CM_ESTABLISHED);
	trial->service_id = fresh_service_id();
	trial->listener = endpoint_listen(test, trial->bed->server, trial->service_id);
	return trial;
}

#define begin(test) begin_on(test, FABRIC_IB)

static void lower(struct trial *trial, const char *param, long value, const char *drop)
{
	admin_set_param(trial->test, param, value);
	trial->drop = drop;
	trial->drops_before = admin_stat(trial->test, "drop", drop);
}

static long drops(struct trial *trial)
{
	return admin_stat(trial->test, "drop", trial->drop) - trial->drops_before;
}

static void expect_existing_served(struct trial *trial)
{
	struct pair *pair = trial->existing;

	assert_ok(trial->test, ib_send_cm_dreq(pair->active->id, NULL, 0));
	endpoint_expect(pair->passive, IB_CM_DREQ_RECEIVED);
	assert_ok(trial->test, ib_send_cm_drep(pair->passive->id, NULL, 0));
	endpoint_expect(pair->active, IB_CM_DREP_RECEIVED);
}

static void expect_excess_shed(struct trial *trial)
{
	msleep(100);
	KUNIT_EXPECT_EQ(trial->test, drops(trial), EXCESS);
	KUNIT_EXPECT_EQ(trial->test, atomic_read(&trial->packets), 0);
	expect_existing_served(trial);
}

static void request(struct trial *trial, unsigned int host)
{
	bed_request(trial->bed, host, trial->service_id);
}

static void sidr_request(struct trial *trial, unsigned int host)
{
	struct fabric_packet packet;

	forge(trial->bed->fabric, host, SERVER_HOST, SIDR_REQ, fresh_qpn(), &packet);
	wire_put(&packet, { PKEY, FABRIC_PKEY_DEFAULT },
		 { SERVICE_ID, be64_to_cpu(trial->service_id) });
	bed_inject(trial->bed, &packet);
}

static const struct request_kind {
	const char *name;
	void (*send)(struct trial *trial, unsigned int host);
} request_kinds[] = { { "REQ", request }, { "SIDR_REQ", sidr_request } };

KUNIT_ARRAY_PARAM_DESC(request_kind, request_kinds, name);

static void one_sources_unanswered_requests_are_limited(struct kunit *test)
{
	const struct request_kind *kind = test->param_value;
	struct trial *trial = begin(test);

	lower(trial, "max_unanswered_per_source", LIMIT, "source_limit");
	for (int i = 0; i < LIMIT + EXCESS; i++)
		kind->send(trial, STRANGER);
	expect_excess_shed(trial);
	KUNIT_EXPECT_EQ(test, trial->listener->events, LIMIT);
	bed_expect_working(trial->bed);

	endpoint_destroy(endpoint_request(trial->listener));
	kind->send(trial, STRANGER);
	assert_eventually(test, trial->listener->events == LIMIT + 1);
}

static void all_unanswered_requests_are_limited(struct kunit *test)
{
	const struct request_kind *kind = test->param_value;
	struct trial *trial = begin(test);

	lower(trial, "max_unanswered", LIMIT, "unanswered_limit");
	for (int i = 0; i < LIMIT + EXCESS; i++)
		kind->send(trial, STRANGER + i);
	expect_excess_shed(trial);
	KUNIT_EXPECT_EQ(test, trial->listener->events, LIMIT);

	endpoint_destroy(endpoint_request(trial->listener));
	bed_expect_working(trial->bed);
}

/* Or a sender of junk would only have to aim it at a listener that accepts. */
static void a_request_counts_until_its_rtu(struct kunit *test)
{
	struct trial *trial = begin(test);
	struct fabric_packet rtu;

	lower(trial, "max_unanswered_per_source", LIMIT, "source_limit");
	trial->listener->hook = endpoint_agree;
	for (int i = 0; i < LIMIT + EXCESS; i++)
		request(trial, STRANGER);
	KUNIT_EXPECT_EQ(test, drops(trial), EXCESS);
	KUNIT_ASSERT_EQ(test, atomic_read(&trial->packets), LIMIT);

	forge_answer(&trial->last, RTU, &rtu);
	bed_inject(trial->bed, &rtu);
	request(trial, STRANGER);
	assert_eventually(test, trial->listener->events == LIMIT + 1);
}

/* The second message arrives while the first is still queued. */
static void a_burst_keeps_its_order(struct kunit *test)
{
	struct trial *trial = begin(test);
	struct fabric *fabric = trial->bed->fabric;
	__be64 guid = fabric_host_guid(fabric, STRANGER);
	struct fabric_packet request, give_up;
	u32 comm_id = fresh_qpn();
	struct endpoint *ep;

	admin_set_param(test, "burst_requests", 0);
	forge_req(fabric, STRANGER, SERVER_HOST, trial->service_id, comm_id, &request);
	forge(fabric, STRANGER, SERVER_HOST, REJ, comm_id, &give_up);
	wire_put(&give_up, { REASON, IB_CM_REJ_TIMEOUT }, { INFO_LENGTH, sizeof(guid) },
		 { INFO_HIGH, be64_to_cpu(guid) });
	preempt_disable();
	fabric_inject(fabric, &request);
	fabric_inject(fabric, &give_up);
	preempt_enable();

	ep = endpoint_request(trial->listener);
	endpoint_expect(ep, IB_CM_REQ_RECEIVED);
	endpoint_expect(ep, IB_CM_REJ_RECEIVED);
	expect_existing_served(trial);
}

static void a_queued_burst_is_limited(struct kunit *test)
{
	struct trial *trial = begin(test);

	admin_set_param(test, "burst_requests", 0);
	lower(trial, "max_events", 0, "event_limit");
	/* Only a request that got through the queue would be refused. */
	for (int i = 0; i < EXCESS; i++)
		bed_request(trial->bed, STRANGER, fresh_service_id());
	expect_excess_shed(trial);
}

/* The MAD layer's workers are among those of high priority. Ours are not. */
static void let_completions_go_first(bool first)
{
	struct task_struct *task;

	guard(rcu)();
	for_each_process(task) {
		if (!(task->flags & PF_WQ_WORKER) || task_nice(task) != MIN_NICE)
			continue;
		if (first)
			sched_set_fifo_low(task);
		else
			sched_set_normal(task, MIN_NICE);
	}
}

/* A request, which opens the queue, and DREQs. */
static void send_burst(struct fabric *fabric)
{
	struct fabric_packet packet;

	guard(preempt)();
	forge_req(fabric, STRANGER, SERVER_HOST, fresh_service_id(), fresh_qpn(), &packet);
	fabric_inject(fabric, &packet);
	forge(fabric, STRANGER, SERVER_HOST, DREQ, fresh_qpn(), &packet);
	comm_ids(&packet)[1] = cpu_to_be32(fresh_qpn());
	for (int i = 1; i < 2 * LIMIT + EXCESS; i++)
		fabric_inject(fabric, &packet);
}

static void other_messages_have_twice_the_room_in_a_burst(struct kunit *test)
{
	struct trial *trial = begin(test);

	admin_set_param(test, "burst_requests", 0);
	lower(trial, "max_events", LIMIT, "event_limit");
	bed_settle();
	let_completions_go_first(true);
	send_burst(trial->bed->fabric);
	msleep(100);
	let_completions_go_first(false);
	KUNIT_EXPECT_EQ(test, drops(trial), EXCESS);
	/* A REJ or a DREP for each that was queued. */
	KUNIT_EXPECT_EQ(test, atomic_read(&trial->packets), 2 * LIMIT);
	expect_existing_served(trial);
}

static void queued_events_are_limited(struct kunit *test)
{
	struct trial *trial = begin(test);
	struct gate *gate = gate_create(test);
	unsigned int sent = 0;

	lower(trial, "max_events", LIMIT, "event_limit");
	trial->listener->hook_data = gate;
	trial->listener->hook = wait_at_gate;
	while (drops(trial) < EXCESS) {
		KUNIT_ASSERT_LT(test, sent++, 100);
		request(trial, STRANGER);
	}
	KUNIT_EXPECT_EQ(test, admin_stat(test, "live", "events"), LIMIT);
	expect_excess_shed(trial);

	gate_open(gate);
	assert_eventually(test, trial->listener->events == sent - EXCESS);
	bed_expect_working(trial->bed);
}

static void messages_waiting_for_a_neighbour_are_limited(struct kunit *test)
{
	struct trial *trial = begin_on(test, FABRIC_ROCE_IPV4);
	struct bed *bed = trial->bed;

	lower(trial, "max_parked", LIMIT, "parked_limit");
	for (int i = 0; i < LIMIT + EXCESS; i++)
		request(trial, STRANGER);
	expect_excess_shed(trial);
	bed_expect_working(bed);

	assert_ok(test, fabric_set_neighbour(bed->server, 1, STRANGER,
					     fabric_host_addr(bed->fabric, STRANGER).mac));
	assert_eventually(test, trial->listener->events == LIMIT);
	KUNIT_EXPECT_EQ(test, admin_stat(test, "live", "parked"), 0);
}

static void request_no_service(struct trial *trial)
{
	bed_request(trial->bed, STRANGER, fresh_service_id());
}

static void name_no_connection(struct trial *trial, enum message type)
{
	struct fabric_packet packet;

	forge(trial->bed->fabric, STRANGER, SERVER_HOST, type, fresh_qpn(), &packet);
	comm_ids(&packet)[1] = cpu_to_be32(fresh_qpn());
	bed_inject(trial->bed, &packet);
}

static void stateless_replies_are_limited(struct kunit *test)
{
	struct trial *trial = begin(test);

	lower(trial, "max_replies_per_sec", LIMIT, "reply_limit");
	for (int second = 1; second <= 2; second++) {
		for (int i = 0; i < LIMIT; i++) {
			request_no_service(trial);
			name_no_connection(trial, REP);
			name_no_connection(trial, DREQ);
			name_no_connection(trial, SIDR_REQ);
		}
		bed_expect_working(trial->bed);
		KUNIT_EXPECT_EQ(test, atomic_read(&trial->packets), second * LIMIT);
		KUNIT_EXPECT_EQ(test, drops(trial), second * 3 * LIMIT);
		msleep(1100);
	}
	expect_existing_served(trial);
}

/* Returns our end of a new connection from the stranger. */
static struct endpoint *accept_stranger(struct trial *trial, u8 timeout)
{
	struct fabric_packet packet;
	struct endpoint *ep;

	forge_req(trial->bed->fabric, STRANGER, SERVER_HOST, trial->service_id, fresh_qpn(), &packet);
	wire_put(&packet, { LOCAL_TIMEOUT, timeout }, { PRI_ACK_TIMEOUT, timeout });
	trial->listener->hook = endpoint_agree;
	bed_inject(trial->bed, &packet);
	ep = endpoint_request(trial->listener);
	endpoint_expect(ep, IB_CM_REQ_RECEIVED);
	bed_settle();
	KUNIT_ASSERT_TRUE(trial->test, wire_type(&trial->last) == REP);
	return ep;
}

static struct endpoint *connect_stranger(struct trial *trial, u8 timeout)
{
	struct endpoint *ep = accept_stranger(trial, timeout);
	struct fabric_packet rtu;

	forge_answer(&trial->last, RTU, &rtu);
	bed_inject(trial->bed, &rtu);
	endpoint_expect(ep, IB_CM_RTU_RECEIVED);
	return ep;
}

static void lingering_connections_are_limited(struct kunit *test)
{
	struct trial *trial = begin(test);
	struct endpoint *ends[LIMIT + EXCESS];

	lower(trial, "max_lingering", LIMIT, "lingering_limit");
	for (int i = 0; i < ARRAY_SIZE(ends); i++)
		ends[i] = connect_stranger(trial, 18);
	atomic_set(&trial->packets, 0);
	for (int i = 0; i < ARRAY_SIZE(ends); i++)
		endpoint_destroy(ends[i]);
	msleep(100);
	KUNIT_EXPECT_EQ(test, drops(trial), EXCESS);
	KUNIT_EXPECT_EQ(test, admin_stat(test, "live", "lingering"), LIMIT);
	expect_existing_served(trial);

	/* Each sent its DREQ. The peer is silent, so each of the 15 repeats is of one DREQ only. */
	assert_within(test, 30000, !admin_stat(test, "live", "lingering"));
	KUNIT_EXPECT_EQ(test, atomic_read(&trial->packets), LIMIT + EXCESS + 15);
}

static void peer_records_are_limited(struct kunit *test)
{
	struct trial *trial = begin(test);
	long before = admin_stat(test, "live", "peers");
	struct endpoint *ep;

	/* The existing connection has one of the device's records. */
	lower(trial, "max_peers", LIMIT + 1, "peer_limit");
	for (int i = 0; i < LIMIT + EXCESS; i++)
		request(trial, STRANGER + i);
	expect_excess_shed(trial);
	KUNIT_EXPECT_EQ(test, trial->listener->events, LIMIT);
	KUNIT_EXPECT_EQ(test, admin_stat(test, "live", "peers"), before + LIMIT);

	/* Idle records make way, once their address handles have expired. */
	while ((ep = endpoint_next_request(trial->listener, 0)))
		endpoint_destroy(ep);
	ssleep(5);
	request(trial, STRANGER + LIMIT);
	endpoint_request(trial->listener);
	KUNIT_EXPECT_LE(test, admin_stat(test, "live", "peers"), before + LIMIT);
}

static const struct least_limit {
	const char *param;
	long value;
} least_limits[] = {
	{ "max_parked" }, { "max_peers", 1 }, { "max_events" }, { "max_unanswered" },
	{ "max_remembered" }, { "max_lingering" },
};

KUNIT_ARRAY_PARAM_DESC(least_limit, least_limits, param);

static void expect_drep(struct trial *trial, const struct fabric_packet *dreq)
{
	int packets = atomic_read(&trial->packets);

	bed_inject(trial->bed, dreq);
	assert_within(trial->test, 100, atomic_read(&trial->packets) == packets + 1);
	KUNIT_EXPECT_TRUE(trial->test, wire_type(&trial->last) == DREP);
}

/* Each DREQ finds no cached address handle, and the later ones no connection. */
static void no_limit_leaves_a_disconnect_unanswered(struct kunit *test)
{
	const struct least_limit *limit = test->param_value;
	struct trial *trial = begin(test);
	struct endpoint *ep = connect_stranger(trial, 18);
	struct fabric_packet dreq;

	forge_answer(&trial->last, DREQ, &dreq);
	wire_set(&dreq, QPN, wire_get(&trial->last, QPN));
	admin_set_param(test, limit->param, limit->value);
	for (int i = 0; i < 3; i++) {
		ssleep(5);
		expect_drep(trial, &dreq);
		endpoint_destroy(ep);
	}
	dreq.src = fabric_host_addr(trial->bed->fabric, STRANGER + 1);
	expect_drep(trial, &dreq);
	expect_existing_served(trial);
}

static void a_drep_waits_for_its_neighbour_with_no_room_to_park(struct kunit *test)
{
	struct trial *trial = begin_on(test, FABRIC_ROCE_IPV4);
	struct bed *bed = trial->bed;

	admin_set_param(test, "max_parked", 0);
	name_no_connection(trial, DREQ);
	assert_ok(test, fabric_set_neighbour(bed->server, 1, STRANGER,
					     fabric_host_addr(bed->fabric, STRANGER).mac));
	assert_within(test, 100, atomic_read(&trial->packets) == 1);
	KUNIT_EXPECT_TRUE(test, wire_type(&trial->last) == DREP);
}

static void remembered_exchanges_are_limited(struct kunit *test)
{
	struct trial *trial = begin(test);
	long before = admin_stat(test, "live", "exchanges");
	struct fabric_packet first, latest;

	lower(trial, "max_remembered", LIMIT, "remembered_limit");
	trial->listener->verdict = -EINVAL;
	for (int i = 0; i < LIMIT + EXCESS; i++) {
		forge_req(trial->bed->fabric, STRANGER, SERVER_HOST, trial->service_id, fresh_qpn(),
			  i ? &latest : &first);
		bed_inject(trial->bed, i ? &latest : &first);
	}
	assert_eventually(test, admin_stat(test, "live", "exchanges") == before + LIMIT);
	KUNIT_EXPECT_EQ(test, drops(trial), EXCESS);

	/* The oldest went first. */
	bed_inject(trial->bed, &latest);
	KUNIT_EXPECT_EQ(test, trial->listener->events, LIMIT + EXCESS);
	bed_inject(trial->bed, &first);
	KUNIT_EXPECT_EQ(test, trial->listener->events, LIMIT + EXCESS + 1);
	expect_existing_served(trial);
}

#define CEILING_MS 1000

/* By the event's own time, since a sleep of ours could itself be an eighth late. */
static void expect_after_waits(struct endpoint *ep, enum ib_cm_event_type type, int waits)
{
	ktime_t start = ktime_get();
	s64 ms = ktime_ms_delta(endpoint_expect_within(ep, type, 2 * waits * CEILING_MS)->time,
				start);

	KUNIT_EXPECT_GE(ep->test, ms, waits * CEILING_MS - 200);
	/* The rest is jitter. */
	KUNIT_EXPECT_LE(ep->test, ms, waits * CEILING_MS * 5 / 4 + 200);
}

static void a_peers_timeouts_have_a_ceiling(struct kunit *test)
{
	struct trial *trial = begin(test);
	struct fabric_packet mra;
	struct endpoint *ep;

	admin_set_param(test, "max_timeout_ms", CEILING_MS);
	expect_after_waits(accept_stranger(trial, 31), IB_CM_REP_ERROR, 16);

	ep = accept_stranger(trial, 31);
	forge_answer(&trial->last, MRA, &mra);
	wire_put(&mra, { ABOUT, OF_REP }, { SERVICE_TIMEOUT, 31 });
	bed_inject(trial->bed, &mra);
	endpoint_expect(ep, IB_CM_MRA_RECEIVED);
	expect_after_waits(ep, IB_CM_REP_ERROR, 16);

	ep = connect_stranger(trial, 31);
	assert_ok(test, ib_send_cm_dreq(ep->id, NULL, 0));
	expect_after_waits(ep, IB_CM_DREQ_ERROR, 16);
	expect_after_waits(ep, IB_CM_TIMEWAIT_EXIT, 1);
}

static void count_line(void *lines, const char *text, size_t length)
{
	atomic_inc(lines);
}

static void stop_counting_lines(void *lines)
{
	unregister_trace_console(count_line, lines);
	tracepoint_synchronize_unregister();
}

static void junk_and_failed_sends_do_not_fill_the_log(struct kunit *test)
{
	atomic_t *lines = kunit_kzalloc(test, sizeof(*lines), GFP_KERNEL);
	struct trial *trial = begin(test);
	struct fabric_packet packet;

	KUNIT_ASSERT_NOT_NULL(test, lines);
	lower(trial, "max_unanswered_per_source", LIMIT, "source_limit");
	fabric_set_faults(trial->bed->fabric, &(struct fabric_faults){
		.seed = 1, .completion_error_ppm = 500000, .ah_error_ppm = 500000 });
	assert_ok(test, register_trace_console(count_line, lines));
	assert_ok(test, kunit_add_action_or_reset(test, stop_counting_lines, lines));
	kunit_info(test, "counting log lines from here");
	KUNIT_ASSERT_GT(test, atomic_xchg(lines, 0), 0);

	for (int i = 0; i < 100; i++) {
		request(trial, STRANGER);
		request_no_service(trial);
		name_no_connection(trial, 0x10 + i % 16);
		forge_req(trial->bed->fabric, STRANGER, SERVER_HOST, trial->service_id, 1, &packet);
		packet.len = i;
		bed_inject(trial->bed, &packet);
	}
	KUNIT_EXPECT_GT(test, drops(trial), 50);
	KUNIT_EXPECT_LE(test, atomic_read(lines), 20);
}

static struct kunit_case limit_cases[] = {
	KUNIT_CASE_PARAM(one_sources_unanswered_requests_are_limited, request_kind_gen_params),
	KUNIT_CASE_PARAM(all_unanswered_requests_are_limited, request_kind_gen_params),
	KUNIT_CASE(a_request_counts_until_its_rtu),
	KUNIT_CASE(a_burst_keeps_its_order),
	KUNIT_CASE(a_queued_burst_is_limited),
	KUNIT_CASE(other_messages_have_twice_the_room_in_a_burst),
	KUNIT_CASE(queued_events_are_limited),
	KUNIT_CASE(messages_waiting_for_a_neighbour_are_limited),
	KUNIT_CASE(stateless_replies_are_limited),
	KUNIT_CASE(lingering_connections_are_limited),
	KUNIT_CASE(peer_records_are_limited),
	KUNIT_CASE_PARAM(no_limit_leaves_a_disconnect_unanswered, least_limit_gen_params),
	KUNIT_CASE(a_drep_waits_for_its_neighbour_with_no_room_to_park),
	KUNIT_CASE(remembered_exchanges_are_limited),
	KUNIT_CASE(a_peers_timeouts_have_a_ceiling),
	KUNIT_CASE(junk_and_failed_sends_do_not_fill_the_log),
	{}
};

static struct kunit_suite limit_suite = { .name = "limits", .test_cases = limit_cases };
kunit_test_suite(limit_suite);
