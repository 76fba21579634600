// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loading the module runs one load, whose figures are then in debugfs. */
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/siphash.h>

#include "load.h"

/* Longer than any message is repeated, even after an MRA, and the slowest queue then drains. */
#define PATIENCE_MS	(6 * 3600 * MSEC_PER_SEC)
/* Longer than a destroyed connection lingers. */
#define AFTERMATH_MS	85000
#define WARM_UP_GAP_US	1000
/* In jiffies, for the longest of stock's waits. */
#define WHEEL_STEP	512

struct load load;
struct tally tally;
struct connect *connects;
struct agenda client_agenda, server_agenda;

#define PARAMETER(name, type) module_param_named(name, load.name, type, 0444)
PARAMETER(seed, uint);
PARAMETER(connects, uint);
PARAMETER(clients, uint);
PARAMETER(peers, uint);
PARAMETER(known, uint);
PARAMETER(gap_us, uint);
PARAMETER(patience_ms, uint);
PARAMETER(teardown, charp);
PARAMETER(separate, bool);
PARAMETER(skew_us, uint);
PARAMETER(think_us, uint);
PARAMETER(past_loss, uint);
PARAMETER(first_rtt_us, uint);
PARAMETER(jump_ms, uint);
PARAMETER(rtt_us, uint);
PARAMETER(loss_ppm, uint);
PARAMETER(rate, uint);
PARAMETER(depth, uint);
PARAMETER(burst, uint);
PARAMETER(accept, charp);
PARAMETER(accept_us, uint);
PARAMETER(mra, bool);
PARAMETER(backlog, uint);
PARAMETER(reject_percent, uint);
PARAMETER(client, charp);
PARAMETER(server, charp);

/* A kernel has one of the two. */
#pragma weak ib_prepare_cm_mra
#pragma weak ib_send_cm_mra

static int stock_prepare_mra(struct ib_cm_id *id)
{
	if (ib_prepare_cm_mra)
		return ib_prepare_cm_mra(id);
	return ib_send_cm_mra(id, IB_CM_MRA_FLAG_DELAY | 24, NULL, 0);
}

const struct cm_calls stock_calls = CM_CALLS(stock_prepare_mra);

static struct host clients[MAX_HOSTS], servers[MAX_HOSTS];
static unsigned int server_count, all_connects;
static struct dentry *figures_file;

u32 dice(const struct connect *connect, u32 purpose, u32 sides)
{
	return (u32)siphash_3u32(load.seed, connect->number, purpose, &(siphash_key_t) {}) % sides;
}

void step_at(struct agenda *agenda, struct step *step, ktime_t time, void (*run)(struct step *step))
{
	guard(preempt)();
	step->run = run;
	step->node.expires = time;
	if (timerqueue_add(&agenda->steps, &step->node))
		wake_up_process(agenda->thread);
}

void step_cancel(struct agenda *agenda, struct step *step)
{
	guard(preempt)();
	if (timerqueue_node_queued(&step->node))
		timerqueue_del(&agenda->steps, &step->node);
}

void settled(void)
{
	if (atomic_dec_and_test(&tally.unsettled))
		wake_up_process(client_agenda.thread);
}

/* Takes the first step if it is due. Otherwise says when it will be, or 0. */
static struct step *take_step(struct agenda *agenda, ktime_t *due)
{
	struct timerqueue_node *first;

	guard(preempt)();
	first = timerqueue_getnext(&agenda->steps);
	*due = first ? first->expires : 0;
	if (!first || *due > ktime_get())
		return NULL;
	timerqueue_del(&agenda->steps, first);
	return container_of(first, struct step, node);
}

/* Returns false, with the thread about to sleep, if no step is due. */
static bool run_step(struct agenda *agenda, ktime_t *due)
{
	struct step *step;

	set_current_state(TASK_IDLE);
	step = take_step(agenda, due);
	if (!step)
		return false;
	__set_current_state(TASK_RUNNING);
	step->run(step);
	cond_resched();
	return true;
}

