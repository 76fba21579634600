// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shows the tables under ib_cm/ in debugfs: a header, then one row a line. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "admin/admin.h"
#include "admin/tables.h"

static const struct cm_debugfs_file {
	const char *name;
	enum ibcm_command table;
	bool v1;
} cm_debugfs_files[] = {
	{ "connections", IBCM_CMD_GET_CONNECTIONS },
	{ "peers", IBCM_CMD_GET_PEERS },
	{ "listeners", IBCM_CMD_GET_LISTENERS },
	{ "stats", IBCM_CMD_GET_STATS },
	{ "counters", IBCM_CMD_GET_COUNTERS },
	/* Its last column runs to the end of the line, so any new one would move that. */
	{ "failures", IBCM_CMD_GET_FAILURES, .v1 = true },
	{ "failures_v2", IBCM_CMD_GET_FAILURES },
};

static struct dentry *cm_debugfs_dir;

static void cm_show_endpoint(struct seq_file *seq, const struct cm_endpoint *endpoint)
{
	switch (cm_endpoint_form(endpoint)) {
	case IBCM_ADDRESS_LID:
		seq_printf(seq, "lid:%u", endpoint->lid);
		break;
	case IBCM_ADDRESS_IPV4:
		seq_printf(seq, "%pI4", &endpoint->gid.raw[12]);
		break;
	default:
		seq_printf(seq, "%pI6c", &endpoint->gid);
	}
}

/* rdma_cm's service IDs are a port space and a port number. */
static void cm_show_service(struct seq_file *seq, u64 service)
{
	switch (service >> 16) {
	case RDMA_PS_TCP:
		seq_printf(seq, "tcp:%u", (u16)service);
		break;
	case RDMA_PS_UDP:
		seq_printf(seq, "udp:%u", (u16)service);
		break;
	case RDMA_PS_IB:
		seq_printf(seq, "ib:%u", (u16)service);
		break;
	case RDMA_PS_IPOIB:
		seq_printf(seq, "ipoib:%u", (u16)service);
		break;
	default:
		seq_printf(seq, "0x%016llx", service);
	}
}

/* A process chooses its own name, which must stay one field and mean nothing to a terminal. */
static void cm_show_text(struct seq_file *seq, const char *text)
{
	bool like_no_value = !strcmp(text, "-");
	const u8 *byte;

	for (byte = (const u8 *)text; *byte; byte++) {
		if (*byte <= ' ' || *byte > '~' || *byte == '\\' || like_no_value)
			seq_printf(seq, "\\x%02x", *byte);
		else
			seq_putc(seq, *byte);
	}
}

static void cm_show_date(struct seq_file *seq, u64 ns)
{
	struct timespec64 date = ns_to_timespec64(ns);

	seq_printf(seq, "%lld.%03ld", date.tv_sec, date.tv_nsec / NSEC_PER_MSEC);
}

/* MICROSECONDS:KIND:WHAT[*COPIES], with "..." where notes are missing. */
static void cm_show_history(struct seq_file *seq, const struct cm_row *row)
{
	struct cm_history_entry entry;
	unsigned int index;

	for (index = 0; cm_row_history(row, index, &entry); index++) {
		seq_printf(seq, "%s%s%llu:%s:%s", index ? "," : "", entry.after_gap ? "...," : "",
			   entry.time_us, entry.kind, entry.what);
		if (entry.copies > 1)
			seq_printf(seq, "*%u", entry.copies);
	}
}

static void cm_show_value(struct seq_file *seq, const struct cm_column *column,
			  const struct cm_row *row)
{
	switch (column->format) {
	case IBCM_FORMAT_TEXT:
		if (column->words)
			seq_puts(seq, cm_column_text(column, row));
		else
			cm_show_text(seq, cm_column_text(column, row));
		break;
	case IBCM_FORMAT_ADDRESS:
		cm_show_endpoint(seq, cm_column_field(column, row));
		break;
	case IBCM_FORMAT_SERVICE:
		cm_show_service(seq, cm_column_number(column, row));
		break;
	case IBCM_FORMAT_DATE:
		cm_show_date(seq, cm_column_number(column, row));
		break;
	case IBCM_FORMAT_HISTORY:
		cm_show_history(seq, row);
		break;
	default:
		seq_put_decimal_ull(seq, "", cm_column_number(column, row));
	}
}

static int cm_debugfs_show(struct seq_file *seq, void *row)
{
	const struct cm_debugfs_file *file = file_inode(seq->file)->i_private;
	const struct cm_table *table = &cm_tables_by_command[file->table];
	const struct cm_column *column;

	cm_for_each_column(column, table) {
		if (file->v1 && column->not_in_v1)
			continue;
		if (column != table->columns)
			seq_putc(seq, ' ');
		if (row == SEQ_START_TOKEN)
			seq_puts(seq, column->name);
		else if (cm_column_has_value(column, row))
			cm_show_value(seq, column, row);
		else
			seq_putc(seq, '-');
	}
	seq_putc(seq, '\n');
	return 0;
}

/* seq_file goes on from the row that it stopped at, or from the start after a seek. */
static void *cm_debugfs_start(struct seq_file *seq, loff_t *pos)
{
	struct cm_reader *reader = seq->private;

	if (*pos)
		return reader->has_row ? &reader->row : NULL;
	cm_reader_end(reader);
	cm_reader_begin(reader, reader->table);
	return SEQ_START_TOKEN;
}

static void *cm_debugfs_next(struct seq_file *seq, void *row, loff_t *pos)
{
	struct cm_reader *reader = seq->private;

	++*pos;
	return cm_reader_next(reader) ? &reader->row : NULL;
}

static void cm_debugfs_stop(struct seq_file *seq, void *row)
{
}

static const struct seq_operations cm_debugfs_sops = {
	.start = cm_debugfs_start,
	.next = cm_debugfs_next,
	.stop = cm_debugfs_stop,
	.show = cm_debugfs_show,
};

static int cm_debugfs_open(struct inode *inode, struct file *file)
{
	struct cm_reader *reader = __seq_open_private(file, &cm_debugfs_sops, sizeof(*reader));
	const struct cm_debugfs_file *description = inode->i_private;

	if (!reader)
		return -ENOMEM;
	cm_reader_begin(reader, &cm_tables_by_command[description->table]);
	return 0;
}

static int cm_debugfs_release(struct inode *inode, struct file *file)
{
	struct seq_file *seq = file->private_data;

	cm_reader_end(seq->private);
	return seq_release_private(inode, file);
}

static const struct file_operations cm_debugfs_fops = {
	.owner = THIS_MODULE,
	.open = cm_debugfs_open,
	.read = seq_read,
	.llseek = seq_lseek,
	.release = cm_debugfs_release,
};

int cm_debugfs_init(void)
{
	size_t index;

	cm_debugfs_dir = debugfs_create_dir("ib_cm", NULL);
	for (index = 0; index < ARRAY_SIZE(cm_debugfs_files); index++)
		debugfs_create_file(cm_debugfs_files[index].name, 0400, cm_debugfs_dir,
				    (void *)&cm_debugfs_files[index], &cm_debugfs_fops);
	return 0;
}

void cm_debugfs_exit(void)
{
	debugfs_remove_recursive(cm_debugfs_dir);
}
