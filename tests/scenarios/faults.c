// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The device lets the CM down: failed and withheld sends, lost addresses, removal. */
#include <linux/kmsg_dump.h>
#include <rdma/ib_cache.h>

#include "scenario.h"

static int send_pending(struct scenario *s)
{
	if (in(s, IDLE))
		return ib_send_cm_req(s->id, &s->req);
	return in(s, REQ_RCVD) ? ib_send_cm_rep(s->id, &s->rep) : ib_send_cm_dreq(s->id, NULL, 0);
}

SCENARIO(failed_send_is_an_error_event, IDLE | REQ_RCVD | ACTIVE, IB | ROCE)
{
	struct record *record;

	s->fate.status = IB_WC_GENERAL_ERR;
	ok(s, send_pending(s));
	if (in(s, IDLE))
		record = consumer_gets(s, REQ_ERROR, IDLE);
	else if (in(s, REQ_RCVD))
		record = consumer_gets(s, REP_ERROR, IDLE);
	else
		record = consumer_gets(s, DREQ_ERROR, TIMEWAIT);
	check(s, record->event.param.send_status, IB_WC_GENERAL_ERR);
	s->fate.status = IB_WC_SUCCESS;
	if (in(s, ACTIVE))
		timewait_ends(s);
	quiet_for(s, 2 * ACTIVE_INTERVAL);
}

SCENARIO(failed_sidr_req_is_an_error_event, IDLE, IB | ROCE)
{
	s->fate.status = IB_WC_LOC_PROT_ERR;
	ok(s, ib_send_cm_sidr_req(s->id, &s->sidr_req));
	check(s, consumer_gets(s, SIDR_REQ_ERROR, IDLE)->event.param.send_status,
	      IB_WC_LOC_PROT_ERR);
}

SCENARIO(flushed_send_is_no_error, IDLE, IB)
{
	s->fate.status = IB_WC_WR_FLUSH_ERR;
	ok(s, ib_send_cm_req(s->id, &s->req));
	quiet_for(s, 100);
	s->fate.status = IB_WC_SUCCESS;
	state_is(s, REQ_SENT);
	if (differs(s)) {
		after(s, ACTIVE_INTERVAL);
		peer_gets(s, REQ);
	} else {
		quiet_for(s, 4 * ACTIVE_INTERVAL);
	}
}

SCENARIO(failed_answer_is_no_error, REP_RCVD, IB | ROCE)
{
	s->fate.status = IB_WC_GENERAL_ERR;
	ok(s, ib_send_cm_rtu(s->id, NULL, 0));
	quiet(s);
	s->fate.status = IB_WC_SUCCESS;
	peer_duplicates(s, REP);
	peer_gets(s, RTU);
}

SCENARIO(late_completion_of_the_req_leaves_the_dreq_alone, IDLE, IB | ROCE)
{
	enum ib_wc_status status;

	for (status = IB_WC_SUCCESS; status <= IB_WC_LOC_LEN_ERR; status++, s = another(s)) {
		s->fate = (struct fabric_fate) { .withhold = true, .status = status };
		ok(s, ib_send_cm_req(s->id, &s->req));
		settle();
		s->fate = (struct fabric_fate) {};
		check(s, peer_discards(s, REQ), !status);

		peer_sends(s, REP);
		consumer_gets(s, REP_RECEIVED, REP_RCVD);
		ok(s, ib_send_cm_rtu(s->id, NULL, 0));
		peer_gets(s, RTU, { TID, 0 });
		s->stage = ACTIVE;
		proceed(s, DREQ_SENT);
		fabric_release_completions(s->fabric);
		peer_gets_again(s, 1, ACTIVE_INTERVAL);
		peer_sends(s, DREP);
		consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
		destroy(s);
	}
}

