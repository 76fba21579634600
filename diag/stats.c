// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module-wide counters. Each CPU has its own, so that no message touches a shared one. */
#include <linux/log2.h>
#include <linux/percpu.h>

#include "diag/stats.h"

#define CM_NAME(name) #name,

const char *const cm_state_names[CM_STATE_COUNT] = { "-", CM_STATES(CM_NAME) };
const char *const cm_lap_state_names[CM_LAP_STATE_COUNT] = { "-", CM_LAP_STATES(CM_NAME) };
const char *const cm_msg_names[CM_MSG_COUNT] = { "-", CM_MSGS(CM_NAME) };
const char *const cm_drop_names[CM_DROP_COUNT] = { "-", CM_DROPS(CM_LABEL) };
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
/* Connects by time taken: under 64 us, under twice that, and so on to a minute; the rest. */
#define CM_LATENCY_SHIFT	6
#define CM_LATENCY_ROWS		22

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

void cm_stats_connect(u64 latency_us)
{
	this_cpu_inc(cm_stats.latency[min(fls64(latency_us >> CM_LATENCY_SHIFT),
					  CM_LATENCY_ROWS - 1)]);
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

static void cm_stats_show_rejs(struct seq_file *seq, const char *group, bool sent)
{
	char name[32];
	int row;

	for (row = 0; row < CM_REJECT_ROWS; row++) {
		if (!cm_reject_names[row])
			continue;
		strscpy(name, cm_reject_names[row], sizeof(name));
		strreplace(name, ' ', '_');
		seq_printf(seq, "%s %s %lu\n", group, name,
			   cm_stats_sum(&cm_stats.rejs[sent][row]));
	}
}

void cm_stats_show(struct seq_file *seq)
{
	int row;

	seq_puts(seq, "group name count\n");
	for (row = 0; row < CM_GAUGE_COUNT; row++)
		seq_printf(seq, "live %s %ld\n", cm_gauge_names[row], cm_gauge_sum(row));
	for (row = CM_DROP_NONE + 1; row < CM_DROP_COUNT; row++)
		seq_printf(seq, "drop %s %lu\n", cm_drop_names[row],
			   cm_stats_sum(&cm_stats.drops[row]));
	cm_stats_show_rejs(seq, "rej_sent", true);
	cm_stats_show_rejs(seq, "rej_received", false);
	for (row = 0; row < CM_LATENCY_ROWS - 1; row++)
		seq_printf(seq, "connect_us <%lu %lu\n", BIT(row + CM_LATENCY_SHIFT),
			   cm_stats_sum(&cm_stats.latency[row]));
	seq_printf(seq, "connect_us more %lu\n", cm_stats_sum(&cm_stats.latency[row]));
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
