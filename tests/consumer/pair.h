/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Both ends of one connection, and the steps that lead them to any state. */
#ifndef IBCM_TEST_PAIR_H
#define IBCM_TEST_PAIR_H

#include "endpoint.h"

struct pair {
	struct kunit *test;
	struct endpoint *listener, *active, *passive;
	/* The first event of @passive. */
	struct record *request;

	/*
	 * What the steps send, for the case to change beforehand. As created,
	 * no timer expires within half a minute.
	 */
	struct sa_path_rec path;
	struct ib_cm_req_param req;
	struct ib_cm_rep_param rep;
	u8 service_timeout;
};

/* @path leads from @client to @server. */
struct pair *pair_create(struct kunit *test, struct ib_device *client,
			 struct ib_device *server, const struct sa_path_rec *path);

/* Destroys and frees both ends and the listener, for long cases. */
void pair_free(struct pair *pair);

/* Makes messages repeat, 15 times, at about this interval. */
#define HASTY_INTERVAL_MS 270
void pair_hasten(struct pair *pair);

/* Each sends one message and waits for its event at the other end. */
void pair_send_req(struct pair *pair);
struct record *pair_send_rep(struct pair *pair);
void pair_send_rtu(struct pair *pair);

/* The SIDR_REQ that matches @pair->req. */
struct ib_cm_sidr_req_param pair_sidr_req(struct pair *pair);

/* Leads a new pair to @state, and returns the end that is in it. */
struct endpoint *pair_reach(struct pair *pair, enum ib_cm_state state);

static inline struct endpoint *pair_other(struct pair *pair, struct endpoint *ep)
{
	return ep == pair->active ? pair->passive : pair->active;
}

const char *state_name(enum ib_cm_state state);

#define expect_state(ep, expected) \
	KUNIT_EXPECT_STREQ((ep)->test, state_name((ep)->id->state), state_name(expected))
#define assert_ok(test, call) KUNIT_ASSERT_EQ(test, call, 0)

/* For KUNIT_ARRAY_PARAM() over states. */
static inline void describe_state(const enum ib_cm_state *state, char *description)
{
	strscpy(description, state_name(*state), KUNIT_PARAM_DESC_SIZE);
}

#endif /* IBCM_TEST_PAIR_H */
