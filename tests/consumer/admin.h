/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What an administrator would read and set, from a KUnit case. Errors abort it. */
#ifndef IBCM_TEST_ADMIN_H
#define IBCM_TEST_ADMIN_H

#include <linux/delay.h>

#include "endpoint.h"

/* False on the kernel's own ib_cm, which has no stats and no parameters. */
bool admin_module_is_ours(void);

/* All of a sysfs or debugfs file, which must fit, as a string. */
void admin_read(struct kunit *test, const char *path, char *text, size_t size);
/* Or in parts. The case's end closes the file, and only the last part is shorter than @size. */
struct file *admin_open(struct kunit *test, const char *path);
ssize_t admin_read_on(struct file *file, char *text, size_t size);

/* A row of ib_cm/stats in debugfs, or with a NULL @name its group's sum. */
long admin_stat(struct kunit *test, const char *group, const char *name);

/* A port's sysfs counter, such as "cm_rx_duplicates/req". */
long admin_counter(struct kunit *test, struct ib_device *device, u32 port,
		   const char *name);

long admin_get_param(struct kunit *test, const char *name);
/* The old value comes back when the case ends. */
void admin_set_param(struct kunit *test, const char *name, long value);

/* References to a GID table entry, the caller's included. */
unsigned int admin_gid_references(const struct ib_gid_attr *attr);

/* Runs a command of /bin/sh -e, which is slow under emulation. */
__printf(2, 3) void admin_shell(struct kunit *test, const char *format, ...);

/* For a condition that no event announces. */
#define assert_within(test, ms, condition) do {					\
	unsigned long __deadline = jiffies + msecs_to_jiffies(ms);		\
										\
	while (!(condition)) {							\
		if (time_after(jiffies, __deadline))				\
			KUNIT_FAIL_AND_ABORT(test, "never true: %s", #condition); \
		msleep(20);							\
	}									\
} while (0)
#define assert_eventually(test, condition) assert_within(test, PATIENCE_MS, condition)

#endif /* IBCM_TEST_ADMIN_H */
