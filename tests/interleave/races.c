// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The races, and the consumer that takes part in them. */
#include <linux/module.h>

#include "conn/conn.h"
#include "standin.h"

#define SERVICE		cpu_to_be64(0x1000)
#define PEER_GUID	cpu_to_be64(0x9999)
#define PEER_ID		0x100
#define PEER_QPN	0x200
#define OUR_QPN		0x300
/* 64 ms. */
#define CM_TIMEOUT	14
#define OWNERS		4

/* The consumer's side of an ID. The first is the listener's, or the active ID's. */
static struct owner {
	struct ib_cm_id *id;	/* NULL once destroy has been called */
	bool destroyed;		/* and it has returned */
	bool in_handler;
} owners[OWNERS];
static unsigned int owner_count, events[CM_EVENT_COUNT];
static bool drops_first_request;
static struct sa_path_rec path = { .rec_type = SA_PATH_REC_TYPE_IB, .packet_life_time = 10 };
static struct ib_cm_req_param req = {
	.primary_path = &path,
	.service_id = SERVICE,
	.qp_type = IB_QPT_RC,
	.qp_num = PEER_QPN,
	.remote_cm_response_timeout = CM_TIMEOUT,
	.local_cm_response_timeout = CM_TIMEOUT,
};

#define got(event)	events[IB_CM_##event]
#define sent(type)	count_sent(CM_MSG_##type, -1)
#define rejs(reason)	count_sent(CM_MSG_REJ, IB_CM_REJ_##reason)

static unsigned int count_sent(enum cm_msg_type type, int code)
{
	unsigned int count = 0;

	for (union cm_msg *msg = sent; msg < sent + sent_count; msg++)
		count += cm_msg_type(msg) == type && (code < 0 || cm_msg_code(msg) == code);
	return count;
}

static int take_request(struct ib_cm_id *id)
{
	if (drops_first_request && got(REQ_RECEIVED) == 1)
		return -ENOMEM;
	owners[owner_count].id = id;
	id->context = &owners[owner_count++];
	return 0;
}

static int handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	bool request = event->event == IB_CM_REQ_RECEIVED;
	struct owner *owner = id->context;
	int ret = 0;

	promise(!owner->destroyed);
	promise(!owner->in_handler);
	owner->in_handler = !request;
	events[event->event]++;
	if (request)
		ret = take_request(id);
	else if (event->event == IB_CM_REP_RECEIVED)
		ib_send_cm_rtu(id, NULL, 0);
	else if (event->event == IB_CM_DREQ_RECEIVED)
		ib_send_cm_drep(id, NULL, 0);
	context_preempt("is in the consumer", NULL);
	promise(!owner->destroyed);
	owner->in_handler = false;
	return ret;
}

static void destroy(struct owner *owner)
{
	struct ib_cm_id *id = xchg(&owner->id, NULL);

	if (id)
		ib_destroy_cm_id(id);
	owner->destroyed = true;
}

/* A message from the peer, about the connection that our first message has named. */
static void peer_sends_to(u32 port_num, enum cm_msg_type type, u32 comm_id, u16 code)
{
	struct cm_payload payload = { .code = code, .info = &(__be64) { PEER_GUID }, .info_len = 8 };
	union cm_msg msg;

	cm_msg_compose(&msg, type, type == CM_MSG_REJ ? &payload : &(struct cm_payload) {});
	cm_msg_set_ids(&msg, 0, comm_id, cm_msg_local_id(&sent[0]));
	if (type == CM_MSG_REQ)
		cm_msg_fill_req(&msg, &req, PEER_GUID, 0);
	else if (type == CM_MSG_REP)
		cm_msg_fill_rep(&msg, &(struct ib_cm_rep_param) { .qp_num = PEER_QPN }, PEER_GUID, 0,
				false);
	else if (type == CM_MSG_DREQ)
		cm_msg_set_remote_qpn(&msg, OUR_QPN);
	port_receives(port_num, &msg);
}

#define peer_sends(type) peer_sends_to(1, CM_MSG_##type, PEER_ID, 0)

