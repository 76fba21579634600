// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Loads too large for the debug kernel, and so without KUnit. Loading the
 * module runs one, and fails if it does. For one CPU on the instruction clock.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/sched/stat.h>
#include <linux/tick.h>

#include "consumer/shell.h"
#include "crowd.h"

static char *load = "";
module_param(load, charp, 0444);
MODULE_PARM_DESC(load, "Name of the load to run");

static unsigned int count;
module_param(count, uint, 0444);
MODULE_PARM_DESC(count, "Its number of REQs");

#define CLIENT_HOST	1
#define SERVER_HOST	3
#define STRANGER	FABRIC_FIRST_REMOTE
#define SERVICE(n)	cpu_to_be64(0x1000 + (n))
#define BURST		20000U
/* rdma_cm's REQ gives up after 74 s, and first repeats after 4.6 s. */
#define PATIENCE_MS	90000
#define UNHARMED_MS	1000
#define PROBES		1000
#define POLL_MS		20

static struct fabric *fabric;
/* @client connects to @server. A load may use the other two in either role. */
static struct crowd *client, *server, *near_client, *near_server;
static bool failed;

#define expect(left, operator, right) do {					\
	s64 __left = (left), __right = (right);					\
										\
	if (!(__left operator __right)) {					\
		pr_err("line %d: expected %s, but they are %lld and %lld\n", __LINE__, \
		       #left " " #operator " " #right, __left, __right);	\
		failed = true;							\
	}									\
} while (0)

/* Waits until @counter reaches @goal, and returns where it got to. */
static unsigned int await(atomic_t *counter, unsigned int goal)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(PATIENCE_MS);

	while (atomic_read(counter) < goal && time_before(jiffies, deadline))
		msleep(POLL_MS);
	return atomic_read(counter);
}

static void expect_established(struct crowd *crowd, unsigned int goal)
{
	expect(await(&crowd->established, goal), ==, goal);
	expect(atomic_read(&crowd->size), ==, goal);
	expect(atomic_read(&crowd->errors), ==, 0);
	expect(atomic_read(&crowd->rejected), ==, 0);
}

static void connect_all(unsigned int more)
{
	unsigned int goal = atomic_read(&client->size) + more;

	expect(crowd_connect(client, SERVER_HOST, SERVICE(0), more), ==, 0);
	expect_established(client, goal);
	expect_established(server, goal);
}

static void burst(void)
{
	long repeats;

	expect(crowd_listen(server, SERVICE(0), ACCEPT_ALL), ==, 0);
	connect_all(count);
	repeats = fabric_count(fabric, FABRIC_SENT) - 3 * count;
	pr_info("%ld repeats; the slowest took %lld ms\n", repeats, client->slowest_ms);
	expect(repeats, <, 3 * count / 50);
}

static void crossing(void)
{
	unsigned int i;

	expect(crowd_listen(server, SERVICE(0), ACCEPT_ALL), ==, 0);
	expect(crowd_listen(near_client, SERVICE(0), ACCEPT_ALL), ==, 0);
	/* Nothing arrives before both windows are full. */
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

static s64 busy_us(void)
{
	return ktime_to_us(ktime_get()) - get_cpu_idle_time_us(0, NULL);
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

		left -= !!member->id;
		member_destroy(member);
	}
	while (atomic_read(&client->errors) < errors && time_before(jiffies, deadline)) {
		probe();
		msleep(250);
	}
	msleep(UNHARMED_MS);
	for (i = 0; i < calls && !failed; i++)
		expect(members[i].errors, ==, !!members[i].id);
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
		expect(ib_send_cm_dreq(client->members[i].id, NULL, 0), ==, 0);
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

/* The stranger answers whatever needs it, and repeats nothing. */
static void stranger_receives(void *context, const struct fabric_packet *packet)
{
	struct fabric_packet answer;

	if (!is_a(packet, CM_REP_ATTR_ID) && !is_a(packet, CM_DREQ_ATTR_ID))
		return;
	forge_answer(packet, is_a(packet, CM_REP_ATTR_ID) ? CM_RTU_ATTR_ID : CM_DREP_ATTR_ID, &answer);
	fabric_inject(fabric, &answer);
}

/* A peer with no window, and a listener that answers only when it has them all. */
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
		expect(member_accept(&server->members[i]), ==, 0);
	expect_established(server, count);
	for (i = 0; i < count && !failed; i++)
		expect(ib_send_cm_dreq(server->members[i].id, NULL, 0), ==, 0);
	expect(await(&server->disconnected, count), ==, count);
}