SCENARIO(destroy_and_a_withheld_completion, IDLE, IB | ROCE)
{
	static const enum stage stages[] = { REQ_SENT, REP_SENT, ACTIVE, DREQ_SENT };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(stages); i++, s = another(s)) {
		s->fate.withhold = true;
		reach(s, stages[i]);
		destroy_meanwhile(s, s->ep);
		check(s, s->ep->gone, differs(s));

		/* The fabric warns if an address handle goes before its completion. */
		s->fate.withhold = false;
		fabric_release_completions(s->fabric);
		settle();
		check(s, s->ep->gone, true);
		check(s, peer_discards(s, REJ), in(s, REQ_SENT | REP_SENT));
		check(s, peer_discards(s, DREQ), in(s, ACTIVE));
	}
}

/* As when flow control has paused the link. */
SCENARIO(time_in_the_send_queue_uses_up_no_retries, IDLE, IB | ROCE)
{
	s->fate.withhold = true;
	reach(s, REQ_SENT);
	quiet_for(s, 2 * (RETRIES + 1) * ACTIVE_INTERVAL);
	s->fate.withhold = false;
	fabric_release_completions(s->fabric);
	ok(s, !peer_next(s, REQ, ACTIVE_INTERVAL * 5 / 4));
	proceed(s, ACTIVE);
}

SCENARIO(send_that_never_completes_ends_in_an_error, IDLE, IB | OURS)
{
	long limit = admin_get_param(s->test, "max_timeout_ms");

	s->fate.withhold = true;
	reach(s, REQ_SENT);
	between(s, limit, limit + (RETRIES + 2) * ACTIVE_INTERVAL);
	consumer_gets(s, REQ_ERROR, IDLE);
	s->fate.withhold = false;
	fabric_release_completions(s->fabric);
	stop_watching(s);
}

static u64 lines_logged(void)
{
	struct kmsg_dump_iter iter;

	kmsg_dump_rewind(&iter);
	return iter.next_seq;
}

static void destroy_with_completions_withheld(struct scenario *s, unsigned int count)
{
	u64 lines = lines_logged();

	s = on_new_device(s, NULL);
	s->fate.withhold = true;
	while (count--) {
		s->ep = connect_another(s);
		s->id = s->ep->id;
		destroy(s);
	}
	msleep(60000);
	check_range(s, lines_logged() - lines, 0, 20);
	check_range(s, fabric_count(s->fabric, FABRIC_WITHHELD), 1, 128);
	remove_device(s);
	stop_watching(s);
}

SCENARIO(withheld_completions_log_little, IDLE, IB | OURS)
{
	destroy_with_completions_withheld(s, 200);
}

SCENARIO(withheld_completions_of_10000_ids_log_little, IDLE, IB | OURS | SOAK)
{
	destroy_with_completions_withheld(s, 10000);
}

SCENARIO(withheld_buffer_is_not_posted_again, IDLE, IB)
{
	s->fate.withhold = true;
	reach(s, REQ_SENT);
	quiet_for(s, ACTIVE_INTERVAL * 3 / 2);
	s->fate.withhold = false;
	fabric_release_completions(s->fabric);
	between(s, 0, 3 * ACTIVE_INTERVAL);
	peer_takes(s, &s->last_got);
}

SCENARIO(messages_and_their_address_handles, PASSIVE, IB | ROCE)
{
	long made = fabric_count(s->fabric, FABRIC_AH_MADE);
	long atomic = fabric_count(s->fabric, FABRIC_AH_ATOMIC);
	unsigned int i;

	for (i = 0; i < 5; i++)
		reach(another(s), TIMEWAIT);
	made = fabric_count(s->fabric, FABRIC_AH_MADE) - made;
	atomic = fabric_count(s->fabric, FABRIC_AH_ATOMIC) - atomic;
	if (differs(s)) {
		check_range(s, made, 0, 2);
		check(s, atomic, 0);
	} else {
		check_range(s, made, 10, LONG_MAX);
		check_range(s, atomic, 10, LONG_MAX);
	}
}