static void settle(void)
{
	work_settles();
	sends_complete();
	work_settles();
}

/* Where the races start. */
static void listening(void)
{
	owners[0].id = ib_create_cm_id(&device, handler, &owners[owner_count++]);
	promise(!ib_cm_listen(owners[0].id, SERVICE));
}

static void backlog_is_full(void)
{
	drops_first_request = true;
	listening();
}

static void req_is_parked(void)
{
	listening();
	neighbour_is_unknown = true;
	peer_sends(REQ);
	neighbour_is_unknown = false;
}

static void req_received(void)
{
	req.max_cm_retries = 1;
	listening();
	peer_sends(REQ);
	settle();
}

static void request_is_accepted(void *unused)
{
	ib_send_cm_rep(owners[1].id, &(struct ib_cm_rep_param) { .qp_num = OUR_QPN });
}

static void rep_sent(void)
{
	req_received();
	request_is_accepted(NULL);
}

static void established(void)
{
	rep_sent();
	peer_sends(RTU);
}

static void req_sent(void)
{
	owners[0].id = ib_create_cm_id(&device, handler, &owners[owner_count++]);
	promise(!ib_send_cm_req(owners[0].id, &req));
}

/* The contexts that race. Those that the module starts join them. */
static void req_comes(void *unused)
{
	peer_sends(REQ);
}

static void req_comes_twice(void *unused)
{
	peer_sends(REQ);
	peer_sends(REQ);
}

static void req_comes_to_port_2(void *unused)
{
	peer_sends_to(2, CM_MSG_REQ, PEER_ID, 0);
}

static void rep_comes(void *unused)
{
	peer_sends(REP);
}

static void rtu_comes(void *unused)
{
	peer_sends(RTU);
}

static void dreq_comes(void *unused)
{
	peer_sends(DREQ);
}

static void new_req_comes(void *unused)
{
	peer_sends_to(1, CM_MSG_REQ, PEER_ID + 1, 0);
}

static void dreq_and_new_req_come(void *unused)
{
	peer_sends(DREQ);
	new_req_comes(NULL);
}

static void peer_gives_up(void *unused)
{
	peer_sends_to(1, CM_MSG_REJ, PEER_ID, IB_CM_REJ_TIMEOUT);
}

static void timers_fire(void *unused)
{
	time_passes(200);
}

static void data_comes(void *unused)
{
	ib_cm_notify(owners[1].id, IB_EVENT_COMM_EST);
}

static void first_id_is_destroyed(void *unused)
{
	destroy(&owners[0]);
}

static void accepted_id_is_destroyed(void *unused)
{
	destroy(&owners[1]);
}

static void listeners_are_listed(void *unused)
{
	struct cm_listener_cursor cursor = {};
	struct cm_listener_summary summary;
	struct cm_conn *conn;

	while ((conn = cm_listener_next(&cursor, &summary))) {
		context_preempt("reads a listener", NULL);
		promise(conn->id.cm_handler == handler);
		cm_conn_put(conn);
	}
}

static void device_goes(void *unused)
{
	device_is_removed();
}

static void sends_finish(void *unused)
{
	sends_complete();
}

/* What must be true at the end, beyond what is promised of every race. */
static void nothing_is_rejected(void)
{
	promise(!sent(REJ));
}

static void request_is_offered_once(void)
{
	promise(!sent(REJ));
	promise(got(REQ_RECEIVED) == 1);
}

static void request_is_withdrawn(void)
{
	promise(!sent(REJ));
	promise(got(REQ_RECEIVED) == got(REJ_RECEIVED));
}

static void only_our_rej_is_sent(void)
{
	promise(sent(REJ) && sent(REJ) == rejs(CONSUMER_DEFINED));
	promise(got(REQ_RECEIVED) == 1);
}

static void peer_is_told_of_the_destroy(void)
{
	promise(sent(RTU) ? sent(DREQ) && !sent(REJ) : sent(REJ));
	promise(!rejs(STALE_CONN));
}