static int run_servers(void *unused)
{
	ktime_t due;

	for (;;) {
		if (run_step(&server_agenda, &due))
			continue;
		if (kthread_should_stop())
			break;
		schedule_hrtimeout(due ? &due : NULL, HRTIMER_MODE_ABS);
	}
	__set_current_state(TASK_RUNNING);
	return 0;
}

/* Runs the clients until every endpoint has settled and the network has been empty for a second. */
static int run_steps(void)
{
	ktime_t deadline = ktime_add_ms(ktime_get(), PATIENCE_MS), quiet_at = 0, due;

	while (ktime_get() < deadline) {
		if (run_step(&client_agenda, &due))
			continue;
		if (due || atomic_read(&tally.unsettled) || !wire_is_idle())
			quiet_at = 0;
		else if (!quiet_at)
			quiet_at = ktime_add_ms(ktime_get(), MSEC_PER_SEC);
		else if (ktime_get() >= quiet_at)
			break;
		due = due ?: quiet_at ?: ktime_add_ms(ktime_get(), MSEC_PER_SEC);
		schedule_hrtimeout(&due, HRTIMER_MODE_ABS);
	}
	__set_current_state(TASK_RUNNING);
	return quiet_at ? 0 : -ETIMEDOUT;
}

static void plan(unsigned int number, unsigned int turn, unsigned int peer, ktime_t time)
{
	struct connect *connect = &connects[number];

	connect->number = number;
	connect->peer = peer;
	connect->client = &clients[turn % load.clients];
	connect->server = &servers[peer % server_count];
	if (is_measured(connect))
		servers_expect(connect);
	atomic_inc(&tally.unsettled);
	connect->planned = time;
	if (!load.separate || !is_measured(connect))
		step_at(&client_agenda, &connect->step, time, client_connect);
}

/*
 * The timer wheel rounds stock's waits up to its steps, so where a load starts on the wheel
 * decides when the last retry comes, and how many connects an overloaded server takes by
 * then. Each run has its own place, which is the same for both modules.
 */
static void await_place_on_wheel(void)
{
	u32 place = siphash_2u32(load.seed, load.connects, &(siphash_key_t) {});
	unsigned long ahead = (place - jiffies) % WHEEL_STEP, start = jiffies + ahead + 1;

	usleep_range(jiffies_to_usecs(ahead), jiffies_to_usecs(ahead) + 1);
	while (time_before(jiffies, start))
		usleep_range(100, 101);
}

static int start_clients(void)
{
	struct task_struct *thread;
	unsigned int i;

	for (i = 0; i < load.clients; i++) {
		thread = kthread_create(cpus_run_client, &connects[i], "ibcm_client");
		if (IS_ERR(thread))
			return PTR_ERR(thread);
		clients[i].thread = get_task_struct(thread);
		wake_up_process(thread);
	}
	return 0;
}

static int connect_all(void)
{
	unsigned int i;
	int err;

	await_place_on_wheel();
	for (i = 0; i < all_connects - load.connects; i++)
		plan(load.connects + i, i, i % load.known,
		     ktime_add_us(ktime_get(), i * WARM_UP_GAP_US));
	err = run_steps();

	tally.start = ktime_get();
	for (i = 0; i < load.connects; i++)
		plan(i, i, load.peers - 1 - i % load.peers,
		     ktime_add_us(tally.start, (u64)i * load.gap_us));
	if (!err && load.separate)
		err = start_clients();
	return err ?: run_steps();
}

static int tear_down(void)
{
	unsigned int i;
	int err = 0;

	if (!strcmp(load.teardown, "dead"))
		wire_cut();
	if (!strcmp(load.teardown, "disconnect")) {
		for (i = 0; i < load.connects; i++) {
			client_disconnect(&connects[i]);
			cond_resched();
		}
		err = run_steps();
	}
	for (i = 0; i < load.connects; i++) {
		consumer_destroy(&connects[i].consumer);
		cond_resched();
	}
	msleep_interruptible(AFTERMATH_MS);
	return err;
}

