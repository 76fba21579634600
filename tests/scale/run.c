// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Loading the module runs one load on the software fabric, and fails if that does.
 * It is for either ib_cm, and for one CPU on the instruction clock.
 */
#include "load.h"

#include <linux/delay.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/tick.h>

static char *load = "";
module_param(load, charp, 0444);
MODULE_PARM_DESC(load, "Name of the load to run");

unsigned int count;
module_param(count, uint, 0444);
MODULE_PARM_DESC(count, "Its number of REQs");

bool strict;
module_param(strict, bool, 0444);
MODULE_PARM_DESC(strict, "Run it as a test of our module, and not as a benchmark");

struct fabric *fabric;
struct crowd *client, *server, *near_client, *near_server;
bool failed;

unsigned int await(atomic_t *counter, unsigned int goal)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(PATIENCE_MS);

	while (atomic_read(counter) < goal && time_before(jiffies, deadline))
		msleep(POLL_MS);
	return atomic_read(counter);
}

void expect_established(struct crowd *crowd, unsigned int goal)
{
	expect(await(&crowd->established, goal), ==, goal);
	expect(atomic_read(&crowd->size), ==, goal);
	expect(atomic_read(&crowd->errors), ==, 0);
	expect(atomic_read(&crowd->rejected), ==, 0);
}

s64 busy_us(void)
{
	return ktime_to_us(ktime_get()) - get_cpu_idle_time_us(0, NULL);
}

long used_bytes(void)
{
	struct sysinfo info;

	si_meminfo(&info);
	return (info.totalram - info.freeram) << PAGE_SHIFT;
}

static int run_on_devices(const struct load *chosen, struct ib_device *a, struct ib_device *b)
{
	unsigned int connects = chosen->only_probes ? 0 : count;
	int err = -ENOMEM;

	client = crowd_create(fabric, a, 2 * connects);
	/* With room for requests that are shown twice. */
	server = crowd_create(fabric, b, max(2 * connects, count / 5) + PROBES);
	near_client = crowd_create(fabric, a, connects + PROBES);
	near_server = crowd_create(fabric, b, connects + PROBES);
	if (client && server && near_client && near_server) {
		if (chosen->measure)
			bench_run(chosen);
		else
			chosen->check();
		err = 0;
	}
	if (strict) {
		expect(fabric_count(fabric, FABRIC_AH_ATOMIC), ==, 0);
		/* First, so that no time goes on disconnecting. */
		fabric_remove_device(a);
		fabric_remove_device(b);
	} else {
		/* Stock cannot destroy an established ID after its device. Lose the DREQs instead. */
		fabric_set_faults(fabric, &(struct fabric_faults){ .loss_ppm = 1000000 });
	}
	crowd_free(client);
	crowd_free(server);
	crowd_free(near_client);
	crowd_free(near_server);
	return failed ? -EREMOTEIO : err;
}

static int run(const struct load *chosen)
{
	struct ib_device *a, *b;
	int err;

	fabric = fabric_create(&(struct fabric_config){
		.link = chosen->link, .ring_size = 512, .receive = chosen->receive });
	if (IS_ERR(fabric))
		return PTR_ERR(fabric);
	a = fabric_add_device(fabric, NULL);
	b = fabric_add_device(fabric, NULL);
	err = PTR_ERR_OR_ZERO(a) ?: PTR_ERR_OR_ZERO(b) ?: run_on_devices(chosen, a, b);
	fabric_destroy(fabric);
	return err;
}

static const struct load *find_load(const struct load *each)
{
	while (each->name && strcmp(each->name, load))
		each++;
	return each->name ? each : NULL;
}

static int __init loads_init(void)
{
	const struct load *chosen = find_load(bench_loads) ?: find_load(scale_loads) ?:
				    find_load(keepalive_loads);

	return chosen && count >= 100 ? run(chosen) : -EINVAL;
}

static void __exit loads_exit(void)
{
}

module_init(loads_init);
module_exit(loads_exit);
MODULE_DESCRIPTION("Large loads for ib_cm");
MODULE_LICENSE("Dual BSD/GPL");
