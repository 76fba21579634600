// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An adapter's subnet management agent, and the parts of it that the switch has too. */
#include "managed.h"

#define LINK_WIDTH_4X		2
#define LINK_SPEED_SDR		1
#define ONE_DATA_VL		1
#define RESPONSE_TIME		18
#define CLIENT_REREGISTER	0x80

static void set_state(struct ib_port_info *info, enum ib_port_state state)
{
	info->linkspeed_portstate = LINK_SPEED_SDR << 4 | state;
}

void fabric_port_info_link(struct ib_port_info *info, bool up)
{
	u8 physical = up ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_POLLING;

	set_state(info, up ? IB_PORT_INIT : IB_PORT_DOWN);
	info->portphysstate_linkdown = physical << 4 | IB_PORT_PHYS_STATE_POLLING;
}

/* As after power-on, with no cable. */
void fabric_port_info_init(struct ib_port_info *info)
{
	*info = (struct ib_port_info) {
		.gid_prefix = cpu_to_be64(FABRIC_GID_PREFIX),
		.link_width_enabled = LINK_WIDTH_4X,
		.link_width_supported = LINK_WIDTH_4X,
		.link_width_active = LINK_WIDTH_4X,
		.linkspeedactive_enabled = LINK_SPEED_SDR << 4 | LINK_SPEED_SDR,
		.neighbormtu_mastersmsl = IB_MTU_4096 << 4,
		.inittypereply_mtucap = IB_MTU_4096,
		.vlcap_inittype = ONE_DATA_VL << 4,
		.operationalvl_pei_peo_fpi_fpo = ONE_DATA_VL << 4,
		.guid_cap = 1,
		.resv_resptimevalue = RESPONSE_TIME,
	};
	fabric_port_info_link(info, false);
}

/* Takes the fields that a Set may write. */
void fabric_port_info_set(struct ib_port_info *info, const struct ib_port_info *wanted)
{
	enum ib_port_state state = fabric_info_state(wanted);

	info->lid = wanted->lid;
	info->sm_lid = wanted->sm_lid;
	info->mkey_lease_period = wanted->mkey_lease_period;
	info->mkeyprot_resv_lmc = wanted->mkeyprot_resv_lmc;
	info->neighbormtu_mastersmsl = wanted->neighbormtu_mastersmsl;
	info->vlstallcnt_hoqlife = wanted->vlstallcnt_hoqlife;
	info->clientrereg_resv_subnetto = wanted->clientrereg_resv_subnetto & ~CLIENT_REREGISTER;
	info->localphyerrors_overrunerrors = wanted->localphyerrors_overrunerrors;
	/* A link that is told to go down trains again at once. */
	if (state != IB_PORT_NOP && fabric_info_state(info) != IB_PORT_DOWN)
		set_state(info, state == IB_PORT_DOWN ? IB_PORT_INIT : state);
}

