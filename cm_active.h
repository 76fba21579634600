/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The calls that name a path: they resolve it first, and change nothing if they fail. */
#ifndef CM_ACTIVE_H
#define CM_ACTIVE_H

#include "cm_conn.h"

/* May sleep; inside cm_device_enter(). @msg has its payload already. */
int cm_active_req(struct cm_conn *conn, union cm_msg *msg, struct ib_cm_req_param *param);
int cm_active_sidr_req(struct cm_conn *conn, union cm_msg *msg,
		       struct ib_cm_sidr_req_param *param);
int cm_active_lap(struct cm_conn *conn, union cm_msg *msg, struct sa_path_rec *path);

#endif /* CM_ACTIVE_H */
