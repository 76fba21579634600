// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes the mistakes of a new consumer while it loads. Before each it logs words that the
 * reason for the refusal must have, for the suite to look for in the line that follows.
 */
#include <linux/module.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>

#include "fabric/fabric.h"

#define SERVICE_ID	cpu_to_be64(0x1000000000000002ULL)

static unsigned int surprises;

#define refused(err, words, call) do {			\
	pr_info("misuse: %s\n", words);			\
	surprises += (call) != (err);			\
} while (0)

/* A request that is right but for @mistake, which changes req, path or other. */
#define req_refused(err, words, mistake) do {				\
	struct sa_path_rec path = *right, other = *right;		\
	struct ib_cm_req_param req = {					\
		.primary_path = &path, .alternate_path = &other,	\
		.service_id = SERVICE_ID, .qp_type = IB_QPT_RC,		\
	};								\
									\
	mistake;							\
	refused(err, words, ib_send_cm_req(id, &req));			\
} while (0)

static int handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	return 0;
}

static void misuse_requests(struct ib_cm_id *id, const struct sa_path_rec *right)
{
	static const u8 data[IB_CM_REQ_PRIVATE_DATA_SIZE + 1];

	req_refused(-EINVAL, "qp_type", req.qp_type = IB_QPT_UD);
	req_refused(-EINVAL, "primary_path is NULL", req.primary_path = NULL);
	req_refused(-EINVAL, "alternate_path has another mtu", other.mtu++);
	req_refused(-EINVAL, "private_data_len is 93",
		    (req.private_data = data, req.private_data_len = sizeof(data)));
	req_refused(-EINVAL, "needs ppath_sgid_attr", path.roce.route_resolved = false);
	req_refused(-EINVAL, "sgid", path.sgid.raw[15] ^= 0x80);
	req_refused(-ENOENT, "pkey, 0x1234", path.pkey = other.pkey = cpu_to_be16(0x1234));
}

static void misuse_others(struct ib_cm_id *id)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTR };
	static u8 ari[IB_CM_REJ_ARI_LENGTH + 1];
	int mask;

	refused(-EINVAL, "does not allow ib_send_cm_rtu()", ib_send_cm_rtu(id, NULL, 0));
	refused(-EINVAL, "ari_length is 73", ib_send_cm_rej(id, 1, ari, sizeof(ari), NULL, 0));
	refused(-EINVAL, "path is NULL", ib_send_cm_sidr_req(id, &(struct ib_cm_sidr_req_param) {}));
	refused(-EINVAL, "qp_state 2", ib_cm_init_qp_attr(id, &attr, &mask));
	refused(-EINVAL, "no alternate path", ib_cm_notify(id, IB_EVENT_PATH_MIG));
	refused(-EINVAL, "service_id", ib_cm_listen(id, IB_CM_ASSIGN_SERVICE_ID | cpu_to_be64(1)));
}

static int misuse(struct fabric *fabric)
{
	struct ib_device *device = fabric_add_device(fabric, NULL);
	struct sa_path_rec path;
	struct ib_cm_id *id;

	if (IS_ERR(device))
		return PTR_ERR(device);
	id = ib_create_cm_id(device, handler, NULL);
	if (IS_ERR(id))
		return PTR_ERR(id);
	fabric_path(fabric, fabric_port_host(device, 1), FABRIC_FIRST_REMOTE, &path);
	misuse_requests(id, &path);
	misuse_others(id);
	ib_destroy_cm_id(id);
	return surprises ? -EPROTO : 0;
}

static int __init misuse_init(void)
{
	struct fabric *fabric = fabric_create(&(struct fabric_config) { .link = FABRIC_ROCE_IPV4 });
	int err;

	if (IS_ERR(fabric))
		return PTR_ERR(fabric);
	err = misuse(fabric);
	fabric_destroy(fabric);
	return err;
}
module_init(misuse_init);

static void __exit misuse_exit(void)
{
}
module_exit(misuse_exit);

MODULE_DESCRIPTION("A test of the CM's reasons for refusing a call");
MODULE_LICENSE("Dual BSD/GPL");
