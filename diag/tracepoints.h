/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The tracepoints. Those down to icm_mad_send_err have the stock module's names and fields. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ib_cma

#if !defined(CM_TRACEPOINTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define CM_TRACEPOINTS_H

#include <linux/tracepoint.h>
#ifdef HAVE_TRACE_MISC_RDMA
#include <trace/misc/rdma.h>
#else
#include <trace/events/rdma.h>
#endif

#include "diag/trace.h"

/* Each list once to make its values known to user space, then again to print them. */
#undef CM_T
#undef CM_T_IB
#undef CM_T_MSG
#undef CM_T_DROP
#define CM_T(name)		TRACE_DEFINE_ENUM(CM_##name);
#define CM_T_IB(name)		TRACE_DEFINE_ENUM(IB_CM_##name);
#define CM_T_MSG(name)		TRACE_DEFINE_ENUM(CM_MSG_##name);
#define CM_T_DROP(id, ...)	TRACE_DEFINE_ENUM(CM_DROP_##id);

#define CM_T_REASONS(X)								\
	X(REJ_NO_QP) X(REJ_NO_EEC) X(REJ_NO_RESOURCES) X(REJ_TIMEOUT)		\
	X(REJ_UNSUPPORTED) X(REJ_INVALID_COMM_ID) X(REJ_INVALID_COMM_INSTANCE)	\
	X(REJ_INVALID_SERVICE_ID) X(REJ_INVALID_TRANSPORT_TYPE)			\
	X(REJ_STALE_CONN) X(REJ_RDC_NOT_EXIST) X(REJ_INVALID_GID)		\
	X(REJ_INVALID_LID) X(REJ_INVALID_SL) X(REJ_INVALID_TRAFFIC_CLASS)	\
	X(REJ_INVALID_HOP_LIMIT) X(REJ_INVALID_PACKET_RATE)			\
	X(REJ_INVALID_ALT_GID) X(REJ_INVALID_ALT_LID) X(REJ_INVALID_ALT_SL)	\
	X(REJ_INVALID_ALT_TRAFFIC_CLASS) X(REJ_INVALID_ALT_HOP_LIMIT)		\
	X(REJ_INVALID_ALT_PACKET_RATE) X(REJ_PORT_CM_REDIRECT)			\
	X(REJ_PORT_REDIRECT) X(REJ_INVALID_MTU)					\
	X(REJ_INSUFFICIENT_RESP_RESOURCES) X(REJ_CONSUMER_DEFINED)		\
	X(REJ_INVALID_RNR_RETRY) X(REJ_DUPLICATE_LOCAL_COMM_ID)			\
	X(REJ_INVALID_CLASS_VERSION) X(REJ_INVALID_FLOW_LABEL)			\
	X(REJ_INVALID_ALT_FLOW_LABEL) X(REJ_VENDOR_OPTION_NOT_SUPPORTED)

CM_STATES(CM_T)
CM_LAP_STATES(CM_T)
CM_PUBLIC_STATES(CM_T_IB)
CM_LAP_STATES(CM_T_IB)
CM_T_REASONS(CM_T_IB)
CM_MSGS(CM_T_MSG)
CM_DROPS(CM_T_DROP)

#undef CM_T
#undef CM_T_IB
#undef CM_T_MSG
#undef CM_T_DROP
#define CM_T(name)		{ CM_##name, #name },
#define CM_T_IB(name)		{ IB_CM_##name, #name },
#define CM_T_MSG(name)		{ CM_MSG_##name, #name },
#define CM_T_DROP(id, name)	{ CM_DROP_##id, name },
/* A list leaves a comma behind it, so one entry that never matches follows. */
#define cm_show(value, list, entry) __print_symbolic(value, list(entry) { -2, "" })
#define cm_show_msg(value) __print_symbolic(value, CM_MSGS(CM_T_MSG) { 0, "-" })

