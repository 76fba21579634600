// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The files under ib_cm/ in debugfs. */
#include <linux/namei.h>
#include <linux/sizes.h>

#include "scenario.h"

#define DEBUGFS "/sys/kernel/debug/ib_cm/"
#define SUMMARY "device port role local remote service local_id remote_id local_qpn remote_qpn state"
#define DETAILS "owner pid cgroup source_port mtu link answered_ms"

/* Columns. */
enum { AGE_MS = 12, CONNECTION_RETRIES };
enum { RTT_US = 3, RTO_US, WINDOW, CONNECT_US = 9, ENDED_MS, LASTED_MS, HEARD_MS = 13 };
enum { SEQ = 15, REPEATS };
enum { COUNTER_VALUE = 5 };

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

static unsigned int occurrences(const char *text, u64 service)
{
	unsigned int count = 0;
	char name[24];

	sprintf(name, "0x%016llx", service);
	for (; (text = strstr(text, name)); text++)
		count++;
	return count;
}

static const char *state_name(struct scenario *s)
{
	return in(s, ESTABLISHED | LAP_STAGES) ? "ESTABLISHED" : stage_name(s);
}

SCENARIO(connections_show_each_state, (CONNECTION & ~CLOSED) | MRA_LAP_SENT | LAP_SENT,
	 IB | ROCE | OURS)
{
	const char *text = read_file(s, DEBUGFS "connections");

	one_line(s, text, SUMMARY " lap_state age_ms retries handler " DETAILS " history");
	one_line(s, text, "%s %s %s [0-9]* 0 consumer_handler ibcm_consumer 0 - 0 %d up * %s",
		 summary(s), state_name(s), in(s, LAP_STAGES) ? stage_name(s) : "LAP_UNINIT",
		 in(s, ACTIVE_SIDE | LAP_STAGES) ? 1024 : 2048,
		 in(s, AWAITING_REP | OWING_REP | AWAITING_RTU | OWING_RTU) ? "0:?x:REQ,*:end:now" :
									      "-");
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
	one_line(s, read_file(s, DEBUGFS "connections"), "%s LINGER LAP_UNINIT * - - 0 - *", summary(s));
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
	one_line(s, text, "device service users backlog unanswered requests drops handler %s",
		 "owner pid cgroup age_ms dropped_ms");
	one_line(s, text, "%s 0x%016llx 1 2 2 3 4 consumer_handler ibcm_consumer 0 - [0-9]* [0-9]*",
		 dev_name(&s->device->dev), s->service);

	endpoint_destroy(s->listener);
	check(s, count_lines(s, read_file(s, DEBUGFS "listeners"), "* 0x%016llx *", s->service), 0);
}

static int refuse_with_enomem(struct endpoint *ep, const struct ib_cm_event *event)
{
	KUNIT_EXPECT_EQ(ep->test, ib_send_cm_rej(ep->id, IB_CM_REJ_NO_QP, NULL, 0, NULL, 0), 0);
	return -ENOMEM;
}

/* As nvmet_rdma does. */
SCENARIO(listeners_show_no_drop_for_a_refusal, IDLE, IB | OURS)
{
	s->listener->hook = refuse_with_enomem;
	reach(s, REQ_RCVD);
	peer_gets_rej(s, { REASON, IB_CM_REJ_NO_QP });
	one_line(s, read_file(s, DEBUGFS "listeners"), "* 0x%016llx 1 0 0 1 0 * -", s->service);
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
	one_line(s, text, "device port remote rtt_us rto_us window requests repeats timeouts %s",
		 "connect_us ended_ms lasted_ms ended_service heard_ms");
	line = one_line(s, text, "%s 1 %s * 2 %d 1 [0-9]* - - *", dev_name(&s->device->dev),
			address(s, s->peer), RETRIES);
	check_range(s, column(s, line, RTT_US), 30000, 70000);
	check_range(s, column(s, line, RTO_US), column(s, line, RTT_US), 250000);
	check(s, column(s, line, WINDOW), admin_get_param(s->test, "max_window"));
}

