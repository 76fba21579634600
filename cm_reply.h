/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Replies that go straight back to a message's sender, and the waiting that can take. */
#ifndef CM_REPLY_H
#define CM_REPLY_H

#include "cm_recv.h"

bool cm_rx_route(struct cm_rx *rx, void (*resume)(struct cm_rx *rx));
void cm_rx_await_neighbour(struct cm_rx *rx, void (*resume)(struct cm_rx *rx));

bool cm_reply_prepare(struct cm_rx *rx, const struct cm_effects *effects,
		      const union cm_msg *kept, u32 local_id, u8 mra_timeout);
void cm_reply_send(struct cm_rx *rx);
void cm_reply_stateless(struct cm_rx *rx);
void cm_reply_refuse_request(struct cm_rx *rx, const struct cm_payload *refusal);

#endif /* CM_REPLY_H */
