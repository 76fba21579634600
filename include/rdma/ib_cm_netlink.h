/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The module's generic netlink family, for programs in user space.
 *
 * Each table is dumped (NLM_F_DUMP) by a command that takes no attributes. The reply
 * has one message for each row, and one attribute for each column that has a value.
 * Numbers given here never change, and new ones are added at the end.
 * Documentation/monitoring.md describes the interface, and troubleshooting.md the columns.
 */
#ifndef IB_CM_NETLINK_H
#define IB_CM_NETLINK_H

#define IBCM_GENL_NAME		"ib_cm"
#define IBCM_GENL_VERSION	1
/* The multicast group of IBCM_CMD_EVENT. A receive fails with ENOBUFS after events were lost. */
#define IBCM_GENL_EVENTS	"events"

enum ibcm_command {
	IBCM_CMD_UNSPEC,
	/* Anyone may dump these. */
	IBCM_CMD_GET_COLUMNS,
	IBCM_CMD_GET_STATS,
	IBCM_CMD_GET_COUNTERS,
	/* These need CAP_NET_ADMIN in the initial user namespace. */
	IBCM_CMD_GET_CONNECTIONS,
	IBCM_CMD_GET_LISTENERS,
	IBCM_CMD_GET_PEERS,
	IBCM_CMD_GET_FAILURES,
	IBCM_CMD_EVENT,
};

enum ibcm_format {
	IBCM_FORMAT_UNSPEC,
	IBCM_FORMAT_NUMBER,	/* u64 */
	IBCM_FORMAT_TEXT,	/* bytes in no particular encoding, and a NUL */
	IBCM_FORMAT_ADDRESS,	/* a nest of one enum ibcm_address_attribute */
	IBCM_FORMAT_SERVICE,	/* u64: a service ID in the host's byte order */
	IBCM_FORMAT_DATE,	/* u64: nanoseconds since 1970 */
	IBCM_FORMAT_HISTORY,	/* a nest of IBCM_A_NOTE */
};

/* Each is named after its column. It is a number unless its comment says otherwise. */
enum ibcm_attribute {
	IBCM_A_UNSPEC,
	IBCM_A_PAD,

	IBCM_A_TABLE,		/* text */
	IBCM_A_COMMAND,		/* enum ibcm_command */
	IBCM_A_NAME,		/* text */
	IBCM_A_ATTRIBUTE,	/* enum ibcm_attribute */
	IBCM_A_FORMAT,		/* enum ibcm_format */

	IBCM_A_GROUP,		/* text */
	IBCM_A_COUNT,

	IBCM_A_DEVICE,		/* text */
	IBCM_A_PORT,
	IBCM_A_ROLE,		/* text */
	IBCM_A_LOCAL,		/* address */
	IBCM_A_REMOTE,		/* address */
	IBCM_A_SERVICE,		/* service */
	IBCM_A_LOCAL_ID,
	IBCM_A_REMOTE_ID,
	IBCM_A_LOCAL_QPN,
	IBCM_A_REMOTE_QPN,
	IBCM_A_STATE,		/* text */
	IBCM_A_LAP_STATE,	/* text */
	IBCM_A_AGE_MS,
	IBCM_A_RETRIES,
	IBCM_A_HANDLER,		/* text */
	IBCM_A_OWNER,		/* text, which the process chose */
	IBCM_A_PID,
	IBCM_A_CGROUP,		/* text */
	IBCM_A_SOURCE_PORT,
	IBCM_A_MTU,
	IBCM_A_LINK,		/* text */
	IBCM_A_ANSWERED_MS,
	IBCM_A_HISTORY,		/* history */
	IBCM_A_NOTE,		/* a nest of enum ibcm_note_attribute */

	IBCM_A_USERS,
	IBCM_A_BACKLOG,
	IBCM_A_UNANSWERED,
	IBCM_A_REQUESTS,
	IBCM_A_DROPS,
	IBCM_A_DROPPED_MS,

	IBCM_A_RTT_US,
	IBCM_A_RTO_US,
	IBCM_A_WINDOW,
	IBCM_A_REPEATS,
	IBCM_A_TIMEOUTS,
	IBCM_A_CONNECT_US,
	IBCM_A_ENDED_MS,
	IBCM_A_LASTED_MS,
	IBCM_A_ENDED_SERVICE,	/* service */

	IBCM_A_TIME,		/* date */
	IBCM_A_FIRST_TIME,	/* date */
	IBCM_A_SEQ,
	IBCM_A_KIND,		/* text */
	IBCM_A_CODE,
	IBCM_A_CAUSE,		/* text, for people */
	IBCM_A_CAUSE_CODE,	/* text, for programs */
	IBCM_A_PROTOCOL,	/* text */
	IBCM_A_STATUS,
	IBCM_A_EVENT,		/* text */
	IBCM_A_DURATION_US,
	IBCM_A_HEARD_MS,
};

enum ibcm_address_attribute {
	IBCM_ADDRESS_UNSPEC,
	IBCM_ADDRESS_IPV4,	/* 4 bytes */
	IBCM_ADDRESS_IPV6,	/* 16 bytes */
	IBCM_ADDRESS_GID,	/* 16 bytes */
	IBCM_ADDRESS_LID,	/* u32 */
};

enum ibcm_note_attribute {
	IBCM_NOTE_UNSPEC,
	IBCM_NOTE_PAD,
	IBCM_NOTE_TIME_US,	/* u64: since the first note */
	IBCM_NOTE_KIND,		/* text: tx, rx, drop or end */
	IBCM_NOTE_WHAT,		/* text */
	IBCM_NOTE_COPIES,	/* u32 */
	IBCM_NOTE_AFTER_GAP,	/* flag: notes before this one are missing */
};

#endif /* IB_CM_NETLINK_H */
