// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A message that would change a connection, and comes from another address than
 * its peer's, is either a stranger's or from a peer that has moved. As TCP does
 * with a doubtful reset (RFC 5961, section 3), we ask the peer at its old address. If
 * it answers, the message is dropped. After a second of silence it is believed.
 */
#include <linux/slab.h>

#include "cm_compat.h"
#include "rx/rx.h"

/* Enough that loss alone hardly ever silences a peer that is there. */
#define CM_PROBES		5
#define CM_PROBE_INTERVAL	(HZ / CM_PROBES)

enum cm_verdict { CM_UNDECIDED, CM_PEER_PRESENT, CM_PEER_ABSENT };

/*
 * A connection has one at most, which holds one message of each type, so challenges
 * need no limit of their own. While the connection points to it, it is under the
 * connection's lock. After that only its work item has it, and frees it.
 */
struct cm_challenge {
	struct cm_conn *conn;		/* held, and its device entered */
	struct delayed_work work;
	struct list_head messages;
	enum cm_verdict verdict;
	unsigned int probes_left;
	bool qp_claimed;		/* a REQ or REP has named the peer's QP */
	struct cm_endpoint claimant;
	struct cm_port *claimant_port;	/* NULL unless it is on the connection's device */
	struct cm_addr claimant_addr;
};

/* Whether the message came from the sender of the REQ or REP, or along one of the paths. */
bool cm_challenge_is_peer(const struct cm_conn *conn, const struct cm_rx *rx)
{
	const struct cm_alt *alt = conn->alt;

	lockdep_assert_held(&conn->lock);
	if (cm_rx_has_usual_sender(conn, rx) || !cm_param(check_sender))
		return true;
	if (conn->keys.paired && cm_endpoint_matches(&conn->sender, &rx->sender, rx->port))
		return true;
	return cm_addr_leads_to(&conn->addr, &rx->sender, rx->port) ||
	       (alt && (cm_addr_leads_to(&alt->addr, &rx->sender, rx->port) ||
			cm_addr_leads_to(&alt->proposed, &rx->sender, rx->port)));
}

/* Our comm IDs are random, so whoever has ours and the TID has seen the pending message. */
static bool cm_challenge_is_answer(const struct cm_conn *conn, const union cm_msg *msg)
{
	const struct cm_pending *pending = conn->msg ?: cm_conn_lap_msg(conn);
	enum cm_msg_type type = cm_msg_type(msg);

	return pending && type != CM_MSG_DREQ && type != CM_MSG_LAP &&
	       cm_msg_remote_id(msg) == conn->keys.ids.local_id &&
	       msg->hdr.tid == pending->msg.hdr.tid;
}

/* Whether the step would change the connection, or tell a stranger our comm ID. */
static bool cm_challenge_matters(const struct cm_conn *conn, const struct cm_step *step)
{
	if (step->input == CM_RX_REQ_AGAIN)
		return cm_state_in(conn->state, CM_IN(MRA_REQ_SENT) | CM_IN(REP_SENT));
	return cm_step_accepted(step);
}

static void cm_challenge_decide(struct cm_challenge *challenge, enum cm_verdict verdict)
{
	if (!challenge || challenge->verdict)
		return;
	challenge->verdict = verdict;
	mod_delayed_work(cm_chore_wq, &challenge->work, 0);
}

/* Whether @rx is to be acted on now. If it shows that the peer is present, that is noted. */
bool cm_challenge_judge(struct cm_conn *conn, const struct cm_rx *rx, const struct cm_step *step)
{
	enum cm_msg_type type = rx->type;
	bool present;

	if (cm_challenge_is_peer(conn, rx)) {
		present = type != CM_MSG_REJ && type != CM_MSG_DREQ && type != CM_MSG_DREP;
	} else if (!cm_challenge_matters(conn, step)) {
		/* A host with two addresses may answer a probe from either. */
		present = type == CM_MSG_RTU;
	} else if (rx->believed || cm_challenge_is_answer(conn, rx->msg)) {
		present = false;
		conn->sender = rx->sender;
	} else {
		return false;
	}
	if (present && !rx->believed)
		cm_challenge_decide(conn->challenge, CM_PEER_PRESENT);
	return true;
}

/*
 * A host that runs this module answers a probe for a connection that it does not
 * have with REJ 6, or with the REJ that ended it. That ends the wait. It must not
 * become an event, since few consumers clean up after a REJ once they are established.
 */
bool cm_challenge_takes_denial(struct cm_conn *conn, const struct cm_rx *rej)
{
	if (!conn->probed || cm_msg_subject(rej->msg) != CM_OF_REP)
		return false;
	if (conn->challenge && cm_challenge_is_peer(conn, rej)) {
		cm_challenge_decide(conn->challenge, CM_PEER_ABSENT);
		return true;
	}
	return cm_msg_code(rej->msg) == IB_CM_REJ_INVALID_COMM_ID;
}

/* In the states that refuse a probe the peer cannot be asked, but it may still speak. */
static void cm_challenge_probe(struct cm_conn *conn, struct cm_step *step)
{
	union cm_msg rep __uninitialized;

	if (!cm_step_accepted(step))
		return;
	if (conn->state == CM_ESTABLISHED) {
		conn->probed = true;
	} else {
		/* The peer may not have our REP yet, and would take the probe for it. */
		rep = conn->msg->msg;
		step->msg = &rep;
	}
	cm_step_apply(conn, step);
	step->msg = NULL;
}

