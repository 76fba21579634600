// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Exports each call of the CM as either_NAME. The suite renames the consumers' imports to these. */
#include <linux/module.h>

#include "mixed.h"

static const struct mixed_calls stock_calls = MIXED_CALLS;

#define EITHER(result_t, name, device, parameters, arguments)			\
	typeof(name) either_##name;						\
	result_t either_##name parameters						\
	{										\
		return (beside_takes(device) ? &beside_calls : &stock_calls)->name arguments; \
	}										\
	EXPORT_SYMBOL(either_##name)

EITHER(struct ib_cm_id *, ib_create_cm_id, device,
	(struct ib_device *device, ib_cm_handler handler, void *context), (device, handler, context));
EITHER(struct ib_cm_id *, ib_cm_insert_listen, device,
	(struct ib_device *device, ib_cm_handler handler, __be64 service), (device, handler, service));
EITHER(void, ib_destroy_cm_id, id->device, (struct ib_cm_id *id), (id));
EITHER(int, ib_cm_listen, id->device, (struct ib_cm_id *id, __be64 service), (id, service));
EITHER(int, ib_send_cm_req, id->device,
	(struct ib_cm_id *id, struct ib_cm_req_param *param), (id, param));
EITHER(int, ib_send_cm_rep, id->device,
	(struct ib_cm_id *id, struct ib_cm_rep_param *param), (id, param));
EITHER(int, ib_send_cm_rtu, id->device,
	(struct ib_cm_id *id, const void *data, u8 length), (id, data, length));
EITHER(int, ib_send_cm_mra, id->device,
	(struct ib_cm_id *id, u8 timeout, const void *data, u8 length), (id, timeout, data, length));
EITHER(int, ib_send_cm_rej, id->device,
	(struct ib_cm_id *id, enum ib_cm_rej_reason reason, void *ari, u8 ari_length,
	 const void *data, u8 length), (id, reason, ari, ari_length, data, length));
EITHER(int, ib_send_cm_dreq, id->device,
	(struct ib_cm_id *id, const void *data, u8 length), (id, data, length));
EITHER(int, ib_send_cm_drep, id->device,
	(struct ib_cm_id *id, const void *data, u8 length), (id, data, length));
EITHER(int, ib_send_cm_sidr_req, id->device,
	(struct ib_cm_id *id, struct ib_cm_sidr_req_param *param), (id, param));
EITHER(int, ib_send_cm_sidr_rep, id->device,
	(struct ib_cm_id *id, struct ib_cm_sidr_rep_param *param), (id, param));
EITHER(int, ib_cm_notify, id->device, (struct ib_cm_id *id, enum ib_event_type event), (id, event));
EITHER(int, ib_cm_init_qp_attr, id->device,
	(struct ib_cm_id *id, struct ib_qp_attr *attr, int *mask), (id, attr, mask));

static int either_add(struct ib_device *device)
{
	mixed_show_cm(device, true);
	return 0;
}

static struct ib_client either_client = { .name = KBUILD_MODNAME, .add = either_add };

static int __init either_init(void)
{
	return ib_register_client(&either_client);
}
module_init(either_init);

static void __exit either_exit(void)
{
	ib_unregister_client(&either_client);
}
module_exit(either_exit);

MODULE_DESCRIPTION("Passes each call to the CM that has its device");
MODULE_LICENSE("Dual BSD/GPL");
