// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/hash.h>

#include "judge.h"

#define REQUEST_BITS 12

/* What the wire and the case have told of one REQ. */
struct request {
	u32 comm_id;
	u32 asker;
	u32 first_rep;			/* the comm ID in it */
	unsigned int side;
	unsigned int outages[2];	/* as of the first copy */
	ktime_t deadline;		/* it cannot time out sooner */
	ktime_t expiry;			/* by now it may have, even if the REJ that says so failed */
	bool unposted;			/* so the call may have failed, and the next have its comm ID */
	bool has_alternate;
	bool shares_qpn;
	bool rep_shares_qpn;
	bool refused;
	bool probed;			/* the active end has sent a REP, to see if the other is there */
	bool ended;			/* by a REJ or a DREQ */
	bool settled;			/* it may no longer be waiting for a REP */
};

struct judge {
	struct kunit *test;
	spinlock_t lock;		/* all below */
	unsigned int rejs, unjustified;
	struct fabric_packet first_unjustified;
	u32 first_request_id;
	unsigned int outages[2], away[2];
	DECLARE_BITMAP(gave_up, MAX_ASKERS);
	DECLARE_BITMAP(disconnected, MAX_ASKERS);
	unsigned int request_count;
	struct request requests[BIT(REQUEST_BITS)];
};

/* The request with that comm ID, or the empty place for it. */
static struct request *place_of(struct judge *judge, u32 comm_id)
{
	unsigned int index = hash_32(comm_id, REQUEST_BITS);

	while (judge->requests[index].comm_id && judge->requests[index].comm_id != comm_id)
		index = (index + 1) % ARRAY_SIZE(judge->requests);
	return &judge->requests[index];
}

static unsigned int sender_side(const struct fabric_packet *packet)
{
	u32 host = packet->src.lid ? (u16)packet->src.lid : packet->src.mac[ETH_ALEN - 1];

	return host >= SERVER_HOST;
}

static void note_req(struct judge *judge, struct request *request,
		     const struct fabric_packet *packet, bool unposted)
{
	unsigned int interval_ms = BIT(wire_get(packet, REMOTE_TIMEOUT) - 8);

	if (request->comm_id ? !request->unposted :
			       WARN_ON(++judge->request_count == ARRAY_SIZE(judge->requests)))
		return;
	*request = (struct request) {
		.comm_id = wire_get(packet, LOCAL_ID),
		.asker = wire_get(packet, PSN),
		.side = sender_side(packet),
		/* An outage that is under way counts as a later one. */
		.outages = { judge->outages[0] - judge->away[0], judge->outages[1] - judge->away[1] },
		/* Copies before this one may have failed for lack of memory or of a handle. */
		.deadline = ktime_add_ms(ktime_get(), interval_ms / 4),
		.expiry = ktime_add_ms(ktime_get(),
				       interval_ms * (wire_get(packet, MAX_CM_RETRIES) + 1)),
		.unposted = unposted,
		.has_alternate = wire_get(packet, ALT_LOCAL_LID),
		.shares_qpn = wire_get(packet, QPN) == SHARED_QPN,
	};
}

static void note_rep(struct request *request, const struct fabric_packet *rep)
{
	if (wire_get(rep, LOCAL_ID) == request->comm_id) {
		request->probed = true;
		return;
	}
	request->first_rep = request->first_rep ?: wire_get(rep, LOCAL_ID);
	request->settled |= request->first_rep != wire_get(rep, LOCAL_ID);
	request->rep_shares_qpn |= wire_get(rep, QPN) == SHARED_QPN;
}

static bool had_outage(const struct judge *judge, const struct request *request, unsigned int side)
{
	return judge->outages[side] != request->outages[side];
}

static bool passive_end_may(const struct judge *judge, const struct request *request,
			    const struct fabric_packet *packet, unsigned int reason)
{
	switch (reason) {
	case IB_CM_REJ_NO_RESOURCES:
	case IB_CM_REJ_CONSUMER_DEFINED:
		return request->refused;
	case IB_CM_REJ_INVALID_SERVICE_ID:
		return had_outage(judge, request, !request->side);
	case IB_CM_REJ_STALE_CONN:
		return request->shares_qpn;
	case IB_CM_REJ_INVALID_COMM_ID:
		return request->probed && (request->ended || request->refused ||
					   had_outage(judge, request, !request->side));
	case IB_CM_REJ_INVALID_ALT_GID:
		return request->has_alternate && !packet->src.lid;
	default:
		return false;
	}
}

