// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The programs at the two ends, which use the CM as rdma_cm does for user space. */
#include <linux/delay.h>

#include "load.h"

#define SERVICE cpu_to_be64(0x1000)

struct peer {
	ktime_t busy_until;
	unsigned int unanswered, yet_to_ask;
	struct list_head waiting;
};

/* A connect has more than one if a server is shown its request again. */
struct request {
	struct connect *connect;
	struct consumer consumer;
	struct step step;
	struct list_head waiting, all;
	bool is_answered, is_settled;
};

static struct peer *peers;
static LIST_HEAD(requests);

static bool accepts(const char *how)
{
	return !strcmp(load.accept, how);
}

static void request_settle(struct request *request)
{
	guard(preempt)();
	if (!request->is_settled)
		settled();
	request->is_settled = true;
}

static void request_answer(struct step *step)
{
	struct request *request = container_of(step, struct request, step);
	struct connect *connect = request->connect;
	struct consumer *consumer = &request->consumer;

	scoped_guard(preempt)
		peers[connect->peer].unanswered--;
	request->is_answered = true;
	if (is_measured(connect) && dice(connect, DICE_REJECT, 100) < load.reject_percent)
		consumer->cm->rej(consumer->id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, NULL, 0);
	else if (!consumer_agree(consumer, IB_CM_REQ_RECEIVED))
		return;
	request_settle(request);
}

static void request_schedule(struct request *request)
{
	struct connect *connect = request->connect;
	struct peer *peer = &peers[connect->peer];
	ktime_t time = ktime_add_us(ktime_get(), load.accept_us);
	struct request *next;

	guard(preempt)();
	if (accepts("turn")) {
		time = ktime_add_us(max(peer->busy_until, ktime_get()), load.accept_us);
		peer->busy_until = time;
	} else if (accepts("spread")) {
		time = ktime_add_us(ktime_get(), dice(connect, DICE_SPREAD, 2 * load.accept_us + 1));
	} else if (accepts("all")) {
		peer->yet_to_ask -= !connect->has_asked;
		connect->has_asked = true;
	}
	list_add_tail(&request->waiting, &peer->waiting);
	if (accepts("all") && peer->yet_to_ask) {
		/* If the others never come, this one must not keep the load from ending. */
		request_settle(request);
		return;
	}
	list_for_each_entry_safe(request, next, &peer->waiting, waiting) {
		list_del(&request->waiting);
		atomic_add(request->is_settled, &tally.unsettled);
		request->is_settled = false;
		step_at(&server_agenda, &request->step, time, request_answer);
	}
}

static bool request_admit(struct request *request)
{
	struct peer *peer = &peers[request->connect->peer];
	bool measured = is_measured(request->connect);

	guard(preempt)();
	tally.requests += measured;
	if (measured)
		tally.backlog = max(tally.backlog, peer->unanswered + 1);
	if (measured && load.backlog && peer->unanswered >= load.backlog) {
		tally.lost++;
		return false;
	}
	list_add_tail(&request->all, &requests);
	peer->unanswered++;
	atomic_inc(&tally.unsettled);
	return true;
}

static struct consumer *server_admit(struct consumer *listener, const struct ib_cm_event *event)
{
	struct request *request = kzalloc(sizeof(*request), GFP_KERNEL | __GFP_NOFAIL);

	request->connect = &connects[event->param.req_rcvd.starting_psn];
	timerqueue_init(&request->step.node);
	if (request_admit(request))
		return &request->consumer;
	kfree(request);
	return ERR_PTR(-ENOMEM);
}

static void server_take_request(struct request *request)
{
	struct connect *connect = request->connect;

	if (is_measured(connect) && !accepts("handler")) {
		if (load.mra)
			connect->server->cm->prepare_mra(request->consumer.id);
		request_schedule(request);
		return;
	}
	if (is_measured(connect) && load.accept_us)
		fsleep(load.accept_us);
	request_answer(&request->step);
}

static int server_event(struct consumer *consumer, const struct ib_cm_event *event)
{
	struct request *request = container_of(consumer, struct request, consumer);

	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		server_take_request(request);
		break;
	case IB_CM_RTU_RECEIVED:
		request->connect->was_confirmed = true;
		tally.last_change = ktime_get();
		request_settle(request);
		break;
	case IB_CM_DREQ_RECEIVED:
		consumer_agree(consumer, event->event);
		fallthrough;
	case IB_CM_REP_ERROR:
	case IB_CM_REJ_RECEIVED:
		if (request->is_answered)
			request_settle(request);
		break;
	default:
		break;
	}
	return 0;
}

int server_listen(struct host *host)
{
	static const struct observer observer = { server_admit, server_event };

	host->listener = (struct consumer) { host->cm, &observer };
	return consumer_listen(&host->listener, host->device, SERVICE);
}

int servers_init(void)
{
	unsigned int i;

	peers = kvcalloc(load.peers, sizeof(*peers), GFP_KERNEL);
	for (i = 0; peers && i < load.peers; i++)
		INIT_LIST_HEAD(&peers[i].waiting);
	return peers ? 0 : -ENOMEM;
}

void servers_expect(const struct connect *connect)
{
	peers[connect->peer].yet_to_ask++;
}

/* After the listeners. */
void servers_exit(void)
{
	struct request *request, *next;

	list_for_each_entry_safe(request, next, &requests, all) {
		consumer_destroy(&request->consumer);
		kfree(request);
	}
	kvfree(peers);
}

static int client_event(struct consumer *consumer, const struct ib_cm_event *event)
{
	struct connect *connect = container_of(consumer, struct connect, consumer);

	switch (event->event) {
	case IB_CM_REP_RECEIVED:
	case IB_CM_REJ_RECEIVED:
		if (connect->ended)
			break;
		connect->ended = ktime_get();
		tally.last_change = connect->ended;
		if (event->event == IB_CM_REP_RECEIVED)
			connect->is_up = !consumer_agree(consumer, event->event);
		else
			connect->was_refused =
				event->param.rej_rcvd.reason == IB_CM_REJ_CONSUMER_DEFINED;
		fallthrough;
	case IB_CM_REQ_ERROR:
		step_cancel(&client_agenda, &connect->step);
		fallthrough;
	case IB_CM_DREP_RECEIVED:
	case IB_CM_DREQ_ERROR:
		settled();
		break;
	case IB_CM_DREQ_RECEIVED:
		consumer_agree(consumer, event->event);
		break;
	default:
		break;
	}
	return 0;
}

static void client_give_up(struct step *step)
{
	struct connect *connect = container_of(step, struct connect, step);

	consumer_destroy(&connect->consumer);
	if (!connect->ended)
		settled();
}

/* The caller has counted it as unsettled. */
void client_connect(struct step *step)
{
	struct connect *connect = container_of(step, struct connect, step);
	static const struct observer observer = { .event = client_event };
	struct sa_path_rec path;

	connect->consumer = (struct consumer) { connect->client->cm, &observer };
	if (WARN_ON(consumer_create(&connect->consumer, connect->client->device)))
		return;
	wire_path(connect, &path);
	connect->started = ktime_get();
	if (load.patience_ms)
		step_at(&client_agenda, step, ktime_add_ms(connect->started, load.patience_ms),
			client_give_up);
	WARN_ON(consumer_connect(&connect->consumer, &path, SERVICE, connect->number));
}

void client_disconnect(struct connect *connect)
{
	if (connect->consumer.id && !consumer_disconnect(&connect->consumer))
		atomic_inc(&tally.unsettled);
}
