/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Both CMs in one Linux 6.12, each on its own adapter, under the kernel's real consumers.
 *
 * ib_core offers a device to its clients in the order of their loading. ibcm_beside, which is
 * our module, comes first, and hides the CM capability of the device that it takes. Stock
 * comes next, and so passes that device over. Then ibcm_either shows the capability again,
 * and passes each call of the consumers, which come last, to the CM that has the device.
 */
#ifndef MIXED_H
#define MIXED_H

#include <rdma/ib_cm.h>

#define MIXED_CALLS(CALL)								\
	CALL(ib_create_cm_id) CALL(ib_destroy_cm_id) CALL(ib_cm_listen)			\
	CALL(ib_cm_insert_listen) CALL(ib_send_cm_req) CALL(ib_send_cm_rep)		\
	CALL(ib_send_cm_rtu) CALL(ib_send_cm_mra) CALL(ib_send_cm_rej)			\
	CALL(ib_send_cm_dreq) CALL(ib_send_cm_drep) CALL(ib_send_cm_sidr_req)		\
	CALL(ib_send_cm_sidr_rep) CALL(ib_cm_notify) CALL(ib_cm_init_qp_attr)

#define MIXED_MEMBER(name) __typeof__(name) *name;
#define MIXED_VALUE(name) name,

struct mixed_calls {
	MIXED_CALLS(MIXED_MEMBER)
};

extern const struct mixed_calls beside_calls;
bool beside_takes(struct ib_device *device);

static inline void mixed_show_cm(struct ib_device *device, bool shown)
{
	u32 port;

	rdma_for_each_port(device, port) {
		u32 *flags = &device->port_data[port].immutable.core_cap_flags;

		*flags = shown ? *flags | RDMA_CORE_CAP_IB_CM : *flags & ~RDMA_CORE_CAP_IB_CM;
	}
}

#endif /* MIXED_H */
