/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The files that an administrator reads. */
#ifndef CM_ADMIN_H
#define CM_ADMIN_H

#include <linux/sysfs.h>

extern const struct attribute_group *cm_counter_groups[];

int cm_debugfs_init(void);
void cm_debugfs_exit(void);

#endif /* CM_ADMIN_H */
