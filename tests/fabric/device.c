// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fabrics and their devices: coming, going, and what they say about themselves. */
#include <linux/module.h>
#include <rdma/opa_addr.h>

#include "managed.h"

#define ROCE_GIDS	16
#define IB_GIDS		2
#define MAX_SUBNET	127

#define GUID_BASE		0x02fab00000000000ULL
/* The SRP target listens on a node GUID, and service IDs that begin with 0x02 are the CM's. */
#define MANAGED_GUID_BASE	0x00fab00000000000ULL

static DEFINE_IDA(subnets);

static void describe_data_path(struct ib_device *device, struct ib_device_attr *attr)
{
	attr->sys_image_guid = device->node_guid;
	attr->device_cap_flags |= IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_AUTO_PATH_MIG |
				  IB_DEVICE_RC_RNR_NAK_GEN;
	attr->max_mr_size = U64_MAX;
	attr->page_size_cap = PAGE_SIZE;
	attr->max_fast_reg_page_list_len = 256;
	attr->max_qp = SZ_64K;
	attr->max_cq = SZ_64K;
	attr->max_mr = SZ_64K;
	attr->max_pd = SZ_64K;
	attr->max_qp_wr = SZ_16K;
	attr->max_cqe = SZ_32K;
	attr->max_send_sge = FABRIC_MAX_SGE;
	attr->max_recv_sge = FABRIC_MAX_SGE;
	attr->max_sge_rd = FABRIC_MAX_SGE;
	attr->max_qp_rd_atom = 16;
	attr->max_qp_init_rd_atom = 16;
	attr->max_mcast_grp = FABRIC_MULTICAST_LIDS;
}

static void describe_managed_port(const struct ib_port_info *info, struct ib_port_attr *attr)
{
	attr->state = fabric_info_state(info);
	attr->phys_state = info->portphysstate_linkdown >> 4;
	attr->subnet_prefix = FABRIC_GID_PREFIX;
	attr->sm_lid = be16_to_cpu(info->sm_lid);
	attr->sm_sl = info->neighbormtu_mastersmsl & 0xf;
	attr->subnet_timeout = info->clientrereg_resv_subnetto & 0x1f;
	attr->max_msg_sz = SZ_1G;
	attr->max_vl_num = 1;
}

static int query_device(struct ib_device *device, struct ib_device_attr *attr,
			struct ib_udata *udata)
{
	const struct fabric_device_config *config = &to_fabric_device(device)->config;
	struct fabric *fabric = to_fabric_device(device)->fabric;

	attr->kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
	attr->device_cap_flags = config->cap_flags;
	attr->local_ca_ack_delay = config->ack_delay;
	attr->max_pkeys = fabric->pkeys;
	attr->max_ah = config->max_ah ?: fabric->traits.max_ah ?: INT_MAX;
	attr->max_send_sge = 2;
	attr->max_recv_sge = 1;
	if (fabric->sw)
		describe_data_path(device, attr);
	return 0;
}

static int query_port(struct ib_device *device, u32 num, struct ib_port_attr *attr)
{
	struct fabric_port *port = to_fabric_port(device, num);

	attr->state = IB_PORT_ACTIVE;
	attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = IB_MTU_4096;
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_SDR;
	attr->gid_tbl_len = fabric_is_roce(port->fabric) ? ROCE_GIDS : IB_GIDS;
	attr->pkey_tbl_len = port->fabric->pkeys;
	attr->port_cap_flags = port->cap_flags;
	attr->lid = fabric_host_addr(port->fabric, port->host).lid;
	attr->lmc = fabric_port_lmc(port);
	if (port->fabric->sw)
		describe_managed_port(&port->info, attr);
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 num, struct ib_port_immutable *port)
{
	struct fabric_device *dev = to_fabric_device(device);
	struct ib_port_attr attr;

	query_port(device, num, &attr);
	port->gid_tbl_len = attr.gid_tbl_len;
	port->pkey_tbl_len = attr.pkey_tbl_len;
	port->max_mad_size = IB_MGMT_MAD_SIZE;

	/* RDMA_CORE_PORT_IBA_IB needs QP 0 and a subnet manager. */
	port->core_cap_flags = RDMA_CORE_CAP_PROT_IB | RDMA_CORE_CAP_IB_MAD | RDMA_CORE_CAP_IB_CM;
	if (dev->fabric->sw)
		port->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	if (fabric_is_roce(dev->fabric))
		port->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE | RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	if (dev->fabric->traits.roce_v1_only)
		port->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE;
	if (dev->fabric->traits.roce_v2_only)
		port->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	if (dev->fabric->config.link == FABRIC_OPA)
		port->core_cap_flags |= RDMA_CORE_CAP_OPA_AH;
	/* And without MADs: ib_core leaks its agent for a port that has neither CM nor SMI. */
	if (dev->config.ports_without_cm & BIT(num)) {
		port->core_cap_flags &= ~(RDMA_CORE_CAP_IB_CM | RDMA_CORE_CAP_IB_MAD);
		port->max_mad_size = 0;
	}
	return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *device, u32 num)
{
	return fabric_is_roce(to_fabric_device(device)->fabric) ? IB_LINK_LAYER_ETHERNET :
								  IB_LINK_LAYER_INFINIBAND;
}