/* Requests come faster than they can be accepted, and nobody repeats a lost one. */
static void stampede(void)
{
	struct fabric_packet packet;
	unsigned int i;

	expect(crowd_listen(server, SERVICE(0), ACCEPT_ALL), ==, 0);
	sched_set_fifo_low(current);
	for (i = 0; i < count; i++) {
		forge_req(fabric, STRANGER + i / 10, SERVER_HOST, SERVICE(0), i + 1, &packet);
		fabric_inject(fabric, &packet);
		if (i % 10 == 9)
			usleep_range(100, 100);
	}
	sched_set_normal(current, 0);
	expect_established(server, count);
	expect(fabric_count(fabric, FABRIC_OVERRUNS), ==, 0);
}

static long used_kib(void)
{
	struct sysinfo info;

	si_meminfo(&info);
	return (info.totalram - info.freeram) << (PAGE_SHIFT - 10);
}

/* Of five REQs, one is held, one rejected, one for no listener, one invalid and one repeated. */
static void send_junk(unsigned int index)
{
	static const u8 services[] = { 1, 0, 2, 0, 0 };
	unsigned int kind = index % ARRAY_SIZE(services);
	struct fabric_packet packet;
	struct cm_req_msg *req;

	req = forge_req(fabric, STRANGER, SERVER_HOST, SERVICE(services[kind]),
			kind == 4 ? index - 2 : index + 1, &packet);
	if (kind == 3)
		IBA_SET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req, 0);
	inject_paced(&packet, index);
}

static void junk(void)
{
	long before = used_kib(), peaks[2] = {};
	unsigned int i;

	expect(crowd_listen(server, SERVICE(0), HOLD_STRANGERS), ==, 0);
	expect(crowd_listen(near_server, SERVICE(1), REJECT_ALL), ==, 0);
	for (i = 0; i < count; i++) {
		long *peak = &peaks[i >= count / 2];

		send_junk(i);
		*peak = max(*peak, used_kib() - before);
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

#define LOAD(name, link) { #name, name, link }

static const struct load {
	const char *name;
	void (*run)(void);
	enum fabric_link link;
} loads[] = {
	LOAD(burst, FABRIC_IB),
	LOAD(crossing, FABRIC_IB),
	LOAD(slow_handles, FABRIC_ROCE_IPV4),
	LOAD(silent_peer, FABRIC_IB),
	LOAD(mass_destroy, FABRIC_IB),
	LOAD(mass_disconnect, FABRIC_IB),
	LOAD(debugfs_reader, FABRIC_IB),
	LOAD(unpaced_peer, FABRIC_IB),
	LOAD(stampede, FABRIC_IB),
	LOAD(junk, FABRIC_IB),
};

static int run_on_devices(const struct load *chosen, struct ib_device *a, struct ib_device *b)
{
	bool only_probes = chosen->run == junk;
	int err = -ENOMEM;

	client = crowd_create(fabric, a, only_probes ? 0 : 2 * count);
	server = crowd_create(fabric, b, (only_probes ? count / 5 : count) + PROBES);
	near_client = crowd_create(fabric, a, (only_probes ? 0 : count) + PROBES);
	near_server = crowd_create(fabric, b, (only_probes ? 0 : count) + PROBES);
	if (client && server && near_client && near_server) {
		chosen->run();
		expect(fabric_count(fabric, FABRIC_AH_ATOMIC), ==, 0);
		err = failed ? -EREMOTEIO : 0;
	}
	/* First, so that no time goes on disconnecting. */
	fabric_remove_device(a);
	fabric_remove_device(b);
	crowd_free(client);
	crowd_free(server);
	crowd_free(near_client);
	crowd_free(near_server);
	return err;
}

static int run(const struct load *chosen)
{
	struct ib_device *a, *b;
	int err;

	fabric = fabric_create(&(struct fabric_config){
		.link = chosen->link, .ring_size = 512, .receive = stranger_receives });
	if (IS_ERR(fabric))
		return PTR_ERR(fabric);
	a = fabric_add_device(fabric, NULL);
	b = fabric_add_device(fabric, NULL);
	err = PTR_ERR_OR_ZERO(a) ?: PTR_ERR_OR_ZERO(b) ?: run_on_devices(chosen, a, b);
	fabric_destroy(fabric);
	return err;
}

static int __init scale_init(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(loads); i++)
		if (!strcmp(load, loads[i].name) && count >= 100)
			return run(&loads[i]);
	return -EINVAL;
}

static void __exit scale_exit(void)
{
}

module_init(scale_init);
module_exit(scale_exit);
MODULE_DESCRIPTION("Large loads for ib_cm");
MODULE_LICENSE("Dual BSD/GPL");
