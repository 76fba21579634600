// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The only file that calls the MAD layer. Every send is untimed: the outbox has the timers. */
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "cm_compat.h"
#include "cm_handle.h"
#include "cm_id.h"
#include "cm_mad.h"
#include "cm_outbox.h"
#include "cm_peer.h"
#include "cm_recv.h"
#include "cm_timewait.h"
#include "cm_trace.h"
#include "cm_work.h"

enum { CM_CONTEXT_HANDLE, CM_CONTEXT_SLOT };

static struct ib_client cm_client;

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

void cm_device_put(struct cm_device *dev)
{
	if (dev && refcount_dec_and_test(&dev->refs))
		kfree_rcu(dev, rcu);
}

/* Hold off the device's removal, unless it has begun. Any context. */
bool cm_device_enter(struct cm_device *dev)
{
	/* Pairs with cm_device_add(), so that the ports are seen complete. */
	return dev && !smp_load_acquire(&dev->gone) && refcount_inc_not_zero(&dev->users);
}

void cm_device_exit(struct cm_device *dev)
{
	if (refcount_dec_and_test(&dev->users))
		complete(&dev->unused);
}

static int cm_mad_send(struct cm_port *port, const struct cm_packet *packet)
{
	struct ib_mad_send_buf *buf;
	int err;

	buf = ib_create_send_mad(port->agent, packet->qpn, packet->addr->pkey_index, 0,
				 IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA, GFP_ATOMIC | __GFP_NOWARN,
				 IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf))
		return PTR_ERR(buf);

	memcpy(buf->mad, packet->msg, sizeof(*packet->msg));
	buf->ah = packet->handle->ah;
	buf->context[CM_CONTEXT_HANDLE] = cm_handle_hold(packet->handle);
	buf->context[CM_CONTEXT_SLOT] = packet->slot;
	cm_gauge_inc(CM_LIVE_MESSAGES);
	err = ib_post_send_mad(buf, NULL);
	if (err) {
		cm_gauge_dec(CM_LIVE_MESSAGES);
		cm_handle_put(packet->handle);
		ib_free_send_mad(buf);
	}
	return err;
}

/* Does not sleep. Among its errors are those of cm_addr_check_source(). */
int cm_mad_post(const struct cm_packet *packet)
{
	struct cm_port *port = cm_addr_port(packet->addr);
	enum cm_msg_type type = cm_msg_type(packet->msg);
	int err;

	/* A send from a deleted GID can put the port's one GSI queue pair in error. */
	err = cm_addr_check_source(packet->addr);
	if (err)
		return err;

	cm_trace_transmit(packet);
	err = cm_mad_send(port, packet);
	if (err)
		return err;

	cm_port_count(port, CM_TX_MSGS, type);
	if (packet->repeat)
		cm_port_count(port, CM_TX_RETRIES, type);
	if (type == CM_MSG_REJ)
		cm_stats_rej(packet->msg, true);
	return 0;
}

static void cm_mad_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	struct ib_mad_send_buf *buf = wc->send_buf;

	if (wc->status != IB_WC_SUCCESS && wc->status != IB_WC_WR_FLUSH_ERR)
		cm_drop(CM_DROP_SEND_FAILED, buf->mad, NULL);
	if (buf->context[CM_CONTEXT_SLOT])
		cm_outbox_completed(buf->context[CM_CONTEXT_SLOT], wc->status);
	cm_handle_put(buf->context[CM_CONTEXT_HANDLE]);
	cm_gauge_dec(CM_LIVE_MESSAGES);
	ib_free_send_mad(buf);
}

static void cm_mad_received(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
			    struct ib_mad_recv_wc *received)
{
	cm_recv(agent->context, received);
}

void cm_mad_free_received(struct ib_mad_recv_wc *received)
{
	ib_free_recv_mad(received);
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
	cm_inbox_init(&port->inbox);
	ratelimit_state_init(&port->replies, HZ, 0);
	ratelimit_set_flags(&port->replies, RATELIMIT_MSG_ON_RELEASE);
	cm_port_read_lid(port);

	err = ib_port_register_client_groups(device, port->num, cm_counter_groups);
	if (err)
		return err;

	__set_bit(IB_MGMT_METHOD_SEND, request.method_mask);
	agent = ib_register_mad_agent(device, port->num, IB_QPT_GSI, &request, 0, cm_mad_sent,
				      cm_mad_received, port, 0);
	if (IS_ERR(agent)) {
		ib_port_unregister_client_groups(device, port->num, cm_counter_groups);
		return PTR_ERR(agent);
	}
	port->agent = agent;
	port->hi_tid = agent->hi_tid;
	return ib_modify_port(device, port->num, 0, &announce);
}

static void cm_port_close(struct cm_port *port)
{
	struct ib_port_modify withdraw = { .clr_port_cap_mask = IB_PORT_CM_SUP };

	ib_modify_port(port->dev->ib, port->num, 0, &withdraw);
	ib_unregister_mad_agent(port->agent);
	ib_port_unregister_client_groups(port->dev->ib, port->num, cm_counter_groups);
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

	cm_id_end_homeless(dev);
	cm_aging_flush(&dev->handles);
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

	ib_set_client_data(device, &cm_client, NULL);
	ib_unregister_event_handler(&dev->events);
	cancel_work_sync(&dev->address_work);

	WRITE_ONCE(dev->gone, true);
	cm_device_exit(dev);
	wait_for_completion(&dev->unused);
	cm_id_evict_all(dev);

	cm_aging_close(&dev->remembered);
	cm_aging_close(&dev->handles);
	cm_aging_close(&dev->peers);
	cm_visit_open_ports(dev, cm_port_close);
	cm_handle_drain(dev);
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
	cm_handle_init_device(dev);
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

int cm_mad_init(void)
{
	return ib_register_client(&cm_client);
}

void cm_mad_exit(void)
{
	ib_unregister_client(&cm_client);
}