/* By then the cache has let the handles go, and each new one would take half a second. */
SCENARIO(slow_address_handles_delay_no_repeat, IDLE, IB | ROCE)
{
	unsigned int i;

	for (i = 0; i < 12; i++) {
		struct scenario *each = another(s);

		set_ends(each, s->port, new_host(s));
		reach(each, REQ_SENT);
	}
	fabric_set_faults(s->fabric, &(struct fabric_faults) { .ah_delay_us = 500000 });
	fsleep((ACTIVE_INTERVAL * 9 / 8 + 200) * USEC_PER_MSEC);
	check(s, peer_discards(s, REQ), 12);
}

SCENARIO(slow_address_handles_for_other_flow_labels_delay_no_timer, IDLE, ROCE)
{
	struct scenario *other = another(s);
	unsigned int i;

	for (i = 0; i < 24; i++) {
		s->path.flow_label = cpu_to_be32(i + 1);
		connect_another(s);
	}
	set_ends(other, s->port, s->peer2);
	msleep(ACTIVE_INTERVAL - PASSIVE_INTERVAL * 3 / 4);
	reach(other, REP_SENT);
	fabric_set_faults(s->fabric, &(struct fabric_faults) { .ah_delay_us = 500000 });
	peer_gets_again(other, 1, PASSIVE_INTERVAL);
	/* The first REQs and one copy of each, although 24 new handles would take seconds. */
	msleep(300);
	check(s, peer_discards(s, REQ), 2 * 24);
	stop_watching(s);
}

SCENARIO(slow_address_handle_for_a_stale_connection_delays_no_message, PASSIVE, IB | OURS)
{
	struct scenario *again = another(s), *other = another(s);

	reach(other, PASSIVE);
	quiet_for(s, 5000);
	fabric_set_faults(s->fabric, &(struct fabric_faults) { .ah_delay_us = 500000 });
	peer_sends(again, REQ, { QPN, s->peer_qpn });
	proceed(other, DREQ_RCVD);
	between(s, 400, 1200);
	peer_gets(s, DREQ);
	msleep(1000);
	peer_gets_refusal(again, STALE_CONN);
}

/* Not an established ID: stock hangs the machine on that. */
SCENARIO(ids_survive_their_device, IDLE, IB | ROCE)
{
	struct scenario *idle = on_new_device(s, NULL);

	s = another(idle);
	reach(s, REQ_RCVD);
	remove_device(s);
	quiet_for(s, 1000);

	check(s, s->id->state, differs(s) ? IB_CM_IDLE : IB_CM_REQ_RCVD);
	refused(s, ib_cm_notify(s->id, IB_EVENT_COMM_EST), -ENODEV);
	refused(s, ib_send_cm_rep(s->id, &s->rep), -EINVAL);
	refused(idle, ib_send_cm_req(idle->id, &idle->req), -EINVAL);
	destroy(s);
}

SCENARIO(removal_ends_every_state_silently, IDLE, IB_GRH | ROCE | OURS)
{
	struct scenario *model = on_new_device(s, NULL), *each[ilog2(MRA_LAP_RCVD) + 1] = {};
	unsigned long stages = (ANY_STATE | MRA_LAP_SENT | LAP_SENT) & ~(CLOSED | TIMEWAIT);
	unsigned int bit;
	ktime_t start;

	for_each_set_bit(bit, &stages, ARRAY_SIZE(each)) {
		each[bit] = another(model);
		reach(each[bit], BIT(bit));
	}
	start = ktime_get();
	remove_device(model);
	check_range(s, ktime_ms_delta(ktime_get(), start), 0, ACTIVE_INTERVAL / 2);
	/* Repeats may have fallen due while the later connections were made. */
	peer_discards(s, SIDR_REQ);
	quiet_for(s, 20000);
	for_each_set_bit(bit, &stages, ARRAY_SIZE(each))
		destroy(each[bit]);
}

