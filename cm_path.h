/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Addresses: where a connection's messages go, and where a message came from. */
#ifndef CM_PATH_H
#define CM_PATH_H

#include "cm_peer.h"

/* All zeros when unset. When set it holds its peer and its source GID. */
struct cm_addr {
	struct cm_peer *peer;
	struct rdma_ah_attr ah;
	u16 pkey_index;
	u16 pkey;
	u8 ack_timeout;
};

/* One end of a path. The GID is zero without a GRH, and the LID on RoCE. */
struct cm_place {
	union ib_gid gid;
	u32 lid;
	u16 pkey;
	u8 port;
	bool roce;
};

static inline struct cm_port *cm_addr_port(const struct cm_addr *addr)
{
	return addr->peer->key.port;
}

int cm_addr_bind(struct cm_addr *addr, struct cm_port *port);
int cm_addr_from_path(struct cm_addr *addr, struct cm_device *dev, struct sa_path_rec *path,
		      const struct ib_gid_attr *sgid_attr);
void cm_addr_copy(struct cm_addr *to, const struct cm_addr *from);
void cm_addr_move(struct cm_addr *to, struct cm_addr *from);
void cm_addr_release(struct cm_addr *addr);
int cm_addr_check_source(const struct cm_addr *addr);
void cm_addr_places(const struct cm_addr *addr, struct cm_place *local, struct cm_place *remote);

void cm_path_from_wire(struct sa_path_rec *path, const struct cm_wire_path *wire,
		       enum sa_path_rec_type type, u16 pkey, u8 mtu);

bool cm_place_matches(const struct cm_place *known, const struct cm_place *sender,
		      struct cm_port *port);

#endif /* CM_PATH_H */
