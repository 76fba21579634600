/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The way back to the sender of a packet, found without waiting for anything. */
#ifndef CM_ROUTE_H
#define CM_ROUTE_H

#include "cm_path.h"

int cm_route_ends(struct cm_port *port, const struct ib_mad_recv_wc *received,
		  struct cm_place *local, struct cm_place *sender);
int cm_route_next_hop(const struct ib_gid_attr *sgid_attr, const union ib_gid *dgid, u8 *dmac,
		      u8 *hop_limit);
int cm_route_back(struct cm_port *port, const struct ib_mad_recv_wc *received,
		  struct rdma_ah_attr *ah);

#endif /* CM_ROUTE_H */
