// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The files under ib_cm/ in debugfs: a header, then one record a line. A lock
 * is held for one record at most, and only to copy it. No message's body is read.
 */
#include <linux/debugfs.h>
#include <linux/kallsyms.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "admin/admin.h"
#include "conn/conn.h"

static struct dentry *cm_debugfs_dir;

static void cm_show_endpoint(struct seq_file *seq, const struct cm_endpoint *endpoint)
{
	const struct in6_addr *ip = (const void *)&endpoint->gid;

	if (!endpoint->roce && rdma_is_zero_gid(&endpoint->gid))
		seq_printf(seq, " lid:%u", endpoint->lid);
	else if (endpoint->roce && ipv6_addr_v4mapped(ip))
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
	cm_show_endpoint(seq, &summary->local);
	cm_show_endpoint(seq, &summary->remote);
	cm_show_service(seq, summary->service_id);
	seq_printf(seq, " %u %u %u %u %s", summary->local_id, summary->remote_id,
		   summary->local_qpn, summary->remote_qpn, cm_state_names[summary->state]);
}

/* The position is the comm ID of the next line's connection, so a paused reader holds nothing. */
static void *cm_connections_after(u32 cursor, loff_t *pos)
{
	struct cm_keys *keys = cm_keys_next_connection(&cursor);

	*pos = keys ? cursor : (loff_t)U32_MAX + 1;
	return cm_conn_of_keys(keys);
}

static void *cm_connections_start(struct seq_file *seq, loff_t *pos)
{
	if (!*pos)
		return SEQ_START_TOKEN;
	return *pos > U32_MAX ? NULL : cm_connections_after(*pos - 1, pos);
}

static void cm_connections_stop(struct seq_file *seq, void *conn)
{
	if (conn && conn != SEQ_START_TOKEN)
		cm_conn_put(conn);
}

static void *cm_connections_next(struct seq_file *seq, void *conn, loff_t *pos)
{
	cm_connections_stop(seq, conn);
	return cm_connections_after(*pos, pos);
}

static int cm_connections_show(struct seq_file *seq, void *object)
{
	struct cm_conn *conn = object;
	enum cm_lap_state lap_state;
	struct cm_summary summary;
	ib_cm_handler handler;
	unsigned long age;
	u16 repeats;

	if (object == SEQ_START_TOKEN) {
		seq_puts(seq, CM_SUMMARY_HEADER " lap_state age_ms retries handler\n");
		return 0;
	}
	spin_lock_irq(&conn->lock);
	if (!conn->addr.peer || conn->state == CM_LISTEN) {
		spin_unlock_irq(&conn->lock);
		return SEQ_SKIP;
	}
	cm_conn_summarize(conn, &summary);
	lap_state = conn->lap_state;
	age = jiffies - conn->since;
	repeats = conn->history.repeats;
	handler = conn->destroyed ? NULL : READ_ONCE(conn->id.cm_handler);
	spin_unlock_irq(&conn->lock);

	cm_show_summary(seq, &summary);
	seq_printf(seq, " %s %llu %u", cm_lap_state_names[lap_state], jiffies64_to_msecs(age),
		   repeats);
	cm_show_handler(seq, handler);
	return 0;
}

static const struct seq_operations cm_connections_sops = {
	.start = cm_connections_start,
	.next = cm_connections_next,
	.stop = cm_connections_stop,
	.show = cm_connections_show,
};
DEFINE_SEQ_ATTRIBUTE(cm_connections);

static int cm_peers_show(struct seq_file *seq, void *object)
{
	unsigned long requests, repeats, timeouts;
	struct cm_peer *peer = object;
	struct cm_endpoint remote;
	struct cm_port *port;
	u64 timeout;
	u32 rtt;

	if (object == SEQ_START_TOKEN) {
		seq_puts(seq, "device port remote rtt_us rto_us window requests repeats timeouts\n");
		return 0;
	}
	port = peer->key.port;
	spin_lock_irq(&port->repair.lock);
	rtt = peer->rtt.mean;
	timeout = cm_repair_timeout(peer, cm_now());
	requests = peer->requests;
	repeats = peer->repeats;
	timeouts = peer->timeouts;
	spin_unlock_irq(&port->repair.lock);
	/* A peer that has only been sent replies has nothing measured. */
	if (!requests)
		return SEQ_SKIP;

	remote = cm_addr_remote(&(struct cm_addr) { .peer = peer });
	seq_printf(seq, "%s %u", port->dev->name, port->num);
	cm_show_endpoint(seq, &remote);
	seq_printf(seq, " %u %llu %u %lu %lu %lu\n", rtt, timeout, cm_param(max_window),
		   requests, repeats, timeouts);
	return 0;
}

static void cm_peers_rewind(struct rhashtable_iter *iter)
{
	rhashtable_walk_exit(iter);
	rhashtable_walk_enter(&cm_peers, iter);
}

static void *cm_peers_skip_resizes(struct rhashtable_iter *iter, void *peer)
{
	while (peer == ERR_PTR(-EAGAIN))
		peer = rhashtable_walk_next(iter);
	return peer;
}

/*
 * If the table was resized during a pause, the walk starts again and lines repeat. It
 * gets a new iterator too, since on kernels with CVE-2026-64563 the old one would go
 * on from a peer that may have been freed.
 */
static void *cm_peers_start(struct seq_file *seq, loff_t *pos) __acquires(RCU)
{
	struct rhashtable_iter *iter = seq->private;

	if (!*pos)
		cm_peers_rewind(iter);
	while (rhashtable_walk_start_check(iter) == -EAGAIN) {
		rhashtable_walk_stop(iter);
		cm_peers_rewind(iter);
	}
	return *pos ? cm_peers_skip_resizes(iter, rhashtable_walk_peek(iter)) : SEQ_START_TOKEN;
}

static void *cm_peers_next(struct seq_file *seq, void *peer, loff_t *pos)
{
	++*pos;
	return cm_peers_skip_resizes(seq->private, rhashtable_walk_next(seq->private));
}

static void cm_peers_stop(struct seq_file *seq, void *peer) __releases(RCU)
{
	rhashtable_walk_stop(seq->private);
}

static const struct seq_operations cm_peers_sops = {
	.start = cm_peers_start,
	.next = cm_peers_next,
	.stop = cm_peers_stop,
	.show = cm_peers_show,
};

static int cm_peers_open(struct inode *inode, struct file *file)
{
	struct rhashtable_iter *iter = __seq_open_private(file, &cm_peers_sops, sizeof(*iter));

	if (!iter)
		return -ENOMEM;
	rhashtable_walk_enter(&cm_peers, iter);
	return 0;
}

static int cm_peers_release(struct inode *inode, struct file *file)
{
	struct seq_file *seq = file->private_data;

	rhashtable_walk_exit(seq->private);
	return seq_release_private(inode, file);
}

static const struct file_operations cm_peers_fops = {
	.owner = THIS_MODULE,
	.open = cm_peers_open,
	.read = seq_read,
	.llseek = seq_lseek,
	.release = cm_peers_release,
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

	debugfs_create_file("connections", 0400, dir, NULL, &cm_connections_fops);
	debugfs_create_file("peers", 0400, dir, NULL, &cm_peers_fops);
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
