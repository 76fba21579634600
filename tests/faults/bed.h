/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A fabric with a client's device and a server's, which must leave nothing behind. */
#ifndef IBCM_TEST_BED_H
#define IBCM_TEST_BED_H

#include <linux/prandom.h>

#include "consumer/admin.h"
#include "consumer/calls.h"
#include "consumer/gate.h"
#include "fabric/wire.h"

/* Port 1 of each device. Port 2 is the next host. */
#define CLIENT_HOST 1
#define SERVER_HOST 3

struct bed {
	struct kunit *test;
	struct fabric *fabric;
	/* Their memory outlasts their removal. */
	struct ib_device *client, *server;
};

/* Make it before any endpoint. When it ends, the CM must hold no object. */
struct bed *bed_create(struct kunit *test, const struct fabric_config *config);

struct pair *bed_pair(struct bed *bed);
/* With no faults, a connection can be made and ended. */
void bed_expect_working(struct bed *bed);

/* On one CPU: returns when every other task is asleep. */
void bed_settle(void);
/* These settle afterwards. The second sends the server a new REQ from @host. */
void bed_inject(struct bed *bed, const struct fabric_packet *packet);
void bed_request(struct bed *bed, unsigned int host, __be64 service_id);

#define LINKS (FABRIC_ROCE_IPV6 + 1)
const char *link_name(enum fabric_link link);
/* For a case that runs once on each kind of link. */
const void *link_gen_params(const void *previous, char *description);
#define link_param(test) (*(const enum fabric_link *)(test)->param_value)

/*
 * Failures of the slab allocations that have the CM on their stack: of only
 * the @nth from now, counting from 1, or of @percent of them.
 */
void slab_fail_nth(struct kunit *test, unsigned int nth);
void slab_fail_randomly(struct kunit *test, unsigned int percent);
/* Ends them, and returns how many there were. */
unsigned int slab_stop_failing(void);
/* Whether the CM is among the callers. */
bool called_from_cm(void);

static inline u32 below(struct rnd_state *random, u32 limit)
{
	return prandom_u32_state(random) % limit;
}

#endif /* IBCM_TEST_BED_H */
