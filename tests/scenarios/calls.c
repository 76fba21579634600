// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The exported calls: where each is legal, its limits, and its context. */
#include "scenario.h"

SCENARIO(new_id_is_idle, IDLE, IB)
{
	state_is(s, IDLE);
	lap_state_is(s, LAP_UNINIT);
	check(s, s->id->remote_id, 0);
	check(s, s->id->remote_cm_qpn, 1);
	check(s, s->id->device == s->device, true);
	check(s, s->id->context == s->ep, true);
	check(s, s->id->local_id == another(s)->id->local_id, false);
}

static int reject(struct scenario *s)
{
	return ib_send_cm_rej(s->id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, NULL, 0);
}

SCENARIO(calls_in_the_wrong_state_fail, ANY_STATE, IB | ROCE)
{
	if (!in(s, IDLE | CLOSED)) {
		refused(s, ib_cm_listen(s->id, fresh_service_id()), -EINVAL);
		refused(s, ib_send_cm_req(s->id, &s->req), -EINVAL);
		refused(s, ib_send_cm_sidr_req(s->id, &s->sidr_req), -EINVAL);
	}
	if (!in(s, OWING_REP))
		refused(s, ib_send_cm_rep(s->id, &s->rep), -EINVAL);
	if (!in(s, OWING_RTU))
		refused(s, ib_send_cm_rtu(s->id, NULL, 0), -EINVAL);
	if (!in(s, REQ_RCVD | REP_RCVD)) {
		refused(s, ib_send_cm_mra(s->id, MRA_TIMEOUT, NULL, 0), -EINVAL);
		refused(s, ib_send_cm_mra(s->id, IB_CM_MRA_FLAG_DELAY | 24, NULL, 0), -EINVAL);
	}
	if (!in(s, AWAITING_REP | AWAITING_RTU | OWING_REP | OWING_RTU))
		refused(s, reject(s), -EINVAL);
	if (!in(s, ESTABLISHED)) {
		refused(s, ib_send_cm_dreq(s->id, NULL, 0), -EINVAL);
		refused(s, ib_cm_notify(s->id, IB_EVENT_PATH_MIG), -EINVAL);
	}
	if (!in(s, DREQ_RCVD))
		refused(s, ib_send_cm_drep(s->id, NULL, 0), -EINVAL);
	if (!in(s, SIDR_REQ_RCVD))
		refused(s, ib_send_cm_sidr_rep(s->id, &s->sidr_rep), -EINVAL);
	if (!in(s, AWAITING_RTU))
		refused(s, ib_cm_notify(s->id, IB_EVENT_COMM_EST),
			in(s, ESTABLISHED) ? -EISCONN : -EINVAL);
	refused(s, ib_cm_notify(s->id, IB_EVENT_QP_FATAL), -EINVAL);
}

/* The calls that carry private data, each with a stage at which it is legal. */
static const struct call {
	enum stage stage;
	enum message type;
} calls[] = {
	{ IDLE, REQ }, { IDLE, SIDR_REQ }, { REQ_RCVD, REP }, { REQ_RCVD, MRA }, { REQ_RCVD, REJ },
	{ REP_SENT, REJ }, { REP_RCVD, RTU }, { ACTIVE, DREQ }, { DREQ_RCVD, DREP },
	{ SIDR_REQ_RCVD, SIDR_REP },
};

static int send(struct scenario *s, enum message type, const void *data, u8 len)
{
	s->req.private_data = data;
	s->req.private_data_len = len;
	s->rep.private_data = data;
	s->rep.private_data_len = len;
	s->sidr_req.private_data = data;
	s->sidr_req.private_data_len = len;
	s->sidr_rep.private_data = data;
	s->sidr_rep.private_data_len = len;

	switch (type) {
	case REQ:
		return ib_send_cm_req(s->id, &s->req);
	case REP:
		return ib_send_cm_rep(s->id, &s->rep);
	case MRA:
		return ib_send_cm_mra(s->id, MRA_TIMEOUT, data, len);
	case REJ:
		return ib_send_cm_rej(s->id, IB_CM_REJ_NO_QP, NULL, 0, data, len);
	case RTU:
		return ib_send_cm_rtu(s->id, data, len);
	case DREQ:
		return ib_send_cm_dreq(s->id, data, len);
	case DREP:
		return ib_send_cm_drep(s->id, data, len);
	case SIDR_REQ:
		return ib_send_cm_sidr_req(s->id, &s->sidr_req);
	default:
		return ib_send_cm_sidr_rep(s->id, &s->sidr_rep);
	}
}

static void sent(struct scenario *s, enum message type, unsigned int len)
{
	if (type == REJ)
		peer_gets_rej(s, { REASON, IB_CM_REJ_NO_QP }, { DATA, len });
	else
		peer_gets(s, type, { DATA, len });
}

