/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Finds a worker for each connection that has events. */
#ifndef CM_LANE_H
#define CM_LANE_H

#include "cm_conn.h"

void cm_lane_init(void);
void cm_lane_add(struct cm_conn *conn);

#endif /* CM_LANE_H */
