// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Threads make random calls on a shared table of IDs, as do the IDs' handlers,
 * while packets, posts and allocations fail and devices come and go. The seed
 * fixes the choices, but not which thread makes each or how they interleave.
 * Every REJ must have a cause.
 */
#include <linux/kthread.h>
#include <linux/module.h>

#include "judge.h"

static unsigned int operations = 8000;
module_param(operations, uint, 0444);
MODULE_PARM_DESC(operations, "Random operations in all");

static unsigned int seed = 1;
module_param(seed, uint, 0444);
MODULE_PARM_DESC(seed, "Seed of the first round");

#define THREADS 4
#define SLOTS 24
#define ROUND_OPERATIONS 4000
#define REMOVALS_PER_ROUND 2
#define SERVICE_ID cpu_to_be64(0x1000)

struct slot {
	/* Calls share it. Filling and emptying the slot do not. Handlers only try it. */
	struct rw_semaphore lock;
	struct owner *owner;
};

/* An ID's context. Freed with the ID, so that KASAN sees a late handler. */
struct owner {
	struct storm *storm;
	struct slot *slot;
	struct ib_cm_id *id;
	struct ib_device *device;
	unsigned int side;
	u32 asker;		/* its number, for the judge */
	__be32 request;		/* the comm ID of the REQ that made it, if one did */
	atomic_t in_handler;
};

struct storm {
	struct bed *bed;
	struct judge *judge;
	atomic_t askers;
	spinlock_t lock;	/* @random, and the bed's devices */
	struct rnd_state random;
	struct slot slots[SLOTS], listeners[2];
	bool replacing[2];	/* that side's device; under its listener's lock */
	atomic_t done;
	atomic_t events[IB_CM_SIDR_REP_RECEIVED + 1];
};

static u32 roll(struct storm *storm, u32 limit)
{
	u32 number;

	spin_lock(&storm->lock);
	number = below(&storm->random, limit);
	spin_unlock(&storm->lock);
	return number;
}

static struct ib_device **device_of(struct storm *storm, unsigned int side)
{
	return side ? &storm->bed->server : &storm->bed->client;
}

static enum call natural_call(struct storm *storm, const struct ib_cm_id *id)
{
	static const enum call connected[] = { CALL_LAP, CALL_LAP, CALL_PATH_MIG, CALL_DREQ };
	enum ib_cm_lap_state lap_state = READ_ONCE(id->lap_state);

	switch (READ_ONCE(id->state)) {
	case IB_CM_IDLE:
		return roll(storm, 5) ? CALL_REQ : CALL_SIDR_REQ;
	case IB_CM_REQ_RCVD:
	case IB_CM_MRA_REQ_SENT:
		return roll(storm, 5) ? CALL_REP : CALL_MRA;
	case IB_CM_REP_RCVD:
	case IB_CM_MRA_REP_SENT:
		return roll(storm, 5) ? CALL_RTU : CALL_PREPARE_MRA;
	case IB_CM_ESTABLISHED:
		if (lap_state == IB_CM_LAP_RCVD || lap_state == IB_CM_MRA_LAP_SENT)
			return roll(storm, 3) ? CALL_APR : CALL_MRA;
		return connected[roll(storm, ARRAY_SIZE(connected))];
	case IB_CM_DREQ_RCVD:
		return CALL_DREP;
	case IB_CM_SIDR_REQ_RCVD:
		return CALL_SIDR_REP;
	default:
		return CALL_QP_INIT + roll(storm, 3);
	}
}

static void may_reject(const struct owner *owner)
{
	judge_gives_up(owner->storm->judge, owner->asker);
	judge_refuses(owner->storm->judge, owner->request);
}

