/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a connection has sent and heard, and the record of those that failed. */
#ifndef CM_HISTORY_H
#define CM_HISTORY_H

#include "cm_msgs.h"

#define CM_HISTORY_NOTES	12
#define CM_NOTE_TIME_BITS	44
#define CM_FAILURES		256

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

#define CM_CAUSES(X)								\
	X(REJ_SENT, "rej_sent") X(REJ_RECEIVED, "rej_received")			\
	X(SIDR_SENT, "sidr_refusal_sent") X(SIDR_RECEIVED, "sidr_refusal_received") \
	X(TIMEOUT, "timeout") X(ABANDONED, "abandoned") X(STALE, "stale")	\
	X(SEND_ERROR, "send_error")

#define CM_CAUSE_ENUM(id, ...) CM_CAUSE_##id,
enum cm_cause { CM_CAUSES(CM_CAUSE_ENUM) CM_CAUSE_COUNT };

/* Who and where a connection is, copied out so that it can be shown later. */
struct cm_summary {
	char device[IB_DEVICE_NAME_MAX];
	struct cm_endpoint local;
	struct cm_endpoint remote;
	__be64 service_id;
	u32 local_id;
	u32 remote_id;
	u32 local_qpn;
	u32 remote_qpn;
	enum cm_state state;
	bool passive;
};

struct cm_failure {
	struct cm_summary summary;
	struct cm_history history;
	enum cm_cause cause;
	unsigned int code;	/* a reason, a SIDR status or a completion status */
	u64 time;		/* on the history's clock */
	ktime_t date;
};

void cm_history_note(struct cm_history *history, enum cm_note_kind kind, unsigned int what,
		     u64 now);
u64 cm_history_offset(const struct cm_history *history, u64 time);

void cm_failure_init(void);
void cm_failure_record(struct cm_failure *failure);
bool cm_failure_next(unsigned long *cursor, struct cm_failure *failure);

#endif /* CM_HISTORY_H */
