// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Walks any table, and takes the values out of a row by the description of its columns. */
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "admin/tables.h"

/* There is no row until cm_reader_next(). */
void cm_reader_begin(struct cm_reader *reader, const struct cm_table *table)
{
	memset(&reader->place, 0, sizeof(reader->place));
	reader->table = table;
	reader->has_row = false;
	if (table->begin)
		table->begin(reader);
}

/* May sleep. Do not call it again once it has returned false. */
bool cm_reader_next(struct cm_reader *reader)
{
	cond_resched();
	memset(&reader->row, 0, sizeof(reader->row));
	reader->has_row = reader->table->next(reader, &reader->row);
	return reader->has_row;
}

void cm_reader_end(struct cm_reader *reader)
{
	if (reader->table->end)
		reader->table->end(reader);
}

u64 cm_column_number(const struct cm_column *column, const struct cm_row *row)
{
	const void *field = cm_column_field(column, row);

	if (column->format == IBCM_FORMAT_SERVICE)
		return be64_to_cpup(field);
	switch (column->size) {
	case sizeof(u8):
		return *(const u8 *)field;
	case sizeof(u16):
		return *(const u16 *)field;
	case sizeof(u32):
		return *(const u32 *)field;
	default:
		return *(const u64 *)field;
	}
}

const char *cm_column_text(const struct cm_column *column, const struct cm_row *row)
{
	if (column->names)
		return column->names[cm_column_number(column, row)];
	return cm_column_field(column, row);
}

bool cm_column_has_value(const struct cm_column *column, const struct cm_row *row)
{
	switch (column->format) {
	case IBCM_FORMAT_NUMBER:
		return cm_column_number(column, row) != CM_UNKNOWN;
	case IBCM_FORMAT_TEXT:
		return *cm_column_text(column, row);
	case IBCM_FORMAT_HISTORY:
		return row->record.time;
	default:
		return true;
	}
}

enum ibcm_address_attribute cm_endpoint_form(const struct cm_endpoint *endpoint)
{
	if (!endpoint->roce)
		return rdma_is_zero_gid(&endpoint->gid) ? IBCM_ADDRESS_LID : IBCM_ADDRESS_GID;
	return ipv6_addr_v4mapped((const void *)&endpoint->gid) ? IBCM_ADDRESS_IPV4 :
								  IBCM_ADDRESS_IPV6;
}

/* The notes are followed by one entry for the moment of the record. Returns false after that. */
bool cm_row_history(const struct cm_row *row, unsigned int index, struct cm_history_entry *entry)
{
	static const char *const kinds[] = {
		[CM_NOTE_TX] = "tx", [CM_NOTE_RX] = "rx", [CM_NOTE_DROP] = "drop",
	};
	const struct cm_history *history = &row->record.history;
	const struct cm_note *note;

	if (index >= history->count) {
		*entry = (struct cm_history_entry) {
			.time_us = cm_history_offset(history, row->record.time),
			.kind = "end",
			.what = row->record.key.outcome.kind ? "failed" : "now",
			.copies = 1,
		};
		return index == history->count;
	}
	note = &history->notes[index];
	*entry = (struct cm_history_entry) {
		.time_us = cm_history_offset(history, note->time),
		.kind = kinds[note->kind],
		.what = (note->kind == CM_NOTE_DROP ? cm_drop_names : cm_msg_names)[note->what],
		.copies = note->copies,
		.after_gap = note->after_gap,
	};
	return true;
}
