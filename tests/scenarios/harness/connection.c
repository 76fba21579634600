// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The cast of a case: its connections, hosts and devices, and the threads that it holds up. */
#include <rdma/ib_cache.h>

#include "run.h"

bool module_is_ours;
static unsigned int next_host = FABRIC_FIRST_REMOTE;

struct destroyer {
	struct work_struct work;
	struct endpoint *ep;
};

struct new_device {
	struct ib_device *device;
	bool removed;
};

bool differs(struct scenario *s)
{
	if (!s->run->differs)
		kunit_info(s->test, "not as on stock\n");
	s->run->differs = true;
	return module_is_ours;
}

static void at_end(struct scenario *s, kunit_action_t *action, const void *argument)
{
	KUNIT_ASSERT_EQ(s->test, kunit_add_action_or_reset(s->test, action, (void *)argument), 0);
}

static void introduce(struct scenario *s, unsigned int host)
{
	struct fabric_addr addr = fabric_host_addr(s->fabric, host);
	u32 port;

	for (port = 1; on(s, ROCE | ROCE6) && port <= FABRIC_PORTS; port++)
		ok(s, fabric_set_neighbour(s->device, port, host, addr.mac));
}

unsigned int new_host(struct scenario *s)
{
	introduce(s, next_host);
	return next_host++ + (on(s, ROUTED) ? FABRIC_FIRST_ROUTED : 0);
}

KUNIT_DEFINE_ACTION_WRAPPER(put_gid, rdma_put_gid_attr, const struct ib_gid_attr *);

void set_ends(struct scenario *s, unsigned int port, unsigned int peer)
{
	const struct ib_gid_attr *sgid;

	s->port = port;
	s->peer = peer;
	usual_path(s, port, peer, &s->path);
	if (!on(s, ANY_ROCE))
		return;

	/* As rdma_cm does on RoCE. ib_srp and ib_ipoib, on IB, pass no attribute. */
	sgid = fabric_path_sgid(s->device, &s->path);
	ok(s, PTR_ERR_OR_ZERO(sgid));
	at_end(s, put_gid, sgid);
	s->req.ppath_sgid_attr = sgid;
	s->sidr_req.sgid_attr = sgid;
}

static struct scenario *copy(const struct scenario *model)
{
	struct scenario *s = kunit_kzalloc(model->test, sizeof(*s), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(model->test, s);
	memcpy(s, model, offsetof(struct scenario, path));
	s->run = model->run;
	s->removed = model->removed;
	return s;
}

static struct scenario *begin(struct scenario *s)
{
	s->stage = IDLE;
	s->qpn = fresh_qpn();
	s->peer_qpn = fresh_qpn();
	s->peer_id = 0xc0000000 | fresh_qpn();
	usual_arguments(s);
	set_ends(s, s->port, s->peer);
	usual_path(s, s->port2, s->peer2, &s->alternate);

	s->ep = endpoint_create(s->test, s->device);
	s->id = s->ep->id;
	list_add_tail_rcu(&s->node, &s->run->connections);
	return s;
}

static struct scenario *begin_on(struct scenario *s, struct ib_device *device)
{
	s->device = device;
	s->port = fabric_port_host(device, 1);
	s->port2 = fabric_port_host(device, 2);
	s->listener = endpoint_listen(s->test, device, cpu_to_be64(s->service));
	return begin(s);
}

struct scenario *another(struct scenario *s)
{
	return begin(copy(s));
}

struct endpoint *connect_another(struct scenario *s)
{
	struct endpoint *ep = endpoint_create(s->test, s->device);
	struct ib_cm_req_param req = s->req;

	req.qp_num = fresh_qpn();
	ok(s, ib_send_cm_req(ep->id, &req));
	return ep;
}

static void drop_device(void *data)
{
	struct new_device *new = data;

	if (!new->removed)
		fabric_remove_device(new->device);
	/* The core frees a GID from there, and takes one not yet freed for a leak. */
	flush_workqueue(ib_wq);
	put_device(&new->device->dev);
}

struct scenario *on_new_device(struct scenario *model, const struct fabric_device_config *config)
{
	struct fabric_device_config usual = { .ack_delay = DEVICE_ACK_DELAY };
	struct new_device *new = run_alloc(model, sizeof(*new));
	struct scenario *s = copy(model);

	new->device = fabric_add_device(s->fabric, config ?: &usual);
	ok(s, PTR_ERR_OR_ZERO(new->device));
	/* IDs may outlive the removal. The last put checks the GID references. */
	get_device(&new->device->dev);
	at_end(s, drop_device, new);

	s->device = new->device;
	s->removed = &new->removed;
	introduce(s, s->peer);
	introduce(s, s->peer2);
	return begin_on(s, new->device);
}

void remove_device(struct scenario *s)
{
	fabric_remove_device(s->device);
	*s->removed = true;
}

struct scenario *scenario_start(struct kunit *test, struct fabric *fabric,
				struct ib_device *device, unsigned int link)
{
	struct scenario *s = copy(&(struct scenario) { .test = test });
	struct run *run = run_alloc(s, sizeof(*run));

	run->first_host = next_host;
	run->latest_step = ktime_get();
	INIT_LIST_HEAD(&run->connections);
	INIT_LIST_HEAD(&run->arrivals);
	init_completion(&run->gate.open);
	test->priv = run;
	run_set_current(run);

	s->run = run;
	s->fabric = fabric;
	s->device = device;
	s->link = link;
	s->service = be64_to_cpu(fresh_service_id());
	s->peer = new_host(s);
	s->peer2 = new_host(s);
	s->peer_guid = be64_to_cpu(fabric_host_guid(fabric, s->peer));
	return begin_on(s, device);
}

/* Before KUnit's clean-up, which destroys the IDs and must find nothing in its way. */
void scenario_stop(struct run *run)
{
	struct arrival *arrival, *next;

	run_set_current(NULL);
	gate_open(&run->gate);
	list_for_each_entry_safe(arrival, next, &run->arrivals, node)
		kfree(arrival);
}

static int wait_and_decide(struct endpoint *ep, const struct ib_cm_event *event)
{
	gate_pass(ep->hook_data);
	return ep->verdict;
}

void close_gate(struct scenario *s, struct endpoint *ep)
{
	ep->hook_data = &s->run->gate;
	ep->hook = wait_and_decide;
}

void open_gate(struct scenario *s)
{
	gate_open(&s->run->gate);
	settle();
}

int at_gate(struct scenario *s)
{
	return atomic_read(&s->run->gate.arrivals);
}

static void destroy_work(struct work_struct *work)
{
	endpoint_destroy(container_of(work, struct destroyer, work)->ep);
}

KUNIT_DEFINE_ACTION_WRAPPER(await_work, flush_work, struct work_struct *);

void destroy_meanwhile(struct scenario *s, struct endpoint *ep)
{
	struct destroyer *destroyer = run_alloc(s, sizeof(*destroyer));

	note_local_id(s);
	destroyer->ep = ep;
	INIT_WORK(&destroyer->work, destroy_work);
	at_end(s, await_work, &destroyer->work);
	queue_work(system_unbound_wq, &destroyer->work);
	settle();
}
