// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/crc32.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/rtnetlink.h>
#include <linux/udp.h>
#include <linux/unaligned.h>
#include <net/ip.h>
#include <rdma/ib_pack.h>

#include "../consumer/pair.h"
#include "tap.h"

#define ENVELOPE (sizeof(struct udphdr) + IB_BTH_BYTES + IB_DETH_BYTES)
#define INJECTED_MARK 0xc3

static DEFINE_SPINLOCK(wire_lock);
static DECLARE_WAIT_QUEUE_HEAD(wire_changed);
static LIST_HEAD(new_packets);
static LIST_HEAD(old_packets);
static struct kunit *wire_test;
static struct net_device *ends[2];
static unsigned int total_copies;
static bool is_cut;

/* Comm IDs in order of first sight; those before @first_own are not the case's. */
static __be32 comm_ids[8192];
static unsigned int comm_id_count, first_own;

static bool comm_id_is_old(__be32 id)
{
	unsigned int i;

	if (!id)
		return false;
	for (i = comm_id_count; i--; )
		if (comm_ids[i] == id)
			return i < first_own;
	if (!WARN_ON_ONCE(comm_id_count == ARRAY_SIZE(comm_ids)))
		comm_ids[comm_id_count++] = id;
	return false;
}

static bool of_earlier_case(const struct packet *packet)
{
	const __be32 *ids = (const __be32 *)(packet->mad + MAD_BODY);
	__be16 attr_id = packet->hdr.attr_id;
	bool old = comm_id_is_old(ids[0]);

	if (attr_id == CM_REQ_ATTR_ID || attr_id == CM_SIDR_REQ_ATTR_ID ||
	    attr_id == CM_SIDR_REP_ATTR_ID)
		return old;
	return comm_id_is_old(ids[1]) || old;
}

static struct packet *find_copy(struct list_head *list, const struct packet *packet)
{
	struct packet *other;

	list_for_each_entry(other, list, node)
		if (!memcmp(other->mad, packet->mad, MAD_SIZE))
			return other;
	return NULL;
}

/* Fills in @packet, if @skb is a RoCE v2 packet with a whole MAD. */
static bool parse(struct sk_buff *skb, struct packet *packet)
{
	size_t udp = skb->len - IB_ICRC_BYTES - MAD_SIZE - ENVELOPE;

	if (skb->protocol == htons(ETH_P_IP) && udp == sizeof(struct iphdr)) {
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, (struct in6_addr *)&packet->source);
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, (struct in6_addr *)&packet->destination);
	} else if (skb->protocol == htons(ETH_P_IPV6) && udp == sizeof(struct ipv6hdr)) {
		memcpy(&packet->source, &ipv6_hdr(skb)->saddr, sizeof(packet->source));
		memcpy(&packet->destination, &ipv6_hdr(skb)->daddr, sizeof(packet->destination));
	} else {
		return false;
	}
	packet->destination_qpn = get_unaligned_be24(skb->data + udp + sizeof(struct udphdr) + 5);
	memcpy(packet->mad, skb->data + udp + ENVELOPE, MAD_SIZE);
	return get_unaligned_be16(skb->data + udp + 2) == ROCE_V2_UDP_DPORT;
}

static void note_packet(struct packet *seen, struct sk_buff *skb)
{
	struct packet *packet = find_copy(&new_packets, seen) ?: find_copy(&old_packets, seen);

	if (packet) {
		packet->copies++;
	} else {
		seen->skb = skb_copy(skb, GFP_ATOMIC);
		packet = kmemdup(seen, sizeof(*seen), GFP_ATOMIC);
		list_add_tail(&packet->node, &new_packets);
	}
	total_copies++;
	wake_up(&wire_changed);
}

static rx_handler_result_t wire_receive(struct sk_buff **pskb)
{
	struct packet seen = { .copies = 1 };
	struct sk_buff *skb = *pskb;
	bool lose = false;

	/* The alternate addresses' MACs belong to no interface. */
	if (skb->pkt_type == PACKET_OTHERHOST)
		skb->pkt_type = PACKET_HOST;
	if (skb->mark == INJECTED_MARK || !parse(skb, &seen))
		return RX_HANDLER_PASS;

	spin_lock_bh(&wire_lock);
	if (!of_earlier_case(&seen)) {
		lose = READ_ONCE(is_cut);
		note_packet(&seen, skb);
	}
	spin_unlock_bh(&wire_lock);
	if (!lose)
		return RX_HANDLER_PASS;
	consume_skb(skb);
	return RX_HANDLER_CONSUMED;
}

static void wire_untap(void *unused)
{
	struct packet *packet, *next;

	rtnl_lock();
	netdev_rx_handler_unregister(ends[0]);
	netdev_rx_handler_unregister(ends[1]);
	rtnl_unlock();

	wire_skip();
	list_for_each_entry_safe(packet, next, &old_packets, node) {
		list_del(&packet->node);
		consume_skb(packet->skb);
		kfree(packet);
	}
}

void wire_tap(struct kunit *test, struct net_device *a, struct net_device *b)
{
	int ret;

	ends[0] = a;
	ends[1] = b;
	wire_test = test;
	first_own = comm_id_count;
	is_cut = false;

	KUNIT_ASSERT_EQ(test, kunit_add_action(test, wire_untap, NULL), 0);
	rtnl_lock();
	ret = netdev_rx_handler_register(a, wire_receive, NULL) ?:
	      netdev_rx_handler_register(b, wire_receive, NULL);
	rtnl_unlock();
	KUNIT_ASSERT_EQ(test, ret, 0);
}

