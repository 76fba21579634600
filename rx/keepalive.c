// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keepalive: sends the probes, takes their answers, and ends the connections that the
 * peer no longer has. peer/watch.c says which. A probe is a repeated REP, which a host
 * that has the connection answers with an RTU, in either role and with no event.
 */
#include <linux/moduleparam.h>

#include "cm_compat.h"
#include "rx/rx.h"

/* With less, the coarseness of timers would leave a peer hardly any time to answer. */
#define CM_KEEPALIVE_MIN_MS 100
#define CM_KEEPALIVE_GROUP 16

static LIST_HEAD(cm_keepalive_ports);
static DEFINE_SPINLOCK(cm_keepalive_ports_lock);

/* What the consumer finds in the event, in place of a DREQ's private data. */
static u8 cm_no_private_data[IB_CM_DREQ_PRIVATE_DATA_SIZE] __ro_after_init;

/* The connection gets the event that the peer's own DREQ would have brought. */
static void cm_keepalive_give_up(struct cm_conn *conn, struct cm_step *step, enum cm_cause loss)
{
	/* Without an event nothing changes, and the next round comes to the same verdict. */
	step->event = cm_event_alloc();
	if (!step->event)
		return;
	step->event->ib.private_data = cm_no_private_data;
	conn->loss = loss;
	cm_step_run(conn, step, CM_ON_PEER_LOST);
}

/* A peer that missed our RTU ignores probes, and a stock one asks for it only seconds later. */
static void cm_keepalive_repeat_rtu(struct cm_conn *conn, struct cm_step *step)
{
	u64 peer_waits_ms = (u64)(conn->retries + 1) * conn->interval_ms * 2;
	union cm_msg rtu __uninitialized;

	if (conn->keys.passive || jiffies64_to_msecs(jiffies - conn->since) > peer_waits_ms)
		return;
	if (conn->answer && cm_msg_type(conn->answer) == CM_MSG_RTU) {
		rtu = *conn->answer;
		step->msg = &rtu;
	}
	cm_step_run(conn, step, CM_ON_RTU_DOUBTED);
	step->msg = NULL;
}

/* Returns true if @alternate is now set, and the device entered, for @probe to go there too. */
static bool cm_keepalive_probe(struct cm_conn *conn, struct cm_step *step,
			       const struct cm_watch_verdict *verdict, union cm_msg *probe,
			       struct cm_addr *alternate)
{
	unsigned int copy;
	bool sent = false;

	if (verdict->silent)
		cm_keepalive_repeat_rtu(conn, step);
	cm_step_decide(conn, step, CM_ON_PROBE);
	cm_step_compose(conn, &step->effects, probe);
	step->msg = probe;
	conn->probed = true;
	for (copy = 0; copy < verdict->copies; copy++)
		sent |= !cm_step_run(conn, step, CM_ON_PROBE);
	cm_watch_note_probe(&conn->watched, sent && !IS_ERR(step->ah));

	/* An idle queue pair has not migrated yet, but will if the peer is there on that path. */
	if (!verdict->silent || !conn->alt || !conn->alt->loaded || !cm_device_enter(conn->dev))
		return false;
	cm_addr_copy(alternate, &conn->alt->addr);
	return true;
}

/* Takes over @ah, which may be NULL or an error. */
static void cm_keepalive_attend(struct cm_conn *conn, struct cm_ah *ah)
{
	union cm_msg probe __uninitialized;
	struct cm_step step = { .ah = ah };
	struct cm_watch_verdict verdict;
	struct cm_addr alternate;
	bool both_paths = false;

	cm_step_begin(conn, &step, CM_ON_PROBE, true);
	if (conn->watched.watch) {
		verdict = cm_watch_judge(&conn->watched);
		if (verdict.loss)
			cm_keepalive_give_up(conn, &step, verdict.loss);
		else
			both_paths = cm_keepalive_probe(conn, &step, &verdict, &probe, &alternate);
	}
	cm_step_end(conn, &step);

	if (both_paths) {
		cm_reply_post(cm_addr_port(&alternate), &alternate, &probe, true);
		cm_addr_release(&alternate);
		cm_device_exit(conn->dev);
	}
}

/*
 * The peer's shared handle has the flow label of whichever connection made it. If that
 * one's way through the switches is broken, the others must not be given up for it.
 */
static struct cm_ah *cm_keepalive_get_ah(struct cm_conn *conn)
{
	struct cm_watch_verdict verdict;
	struct cm_ah *ah = NULL;
	unsigned long flags;
	bool own_label;

	spin_lock_irqsave(&conn->lock, flags);
	if (conn->watched.watch) {
		verdict = cm_watch_judge(&conn->watched);
		own_label = verdict.silent && !verdict.loss && cm_ah_has_room(conn->dev);
		ah = cm_conn_get_ah(conn, own_label, true, &flags);
	}
	spin_unlock_irqrestore(&conn->lock, flags);
	return ah;
}

