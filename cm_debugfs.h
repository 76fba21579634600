/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef CM_DEBUGFS_H
#define CM_DEBUGFS_H

int cm_debugfs_init(void);
void cm_debugfs_exit(void);

#endif /* CM_DEBUGFS_H */
