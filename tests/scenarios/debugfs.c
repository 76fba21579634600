// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The files under ib_cm/ in debugfs. */
#include <linux/namei.h>

#include "scenario.h"

#define DEBUGFS "/sys/kernel/debug/ib_cm/"
#define SUMMARY "device port role local remote service local_id remote_id local_qpn remote_qpn state"

/* Columns. */
enum { AGE_MS = 12, CONNECTION_RETRIES };
enum { RTT_US = 3, RTO_US, WINDOW };

/* As people write it. */
static const char *address(struct scenario *s, unsigned int host)
{
	struct fabric_addr addr = fabric_host_addr(s->fabric, host);
	char *text = run_alloc(s, 48);

	if (on(s, ROCE))
		sprintf(text, "%pI4", &addr.gid.raw[12]);
	else if (on(s, WITH_GRH))
		sprintf(text, "%pI6c", &addr.gid);
	else
		sprintf(text, "lid:%u", addr.lid);
	return text;
}

/* The columns up to the state, with 0 for what this stage does not know yet. */
static const char *summary(struct scenario *s)
{
	char *text = run_alloc(s, 256);

	sprintf(text, "%s 1 %s %s %s 0x%016llx %u %u %u %u", dev_name(&s->device->dev),
		in(s, ACTIVE_SIDE | LAP_STAGES) ? "active" : "passive", address(s, s->port),
		address(s, s->peer), s->service, s->local_id, in(s, AWAITING_REP) ? 0 : s->peer_id,
		in(s, OWING_REP) ? 0 : s->qpn, in(s, AWAITING_REP) ? 0 : s->peer_qpn);
	return text;
}

static const char *state_name(struct scenario *s)
{
	return in(s, ESTABLISHED | LAP_STAGES) ? "ESTABLISHED" : stage_name(s);
}

SCENARIO(connections_show_each_state, (CONNECTION & ~CLOSED) | MRA_LAP_SENT | LAP_SENT,
	 IB | ROCE | OURS)
{
	const char *text = read_file(s, DEBUGFS "connections");

	one_line(s, text, SUMMARY " lap_state age_ms retries handler");
	one_line(s, text, "%s %s %s [0-9]* 0 endpoint_handler", summary(s), state_name(s),
		 in(s, LAP_STAGES) ? stage_name(s) : "LAP_UNINIT");
}

SCENARIO(connections_show_age_retries_and_lingering, REQ_SENT, IB_GRH | ROCE6 | OURS)
{
	const char *line;

	peer_gets_again(s, RETRIES, ACTIVE_INTERVAL);
	line = one_line(s, read_file(s, DEBUGFS "connections"), "%s REQ_SENT *", summary(s));
	check_range(s, column(s, line, AGE_MS), 2 * ACTIVE_INTERVAL, 5 * ACTIVE_INTERVAL / 2);
	check(s, column(s, line, CONNECTION_RETRIES), RETRIES);

	proceed(s, ACTIVE);
	line = one_line(s, read_file(s, DEBUGFS "connections"), "%s ESTABLISHED *", summary(s));
	check_range(s, column(s, line, AGE_MS), 0, 200);

	destroy(s);
	peer_gets(s, DREQ);
	one_line(s, read_file(s, DEBUGFS "connections"), "%s LINGER * -", summary(s));
	peer_sends(s, DREP);
	check(s, count_lines(s, read_file(s, DEBUGFS "connections"), "%s *", summary(s)), 0);
}

SCENARIO(rdma_cm_services_are_shown_as_ports, IDLE, ROCE | OURS)
{
	s->service = (u64)RDMA_PS_TCP << 16 | 4420;
	s->listener = endpoint_listen(s->test, s->device, cpu_to_be64(s->service));
	endpoint_listen(s->test, s->device, cpu_to_be64((u64)RDMA_PS_UDP << 16 | 7174));
	reach(s, REQ_RCVD);
	one_line(s, read_file(s, DEBUGFS "connections"), "* tcp:4420 %u *", s->local_id);
	one_line(s, read_file(s, DEBUGFS "listeners"), "* tcp:4420 *");
	one_line(s, read_file(s, DEBUGFS "listeners"), "* udp:7174 *");
}

SCENARIO(listeners_show_backlog_and_drops, PASSIVE, IB | OURS)
{
	struct scenario *late = another(s);
	const char *text;
	unsigned int i;

	ok(s, ib_cm_set_backlog(s->listener->id, 2));
	for (i = 0; i < 2; i++)
		reach(another(s), REQ_RCVD);
	for (i = 0; i < 4; i++)
		dropped(late, "backlog_full", REQ);
	text = read_file(s, DEBUGFS "listeners");
	one_line(s, text, "device service users backlog unanswered requests drops handler");
	one_line(s, text, "%s 0x%016llx 1 2 2 3 4 endpoint_handler", dev_name(&s->device->dev),
		 s->service);

	endpoint_destroy(s->listener);
	check(s, count_lines(s, read_file(s, DEBUGFS "listeners"), "* 0x%016llx *", s->service), 0);
}

