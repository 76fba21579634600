// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The wire: decides each packet's fate, and carries it to a port or the raw endpoint. */
#include <linux/kthread.h>

#include "internal.h"

struct delayed_packet {
	struct timerqueue_node node;
	struct fabric_packet packet;
};

/* Not inline, so that other drivers' packets do not pay for the copy's room. */
static noinline void deliver_to_guest(struct fabric_port *port, const struct fabric_packet *packet)
{
	struct fabric_packet translated = *packet;

	if (fabric_hypervisor_receive(port->fabric, &translated.mad))
		fabric_port_receive(port, &translated);
	else
		fabric_inc(port->fabric, FABRIC_REFUSED);
}

static void deliver(struct fabric *fabric, const struct fabric_packet *packet)
{
	unsigned int index = fabric_addr_host(fabric, &packet->dst) - 1;

	if (index < ARRAY_SIZE(fabric->ports) && fabric->traits.hypervisor)
		deliver_to_guest(&fabric->ports[index], packet);
	else if (index < ARRAY_SIZE(fabric->ports))
		fabric_port_receive(&fabric->ports[index], packet);
	else if (fabric->config.receive)
		fabric->config.receive(fabric->config.context, packet);
}

/* Takes the first packet if it is due by @now, and says when the first is due. */
static struct delayed_packet *take_delayed(struct fabric *fabric, ktime_t now, ktime_t *due)
{
	struct delayed_packet *delayed = NULL;
	struct timerqueue_node *first;

	spin_lock_irq(&fabric->lock);
	first = timerqueue_getnext(&fabric->delayed);
	*due = first ? first->expires : KTIME_MAX;
	if (first && *due <= now) {
		timerqueue_del(&fabric->delayed, first);
		delayed = container_of(first, struct delayed_packet, node);
	}
	spin_unlock_irq(&fabric->lock);
	return delayed;
}

static int delay_thread(void *data)
{
	struct fabric *fabric = data;
	struct delayed_packet *delayed;
	ktime_t due;

	if (fabric->config.punctual)
		sched_set_fifo(current);
	for (;;) {
		set_current_state(TASK_IDLE);
		if (kthread_should_stop())
			break;
		delayed = take_delayed(fabric, ktime_get(), &due);
		if (!delayed) {
			schedule_hrtimeout(due == KTIME_MAX ? NULL : &due, HRTIMER_MODE_ABS);
			continue;
		}
		__set_current_state(TASK_RUNNING);
		deliver(fabric, &delayed->packet);
		kfree(delayed);
		cond_resched();
	}
	__set_current_state(TASK_RUNNING);
	return 0;
}

static void delay(struct fabric *fabric, const struct fabric_packet *packet, ktime_t time)
{
	struct delayed_packet *delayed = kmalloc(sizeof(*delayed), GFP_ATOMIC | __GFP_NOWARN);
	unsigned long flags;

	if (!delayed) {
		fabric_inc(fabric, FABRIC_LOST);
		return;
	}
	timerqueue_init(&delayed->node);
	delayed->node.expires = time;
	delayed->packet = *packet;

	spin_lock_irqsave(&fabric->lock, flags);
	if (timerqueue_add(&fabric->delayed, &delayed->node))
		wake_up_process(fabric->delay_thread);
	spin_unlock_irqrestore(&fabric->lock, flags);
}

int fabric_link_start(struct fabric *fabric)
{
	timerqueue_init_head(&fabric->delayed);
	fabric->delay_thread = kthread_run(delay_thread, fabric, "fabric%u", fabric->subnet);
	return PTR_ERR_OR_ZERO(fabric->delay_thread);
}

void fabric_link_stop(struct fabric *fabric)
{
	struct delayed_packet *delayed;
	ktime_t due;

	kthread_stop(fabric->delay_thread);
	while ((delayed = take_delayed(fabric, KTIME_MAX, &due)))
		kfree(delayed);
}