/* The device's last put, at the end of the case, checks the GID references. */
SCENARIO(every_call_is_safe_after_migration_and_removal, IDLE, IB_GRH | OURS)
{
	struct ib_qp_attr attr;
	int mask;

	s = on_new_device(s, NULL);
	reach(s, LAP_IDLE);
	remove_device(s);
	refused(s, ib_send_cm_req(s->id, &s->req), -EINVAL);
	refused(s, ib_send_cm_rep(s->id, &s->rep), -EINVAL);
	refused(s, ib_send_cm_rtu(s->id, NULL, 0), -EINVAL);
	refused(s, ib_send_cm_mra(s->id, MRA_TIMEOUT, NULL, 0), -EINVAL);
	refused(s, ib_prepare_cm_mra(s->id), -EINVAL);
	refused(s, ib_send_cm_rej(s->id, IB_CM_REJ_NO_QP, NULL, 0, NULL, 0), -EINVAL);
	refused(s, ib_send_cm_dreq(s->id, NULL, 0), -EINVAL);
	refused(s, ib_send_cm_drep(s->id, NULL, 0), -EINVAL);
	refused(s, ib_send_cm_lap(s->id, &s->alternate, NULL, 0), -EINVAL);
	refused(s, ib_send_cm_apr(s->id, IB_CM_APR_SUCCESS, NULL, 0, NULL, 0), -EINVAL);
	refused(s, ib_send_cm_sidr_req(s->id, &s->sidr_req), -EINVAL);
	refused(s, ib_send_cm_sidr_rep(s->id, &s->sidr_rep), -EINVAL);
	refused(s, ib_cm_set_backlog(s->id, 1), -EINVAL);
	refused(s, ib_cm_notify(s->id, IB_EVENT_COMM_EST), -ENODEV);
	refused(s, ib_cm_notify(s->id, IB_EVENT_PATH_MIG), -EINVAL);
	for (attr.qp_state = IB_QPS_INIT; attr.qp_state <= IB_QPS_RTS; attr.qp_state++)
		refused(s, ib_cm_init_qp_attr(s->id, &attr, &mask), -EINVAL);
	destroy(s);
}

SCENARIO(timewait_outlasts_the_device, IDLE, IB)
{
	s = on_new_device(s, NULL);
	reach(s, TIMEWAIT);
	remove_device(s);
	timewait_ends(s);
}

SCENARIO(deleted_address_ends_its_lingering_dreq, IDLE, ROCE | ROCE6 | OURS)
{
	long stale = fabric_count(s->fabric, FABRIC_STALE_SOURCE);
	struct scenario *other = on_new_device(s, NULL);
	unsigned int address = FABRIC_ROUTER - 1;
	struct fabric_packet *req;
	const struct ib_gid_attr *gid;

	s = another(other);
	ok(s, fabric_add_ip(s->device, 1, address));
	req = peer_drafts(s, REQ);
	req->dst.gid = fabric_host_addr(s->fabric, address).gid;
	wire_set(req, PRI_REMOTE_GUID, be64_to_cpu(req->dst.gid.global.interface_id));
	peer_posts(s, req);
	gid = rdma_get_gid_attr(s->device, 1, req_event(s)->ppath_sgid_attr->index);
	ok(s, PTR_ERR_OR_ZERO(gid));
	ok(s, ib_send_cm_rep(s->id, &s->rep) ?: ib_cm_notify(s->id, IB_EVENT_COMM_EST));
	consumer_gets(s, USER_ESTABLISHED, ESTABLISHED);
	destroy(s);
	check_bytes(s, &peer_waits_for(s, DREQ)->packet.src.gid, &req->dst.gid, 16);
	peer_discards(s, REP);

	ok(s, fabric_delete_ip(s->device, 1, address));
	quiet_for(s, 500);
	check(s, admin_gid_references(gid), 1);
	rdma_put_gid_attr(gid);
	quiet_for(s, 3 * PASSIVE_INTERVAL);
	check(s, fabric_count(s->fabric, FABRIC_STALE_SOURCE), stale);
	reach(other, PASSIVE);
}

