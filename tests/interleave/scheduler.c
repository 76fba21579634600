// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs each race under every schedule that has at most two preemptions. Contexts are
 * coroutines. When one ends or has to wait, each of the others is tried next, at no cost.
 * For each schedule the program's memory is put back, and the race is run from its start.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "scheduler.h"

#define PREEMPTIONS	2
#define CONTEXTS	32
#define STACK_SIZE	65536
#define STEPS		8192

struct context {
	void (*run)(void *arg);		/* NULL once it has ended */
	void *arg;
	bool (*ready)(void *arg);
	void *ready_arg;
	ucontext_t registers;
	char stack[STACK_SIZE];
};

/* On the heap, so that it survives when the memory is put back. */
static struct search {
	struct context contexts[CONTEXTS], *current;
	ucontext_t main;
	bool racing;
	int preemptions;
	struct { int taken, count; } choices[STEPS];
	int choices_made, choices_known;
	struct { int context; const char *what; const void *where; } trace[STEPS];
	int steps;
} *search;

void broken(const char *promise)
{
	for (int i = 0; i < search->steps; i++) {
		Dl_info found = {};

		dladdr(search->trace[i].where, &found);
		printf("%*s%d %s %s\n", 4 * search->trace[i].context, "", search->trace[i].context,
		       search->trace[i].what, found.dli_sname ?: "");
	}
	fflush(stdout);
	errx(1, "FAILED: %s", promise);
}

static void crashed(int signal)
{
	broken(signal == SIGILL ? "no warning" : "no bad pointer, and no call without a stand-in");
}

static void note(const char *what, const void *where)
{
	if (!search->racing)
		return;
	promise(search->steps < STEPS);
	search->trace[search->steps++] =
		(typeof(search->trace[0])) { search->current - search->contexts, what, where };
}

/* Repeats the last schedule's choices as far as they are known, and then takes the first. */
static int choose(int count)
{
	if (count == 1 || !search->racing)
		return 0;
	if (search->choices_made == search->choices_known)
		search->choices[search->choices_known++] = (typeof(search->choices[0])) { 0, count };
	promise(search->choices[search->choices_made].count == count);
	return search->choices[search->choices_made++].taken;
}

static bool next_schedule(void)
{
	for (int *known = &search->choices_known; *known; --*known)
		if (++search->choices[*known - 1].taken < search->choices[*known - 1].count)
			return true;
	return false;
}

/* Lists the contexts that can run, with @first, if given, at the front. */
static int runnable(struct context **list, struct context *first)
{
	int count = 0;

	if (first)
		list[count++] = first;
	for (struct context *each = search->contexts; each < search->contexts + CONTEXTS; each++)
		if (each != first && each->run && (!each->ready || each->ready(each->ready_arg)))
			list[count++] = each;
	return count;
}

static void switch_to(ucontext_t *from, struct context *to)
{
	search->current = to;
	to->ready = NULL;
	swapcontext(from, &to->registers);
}

static void context_main(void)
{
	note("starts", search->current->run);
	search->current->run(search->current->arg);
	search->current->run = NULL;
}

void context_start(void (*run)(void *arg), void *arg, bool (*ready)(void *arg))
{
	struct context *context = search->contexts;

	while (context->run)
		promise(++context < search->contexts + CONTEXTS);
	context->run = run;
	context->arg = arg;
	context->ready = ready;
	context->ready_arg = arg;
	getcontext(&context->registers);
	context->registers.uc_stack = (stack_t) { .ss_sp = context->stack, .ss_size = STACK_SIZE };
	context->registers.uc_link = &search->main;
	makecontext(&context->registers, context_main, 0);
}

const void *context_self(void)
{
	return search->current;
}

void context_preempt(const char *what, const void *where)
{
	struct context *list[CONTEXTS], *self = search->current, *next;

	if (search->racing && search->preemptions < PREEMPTIONS) {
		next = list[choose(runnable(list, self))];
		search->preemptions += next != self;
		if (next != self)
			switch_to(&self->registers, next);
	}
	note(what, where);
}

void context_wait(bool (*ready)(void *arg), void *arg)
{
	if (ready(arg))
		return;
	note("waits", __builtin_return_address(0));
	search->current->ready = ready;
	search->current->ready_arg = arg;
	swapcontext(&search->current->registers, &search->main);
}

static void run_contexts(bool racing)
{
	struct context *list[CONTEXTS];
	int count;

	search->racing = racing;
	while ((count = runnable(list, NULL)))
		switch_to(&search->main, list[choose(count)]);
	for (int i = 0; i < CONTEXTS; i++)
		if (search->contexts[i].run)
			broken("no deadlock");
}

static char *save_memory(void)
{
	return memcpy(malloc(_end - __data_start), __data_start, _end - __data_start);
}

static void search_race(int race)
{
	long schedules = 0;
	char *prepared;

	context_start(race_prepare, &race, NULL);
	run_contexts(false);
	prepared = save_memory();
	do {
		memcpy(__data_start, prepared, _end - __data_start);
		search->choices_made = 0;
		search->preemptions = 0;
		search->steps = 0;
		race_start(race);
		run_contexts(true);
		context_start(race_finish, &race, NULL);
		run_contexts(false);
		schedules++;
	} while (next_schedule());
	printf("%-28s %ld schedules\n", race_name(race), schedules);
	free(prepared);
}

int main(int argc, char **argv)
{
	int race = 0;

	if (argc != 2) {
		while (race_name(race))
			puts(race_name(race++));
		return 0;
	}
	while (race_name(race) && strcmp(race_name(race), argv[1]))
		race++;
	if (!race_name(race))
		errx(2, "there is no race called '%s'", argv[1]);
	search = calloc(1, sizeof(*search));
	signal(SIGSEGV, crashed);
	signal(SIGILL, crashed);
	search_race(race);
	return 0;
}
