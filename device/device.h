/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Devices and their ports, as they come and go. */
#ifndef CM_DEVICE_H
#define CM_DEVICE_H

#include "peer/port.h"

int cm_devices_init(const struct attribute_group **port_groups);
void cm_devices_exit(void);
struct cm_device *cm_device_get(struct ib_device *device);

#endif /* CM_DEVICE_H */
