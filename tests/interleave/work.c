// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Stands in for the kernel's workqueues, timers and waits. Time passes only when a race says so. */
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "standin.h"

#define RUNNING_MAX 16

struct workqueue_struct {
	unsigned int items;	/* queued or running */
};

/* The work item may be freed while it runs. */
static struct run {
	struct work_struct *work;
	struct workqueue_struct *queue;
	bool started;
} runs[RUNNING_MAX];

static HLIST_HEAD(timers);
u64 jiffies_64;

struct workqueue_struct *alloc_workqueue(const char *format, unsigned int flags, int max_active, ...)
{
	return kzalloc(sizeof(struct workqueue_struct), GFP_KERNEL);
}

static struct run *find_run(struct work_struct *work, bool started)
{
	for (struct run *run = runs; run < runs + RUNNING_MAX; run++)
		if (run->work == work && run->started == started)
			return run;
	return NULL;
}

/* One work item never runs twice at once. */
static bool run_may_start(void *arg)
{
	return !find_run(((struct run *)arg)->work, true);
}

static void run_work(void *arg)
{
	struct run *run = arg;

	run->started = true;
	if (test_and_clear_bit(WORK_STRUCT_PENDING_BIT, work_data_bits(run->work)))
		run->work->func(run->work);
	run->queue->items--;
	*run = (struct run) {};
}

static void start_work(struct workqueue_struct *queue, struct work_struct *work)
{
	struct run *run = find_run(NULL, false);

	*run = (struct run) { work, queue };
	queue->items++;
	context_start(run_work, run, run_may_start);
}

bool queue_work_on(int cpu, struct workqueue_struct *queue, struct work_struct *work)
{
	if (test_and_set_bit(WORK_STRUCT_PENDING_BIT, work_data_bits(work)))
		return false;
	start_work(queue, work);
	return true;
}

static bool work_is_idle(void *work)
{
	return !find_run(work, false) && !find_run(work, true);
}

bool flush_work(struct work_struct *work)
{
	context_wait(work_is_idle, work);
	return true;
}

bool cancel_work_sync(struct work_struct *work)
{
	clear_bit(WORK_STRUCT_PENDING_BIT, work_data_bits(work));
	return flush_work(work);
}

static bool queue_is_empty(void *queue)
{
	return !((struct workqueue_struct *)queue)->items;
}

void drain_workqueue(struct workqueue_struct *queue)
{
	context_wait(queue_is_empty, queue);
}

void destroy_workqueue(struct workqueue_struct *queue)
{
	drain_workqueue(queue);
	kfree(queue);
}

static bool all_work_is_done(void *unused)
{
	for (struct run *run = runs; run < runs + RUNNING_MAX; run++)
		if (run->work)
			return false;
	return true;
}

void work_settles(void)
{
	context_wait(all_work_is_done, NULL);
}

void init_timer_key(struct timer_list *timer, void (*function)(struct timer_list *),
		    unsigned int flags, const char *name, struct lock_class_key *key)
{
	*timer = (struct timer_list) { .function = function };
}

int timer_reduce(struct timer_list *timer, unsigned long expires)
{
	bool was_pending = timer_pending(timer);

	timer->expires = was_pending ? min(timer->expires, expires) : expires;
	if (!was_pending)
		hlist_add_head(&timer->entry, &timers);
	return was_pending;
}

int timer_delete(struct timer_list *timer)
{
	bool was_pending = timer_pending(timer);

	hlist_del_init(&timer->entry);
	return was_pending;
}

void delayed_work_timer_fn(struct timer_list *timer)
{
	struct delayed_work *delayed = container_of(timer, struct delayed_work, timer);

	start_work(delayed->wq, &delayed->work);
}

bool queue_delayed_work_on(int cpu, struct workqueue_struct *queue, struct delayed_work *delayed,
			   unsigned long delay)
{
	if (test_and_set_bit(WORK_STRUCT_PENDING_BIT, work_data_bits(&delayed->work)))
		return false;
	delayed->wq = queue;
	if (delay)
		timer_reduce(&delayed->timer, jiffies + delay);
	else
		start_work(queue, &delayed->work);
	return true;
}

bool cancel_delayed_work(struct delayed_work *delayed)
{
	timer_delete(&delayed->timer);
	return test_and_clear_bit(WORK_STRUCT_PENDING_BIT, work_data_bits(&delayed->work));
}

bool cancel_delayed_work_sync(struct delayed_work *delayed)
{
	while (cancel_delayed_work(delayed) || !work_is_idle(&delayed->work))
		flush_work(&delayed->work);
	return true;
}

bool mod_delayed_work_on(int cpu, struct workqueue_struct *queue, struct delayed_work *delayed,
			 unsigned long delay)
{
	cancel_delayed_work(delayed);
	return !queue_delayed_work_on(cpu, queue, delayed, delay);
}

static struct timer_list *expired_timer(void)
{
	struct timer_list *timer;

	hlist_for_each_entry(timer, &timers, entry)
		if (time_after_eq(jiffies, timer->expires))
			return timer;
	return NULL;
}

void time_passes(unsigned int ms)
{
	struct timer_list *timer;

	jiffies_64 += msecs_to_jiffies(ms);
	while ((timer = expired_timer())) {
		timer_delete(timer);
		/* The kernel's own timers cannot be missed by a cancel in this gap. */
		if (timer->function != delayed_work_timer_fn)
			context_preempt("a timer fires:", timer->function);
		timer->function(timer);
	}
}

static ktime_t fine_time;

ktime_t ktime_get(void)
{
	return NSEC_PER_SEC + jiffies * TICK_NSEC + fine_time;
}

/* The one port's hrtimer is set for less than a jiffy, so it may fire at any moment. */
static struct hrtimer *fine_timer;
static struct workqueue_struct fine_timer_queue;

static void fine_timer_fires(struct work_struct *work)
{
	fine_time += max(hrtimer_get_expires(fine_timer) - ktime_get(), 0);
	fine_timer->function(fine_timer);
}

static DECLARE_WORK(fine_timer_work, fine_timer_fires);

void hrtimer_start_range_ns(struct hrtimer *timer, ktime_t expires, u64 range,
			    const enum hrtimer_mode mode)
{
	hrtimer_set_expires(timer, expires);
	fine_timer = timer;
	queue_work(&fine_timer_queue, &fine_timer_work);
}

int hrtimer_cancel(struct hrtimer *timer)
{
	return cancel_work_sync(&fine_timer_work);
}

unsigned long __msecs_to_jiffies(const unsigned int ms)
{
	return _msecs_to_jiffies(ms);
}

unsigned int jiffies_to_usecs(const unsigned long ticks)
{
	return ticks * (USEC_PER_SEC / HZ);
}

void complete(struct completion *completion)
{
	completion->done++;
}

static bool is_complete(void *completion)
{
	return ((struct completion *)completion)->done;
}

void wait_for_completion(struct completion *completion)
{
	context_wait(is_complete, completion);
}

unsigned long wait_for_completion_timeout(struct completion *completion, unsigned long timeout)
{
	wait_for_completion(completion);
	return timeout;
}

/* Only the wait for the last address handle comes here, and that is destroyed by a work item. */
void schedule(void)
{
	promise(!all_work_is_done(NULL));
	work_settles();
}
