// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ib_cm_init_qp_attr(). */
#include "scenario.h"

#define INIT_MASK	(IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PKEY_INDEX | IB_QP_PORT)
#define RTR_MASK	(IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN)
#define RESPONDER_MASK	(IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER)
#define RTS_MASK	(IB_QP_STATE | IB_QP_SQ_PSN)
#define INITIATOR_MASK	(IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC | IB_QP_TIMEOUT)
#define FULL_ACCESS	(IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC)

#define WITH_ATTRIBUTES (OWING_REP | AWAITING_RTU | OWING_RTU | ESTABLISHED)

SCENARIO(qp_attributes_need_a_connection, ANY_STATE, IB)
{
	struct ib_qp_attr attr;
	int state, mask;

	for (state = IB_QPS_RESET; state <= IB_QPS_ERR; state++) {
		bool legal = in(s, WITH_ATTRIBUTES) && state >= IB_QPS_INIT && state <= IB_QPS_RTS;

		legal |= in(s, AWAITING_REP) && state == IB_QPS_INIT;
		attr.qp_state = state;
		mask = -1;
		check(s, ib_cm_init_qp_attr(s->id, &attr, &mask), legal ? 0 : -EINVAL);
		check(s, mask == -1, !legal);
	}
}

static void check_init(struct scenario *s, int access)
{
	struct qp_attr *qp = qp_attr(s, INIT);

	check(s, qp->mask, INIT_MASK);
	check(s, qp->attr.qp_access_flags, access);
	check(s, qp->attr.pkey_index, 0);
	check(s, qp->attr.port_num, 1);
}

SCENARIO(init_attributes, WITH_ATTRIBUTES | AWAITING_REP, IB | ROCE)
{
	check_init(s, FULL_ACCESS);
}

SCENARIO(no_responder_resources_means_write_access_only, IDLE, IB)
{
	peer_sends(s, REQ, { INITIATOR_DEPTH, 0 });
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	check_init(s, IB_ACCESS_REMOTE_WRITE);

	s = another(s);
	reach(s, REQ_SENT);
	peer_sends(s, REP, { INITIATOR_DEPTH, 0 });
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
	check_init(s, IB_ACCESS_REMOTE_WRITE);
}

SCENARIO(either_flush_capability_gives_both_rights, IDLE, IB)
{
	struct fabric_device_config config = { DEVICE_ACK_DELAY, IB_DEVICE_FLUSH_GLOBAL };

	do {
		s = on_new_device(s, &config);
		reach(s, REQ_RCVD);
		check_init(s, FULL_ACCESS | IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_FLUSH_PERSISTENT);
		config.cap_flags ^= IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_FLUSH_PERSISTENT;
	} while (config.cap_flags != IB_DEVICE_FLUSH_GLOBAL);
}

/* ib_ipoib asks in REQ_RCVD, before there is a REP. */
SCENARIO(rtr_attributes, REQ_RCVD | REP_SENT | REP_RCVD, ALL_LINKS)
{
	struct qp_attr *qp = qp_attr(s, RTR);

	check(s, qp->mask, RTR_MASK | RESPONDER_MASK);
	check(s, qp->attr.path_mtu, in(s, REP_RCVD) ? IB_MTU_1024 : IB_MTU_2048);
	check(s, qp->attr.dest_qp_num, s->peer_qpn);
	check(s, qp->attr.rq_psn, in(s, REP_RCVD) ? 0x111213 : in(s, REP_SENT) ? 0x212223 : 0);
	check(s, qp->attr.max_dest_rd_atomic, in(s, REP_RCVD) ? 10 : in(s, REP_SENT) ? 7 : 8);
	check(s, qp->attr.min_rnr_timer, 0);
	check_address(s, &qp->attr.ah_attr, s->port, s->peer);
	check(s, qp->attr.timeout, UNTOUCHED);
	check(s, qp->attr.alt_port_num, UNTOUCHED * 0x01010101U);
}

