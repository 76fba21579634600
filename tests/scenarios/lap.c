// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Alternate paths on an established connection: LAP, APR and migration. */
#include <rdma/opa_addr.h>

#include "scenario.h"

#define LOCAL_IB	(IB | IB_GRH | OPA)
#define LAP_PENDING	(LAP_SENT | MRA_LAP_RCVD)
#define REARM_MASK	(IB_QP_ALT_PATH | IB_QP_PATH_MIG_STATE)

static void has_no_alternate(struct scenario *s)
{
	check(s, qp_attr(s, RTR)->mask & IB_QP_ALT_PATH, 0);
	check(s, qp_attr(s, RTS)->mask & (IB_QP_SQ_PSN | REARM_MASK), IB_QP_SQ_PSN);
	check(s, ah_host(s, &qp_attr(s, RTR)->attr.ah_attr), s->peer);
}

static void has_the_alternate(struct scenario *s, u8 timeout)
{
	struct qp_attr *qp = qp_attr(s, RTS);

	check(s, qp->mask, REARM_MASK);
	check(s, qp->attr.path_mig_state, IB_MIG_REARM);
	check_alternate(s, qp, timeout);
}

static void migrates(struct scenario *s)
{
	ok(s, ib_cm_notify(s->id, IB_EVENT_PATH_MIG));
	lap_state_is(s, LAP_IDLE);
	set_ends(s, s->port2, s->peer2);
	check(s, qp_attr(s, INIT)->attr.port_num, 2);
	check(s, ah_host(s, &qp_attr(s, RTR)->attr.ah_attr), s->peer);
	ok(s, ib_send_cm_dreq(s->id, NULL, 0));
	peer_gets(s, DREQ);
	peer_sends(s, DREP);
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
}

SCENARIO(lap_event_shows_the_path_from_our_end, ESTABLISHED, LOCAL_IB)
{
	struct sa_path_rec *expected = shown_path(s, s->port2, s->peer2);

	expected->service_id = 0;
	expected->mtu = in(s, ACTIVE) ? IB_MTU_1024 : IB_MTU_2048;
	if (on(s, OPA))
		expected->sgid.global.interface_id = OPA_MAKE_ID(be32_to_cpu(expected->opa.slid));
	s->ep->hook = answer_with_mra;
	peer_sends(s, LAP);
	check_path(s, consumer_gets(s, LAP_RECEIVED, ESTABLISHED)->event.param.lap_rcvd.alternate_path,
		   expected);
	peer_gets(s, MRA, { ABOUT, OF_OTHER });
}

SCENARIO(lap_that_the_consumer_does_not_answer, ESTABLISHED, LOCAL_IB | ROCE | ROCE6)
{
	bool ours = differs(s);

	if (!ours && on(s, ANY_ROCE)) {
		ignored(s, LAP);
		return;
	}
	peer_sends(s, LAP);
	check(s, consumer_gets(s, LAP_RECEIVED, ESTABLISHED)->id.lap_state, IB_CM_LAP_RCVD);
	if (ours) {
		peer_gets(s, APR, { STATUS, IB_CM_APR_UNSUPPORTED });
		has_no_alternate(s);
		lap_state_is(s, LAP_IDLE);
	} else {
		has_the_alternate(s, 20);
		ignored_duplicate(s, LAP);
		ignored(s, REJ, { ABOUT, OF_OTHER });
	}
}

SCENARIO(duplicate_lap_gets_the_mra_again, MRA_LAP_SENT, IB | ROCE)
{
	peer_duplicates(s, LAP);
	peer_gets(s, MRA, { ABOUT, OF_OTHER });
	lap_state_is(s, MRA_LAP_SENT);
	refused(s, ib_send_cm_mra(s->id, MRA_TIMEOUT, NULL, 0), -EINVAL);
	refused(s, ib_cm_notify(s->id, IB_EVENT_PATH_MIG), -EINVAL);
}