/* Ends the connection whose QP is claimed. Returns true if @dreq is now a copy of its DREQ. */
static bool cm_challenge_end_stale(struct cm_conn *conn, struct cm_step *step, union cm_msg *dreq)
{
	if (cm_step_run(conn, step, CM_ON_STALE))
		return false;
	/* Nobody may ever answer at the old address, and the claimant need not wait for that. */
	cm_keys_release(&conn->keys, CM_KEY_REMOTE_QP);
	*dreq = conn->msg->msg;
	return true;
}

static void cm_challenge_finish(struct cm_challenge *challenge)
{
	bool refuted = challenge->verdict == CM_PEER_PRESENT;
	struct cm_rx *rx, *next;

	/* A verdict may have queued the work item again while it was waiting for the lock. */
	cancel_delayed_work(&challenge->work);
	if (refuted && challenge->qp_claimed)
		cm_drop(CM_DROP_WRONG_SENDER, NULL, true, &challenge->claimant);
	list_for_each_entry_safe(rx, next, &challenge->messages, link) {
		rx->believed = challenge->verdict == CM_PEER_ABSENT;
		if (rx->believed)
			rx->resume(rx);
		else
			cm_rx_drop(rx, refuted ? CM_DROP_WRONG_SENDER : CM_DROP_DEVICE_GONE);
	}
	cm_addr_release(&challenge->claimant_addr);
	cm_device_exit(challenge->conn->dev);
	cm_conn_put(challenge->conn);
	kfree(challenge);
}

static void cm_challenge_work(struct work_struct *work)
{
	struct cm_challenge *challenge = container_of(work, struct cm_challenge, work.work);
	struct cm_conn *conn = challenge->conn;
	union cm_msg dreq __uninitialized;
	bool attached, ended = false;
	struct cm_step step = {};

	cm_step_begin(conn, &step, CM_ON_PROBE, true);
	/* The connection may have been destroyed, or be in use for a new attempt. */
	attached = conn->challenge == challenge;
	if (!challenge->verdict && !READ_ONCE(conn->dev->gone)) {
		if (attached && challenge->probes_left--) {
			cm_challenge_probe(conn, &step);
			queue_delayed_work(cm_chore_wq, &challenge->work, CM_PROBE_INTERVAL);
			cm_step_end(conn, &step);
			return;
		}
		challenge->verdict = CM_PEER_ABSENT;
	}
	if (attached)
		conn->challenge = NULL;
	if (attached && challenge->verdict == CM_PEER_ABSENT && challenge->qp_claimed)
		ended = cm_challenge_end_stale(conn, &step, &dreq);
	cm_step_end(conn, &step);

	/* A host that has come back at another address answers there, with a DREP. */
	if (ended && challenge->claimant_port)
		cm_reply_post(challenge->claimant_port, &challenge->claimant_addr, &dreq, true);
	cm_challenge_finish(challenge);
}

static enum cm_drop cm_challenge_open(struct cm_conn *conn)
{
	struct cm_challenge *challenge;

	lockdep_assert_held(&conn->lock);
	if (conn->challenge)
		return CM_DROP_NONE;
	challenge = kzalloc(sizeof(*challenge), GFP_ATOMIC | __GFP_NOWARN);
	if (!challenge)
		return CM_DROP_NO_MEMORY;
	if (!cm_device_enter(conn->dev)) {
		kfree(challenge);
		return CM_DROP_DEVICE_GONE;
	}
	challenge->conn = cm_conn_hold(conn);
	challenge->probes_left = CM_PROBES;
	INIT_LIST_HEAD(&challenge->messages);
	INIT_DELAYED_WORK(&challenge->work, cm_challenge_work);
	conn->challenge = challenge;
	queue_delayed_work(cm_chore_wq, &challenge->work, 0);
	return CM_DROP_NONE;
}

/* Takes @rx until there is a verdict, or returns why it is to be dropped. */
enum cm_drop cm_challenge_message(struct cm_conn *conn, struct cm_rx *rx)
{
	enum cm_drop drop = cm_challenge_open(conn);
	const struct cm_rx *held;

	if (drop)
		return drop;
	list_for_each_entry(held, &conn->challenge->messages, link)
		if (held->type == rx->type)
			return CM_DROP_WRONG_SENDER;
	list_add_tail(&rx->link, &conn->challenge->messages);
	return CM_DROP_NONE;
}

/* @claim, which is routed, names the peer's QP. The connection ends if the peer is absent. */
void cm_challenge_connection(struct cm_conn *conn, const struct cm_rx *claim)
{
	enum cm_drop drop = cm_challenge_open(conn);
	struct cm_challenge *challenge = conn->challenge;

	if (drop || challenge->qp_claimed) {
		cm_port_count_drop(claim->port, drop ?: CM_DROP_WRONG_SENDER);
		cm_drop(drop ?: CM_DROP_WRONG_SENDER, claim->msg, true, &claim->sender);
		return;
	}
	challenge->qp_claimed = true;
	challenge->claimant = claim->sender;
	if (claim->port->dev == conn->dev) {
		challenge->claimant_port = claim->port;
		cm_addr_copy(&challenge->claimant_addr, &claim->back);
	}
}
