// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Drives proto/budget.c with a sender that takes every copy that it can get.
 * The figures here are the documented ones, and not taken from its constants.
 */
#include <stdio.h>
#include <stdlib.h>

#include "proto/budget.h"
#include "promises.h"
#include "schedule.h"

#define RUNS	2000
#define STEPS	5000

struct ledger {
	u64 messages, answers, needed, repairs, probes;
};

static void take_all(struct cm_budget *budget, struct ledger *ledger, u64 now)
{
	while (cm_budget_take_repair(budget, now))
		ledger->repairs++;
	for (; cm_budget_probe_at(budget, 0, now) <= now; ledger->probes++)
		cm_budget_take_probe(budget, now);
}

/* In a run with @needed_ppm, that share of the answers shows a copy to have been needed. */
static void run(u64 longest_step, long needed_ppm)
{
	struct cm_budget budget = {};
	struct ledger ledger = {};
	u64 now = START, lossy_time = 0, step;

	for (int i = 0; i < STEPS && !broken; i++) {
		step = random() % longest_step;
		lossy_time += cm_budget_is_lossy(&budget, now) ? step : 0;
		now += step;
		if (!budget.pending || random() % 2) {
			cm_budget_note_message(&budget, now);
			ledger.messages++;
		} else {
			cm_budget_note_end(&budget);
			cm_budget_note_answer(&budget, now);
			ledger.answers++;
			if (random() % 1000000 < needed_ppm) {
				cm_budget_note_loss(&budget, now);
				ledger.needed++;
			}
		}
		if (random() % 8)
			continue;
		take_all(&budget, &ledger, now);
		expect(ledger.repairs <= ledger.messages / 8 + 3 * ledger.needed,
		       "repairs are an eighth of the messages, and three for each needed copy");
		if (ledger.needed < 2)
			expect(ledger.probes <= 5 + (now - START) / (4 * SECOND) +
						ledger.answers / 16 + 2 * ledger.needed,
			       "probes are four, one in 4 s, and a sixteenth of the answers");
	}
	expect(needed_ppm || !lossy_time, "only needed copies make a port lossy");
	expect(ledger.repairs && ledger.probes >= 4, "the budget pays for something");
	expect(!cm_budget_is_lossy(&budget, now + 5 * SECOND), "a port is lossy for 5 s at most");
}

static void check_savings(void)
{
	struct cm_budget budget = {};
	struct ledger ledger = {};

	for (int i = 0; i < 100000; i++) {
		cm_budget_note_message(&budget, START);
		cm_budget_note_end(&budget);
		cm_budget_note_answer(&budget, START);
	}
	take_all(&budget, &ledger, 2 * START);
	expect(ledger.repairs == 1 && ledger.probes == 4, "past traffic saves 1 repair and 4 probes");
	expect(cm_budget_is_quiet(&budget, START + SECOND, START + SECOND),
	       "past traffic does not keep a port from being quiet");
}

static void check_loss_memory(void)
{
	u64 end = START + 5 * SECOND;
	struct cm_budget budget = {};

	expect(cm_budget_is_quiet(&budget, START, START), "a new port is quiet");
	cm_budget_note_loss(&budget, START);
	expect(!cm_budget_is_quiet(&budget, end - 1, end - 1) && cm_budget_is_quiet(&budget, end, end),
	       "a loss lets a port probe for 5 s");

	budget = (struct cm_budget) {};
	cm_budget_suspect_loss(&budget, START);
	cm_budget_note_answer(&budget, START);
	expect(!cm_budget_is_quiet(&budget, START + SECOND - 1, end) &&
	       cm_budget_is_quiet(&budget, START + SECOND, end),
	       "a likely loss lets a port probe for what it sends within 1 s");

	for (u64 pause = SECOND - 1; pause <= SECOND; pause++) {
		budget = (struct cm_budget) {};
		cm_budget_note_loss(&budget, START);
		cm_budget_note_loss(&budget, START);
		cm_budget_note_message(&budget, START + pause);
		expect(cm_budget_is_lossy(&budget, START + pause) == (pause < SECOND),
		       "a port is no longer lossy after a pause of 1 s");
		expect(cm_budget_is_quiet(&budget, START + pause, START + pause) == (pause >= SECOND),
		       "a pause of 1 s makes a port quiet, whatever it had lost");
	}
}

static void check_round_trip(void)
{
	struct cm_rtt rtt = {};

	expect(cm_rtt_timeout(&rtt) == 200 * MS, "with no sample the first time-out is 200 ms");
	/* From each steady round trip to each other. */
	for (u64 before = 0; before < 60 * SECOND; before = 3 * before + 1) {
		for (u64 after = 0; after < 60 * SECOND; after = 3 * after + 1) {
			rtt = (struct cm_rtt) {};
			for (int i = 0; i < 400; i++) {
				cm_rtt_sample(&rtt, i < 100 ? before : after);
				expect(cm_rtt_timeout(&rtt) >= 4 * MS,
				       "the first time-out is at least 4 ms");
			}
			expect(cm_rtt_timeout(&rtt) >= after &&
			       cm_rtt_timeout(&rtt) <= 2 * after + 4 * MS,
			       "the first time-out settles near a steady round trip");
		}
	}
}

bool budget_check(void)
{
	static const long needed_ppm[] = { 0, 0, 300, 30000, 1000000 };

	broken = NULL;
	check_round_trip();
	check_savings();
	check_loss_memory();
	for (int i = 0; i < RUNS; i++)
		run(10ULL << i % 21, needed_ppm[i % ARRAY_SIZE(needed_ppm)]);
	if (broken)
		printf("FAILED in the budget: %s\n", broken);
	else
		printf("%-10s %8d runs\n", "budget", RUNS);
	return !broken;
}