static void try_each_call(struct scenario *model, void (*step)(struct scenario *, enum message))
{
	const struct call *call;

	for (call = calls; call < calls + ARRAY_SIZE(calls); call++) {
		struct scenario *s = another(model);

		reach(s, call->stage);
		step(s, call->type);
	}
}

static void send_most_data(struct scenario *s, enum message type)
{
	/* Stock leaks the data of a DREP that it refuses. */
	if (type != DREP)
		refused(s, send(s, type, some_data, wire_data_size(type) + 1), -EINVAL);
	ok(s, send(s, type, some_data, wire_data_size(type)));
	sent(s, type, wire_data_size(type));
}

SCENARIO(private_data_is_limited_to_its_field, IDLE, IB)
{
	try_each_call(s, send_most_data);
}

SCENARIO(long_drep_data_is_refused_without_a_leak, DREQ_RCVD, IB | OURS)
{
	refused(s, ib_send_cm_drep(s->id, some_data, 225), -EINVAL);
	proceed(s, TIMEWAIT);
}

static void fail_to_post(struct scenario *s, enum message type)
{
	enum ib_cm_state state = s->id->state;

	if (in(s, REP_SENT | ACTIVE | DREQ_RCVD))
		state = IB_CM_TIMEWAIT;
	else if (type == REJ)
		state = IB_CM_IDLE;
	s->fate.post_error = -EIO;
	check(s, send(s, type, NULL, 0), -EIO);
	check(s, s->id->state, state);
	if (state == IB_CM_TIMEWAIT)
		timewait_ends(s);
	quiet_for(s, 4 * ACTIVE_INTERVAL);
	s->fate.post_error = 0;
}

SCENARIO(failed_post_is_returned, IDLE, IB)
{
	try_each_call(s, fail_to_post);
}

static void send_null_data(struct scenario *s, enum message type)
{
	ok(s, send(s, type, NULL, 255));
	sent(s, type, 0);
}

SCENARIO(null_data_sends_zeros_whatever_its_length, IDLE, IB)
{
	try_each_call(s, send_null_data);
}

static void send_and_scribble(struct scenario *s, enum message type)
{
	u8 data[5];

	memcpy(data, some_data, sizeof(data));
	ok(s, send(s, type, data, sizeof(data)));
	memzero_explicit(data, sizeof(data));
	sent(s, type, sizeof(data));
}

SCENARIO(short_data_is_copied_and_padded, IDLE, IB | ROCE)
{
	try_each_call(s, send_and_scribble);
}

SCENARIO(repeats_do_not_read_the_arguments, IDLE, IB | ROCE)
{
	s->req.private_data = memcpy(&s->last_sent.mad, some_data, 92);
	reach(s, REQ_SENT);
	memset(&s->last_sent, 0, sizeof(s->last_sent));
	memset(&s->req, 0, sizeof(s->req));
	memset(&s->path, 0, sizeof(s->path));
	peer_gets_again(s, 1, ACTIVE_INTERVAL);
}

static void send_atomically(struct scenario *s, enum message type)
{
	bool still_off;
	int err;

	if (type == REQ || type == SIDR_REQ)
		return;
	local_irq_disable();
	err = send(s, type, NULL, 0);
	still_off = irqs_disabled();
	local_irq_enable();
	ok(s, err);
	check(s, still_off, true);
	sent(s, type, 0);
}

SCENARIO(answers_work_with_interrupts_off, IDLE, IB | ROCE)
{
	try_each_call(s, send_atomically);
}

SCENARIO(listen_and_qp_attributes_work_with_interrupts_off, ACTIVE, IB | ROCE)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTR };
	struct scenario *idle = another(s);
	int mask, err;

	local_irq_disable();
	err = ib_cm_listen(idle->id, fresh_service_id()) ?: ib_cm_init_qp_attr(s->id, &attr, &mask);
	check(s, irqs_disabled(), true);
	local_irq_enable();
	ok(s, err);
}

SCENARIO(rej_info_is_limited_to_its_field, REQ_RCVD, IB)
{
	refused(s, ib_send_cm_rej(s->id, 1, some_info, 73, NULL, 0), -EINVAL);
	ok(s, ib_send_cm_rej(s->id, 0x1234, some_info, 72, NULL, 0));
	peer_gets_rej(s, { REASON, 0x1234 }, { INFO_LENGTH, 72 }, { INFO, 72 });
}

SCENARIO(null_rej_info_has_no_length, REQ_RCVD, IB)
{
	ok(s, ib_send_cm_rej(s->id, 1, NULL, 200, NULL, 0));
	peer_gets_rej(s, { REASON, 1 });
}

