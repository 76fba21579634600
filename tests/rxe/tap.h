/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A tap on the veth pair that sees, loses, repeats and forges CM messages. */
#ifndef IBCM_TEST_TAP_H
#define IBCM_TEST_TAP_H

#include "../consumer/admin.h"

#define MAD_SIZE 256
#define MAD_BODY 24

/* Long enough for a message that should not come to show up, on most runs. */
#define QUIET_MS 100

struct packet {
	struct list_head node;
	/* Identical messages are one packet, counted here. */
	unsigned int copies;
	u32 destination_qpn;
	union ib_gid source, destination;
	union {
		struct ib_mad_hdr hdr;
		u8 mad[MAD_SIZE];
	};
	/* private: */
	struct sk_buff *skb;
};

/* For the length of the case. Earlier cases' connections pass unseen. */
void wire_tap(struct kunit *test, struct net_device *a, struct net_device *b);

/* While the wire is cut, packets are seen but do not arrive. */
void wire_cut(bool cut);

/* The next new packet. Aborts the case unless it is of this attribute. */
#define wire_expect(attr_id) __wire_expect(attr_id, HERE)
struct packet *__wire_expect(__be16 attr_id, const char *where);

/* Takes every packet so far as expected. */
void wire_skip(void);
/* The latest packet of this attribute, expected or not. */
struct packet *wire_last(__be16 attr_id);

/* No new packet is waiting, and neither one nor a copy comes for QUIET_MS. */
#define wire_expect_silence() __wire_expect_silence(HERE)
void __wire_expect_silence(const char *where);

/* For the packets of a hastened pair. */
#define wire_expect_repeating(packet) __wire_expect_repeating(packet, HERE)
void __wire_expect_repeating(struct packet *packet, const char *where);
#define wire_expect_stopped(packet) __wire_expect_stopped(packet, HERE)
void __wire_expect_stopped(struct packet *packet, const char *where);

/* These arrive unseen, even while the wire is cut. */
void wire_deliver(const struct packet *packet);
/* Other contents in the envelope of the IPv4 packet @like, maybe sent @back. */
void wire_forge(const struct packet *like, bool back, const void *mad, size_t size);

#endif /* IBCM_TEST_TAP_H */
