// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The switch of a managed fabric. It forwards by the tables that the subnet manager writes. */
#include "managed.h"

#define NO_PORT		0xff

static struct fabric_port *cabled_to(struct fabric_switch *sw, unsigned int num)
{
	if (!num || num > FABRIC_SWITCH_PORTS || fabric_info_state(&sw->ports[num]) == IB_PORT_DOWN)
		return NULL;
	return &sw->fabric->ports[num - 1];
}

/* The port that takes a packet for @lid, or NULL. Needs no lock: a stale answer is a late one. */
struct fabric_port *fabric_switch_route(struct fabric_switch *sw, u32 lid)
{
	struct fabric_port *port;

	if (lid >= FABRIC_UNICAST_LIDS)
		return NULL;
	port = cabled_to(sw, READ_ONCE(sw->unicast[lid]));
	if (!port || !fabric_port_is_up(port))
		return NULL;
	return (lid & ~fabric_path_bits(port)) == be16_to_cpu(port->info.lid) ? port : NULL;
}

bool fabric_switch_replicates(struct fabric_switch *sw, u32 lid, const struct fabric_port *port)
{
	u32 group = lid - be16_to_cpu(IB_MULTICAST_LID_BASE);

	lockdep_assert_held(&sw->lock);
	return group < FABRIC_MULTICAST_LIDS && fabric_port_is_up(port) &&
	       be16_to_cpu(sw->multicast[group]) & BIT(port->host);
}

static void get_node_info(struct fabric_switch *sw, unsigned int arrival, void *data)
{
	__be64 guid = fabric_host_guid(sw->fabric, FABRIC_ROUTER);

	*(struct ib_node_info *)data = (struct ib_node_info) {
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = 1,
		.node_type = RDMA_NODE_IB_SWITCH,
		.num_ports = FABRIC_SWITCH_PORTS,
		.sys_guid = guid,
		.node_guid = guid,
		.port_guid = guid,
		.partition_cap = cpu_to_be16(ARRAY_SIZE(sw->pkeys)),
		.local_port_num = arrival,
	};
}

/* A table is read and written in blocks, which the attribute modifier counts. */
static bool serve_table(struct ib_smp *smp, void *table, size_t size)
{
	u32 block = be32_to_cpu(smp->attr_mod);

	if (block >= size / IB_SMP_DATA_SIZE)
		return false;
	table += block * IB_SMP_DATA_SIZE;
	if (smp->method == IB_MGMT_METHOD_SET)
		memcpy(table, smp->data, IB_SMP_DATA_SIZE);
	memcpy(smp->data, table, IB_SMP_DATA_SIZE);
	return true;
}

static bool serve_port_info(struct fabric_switch *sw, unsigned int arrival, struct ib_smp *smp)
{
	struct ib_port_info *info = (void *)smp->data;
	u32 num = be32_to_cpu(smp->attr_mod);

	if (num > FABRIC_SWITCH_PORTS)
		return false;
	if (smp->method == IB_MGMT_METHOD_SET)
		fabric_port_info_set(&sw->ports[num], info);
	*info = sw->ports[num];
	info->local_port_num = arrival;
	return true;
}

/* Carries out @smp and replaces its data. False if the switch has no such attribute. */
static bool serve(struct fabric_switch *sw, unsigned int arrival, struct ib_smp *smp)
{
	struct fabric_switch_info *info = (void *)smp->data;
	bool set = smp->method == IB_MGMT_METHOD_SET;

	switch (smp->attr_id) {
	case IB_SMP_ATTR_NODE_DESC:
		strscpy_pad((char *)smp->data, "switch", IB_SMP_DATA_SIZE);
		return !set;
	case IB_SMP_ATTR_NODE_INFO:
		get_node_info(sw, arrival, smp->data);
		return !set;
	case IB_SMP_ATTR_SWITCH_INFO:
		if (set)
			memcpy(sw->info.settings, info->settings, sizeof(info->settings));
		memset(smp->data, 0, IB_SMP_DATA_SIZE);
		*info = sw->info;
		return true;
	case IB_SMP_ATTR_PORT_INFO:
		return serve_port_info(sw, arrival, smp);
	case IB_SMP_ATTR_PKEY_TABLE:
		return serve_table(smp, sw->pkeys, sizeof(sw->pkeys));
	case IB_SMP_ATTR_LINEAR_FORWARD_TABLE:
		return serve_table(smp, sw->unicast, sizeof(sw->unicast));
	case IB_SMP_ATTR_MCAST_FORWARD_TABLE:
		return serve_table(smp, sw->multicast, sizeof(sw->multicast));
	default:
		return false;
	}
}

/*
 * Takes a directed-route SMP from an adapter, and returns the port at which it, or the
 * switch's own response, arrives next. With one switch, that is always hop 1 of the path.
 */
struct fabric_port *fabric_switch_direct(struct fabric_port *from, struct ib_smp *smp)
{
	struct fabric_switch *sw = from->fabric->sw;

	lockdep_assert_held(&sw->lock);
	if (!cabled_to(sw, from->host))
		return NULL;
	if (ib_get_smp_direction(smp)) {
		smp->hop_ptr = 1;
		return cabled_to(sw, smp->return_path[1]);
	}
	smp->return_path[1] = from->host;
	if (smp->hop_cnt > 1) {
		smp->hop_ptr = 2;
		return cabled_to(sw, smp->initial_path[2]);
	}
	fabric_smp_answer(smp, serve(sw, from->host, smp));
	return from;
}

void fabric_set_cable(struct ib_device *device, u32 num, bool plugged)
{
	struct fabric_port *port = to_fabric_port(device, num);
	struct fabric_switch *sw = port->fabric->sw;
	unsigned long flags;

	spin_lock_irqsave(&sw->lock, flags);
	fabric_port_info_link(&sw->ports[port->host], plugged);
	fabric_port_set_link(port, plugged);
	spin_unlock_irqrestore(&sw->lock, flags);
}
EXPORT_SYMBOL_GPL(fabric_set_cable);

int fabric_switch_create(struct fabric *fabric)
{
	struct fabric_switch *sw = kzalloc(sizeof(*sw), GFP_KERNEL);
	unsigned int num;

	if (!sw)
		return -ENOMEM;
	sw->fabric = fabric;
	xa_init_flags(&sw->qps, XA_FLAGS_ALLOC);
	xa_init_flags(&sw->mrs, XA_FLAGS_ALLOC);
	spin_lock_init(&sw->lock);
	INIT_LIST_HEAD(&sw->memberships);
	sw->info.linear_capacity = cpu_to_be16(FABRIC_UNICAST_LIDS);
	sw->info.multicast_capacity = cpu_to_be16(FABRIC_MULTICAST_LIDS);
	sw->pkeys[0] = cpu_to_be16(FABRIC_PKEY_DEFAULT);
	memset(sw->unicast, NO_PORT, sizeof(sw->unicast));
	for (num = 0; num <= FABRIC_SWITCH_PORTS; num++)
		fabric_port_info_init(&sw->ports[num]);
	/* Port 0 is the switch's own agent. */
	fabric_port_info_link(&sw->ports[0], true);
	fabric->sw = sw;
	return 0;
}

/* @sw may be NULL. */
void fabric_switch_destroy(struct fabric_switch *sw)
{
	WARN(sw && !(xa_empty(&sw->qps) && xa_empty(&sw->mrs)), "a QP or an MR outlived its device");
	kfree(sw);
}
