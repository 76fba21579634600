// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The searches and their bounds. Documentation/verification.md has the same table in words. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "cells.h"
#include "page.h"
#include "schedule.h"
#include "search.h"

#define CALL(name)	BIT(CM_CALL_##name)
#define BASIC		(CALL(REQ) | CALL(REP) | CALL(RTU) | CALL(DREP) | CALL(DESTROY))
#define USUAL		(BASIC | CALL(REJ) | CALL(DREQ))
#define SIDR		(CALL(SIDR_REQ) | CALL(SIDR_REP))
#define EVERY_CALL	(BIT(CM_RX_REQ) - 1)

static const struct bounds searches[] = {
	{ "losses", { .requests = 1, .faults = 4 }, USUAL },
	{ "calls", { .requests = 1, .faults = 2 }, EVERY_CALL, .probes = true },
	{ "listener", { .requests = 1, .faults = 2, .toggles = 2 }, USUAL | SIDR },
	{ "outage", { .requests = 1, .faults = 1, .outages = 1 }, EVERY_CALL },
	{ "lap", { .laps = 1, .faults = 1, .outages = 1 }, EVERY_CALL, .established = true },
	{ "two-laps", { .laps = 2, .faults = 1 }, EVERY_CALL, .established = true },
	{ "crossed", { .requests = 2 }, BASIC, .both_ask = true },
	{ "stale", { .requests = 1, .faults = 2 }, BASIC, .established = true },
	{ "second", { .requests = 1, .faults = 1 }, USUAL, .established = true },
	{ "reuse", { .requests = 1, .reuses = 1, .faults = 1 }, USUAL | SIDR },
	{ "watch-a", { .requests = 1, .faults = 1, .outages = 1 }, USUAL | CALL(COMM_EST),
	  .keepalive = 1 },
	{ "watch-b", { .requests = 1, .faults = 1, .outages = 1 }, USUAL | CALL(COMM_EST),
	  .keepalive = ENDS_PER_HOST + 1 },
	{ "forged", { .requests = 1, .laps = 1, .faults = 1, .outages = 3, .toggles = 2 },
	  EVERY_CALL, .forged_ids = 1 },
	{ "forged-two", { .requests = 2, .reuses = 1, .faults = 2 }, EVERY_CALL, .forged_ids = 2 },
};

static bool check_all(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(searches); i++)
		if (!search(&searches[i]))
			return false;
	return cells_check();
}

static bool check(const char *what)
{
	if (!strcmp(what, "table"))
		return check_all();
	if (!strcmp(what, "schedule"))
		return schedule_check() && budget_check();
	for (size_t i = 0; i < ARRAY_SIZE(searches); i++)
		if (!strcmp(what, searches[i].name))
			return search(&searches[i]);
	errx(2, "there is no search called '%s'", what);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: %s page|table|schedule|SEARCH", argv[0]);
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (strcmp(argv[1], "page"))
		return !check(argv[1]);
	page_print();
	return 0;
}
