// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks of path records and addresses. */
#include <rdma/opa_addr.h>

#include "run.h"

#define same(s, got, expected, field) \
	__check(s, #field, (__force s64)(got)->field, (__force s64)(expected)->field, false)
#define same_gid(s, what, got, expected) ({					\
	__check(s, what "'s prefix", be64_to_cpu((got)->global.subnet_prefix),	\
		be64_to_cpu((expected)->global.subnet_prefix), false);		\
	__check(s, what "'s ID", be64_to_cpu((got)->global.interface_id),	\
		be64_to_cpu((expected)->global.interface_id), false);		\
})

struct sa_path_rec *shown_path(struct scenario *s, unsigned int port, unsigned int peer)
{
	struct sa_path_rec *path = run_alloc(s, sizeof(*path));

	usual_path(s, port, peer, path);
	path->service_id = cpu_to_be64(s->service);
	path->mtu = IB_MTU_2048;
	path->packet_life_time++;
	path->mtu_selector = IB_SA_EQ;
	path->rate_selector = IB_SA_EQ;
	path->packet_life_time_selector = IB_SA_EQ;
	if (on(s, OPA))
		path->dgid.global.interface_id = OPA_MAKE_ID(be32_to_cpu(path->opa.dlid));
	return path;
}

void __check_path(struct scenario *s, struct sa_path_rec *got, struct sa_path_rec *expected)
{
	__check(s, "a missing path", !got, false, true);
	same(s, got, expected, rec_type);
	same(s, got, expected, service_id);
	same_gid(s, "sgid", &got->sgid, &expected->sgid);
	same_gid(s, "dgid", &got->dgid, &expected->dgid);
	same(s, got, expected, flow_label);
	same(s, got, expected, hop_limit);
	same(s, got, expected, traffic_class);
	same(s, got, expected, reversible);
	same(s, got, expected, numb_path);
	same(s, got, expected, pkey);
	same(s, got, expected, qos_class);
	same(s, got, expected, sl);
	same(s, got, expected, mtu_selector);
	same(s, got, expected, mtu);
	same(s, got, expected, rate_selector);
	same(s, got, expected, rate);
	same(s, got, expected, packet_life_time_selector);
	same(s, got, expected, packet_life_time);
	same(s, got, expected, preference);
	if (sa_path_is_roce(expected)) {
		same(s, got, expected, roce.route_resolved);
		__check(s, "a difference in dmac",
			memcmp(got->roce.dmac, expected->roce.dmac, ETH_ALEN), 0, false);
	} else if (sa_path_is_opa(expected)) {
		same(s, got, expected, opa.slid);
		same(s, got, expected, opa.dlid);
	} else {
		same(s, got, expected, ib.slid);
		same(s, got, expected, ib.dlid);
	}
}

unsigned int ah_host(struct scenario *s, const struct rdma_ah_attr *ah)
{
	struct fabric_addr addr = { .gid = ah->grh.dgid, .lid = rdma_ah_get_dlid(ah) };

	if (ah->type == RDMA_AH_ATTR_TYPE_ROCE)
		memcpy(addr.mac, ah->roce.dmac, ETH_ALEN);
	return fabric_addr_host(s->fabric, &addr);
}

void __check_address(struct scenario *s, const struct rdma_ah_attr *ah, unsigned int port,
		     unsigned int peer)
{
	/* On OPA a path from a REQ's packet has the GRH that the driver made up. */
	bool made_up = on(s, OPA) && !in(s, ACTIVE_SIDE | LAP_STAGES) && port == s->port;
	struct sa_path_rec path;

	usual_path(s, port, peer, &path);
	if (made_up)
		path.dgid.global.interface_id = OPA_MAKE_ID(be32_to_cpu(path.opa.dlid));
	__check(s, "the address's host", ah_host(s, ah), peer, false);
	__check(s, "the address's port", fabric_port_host(s->device, ah->port_num), port, false);
	__check(s, "static_rate", ah->static_rate, path.rate, false);
	same(s, ah, &path, sl);
	__check(s, "ah_flags", ah->ah_flags, on(s, WITH_GRH) || made_up ? IB_AH_GRH : 0, true);
	if (!ah->ah_flags)
		return;
	same_gid(s, "dgid", &ah->grh.dgid, &path.dgid);
	same_gid(s, "sgid", &ah->grh.sgid_attr->gid, &path.sgid);
	__check(s, "flow_label", ah->grh.flow_label, be32_to_cpu(path.flow_label), false);
	same(s, &ah->grh, &path, traffic_class);
}

void __check_alternate(struct scenario *s, const struct qp_attr *qp, u8 timeout)
{
	__check_address(s, &qp->attr.alt_ah_attr, s->port2, s->peer2);
	__check(s, "alt_port_num", qp->attr.alt_port_num, 2, false);
	__check(s, "alt_pkey_index", qp->attr.alt_pkey_index, 0, false);
	__check(s, "alt_timeout", qp->attr.alt_timeout, timeout, false);
}