/* A reader that pauses at every line sees each lasting listener once, while others go. */
SCENARIO(listeners_are_read_once_while_others_go, IDLE, IB | OURS)
{
	enum { COUNT = 1500, SERVICES = 0x77770000 };
	struct endpoint **listeners = run_alloc(s, COUNT * sizeof(*listeners));
	char *text = run_alloc(s, SZ_256K);
	size_t length = 0;
	unsigned int i;
	struct file *file;
	ssize_t part;

	for (i = 0; i < COUNT; i++)
		listeners[i] = endpoint_listen(s->test, s->device, cpu_to_be64(SERVICES + i));
	file = admin_open(s->test, DEBUGFS "listeners");
	for (i = 0; (part = admin_read_on(file, text + length, 80)) > 0; i++) {
		length += part;
		if (i < COUNT && i % 10 == 9)
			endpoint_destroy(listeners[i]);
	}
	for (i = 0; i < COUNT; i++)
		if (i % 10 != 9)
			check(s, occurrences(text, SERVICES + i), 1);
}

SCENARIO(peers_show_the_latest_connect_and_disconnect, REQ_SENT, IB | OURS)
{
	const char *line;

	quiet_for(s, 3000);
	proceed(s, ACTIVE);
	quiet_for(s, 400);
	destroy(s);
	stop_watching(s);
	msleep(700);
	line = one_line(s, read_file(s, DEBUGFS "peers"), "* %s * 0x%016llx *", address(s, s->peer),
			s->service);
	check_range(s, column(s, line, CONNECT_US), 3000000, 3500000);
	check_range(s, column(s, line, LASTED_MS), 400, 600);
	check_range(s, column(s, line, ENDED_MS), 700, 1000);
	check_range(s, column(s, line, HEARD_MS), 1100, 1600);
}

static s64 counted(struct scenario *s, const char *row)
{
	return column(s, one_line(s, read_file(s, DEBUGFS "counters"), "%s 1 %s *",
				  dev_name(&s->device->dev), row), COUNTER_VALUE);
}

SCENARIO(counters_account_for_every_attempt, IDLE, IB | OURS)
{
	struct scenario *next;

	s = on_new_device(s, NULL);
	reach(s, REQ_SENT);
	quiet_for(s, 700);
	proceed(s, ACTIVE);
	reach(another(s), DREQ_SENT);
	reach(another(s), DREQ_RCVD);
	next = another(s);
	reach(next, REQ_SENT);
	peer_sends(next, REJ, { LOCAL_ID, 0 }, { REASON, IB_CM_REJ_NO_RESOURCES });
	consumer_gets(next, REJ_RECEIVED, IDLE);
	next = another(s);
	reach(next, REQ_RCVD);
	peer_times_out(next);
	consumer_gets(next, REJ_RECEIVED, IDLE);
	/* The copy of a request that has no listener is the same attempt. */
	next = another(s);
	peer_sends(next, REQ, { SERVICE_ID, 1 });
	peer_repeats(next);
	check(s, peer_discards(s, REJ), 2);
	dropped(another(s), "no_connection", RTU);
	stop_watching(s);

	check(s, counted(s, "active connects attempted"), 3);
	check(s, counted(s, "active connects established"), 2);
	check(s, counted(s, "active failed no_resources"), 1);
	check(s, counted(s, "active disconnected closed"), 1);
	check(s, counted(s, "active live established"), 1);
	check(s, counted(s, "active connect_us <1048576"), 1);
	check_range(s, counted(s, "active connects total_us"), 700000, 1000000);
	check(s, counted(s, "passive connects attempted"), 3);
	check(s, counted(s, "passive connects established"), 1);
	check(s, counted(s, "passive failed peer_gave_up"), 1);
	check(s, counted(s, "passive failed no_listener"), 1);
	check(s, counted(s, "passive disconnected peer_closed"), 1);
	check(s, counted(s, "passive live established"), 0);
	check(s, counted(s, "- drop no_connection"), 1);
	check(s, counted(s, "- repeats DREQ"), 0);
	msleep(ACTIVE_INTERVAL * 5 / 4);
	check(s, counted(s, "- repeats DREQ"), 1);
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

/* The old connection fails, once, although its DREQ then times out too. The new one does not. */
SCENARIO(failures_leave_out_a_stale_rep_that_is_overcome, REQ_SENT, ROCE | OURS)
{
	struct scenario *old = another(s);
	const char *text;

	reach(old, ACTIVE);
	peer_sends(s, REP, { QPN, old->peer_qpn });
	peer_gets(s, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_STALE_CONN });
	peer_gets(old, DREQ);
	s->peer_id = another(s)->peer_id;
	proceed(s, ACTIVE);
	stop_watching(s);
	endpoint_expect(old->ep, IB_CM_DREQ_ERROR);

	text = read_file(s, DEBUGFS "failures");
	check(s, count_lines(s, text, "* 0x%016llx %u *", s->service, s->local_id), 0);
	one_line(s, text, "* 0x%016llx %u *", s->service, old->local_id);
}

