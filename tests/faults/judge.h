/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Watches the wire between a bed's two devices, and fails the case for a REJ
 * that nothing gave cause for. A race that ends in a wrong REJ crashes nothing,
 * and is found only this way. The case reports each cause before it acts.
 */
#ifndef IBCM_TEST_JUDGE_H
#define IBCM_TEST_JUDGE_H

#include "bed.h"

/* The only QPN that may be used twice, and so be stale. */
#define SHARED_QPN 7
/* A REQ's starting PSN names the ID that sent it, and is below this. */
#define MAX_ASKERS 8192

struct judge;

/* Makes @config's fabric show every packet to the judge. */
struct judge *judge_create(struct kunit *test, struct fabric_config *config);

/* The active ID with that number is about to be destroyed, or to reject. */
void judge_gives_up(struct judge *judge, u32 asker);
/* Or to disconnect. The wire does not show that if there is no address handle for the DREQ. */
void judge_disconnects(struct judge *judge, u32 asker);
/* The same for a passive ID, which has this remote_id. */
void judge_refuses(struct judge *judge, __be32 request);
/* The listener or the device of that side, 0 for the client's, is away or back. */
void judge_outage(struct judge *judge, unsigned int side, bool away);

unsigned int judge_rejs_seen(const struct judge *judge);

#endif /* IBCM_TEST_JUDGE_H */