static int create_hosts(void)
{
	unsigned int i;
	int err = 0;

	for (i = 0; i < load.clients && !err; i++)
		err = host_create(&clients[i], i, false);
	for (i = 0; i < server_count && !err; i++)
		err = host_create(&servers[i], i, true) ?: server_listen(&servers[i]);
	return err;
}

static int run_load(void)
{
	struct task_struct *thread = kthread_run(run_servers, NULL, "ibcm_servers");
	int err;

	if (IS_ERR(thread))
		return PTR_ERR(thread);
	/* A late request may still wake it after it has stopped. */
	server_agenda.thread = get_task_struct(thread);
	err = load.separate ? cpus_separate() : 0;
	if (!err) {
		err = connect_all() ?: tear_down();
		if (load.separate)
			cpus_join();
	}
	kthread_stop(thread);
	return err;
}

static void destroy_hosts(void)
{
	unsigned int i;

	wire_cut();
	for (i = 0; i < MAX_HOSTS && clients[i].thread; i++) {
		kthread_stop(clients[i].thread);
		put_task_struct(clients[i].thread);
	}
	for (i = 0; i < all_connects; i++)
		consumer_destroy(&connects[i].consumer);
	for (i = 0; i < MAX_HOSTS; i++)
		consumer_destroy(&servers[i].listener);
	servers_exit();
	for (i = 0; i < MAX_HOSTS; i++) {
		host_destroy(&clients[i]);
		host_destroy(&servers[i]);
	}
}

/* One line of numbers: the fields of Run in judge.py, whose two lists alternate. */
static int figures_show(struct seq_file *seq, void *unused)
{
	const struct tally *final = seq->private;
	unsigned int failed = 0, ours = 0, i;
	const struct connect *c;

	for (c = connects; c < connects + load.connects; c++)
		failed += !c->was_refused && !(c->is_up && c->was_confirmed);
	for (i = 0; i < MAX_HOSTS; i++)
		ours += (clients[i].cm == &twin_calls) + (servers[i].cm == &twin_calls);
	seq_printf(seq, "%u %u %u %u %u %u %u %lld", failed, final->packets, final->lost,
		   final->requests, final->depth, final->backlog, ours,
		   max(ktime_us_delta(final->last_change, final->start), 0));
	for (c = connects; c < connects + load.connects; c++)
		if (c->is_up || c->was_refused)
			seq_printf(seq, " %lld %lld", ktime_us_delta(c->ended, c->started),
				   ktime_us_delta(c->ended, final->start));
	seq_putc(seq, '\n');
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(figures);

static int __init compare_init(void)
{
	static struct tally final;
	unsigned int i;
	int err;

	if (!load.clients || load.clients > MAX_HOSTS || !load.peers || load.known > load.peers ||
	    !load.teardown || !load.accept || !load.client || !load.server)
		return -EINVAL;
	client_agenda.thread = current;
	server_count = min_t(unsigned int, load.peers, MAX_HOSTS);
	all_connects = load.connects + earlier_round() * (load.past_loss == RECENT_LOSS ? 4 : 1);
	connects = kvcalloc(all_connects, sizeof(*connects), GFP_KERNEL);
	err = connects ? servers_init() : -ENOMEM;
	if (!err) {
		for (i = 0; i < all_connects; i++)
			timerqueue_init(&connects[i].step.node);
		err = create_hosts() ?: run_load();
		final = tally;
		destroy_hosts();
	}
	if (server_agenda.thread)
		put_task_struct(server_agenda.thread);
	if (err)
		kvfree(connects);
	else
		figures_file = debugfs_create_file(KBUILD_MODNAME, 0400, NULL, &final, &figures_fops);
	return err;
}

static void __exit compare_exit(void)
{
	debugfs_remove(figures_file);
	kvfree(connects);
}

module_init(compare_init);
module_exit(compare_exit);
MODULE_DESCRIPTION("One load, on the stock ib_cm or on a twin of ours");
MODULE_LICENSE("Dual BSD/GPL");
