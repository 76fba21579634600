// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A connection's life on each imitated driver, and the traits of those that could upset it. */
#include "scenario.h"

SCENARIO(driver_connects_and_the_peer_disconnects, REP_RCVD | REQ_RCVD, ALL_DRIVERS)
{
	check_address(s, &qp_attr(s, RTR)->attr.ah_attr, s->port, s->peer);
	proceed(s, in(s, REP_RCVD) ? ACTIVE : PASSIVE);
	peer_sends(s, DREQ);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
	ok(s, ib_send_cm_drep(s->id, NULL, 0));
	peer_gets(s, DREP);
	timewait_ends(s);
}

SCENARIO(driver_carries_refusals, REQ_SENT, ALL_DRIVERS)
{
	peer_sends(s, REJ, { LOCAL_ID, 0 });
	check(s, consumer_gets(s, REJ_RECEIVED, IDLE)->event.param.rej_rcvd.reason,
	      IB_CM_REJ_CONSUMER_DEFINED);

	s = another(s);
	peer_sends(s, REQ, { SERVICE_ID, 1 });
	peer_gets_refusal(s, INVALID_SERVICE_ID);
	s->peer_id++;
	reach(s, REQ_RCVD);
	ok(s, ib_send_cm_rej(s->id, IB_CM_REJ_NO_QP, NULL, 0, NULL, 0));
	peer_gets_refusal(s, NO_QP);
}

SCENARIO(driver_carries_sidr, SIDR_REQ_SENT, ALL_DRIVERS)
{
	peer_sends(s, SIDR_REP);
	consumer_gets(s, SIDR_REP_RECEIVED, IDLE);

	s = another(s);
	reach(s, SIDR_REQ_RCVD);
	ok(s, ib_send_cm_sidr_rep(s->id, &s->sidr_rep));
	peer_gets(s, SIDR_REP);
}

static void peer_sends_in_vain(struct scenario *s, enum message type)
{
	lose_next(s, type);
	ignored(s, type);
}

/* Our DREQ is lost, and then the DREP. */
static void disconnect_through_loss(struct scenario *s)
{
	lose_next(s, DREQ);
	ok(s, ib_send_cm_dreq(s->id, NULL, 0));
	after(s, interval_ms(s));
	peer_gets(s, DREQ);
	peer_sends_in_vain(s, DREP);
	peer_gets_again(s, 1, interval_ms(s));
	peer_sends(s, DREP);
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
}

SCENARIO(driver_loses_each_message_of_the_active_side, IDLE, ALL_DRIVERS)
{
	lose_next(s, REQ);
	ok(s, ib_send_cm_req(s->id, &s->req));
	after(s, ACTIVE_INTERVAL);
	peer_gets(s, REQ);
	peer_sends_in_vain(s, REP);
	peer_gets_again(s, 1, ACTIVE_INTERVAL);
	s->stage = REQ_SENT;
	proceed(s, REP_RCVD);

	lose_next(s, RTU);
	ok(s, ib_send_cm_rtu(s->id, NULL, 0));
	s->stage = ACTIVE;
	quiet_for(s, 100);
	peer_duplicates(s, REP);
	peer_gets(s, RTU);
	disconnect_through_loss(s);
}

SCENARIO(driver_loses_each_message_of_the_passive_side, IDLE, ALL_DRIVERS)
{
	peer_sends_in_vain(s, REQ);
	reach(s, REQ_RCVD);
	lose_next(s, REP);
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	after(s, PASSIVE_INTERVAL);
	peer_gets(s, REP);
	peer_sends_in_vain(s, RTU);
	peer_gets_again(s, 1, PASSIVE_INTERVAL);
	s->stage = REP_SENT;
	proceed(s, PASSIVE);

	peer_sends_in_vain(s, DREQ);
	proceed(s, DREQ_RCVD);
	lose_next(s, DREP);
	ok(s, ib_send_cm_drep(s->id, NULL, 0));
	quiet_for(s, 100);
	peer_duplicates(s, DREQ);
	peer_gets(s, DREP);
}