/* The core's cache empties a slot for a moment each time that it reloads the table. */
SCENARIO(send_from_an_empty_gid_slot, IDLE, IB_GRH)
{
	s = on_new_device(s, NULL);
	reach(s, ACTIVE);
	fabric_set_gid(s->device, 1, &(union ib_gid) {});
	ok(s, ib_send_cm_dreq(s->id, NULL, 0));
	if (!differs(s))
		peer_gets(s, DREQ);
	quiet(s);
	fabric_set_gid(s->device, 1, NULL);
	after(s, ACTIVE_INTERVAL);
	peer_gets(s, DREQ);
}

/* As when a subnet manager changes the subnet prefix. */
SCENARIO(send_from_a_replaced_gid, IDLE, IB_GRH)
{
	union ib_gid other;

	s = on_new_device(s, NULL);
	reach(s, ACTIVE);
	other = s->path.sgid;
	other.raw[7] ^= 1;
	fabric_set_gid(s->device, 1, &other);
	ok(s, ib_send_cm_dreq(s->id, NULL, 0));
	peer_waits_for(s, DREQ);
	peer_sends(s, DREP, { PORT, s->port2 });
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
}

#define SPARE_ADDRESS (FABRIC_ROUTER - 1)

static const struct fabric_packet *to_spare_address(struct scenario *s, enum message type)
{
	struct fabric_packet *packet = peer_drafts(s, type);

	packet->dst.gid = fabric_host_addr(s->fabric, SPARE_ADDRESS).gid;
	if (type == REQ)
		wire_set(packet, PRI_REMOTE_GUID, be64_to_cpu(packet->dst.gid.global.interface_id));
	return packet;
}

/* A connection whose local address has been deleted. */
static struct scenario *without_its_address(struct scenario *s)
{
	s = on_new_device(s, NULL);
	ok(s, fabric_add_ip(s->device, 1, SPARE_ADDRESS));
	peer_posts(s, to_spare_address(s, REQ));
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	peer_waits_for(s, REP);
	peer_posts(s, to_spare_address(s, RTU));
	consumer_gets(s, RTU_RECEIVED, ESTABLISHED);
	ok(s, fabric_delete_ip(s->device, 1, SPARE_ADDRESS));
	return s;
}

static void peer_gets_from_spare_address(struct scenario *s, enum message type, long stale)
{
	union ib_gid gid = fabric_host_addr(s->fabric, SPARE_ADDRESS).gid;

	check_bytes(s, &peer_waits_for(s, type)->packet.src.gid, &gid, sizeof(gid));
	check(s, fabric_count(s->fabric, FABRIC_STALE_SOURCE), stale);
}

/* Returns whether the call succeeded. Stock's fails once the address has been deleted. */
static bool could_send(struct scenario *s, int error)
{
	check(s, error, differs(s) ? 0 : -EINVAL);
	if (error)
		state_is(s, TIMEWAIT);
	return !error;
}

SCENARIO(disconnect_after_our_address_has_come_back, IDLE, ROCE | ROCE6)
{
	long stale = fabric_count(s->fabric, FABRIC_STALE_SOURCE);

	s = without_its_address(s);
	ok(s, fabric_add_ip(s->device, 1, SPARE_ADDRESS));
	if (!could_send(s, ib_send_cm_dreq(s->id, NULL, 0)))
		return;
	peer_gets_from_spare_address(s, DREQ, stale);
	peer_posts(s, to_spare_address(s, DREP));
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
}

SCENARIO(peer_disconnects_after_our_address_has_come_back, IDLE, ROCE)
{
	long stale = fabric_count(s->fabric, FABRIC_STALE_SOURCE);

	s = without_its_address(s);
	ok(s, fabric_add_ip(s->device, 1, SPARE_ADDRESS));
	peer_posts(s, to_spare_address(s, DREQ));
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
	if (could_send(s, ib_send_cm_drep(s->id, NULL, 0)))
		peer_gets_from_spare_address(s, DREP, stale);
}

SCENARIO(disconnect_before_our_address_has_come_back, IDLE, ROCE | OURS)
{
	long stale = fabric_count(s->fabric, FABRIC_STALE_SOURCE);

	s = without_its_address(s);
	ok(s, ib_send_cm_dreq(s->id, NULL, 0));
	ok(s, fabric_add_ip(s->device, 1, SPARE_ADDRESS));
	between(s, 0, 2 * PASSIVE_INTERVAL);
	peer_gets_from_spare_address(s, DREQ, stale);
}

