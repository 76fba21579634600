/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Every reason to drop a message. The counters, tracepoint and history all use it. */
#ifndef CM_DROPS_H
#define CM_DROPS_H

#define CM_DROPS(X)								\
	/* The message itself */						\
	X(TRUNCATED,		"truncated")					\
	X(UNKNOWN_ATTRIBUTE,	"unknown_attribute")				\
	X(MALFORMED,		"malformed")					\
	/* What it names */							\
	X(NO_CONNECTION,	"no_connection")				\
	X(WRONG_SENDER,		"wrong_sender")					\
	X(WRONG_QPN,		"wrong_qpn")					\
	X(WRONG_TID,		"wrong_tid")					\
	X(WRONG_STATE,		"wrong_state")					\
	X(DUPLICATE,		"duplicate")					\
	X(COMM_ID_IN_USE,	"comm_id_in_use")				\
	X(WITHDRAWN,		"withdrawn")					\
	X(GAVE_WAY,		"gave_way")					\
	X(PEER_SILENT,		"peer_silent")					\
	/* The consumer */							\
	X(BACKLOG_FULL,		"backlog_full")					\
	X(CONSUMER_BUSY,	"consumer_busy")				\
	X(LISTENER_GONE,	"listener_gone")				\
	/* Limits */								\
	X(EVENT_LIMIT,		"event_limit")					\
	X(SOURCE_LIMIT,		"source_limit")					\
	X(UNANSWERED_LIMIT,	"unanswered_limit")				\
	X(PEER_LIMIT,		"peer_limit")					\
	X(PARKED_LIMIT,		"parked_limit")					\
	X(REPLY_LIMIT,		"reply_limit")					\
	X(LAP_LIMIT,		"lap_limit")					\
	X(LINGERING_LIMIT,	"lingering_limit")				\
	X(REMEMBERED_LIMIT,	"remembered_limit")				\
	/* This host */								\
	X(NO_MEMORY,		"no_memory")					\
	X(NO_RETURN_ADDRESS,	"no_return_address")				\
	X(NO_NEIGHBOUR,		"no_neighbour")					\
	X(SOURCE_GID_GONE,	"source_gid_gone")				\
	X(SEND_FAILED,		"send_failed")					\
	X(SEND_STALLED,		"send_stalled")					\
	X(DEVICE_GONE,		"device_gone")

#define CM_DROP_ENUM(id, ...) CM_DROP_##id,
enum cm_drop { CM_DROP_NONE, CM_DROPS(CM_DROP_ENUM) CM_DROP_COUNT };

#endif /* CM_DROPS_H */