/* Both ends are the CM's, so the driver has a hand in both ends of every packet. */
SCENARIO(driver_at_both_ends_loses_each_message, IDLE, ALL_DRIVERS)
{
	static const enum message types[] = { REQ, REP, RTU, DREQ };
	unsigned int i;

	if (admin_module_is_ours())
		admin_set_param(s->test, "fast_retry", 1);
	s->listener->hook = endpoint_agree;
	set_ends(s, s->port, s->port);
	for (i = 0; i < ARRAY_SIZE(types); i++) {
		long lost = fabric_count(s->fabric, FABRIC_LOST);
		struct endpoint *active, *passive;

		lose_next(s, types[i]);
		active = connect_another(s);
		passive = endpoint_request(s->listener);
		endpoint_expect(passive, IB_CM_REQ_RECEIVED);
		endpoint_expect(active, IB_CM_REP_RECEIVED);
		ok(s, ib_send_cm_rtu(active->id, NULL, 0));
		endpoint_expect(passive, IB_CM_RTU_RECEIVED);
		ok(s, ib_send_cm_dreq(active->id, NULL, 0));
		endpoint_expect(passive, IB_CM_DREQ_RECEIVED);
		endpoint_expect(active, IB_CM_DREP_RECEIVED);
		endpoint_destroy(active);
		endpoint_destroy(passive);
		check(s, fabric_count(s->fabric, FABRIC_LOST) - lost, 1);
	}
}

SCENARIO(packet_for_a_wrong_mac_or_lid_misses_the_port, IDLE, IB | ROCE | HFI1)
{
	struct fabric_packet *req = peer_drafts(s, REQ);

	if (on(s, ANY_ROCE))
		req->dst.mac[0] ^= 0x04;
	else
		req->dst.lid = on(s, OPA) ? (u16)req->dst.lid : 0;
	peer_posts(s, req);
	check(s, peer_discards(s, REQ), 1);
}

/*
 * In each of these one adapter sends every MAD in the default partition: ours
 * with old mlx5 firmware, and otherwise the peer's.
 */
#define PKEY_OF(s, ours) \
	{ WIRE_PKEY, on(s, MLX5_IB_OLD) == (ours) ? FABRIC_PKEY_DEFAULT : FABRIC_PKEY_FULL }
#define WE_SEND(s)	PKEY_OF(s, true)
#define PEER_SENDS(s)	PKEY_OF(s, false)

static void request_in_a_partition(struct scenario *s)
{
	s->path.pkey = cpu_to_be16(FABRIC_PKEY_FULL);
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ, { PKEY, FABRIC_PKEY_FULL }, WE_SEND(s));
}

static void peer_disconnects_in_a_partition(struct scenario *s)
{
	check(s, qp_attr(s, INIT)->attr.pkey_index, 1);
	peer_sends(s, DREQ, PEER_SENDS(s));
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
}

SCENARIO(adapter_that_ignores_the_pkey_connects, IDLE, MLX5_IB | MLX5_IB_OLD)
{
	request_in_a_partition(s);
	peer_sends(s, REP, PEER_SENDS(s));
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
	ok(s, ib_send_cm_rtu(s->id, NULL, 0));
	peer_gets(s, RTU, WE_SEND(s));
	peer_disconnects_in_a_partition(s);
}

SCENARIO(adapter_that_ignores_the_pkey_accepts, IDLE, MLX5_IB | MLX5_IB_OLD)
{
	peer_sends(s, REQ, { PKEY, FABRIC_PKEY_FULL }, PEER_SENDS(s));
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	peer_gets(s, REP, WE_SEND(s));
	peer_sends(s, RTU, PEER_SENDS(s));
	consumer_gets(s, RTU_RECEIVED, ESTABLISHED);
	peer_disconnects_in_a_partition(s);
}

/* A refusal goes back in the partition that the REQ came in, so either adapter changes it. */
SCENARIO(adapter_that_ignores_the_pkey_is_refused, IDLE, MLX5_IB | MLX5_IB_OLD)
{
	request_in_a_partition(s);
	peer_sends(s, REJ, { LOCAL_ID, 0 }, { REASON, IB_CM_REJ_INVALID_SERVICE_ID },
		   { WIRE_PKEY, FABRIC_PKEY_DEFAULT });
	check(s, consumer_gets(s, REJ_RECEIVED, IDLE)->event.param.rej_rcvd.reason,
	      IB_CM_REJ_INVALID_SERVICE_ID);
}

SCENARIO(req_is_repeated_once_its_partition_has_a_qp, IDLE, MLX5_IB)
{
	fabric_set_faults(s->fabric, &(struct fabric_faults) { .pkeys_without_qp = BIT(1) });
	s->path.pkey = cpu_to_be16(FABRIC_PKEY_FULL);
	ok(s, ib_send_cm_req(s->id, &s->req));
	quiet_for(s, 100);
	fabric_set_faults(s->fabric, NULL);
	after(s, ACTIVE_INTERVAL);
	peer_gets(s, REQ, { PKEY, FABRIC_PKEY_FULL }, { WIRE_PKEY, FABRIC_PKEY_FULL });
}

