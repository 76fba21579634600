// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "pair.h"

#define STATE(state, end)\
	[IB_CM_##state] = { #state, offsetof(struct pair, end) }

static const struct {
	const char *name;
	size_t end;
} states[] = {
	STATE(IDLE, active), STATE(LISTEN, listener),
	STATE(REQ_SENT, active), STATE(REQ_RCVD, passive),
	STATE(MRA_REQ_RCVD, active), STATE(MRA_REQ_SENT, passive),
	STATE(REP_RCVD, active), STATE(REP_SENT, passive),
	STATE(MRA_REP_SENT, active), STATE(MRA_REP_RCVD, passive),
	STATE(ESTABLISHED, active),
	STATE(DREQ_SENT, active), STATE(DREQ_RCVD, passive),
	STATE(TIMEWAIT, active),
	STATE(SIDR_REQ_SENT, active), STATE(SIDR_REQ_RCVD, passive),
};

const char *state_name(enum ib_cm_state state)
{
	return states[state].name;
}
EXPORT_SYMBOL_GPL(state_name);

static void set_timeouts(struct pair *pair, u8 response, u8 packet_life_time)
{
	pair->req.local_cm_response_timeout = response;
	pair->req.remote_cm_response_timeout = response;
	pair->service_timeout = response;
	pair->path.packet_life_time = packet_life_time;
}

struct pair *pair_create(struct kunit *test, struct ib_device *client,
			 struct ib_device *server, const struct sa_path_rec *path)
{
	struct pair *pair = kunit_kzalloc(test, sizeof(*pair), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, pair);
	pair->test = test;
	pair->path = *path;
	pair->req = (struct ib_cm_req_param){
		.primary_path = &pair->path,
		.service_id = fresh_service_id(),
		.qp_num = fresh_qpn(),
		.qp_type = IB_QPT_RC,
		.max_cm_retries = 15,
	};
	pair->rep.qp_num = fresh_qpn();
	set_timeouts(pair, 23, 22);
	pair->listener = endpoint_listen(test, server, pair->req.service_id);
	pair->active = endpoint_create(test, client);
	return pair;
}
EXPORT_SYMBOL_GPL(pair_create);

void pair_free(struct pair *pair)
{
	endpoint_free(pair->active);
	endpoint_free(pair->listener);
	kunit_kfree(pair->test, pair);
}
EXPORT_SYMBOL_GPL(pair_free);

void pair_hasten(struct pair *pair)
{
	set_timeouts(pair, 16, 8);
}
EXPORT_SYMBOL_GPL(pair_hasten);

void pair_send_req(struct pair *pair)
{
	KUNIT_ASSERT_EQ(pair->test, ib_send_cm_req(pair->active->id, &pair->req), 0);
	pair->passive = endpoint_request(pair->listener);
	pair->request = endpoint_expect(pair->passive, IB_CM_REQ_RECEIVED);
}
EXPORT_SYMBOL_GPL(pair_send_req);

struct record *pair_send_rep(struct pair *pair)
{
	KUNIT_ASSERT_EQ(pair->test, ib_send_cm_rep(pair->passive->id, &pair->rep), 0);
	return endpoint_expect(pair->active, IB_CM_REP_RECEIVED);
}
EXPORT_SYMBOL_GPL(pair_send_rep);

void pair_send_rtu(struct pair *pair)
{
	KUNIT_ASSERT_EQ(pair->test, ib_send_cm_rtu(pair->active->id, NULL, 0), 0);
	endpoint_expect(pair->passive, IB_CM_RTU_RECEIVED);
}
EXPORT_SYMBOL_GPL(pair_send_rtu);

struct ib_cm_sidr_req_param pair_sidr_req(struct pair *pair)
{
	return (struct ib_cm_sidr_req_param){
		.path = &pair->path,
		.sgid_attr = pair->req.ppath_sgid_attr,
		.service_id = pair->req.service_id,
		.timeout_ms = BIT(pair->req.remote_cm_response_timeout - 8),
		.max_cm_retries = pair->req.max_cm_retries,
	};
}
EXPORT_SYMBOL_GPL(pair_sidr_req);

static void send_mra(struct pair *pair, struct endpoint *from)
{
	KUNIT_ASSERT_EQ(pair->test, ib_send_cm_mra(from->id, pair->service_timeout, NULL, 0), 0);
	endpoint_expect(pair_other(pair, from), IB_CM_MRA_RECEIVED);
}

static void walk_to(struct pair *pair, enum ib_cm_state state)
{
	struct ib_cm_sidr_req_param sidr_req = pair_sidr_req(pair);
	struct ib_cm_id *active = pair->active->id;
	struct kunit *test = pair->test;

	switch (state) {
	case IB_CM_IDLE:
	case IB_CM_LISTEN:
		break;
	case IB_CM_REQ_SENT:
	case IB_CM_REQ_RCVD:
		pair_send_req(pair);
		break;
	case IB_CM_MRA_REQ_SENT:
	case IB_CM_MRA_REQ_RCVD:
		walk_to(pair, IB_CM_REQ_RCVD);
		send_mra(pair, pair->passive);
		break;
	case IB_CM_REP_SENT:
	case IB_CM_REP_RCVD:
		walk_to(pair, IB_CM_REQ_RCVD);
		pair_send_rep(pair);
		break;
	case IB_CM_MRA_REP_SENT:
	case IB_CM_MRA_REP_RCVD:
		walk_to(pair, IB_CM_REP_RCVD);
		send_mra(pair, pair->active);
		break;
	case IB_CM_ESTABLISHED:
		walk_to(pair, IB_CM_REP_RCVD);
		pair_send_rtu(pair);
		break;
	case IB_CM_DREQ_SENT:
	case IB_CM_DREQ_RCVD:
		walk_to(pair, IB_CM_ESTABLISHED);
		KUNIT_ASSERT_EQ(test, ib_send_cm_dreq(active, NULL, 0), 0);
		endpoint_expect(pair->passive, IB_CM_DREQ_RECEIVED);
		break;
	case IB_CM_TIMEWAIT:
		walk_to(pair, IB_CM_DREQ_RCVD);
		KUNIT_ASSERT_EQ(test, ib_send_cm_drep(pair->passive->id, NULL, 0), 0);
		endpoint_expect(pair->active, IB_CM_DREP_RECEIVED);
		break;
	case IB_CM_SIDR_REQ_SENT:
	case IB_CM_SIDR_REQ_RCVD:
		KUNIT_ASSERT_EQ(test, ib_send_cm_sidr_req(active, &sidr_req), 0);
		pair->passive = endpoint_request(pair->listener);
		pair->request = endpoint_expect(pair->passive, IB_CM_SIDR_REQ_RECEIVED);
		break;
	}
}

struct endpoint *pair_reach(struct pair *pair, enum ib_cm_state state)
{
	struct endpoint **end = (void *)pair + states[state].end;

	walk_to(pair, state);
	KUNIT_ASSERT_STREQ(pair->test, state_name((*end)->id->state), state_name(state));
	return *end;
}
EXPORT_SYMBOL_GPL(pair_reach);