DECLARE_EVENT_CLASS(icm_id_states,
	TP_PROTO(const struct ib_cm_id *id, enum ib_cm_state state),
	TP_ARGS(id, state),
	TP_STRUCT__entry(
		__field(const void *, cm_id)
		__field(unsigned int, local_id)
		__field(unsigned int, remote_id)
		__field(unsigned long, state)
		__field(unsigned long, lap_state)
	),
	TP_fast_assign(
		__entry->cm_id = id;
		__entry->local_id = be32_to_cpu(id->local_id);
		__entry->remote_id = be32_to_cpu(id->remote_id);
		__entry->state = state;
		__entry->lap_state = id->lap_state;
	),
	TP_printk("local_id=%u remote_id=%u state=%s lap_state=%s",
		  __entry->local_id, __entry->remote_id,
		  cm_show(__entry->state, CM_PUBLIC_STATES, CM_T_IB),
		  cm_show(__entry->lap_state, CM_LAP_STATES, CM_T_IB))
);

#define CM_ID_EVENT(name)							\
	DEFINE_EVENT(icm_id_states, name,					\
		     TP_PROTO(const struct ib_cm_id *id, enum ib_cm_state state), \
		     TP_ARGS(id, state))

CM_ID_EVENT(icm_send_req);
CM_ID_EVENT(icm_send_rep);
CM_ID_EVENT(icm_send_rtu);
CM_ID_EVENT(icm_send_mra);
CM_ID_EVENT(icm_send_dreq);
CM_ID_EVENT(icm_send_drep);
CM_ID_EVENT(icm_send_sidr_req);
CM_ID_EVENT(icm_send_sidr_rep);
CM_ID_EVENT(icm_send_dup_req);
CM_ID_EVENT(icm_send_dup_rep);
CM_ID_EVENT(icm_send_cm_rtu_err);
CM_ID_EVENT(icm_send_drep_err);
CM_ID_EVENT(icm_send_unknown_rej_err);
CM_ID_EVENT(icm_send_mra_unknown_err);

TRACE_EVENT(icm_send_rep_err,
	TP_PROTO(const struct ib_cm_id *id),
	TP_ARGS(id),
	TP_STRUCT__entry(
		__field(unsigned int, local_id)
		__field(unsigned long, state)
	),
	TP_fast_assign(
		__entry->local_id = be32_to_cpu(id->local_id);
		__entry->state = id->state;
	),
	TP_printk("local_id=%u state=%s", __entry->local_id,
		  cm_show(__entry->state, CM_PUBLIC_STATES, CM_T_IB))
);

TRACE_EVENT(icm_send_rej,
	TP_PROTO(const struct ib_cm_id *id, unsigned int reason),
	TP_ARGS(id, reason),
	TP_STRUCT__entry(
		__field(const void *, cm_id)
		__field(u32, local_id)
		__field(u32, remote_id)
		__field(unsigned long, state)
		__field(unsigned long, reason)
	),
	TP_fast_assign(
		__entry->cm_id = id;
		__entry->local_id = be32_to_cpu(id->local_id);
		__entry->remote_id = be32_to_cpu(id->remote_id);
		__entry->state = id->state;
		__entry->reason = reason;
	),
	TP_printk("local_id=%u remote_id=%u state=%s reason=%s",
		  __entry->local_id, __entry->remote_id,
		  cm_show(__entry->state, CM_PUBLIC_STATES, CM_T_IB),
		  cm_show(__entry->reason, CM_T_REASONS, CM_T_IB))
);

/* The IDs are as the message that is being answered has them. */
DECLARE_EVENT_CLASS(icm_answered_ids,
	TP_PROTO(const union cm_msg *msg),
	TP_ARGS(msg),
	TP_STRUCT__entry(
		__field(u32, local_id)
		__field(u32, remote_id)
	),
	TP_fast_assign(
		__entry->local_id = cm_msg_local_id(msg);
		__entry->remote_id = cm_msg_remote_id(msg);
	),
	TP_printk("local_id=%u remote_id=%u", __entry->local_id, __entry->remote_id)
);

DEFINE_EVENT(icm_answered_ids, icm_issue_rej, TP_PROTO(const union cm_msg *msg), TP_ARGS(msg));
DEFINE_EVENT(icm_answered_ids, icm_issue_drep, TP_PROTO(const union cm_msg *msg), TP_ARGS(msg));

