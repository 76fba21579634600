// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One KUnit suite for each link and driver, with a case for each scenario and
 * stage. The cases are listed at load, when it is known which ib_cm is there. A
 * suite's cases share a device, since making one costs as much as dozens of them.
 */
#include <linux/module.h>

#include "run.h"

struct scenario_case {
	const struct scenario_def *def;
	enum stage stage;
	char name[96];
};

struct link_suite {
	struct kunit_suite kunit;
	unsigned int link;
	struct fabric_config config;
	struct scenario_case *cases;
};

static bool soak;
module_param(soak, bool, 0);
MODULE_PARM_DESC(soak, "Run the long scenarios instead of the others");

static LIST_HEAD(scenarios);
static struct link_suite *running;
static struct fabric *fabric;
static struct ib_device *device;

void scenario_register(struct scenario_def *def)
{
	list_add_tail(&def->node, &scenarios);
}

static void run_case(struct kunit *test)
{
	const struct scenario_case *c = (void *)test->name - offsetof(struct scenario_case, name);
	struct scenario *s = scenario_start(test, fabric, device, running->link);

	if (c->def->where & OURS)
		differs(s);
	reach(s, c->stage);
	c->def->body(s);
	__quiet(scenario_at(s, "at the end"), 0);
}

static void end_case(struct kunit *test)
{
	if (test->priv)
		scenario_stop(test->priv);
	fabric_set_faults(fabric, NULL);
	fabric_release_completions(fabric);
}

/* The filter copies suites, so this goes by name. */
static struct link_suite *find_suite(const char *name);

static int start_suite(struct kunit_suite *suite)
{
	running = find_suite(suite->name);
	running->config.lmc = DEVICE_LMC;
	running->config.receive = run_receive;
	running->config.filter = run_filter;
	running->config.context = &fabric;
	fabric = fabric_create(&running->config);
	if (IS_ERR(fabric))
		return PTR_ERR(fabric);

	device = fabric_add_device(fabric, &(struct fabric_device_config) { DEVICE_ACK_DELAY });
	if (IS_ERR(device))
		fabric_destroy(fabric);
	return PTR_ERR_OR_ZERO(device);
}

static void end_suite(struct kunit_suite *suite)
{
	fabric_destroy(fabric);
}

#define LINK_SUITE(suite, link, ...) {						\
	{ .name = suite, .suite_init = start_suite, .suite_exit = end_suite, .exit = end_case }, \
	link, { __VA_ARGS__ },							\
}

