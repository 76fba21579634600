// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The loads on the software fabric, for either ib_cm. Loading the module runs
 * one and logs its figures. For one CPU on the instruction clock.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/tick.h>

#include "scale/crowd.h"

static char *load = "";
module_param(load, charp, 0444);
MODULE_PARM_DESC(load, "Name of the load to run");

static unsigned int count;
module_param(count, uint, 0444);
MODULE_PARM_DESC(count, "Its number of connections");

#define SERVER_HOST	3
#define SERVICE		cpu_to_be64(0x1000)
#define WAVE		64U
#define PER_HOST	10
#define HOST_GAP_US	100
/* rdma_cm's time-outs. */
#define RETRIES		15
#define INTERVAL_MS	4295
#define PATIENCE_MS	100000
/* Longer than timewait, and than either module remembers a finished exchange. */
#define AFTERMATH_MS	130000

static struct fabric *fabric;
static struct crowd *client, *server;
/* Of the simulated hosts' requests. */
static unsigned long *answered;

static DECLARE_WAIT_QUEUE_HEAD(progress);
static bool (*reached)(void);
static atomic_t *watched;
static unsigned int wanted;

static void figure(const char *name, s64 value)
{
	pr_info("%s %lld\n", name, value);
}

static s64 busy_us(void)
{
	return ktime_to_us(ktime_get()) - get_cpu_idle_time_us(0, NULL);
}

static long used_bytes(void)
{
	struct sysinfo info;

	si_meminfo(&info);
	return (info.totalram - info.freeram) << PAGE_SHIFT;
}

/* Wakes the load only at its goal, since a context switch costs as much as a message. */
static void changed(void)
{
	if (reached && reached())
		wake_up(&progress);
}

static bool await(bool (*goal)(void), unsigned int ms)
{
	reached = goal;
	return wait_event_timeout(progress, goal(), msecs_to_jiffies(ms));
}

static bool counted(void)
{
	return atomic_read(watched) >= wanted;
}

static int await_count(atomic_t *counter, unsigned int goal, unsigned int ms)
{
	watched = counter;
	wanted = goal;
	return await(counted, ms) ? 0 : -ETIMEDOUT;
}

static bool all_decided(void)
{
	int up = atomic_read(&client->established);

	return up + atomic_read(&client->errors) + atomic_read(&client->rejected) >= count &&
	       atomic_read(&server->established) >= up;
}

static int confirm(struct member *member)
{
	return ib_send_cm_rtu(member->id, NULL, 0);
}

static int disconnect(struct member *member)
{
	return ib_send_cm_dreq(member->id, NULL, 0);
}

static int acknowledge(struct member *member)
{
	return ib_send_cm_drep(member->id, NULL, 0);
}

/* Each of the members @first to @end sends a message, and @arrivals at the other end follows. */
static int step(struct crowd *crowd, int (*send)(struct member *member), unsigned int first,
		unsigned int end, atomic_t *arrivals)
{
	int err = 0;

	while (first < end && !err)
		err = send(&crowd->members[first++]);
	return err ?: await_count(arrivals, end, PATIENCE_MS);
}

static int open_wave(unsigned int first, unsigned int end)
{
	int err = crowd_connect(client, SERVER_HOST, SERVICE, end - first);

	if (!server->mute)
		return err ?: await_count(&server->established, end, PATIENCE_MS);
	return err ?: await_count(&server->size, end, PATIENCE_MS) ?:
	       step(server, member_accept, first, end, &client->established) ?:
	       step(client, confirm, first, end, &server->established);
}

static int close_wave(unsigned int first, unsigned int end)
{
	int err;

	if (server->mute)
		err = step(client, disconnect, first, end, &server->disconnected) ?:
		      step(server, acknowledge, first, end, &client->disconnected);
	else
		err = step(client, disconnect, first, end, &client->disconnected);
	for (; first < end; first++) {
		member_destroy(&client->members[first]);
		member_destroy(&server->members[first]);
	}
	return err;
}

static int in_waves(int (*wave)(unsigned int first, unsigned int end), unsigned int first,
		    unsigned int end)
{
	int err = 0;

	for (; first < end && !err; first += WAVE)
		err = wave(first, min(first + WAVE, end));
	return err;
}

static int whole_wave(unsigned int first, unsigned int end)
{
	return open_wave(first, end) ?: close_wave(first, end);
}

/* Counts what the modules leave for later too, less what an idle kernel does in that time. */
static void report_cost(s64 start)
{
	s64 end, idling;

	msleep_interruptible(AFTERMATH_MS);
	end = busy_us();
	msleep_interruptible(AFTERMATH_MS);
	idling = busy_us() - end;
	figure("instructions", div_s64((end - start - idling) * NSEC_PER_USEC, count));
	figure("twice", atomic_read(&server->size) - atomic_read(&client->established));
}

/* The handlers answer, and each answer wakes the MAD layer's worker. */
static int eager_life(void)
{
	s64 start = busy_us();
	int err = in_waves(whole_wave, 0, count);

	report_cost(start);
	return err;
}

/* A whole wave takes each step together. */
static int life(void)
{
	client->mute = true;
	server->mute = true;
	return eager_life();
}

static int held(void)
{
	long before = used_bytes();
	s64 start = busy_us();
	int err;

	client->mute = true;
	server->mute = true;
	err = in_waves(open_wave, 0, count);
	/* For what is freed after a grace period. */
	msleep(MSEC_PER_SEC);
	figure("bytes", (used_bytes() - before) / (2 * count));
	err = err ?: in_waves(close_wave, 0, count);
	report_cost(start);
	return err;
}

