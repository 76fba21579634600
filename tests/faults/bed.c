// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/module.h>
#include <linux/sched/stat.h>

#include "bed.h"

static void bed_release(void *data)
{
	struct bed *bed = data;
	struct kunit *test = bed->test;

	slab_stop_failing();
	if (admin_module_is_ours())
		KUNIT_EXPECT_EQ(test, fabric_count(bed->fabric, FABRIC_AH_ATOMIC), 0);
	fabric_destroy(bed->fabric);
	if (bed->client)
		put_device(&bed->client->dev);
	if (bed->server)
		put_device(&bed->server->dev);
	if (admin_module_is_ours())
		assert_eventually(test, !admin_stat(test, "live", NULL));
}

static struct ib_device *add_device(struct bed *bed)
{
	struct ib_device *device = fabric_add_device(bed->fabric, NULL);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(bed->test, device);
	get_device(&device->dev);
	return device;
}

struct bed *bed_create(struct kunit *test, const struct fabric_config *config)
{
	struct bed *bed = kunit_kzalloc(test, sizeof(*bed), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, bed);
	bed->test = test;
	bed->fabric = fabric_create(config);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, bed->fabric);
	assert_ok(test, kunit_add_action_or_reset(test, bed_release, bed));
	bed->client = add_device(bed);
	bed->server = add_device(bed);
	return bed;
}
EXPORT_SYMBOL_GPL(bed_create);

struct pair *bed_pair(struct bed *bed)
{
	struct sa_path_rec path;

	fabric_path(bed->fabric, CLIENT_HOST, SERVER_HOST, &path);
	return pair_create(bed->test, bed->client, bed->server, &path);
}
EXPORT_SYMBOL_GPL(bed_pair);

void bed_expect_working(struct bed *bed)
{
	struct pair *pair = bed_pair(bed);

	pair_reach(pair, IB_CM_TIMEWAIT);
	pair_free(pair);
}
EXPORT_SYMBOL_GPL(bed_expect_working);

void bed_settle(void)
{
	while (!single_task_running())
		usleep_range(200, 300);
}
EXPORT_SYMBOL_GPL(bed_settle);

void bed_inject(struct bed *bed, const struct fabric_packet *packet)
{
	fabric_inject(bed->fabric, packet);
	bed_settle();
}
EXPORT_SYMBOL_GPL(bed_inject);

void bed_request(struct bed *bed, unsigned int host, __be64 service_id)
{
	struct fabric_packet packet;

	forge_req(bed->fabric, host, SERVER_HOST, service_id, fresh_qpn(), &packet);
	bed_inject(bed, &packet);
}
EXPORT_SYMBOL_GPL(bed_request);

const char *link_name(enum fabric_link link)
{
	static const char * const names[] = {
		[FABRIC_IB] = "IB",
		[FABRIC_OPA] = "OPA",
		[FABRIC_ROCE_IPV4] = "RoCE IPv4",
		[FABRIC_ROCE_IPV6] = "RoCE IPv6",
	};

	return names[link];
}
EXPORT_SYMBOL_GPL(link_name);

const void *link_gen_params(const void *previous, char *description)
{
	static const enum fabric_link links[LINKS] = {
		FABRIC_IB, FABRIC_OPA, FABRIC_ROCE_IPV4, FABRIC_ROCE_IPV6,
	};
	const enum fabric_link *link = previous ? previous + sizeof(*link) : links;

	if (link == links + LINKS)
		return NULL;
	strscpy(description, link_name(*link), KUNIT_PARAM_DESC_SIZE);
	return link;
}
EXPORT_SYMBOL_GPL(link_gen_params);

MODULE_DESCRIPTION("Devices and allocation faults for the ib_cm fault suites");
MODULE_LICENSE("Dual BSD/GPL");
