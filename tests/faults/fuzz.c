// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Random and mutated MADs arrive at an ID in each state. Most start as a true
 * message that names the ID, so that they get past the look-up.
 */
#include <linux/module.h>

#include "bed.h"

static unsigned int messages = 2000;
module_param(messages, uint, 0444);
MODULE_PARM_DESC(messages, "Random MADs in all");

static unsigned int seed = 1;
module_param(seed, uint, 0444);
MODULE_PARM_DESC(seed, "Seed of the random MADs");

#define FIRST_ATTRIBUTE 0x10
#define ATTRIBUTES 11
#define STATES (IB_CM_SIDR_REQ_RCVD + 1)
/* The connection's states, then ESTABLISHED with each of the four open LAP states. */
#define SITUATIONS (STATES + 4)
#define MESSAGES_PER_PAIR 50

struct fuzzer {
	struct bed *bed;
	struct rnd_state random;
	/* The latest true message of each kind. */
	struct ib_mad samples[ATTRIBUTES];
	/* While set, what the CM sends is lost, so that only we move its IDs. */
	bool cut;
	struct pair *pair;
	struct endpoint *target;
	atomic_t events;
};

static void sample(void *context, const struct fabric_packet *packet, struct fabric_fate *fate)
{
	unsigned int kind = be16_to_cpu(packet->mad.mad_hdr.attr_id) - FIRST_ATTRIBUTE;
	struct fuzzer *fuzzer = context;

	/* Our own packets come from another QP. */
	if (packet->src_qp != 1)
		return;
	fate->lose = fuzzer->cut;
	if (!fuzzer->cut && !WARN_ON(kind >= ATTRIBUTES))
		fuzzer->samples[kind] = packet->mad;
}

static void expect_sane(struct kunit *test, const struct ib_cm_event *event)
{
	const struct ib_cm_req_event_param *req = &event->param.req_rcvd;

	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		KUNIT_EXPECT_TRUE(test, req->qp_type == IB_QPT_RC || req->qp_type == IB_QPT_UC ||
					req->qp_type == IB_QPT_XRC_TGT);
		KUNIT_EXPECT_TRUE(test, req->port == 1 || req->port == 2);
		break;
	case IB_CM_REJ_RECEIVED:
		KUNIT_EXPECT_LE(test, event->param.rej_rcvd.ari_length, IB_CM_REJ_ARI_LENGTH);
		break;
	case IB_CM_APR_RECEIVED:
		KUNIT_EXPECT_LE(test, event->param.apr_rcvd.info_len, IB_CM_APR_INFO_LENGTH);
		break;
	case IB_CM_SIDR_REP_RECEIVED:
		KUNIT_EXPECT_LE(test, event->param.sidr_rep_rcvd.info_len,
				IB_CM_SIDR_REP_INFO_LENGTH);
		break;
	default:
		break;
	}
}

/* Uses whatever the message left in the ID, as a consumer would. */
static int consume(struct endpoint *ep, const struct ib_cm_event *event)
{
	struct fuzzer *fuzzer = ep->hook_data;
	unsigned int turn = atomic_inc_return(&fuzzer->events);
	enum call call;

	expect_sane(ep->test, event);
	for (call = CALL_QP_INIT; call <= CALL_QP_RTS; call++)
		make_call(fuzzer->pair, ep->id, call);
	if (event->event == IB_CM_LAP_RECEIVED && turn % 2) {
		make_call(fuzzer->pair, ep->id, CALL_APR);
		make_call(fuzzer->pair, ep->id, CALL_PATH_MIG);
	}
	if (ep != fuzzer->target && turn % 4 == 0)
		return turn % 8 ? -ENOMEM : -EINVAL;
	return turn % 3 ? endpoint_agree(ep, event) : 0;
}

static struct endpoint *reach_lap(struct pair *pair, enum ib_cm_lap_state lap_state,
				  struct gate *gate)
{
	bool acknowledged = lap_state == IB_CM_MRA_LAP_SENT || lap_state == IB_CM_MRA_LAP_RCVD;
	bool proposer = lap_state == IB_CM_LAP_SENT || lap_state == IB_CM_MRA_LAP_RCVD;
	struct endpoint *ep;

	pair_reach(pair, IB_CM_ESTABLISHED);
	/* LAP_RCVD lasts only as long as its handler. */
	pair->passive->hook_data = gate;
	pair->passive->hook = wait_at_gate;
	assert_ok(pair->test, make_call(pair, pair->active->id, CALL_LAP));
	bed_settle();
	assert_eventually(pair->test, atomic_read(&gate->arrivals));
	if (acknowledged) {
		assert_ok(pair->test, make_call(pair, pair->passive->id, CALL_MRA));
		endpoint_expect(pair->active, IB_CM_MRA_RECEIVED);
		gate_open(gate);
		endpoint_expect(pair->passive, IB_CM_LAP_RECEIVED);
	}
	ep = proposer ? pair->active : pair->passive;
	KUNIT_ASSERT_EQ(pair->test, ep->id->lap_state, lap_state);
	return ep;
}

