/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the rest of the module calls to trace a step, or to count and trace a drop. */
#ifndef CM_TRACE_H
#define CM_TRACE_H

#include "cm_conn.h"

void cm_trace_send(const struct cm_conn *conn, const union cm_msg *msg);
void cm_trace_refused(const struct cm_conn *conn, enum cm_input input);
void cm_trace_duplicate(const struct cm_conn *conn, enum cm_input input);
void cm_trace_send_error(const struct cm_conn *conn, enum ib_wc_status status);
void cm_trace_issue(enum cm_msg_type reply, const union cm_msg *answered);
void cm_trace_state(const struct cm_conn *conn, enum cm_state next, enum cm_lap_state next_lap);
void cm_trace_transmit(const struct cm_packet *packet);
void cm_trace_receive(const union cm_msg *msg, const struct cm_place *sender);

/* Any of the pointers to a message, place or address may be NULL. */
void cm_drop_at(enum cm_drop reason, const union cm_msg *msg, bool received,
		const struct cm_place *peer);
void cm_drop(enum cm_drop reason, const union cm_msg *outgoing, const struct cm_addr *addr);
void cm_drop_request(enum cm_drop reason, enum cm_msg_type type, const struct cm_conn *conn);

enum cm_drop cm_drop_for_send_error(int err);
enum cm_drop cm_drop_for_claim_error(int err);

#endif /* CM_TRACE_H */