/* A connection that has a watch is established, and so cannot be freed while it has. */
static struct cm_conn *cm_keepalive_next(struct cm_watches *watches)
{
	struct cm_conn *conn = NULL;
	struct cm_watched *entry;

	spin_lock_irq(&watches->lock);
	entry = cm_watches_next(watches);
	if (entry)
		conn = cm_conn_hold(container_of(entry, struct cm_conn, watched));
	spin_unlock_irq(&watches->lock);
	return conn;
}

/*
 * Making a handle may sleep, and would let the MAD layer's worker run for each single
 * probe. So a group's handles are all made first. Returns false if the group was not full.
 */
static bool cm_keepalive_attend_group(struct cm_watches *watches)
{
	struct cm_conn *conns[CM_KEEPALIVE_GROUP];
	struct cm_ah *ahs[CM_KEEPALIVE_GROUP];
	unsigned int count, index;

	for (count = 0; count < CM_KEEPALIVE_GROUP; count++) {
		conns[count] = cm_keepalive_next(watches);
		if (!conns[count])
			break;
		ahs[count] = cm_keepalive_get_ah(conns[count]);
	}
	for (index = 0; index < count; index++) {
		cm_keepalive_attend(conns[index], ahs[index]);
		cm_conn_put(conns[index]);
	}
	return count == CM_KEEPALIVE_GROUP;
}

static void cm_keepalive_work(struct work_struct *work)
{
	struct cm_watches *watches = container_of(work, struct cm_watches, work.work);
	unsigned int groups = CM_WATCH_BATCH / CM_KEEPALIVE_GROUP;

	cm_watches_begin_run(watches);
	while (groups-- && cm_keepalive_attend_group(watches))
		cond_resched();
	cm_watches_end_run(watches);
}

/* @conn is locked. Whether @answer, an RTU or an MRA, is for a probe, and needs nothing more. */
bool cm_keepalive_takes_answer(struct cm_conn *conn, const struct cm_rx *answer)
{
	lockdep_assert_held(&conn->lock);
	if (!conn->watched.watch || !cm_watch_note_answer(&conn->watched, conn->since))
		return false;
	cm_peer_note_heard(conn->addr.peer);
	cm_history_note(&conn->history, CM_NOTE_RX, answer->type, cm_now());
	return true;
}

/* The same for a REJ. Other stacks may refuse a probe for a connection that they do have. */
bool cm_keepalive_takes_denial(struct cm_conn *conn, const struct cm_rx *rej)
{
	unsigned int reason = cm_msg_code(rej->msg);

	lockdep_assert_held(&conn->lock);
	if (cm_msg_subject(rej->msg) != CM_OF_REP && reason != IB_CM_REJ_INVALID_COMM_ID &&
	    reason != IB_CM_REJ_INVALID_COMM_INSTANCE)
		return false;
	return conn->watched.watch &&
	       cm_watch_note_denial(&conn->watched, cm_challenge_is_peer(conn, rej));
}

void cm_keepalive_open(struct cm_port *port)
{
	cm_watches_init(&port->watches, cm_keepalive_work);
	spin_lock(&cm_keepalive_ports_lock);
	list_add(&port->watches.link, &cm_keepalive_ports);
	spin_unlock(&cm_keepalive_ports_lock);
}

/* Every connection has ended. */
void cm_keepalive_close(struct cm_port *port)
{
	spin_lock(&cm_keepalive_ports_lock);
	list_del(&port->watches.link);
	spin_unlock(&cm_keepalive_ports_lock);
	cancel_delayed_work_sync(&port->watches.work);
}

/* Writing the value that it has must not start the count again, or no peer might ever be dead. */
static int cm_keepalive_set(const char *text, const struct kernel_param *param)
{
	bool is_period = param->arg == &cm_params.keepalive_ms;
	unsigned int *setting = param->arg, value;
	struct cm_watches *watches;
	int err;

	err = kstrtouint(text, 0, &value);
	if (err)
		return err;
	if (is_period ? value && value < CM_KEEPALIVE_MIN_MS : !value || value > U8_MAX)
		return -EINVAL;

	spin_lock(&cm_keepalive_ports_lock);
	if (value != *setting) {
		WRITE_ONCE(*setting, value);
		list_for_each_entry(watches, &cm_keepalive_ports, link)
			cm_watches_restart(watches);
	}
	spin_unlock(&cm_keepalive_ports_lock);
	return 0;
}

static const struct kernel_param_ops cm_keepalive_ops = {
	.set = cm_keepalive_set,
	.get = param_get_uint,
};

module_param_cb(keepalive_ms, &cm_keepalive_ops, &cm_params.keepalive_ms, 0644);
MODULE_PARM_DESC(keepalive_ms, "Period of probes for dead peers, from 100; 0 for none (default: 0)");
module_param_cb(keepalive_probes, &cm_keepalive_ops, &cm_params.keepalive_probes, 0644);
MODULE_PARM_DESC(keepalive_probes, "Silent periods that end a connection, 1 to 255 (default: 5)");
