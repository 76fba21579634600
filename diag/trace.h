/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the rest of the module calls to trace a step, or to count and trace a drop. */
#ifndef CM_TRACE_H
#define CM_TRACE_H

#include <linux/tracepoint-defs.h>

#include "cm_msgs.h"

DECLARE_TRACEPOINT(icm_state);
DECLARE_TRACEPOINT(icm_receive);
DECLARE_TRACEPOINT(icm_transmit);
DECLARE_TRACEPOINT(icm_retransmit);

/* The connection that a record is about. */
struct cm_trace_who {
	u32 local_id;
	u32 remote_id;
	struct cm_endpoint peer;
};

void cm_trace_send(const struct ib_cm_id *id, const union cm_msg *msg);
void cm_trace_refused(const struct ib_cm_id *id, enum cm_input input);
void cm_trace_duplicate(const struct ib_cm_id *id, enum cm_input input);
void cm_trace_send_error(const struct ib_cm_id *id, enum ib_wc_status status);
void cm_trace_issue(enum cm_msg_type reply, const union cm_msg *answered);

/* These are on the path of every message, so their callers ask tracepoint_enabled() first. */
void cm_trace_state(const struct cm_trace_who *who, enum cm_state from, enum cm_state to,
		    enum cm_lap_state lap_state);
void cm_trace_transmit(const union cm_msg *msg, const struct cm_endpoint *peer, bool repeat);
void cm_trace_receive(const union cm_msg *msg, const struct cm_endpoint *sender);

/* @msg and @peer may be NULL. */
void cm_drop(enum cm_drop reason, const union cm_msg *msg, bool received,
	     const struct cm_endpoint *peer);
void cm_drop_named(enum cm_drop reason, enum cm_msg_type type, const struct cm_trace_who *who);
enum cm_drop cm_drop_for_error(int err);

#endif /* CM_TRACE_H */
