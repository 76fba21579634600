// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: mixed_load ADDRESS
 *        mixed_load ADDRESS COUNT KIND...
 *
 * A server, and a client that opens COUNT connections of each KIND to it and
 * closes them on SIGUSR1. The kind travels in the request and tells the server
 * how to answer. Both print "SERIAL KIND NUMBER STATE MS" at each change of state.
 * Their made-up QP numbers start from FIRST_QPN, if the environment has that.
 */
#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PORT 7471
#define MAX_CONNECTIONS 8192
#define TICK_MS 20
#define SERVER_QPNS 0x100000

static int first_qpn = 2;

enum action { NOTHING, ACCEPT, REJECT, DISCONNECT, DESTROY };

static const struct kind {
	const char *name;
	/* The server's answer to the request, and to the same one shown again. */
	enum action first, again;
	int answer_ms;
	/* How long the client waits for it; 0 is for as long as the CM does. */
	int patience_ms;
	enum action close;
} kinds[] = {
	{ "accept", ACCEPT, ACCEPT, 0, 0, DISCONNECT },
	{ "slow_accept", ACCEPT, ACCEPT, 1000, 0, DISCONNECT },
	{ "slower_accept", ACCEPT, ACCEPT, 7000, 0, DISCONNECT },
	{ "reject", REJECT, REJECT, 0, 0, DISCONNECT },
	{ "slow_reject", REJECT, REJECT, 1000, 0, DISCONNECT },
	{ "fickle", REJECT, ACCEPT, 0, 0, DISCONNECT },
	{ "abandon", ACCEPT, ACCEPT, 1000, 500, DISCONNECT },
	{ "destroy", ACCEPT, ACCEPT, 0, 0, DESTROY },
	{}
};

struct request {
	unsigned int kind, number;
};

static struct connection {
	struct rdma_cm_id *id;
	struct request request;
	enum action planned;
	long due_ms;
} connections[MAX_CONNECTIONS];

static int count;
static struct rdma_event_channel *channel;
static sig_atomic_t closing;

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void must(int error, const char *call)
{
	if (error)
		err(1, "%s", call);
}

static void report(struct connection *conn, const char *state)
{
	printf("%td %s %u %s %ld\n", conn - connections, kinds[conn->request.kind].name,
	       conn->request.number, state, now_ms());
}

static void plan(struct connection *conn, enum action action, int delay_ms)
{
	conn->planned = action;
	conn->due_ms = now_ms() + delay_ms;
}

/* Not at once: rdma_destroy_id() waits until the current event is acknowledged. */
static void end(struct connection *conn, const char *state)
{
	report(conn, state);
	plan(conn, DESTROY, 0);
}

static struct connection *add(struct rdma_cm_id *id, struct request request)
{
	struct connection *conn = &connections[count];

	if (++count > MAX_CONNECTIONS)
		errx(1, "too many connections");
	*conn = (struct connection){ .id = id, .request = request };
	id->context = conn;
	report(conn, "waiting");
	return conn;
}

static void requested(struct rdma_cm_id *id, const struct request *request)
{
	const struct kind *kind = &kinds[request->kind];
	enum action answer = kind->first;

	for (int i = 0; i < count; i++)
		if (connections[i].request.number == request->number)
			answer = kind->again;
	plan(add(id, *request), answer, kind->answer_ms);
}

static void send_request(struct connection *conn)
{
	int patience_ms = kinds[conn->request.kind].patience_ms;
	struct rdma_conn_param param = {
		.private_data = &conn->request,
		.private_data_len = sizeof(conn->request),
		.qp_num = first_qpn + conn->request.number,
	};

	must(rdma_connect(conn->id, &param), "rdma_connect");
	if (patience_ms)
		plan(conn, DESTROY, patience_ms);
}

