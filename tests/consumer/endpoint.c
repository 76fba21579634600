// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/wait.h>

#include "admin.h"
#include "endpoint.h"

/* Not per endpoint: a case may free one as soon as it sees its last event. */
static DEFINE_SPINLOCK(endpoint_lock);
static DECLARE_WAIT_QUEUE_HEAD(endpoint_changed);
static const struct cm_calls linked_calls = CM_CALLS(NULL);

/*
 * Fault injection spares these, so that it hits the CM and not its witness.
 * Without I/O, or kmemleak's records of them would count against the CM.
 */
#define GFP_WITNESS (GFP_NOIO | __GFP_NOFAIL)

#define LOCAL(type)\
	[IB_CM_##type] = { #type }
#define RECEIVED(message)\
	[IB_CM_##message##_RECEIVED] = { #message "_RECEIVED", IB_CM_##message##_PRIVATE_DATA_SIZE }

static const struct {
	const char *name;
	size_t private_data_size;
} event_types[] = {
	RECEIVED(REQ), RECEIVED(MRA), RECEIVED(REJ), RECEIVED(REP),
	RECEIVED(RTU), RECEIVED(DREQ), RECEIVED(DREP), RECEIVED(LAP),
	RECEIVED(APR), RECEIVED(SIDR_REQ), RECEIVED(SIDR_REP),
	LOCAL(REQ_ERROR), LOCAL(REP_ERROR), LOCAL(DREQ_ERROR), LOCAL(LAP_ERROR),
	LOCAL(SIDR_REQ_ERROR), LOCAL(USER_ESTABLISHED), LOCAL(TIMEWAIT_EXIT),
};

const char *event_name(enum ib_cm_event_type type)
{
	return event_types[type].name;
}
EXPORT_SYMBOL_GPL(event_name);

__be64 fresh_service_id(void)
{
	return cpu_to_be64(0x1000000000000000ULL | fresh_qpn());
}
EXPORT_SYMBOL_GPL(fresh_service_id);

static void *copy_unless_null(void *to, const void *from, size_t size)
{
	return from ? memcpy(to, from, size) : NULL;
}

static struct record *record_event(const struct ib_cm_id *id,
				   const struct ib_cm_event *event)
{
	struct record *r = kzalloc(sizeof(*r), GFP_WITNESS);
	size_t size = event_types[event->event].private_data_size;

	r->time = ktime_get();
	r->id = *id;
	r->event = *event;
	if (size)
		r->event.private_data = copy_unless_null(r->private_data,
							 event->private_data, size);

#define KEEP(field, copy) (r->event.param.field = \
	copy_unless_null(&r->copy, event->param.field, sizeof(r->copy)))
	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		KEEP(req_rcvd.primary_path, primary_path);
		KEEP(req_rcvd.alternate_path, alternate_path);
		KEEP(req_rcvd.ppath_sgid_attr, sgid_attr);
		break;
	case IB_CM_REJ_RECEIVED:
		KEEP(rej_rcvd.ari, info);
		break;
	case IB_CM_LAP_RECEIVED:
		KEEP(lap_rcvd.alternate_path, alternate_path);
		break;
	case IB_CM_APR_RECEIVED:
		KEEP(apr_rcvd.apr_info, info);
		break;
	case IB_CM_SIDR_REQ_RECEIVED:
		KEEP(sidr_req_rcvd.sgid_attr, sgid_attr);
		break;
	case IB_CM_SIDR_REP_RECEIVED:
		KEEP(sidr_rep_rcvd.info, info);
		KEEP(sidr_rep_rcvd.sgid_attr, sgid_attr);
		break;
	default:
		break;
	}
#undef KEEP
	return r;
}

static struct endpoint *endpoint_alloc(struct kunit *test)
{
	struct endpoint *ep = kzalloc(sizeof(*ep), GFP_WITNESS);

	ep->test = test;
	INIT_LIST_HEAD(&ep->records);
	INIT_LIST_HEAD(&ep->seen_records);
	INIT_LIST_HEAD(&ep->requests);
	INIT_LIST_HEAD(&ep->seen_requests);
	INIT_LIST_HEAD(&ep->node);
	return ep;
}

#define endpoint_of(ptr) container_of(ptr, struct endpoint, consumer)

