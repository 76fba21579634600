// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps packets, and frames them as a pcap file of InfiniBand or Ethernet. */
#include <linux/etherdevice.h>
#include <linux/fs.h>
#include <linux/udp.h>
#include <rdma/ib_pack.h>

#include "internal.h"

#define PCAP_MAGIC_NS		0xa1b23c4d
#define LINKTYPE_ETHERNET	1
#define LINKTYPE_ERF		197	/* tshark knows InfiniBand only inside this */
#define ERF_INFINIBAND		21
#define LNH_BTH			2
#define LNH_GRH			3
#define VCRC_BYTES		2
#define MAX_FRAME		400

struct pcap_header {
	u32 magic;
	u16 major, minor;
	u32 reserved[2];
	u32 snap_len;
	u32 link_type;
};

struct pcap_record {
	u32 seconds, nanoseconds;
	u32 saved_len, len;
	u8 frame[MAX_FRAME];
};

struct erf_header {
	__le32 fraction, seconds;
	u8 type, flags;
	__be16 record_len, losses, wire_len;
};

struct fabric_capture {
	unsigned int count, max;
	struct pcap_record records[];
};

static void put(struct pcap_record *record, const void *data, size_t len)
{
	memcpy(record->frame + record->len, data, len);
	record->len += len;
}

static void put_ib_headers(struct pcap_record *record, const struct fabric_packet *packet,
			   const union rdma_network_hdr *network, unsigned int payload)
{
	unsigned int grh_len = packet->grh ? IB_GRH_BYTES : 0;
	__be16 lrh[] = {
		htons(packet->sl << 4 | (packet->grh ? LNH_GRH : LNH_BTH)),
		htons(packet->dst.lid),
		htons((IB_LRH_BYTES + grh_len + payload) / 4),
		htons(packet->src.lid),
	};
	unsigned int len = sizeof(lrh) + grh_len + payload + VCRC_BYTES;
	struct erf_header erf = {
		.fraction = cpu_to_le32(div_u64((u64)record->nanoseconds << 32, NSEC_PER_SEC)),
		.seconds = cpu_to_le32(record->seconds),
		.type = ERF_INFINIBAND,
		.record_len = htons(sizeof(erf) + len),
		.wire_len = htons(len),
	};

	put(record, &erf, sizeof(erf));
	put(record, lrh, sizeof(lrh));
	put(record, network, grh_len);
}

static void put_roce_headers(struct pcap_record *record, const struct fabric_packet *packet,
			     const union rdma_network_hdr *network, unsigned int payload,
			     enum rdma_network_type type)
{
	struct ethhdr eth = { .h_proto = htons(packet->roce_v1 ? ETH_P_IBOE : ETH_P_IPV6) };
	struct udphdr udp = {
		.source = htons(rdma_flow_label_to_udp_sport(packet->flow_label)),
		.dest = htons(ROCE_V2_UDP_DPORT),
		.len = htons(sizeof(udp) + payload),
	};

	if (type == RDMA_NETWORK_IPV4)
		eth.h_proto = htons(ETH_P_IP);
	memcpy(eth.h_dest, packet->dst.mac, ETH_ALEN);
	memcpy(eth.h_source, packet->src.mac, ETH_ALEN);
	put(record, &eth, sizeof(eth));
	if (type == RDMA_NETWORK_IPV4)
		put(record, &network->roce4grh, sizeof(network->roce4grh));
	else
		put(record, &network->ibgrh, sizeof(network->ibgrh));
	if (!packet->roce_v1)
		put(record, &udp, sizeof(udp));
}

/* The CRCs are left as zeros. */
static void frame(const struct fabric *fabric, const struct fabric_packet *packet,
		  struct pcap_record *record)
{
	enum rdma_network_type type = fabric_network_type(fabric, packet);
	__be32 bth_deth[] = {
		htonl(IB_OPCODE_UD_SEND_ONLY << 24 | packet->pkey), htonl(packet->dst_qp), 0,
		htonl(IB_QP1_QKEY), htonl(packet->src_qp),
	};
	unsigned int payload = sizeof(bth_deth) + packet->len + FABRIC_ICRC_BYTES;
	union rdma_network_hdr network;

	record->seconds = div_u64_rem(ktime_get_ns(), NSEC_PER_SEC, &record->nanoseconds);
	fabric_network_header(fabric, packet, &network);
	if (type == RDMA_NETWORK_IB)
		put_ib_headers(record, packet, &network, payload);
	else
		put_roce_headers(record, packet, &network, payload, type);
	put(record, bth_deth, sizeof(bth_deth));
	put(record, &packet->mad, packet->len);
	record->len += FABRIC_ICRC_BYTES + (type == RDMA_NETWORK_IB ? VCRC_BYTES : 0);
	record->saved_len = record->len;
}

void fabric_capture_packet(struct fabric *fabric, const struct fabric_packet *packet)
{
	struct fabric_capture *capture;
	unsigned long flags;

	spin_lock_irqsave(&fabric->lock, flags);
	capture = fabric->capture;
	if (capture && capture->count++ < capture->max)
		frame(fabric, packet, &capture->records[capture->count - 1]);
	spin_unlock_irqrestore(&fabric->lock, flags);
}

static struct fabric_capture *swap_capture(struct fabric *fabric, struct fabric_capture *capture)
{
	spin_lock_irq(&fabric->lock);
	swap(fabric->capture, capture);
	spin_unlock_irq(&fabric->lock);
	return capture;
}

int fabric_capture_start(struct fabric *fabric, unsigned int max_packets)
{
	struct fabric_capture *capture;

	capture = kvzalloc(struct_size(capture, records, max_packets), GFP_KERNEL);
	if (!capture)
		return -ENOMEM;
	capture->max = max_packets;
	kvfree(swap_capture(fabric, capture));
	return 0;
}
EXPORT_SYMBOL_GPL(fabric_capture_start);

static int append(struct file *file, const void *data, size_t len)
{
	return kernel_write(file, data, len, &file->f_pos) == len ? 0 : -EIO;
}

static int write_pcap(const struct fabric_capture *capture, u32 link_type, const char *path)
{
	struct pcap_header header = { PCAP_MAGIC_NS, 2, 4, {}, MAX_FRAME, link_type };
	struct file *file = filp_open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	unsigned int i;
	int err;

	if (IS_ERR(file))
		return PTR_ERR(file);
	err = append(file, &header, sizeof(header));
	for (i = 0; i < capture->count && !err; i++)
		err = append(file, &capture->records[i],
			     offsetof(struct pcap_record, frame) + capture->records[i].len);
	return filp_close(file, NULL) ?: err;
}

int fabric_capture_save(struct fabric *fabric, const char *path)
{
	struct fabric_capture *capture = swap_capture(fabric, NULL);
	u32 link_type = fabric_is_roce(fabric) ? LINKTYPE_ETHERNET : LINKTYPE_ERF;
	int err;

	if (!capture)
		return -EINVAL;
	err = capture->count > capture->max ? -ENOSPC : write_pcap(capture, link_type, path);
	kvfree(capture);
	return err;
}
EXPORT_SYMBOL_GPL(fabric_capture_save);
