/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Counters, and the names that everything is shown under. */
#ifndef CM_STATS_H
#define CM_STATS_H

#include <linux/atomic.h>
#include <linux/seq_file.h>
#include <linux/sysfs.h>

#include "cm_msgs.h"

/* Each port's, in sysfs. */
enum cm_counter {
	CM_TX_MSGS,
	CM_TX_RETRIES,
	CM_RX_MSGS,
	CM_RX_DUPLICATES,
	CM_COUNTER_COUNT
};

extern const struct attribute_group *cm_counter_groups[];

/* How many objects exist now. The limits read these too. */
#define CM_GAUGES(X)								\
	X(CONNECTIONS, "connections") X(UNANSWERED, "unanswered")		\
	X(LINGERING, "lingering") X(EXCHANGES, "exchanges") X(PEERS, "peers")	\
	X(HANDLES, "handles") X(MESSAGES, "messages") X(EVENTS, "events")	\
	X(PARKED, "parked")

#define CM_GAUGE_ENUM(id, ...) CM_LIVE_##id,
enum cm_gauge { CM_GAUGES(CM_GAUGE_ENUM) CM_GAUGE_COUNT };

extern atomic_t cm_gauges[CM_GAUGE_COUNT];

static inline unsigned int cm_gauge_inc(enum cm_gauge gauge)
{
	return atomic_inc_return(&cm_gauges[gauge]);
}

static inline void cm_gauge_dec(enum cm_gauge gauge)
{
	atomic_dec(&cm_gauges[gauge]);
}

static inline unsigned int cm_gauge_read(enum cm_gauge gauge)
{
	return atomic_read(&cm_gauges[gauge]);
}

/* Count one more, unless that makes more than @limit. */
static inline bool cm_gauge_admit(enum cm_gauge gauge, u64 limit)
{
	if (cm_gauge_inc(gauge) <= limit)
		return true;
	cm_gauge_dec(gauge);
	return false;
}

/* For the lists that give each identifier a label. */
#define CM_LABEL(id, label) label,

extern const char *const cm_state_names[CM_STATE_COUNT];
extern const char *const cm_lap_state_names[CM_LAP_STATE_COUNT];
extern const char *const cm_msg_names[CM_MSG_COUNT];
extern const char *const cm_drop_names[CM_DROP_COUNT];

const char *cm_reject_name(int reason);

void cm_stats_drop(enum cm_drop reason);
void cm_stats_rej(const union cm_msg *rej, bool sent);
void cm_stats_connect(u64 latency_us);
void cm_stats_show(struct seq_file *seq);

#endif /* CM_STATS_H */
