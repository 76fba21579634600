// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The tables: their columns, and where their rows come from. A lock is held for one row
 * at most. People read the files in debugfs by position, so a new column goes at the end.
 */
#include "admin/tables.h"
#include "device/device.h"

#define COLUMN(label, id, form, field, ...) {					\
	.name = (label), .attribute = IBCM_A_##id, .format = IBCM_FORMAT_##form,\
	.offset = offsetof(struct cm_row, field),				\
	.size = sizeof_field(struct cm_row, field), __VA_ARGS__			\
}

#define DEVICE_COLUMN	COLUMN("device", DEVICE, TEXT, record.device)
#define PORT_COLUMN	COLUMN("port", PORT, NUMBER, record.key.local.port)
#define SERVICE_COLUMN	COLUMN("service", SERVICE, SERVICE, record.key.service_id)
#define REMOTE_COLUMN	COLUMN("remote", REMOTE, ADDRESS, record.key.remote)

#define CONNECTION_COLUMNS							\
	DEVICE_COLUMN,								\
	PORT_COLUMN,								\
	COLUMN("role", ROLE, TEXT, record.key.passive, .names = cm_role_names),	\
	COLUMN("local", LOCAL, ADDRESS, record.key.local),			\
	REMOTE_COLUMN,								\
	SERVICE_COLUMN,								\
	COLUMN("local_id", LOCAL_ID, NUMBER, record.local_id),			\
	COLUMN("remote_id", REMOTE_ID, NUMBER, record.remote_id),		\
	COLUMN("local_qpn", LOCAL_QPN, NUMBER, record.local_qpn),		\
	COLUMN("remote_qpn", REMOTE_QPN, NUMBER, record.remote_qpn),		\
	COLUMN("state", STATE, TEXT, record.key.state, .names = cm_state_names)

#define OWNER_COLUMNS(...)							\
	COLUMN("handler", HANDLER, TEXT, record.handler, __VA_ARGS__),		\
	COLUMN("owner", OWNER, TEXT, record.owner.name, __VA_ARGS__),		\
	COLUMN("pid", PID, NUMBER, record.owner.pid, __VA_ARGS__),		\
	COLUMN("cgroup", CGROUP, TEXT, record.owner.cgroup, __VA_ARGS__)

#define PATH_COLUMNS(...)							\
	COLUMN("source_port", SOURCE_PORT, NUMBER, record.source_port, __VA_ARGS__), \
	COLUMN("mtu", MTU, NUMBER, record.mtu, __VA_ARGS__),			\
	COLUMN("link", LINK, TEXT, record.key.link_up, .names = cm_link_names, __VA_ARGS__), \
	COLUMN("answered_ms", ANSWERED_MS, NUMBER, record.answered_ms, __VA_ARGS__)

#define KIND_COLUMNS								\
	COLUMN("kind", KIND, TEXT, record.key.outcome.kind, .names = cm_kind_names), \
	COLUMN("code", CODE, NUMBER, record.key.outcome.code)

#define CAUSE_COLUMNS(...)							\
	COLUMN("protocol", PROTOCOL, TEXT, record.key.protocol, .names = cm_protocol_names, \
	       __VA_ARGS__),							\
	COLUMN("status", STATUS, NUMBER, record.key.status, __VA_ARGS__),	\
	COLUMN("cause_code", CAUSE_CODE, TEXT, record.key.outcome.cause,	\
	       .names = cm_cause_names, __VA_ARGS__),				\
	COLUMN("cause", CAUSE, TEXT, failure.words, .words = true)

#define STAT_COLUMNS								\
	COLUMN("group", GROUP, TEXT, counter.stat.group),			\
	COLUMN("name", NAME, TEXT, counter.stat.name),				\
	COLUMN("count", COUNT, NUMBER, counter.stat.count)

enum { CM_ROLE_ACTIVE, CM_ROLE_PASSIVE, CM_ROLE_NONE };

static const char *const cm_role_names[] = { "active", "passive", "" };
static const char *const cm_link_names[] = { "down", "up" };
static const char *const cm_protocol_names[] = {
	[CM_PROTOCOL_NONE] = "", [CM_PROTOCOL_NVME] = "nvme", [CM_PROTOCOL_SRP] = "srp",
};

static const char *const cm_happening_names[] = {
	[CM_CONNECTED] = "connect", [CM_FAILED] = "failure", [CM_DISCONNECTED] = "disconnect",
};

static u64 cm_ms_since(unsigned long then)
{
	return jiffies64_to_msecs(jiffies - then);
}

