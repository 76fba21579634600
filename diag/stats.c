// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The counters, and their rows in the tables. Each CPU has its own copy of the
 * module-wide ones, so that no message touches a counter that all ports share.
 */
#include <linux/log2.h>
#include <linux/percpu.h>

#include "diag/stats.h"

#define CM_NAME(name) #name,

const char *const cm_state_names[CM_STATE_COUNT] = { "-", CM_STATES(CM_NAME) };
const char *const cm_lap_state_names[CM_LAP_STATE_COUNT] = { "-", CM_LAP_STATES(CM_NAME) };
const char *const cm_msg_names[CM_MSG_COUNT] = { "-", CM_MSGS(CM_NAME) };
const char *const cm_drop_names[CM_DROP_COUNT] = { "-", CM_DROPS(CM_LABEL) };
const char *const cm_cause_names[CM_CAUSE_COUNT] = { "", CM_CAUSES(CM_LABEL) };
static const char *const cm_gauge_names[CM_GAUGE_COUNT] = { CM_GAUGES(CM_LABEL) };

/* The reasons that are not named here share the first row. */
static const char *const cm_reject_names[] = {
	[0] = "unrecognized reason",
	[IB_CM_REJ_NO_QP] = "no QP",
	[IB_CM_REJ_NO_EEC] = "no EEC",
	[IB_CM_REJ_NO_RESOURCES] = "no resources",
	[IB_CM_REJ_TIMEOUT] = "timeout",
	[IB_CM_REJ_UNSUPPORTED] = "unsupported",
	[IB_CM_REJ_INVALID_COMM_ID] = "invalid comm ID",
	[IB_CM_REJ_INVALID_COMM_INSTANCE] = "invalid comm instance",
	[IB_CM_REJ_INVALID_SERVICE_ID] = "invalid service ID",
	[IB_CM_REJ_INVALID_TRANSPORT_TYPE] = "invalid transport type",
	[IB_CM_REJ_STALE_CONN] = "stale conn",
	[IB_CM_REJ_RDC_NOT_EXIST] = "RDC not exist",
	[IB_CM_REJ_INVALID_GID] = "invalid GID",
	[IB_CM_REJ_INVALID_LID] = "invalid LID",
	[IB_CM_REJ_INVALID_SL] = "invalid SL",
	[IB_CM_REJ_INVALID_TRAFFIC_CLASS] = "invalid traffic class",
	[IB_CM_REJ_INVALID_HOP_LIMIT] = "invalid hop limit",
	[IB_CM_REJ_INVALID_PACKET_RATE] = "invalid packet rate",
	[IB_CM_REJ_INVALID_ALT_GID] = "invalid alt GID",
	[IB_CM_REJ_INVALID_ALT_LID] = "invalid alt LID",
	[IB_CM_REJ_INVALID_ALT_SL] = "invalid alt SL",
	[IB_CM_REJ_INVALID_ALT_TRAFFIC_CLASS] = "invalid alt traffic class",
	[IB_CM_REJ_INVALID_ALT_HOP_LIMIT] = "invalid alt hop limit",
	[IB_CM_REJ_INVALID_ALT_PACKET_RATE] = "invalid alt packet rate",
	[IB_CM_REJ_PORT_CM_REDIRECT] = "port CM redirect",
	[IB_CM_REJ_PORT_REDIRECT] = "port redirect",
	[IB_CM_REJ_INVALID_MTU] = "invalid MTU",
	[IB_CM_REJ_INSUFFICIENT_RESP_RESOURCES] = "insufficient resp resources",
	[IB_CM_REJ_CONSUMER_DEFINED] = "consumer defined",
	[IB_CM_REJ_INVALID_RNR_RETRY] = "invalid RNR retry",
	[IB_CM_REJ_DUPLICATE_LOCAL_COMM_ID] = "duplicate local comm ID",
	[IB_CM_REJ_INVALID_CLASS_VERSION] = "invalid class version",
	[IB_CM_REJ_INVALID_FLOW_LABEL] = "invalid flow label",
	[IB_CM_REJ_INVALID_ALT_FLOW_LABEL] = "invalid alt flow label",
	[IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED] = "vendor option is not supported",
};

#define CM_REJECT_ROWS		ARRAY_SIZE(cm_reject_names)

struct cm_stats {
	unsigned long drops[CM_DROP_COUNT];
	unsigned long rejs[2][CM_REJECT_ROWS];
	unsigned long latency[CM_LATENCY_ROWS];
};

static DEFINE_PER_CPU(struct cm_stats, cm_stats);
DEFINE_PER_CPU(long, cm_gauges[CM_GAUGE_COUNT]);
struct percpu_counter cm_limited_gauges[CM_GAUGE_COUNT];

static unsigned int cm_reject_row(unsigned int reason)
{
	return reason < CM_REJECT_ROWS && cm_reject_names[reason] ? reason : 0;
}

const char *cm_reject_name(int reason)
{
	return cm_reject_names[cm_reject_row(reason)];
}

void cm_stats_drop(enum cm_drop reason)
{
	this_cpu_inc(cm_stats.drops[reason]);
}

void cm_stats_rej(const union cm_msg *rej, bool sent)
{
	this_cpu_inc(cm_stats.rejs[sent][cm_reject_row(cm_msg_code(rej))]);
}

