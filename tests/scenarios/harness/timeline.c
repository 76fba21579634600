// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The steps of a timeline: what is sent, what must come, and when. */
#include <linux/string_helpers.h>

#include "run.h"

/* Millions of instructions: many times what any message takes on the debug kernel. */
#define SETTLE_MS	8
#define PROMPT_MS	100
#define TICK_MS		(MSEC_PER_SEC / HZ)

static DEFINE_SPINLOCK(run_lock);
static DECLARE_WAIT_QUEUE_HEAD(arrived);
static struct run *current_run;

#define fail(s, format, ...) \
	KUNIT_FAIL((s)->test, "%s: " format, (s)->run->where, ##__VA_ARGS__)
#define abort(s, format, ...) \
	KUNIT_FAIL_AND_ABORT((s)->test, "%s: " format, (s)->run->where, ##__VA_ARGS__)

void run_set_current(struct run *run)
{
	spin_lock_irq(&run_lock);
	current_run = run;
	spin_unlock_irq(&run_lock);
}

static bool for_current_run(struct fabric *fabric, const struct fabric_packet *packet)
{
	unsigned int host = fabric_addr_host(fabric, &packet->dst) % FABRIC_FIRST_ROUTED;

	/* A packet for no host at all is kept, so that it fails the case. */
	return current_run && (host >= current_run->first_host || host < FABRIC_FIRST_REMOTE);
}

void run_receive(void *context, const struct fabric_packet *packet)
{
	struct arrival *arrival;
	unsigned long flags;

	spin_lock_irqsave(&run_lock, flags);
	if (for_current_run(*(struct fabric **)context, packet)) {
		arrival = kmalloc(sizeof(*arrival), GFP_ATOMIC);
		if (!WARN_ON(!arrival)) {
			arrival->time = ktime_get();
			arrival->packet = *packet;
			list_add_tail(&arrival->node, &current_run->arrivals);
		}
	}
	spin_unlock_irqrestore(&run_lock, flags);
	wake_up(&arrived);
}

void run_filter(void *context, const struct fabric_packet *packet, struct fabric_fate *fate)
{
	unsigned int host = fabric_addr_host(*(struct fabric **)context, &packet->dst);
	struct scenario *s;
	unsigned long flags;

	spin_lock_irqsave(&run_lock, flags);
	if (current_run)
		list_for_each_entry(s, &current_run->connections, node)
			if (s->peer == host && memchr_inv(&s->fate, 0, sizeof(s->fate)))
				*fate = s->fate;
	if (current_run && current_run->to_lose && current_run->to_lose == wire_type(packet)) {
		current_run->to_lose = 0;
		fate->lose = true;
	}
	spin_unlock_irqrestore(&run_lock, flags);
}

void lose_next(struct scenario *s, enum message type)
{
	s->run->to_lose = type;
}

void *run_alloc(struct scenario *s, size_t size)
{
	void *memory = kunit_kzalloc(s->test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(s->test, memory);
	return memory;
}

struct scenario *scenario_at(struct scenario *s, const char *where)
{
	s->run->where = where;
	return s;
}

void __check(struct scenario *s, const char *what, s64 value, s64 expected, bool fatal)
{
	if (value != expected && fatal)
		abort(s, "%s is %lld", what, value);
	if (value != expected)
		fail(s, "%s is %lld (%#llx), not %lld (%#llx)", what, value, value, expected,
		     expected);
}

void __check_range(struct scenario *s, const char *what, s64 value, s64 min, s64 max)
{
	if (value < min || value > max)
		fail(s, "%s is %lld, not %lld to %lld", what, value, min, max);
}

void note_local_id(struct scenario *s)
{
	if (!s->ep->gone)
		s->local_id = be32_to_cpu(s->id->local_id);
}

void settle(void)
{
	fsleep(SETTLE_MS * USEC_PER_MSEC);
}

void between(struct scenario *s, unsigned int min_ms, unsigned int max_ms)
{
	s->run->min_ms = min_ms;
	s->run->max_ms = max_ms;
}

/* The timer wheel is up to an eighth late, and repeats have some jitter on top. */
void after(struct scenario *s, unsigned int ms)
{
	between(s, ms - min(ms, ms / 8 + TICK_MS), ms + ms / 4 + 3 * TICK_MS);
}

static unsigned int patience_ms(struct scenario *s)
{
	return s->run->max_ms + PROMPT_MS;
}

static void step_happened(struct scenario *s, const char *what, ktime_t time)
{
	struct run *run = s->run;
	s64 ms = ktime_ms_delta(time, run->latest_step);

	if (run->max_ms && (ms < run->min_ms || ms > run->max_ms))
		fail(s, "%s came after %lld ms, not %u to %u", what, ms, run->min_ms, run->max_ms);
	run->latest_step = time;
	between(s, 0, 0);
}

static void note_tid(struct scenario *s, const struct fabric_packet *packet)
{
	if (wire_type(packet) < ARRAY_SIZE(s->tid))
		s->tid[wire_type(packet)] = wire_get(packet, TID);
}

void __peer_posts(struct scenario *s, const struct fabric_packet *packet)
{
	s->last_sent = *packet;
	note_tid(s, packet);
	s->run->latest_step = ktime_get();
	fabric_inject(s->fabric, packet);
	settle();
}

void __peer_posts_counted(struct scenario *s, const struct fabric_packet *packet, int duplicates)
{
	u32 port = (fabric_addr_host(s->fabric, &packet->dst) - 1) % FABRIC_PORTS + 1;
	char name[32];
	long before;

	snprintf(name, sizeof(name), "cm_rx_duplicates/%s", wire_message_name(wire_type(packet)));
	string_lower(name, name);
	before = admin_counter(s->test, s->device, port, name);
	__peer_posts(s, packet);
	__check(s, name, admin_counter(s->test, s->device, port, name) - before, duplicates, false);
}

void __ignored(struct scenario *s, const struct fabric_packet *packet, int duplicates)
{
	struct ib_cm_id before = s->ep->gone ? (struct ib_cm_id) {} : *s->id;
	ktime_t latest_step = s->run->latest_step;

	__peer_posts_counted(s, packet, duplicates);
	__quiet(s, 0);
	/* It must not disturb timers either, so later steps count from before it. */
	s->run->latest_step = latest_step;
	if (s->ep->gone)
		return;
	__check(s, "state", s->id->state, before.state, false);
	__check(s, "lap_state", s->id->lap_state, before.lap_state, false);
}

void __dropped(struct scenario *s, const char *reason, const struct fabric_packet *packet)
{
	long before = admin_stat(s->test, "drop", reason);

	__ignored(s, packet, 0);
	__check(s, reason, admin_stat(s->test, "drop", reason) - before, 1, false);
}

/* The oldest arrival of this type, or of any with 0. */
static struct arrival *take_arrival(struct run *run, enum message type)
{
	struct arrival *arrival, *found = NULL;

	spin_lock_irq(&run_lock);
	list_for_each_entry(arrival, &run->arrivals, node) {
		if (!type || wire_type(&arrival->packet) == type) {
			list_del(&arrival->node);
			found = arrival;
			break;
		}
	}
	spin_unlock_irq(&run_lock);
	return found;
}

bool peer_has(struct scenario *s, enum message type, ktime_t time)
{
	struct arrival *arrival;
	bool found = false;

	spin_lock_irq(&run_lock);
	list_for_each_entry(arrival, &s->run->arrivals, node)
		found |= wire_type(&arrival->packet) == type && arrival->time <= time;
	spin_unlock_irq(&run_lock);
	return found;
}

static void refuse_arrivals(struct scenario *s)
{
	struct arrival *arrival;

	while ((arrival = take_arrival(s->run, 0))) {
		enum message type = wire_type(&arrival->packet);

		fail(s, "the peer got %s unexpectedly: %*ph", wire_message_name(type), 16,
		     arrival->packet.mad.data);
		kfree(arrival);
	}
}

unsigned int peer_discards(struct scenario *s, enum message type)
{
	struct arrival *arrival;
	unsigned int count = 0;

	for (; (arrival = take_arrival(s->run, type)); count++)
		kfree(arrival);
	return count;
}

void stop_watching(struct scenario *s)
{
	run_set_current(NULL);
	peer_discards(s, 0);
}

KUNIT_DEFINE_ACTION_WRAPPER(free_arrival, kfree, struct arrival *);

const struct arrival *peer_next(struct scenario *s, enum message type, unsigned int ms)
{
	struct arrival *arrival;

	wait_event_idle_timeout(arrived, (arrival = take_arrival(s->run, type)),
				msecs_to_jiffies(ms));
	if (arrival)
		KUNIT_ASSERT_EQ(s->test, kunit_add_action(s->test, free_arrival, arrival), 0);
	return arrival;
}

const struct arrival *__peer_waits_for(struct scenario *s, enum message type)
{
	const struct arrival *arrival = peer_next(s, type, patience_ms(s));

	if (!arrival) {
		refuse_arrivals(s);
		abort(s, "the peer got no %s", wire_message_name(type));
	}
	step_happened(s, wire_message_name(type), arrival->time);
	note_tid(s, &arrival->packet);
	s->last_got_at = arrival->time;
	return arrival;
}

const struct fabric_packet *__peer_takes(struct scenario *s, struct fabric_packet *expected)
{
	const struct fabric_packet *got = &__peer_waits_for(s, wire_type(expected))->packet;
	char text[512];

	if (!wire_get(expected, TID))
		wire_set(expected, TID, wire_get(got, TID));
	/* Only now is there a mapping. A hypervisor applies it to no REJ but a time-out. */
	if (wire_type(got) != REJ || wire_get(expected, REASON) == IB_CM_REJ_TIMEOUT)
		renumber(s, expected, LOCAL_ID);
	if (wire_differ(got, expected, text, sizeof(text)))
		fail(s, "%s%s", wire_message_name(wire_type(got)), text);
	s->last_got = *got;
	return got;
}

void __peer_gets_again(struct scenario *s, unsigned int count, unsigned int ms)
{
	while (count--) {
		after(s, ms);
		__peer_takes(s, &s->last_got);
	}
}

static void check_event_data(struct scenario *s, const struct ib_cm_event *event)
{
	const struct fabric_packet *sent = &s->last_sent;
	const char *name = event_name(event->event);
	unsigned int size;

	if (!strstr(name, "_RECEIVED")) {
		if (event->event != IB_CM_USER_ESTABLISHED && event->private_data)
			fail(s, "%s has private data", name);
		return;
	}

	/* When the peer has sent other messages since, the data is the usual. */
	if (!str_has_prefix(name, wire_message_name(wire_type(sent)))) {
		if (!event->private_data || memcmp(event->private_data, some_data, 92))
			fail(s, "%s does not have the usual private data", name);
		return;
	}
	size = wire_data_size(wire_type(sent));
	if (!event->private_data ||
	    memcmp(event->private_data, sent->mad.data + sizeof(sent->mad.data) - size, size))
		fail(s, "%s does not have the private data that was sent", name);
}

struct record *__consumer_gets(struct scenario *s, enum ib_cm_event_type type,
			       enum ib_cm_state state)
{
	struct record *record;

	if (type == IB_CM_REQ_RECEIVED || type == IB_CM_SIDR_REQ_RECEIVED) {
		struct endpoint *request = endpoint_next_request(s->listener, patience_ms(s));

		if (!request) {
			refuse_arrivals(s);
			abort(s, "the listener got no request");
		}
		s->ep = request;
		s->id = request->id;
	}

	record = __endpoint_expect(s->ep, type, patience_ms(s), s->run->where);
	s->local_id = be32_to_cpu(record->id.local_id);
	step_happened(s, event_name(type), record->time);
	__check(s, "the state in the handler", record->id.state, state, false);
	check_event_data(s, &record->event);
	return record;
}

void __quiet(struct scenario *s, unsigned int ms)
{
	struct scenario *each;

	if (ms)
		fsleep(ms * USEC_PER_MSEC);
	else
		settle();
	refuse_arrivals(s);
	list_for_each_entry(each, &s->run->connections, node) {
		__endpoint_expect_silence(each->ep, 0, s->run->where);
		__endpoint_expect_silence(each->listener, 0, s->run->where);
	}
}

void __destroy(struct scenario *s)
{
	s64 ms;

	note_local_id(s);
	s->run->latest_step = ktime_get();
	endpoint_destroy(s->ep);
	ms = ktime_ms_delta(ktime_get(), s->run->latest_step);
	if (ms > PROMPT_MS)
		fail(s, "destroy took %lld ms", ms);
}

struct qp_attr *__qp_attr(struct scenario *s, enum ib_qp_state state)
{
	struct qp_attr *qp = run_alloc(s, sizeof(*qp));

	memset(qp, UNTOUCHED, sizeof(*qp));
	qp->attr.qp_state = state;
	__check(s, "ib_cm_init_qp_attr()", ib_cm_init_qp_attr(s->id, &qp->attr, &qp->mask), 0,
		true);
	return qp;
}