static struct consumer *endpoint_admit(struct consumer *consumer, const struct ib_cm_event *request)
{
	struct endpoint *listener = endpoint_of(consumer), *ep = endpoint_alloc(listener->test);

	ep->listener = listener;
	ep->hook = READ_ONCE(listener->hook);
	ep->hook_data = READ_ONCE(listener->hook_data);
	ep->verdict = READ_ONCE(listener->verdict);
	return &ep->consumer;
}

static int endpoint_event(struct consumer *consumer, const struct ib_cm_event *event)
{
	struct endpoint *ep = endpoint_of(consumer), *listener = ep->listener;
	struct record *record = record_event(consumer->id, event);
	const char *name = event_name(event->event);
	bool overlaps, late;
	endpoint_hook *hook;
	int verdict;

	might_sleep();
	if (listener) {
		record->id.context = consumer->inherited;
		ep->id = consumer->id;
		ep->listener = NULL;
	}

	scoped_guard(spinlock, &endpoint_lock) {
		overlaps = ep->in_handler;
		ep->in_handler = true;
	}
	KUNIT_EXPECT_FALSE_MSG(ep->test, overlaps, "%s overlaps another event", name);

	hook = READ_ONCE(ep->hook);
	verdict = hook ? hook(ep, event) : READ_ONCE(ep->verdict);

	late = READ_ONCE(ep->gone) || (listener && consumer->inherited && READ_ONCE(listener->gone));
	KUNIT_EXPECT_FALSE_MSG(ep->test, late, "%s handled after destroy", name);

	scoped_guard(spinlock, &endpoint_lock) {
		/* Only one of the two ways of destroying an ID may be used. */
		if (ep->destroying)
			verdict = 0;
		if (verdict) {
			ep->destroying = true;
			ep->gone = true;
		}
		ep->in_handler = false;
		ep->events++;
		list_add_tail(&record->node, &ep->records);
		if (listener) {
			listener->events++;
			list_add_tail(&ep->node, &listener->requests);
		}
	}
	wake_up_all(&endpoint_changed);
	return verdict;
}

static const struct observer recorder = { endpoint_admit, endpoint_event };

void endpoint_destroy_with(struct endpoint *ep, void (*destroy)(struct ib_cm_id *))
{
	scoped_guard(spinlock, &endpoint_lock) {
		if (ep->destroying)
			return;
		ep->destroying = true;
	}
	destroy(ep->id);
	WRITE_ONCE(ep->gone, true);
}
EXPORT_SYMBOL_GPL(endpoint_destroy_with);

/*
 * Stock's destroy does not wait for an *_ERROR event that is on its way, and a
 * case may end just as a message times out. Sleeping lets that handler finish.
 */
static void destroy_and_settle(struct ib_cm_id *id)
{
	ib_destroy_cm_id(id);
	if (!admin_module_is_ours())
		fsleep(8 * USEC_PER_MSEC);
}

static void endpoint_release(void *endpoint)
{
	struct endpoint *ep = endpoint, *request, *next_request;
	struct record *record, *next_record;

	if (ep->id)
		endpoint_destroy_with(ep, destroy_and_settle);
	if (ep->share.consumer)
		consumer_unshare(&ep->share);
	scoped_guard(spinlock, &endpoint_lock) {
		list_del(&ep->node);
		list_splice(&ep->seen_requests, &ep->requests);
	}
	list_for_each_entry_safe(request, next_request, &ep->requests, node)
		endpoint_release(request);

	list_splice(&ep->seen_records, &ep->records);
	list_for_each_entry_safe(record, next_record, &ep->records, node)
		kfree(record);
	kfree(ep);
}

void endpoint_free(struct endpoint *ep)
{
	/* A request has no action of its own: its listener's covers it. */
	if (ep->device)
		kunit_release_action(ep->test, endpoint_release, ep);
	else
		endpoint_release(ep);
}
EXPORT_SYMBOL_GPL(endpoint_free);

static struct endpoint *endpoint_for_case(struct kunit *test, struct ib_device *device)
{
	struct endpoint *ep = endpoint_alloc(test);

	ep->consumer = (struct consumer) { &linked_calls, &recorder };
	ep->device = device;
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, endpoint_release, ep), 0);
	return ep;
}