SCENARIO(peers_show_round_trip_and_losses, IDLE, IB | ROCE | OURS)
{
	struct scenario *unanswered;
	const char *text, *line;

	s = on_new_device(s, NULL);
	unanswered = another(s);
	reach(s, REQ_SENT);
	fsleep(30 * USEC_PER_MSEC);
	proceed(s, ACTIVE);
	reach(unanswered, REQ_SENT);
	endpoint_expect(unanswered->ep, IB_CM_REQ_ERROR);
	stop_watching(s);

	text = read_file(s, DEBUGFS "peers");
	one_line(s, text, "device port remote rtt_us rto_us window requests repeats timeouts");
	line = one_line(s, text, "%s 1 %s * 2 %d 1", dev_name(&s->device->dev), address(s, s->peer),
			RETRIES);
	check_range(s, column(s, line, RTT_US), 30000, 70000);
	check_range(s, column(s, line, RTO_US), column(s, line, RTT_US), 250000);
	check(s, column(s, line, WINDOW), admin_get_param(s->test, "max_window"));
}

SCENARIO(stats_count_rejs_and_latency, IDLE, IB | OURS)
{
	long sent = admin_stat(s->test, "rej_sent", "invalid_service_ID");
	long received = admin_stat(s->test, "rej_received", "no_resources");
	long slow = admin_stat(s->test, "connect_us", "<1048576");
	long connects = admin_stat(s->test, "connect_us", NULL);

	peer_sends(s, REQ, { SERVICE_ID, 1 });
	peer_gets_refusal(s, INVALID_SERVICE_ID);
	reach(s, REQ_SENT);
	peer_sends(s, REJ, { REASON, IB_CM_REJ_NO_RESOURCES });
	consumer_gets(s, REJ_RECEIVED, IDLE);
	s = another(s);
	reach(s, REQ_SENT);
	quiet_for(s, 700);
	proceed(s, ACTIVE);

	check(s, admin_stat(s->test, "rej_sent", "invalid_service_ID") - sent, 1);
	check(s, admin_stat(s->test, "rej_received", "no_resources") - received, 1);
	check(s, admin_stat(s->test, "connect_us", "<1048576") - slow, 1);
	check(s, admin_stat(s->test, "connect_us", NULL) - connects, 1);
}

SCENARIO(failures_show_a_refusal, IDLE, IB | ROCE | OURS)
{
	const char *text, *line;

	s->service = 0x1234;
	peer_sends(s, REQ);
	peer_gets_refusal(s, INVALID_SERVICE_ID);
	text = read_file(s, DEBUGFS "failures");
	one_line(s, text, "time " SUMMARY " kind code history cause");
	s->stage = REQ_RCVD;
	s->local_id = 0;
	line = one_line(s, text, "* %s * rej_sent 8 0:rx:REQ,*:tx:REJ,*:end:failed invalid service ID",
			summary(s));
	check_range(s, ktime_get_real_seconds() - column(s, line, 0), 0, 2);
}

SCENARIO(failures_show_a_rej_from_the_peer, REQ_SENT, IB | ROCE | OURS)
{
	peer_sends(s, REJ, { LOCAL_ID, 0 });
	consumer_gets(s, REJ_RECEIVED, IDLE);
	one_line(s, read_file(s, DEBUGFS "failures"),
		 "* %s REQ_SENT rej_received 28 0:tx:REQ,*:rx:REJ,*:end:failed consumer defined",
		 summary(s));
}

SCENARIO(failures_show_a_timeout, REQ_SENT | REP_SENT | DREQ_SENT, ROCE | OURS)
{
	const char *line, *name = wire_message_name(pending(s));
	unsigned int all_ms = (RETRIES + 1) * interval_ms(s);

	ok(s, !endpoint_next(s->ep, 2 * all_ms));
	stop_watching(s);
	line = one_line(s, read_file(s, DEBUGFS "failures"),
			"* %s %s timeout * *:tx:%s,*:tx:%s[*]2,*:end:failed no answer", summary(s),
			stage_name(s), name, name);
	check_range(s, column(s, strrchr(line, ',') + 1, 0) / USEC_PER_MSEC, all_ms, all_ms * 5 / 4);
}

SCENARIO(failures_show_a_stale_connection, PASSIVE, ROCE | OURS)
{
	struct scenario *again = another(s);
	const char *text;

	again->peer_qpn = s->peer_qpn;
	peer_sends(again, REQ);
	stop_watching(s);
	text = read_file(s, DEBUGFS "failures");
	one_line(s, text, "* %s ESTABLISHED stale * 0:rx:REQ,*:tx:REP,*:rx:RTU,* the peer has reused its QP",
		 summary(s));
	one_line(s, text, "* %u * rej_sent 10 * stale conn", again->peer_id);
}

SCENARIO(failures_leave_out_a_healthy_connection, CLOSED, ROCE | OURS)
{
	destroy(s);
	check(s, count_lines(s, read_file(s, DEBUGFS "failures"), "* %u *", s->peer_id), 0);
}

SCENARIO(debugfs_is_for_root_and_has_no_private_data, PASSIVE, ROCE | OURS)
{
	static const char *const files[] = {
		DEBUGFS "connections", DEBUGFS "listeners", DEBUGFS "peers", DEBUGFS "stats",
		DEBUGFS "failures",
	};
	struct scenario *rejected = another(s);
	struct path path;
	unsigned int i;

	reach(rejected, REQ_SENT);
	peer_sends(rejected, REJ, { INFO_LENGTH, 72 }, { INFO, 72 });
	consumer_gets(rejected, REJ_RECEIVED, IDLE);
	for (i = 0; i < ARRAY_SIZE(files); i++) {
		check_no_private_data(s, read_file(s, files[i]));
		ok(s, kern_path(files[i], 0, &path));
		check(s, d_inode(path.dentry)->i_mode & 0777, 0400);
		path_put(&path);
	}
}
