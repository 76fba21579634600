// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each port's message counters, under the names that the stock module gives them in sysfs. */
#include <rdma/ib_sysfs.h>

#include "admin/admin.h"
#include "device/device.h"

struct cm_counter_file {
	struct ib_port_attribute attribute;
	enum cm_counter counter;
	enum cm_msg_type type;
};

static ssize_t cm_counter_show(struct ib_device *device, u32 port_num,
			       struct ib_port_attribute *attribute, char *buf)
{
	struct cm_counter_file *file = container_of(attribute, struct cm_counter_file, attribute);
	struct cm_device *dev = cm_device_get(device);
	long count;

	if (!dev)
		return -ENODEV;
	count = atomic_long_read(&cm_device_port(dev, port_num)->counts[file->counter][file->type]);
	cm_device_put(dev);
	return sysfs_emit(buf, "%ld\n", count);
}

#define CM_COUNTER_FILE(which, msg_type, file)					\
	(&(&(struct cm_counter_file) {						\
		.attribute = __ATTR(file, 0444, cm_counter_show, NULL),		\
		.counter = (which),						\
		.type = CM_MSG_##msg_type,					\
	})->attribute.attr)

#define CM_COUNTER_GROUP(which, directory)					\
	(&(const struct attribute_group) {					\
		.name = (directory),						\
		.attrs = (struct attribute *[]) {				\
			CM_COUNTER_FILE(which, REQ, req),			\
			CM_COUNTER_FILE(which, MRA, mra),			\
			CM_COUNTER_FILE(which, REJ, rej),			\
			CM_COUNTER_FILE(which, REP, rep),			\
			CM_COUNTER_FILE(which, RTU, rtu),			\
			CM_COUNTER_FILE(which, DREQ, dreq),			\
			CM_COUNTER_FILE(which, DREP, drep),			\
			CM_COUNTER_FILE(which, SIDR_REQ, sidr_req),		\
			CM_COUNTER_FILE(which, SIDR_REP, sidr_rep),		\
			CM_COUNTER_FILE(which, LAP, lap),			\
			CM_COUNTER_FILE(which, APR, apr),			\
			NULL							\
		},								\
	})

const struct attribute_group *cm_counter_groups[] = {
	CM_COUNTER_GROUP(CM_TX_MSGS, "cm_tx_msgs"),
	CM_COUNTER_GROUP(CM_TX_RETRIES, "cm_tx_retries"),
	CM_COUNTER_GROUP(CM_RX_MSGS, "cm_rx_msgs"),
	CM_COUNTER_GROUP(CM_RX_DUPLICATES, "cm_rx_duplicates"),
	NULL
};
