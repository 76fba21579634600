// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A Get or a Set in the CM's class. */
#include "scenario.h"

#define CLASS_PORT_INFO	1
#define UNSUPPORTED	0x000c
#define ASKING_QP	0x123
#define ASKING_TID	0x1234567800abcdef

/* An mlx4 hypervisor takes every MAD of the class for a CM message. */
#define WITHOUT_HYPERVISOR (ALL_LINKS | (ALL_DRIVERS & ~MLX4_VF))

/* The data is not zero, so that an answer that echoes it shows. */
static struct fabric_packet *request(struct scenario *s, u8 method, u16 attribute)
{
	return peer_drafts(s, RTU, { DATA, 200 }, { PEER_QP, ASKING_QP }, { TID, ASKING_TID },
			   { METHOD, method }, { ATTRIBUTE, attribute });
}

static const struct fabric_packet *ask(struct scenario *s, u8 method, u16 attribute)
{
	const struct fabric_packet *answer;

	peer_posts(s, request(s, method, attribute));
	answer = &peer_waits_for(s, attribute)->packet;
	check(s, fabric_addr_host(s->fabric, &answer->dst), s->peer);
	check(s, answer->dst_qp, ASKING_QP);
	check(s, wire_get(answer, MGMT_CLASS), IB_MGMT_CLASS_CM);
	check(s, wire_get(answer, METHOD), IB_MGMT_METHOD_GET_RESP);
	check(s, wire_get(answer, TID), ASKING_TID);
	return answer;
}

SCENARIO(class_port_info_is_answered, IDLE, IB | IB_GRH | ROCE)
{
	const struct fabric_packet *answer = ask(s, IB_MGMT_METHOD_GET, CLASS_PORT_INFO);

	check(s, wire_get(answer, MAD_STATUS), differs(s) ? 0 : UNSUPPORTED);
}

SCENARIO(class_port_info_names_our_services, IDLE, WITHOUT_HYPERVISOR | OURS)
{
	static const u8 expected[IB_MGMT_MAD_DATA] = { 1, 2, 0x32, 0x00, 0, 0, 0, 20 };
	const struct fabric_packet *answer = ask(s, IB_MGMT_METHOD_GET, CLASS_PORT_INFO);

	check(s, wire_get(answer, MAD_STATUS), 0);
	check_bytes(s, answer->mad.data, expected, sizeof(expected));
}

SCENARIO(class_port_info_is_all_that_can_be_read, REP_SENT, IB | ROCE)
{
	check(s, wire_get(ask(s, IB_MGMT_METHOD_SET, CLASS_PORT_INFO), MAD_STATUS), UNSUPPORTED);
	peer_posts(s, request(s, IB_MGMT_METHOD_GET, 0x99));
	/* With another method this would be the RTU that the ID is waiting for. */
	peer_posts(s, request(s, IB_MGMT_METHOD_GET, RTU));
	quiet(s);
	state_is(s, REP_SENT);
	proceed(s, PASSIVE);
}

SCENARIO(class_port_info_is_within_the_limit_on_replies, IDLE, IB | OURS)
{
	long dropped = admin_stat(s->test, "drop", "reply_limit");
	unsigned int i;

	s = on_new_device(s, NULL);
	admin_set_param(s->test, "max_replies_per_sec", 3);
	for (i = 0; i < 5; i++)
		peer_posts(s, request(s, IB_MGMT_METHOD_GET, CLASS_PORT_INFO));
	check(s, peer_discards(s, CLASS_PORT_INFO), 3);
	check(s, admin_stat(s->test, "drop", "reply_limit") - dropped, 2);
}

/*
 * tshark decodes ClassPortInfo only in the performance class, whose data starts 40 bytes
 * later. So the capture has our answer, and then the same again as that class would carry it.
 */
SCENARIO(class_port_info_is_captured, IDLE, IB | OURS)
{
	struct fabric_packet *moved = run_alloc(s, sizeof(*moved));
	const size_t reserved = 40;

	ok(s, fabric_capture_start(s->fabric, 1000));
	*moved = *ask(s, IB_MGMT_METHOD_GET, CLASS_PORT_INFO);
	wire_set(moved, MGMT_CLASS, IB_MGMT_CLASS_PERF_MGMT);
	memmove(moved->mad.data + reserved, moved->mad.data, IB_MGMT_MAD_DATA - reserved);
	memset(moved->mad.data, 0, reserved);
	peer_posts(s, moved);
	peer_discards(s, CLASS_PORT_INFO);
	ok(s, fabric_capture_save(s->fabric, "/tmp/class_port_info.pcap"));
}
