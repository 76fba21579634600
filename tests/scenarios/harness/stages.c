// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How each stage is reached from the one before it. Every step is checked as in a scenario. */
#include "run.h"

static void listen(struct scenario *s)
{
	ok(s, ib_cm_listen(s->id, fresh_service_id()));
	state_is(s, LISTEN);
}

static void send_req(struct scenario *s)
{
	ok(s, ib_send_cm_req(s->id, &s->req));
	peer_gets(s, REQ);
	state_is(s, REQ_SENT);
}

static void get_mra_of_req(struct scenario *s)
{
	peer_sends(s, MRA, { ABOUT, OF_REQ });
	consumer_gets(s, MRA_RECEIVED, MRA_REQ_RCVD);
}

static void get_rep(struct scenario *s)
{
	peer_sends(s, REP);
	consumer_gets(s, REP_RECEIVED, REP_RCVD);
}

static void send_mra_of_rep(struct scenario *s)
{
	ok(s, ib_send_cm_mra(s->id, MRA_TIMEOUT, some_data, MRA_DATA));
	peer_gets(s, MRA, { ABOUT, OF_REP });
	state_is(s, MRA_REP_SENT);
}

static void send_rtu(struct scenario *s)
{
	ok(s, ib_send_cm_rtu(s->id, some_data, RTU_DATA));
	peer_gets(s, RTU, { DATA, RTU_DATA });
	state_is(s, ESTABLISHED);
}

static void get_req(struct scenario *s)
{
	peer_sends(s, REQ);
	consumer_gets(s, REQ_RECEIVED, REQ_RCVD);
}

static void send_mra_of_req(struct scenario *s)
{
	ok(s, ib_send_cm_mra(s->id, MRA_TIMEOUT, some_data, MRA_DATA));
	peer_gets(s, MRA, { ABOUT, OF_REQ });
	state_is(s, MRA_REQ_SENT);
}

static void send_rep(struct scenario *s)
{
	ok(s, ib_send_cm_rep(s->id, &s->rep));
	peer_gets(s, REP);
	state_is(s, REP_SENT);
}

static void get_mra_of_rep(struct scenario *s)
{
	peer_sends(s, MRA, { ABOUT, OF_REP });
	consumer_gets(s, MRA_RECEIVED, MRA_REP_RCVD);
}

static void get_rtu(struct scenario *s)
{
	peer_sends(s, RTU);
	consumer_gets(s, RTU_RECEIVED, ESTABLISHED);
}

static void send_dreq(struct scenario *s)
{
	ok(s, ib_send_cm_dreq(s->id, NULL, 0));
	peer_gets(s, DREQ);
	state_is(s, DREQ_SENT);
}

static void get_dreq(struct scenario *s)
{
	peer_sends(s, DREQ);
	consumer_gets(s, DREQ_RECEIVED, DREQ_RCVD);
}

static void send_drep(struct scenario *s)
{
	ok(s, ib_send_cm_drep(s->id, some_data, DREP_DATA));
	peer_gets(s, DREP, { DATA, DREP_DATA });
	state_is(s, TIMEWAIT);
}

static void sit_out_timewait(struct scenario *s)
{
	after(s, PASSIVE_TIMEWAIT);
	consumer_gets(s, TIMEWAIT_EXIT, IDLE);
}

static void send_sidr_req(struct scenario *s)
{
	ok(s, ib_send_cm_sidr_req(s->id, &s->sidr_req));
	peer_gets(s, SIDR_REQ);
	state_is(s, SIDR_REQ_SENT);
}

static void get_sidr_req(struct scenario *s)
{
	peer_sends(s, SIDR_REQ);
	consumer_gets(s, SIDR_REQ_RECEIVED, SIDR_REQ_RCVD);
}

int answer_with_mra(struct endpoint *ep, const struct ib_cm_event *event)
{
	KUNIT_EXPECT_EQ(ep->test, ib_send_cm_mra(ep->id, MRA_TIMEOUT, some_data, MRA_DATA), 0);
	ep->hook = NULL;
	return 0;
}

static void send_mra_of_lap(struct scenario *s)
{
	s->ep->hook = answer_with_mra;
	peer_sends(s, LAP);
	consumer_gets(s, LAP_RECEIVED, ESTABLISHED);
	peer_gets(s, MRA, { ABOUT, OF_OTHER });
	lap_state_is(s, MRA_LAP_SENT);
}

/* Stock's only way to LAP_IDLE is a migration. */
static void migrate(struct scenario *s)
{
	s->req.alternate_path = &s->alternate;
	reach(s, ACTIVE);
	ok(s, ib_cm_notify(s->id, IB_EVENT_PATH_MIG));
	lap_state_is(s, LAP_IDLE);

	s->req.alternate_path = NULL;
	swap(s->port, s->port2);
	swap(s->peer, s->peer2);
	set_ends(s, s->port, s->peer);
	usual_path(s, s->port2, s->peer2, &s->alternate);
}

static void send_lap(struct scenario *s)
{
	ok(s, ib_send_cm_lap(s->id, &s->alternate, NULL, 0));
	peer_gets(s, LAP);
	lap_state_is(s, LAP_SENT);
}

