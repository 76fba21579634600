// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The list of devices, for those who read the tables, and which of them may see each. */
#include <net/net_namespace.h>

#include "device/device.h"

/* In the order of their serial numbers. It is read under RCU. */
static LIST_HEAD(cm_devices);
static DEFINE_SPINLOCK(cm_devices_lock);
static u32 cm_device_serial;

/* A device that moves to another network namespace is added again, under a new number. */
void cm_device_register(struct cm_device *dev)
{
	dev->added_by = task_pid_nr(current);
	spin_lock(&cm_devices_lock);
	dev->serial = ++cm_device_serial;
	list_add_tail_rcu(&dev->link, &cm_devices);
	spin_unlock(&cm_devices_lock);
}

void cm_device_unregister(struct cm_device *dev)
{
	spin_lock(&cm_devices_lock);
	list_del_rcu(&dev->link);
	spin_unlock(&cm_devices_lock);
}

/* The first device whose number is at least @serial, for cm_device_exit(); or NULL. */
struct cm_device *cm_device_enter_from(u32 serial)
{
	struct cm_device *dev, *found = NULL;

	rcu_read_lock();
	list_for_each_entry_rcu(dev, &cm_devices, link) {
		if (dev->serial >= serial && cm_device_enter(dev)) {
			found = dev;
			break;
		}
	}
	rcu_read_unlock();
	return found;
}

/* What is left of a device that has gone is shown only in the initial namespace. */
bool cm_device_is_visible(u32 serial, const struct net *net)
{
	struct cm_device *dev = cm_device_enter_from(serial);
	bool visible = net_eq(net, &init_net);

	if (!dev)
		return visible;
	if (dev->serial == serial)
		visible = rdma_dev_access_netns(dev->ib, net);
	cm_device_exit(dev);
	return visible;
}