void cm_stats_connect(struct cm_connect_stats *stats, u64 latency_us)
{
	unsigned int row = min(fls64(latency_us >> CM_LATENCY_SHIFT), CM_LATENCY_ROWS - 1);

	this_cpu_inc(cm_stats.latency[row]);
	atomic64_inc(&stats->latency[row]);
	atomic64_add(latency_us, &stats->latency_sum_us);
}

static unsigned long cm_stats_sum(unsigned long __percpu *counter)
{
	unsigned long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(counter, cpu));
	return sum;
}

/* An object that is made on one CPU and freed on another can make the sum dip below zero. */
static long cm_gauge_sum(enum cm_gauge gauge)
{
	if (BIT(gauge) & CM_LIMITED_GAUGES)
		return percpu_counter_sum_positive(&cm_limited_gauges[gauge]);
	return max_t(long, cm_stats_sum((unsigned long __percpu *)&cm_gauges[gauge]), 0);
}

void cm_stat_set(struct cm_stat *stat, const char *group, const char *name, u64 count)
{
	strscpy(stat->group, group, sizeof(stat->group));
	strscpy(stat->name, name, sizeof(stat->name));
	stat->count = count;
}

static void cm_stat_set_latency(struct cm_stat *stat, unsigned int row, u64 count)
{
	cm_stat_set(stat, "connect_us", "more", count);
	if (row < CM_LATENCY_ROWS - 1)
		snprintf(stat->name, sizeof(stat->name), "<%lu", BIT(row + CM_LATENCY_SHIFT));
}

/* A reason that has no name has no row. */
static bool cm_stats_read_rejs(unsigned int *index, bool sent, struct cm_stat *stat)
{
	unsigned int row;

	for (row = 0; row < CM_REJECT_ROWS; row++) {
		if (!cm_reject_names[row] || !cm_rows_include(index, 1))
			continue;
		cm_stat_set(stat, sent ? "rej_sent" : "rej_received", cm_reject_names[row],
			    cm_stats_sum(&cm_stats.rejs[sent][row]));
		strreplace(stat->name, ' ', '_');
		return true;
	}
	return false;
}

/* One row of the module-wide counts. Returns false after the last. */
bool cm_stats_read(unsigned int index, struct cm_stat *stat)
{
	if (cm_rows_include(&index, CM_GAUGE_COUNT))
		cm_stat_set(stat, "live", cm_gauge_names[index], cm_gauge_sum(index));
	else if (cm_rows_include(&index, CM_DROP_COUNT - 1))
		cm_stat_set(stat, "drop", cm_drop_names[index + 1],
			    cm_stats_sum(&cm_stats.drops[index + 1]));
	else if (cm_stats_read_rejs(&index, true, stat) || cm_stats_read_rejs(&index, false, stat))
		return true;
	else if (cm_rows_include(&index, CM_LATENCY_ROWS))
		cm_stat_set_latency(stat, index, cm_stats_sum(&cm_stats.latency[index]));
	else
		return false;
	return true;
}

static u64 cm_total(const atomic64_t *counters, unsigned int count)
{
	u64 total = 0;

	while (count--)
		total += atomic64_read(&counters[count]);
	return total;
}

/* The ends are read first, so a connection that comes and goes meanwhile does not count as -1. */
static u64 cm_connects_live(const struct cm_connect_stats *stats)
{
	u64 ended = cm_total(stats->disconnected, CM_CAUSE_COUNT);

	return max_t(s64, cm_total(stats->latency, CM_LATENCY_ROWS) - ended, 0);
}

/* The same for one port and role. After the last, @index counts from there. */
bool cm_connect_stats_read(const struct cm_connect_stats *stats, unsigned int *index,
			   struct cm_stat *stat)
{
	if (cm_rows_include(index, 1))
		cm_stat_set(stat, "live", "established", cm_connects_live(stats));
	else if (cm_rows_include(index, 1))
		cm_stat_set(stat, "connects", "attempted", atomic64_read(&stats->attempted));
	else if (cm_rows_include(index, 1))
		cm_stat_set(stat, "connects", "established",
			    cm_total(stats->latency, CM_LATENCY_ROWS));
	else if (cm_rows_include(index, 1))
		cm_stat_set(stat, "connects", "total_us", atomic64_read(&stats->latency_sum_us));
	else if (cm_rows_include(index, CM_LATENCY_ROWS))
		cm_stat_set_latency(stat, *index, atomic64_read(&stats->latency[*index]));
	else if (cm_rows_include(index, CM_CAUSE_COUNT - 1))
		cm_stat_set(stat, "failed", cm_cause_names[*index + 1],
			    atomic64_read(&stats->failed[*index + 1]));
	else if (cm_rows_include(index, CM_CAUSE_COUNT - 1))
		cm_stat_set(stat, "disconnected", cm_cause_names[*index + 1],
			    atomic64_read(&stats->disconnected[*index + 1]));
	else
		return false;
	return true;
}

void cm_stats_exit(void)
{
	int gauge;

	for (gauge = 0; gauge < CM_GAUGE_COUNT; gauge++)
		percpu_counter_destroy(&cm_limited_gauges[gauge]);
}

int cm_stats_init(void)
{
	int gauge, err = 0;

	for (gauge = 0; gauge < CM_GAUGE_COUNT && !err; gauge++)
		if (BIT(gauge) & CM_LIMITED_GAUGES)
			err = percpu_counter_init(&cm_limited_gauges[gauge], 0, GFP_KERNEL);
	if (err)
		cm_stats_exit();
	return err;
}
