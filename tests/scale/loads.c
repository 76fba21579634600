// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loads that only test our module: crowds, floods and mass disconnects under the default limits. */
#include "load.h"

#include <linux/delay.h>
#include <linux/prandom.h>
#include <linux/sched/stat.h>

#include "consumer/shell.h"

#define BURST		20000U
/* rdma_cm's REQ is first repeated after 4.6 s. */
#define UNHARMED_MS	1000
#define QUEUED_REQ_MS	10

static void connect_all(unsigned int more)
{
	unsigned int goal = atomic_read(&client->size) + more;

	expect(crowd_connect(client, SERVER_HOST, SERVICE(0), more), ==, 0);
	expect_established(client, goal);
	expect_established(server, goal);
}

static void crossing(void)
{
	unsigned int i;

	expect(crowd_listen(server, SERVICE(0), ACCEPT_ALL), ==, 0);
	expect(crowd_listen(near_client, SERVICE(0), ACCEPT_ALL), ==, 0);
	/* Nothing arrives before both have sent a burst. */
	fabric_set_faults(fabric, &(struct fabric_faults){ .delay_us = 20000 });
	for (i = 0; i < count; i++) {
		expect(crowd_connect(client, SERVER_HOST, SERVICE(0), 1), ==, 0);
		expect(crowd_connect(near_server, CLIENT_HOST, SERVICE(0), 1), ==, 0);
	}
	expect_established(client, count);
	expect_established(server, count);
	expect_established(near_client, count);
	expect_established(near_server, count);
}

static void slow_handles(void)
{
	fabric_set_faults(fabric, &(struct fabric_faults){ .ah_delay_us = 1000 });
	expect(crowd_listen(server, SERVICE(0), ACCEPT_ALL), ==, 0);
	connect_all(count);
	pr_info("%ld address handles\n", fabric_count(fabric, FABRIC_AH_MADE));
	expect(fabric_count(fabric, FABRIC_AH_MADE), <=, count / 100);
}

/* One more connection between the two devices, beside whatever else goes on. */
static void probe(void)
{
	expect(crowd_connect(near_client, SERVER_HOST, SERVICE(0), 1), ==, 0);
}

static void expect_probes_unharmed(void)
{
	expect_established(near_client, atomic_read(&near_client->size));
	pr_info("the slowest of %d other connections took %lld ms\n",
		atomic_read(&near_client->size), near_client->slowest_ms);
	expect(near_client->slowest_ms, <, UNHARMED_MS);
}

/* Returns the CPU time for each REQ, in nanoseconds. */
static s64 call_silent_peer(unsigned int host, unsigned int calls)
{
	unsigned int first = atomic_read(&client->size), left, i;
	unsigned int errors = atomic_read(&client->errors) + calls - calls / 2;
	unsigned long deadline = jiffies + msecs_to_jiffies(PATIENCE_MS);
	struct member *members = client->members + first;
	s64 start = busy_us();
	struct rnd_state random;

	prandom_seed_state(&random, calls);
	expect(crowd_connect(client, host, SERVICE(0), calls), ==, 0);
	for (left = calls / 2; left;) {
		struct member *member = &members[prandom_u32_state(&random) % calls];

		left -= !!member->consumer.id;
		member_destroy(member);
	}
	while (atomic_read(&client->errors) < errors && time_before(jiffies, deadline)) {
		probe();
		msleep(250);
	}
	msleep(UNHARMED_MS);
	for (i = 0; i < calls && !failed; i++)
		expect(members[i].errors, ==, !!members[i].consumer.id);
	return div_s64((busy_us() - start) * NSEC_PER_USEC, calls);
}

static void silent_peer(void)
{
	s64 few, many;

	expect(crowd_listen(near_server, SERVICE(0), ACCEPT_ALL), ==, 0);
	few = call_silent_peer(STRANGER, count / 4);
	many = call_silent_peer(STRANGER + 1, count);
	pr_info("%lld ns for each of %u REQs, and %lld for each of %u\n",
		few, count / 4, many, count);
	/* Quadratic cost would make it four times as much. */
	expect(many, <, few * 3 / 2);
	expect_probes_unharmed();
}

static void fill_up(void)
{
	unsigned int i;

	expect(crowd_listen(server, SERVICE(0), ACCEPT_ALL), ==, 0);
	for (i = 0; i < count && !failed; i += BURST)
		connect_all(min(BURST, count - i));
}

static void mass_destroy(void)
{
	unsigned int i;

	fill_up();
	for (i = 0; i < count; i++)
		member_destroy(&client->members[i]);
	expect(await(&server->disconnected, count), ==, count);
}

static void mass_disconnect(void)
{
	unsigned int i;

	fill_up();
	for (i = 0; i < count && !failed; i++) {
		expect(consumer_disconnect(&client->members[i].consumer), ==, 0);
		cond_resched();
	}
	expect(await(&server->disconnected, count), ==, count);
	expect(await(&client->disconnected, count), ==, count);
	expect(atomic_read(&client->errors), ==, 0);
}

/* It first stops for a second in mid-file, as a pager would. */
static void read_debugfs(struct work_struct *work)
{
	char command[256];

	snprintf(command, sizeof(command),
		 "cd /sys/kernel/debug/ib_cm; cat listeners peers stats failures >/dev/null;"
		 "{ read -r header; read -r first; sleep 1; } <connections;"
		 "test $(grep -c ESTABLISHED connections) -ge %u", 2 * count);
	expect(run_shell(command), ==, 0);
}

