/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The names for how an attempt or a connection ends. Scripts rely on them, so none may change. */
#ifndef CM_CAUSES_H
#define CM_CAUSES_H

#include <linux/types.h>

/* Why it ended. Each is a cause_code in records and events, and a label in the metrics. */
#define CM_CAUSES(X)								\
	/* Refusals, by either host */						\
	X(NO_LISTENER,		"no_listener")					\
	X(REFUSED,		"refused")					\
	X(REDIRECTED,		"redirected")					\
	X(NO_RESOURCES,		"no_resources")					\
	X(BAD_PATH,		"bad_path")					\
	X(STALE,		"stale")					\
	X(OTHER_REFUSAL,	"other_refusal")				\
	/* The peer */								\
	X(NO_ANSWER,		"no_answer")					\
	X(PEER_SLOW,		"peer_slow")					\
	X(PEER_GAVE_UP,		"peer_gave_up")					\
	X(PEER_CLOSED,		"peer_closed")					\
	/* This host */								\
	X(CLOSED,		"closed")					\
	X(ABANDONED,		"abandoned")					\
	X(DROPPED,		"dropped")					\
	X(SEND_ERROR,		"send_error")					\
	X(DEVICE_REMOVED,	"device_removed")				\
	/* Keepalive */								\
	X(PEER_DEAD,		"peer_dead")					\
	X(PEER_RESTARTED,	"peer_restarted")				\
	X(PEER_FORGOT,		"peer_forgot")

/* What the CM saw of a failure, with its words where no code gives better ones. */
#define CM_KINDS(X)								\
	X(REJ_SENT,		"rej_sent",		NULL)			\
	X(REJ_RECEIVED,		"rej_received",		NULL)			\
	X(SIDR_SENT,		"sidr_refusal_sent",	NULL)			\
	X(SIDR_RECEIVED,	"sidr_refusal_received", NULL)			\
	X(SEND_ERROR,		"send_error",		NULL)			\
	X(TIMEOUT,		"timeout",		"no answer")		\
	X(ABANDONED,		"abandoned",		"destroyed while waiting for an answer") \
	X(STALE,		"stale",		"the peer has reused its QP")	\
	X(KEEPALIVE,		"keepalive",		NULL)

#define CM_CAUSE_ENUM(id, ...)	CM_CAUSE_##id,
#define CM_KIND_ENUM(id, ...)	CM_KIND_##id,
enum cm_cause { CM_CAUSE_NONE, CM_CAUSES(CM_CAUSE_ENUM) CM_CAUSE_COUNT };
enum cm_kind { CM_KIND_NONE, CM_KINDS(CM_KIND_ENUM) CM_KIND_COUNT };

/* The protocols whose refusals have a status that can be told from other private data. */
enum cm_protocol { CM_PROTOCOL_NONE, CM_PROTOCOL_NVME, CM_PROTOCOL_SRP };

/* Only an end that has a kind is a failure, and is recorded. */
struct cm_outcome {
	enum cm_cause cause;
	enum cm_kind kind;
	unsigned int code;	/* a reason, a SIDR status or a completion status */
};

extern const char *const cm_kind_names[CM_KIND_COUNT];

union cm_msg;

struct cm_outcome cm_outcome_of_answer(const union cm_msg *msg, bool sent);
struct cm_outcome cm_outcome_of_refusal(bool sidr, unsigned int code, bool sent);
const char *cm_outcome_words(const struct cm_outcome *outcome);
enum cm_protocol cm_refusal_status(const union cm_msg *rej, __be64 service_id, const char *owner,
				   u32 *status);

#endif /* CM_CAUSES_H */
