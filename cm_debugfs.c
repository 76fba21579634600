// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The files under ib_cm/ in debugfs: a header, then one record a line. A lock
 * is held for one record at most, and only to copy it. No message's body is read.
 */
#include <linux/debugfs.h>
#include <linux/kallsyms.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "cm_attempt.h"
#include "cm_debugfs.h"

static struct dentry *cm_debugfs_dir;

static void cm_show_place(struct seq_file *seq, const struct cm_place *place)
{
	const struct in6_addr *ip = (const void *)&place->gid;

	if (!place->roce && rdma_is_zero_gid(&place->gid))
		seq_printf(seq, " lid:%u", place->lid);
	else if (place->roce && ipv6_addr_v4mapped(ip))
		seq_printf(seq, " %pI4", &ip->s6_addr32[3]);
	else
		seq_printf(seq, " %pI6c", ip);
}

/* rdma_cm's service IDs are a port space and a port number. */
static void cm_show_service(struct seq_file *seq, __be64 service_id)
{
	u64 service = be64_to_cpu(service_id);

	switch (service >> 16) {
	case RDMA_PS_TCP:
		seq_printf(seq, " tcp:%u", (u16)service);
		break;
	case RDMA_PS_UDP:
		seq_printf(seq, " udp:%u", (u16)service);
		break;
	case RDMA_PS_IB:
		seq_printf(seq, " ib:%u", (u16)service);
		break;
	case RDMA_PS_IPOIB:
		seq_printf(seq, " ipoib:%u", (u16)service);
		break;
	default:
		seq_printf(seq, " 0x%016llx", service);
	}
}

/* Without the module's name, which would be another field. */
static void cm_show_handler(struct seq_file *seq, ib_cm_handler handler)
{
	char name[128] = "-";

	if (handler)
		snprintf(name, sizeof(name), "%ps", handler);
	seq_printf(seq, " %.*s\n", (int)strcspn(name, " "), name);
}

#define CM_SUMMARY_HEADER \
	"device port role local remote service local_id remote_id local_qpn remote_qpn state"

static void cm_show_summary(struct seq_file *seq, const struct cm_summary *summary)
{
	seq_printf(seq, "%s %u %s", summary->device, summary->local.port,
		   summary->passive ? "passive" : "active");
	cm_show_place(seq, &summary->local);
	cm_show_place(seq, &summary->remote);
	cm_show_service(seq, summary->service_id);
	seq_printf(seq, " %u %u %u %u %s", summary->local_id, summary->remote_id,
		   summary->local_qpn, summary->remote_qpn, cm_state_names[summary->state]);
}

static int cm_show_connection(struct seq_file *seq, void *exchange)
{
	struct cm_step step = {};	/* never given: it only takes the lock */
	struct cm_conn *conn = cm_conn_of_exchange(exchange, &step);
	enum cm_lap_state lap_state;
	struct cm_summary summary;
	ib_cm_handler handler;
	unsigned long age;
	u16 repeats;

	if (!conn)
		return SEQ_SKIP;
	if (!conn->attempt.addr.peer || conn->state == CM_LISTEN) {
		cm_conn_release(conn, &step);
		return SEQ_SKIP;
	}
	cm_attempt_summarize(conn, &summary);
	lap_state = conn->lap_state;
	age = jiffies - conn->since;
	repeats = conn->attempt.history.repeats;
	handler = conn->destroyed ? NULL : READ_ONCE(conn->id.cm_handler);
	cm_conn_release(conn, &step);

	cm_show_summary(seq, &summary);
	seq_printf(seq, " %s %llu %u", cm_lap_state_names[lap_state], jiffies64_to_msecs(age),
		   repeats);
	cm_show_handler(seq, handler);
	return 0;
}

/* A peer that has only been sent replies has nothing measured. */
static int cm_show_peer(struct seq_file *seq, void *object)
{
	struct cm_peer *peer = object;
	const struct cm_port *port = peer->key.port;
	struct cm_place place = { .gid = peer->key.dgid, .lid = peer->key.dlid, .roce = port->roce };
	unsigned long requests, repeats, timeouts;
	unsigned int window;
	struct cm_rtt rtt;

	spin_lock_irq(&peer->lock);
	rtt = peer->rtt;
	window = peer->last_window;
	requests = peer->requests;
	repeats = peer->repeats;
	timeouts = peer->timeouts;
	spin_unlock_irq(&peer->lock);
	if (!requests)
		return SEQ_SKIP;

	seq_printf(seq, "%s %u", port->dev->name, port->num);
	cm_show_place(seq, &place);
	seq_printf(seq, " %u %llu %u %lu %lu %lu\n", rtt.mean, cm_rtt_timeout(&rtt), window,
		   requests, repeats, timeouts);
	return 0;
}

