// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Every early copy is paid for here, so whatever misleads peer/repair.c, the
 * copies stay a small part of the traffic. A repair is a copy of a message that
 * a later one has overtaken, and a probe is one sent into silence.
 *
 *			Repairs			Probes
 *	A new message	1/8
 *	An answer				1/16
 *	Time					1 in 4 s
 *	A needed copy	3			2
 *	Saved		1, and 1/8 for each	4
 *			pending message
 *
 * Only needed copies lift that bound. After two of them the port is lossy, until
 * there has been none for 5 s, or it has been idle for 1 s. Meanwhile it may save
 * 64 repairs, its probes cost only 50 ms of time, and it backs off gently.
 *
 * Hosts share no budget, so the saved probes are no small part of the traffic where each
 * has only a message or two. A port is therefore quiet, and keeps them, unless it has just had
 * 8 answers in a row, has 64 messages pending, or has just seen a loss and not been idle since.
 * An older loss does not count: in time every host has had one, and they would all probe together.
 */
#include "proto/budget.h"

#define CM_RTT_MAX		60000000

#define CM_REPAIR		8
#define CM_REPAIRS_EARNED	3
#define CM_REPAIRS_SAVED	64
#define CM_PROBE_COST		4000000ULL
#define CM_LOSSY_PROBE_COST	50000ULL
#define CM_PROBES_EARNED	2
#define CM_ANSWERS_PER_PROBE	16
#define CM_ANSWERS_TO_BE_BUSY	8
#define CM_LOSSES_TO_BELIEVE	2
#define CM_LOSS_MEMORY		5000000
/* Beyond this a regular copy will come as soon. */
#define CM_BACKOFF_MAX		10000000

static u64 cm_max(u64 a, u64 b)
{
	return a > b ? a : b;
}

static u64 cm_min(u64 a, u64 b)
{
	return a < b ? a : b;
}

/* TCP's estimator (RFC 6298, section 2), with its gains of 1/8 and 1/4. */
void cm_rtt_sample(struct cm_rtt *rtt, u64 sample)
{
	u32 value = cm_min(cm_max(sample, 1), CM_RTT_MAX);
	u32 error = value > rtt->mean ? value - rtt->mean : rtt->mean - value;

	if (!rtt->mean) {
		rtt->mean = value;
		rtt->deviation = value / 2;
		return;
	}
	rtt->deviation = (3 * rtt->deviation + error) / 4;
	rtt->mean = (7 * rtt->mean + value) / 8;
}

/*
 * For a sample that shows the estimate to be much too long. Under loss it often is,
 * since an answer that the peer has had to repeat looks like a slow one. An ordinary
 * sample would raise the deviation, and take dozens more to bring the time-out down.
 */
void cm_rtt_shrink(struct cm_rtt *rtt, u64 sample)
{
	if (sample >= rtt->mean) {
		cm_rtt_sample(rtt, sample);
		return;
	}
	rtt->mean = (rtt->mean + sample + 1) / 2;
	rtt->deviation /= 2;
}

/* Answers that come in a batch are alike and wear the deviation down, so it has a floor. */
u64 cm_rtt_timeout(const struct cm_rtt *rtt)
{
	if (!rtt->mean)
		return CM_RTO_UNKNOWN;
	return cm_max(rtt->mean + cm_max(4 * rtt->deviation, rtt->mean), CM_RTO_MIN);
}

/* For a message that a later one has overtaken, and which is therefore not just in the next batch. */
u64 cm_rtt_overtaken_timeout(const struct cm_rtt *rtt)
{
	return cm_max(rtt->mean + cm_max(4 * rtt->deviation, rtt->mean / 8), CM_RTO_MIN);
}

static bool cm_budget_remembers_loss(const struct cm_budget *budget, u64 now)
{
	return budget->losses && now < budget->loss_at + CM_LOSS_MEMORY;
}

bool cm_budget_is_lossy(const struct cm_budget *budget, u64 now)
{
	return budget->losses == CM_LOSSES_TO_BELIEVE && cm_budget_remembers_loss(budget, now);
}

