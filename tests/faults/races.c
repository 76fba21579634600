// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Destroy at one end races with the other end, on two CPUs. */
#include <linux/kthread.h>

#include "bed.h"

#define ROUNDS 200

static unsigned int count_rejs(struct endpoint *ep)
{
	unsigned int count = 0;
	struct record *record;

	while ((record = endpoint_next(ep, 0)))
		count += record->event.event == IB_CM_REJ_RECEIVED;
	return count;
}

struct reaper {
	struct endpoint *listener;
	unsigned int requests;
};

static int destroy_requests(void *data)
{
	struct reaper *reaper = data;
	struct endpoint *ep;

	while (!kthread_should_stop()) {
		ep = endpoint_next_request(reaper->listener, 20);
		if (!ep)
			continue;
		fsleep(reaper->requests++ % 7 * 1000 + 1);
		endpoint_destroy(ep);
		KUNIT_EXPECT_LE(ep->test, count_rejs(ep), 1);
	}
	return 0;
}

KUNIT_DEFINE_ACTION_WRAPPER(stop_thread, kthread_stop, struct task_struct *);

static void both_ends_destroy_before_any_reply(struct kunit *test)
{
	struct bed *bed = bed_create(test, &(struct fabric_config){ .link = FABRIC_IB });
	struct reaper *reaper = kunit_kzalloc(test, sizeof(*reaper), GFP_KERNEL);
	struct pair *pair = bed_pair(bed);
	struct task_struct *thread;
	int i;

	KUNIT_ASSERT_NOT_NULL(test, reaper);
	reaper->listener = pair->listener;
	/* A repeated REJ must not be a second event. */
	fabric_set_faults(bed->fabric, &(struct fabric_faults){ .duplicate_ppm = 500000 });
	thread = kthread_run(destroy_requests, reaper, "reaper");
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, thread);
	assert_ok(test, kunit_add_action_or_reset(test, stop_thread, thread));

	for (i = 0; i < ROUNDS; i++) {
		struct endpoint *ep = endpoint_create(test, bed->client);

		pair->req.qp_num = fresh_qpn();
		assert_ok(test, ib_send_cm_req(ep->id, &pair->req));
		fsleep(i % 11 * 1000 + 1);
		endpoint_destroy(ep);
		KUNIT_EXPECT_LE(test, count_rejs(ep), 1);
		endpoint_free(ep);
	}
	kunit_release_action(test, stop_thread, thread);
	KUNIT_EXPECT_GT(test, reaper->requests, ROUNDS / 4);
	bed_expect_working(bed);
}

static struct kunit_case race_cases[] = {
	KUNIT_CASE(both_ends_destroy_before_any_reply),
	{}
};

static struct kunit_suite race_suite = { .name = "races", .test_cases = race_cases };
kunit_test_suite(race_suite);