static void report_outcome(ktime_t start, unsigned int goal, const struct crowd *crowd)
{
	figure("us", ktime_us_delta(ktime_get(), start));
	figure("failed", goal - atomic_read(&crowd->established));
}

static int burst(void)
{
	ktime_t start = ktime_get();
	int err = crowd_connect(client, SERVER_HOST, SERVICE, count);

	await(all_decided, PATIENCE_MS);
	report_outcome(start, count, client);
	figure("twice", atomic_read(&server->size) - atomic_read(&client->established));
	return err;
}

/* Each host sends its REQs together, and repeats them as stock does. */
static int fan_in(void)
{
	ktime_t start = ktime_get();
	struct fabric_packet packet;
	unsigned int round, i;

	for (round = 0; round <= RETRIES; round++) {
		for (i = 0; i < count; i++) {
			if (test_bit(i, answered))
				continue;
			forge_req(fabric, FABRIC_FIRST_REMOTE + i / PER_HOST, SERVER_HOST, SERVICE,
				  i + 1, &packet);
			fabric_inject(fabric, &packet);
			if (i % PER_HOST == PER_HOST - 1)
				usleep_range(HOST_GAP_US, HOST_GAP_US);
		}
		if (!await_count(&server->established, count, INTERVAL_MS))
			break;
	}
	report_outcome(start, count, server);
	figure("twice", atomic_read(&server->size) - bitmap_weight(answered, count));
	return 0;
}

static bool is_dead(unsigned int host)
{
	return host % 10 == 0;
}

static int call_hosts(bool dead_too)
{
	unsigned int host, live = 0;
	ktime_t start = ktime_get();
	int err = 0;

	for (host = FABRIC_FIRST_REMOTE; host < FABRIC_FIRST_REMOTE + count / PER_HOST; host++) {
		if (dead_too || !is_dead(host))
			err = err ?: crowd_connect(client, host, SERVICE, PER_HOST);
		live += is_dead(host) ? 0 : PER_HOST;
	}
	await_count(&client->established, live, PATIENCE_MS);
	report_outcome(start, live, client);
	return err;
}

static int fan_out(void)
{
	return call_hosts(true);
}

static int fan_out_live(void)
{
	return call_hosts(false);
}

static void hosts_receive(void *context, const struct fabric_packet *packet)
{
	unsigned int host = fabric_addr_host(fabric, &packet->dst);
	struct fabric_packet answer;
	struct cm_rep_msg *rep = (void *)&answer.mad;

	if (is_a(packet, CM_REQ_ATTR_ID) && !is_dead(host)) {
		forge_answer(packet, CM_REP_ATTR_ID, &answer);
		comm_ids(&answer)[0] = comm_ids(packet)[0];
		IBA_SET(CM_REP_LOCAL_QPN, rep,
			IBA_GET(CM_REQ_LOCAL_QPN, (struct cm_req_msg *)&packet->mad));
		IBA_SET(CM_REP_LOCAL_CA_GUID, rep, be64_to_cpu(fabric_host_guid(fabric, host)));
	} else if (is_a(packet, CM_REP_ATTR_ID)) {
		set_bit(be32_to_cpu(comm_ids(packet)[1]) - 1, answered);
		forge_answer(packet, CM_RTU_ATTR_ID, &answer);
	} else {
		return;
	}
	fabric_inject(fabric, &answer);
}

#define LOAD(name) { #name, name }

static const struct load {
	const char *name;
	int (*run)(void);
} loads[] = {
	LOAD(life), LOAD(eager_life), LOAD(held), LOAD(burst),
	LOAD(fan_in), LOAD(fan_out), LOAD(fan_out_live),
};

static int run_on_devices(const struct load *chosen, struct ib_device *a, struct ib_device *b)
{
	int err = -ENOMEM;

	answered = bitmap_zalloc(count, GFP_KERNEL);
	client = crowd_create(fabric, a, count);
	/* With room for requests that are shown twice. */
	server = crowd_create(fabric, b, 2 * count);
	if (answered && client && server) {
		client->changed = changed;
		server->changed = changed;
		/* Nothing else runs until the load waits, so its REQs are all in flight together. */
		sched_set_fifo_low(current);
		err = crowd_listen(server, SERVICE, ACCEPT_ALL) ?: chosen->run();
		sched_set_normal(current, 0);
	}
	reached = NULL;
	/* Stock cannot destroy an established ID after its device. Lose the DREQs instead. */
	fabric_set_faults(fabric, &(struct fabric_faults){ .loss_ppm = 1000000 });
	crowd_free(client);
	crowd_free(server);
	bitmap_free(answered);
	return err;
}

static int run(const struct load *chosen)
{
	struct ib_device *a, *b;
	int err;

	fabric = fabric_create(&(struct fabric_config){
		.link = FABRIC_IB, .ring_size = 512, .receive = hosts_receive });
	if (IS_ERR(fabric))
		return PTR_ERR(fabric);
	a = fabric_add_device(fabric, NULL);
	b = fabric_add_device(fabric, NULL);
	err = PTR_ERR_OR_ZERO(a) ?: PTR_ERR_OR_ZERO(b) ?: run_on_devices(chosen, a, b);
	fabric_destroy(fabric);
	return err;
}

static int __init bench_init(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(loads); i++)
		if (!strcmp(load, loads[i].name) && count >= WAVE)
			return run(&loads[i]);
	return -EINVAL;
}

static void __exit bench_exit(void)
{
}

module_init(bench_init);
module_exit(bench_exit);
MODULE_DESCRIPTION("Benchmark loads for ib_cm");
MODULE_LICENSE("Dual BSD/GPL");