static int query_pkey(struct ib_device *device, u32 num, u16 index, u16 *pkey)
{
	*pkey = fabric_port_pkey(to_fabric_port(device, num), index);
	return index < to_fabric_device(device)->fabric->pkeys ? 0 : -EINVAL;
}

/* On OPA the second GID carries the LID. */
static int query_gid(struct ib_device *device, u32 num, int index, union ib_gid *gid)
{
	struct fabric_port *port = to_fabric_port(device, num);
	struct fabric_addr addr = fabric_host_addr(port->fabric, port->host);

	*gid = addr.gid;
	if (index && port->fabric->config.link == FABRIC_OPA)
		gid->global.interface_id = OPA_MAKE_ID(addr.lid);
	else if (index)
		gid->global.interface_id |= cpu_to_be64(FABRIC_SECOND_GID);
	else if (port->gid_is_set)
		*gid = port->gid;
	return 0;
}

void fabric_set_gid(struct ib_device *device, u32 num, const union ib_gid *gid)
{
	struct fabric_port *port = to_fabric_port(device, num);

	port->gid_is_set = gid;
	if (gid)
		port->gid = *gid;
	ib_dispatch_event(&(struct ib_event) {
		.device = device, .element.port_num = num, .event = IB_EVENT_GID_CHANGE,
	});
	flush_workqueue(ib_wq);
}
EXPORT_SYMBOL_GPL(fabric_set_gid);

static int modify_port(struct ib_device *device, u32 num, int mask, struct ib_port_modify *modify)
{
	struct fabric_port *port = to_fabric_port(device, num);

	port->cap_flags |= modify->set_port_cap_mask;
	port->cap_flags &= ~modify->clr_port_cap_mask;
	return 0;
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.get_link_layer = get_link_layer,
	.query_pkey = query_pkey,
	.query_gid = query_gid,
	.modify_port = modify_port,
};

static void free_device(struct fabric_device *dev)
{
	struct fabric_port *ports = to_fabric_port(&dev->ib, 1);
	unsigned int i;

	dev->fabric->devices[dev->slot] = NULL;
	for (i = 0; i < FABRIC_PORTS; i++) {
		if (ports[i].netdev)
			ib_device_set_netdev(&dev->ib, NULL, ports[i].num);
		fabric_netdev_destroy(&ports[i]);
		ports[i].leaving = false;
		ports[i].gid_is_set = false;
		fabric_port_reset(&ports[i]);
	}
	ib_dealloc_device(&dev->ib);
}