SCENARIO(req_arguments_are_checked, IDLE, IB)
{
	s->req.primary_path = NULL;
	refused(s, ib_send_cm_req(s->id, &s->req), -EINVAL);
	s->req.primary_path = &s->path;

	s->req.qp_type = IB_QPT_UD;
	refused(s, ib_send_cm_req(s->id, &s->req), -EINVAL);
	s->req.qp_type = IB_QPT_XRC_TGT;
	refused(s, ib_send_cm_req(s->id, &s->req), -EINVAL);
	s->req.qp_type = IB_QPT_RC;

	s->req.alternate_path = &s->alternate;
	s->alternate.mtu = IB_MTU_512;
	refused(s, ib_send_cm_req(s->id, &s->req), -EINVAL);
	s->alternate.mtu = s->path.mtu;
	s->alternate.pkey = cpu_to_be16(FABRIC_PKEY_FULL);
	refused(s, ib_send_cm_req(s->id, &s->req), -EINVAL);
	s->alternate.pkey = s->path.pkey;

	s->sidr_req.path = NULL;
	refused(s, ib_send_cm_sidr_req(s->id, &s->sidr_req), -EINVAL);
	reach(s, REQ_SENT);
	check(s, s->id->service_id, s->req.service_id);
}

static void refuse_path(struct scenario *s, int error)
{
	refused(s, ib_send_cm_sidr_req(s->id, &s->sidr_req), error);
	refused(s, ib_send_cm_req(s->id, &s->req), error);
	quiet_for(s, (RETRIES + 2) * ACTIVE_INTERVAL);
}

SCENARIO(path_in_an_unknown_partition_is_refused, IDLE, IB | ROCE)
{
	s->path.pkey = cpu_to_be16(0x8077);
	refuse_path(s, -ENOENT);
}

SCENARIO(path_from_an_unknown_gid_is_refused, IDLE, IB | ROCE)
{
	s->path.sgid.raw[15] ^= 0x10;
	s->req.ppath_sgid_attr = NULL;
	s->sidr_req.sgid_attr = NULL;
	refuse_path(s, -EINVAL);
}

SCENARIO(unresolved_path_needs_a_gid_attribute, IDLE, ROCE)
{
	struct scenario *with = another(s);

	s->path.roce.route_resolved = false;
	s->req.ppath_sgid_attr = NULL;
	s->sidr_req.sgid_attr = NULL;
	refuse_path(s, -EINVAL);

	with->path.roce.route_resolved = false;
	reach(with, ACTIVE);
}

SCENARIO(alternate_path_from_an_unknown_gid_is_refused, IDLE, IB | IB_GRH)
{
	s->req.alternate_path = &s->alternate;
	s->alternate.sgid.raw[15] ^= 0x10;
	refused(s, ib_send_cm_req(s->id, &s->req), -EINVAL);
}

SCENARIO(reject_reasons_have_words, IDLE, IB)
{
	static const char *const words[] = {
		NULL, "no QP", "no EEC", "no resources", "timeout", "unsupported",
		"invalid comm ID", "invalid comm instance", "invalid service ID",
		"invalid transport type", "stale conn", "RDC not exist", "invalid GID",
		"invalid LID", "invalid SL", "invalid traffic class", "invalid hop limit",
		"invalid packet rate", "invalid alt GID", "invalid alt LID", "invalid alt SL",
		"invalid alt traffic class", "invalid alt hop limit", "invalid alt packet rate",
		"port CM redirect", "port redirect", "invalid MTU", "insufficient resp resources",
		"consumer defined", "invalid RNR retry", "duplicate local comm ID",
		"invalid class version", "invalid flow label", "invalid alt flow label", NULL,
		"vendor option is not supported", NULL,
	};
	int reason;

	for (reason = 0; reason < ARRAY_SIZE(words); reason++)
		KUNIT_EXPECT_STREQ(s->test, ibcm_reject_msg(reason),
				   words[reason] ?: "unrecognized reason");
	KUNIT_EXPECT_STREQ(s->test, ibcm_reject_msg(-1), "unrecognized reason");
	KUNIT_EXPECT_STREQ(s->test, ibcm_reject_msg(INT_MAX), "unrecognized reason");
}

SCENARIO(failed_address_handle_is_returned, IDLE, IB | ROCE)
{
	fabric_set_faults(s->fabric, &(struct fabric_faults) { .ah_error_ppm = 1000000 });
	refuse_path(s, -ENOMEM);
}

static bool advertises_a_cm(struct scenario *s, u32 port)
{
	struct ib_port_attr attr;

	ok(s, ib_query_port(s->device, port, &attr));
	return attr.port_cap_flags & IB_PORT_CM_SUP;
}

SCENARIO(ids_can_be_made_on_a_device_without_a_cm, IDLE, IB)
{
	check(s, advertises_a_cm(s, 1) && advertises_a_cm(s, 2), true);
	s = on_new_device(s, &(struct fabric_device_config) { .ports_without_cm = BIT(1) | BIT(2) });
	check(s, advertises_a_cm(s, 1) || advertises_a_cm(s, 2), false);
	refused(s, ib_send_cm_req(s->id, &s->req), -EINVAL);
	peer_sends(s, REQ);
}