TRACE_EVENT(icm_mad_send_err,
	TP_PROTO(enum ib_cm_state state, enum ib_wc_status status),
	TP_ARGS(state, status),
	TP_STRUCT__entry(
		__field(unsigned long, state)
		__field(unsigned long, wc_status)
	),
	TP_fast_assign(
		__entry->state = state;
		__entry->wc_status = status;
	),
	TP_printk("state=%s completion status=%s",
		  cm_show(__entry->state, CM_PUBLIC_STATES, CM_T_IB),
		  rdma_show_wc_status(__entry->wc_status))
);

/* The rest name the connection alike: local_id is always ours. */
#define CM_T_WHO_FIELDS								\
	__field(u32, local_id)							\
	__field(u32, remote_id)							\
	__array(u8, peer, sizeof(union ib_gid))					\
	__field(u32, peer_lid)
#define CM_T_WHO_ASSIGN(who) do {						\
	__entry->local_id = (who)->local_id;					\
	__entry->remote_id = (who)->remote_id;					\
	memcpy(__entry->peer, &(who)->peer.gid, sizeof(union ib_gid));		\
	__entry->peer_lid = (who)->peer.lid;					\
} while (0)
#define CM_T_WHO_FORMAT "local_id=%u remote_id=%u peer=%pI6c peer_lid=%u"
#define CM_T_WHO_ARGS __entry->local_id, __entry->remote_id, __entry->peer, __entry->peer_lid

DECLARE_EVENT_CLASS(icm_message,
	TP_PROTO(const struct cm_trace_who *who, enum cm_msg_type type),
	TP_ARGS(who, type),
	TP_STRUCT__entry(
		CM_T_WHO_FIELDS
		__field(u8, msg)
	),
	TP_fast_assign(
		CM_T_WHO_ASSIGN(who);
		__entry->msg = type;
	),
	TP_printk(CM_T_WHO_FORMAT " msg=%s", CM_T_WHO_ARGS, cm_show_msg(__entry->msg))
);

#define CM_MESSAGE_EVENT(name)							\
	DEFINE_EVENT(icm_message, name,						\
		     TP_PROTO(const struct cm_trace_who *who, enum cm_msg_type type), \
		     TP_ARGS(who, type))

CM_MESSAGE_EVENT(icm_receive);
CM_MESSAGE_EVENT(icm_transmit);
CM_MESSAGE_EVENT(icm_retransmit);

TRACE_EVENT(icm_drop,
	TP_PROTO(const struct cm_trace_who *who, enum cm_msg_type type, enum cm_drop reason),
	TP_ARGS(who, type, reason),
	TP_STRUCT__entry(
		CM_T_WHO_FIELDS
		__field(u8, msg)
		__field(u8, reason)
	),
	TP_fast_assign(
		CM_T_WHO_ASSIGN(who);
		__entry->msg = type;
		__entry->reason = reason;
	),
	TP_printk(CM_T_WHO_FORMAT " msg=%s reason=%s", CM_T_WHO_ARGS, cm_show_msg(__entry->msg),
		  cm_show(__entry->reason, CM_DROPS, CM_T_DROP))
);

TRACE_EVENT(icm_state,
	TP_PROTO(const struct cm_trace_who *who, enum cm_state from, enum cm_state to,
		 enum cm_lap_state lap_state),
	TP_ARGS(who, from, to, lap_state),
	TP_STRUCT__entry(
		CM_T_WHO_FIELDS
		__field(u8, from)
		__field(u8, to)
		__field(u8, lap_state)
	),
	TP_fast_assign(
		CM_T_WHO_ASSIGN(who);
		__entry->from = from;
		__entry->to = to;
		__entry->lap_state = lap_state;
	),
	TP_printk(CM_T_WHO_FORMAT " from=%s to=%s lap_state=%s", CM_T_WHO_ARGS,
		  cm_show(__entry->from, CM_STATES, CM_T), cm_show(__entry->to, CM_STATES, CM_T),
		  cm_show(__entry->lap_state, CM_LAP_STATES, CM_T))
);

#endif /* CM_TRACEPOINTS_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH diag
#define TRACE_INCLUDE_FILE tracepoints
#include <trace/define_trace.h>