static void debugfs_reader(void)
{
	static DECLARE_WORK(reader, read_debugfs);
	s64 longest_ms = 0;
	ktime_t start;

	fill_up();
	start = ktime_get();
	queue_work(system_long_wq, &reader);
	/* With one CPU, a reader that kept it would delay our start too: time the whole turn. */
	while (work_busy(&reader) && !failed) {
		ktime_t turn = ktime_get();

		probe();
		expect_established(near_client, atomic_read(&near_client->size));
		longest_ms = max(longest_ms, ktime_ms_delta(ktime_get(), turn));
	}
	flush_work(&reader);
	pr_info("reading took %lld ms, and the longest of %d connects meanwhile %lld ms\n",
		ktime_ms_delta(ktime_get(), start), atomic_read(&near_client->size), longest_ms);
	expect(longest_ms, <, 2 * POLL_MS);
}

/* Lets the port drain its receive ring every so often. */
static void inject_paced(const struct fabric_packet *packet, unsigned int index)
{
	fabric_inject(fabric, packet);
	while (index % 256 == 255 && !single_task_running())
		usleep_range(200, 300);
}

/* While this is not 0, strangers reject each REQ as it comes out of one slow queue. */
static ktime_t queue_empty_at;

static void refuse_in_turn(const struct fabric_packet *req)
{
	struct fabric_packet rej;

	forge_answer(req, REJ, &rej);
	queue_empty_at = ktime_add_ms(max(queue_empty_at, ktime_get()), QUEUED_REQ_MS);
	fabric_deliver_at(fabric, &rej, queue_empty_at);
}

/* One REQ goes to each host, so that neither a peer's pace nor the quota holds any back. */
static void call_strangers(void)
{
	unsigned int i;

	for (i = 0; i < count; i++)
		expect(crowd_connect(client, STRANGER + i, SERVICE(0), 1), ==, 0);
}

static void long_queue(void)
{
	expect(crowd_listen(near_server, SERVICE(0), ACCEPT_ALL), ==, 0);
	queue_empty_at = ktime_get();
	call_strangers();
	msleep(UNHARMED_MS);
	expect(fabric_count(fabric, FABRIC_SENT), <, count / 2);

	probe();
	expect_established(near_client, 1);
	expect(near_client->slowest_ms, <, 10 * QUEUED_REQ_MS);
	expect(await(&client->rejected, count), ==, count);
}

static void silent_strangers(void)
{
	call_strangers();
	msleep(100);
	expect(fabric_count(fabric, FABRIC_SENT), >=, count);
}

/* The stranger answers whatever needs it, and repeats nothing. */
static void stranger_receives(void *context, const struct fabric_packet *packet)
{
	struct fabric_packet answer;

	if (queue_empty_at && wire_type(packet) == REQ)
		refuse_in_turn(packet);
	if (wire_type(packet) != REP && wire_type(packet) != DREQ)
		return;
	forge_answer(packet, wire_type(packet) == REP ? RTU : DREP, &answer);
	fabric_inject(fabric, &answer);
}

/* A peer that does not pace, and a listener that answers only when it has them all. */
static void unpaced_peer(void)
{
	struct fabric_packet packet;
	unsigned int i;

	expect(crowd_listen(server, SERVICE(0), HOLD_STRANGERS), ==, 0);
	for (i = 0; i < count; i++) {
		forge_req(fabric, STRANGER, SERVER_HOST, SERVICE(0), i + 1, &packet);
		inject_paced(&packet, i);
	}
	expect(await(&server->size, count), ==, count);
	for (i = 0; i < count && !failed; i++)
		expect(consumer_agree(&server->members[i].consumer, IB_CM_REQ_RECEIVED), ==, 0);
	expect_established(server, count);
	for (i = 0; i < count && !failed; i++)
		expect(consumer_disconnect(&server->members[i].consumer), ==, 0);
	expect(await(&server->disconnected, count), ==, count);
}

/* Of five REQs, one is held, one rejected, one for no listener, one invalid and one repeated. */
static void send_junk(unsigned int index)
{
	static const u8 services[] = { 1, 0, 2, 0, 0 };
	unsigned int kind = index % ARRAY_SIZE(services);
	struct fabric_packet packet;

	forge_req(fabric, STRANGER, SERVER_HOST, SERVICE(services[kind]),
		  kind == 4 ? index - 2 : index + 1, &packet);
	if (kind == 3)
		wire_set(&packet, MTU, 0);
	inject_paced(&packet, index);
}

static void junk(void)
{
	long before = used_bytes(), peaks[2] = {};
	unsigned int i;

	expect(crowd_listen(server, SERVICE(0), HOLD_STRANGERS), ==, 0);
	expect(crowd_listen(near_server, SERVICE(1), REJECT_ALL), ==, 0);
	for (i = 0; i < count; i++) {
		long *peak = &peaks[i >= count / 2];

		send_junk(i);
		*peak = max(*peak, (used_bytes() - before) / SZ_1K);
		if (i % (count / 100) == 0)
			probe();
	}
	pr_info("memory grew by %ld KiB in the first half and stood at %ld in the second\n",
		peaks[0], peaks[1]);
	pr_info("the listener holds %d requests\n", atomic_read(&server->size));
	expect(fabric_count(fabric, FABRIC_OVERRUNS), <, count / 100);
	expect(peaks[1], <, peaks[0] + peaks[0] / 10 + SZ_2K);
	expect_probes_unharmed();
}

#define LOAD(name, ...) { #name, .check = name, .receive = stranger_receives, __VA_ARGS__ }

const struct load scale_loads[] = {
	LOAD(crossing),
	LOAD(slow_handles, .link = FABRIC_ROCE_IPV4),
	LOAD(silent_peer),
	LOAD(mass_destroy),
	LOAD(mass_disconnect),
	LOAD(debugfs_reader),
	LOAD(unpaced_peer),
	LOAD(long_queue),
	LOAD(silent_strangers),
	LOAD(junk, .only_probes = true),
	{}
};
