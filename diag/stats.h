/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Counters, and the names that everything is shown under. */
#ifndef CM_STATS_H
#define CM_STATS_H

#include <linux/percpu_counter.h>

#include "cm_msgs.h"
#include "diag/causes.h"

/* Each port's, in sysfs. */
enum cm_counter {
	CM_TX_MSGS,
	CM_TX_RETRIES,
	CM_RX_MSGS,
	CM_RX_DUPLICATES,
	CM_COUNTER_COUNT
};

/* Connects by time taken: under 64 us, under twice that, and so on to a minute; the rest. */
#define CM_LATENCY_SHIFT	6
#define CM_LATENCY_ROWS		22

/* One port's connections in one role. Every attempt is in the end established or failed. */
struct cm_connect_stats {
	atomic64_t attempted;
	atomic64_t failed[CM_CAUSE_COUNT];
	atomic64_t latency[CM_LATENCY_ROWS];	/* together, those that were established */
	atomic64_t latency_sum_us;
	atomic64_t disconnected[CM_CAUSE_COUNT];
};

struct cm_port_stats {
	struct cm_connect_stats connects[2];	/* active, then passive */
	atomic64_t drops[CM_DROP_COUNT];
};

/* Whether @index is in the next @count rows. If not, it is made to count from after them. */
static inline bool cm_rows_include(unsigned int *index, unsigned int count)
{
	if (*index < count)
		return true;
	*index -= count;
	return false;
}

/* One count, as it is shown. */
struct cm_stat {
	char group[16];
	char name[32];
	u64 count;
};

/* How many objects exist now. The limits read these too. */
#define CM_GAUGES(X)								\
	X(CONNECTIONS, "connections") X(UNANSWERED, "unanswered")		\
	X(LINGERING, "lingering") X(EXCHANGES, "exchanges") X(PEERS, "peers")	\
	X(HANDLES, "handles") X(MESSAGES, "messages") X(EVENTS, "events")	\
	X(PARKED, "parked")

#define CM_GAUGE_ENUM(id, ...) CM_LIVE_##id,
enum cm_gauge { CM_GAUGES(CM_GAUGE_ENUM) CM_GAUGE_COUNT };

/* These are compared with a limit, which must not cost a sum over all CPUs each time. */
#define CM_LIMITED_GAUGES	(BIT(CM_LIVE_UNANSWERED) | BIT(CM_LIVE_LINGERING) |	\
				 BIT(CM_LIVE_EVENTS) | BIT(CM_LIVE_PARKED))
/* The exact sum is needed only within this much, for each CPU, of the limit. */
#define CM_GAUGE_BATCH		32

DECLARE_PER_CPU(long, cm_gauges[CM_GAUGE_COUNT]);
extern struct percpu_counter cm_limited_gauges[CM_GAUGE_COUNT];

static __always_inline void cm_gauge_add(enum cm_gauge gauge, long amount)
{
	if (BIT(gauge) & CM_LIMITED_GAUGES)
		percpu_counter_add_batch(&cm_limited_gauges[gauge], amount, CM_GAUGE_BATCH);
	else
		this_cpu_add(cm_gauges[gauge], amount);
}

#define cm_gauge_inc(gauge) cm_gauge_add(gauge, 1)
#define cm_gauge_dec(gauge) cm_gauge_add(gauge, -1)

static __always_inline bool cm_gauge_exceeds(enum cm_gauge gauge, u64 limit)
{
	BUILD_BUG_ON(!(BIT(gauge) & CM_LIMITED_GAUGES));
	return __percpu_counter_compare(&cm_limited_gauges[gauge], limit, CM_GAUGE_BATCH) > 0;
}

/* Counts one more, unless that makes more than @limit. */
static __always_inline bool cm_gauge_admit(enum cm_gauge gauge, u64 limit)
{
	cm_gauge_inc(gauge);
	if (!cm_gauge_exceeds(gauge, limit))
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
extern const char *const cm_cause_names[CM_CAUSE_COUNT];

const char *cm_reject_name(int reason);

int cm_stats_init(void);
void cm_stats_exit(void);
void cm_stats_drop(enum cm_drop reason);
void cm_stats_rej(const union cm_msg *rej, bool sent);
void cm_stats_connect(struct cm_connect_stats *stats, u64 latency_us);
bool cm_stats_read(unsigned int index, struct cm_stat *stat);
bool cm_connect_stats_read(const struct cm_connect_stats *stats, unsigned int *index,
			   struct cm_stat *stat);
void cm_stat_set(struct cm_stat *stat, const char *group, const char *name, u64 count);

#endif /* CM_STATS_H */