static bool active_end_may(const struct judge *judge, const struct request *request,
			   unsigned int reason)
{
	bool gave_up = test_bit(request->asker, judge->gave_up);

	switch (reason) {
	case IB_CM_REJ_NO_RESOURCES:
	case IB_CM_REJ_CONSUMER_DEFINED:
		return gave_up;
	case IB_CM_REJ_TIMEOUT:
		return gave_up || ktime_get() >= request->deadline;
	case IB_CM_REJ_STALE_CONN:
		return request->rep_shares_qpn;
	case IB_CM_REJ_INVALID_COMM_ID:
		return gave_up || test_bit(request->asker, judge->disconnected) ||
		       request->settled || request->ended || ktime_get() >= request->expiry ||
		       had_outage(judge, request, request->side);
	default:
		return false;
	}
}

static bool is_justified(const struct judge *judge, const struct request *request,
			 const struct fabric_packet *packet)
{
	unsigned int reason = wire_get(packet, REASON);
	bool from_active = request->comm_id == be32_to_cpu(comm_ids(packet)[0]);

	if (from_active)
		return request->comm_id && active_end_may(judge, request, reason);
	return request->comm_id && passive_end_may(judge, request, packet, reason);
}

/* The REQ's comm ID is the first in a message of the active end, and the second in any other. */
static void note_packet(struct judge *judge, const struct fabric_packet *packet,
			const struct fabric_fate *fate)
{
	struct request *request;

	request = place_of(judge, be32_to_cpu(comm_ids(packet)[0]));
	if (wire_type(packet) == REQ) {
		note_req(judge, request, packet, fate->post_error);
		request->settled |= !!fate->status;
		return;
	}
	if (!request->comm_id)
		request = place_of(judge, be32_to_cpu(comm_ids(packet)[1]));

	if (wire_type(packet) == REJ) {
		judge->rejs++;
		if (!is_justified(judge, request, packet) && !judge->unjustified++) {
			judge->first_unjustified = *packet;
			judge->first_request_id = request->comm_id;
		}
	}
	if (request->comm_id && wire_type(packet) == REP)
		note_rep(request, packet);
	if (request->comm_id && (wire_type(packet) == REJ || wire_type(packet) == DREQ))
		request->ended = true;
}

static void watch(void *context, const struct fabric_packet *packet, struct fabric_fate *fate)
{
	struct judge *judge = context;
	unsigned long flags;

	spin_lock_irqsave(&judge->lock, flags);
	note_packet(judge, packet, fate);
	spin_unlock_irqrestore(&judge->lock, flags);
}

void judge_gives_up(struct judge *judge, u32 asker)
{
	if (!WARN_ON(asker >= MAX_ASKERS))
		set_bit(asker, judge->gave_up);
}

void judge_disconnects(struct judge *judge, u32 asker)
{
	if (!WARN_ON(asker >= MAX_ASKERS))
		set_bit(asker, judge->disconnected);
}

void judge_refuses(struct judge *judge, __be32 comm_id)
{
	struct request *request;
	unsigned long flags;

	spin_lock_irqsave(&judge->lock, flags);
	request = place_of(judge, be32_to_cpu(comm_id));
	request->refused = request->comm_id;
	spin_unlock_irqrestore(&judge->lock, flags);
}

void judge_outage(struct judge *judge, unsigned int side, bool away)
{
	unsigned long flags;

	spin_lock_irqsave(&judge->lock, flags);
	judge->outages[side] += away && !judge->away[side];
	judge->away[side] = away;
	spin_unlock_irqrestore(&judge->lock, flags);
}

unsigned int judge_rejs_seen(const struct judge *judge)
{
	return READ_ONCE(judge->rejs);
}

static void pronounce(void *data)
{
	struct judge *judge = data;
	const struct fabric_packet *rej = &judge->first_unjustified;

	if (judge->unjustified)
		KUNIT_FAIL(judge->test,
			   "%u of %u REJs had no cause; the first has reason %llu, is of message %llu, from %#llx to %#llx, for REQ %#x",
			   judge->unjustified, judge->rejs, wire_get(rej, REASON), wire_get(rej, ABOUT),
			   wire_get(rej, LOCAL_ID), wire_get(rej, REMOTE_ID), judge->first_request_id);
	kvfree(judge);
}

struct judge *judge_create(struct kunit *test, struct fabric_config *config)
{
	struct judge *judge = kvzalloc(sizeof(*judge), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, judge);
	judge->test = test;
	spin_lock_init(&judge->lock);
	assert_ok(test, kunit_add_action_or_reset(test, pronounce, judge));
	config->filter = watch;
	config->context = judge;
	return judge;
}
