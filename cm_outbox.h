/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A connection's outgoing messages: when they go, and when they go again. */
#ifndef CM_OUTBOX_H
#define CM_OUTBOX_H

#include "cm_conn.h"

int cm_outbox_init(void);
void cm_outbox_exit(void);

void cm_outbox_completed(struct cm_slot *slot, enum ib_wc_status status);

/* The rest run under the connection's lock. */
struct cm_handle *cm_outbox_handle(struct cm_conn *conn, bool own_label, bool may_sleep,
				   unsigned long *flags) __must_hold(&conn->lock);
int cm_outbox_send(struct cm_conn *conn, const union cm_msg *msg, struct cm_handle *handle);
int cm_outbox_start(struct cm_conn *conn, struct cm_slot **where, const union cm_msg *msg,
		    struct cm_handle *handle, bool persist);
void cm_outbox_stop(struct cm_slot *slot, bool answered);
void cm_outbox_extend(struct cm_slot *slot, u32 ms);
bool cm_outbox_was_sent(const struct cm_slot *slot);
const union cm_msg *cm_outbox_message(const struct cm_slot *slot);
void cm_outbox_note_replay(struct cm_slot *slot);

#endif /* CM_OUTBOX_H */
