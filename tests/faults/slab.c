// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's failslab, aimed at the CM. */
#include <linux/fault-inject.h>
#include <linux/kallsyms.h>
#include <linux/kmemleak.h>
#include <linux/module.h>
#include <linux/namei.h>
#include <linux/stacktrace.h>

#include "bed.h"

#define STACK_DEPTH 32

static struct fault_attr *failslab;
static int allowance;

static const struct module_memory *cm_text(void)
{
	struct module_use *use;

	list_for_each_entry(use, &THIS_MODULE->target_list, target_list) {
		struct module_use *next;

		list_for_each_entry(next, &use->target->target_list, target_list)
			if (!strcmp(next->target->name, "ib_cm"))
				return &next->target->mem[MOD_TEXT];
	}
	return NULL;
}

bool called_from_cm(void)
{
	const struct module_memory *text = cm_text();
	unsigned long stack[STACK_DEPTH];
	unsigned int depth = stack_trace_save(stack, STACK_DEPTH, 0);

	while (depth--)
		if (stack[depth] - (unsigned long)text->base < text->size)
			return true;
	return false;
}
EXPORT_SYMBOL_GPL(called_from_cm);

/* No file resets the count that "interval" divides, so go to the variables behind the files. */
static void *variable_behind(struct kunit *test, const char *name)
{
	struct path path;
	void *variable;

	assert_ok(test, kern_path(name, 0, &path));
	variable = d_inode(path.dentry)->i_private;
	path_put(&path);
	return variable;
}

static unsigned long size_of_function(struct kunit *test, unsigned long address)
{
	char symbol[KSYM_SYMBOL_LEN];
	unsigned long size;

	sprint_symbol(symbol, address);
	assert_ok(test, kstrtoul(strchr(symbol, '/') + 1, 0, &size));
	return size;
}

static void start_failing(struct kunit *test, unsigned int interval, unsigned int percent,
			  int times)
{
	const struct module_memory *text = cm_text();

	*(bool *)variable_behind(test, "/sys/kernel/debug/failslab/ignore-gfp-wait") = false;
	failslab = container_of(variable_behind(test, "/sys/kernel/debug/failslab/probability"),
				struct fault_attr, probability);
	failslab->verbose = 0;
	failslab->stacktrace_depth = STACK_DEPTH;
	failslab->require_start = (unsigned long)text->base;
	failslab->require_end = failslab->require_start + text->size;
	/* kmemleak allocates on the CM's stack too, and gives up for good if it cannot. */
	failslab->reject_start = (unsigned long)kmemleak_alloc;
	failslab->reject_end = failslab->reject_start +
			       size_of_function(test, failslab->reject_start);
	failslab->interval = interval;
	failslab->count = 0;
	allowance = times;
	atomic_set(&failslab->times, times);
	/* A probability sets it going, with all of the above. */
	smp_store_release(&failslab->probability, percent);
}

void slab_fail_nth(struct kunit *test, unsigned int nth)
{
	start_failing(test, nth, 100, 1);
}
EXPORT_SYMBOL_GPL(slab_fail_nth);

void slab_fail_randomly(struct kunit *test, unsigned int percent)
{
	start_failing(test, 1, percent, INT_MAX);
}
EXPORT_SYMBOL_GPL(slab_fail_randomly);

unsigned int slab_stop_failing(void)
{
	if (!failslab || !xchg(&failslab->probability, 0))
		return 0;
	return allowance - atomic_read(&failslab->times);
}
EXPORT_SYMBOL_GPL(slab_stop_failing);
