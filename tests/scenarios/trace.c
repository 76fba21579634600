// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tracepoints. Those that stock also has must print the same lines. */
#include <linux/trace_events.h>

#include "scenario.h"

#define TRACE "/sys/kernel/tracing/trace"

static void stop_tracing(void *unused)
{
	trace_set_clr_event("ib_cma", NULL, 0);
}

static void start_tracing(struct scenario *s)
{
	struct file *trace = filp_open(TRACE, O_WRONLY | O_TRUNC, 0);

	ok(s, PTR_ERR_OR_ZERO(trace));
	__fput_sync(trace);
	ok(s, kunit_add_action(s->test, stop_tracing, NULL));
	ok(s, trace_set_clr_event("ib_cma", NULL, 1));
}

static void traced_send(struct scenario *s, const char *text, const char *event, const char *state)
{
	one_line(s, text, "* icm_%s: local_id=%u remote_id=%u state=%s lap_state=LAP_UNINIT", event,
		 s->local_id, s->peer_id, state);
}

SCENARIO(trace_of_the_active_side, IDLE, IB)
{
	const char *text;

	start_tracing(s);
	reach(s, MRA_REP_SENT);
	proceed(s, ACTIVE);
	peer_sends(s, REP);
	peer_gets(s, RTU, { DATA, RTU_DATA });
	proceed(s, DREQ_SENT);

	text = read_file(s, TRACE);
	one_line(s, text, "* icm_send_req: local_id=%u remote_id=0 state=IDLE lap_state=LAP_UNINIT",
		 s->local_id);
	traced_send(s, text, "send_mra", "REP_RCVD");
	traced_send(s, text, "send_rtu", "MRA_REP_SENT");
	traced_send(s, text, "send_dup_rep", "ESTABLISHED");
	traced_send(s, text, "send_dreq", "ESTABLISHED");
	check_no_private_data(s, text);
}

SCENARIO(trace_of_the_passive_side, IDLE, IB)
{
	const char *text;

	start_tracing(s);
	reach(s, MRA_REQ_SENT);
	peer_sends(s, REQ);
	peer_gets(s, MRA, { ABOUT, OF_REQ });
	proceed(s, TIMEWAIT);

	text = read_file(s, TRACE);
	traced_send(s, text, "send_dup_req", "MRA_REQ_SENT");
	traced_send(s, text, "send_rep", "MRA_REQ_SENT");
	traced_send(s, text, "send_drep", "TIMEWAIT");
	check_no_private_data(s, text);
}

SCENARIO(trace_of_sidr_and_its_timeout, IDLE, IB)
{
	struct scenario *server = another(s);
	const char *text;

	start_tracing(s);
	reach(server, SIDR_REQ_RCVD);
	ok(s, ib_send_cm_sidr_rep(server->id, &server->sidr_rep));
	reach(s, SIDR_REQ_SENT);
	endpoint_expect(s->ep, IB_CM_SIDR_REQ_ERROR);
	stop_watching(s);

	text = read_file(s, TRACE);
	traced_send(server, text, "send_sidr_rep", "SIDR_REQ_RCVD");
	s->peer_id = 0;
	traced_send(s, text, "send_sidr_req", "IDLE");
	one_line(s, text, "* icm_mad_send_err: state=SIDR_REQ_SENT completion status=RESP_TIMEOUT_ERR");
	check_no_private_data(s, text);
}

SCENARIO(trace_of_refusals, REQ_RCVD, IB)
{
	struct scenario *unknown = another(s);
	const char *text;

	start_tracing(s);
	ok(s, ib_send_cm_rej(s->id, IB_CM_REJ_NO_QP, some_info, 72, some_data, 148));
	peer_sends(unknown, REQ, { SERVICE_ID, 1 });
	peer_sends(unknown, DREQ, { REMOTE_ID, 77 });
	stop_watching(s);

	text = read_file(s, TRACE);
	one_line(s, text, "* icm_send_rej: local_id=%u remote_id=%u state=* reason=REJ_NO_QP",
		 s->local_id, s->peer_id);
	one_line(s, text, "* icm_issue_rej: local_id=%u remote_id=0", unknown->peer_id);
	one_line(s, text, "* icm_issue_drep: local_id=%u remote_id=77", unknown->peer_id);
	check_no_private_data(s, text);
}