void wire_cut(bool cut)
{
	WRITE_ONCE(is_cut, cut);
}

static struct packet *next_packet(unsigned int ms)
{
	struct packet *packet;

	wait_event_timeout(wire_changed, !list_empty(&new_packets), msecs_to_jiffies(ms));

	spin_lock_bh(&wire_lock);
	packet = list_first_entry_or_null(&new_packets, struct packet, node);
	if (packet)
		list_move_tail(&packet->node, &old_packets);
	spin_unlock_bh(&wire_lock);
	return packet;
}

static unsigned int attribute_of(const struct packet *packet)
{
	return packet ? be16_to_cpu(packet->hdr.attr_id) : 0;
}

struct packet *__wire_expect(__be16 attr_id, const char *where)
{
	struct packet *packet = next_packet(PATIENCE_MS);

	KUNIT_ASSERT_EQ_MSG(wire_test, attribute_of(packet), be16_to_cpu(attr_id), "%s", where);
	return packet;
}

void wire_skip(void)
{
	spin_lock_bh(&wire_lock);
	list_splice_tail_init(&new_packets, &old_packets);
	spin_unlock_bh(&wire_lock);
}

static struct packet *find_last(struct list_head *list, __be16 attr_id)
{
	struct packet *packet, *last = NULL;

	spin_lock_bh(&wire_lock);
	list_for_each_entry(packet, list, node)
		if (packet->hdr.attr_id == attr_id)
			last = packet;
	spin_unlock_bh(&wire_lock);
	return last;
}

struct packet *wire_last(__be16 attr_id)
{
	struct packet *packet = find_last(&new_packets, attr_id) ?:
				find_last(&old_packets, attr_id);

	KUNIT_ASSERT_NOT_NULL_MSG(wire_test, packet, "no attribute %#x", be16_to_cpu(attr_id));
	return packet;
}

void __wire_expect_silence(const char *where)
{
	unsigned int before = READ_ONCE(total_copies);

	KUNIT_ASSERT_EQ_MSG(wire_test, attribute_of(next_packet(QUIET_MS)), 0, "%s", where);
	KUNIT_ASSERT_EQ_MSG(wire_test, READ_ONCE(total_copies), before, "%s", where);
}

void __wire_expect_repeating(struct packet *packet, const char *where)
{
	/* One copy may have been on its way already. */
	unsigned int enough = READ_ONCE(packet->copies) + 2;

	wait_event_timeout(wire_changed, packet->copies >= enough, msecs_to_jiffies(PATIENCE_MS));
	KUNIT_ASSERT_GE_MSG(wire_test, packet->copies, enough, "%s", where);
}

void __wire_expect_stopped(struct packet *packet, const char *where)
{
	unsigned int at_most = READ_ONCE(packet->copies) + 1;

	/* An MRA makes the interval half as long again. */
	msleep(4 * HASTY_INTERVAL_MS);
	KUNIT_ASSERT_LE_MSG(wire_test, packet->copies, at_most, "%s", where);
}

static struct sk_buff *copy_skb(const struct packet *packet)
{
	struct sk_buff *skb = skb_copy(packet->skb, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(wire_test, skb);
	skb->mark = INJECTED_MARK;
	return skb;
}

void wire_deliver(const struct packet *packet)
{
	netif_rx(copy_skb(packet));
}

/* The invariant CRC covers the packet with what routers may change set to ones. */
static u32 invariant_crc(const u8 *ip, size_t size)
{
	struct {
		u8 lrh[IB_LRH_BYTES];
		struct iphdr ip;
		struct udphdr udp;
		u8 bth[IB_BTH_BYTES];
	} masked;
	size_t headers = sizeof(masked) - IB_LRH_BYTES;

	memset(masked.lrh, 0xff, IB_LRH_BYTES);
	memcpy((void *)&masked + IB_LRH_BYTES, ip, headers);
	masked.ip.tos = 0xff;
	masked.ip.ttl = 0xff;
	masked.ip.check = CSUM_MANGLED_0;
	masked.udp.check = CSUM_MANGLED_0;
	masked.bth[4] = 0xff;
	return ~crc32_le(crc32_le(~0, (u8 *)&masked, sizeof(masked)), ip + headers, size - headers);
}

void wire_forge(const struct packet *like, bool back, const void *mad, size_t size)
{
	size_t covered = sizeof(struct iphdr) + ENVELOPE + size;
	struct sk_buff *skb = copy_skb(like);
	struct iphdr *ip = ip_hdr(skb);
	struct udphdr *udp = (struct udphdr *)(ip + 1);

	if (back) {
		swap(ip->saddr, ip->daddr);
		skb->dev = ends[skb->dev == ends[0]];
	}
	skb_trim(skb, covered + IB_ICRC_BYTES);
	memcpy(skb->data + covered - size, mad, size);
	ip->tot_len = htons(skb->len);
	ip_send_check(ip);
	udp->len = htons(skb->len - sizeof(*ip));
	put_unaligned_le32(invariant_crc(skb->data, covered), skb->data + covered);
	netif_rx(skb);
}
