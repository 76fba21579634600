/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SCENARIO_RUN_H
#define SCENARIO_RUN_H

#include "../../consumer/gate.h"
#include "../scenario.h"

/* What the connections of one case share. */
struct run {
	const char *where;
	bool differs;
	struct list_head connections;
	/* Packets for hosts before this one come from connections of earlier cases. */
	unsigned int first_host;

	struct list_head arrivals;
	enum message to_lose;
	ktime_t latest_step;
	unsigned int min_ms, max_ms;

	struct gate gate;
	char *text;
};

struct stage_def {
	const char *name;
	enum stage parent;
	void (*step)(struct scenario *s);
	/* The links on which each module can reach it. */
	unsigned int stock_links, our_links;
};

/* connection.c */
struct scenario *scenario_start(struct kunit *test, struct fabric *fabric,
				struct ib_device *device, unsigned int link);
void scenario_stop(struct run *run);
extern bool module_is_ours;

/* messages.c */
void usual_arguments(struct scenario *s);
void renumber(struct scenario *s, struct fabric_packet *p, enum field field);

/* stages.c */
const struct stage_def *stage_def(enum stage stage);

/* timeline.c */
void run_set_current(struct run *run);
void run_receive(void *context, const struct fabric_packet *packet);
void run_filter(void *context, const struct fabric_packet *packet, struct fabric_fate *fate);
void note_local_id(struct scenario *s);

#endif /* SCENARIO_RUN_H */