static void handle(struct rdma_cm_event *event)
{
	struct connection *conn = event->id->context;
	char state[32];

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(rdma_resolve_route(conn->id, 10000), "rdma_resolve_route");
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		send_request(conn);
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		requested(event->id, event->param.conn.private_data);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		must(rdma_establish(conn->id), "rdma_establish");
		report(conn, "up");
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		report(conn, "up");
		break;
	case RDMA_CM_EVENT_REJECTED:
		snprintf(state, sizeof(state), "rejected_%d", event->status);
		end(conn, state);
		break;
	case RDMA_CM_EVENT_UNREACHABLE:
		end(conn, "timed_out");
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		rdma_disconnect(conn->id);
		end(conn, event->status ? "timed_out" : "disconnected");
		break;
	default:
		errx(1, "%s, status %d", rdma_event_str(event->event), event->status);
	}
}

static void act(struct connection *conn)
{
	struct rdma_conn_param param = { .qp_num = first_qpn + SERVER_QPNS + (conn - connections) };
	enum action action = conn->planned;

	conn->planned = NOTHING;
	switch (action) {
	case NOTHING:
		break;
	case ACCEPT:
		/* No event says that the peer gave up before we accepted. */
		if (rdma_accept(conn->id, &param))
			end(conn, "abandoned");
		else
			report(conn, "accepted");
		break;
	case DISCONNECT:
		must(rdma_disconnect(conn->id), "rdma_disconnect");
		break;
	case REJECT:
		rdma_reject(conn->id, NULL, 0);
		end(conn, "refused");
		break;
	case DESTROY:
		must(rdma_destroy_id(conn->id), "rdma_destroy_id");
		conn->id = NULL;
		report(conn, "gone");
	}
}

static void run(void)
{
	struct pollfd events = { .fd = channel->fd, .events = POLLIN };
	struct rdma_cm_event *event;

	for (;;) {
		bool close_now = __atomic_exchange_n(&closing, 0, __ATOMIC_RELAXED);

		for (struct connection *conn = connections; conn < connections + count; conn++) {
			if (close_now && conn->id && !conn->planned)
				plan(conn, kinds[conn->request.kind].close, 0);
			if (conn->planned && conn->due_ms <= now_ms())
				act(conn);
		}
		if (poll(&events, 1, TICK_MS) > 0) {
			must(rdma_get_cm_event(channel, &event), "rdma_get_cm_event");
			handle(event);
			rdma_ack_cm_event(event);
		}
	}
}

static struct rdma_cm_id *new_id(void)
{
	struct rdma_cm_id *id;

	must(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), "rdma_create_id");
	return id;
}

static unsigned int kind_named(const char *name)
{
	for (unsigned int i = 0; kinds[i].name; i++)
		if (!strcmp(kinds[i].name, name))
			return i;
	errx(2, "unknown kind %s", name);
}

static void open_all(struct sockaddr *server, int each, char **names)
{
	while (each--) {
		for (char **name = names; *name; name++) {
			struct rdma_cm_id *id = new_id();

			add(id, (struct request){ kind_named(*name), count });
			must(rdma_resolve_addr(id, NULL, server, 10000), "rdma_resolve_addr");
		}
	}
}

static void start_closing(int number)
{
	closing = number;
}

int main(int argc, char **argv)
{
	struct sockaddr_in server = { .sin_family = AF_INET, .sin_port = htons(PORT) };

	if (argc < 2 || !inet_aton(argv[1], &server.sin_addr))
		errx(2, "usage: mixed_load ADDRESS [COUNT KIND...]");
	if (getenv("FIRST_QPN"))
		first_qpn = atoi(getenv("FIRST_QPN"));
	setlinebuf(stdout);
	signal(SIGUSR1, start_closing);
	channel = rdma_create_event_channel();
	must(!channel, "rdma_create_event_channel");
	if (argc > 2) {
		open_all((struct sockaddr *)&server, atoi(argv[2]), argv + 3);
	} else {
		struct rdma_cm_id *listener = new_id();

		must(rdma_bind_addr(listener, (struct sockaddr *)&server), "rdma_bind_addr");
		must(rdma_listen(listener, 1024), "rdma_listen");
	}
	run();
}