SCENARIO(delayed_mra_of_a_lap_waits_for_a_duplicate, ACTIVE, IB)
{
	close_gate(s, s->ep);
	peer_sends(s, LAP);
	refused(s, ib_cm_notify(s->id, IB_EVENT_PATH_MIG), -EINVAL);
	ok(s, ib_send_cm_mra(s->id, IB_CM_MRA_FLAG_DELAY | MRA_TIMEOUT, some_data, MRA_DATA));
	open_gate(s);
	consumer_gets(s, LAP_RECEIVED, ESTABLISHED);
	lap_state_is(s, MRA_LAP_SENT);
	quiet(s);
	peer_duplicates(s, LAP);
	peer_gets(s, MRA, { ABOUT, OF_OTHER });
}

SCENARIO(duplicate_lap_waits_for_the_handler, ACTIVE, IB | ROCE | OURS)
{
	close_gate(s, s->ep);
	peer_sends(s, LAP);
	ignored_duplicate(s, LAP);
	open_gate(s);
	consumer_gets(s, LAP_RECEIVED, ESTABLISHED);
	peer_gets(s, APR, { STATUS, IB_CM_APR_UNSUPPORTED });
}

SCENARIO(lap_after_a_migration_is_offered, LAP_IDLE, IB)
{
	s->ep->hook = answer_with_mra;
	peer_sends(s, LAP);
	consumer_gets(s, LAP_RECEIVED, ESTABLISHED);
	peer_gets(s, MRA, { ABOUT, OF_OTHER });
}

SCENARIO(lap_answers_need_a_lap_of_ours, ESTABLISHED | MRA_LAP_SENT | LAP_IDLE, IB)
{
	ignored(s, APR);
	ignored(s, MRA, { ABOUT, OF_OTHER });
}

SCENARIO(duplicate_rep_after_a_lap, MRA_LAP_SENT, IB)
{
	peer_duplicates(s, REP);
	if (differs(s))
		peer_gets(s, RTU, { DATA, RTU_DATA });
	else
		peer_gets(s, RTU, { TID, s->tid[LAP] }, { DATA, MRA_DATA });
}

SCENARIO(rts_attributes_after_a_migration, LAP_IDLE, IB)
{
	if (differs(s))
		has_no_alternate(s);
	else
		check(s, qp_attr(s, RTS)->mask, REARM_MASK);
}

SCENARIO(dreq_ends_every_lap_state, LAP_STAGES, IB | ROCE)
{
	peer_sends(s, DREQ);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
	quiet_for(s, 20000);
	ok(s, ib_send_cm_drep(s->id, NULL, 0));
	peer_gets(s, DREP);
}

SCENARIO(rej_after_a_lap, LAP_STAGES, IB)
{
	if (!differs(s)) {
		ignored(s, REJ, { ABOUT, OF_OTHER });
		return;
	}
	peer_sends(s, REJ, { ABOUT, OF_OTHER });
	peer_gets(s, DREQ);
	peer_sends(s, DREP);
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
	between(s, ACTIVE_TIMEWAIT - 20, 3000);
	consumer_gets(s, TIMEWAIT_EXIT, IDLE);
	quiet_for(s, 20000);
}

SCENARIO(lap_before_the_connection_is_up, REP_SENT | REP_RCVD, IB)
{
	ignored(s, LAP);
	check(s, !(qp_attr(s, RTR)->mask & IB_QP_ALT_PATH), differs(s));
}

SCENARIO(lap_for_another_qp, ACTIVE, IB)
{
	if (differs(s)) {
		ignored(s, LAP, { QPN, s->qpn + 1 });
		return;
	}
	peer_sends(s, LAP, { QPN, s->qpn + 1 });
	consumer_gets(s, LAP_RECEIVED, ESTABLISHED);
}

SCENARIO(lap_with_an_unknown_gid, ACTIVE, IB | IB_GRH | ROCE)
{
	peer_sends(s, LAP, { ALT_REMOTE_GUID, 0x1234 });
	if (differs(s))
		peer_gets(s, APR, { STATUS, IB_CM_APR_UNSUPPORTED });
	has_no_alternate(s);
	destroy(s);
	peer_gets(s, DREQ);
}

