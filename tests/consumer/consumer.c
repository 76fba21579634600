// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/module.h>

#include "consumer.h"

static DEFINE_SPINLOCK(shares_lock);
static LIST_HEAD(shares);

u32 fresh_qpn(void)
{
	static atomic_t last = ATOMIC_INIT(0x100000);

	return atomic_inc_return(&last);
}
EXPORT_SYMBOL_GPL(fresh_qpn);

static struct consumer *find_share(const struct ib_cm_id *request)
{
	struct consumer_share *share;
	struct consumer *oldest = NULL;

	spin_lock(&shares_lock);
	list_for_each_entry_reverse(share, &shares, node)
		if (share->device == request->device && share->service_id == request->service_id)
			oldest = share->consumer;
	spin_unlock(&shares_lock);
	return oldest;
}

static struct consumer *adopt(struct ib_cm_id *id, const struct ib_cm_event *request)
{
	struct consumer *listener = id->context ?: find_share(id);
	struct consumer *consumer = listener->observer->admit(listener, request);

	if (!IS_ERR(consumer)) {
		*consumer = (struct consumer) { listener->cm, listener->observer, id, id->context };
		id->context = consumer;
	}
	return consumer;
}

static int consumer_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct consumer *consumer = id->context;

	if (event->event == IB_CM_REQ_RECEIVED || event->event == IB_CM_SIDR_REQ_RECEIVED)
		consumer = adopt(id, event);
	return PTR_ERR_OR_ZERO(consumer) ?: consumer->observer->event(consumer, event);
}

int consumer_create(struct consumer *consumer, struct ib_device *device)
{
	struct ib_cm_id *id = consumer->cm->create(device, consumer_handler, consumer);

	if (!IS_ERR(id))
		consumer->id = id;
	return PTR_ERR_OR_ZERO(id);
}
EXPORT_SYMBOL_GPL(consumer_create);

int consumer_listen(struct consumer *consumer, struct ib_device *device, __be64 service_id)
{
	return consumer_create(consumer, device) ?: consumer->cm->listen(consumer->id, service_id);
}
EXPORT_SYMBOL_GPL(consumer_listen);

int consumer_share(struct consumer *consumer, struct consumer_share *share,
		   struct ib_device *device, __be64 service_id)
{
	struct ib_cm_id *id = consumer->cm->insert_listen(device, consumer_handler, service_id);

	if (IS_ERR(id))
		return PTR_ERR(id);
	consumer->id = id;
	*share = (struct consumer_share) { consumer, device, id->service_id };
	spin_lock(&shares_lock);
	list_add_tail(&share->node, &shares);
	spin_unlock(&shares_lock);
	return 0;
}

void consumer_unshare(struct consumer_share *share)
{
	spin_lock(&shares_lock);
	list_del(&share->node);
	spin_unlock(&shares_lock);
}

void consumer_destroy(struct consumer *consumer)
{
	if (consumer->id)
		consumer->cm->destroy(consumer->id);
	consumer->id = NULL;
}
EXPORT_SYMBOL_GPL(consumer_destroy);

int consumer_connect(struct consumer *consumer, struct sa_path_rec *path, __be64 service_id,
		     u32 psn)
{
	struct ib_cm_req_param req = {
		.primary_path = path,
		.service_id = service_id,
		.qp_num = fresh_qpn(),
		.qp_type = IB_QPT_RC,
		.starting_psn = psn,
		.local_cm_response_timeout = 20,
		.remote_cm_response_timeout = 20,
		.max_cm_retries = 15,
	};

	return consumer->cm->req(consumer->id, &req);
}
EXPORT_SYMBOL_GPL(consumer_connect);

int consumer_disconnect(struct consumer *consumer)
{
	return consumer->cm->dreq(consumer->id, NULL, 0);
}
EXPORT_SYMBOL_GPL(consumer_disconnect);

static int agree_to_request(struct consumer *consumer, bool sidr)
{
	u32 qpn = fresh_qpn();

	if (sidr)
		return consumer->cm->sidr_rep(consumer->id,
					      &(struct ib_cm_sidr_rep_param) { .qp_num = qpn });
	return consumer->cm->rep(consumer->id, &(struct ib_cm_rep_param) { .qp_num = qpn });
}

int consumer_agree(struct consumer *consumer, enum ib_cm_event_type event)
{
	switch (event) {
	case IB_CM_REQ_RECEIVED:
	case IB_CM_SIDR_REQ_RECEIVED:
		return agree_to_request(consumer, event == IB_CM_SIDR_REQ_RECEIVED);
	case IB_CM_REP_RECEIVED:
		return consumer->cm->rtu(consumer->id, NULL, 0);
	case IB_CM_DREQ_RECEIVED:
		return consumer->cm->drep(consumer->id, NULL, 0);
	default:
		return 0;
	}
}
EXPORT_SYMBOL_GPL(consumer_agree);

MODULE_DESCRIPTION("The consumer of the ib_cm test suites");
MODULE_LICENSE("Dual BSD/GPL");
