// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Says what a refusal means, as a cause code and in words. */
#include <linux/nvme.h>
#include <linux/nvme-rdma.h>
#include <scsi/srp.h>

#include "diag/stats.h"

#define CM_KIND_LABEL(id, label, words) label,
#define CM_KIND_WORDS(id, label, words) words,

const char *const cm_kind_names[CM_KIND_COUNT] = { "", CM_KINDS(CM_KIND_LABEL) };

static enum cm_cause cm_cause_of_rej(unsigned int reason, bool sent)
{
	switch (reason) {
	case IB_CM_REJ_INVALID_SERVICE_ID:
		return CM_CAUSE_NO_LISTENER;
	case IB_CM_REJ_CONSUMER_DEFINED:
		return CM_CAUSE_REFUSED;
	case IB_CM_REJ_PORT_CM_REDIRECT:
	case IB_CM_REJ_PORT_REDIRECT:
		return CM_CAUSE_REDIRECTED;
	case IB_CM_REJ_NO_QP ... IB_CM_REJ_NO_RESOURCES:
	case IB_CM_REJ_INSUFFICIENT_RESP_RESOURCES:
		return CM_CAUSE_NO_RESOURCES;
	case IB_CM_REJ_INVALID_GID ... IB_CM_REJ_INVALID_ALT_PACKET_RATE:
	case IB_CM_REJ_INVALID_MTU:
	case IB_CM_REJ_INVALID_FLOW_LABEL:
	case IB_CM_REJ_INVALID_ALT_FLOW_LABEL:
		return CM_CAUSE_BAD_PATH;
	case IB_CM_REJ_STALE_CONN:
	case IB_CM_REJ_DUPLICATE_LOCAL_COMM_ID:
		return CM_CAUSE_STALE;
	case IB_CM_REJ_TIMEOUT:
		return sent ? CM_CAUSE_ABANDONED : CM_CAUSE_PEER_GAVE_UP;
	default:
		return CM_CAUSE_OTHER_REFUSAL;
	}
}

static const struct cm_sidr_status {
	const char *words;
	enum cm_cause cause;
} cm_sidr_statuses[] = {
	/* Success is no refusal, so its row serves for those that are not named. */
	[IB_SIDR_SUCCESS] = { "unrecognized status", CM_CAUSE_OTHER_REFUSAL },
	[IB_SIDR_UNSUPPORTED] = { "unsupported service ID", CM_CAUSE_NO_LISTENER },
	[IB_SIDR_REJECT] = { "rejected", CM_CAUSE_REFUSED },
	[IB_SIDR_NO_QP] = { "no QP", CM_CAUSE_NO_RESOURCES },
	[IB_SIDR_REDIRECT] = { "redirect", CM_CAUSE_REDIRECTED },
	[IB_SIDR_UNSUPPORTED_VERSION] = { "unsupported version", CM_CAUSE_OTHER_REFUSAL },
};

static const struct cm_sidr_status *cm_sidr_status(unsigned int status)
{
	return &cm_sidr_statuses[status < ARRAY_SIZE(cm_sidr_statuses) ? status : 0];
}

struct cm_outcome cm_outcome_of_refusal(bool sidr, unsigned int code, bool sent)
{
	if (sidr)
		return (struct cm_outcome) { cm_sidr_status(code)->cause,
					     sent ? CM_KIND_SIDR_SENT : CM_KIND_SIDR_RECEIVED, code };
	return (struct cm_outcome) { cm_cause_of_rej(code, sent),
				     sent ? CM_KIND_REJ_SENT : CM_KIND_REJ_RECEIVED, code };
}

/* For a REJ or a SIDR_REP. It is all zeros for a SIDR_REP that reports success. */
struct cm_outcome cm_outcome_of_answer(const union cm_msg *msg, bool sent)
{
	bool sidr = cm_msg_type(msg) == CM_MSG_SIDR_REP;

	if (sidr && cm_msg_code(msg) == IB_SIDR_SUCCESS)
		return (struct cm_outcome) {};
	return cm_outcome_of_refusal(sidr, cm_msg_code(msg), sent);
}

const char *cm_outcome_words(const struct cm_outcome *outcome)
{
	static const char *const words[CM_KIND_COUNT] = { "", CM_KINDS(CM_KIND_WORDS) };
	static const char *const losses[CM_CAUSE_COUNT] = {
		[CM_CAUSE_PEER_DEAD] = "peer dead",
		[CM_CAUSE_PEER_RESTARTED] = "peer restarted",
		[CM_CAUSE_PEER_FORGOT] = "peer has forgotten the connection",
	};

	switch (outcome->kind) {
	case CM_KIND_REJ_SENT:
	case CM_KIND_REJ_RECEIVED:
		return cm_reject_name(outcome->code);
	case CM_KIND_SIDR_SENT:
	case CM_KIND_SIDR_RECEIVED:
		return cm_sidr_status(outcome->code)->words;
	case CM_KIND_SEND_ERROR:
		return ib_wc_status_msg(outcome->code);
	case CM_KIND_KEEPALIVE:
		return losses[outcome->cause];
	default:
		return words[outcome->kind];
	}
}

/* Nothing in an NVMe refusal says what it is, so the port or the owner must. */
static bool cm_speaks_nvme(__be64 service_id, const char *owner)
{
	return be64_to_cpu(service_id) == ((u64)RDMA_PS_TCP << 16 | NVME_RDMA_IP_PORT) ||
	       !strcmp(owner, "nvme_rdma") || !strcmp(owner, "nvmet_rdma");
}

/*
 * Finds the status in a consumer's REJ. Private data is never shown, so this takes
 * one small number, and only from data that has the form of that protocol's refusal.
 */
enum cm_protocol cm_refusal_status(const union cm_msg *rej, __be64 service_id, const char *owner,
				   u32 *status)
{
	const u8 *data = IBA_GET_MEM_PTR(CM_REJ_PRIVATE_DATA, (struct cm_rej_msg *)&rej->rej);
	struct nvme_rdma_cm_rej nvme;
	struct srp_login_rej srp;

	if (cm_msg_code(rej) != IB_CM_REJ_CONSUMER_DEFINED)
		return CM_PROTOCOL_NONE;
	memcpy(&srp, data, sizeof(srp));
	if (srp.opcode == SRP_LOGIN_REJ &&
	    be32_to_cpu(srp.reason) >> 8 == SRP_LOGIN_REJ_UNABLE_ESTABLISH_CHANNEL >> 8) {
		*status = be32_to_cpu(srp.reason);
		return CM_PROTOCOL_SRP;
	}
	memcpy(&nvme, data, sizeof(nvme));
	if (cm_speaks_nvme(service_id, owner) && le16_to_cpu(nvme.recfmt) == NVME_RDMA_CM_FMT_1_0 &&
	    nvme.sts && le16_to_cpu(nvme.sts) <= U8_MAX) {
		*status = le16_to_cpu(nvme.sts);
		return CM_PROTOCOL_NVME;
	}
	return CM_PROTOCOL_NONE;
}
