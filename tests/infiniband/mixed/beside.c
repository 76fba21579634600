// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Linked with our module's objects, whose call of ib_register_client() rename.h sends here. */
#include <linux/moduleparam.h>

#include "mixed.h"

#undef ib_register_client
int ib_register_client(struct ib_client *client);

static char *adapter = "";
module_param(adapter, charp, 0444);
MODULE_PARM_DESC(adapter, "The one device to take");

const struct mixed_calls beside_calls = MIXED_CALLS;
EXPORT_SYMBOL_GPL(beside_calls);

static int (*add_to_ours)(struct ib_device *device);

bool beside_takes(struct ib_device *device)
{
	return !strcmp(dev_name(&device->dev), adapter);
}
EXPORT_SYMBOL_GPL(beside_takes);

static int beside_add(struct ib_device *device)
{
	int err;

	if (!beside_takes(device))
		return -EOPNOTSUPP;
	err = add_to_ours(device);
	mixed_show_cm(device, false);
	return err;
}

int twin_register_client(struct ib_client *client)
{
	add_to_ours = client->add;
	client->add = beside_add;
	return ib_register_client(client);
}
