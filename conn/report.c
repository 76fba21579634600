// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Tells the administrator what becomes of each attempt and connection, through the port's
 * counters, the peer's record, the record of failures and the monitor's events.
 */
#include <rdma/ib_cache.h>

#include "conn/event.h"

#define CM_ASKING (CM_AWAITING_REP | CM_AWAITING_RTU | CM_IN(SIDR_REQ_SENT))

/* How the private data of a request starts in rdma_cm's IP port spaces. */
struct cm_ip_header {
	u8 version;
	u8 ip_version;		/* in the upper four bits */
	__be16 source_port;
};

static bool cm_service_is_rdma_cm(__be64 service_id)
{
	u64 space = be64_to_cpu(service_id) >> 16;

	return space == RDMA_PS_TCP || space == RDMA_PS_UDP || space == RDMA_PS_IB ||
	       space == RDMA_PS_IPOIB;
}

static u16 cm_request_source_port(const union cm_msg *request, __be64 service_id)
{
	union cm_msg *msg = (union cm_msg *)request;
	const struct cm_ip_header *header;

	if (!cm_service_is_rdma_cm(service_id))
		return 0;
	if (cm_msg_type(msg) == CM_MSG_REQ)
		header = IBA_GET_MEM_PTR(CM_REQ_PRIVATE_DATA, &msg->req);
	else
		header = IBA_GET_MEM_PTR(CM_SIDR_REQ_PRIVATE_DATA, &msg->sidr_req);
	if (header->version || (header->ip_version >> 4 != 4 && header->ip_version >> 4 != 6))
		return 0;
	return be16_to_cpu(header->source_port);
}

struct cm_trace_who cm_conn_who(const struct cm_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	return (struct cm_trace_who) {
		.local_id = be32_to_cpu(conn->id.local_id),
		.remote_id = be32_to_cpu(conn->id.remote_id),
		.peer = cm_addr_remote(&conn->addr),
	};
}

/* A kernel module may call rdma_cm in any process, so the queue pair is asked first. */
static noinline void cm_conn_find_rdma_cm_user(struct cm_conn *conn, u32 qpn)
{
	struct cm_owner *owner = NULL;
	unsigned long flags;

	if (qpn && !irq_count() && !irqs_disabled() && cm_device_enter(conn->dev)) {
		owner = cm_owner_of_qp(conn->dev->ib, qpn);
		cm_device_exit(conn->dev);
	}
	owner = owner ?: cm_owner_of_caller();
	spin_lock_irqsave(&conn->lock, flags);
	swap(conn->owner, owner);
	spin_unlock_irqrestore(&conn->lock, flags);
	cm_owner_put(owner);
}

/*
 * The consumer is about to send a request or a REP for @qpn, which is 0 if there is no
 * queue pair. Any consumer but rdma_cm is itself the owner, and is known by its handler.
 */
void cm_conn_find_owner(struct cm_conn *conn, __be64 service_id, u32 qpn)
{
	if (cm_service_is_rdma_cm(service_id))
		cm_conn_find_rdma_cm_user(conn, qpn);
}

/* A request that rdma_cm's handler has left unanswered waits for the program that listens. */
static const struct cm_owner *cm_conn_owner(const struct cm_conn *conn)
{
	const struct cm_listener *listener = conn->admission.listener;

	if (conn->owner || !listener || conn->delivering || READ_ONCE(listener->opened_by_several))
		return conn->owner;
	return listener->opener;
}

static struct cm_connect_stats *cm_conn_stats(const struct cm_conn *conn)
{
	return &cm_device_port(conn->dev, conn->counted_port)->stats.connects[conn->keys.passive];
}

/* The caller may use the device. */
static void cm_port_describe(const struct cm_port *port, struct cm_record *record)
{
	enum ib_port_state state = IB_PORT_NOP;

	ib_get_cached_port_state(port->dev->ib, port->num, &state);
	strscpy(record->device, port->dev->name, sizeof(record->device));
	record->key.device_serial = port->dev->serial;
	record->key.link_up = state == IB_PORT_ACTIVE;
}