SCENARIO(failures_that_repeat_are_merged, IDLE, IB | OURS)
{
	const char *text, *first, *storm;
	unsigned int i;

	peer_sends(s, REQ, { SERVICE_ID, 0x51 });
	for (i = 1; i <= 300; i++)
		peer_sends(s, REQ, { SERVICE_ID, 0x52 }, { LOCAL_ID, s->peer_id + i });
	check(s, peer_discards(s, REJ), 301);

	text = read_file(s, DEBUGFS "failures_v2");
	one_line(s, text, "time " SUMMARY " kind code history seq count first_time handler %s",
		 DETAILS " protocol status cause_code cause");
	first = one_line(s, text, "* %s 0x%016x * no_listener invalid service ID",
			 address(s, s->peer), 0x51);
	storm = one_line(s, text, "* %s 0x%016x 0 %u *", address(s, s->peer), 0x52,
			 s->peer_id + 300);
	check(s, column(s, first, REPEATS), 1);
	check(s, column(s, storm, REPEATS), 300);
	check(s, column(s, storm, SEQ) - column(s, first, SEQ), 300);
}

/* The same four bytes are a status only on NVMe's port. */
SCENARIO(failures_show_the_status_of_a_storage_refusal, IDLE, ROCE | OURS)
{
	static const struct {
		u16 port;
		u8 data[8];
		const char *shown;
	} refusals[] = {
		{ 4420, { 0, 0, 4, 0 }, "nvme 4" },
		{ 4420, { 1, 0, 4, 0 }, "- 0" },
		{ 4421, { 0, 0, 4, 0 }, "- 0" },
		{ 5555, { 0xc2, 0, 0, 0, 0, 1, 0, 6 }, "srp 65542" },
		{ 5555, { 0xc2, 0, 0, 0, 's', 'e', 'c', 'r' }, "- 0" },
	};
	struct scenario *next;
	unsigned int i;

	stop_watching(s);
	for (i = 0; i < ARRAY_SIZE(refusals); i++) {
		next = another(s);
		next->req.service_id = cpu_to_be64((u64)RDMA_PS_TCP << 16 | refusals[i].port);
		ok(s, ib_send_cm_req(next->id, &next->req));
		ok(s, ib_send_cm_rej(next->id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, refusals[i].data,
				     sizeof(refusals[i].data)));
		one_line(s, read_file(s, DEBUGFS "failures_v2"), "* %u * %s refused consumer defined",
			 be32_to_cpu(next->id->local_id), refusals[i].shown);
	}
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
		DEBUGFS "failures", DEBUGFS "failures_v2", DEBUGFS "counters",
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
