/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The details of a connection's current attempt. All but the first two need its lock. */
#ifndef CM_ATTEMPT_H
#define CM_ATTEMPT_H

#include "cm_conn.h"

struct cm_alt *cm_alt_alloc(void);
void cm_attempt_release(struct cm_attempt *attempt);

void cm_attempt_publish(struct cm_conn *conn);
bool cm_attempt_knows(const struct cm_attempt *attempt, const struct cm_place *sender,
		      struct cm_port *port);
void cm_attempt_change_alt(struct cm_attempt *attempt, enum cm_alt_op op,
			   struct cm_addr *proposed);

union cm_msg *cm_attempt_compose(const struct cm_conn *conn, const struct cm_effects *effects,
				 union cm_msg *msg);
void cm_attempt_address(const struct cm_conn *conn, const struct cm_effects *effects,
			union cm_msg *msg);
bool cm_attempt_needs_copy(enum cm_msg_type type, bool has_data);
void cm_attempt_keep(struct cm_attempt *attempt, const struct cm_effects *effects,
		     const union cm_msg *msg, union cm_msg *copy);
const union cm_msg *cm_attempt_kept(const struct cm_attempt *attempt,
				    const struct cm_effects *effects);

void cm_attempt_summarize(const struct cm_conn *conn, struct cm_summary *summary);
void cm_attempt_note_failure(const struct cm_conn *conn, const struct cm_step *step,
			     const union cm_msg *sent);

#endif /* CM_ATTEMPT_H */