/* Fills @record for a connection that has an address. cm_handler_describe() may add to it. */
void cm_conn_describe(const struct cm_conn *conn, struct cm_record *record, u64 now)
{
	lockdep_assert_held(&conn->lock);
	memset(record, 0, sizeof(*record));
	cm_port_describe(cm_addr_port(&conn->addr), record);
	cm_owner_describe(cm_conn_owner(conn), &record->owner);
	record->key.local = cm_addr_local(&conn->addr);
	record->key.remote = cm_addr_remote(&conn->addr);
	record->key.service_id = conn->id.service_id;
	record->key.state = conn->state;
	record->key.passive = conn->keys.passive;
	record->local_id = conn->keys.ids.local_id;
	record->remote_id = cm_keys_remote_id(&conn->keys);
	record->local_qpn = conn->qp.local_qpn;
	record->remote_qpn = conn->qp.remote_qpn;
	record->source_port = conn->source_port;
	record->mtu = max(ib_mtu_enum_to_int(conn->qp.mtu), 0);
	record->answered_ms = cm_peer_answered_ms(conn->addr.peer, now);
	record->history = conn->history;
	record->time = now;
}

/* Names @handler, which may be NULL. Its module stands in for an owner that is not known. */
void cm_handler_describe(ib_cm_handler handler, struct cm_record *record)
{
	struct cm_owner_text *owner = &record->owner;
	char *module;

	if (!handler)
		return;
	cm_handler_name(handler, record->handler);
	module = strstr(record->handler, " [");
	if (!module)
		return;
	*module = '\0';
	module += strlen(" [");
	if (!owner->pid && !owner->name[0])
		snprintf(owner->name, sizeof(owner->name), "%.*s", (int)strcspn(module, "]"), module);
}

/* @msg is the one that @outcome came from, if any did. */
static noinline void cm_conn_publish(struct cm_conn *conn, const struct cm_step *step,
				     const struct cm_outcome *outcome, const union cm_msg *msg)
{
	struct cm_record record;

	/* A program that refuses a request has made no call that would have named it. */
	if (!conn->owner && step->effects.send && cm_service_is_rdma_cm(conn->id.service_id) &&
	    cm_state_in(conn->state, CM_OWING_REP | CM_IN(SIDR_REQ_RCVD)))
		conn->owner = cm_owner_of_caller();
	cm_conn_describe(conn, &record, step->now);
	/* By the time that a connection lingers, its consumer's module may be gone. */
	if (conn->state != CM_LINGER)
		cm_handler_describe(READ_ONCE(conn->id.cm_handler), &record);
	record.key.outcome = *outcome;
	if (outcome->kind == CM_KIND_REJ_SENT || outcome->kind == CM_KIND_REJ_RECEIVED)
		record.key.protocol = cm_refusal_status(msg, conn->id.service_id, record.owner.name,
							&record.key.status);
	record.date = ktime_get_real();

	if (conn->state == CM_ESTABLISHED) {
		record.happening = CM_DISCONNECTED;
		record.duration_us = jiffies64_to_nsecs(jiffies - conn->since);
		do_div(record.duration_us, NSEC_PER_USEC);
	} else {
		record.happening = outcome->cause ? CM_FAILED : CM_CONNECTED;
		record.duration_us = cm_history_offset(&conn->history, step->now);
	}
	if (outcome->kind) {
		conn->failed = true;
		cm_failure_record(&record);
	}
	if (cm_monitor_wanted())
		cm_monitor_report(&record);
}

/* What @step means to a connection that it ends or disconnects. @msg is sent or received. */
static struct cm_outcome cm_conn_outcome(const struct cm_conn *conn, const struct cm_step *step,
					 const union cm_msg *msg)
{
	bool acknowledged = cm_state_in(conn->state, CM_IN(MRA_REQ_RCVD) | CM_IN(MRA_REP_RCVD));
	enum cm_msg_type type;

	switch (step->input) {
	case CM_ON_TIMEOUT:
		return (struct cm_outcome) { acknowledged ? CM_CAUSE_PEER_SLOW : CM_CAUSE_NO_ANSWER,
					     CM_KIND_TIMEOUT };
	case CM_ON_SEND_ERROR:
		return (struct cm_outcome) { CM_CAUSE_SEND_ERROR, CM_KIND_SEND_ERROR,
					     step->event->ib.param.send_status };
	case CM_ON_STALE:
		return (struct cm_outcome) { CM_CAUSE_STALE, CM_KIND_STALE };
	case CM_ON_PEER_LOST:
		return (struct cm_outcome) { conn->loss, CM_KIND_KEEPALIVE };
	case CM_ON_DEVICE_GONE:
		return (struct cm_outcome) { CM_CAUSE_DEVICE_REMOVED };
	case CM_RX_DREQ:
		return (struct cm_outcome) { CM_CAUSE_PEER_CLOSED };
	case CM_CALL_DESTROY:
		if (cm_state_in(conn->state, CM_ASKING))
			return (struct cm_outcome) { CM_CAUSE_ABANDONED, CM_KIND_ABANDONED };
		break;
	default:
		break;
	}
	type = msg ? cm_msg_type(msg) : CM_MSG_NONE;
	if (type == CM_MSG_REJ || type == CM_MSG_SIDR_REP)
		return cm_outcome_of_answer(msg, msg != step->received);
	return (struct cm_outcome) { step->effects.forget ? CM_CAUSE_DROPPED : CM_CAUSE_CLOSED };
}

