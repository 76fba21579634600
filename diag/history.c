// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps a short history for each connection. */
#include "diag/history.h"

/* When the history is full these first notes stay, and the oldest of the others goes. */
#define CM_HISTORY_OPENING	4
#define CM_NOTE_COPIES_MAX	1023

static_assert(CM_DROP_COUNT <= 128);

/* A run of the same message takes two notes: its first, and the rest. */
void cm_history_squeeze_in(struct cm_history *history, enum cm_note_kind kind, unsigned int what,
			   u64 now)
{
	struct cm_note *end = history->notes + history->count;
	struct cm_note *kept = history->notes + CM_HISTORY_OPENING;

	if (history->count >= 2 && cm_note_is(end - 1, kind, what) &&
	    cm_note_is(end - 2, kind, what)) {
		end[-1].time = now;
		end[-1].copies += end[-1].copies < CM_NOTE_COPIES_MAX;
		return;
	}
	if (history->count == CM_HISTORY_NOTES) {
		memmove(kept, kept + 1, (end - kept - 1) * sizeof(*kept));
		kept->after_gap = true;
		history->count--;
	}
	cm_history_append(history, kind, what, now);
}