static void take_samples(struct fuzzer *fuzzer)
{
	struct pair *pair = bed_pair(fuzzer->bed);
	struct kunit *test = pair->test;
	int kind;

	pair_reach(pair, IB_CM_MRA_REQ_SENT);
	pair_send_rep(pair);
	pair_send_rtu(pair);
	assert_ok(test, make_call(pair, pair->active->id, CALL_LAP));
	endpoint_expect(pair->active, IB_CM_APR_RECEIVED);
	pair_reach(bed_pair(fuzzer->bed), IB_CM_TIMEWAIT);
	endpoint_destroy(pair_reach(bed_pair(fuzzer->bed), IB_CM_REQ_RCVD));
	endpoint_destroy(pair_reach(bed_pair(fuzzer->bed), IB_CM_SIDR_REQ_RCVD));
	for (kind = 0; kind < ATTRIBUTES; kind++)
		assert_eventually(test, fuzzer->samples[kind].mad_hdr.attr_id);
}

/* A message from the target's peer that is as right as its kind can be. */
static void make_plausible(struct fuzzer *fuzzer, struct fabric_packet *packet)
{
	struct pair *pair = fuzzer->pair;
	bool to_client = fuzzer->target == pair->active;
	struct endpoint *peer = pair_other(pair, fuzzer->target);
	u32 qpn = to_client ? pair->req.qp_num : pair->rep.qp_num;

	fabric_packet_init(fuzzer->bed->fabric, to_client ? SERVER_HOST : CLIENT_HOST,
			   to_client ? CLIENT_HOST : SERVER_HOST, packet);
	packet->src_qp = 2;
	packet->mad = fuzzer->samples[below(&fuzzer->random, ATTRIBUTES)];

	if (wire_type(packet) == REQ || wire_type(packet) == SIDR_REQ) {
		/* A duplicate, a stale connection or a new request. */
		memcpy(packet->mad.data + 8, &pair->req.service_id, sizeof(__be64));
		if (below(&fuzzer->random, 4))
			prandom_bytes_state(&fuzzer->random, comm_ids(packet), sizeof(__be32));
		if (wire_type(packet) == REQ && below(&fuzzer->random, 4))
			wire_set(packet, QPN, fresh_qpn());
	} else if (wire_type(packet) == SIDR_REP) {
		comm_ids(packet)[0] = fuzzer->target->id->local_id;
	} else {
		if (peer)
			comm_ids(packet)[0] = peer->id->local_id;
		comm_ids(packet)[1] = fuzzer->target->id->local_id;
	}

	if (wire_type(packet) == DREQ || wire_type(packet) == LAP)
		wire_set(packet, QPN, qpn);
	if (wire_type(packet) == APR)
		packet->mad.mad_hdr.tid = fuzzer->samples[0x19 - FIRST_ATTRIBUTE].mad_hdr.tid;
	/* Which message it answers. */
	if (wire_type(packet) == MRA || wire_type(packet) == REJ)
		packet->mad.data[8] = below(&fuzzer->random, 4) << 6;
	if (wire_type(packet) == REJ)
		packet->mad.data[11] = below(&fuzzer->random, 2) ? below(&fuzzer->random, 37) :
								   IB_CM_REJ_TIMEOUT;
}

static void mutate_envelope(struct fuzzer *fuzzer, struct fabric_packet *packet)
{
	static const unsigned int strangers[] = { 2, 4, FABRIC_FIRST_REMOTE, FABRIC_FIRST_ROUTED };
	struct rnd_state *random = &fuzzer->random;
	struct fabric *fabric = fuzzer->bed->fabric;

	switch (below(random, 6)) {
	case 0:
		packet->src = fabric_host_addr(fabric, strangers[below(random, 4)]);
		break;
	case 1:
		packet->dst = fabric_host_addr(fabric, 1 + below(random, 4));
		break;
	case 2:
		packet->pkey = below(random, 2) ? FABRIC_PKEY_FULL : FABRIC_PKEY_LIMITED;
		break;
	case 3:
		packet->grh = !packet->grh;
		break;
	case 4:
		packet->roce_v1 = true;
		break;
	default:
		packet->dst.gid.raw[below(random, sizeof(union ib_gid))] ^= BIT(below(random, 8));
	}
}