/* @dev may be NULL. */
static void cm_row_set_device(struct cm_row *row, const struct cm_device *dev)
{
	row->has_device = true;
	if (!dev)
		return;
	strscpy(row->record.device, dev->name, sizeof(row->record.device));
	row->record.key.device_serial = dev->serial;
}

static const struct cm_column cm_connection_columns[] = {
	CONNECTION_COLUMNS,
	COLUMN("lap_state", LAP_STATE, TEXT, connection.lap_state, .names = cm_lap_state_names),
	COLUMN("age_ms", AGE_MS, NUMBER, age_ms),
	COLUMN("retries", RETRIES, NUMBER, record.history.repeats),
	OWNER_COLUMNS(),
	PATH_COLUMNS(),
	COLUMN("history", HISTORY, HISTORY, record.history),
	{}
};

static bool cm_connection_read(struct cm_conn *conn, struct cm_row *row)
{
	ib_cm_handler handler;

	spin_lock_irq(&conn->lock);
	if (!conn->addr.peer || conn->state == CM_LISTEN) {
		spin_unlock_irq(&conn->lock);
		return false;
	}
	cm_conn_describe(conn, &row->record, cm_now());
	row->connection.lap_state = conn->lap_state;
	row->age_ms = cm_ms_since(conn->since);
	handler = conn->destroyed ? NULL : READ_ONCE(conn->id.cm_handler);
	spin_unlock_irq(&conn->lock);

	row->has_device = true;
	cm_handler_describe(handler, &row->record);
	/* Only an attempt that is under way has a history worth its room. */
	if (!cm_state_in(row->record.key.state,
			 CM_OPENING | CM_IN(SIDR_REQ_SENT) | CM_IN(SIDR_REQ_RCVD)))
		row->record.time = 0;
	return true;
}

static bool cm_connections_next(struct cm_reader *reader, struct cm_row *row)
{
	struct cm_conn *conn;
	bool found = false;

	while (!found && (conn = cm_conn_of_keys(cm_keys_next_connection(&reader->index)))) {
		found = cm_connection_read(conn, row);
		cm_conn_put(conn);
		cond_resched();
	}
	return found;
}

static const struct cm_column cm_listener_columns[] = {
	DEVICE_COLUMN,
	COLUMN("service", SERVICE, SERVICE, listener.service_id),
	COLUMN("users", USERS, NUMBER, listener.users),
	COLUMN("backlog", BACKLOG, NUMBER, listener.backlog),
	COLUMN("unanswered", UNANSWERED, NUMBER, listener.unanswered),
	COLUMN("requests", REQUESTS, NUMBER, listener.requests),
	COLUMN("drops", DROPS, NUMBER, listener.drops),
	OWNER_COLUMNS(),
	COLUMN("age_ms", AGE_MS, NUMBER, listener.age_ms),
	COLUMN("dropped_ms", DROPPED_MS, NUMBER, listener.dropped_ms),
	{}
};

static bool cm_listeners_next(struct cm_reader *reader, struct cm_row *row)
{
	struct cm_conn *conn = cm_listener_next(&reader->listeners, &row->listener);

	if (!conn)
		return false;
	cm_row_set_device(row, conn->dev);
	cm_handler_describe(READ_ONCE(conn->id.cm_handler), &row->record);
	cm_conn_put(conn);
	return true;
}

static const struct cm_column cm_peer_columns[] = {
	DEVICE_COLUMN,
	PORT_COLUMN,
	REMOTE_COLUMN,
	COLUMN("rtt_us", RTT_US, NUMBER, peer.rtt_us),
	COLUMN("rto_us", RTO_US, NUMBER, peer.rto_us),
	COLUMN("window", WINDOW, NUMBER, peer.window),
	COLUMN("requests", REQUESTS, NUMBER, peer.requests),
	COLUMN("repeats", REPEATS, NUMBER, peer.repeats),
	COLUMN("timeouts", TIMEOUTS, NUMBER, peer.timeouts),
	COLUMN("connect_us", CONNECT_US, NUMBER, peer.connect_us),
	COLUMN("ended_ms", ENDED_MS, NUMBER, peer.ended_ms),
	COLUMN("lasted_ms", LASTED_MS, NUMBER, peer.lasted_ms),
	COLUMN("ended_service", ENDED_SERVICE, SERVICE, peer.ended_service),
	COLUMN("heard_ms", HEARD_MS, NUMBER, peer.heard_ms),
	{}
};