SCENARIO(rts_attributes, WITH_ATTRIBUTES, IB | ROCE)
{
	struct qp_attr *qp = qp_attr(s, RTS);
	bool active = in(s, ACTIVE_SIDE);

	check(s, qp->mask, RTS_MASK | INITIATOR_MASK);
	check(s, qp->attr.sq_psn, active ? 0x717273 : 0x515253);
	check(s, qp->attr.retry_cnt, active ? 5 : 3);
	check(s, qp->attr.rnr_retry, active ? 2 : 1);
	check(s, qp->attr.max_rd_atomic, active ? 11 : in(s, OWING_REP) ? 9 : 3);
	check(s, qp->attr.timeout, active ? 17 : 18);
	check(s, qp->attr.min_rnr_timer, UNTOUCHED);
}

SCENARIO(attributes_of_uc, IDLE, IB)
{
	peer_sends(s, REQ, { TRANSPORT, 1 });
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	check(s, qp_attr(s, RTR)->mask, RTR_MASK);
	check(s, qp_attr(s, RTS)->mask, RTS_MASK);
}

SCENARIO(attributes_of_the_xrc_target, IDLE, IB)
{
	peer_sends(s, REQ, { TRANSPORT, 3 }, { EXTENDED_TRANSPORT, 1 });
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	check(s, qp_attr(s, RTR)->mask, RTR_MASK | RESPONDER_MASK);
	check(s, qp_attr(s, RTS)->mask, RTS_MASK | IB_QP_TIMEOUT);
	check(s, qp_attr(s, RTS)->attr.timeout, 18);
}

SCENARIO(attributes_of_the_xrc_initiator, IDLE, IB)
{
	s->req.qp_type = IB_QPT_XRC_INI;
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_waits_for(s, REQ);
	peer_sends(s, REP, { QPN, 0 }, { EECN, s->peer_qpn });
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
	check(s, qp_attr(s, RTR)->mask, RTR_MASK);
	check(s, qp_attr(s, RTR)->attr.dest_qp_num, s->peer_qpn);
	check(s, qp_attr(s, RTS)->mask, RTS_MASK | INITIATOR_MASK);
	check(s, qp_attr(s, RTS)->attr.retry_cnt, 5);
}

SCENARIO(attributes_with_an_alternate_path, IDLE, IB | IB_GRH | OPA)
{
	struct scenario *sides[] = { s, another(s) };
	unsigned int passive;

	for (passive = 0; passive < 2; passive++) {
		s = sides[passive];
		s->req.alternate_path = &s->alternate;
		reach(s, passive ? PASSIVE : ACTIVE);
		check(s, qp_attr(s, RTR)->mask, RTR_MASK | RESPONDER_MASK | IB_QP_ALT_PATH);
		check_alternate(s, qp_attr(s, RTR), passive ? 20 : 19);
		check(s, qp_attr(s, RTS)->mask, RTS_MASK | INITIATOR_MASK | IB_QP_PATH_MIG_STATE);
		check(s, qp_attr(s, RTS)->attr.path_mig_state, IB_MIG_REARM);
	}
}

SCENARIO(ack_timeouts_follow_the_reps_delay, IDLE, IB)
{
	/* The REP's delay, and what it makes of life times 16 and 18. */
	static const u8 rows[][3] = {
		{ 0, 17, 19 }, { 16, 18, 19 }, { 17, 18, 19 }, { 18, 19, 20 }, { 20, 20, 21 },
		{ 31, 31, 31 },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++, s = another(s)) {
		s->req.alternate_path = &s->alternate;
		reach(s, REQ_SENT);
		peer_sends(s, REP, { ACK_DELAY, rows[i][0] });
		consumer_gets(s, REP_RECEIVED, REP_RCVD);
		check(s, qp_attr(s, RTS)->attr.timeout, rows[i][1]);
		check(s, qp_attr(s, RTR)->attr.alt_timeout, rows[i][2]);
	}
}
