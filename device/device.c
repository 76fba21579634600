// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Registers a MAD agent on each port that has a CM, passes the agent's callbacks
 * on to the layers below, and takes everything down again when the device goes.
 */
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "cm_compat.h"
#include "device/device.h"
#include "rx/rx.h"

static struct ib_client cm_client;
static const struct attribute_group **cm_port_groups;

/* NULL if @device has no CM, or no longer has. */
struct cm_device *cm_device_get(struct ib_device *device)
{
	struct cm_device *dev;

	rcu_read_lock();
	dev = device ? ib_get_client_data(device, &cm_client) : NULL;
	if (dev && !refcount_inc_not_zero(&dev->refs))
		dev = NULL;
	rcu_read_unlock();
	return dev;
}

static void cm_port_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	struct ib_mad_send_buf *buf = wc->send_buf;

	if (cm_mad_failed(wc->status)) {
		cm_port_count_drop(agent->context, CM_DROP_SEND_FAILED);
		cm_drop(CM_DROP_SEND_FAILED, buf->mad, false, NULL);
	}
	if (cm_mad_owner(buf))
		cm_pending_completed(cm_mad_owner(buf), buf, wc->status);
	cm_mad_completed(agent->context, buf, wc->status == IB_WC_SUCCESS);
}

static void cm_port_received(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
			     struct ib_mad_recv_wc *received)
{
	cm_receive(agent->context, received);
}

static void cm_port_received_get(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
				 struct ib_mad_recv_wc *received)
{
	cm_receive_get(agent->context, received);
}

/*
 * Gets have an agent of their own, since the stock module leaves that method free and another
 * program may have taken it. Connections do not need it, so the port opens without it too.
 */
static void cm_port_take_gets(struct cm_port *port)
{
	struct ib_mad_reg_req request = {
		.mgmt_class = IB_MGMT_CLASS_CM,
		.mgmt_class_version = CM_CLASS_VERSION,
	};
	struct ib_mad_agent *agent;

	__set_bit(IB_MGMT_METHOD_GET, request.method_mask);
	agent = ib_register_mad_agent(port->dev->ib, port->num, IB_QPT_GSI, &request, 0, NULL,
				      cm_port_received_get, port, 0);
	if (IS_ERR(agent))
		pr_info("ib_cm: %s port %u will not answer ClassPortInfo: error %ld\n",
			port->dev->name, port->num, PTR_ERR(agent));
	else
		port->get_agent = agent;
}

static void cm_port_read_lid(struct cm_port *port)
{
	struct ib_port_attr attr;

	if (!port->roce && !ib_query_port(port->dev->ib, port->num, &attr))
		WRITE_ONCE(port->lid, attr.lid);
}

static int cm_port_open(struct cm_port *port)
{
	struct ib_port_modify announce = { .set_port_cap_mask = IB_PORT_CM_SUP };
	struct ib_mad_reg_req request = {
		.mgmt_class = IB_MGMT_CLASS_CM,
		.mgmt_class_version = CM_CLASS_VERSION,
	};
	struct ib_device *device = port->dev->ib;
	struct ib_mad_agent *agent;
	int err;

	port->roce = rdma_protocol_roce(device, port->num);
	port->opa = rdma_cap_opa_ah(device, port->num);
	cm_mad_open(port);
	cm_repair_init(&port->repair);
	cm_window_init(&port->window);
	cm_spread_init(&port->spread);
	cm_turns_init(&port->turns);
	ratelimit_state_init(&port->replies, HZ, 0);
	ratelimit_set_flags(&port->replies, RATELIMIT_MSG_ON_RELEASE);
	cm_port_read_lid(port);

	port->burst.queue = alloc_ordered_workqueue("ib_cm_burst", WQ_MEM_RECLAIM);
	if (!port->burst.queue)
		return -ENOMEM;
	err = ib_port_register_client_groups(device, port->num, cm_port_groups);
	if (err)
		goto err_queue;

	__set_bit(IB_MGMT_METHOD_SEND, request.method_mask);
	agent = ib_register_mad_agent(device, port->num, IB_QPT_GSI, &request, 0, cm_port_sent,
				      cm_port_received, port, 0);
	err = PTR_ERR_OR_ZERO(agent);
	if (err)
		goto err_groups;
	port->agent = agent;
	port->hi_tid = agent->hi_tid;
	cm_keepalive_open(port);
	cm_port_take_gets(port);
	/* From here on, cm_port_close() cleans up after an error. */
	return ib_modify_port(device, port->num, 0, &announce);

err_groups:
	ib_port_unregister_client_groups(device, port->num, cm_port_groups);
err_queue:
	destroy_workqueue(port->burst.queue);
	return err;
}

