/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What every case on rxe starts with: the devices that rxe.suite makes,
 * the tap between them, and no early copies, so that the wire is predictable.
 */
#ifndef IBCM_TEST_RIG_H
#define IBCM_TEST_RIG_H

#include <linux/unaligned.h>

#include "../consumer/calls.h"
#include "../consumer/gate.h"
#include "../fabric/wire.h"
#include "tap.h"

enum side { CLIENT, SERVER };

enum network {
	VIA_IPV4,
	VIA_IPV6,
	VIA_ALTERNATE,
	/* Exists only while a case has added it. */
	VIA_TEMPORARY,
};

int rig_init(struct kunit *test);

#define RIG_SUITE(suite)					\
	static struct kunit_suite suite##_suite = {		\
		.name = "rxe_" #suite,				\
		.init = rig_init,				\
		.test_cases = suite##_cases,			\
	};							\
	kunit_test_suite(suite##_suite)

struct ib_device *rig_device(enum side side);
struct net_device *rig_netdev(enum side side);
union ib_gid rig_gid(enum side side, enum network network);
/* Held until the case ends. */
const struct ib_gid_attr *rig_gid_attr(struct kunit *test, enum side side, enum network network);
/* The MAC behind that address. */
const u8 *rig_mac(enum side side, enum network network);
/* As rdma_cm would resolve it. */
struct sa_path_rec rig_path(enum side from, enum network network);

struct pair *rig_pair_on(struct kunit *test, enum network network);
#define rig_pair(test) rig_pair_on(test, VIA_IPV4)

/* pair_reach(), with the packets on the way taken as expected. */
struct endpoint *rig_reach(struct pair *pair, enum ib_cm_state state);

/* Repeats the latest REQ until the listener has a new request, and returns that. */
struct endpoint *rig_repeat_until_offered(struct pair *pair);

static inline enum side side_of(const struct endpoint *ep)
{
	return ep->id->device == rig_device(CLIENT) ? CLIENT : SERVER;
}

/* A message of the peer of @to, with only the header and comm IDs filled in. */
struct fabric_packet rig_message(struct pair *pair, struct endpoint *to, enum message type);
/* Makes it arrive at @to. The pair must have sent its REQ. */
void rig_forge(struct endpoint *to, const void *mad);

struct ib_qp_attr rig_qp_attr(struct endpoint *ep, enum ib_qp_state state, int *mask);
/* @ah leads from @ep to its peer's GID and MAC on @network. */
void rig_expect_address(struct endpoint *ep, const struct rdma_ah_attr *ah, enum network network);

#endif /* IBCM_TEST_RIG_H */