/* Under RCU. Returns false for a peer that has only been sent replies, and has nothing measured. */
static bool cm_peer_read(struct cm_peer *peer, struct cm_row *row)
{
	unsigned long ended_at = READ_ONCE(peer->ended_at), heard_at = READ_ONCE(peer->heard_at);
	struct cm_port *port = peer->key.port;

	spin_lock_irq(&port->repair.lock);
	row->peer.rtt_us = peer->rtt.mean;
	row->peer.rto_us = cm_repair_timeout(peer, cm_now());
	row->peer.requests = peer->requests;
	row->peer.repeats = peer->repeats;
	row->peer.timeouts = peer->timeouts;
	spin_unlock_irq(&port->repair.lock);

	cm_row_set_device(row, port->dev);
	row->record.key.local.port = port->num;
	row->record.key.remote = cm_addr_remote(&(struct cm_addr) { .peer = peer });
	row->peer.window = cm_param(max_window);
	row->peer.connect_us = READ_ONCE(peer->connect_us) ?: CM_UNKNOWN;
	row->peer.ended_ms = ended_at ? cm_ms_since(ended_at) : CM_UNKNOWN;
	row->peer.lasted_ms = ended_at ? jiffies64_to_msecs(READ_ONCE(peer->lasted)) : CM_UNKNOWN;
	row->peer.ended_service = READ_ONCE(peer->ended_service);
	row->peer.heard_ms = heard_at ? cm_ms_since(heard_at) : CM_UNKNOWN;
	return row->peer.requests;
}

static void cm_peers_begin(struct cm_reader *reader)
{
	rhashtable_walk_enter(&cm_peers, &reader->peers);
}

static void cm_peers_end(struct cm_reader *reader)
{
	rhashtable_walk_exit(&reader->peers);
}

/*
 * If the table was resized during a pause, the walk starts again and rows repeat. It
 * gets a new iterator too, since on kernels with CVE-2026-64563 the old one would go
 * on from a peer that may have been freed.
 */
static bool cm_peers_next(struct cm_reader *reader, struct cm_row *row)
{
	struct rhashtable_iter *iter = &reader->peers;
	struct cm_peer *peer;

	while (rhashtable_walk_start_check(iter) == -EAGAIN) {
		rhashtable_walk_stop(iter);
		cm_peers_end(reader);
		cm_peers_begin(reader);
	}
	do {
		peer = rhashtable_walk_next(iter);
	} while (IS_ERR(peer) || (peer && !cm_peer_read(peer, row)));
	rhashtable_walk_stop(iter);
	return peer;
}

static const struct cm_column cm_failure_columns[] = {
	COLUMN("time", TIME, DATE, record.date),
	CONNECTION_COLUMNS,
	KIND_COLUMNS,
	COLUMN("history", HISTORY, HISTORY, record.history),
	COLUMN("seq", SEQ, NUMBER, record.seq, .not_in_v1 = true),
	COLUMN("count", COUNT, NUMBER, record.count, .not_in_v1 = true),
	COLUMN("first_time", FIRST_TIME, DATE, record.first_date, .not_in_v1 = true),
	OWNER_COLUMNS(.not_in_v1 = true),
	PATH_COLUMNS(.not_in_v1 = true),
	CAUSE_COLUMNS(.not_in_v1 = true),
	{}
};

static void cm_row_finish_record(struct cm_row *row)
{
	row->has_device = true;
	strscpy(row->failure.words, cm_outcome_words(&row->record.key.outcome),
		sizeof(row->failure.words));
}

static void cm_failures_begin(struct cm_reader *reader)
{
	cm_failure_begin(&reader->failures);
}

static bool cm_failures_next(struct cm_reader *reader, struct cm_row *row)
{
	if (!cm_failure_next(&reader->failures, &row->record))
		return false;
	cm_row_finish_record(row);
	return true;
}

static const struct cm_column cm_event_columns[] = {
	COLUMN("time", TIME, DATE, record.date),
	COLUMN("seq", SEQ, NUMBER, record.seq),
	COLUMN("event", EVENT, TEXT, record.happening, .names = cm_happening_names),
	CONNECTION_COLUMNS,
	OWNER_COLUMNS(),
	PATH_COLUMNS(),
	COLUMN("duration_us", DURATION_US, NUMBER, record.duration_us),
	COLUMN("retries", RETRIES, NUMBER, record.history.repeats),
	KIND_COLUMNS,
	CAUSE_COLUMNS(),
	{}
};

void cm_row_from_event(struct cm_row *row, const struct cm_record *record)
{
	row->record = *record;
	cm_row_finish_record(row);
}

static const struct cm_column cm_stat_columns[] = { STAT_COLUMNS, {} };

static bool cm_stats_next(struct cm_reader *reader, struct cm_row *row)
{
	return cm_stats_read(reader->index++, &row->counter.stat);
}

