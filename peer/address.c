// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Turns path records into addresses, and tells whether a packet came from one. */
#include <rdma/ib_cache.h>
#include <rdma/opa_addr.h>

#include "diag/refusal.h"
#include "diag/trace.h"
#include "peer/peer.h"

/* Give an address, whose @attr is filled in, its peer record if it has none yet. */
int cm_addr_bind(struct cm_addr *addr, struct cm_port *port)
{
	struct cm_peer *peer = addr->peer ?: cm_peer_get(port, &addr->attr);

	if (IS_ERR(peer))
		return PTR_ERR(peer);
	addr->peer = peer;
	return 0;
}

/* An error unless the path starts from a port of @dev that has a CM and that link layer. */
static struct cm_port *cm_path_port(struct cm_device *dev, struct sa_path_rec *path,
				    const struct ib_gid_attr *sgid_attr)
{
	struct cm_port *port;

	if (sgid_attr) {
		if (sgid_attr->device != dev->ib)
			return cm_refuse(ERR_PTR(-EINVAL),
					 "ppath_sgid_attr or sgid_attr is not of %s", dev->name);
		port = cm_device_port(dev, sgid_attr->port_num);
	} else {
		sgid_attr = rdma_find_gid(dev->ib, &path->sgid, sa_conv_pathrec_to_gid_type(path),
					  NULL);
		if (IS_ERR(sgid_attr))
			return cm_refuse(ERR_PTR(-EINVAL),
					 "the path's sgid, %pI6c, is no GID of %s for its rec_type",
					 &path->sgid, dev->name);
		port = cm_device_port(dev, sgid_attr->port_num);
		rdma_put_gid_attr(sgid_attr);
	}
	if (!port->agent)
		return cm_refuse(ERR_PTR(-EINVAL), "the path's sgid is of a port that has no CM");
	if (port->roce != sa_path_is_roce(path))
		return cm_refuse(ERR_PTR(-EINVAL), "the path's rec_type is not for %s",
				 port->roce ? "RoCE" : "InfiniBand");
	return port;
}

static int cm_path_resolve(struct cm_addr *addr, struct cm_port *port, struct sa_path_rec *path,
			   const struct ib_gid_attr *sgid_attr)
{
	struct cm_device *dev = port->dev;
	int err;

	err = ib_find_cached_pkey(dev->ib, port->num, addr->pkey, &addr->pkey_index);
	if (err)
		return cm_refuse(err, "the path's pkey, %#x, is no partition of %s port %u",
				 addr->pkey, dev->name, port->num);
	err = ib_init_ah_attr_from_path(dev->ib, port->num, path, &addr->attr, sgid_attr);
	if (!err)
		return 0;
	if (port->roce && !sgid_attr && !path->roce.route_resolved)
		return cm_refuse(err, "an unresolved RoCE path needs ppath_sgid_attr or sgid_attr");
	return cm_refuse(err, "the path has no route from its sgid, %pI6c, to its dgid, %pI6c",
			 &path->sgid, &path->dgid);
}

/* May sleep; inside cm_device_enter(). @addr is unset before, and after a failure. */
int cm_addr_from_path(struct cm_addr *addr, struct cm_device *dev, struct sa_path_rec *path,
		      const struct ib_gid_attr *sgid_attr)
{
	struct cm_port *port = cm_path_port(dev, path, sgid_attr);
	int err;

	if (IS_ERR(port))
		return PTR_ERR(port);

	addr->pkey = be16_to_cpu(path->pkey);
	addr->ack_timeout = min(path->packet_life_time + 1, CM_TIME_MAX);
	err = cm_path_resolve(addr, port, path, sgid_attr);
	if (err) {
		memset(addr, 0, sizeof(*addr));
		return err;
	}
	err = cm_addr_bind(addr, port);
	if (err)
		cm_addr_release(addr);
	return err;
}

/* This and the next two run in any context. @to is unset. */
void cm_addr_copy(struct cm_addr *to, const struct cm_addr *from)
{
	*to = *from;
	if (to->peer)
		cm_peer_hold(to->peer);
	if (to->attr.grh.sgid_attr)
		rdma_hold_gid_attr(to->attr.grh.sgid_attr);
}

void cm_addr_move(struct cm_addr *to, struct cm_addr *from)
{
	cm_addr_release(to);
	*to = *from;
	memset(from, 0, sizeof(*from));
}

