// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: actor connect SOURCE SERVER PORT COUNT [DATA]
 *        actor listen PORT COUNT
 *
 * Makes COUNT attempts, one after another, with the private data that DATA gives in
 * hexadecimal, and fails unless all are refused. Or listens on COUNT ports from PORT
 * up, on every device, says so, and waits to be killed.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RESOLVE_MS 10000
#define MAX_DATA 56

static void must(int error, const char *call)
{
	if (error)
		err(1, "%s", call);
}

static struct sockaddr_in address(const char *text, int port)
{
	struct sockaddr_in result = { .sin_family = AF_INET, .sin_port = htons(port) };

	if (!inet_aton(text, &result.sin_addr))
		errx(2, "%s is not IPv4", text);
	return result;
}

static void be_refused(struct sockaddr_in source, struct sockaddr_in server, int count,
		       const char *hex)
{
	unsigned char data[MAX_DATA];
	struct rdma_conn_param param = { .private_data = data };
	struct rdma_cm_id *id;

	for (; *hex && param.private_data_len < MAX_DATA; hex += 2)
		must(sscanf(hex, "%2hhx", &data[param.private_data_len++]) != 1, hex);
	while (count--) {
		/* An ID without a channel waits for each event. */
		must(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP), "rdma_create_id");
		must(rdma_resolve_addr(id, (void *)&source, (void *)&server, RESOLVE_MS),
		     "rdma_resolve_addr");
		must(rdma_resolve_route(id, RESOLVE_MS), "rdma_resolve_route");
		param.qp_num = 0x10000 + count;
		must(!rdma_connect(id, &param) || errno != ECONNREFUSED, "it was not refused");
		rdma_destroy_id(id);
	}
}

static void listen_on(int port, int count)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct sockaddr_in any;
	struct rdma_cm_id *id;

	must(!channel, "rdma_create_event_channel");
	while (count--) {
		any = address("0.0.0.0", port++);
		must(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), "rdma_create_id");
		must(rdma_bind_addr(id, (void *)&any), "rdma_bind_addr");
		must(rdma_listen(id, 1), "rdma_listen");
	}
	puts("listening");
	fflush(stdout);
	pause();
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "listen"))
		listen_on(atoi(argv[2]), atoi(argv[3]));
	else if (argc >= 6 && !strcmp(argv[1], "connect"))
		be_refused(address(argv[2], 0), address(argv[3], atoi(argv[4])), atoi(argv[5]),
			   argv[6] ?: "");
	else
		errx(2, "wrong arguments");
	return 0;
}
