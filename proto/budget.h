/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Round trips, and how many early copies a port may send. Pure. Times are in microseconds. */
#ifndef CM_BUDGET_H
#define CM_BUDGET_H

#include "proto/schedule.h"

#define CM_RTO_MIN	4000
#define CM_RTO_UNKNOWN	200000
#define CM_PROBES_SAVED	4
/* So many pending messages are a crowd, to which one more adds little. */
#define CM_CROWD	64
/* For this long after an answer, a port's round trip tells of its present load. */
#define CM_RTT_FRESH	1000000

/* A smoothed round trip and its mean deviation. @mean is 0 before the first sample. */
struct cm_rtt {
	u32 mean;
	u32 deviation;
};

struct cm_budget {
	u64 probes_full_at;	/* when time alone will have refilled the probes */
	u64 loss_at;		/* when a copy last proved to have been needed */
	u64 answered_at;	/* when the last of @answers came */
	u32 pending;		/* messages that await an answer */
	u32 repairs;		/* in eighths */
	u8 losses;		/* needed copies in a row, each soon after the last */
	u8 answers;		/* in a row, each soon after the last */
};

void cm_rtt_sample(struct cm_rtt *rtt, u64 sample);
void cm_rtt_shrink(struct cm_rtt *rtt, u64 sample);
u64 cm_rtt_timeout(const struct cm_rtt *rtt);
u64 cm_rtt_overtaken_timeout(const struct cm_rtt *rtt);

void cm_budget_note_message(struct cm_budget *budget, u64 now);
void cm_budget_note_end(struct cm_budget *budget);
void cm_budget_note_answer(struct cm_budget *budget, u64 now);
void cm_budget_suspect_loss(struct cm_budget *budget, u64 now);
void cm_budget_note_loss(struct cm_budget *budget, u64 now);

bool cm_budget_is_lossy(const struct cm_budget *budget, u64 now);
bool cm_budget_is_quiet(const struct cm_budget *budget, u64 sent, u64 now);
u64 cm_budget_backoff(const struct cm_budget *budget, u64 rto, unsigned int copies, u64 now);
bool cm_budget_take_repair(struct cm_budget *budget, u64 now);
u64 cm_budget_probe_at(const struct cm_budget *budget, unsigned int reserve, u64 now);
void cm_budget_take_probe(struct cm_budget *budget, u64 now);

#endif /* CM_BUDGET_H */
