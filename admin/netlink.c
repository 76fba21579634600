// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The generic netlink family of <rdma/ib_cm_netlink.h>: it dumps the tables and
 * multicasts events. A socket gets the rows of the devices that its namespace can see.
 *
 * By default every network namespace sees every RDMA device, and anyone may make a user
 * namespace in which they have CAP_NET_ADMIN. So only that of the initial one counts.
 */
#include <net/genetlink.h>

#include "admin/admin.h"
#include "admin/tables.h"
#include "device/device.h"

/* Older kernels give a group the flags of a command. */
#ifndef GENL_MCAST_CAP_NET_ADMIN
#define GENL_MCAST_CAP_NET_ADMIN GENL_UNS_ADMIN_PERM
#endif

#define CM_EVENT_GROUP	0
/* More than an event with the longest names takes. */
#define CM_EVENT_SIZE	1280

static struct genl_family cm_family;

static int cm_put_endpoint(struct sk_buff *skb, const struct cm_endpoint *endpoint)
{
	enum ibcm_address_attribute form = cm_endpoint_form(endpoint);

	if (form == IBCM_ADDRESS_LID)
		return nla_put_u32(skb, form, endpoint->lid);
	if (form == IBCM_ADDRESS_IPV4)
		return nla_put(skb, form, sizeof(struct in_addr), &endpoint->gid.raw[12]);
	return nla_put(skb, form, sizeof(endpoint->gid), &endpoint->gid);
}

static int cm_put_history(struct sk_buff *skb, const struct cm_row *row)
{
	struct cm_history_entry entry;
	struct nlattr *note;
	unsigned int index;

	for (index = 0; cm_row_history(row, index, &entry); index++) {
		note = nla_nest_start(skb, IBCM_A_NOTE);
		if (!note ||
		    nla_put_u64_64bit(skb, IBCM_NOTE_TIME_US, entry.time_us, IBCM_NOTE_PAD) ||
		    nla_put_string(skb, IBCM_NOTE_KIND, entry.kind) ||
		    nla_put_string(skb, IBCM_NOTE_WHAT, entry.what) ||
		    nla_put_u32(skb, IBCM_NOTE_COPIES, entry.copies) ||
		    (entry.after_gap && nla_put_flag(skb, IBCM_NOTE_AFTER_GAP)))
			return -EMSGSIZE;
		nla_nest_end(skb, note);
	}
	return 0;
}

static int cm_put_nest(struct sk_buff *skb, const struct cm_column *column,
		       const struct cm_row *row)
{
	struct nlattr *nest = nla_nest_start(skb, column->attribute);
	int err;

	if (!nest)
		return -EMSGSIZE;
	if (column->format == IBCM_FORMAT_HISTORY)
		err = cm_put_history(skb, row);
	else
		err = cm_put_endpoint(skb, cm_column_field(column, row));
	nla_nest_end(skb, nest);
	return err;
}

static int cm_put_value(struct sk_buff *skb, const struct cm_column *column,
			const struct cm_row *row)
{
	switch (column->format) {
	case IBCM_FORMAT_TEXT:
		return nla_put_string(skb, column->attribute, cm_column_text(column, row));
	case IBCM_FORMAT_ADDRESS:
	case IBCM_FORMAT_HISTORY:
		return cm_put_nest(skb, column, row);
	default:
		return nla_put_u64_64bit(skb, column->attribute, cm_column_number(column, row),
					 IBCM_A_PAD);
	}
}

/* Completes the message that genlmsg_put() has begun, or takes it out again. */
static int cm_put_row(struct sk_buff *skb, void *header, const struct cm_table *table,
		      const struct cm_row *row)
{
	const struct cm_column *column;

	if (!header)
		return -EMSGSIZE;
	cm_for_each_column(column, table) {
		if (cm_column_has_value(column, row) && cm_put_value(skb, column, row)) {
			genlmsg_cancel(skb, header);
			return -EMSGSIZE;
		}
	}
	genlmsg_end(skb, header);
	return 0;
}

static bool cm_row_is_visible(const struct cm_row *row, const struct net *net)
{
	return !row->has_device || cm_device_is_visible(row->record.key.device_serial, net);
}

static u8 cm_dump_command(const struct netlink_callback *cb)
{
	const struct genlmsghdr *request = nlmsg_data(cb->nlh);

	return request->cmd;
}

static struct cm_reader *cm_dump_reader(const struct netlink_callback *cb)
{
	return (struct cm_reader *)cb->args[0];
}

static int cm_dump_start(struct netlink_callback *cb)
{
	struct cm_reader *reader = kmalloc(sizeof(*reader), GFP_KERNEL_ACCOUNT);

	if (!reader)
		return -ENOMEM;
	cm_reader_begin(reader, &cm_tables_by_command[cm_dump_command(cb)]);
	cm_reader_next(reader);
	cb->args[0] = (long)reader;
	return 0;
}