static void random_call(struct owner *owner, struct ib_cm_id *id)
{
	struct storm *storm = owner->storm;
	enum call call = roll(storm, 5) ? natural_call(storm, id) :
					  CALL_SET_BACKLOG + roll(storm, CALL_COUNT - 1);
	unsigned int port = roll(storm, FABRIC_PORTS);
	struct pair arguments = {
		.req = {
			.primary_path = &arguments.path,
			.service_id = SERVICE_ID,
			/* Now and then a QPN that is in use, for a stale connection. */
			.qp_num = roll(storm, 16) ? fresh_qpn() : SHARED_QPN,
			.qp_type = IB_QPT_RC,
			.starting_psn = owner->asker,
			.local_cm_response_timeout = 13,
			.remote_cm_response_timeout = 13,
			.max_cm_retries = roll(storm, 5),
		},
		.rep.qp_num = roll(storm, 16) ? fresh_qpn() : SHARED_QPN,
		.service_timeout = 14,
	};
	int ret;

	fabric_path(storm->bed->fabric, (owner->side ? SERVER_HOST : CLIENT_HOST) + port,
		    (owner->side ? CLIENT_HOST : SERVER_HOST) + port, &arguments.path);
	arguments.path.packet_life_time = 10;
	if (!roll(storm, 8))
		arguments.req.alternate_path = &arguments.path;

	if (call == CALL_REJ)
		may_reject(owner);
	if (call == CALL_DREQ)
		judge_disconnects(storm->judge, owner->asker);
	ret = make_call(&arguments, id, call);
	KUNIT_EXPECT_TRUE_MSG(storm->bed->test, !ret || ret == -EINVAL || ret == -ENOMEM ||
			      ret == -EISCONN || ret == -ENODEV || ret == -EIO,
			      "%s gave %d", call_name(call), ret);
}

/* Takes over the caller's reference to @device. */
static struct owner *new_owner(struct storm *storm, struct slot *slot, struct ib_device *device,
			       unsigned int side)
{
	struct owner *owner = kmalloc(sizeof(*owner), GFP_KERNEL | __GFP_NOFAIL);

	*owner = (struct owner){ .storm = storm, .slot = slot, .device = device, .side = side };
	owner->asker = atomic_inc_return(&storm->askers);
	slot->owner = owner;
	return owner;
}

static void free_owner(struct owner *owner)
{
	owner->slot->owner = NULL;
	put_device(&owner->device->dev);
	kfree(owner);
}

static struct owner *adopt(struct owner *listener, struct ib_cm_id *id)
{
	struct storm *storm = listener->storm;
	struct owner *owner = NULL;
	struct slot *slot;

	for (slot = storm->slots; slot < storm->slots + SLOTS && !owner; slot++) {
		if (!down_write_trylock(&slot->lock))
			continue;
		if (!slot->owner) {
			get_device(&id->device->dev);
			owner = new_owner(storm, slot, id->device, listener->side);
			owner->id = id;
			owner->request = id->remote_id;
			id->context = owner;
		}
		/* From here on another thread may destroy the ID, which waits for us. */
		up_write(&slot->lock);
	}
	return owner;
}

static int handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct owner *owner = id->context;
	struct storm *storm = owner->storm;
	struct slot *slot;

	if (event->event == IB_CM_REQ_RECEIVED || event->event == IB_CM_SIDR_REQ_RECEIVED)
		owner = roll(storm, 10) ? adopt(owner, id) : NULL;
	if (!owner && roll(storm, 2))
		return -ENOMEM;
	if (!owner) {
		judge_refuses(storm->judge, id->remote_id);
		return -EINVAL;
	}

	atomic_inc(&storm->events[event->event]);
	KUNIT_EXPECT_EQ(storm->bed->test, atomic_inc_return(&owner->in_handler), 1);
	if (!roll(storm, 10))
		usleep_range(500, 1000);
	if (roll(storm, 4))
		random_call(owner, id);
	atomic_dec(&owner->in_handler);

	/* Whoever holds the slot decides, so the ID is destroyed once. */
	slot = owner->slot;
	if (roll(storm, 20) || !down_write_trylock(&slot->lock))
		return 0;
	may_reject(owner);
	free_owner(owner);
	up_write(&slot->lock);
	return -ENOMEM;
}

static struct ib_cm_id *fill(struct storm *storm, struct slot *slot, unsigned int side)
{
	struct ib_device *device;
	struct owner *owner;
	struct ib_cm_id *id;

