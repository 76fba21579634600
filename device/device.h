/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Devices and their ports, as they come and go. */
#ifndef CM_DEVICE_H
#define CM_DEVICE_H

#include "peer/port.h"

int cm_devices_init(const struct attribute_group **port_groups);
void cm_devices_exit(void);
struct cm_device *cm_device_get(struct ib_device *device);

/* registry.c */
void cm_device_register(struct cm_device *dev);
void cm_device_unregister(struct cm_device *dev);
struct cm_device *cm_device_enter_from(u32 serial);
bool cm_device_is_visible(u32 serial, const struct net *net);

#endif /* CM_DEVICE_H */
