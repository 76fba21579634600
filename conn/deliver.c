// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Calls the consumer's handler with an ID's events, one at a time, and acts on its result. */
#include "conn/event.h"

/* Consumers change the handler from within it. */
static int cm_deliver_call(struct cm_conn *conn, struct cm_event *event)
{
	return READ_ONCE(conn->id.cm_handler)(&conn->id, &event->ib);
}

static void cm_deliver_count_drop(struct cm_conn *conn, struct cm_event *event, enum cm_drop reason)
{
	bool sidr = event->ib.event == IB_CM_SIDR_REQ_RECEIVED;
	struct cm_trace_who who;

	spin_lock_irq(&conn->lock);
	who = cm_conn_who(conn);
	if (conn->addr.peer)
		cm_port_count_drop(cm_addr_port(&conn->addr), reason);
	spin_unlock_irq(&conn->lock);
	cm_listener_count_drop(event->listener);
	cm_drop_named(reason, sidr ? CM_MSG_SIDR_REQ : CM_MSG_REQ, &who);
}

/* Whether nothing has become of the request yet, at the consumer, the peer or the device. */
static bool cm_deliver_is_untouched(const struct cm_conn *conn)
{
	return READ_ONCE(conn->id.state) == IB_CM_REQ_RCVD && !READ_ONCE(conn->dev->gone);
}

/*
 * A handler that returns -ENOMEM has had no room, and has let go of the ID. If it soon
 * answers another request, it is offered this one again, as if the peer had repeated it.
 */
static int cm_deliver_offer(struct cm_conn *conn, struct cm_event *event)
{
	struct cm_listener *listener = event->listener;
	ib_cm_handler handler = conn->id.cm_handler;
	void *context = conn->id.context;
	int answers, ret;

	atomic_long_inc(&listener->requests);
	for (;;) {
		answers = atomic_read(&listener->answers);
		ret = cm_deliver_call(conn, event);
		if (ret != -ENOMEM)
			return ret;
		if (!cm_deliver_is_untouched(conn) || !cm_listener_await_room(event, answers) ||
		    !cm_deliver_is_untouched(conn))
			break;
		WRITE_ONCE(conn->id.cm_handler, handler);
		WRITE_ONCE(conn->id.context, context);
	}
	/* nvmet_rdma returns -ENOMEM after any refusal. That is no drop, and no sign of overload. */
	if (READ_ONCE(conn->id.state) == IB_CM_IDLE)
		return -ECONNREFUSED;
	cm_listener_note_shed(listener);
	return -ENOMEM;
}

/* A request creates its ID, so it is delivered only while its listener is still there. */
static void cm_deliver_request(struct cm_conn *conn, struct cm_event *event)
{
	bool device_gone = READ_ONCE(conn->dev->gone), called;
	struct cm_event *next;
	int ret;

	called = !device_gone && cm_listener_enter(event->listener);
	ret = called ? cm_deliver_offer(conn, event) : 0;
	next = cm_listener_pass_worker(event, called);
	if (next)
		cm_batch_add(next->conn);

	if (!called) {
		cm_deliver_count_drop(conn, event,
				      device_gone ? CM_DROP_DEVICE_GONE : CM_DROP_LISTENER_GONE);
		cm_id_end(conn, CM_ON_LISTENER_GONE, NULL);
	} else if (ret == -ENOMEM) {
		cm_deliver_count_drop(conn, event, CM_DROP_CONSUMER_BUSY);
		cm_id_end(conn, CM_CALL_DROP, NULL);
	} else if (ret) {
		cm_id_end(conn, CM_CALL_DESTROY, NULL);
	}
}

/* No consumer that predates ib_send_cm_apr() answers a LAP, and the peer should not wait. */
static noinline void cm_deliver_answer_lap(struct cm_conn *conn, struct cm_event *event)
{
	struct cm_step step = {};

	cm_step_begin(conn, &step, CM_ON_LAP_IGNORED, true);
	if (conn->alt && conn->alt->digest == event->digest)
		cm_step_apply(conn, &step);
	cm_step_end(conn, &step);
}

static void cm_deliver(struct cm_conn *conn, struct cm_event *event)
{
	if (event->listener)
		cm_deliver_request(conn, event);
	else if (cm_deliver_call(conn, event))
		cm_id_end(conn, CM_CALL_DESTROY, NULL);
	else if (event->ib.event == IB_CM_LAP_RECEIVED)
		cm_deliver_answer_lap(conn, event);
}

/* Marks the end of the last handler and the start of the next. Returns NULL if there is none. */
static struct cm_event *cm_deliver_next(struct cm_conn *conn)
{
	struct cm_event *event;

	spin_lock_irq(&conn->lock);
	if (conn->destroyer)
		complete(conn->destroyer);
	conn->destroyer = NULL;
	event = cm_event_unlink(&conn->events);
	conn->in_handler = !!event;
	conn->delivering = !!event;
	spin_unlock_irq(&conn->lock);
	return event;
}

/* Runs once for each cm_batch_add(), and drops the reference that was taken for that. */
void cm_deliver_events(struct cm_conn *conn)
{
	struct cm_event *event;

	while ((event = cm_deliver_next(conn))) {
		if (!event->retry)
			cm_deliver(conn, event);
		cm_event_finish(event);
	}
	cm_conn_put(conn);
}