/* The connection has sent or taken @request. A SIDR_REQ is not counted as a connect. */
void cm_conn_note_attempt(struct cm_conn *conn, const union cm_msg *request)
{
	lockdep_assert_held(&conn->lock);
	conn->source_port = cm_request_source_port(request, conn->id.service_id);
	if (cm_msg_type(request) != CM_MSG_REQ)
		return;
	conn->counted_port = cm_addr_port(&conn->addr)->num;
	atomic64_inc(&cm_conn_stats(conn)->attempted);
}

/* This and the next are called before @step changes the state. */
void cm_conn_note_established(struct cm_conn *conn, const struct cm_step *step)
{
	u64 latency_us = cm_history_offset(&conn->history, step->now);

	lockdep_assert_held(&conn->lock);
	cm_stats_connect(cm_conn_stats(conn), latency_us);
	cm_peer_note_connect(conn->addr.peer, latency_us);
	if (cm_monitor_wanted())
		cm_conn_publish(conn, step, &(struct cm_outcome) {}, NULL);
}

/* @step ends an attempt, a connection, or the wait for a DREP. @sent may be NULL. */
void cm_conn_note_end(struct cm_conn *conn, const struct cm_step *step, const union cm_msg *sent)
{
	const union cm_msg *msg = step->received ?: sent;
	struct cm_outcome outcome = cm_conn_outcome(conn, step, msg);
	bool news = false;

	lockdep_assert_held(&conn->lock);
	if (conn->state == CM_ESTABLISHED) {
		atomic64_inc(&cm_conn_stats(conn)->disconnected[outcome.cause]);
		cm_peer_note_disconnect(conn->addr.peer, conn->id.service_id, conn->since);
		news = true;
	} else if (cm_state_in(conn->state, CM_OPENING)) {
		atomic64_inc(&cm_conn_stats(conn)->failed[outcome.cause]);
		/* The sender of a dropped request will ask again. */
		news = outcome.cause != CM_CAUSE_DROPPED;
	}
	/* What goes wrong while a failed connection is taken down is not a second failure. */
	if ((outcome.kind && !conn->failed) || (news && cm_monitor_wanted()))
		cm_conn_publish(conn, step, &outcome, msg);
}

/* Reports that @request, which came from @sender to @local, is refused without getting an ID. */
void cm_port_note_refusal(struct cm_port *port, const union cm_msg *request,
			  const struct cm_endpoint *local, const struct cm_endpoint *sender,
			  unsigned int code)
{
	bool sidr = cm_msg_type(request) == CM_MSG_SIDR_REQ;
	struct cm_connect_stats *stats = &port->stats.connects[true];
	struct cm_record record;

	memset(&record, 0, sizeof(record));
	cm_port_describe(port, &record);
	record.key.local = *local;
	record.key.remote = *sender;
	record.key.service_id = cm_msg_service_id(request);
	record.key.state = CM_IDLE;
	record.key.passive = true;
	record.key.outcome = cm_outcome_of_refusal(sidr, code, true);
	record.remote_id = cm_msg_local_id(request);
	if (!sidr) {
		record.remote_qpn = IBA_GET(CM_REQ_LOCAL_QPN, &request->req);
		record.mtu = max(ib_mtu_enum_to_int(IBA_GET(CM_REQ_PATH_PACKET_PAYLOAD_MTU,
							    &request->req)), 0);
	}
	record.source_port = cm_request_source_port(request, record.key.service_id);
	record.answered_ms = CM_UNKNOWN;
	record.happening = CM_FAILED;
	record.time = cm_now();
	record.date = ktime_get_real();
	cm_history_note(&record.history, CM_NOTE_RX, cm_msg_type(request), record.time);
	cm_history_note(&record.history, CM_NOTE_TX, sidr ? CM_MSG_SIDR_REP : CM_MSG_REJ,
			record.time);

	if (!cm_failure_record(&record))
		return;
	if (!sidr) {
		atomic64_inc(&stats->attempted);
		atomic64_inc(&stats->failed[record.key.outcome.cause]);
	}
	if (cm_monitor_wanted())
		cm_monitor_report(&record);
}