struct ib_device *fabric_add_device(struct fabric *fabric,
				    const struct fabric_device_config *config)
{
	struct fabric_device *dev;
	unsigned int slot, num;
	int err = 0;

	for (slot = 0; fabric->devices[slot]; slot++)
		if (slot + 1 == (fabric->sw ? FABRIC_MANAGED_DEVICES : FABRIC_MAX_DEVICES))
			return ERR_PTR(-ENOSPC);

	dev = ib_alloc_device(fabric_device, ib);
	if (!dev)
		return ERR_PTR(-ENOMEM);
	fabric->devices[slot] = dev;
	dev->fabric = fabric;
	dev->slot = slot;
	if (config)
		dev->config = *config;
	dev->ib.node_type = RDMA_NODE_IB_CA;
	dev->ib.node_guid = fabric_host_guid(fabric, fabric_port_host(&dev->ib, 1));
	dev->ib.phys_port_cnt = FABRIC_PORTS;
	dev->ib.num_comp_vectors = 1;
	ib_set_device_ops(&dev->ib, &device_ops);
	/* The first to set an operation keeps it. */
	if (fabric->sw) {
		ib_set_device_ops(&dev->ib, &fabric_agent_ops);
		ib_set_device_ops(&dev->ib, &fabric_managed_ah_ops);
		ib_set_device_ops(&dev->ib, &fabric_memory_ops);
		ib_set_device_ops(&dev->ib, &fabric_multicast_ops);
		ib_set_device_ops(&dev->ib, &fabric_qp_ops);
	}
	ib_set_device_ops(&dev->ib, &fabric_verbs);

	for (num = 1; fabric_is_roce(fabric) && num <= FABRIC_PORTS && !err; num++)
		err = fabric_netdev_create(&dev->ib, num);
	/* With no DMA device, the addresses in work requests are kernel pointers. */
	err = err ?: ib_register_device(&dev->ib, "fabric%d", NULL);
	if (err) {
		free_device(dev);
		return ERR_PTR(err);
	}
	return &dev->ib;
}
EXPORT_SYMBOL_GPL(fabric_add_device);

void fabric_remove_device(struct ib_device *device)
{
	u32 num;

	rdma_for_each_port(device, num) {
		struct fabric_port *port = to_fabric_port(device, num);

		spin_lock_irq(&port->lock);
		port->leaving = true;
		spin_unlock_irq(&port->lock);
		fabric_port_release(port);
		if (port->fabric->sw)
			fabric_set_cable(device, num, false);
	}
	ib_unregister_device(device);
	free_device(to_fabric_device(device));
}
EXPORT_SYMBOL_GPL(fabric_remove_device);

void fabric_release_completions(struct fabric *fabric)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(fabric->ports); i++)
		fabric_port_release(&fabric->ports[i]);
}
EXPORT_SYMBOL_GPL(fabric_release_completions);

long fabric_count(const struct fabric *fabric, enum fabric_counter counter)
{
	return atomic_long_read(&fabric->counters[counter]);
}
EXPORT_SYMBOL_GPL(fabric_count);

struct fabric *fabric_create(const struct fabric_config *config)
{
	struct fabric *fabric = kzalloc(sizeof(*fabric), GFP_KERNEL);
	unsigned int i;
	int ret;

	if (!fabric)
		return ERR_PTR(-ENOMEM);
	fabric->config = *config;
	fabric_driver_init(fabric);
	spin_lock_init(&fabric->lock);
	INIT_LIST_HEAD(&fabric->mappings);
	for (i = 0; i < ARRAY_SIZE(fabric->ports); i++) {
		fabric->ports[i].fabric = fabric;
		fabric->ports[i].host = i + 1;
		fabric->ports[i].num = i % FABRIC_PORTS + 1;
		spin_lock_init(&fabric->ports[i].lock);
		fabric_port_reset(&fabric->ports[i]);
	}

	ret = config->managed ? fabric_switch_create(fabric) : 0;
	if (ret)
		goto free;
	ret = ida_alloc_max(&subnets, MAX_SUBNET, GFP_KERNEL);
	if (ret < 0)
		goto free;
	fabric->subnet = ret;
	fabric->guid_base = (config->managed ? MANAGED_GUID_BASE : GUID_BASE) | ret << 16;
	ret = fabric_link_start(fabric);
	if (!ret)
		return fabric;

	ida_free(&subnets, fabric->subnet);
free:
	fabric_switch_destroy(fabric->sw);
	kfree(fabric);
	return ERR_PTR(ret);
}
EXPORT_SYMBOL_GPL(fabric_create);

void fabric_destroy(struct fabric *fabric)
{
	unsigned int slot;

	for (slot = 0; slot < FABRIC_MAX_DEVICES; slot++)
		if (fabric->devices[slot])
			fabric_remove_device(&fabric->devices[slot]->ib);
	fabric_link_stop(fabric);
	fabric_hypervisor_stop(fabric);
	WARN(fabric_count(fabric, FABRIC_AH_LIVE), "an address handle outlived its device");
	fabric_switch_destroy(fabric->sw);
	kvfree(fabric->capture);
	ida_free(&subnets, fabric->subnet);
	kfree(fabric);
}
EXPORT_SYMBOL_GPL(fabric_destroy);

MODULE_DESCRIPTION("Software InfiniBand, OPA and RoCE devices for testing the CM");
MODULE_LICENSE("Dual BSD/GPL");
