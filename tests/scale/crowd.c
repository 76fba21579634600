// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/vmalloc.h>

#include "crowd.h"

static atomic_t last_qpn;

int member_accept(struct member *member)
{
	return ib_send_cm_rep(member->id,
			      &(struct ib_cm_rep_param){ .qp_num = atomic_inc_return(&last_qpn) });
}

void member_destroy(struct member *member)
{
	if (member->id)
		ib_destroy_cm_id(member->id);
	member->id = NULL;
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

static int admit(struct crowd *crowd, struct ib_cm_id *id, struct sa_path_rec *path)
{
	struct member *member;

	if (crowd->policy == REJECT_ALL)
		return -EINVAL;
	member = new_member(crowd);
	if (!member)
		return -EINVAL;
	member->id = id;
	id->context = member;
	if (crowd->mute)
		return 0;
	if (crowd->policy == ACCEPT_ALL || be32_to_cpu(sa_path_get_dlid(path)) < FABRIC_FIRST_REMOTE)
		WARN_ON_ONCE(member_accept(member));
	return 0;
}

static int handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct member *member = id->context;
	struct crowd *crowd = member->crowd;
	int verdict = 0;

	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		verdict = admit(crowd, id, event->param.req_rcvd.primary_path);
		break;
	case IB_CM_REP_RECEIVED:
		crowd->slowest_ms = max(crowd->slowest_ms, ktime_ms_delta(ktime_get(), member->start));
		WARN_ON_ONCE(!crowd->mute && ib_send_cm_rtu(id, NULL, 0));
		fallthrough;
	case IB_CM_RTU_RECEIVED:
		atomic_inc(&crowd->established);
		break;
	case IB_CM_DREQ_RECEIVED:
		if (!crowd->mute)
			ib_send_cm_drep(id, NULL, 0);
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
	return verdict;
}

static int create_id(struct member *member)
{
	struct ib_cm_id *id = ib_create_cm_id(member->crowd->device, handler, member);

	if (!IS_ERR(id))
		member->id = id;
	return PTR_ERR_OR_ZERO(id);
}

int crowd_listen(struct crowd *crowd, __be64 service_id, enum policy policy)
{
	crowd->policy = policy;
	return create_id(&crowd->door) ?: ib_cm_listen(crowd->door.id, service_id);
}

int crowd_connect(struct crowd *crowd, unsigned int host, __be64 service_id, unsigned int count)
{
	struct sa_path_rec path;
	struct ib_cm_req_param req = {
		.primary_path = &path,
		.service_id = service_id,
		.qp_type = IB_QPT_RC,
		.local_cm_response_timeout = 20,
		.remote_cm_response_timeout = 20,
		.max_cm_retries = 15,
	};
	int err = 0;

	fabric_path(crowd->fabric, fabric_port_host(crowd->device, 1), host, &path);
	while (count-- && !err) {
		struct member *member = new_member(crowd);

		if (!member)
			return -ENOSPC;
		member->start = ktime_get();
		req.qp_num = atomic_inc_return(&last_qpn);
		err = create_id(member) ?: ib_send_cm_req(member->id, &req);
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
