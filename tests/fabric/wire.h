/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Forges and reads CM messages, by bit positions. This shares nothing with the module's
 * encoder or with the kernel's field macros, so a mistake there cannot cancel out.
 */
#ifndef FABRIC_WIRE_H
#define FABRIC_WIRE_H

#include "fabric.h"

/* Attribute IDs. */
enum message {
	REQ = 0x10, MRA, REJ, REP, RTU, DREQ, DREP, SIDR_REQ, SIDR_REP, LAP, APR,
};

/* Values of ABOUT. */
enum { OF_REQ, OF_REP, OF_OTHER };

#define PATH_FIELDS(F, P)							\
	F(P##LOCAL_LID) F(P##REMOTE_LID) F(P##LOCAL_PREFIX) F(P##LOCAL_GUID)	\
	F(P##REMOTE_PREFIX) F(P##REMOTE_GUID) F(P##FLOW_LABEL) F(P##RATE)	\
	F(P##TRAFFIC_CLASS) F(P##HOP_LIMIT) F(P##SL) F(P##SUBNET_LOCAL) F(P##ACK_TIMEOUT)

/*
 * DATA and INFO take a length, and stand for that many bytes of some_data and
 * some_info. INFO_HIGH and INFO_LOW are the first 16 bytes of INFO as numbers.
 */
#define MESSAGE_FIELDS(F)							\
	F(BASE_VERSION) F(MGMT_CLASS) F(CLASS_VERSION) F(METHOD) F(MAD_STATUS)	\
	F(TID) F(ATTRIBUTE) F(ATTR_MOD) F(LOCAL_ID) F(REMOTE_ID) F(SERVICE_ID)	\
	F(CA_GUID) F(QKEY) F(QPN) F(EECN) F(PSN) F(RESPONDER_RESOURCES)		\
	F(INITIATOR_DEPTH) F(REMOTE_TIMEOUT) F(LOCAL_TIMEOUT) F(MAX_CM_RETRIES)	\
	F(TRANSPORT) F(EXTENDED_TRANSPORT) F(FLOW_CONTROL) F(RETRY_COUNT)	\
	F(RNR_RETRY) F(SRQ) F(PKEY) F(MTU) F(ACK_DELAY) F(FAILOVER) F(VENDOR)	\
	F(VENDOR_H) F(VENDOR_M) F(VENDOR_L) F(ABOUT) F(SERVICE_TIMEOUT)		\
	F(REASON) F(STATUS) F(INFO_LENGTH) F(INFO_HIGH) F(INFO_LOW) F(INFO)	\
	F(DATA) PATH_FIELDS(F, PRI_) PATH_FIELDS(F, ALT_)

#define FIELD_ENUM(name) name,
enum field {
	NO_FIELD,
	MESSAGE_FIELDS(FIELD_ENUM)
	/* Not in the MAD: the hosts at each end, the BTH's P_Key and the peer's CM QP. */
	PEER, PORT, WIRE_PKEY, PEER_QP,
};

struct setting {
	enum field field;
	u64 value;
};

/* The first element is there for the comma, which goes if there are no settings. */
#define SETTINGS(...) ((const struct setting[]) { {}, ##__VA_ARGS__, {} } + 1)

/* No byte of either is zero, and no two at the same or nearby offsets are equal. */
extern u8 some_data[256], some_info[256];

void wire_init(void);
const char *wire_message_name(enum message type);
unsigned int wire_data_size(enum message type);
enum message wire_type(const struct fabric_packet *packet);

void wire_start(struct fabric_packet *packet, enum message type);
u64 wire_get(const struct fabric_packet *packet, enum field field);
void wire_set(struct fabric_packet *packet, enum field field, u64 value);
/* Skips the settings that are not in the MAD. */
void wire_apply(struct fabric_packet *packet, const struct setting *settings);
#define wire_put(packet, ...) wire_apply(packet, SETTINGS(__VA_ARGS__))
/* @path as its source would write it. @first is PRI_LOCAL_LID or ALT_LOCAL_LID. */
void wire_put_path(struct fabric_packet *packet, enum field first, struct sa_path_rec *path,
		   u8 ack_timeout);

/* Where the private data starts. */
u8 *wire_data(struct fabric_packet *packet);

/* Every message starts with its sender's comm ID, and most go on with the receiver's. */
static inline __be32 *comm_ids(const struct fabric_packet *packet)
{
	return (__be32 *)packet->mad.data;
}

/* A message between two hosts, which is empty but for its header and its sender's comm ID. */
void forge(const struct fabric *fabric, unsigned int from, unsigned int to, enum message type,
	   u32 comm_id, struct fabric_packet *packet);
/* With rdma_cm's time-outs. @comm_id is the QPN as well. */
void forge_req(const struct fabric *fabric, unsigned int from, unsigned int to, __be64 service_id,
	       u32 comm_id, struct fabric_packet *packet);
/* The bare answer to @message, such as an RTU or a DREP. */
void forge_answer(const struct fabric_packet *message, enum message type,
		  struct fabric_packet *answer);

/* Describes every difference in @text, and returns whether there was one. */
bool wire_differ(const struct fabric_packet *got, const struct fabric_packet *expected,
		 char *text, size_t size);

#endif /* FABRIC_WIRE_H */
