// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ib_core offers each device to its clients in the order of their loading. So the
 * twin is loaded before stock, and hides the CM capability of the devices it takes.
 */
#include "twin.h"

#undef ib_register_client
int ib_register_client(struct ib_client *client);

const struct cm_calls twin_calls = CM_CALLS(ib_prepare_cm_mra);
EXPORT_SYMBOL_GPL(twin_calls);
bool twin_claims_devices;
EXPORT_SYMBOL_GPL(twin_claims_devices);

static struct ib_client ours;

static int twin_add(struct ib_device *device)
{
	int err = twin_claims_devices ? ours.add(device) : -EOPNOTSUPP;

	if (!err)
		device->port_data[1].immutable.core_cap_flags &= ~RDMA_CORE_CAP_IB_CM;
	return err;
}

static void twin_remove(struct ib_device *device, void *data)
{
	device->port_data[1].immutable.core_cap_flags |= RDMA_CORE_CAP_IB_CM;
	ours.remove(device, data);
}

int twin_register_client(struct ib_client *client)
{
	ours = *client;
	client->add = twin_add;
	client->remove = twin_remove;
	return ib_register_client(client);
}