/* A row that does not fit stays in the reader for the next buffer. */
static int cm_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct cm_reader *reader = cm_dump_reader(cb);
	void *header;

	for (; reader->has_row; cm_reader_next(reader)) {
		if (!cm_row_is_visible(&reader->row, sock_net(skb->sk)))
			continue;
		header = genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, &cm_family,
				     NLM_F_MULTI, cm_dump_command(cb));
		if (cm_put_row(skb, header, reader->table, &reader->row))
			return skb->len ?: -EMSGSIZE;
	}
	return 0;
}

static int cm_dump_done(struct netlink_callback *cb)
{
	cm_reader_end(cm_dump_reader(cb));
	kfree(cm_dump_reader(cb));
	return 0;
}

#define CM_DUMP(table, permission) {						\
	.cmd = IBCM_CMD_GET_##table, .flags = (permission),			\
	.start = cm_dump_start, .dumpit = cm_dump, .done = cm_dump_done,	\
}

static const struct genl_ops cm_commands[] = {
	CM_DUMP(COLUMNS, 0),
	CM_DUMP(STATS, 0),
	CM_DUMP(COUNTERS, 0),
	CM_DUMP(CONNECTIONS, GENL_ADMIN_PERM),
	CM_DUMP(LISTENERS, GENL_ADMIN_PERM),
	CM_DUMP(PEERS, GENL_ADMIN_PERM),
	CM_DUMP(FAILURES, GENL_ADMIN_PERM),
};

static const struct genl_multicast_group cm_groups[] = {
	[CM_EVENT_GROUP] = { .name = IBCM_GENL_EVENTS, .flags = GENL_MCAST_CAP_NET_ADMIN },
};

/* No command takes an attribute yet. Refusing them all lets one be given a meaning later. */
static const struct nla_policy cm_policy[IBCM_A_PAD + 1] = {
	[IBCM_A_PAD] = { .type = NLA_REJECT },
};

static struct genl_family cm_family __ro_after_init = {
	.name = IBCM_GENL_NAME,
	.version = IBCM_GENL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.maxattr = IBCM_A_PAD,
	.policy = cm_policy,
	.ops = cm_commands,
	.n_ops = ARRAY_SIZE(cm_commands),
	.mcgrps = cm_groups,
	.n_mcgrps = ARRAY_SIZE(cm_groups),
};

/* Netlink keeps one set of groups for all namespaces, so any of them will do for asking. */
static bool cm_events_wanted(void)
{
	return genl_has_listeners(&cm_family, &init_net, CM_EVENT_GROUP);
}

static struct sk_buff *cm_event_message(const struct cm_record *record)
{
	/* Too large for the stack, and only the monitor's one work item comes here. */
	static struct cm_row row;
	struct sk_buff *skb = genlmsg_new(CM_EVENT_SIZE, GFP_KERNEL);

	if (!skb)
		return NULL;
	cm_row_from_event(&row, record);
	if (!cm_put_row(skb, genlmsg_put(skb, 0, 0, &cm_family, 0, IBCM_CMD_EVENT),
			&cm_tables_by_command[IBCM_CMD_EVENT], &row))
		return skb;
	nlmsg_free(skb);
	return NULL;
}

static void cm_event_publish(const struct cm_record *record)
{
	struct sk_buff *skb = record ? cm_event_message(record) : NULL, *copy;
	struct net *net;

	down_read(&net_rwsem);
	for_each_net(net) {
		/* Joining the group took CAP_NET_ADMIN only over the socket's own namespace. */
		if (net->user_ns != &init_user_ns ||
		    (record && !cm_device_is_visible(record->key.device_serial, net)))
			continue;
		copy = skb ? skb_clone(skb, GFP_KERNEL) : NULL;
		if (copy)
			genlmsg_multicast_netns(&cm_family, net, copy, 0, CM_EVENT_GROUP, GFP_KERNEL);
		else
			genl_set_err(&cm_family, net, 0, CM_EVENT_GROUP, -ENOBUFS);
	}
	up_read(&net_rwsem);
	consume_skb(skb);
}

static const struct cm_monitor_ops cm_event_ops = {
	.wanted = cm_events_wanted,
	.publish = cm_event_publish,
};

int cm_netlink_init(void)
{
	int err = cm_monitor_init(&cm_event_ops);

	if (err)
		return err;
	err = genl_register_family(&cm_family);
	if (err)
		cm_monitor_exit();
	return err;
}

void cm_netlink_exit(void)
{
	cm_monitor_exit();
	genl_unregister_family(&cm_family);
}
