/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The one description of each table, from which netlink and debugfs both show it. */
#ifndef CM_TABLES_H
#define CM_TABLES_H

#include <rdma/ib_cm_netlink.h>

#include "conn/conn.h"

struct cm_column {
	const char *name;
	enum ibcm_attribute attribute;
	enum ibcm_format format;
	u16 offset;			/* of its field in the row */
	u16 size;
	const char *const *names;	/* if the field is a number that is shown as one of these */
	bool words;			/* it has spaces, so it must come last */
	bool not_in_v1;			/* of a file whose columns can no longer change */
};

/* All that is shown of one object. It refers to nothing, so a reader can pause on it. */
struct cm_row {
	/* Every table uses the device's name and number, the handler and the owner that are here. */
	struct cm_record record;
	bool has_device;
	u64 age_ms;
	union {
		struct {
			enum cm_lap_state lap_state;
		} connection;
		struct cm_listener_summary listener;
		struct {
			u64 rtt_us;
			u64 rto_us;
			u64 window;
			u64 requests;
			u64 repeats;
			u64 timeouts;
			u64 connect_us;
			u64 ended_ms;
			u64 lasted_ms;
			__be64 ended_service;
			u64 heard_ms;
		} peer;
		struct {
			char words[48];
		} failure;
		struct {
			struct cm_stat stat;
			u8 role;
		} counter;
		struct {
			char table[16];
			char name[16];
			u32 command;
			u32 attribute;
			u32 format;
		} column;
	};
};

struct cm_table;

/* A reader's place in a table. It holds no lock and no reference. */
struct cm_reader {
	const struct cm_table *table;
	struct cm_row row;
	bool has_row;

	struct_group(place,
		u32 index;
		u32 device_serial;
		union {
			struct rhashtable_iter peers;
			struct cm_listener_cursor listeners;
			struct cm_failure_cursor failures;
		};
	);
};

struct cm_table {
	const char *name;
	const struct cm_column *columns;	/* up to one without a name */
	void (*begin)(struct cm_reader *reader);
	/* Fills in the row, which is all zeros. Returns false after the last. May sleep. */
	bool (*next)(struct cm_reader *reader, struct cm_row *row);
	void (*end)(struct cm_reader *reader);
};

/* One entry of a history, as it is shown. */
struct cm_history_entry {
	u64 time_us;
	const char *kind;
	const char *what;
	u32 copies;
	bool after_gap;
};

#define CM_TABLE_COUNT (IBCM_CMD_EVENT + 1)

#define cm_for_each_column(column, table) \
	for (column = (table)->columns; column->name; column++)

/* tables.c. Indexed by enum ibcm_command. */
extern const struct cm_table cm_tables_by_command[CM_TABLE_COUNT];

void cm_row_from_event(struct cm_row *row, const struct cm_record *record);

/* reader.c */
void cm_reader_begin(struct cm_reader *reader, const struct cm_table *table);
bool cm_reader_next(struct cm_reader *reader);
void cm_reader_end(struct cm_reader *reader);
bool cm_column_has_value(const struct cm_column *column, const struct cm_row *row);
u64 cm_column_number(const struct cm_column *column, const struct cm_row *row);
const char *cm_column_text(const struct cm_column *column, const struct cm_row *row);
enum ibcm_address_attribute cm_endpoint_form(const struct cm_endpoint *endpoint);
bool cm_row_history(const struct cm_row *row, unsigned int index, struct cm_history_entry *entry);

static inline const void *cm_column_field(const struct cm_column *column, const struct cm_row *row)
{
	return (const void *)row + column->offset;
}

#endif /* CM_TABLES_H */
