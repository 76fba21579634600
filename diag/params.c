// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The module's parameters; Documentation/parameters.md explains them. Those of keepalive are
 * written through rx/keepalive.c, which must wake the ports when they change.
 */
#include <linux/cache.h>
#include <linux/moduleparam.h>

#include "cm_compat.h"
#include "diag/params.h"

struct cm_params cm_params __read_mostly = {
	.fast_retry = true,
	.check_sender = true,
	.concurrent_handlers = true,
	.port_window = CM_MAD_HAS_WINDOW,
	.quiet_probe_ms = UINT_MAX,
	.port_turn_us = 140,
	.max_window = 128,
	.burst_requests = 128,
	.max_timeout_ms = 120000,
	.max_events = 65536,
	.max_unanswered = 65536,
	.max_unanswered_per_source = 20480,
	.max_parked = 4096,
	.max_replies_per_sec = 10000,
	.max_lingering = 131072,
	.max_peers = 131072,
	.max_remembered = 65536,
	.keepalive_probes = 5,
};

#define CM_PARAM(name, type, description)				\
	module_param_named(name, cm_params.name, type, 0644);		\
	MODULE_PARM_DESC(name, description)

CM_PARAM(fast_retry, bool, "Repeat a message early if it seems to be lost (default: Y)");
CM_PARAM(check_sender, bool, "Ask the peer before believing another address (default: Y)");
CM_PARAM(concurrent_handlers, bool, "Run other IDs' handlers while one sleeps (default: Y)");
CM_PARAM(mra_extends_all, bool, "An MRA lengthens every later wait, not just one (default: N)");
CM_PARAM(port_window, bool, "Hold back a burst to a slow link or peer (default: Y from Linux 6.17)");
CM_PARAM(quiet_probe_ms, uint, "Silence before a quiet port probes (default: 4294967295, never)");
CM_PARAM(port_turn_us, uint, "Gap between the first REQs of different ports (default: 140)");
CM_PARAM(max_window, uint, "REQs sent to one peer at once and in 4 ms, 0 for any (default: 128)");
CM_PARAM(burst_requests, uint, "Requests in a jiffy before a port queues messages (default: 128)");
CM_PARAM(max_timeout_ms, uint, "Longest single wait that a peer may ask for (default: 120000)");
CM_PARAM(max_events, uint, "Queued events at which new requests are shed (default: 65536)");
CM_PARAM(max_unanswered, uint, "Received requests not yet established or ended (default: 65536)");
CM_PARAM(max_unanswered_per_source, uint, "The same, from one address (default: 20480)");
CM_PARAM(max_parked, uint, "Messages waiting for a neighbour's MAC (default: 4096)");
CM_PARAM(max_replies_per_sec, uint, "Replies for no connection, per port (default: 10000)");
CM_PARAM(max_lingering, uint, "Destroyed connections repeating their DREQ (default: 131072)");
CM_PARAM(max_peers, uint, "Destinations known, per device (default: 131072)");
CM_PARAM(max_remembered, uint, "Finished exchanges remembered, per device (default: 65536)");
