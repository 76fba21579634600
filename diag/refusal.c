// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The reasons for refusing a call that many calls have in common. */
#include "diag/refusal.h"
#include "diag/stats.h"

/* A REJ, an APR and a SIDR_REP all have this much room for information. */
#define CM_INFO_MAX IB_CM_REJ_ARI_LENGTH

static const char *const cm_call_names[CM_INPUT_COUNT] = {
	[CM_CALL_LISTEN] = "ib_cm_listen()",
	[CM_CALL_REQ] = "ib_send_cm_req()",
	[CM_CALL_REP] = "ib_send_cm_rep()",
	[CM_CALL_RTU] = "ib_send_cm_rtu()",
	[CM_CALL_MRA] = "ib_send_cm_mra()",
	[CM_CALL_MRA_DELAYED] = "a delayed MRA",
	[CM_CALL_REJ] = "ib_send_cm_rej()",
	[CM_CALL_DREQ] = "ib_send_cm_dreq()",
	[CM_CALL_DREP] = "ib_send_cm_drep()",
	[CM_CALL_SIDR_REQ] = "ib_send_cm_sidr_req()",
	[CM_CALL_SIDR_REP] = "ib_send_cm_sidr_rep()",
	[CM_CALL_LAP] = "ib_send_cm_lap()",
	[CM_CALL_APR_ACCEPT] = "ib_send_cm_apr()",
	[CM_CALL_APR_REFUSE] = "ib_send_cm_apr()",
	[CM_CALL_COMM_EST] = "ib_cm_notify(IB_EVENT_COMM_EST)",
	[CM_CALL_PATH_MIG] = "ib_cm_notify(IB_EVENT_PATH_MIG)",
};

/* Under the ID's lock. An input that is no consumer's call has nobody to tell. */
int cm_refuse_state(const struct ib_cm_id *id, enum cm_input input)
{
	if (!cm_call_names[input])
		return -EINVAL;
	return cm_refuse(-EINVAL, "cm_id is in %s and %s, which does not allow %s",
			 cm_state_names[CM_IDLE + id->state],
			 cm_lap_state_names[CM_LAP_UNINIT + id->lap_state], cm_call_names[input]);
}

/* For a payload that cm_msg_compose() has refused. */
int cm_refuse_payload(enum cm_msg_type type, const struct cm_payload *payload)
{
	if (payload->info && payload->info_len > CM_INFO_MAX)
		return cm_refuse(-EINVAL, "%s is %u, too long for the %s",
				 type == CM_MSG_REJ ? "ari_length" : "info_length",
				 payload->info_len, cm_msg_names[type]);
	return cm_refuse(-EINVAL, "private_data_len is %u, too long for the %s", payload->data_len,
			 cm_msg_names[type]);
}
