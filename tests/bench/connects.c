// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: connects COUNT IN_FLIGHT BACKLOG ACCEPT_US [parallel|all]
 *
 * Connects from 10.0.0.1 to 10.0.0.2 through librdmacm, with no queue pairs, then destroys the
 * client's IDs without disconnecting. Client and server are two threads. Prints "NAME VALUE".
 * The server accepts in turn, in parallel, or once all have asked.
 */
#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_COUNT 10000
#define SERVER_QPNS 0x100000
/* Longer than the CM repeats any message. */
#define PATIENCE_S 100

#define must(call) do { if (call) err(1, "%s", #call); } while (0)

static struct connection {
	struct rdma_cm_id *id, *request;
	long start_ns, latency_ns;
	int seen;
} connections[MAX_COUNT];

static int count, accept_us;
static const char *manner = "turn";
static atomic_int server_up, server_told, twice;
static atomic_long server_last_ns;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static struct rdma_event_channel *open_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	must(!channel);
	return channel;
}

/* Acknowledges the event, after copying the number in a request to @number. */
static struct rdma_cm_event next_event(struct rdma_event_channel *channel, int *number)
{
	struct rdma_cm_event *event, copy;

	must(rdma_get_cm_event(channel, &event));
	copy = *event;
	if (copy.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		*number = *(const int *)copy.param.conn.private_data;
	rdma_ack_cm_event(event);
	return copy;
}

static void *accept_request(void *id)
{
	static atomic_int last_qpn = SERVER_QPNS;
	struct rdma_conn_param param = { .qp_num = ++last_qpn };

	if (accept_us)
		usleep(accept_us);
	if (rdma_accept(id, &param))
		rdma_destroy_id(id);
	return NULL;
}

static void take_request(struct connection *c, struct rdma_cm_id *id)
{
	static int requests;
	pthread_t thread;

	twice += c->seen++ > 0;
	c->request = id;
	if (!strcmp(manner, "parallel"))
		must(pthread_create(&thread, NULL, accept_request, id));
	else if (strcmp(manner, "all"))
		accept_request(id);
	else if (++requests - twice == count)
		for (c = connections; c < connections + count; c++)
			accept_request(c->request);
}

static void *serve(void *channel)
{
	int number = 0;

	for (;;) {
		struct rdma_cm_event event = next_event(channel, &number);

		if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
			take_request(&connections[number], event.id);
		} else if (event.event == RDMA_CM_EVENT_ESTABLISHED) {
			server_last_ns = now_ns();
			server_up++;
		} else {
			server_told += event.event == RDMA_CM_EVENT_DISCONNECTED;
			rdma_destroy_id(event.id);
		}
	}
	return NULL;
}

static void resolve(struct rdma_event_channel *channel, struct connection *c, struct sockaddr *to)
{
	struct sockaddr_in from = { .sin_family = AF_INET, .sin_addr = { inet_addr("10.0.0.1") } };

	must(rdma_create_id(channel, &c->id, c, RDMA_PS_TCP));
	must(rdma_resolve_addr(c->id, (struct sockaddr *)&from, to, 2000));
	must(next_event(channel, NULL).event != RDMA_CM_EVENT_ADDR_RESOLVED);
	must(rdma_resolve_route(c->id, 2000));
	must(next_event(channel, NULL).event != RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static void start_connect(int number)
{
	struct rdma_conn_param param = {
		.private_data = &number,
		.private_data_len = sizeof(number),
		.qp_num = number + 2,
	};

	connections[number].start_ns = now_ns();
	must(rdma_connect(connections[number].id, &param));
}

/* Returns how many succeeded. */
static int connect_all(struct rdma_event_channel *channel, int in_flight)
{
	int started = 0, ended, up = 0;

	for (ended = 0; ended < count; ended++) {
		struct rdma_cm_event event;
		struct connection *c;

		while (started < count && started - ended < in_flight)
			start_connect(started++);
		do {
			event = next_event(channel, NULL);
			c = event.id->context;
		} while (c->latency_ns);
		c->latency_ns = now_ns() - c->start_ns;
		up += event.event == RDMA_CM_EVENT_CONNECT_RESPONSE && !rdma_establish(c->id);
	}
	return up;
}

static void await(atomic_int *counter, int goal)
{
	for (int waited = 0; *counter < goal && waited < PATIENCE_S; waited++)
		sleep(1);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET, htons(7471), { inet_addr("10.0.0.2") }, {} };
	struct rdma_event_channel *client = open_channel();
	struct rdma_cm_id *listener;
	long start_ns, end_ns;
	pthread_t server;
	int i, up;

	count = argc == 5 || argc == 6 ? atoi(argv[1]) : 0;
	if (count < 1 || count > MAX_COUNT || atoi(argv[2]) < 1)
		errx(2, "usage: connects COUNT IN_FLIGHT BACKLOG ACCEPT_US [parallel|all]");
	accept_us = atoi(argv[4]);
	manner = argv[5] ?: manner;
	must(rdma_create_id(open_channel(), &listener, NULL, RDMA_PS_TCP));
	must(rdma_bind_addr(listener, (struct sockaddr *)&address));
	must(rdma_listen(listener, atoi(argv[3])));
	must(pthread_create(&server, NULL, serve, listener->channel));
	for (i = 0; i < count; i++)
		resolve(client, &connections[i], (struct sockaddr *)&address);
	/* Let the set-up's deferred work finish. */
	sleep(1);

	start_ns = now_ns();
	up = connect_all(client, atoi(argv[2]));
	end_ns = now_ns();
	await(&server_up, up);
	if (end_ns < server_last_ns)
		end_ns = server_last_ns;

	for (i = 0; i < count; i++)
		must(rdma_destroy_id(connections[i].id));
	await(&server_told, server_up);

	printf("us %ld\nfailed %d\nuntold %d\ntwice %d\n", (end_ns - start_ns) / 1000,
	       count - (up < server_up ? up : server_up), server_up - server_told, twice);
	for (i = 0; i < count; i++)
		printf("latency_us %ld\n", connections[i].latency_ns / 1000);
	return 0;
}
