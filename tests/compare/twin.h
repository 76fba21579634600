/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Our module under another name, beside the stock one. */
#ifndef COMPARE_TWIN_H
#define COMPARE_TWIN_H

#include <rdma/ib_cm.h>

#include "cm_compat.h"
#include "../../include/rdma/ib_cm_ext.h"

struct cm_calls {
	typeof(ib_create_cm_id) *create;
	typeof(ib_destroy_cm_id) *destroy;
	typeof(ib_cm_listen) *listen;
	typeof(ib_send_cm_req) *req;
	typeof(ib_send_cm_rep) *rep;
	typeof(ib_send_cm_rtu) *rtu;
	typeof(ib_send_cm_rej) *rej;
	typeof(ib_send_cm_dreq) *dreq;
	typeof(ib_send_cm_drep) *drep;
	typeof(ib_prepare_cm_mra) *prepare_mra;
};

/* Those of whichever module the file is linked to. */
#define CM_CALLS(mra) {								\
	ib_create_cm_id, ib_destroy_cm_id, ib_cm_listen, ib_send_cm_req,	\
	ib_send_cm_rep, ib_send_cm_rtu, ib_send_cm_rej, ib_send_cm_dreq,	\
	ib_send_cm_drep, mra,							\
}

extern const struct cm_calls twin_calls;
/* Devices that are added while this is set are ours. The others are stock's. */
extern bool twin_claims_devices;

#endif /* COMPARE_TWIN_H */
