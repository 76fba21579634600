// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A Get of ClassPortInfo, which tells a peer what services this CM can set up. The MAD
 * layer passes on no Get of any other attribute in the CM's class.
 */
#include "rx/rx.h"

/* The bits of CapabilityMask that the CM's class defines, for the services that we have. */
#define CM_CAPABLE_RC	BIT(9)
#define CM_CAPABLE_UC	BIT(12)
#define CM_CAPABLE_SIDR	BIT(13)

/* 4.3 s, which covers the second that an answer may wait for its neighbour. */
#define CM_RESPONSE_TIME 20

/* We neither redirect nor send traps, so those fields stay zero. */
static void cm_get_class_port_info(struct ib_class_port_info *info)
{
	info->base_version = IB_MGMT_BASE_VERSION;
	info->class_version = CM_CLASS_VERSION;
	info->capability_mask = cpu_to_be16(CM_CAPABLE_RC | CM_CAPABLE_UC | CM_CAPABLE_SIDR);
	ib_set_cpi_resp_time(info, CM_RESPONSE_TIME);
}

void cm_recv_get(struct cm_rx *rx)
{
	struct ib_mad *mad = rx->received->recv_buf.mad;

	mad->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	mad->mad_hdr.status = 0;
	memset(mad->data, 0, sizeof(mad->data));
	cm_get_class_port_info((struct ib_class_port_info *)mad->data);
	rx->replying = true;
	cm_reply_stateless(rx);
}
