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

struct mixed_calls {
	typeof(ib_create_cm_id) *ib_create_cm_id;
	typeof(ib_destroy_cm_id) *ib_destroy_cm_id;
	typeof(ib_cm_listen) *ib_cm_listen;
	typeof(ib_cm_insert_listen) *ib_cm_insert_listen;
	typeof(ib_send_cm_req) *ib_send_cm_req;
	typeof(ib_send_cm_rep) *ib_send_cm_rep;
	typeof(ib_send_cm_rtu) *ib_send_cm_rtu;
	typeof(ib_send_cm_mra) *ib_send_cm_mra;
	typeof(ib_send_cm_rej) *ib_send_cm_rej;
	typeof(ib_send_cm_dreq) *ib_send_cm_dreq;
	typeof(ib_send_cm_drep) *ib_send_cm_drep;
	typeof(ib_send_cm_sidr_req) *ib_send_cm_sidr_req;
	typeof(ib_send_cm_sidr_rep) *ib_send_cm_sidr_rep;
	typeof(ib_cm_notify) *ib_cm_notify;
	typeof(ib_cm_init_qp_attr) *ib_cm_init_qp_attr;
};

/* In the same order. Each module that uses this is linked against its own CM. */
#define MIXED_CALLS { \
	ib_create_cm_id, ib_destroy_cm_id, ib_cm_listen, ib_cm_insert_listen, ib_send_cm_req, \
	ib_send_cm_rep, ib_send_cm_rtu, ib_send_cm_mra, ib_send_cm_rej, ib_send_cm_dreq, \
	ib_send_cm_drep, ib_send_cm_sidr_req, ib_send_cm_sidr_rep, ib_cm_notify, \
	ib_cm_init_qp_attr \
}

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
