/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A software fabric for tests: two-port ib_devices beneath the kernel's real
 * MAD layer. They have only the GSI queue pair, unless the fabric is managed.
 *
 * Every address derives from a host number. The devices' ports are the hosts
 * below FABRIC_ROUTER, and one raw endpoint plays all the others: it gets
 * their packets through a callback and speaks for them with fabric_inject().
 * Packets are switched on the destination LID or MAC alone, as hardware does.
 *
 * A managed fabric is an InfiniBand subnet of its devices and one switch. A real
 * subnet manager gives out its LIDs and P_Keys, and it carries RC and UD traffic.
 * Faults, the filter and the capture still apply to the packets of QP 1 alone.
 */
#ifndef FABRIC_H
#define FABRIC_H

#include <linux/if_ether.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_sa.h>

#define FABRIC_PORTS		2
#define FABRIC_MAX_DEVICES	8
#define FABRIC_MANAGED_DEVICES	2

#define FABRIC_ROUTER		31
#define FABRIC_FIRST_REMOTE	32
/* Hosts from here to 0xfffe have their own GID and the router's LID and MAC. */
#define FABRIC_FIRST_ROUTED	0x8000

/*
 * Every port has these, but that a real RoCE driver has only the first. Port 1
 * lists them in this order; port 2 swaps the last two.
 */
#define FABRIC_PKEY_DEFAULT	0xffff
#define FABRIC_PKEY_FULL	0x8001
#define FABRIC_PKEY_LIMITED	0x0002

/* An IB port has a second GID: its first, with this set in the interface ID. */
#define FABRIC_SECOND_GID	BIT_ULL(32)

enum fabric_link {
	FABRIC_IB,
	FABRIC_OPA,		/* always with FABRIC_HFI1; every LID is above 16 bits */
	FABRIC_ROCE_IPV4,
	FABRIC_ROCE_IPV6,
};

/* The driver that a fabric's devices imitate. See Documentation/drivers.md. */
enum fabric_driver {
	FABRIC_PLAIN,		/* none: it reports everything, and has no limits */
	FABRIC_MLX5_IB,
	FABRIC_MLX5_IB_OLD,	/* with firmware that lacks set_deth_sqpn */
	FABRIC_MLX5_ROCE,
	FABRIC_MLX4_ROCE,
	FABRIC_MLX4_VF,		/* on InfiniBand */
	FABRIC_HFI1,
	FABRIC_IRDMA,
	FABRIC_BNXT_RE,
	FABRIC_ERDMA,
	FABRIC_QEDR,
	FABRIC_HNS,
	FABRIC_OCRDMA,		/* an adapter that has only RoCE v1 */
};

struct fabric;

struct fabric_addr {
	union ib_gid gid;
	u32 lid;		/* 0 on RoCE */
	u8 mac[ETH_ALEN];	/* zeros except on RoCE */
};

struct fabric_packet {
	struct fabric_addr src, dst;
	bool grh;		/* without it, the GIDs and the next four are 0 */
	bool roce_v1;
	u8 traffic_class;
	u8 hop_limit;
	u32 flow_label;
	u32 src_qp, dst_qp;	/* a port takes only packets for QP 1 */
	u16 pkey;		/* a port drops a partition that it is not in */
	u16 len;		/* of the MAD; less than its size truncates it */
	bool header_uncounted;	/* the completion's length omits the GRH, as qedr's does */
	u8 sl;
	bool tagged;		/* with @vlan, which may be 0; FABRIC_PLAIN knows no tags */
	u16 vlan;
	struct ib_mad mad;
};

/* What happens to one packet. All zeros is a prompt and faultless delivery. */
struct fabric_fate {
	bool lose;
	unsigned int duplicates;
	unsigned int delay_us;		/* later packets overtake this one */
	/* These three apply only to packets that a port sends. */
	int post_error;			/* the post fails and nothing is sent */
	enum ib_wc_status status;	/* an error also loses the packet */
	bool withhold;			/* until fabric_release_completions() */
};

/*
 * Both callbacks run in the sender's context, which for a port is under a
 * spinlock with interrupts off, and possibly on several CPUs at once. No
 * fabric lock is held, so they may call fabric_inject().
 */
struct fabric_config {
	enum fabric_link link;
	bool grh;		/* fabric_path() and fabric_packet_init() use one on IB */
	u8 lmc;			/* host << lmc must stay below 0xc000 */
	unsigned int ring_size;	/* 0, or fewer receive buffers than the MAD layer posts */
	/* RoCE: hosts up to this one have permanent neighbours. The rest never resolve. */
	unsigned int last_neighbour;
	enum fabric_driver driver;
	bool managed;		/* only with FABRIC_IB */
	bool punctual;		/* delayed packets arrive when due, however busy the CPU is */

	/* The raw endpoint: gets every packet that is not for a port. Optional. */
	void (*receive)(void *context, const struct fabric_packet *packet);
	/* Sees every packet, after the random faults, and may change its fate. Optional. */
	void (*filter)(void *context, const struct fabric_packet *packet,
		       struct fabric_fate *fate);
	void *context;
};

struct fabric_device_config {
	u8 ack_delay;
	u64 cap_flags;
	u8 ports_without_cm;	/* BIT(port number) */
	int max_ah;		/* 0, or instead of the limit of a driver that has one */
};

