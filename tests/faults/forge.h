/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Messages from the hosts that the fabric's raw endpoint plays. Needs no KUnit. */
#ifndef IBCM_TEST_FORGE_H
#define IBCM_TEST_FORGE_H

#include <rdma/ib_cm.h>
#include <rdma/ibta_vol1_c12.h>

#include "fabric/fabric.h"

/* Every message starts with its sender's comm ID, and most go on with the receiver's. */
static inline __be32 *comm_ids(const struct fabric_packet *packet)
{
	return (__be32 *)packet->mad.data;
}

static inline bool is_a(const struct fabric_packet *packet, __be16 attr_id)
{
	return packet->mad.mad_hdr.attr_id == attr_id;
}

/* Returns the MAD, which is empty but for its header and its sender's comm ID. */
static inline void *forge(const struct fabric *fabric, unsigned int from, unsigned int to,
			  __be16 attr_id, u32 comm_id, struct fabric_packet *packet)
{
	fabric_packet_init(fabric, from, to, packet);
	packet->mad.mad_hdr = (struct ib_mad_hdr){
		.base_version = IB_MGMT_BASE_VERSION,
		.mgmt_class = IB_MGMT_CLASS_CM,
		.class_version = 2,
		.method = IB_MGMT_METHOD_SEND,
		.tid = cpu_to_be64(comm_id),
		.attr_id = attr_id,
	};
	comm_ids(packet)[0] = cpu_to_be32(comm_id);
	return &packet->mad;
}

/* With rdma_cm's time-outs. @comm_id is the QPN as well. */
static inline struct cm_req_msg *forge_req(const struct fabric *fabric, unsigned int from,
					   unsigned int to, __be64 service_id, u32 comm_id,
					   struct fabric_packet *packet)
{
	struct cm_req_msg *req = forge(fabric, from, to, CM_REQ_ATTR_ID, comm_id, packet);
	struct fabric_addr local = fabric_host_addr(fabric, from);
	struct fabric_addr remote = fabric_host_addr(fabric, to);

	IBA_SET(CM_REQ_SERVICE_ID, req, be64_to_cpu(service_id));
	IBA_SET(CM_REQ_LOCAL_CA_GUID, req, be64_to_cpu(fabric_host_guid(fabric, from)));
	IBA_SET(CM_REQ_LOCAL_QPN, req, comm_id);
	IBA_SET(CM_REQ_REMOTE_CM_RESPONSE_TIMEOUT, req, 20);
	IBA_SET(CM_REQ_LOCAL_CM_RESPONSE_TIMEOUT, req, 20);
	IBA_SET(CM_REQ_MAX_CM_RETRIES, req, 15);
	IBA_SET(CM_REQ_PARTITION_KEY, req, FABRIC_PKEY_DEFAULT);
	IBA_SET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req, IB_MTU_1024);
	IBA_SET(CM_REQ_PRIMARY_LOCAL_PORT_LID, req, local.lid);
	IBA_SET(CM_REQ_PRIMARY_REMOTE_PORT_LID, req, remote.lid);
	IBA_SET_MEM(CM_REQ_PRIMARY_LOCAL_PORT_GID, req, &local.gid, sizeof(local.gid));
	IBA_SET_MEM(CM_REQ_PRIMARY_REMOTE_PORT_GID, req, &remote.gid, sizeof(remote.gid));
	IBA_SET(CM_REQ_PRIMARY_HOP_LIMIT, req, packet->hop_limit);
	IBA_SET(CM_REQ_PRIMARY_SUBNET_LOCAL, req, packet->hop_limit <= 1);
	IBA_SET(CM_REQ_PRIMARY_LOCAL_ACK_TIMEOUT, req, 17);
	return req;
}

/* The bare answer to @message, such as an RTU or a DREP. */
static inline void forge_answer(const struct fabric_packet *message, __be16 attr_id,
				struct fabric_packet *answer)
{
	*answer = *message;
	swap(answer->src, answer->dst);
	answer->mad.mad_hdr.attr_id = attr_id;
	memset(answer->mad.data, 0, sizeof(answer->mad.data));
	comm_ids(answer)[0] = comm_ids(message)[1];
	comm_ids(answer)[1] = comm_ids(message)[0];
}

#endif /* IBCM_TEST_FORGE_H */
