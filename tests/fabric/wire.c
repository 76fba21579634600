// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/etherdevice.h>
#include <rdma/opa_addr.h>

#include "wire.h"

struct position {
	u16 bit, width;
};

/* From the start of the MAD, and from the end of its 24-byte header. Bit 0 is the highest. */
#define HEADER(byte, width)	{ (byte) * 8, width }
#define AT(byte, bit, width)	{ (24 + (byte)) * 8 + (bit), width }
#define DATA_AT(byte)								\
	[DATA] = AT(byte, 0, (232 - (byte)) * 8)
#define INFO_AT(byte)								\
	[INFO] = AT(byte, 0, 72 * 8), [INFO_HIGH] = AT(byte, 0, 64),		\
	[INFO_LOW] = AT((byte) + 8, 0, 64)
#define BOTH_IDS								\
	[LOCAL_ID] = AT(0, 0, 32), [REMOTE_ID] = AT(4, 0, 32)

#define ENDS_AT(P, byte)							\
	[P##LOCAL_LID] = AT(byte, 0, 16), [P##REMOTE_LID] = AT((byte) + 2, 0, 16), \
	[P##LOCAL_PREFIX] = AT((byte) + 4, 0, 64), [P##LOCAL_GUID] = AT((byte) + 12, 0, 64), \
	[P##REMOTE_PREFIX] = AT((byte) + 20, 0, 64), [P##REMOTE_GUID] = AT((byte) + 28, 0, 64), \
	[P##FLOW_LABEL] = AT((byte) + 36, 0, 20), [P##SL] = AT((byte) + 42, 0, 4), \
	[P##SUBNET_LOCAL] = AT((byte) + 42, 4, 1), [P##ACK_TIMEOUT] = AT((byte) + 43, 0, 5)
#define REQ_PATH_AT(P, byte)							\
	ENDS_AT(P, byte), [P##RATE] = AT((byte) + 39, 2, 6),			\
	[P##TRAFFIC_CLASS] = AT((byte) + 40, 0, 8), [P##HOP_LIMIT] = AT((byte) + 41, 0, 8)

static const struct position header[] = {
	[BASE_VERSION] = HEADER(0, 8), [MGMT_CLASS] = HEADER(1, 8), [CLASS_VERSION] = HEADER(2, 8),
	[METHOD] = HEADER(3, 8), [MAD_STATUS] = HEADER(4, 16), [TID] = HEADER(8, 64),
	[ATTRIBUTE] = HEADER(16, 16), [ATTR_MOD] = HEADER(20, 32),
};

static const struct {
	const char *name;
	struct position fields[PEER];
} layouts[] = {
	[REQ] = { "REQ", {
		[LOCAL_ID] = AT(0, 0, 32), [VENDOR] = AT(5, 0, 24), [SERVICE_ID] = AT(8, 0, 64),
		[CA_GUID] = AT(16, 0, 64), [QKEY] = AT(28, 0, 32), [QPN] = AT(32, 0, 24),
		[RESPONDER_RESOURCES] = AT(35, 0, 8), [EECN] = AT(36, 0, 24),
		[INITIATOR_DEPTH] = AT(39, 0, 8), [REMOTE_TIMEOUT] = AT(43, 0, 5),
		[TRANSPORT] = AT(43, 5, 2), [FLOW_CONTROL] = AT(43, 7, 1), [PSN] = AT(44, 0, 24),
		[LOCAL_TIMEOUT] = AT(47, 0, 5), [RETRY_COUNT] = AT(47, 5, 3),
		[PKEY] = AT(48, 0, 16), [MTU] = AT(50, 0, 4), [RNR_RETRY] = AT(50, 5, 3),
		[MAX_CM_RETRIES] = AT(51, 0, 4), [SRQ] = AT(51, 4, 1),
		[EXTENDED_TRANSPORT] = AT(51, 5, 3), REQ_PATH_AT(PRI_, 52), REQ_PATH_AT(ALT_, 96),
		DATA_AT(140),
	} },
	[MRA] = { "MRA", {
		BOTH_IDS, [ABOUT] = AT(8, 0, 2), [SERVICE_TIMEOUT] = AT(9, 0, 5), DATA_AT(10),
	} },
	[REJ] = { "REJ", {
		BOTH_IDS, [ABOUT] = AT(8, 0, 2), [INFO_LENGTH] = AT(9, 0, 7),
		[REASON] = AT(10, 0, 16), INFO_AT(12), DATA_AT(84),
	} },
	[REP] = { "REP", {
		BOTH_IDS, [QKEY] = AT(8, 0, 32), [QPN] = AT(12, 0, 24), [VENDOR_H] = AT(15, 0, 8),
		[EECN] = AT(16, 0, 24), [VENDOR_M] = AT(19, 0, 8), [PSN] = AT(20, 0, 24),
		[VENDOR_L] = AT(23, 0, 8), [RESPONDER_RESOURCES] = AT(24, 0, 8),
		[INITIATOR_DEPTH] = AT(25, 0, 8), [ACK_DELAY] = AT(26, 0, 5),
		[FAILOVER] = AT(26, 5, 2), [FLOW_CONTROL] = AT(26, 7, 1),
		[RNR_RETRY] = AT(27, 0, 3), [SRQ] = AT(27, 3, 1), [CA_GUID] = AT(28, 0, 64),
		DATA_AT(36),
	} },
	[RTU] = { "RTU", { BOTH_IDS, DATA_AT(8) } },
	[DREQ] = { "DREQ", { BOTH_IDS, [QPN] = AT(8, 0, 24), DATA_AT(12) } },
	[DREP] = { "DREP", { BOTH_IDS, DATA_AT(8) } },
	[SIDR_REQ] = { "SIDR_REQ", {
		[LOCAL_ID] = AT(0, 0, 32), [PKEY] = AT(4, 0, 16), [SERVICE_ID] = AT(8, 0, 64),
		DATA_AT(16),
	} },
	[SIDR_REP] = { "SIDR_REP", {
		[REMOTE_ID] = AT(0, 0, 32), [STATUS] = AT(4, 0, 8), [INFO_LENGTH] = AT(5, 0, 8),
		[VENDOR_H] = AT(6, 0, 16), [QPN] = AT(8, 0, 24), [VENDOR_L] = AT(11, 0, 8),
		[SERVICE_ID] = AT(12, 0, 64), [QKEY] = AT(20, 0, 32), INFO_AT(24), DATA_AT(96),
	} },
	[LAP] = { "LAP", {
		BOTH_IDS, [QPN] = AT(12, 0, 24), [REMOTE_TIMEOUT] = AT(15, 0, 5), ENDS_AT(ALT_, 20),
		[ALT_TRAFFIC_CLASS] = AT(59, 0, 8), [ALT_HOP_LIMIT] = AT(60, 0, 8),
		[ALT_RATE] = AT(61, 2, 6), DATA_AT(64),
	} },
	[APR] = { "APR", {
		BOTH_IDS, [INFO_LENGTH] = AT(8, 0, 8), [STATUS] = AT(9, 0, 8), INFO_AT(12),
		DATA_AT(84),
	} },
};

#define FIELD_NAME(name) #name,
static const char *const field_names[] = { "", MESSAGE_FIELDS(FIELD_NAME) };

u8 some_data[256];
EXPORT_SYMBOL_GPL(some_data);
u8 some_info[256];
EXPORT_SYMBOL_GPL(some_info);

void wire_init(void)
{
	unsigned int i;

	for (i = 0; i < sizeof(some_data); i++) {
		some_data[i] = 1 + i % 127;
		some_info[i] = 255 - i % 127;
	}
}
EXPORT_SYMBOL_GPL(wire_init);

enum message wire_type(const struct fabric_packet *packet)
{
	return be16_to_cpu(packet->mad.mad_hdr.attr_id);
}
EXPORT_SYMBOL_GPL(wire_type);

const char *wire_message_name(enum message type)
{
	return type >= REQ && type <= APR ? layouts[type].name : "an unknown message";
}
EXPORT_SYMBOL_GPL(wire_message_name);

unsigned int wire_data_size(enum message type)
{
	return layouts[type].fields[DATA].width / 8;
}
EXPORT_SYMBOL_GPL(wire_data_size);

static struct position locate(const struct fabric_packet *packet, enum field field)
{
	return field < ARRAY_SIZE(header) ? header[field] :
					    layouts[wire_type(packet)].fields[field];
}

u64 wire_get(const struct fabric_packet *packet, enum field field)
{
	struct position at = locate(packet, field);
	const u8 *bytes = (const u8 *)&packet->mad;
	unsigned int bit;
	u64 value = 0;

	for (bit = at.bit; bit < at.bit + at.width; bit++)
		value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
	return value;
}
EXPORT_SYMBOL_GPL(wire_get);

void wire_set(struct fabric_packet *packet, enum field field, u64 value)
{
	struct position at = locate(packet, field);
	u8 *bytes = (u8 *)&packet->mad;
	unsigned int end, count;

	if (WARN(!at.width, "no %s in this message", field_names[field]))
		return;
	if (field == DATA || field == INFO) {
		memcpy_and_pad(bytes + at.bit / 8, at.width / 8,
			       field == DATA ? some_data : some_info, value, 0);
		return;
	}
	for (end = at.bit + at.width; end > at.bit; end -= count, value >>= count) {
		unsigned int shift = -end % 8;
		u8 *byte = &bytes[(end - 1) / 8], mask;

		count = min(8 - shift, end - at.bit);
		mask = (BIT(count) - 1) << shift;
		*byte = (*byte & ~mask) | (value << shift & mask);
	}
	WARN(value, "the value does not fit in %s", field_names[field]);
}
EXPORT_SYMBOL_GPL(wire_set);

void wire_apply(struct fabric_packet *packet, const struct setting *settings)
{
	for (; settings->field; settings++)
		if (settings->field < PEER)
			wire_set(packet, settings->field, settings->value);
}
EXPORT_SYMBOL_GPL(wire_apply);

void wire_start(struct fabric_packet *packet, enum message type)
{
	wire_put(packet, { BASE_VERSION, 1 }, { MGMT_CLASS, 7 }, { CLASS_VERSION, 2 },
		 { METHOD, 3 }, { ATTRIBUTE, type });
}
EXPORT_SYMBOL_GPL(wire_start);

void wire_put_path(struct fabric_packet *packet, enum field first, struct sa_path_rec *path,
		   u8 ack_timeout)
{
	u32 slid = be32_to_cpu(sa_path_get_slid(path)), dlid = be32_to_cpu(sa_path_get_dlid(path));
	bool opa = sa_path_is_opa(path), local = path->hop_limit <= 1;
	bool permissive = !local && wire_type(packet) == REQ;
	/* In the order of PATH_FIELDS. */
	u64 values[] = {
		permissive ? 0xffff : opa ? 0 : slid,
		permissive ? 0xffff : opa ? 0 : dlid,
		be64_to_cpu(path->sgid.global.subnet_prefix),
		be64_to_cpu(opa ? OPA_MAKE_ID(slid) : path->sgid.global.interface_id),
		be64_to_cpu(path->dgid.global.subnet_prefix),
		be64_to_cpu(opa ? OPA_MAKE_ID(dlid) : path->dgid.global.interface_id),
		be32_to_cpu(path->flow_label), path->rate, path->traffic_class, path->hop_limit,
		path->sl, local, ack_timeout,
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(values); i++)
		wire_set(packet, first + i, values[i]);
}
EXPORT_SYMBOL_GPL(wire_put_path);

u8 *wire_data(struct fabric_packet *packet)
{
	return (u8 *)&packet->mad + locate(packet, DATA).bit / 8;
}
EXPORT_SYMBOL_GPL(wire_data);

void forge(const struct fabric *fabric, unsigned int from, unsigned int to, enum message type,
	   u32 comm_id, struct fabric_packet *packet)
{
	fabric_packet_init(fabric, from, to, packet);
	wire_start(packet, type);
	wire_set(packet, TID, comm_id);
	comm_ids(packet)[0] = cpu_to_be32(comm_id);
}
EXPORT_SYMBOL_GPL(forge);

void forge_req(const struct fabric *fabric, unsigned int from, unsigned int to, __be64 service_id,
	       u32 comm_id, struct fabric_packet *packet)
{
	struct fabric_addr local = fabric_host_addr(fabric, from);
	struct fabric_addr remote = fabric_host_addr(fabric, to);

	forge(fabric, from, to, REQ, comm_id, packet);
	wire_put(packet, { SERVICE_ID, be64_to_cpu(service_id) }, { QPN, comm_id & 0xffffff },
		 { CA_GUID, be64_to_cpu(fabric_host_guid(fabric, from)) },
		 { REMOTE_TIMEOUT, 20 }, { LOCAL_TIMEOUT, 20 }, { MAX_CM_RETRIES, 15 },
		 { PKEY, FABRIC_PKEY_DEFAULT }, { MTU, IB_MTU_1024 },
		 { PRI_LOCAL_LID, (u16)local.lid }, { PRI_REMOTE_LID, (u16)remote.lid },
		 { PRI_LOCAL_PREFIX, be64_to_cpu(local.gid.global.subnet_prefix) },
		 { PRI_LOCAL_GUID, be64_to_cpu(local.gid.global.interface_id) },
		 { PRI_REMOTE_PREFIX, be64_to_cpu(remote.gid.global.subnet_prefix) },
		 { PRI_REMOTE_GUID, be64_to_cpu(remote.gid.global.interface_id) },
		 { PRI_HOP_LIMIT, packet->hop_limit }, { PRI_SUBNET_LOCAL, packet->hop_limit <= 1 },
		 { PRI_ACK_TIMEOUT, 17 });
}
EXPORT_SYMBOL_GPL(forge_req);

void forge_answer(const struct fabric_packet *message, enum message type,
		  struct fabric_packet *answer)
{
	*answer = *message;
	swap(answer->src, answer->dst);
	wire_set(answer, ATTRIBUTE, type);
	memset(answer->mad.data, 0, sizeof(answer->mad.data));
	comm_ids(answer)[0] = comm_ids(message)[1];
	comm_ids(answer)[1] = comm_ids(message)[0];
}
EXPORT_SYMBOL_GPL(forge_answer);

static int describe_envelope(const struct fabric_packet *p, char *text, size_t size)
{
	return scnprintf(text, size, "%x %pM %pI6c > %x %pM %pI6c grh %d v1 %d QP %u P_Key %x SL %u VLAN %d len %u",
			 p->src.lid, p->src.mac, &p->src.gid, p->dst.lid, p->dst.mac, &p->dst.gid,
			 p->grh, p->roce_v1, p->dst_qp, p->pkey, p->sl, p->tagged ? p->vlan : -1,
			 p->len);
}

static bool same_addr(const struct fabric_addr *a, const struct fabric_addr *b)
{
	return a->lid == b->lid && ether_addr_equal(a->mac, b->mac) &&
	       !memcmp(&a->gid, &b->gid, sizeof(a->gid));
}

/* Not the GRH's flow label, traffic class and hop limit, which have scenarios of their own. */
static bool same_envelope(const struct fabric_packet *a, const struct fabric_packet *b)
{
	return same_addr(&a->src, &b->src) && same_addr(&a->dst, &b->dst) && a->grh == b->grh &&
	       a->roce_v1 == b->roce_v1 && a->dst_qp == b->dst_qp && a->pkey == b->pkey &&
	       a->sl == b->sl && a->tagged == b->tagged && a->vlan == b->vlan && a->len == b->len;
}

bool wire_differ(const struct fabric_packet *got, const struct fabric_packet *expected,
		 char *text, size_t size)
{
	const u8 *got_bytes = (const u8 *)&got->mad, *expected_bytes = (const u8 *)&expected->mad;
	enum field field;
	size_t len = 0;
	int byte;

	if (!same_envelope(got, expected)) {
		len += scnprintf(text, size, " went ");
		len += describe_envelope(got, text + len, size - len);
		len += scnprintf(text + len, size - len, ", not ");
		len += describe_envelope(expected, text + len, size - len);
	}
	if (!memcmp(got_bytes, expected_bytes, sizeof(got->mad)))
		return len;

	for (byte = 0; got_bytes[byte] == expected_bytes[byte]; byte++)
		;
	len += scnprintf(text + len, size - len, " differs from byte %d:", byte);
	for (field = BASE_VERSION; field < PEER; field++)
		if (locate(got, field).width <= 64 &&
		    wire_get(got, field) != wire_get(expected, field))
			len += scnprintf(text + len, size - len, " %s is %#llx, not %#llx;",
					 field_names[field], wire_get(got, field),
					 wire_get(expected, field));
	return true;
}
EXPORT_SYMBOL_GPL(wire_differ);