/* Turns a request, whose data has been replaced, into its response. */
void fabric_smp_answer(struct ib_smp *smp, bool understood)
{
	smp->method = IB_MGMT_METHOD_GET_RESP;
	if (!understood)
		smp->status |= cpu_to_be16(IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB);
	if (smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		smp->status |= IB_SMP_DIRECTION;
}

static void report(struct fabric_port *port, enum ib_event_type event)
{
	ib_dispatch_event(&(struct ib_event) {
		.device = &port->fabric->devices[(port->host - 1) / FABRIC_PORTS]->ib,
		.element.port_num = port->num,
		.event = event,
	});
}

static void report_changes(struct fabric_port *port, const struct ib_port_info *old)
{
	bool active = fabric_info_state(&port->info) == IB_PORT_ACTIVE;

	if (old->lid != port->info.lid || old->mkeyprot_resv_lmc != port->info.mkeyprot_resv_lmc)
		report(port, IB_EVENT_LID_CHANGE);
	if (old->sm_lid != port->info.sm_lid)
		report(port, IB_EVENT_SM_CHANGE);
	if (active != (fabric_info_state(old) == IB_PORT_ACTIVE))
		report(port, active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
}

void fabric_port_set_link(struct fabric_port *port, bool up)
{
	struct ib_port_info old = port->info;

	lockdep_assert_held(&port->fabric->sw->lock);
	fabric_port_info_link(&port->info, up);
	report_changes(port, &old);
}

static void get_node_info(struct ib_device *device, struct fabric_port *port, void *data)
{
	*(struct ib_node_info *)data = (struct ib_node_info) {
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = 1,
		.node_type = RDMA_NODE_IB_CA,
		.num_ports = FABRIC_PORTS,
		.sys_guid = device->node_guid,
		.node_guid = device->node_guid,
		.port_guid = fabric_host_guid(port->fabric, port->host),
		.partition_cap = cpu_to_be16(FABRIC_PKEYS),
		.local_port_num = port->num,
	};
}

static void set_port_info(struct fabric_port *port, const struct ib_port_info *wanted)
{
	struct ib_port_info old = port->info;

	fabric_port_info_set(&port->info, wanted);
	report_changes(port, &old);
	if (wanted->clientrereg_resv_subnetto & CLIENT_REREGISTER)
		report(port, IB_EVENT_CLIENT_REREGISTER);
}

static void get_port_info(struct fabric_port *port, u32 arrival, struct ib_port_info *info)
{
	*info = port->info;
	info->cap_mask = cpu_to_be32(port->cap_flags | IB_PORT_CLIENT_REG_SUP);
	info->local_port_num = arrival;
}

static void set_pkeys(struct fabric_port *port, const __be16 *wanted)
{
	bool changed = false;
	unsigned int i;

	for (i = 0; i < FABRIC_PKEYS; i++) {
		changed |= port->pkeys[i] != be16_to_cpu(wanted[i]);
		port->pkeys[i] = be16_to_cpu(wanted[i]);
	}
	if (changed)
		report(port, IB_EVENT_PKEY_CHANGE);
}

static void get_pkeys(struct fabric_port *port, __be16 *table)
{
	unsigned int i;

	for (i = 0; i < FABRIC_PKEYS; i++)
		table[i] = cpu_to_be16(port->pkeys[i]);
}

/* Carries out @request and fills in @data. False if the agent has no such attribute. */
static bool serve(struct ib_device *device, u32 arrival, const struct ib_smp *request, void *data)
{
	struct fabric_port *port = to_fabric_port(device, arrival);
	bool set = request->method == IB_MGMT_METHOD_SET;
	u32 modifier = be32_to_cpu(request->attr_mod);

	switch (request->attr_id) {
	case IB_SMP_ATTR_NODE_DESC:
		strscpy(data, dev_name(&device->dev), IB_SMP_DATA_SIZE);
		return !set;
	case IB_SMP_ATTR_NODE_INFO:
		get_node_info(device, port, data);
		return !set;
	case IB_SMP_ATTR_PORT_INFO:
		if (modifier > FABRIC_PORTS)
			return false;
		port = to_fabric_port(device, modifier ?: arrival);
		if (set)
			set_port_info(port, (const void *)request->data);
		get_port_info(port, arrival, data);
		return true;
	case IB_SMP_ATTR_PKEY_TABLE:
		if (modifier)
			return false;
		if (set)
			set_pkeys(port, (const void *)request->data);
		get_pkeys(port, data);
		return true;
	default:
		return false;
	}
}

/* The rest, SMInfo among it, is for the agents that have registered with the MAD layer. */
static bool is_for_us(const struct ib_smp *smp)
{
	return (smp->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
		smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE) &&
	       (smp->method == IB_MGMT_METHOD_GET || smp->method == IB_MGMT_METHOD_SET) &&
	       smp->attr_id != IB_SMP_ATTR_SM_INFO;
}

static int process_mad(struct ib_device *device, int mad_flags, u32 num, const struct ib_wc *wc,
		       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		       size_t *out_size, u16 *out_pkey_index)
{
	const struct ib_smp *request = (const void *)in;
	struct ib_smp *response = (void *)out;
	unsigned long flags;

	if (!is_for_us(request))
		return IB_MAD_RESULT_SUCCESS;

	spin_lock_irqsave(&to_fabric_switch(device)->lock, flags);
	*response = *request;
	memset(response->data, 0, sizeof(response->data));
	fabric_smp_answer(response, serve(device, num, request, response->data));
	spin_unlock_irqrestore(&to_fabric_switch(device)->lock, flags);
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

const struct ib_device_ops fabric_agent_ops = {
	.process_mad = process_mad,
};
