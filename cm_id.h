/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The lifetime of an ID: creation, destruction, and what its device's fate does to it. */
#ifndef CM_ID_H
#define CM_ID_H

#include "cm_conn.h"

int cm_id_init(void);
void cm_id_exit(void);

struct cm_conn *cm_id_create(struct ib_device *device, ib_cm_handler handler, void *context);
bool cm_id_end(struct cm_conn *conn, enum cm_input input, struct completion *handler_done);
void cm_id_destroy(struct cm_conn *conn, enum cm_input input);
void cm_id_wait(struct cm_conn *conn, struct completion *handler_done);

void cm_id_link(struct cm_conn *conn, struct list_head *list);
void cm_id_unlink(struct cm_conn *conn);
void cm_id_end_homeless(struct cm_device *dev);
void cm_id_evict_all(struct cm_device *dev);

#endif /* CM_ID_H */
