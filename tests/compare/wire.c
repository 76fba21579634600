// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each host is a fabric with one device, so that all it sends comes to the raw
 * endpoint. From there a packet crosses the load's network into another fabric.
 */
#include <linux/hashtable.h>

#include "load.h"

#define OWN_HOST 1

static DEFINE_HASHTABLE(by_comm_id, 12);
/* When the queue toward the clients, and that toward the servers, will be empty. */
static ktime_t queue_empty_at[2];
static ktime_t last_arrival;
static bool is_cut;

static struct connect *connect_of(const struct fabric_packet *packet, bool from_server)
{
	__be32 comm_id = comm_ids(packet)[from_server];
	struct connect *connect;

	hash_for_each_possible(by_comm_id, connect, node, (__force u32)comm_id)
		if (connect->comm_id == comm_id)
			return connect;
	if (WARN_ON_ONCE(wire_type(packet) != REQ))
		return NULL;
	connect = &connects[wire_get(packet, PSN)];
	connect->comm_id = comm_id;
	hash_add(by_comm_id, &connect->node, (__force u32)comm_id);
	return connect;
}

/* When the packet leaves the queue, or 0 if it is lost. Its nth copy has one fate on both modules. */
static ktime_t cross(struct connect *connect, const struct fabric_packet *packet, bool to_server,
		     ktime_t now)
{
	unsigned int type = wire_type(packet) - REQ, ahead = 0;
	ktime_t *empty_at = &queue_empty_at[to_server];
	s64 service_ns = load.rate ? NSEC_PER_SEC / load.rate : 0;

	if (dice(connect, (type + 1) << 16 | connect->sent[type]++, 1000000) < load.loss_ppm)
		return 0;
	*empty_at = max(*empty_at, ktime_sub_ns(now, load.burst * service_ns));
	if (load.rate && *empty_at > now)
		ahead = DIV_ROUND_UP(*empty_at - now, service_ns);
	if (wire_type(packet) != DREQ && wire_type(packet) != DREP)
		tally.depth = max(tally.depth, ahead + 1);
	if (load.depth && ahead >= load.depth)
		return 0;
	*empty_at += service_ns;
	return max(*empty_at, now);
}

/* For an earlier connection. */
static bool was_lost(struct connect *connect, const struct fabric_packet *packet)
{
	unsigned int type = wire_type(packet);

	if (connect->number >= load.connects + earlier_round() || connect->sent[type - REQ]++)
		return false;
	if (load.past_loss == RECENT_LOSS)
		return type == (load.clients > 1 ? REQ : RTU);
	return load.past_loss == OLD_LOSS && (type == REQ || type == RTU);
}

static void carry(void *context, const struct fabric_packet *packet)
{
	const struct host *from = context;
	struct connect *connect = connect_of(packet, from->is_server);
	unsigned int rtt_us = load.first_rtt_us, source;
	struct fabric_packet arriving = *packet;
	ktime_t now = ktime_get(), time = now;
	const struct host *to;

	if (!connect)
		return;
	tally.packets += is_measured(connect);
	if (is_cut || (!is_measured(connect) && was_lost(connect, packet)))
		return;
	if (is_measured(connect)) {
		time = cross(connect, packet, !from->is_server, now);
		if (now >= ktime_add_ms(tally.start, load.jump_ms))
			rtt_us = load.rtt_us;
	}
	if (!time) {
		tally.lost++;
		return;
	}

	to = from->is_server ? connect->client : connect->server;
	/* A server has a separate address for the client for each peer that it stands for. */
	source = from->is_server ? connect->peer :
				   connect->peer / MAX_HOSTS * MAX_HOSTS + connect->client->index;
	arriving.src.lid = fabric_host_addr(to->fabric, FABRIC_FIRST_REMOTE + source).lid;
	arriving.dst.lid = fabric_host_addr(to->fabric, OWN_HOST).lid;
	time = ktime_add_us(time, rtt_us / 2);
	last_arrival = max(last_arrival, time);
	fabric_deliver_at(to->fabric, &arriving, time);
}

void wire_path(const struct connect *connect, struct sa_path_rec *path)
{
	fabric_path(connect->client->fabric, OWN_HOST, FABRIC_FIRST_REMOTE + connect->peer, path);
	path->dgid = fabric_host_addr(connect->server->fabric, OWN_HOST).gid;
}

/* From now on every packet is counted, and vanishes. */
void wire_cut(void)
{
	is_cut = true;
}

bool wire_is_idle(void)
{
	return ktime_get() > last_arrival;
}

int host_create(struct host *host, unsigned int index, bool is_server)
{
	static const struct fabric_device_config one_port = { .ports_without_cm = BIT(2) };
	struct ib_device *device;
	struct fabric *fabric;

	/*
	 * A wire that waited for the CPU would deliver its arrears faster than any host could have
	 * sent them, and overflow a ring before the receiver had a chance to empty it.
	 */
	fabric = fabric_create(&(struct fabric_config) {
		.link = FABRIC_IB, .punctual = true, .receive = carry, .context = host });
	if (IS_ERR(fabric))
		return PTR_ERR(fabric);
	*host = (struct host) { .fabric = fabric, .index = index, .is_server = is_server };
	twin_claims_devices = !strcmp(is_server ? load.server : load.client, "ours");
	host->cm = twin_claims_devices ? &twin_calls : &stock_calls;
	device = fabric_add_device(fabric, &one_port);
	if (!IS_ERR(device))
		host->device = device;
	return PTR_ERR_OR_ZERO(device);
}

void host_destroy(struct host *host)
{
	if (host->fabric)
		fabric_destroy(host->fabric);
}