#define DRIVER_SUITE(suite, name, link, ...) \
	LINK_SUITE(suite, (name) | (link), __VA_ARGS__, .driver = FABRIC_##name)

static struct link_suite suites[] = {
	LINK_SUITE("ib", IB, FABRIC_IB),
	LINK_SUITE("ib_grh", IB_GRH, FABRIC_IB, .grh = true),
	LINK_SUITE("opa", OPA, FABRIC_OPA),
	LINK_SUITE("ib_routed", IB_ROUTED, FABRIC_IB),
	LINK_SUITE("roce", ROCE, FABRIC_ROCE_IPV4),
	LINK_SUITE("roce6", ROCE6, FABRIC_ROCE_IPV6),
	LINK_SUITE("roce_routed", ROCE_ROUTED, FABRIC_ROCE_IPV4),
	DRIVER_SUITE("mlx5_ib", MLX5_IB, IB, FABRIC_IB),
	DRIVER_SUITE("mlx5_ib_old", MLX5_IB_OLD, IB, FABRIC_IB),
	DRIVER_SUITE("mlx4_vf", MLX4_VF, IB_GRH, FABRIC_IB, .grh = true),
	DRIVER_SUITE("hfi1", HFI1, OPA, FABRIC_OPA),
	DRIVER_SUITE("mlx5_roce", MLX5_ROCE, ROCE, FABRIC_ROCE_IPV4),
	DRIVER_SUITE("mlx4_roce", MLX4_ROCE, ROCE, FABRIC_ROCE_IPV4),
	DRIVER_SUITE("irdma", IRDMA, ROCE, FABRIC_ROCE_IPV4),
	DRIVER_SUITE("bnxt_re", BNXT_RE, ROCE6, FABRIC_ROCE_IPV6),
	DRIVER_SUITE("erdma", ERDMA, ROCE, FABRIC_ROCE_IPV4),
	DRIVER_SUITE("qedr", QEDR, ROCE, FABRIC_ROCE_IPV4),
	DRIVER_SUITE("hns", HNS, ROCE6, FABRIC_ROCE_IPV6),
	DRIVER_SUITE("ocrdma", OCRDMA, ROCE, FABRIC_ROCE_IPV4),
};

kunit_test_suites(&suites[0].kunit, &suites[1].kunit, &suites[2].kunit, &suites[3].kunit,
		  &suites[4].kunit, &suites[5].kunit, &suites[6].kunit, &suites[7].kunit,
		  &suites[8].kunit, &suites[9].kunit, &suites[10].kunit, &suites[11].kunit,
		  &suites[12].kunit, &suites[13].kunit, &suites[14].kunit, &suites[15].kunit,
		  &suites[16].kunit, &suites[17].kunit, &suites[18].kunit);
static_assert(ARRAY_SIZE(suites) == 19, "list each suite above");

static struct link_suite *find_suite(const char *name)
{
	struct link_suite *suite = suites;

	while (strcmp(suite->kunit.name, name))
		suite++;
	return suite;
}

static bool runs(const struct scenario_def *def, enum stage stage, unsigned int link)
{
	if (soak != !!(def->where & SOAK))
		return false;
	/* A driver's suite has only the scenarios that name the driver. */
	if (!(def->where & (link & ALL_DRIVERS ?: link)))
		return false;
	if (module_is_ours)
		return stage_def(stage)->our_links & link;
	return !(def->where & OURS) && (stage_def(stage)->stock_links & link);
}

static void describe_case(struct link_suite *suite, unsigned int index,
			  const struct scenario_def *def, enum stage stage)
{
	struct scenario_case *c = &suite->cases[index];

	c->def = def;
	c->stage = stage;
	scnprintf(c->name, sizeof(c->name), "%s-%s-%s", def->name, stage_def(stage)->name,
		  suite->kunit.name);
	suite->kunit.test_cases[index] = (struct kunit_case) {
		.run_case = run_case,
		.name = c->name,
		.module_name = KBUILD_MODNAME,
		/* In guest time, of which the idle part is skipped. */
		.attr.speed = KUNIT_SPEED_SLOW,
	};
}

/* Only counts them until the suite has its tables. */
static unsigned int list_cases(struct link_suite *suite)
{
	const struct scenario_def *def;
	unsigned int count = 0, bit;

	list_for_each_entry(def, &scenarios, node) {
		unsigned long stages = def->stages;

		for_each_set_bit(bit, &stages, BITS_PER_LONG) {
			if (!runs(def, BIT(bit), suite->link))
				continue;
			if (suite->cases)
				describe_case(suite, count, def, BIT(bit));
			count++;
		}
	}
	return count;
}

static void scenarios_exit(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(suites); i++) {
		kvfree(suites[i].cases);
		kvfree(suites[i].kunit.test_cases);
	}
}

static int __init scenarios_init(void)
{
	struct link_suite *suite;

	module_is_ours = admin_module_is_ours();
	wire_init();
	for (suite = suites; suite < suites + ARRAY_SIZE(suites); suite++) {
		unsigned int count = list_cases(suite);

		suite->cases = kvcalloc(count, sizeof(*suite->cases), GFP_KERNEL);
		suite->kunit.test_cases = kvcalloc(count + 1, sizeof(struct kunit_case),
						   GFP_KERNEL);
		if (!suite->cases || !suite->kunit.test_cases) {
			scenarios_exit();
			return -ENOMEM;
		}
		list_cases(suite);
	}
	return 0;
}

module_init(scenarios_init);
module_exit(scenarios_exit);
MODULE_DESCRIPTION("Scenarios for ib_cm on the software fabric");
MODULE_LICENSE("Dual BSD/GPL");