static void mutate(struct fuzzer *fuzzer, struct fabric_packet *packet)
{
	struct rnd_state *random = &fuzzer->random;
	u8 *body = packet->mad.data;
	/* The fields lie early in most messages, and private data late. */
	unsigned int at = below(random, below(random, 2) ? 24 : 144);

	switch (below(random, 16)) {
	case 0:
		((u8 *)&packet->mad)[below(random, IB_MGMT_MAD_HDR)] = prandom_u32_state(random);
		break;
	case 1:
		packet->len = below(random, sizeof(packet->mad));
		break;
	case 2:
		prandom_bytes_state(random, body + 8, IB_MGMT_MAD_DATA - 8);
		break;
	case 3:
		prandom_bytes_state(random, body, IB_MGMT_MAD_DATA);
		packet->mad.mad_hdr.attr_id = cpu_to_be16(below(random, 0x20));
		break;
	case 4 ... 6:
		mutate_envelope(fuzzer, packet);
		break;
	case 7 ... 9:
		memset(body + at, below(random, 2) ? 0xff : 0, 1 + below(random, 8));
		break;
	case 10 ... 12:
		body[at] = prandom_u32_state(random);
		break;
	default:
		body[at] ^= BIT(below(random, 8));
	}
}

static bool is_malformed(struct kunit *test, const struct fabric_packet *packet)
{
	const struct ib_mad_hdr *hdr = &packet->mad.mad_hdr;
	/* On RoCE this much missing looks like a driver that does not count the network header. */
	size_t unnoticed = link_param(test) >= FABRIC_ROCE_IPV4 ? sizeof(struct ib_grh) : 0;

	/* No message does without its two comm IDs, or their like. */
	return packet->len + unnoticed < IB_MGMT_MAD_HDR + 8 || hdr->class_version != 2 ||
	       be16_to_cpu(hdr->attr_id) - FIRST_ATTRIBUTE + 0U >= ATTRIBUTES;
}

/* Sends up to @limit, until the target leaves its state. Returns how many. */
static unsigned int pelt(struct fuzzer *fuzzer, unsigned int limit)
{
	const struct ib_cm_id *id = fuzzer->target->id, before = *id;
	struct fabric_packet packet;
	unsigned int sent = 0;

	while (sent < limit && id->state == before.state && id->lap_state == before.lap_state) {
		unsigned int mutations = below(&fuzzer->random, 5);

		make_plausible(fuzzer, &packet);
		while (mutations--)
			mutate(fuzzer, &packet);
		bed_inject(fuzzer->bed, &packet);
		sent++;
		if (is_malformed(fuzzer->bed->test, &packet))
			KUNIT_EXPECT_EQ(fuzzer->bed->test, id->state, before.state);
	}
	return sent;
}

static unsigned int pelt_new_pair(struct fuzzer *fuzzer, unsigned int situation, unsigned int limit)
{
	struct pair *pair = bed_pair(fuzzer->bed);
	struct gate *gate = gate_create(pair->test);
	unsigned int sent;

	fuzzer->cut = false;
	fuzzer->pair = pair;
	fuzzer->target = situation < STATES ? pair_reach(pair, situation) :
		reach_lap(pair, IB_CM_LAP_SENT + situation - STATES, gate);
	bed_settle();
	fuzzer->cut = true;
	pair->listener->hook_data = fuzzer;
	pair->listener->hook = consume;
	fuzzer->target->hook_data = fuzzer;
	fuzzer->target->hook = consume;

	sent = pelt(fuzzer, limit);
	kunit_release_action(pair->test, gate_open, gate);
	fuzzer->cut = false;
	pair_free(pair);
	bed_settle();
	return sent;
}

static void random_mads_in_every_state(struct kunit *test)
{
	unsigned int quota = DIV_ROUND_UP(messages, LINKS * SITUATIONS), situation, left;
	struct fuzzer *fuzzer = kunit_kzalloc(test, sizeof(*fuzzer), GFP_KERNEL);
	enum fabric_link link = link_param(test);

	KUNIT_ASSERT_NOT_NULL(test, fuzzer);
	prandom_seed_state(&fuzzer->random, (u64)seed << 8 | link);
	fuzzer->bed = bed_create(test, &(struct fabric_config){
		.link = link, .filter = sample, .context = fuzzer });
	take_samples(fuzzer);

	for (situation = 0; situation < SITUATIONS; situation++)
		for (left = quota; left;)
			left -= pelt_new_pair(fuzzer, situation, umin(left, MESSAGES_PER_PAIR));

	kunit_info(test, "seed %u: %u MADs, %d events", seed, quota * SITUATIONS,
		   atomic_read(&fuzzer->events));
	/* They did get in, and deep. */
	KUNIT_EXPECT_EQ(test, fabric_count(fuzzer->bed->fabric, FABRIC_OVERRUNS), 0);
	KUNIT_EXPECT_GT(test, atomic_read(&fuzzer->events), quota * SITUATIONS / 20);
	bed_expect_working(fuzzer->bed);
}

static struct kunit_case fuzz_cases[] = {
	KUNIT_CASE_PARAM(random_mads_in_every_state, link_gen_params),
	{}
};

static struct kunit_suite fuzz_suite = { .name = "fuzz", .test_cases = fuzz_cases };
kunit_test_suite(fuzz_suite);

MODULE_DESCRIPTION("ib_cm under faults, random messages and its limits");
MODULE_LICENSE("Dual BSD/GPL");
