/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the races can do to the stand-ins for the kernel and the device. */
#ifndef STANDIN_H
#define STANDIN_H

#include "cm_msgs.h"
#include "scheduler.h"

#define PEER_LID 9

/* kernel.c */
long return_0(void);
long return_1(void);
extern const long zero[];
void kernel_init(void);
bool all_memory_is_free(void);

/* work.c */
void time_passes(unsigned int ms);
void work_settles(void);

/* device.c */
extern struct ib_device device;
extern bool neighbour_is_unknown;
extern union cm_msg sent[];
extern unsigned int sent_count;

void device_is_removed(void);
void port_receives(u32 port_num, const union cm_msg *msg);
void sends_complete(void);

#endif /* STANDIN_H */
