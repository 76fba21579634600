// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* mlx4 virtual functions, whose hypervisor renumbers communication IDs in most messages. */
#include "scenario.h"

/* Longer than our first early copy takes, and than the hypervisor keeps an ended mapping. */
#define SLOW_REFUSAL_MS	400
#define MAPPING_MS	31000

/* A hypervisor numbers from 0. */
SCENARIO(peer_may_have_comm_id_0, IDLE, IB | ROCE)
{
	struct scenario *passive = another(s);

	s->peer_id = 0;
	reach(s, DREQ_SENT);
	peer_sends(s, DREP);
	consumer_gets(s, DREP_RECEIVED, TIMEWAIT);
	timewait_ends(s);

	set_ends(passive, s->port, s->peer2);
	passive->peer_guid = be64_to_cpu(fabric_host_guid(s->fabric, s->peer2));
	passive->peer_id = 0;
	reach(passive, CLOSED);
}

SCENARIO(hypervisor_passes_a_timeout_rej_and_no_other_unmapped_message, REQ_RCVD, MLX4_VF)
{
	long refused = fabric_count(s->fabric, FABRIC_REFUSED);

	ignored(s, DREQ);
	check(s, fabric_count(s->fabric, FABRIC_REFUSED) - refused, 1);
	peer_times_out(s);
	consumer_gets(s, REJ_RECEIVED, IDLE);
}

/*
 * A stock server forgets a request that it has rejected, and may accept an early
 * copy. It finds the ID that our REJ 6 is for by both comm IDs, so it ignores this one.
 */
SCENARIO(rej_of_an_accepted_copy_is_not_renumbered, IDLE, MLX4_VF | OURS)
{
	u32 known_id;

	s = on_new_device(s, NULL);
	admin_set_param(s->test, "fast_retry", 1);
	reach(s, REQ_SENT);
	known_id = wire_get(&s->last_got, LOCAL_ID);
	ok(s, !peer_next(s, REQ, SLOW_REFUSAL_MS));
	peer_sends(s, REJ, { LOCAL_ID, 0 });
	consumer_gets(s, REJ_RECEIVED, IDLE);
	peer_discards(s, REQ);
	peer_sends(s, REP);
	peer_gets(s, REJ, { ABOUT, OF_REP }, { REASON, IB_CM_REJ_INVALID_COMM_ID });
	check(s, wire_get(&s->last_got, LOCAL_ID) == known_id, false);
}

/* The suite has fast_retry=0. */
SCENARIO(without_early_copies_there_is_none_to_accept, REQ_SENT, MLX4_VF)
{
	quiet_for(s, SLOW_REFUSAL_MS);
	peer_sends(s, REJ, { LOCAL_ID, 0 });
	consumer_gets(s, REJ_RECEIVED, IDLE);
	quiet_for(s, 2 * ACTIVE_INTERVAL);
}

/* The server arms an MRA as rdma_cm does, and refuses. Both ends are the CM's. */
static bool slow_refusal_leaks_a_mapping(struct scenario *s)
{
	struct endpoint *client = connect_another(s), *server = endpoint_request(s->listener);
	u32 client_id = be32_to_cpu(client->id->local_id);
	u32 server_id = be32_to_cpu(server->id->local_id);
	struct record *record;

	ok(s, ib_send_cm_mra(server->id, IB_CM_MRA_FLAG_DELAY | MRA_TIMEOUT, NULL, 0));
	msleep(SLOW_REFUSAL_MS);
	ok(s, ib_send_cm_rej(server->id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, NULL, 0));
	do {
		record = endpoint_next(client, 100);
		ok(s, !record);
	} while (record->event.event == IB_CM_MRA_RECEIVED);
	check(s, record->event.event, IB_CM_REJ_RECEIVED);
	check_range(s, fabric_wire_id(s->fabric, client_id), 0, U32_MAX);
	endpoint_destroy(client);
	endpoint_destroy(server);

	msleep(MAPPING_MS);
	check(s, fabric_wire_id(s->fabric, client_id), -1);
	return fabric_wire_id(s->fabric, server_id) >= 0;
}

/* The MRA makes the server's hypervisor a mapping, which an outgoing REJ does not end. */
SCENARIO(provoked_mra_and_the_hypervisors_mappings, IDLE, MLX4_VF)
{
	s = on_new_device(s, NULL);
	set_ends(s, s->port, s->port2);
	if (differs(s)) {
		admin_set_param(s->test, "fast_retry", 1);
		check(s, slow_refusal_leaks_a_mapping(s), true);
		admin_set_param(s->test, "fast_retry", 0);
	}
	check(s, slow_refusal_leaks_a_mapping(s), false);
}