SCENARIO(long_lid_that_ends_like_the_peers_is_a_strangers, ESTABLISHED, HFI1)
{
	struct fabric_packet *dreq = peer_drafts(s, DREQ);

	stop_watching(s);
	dreq->src.lid += BIT(16);
	peer_posts(s, dreq);
	if (differs(s)) {
		state_is(s, ESTABLISHED);
		peer_sends(s, DREQ);
	}
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
	/* The stranger's is held for a second, and would be answered during the next case. */
	quiet_for(s, 1500);
}

SCENARIO(unset_fields_of_a_made_up_grh_are_not_read, IDLE, HFI1)
{
	long made = fabric_count(s->fabric, FABRIC_AH_MADE);
	unsigned int i;

	for (i = 0; i < 4; i++, s->peer_id++) {
		peer_sends(s, REQ, { SERVICE_ID, 1 });
		peer_gets_refusal(s, INVALID_SERVICE_ID);
	}
	check(s, fabric_count(s->fabric, FABRIC_AH_MADE) - made, differs(s) ? 1 : 4);
}

SCENARIO(driver_rewrites_the_traffic_class, IDLE, ROCE_DRIVERS)
{
	s->path.traffic_class = 0x29;
	reach(s, REQ_SENT);
	check(s, s->last_got.traffic_class,
	      on(s, MLX5_ROCE) ? 0x2b : on(s, HNS) ? 0x28 : on(s, QEDR) ? 0 : 0x29);
}

SCENARIO(send_that_the_driver_puts_off_can_be_made_again, IDLE, QEDR)
{
	fabric_set_faults(s->fabric, &(struct fabric_faults) { .fail_post = 1 });
	refused(s, ib_send_cm_req(s->id, &s->req), -EAGAIN);
	reach(another(s), ACTIVE);
}

/* With erdma each of stock's would be a sleep with interrupts off. */
SCENARIO(firmware_commands_and_atomic_context, IDLE, IRDMA | BNXT_RE | ERDMA)
{
	long atomic = fabric_count(s->fabric, FABRIC_AH_ATOMIC);

	reach(s, DREQ_SENT);
	s = another(s);
	set_ends(s, s->port, s->peer2);
	reach(s, TIMEWAIT);
	atomic = fabric_count(s->fabric, FABRIC_AH_ATOMIC) - atomic;
	if (differs(s))
		check(s, atomic, 0);
	else
		check_range(s, atomic, 4, LONG_MAX);
}

/* Unlike the stages, these two do not pause between messages. */
static void connect_at_once(struct scenario *s)
{
	struct endpoint *ep = connect_another(s);
	u32 id = wire_get(&peer_waits_for(s, REQ)->packet, LOCAL_ID);

	fabric_inject(s->fabric, peer_drafts(s, REP, { REMOTE_ID, id }));
	endpoint_expect(ep, IB_CM_REP_RECEIVED);
	ok(s, ib_send_cm_rtu(ep->id, NULL, 0));
	peer_waits_for(s, RTU);
}

static void accept_at_once(struct scenario *s)
{
	struct endpoint *ep;
	u32 id;

	fabric_inject(s->fabric, peer_drafts(s, REQ));
	id = wire_get(&peer_waits_for(s, REP)->packet, LOCAL_ID);
	fabric_inject(s->fabric, peer_drafts(s, RTU, { REMOTE_ID, id }));
	ep = endpoint_request(s->listener);
	endpoint_expect(ep, IB_CM_REQ_RECEIVED);
	endpoint_expect(ep, IB_CM_RTU_RECEIVED);
}

/* Only ocrdma's own limit is low enough to reach quickly. The others have their own errors. */
static void meet_many_peers(struct scenario *s, void (*meet)(struct scenario *s))
{
	struct fabric_device_config config = { DEVICE_ACK_DELAY, .max_ah = on(s, OCRDMA) ? 0 : 16 };
	unsigned int first, last, host;
	ktime_t start;

	s = on_new_device(s, &config);
	s->listener->hook = endpoint_agree;
	first = new_host(s);
	do {
		last = new_host(s);
	} while (last - first < s->device->attrs.max_ah + 8);

	start = ktime_get();
	for (host = first; host <= last; host++) {
		set_ends(s, s->port, host);
		s->peer_guid = be64_to_cpu(fabric_host_guid(s->fabric, host));
		meet(s);
	}
	check_range(s, ktime_ms_delta(ktime_get(), start), 0, 2000);
	stop_watching(s);
}

#define LIMITED (HFI1 | IRDMA | BNXT_RE | ERDMA | OCRDMA)

SCENARIO(more_servers_than_address_handles, IDLE, LIMITED)
{
	meet_many_peers(s, connect_at_once);
}

SCENARIO(more_clients_than_address_handles, IDLE, LIMITED)
{
	meet_many_peers(s, accept_at_once);
}
