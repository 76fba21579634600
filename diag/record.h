/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A connection as it was at one moment, copied out so that it can be shown later. */
#ifndef CM_RECORD_H
#define CM_RECORD_H

#include "diag/causes.h"
#include "diag/history.h"
#include "diag/owner.h"

#define CM_FAILURES		256
/* For a 64-bit field that has no value. */
#define CM_UNKNOWN		U64_MAX

enum cm_happening { CM_CONNECTED, CM_FAILED, CM_DISCONNECTED };

/* Failures that agree in all of this are repeats. It is compared as bytes. */
struct cm_record_key {
	struct cm_endpoint local;
	struct cm_endpoint remote;
	__be64 service_id;
	u32 device_serial;
	enum cm_state state;
	struct cm_outcome outcome;
	enum cm_protocol protocol;
	u32 status;			/* of that protocol's refusal */
	bool passive;
	bool link_up;
};

/* It starts as all zeros, padding included. */
struct cm_record {
	struct cm_record_key key;
	char device[IB_DEVICE_NAME_MAX];
	char handler[CM_HANDLER_NAME_SIZE];
	struct cm_owner_text owner;
	u32 local_id;
	u32 remote_id;
	u32 local_qpn;
	u32 remote_qpn;
	u16 source_port;
	u16 mtu;
	u64 answered_ms;
	struct cm_history history;
	u64 time;			/* on the history's clock; 0 leaves the history out */

	/* The rest is for failures and events. */
	enum cm_happening happening;
	u64 duration_us;
	u64 seq;
	u64 count;
	ktime_t date;
	ktime_t first_date;
};

/* The order in which the failures were when a reader began. */
struct cm_failure_cursor {
	u8 slots[CM_FAILURES];
	unsigned int count;
	unsigned int next;
};

/* failures.c */
void cm_failure_init(void);
bool cm_failure_record(struct cm_record *failure);
void cm_failure_begin(struct cm_failure_cursor *cursor);
bool cm_failure_next(struct cm_failure_cursor *cursor, struct cm_record *failure);

/* monitor.c */
struct cm_monitor_ops {
	/* Any context. Whether anyone listens. */
	bool (*wanted)(void);
	/* Process context. Without a record, it says that events were lost. */
	void (*publish)(const struct cm_record *record);
};

extern const struct cm_monitor_ops *cm_monitor;

int cm_monitor_init(const struct cm_monitor_ops *ops);
void cm_monitor_exit(void);
void cm_monitor_report(const struct cm_record *record);

static inline bool cm_monitor_wanted(void)
{
	return cm_monitor->wanted();
}

#endif /* CM_RECORD_H */