SCENARIO(accepted_lap_loads_the_path, MRA_LAP_SENT, LOCAL_IB | ROCE | ROCE6 | OURS)
{
	has_no_alternate(s);
	refused(s, ib_send_cm_apr(s->id, 0, some_info, 73, NULL, 0), -EINVAL);
	refused(s, ib_send_cm_apr(s->id, 0, NULL, 0, some_data, 149), -EINVAL);
	ok(s, ib_send_cm_apr(s->id, IB_CM_APR_SUCCESS, some_info, 72, some_data, 148));
	peer_gets(s, APR, { INFO_LENGTH, 72 }, { INFO, 72 }, { DATA, 148 });
	lap_state_is(s, LAP_IDLE);
	has_the_alternate(s, 20);

	/* The APR was lost. */
	peer_duplicates(s, LAP);
	peer_takes(s, &s->last_got);
	migrates(s);
}

SCENARIO(refused_lap_loads_no_path, MRA_LAP_SENT, IB | ROCE | OURS)
{
	ok(s, ib_send_cm_apr(s->id, IB_CM_APR_INVALID_SL, NULL, 0, NULL, 0));
	peer_gets(s, APR, { STATUS, IB_CM_APR_INVALID_SL });
	has_no_alternate(s);
	refused(s, ib_cm_notify(s->id, IB_EVENT_PATH_MIG), -EINVAL);
}

SCENARIO(lap_events_are_rate_limited, ACTIVE, IB | OURS)
{
	unsigned int i, events = 0;

	for (i = 1; i <= 50; i++)
		peer_sends(s, LAP, { TID, i });
	while (endpoint_next(s->ep, 0))
		events++;
	check_range(s, events, 1, 10);
	check_range(s, peer_discards(s, APR), events, 50);

	quiet_for(s, 10000);
	proceed(s, MRA_LAP_SENT);
}

SCENARIO(lap_calls_in_the_wrong_state_fail, ANY_STATE | LAP_STAGES, IB | OURS)
{
	if (in(s, ESTABLISHED | LAP_IDLE))
		refused(s, ib_send_cm_lap(s->id, &s->alternate, some_data, 169), -EINVAL);
	else
		refused(s, ib_send_cm_lap(s->id, &s->alternate, NULL, 0), -EINVAL);
	if (!in(s, MRA_LAP_SENT))
		refused(s, ib_send_cm_apr(s->id, IB_CM_APR_SUCCESS, NULL, 0, NULL, 0), -EINVAL);
	if (in(s, LAP_PENDING)) {
		refused(s, ib_send_cm_mra(s->id, MRA_TIMEOUT, NULL, 0), -EINVAL);
		refused(s, ib_cm_notify(s->id, IB_EVENT_PATH_MIG), -EINVAL);
	}
}

SCENARIO(successful_apr_loads_the_path, LAP_PENDING, LOCAL_IB | ROCE | ROCE6 | OURS)
{
	struct ib_cm_apr_event_param *apr;

	has_no_alternate(s);
	ignored(s, APR, { TID, s->tid[LAP] + 1 });
	peer_sends(s, APR, { INFO_LENGTH, 255 }, { INFO, 72 });
	apr = &consumer_gets(s, APR_RECEIVED, ESTABLISHED)->event.param.apr_rcvd;
	check(s, apr->ap_status, IB_CM_APR_SUCCESS);
	check(s, apr->info_len, 72);
	check_bytes(s, apr->apr_info, some_info, 72);
	has_the_alternate(s, 19);
	quiet_for(s, 20000);
	migrates(s);
}

SCENARIO(failed_apr_loads_no_path, LAP_PENDING, IB | ROCE | OURS)
{
	u64 tid = s->tid[LAP];

	peer_sends(s, APR, { STATUS, IB_CM_APR_INVALID_GID });
	check(s, consumer_gets(s, APR_RECEIVED, ESTABLISHED)->event.param.apr_rcvd.ap_status,
	      IB_CM_APR_INVALID_GID);
	has_no_alternate(s);
	ok(s, ib_send_cm_lap(s->id, &s->alternate, some_data, 168));
	peer_gets(s, LAP, { DATA, 168 });
	check(s, s->tid[LAP] == tid, false);
}