	scoped_guard(spinlock, &storm->lock) {
		device = *device_of(storm, side);
		get_device(&device->dev);
	}
	owner = new_owner(storm, slot, device, side);
	id = ib_create_cm_id(device, handler, owner);
	if (IS_ERR(id)) {
		free_owner(owner);
		return NULL;
	}
	owner->id = id;
	return id;
}

static void empty(struct storm *storm, struct slot *slot)
{
	if (!slot->owner)
		return;
	may_reject(slot->owner);
	if (roll(storm, 4))
		ib_destroy_cm_id(slot->owner->id);
	else
		ib_cm_drop_id(slot->owner->id);
	free_owner(slot->owner);
}

static void listen_anew(struct storm *storm, unsigned int side)
{
	struct slot *slot = &storm->listeners[side];
	struct ib_cm_id *id;

	guard(rwsem_write)(&slot->lock);
	judge_outage(storm->judge, side, true);
	empty(storm, slot);
	id = fill(storm, slot, side);
	if (!id || ib_cm_listen(id, SERVICE_ID))
		return;
	ib_cm_set_backlog(id, roll(storm, 4));
	if (!storm->replacing[side])
		judge_outage(storm->judge, side, false);
}

static void operate(struct storm *storm)
{
	unsigned int index = roll(storm, SLOTS), choice = roll(storm, 100);
	struct slot *slot = &storm->slots[index];

	if (choice < 2) {
		listen_anew(storm, choice);
	} else if (choice < 25) {
		guard(rwsem_write)(&slot->lock);
		/* Half of the slots are left to requests. */
		if (!slot->owner && index >= SLOTS / 2)
			fill(storm, slot, index % 2);
		else if (choice < 12)
			empty(storm, slot);
	} else {
		guard(rwsem_read)(&slot->lock);
		if (slot->owner)
			random_call(slot->owner, slot->owner->id);
	}
}

/* A round without one of these has tested too little. */
static const enum ib_cm_event_type usual[] = {
	IB_CM_REQ_RECEIVED, IB_CM_REP_RECEIVED, IB_CM_RTU_RECEIVED, IB_CM_REJ_RECEIVED,
	IB_CM_DREQ_RECEIVED, IB_CM_LAP_RECEIVED, IB_CM_SIDR_REQ_RECEIVED,
};

/* A round that has made few connections, as one on a busy host may, goes on for longer. */
static bool goes_on(struct storm *storm)
{
	unsigned int done = atomic_inc_return(&storm->done), i;

	for (i = 0; i < ARRAY_SIZE(usual); i++)
		if (!atomic_read(&storm->events[usual[i]]))
			return done <= 2 * ROUND_OPERATIONS;
	return done <= ROUND_OPERATIONS;
}

static int storm_thread(void *data)
{
	struct storm *storm = data;

	while (goes_on(storm)) {
		operate(storm);
		usleep_range(500, 3000);
	}
	return 0;
}

/* The old device's IDs stay in use until some thread happens to destroy them. */
static void replace_device(struct storm *storm, unsigned int side)
{
	struct ib_device *device = *device_of(storm, side), *next;

	scoped_guard(rwsem_write, &storm->listeners[side].lock) {
		storm->replacing[side] = true;
		judge_outage(storm->judge, side, true);
	}
	fabric_remove_device(device);
	next = fabric_add_device(storm->bed->fabric, NULL);
	if (IS_ERR(next)) {
		KUNIT_FAIL(storm->bed->test, "adding a device gave %pe", next);
		return;
	}
	get_device(&next->dev);
	scoped_guard(spinlock, &storm->lock)
		*device_of(storm, side) = next;
	put_device(&device->dev);
	scoped_guard(rwsem_write, &storm->listeners[side].lock)
		storm->replacing[side] = false;
	listen_anew(storm, side);
}