/* A file with a line for each object in a hash table. If that is resized, lines may repeat. */
struct cm_table_file {
	struct rhashtable *table;
	const char *header;
	int (*show)(struct seq_file *seq, void *object);	/* under RCU */
};

struct cm_table_walk {
	const struct cm_table_file *file;
	struct rhashtable_iter iter;
};

static void *cm_table_advance(struct cm_table_walk *walk, void *object)
{
	while (object == ERR_PTR(-EAGAIN))
		object = rhashtable_walk_next(&walk->iter);
	return object;
}

static void *cm_table_start(struct seq_file *seq, loff_t *pos) __acquires(RCU)
{
	struct cm_table_walk *walk = seq->private;

	if (!*pos) {
		rhashtable_walk_exit(&walk->iter);
		rhashtable_walk_enter(walk->file->table, &walk->iter);
	}
	/* After a resize, kernels with CVE-2026-64563 would peek at an object that may be freed. */
	if (rhashtable_walk_start_check(&walk->iter) == -EAGAIN)
		walk->iter.p = NULL;
	return *pos ? cm_table_advance(walk, rhashtable_walk_peek(&walk->iter)) : SEQ_START_TOKEN;
}

static void *cm_table_next(struct seq_file *seq, void *object, loff_t *pos)
{
	struct cm_table_walk *walk = seq->private;

	++*pos;
	return cm_table_advance(walk, rhashtable_walk_next(&walk->iter));
}

static void cm_table_stop(struct seq_file *seq, void *object) __releases(RCU)
{
	struct cm_table_walk *walk = seq->private;

	rhashtable_walk_stop(&walk->iter);
}

static int cm_table_show(struct seq_file *seq, void *object)
{
	struct cm_table_walk *walk = seq->private;

	if (object != SEQ_START_TOKEN)
		return walk->file->show(seq, object);
	seq_puts(seq, walk->file->header);
	return 0;
}

static const struct seq_operations cm_table_ops = {
	.start = cm_table_start,
	.next = cm_table_next,
	.stop = cm_table_stop,
	.show = cm_table_show,
};

static int cm_table_open(struct inode *inode, struct file *file)
{
	struct cm_table_walk *walk = __seq_open_private(file, &cm_table_ops, sizeof(*walk));

	if (!walk)
		return -ENOMEM;
	walk->file = inode->i_private;
	rhashtable_walk_enter(walk->file->table, &walk->iter);
	return 0;
}

static int cm_table_release(struct inode *inode, struct file *file)
{
	struct seq_file *seq = file->private_data;
	struct cm_table_walk *walk = seq->private;

	rhashtable_walk_exit(&walk->iter);
	return seq_release_private(inode, file);
}

static const struct file_operations cm_table_fops = {
	.owner = THIS_MODULE,
	.open = cm_table_open,
	.read = seq_read,
	.llseek = seq_lseek,
	.release = cm_table_release,
};

static struct cm_table_file cm_connections_file = {
	.table = &cm_exchanges,
	.header = CM_SUMMARY_HEADER " lap_state age_ms retries handler\n",
	.show = cm_show_connection,
};

static struct cm_table_file cm_peers_file = {
	.table = &cm_peers,
	.header = "device port remote rtt_us rto_us window requests repeats timeouts\n",
	.show = cm_show_peer,
};

static void cm_show_listener(struct cm_listener *listener, void *data)
{
	const struct cm_conn *conn = listener->conn;
	struct seq_file *seq = data;

	seq_puts(seq, conn->dev ? conn->dev->name : "-");
	cm_show_service(seq, listener->service_id);
	seq_printf(seq, " %u %u %d %ld %ld", READ_ONCE(listener->shares),
		   READ_ONCE(listener->backlog), atomic_read(&listener->unanswered),
		   atomic_long_read(&listener->requests), atomic_long_read(&listener->drops));
	cm_show_handler(seq, READ_ONCE(conn->id.cm_handler));
}