static const struct cm_column cm_counter_columns[] = {
	DEVICE_COLUMN,
	PORT_COLUMN,
	COLUMN("role", ROLE, TEXT, counter.role, .names = cm_role_names),
	STAT_COLUMNS,
	{}
};

/* Returns false, with @index counting from the next port, if that row is not this port's. */
static bool cm_port_read_counter(const struct cm_port *port, unsigned int *index,
				 struct cm_row *row)
{
	struct cm_stat *stat = &row->counter.stat;
	u8 role;

	for (role = CM_ROLE_ACTIVE; role < CM_ROLE_NONE; role++)
		if (cm_connect_stats_read(&port->stats.connects[role], index, stat))
			break;
	row->counter.role = role;
	if (role != CM_ROLE_NONE)
		return true;
	if (cm_rows_include(index, CM_MSG_COUNT - 1))
		cm_stat_set(stat, "repeats", cm_msg_names[*index + 1],
			    atomic_long_read(&port->counts[CM_TX_RETRIES][*index + 1]));
	else if (cm_rows_include(index, CM_DROP_COUNT - 1))
		cm_stat_set(stat, "drop", cm_drop_names[*index + 1],
			    atomic64_read(&port->stats.drops[*index + 1]));
	else
		return false;
	return true;
}

static bool cm_device_read_counter(const struct cm_device *dev, unsigned int index,
				   struct cm_row *row)
{
	const struct cm_port *port;

	for (port = dev->ports; port < dev->ports + dev->port_count; port++) {
		if (port->agent && cm_port_read_counter(port, &index, row)) {
			cm_row_set_device(row, dev);
			row->record.key.local.port = port->num;
			return true;
		}
	}
	return false;
}

static bool cm_counters_next(struct cm_reader *reader, struct cm_row *row)
{
	struct cm_device *dev;
	bool found = false;

	while (!found && (dev = cm_device_enter_from(reader->device_serial))) {
		if (dev->serial != reader->device_serial)
			reader->index = 0;
		found = cm_device_read_counter(dev, reader->index, row);
		reader->index = found ? reader->index + 1 : 0;
		reader->device_serial = dev->serial + !found;
		cm_device_exit(dev);
	}
	return found;
}

/* The tables describe themselves, so that a program can show columns that are newer than it is. */
static const struct cm_column cm_column_columns[] = {
	COLUMN("table", TABLE, TEXT, column.table),
	COLUMN("command", COMMAND, NUMBER, column.command),
	COLUMN("name", NAME, TEXT, column.name),
	COLUMN("attribute", ATTRIBUTE, NUMBER, column.attribute),
	COLUMN("format", FORMAT, NUMBER, column.format),
	{}
};

static bool cm_columns_next(struct cm_reader *reader, struct cm_row *row)
{
	unsigned int index = reader->index++, command;
	const struct cm_column *column;
	const struct cm_table *table;

	for (command = IBCM_CMD_UNSPEC + 1; command < CM_TABLE_COUNT; command++) {
		table = &cm_tables_by_command[command];
		cm_for_each_column(column, table) {
			if (!cm_rows_include(&index, 1))
				continue;
			strscpy(row->column.table, table->name, sizeof(row->column.table));
			strscpy(row->column.name, column->name, sizeof(row->column.name));
			row->column.command = command;
			row->column.attribute = column->attribute;
			row->column.format = column->format;
			return true;
		}
	}
	return false;
}

const struct cm_table cm_tables_by_command[CM_TABLE_COUNT] = {
	[IBCM_CMD_GET_COLUMNS] = { "columns", cm_column_columns, .next = cm_columns_next },
	[IBCM_CMD_GET_STATS] = { "stats", cm_stat_columns, .next = cm_stats_next },
	[IBCM_CMD_GET_COUNTERS] = { "counters", cm_counter_columns, .next = cm_counters_next },
	[IBCM_CMD_GET_CONNECTIONS] = { "connections", cm_connection_columns,
				       .next = cm_connections_next },
	[IBCM_CMD_GET_LISTENERS] = { "listeners", cm_listener_columns, .next = cm_listeners_next },
	[IBCM_CMD_GET_PEERS] = { "peers", cm_peer_columns, .begin = cm_peers_begin,
				 .next = cm_peers_next, .end = cm_peers_end },
	[IBCM_CMD_GET_FAILURES] = { "failures", cm_failure_columns, .begin = cm_failures_begin,
				    .next = cm_failures_next },
	[IBCM_CMD_EVENT] = { "events", cm_event_columns },
};