/* What past traffic has earned says nothing about the next burst, so it lapses. */
static void cm_budget_trim(struct cm_budget *budget, u64 now)
{
	u32 saved = cm_budget_remembers_loss(budget, now) ? CM_REPAIRS_SAVED : 1;

	budget->repairs = cm_min(budget->repairs, saved * CM_REPAIR + budget->pending);
}

void cm_budget_note_message(struct cm_budget *budget, u64 now)
{
	/* After a pause the loss may have ended, and other hosts may be resuming with this one. */
	if (!budget->pending && now >= budget->answered_at + CM_RTT_FRESH)
		budget->losses = 0;
	cm_budget_trim(budget, now);
	budget->pending++;
	budget->repairs++;
}

void cm_budget_note_end(struct cm_budget *budget)
{
	budget->pending--;
}

static void cm_budget_refund(struct cm_budget *budget, u64 time)
{
	budget->probes_full_at -= cm_min(budget->probes_full_at, time);
}

void cm_budget_note_answer(struct cm_budget *budget, u64 now)
{
	if (now >= budget->answered_at + CM_RTT_FRESH)
		budget->answers = 0;
	budget->answers += budget->answers < CM_ANSWERS_TO_BE_BUSY;
	budget->answered_at = now;
	cm_budget_refund(budget, CM_PROBE_COST / CM_ANSWERS_PER_PROBE);
}

/* A copy seems to have been needed. That earns nothing, but the port is busy until it pauses. */
void cm_budget_suspect_loss(struct cm_budget *budget, u64 now)
{
	budget->answers = CM_ANSWERS_TO_BE_BUSY;
	budget->answered_at = now;
}

/* Whether neither traffic nor loss would justify a probe for a message that was @sent then. */
bool cm_budget_is_quiet(const struct cm_budget *budget, u64 sent, u64 now)
{
	bool busy = budget->answers == CM_ANSWERS_TO_BE_BUSY &&
		    sent < budget->answered_at + CM_RTT_FRESH;

	return !busy && budget->pending < CM_CROWD && !cm_budget_remembers_loss(budget, now);
}

/* A copy has proved to be needed. */
void cm_budget_note_loss(struct cm_budget *budget, u64 now)
{
	cm_budget_trim(budget, now);
	if (!cm_budget_remembers_loss(budget, now))
		budget->losses = 0;
	budget->losses = cm_min(budget->losses + 1, CM_LOSSES_TO_BELIEVE);
	budget->loss_at = now;
	cm_budget_suspect_loss(budget, now);
	if (budget->repairs < CM_REPAIRS_SAVED * CM_REPAIR)
		budget->repairs += CM_REPAIRS_EARNED * CM_REPAIR;
	cm_budget_refund(budget, CM_PROBES_EARNED * CM_PROBE_COST);
}

/* How long to wait after that many copies, or CM_NEVER. */
u64 cm_budget_backoff(const struct cm_budget *budget, u64 rto, unsigned int copies, u64 now)
{
	bool lossy = cm_budget_is_lossy(budget, now);

	while (copies-- && rto <= CM_BACKOFF_MAX)
		rto = lossy ? rto + rto / 4 : rto * 8;
	return rto <= CM_BACKOFF_MAX ? rto : CM_NEVER;
}

bool cm_budget_take_repair(struct cm_budget *budget, u64 now)
{
	cm_budget_trim(budget, now);
	if (budget->repairs < CM_REPAIR)
		return false;
	budget->repairs -= CM_REPAIR;
	return true;
}

static u64 cm_budget_probe_cost(const struct cm_budget *budget, u64 now)
{
	return cm_budget_is_lossy(budget, now) ? CM_LOSSY_PROBE_COST : CM_PROBE_COST;
}

/* The earliest time for a probe that leaves @reserve more in the budget. It may be past. */
u64 cm_budget_probe_at(const struct cm_budget *budget, unsigned int reserve, u64 now)
{
	u64 ahead = (CM_PROBES_SAVED - 1 - reserve) * cm_budget_probe_cost(budget, now);

	return budget->probes_full_at - cm_min(budget->probes_full_at, ahead);
}

void cm_budget_take_probe(struct cm_budget *budget, u64 now)
{
	budget->probes_full_at = cm_max(budget->probes_full_at, now) +
				 cm_budget_probe_cost(budget, now);
}