struct endpoint *endpoint_try_create(struct kunit *test, struct ib_device *device)
{
	struct endpoint *ep = endpoint_for_case(test, device);
	int err = consumer_create(&ep->consumer, device);

	if (err) {
		KUNIT_EXPECT_EQ(test, err, -ENOMEM);
		endpoint_free(ep);
		return NULL;
	}
	ep->id = ep->consumer.id;
	return ep;
}
EXPORT_SYMBOL_GPL(endpoint_try_create);

struct endpoint *endpoint_create(struct kunit *test, struct ib_device *device)
{
	struct endpoint *ep = endpoint_try_create(test, device);

	KUNIT_ASSERT_NOT_NULL(test, ep);
	return ep;
}
EXPORT_SYMBOL_GPL(endpoint_create);

struct endpoint *endpoint_listen(struct kunit *test, struct ib_device *device,
				 __be64 service_id)
{
	struct endpoint *ep = endpoint_create(test, device);

	KUNIT_ASSERT_EQ(test, ib_cm_listen(ep->id, service_id), 0);
	return ep;
}
EXPORT_SYMBOL_GPL(endpoint_listen);

struct endpoint *endpoint_listen_shared(struct kunit *test, struct ib_device *device,
					__be64 service_id)
{
	struct endpoint *ep = endpoint_for_case(test, device);

	KUNIT_ASSERT_EQ(test, consumer_share(&ep->consumer, &ep->share, device, service_id), 0);
	ep->id = ep->consumer.id;
	return ep;
}
EXPORT_SYMBOL_GPL(endpoint_listen_shared);

static struct list_head *take_first(struct list_head *queue, struct list_head *seen,
				    unsigned int ms)
{
	struct list_head *first = NULL;

	wait_event_timeout(endpoint_changed, !list_empty(queue), msecs_to_jiffies(ms));

	spin_lock(&endpoint_lock);
	if (!list_empty(queue)) {
		first = queue->next;
		list_move(first, seen);
	}
	spin_unlock(&endpoint_lock);
	return first;
}

struct record *endpoint_next(struct endpoint *ep, unsigned int ms)
{
	struct list_head *node = take_first(&ep->records, &ep->seen_records, ms);

	return node ? list_entry(node, struct record, node) : NULL;
}
EXPORT_SYMBOL_GPL(endpoint_next);

struct endpoint *endpoint_next_request(struct endpoint *listener, unsigned int ms)
{
	struct list_head *node = take_first(&listener->requests,
					    &listener->seen_requests, ms);

	return node ? list_entry(node, struct endpoint, node) : NULL;
}
EXPORT_SYMBOL_GPL(endpoint_next_request);

struct record *__endpoint_expect(struct endpoint *ep, enum ib_cm_event_type type,
				 unsigned int ms, const char *where)
{
	struct record *record = endpoint_next(ep, ms);

	if (!record || record->event.event != type)
		KUNIT_FAIL_AND_ABORT(ep->test, "%s: expected %s, got %s", where,
				     event_name(type),
				     record ? event_name(record->event.event) : "nothing");
	return record;
}
EXPORT_SYMBOL_GPL(__endpoint_expect);

struct endpoint *__endpoint_request(struct endpoint *listener, const char *where)
{
	struct endpoint *ep = endpoint_next_request(listener, PATIENCE_MS);

	if (!ep)
		KUNIT_FAIL_AND_ABORT(listener->test, "%s: expected a request", where);
	return ep;
}
EXPORT_SYMBOL_GPL(__endpoint_request);

void __endpoint_expect_silence(struct endpoint *ep, unsigned int ms, const char *where)
{
	struct record *record = endpoint_next(ep, ms);

	if (record || endpoint_next_request(ep, 0))
		KUNIT_FAIL_AND_ABORT(ep->test, "%s: expected silence, got %s", where,
				     record ? event_name(record->event.event) : "a request");
}
EXPORT_SYMBOL_GPL(__endpoint_expect_silence);

int endpoint_agree(struct endpoint *ep, const struct ib_cm_event *event)
{
	consumer_agree(&ep->consumer, event->event);
	return 0;
}
EXPORT_SYMBOL_GPL(endpoint_agree);
