/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef CM_QP_H
#define CM_QP_H

#include "cm_conn.h"

int cm_qp_attr(const struct cm_conn *conn, struct ib_qp_attr *attr, int *mask);

#endif /* CM_QP_H */
