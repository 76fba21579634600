/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Why a call was refused, for whoever writes a consumer. Dynamic debug turns these lines on. */
#ifndef CM_REFUSAL_H
#define CM_REFUSAL_H

#include <linux/printk.h>

#include "cm_msgs.h"

/* Evaluates to @err. The reason names the argument as the consumer's source does. */
#define cm_refuse(err, reason, ...) ({					\
	pr_debug("ib_cm: refused: " reason "\n", ##__VA_ARGS__);	\
	err;								\
})

/* Both return -EINVAL. */
int __cold cm_refuse_state(const struct ib_cm_id *id, enum cm_input input);
int __cold cm_refuse_payload(enum cm_msg_type type, const struct cm_payload *payload);

#endif /* CM_REFUSAL_H */
