// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A managed fabric for a shell to work, through the files of /sys/kernel/debug/ib_subnet:
 *
 *   add, remove    take the number of an adapter, which comes with both its cables plugged in
 *   plug, unplug   take the number of a cable: 1 and 2 are those of adapter 0
 *   lose           the attribute ID of the next CM message to lose; 0 once it has been lost
 *   rc_qps         how many RC queue pairs exist
 */
#include <linux/debugfs.h>
#include <linux/module.h>

#include "fabric/fabric.h"

static DEFINE_MUTEX(adapters_lock);
static struct ib_device *adapters[FABRIC_MANAGED_DEVICES];
static struct fabric *fabric;
static struct dentry *directory;
static atomic_t lose;

static void filter(void *context, const struct fabric_packet *packet, struct fabric_fate *fate)
{
	int attribute = be16_to_cpu(packet->mad.mad_hdr.attr_id);

	if (packet->mad.mad_hdr.mgmt_class == IB_MGMT_CLASS_CM)
		fate->lose = atomic_try_cmpxchg(&lose, &attribute, 0);
}

static int add(void *data, u64 number)
{
	struct ib_device *device;
	u32 port;

	guard(mutex)(&adapters_lock);
	/* The fabric fills its first free slot. */
	if (number >= ARRAY_SIZE(adapters) || adapters[number] || (number && !adapters[number - 1]))
		return -EINVAL;
	device = fabric_add_device(fabric, &(struct fabric_device_config) { .ack_delay = 15 });
	if (IS_ERR(device))
		return PTR_ERR(device);
	adapters[number] = device;
	rdma_for_each_port(device, port)
		fabric_set_cable(device, port, true);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(add_fops, NULL, add, "%llu\n");

static int remove(void *data, u64 number)
{
	guard(mutex)(&adapters_lock);
	if (number >= ARRAY_SIZE(adapters) || !adapters[number])
		return -ENODEV;
	fabric_remove_device(adapters[number]);
	adapters[number] = NULL;
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(remove_fops, NULL, remove, "%llu\n");

static int set_cable(void *plugged, u64 cable)
{
	u32 index = cable - 1, number = index / FABRIC_PORTS;

	guard(mutex)(&adapters_lock);
	if (number >= ARRAY_SIZE(adapters) || !adapters[number])
		return -ENODEV;
	fabric_set_cable(adapters[number], index % FABRIC_PORTS + 1, plugged);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(cable_fops, NULL, set_cable, "%llu\n");

static int count_rc_qps(void *data, u64 *count)
{
	*count = fabric_count(fabric, FABRIC_RC_LIVE);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(rc_qps_fops, count_rc_qps, NULL, "%llu\n");

static int __init subnet_init(void)
{
	fabric = fabric_create(&(struct fabric_config) { .managed = true, .filter = filter });
	if (IS_ERR(fabric))
		return PTR_ERR(fabric);
	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file_unsafe("add", 0200, directory, NULL, &add_fops);
	debugfs_create_file_unsafe("remove", 0200, directory, NULL, &remove_fops);
	debugfs_create_file_unsafe("plug", 0200, directory, (void *)true, &cable_fops);
	debugfs_create_file_unsafe("unplug", 0200, directory, (void *)false, &cable_fops);
	debugfs_create_file_unsafe("rc_qps", 0400, directory, NULL, &rc_qps_fops);
	debugfs_create_atomic_t("lose", 0600, directory, &lose);
	return 0;
}
module_init(subnet_init);

static void __exit subnet_exit(void)
{
	debugfs_remove(directory);
	fabric_destroy(fabric);
}
module_exit(subnet_exit);

MODULE_DESCRIPTION("An InfiniBand subnet of software adapters, for opensm to manage");
MODULE_LICENSE("Dual BSD/GPL");