SCENARIO(unanswered_lap_repeats_and_fails, LAP_PENDING, IB | ROCE | OURS)
{
	peer_gets_again(s, 1, in(s, LAP_SENT) ? ACTIVE_INTERVAL : MRA_MS + ACTIVE_TIMEWAIT);
	peer_gets_again(s, RETRIES - 1, ACTIVE_INTERVAL);
	after(s, ACTIVE_INTERVAL);
	check(s, consumer_gets(s, LAP_ERROR, ESTABLISHED)->event.param.send_status,
	      IB_WC_RESP_TIMEOUT_ERR);
	has_no_alternate(s);
	ignored(s, APR);
}

SCENARIO(crossed_lap_is_refused, LAP_PENDING, IB | ROCE | OURS)
{
	struct fabric_packet *apr = peer_drafts(s, APR);

	peer_sends(s, LAP);
	peer_gets(s, APR, { STATUS, IB_CM_APR_REJECT });
	peer_posts(s, apr);
	consumer_gets(s, APR_RECEIVED, ESTABLISHED);
}

SCENARIO(late_lap_answers_do_not_touch_the_dreq, LAP_PENDING, IB | ROCE | OURS)
{
	ok(s, ib_send_cm_dreq(s->id, NULL, 0));
	peer_gets(s, DREQ);
	ignored(s, MRA, { ABOUT, OF_OTHER });
	ignored(s, APR);
	peer_gets_again(s, RETRIES, ACTIVE_INTERVAL);
	after(s, ACTIVE_INTERVAL);
	consumer_gets(s, DREQ_ERROR, TIMEWAIT);
	timewait_ends(s);
	quiet_for(s, 20000);
}

SCENARIO(duplicate_rep_does_not_touch_the_lap, LAP_SENT, IB | OURS)
{
	struct fabric_packet lap = s->last_got;

	peer_duplicates(s, REP);
	peer_gets(s, RTU, { DATA, RTU_DATA });
	after(s, ACTIVE_INTERVAL);
	peer_takes(s, &lap);
}

SCENARIO(destroy_cancels_the_lap, LAP_PENDING, IB | ROCE | OURS)
{
	destroy(s);
	peer_gets(s, DREQ);
	peer_sends(s, DREP);
	quiet_for(s, 20000);
}

SCENARIO(migration_moves_the_connection, IDLE, IB | OPA)
{
	struct scenario *passive = another(s);

	s->req.alternate_path = &s->alternate;
	reach(s, ACTIVE);
	migrates(s);
	after(s, 2048);
	consumer_gets(s, TIMEWAIT_EXIT, IDLE);

	passive->req.alternate_path = &passive->alternate;
	reach(passive, PASSIVE);
	ok(s, ib_cm_notify(passive->id, IB_EVENT_PATH_MIG));
	ok(s, ib_send_cm_dreq(passive->id, NULL, 0));
	peer_gets(passive, DREQ, { PORT, passive->port2 }, { PEER, passive->peer2 });
}

SCENARIO(migration_without_an_alternate, ESTABLISHED, IB)
{
	if (differs(s)) {
		refused(s, ib_cm_notify(s->id, IB_EVENT_PATH_MIG), -EINVAL);
		destroy(s);
		peer_gets(s, DREQ);
	} else {
		ok(s, ib_cm_notify(s->id, IB_EVENT_PATH_MIG));
		check(s, ib_send_cm_dreq(s->id, NULL, 0), -EINVAL);
		/* Timewait is now 1 ms on one side and hours on the other. */
		check(s, !!endpoint_next(s->ep, 100), in(s, PASSIVE));
	}
}

SCENARIO(migration_uses_up_the_alternate, LAP_IDLE, IB_GRH | OURS)
{
	refused(s, ib_cm_notify(s->id, IB_EVENT_PATH_MIG), -EINVAL);
}
