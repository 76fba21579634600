// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Peers built in hardware, and scripts, use one comm ID, QPN and TID for every
 * connection. Nothing that the CM remembers or repeats may stand in their way.
 */
#include "scenario.h"

/* The peer's next connection, which it cannot tell from its last. */
static struct scenario *next_run(struct scenario *s)
{
	struct scenario *next = another(s);

	next->peer_id = s->peer_id;
	next->peer_qpn = s->peer_qpn;
	return next;
}

/* The peer resets instead of answering. */
static void destroy_unanswered(struct scenario *s)
{
	destroy(s);
	if (in(s, ESTABLISHED))
		peer_gets(s, DREQ);
}

SCENARIO(server_with_one_comm_id_resets, ESTABLISHED | DREQ_SENT, IB | ROCE)
{
	destroy_unanswered(s);
	reach(next_run(s), ACTIVE);
	/* It would take the old connection's DREQ for the new one's. */
	quiet_for(s, 4 * ACTIVE_INTERVAL);
}

SCENARIO(server_with_one_comm_id_is_slow_to_accept, ACTIVE, IB | ROCE)
{
	destroy_unanswered(s);
	s = next_run(s);
	reach(s, MRA_REQ_RCVD);
	quiet_for(s, ACTIVE_INTERVAL * 3 / 2);
	proceed(s, ACTIVE);
	quiet_for(s, 4 * ACTIVE_INTERVAL);
}

SCENARIO(lingering_dreq_goes_on_beside_new_connections, ACTIVE, IB | OURS)
{
	struct scenario *waiting = another(s);

	destroy_unanswered(s);
	reach(another(s), ACTIVE);
	reach(waiting, MRA_REQ_RCVD);
	between(s, ACTIVE_INTERVAL * 3 / 4, ACTIVE_INTERVAL * 5 / 4);
	peer_gets(s, DREQ);
}

SCENARIO(client_with_one_comm_id_resets, ESTABLISHED | DREQ_SENT, IB | ROCE)
{
	destroy_unanswered(s);
	quiet_for(s, 1100);
	reach(next_run(s), PASSIVE);
	quiet_for(s, 4 * ACTIVE_INTERVAL);
}

SCENARIO(client_with_one_comm_id_asks_for_something_else_at_once, PASSIVE, IB | ROCE)
{
	destroy_unanswered(s);
	s = next_run(s);
	peer_sends(s, REQ, { PSN, 1 });
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
	quiet_for(s, 4 * PASSIVE_INTERVAL);
}

SCENARIO(same_req_after_timewait_is_new, CLOSED, IB | ROCE)
{
	unsigned int run;

	/* The first two IDs are still there when the next request comes. */
	for (run = 0; run < 3; run++) {
		s = next_run(s);
		reach(s, CLOSED);
		if (run)
			destroy(s);
	}
}

SCENARIO(same_req_after_its_sender_gave_up_is_new, REQ_RCVD | REP_SENT, IB | ROCE)
{
	peer_times_out(s);
	consumer_gets(s, REJ_RECEIVED, IDLE);
	quiet_for(s, 1100);
	reach(next_run(s), PASSIVE);
}

/* A script that tries until the server is ready must not keep the old answer alive. */
SCENARIO(replayed_rej_does_not_renew_itself, REQ_RCVD, IB | OURS)
{
	unsigned int second;

	destroy(s);
	for (second = 0; second < 10 && peer_discards(s, REJ); second++) {
		msleep(1000);
		peer_sends(s, REQ);
	}
	check_range(s, second, 5, 7);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
}

SCENARIO(same_sidr_req_is_new_in_time, SIDR_REQ_RCVD, IB | ROCE)
{
	ok(s, ib_send_cm_sidr_rep(s->id, &s->sidr_rep));
	peer_gets(s, SIDR_REP);
	quiet_for(s, 10000);
	reach(next_run(s), SIDR_REQ_RCVD);
}

SCENARIO(remembering_can_be_turned_off, REQ_RCVD | DREQ_RCVD, IB | OURS)
{
	admin_set_param(s->test, "max_remembered", 0);
	if (in(s, REQ_RCVD))
		ok(s, ib_send_cm_rej(s->id, IB_CM_REJ_NO_QP, NULL, 0, NULL, 0));
	else
		ok(s, ib_send_cm_drep(s->id, NULL, 0));
	peer_waits_for(s, in(s, REQ_RCVD) ? REJ : DREP);
	reach(next_run(s), PASSIVE);
}

SCENARIO(server_tries_again_with_the_comm_id_of_its_stale_rep, REQ_SENT, IB | ROCE)
{
	struct scenario *old = another(s);

	reach(old, ACTIVE);
	s->peer_qpn = old->peer_qpn;
	peer_sends(s, REP);
	peer_gets(s, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_STALE_CONN });
	peer_gets(old, DREQ);
	peer_sends(old, DREP);
	consumer_gets(old, DREP_RECEIVED, TIMEWAIT);
	destroy(old);
	after(s, ACTIVE_INTERVAL);
	peer_gets(s, REQ);
	proceed(s, ACTIVE);
}

static int agree_slowly(struct endpoint *ep, const struct ib_cm_event *event)
{
	msleep(100);
	return endpoint_agree(ep, event) ?: ep->verdict;
}

/* The peer does not wait for our DREP before it uses its QP, or its comm ID too, again. */
SCENARIO(new_connection_right_behind_the_dreq, ESTABLISHED, IB | ROCE)
{
	struct scenario *model = s;
	unsigned int variant;

	for (variant = 0; variant < 4; variant++) {
		struct scenario *next = next_run(s);
		bool by_rep = variant & 1;

		next->peer_id += variant & 2 ? 0 : 0x10000000;
		if (by_rep)
			reach(next, REQ_SENT);
		s->ep->hook = agree_slowly;
		s->ep->verdict = in(model, PASSIVE);
		peer_sends(s, DREQ);
		if (by_rep)
			peer_sends(next, REP);
		else
			peer_sends(next, REQ, { PSN, 1 });
		msleep(200);
		consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
		peer_gets(s, DREP);
		if (by_rep)
			consumer_gets(next, REP_RECEIVED, REP_RCVD);
		else
			consumer_gets(next, REQ_RECEIVED, REQ_RCVD);
		destroy(s);
		s = another(model);
		reach(s, model->stage);
	}
}

SCENARIO(many_copies_of_a_rep_right_behind_the_dreq, ACTIVE, IB)
{
	struct scenario *next = another(s);
	unsigned int copy;

	next->peer_qpn = s->peer_qpn;
	reach(next, REQ_SENT);
	s->ep->hook = agree_slowly;
	peer_sends(s, DREQ);
	for (copy = 0; copy < 8; copy++)
		peer_sends(next, REP);
	msleep(200);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
	peer_gets(s, DREP);
	consumer_gets(next, REP_RECEIVED, REP_RCVD);
}

SCENARIO(rep_dreq_and_a_new_req_back_to_back, REQ_SENT, IB)
{
	struct scenario *next = another(s);

	next->peer_qpn = s->peer_qpn;
	s->ep->hook = agree_slowly;
	peer_sends(s, REP);
	peer_sends(s, DREQ);
	peer_sends(next, REQ);
	msleep(300);
	endpoint_expect(s->ep, IB_CM_REP_RECEIVED);
	endpoint_expect(s->ep, IB_CM_DREQ_RECEIVED);
	consumer_gets(next, REQ_RECEIVED, REQ_RCVD);
	check(s, peer_discards(s, RTU), 1);
	check(s, peer_discards(s, DREP), 1);
}