/* rdma_cm reports a disconnect for this event, and none if the call itself fails. */
SCENARIO(disconnect_without_an_address_ends_in_an_event, IDLE, ROCE)
{
	s = without_its_address(s);
	s->fate.lose = true;
	if (!could_send(s, ib_send_cm_dreq(s->id, NULL, 0)))
		return;
	between(s, PASSIVE_INTERVAL, 2 * PASSIVE_INTERVAL);
	consumer_gets(s, DREQ_ERROR, TIMEWAIT);
}

SCENARIO(deleted_netdev_ends_its_lingering_dreq, IDLE, ROCE | OURS)
{
	long stale = fabric_count(s->fabric, FABRIC_STALE_SOURCE);
	struct scenario *other = on_new_device(s, NULL), *owned = another(other);

	s = another(other);
	reach(owned, PASSIVE);
	reach(s, ACTIVE);
	destroy(s);
	peer_gets(s, DREQ);
	fabric_delete_netdev(s->device, 1);
	destroy(owned);
	quiet_for(s, 3 * ACTIVE_INTERVAL);
	check(s, fabric_count(s->fabric, FABRIC_STALE_SOURCE), stale);
	set_ends(other, other->port2, other->peer);
	reach(other, PASSIVE);
}

static struct scenario *from_unresolvable_host(struct scenario *s)
{
	s = another(s);
	set_ends(s, s->port, new_host(s));
	ok(s, fabric_set_neighbour(s->device, 1, s->peer, NULL));
	return s;
}

SCENARIO(unresolvable_sender_and_the_others, IDLE, ROCE | ROCE6)
{
	unsigned int i;

	for (i = 0; i < 3; i++) {
		struct scenario *lost = from_unresolvable_host(s);

		peer_sends(lost, REQ);
	}
	peer_sends(s, REQ);
	if (!differs(s))
		between(s, 2000, 5000);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	quiet_for(s, 5000);
}

SCENARIO(request_waits_for_its_neighbour, IDLE, ROCE | ROCE6)
{
	s = from_unresolvable_host(s);
	peer_sends(s, REQ);
	quiet_for(s, 100);
	ok(s, fabric_set_neighbour(s->device, 1, s->peer, s->path.roce.dmac));
	between(s, 100, 1200);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	s->stage = REQ_RCVD;
	proceed(s, PASSIVE);
}

static void resolve_peer(struct scenario *s)
{
	ok(s, fabric_set_neighbour(s->device, 1, s->peer, s->path.roce.dmac));
	msleep(1200);
}

SCENARIO(copies_of_a_request_that_waits_are_duplicates, IDLE, ROCE)
{
	s = from_unresolvable_host(s);
	peer_sends(s, REQ);
	peer_repeats(s);
	ok(s, fabric_set_neighbour(s->device, 1, s->peer, s->path.roce.dmac));
	peer_repeats(s);
	msleep(2500);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
}

SCENARIO(request_is_given_up_while_it_waits_for_its_neighbour, IDLE, ROCE | ROCE6)
{
	s = from_unresolvable_host(s);
	peer_sends(s, REQ);
	peer_times_out(s, { REMOTE_ID, 0 });
	quiet_for(s, 300);
	resolve_peer(s);
	if (!differs(s)) {
		consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
		consumer_gets(s, REJ_RECEIVED, IDLE);
	}
	quiet(s);
	reach(s, PASSIVE);
}

SCENARIO(request_is_given_up_and_made_again_while_it_waits, IDLE, ROCE | OURS)
{
	s = from_unresolvable_host(s);
	peer_sends(s, REQ);
	peer_times_out(s, { REMOTE_ID, 0 });
	peer_sends(s, REQ, { PSN, 1 });
	resolve_peer(s);
	check(s, req_event(s)->starting_psn, 1);
}