/* Rates are per million packets, sent or injected. */
struct fabric_faults {
	u64 seed;
	unsigned int loss_ppm;
	unsigned int duplicate_ppm;
	unsigned int delay_us;		/* of every packet */
	unsigned int reorder_ppm;	/* these wait up to reorder_us more */
	unsigned int reorder_us;
	unsigned int post_error_ppm;
	unsigned int completion_error_ppm;
	unsigned int ah_error_ppm;
	bool withhold;			/* every send completion */
	/* Fail only the nth from now, counting from 1. */
	unsigned int fail_post, fail_completion, fail_ah;
	/* Creating an address handle sleeps this long, or spins if it may not sleep. */
	unsigned int ah_delay_us;
	/* FABRIC_MLX5_IB: BIT(P_Key index) for those whose sends complete and go nowhere. */
	unsigned int pkeys_without_qp;
};

enum fabric_counter {
	FABRIC_SENT,		/* successful posts */
	FABRIC_RECEIVED,	/* packets put in a receive buffer */
	FABRIC_LOST,		/* by fate */
	FABRIC_OVERRUNS,	/* packets that found the receive ring empty */
	FABRIC_REFUSED,		/* wrong QP or partition, a removed port, or by the driver */
	FABRIC_POST_ERRORS,
	FABRIC_COMPLETION_ERRORS,
	FABRIC_WITHHELD,	/* completions being withheld now */
	FABRIC_STALE_SOURCE,	/* posts from a RoCE GID that had been deleted */
	FABRIC_AH_MADE,
	FABRIC_AH_LIVE,
	FABRIC_AH_ERRORS,
	FABRIC_AH_ATOMIC,	/* handles made or destroyed in atomic context */
	FABRIC_RC_LIVE,		/* RC queue pairs that exist now */
	FABRIC_COUNTERS
};

/* Set-up. These sleep, and one thread at a time may use them on a fabric. */
struct fabric *fabric_create(const struct fabric_config *config);
/* Removes the remaining devices, and warns if an address handle is left. */
void fabric_destroy(struct fabric *fabric);
/* @config may be NULL. Every client, the CM among them, has the device on return. */
struct ib_device *fabric_add_device(struct fabric *fabric,
				    const struct fabric_device_config *config);
/* Hot removal. Releases the device's withheld completions, as a driver must. */
void fabric_remove_device(struct ib_device *device);

/* Managed only. A new device has no cables. The subnet manager sees a change when it sweeps. */
void fabric_set_cable(struct ib_device *device, u32 port, bool plugged);

/* Not RoCE. Makes GID 0 read as @gid, or as usual if NULL, and waits for the core's cache. */
void fabric_set_gid(struct ib_device *device, u32 port, const union ib_gid *gid);

/* RoCE only. They sleep, and return once the GID table has followed. */
int fabric_add_ip(struct ib_device *device, u32 port, unsigned int host);
int fabric_delete_ip(struct ib_device *device, u32 port, unsigned int host);
void fabric_delete_netdev(struct ib_device *device, u32 port);
/* Makes @host resolve to @mac from this port, or never resolve if that is NULL. */
int fabric_set_neighbour(struct ib_device *device, u32 port, unsigned int host, const u8 *mac);

/* Addresses. Any context. */
unsigned int fabric_port_host(struct ib_device *device, u32 port);
struct fabric_addr fabric_host_addr(const struct fabric *fabric, unsigned int host);
__be64 fabric_host_guid(const struct fabric *fabric, unsigned int host);
/* The host that has this LID or MAC or, behind the router, this GID. 0 if none. */
unsigned int fabric_addr_host(const struct fabric *fabric, const struct fabric_addr *addr);
/* A resolved path in the default partition, with MTU 1024 and packet life time 16. */
void fabric_path(const struct fabric *fabric, unsigned int from, unsigned int to,
		 struct sa_path_rec *path);
/* The attribute of the path's source GID, for rdma_put_gid_attr(); or an ERR_PTR. */
const struct ib_gid_attr *fabric_path_sgid(struct ib_device *device, struct sa_path_rec *path);

/* Traffic and faults. Any context. */
/* Addresses a full-length packet between two QP 1s, and zeroes its MAD. */
void fabric_packet_init(const struct fabric *fabric, unsigned int from, unsigned int to,
			struct fabric_packet *packet);
void fabric_inject(struct fabric *fabric, const struct fabric_packet *packet);
/* Delivers it then, with no fault and no filter. */
void fabric_deliver_at(struct fabric *fabric, const struct fabric_packet *packet, ktime_t time);
/* Replaces the faults and reseeds them. NULL ends them all. */
void fabric_set_faults(struct fabric *fabric, const struct fabric_faults *faults);
void fabric_release_completions(struct fabric *fabric);
long fabric_count(const struct fabric *fabric, enum fabric_counter counter);
/* FABRIC_MLX4_VF: what peers know a local communication ID as, or -1 if it has no mapping. */
s64 fabric_wire_id(struct fabric *fabric, u32 id);

/* Capture, of packets as they are sent or injected, lost ones too. These sleep. */
int fabric_capture_start(struct fabric *fabric, unsigned int max_packets);
/* Ends the capture and writes it as a pcap file. -ENOSPC if packets did not fit. */
int fabric_capture_save(struct fabric *fabric, const char *path);

#endif /* FABRIC_H */
