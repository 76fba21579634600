/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a connection has sent and heard. */
#ifndef CM_HISTORY_H
#define CM_HISTORY_H

#include "cm_msgs.h"

#define CM_HISTORY_NOTES	12
#define CM_NOTE_TIME_BITS	44

enum cm_note_kind { CM_NOTE_TX, CM_NOTE_RX, CM_NOTE_DROP };

struct cm_note {
	u64 time : CM_NOTE_TIME_BITS;	/* of the last of the copies, in microseconds */
	u64 kind : 2;
	u64 what : 7;			/* a message type or a drop reason */
	u64 copies : 10;
	u64 after_gap : 1;		/* notes before this one made room for later ones */
};

struct cm_history {
	struct cm_note notes[CM_HISTORY_NOTES];
	u16 repeats;
	u8 count;
};

void cm_history_squeeze_in(struct cm_history *history, enum cm_note_kind kind, unsigned int what,
			   u64 now);

static inline bool cm_note_is(const struct cm_note *note, enum cm_note_kind kind, unsigned int what)
{
	return note->kind == kind && note->what == what;
}

static inline void cm_history_append(struct cm_history *history, enum cm_note_kind kind,
				     unsigned int what, u64 now)
{
	history->notes[history->count++] =
		(struct cm_note) { .time = now, .kind = kind, .what = what, .copies = 1 };
}

static inline void cm_history_note(struct cm_history *history, enum cm_note_kind kind,
				   unsigned int what, u64 now)
{
	struct cm_note *end = history->notes + history->count;

	if (history->count == CM_HISTORY_NOTES ||
	    (history->count && cm_note_is(end - 1, kind, what)))
		cm_history_squeeze_in(history, kind, what, now);
	else
		cm_history_append(history, kind, what, now);
}

/* Microseconds from the first note to @time. It wraps after 203 days. */
static inline u64 cm_history_offset(const struct cm_history *history, u64 time)
{
	if (!history->count)
		return 0;
	return (time - (u64)history->notes[0].time) & GENMASK_ULL(CM_NOTE_TIME_BITS - 1, 0);
}

#endif /* CM_HISTORY_H */