static void cm_port_close(struct cm_port *port)
{
	struct ib_port_modify withdraw = { .clr_port_cap_mask = IB_PORT_CM_SUP };

	cm_keepalive_close(port);
	cm_spread_exit(&port->spread);
	cm_window_exit(&port->window);
	cm_repair_exit(&port->repair);
	ib_modify_port(port->dev->ib, port->num, 0, &withdraw);
	cm_mad_close(port);
	if (port->get_agent)
		ib_unregister_mad_agent(port->get_agent);
	ib_unregister_mad_agent(port->agent);
	ib_port_unregister_client_groups(port->dev->ib, port->num, cm_port_groups);
	destroy_workqueue(port->burst.queue);
}

static void cm_visit_open_ports(struct cm_device *dev, void (*visit)(struct cm_port *port))
{
	u32 num;

	for (num = 0; num < dev->port_count; num++)
		if (dev->ports[num].agent)
			visit(&dev->ports[num]);
}

static void cm_device_address_changed(struct work_struct *work)
{
	struct cm_device *dev = container_of(work, struct cm_device, address_work);
	unsigned int noio = memalloc_noio_save();

	cm_ids_end_without_source(dev);
	cm_aging_flush(&dev->cached_ahs);
	cm_visit_open_ports(dev, cm_port_read_lid);
	memalloc_noio_restore(noio);
}

static void cm_device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct cm_device *dev = container_of(handler, struct cm_device, events);

	if (event->event == IB_EVENT_GID_CHANGE || event->event == IB_EVENT_LID_CHANGE ||
	    event->event == IB_EVENT_PORT_ACTIVE)
		queue_work(cm_chore_wq, &dev->address_work);
}

static void cm_device_rename(struct ib_device *device, void *data)
{
	struct cm_device *dev = data;

	if (dev)
		strscpy(dev->name, dev_name(&device->dev), sizeof(dev->name));
}

/* Waits for running handlers and for the device's completions, never for a peer. */
static void cm_device_remove(struct ib_device *device, void *data)
{
	struct cm_device *dev = data;

	cm_device_unregister(dev);
	ib_set_client_data(device, &cm_client, NULL);
	ib_unregister_event_handler(&dev->events);
	cancel_work_sync(&dev->address_work);

	WRITE_ONCE(dev->gone, true);
	cm_device_exit(dev);
	wait_for_completion(&dev->unused);
	cm_ids_end_with_device(dev);

	cm_aging_close(&dev->timewait);
	cm_aging_close(&dev->cached_ahs);
	cm_aging_close(&dev->peers);
	cm_visit_open_ports(dev, cm_port_close);
	cm_ah_drain(dev);
	cm_device_put(dev);
}

static struct cm_device *cm_device_create(struct ib_device *device)
{
	u32 num, port_count = rdma_end_port(device) + 1;
	struct cm_device *dev;

	dev = kzalloc(struct_size(dev, ports, port_count), GFP_KERNEL);
	if (!dev)
		return NULL;

	dev->ib = device;
	refcount_set(&dev->refs, 1);
	refcount_set(&dev->users, 1);
	init_completion(&dev->unused);
	/* Until every port has its agent, messages are dropped. */
	dev->gone = true;
	dev->ack_delay = device->attrs.local_ca_ack_delay;
	dev->flush_access = cm_flush_access(device);
	dev->guid = device->node_guid;
	cm_device_rename(device, dev);
	spin_lock_init(&dev->lock);
	INIT_LIST_HEAD(&dev->connections);
	INIT_LIST_HEAD(&dev->lingering);
	cm_peer_init_device(dev);
	cm_ah_init_device(dev);
	cm_timewait_init_device(dev);
	INIT_WORK(&dev->address_work, cm_device_address_changed);
	INIT_IB_EVENT_HANDLER(&dev->events, device, cm_device_event);

	dev->port_count = port_count;
	for (num = 0; num < port_count; num++) {
		dev->ports[num].dev = dev;
		dev->ports[num].num = num;
	}
	return dev;
}

static int cm_device_add(struct ib_device *device)
{
	struct cm_device *dev = cm_device_create(device);
	int err = -EOPNOTSUPP;
	u32 num;

	if (!dev)
		return -ENOMEM;

	cm_device_register(dev);
	ib_register_event_handler(&dev->events);
	rdma_for_each_port(device, num) {
		if (!rdma_cap_ib_cm(device, num))
			continue;
		err = cm_port_open(cm_device_port(dev, num));
		if (err)
			break;
	}
	if (err) {
		cm_device_remove(device, dev);
		return err;
	}
	smp_store_release(&dev->gone, false); /* pairs with cm_device_enter() */
	ib_set_client_data(device, &cm_client, dev);
	return 0;
}

static struct ib_client cm_client = {
	.name = "cm",
	.add = cm_device_add,
	.remove = cm_device_remove,
	.rename = cm_device_rename,
};

/* @port_groups are the files that each port gets in sysfs. */
int cm_devices_init(const struct attribute_group **port_groups)
{
	cm_port_groups = port_groups;
	return ib_register_client(&cm_client);
}

void cm_devices_exit(void)
{
	ib_unregister_client(&cm_client);
}
