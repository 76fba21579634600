// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The loads of `make bench` on the software fabric. Each logs its figures. */
#include "load.h"

#include <linux/delay.h>

#define WAVE		64U
#define PER_HOST	10
#define HOST_GAP_US	100
/* rdma_cm's time-outs. */
#define RETRIES		15
#define INTERVAL_MS	4295
/* Longer than timewait, and than either module remembers a finished exchange. */
#define AFTERMATH_MS	130000

/* Of the simulated hosts' requests. */
static DECLARE_BITMAP(answered, SZ_64K);

static DECLARE_WAIT_QUEUE_HEAD(progress);
static bool (*reached)(void);
static atomic_t *watched;
static unsigned int wanted;

static void figure(const char *name, s64 value)
{
	pr_info("%s %lld\n", name, value);
}

/* Wakes the load only at its goal, since a context switch costs as much as a message. */
static void changed(void)
{
	if (reached && reached())
		wake_up(&progress);
}

static bool await_goal(bool (*goal)(void), unsigned int ms)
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
	return await_goal(counted, ms) ? 0 : -ETIMEDOUT;
}

static bool all_decided(void)
{
	int up = atomic_read(&client->established);

	return up + atomic_read(&client->errors) + atomic_read(&client->rejected) >= count &&
	       atomic_read(&server->established) >= up;
}

static int accept(struct member *member)
{
	return consumer_agree(&member->consumer, IB_CM_REQ_RECEIVED);
}

static int confirm(struct member *member)
{
	return consumer_agree(&member->consumer, IB_CM_REP_RECEIVED);
}

static int disconnect(struct member *member)
{
	return consumer_disconnect(&member->consumer);
}

static int acknowledge(struct member *member)
{
	return consumer_agree(&member->consumer, IB_CM_DREQ_RECEIVED);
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
	int err = crowd_connect(client, SERVER_HOST, SERVICE(0), end - first);

	if (!server->mute)
		return err ?: await_count(&server->established, end, PATIENCE_MS);
	return err ?: await_count(&server->size, end, PATIENCE_MS) ?:
	       step(server, accept, first, end, &client->established) ?:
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
	int err = crowd_connect(client, SERVER_HOST, SERVICE(0), count);

	await_goal(all_decided, PATIENCE_MS);
	report_outcome(start, count, client);
	figure("twice", atomic_read(&server->size) - atomic_read(&client->established));
	if (strict) {
		expect_established(client, count);
		expect_established(server, count);
		expect(fabric_count(fabric, FABRIC_SENT) - 3 * count, <, 3 * count / 50);
	}
	return err;
}

/* Each host sends its REQs together, and repeats them as stock does. */
static int fan_in(void)
{
	ktime_t start = ktime_get();
	struct fabric_packet packet;
	unsigned int round, i;

	if (count > BITS_PER_TYPE(answered))
		return -EINVAL;
	for (round = 0; round <= RETRIES; round++) {
		for (i = 0; i < count; i++) {
			if (test_bit(i, answered))
				continue;
			forge_req(fabric, STRANGER + i / PER_HOST, SERVER_HOST, SERVICE(0),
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
	if (strict) {
		expect_established(server, count);
		expect(round, ==, 0);
		expect(fabric_count(fabric, FABRIC_OVERRUNS), ==, 0);
	}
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

	for (host = STRANGER; host < STRANGER + count / PER_HOST; host++) {
		if (dead_too || !is_dead(host))
			err = err ?: crowd_connect(client, host, SERVICE(0), PER_HOST);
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

	if (wire_type(packet) == REQ && !is_dead(host)) {
		forge_answer(packet, REP, &answer);
		comm_ids(&answer)[0] = comm_ids(packet)[0];
		wire_put(&answer, { QPN, wire_get(packet, QPN) },
			 { CA_GUID, be64_to_cpu(fabric_host_guid(fabric, host)) });
	} else if (wire_type(packet) == REP) {
		set_bit(be32_to_cpu(comm_ids(packet)[1]) - 1, answered);
		forge_answer(packet, RTU, &answer);
	} else {
		return;
	}
	fabric_inject(fabric, &answer);
}

#define LOAD(name) { #name, .measure = name, .receive = hosts_receive }

const struct load bench_loads[] = {
	LOAD(life), LOAD(eager_life), LOAD(held), LOAD(burst),
	LOAD(fan_in), LOAD(fan_out), LOAD(fan_out_live),
	{}
};

/* Nothing else runs until the load waits, so its REQs are all in flight together. */
void bench_run(const struct load *load)
{
	client->changed = changed;
	server->changed = changed;
	sched_set_fifo_low(current);
	expect(crowd_listen(server, SERVICE(0), ACCEPT_ALL) ?: load->measure(), ==, 0);
	sched_set_normal(current, 0);
	reached = NULL;
}
