// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/ib_cache.h>
#include <rdma/opa_addr.h>

#include "cm_path.h"

#define CM_PARTITION_MASK 0x7fff

/* Complete an address whose @ah is filled in. It is released on failure. */
int cm_addr_bind(struct cm_addr *addr, struct cm_port *port)
{
	struct cm_peer *peer = cm_peer_get(port, &addr->ah);

	if (IS_ERR(peer)) {
		cm_addr_release(addr);
		return PTR_ERR(peer);
	}
	addr->peer = peer;
	return 0;
}

/* NULL unless the path starts from a port of @dev that has a CM. */
static struct cm_port *cm_path_port(struct cm_device *dev, struct sa_path_rec *path,
				    const struct ib_gid_attr *sgid_attr)
{
	struct cm_port *port;

	if (sgid_attr) {
		if (sgid_attr->device != dev->ib)
			return NULL;
		port = cm_device_port(dev, sgid_attr->port_num);
	} else {
		sgid_attr = rdma_find_gid(dev->ib, &path->sgid, sa_conv_pathrec_to_gid_type(path),
					  NULL);
		if (IS_ERR(sgid_attr))
			return NULL;
		port = cm_device_port(dev, sgid_attr->port_num);
		rdma_put_gid_attr(sgid_attr);
	}
	return port->agent ? port : NULL;
}

/* May sleep; inside cm_device_enter(). @addr is unset before, and after a failure. */
int cm_addr_from_path(struct cm_addr *addr, struct cm_device *dev, struct sa_path_rec *path,
		      const struct ib_gid_attr *sgid_attr)
{
	struct cm_port *port = cm_path_port(dev, path, sgid_attr);
	int err;

	if (!port || port->roce != sa_path_is_roce(path))
		return -EINVAL;

	addr->pkey = be16_to_cpu(path->pkey);
	addr->ack_timeout = min(path->packet_life_time + 1, CM_TIME_MAX);
	err = ib_find_cached_pkey(dev->ib, port->num, addr->pkey, &addr->pkey_index) ?:
	      ib_init_ah_attr_from_path(dev->ib, port->num, path, &addr->ah, sgid_attr);
	if (err) {
		memset(addr, 0, sizeof(*addr));
		return err;
	}
	return cm_addr_bind(addr, port);
}

/* This and the next two run in any context. @to is unset. */
void cm_addr_copy(struct cm_addr *to, const struct cm_addr *from)
{
	*to = *from;
	cm_peer_hold(to->peer);
	if (to->ah.grh.sgid_attr)
		rdma_hold_gid_attr(to->ah.grh.sgid_attr);
}

void cm_addr_move(struct cm_addr *to, struct cm_addr *from)
{
	cm_addr_release(to);
	swap(*to, *from);
}

void cm_addr_release(struct cm_addr *addr)
{
	if (addr->peer)
		cm_peer_put(addr->peer);
	rdma_destroy_ah_attr(&addr->ah);
	memset(addr, 0, sizeof(*addr));
}

/*
 * 0 if the source GID can be sent from, and -EADDRNOTAVAIL if it is gone. On
 * InfiniBand an empty slot gives -EINPROGRESS: the cache empties each one for
 * a moment whenever it reloads them, as it does when a subnet manager starts.
 */
int cm_addr_check_source(const struct cm_addr *addr)
{
	const struct ib_gid_attr *attr = addr->ah.grh.sgid_attr;
	union ib_gid current_gid;

	if (!attr)
		return 0;
	if (rdma_query_gid(attr->device, attr->port_num, attr->index, &current_gid))
		return cm_addr_port(addr)->roce ? -EADDRNOTAVAIL : -EINPROGRESS;
	return memcmp(&current_gid, &attr->gid, sizeof(current_gid)) ? -EADDRNOTAVAIL : 0;
}

/* @local may be NULL. */
void cm_addr_places(const struct cm_addr *addr, struct cm_place *local, struct cm_place *remote)
{
	const struct cm_peer_key *key = &addr->peer->key;

	*remote = (struct cm_place) {
		.gid = key->dgid,
		.lid = key->dlid,
		.pkey = addr->pkey,
		.port = key->port->num,
		.roce = key->port->roce,
	};
	if (!local)
		return;
	*local = *remote;
	local->lid = READ_ONCE(key->port->lid) | key->path_bits;
	if (addr->ah.grh.sgid_attr)
		local->gid = addr->ah.grh.sgid_attr->gid;
}

/* The sender's path, turned round to start from us. */
void cm_path_from_wire(struct sa_path_rec *path, const struct cm_wire_path *wire,
		       enum sa_path_rec_type type, u16 pkey, u8 mtu)
{
	bool opa = type == SA_PATH_REC_TYPE_OPA;

	memset(path, 0, sizeof(*path));
	path->rec_type = type;
	path->dgid = wire->local_gid;
	path->sgid = wire->remote_gid;
	sa_path_set_dlid(path, opa ? opa_get_lid_from_gid(&wire->local_gid) : wire->local_lid);
	sa_path_set_slid(path, opa ? opa_get_lid_from_gid(&wire->remote_gid) : wire->remote_lid);
	path->flow_label = cpu_to_be32(wire->flow_label);
	path->hop_limit = wire->hop_limit;
	path->traffic_class = wire->traffic_class;
	path->reversible = 1;
	path->pkey = cpu_to_be16(pkey);
	path->sl = wire->sl;
	path->mtu_selector = IB_SA_EQ;
	path->mtu = mtu;
	path->rate_selector = IB_SA_EQ;
	path->rate = wire->rate;
	path->packet_life_time_selector = IB_SA_EQ;
	path->packet_life_time = wire->ack_timeout ? wire->ack_timeout - 1 : 0;
}

/* Whether a packet from @sender, which came in on @port, is from the @known place. */
bool cm_place_matches(const struct cm_place *known, const struct cm_place *sender,
		      struct cm_port *port)
{
	bool both_global = !rdma_is_zero_gid(&known->gid) && !rdma_is_zero_gid(&sender->gid);
	bool same_gid = both_global && !memcmp(&known->gid, &sender->gid, sizeof(known->gid));
	u8 lmc = 0;

	/* A P_Key of 0 is one that could not be read, which is no evidence of a stranger. */
	if (known->pkey && sender->pkey && (known->pkey ^ sender->pkey) & CM_PARTITION_MASK)
		return false;
	if (known->roce || sender->roce)
		return known->roce == sender->roce && same_gid;
	/* Behind a router all hosts have its LID. OPA makes up GIDs from LIDs. */
	if (same_gid || (both_global && !port->opa))
		return same_gid;
	if (known->lid == sender->lid)
		return true;
	/* The peer's own mask is not known, but subnet managers give all hosts the same. */
	ib_get_cached_lmc(port->dev->ib, port->num, &lmc);
	return known->lid >> lmc == sender->lid >> lmc;
}
