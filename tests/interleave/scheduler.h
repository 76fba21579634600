/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Between scheduler.c, which has the C library's headers, and the rest, which has the kernel's. */
#ifndef SCHEDULER_H
#define SCHEDULER_H

/* The linker's names for the ends of the program's variables. */
extern char __data_start[], _end[];

/* A context is a thread, a receive handler or a work item. It starts once @ready, if given, is. */
void context_start(void (*run)(void *arg), void *arg, bool (*ready)(void *arg));
const void *context_self(void);
/* Another context may run here. The trace shows @what, and the function that @where is in. */
void context_preempt(const char *what, const void *where);
void context_wait(bool (*ready)(void *arg), void *arg);

/* Ends the search, and prints the schedule that led here. */
void broken(const char *promise);
#define promise(condition) ((condition) ? (void)0 : broken(#condition))

/* From races.c. Only the contexts of race_start() are interleaved in every way. */
const char *race_name(int race);
void race_prepare(void *race);
void race_start(int race);
void race_finish(void *race);

#endif /* SCHEDULER_H */
