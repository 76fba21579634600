// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The counters in sysfs. Those of duplicates are checked wherever a scenario sends one. */
#include <linux/string_helpers.h>

#include "scenario.h"

#define counter(s, name) admin_counter((s)->test, (s)->device, 1, name)

SCENARIO(every_message_is_counted_on_its_port, IDLE, IB | ROCE)
{
	enum message type;
	char name[32];

	s = on_new_device(s, NULL);
	s->service = 1;
	for (type = REQ; type <= APR; type++) {
		snprintf(name, sizeof(name), "cm_rx_msgs/%s", wire_message_name(type));
		string_lower(name, name);
		check(s, counter(s, name), 0);
		peer_sends(s, type);
		peer_repeats(s);
		check(s, counter(s, name), 2);
		check(s, admin_counter(s->test, s->device, 2, name), 0);
	}
	stop_watching(s);
}

SCENARIO(transmit_counters, IDLE, IB)
{
	s = on_new_device(s, NULL);
	reach(s, REQ_SENT);
	peer_gets_again(s, 1, ACTIVE_INTERVAL);
	check(s, counter(s, "cm_tx_msgs/req"), differs(s) ? 2 : 0);
	check(s, counter(s, "cm_tx_retries/req"), differs(s) ? 1 : 0);

	proceed(s, ACTIVE);
	peer_duplicates(s, REP);
	peer_gets(s, RTU, { DATA, RTU_DATA });
	settle();
	check(s, counter(s, "cm_tx_msgs/req"), 2);
	check(s, counter(s, "cm_tx_retries/req"), 1);
	check(s, counter(s, "cm_tx_msgs/rtu"), differs(s) ? 2 : 3);
	check(s, counter(s, "cm_tx_retries/rtu"), 1);
}
