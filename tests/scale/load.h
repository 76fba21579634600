/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the loads share. They are too large for the debug kernel, and so do without KUnit. */
#ifndef IBCM_TEST_LOAD_H
#define IBCM_TEST_LOAD_H

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "crowd.h"

#define CLIENT_HOST	1
#define SERVER_HOST	3
#define STRANGER	FABRIC_FIRST_REMOTE
#define SERVICE(n)	cpu_to_be64(0x1000 + (n))
/* rdma_cm's REQ gives up after 74 s. */
#define PATIENCE_MS	100000
#define POLL_MS		20
#define PROBES		1000

struct load {
	const char *name;
	void (*check)(void);
	int (*measure)(void);	/* instead of @check, for bench_run() */
	/* What the hosts that the raw endpoint plays do with a packet. */
	void (*receive)(void *context, const struct fabric_packet *packet);
	enum fabric_link link;
	bool only_probes;	/* the clients make no other connections */
};

/* Each list ends with a load that has no name. */
extern const struct load bench_loads[], scale_loads[], keepalive_loads[];

void bench_run(const struct load *load);

extern unsigned int count;
extern struct fabric *fabric;
/* @client connects to @server. A load may use the other two in either role. */
extern struct crowd *client, *server, *near_client, *near_server;
/* Whether the load is run as a test. In a benchmark, slowness and failed connects are results. */
extern bool strict;
extern bool failed;

#define expect(left, operator, right) do {					\
	s64 __left = (left), __right = (right);					\
										\
	if (!(__left operator __right)) {					\
		pr_err("%s: expected %s, but they are %lld and %lld\n", __func__, \
		       #left " " #operator " " #right, __left, __right);	\
		failed = true;							\
	}									\
} while (0)

/* Waits until @counter reaches @goal, and returns where it got to. */
unsigned int await(atomic_t *counter, unsigned int goal);
void expect_established(struct crowd *crowd, unsigned int goal);
s64 busy_us(void);
long used_bytes(void);

#endif /* IBCM_TEST_LOAD_H */