static bool chance(struct fabric *fabric, unsigned int ppm)
{
	return ppm && prandom_u32_state(&fabric->random) % 1000000 < ppm;
}

static bool fails(struct fabric *fabric, unsigned int *countdown, unsigned int ppm)
{
	return (*countdown && !--*countdown) || chance(fabric, ppm);
}

static void draw_fate(struct fabric *fabric, bool posted, struct fabric_fate *fate)
{
	struct fabric_faults *faults = &fabric->faults;

	fate->lose = chance(fabric, faults->loss_ppm);
	fate->duplicates = chance(fabric, faults->duplicate_ppm);
	fate->delay_us = faults->delay_us;
	if (chance(fabric, faults->reorder_ppm))
		fate->delay_us += 1 + reciprocal_scale(prandom_u32_state(&fabric->random),
						       faults->reorder_us);
	if (!posted)
		return;

	fate->withhold = faults->withhold;
	if (fails(fabric, &faults->fail_post, faults->post_error_ppm))
		fate->post_error = fabric->traits.post_error ?: -EIO;
	else if (fails(fabric, &faults->fail_completion, faults->completion_error_ppm))
		fate->status = IB_WC_GENERAL_ERR;
}

void fabric_decide(struct fabric *fabric, const struct fabric_packet *packet, bool posted,
		   struct fabric_fate *fate)
{
	unsigned long flags;

	*fate = (struct fabric_fate) {};
	if (READ_ONCE(fabric->faulty)) {
		spin_lock_irqsave(&fabric->lock, flags);
		draw_fate(fabric, posted, fate);
		spin_unlock_irqrestore(&fabric->lock, flags);
	}
	if (fabric->config.filter)
		fabric->config.filter(fabric->config.context, packet, fate);
}

int fabric_decide_ah(struct fabric *fabric, unsigned int *delay_us)
{
	unsigned long flags;
	bool fail;

	*delay_us = 0;
	if (!READ_ONCE(fabric->faulty))
		return 0;

	spin_lock_irqsave(&fabric->lock, flags);
	*delay_us = fabric->faults.ah_delay_us;
	fail = fails(fabric, &fabric->faults.fail_ah, fabric->faults.ah_error_ppm);
	spin_unlock_irqrestore(&fabric->lock, flags);
	return fail ? -ENOMEM : 0;
}

void fabric_transmit(struct fabric *fabric, const struct fabric_packet *packet,
		     const struct fabric_fate *fate)
{
	unsigned int copy;

	if (READ_ONCE(fabric->capture))
		fabric_capture_packet(fabric, packet);
	if (fate->lose) {
		fabric_inc(fabric, FABRIC_LOST);
		return;
	}
	for (copy = 0; copy <= fate->duplicates; copy++) {
		if (fate->delay_us)
			delay(fabric, packet, ktime_add_us(ktime_get(), fate->delay_us));
		else
			deliver(fabric, packet);
	}
}

void fabric_inject(struct fabric *fabric, const struct fabric_packet *packet)
{
	struct fabric_fate fate;

	if (WARN_ON(packet->len > sizeof(packet->mad)))
		return;
	fabric_decide(fabric, packet, false, &fate);
	fabric_transmit(fabric, packet, &fate);
}
EXPORT_SYMBOL_GPL(fabric_inject);

void fabric_deliver_at(struct fabric *fabric, const struct fabric_packet *packet, ktime_t time)
{
	delay(fabric, packet, time);
}
EXPORT_SYMBOL_GPL(fabric_deliver_at);

void fabric_set_faults(struct fabric *fabric, const struct fabric_faults *faults)
{
	unsigned long flags;

	spin_lock_irqsave(&fabric->lock, flags);
	fabric->faults = faults ? *faults : (struct fabric_faults) {};
	prandom_seed_state(&fabric->random, fabric->faults.seed);
	WRITE_ONCE(fabric->faulty, !!faults);
	spin_unlock_irqrestore(&fabric->lock, flags);
}
EXPORT_SYMBOL_GPL(fabric_set_faults);
