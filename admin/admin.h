/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What an administrator reads: sysfs, debugfs and netlink. */
#ifndef CM_ADMIN_H
#define CM_ADMIN_H

#include <linux/sysfs.h>

extern const struct attribute_group *cm_counter_groups[];

int cm_debugfs_init(void);
void cm_debugfs_exit(void);
int cm_netlink_init(void);
void cm_netlink_exit(void);

#endif /* CM_ADMIN_H */