static int cm_listeners_show(struct seq_file *seq, void *unused)
{
	seq_puts(seq, "device service users backlog unanswered requests drops handler\n");
	cm_listener_for_each(cm_show_listener, seq);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(cm_listeners);

static int cm_counts_show(struct seq_file *seq, void *unused)
{
	cm_stats_show(seq);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(cm_counts);

static const char *cm_sidr_status_name(unsigned int status)
{
	static const char *const names[] = {
		[IB_SIDR_SUCCESS] = "success",
		[IB_SIDR_UNSUPPORTED] = "unsupported service ID",
		[IB_SIDR_REJECT] = "rejected",
		[IB_SIDR_NO_QP] = "no QP",
		[IB_SIDR_REDIRECT] = "redirect",
		[IB_SIDR_UNSUPPORTED_VERSION] = "unsupported version",
	};

	return status < ARRAY_SIZE(names) ? names[status] : "unrecognized status";
}

static const char *cm_failure_words(const struct cm_failure *failure)
{
	switch (failure->cause) {
	case CM_CAUSE_REJ_SENT:
	case CM_CAUSE_REJ_RECEIVED:
		return cm_reject_name(failure->code);
	case CM_CAUSE_SIDR_SENT:
	case CM_CAUSE_SIDR_RECEIVED:
		return cm_sidr_status_name(failure->code);
	case CM_CAUSE_TIMEOUT:
		return "no answer";
	case CM_CAUSE_ABANDONED:
		return "destroyed while waiting for an answer";
	case CM_CAUSE_STALE:
		return "the peer has reused its QP";
	default:
		return ib_wc_status_msg(failure->code);
	}
}

/* MICROSECONDS:tx|rx|drop:WHAT[*COPIES], with "..." where notes are missing, then the end. */
static void cm_show_history(struct seq_file *seq, const struct cm_failure *failure)
{
	static const char *const kinds[] = {
		[CM_NOTE_TX] = "tx", [CM_NOTE_RX] = "rx", [CM_NOTE_DROP] = "drop",
	};
	const struct cm_history *history = &failure->history;
	const struct cm_note *note;

	for (note = history->notes; note < history->notes + history->count; note++) {
		seq_printf(seq, "%s%llu:%s:%s", note->after_gap ? "...," : "",
			   cm_history_offset(history, note->time), kinds[note->kind],
			   (note->kind == CM_NOTE_DROP ? cm_drop_names : cm_msg_names)[note->what]);
		if (note->copies > 1)
			seq_printf(seq, "*%u", (unsigned int)note->copies);
		seq_putc(seq, ',');
	}
	seq_printf(seq, "%llu:end:failed", cm_history_offset(history, failure->time));
}

static int cm_failures_show(struct seq_file *seq, void *unused)
{
	static const char *const causes[] = { CM_CAUSES(CM_LABEL) };
	struct cm_failure failure;
	unsigned long cursor = 0;
	unsigned int count;

	seq_puts(seq, "time " CM_SUMMARY_HEADER " kind code history cause\n");
	for (count = 0; count < CM_FAILURES && cm_failure_next(&cursor, &failure); count++) {
		struct timespec64 date = ktime_to_timespec64(failure.date);

		seq_printf(seq, "%lld.%03ld ", date.tv_sec, date.tv_nsec / NSEC_PER_MSEC);
		cm_show_summary(seq, &failure.summary);
		seq_printf(seq, " %s %u ", causes[failure.cause], failure.code);
		cm_show_history(seq, &failure);
		seq_printf(seq, " %s\n", cm_failure_words(&failure));
	}
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(cm_failures);

int cm_debugfs_init(void)
{
	struct dentry *dir = debugfs_create_dir("ib_cm", NULL);

	debugfs_create_file("connections", 0400, dir, &cm_connections_file, &cm_table_fops);
	debugfs_create_file("peers", 0400, dir, &cm_peers_file, &cm_table_fops);
	debugfs_create_file("listeners", 0400, dir, NULL, &cm_listeners_fops);
	debugfs_create_file("stats", 0400, dir, NULL, &cm_counts_fops);
	debugfs_create_file("failures", 0400, dir, NULL, &cm_failures_fops);
	cm_debugfs_dir = dir;
	return 0;
}

void cm_debugfs_exit(void)
{
	debugfs_remove_recursive(cm_debugfs_dir);
}
