/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The observer of very many connections, which only counts the consumer's events. */
#ifndef IBCM_TEST_CROWD_H
#define IBCM_TEST_CROWD_H

#include "consumer/consumer.h"
#include "fabric/wire.h"

struct member {
	struct consumer consumer;
	struct crowd *crowd;
	ktime_t start;
	unsigned int errors;
};

enum policy { ACCEPT_ALL, HOLD_STRANGERS, REJECT_ALL };

/* Either makes connections, or listens and holds those it is offered. */
struct crowd {
	struct fabric *fabric;
	struct ib_device *device;
	/* The listener, if any. A stranger is a host of the raw endpoint. */
	struct member door;
	enum policy policy;
	/* The handler sends no REP, RTU or DREP: the load does. */
	bool mute;
	/* Optional. Called from the handler, once the counts are up to date. */
	void (*changed)(void);

	atomic_t size;
	atomic_t established, errors, rejected, disconnected;
	/* The longest time from a REQ to its REP. */
	s64 slowest_ms;

	unsigned int capacity;
	struct member members[];
};

/* NULL if there is no memory. */
struct crowd *crowd_create(struct fabric *fabric, struct ib_device *device, unsigned int capacity);
/* Destroys the IDs that are left. */
void crowd_free(struct crowd *crowd);

int crowd_listen(struct crowd *crowd, __be64 service_id, enum policy policy);
/* Sends @count REQs at once, with rdma_cm's time-outs. */
int crowd_connect(struct crowd *crowd, unsigned int host, __be64 service_id, unsigned int count);
void member_destroy(struct member *member);

#endif /* IBCM_TEST_CROWD_H */