void cm_addr_release(struct cm_addr *addr)
{
	if (addr->peer)
		cm_peer_put(addr->peer);
	rdma_destroy_ah_attr(&addr->attr);
	memset(addr, 0, sizeof(*addr));
}

/*
 * 0 if @attr can be sent from, and -EADDRNOTAVAIL if it is gone. On
 * InfiniBand a send takes whatever GID the slot has by then, and an empty slot
 * gives -EINPROGRESS: the cache empties each one for a moment whenever it
 * reloads them, as it does when a subnet manager starts.
 */
int cm_gid_check_slot(const struct ib_gid_attr *attr)
{
	union ib_gid gid;

	if (!rdma_query_gid(attr->device, attr->port_num, attr->index, &gid))
		return 0;
	return rdma_protocol_roce(attr->device, attr->port_num) ? -EADDRNOTAVAIL : -EINPROGRESS;
}

/*
 * The GID to send from, held; NULL without a GRH; or an error of cm_gid_check().
 * An IP address that was deleted and added again has a new entry in the table.
 * @addr keeps the old one, because the consumer's QP attributes borrow it.
 */
const struct ib_gid_attr *cm_addr_get_source(const struct cm_addr *addr)
{
	const struct ib_gid_attr *attr = addr->attr.grh.sgid_attr;
	int err = cm_gid_check(attr);

	if (err == -EADDRNOTAVAIL && addr->peer) {
		attr = cm_route_find_gid(cm_addr_port(addr), &attr->gid, attr->gid_type,
					 addr->peer->vlan);
		return IS_ERR(attr) ? ERR_PTR(err) : attr;
	}
	if (err)
		return ERR_PTR(err);
	if (attr)
		rdma_hold_gid_attr(attr);
	return attr;
}

bool cm_addr_has_source(const struct cm_addr *addr)
{
	const struct ib_gid_attr *source = cm_addr_get_source(addr);

	if (!IS_ERR_OR_NULL(source))
		rdma_put_gid_attr(source);
	return !IS_ERR(source);
}

/* All zeros for an address that has no peer. */
struct cm_endpoint cm_addr_remote(const struct cm_addr *addr)
{
	const struct cm_peer *peer = addr->peer;

	if (!peer)
		return (struct cm_endpoint) {};
	return (struct cm_endpoint) {
		.gid = peer->key.dgid,
		.lid = peer->key.dlid,
		.pkey = addr->pkey,
		.port = peer->key.port->num,
		.roce = peer->key.port->roce,
	};
}

struct cm_endpoint cm_addr_local(const struct cm_addr *addr)
{
	struct cm_endpoint local = cm_addr_remote(addr);

	local.lid = READ_ONCE(cm_addr_port(addr)->lid) | addr->peer->key.path_bits;
	if (addr->attr.grh.sgid_attr)
		local.gid = addr->attr.grh.sgid_attr->gid;
	return local;
}

/* Counts a message to @addr that is not sent. @msg may be NULL. */
void cm_addr_drop(const struct cm_addr *addr, enum cm_drop reason, const union cm_msg *msg)
{
	struct cm_endpoint remote = cm_addr_remote(addr);

	if (addr->peer)
		cm_port_count_drop(cm_addr_port(addr), reason);
	cm_drop(reason, msg, false, &remote);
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

static bool cm_endpoint_has_gid(const struct cm_endpoint *endpoint)
{
	return endpoint->gid.global.subnet_prefix || endpoint->gid.global.interface_id;
}

/*
 * Whether a packet from @sender, which came in on @port, is from the @known endpoint.
 * Partitions are not compared: some adapters send every MAD in the default one.
 */
bool cm_endpoint_matches(const struct cm_endpoint *known, const struct cm_endpoint *sender,
			 struct cm_port *port)
{
	bool both_global = cm_endpoint_has_gid(known) && cm_endpoint_has_gid(sender);
	bool same_gid = both_global && !memcmp(&known->gid, &sender->gid, sizeof(known->gid));
	u8 lmc = 0;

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

bool cm_addr_leads_to(const struct cm_addr *addr, const struct cm_endpoint *sender,
		      struct cm_port *port)
{
	struct cm_endpoint remote = cm_addr_remote(addr);

	return addr->peer && cm_endpoint_matches(&remote, sender, port);
}
