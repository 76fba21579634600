/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The values of the module parameters. */
#ifndef CM_PARAMS_H
#define CM_PARAMS_H

#include <linux/compiler.h>
#include <linux/minmax.h>
#include <linux/types.h>

struct cm_params {
	bool fast_retry;
	bool check_sender;
	bool concurrent_handlers;
	bool mra_extends_all;
	bool port_window;
	unsigned int quiet_probe_ms;
	unsigned int port_turn_us;
	unsigned int max_window;
	unsigned int burst_requests;
	unsigned int max_timeout_ms;
	unsigned int max_events;
	unsigned int max_unanswered;
	unsigned int max_unanswered_per_source;
	unsigned int max_parked;
	unsigned int max_replies_per_sec;
	unsigned int max_lingering;
	unsigned int max_peers;
	unsigned int max_remembered;
	unsigned int keepalive_ms;
	unsigned int keepalive_probes;
};

extern struct cm_params cm_params;

/* Each can be written through sysfs at any time. */
#define cm_param(name) READ_ONCE(cm_params.name)

/* A wait that the peer chose, held to the administrator's ceiling. */
static inline u32 cm_bounded_ms(u32 ms)
{
	return max(min(ms, cm_param(max_timeout_ms)), 1U);
}

#endif /* CM_PARAMS_H */
