// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Bounds the replies that stock would not send: a REJ for a REP that nobody awaits, a DREQ
 * for a late RTU, and a second RTU.
 *
 * A long queue can hold every copy of a message before our first reply gets back, and to
 * answer them all would double the traffic of a link that is overloaded already. So only the
 * first few are answered.
 *
 * The connection may be long gone, so the counts are in a table of their own. It has no lock
 * and no chains, since a race or a collision only makes a count start again.
 */
#include <linux/jhash.h>

#include "rx/rx.h"

#define CM_EXTRA_REPLIES	3
#define CM_EXTRA_SLOT_BITS	14
/* The rest of a slot is the hash of the exchange that the count is for. */
#define CM_EXTRA_COUNT_MASK	3U

static u32 cm_extra_slots[1 << CM_EXTRA_SLOT_BITS];

/* Whether the reply that has taken the message's place is one that stock would not send. */
bool cm_reply_is_extra(const struct cm_rx *rx)
{
	enum cm_msg_type reply = cm_msg_type(rx->msg);

	if (rx->type == CM_MSG_RTU)
		return reply == CM_MSG_DREQ;
	/* Stock refuses a stale REP too. */
	return rx->type == CM_MSG_REP && reply == CM_MSG_REJ &&
	       cm_msg_code(rx->msg) != IB_CM_REJ_STALE_CONN;
}

/* Whether such a reply may be sent once more. If so, that is counted. Any context. */
bool cm_extra_take(const union cm_msg *reply)
{
	u32 hash = jhash_3words(cm_msg_local_id(reply), cm_msg_remote_id(reply), cm_msg_type(reply), 0);
	u32 *slot = &cm_extra_slots[hash >> (32 - CM_EXTRA_SLOT_BITS)];
	u32 tag = hash & ~CM_EXTRA_COUNT_MASK, seen = READ_ONCE(*slot);
	u32 count = (seen & ~CM_EXTRA_COUNT_MASK) == tag ? seen & CM_EXTRA_COUNT_MASK : 0;

	BUILD_BUG_ON(CM_EXTRA_REPLIES > CM_EXTRA_COUNT_MASK);
	if (count == CM_EXTRA_REPLIES)
		return false;
	WRITE_ONCE(*slot, tag | (count + 1));
	return true;
}
