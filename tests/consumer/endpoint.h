/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The observer that records the consumer's events, for KUnit cases to examine at leisure.
 * It fails the case if a handler runs after destroy, or twice at once for one
 * ID, and it calls only what the kernel's own ib_cm also exports.
 *
 * Endpoints and records live until the case ends, which destroys any ID left.
 */
#ifndef IBCM_TEST_ENDPOINT_H
#define IBCM_TEST_ENDPOINT_H

#include <kunit/test.h>

#include "consumer.h"

/* How long to wait for what must happen. Only a failing case waits it out. */
#define PATIENCE_MS 20000

/* An event. Its pointers lead to the copies here, except listen_id. */
struct record {
	struct list_head node;
	struct ib_cm_event event;
	/* As the handler found them on entry. */
	struct ib_cm_id id;
	ktime_t time;

	struct sa_path_rec primary_path;
	struct sa_path_rec alternate_path;
	/* Good for reading fields, not for passing to the core. */
	struct ib_gid_attr sgid_attr;
	/* Zero beyond the size of the message's field. */
	u8 private_data[IB_CM_RTU_PRIVATE_DATA_SIZE];
	u8 info[IB_CM_REJ_ARI_LENGTH];
};

struct endpoint;

/*
 * Runs in the handler, which returns its result. The event is queued only
 * afterwards. Not on the case's thread, so KUNIT_EXPECT but no KUNIT_ASSERT.
 */
typedef int endpoint_hook(struct endpoint *ep, const struct ib_cm_event *event);

struct endpoint {
	/* First, so that an ID's context is its endpoint. */
	struct consumer consumer;
	struct kunit *test;
	/* Dangles once @gone is set. */
	struct ib_cm_id *id;

	/* Set by the case. A listener's requests inherit all three. */
	endpoint_hook *hook;
	void *hook_data;
	/* What the handler returns if there is no hook. */
	int verdict;

	/* Events so far. For a listener, requests so far. */
	unsigned int events;
	/* Destroyed, by a call or by a non-zero return. */
	bool gone;

	/* private: */
	bool destroying;
	bool in_handler;
	struct list_head records, seen_records;
	struct list_head requests, seen_requests;
	struct list_head node;
	struct ib_device *device;
	struct consumer_share share;
	/* A request's, until its first event is queued. */
	struct endpoint *listener;
};

struct endpoint *endpoint_create(struct kunit *test, struct ib_device *device);
/* NULL, and no failure of the case, if the CM has no memory for the ID. */
struct endpoint *endpoint_try_create(struct kunit *test, struct ib_device *device);
struct endpoint *endpoint_listen(struct kunit *test, struct ib_device *device,
				 __be64 service_id);
/* Through ib_cm_insert_listen(). Requests go to the first of those sharing. */
struct endpoint *endpoint_listen_shared(struct kunit *test,
					struct ib_device *device,
					__be64 service_id);

/* From any thread. Does nothing if the ID is gone already. */
void endpoint_destroy_with(struct endpoint *ep,
			   void (*destroy)(struct ib_cm_id *));
#define endpoint_destroy(ep) endpoint_destroy_with(ep, ib_destroy_cm_id)
/* Destroys and frees at once, with a listener's requests, for long cases. */
void endpoint_free(struct endpoint *ep);

/* The next event, or NULL if there is none within @ms. */
struct record *endpoint_next(struct endpoint *ep, unsigned int ms);
/* The next request's endpoint, its first event still queued, or NULL. */
struct endpoint *endpoint_next_request(struct endpoint *listener,
				       unsigned int ms);

struct record *__endpoint_expect(struct endpoint *ep,
				 enum ib_cm_event_type type, unsigned int ms,
				 const char *where);
struct endpoint *__endpoint_request(struct endpoint *listener,
				    const char *where);
void __endpoint_expect_silence(struct endpoint *ep, unsigned int ms,
			       const char *where);

#define HERE __FILE__ ":" __stringify(__LINE__)

/* These abort the case if what comes next is anything else. */
#define endpoint_expect_within(ep, type, ms) __endpoint_expect(ep, type, ms, HERE)
#define endpoint_expect(ep, type) endpoint_expect_within(ep, type, PATIENCE_MS)
#define endpoint_request(listener) __endpoint_request(listener, HERE)
/* No event and no request is queued, or comes within @ms. */
#define endpoint_expect_silence(ep, ms) __endpoint_expect_silence(ep, ms, HERE)

/* A hook that answers REQ, REP, DREQ and SIDR_REQ, ignoring any error. */
endpoint_hook endpoint_agree;

/* Like fresh_qpn(), never the same twice. */
__be64 fresh_service_id(void);

const char *event_name(enum ib_cm_event_type type);

#endif /* IBCM_TEST_ENDPOINT_H */