static void connect_ends_once(void)
{
	promise(got(REQ_ERROR) + got(REP_RECEIVED) == 1);
	promise(sent(RTU) == got(REP_RECEIVED) && rejs(TIMEOUT) == got(REQ_ERROR));
}

static void is_established_once(void)
{
	promise(got(RTU_RECEIVED) + got(USER_ESTABLISHED) == 1);
}

static void dreq_is_answered(void)
{
	promise(sent(DREP) == 1 && !sent(REJ));
}

static void both_requests_are_offered(void)
{
	dreq_is_answered();
	promise(got(REQ_RECEIVED) == 2);
}

static void only_the_stale_qp_is_refused(void)
{
	promise(sent(DREQ) == 1 && sent(REJ) == rejs(STALE_CONN));
	promise(sent(REJ) + got(REQ_RECEIVED) == 2);
}

static void rej_is_delivered(void)
{
	promise(!sent(REJ));
	promise(got(REJ_RECEIVED) == 1);
}

static void only_the_service_is_refused(void)
{
	promise(sent(REJ) == rejs(INVALID_SERVICE_ID));
	promise(sent(REJ) + got(REQ_RECEIVED) <= 1);
}

typedef void (*context_fn)(void *unused);

static const struct race {
	const char *name;
	void (*prepare)(void);
	context_fn contexts[3];
	void (*check)(void);
} races[] = {
	{ "copy-and-drop", backlog_is_full, { req_comes_twice }, nothing_is_rejected },
	{ "copy-and-parked-req", req_is_parked, { req_comes, timers_fire }, request_is_offered_once },
	{ "copies-on-two-ports", listening, { req_comes, req_comes_to_port_2 },
	  request_is_offered_once },
	{ "copy-and-reject", req_received, { req_comes, accepted_id_is_destroyed },
	  only_our_rej_is_sent },
	{ "rej-and-parked-req", req_is_parked, { peer_gives_up, timers_fire }, request_is_withdrawn },
	{ "rej-accept-and-copy", req_received,
	  { peer_gives_up, request_is_accepted, req_comes_to_port_2 }, rej_is_delivered },
	{ "stale-qp-and-destroy", established, { new_req_comes, accepted_id_is_destroyed },
	  only_the_stale_qp_is_refused },
	{ "parked-req-and-removal", req_is_parked, { timers_fire, device_goes, first_id_is_destroyed },
	  only_the_service_is_refused },
	{ "req-and-last-listener", listening, { req_comes, first_id_is_destroyed },
	  only_the_service_is_refused },
	{ "listing-and-last-listener", listening, { listeners_are_listed, first_id_is_destroyed },
	  nothing_is_rejected },
	{ "req-and-removal", listening, { req_comes, device_goes }, nothing_is_rejected },
	{ "rep-and-destroy", req_sent, { rep_comes, first_id_is_destroyed },
	  peer_is_told_of_the_destroy },
	{ "rep-and-time-out", req_sent, { rep_comes, timers_fire }, connect_ends_once },
	{ "rtu-and-data", rep_sent, { rtu_comes, data_comes }, is_established_once },
	{ "dreq-and-destroy", established, { dreq_comes, accepted_id_is_destroyed, sends_finish },
	  dreq_is_answered },
	{ "dreq-and-reused-qp", established, { dreq_and_new_req_come }, both_requests_are_offered },
	{ "destroy-and-removal", established, { accepted_id_is_destroyed, device_goes },
	  nothing_is_rejected },
	{}
};

const char *race_name(int race)
{
	return races[race].name;
}

void race_prepare(void *race)
{
	kernel_init();
	promise(!init_module());
	races[*(int *)race].prepare();
	settle();
}

void race_start(int race)
{
	for (int i = 0; i < ARRAY_SIZE(races->contexts) && races[race].contexts[i]; i++)
		context_start(races[race].contexts[i], NULL, NULL);
}

void race_finish(void *race)
{
	races[*(int *)race].check();
	while (owner_count)
		destroy(&owners[--owner_count]);
	cleanup_module();
	promise(all_memory_is_free());
}
