/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef IBCM_TEST_SHELL_H
#define IBCM_TEST_SHELL_H

#include <linux/umh.h>

/* Runs @command in /bin/sh -e, with its output on the console. 0 if it succeeds. */
static inline int run_shell(char *command)
{
	char *argv[5] = { "/bin/sh", "-ec", "eval \"$0\" >/dev/console 2>&1", command };
	char *envp[2] = { "PATH=/usr/sbin:/usr/bin" };

	return call_usermodehelper(argv[0], argv, envp, UMH_WAIT_PROC);
}

#endif /* IBCM_TEST_SHELL_H */
