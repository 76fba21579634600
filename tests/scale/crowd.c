// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/vmalloc.h>

#include "crowd.h"

#define member_of(ptr) container_of(ptr, struct member, consumer)

static const struct cm_calls linked_calls = CM_CALLS(NULL);

void member_destroy(struct member *member)
{
	consumer_destroy(&member->consumer);
	cond_resched();
}

static struct member *new_member(struct crowd *crowd)
{
	unsigned int index = atomic_fetch_add_unless(&crowd->size, 1, crowd->capacity);

	if (WARN_ON_ONCE(index == crowd->capacity))
		return NULL;
	crowd->members[index].crowd = crowd;
	return &crowd->members[index];
}

static struct consumer *crowd_admit(struct consumer *door, const struct ib_cm_event *request)
{
	struct crowd *crowd = member_of(door)->crowd;
	struct member *member = crowd->policy == REJECT_ALL ? NULL : new_member(crowd);

	return member ? &member->consumer : ERR_PTR(-EINVAL);
}

static bool holds(const struct crowd *crowd, struct sa_path_rec *path)
{
	return crowd->mute || (crowd->policy == HOLD_STRANGERS &&
			       be32_to_cpu(sa_path_get_dlid(path)) >= FABRIC_FIRST_REMOTE);
}

static int crowd_event(struct consumer *consumer, const struct ib_cm_event *event)
{
	struct member *member = member_of(consumer);
	struct crowd *crowd = member->crowd;

	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		WARN_ON_ONCE(!holds(crowd, event->param.req_rcvd.primary_path) &&
			     consumer_agree(consumer, event->event));
		break;
	case IB_CM_REP_RECEIVED:
		crowd->slowest_ms = max(crowd->slowest_ms, ktime_ms_delta(ktime_get(), member->start));
		WARN_ON_ONCE(!crowd->mute && consumer_agree(consumer, event->event));
		fallthrough;
	case IB_CM_RTU_RECEIVED:
		atomic_inc(&crowd->established);
		break;
	case IB_CM_DREQ_RECEIVED:
		if (!crowd->mute)
			consumer_agree(consumer, event->event);
		fallthrough;
	case IB_CM_DREP_RECEIVED:
		atomic_inc(&crowd->disconnected);
		break;
	case IB_CM_REJ_RECEIVED:
		atomic_inc(&crowd->rejected);
		break;
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
	case IB_CM_DREQ_ERROR:
		member->errors++;
		atomic_inc(&crowd->errors);
		break;
	default:
		break;
	}
	if (crowd->changed)
		crowd->changed();
	return 0;
}

static const struct observer counter = { crowd_admit, crowd_event };

int crowd_listen(struct crowd *crowd, __be64 service_id, enum policy policy)
{
	crowd->policy = policy;
	crowd->door.consumer = (struct consumer) { &linked_calls, &counter };
	return consumer_listen(&crowd->door.consumer, crowd->device, service_id);
}

int crowd_connect(struct crowd *crowd, unsigned int host, __be64 service_id, unsigned int count)
{
	struct sa_path_rec path;
	int err = 0;

	fabric_path(crowd->fabric, fabric_port_host(crowd->device, 1), host, &path);
	while (count-- && !err) {
		struct member *member = new_member(crowd);

		if (!member)
			return -ENOSPC;
		member->start = ktime_get();
		member->consumer = (struct consumer) { &linked_calls, &counter };
		err = consumer_create(&member->consumer, crowd->device) ?:
		      consumer_connect(&member->consumer, &path, service_id, 0);
	}
	return err;
}

struct crowd *crowd_create(struct fabric *fabric, struct ib_device *device, unsigned int capacity)
{
	struct crowd *crowd = vzalloc(struct_size(crowd, members, capacity));

	if (!crowd)
		return NULL;
	crowd->fabric = fabric;
	crowd->device = device;
	crowd->capacity = capacity;
	crowd->door.crowd = crowd;
	return crowd;
}

void crowd_free(struct crowd *crowd)
{
	unsigned int i;

	if (!crowd)
		return;
	member_destroy(&crowd->door);
	for (i = 0; i < atomic_read(&crowd->size); i++)
		member_destroy(&crowd->members[i]);
	vfree(crowd);
}