static void rage(struct storm *storm)
{
	struct task_struct *threads[THREADS];
	struct kunit *test = storm->bed->test;
	unsigned int i, failed_allocations = 0;

	for (i = 0; i < THREADS; i++) {
		threads[i] = kthread_create(storm_thread, storm, "storm%u", i);
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, threads[i]);
	}
	for (i = 0; i < THREADS; i++)
		wake_up_process(get_task_struct(threads[i]));

	for (i = 1; i <= REMOVALS_PER_ROUND + 1; i++) {
		slab_fail_randomly(test, 2);
		while (atomic_read(&storm->done) < ROUND_OPERATIONS * i / (REMOVALS_PER_ROUND + 1))
			msleep(20);
		failed_allocations += slab_stop_failing();
		if (i <= REMOVALS_PER_ROUND)
			replace_device(storm, i % 2);
	}
	for (i = 0; i < THREADS; i++)
		kthread_stop_put(threads[i]);
	/* Not for each part: the threads may get through one while a device is replaced. */
	KUNIT_EXPECT_GT(test, failed_allocations, 0);
}

static void random_calls_faults_and_removals(struct kunit *test)
{
	struct storm *storm = kunit_kzalloc(test, sizeof(*storm), GFP_KERNEL);
	unsigned int round_seed = (unsigned long)test->param_value - 1, i, events = 0;
	struct fabric_config config = { .link = round_seed % LINKS };

	KUNIT_ASSERT_NOT_NULL(test, storm);
	spin_lock_init(&storm->lock);
	prandom_seed_state(&storm->random, round_seed);
	/* This kernel is too slow for a true burst. In turn for all links. */
	if ((round_seed + round_seed / LINKS) % 2)
		admin_set_param(test, "burst_requests", 0);
	storm->judge = judge_create(test, &config);
	storm->bed = bed_create(test, &config);
	for (i = 0; i < SLOTS; i++)
		init_rwsem(&storm->slots[i].lock);
	for (i = 0; i < 2; i++) {
		init_rwsem(&storm->listeners[i].lock);
		listen_anew(storm, i);
	}

	fabric_set_faults(storm->bed->fabric, &(struct fabric_faults){
		.seed = round_seed,
		.loss_ppm = 50000,
		.duplicate_ppm = 50000,
		.reorder_ppm = 100000,
		.reorder_us = 20000,
		.post_error_ppm = 20000,
		.completion_error_ppm = 20000,
		.ah_error_ppm = 50000,
	});
	rage(storm);
	fabric_set_faults(storm->bed->fabric, NULL);

	for (i = 0; i < 2; i++) {
		judge_outage(storm->judge, i, true);
		empty(storm, &storm->listeners[i]);
	}
	for (i = 0; i < SLOTS; i++)
		scoped_guard(rwsem_write, &storm->slots[i].lock)
			empty(storm, &storm->slots[i]);
	for (i = 0; i < ARRAY_SIZE(usual); i++)
		KUNIT_EXPECT_GT_MSG(test, atomic_read(&storm->events[usual[i]]), 0, "no %s",
				    event_name(usual[i]));
	for (i = 0; i < ARRAY_SIZE(storm->events); i++)
		events += atomic_read(&storm->events[i]);
	kunit_info(test, "%d operations, %u events, %d connections, %u REJs",
		   atomic_read(&storm->done) - THREADS, events,
		   atomic_read(&storm->events[IB_CM_RTU_RECEIVED]),
		   judge_rejs_seen(storm->judge));
	KUNIT_EXPECT_GT(test, judge_rejs_seen(storm->judge), 0);
	bed_expect_working(storm->bed);
}

/* The parameter is the round's seed plus one, since NULL ends the list. */
static const void *round_gen_params(const void *previous, char *description)
{
	unsigned long next = previous ? (unsigned long)previous : seed;

	snprintf(description, KUNIT_PARAM_DESC_SIZE, "seed %lu, %s", next, link_name(next % LINKS));
	return (next - seed) * ROUND_OPERATIONS < operations ? (void *)(next + 1) : NULL;
}

static struct kunit_case storm_cases[] = {
	KUNIT_CASE_PARAM(random_calls_faults_and_removals, round_gen_params),
	{}
};

static struct kunit_suite storm_suite = { .name = "storm", .test_cases = storm_cases };
kunit_test_suite(storm_suite);
