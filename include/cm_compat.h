/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What differs between kernels. Kbuild probes their headers for HAVE_*. */
#ifndef CM_COMPAT_H
#define CM_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/workqueue.h>
#include <rdma/ib_cm.h>

/* Exported by ib_core, but declared in a header that header packages leave out. */
int ib_port_register_client_groups(struct ib_device *ibdev, u32 port_num,
				   const struct attribute_group **groups);
void ib_port_unregister_client_groups(struct ib_device *ibdev, u32 port_num,
				      const struct attribute_group **groups);

/* For a message on the stack, which cm_msg_compose() clears anyway. */
#ifndef __uninitialized
#define __uninitialized
#endif

#ifndef HAVE_timer_delete
#define timer_delete del_timer
#endif

#ifndef HAVE_hrtimer_setup
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *), clockid_t clock,
				 enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef HAVE_get_random_u8
#define get_random_u8() ((u8)get_random_u32())
#endif

#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

#ifndef struct_group
#define struct_group(name, members...) union { struct { members }; struct { members } name; }
#endif

/*
 * No header shows that the MAD layer holds back stock's bursts, but DMA handles
 * came in the same release. This only chooses a parameter's default.
 */
#define CM_MAD_HAS_WINDOW __is_defined(HAVE_ib_dmah)

/* The inbound or outbound path of a REQ's parameters. Older kernels have one path for both. */
#ifdef HAVE_primary_path_inbound
#define cm_req_directed_path(param, direction) ((param)->primary_path_##direction)
#else
#define cm_req_directed_path(param, direction) NULL
#endif

/* The access that a responder QP on @device needs to accept FLUSH requests. */
static inline int cm_flush_access(const struct ib_device *device)
{
#ifdef HAVE_IB_ACCESS_FLUSH_GLOBAL
	if (device->attrs.device_cap_flags & (IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_FLUSH_PERSISTENT))
		return IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_FLUSH_PERSISTENT;
#endif
	return 0;
}

#endif /* CM_COMPAT_H */
