// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Stands in for ib_core and the MAD layer, with one InfiniBand device that has two ports. */
#include <linux/slab.h>
#include <rdma/ib_cache.h>

#include "standin.h"

#define PORTS		2
#define SENDS_MAX	32

static struct ib_port_data port_data[] = {
	[1 ... PORTS] = { .immutable.core_cap_flags = RDMA_CORE_PORT_IBA_IB },
};

struct ib_device device = { .phys_port_cnt = PORTS, .port_data = port_data, .dev.init_name = "ib" };
static struct ib_client *client;
static void *client_data;
static struct ib_qp gsi_qp;
static struct ib_mad_agent agents[PORTS + 1];
static unsigned int receiving[PORTS + 1];

bool neighbour_is_unknown;
union cm_msg sent[SENDS_MAX];
unsigned int sent_count;
static struct ib_mad_send_buf *sending[SENDS_MAX];

int ib_register_client(struct ib_client *new_client)
{
	client = new_client;
	return client->add(&device);
}

void device_is_removed(void)
{
	if (client_data)
		client->remove(&device, client_data);
}

void ib_unregister_client(struct ib_client *old_client)
{
	device_is_removed();
}

void ib_set_client_data(struct ib_device *ib, struct ib_client *owner, void *data)
{
	client_data = data;
}

/* For ib_get_client_data(), which is inline. */
void *xa_load(struct xarray *array, unsigned long index)
{
	return client_data;
}

struct ib_mad_agent *ib_register_mad_agent(struct ib_device *ib, u32 port_num, enum ib_qp_type type,
					   struct ib_mad_reg_req *request, u8 rmpp_version,
					   ib_mad_send_handler send_handler,
					   ib_mad_recv_handler recv_handler, void *context, u32 flags)
{
	/* No race has a Get, and the module does without that agent. */
	if (test_bit(IB_MGMT_METHOD_GET, request->method_mask))
		return ERR_PTR(-EINVAL);
	agents[port_num] = (struct ib_mad_agent) {
		.qp = &gsi_qp,
		.send_handler = send_handler,
		.recv_handler = recv_handler,
		.context = context,
	};
	return &agents[port_num];
}

static bool is_zero(void *count)
{
	return !*(unsigned int *)count;
}

void ib_unregister_mad_agent(struct ib_mad_agent *agent)
{
	agent->recv_handler = NULL;
	context_wait(is_zero, &receiving[agent - agents]);
	sends_complete();
	agent->send_handler = NULL;
}

struct received {
	struct ib_mad_recv_wc header;
	struct ib_wc wc;
	union cm_msg msg;
};

void port_receives(u32 port_num, const union cm_msg *msg)
{
	struct ib_mad_agent *agent = &agents[port_num];
	struct received *received;

	if (!agent->recv_handler)
		return;
	received = kzalloc(sizeof(*received), GFP_KERNEL);
	received->msg = *msg;
	received->wc.slid = PEER_LID;
	received->wc.byte_len = sizeof(struct ib_grh) + sizeof(*msg);
	received->header.wc = &received->wc;
	received->header.recv_buf.mad = (void *)&received->msg;
	receiving[port_num]++;
	agent->recv_handler(agent, NULL, &received->header);
	receiving[port_num]--;
}

void ib_free_recv_mad(struct ib_mad_recv_wc *received)
{
	kfree(received);
}

struct ib_mad_send_buf *ib_create_send_mad(struct ib_mad_agent *agent, u32 qpn, u16 pkey_index,
					   int rmpp, int header_len, int data_len, gfp_t flags,
					   u8 base_version)
{
	struct ib_mad_send_buf *buf = kzalloc(sizeof(*buf) + header_len + data_len, flags);

	promise(agent->send_handler);
	buf->mad = buf + 1;
	buf->mad_agent = agent;
	return buf;
}

int ib_post_send_mad(struct ib_mad_send_buf *buf, struct ib_mad_send_buf **bad)
{
	promise(sent_count < SENDS_MAX);
	sent[sent_count] = *(union cm_msg *)buf->mad;
	sending[sent_count++] = buf;
	return 0;
}

void sends_complete(void)
{
	for (unsigned int i = 0; i < sent_count; i++) {
		struct ib_mad_send_wc wc = { .send_buf = xchg(&sending[i], NULL) };

		if (wc.send_buf)
			wc.send_buf->mad_agent->send_handler(wc.send_buf->mad_agent, &wc);
	}
}

void ib_free_send_mad(struct ib_mad_send_buf *buf)
{
	kfree(buf);
}

struct ib_ah *rdma_create_ah(struct ib_pd *pd, struct rdma_ah_attr *attr, u32 flags)
{
	return kzalloc(sizeof(struct ib_ah), GFP_KERNEL);
}

int rdma_destroy_ah_user(struct ib_ah *ah, u32 flags, struct ib_udata *udata)
{
	kfree(ah);
	return 0;
}

/* On RoCE this is where a request finds that it must wait for its sender's MAC. */
int ib_init_ah_attr_from_wc(struct ib_device *ib, u32 port_num, const struct ib_wc *wc,
			    const struct ib_grh *grh, struct rdma_ah_attr *attr)
{
	*attr = (struct rdma_ah_attr) { .type = RDMA_AH_ATTR_TYPE_IB, .ib.dlid = wc->slid };
	return neighbour_is_unknown ? -EAGAIN : 0;
}

int ib_init_ah_attr_from_path(struct ib_device *ib, u32 port_num, struct sa_path_rec *path,
			      struct rdma_ah_attr *attr, const struct ib_gid_attr *sgid_attr)
{
	*attr = (struct rdma_ah_attr) { .type = RDMA_AH_ATTR_TYPE_IB, .ib.dlid = PEER_LID };
	return 0;
}

const struct ib_gid_attr *rdma_find_gid(struct ib_device *ib, const union ib_gid *gid,
					enum ib_gid_type type, struct net_device *ndev)
{
	static const struct ib_gid_attr first = { .device = &device, .port_num = 1 };

	return &first;
}
