// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The hypervisor of an mlx4 virtual function on InfiniBand. Its guests choose
 * communication IDs independently, so it gives each ID another for the wire.
 */
#include <rdma/ib_cm.h>

#include "internal.h"

#define GRACE		(30 * HZ)

/* Offsets in a MAD's data. A SIDR_REP has only the requester's ID, at LOCAL_ID. */
enum { LOCAL_ID = 0, REMOTE_ID = 4, REJ_REASON = 10 };

enum { REQ = 0x10, MRA, REJ, REP, RTU, DREQ, DREP, SIDR_REQ, SIDR_REP };

enum id_kind { GUEST_ID, WIRE_ID, PEER_ID, ID_KINDS };

/* A guest's ID and its number on the wire; or only the ID of a peer that sent a request. */
struct entry {
	struct list_head node;
	s64 ids[ID_KINDS];		/* -1 for those that it lacks */
	bool ending;
	unsigned long ends_at;
};

static bool has_ended(const struct entry *entry)
{
	return entry->ending && time_after(jiffies, entry->ends_at);
}

static void end_later(struct entry *entry)
{
	entry->ending = true;
	entry->ends_at = jiffies + GRACE;
}

static struct entry *find(struct fabric *fabric, enum id_kind kind, u32 id)
{
	struct entry *entry;

	list_for_each_entry(entry, &fabric->mappings, node)
		if (entry->ids[kind] == id && !has_ended(entry))
			return entry;
	return NULL;
}

static struct entry *find_or_add(struct fabric *fabric, enum id_kind kind, u32 id)
{
	struct entry *entry = find(fabric, kind, id);

	if (entry)
		return entry;
	entry = kzalloc(sizeof(*entry), GFP_ATOMIC);
	if (!entry)
		return NULL;
	memset(entry->ids, -1, sizeof(entry->ids));
	entry->ids[kind] = id;
	if (kind == GUEST_ID)
		entry->ids[WIRE_ID] = fabric->next_wire_id++;
	list_add(&entry->node, &fabric->mappings);
	return entry;
}

static __be32 *id_at(struct ib_mad *mad, unsigned int offset)
{
	return (__be32 *)&mad->data[offset];
}

static bool is_timeout_rej(const struct ib_mad *mad)
{
	return be16_to_cpu(mad->mad_hdr.attr_id) == REJ &&
	       be16_to_cpup((const __be16 *)&mad->data[REJ_REASON]) == IB_CM_REJ_TIMEOUT;
}

/* This and the next translate @mad, and return false if it goes no further. */
bool fabric_hypervisor_send(struct fabric *fabric, struct ib_mad *mad)
{
	u16 type = be16_to_cpu(mad->mad_hdr.attr_id);
	__be32 *id = id_at(mad, LOCAL_ID);
	struct entry *entry;
	unsigned long flags;

	if (type == SIDR_REP || (type == REJ && !is_timeout_rej(mad)))
		return true;

	spin_lock_irqsave(&fabric->lock, flags);
	if (type == REQ || type == REP || type == MRA || type == SIDR_REQ || type == REJ)
		entry = find_or_add(fabric, GUEST_ID, be32_to_cpu(*id));
	else
		entry = find(fabric, GUEST_ID, be32_to_cpu(*id));
	if (entry)
		*id = cpu_to_be32(entry->ids[WIRE_ID]);
	if (entry && type == DREQ)
		end_later(entry);
	spin_unlock_irqrestore(&fabric->lock, flags);
	return entry;
}

bool fabric_hypervisor_receive(struct fabric *fabric, struct ib_mad *mad)
{
	u16 type = be16_to_cpu(mad->mad_hdr.attr_id);
	__be32 *id = id_at(mad, type == SIDR_REP ? LOCAL_ID : REMOTE_ID);
	u32 peer_id = be32_to_cpup(id_at(mad, LOCAL_ID));
	bool request = type == REQ || type == SIDR_REQ;
	struct entry *entry;
	unsigned long flags;

	spin_lock_irqsave(&fabric->lock, flags);
	entry = request ? find_or_add(fabric, PEER_ID, peer_id) :
			  find(fabric, WIRE_ID, be32_to_cpu(*id));
	if (entry && !request)
		*id = cpu_to_be32(entry->ids[GUEST_ID]);
	if (entry && (request || type == DREQ || type == REJ))
		end_later(entry);
	if (!entry && is_timeout_rej(mad))
		entry = find(fabric, PEER_ID, peer_id);
	spin_unlock_irqrestore(&fabric->lock, flags);
	return entry || request;
}

s64 fabric_wire_id(struct fabric *fabric, u32 id)
{
	struct entry *entry;
	unsigned long flags;
	s64 wire_id;

	spin_lock_irqsave(&fabric->lock, flags);
	entry = find(fabric, GUEST_ID, id);
	wire_id = entry ? entry->ids[WIRE_ID] : -1;
	spin_unlock_irqrestore(&fabric->lock, flags);
	return wire_id;
}
EXPORT_SYMBOL_GPL(fabric_wire_id);

void fabric_hypervisor_stop(struct fabric *fabric)
{
	struct entry *entry, *next;

	list_for_each_entry_safe(entry, next, &fabric->mappings, node)
		kfree(entry);
}
