// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The steps that all received messages share. cm_rx_find() finds and locks the
 * connection, cm_rx_begin() decides what the message means to it, and cm_rx_commit()
 * acts on that and unlocks it. The connection stays locked from the first to the last.
 */
#include "rx/rx.h"

static bool cm_rx_matches(const struct cm_rx *rx, const struct cm_keys *keys, unsigned int match)
{
	if (keys->paired)
		return match & CM_MATCH_PAIRED && keys->ids.remote_id == cm_msg_local_id(rx->msg);
	return match & CM_MATCH_UNPAIRED;
}

/* As cm_lookup(), for what has the message's Remote Comm ID and fits @match. */
struct cm_keys *cm_rx_find(const struct cm_rx *rx, unsigned int match)
{
	struct cm_ids ids = { .local_id = cm_msg_remote_id(rx->msg) };
	struct cm_keys *keys = cm_lookup(CM_KEY_LOCAL_ID, &ids);

	if (keys && cm_rx_matches(rx, keys, match))
		return keys;
	cm_lookup_end(keys);
	return NULL;
}

/* A message for no connection is judged in the state DEAD. @record may be NULL. */
static void cm_rx_orphan(struct cm_rx *rx, const struct cm_keys *record, enum cm_input input)
{
	struct cm_effects effects;
	bool reply;

	cm_fsm_decide(CM_DEAD, CM_LAP_UNINIT, input, &effects);
	if (effects.duplicate && (record || input == CM_RX_DREQ))
		cm_port_count(rx->port, CM_RX_DUPLICATES, rx->type);
	if (effects.reply == CM_MSG_DREQ)
		reply = record && cm_reply_prepare_dreq(rx, record);
	else
		reply = cm_reply_prepare(rx, &effects, record ? record->answer : NULL, 0, 0);
	if (reply)
		cm_reply_stateless(rx);
	else
		cm_rx_drop(rx, effects.drop);
}

/**
 * cm_rx_begin - Decide what a message means to the connection that it names.
 * @rx: The message.
 * @keys: The result of a lookup, which this takes over.
 * @step: Gets the decision.
 * @input: What the message is.
 *
 * Return: The connection, for cm_rx_commit() or cm_rx_refuse(). It is NULL if there
 * is none or the sender is being challenged, and then @rx has been taken.
 */
struct cm_conn *cm_rx_begin(struct cm_rx *rx, struct cm_keys *keys, struct cm_step *step,
			    enum cm_input input)
{
	struct cm_conn *conn = cm_conn_of_keys(keys);
	enum cm_drop drop;

	if (!conn) {
		cm_rx_orphan(rx, keys, input);
		cm_lookup_end(keys);
		return NULL;
	}
	step->received = rx->msg;
	cm_step_decide(conn, step, input);
	if (cm_challenge_admits(conn, rx, step))
		return conn;

	drop = cm_challenge_message(conn, rx);
	if (drop)
		cm_rx_refuse(rx, conn, drop);
	else
		cm_conn_unlock_put(conn);
	return NULL;
}

/* Unlocks the connection unchanged, and drops the message. */
void cm_rx_refuse(struct cm_rx *rx, struct cm_conn *conn, enum cm_drop reason)
{
	u64 now = cm_now();

	cm_history_note(&conn->history, CM_NOTE_RX, rx->type, now);
	cm_history_note(&conn->history, CM_NOTE_DROP, reason, now);
	cm_conn_unlock_put(conn);
	cm_rx_drop(rx, reason);
}

static bool cm_rx_prepare_reply(struct cm_rx *rx, struct cm_conn *conn, const struct cm_step *step)
{
	const struct cm_effects *effects = &step->effects;
	const union cm_msg *kept = NULL;

	if (effects->duplicate)
		cm_trace_duplicate(&conn->id, step->input);
	if (effects->reply == CM_MSG_DREQ)
		return cm_reply_prepare_dreq(rx, &conn->keys);
	if (effects->reply == CM_MSG_REP) {
		if (!cm_pending_echo(conn->msg, step->now))
			return false;
		kept = &conn->msg->msg;
	} else if (effects->replay) {
		kept = cm_conn_kept_answer(conn, effects);
	}
	/* A stock peer repeats its REP seconds apart, and in the end gives the connection up. */
	rx->twice = effects->reply == CM_MSG_RTU && cm_param(fast_retry) &&
		    cm_peer_loses_packets(conn->addr.peer, step->now);
	return cm_reply_prepare(rx, effects, kept, be32_to_cpu(conn->id.local_id),
				conn->mra_timeout);
}

/* Applies the step and unlocks the connection. The message becomes an event, a reply or a drop. */
void cm_rx_commit(struct cm_rx *rx, struct cm_conn *conn, struct cm_step *step)
{
	const struct cm_effects *effects = &step->effects;
	enum cm_msg_type type = rx->type;
	bool reply;

	cm_history_note(&conn->history, CM_NOTE_RX, type, step->now);
	if (conn->addr.peer)
		cm_peer_note_heard(conn->addr.peer);
	if (effects->duplicate)
		cm_port_count(rx->port, CM_RX_DUPLICATES, type);
	step->event = &rx->event;
	cm_step_apply(conn, step);
	reply = effects->reply && cm_rx_prepare_reply(rx, conn, step);
	if (reply)
		cm_history_note(&conn->history, CM_NOTE_TX, effects->reply, step->now);
	else if (effects->drop && !effects->duplicate)
		cm_history_note(&conn->history, CM_NOTE_DROP, effects->drop, step->now);
	/* If the message has become an event, a worker may free it as soon as this is done. */
	cm_conn_unlock_put(conn);

	if (reply)
		cm_reply_send(rx);
	else if (effects->drop)
		cm_rx_drop(rx, effects->drop);
	else if (step->event)
		cm_event_free(step->event);
}