SCENARIO(trace_of_calls_in_the_wrong_state, ACTIVE, IB)
{
	const char *text;

	start_tracing(s);
	refused(s, ib_send_cm_rep(s->id, &s->rep), -EINVAL);
	refused(s, ib_send_cm_rtu(s->id, NULL, 0), -EINVAL);
	refused(s, ib_send_cm_drep(s->id, NULL, 0), -EINVAL);
	refused(s, ib_send_cm_rej(s->id, IB_CM_REJ_NO_QP, NULL, 0, NULL, 0), -EINVAL);

	text = read_file(s, TRACE);
	one_line(s, text, "* icm_send_rep_err: local_id=%u state=ESTABLISHED", s->local_id);
	traced_send(s, text, "send_cm_rtu_err", "ESTABLISHED");
	traced_send(s, text, "send_drep_err", "ESTABLISHED");
	traced_send(s, text, "send_unknown_rej_err", "ESTABLISHED");
}

/* Returns the text after that line, so that a series of calls checks the order too. */
static const char *traced(struct scenario *s, const char *text, const char *event, const char *rest)
{
	struct fabric_addr peer = fabric_host_addr(s->fabric, s->peer);
	const char *line;

	if (on(s, IB))
		line = one_line(s, text, "* icm_%s: local_id=%u remote_id=* peer=* peer_lid=%u %s",
				event, s->local_id, peer.lid, rest);
	else
		line = one_line(s, text, "* icm_%s: local_id=%u remote_id=* peer=%pI6c * %s", event,
				s->local_id, &peer.gid, rest);
	return strstr(text, line) + strlen(line);
}

SCENARIO(trace_tells_the_whole_exchange, IDLE, IB | ROCE | OURS)
{
	const char *text;

	start_tracing(s);
	reach(s, REQ_SENT);
	peer_gets_again(s, 1, ACTIVE_INTERVAL);
	proceed(s, ACTIVE);

	text = read_file(s, TRACE);
	check_no_private_data(s, text);
	traced(s, text, "state", "from=IDLE to=REQ_SENT lap_state=LAP_UNINIT");
	text = traced(s, text, "transmit", "msg=REQ");
	text = traced(s, text, "retransmit", "msg=REQ");
	text = traced(s, text, "receive", "msg=REP");
	text = traced(s, text, "state", "from=REQ_SENT to=REP_RCVD lap_state=LAP_UNINIT");
	traced(s, text, "transmit", "msg=RTU");
	traced(s, text, "state", "from=REP_RCVD to=ESTABLISHED lap_state=LAP_UNINIT");
}

SCENARIO(trace_names_each_drop, ACTIVE, IB | ROCE | OURS)
{
	const char *text;

	start_tracing(s);
	dropped(s, "wrong_qpn", DREQ, { QPN, 1 });
	dropped(s, "wrong_state", DREP);
	dropped(s, "malformed", MRA, { ABOUT, 3 });
	dropped(s, "no_connection", RTU, { LOCAL_ID, 1 });
	peer_sends(s, DREQ, { PEER, s->peer2 });
	peer_waits_for(s, REP);
	peer_sends(s, RTU);

	text = read_file(s, TRACE);
	text = traced(s, text, "drop", "msg=DREQ reason=wrong_qpn");
	text = traced(s, text, "drop", "msg=DREP reason=wrong_state");
	text = traced(s, text, "drop", "msg=MRA reason=malformed");
	text = traced(s, text, "drop", "msg=RTU reason=no_connection");
	s->peer = s->peer2;
	traced(s, text, "drop", "msg=DREQ reason=wrong_sender");
}
