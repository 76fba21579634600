// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keepalive with many connections or peers. The module must have been given PERIOD_MS. */
#include "load.h"

#include <linux/delay.h>

#define PERIOD_MS	5000
#define SILENT_PERIODS	5
#define NOTICE_MS	((SILENT_PERIODS + 3) * PERIOD_MS)
#define BURST		20000U
#define TENTH_MS	(PERIOD_MS / 10)

/* The peers are as stock hosts, and have those connections whose QPN on our side is this high. */
static u32 oldest_known, newest;
static unsigned int packets, dreqs;

static void peers_receive(void *context, const struct fabric_packet *packet)
{
	enum message type = wire_type(packet);
	struct fabric_packet answer;

	packets++;
	dreqs += type == DREQ;
	if (type == REQ) {
		newest = wire_get(packet, QPN);
		forge_answer(packet, REP, &answer);
		comm_ids(&answer)[0] = comm_ids(packet)[0];
		wire_put(&answer, { QPN, newest });
	} else if (type == REP && (!oldest_known || wire_get(packet, QPN) >= oldest_known)) {
		forge_answer(packet, RTU, &answer);
		packets++;
	} else {
		return;
	}
	fabric_inject(fabric, &answer);
}

static void connect_to_one_peer(struct crowd *crowd, unsigned int total)
{
	unsigned int made = atomic_read(&crowd->size);

	while (made < total && !failed) {
		expect(crowd_connect(crowd, STRANGER, SERVICE(0), min(BURST, total - made)), ==, 0);
		made = atomic_read(&crowd->size);
		expect_established(crowd, made);
	}
}

static unsigned int packets_in(unsigned int ms)
{
	unsigned int before = packets;

	fsleep(ms * USEC_PER_MSEC);
	return packets - before;
}

/* Returns the most packets that went in any POLL_MS. */
static unsigned int expect_all_to_end(unsigned int within_ms)
{
	ktime_t start = ktime_get();
	unsigned int most = 0;

	while (atomic_read(&client->disconnected) < count &&
	       ktime_ms_delta(ktime_get(), start) < 2 * within_ms)
		most = max(most, packets_in(POLL_MS));
	pr_info("all had ended after %lld ms, with at most %u packets in %u ms\n",
		ktime_ms_delta(ktime_get(), start), most, POLL_MS);
	expect(ktime_ms_delta(ktime_get(), start), <=, within_ms);
	msleep(NOTICE_MS);
	expect(atomic_read(&client->disconnected), ==, count);
	expect(atomic_read(&client->errors), ==, 0);
	expect(dreqs, ==, count);
	return most;
}

/* It dies just after it has answered, which is the worst case. */
static void die(void)
{
	while (!packets_in(POLL_MS))
		;
	oldest_known = U32_MAX;
}

static void one_peer_dies(void)
{
	unsigned int period, total = 0, sent;

	connect_to_one_peer(client, count);
	msleep(PERIOD_MS);
	for (period = 0; period < 20; period++) {
		sent = packets_in(PERIOD_MS);
		expect(sent, <=, 3);
		total += sent;
	}
	pr_info("%u packets in 20 periods\n", total);
	expect(total, >=, 10);
	if (failed)
		return;
	die();
	expect(expect_all_to_end(NOTICE_MS), <, 4000);
}

static void restart_and_connect(unsigned int anew)
{
	connect_to_one_peer(client, count);
	msleep(3 * PERIOD_MS);
	oldest_known = newest + 1;
	connect_to_one_peer(near_client, anew);
	expect_all_to_end(2 * NOTICE_MS);
	expect(atomic_read(&near_client->disconnected), ==, 0);
	/* The doubt is over: a probe and its answer every 1.5 periods, or 2.5 if few are left. */
	expect(packets_in(10 * PERIOD_MS), <=, anew < 64 ? 10 : 14);
}

static void one_peer_restarts(void)
{
	restart_and_connect(count);
}

static void one_peer_restarts_with_one(void)
{
	restart_and_connect(1);
}

static void connect_to_many_peers(unsigned int each)
{
	unsigned int i;

	for (i = 0; i < count / each && !failed; i++) {
		expect(crowd_connect(client, STRANGER + i, SERVICE(0), each), ==, 0);
		usleep_range(50, 51);
	}
	expect_established(client, count);
	msleep(4 * PERIOD_MS);
}

static void many_peers_die(void)
{
	unsigned int tenth, most = 0, total = 0, sent;
	s64 busy;

	connect_to_many_peers(1);
	busy = busy_us();
	for (tenth = 0; tenth < 50; tenth++) {
		sent = packets_in(TENTH_MS);
		most = max(most, sent);
		total += sent;
	}
	busy = busy_us() - busy;
	pr_info("%lld us of CPU a second, the peers' included; %u packets a period, at most %u in a tenth\n",
		busy * MSEC_PER_SEC / (50 * TENTH_MS), total / 5, most);
	expect(busy, <, 50 * TENTH_MS * USEC_PER_MSEC / 100);
	expect(total, >=, 2 * count);
	expect(most, <, 2 * total / 50);

	oldest_known = U32_MAX;
	expect(expect_all_to_end(NOTICE_MS), <, count / 10);
}

static void lossy_peers_live(void)
{
	struct fabric_faults loss = { .loss_ppm = 50000 };
	unsigned int outage;

	connect_to_many_peers(10);
	fabric_set_faults(fabric, &loss);
	schedule_timeout_idle(msecs_to_jiffies(100 * PERIOD_MS));
	fabric_set_faults(fabric, NULL);
	msleep(3 * PERIOD_MS);
	for (outage = 0; outage < 10; outage++) {
		fabric_set_faults(fabric, &(struct fabric_faults) { .loss_ppm = 1000000 });
		fsleep(2 * PERIOD_MS * USEC_PER_MSEC);
		fabric_set_faults(fabric, NULL);
		fsleep((PERIOD_MS + outage * TENTH_MS) * USEC_PER_MSEC);
	}
	expect(fabric_count(fabric, FABRIC_LOST), >, count);
	expect(atomic_read(&client->disconnected), ==, 0);
}

#define LOAD(name) { #name, .check = name, .receive = peers_receive }

const struct load keepalive_loads[] = {
	LOAD(one_peer_dies), LOAD(one_peer_restarts), LOAD(one_peer_restarts_with_one),
	LOAD(many_peers_die), LOAD(lossy_peers_live),
	{}
};