static void get_mra_of_lap(struct scenario *s)
{
	peer_sends(s, MRA, { ABOUT, OF_OTHER });
	consumer_gets(s, MRA_RECEIVED, ESTABLISHED);
	lap_state_is(s, MRA_LAP_RCVD);
}

#define STAGE_ON(name, parent, step, stock, ours) \
	[const_ilog2(name)] = { #name, parent, step, stock, ours }
#define STAGE(name, parent, step) STAGE_ON(name, parent, step, ALL_LINKS, ALL_LINKS)

static const struct stage_def stages[] = {
	STAGE(IDLE, IDLE, NULL),
	STAGE(LISTEN, IDLE, listen),
	STAGE(REQ_SENT, IDLE, send_req),
	STAGE(MRA_REQ_RCVD, REQ_SENT, get_mra_of_req),
	STAGE(REP_RCVD, REQ_SENT, get_rep),
	STAGE(MRA_REP_SENT, REP_RCVD, send_mra_of_rep),
	STAGE(ACTIVE, REP_RCVD, send_rtu),
	STAGE(REQ_RCVD, IDLE, get_req),
	STAGE(MRA_REQ_SENT, REQ_RCVD, send_mra_of_req),
	STAGE(REP_SENT, REQ_RCVD, send_rep),
	STAGE(MRA_REP_RCVD, REP_SENT, get_mra_of_rep),
	STAGE(PASSIVE, REP_SENT, get_rtu),
	STAGE(DREQ_SENT, ACTIVE, send_dreq),
	STAGE(DREQ_RCVD, PASSIVE, get_dreq),
	STAGE(TIMEWAIT, DREQ_RCVD, send_drep),
	STAGE(CLOSED, TIMEWAIT, sit_out_timewait),
	STAGE(SIDR_REQ_SENT, IDLE, send_sidr_req),
	STAGE(SIDR_REQ_RCVD, IDLE, get_sidr_req),
	STAGE_ON(MRA_LAP_SENT, ACTIVE, send_mra_of_lap, ANY_IB, ALL_LINKS),
	/* With a GRH, stock's migration unbalances the GID references. */
	STAGE_ON(LAP_IDLE, IDLE, migrate, IB | OPA, IB | IB_GRH | OPA),
	STAGE_ON(LAP_SENT, ACTIVE, send_lap, 0, ALL_LINKS),
	STAGE_ON(MRA_LAP_RCVD, LAP_SENT, get_mra_of_lap, 0, ALL_LINKS),
};

const struct stage_def *stage_def(enum stage stage)
{
	return &stages[__ffs(stage)];
}

void __proceed(struct scenario *s, enum stage stage)
{
	enum stage parent = stage_def(stage)->parent;

	/* An MRA is no detour: the next step is the same after it. */
	if (in(s, AWAITING_REP) && stage == REQ_SENT)
		return;
	if (in(s, OWING_RTU) && stage == REP_RCVD)
		return;
	if (in(s, OWING_REP) && stage == REQ_RCVD)
		return;
	if (in(s, AWAITING_RTU) && stage == REP_SENT)
		return;
	if (in(s, stage))
		return;

	KUNIT_ASSERT_NE_MSG(s->test, stage, IDLE, "%s: not on the way", s->run->where);
	__proceed(s, parent);
	stage_def(stage)->step(s);
	s->stage = stage;
}

void __reach(struct scenario *s, enum stage stage)
{
	s->stage = IDLE;
	__proceed(s, stage);
}

const char *stage_name(const struct scenario *s)
{
	return stage_def(s->stage)->name;
}

int about(const struct scenario *s)
{
	if (in(s, AWAITING_REP))
		return OF_REQ;
	return in(s, AWAITING_RTU) ? OF_REP : OF_OTHER;
}

struct fabric_packet *as_our_rej(struct scenario *s, struct fabric_packet *rej)
{
	wire_set(rej, ABOUT, in(s, OWING_REP) ? OF_REQ : in(s, OWING_RTU) ? OF_REP : OF_OTHER);
	if (in(s, REQ_RCVD))
		wire_set(rej, LOCAL_ID, 0);
	if (in(s, REQ_SENT) || (in(s, MRA_REQ_RCVD) && !differs(s)))
		wire_set(rej, REMOTE_ID, 0);
	return rej;
}

unsigned int timewait_ms(const struct scenario *s)
{
	return in(s, ACTIVE_SIDE | LAP_STAGES) ? ACTIVE_TIMEWAIT : PASSIVE_TIMEWAIT;
}

enum message pending(const struct scenario *s)
{
	if (in(s, AWAITING_REP))
		return REQ;
	if (in(s, AWAITING_RTU))
		return REP;
	if (in(s, LAP_SENT | MRA_LAP_RCVD))
		return LAP;
	return in(s, DREQ_SENT) ? DREQ : SIDR_REQ;
}

unsigned int interval_ms(const struct scenario *s)
{
	if (in(s, SIDR_REQ_SENT))
		return SIDR_INTERVAL;
	return in(s, ACTIVE_SIDE | LAP_STAGES) ? ACTIVE_INTERVAL : PASSIVE_INTERVAL;
}
