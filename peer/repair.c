// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides which of a port's pending messages get an early copy.
 *
 * Silence has three causes: loss, a queue, and a slow program. Only loss is helped
 * by sending more, so an early copy needs a reason, and the budget must pay for it.
 *
 * A message is overdue one time-out after it was sent. If the port has had an answer
 * to a message sent after it, it was overtaken, which a queue never does, and it is
 * repaired (as in RFC 8985). If not, nothing happens while older messages are being
 * answered. Once the port has been silent for a time-out, one message probes. Its
 * prompt answer overtakes the others, and earns the repairs for them.
 *
 * A quiet port does not probe for a lone message, unless quiet_probe_ms says so. To it a queue
 * looks just like a loss, and a probe from each of many such hosts would double the load on a
 * slow link.
 *
 * A peer that has itself answered nothing later may be dead or slow. It gets copies
 * of one message only, and the rest are held until it answers.
 *
 * Most messages are answered before even the shortest time-out. So a new one is only put
 * on a list, and gets its place in the queue and its owner's timer when it has aged.
 */
#include "base/work.h"
#include "peer/peer.h"

/* Messages dealt with in one hold of the lock. */
#define CM_REPAIR_BATCH		32
/* An answer is unlikely to fall by chance in so small a part of the time between two copies. */
#define CM_NO_COINCIDENCE	64
#define CM_PLAIN_ANSWERS_SAVED	2
#define CM_QUEUE_GROWTH		8
/* Where packets are being lost, many copies of one message show only that it has been unlucky. */
#define CM_LOSSY_BACKOFFS	2U

static struct cm_repair *cm_repair_of(const struct cm_peer *peer)
{
	return &peer->key.port->repair;
}

/*
 * Peers share the port's link, so while that is in use none is expected to answer
 * sooner than the others do. A new peer starts from what the port knows.
 */
u64 cm_repair_timeout(const struct cm_peer *peer, u64 now)
{
	const struct cm_repair *repair = cm_repair_of(peer);
	u64 own = peer->rtt.mean ? cm_rtt_timeout(&peer->rtt) : 0;
	u64 common = cm_rtt_timeout(&repair->rtt);

	lockdep_assert_held(&repair->lock);
	if (now < repair->answered_at + CM_RTT_FRESH)
		return max(own, common);
	return own ?: min_t(u64, common, CM_RTO_UNKNOWN);
}

static u64 cm_repair_after_backoff(const struct cm_peer *peer, u64 since, unsigned int copies,
				   u64 now)
{
	u64 wait = cm_budget_backoff(&cm_repair_of(peer)->budget, cm_repair_timeout(peer, now),
				     copies, now);

	return wait == CM_NEVER ? CM_NEVER : since + wait;
}

#define cm_entry_of(rb) rb_entry(rb, struct cm_repair_entry, node)

static u64 cm_entry_due(const struct rb_node *node)
{
	return node ? cm_entry_of(node)->due : CM_NEVER;
}

static bool cm_entry_sooner(struct rb_node *a, const struct rb_node *b)
{
	return cm_entry_of(a)->due < cm_entry_of(b)->due;
}

static inline void cm_entry_move(struct cm_repair_entry *entry, enum cm_entry_place place)
{
	struct cm_repair *repair = cm_repair_of(entry->peer);

	lockdep_assert_held(&repair->lock);
	if (entry->place == CM_ENTRY_QUEUED)
		rb_erase_cached(&entry->node, &repair->queue);
	else if (entry->place == CM_ENTRY_HELD || entry->place == CM_ENTRY_YOUNG)
		list_del(&entry->link);

	WRITE_ONCE(entry->place, place);
	if (place == CM_ENTRY_QUEUED)
		rb_add_cached(&entry->node, &repair->queue, cm_entry_sooner);
	else if (place == CM_ENTRY_HELD)
		list_add_tail(&entry->link, &entry->peer->held);
}

static void cm_entry_queue(struct cm_repair_entry *entry, u64 due)
{
	cm_entry_move(entry, CM_ENTRY_UNLISTED);
	entry->due = due;
	cm_entry_move(entry, CM_ENTRY_QUEUED);
}

/* When the message may next have an early copy, if its latest turn was at @since. */
static u64 cm_entry_after_backoff(const struct cm_repair_entry *entry, u64 since, u64 now)
{
	unsigned int tries = entry->copies + entry->skipped;

	if (cm_budget_is_lossy(&cm_repair_of(entry->peer)->budget, now))
		tries = min(tries, CM_LOSSY_BACKOFFS);
	return cm_repair_after_backoff(entry->peer, since, tries, now);
}

static bool cm_entry_peer_is_silent(const struct cm_repair_entry *entry)
{
	return entry->peer->answered_sent <= entry->last_sent;
}

static bool cm_entry_is_overtaken(const struct cm_repair_entry *entry)
{
	return cm_repair_of(entry->peer)->answered_sent > entry->last_sent;
}

static bool cm_entry_must_be_held(const struct cm_repair_entry *entry)
{
	return cm_entry_peer_is_silent(entry) && entry->peer->probe && entry->peer->probe != entry;
}

/* For a message at its due time. False if it must go without a copy, and has been moved. */
static bool cm_entry_is_ready(struct cm_repair_entry *entry, u64 now)
{
	const struct cm_peer *peer = entry->peer;
	u64 overdue = entry->last_sent + cm_repair_timeout(peer, now);

	overdue = max(overdue, peer->copies_resume_at);
	if (now < overdue)
		cm_entry_queue(entry, overdue);
	else if (cm_entry_must_be_held(entry))
		cm_entry_move(entry, CM_ENTRY_HELD);
	else
		return true;
	return false;
}

static void cm_entry_grant(struct cm_repair_entry *entry)
{
	if (cm_entry_peer_is_silent(entry))
		entry->peer->probe = entry;
	cm_entry_move(entry, CM_ENTRY_GRANTED);
	entry->ops->wake(entry);
}

/* The queue has at least one message that is due. */
static struct cm_repair_entry *cm_repair_newest_due(struct cm_repair *repair, u64 now)
{
	struct rb_node *node = repair->queue.rb_root.rb_node, *found = NULL;

	while (node) {
		if (cm_entry_of(node)->due <= now)
			found = node;
		node = found == node ? node->rb_right : node->rb_left;
	}
	return cm_entry_of(found);
}

/* How many probes must stay in the budget after one for this message. */
static unsigned int cm_repair_probe_reserve(const struct cm_repair_entry *entry, unsigned int probes)
{
	/* Many servers may be waiting behind one client's queue, so each asks only once. */
	if (entry->type == CM_MSG_REP)
		return CM_PROBES_SAVED - 1;
	/* A dead peer must not take the last one. */
	return probes ? 1 : 0;
}

static void cm_repair_grant_probe(struct cm_repair *repair, struct cm_repair_entry *entry,
				  unsigned int earlier_probes, u64 now)
{
	cm_budget_take_probe(&repair->budget, now);
	repair->probes = earlier_probes + 1;
	repair->probed_at = now;
	cm_entry_grant(entry);
}

/* Probes with the message if it is time. Returns when to look again. */
static u64 cm_repair_probe(struct cm_repair *repair, struct cm_repair_entry *entry, bool lossy, u64 now)
{
	/* A new message does not inherit the back-off of earlier ones. */
	bool fresh = !entry->copies && entry->last_sent > repair->probed_at;
	unsigned int probes = fresh ? 0 : repair->probes;
	unsigned int reserve = lossy ? 0 : cm_repair_probe_reserve(entry, probes);
	u64 when;

	if (!cm_entry_is_ready(entry, now))
		return now;
	when = max3(repair->answered_at + cm_repair_timeout(entry->peer, now),
		    cm_repair_after_backoff(entry->peer, repair->probed_at, probes, now),
		    cm_budget_probe_at(&repair->budget, reserve, now));
	if (now < when)
		return when;
	cm_repair_grant_probe(repair, entry, probes, now);
	return now;
}

/*
 * A message may be waiting out a back-off, or a peer's time-out, that a burst of losses
 * has made far too long. So a lossy port that falls silent goes on with the next in
 * line, by the port's own time-out. Returns when to look again.
 */
static u64 cm_repair_go_ahead(struct cm_repair *repair, struct cm_repair_entry *entry, u64 now)
{
	u64 wait = cm_budget_backoff(&repair->budget, cm_rtt_timeout(&repair->rtt), repair->probes,
				     now);
	u64 when = max3(repair->answered_at, repair->probed_at, entry->last_sent);
	u64 probe_at = cm_budget_probe_at(&repair->budget, 0, now);

	if (wait == CM_NEVER)
		return wait;
	when = max(when + wait, entry->peer->copies_resume_at);
	if (now < when)
		return when;
	if (cm_entry_must_be_held(entry))
		cm_entry_move(entry, CM_ENTRY_HELD);
	else if (cm_entry_is_overtaken(entry) && cm_budget_take_repair(&repair->budget, now))
		cm_entry_grant(entry);
	else if (now >= probe_at)
		cm_repair_grant_probe(repair, entry, repair->probes, now);
	else
		return probe_at;
	return now;
}

/*
 * Nothing paces RTUs, so those of a large burst can overflow our receive ring. The round trip
 * is then mostly the burst's own length, and a whole time-out would double that. A REP can be
 * repeated sooner than a REQ, since no consumer sees the copy. Returns when to look again.
 */
static u64 cm_repair_hasten_rep(struct cm_repair *repair, struct cm_repair_entry *entry, u64 now)
{
	u64 when;

	if (entry->type != CM_MSG_REP || entry->copies || entry->skipped ||
	    cm_entry_peer_is_silent(entry))
		return CM_NEVER;
	when = max(entry->last_sent + cm_rtt_overtaken_timeout(&entry->peer->rtt),
		   entry->peer->copies_resume_at);
	if (now < when)
		return when;
	if (!cm_budget_take_repair(&repair->budget, now))
		return CM_NEVER;
	cm_entry_grant(entry);
	return now;
}

/* When a quiet port may probe without evidence, or 0 if the port is not quiet. */
static u64 cm_repair_quiet_until(const struct cm_repair *repair,
				 const struct cm_repair_entry *oldest, u64 now)
{
	if (!cm_budget_is_quiet(&repair->budget, oldest->last_sent, now))
		return 0;
	return max3(oldest->last_sent, repair->answered_at, repair->probed_at) +
	       (u64)cm_param(quiet_probe_ms) * USEC_PER_MSEC;
}

/* A quiet port has no crowd of messages, so this search is short. */
static struct cm_repair_entry *cm_repair_first_overtaken(struct cm_repair *repair)
{
	struct rb_node *node;

	for (node = rb_first_cached(&repair->queue); node; node = rb_next(node))
		if (cm_entry_is_overtaken(cm_entry_of(node)))
			return cm_entry_of(node);
	return NULL;
}

/*
 * A quiet port passes over the messages that it has no evidence against. It has earned
 * few repairs, so a probe may pay for one. Returns when to look again.
 */
static u64 cm_repair_overtaken_only(struct cm_repair *repair, u64 now)
{
	struct cm_repair_entry *entry = cm_repair_first_overtaken(repair);

	if (!entry)
		return CM_NEVER;
	if (now < entry->due)
		return entry->due;
	if (!cm_entry_is_ready(entry, now))
		return now;
	if (!cm_budget_take_repair(&repair->budget, now))
		return cm_repair_probe(repair, entry, false, now);
	cm_entry_grant(entry);
	return now;
}

/*
 * For a message that has not been overtaken: how long the queue before it was at the latest
 * answer, and has had to grow since. Another peer's answer says nothing of a later message,
 * which may have taken a slower link.
 */
static u64 cm_entry_queue_span(const struct cm_repair_entry *entry)
{
	const struct cm_repair *repair = cm_repair_of(entry->peer);

	if (entry->first_sent < repair->answered_at)
		return repair->answered_at - repair->answered_sent;
	return entry->first_sent - entry->peer->answered_sent;
}

/*
 * The tail of a burst was sent before the latest answer or soon after, and that showed how long
 * the queue was. If many hosts have joined one together, only the first eighth of them see it
 * grow eightfold. So after that long even a quiet port may probe. Returns when to look again.
 */
static u64 cm_repair_probe_tail(struct cm_repair *repair, u64 now)
{
	u64 next = CM_NEVER, since, when;
	struct cm_repair_entry *entry;
	struct rb_node *node;

	/* The clock is read outside the lock, so these two can be out of order. */
	if (repair->answered_at < repair->answered_sent)
		return CM_NEVER;
	for (node = rb_last(&repair->queue.rb_root); node; node = rb_prev(node)) {
		entry = cm_entry_of(node);
		if (cm_entry_is_overtaken(entry))
			continue;
		since = max3(entry->last_sent, repair->answered_at, repair->probed_at);
		when = max(since + CM_QUEUE_GROWTH * cm_entry_queue_span(entry), entry->due);
		if (now >= when)
			return min(next, cm_repair_probe(repair, entry, false, now));
		next = min(next, when);
	}
	return next;
}

/* Deals with the head of the queue. Returns when to look again. */
static u64 cm_repair_step(struct cm_repair *repair, u64 now)
{
	struct rb_node *first = rb_first_cached(&repair->queue);
	struct cm_repair_entry *oldest, *newest;
	bool lossy;
	u64 next;

	if (!first)
		return CM_NEVER;
	lossy = cm_budget_is_lossy(&repair->budget, now);
	oldest = cm_entry_of(first);
	if (now < oldest->due) {
		next = cm_repair_hasten_rep(repair, oldest, now);
		if (next > now && lossy)
			next = min(next, cm_repair_go_ahead(repair, oldest, now));
		return min(next, oldest->due);
	}
	if (!cm_entry_is_ready(oldest, now))
		return now;
	if (cm_entry_is_overtaken(oldest) && cm_budget_take_repair(&repair->budget, now)) {
		cm_entry_grant(oldest);
		return now;
	}
	next = cm_repair_quiet_until(repair, oldest, now);
	if (now < next) {
		next = min(next, cm_repair_overtaken_only(repair, now));
		return next <= now ? next : min(next, cm_repair_probe_tail(repair, now));
	}

	/*
	 * Behind a queue, the answer to the oldest would seem to overtake all the others.
	 * But where packets are being lost, each message should have its turn.
	 */
	newest = cm_repair_newest_due(repair, now);
	next = cm_entry_due(rb_next(&newest->node));
	return min(next, cm_repair_probe(repair, lossy ? oldest : newest, lossy, now));
}

static inline void cm_repair_arm(struct cm_repair *repair, u64 when, u64 now)
{
	lockdep_assert_held(&repair->lock);
	if (when >= repair->timer_due)
		return;
	repair->timer_due = when;
	mod_delayed_work(cm_timer_wq, &repair->timer, cm_delay_until(when, now));
}

/* Queues the young messages that have aged. Returns when to look again. */
static u64 cm_repair_age(struct cm_repair *repair, u64 now)
{
	unsigned int left = CM_REPAIR_BATCH;
	struct cm_repair_entry *entry, *next;

	list_for_each_entry_safe(entry, next, &repair->young, link) {
		if (now < entry->first_sent + CM_RTO_MIN || !left--)
			return entry->first_sent + CM_RTO_MIN;
		entry->ops->set_timer(entry, now);
		cm_entry_queue(entry, entry->due);
	}
	return CM_NEVER;
}

static void cm_repair_run(struct cm_repair *repair, u64 now)
{
	u64 ages_at = cm_repair_age(repair, now), when;
	unsigned int left = CM_REPAIR_BATCH;

	/* A probe must be the newest message that is due, so the queue needs them all first. */
	if (ages_at <= now) {
		cm_repair_arm(repair, ages_at, now);
		return;
	}
	do
		when = cm_repair_step(repair, now);
	while (when <= now && --left);
	cm_repair_arm(repair, min(when, ages_at), now);
}

static void cm_repair_timer(struct work_struct *work)
{
	struct cm_repair *repair = container_of(work, struct cm_repair, timer.work);

	spin_lock_irq(&repair->lock);
	repair->timer_due = CM_NEVER;
	cm_repair_run(repair, cm_now());
	spin_unlock_irq(&repair->lock);
}

/* The message will not probe again, so the newest of those that its peer holds may. */
static inline void cm_entry_retire(struct cm_repair_entry *entry, u64 now)
{
	struct cm_peer *peer = entry->peer;

	entry->early_left = 0;
	cm_entry_move(entry, CM_ENTRY_UNLISTED);
	if (peer->probe == entry)
		peer->probe = NULL;
	if (!peer->probe && !list_empty(&peer->held))
		cm_entry_queue(list_last_entry(&peer->held, struct cm_repair_entry, link),
				 now + cm_repair_timeout(peer, now));
}

static void cm_entry_note_copy(struct cm_repair_entry *entry, bool early, u64 now)
{
	entry->overtaken = cm_entry_is_overtaken(entry) &&
			     now >= entry->last_sent + cm_repair_timeout(entry->peer, now);
	entry->previous_sent = entry->last_sent;
	entry->last_sent = now;
	entry->copies += entry->copies < U8_MAX;
	entry->regular_copies += !early && entry->regular_copies < U8_MAX;
	if (early && entry->early_left && entry->early_left != CM_EARLY_UNLIMITED)
		entry->early_left--;
	entry->peer->repeats++;
}

/* The message has just been sent, so its wait starts afresh. A held one stays held. */
static void cm_entry_wait(struct cm_repair_entry *entry, u64 now)
{
	struct cm_repair *repair = cm_repair_of(entry->peer);

	if (!entry->early_left)
		cm_entry_retire(entry, now);
	else if (entry->place != CM_ENTRY_HELD)
		cm_entry_queue(entry, cm_entry_after_backoff(entry, now, now));
	if (entry->place == CM_ENTRY_QUEUED && !cm_budget_is_lossy(&repair->budget, now))
		cm_repair_arm(repair, entry->due, now);
	else if (!RB_EMPTY_ROOT(&repair->queue.rb_root))
		cm_repair_run(repair, now);
}

/* A lossy port's queue decides which message goes next, so there it must have them all. */
static void cm_entry_start(struct cm_repair_entry *entry, u64 now)
{
	struct cm_repair *repair = cm_repair_of(entry->peer);

	entry->first_sent = now;
	entry->last_sent = now;
	entry->peer->requests++;
	if (entry->needs_place && entry->type == CM_MSG_DREQ)
		cm_retries_join(entry);
	cm_budget_note_message(&repair->budget, now);
	if (entry->early_left && !cm_budget_is_lossy(&repair->budget, now)) {
		entry->due = cm_repair_after_backoff(entry->peer, now, 0, now);
		WRITE_ONCE(entry->place, CM_ENTRY_YOUNG);
		list_add_tail(&entry->link, &repair->young);
		cm_repair_arm(repair, now + CM_RTO_MIN, now);
	} else {
		entry->ops->set_timer(entry, now);
		cm_entry_wait(entry, now);
	}
}

/* A transmission of any kind has been made, or has failed and counts as lost. */
void cm_repair_sent(struct cm_repair_entry *entry, enum cm_due copy, u64 now)
{
	struct cm_repair *repair = cm_repair_of(entry->peer);

	spin_lock(&repair->lock);
	if (copy == CM_DUE_FIRST) {
		cm_entry_start(entry, now);
	} else {
		if (entry->place == CM_ENTRY_YOUNG)
			entry->ops->set_timer(entry, now);
		cm_entry_note_copy(entry, copy == CM_DUE_EARLY, now);
		cm_entry_wait(entry, now);
	}
	spin_unlock(&repair->lock);
}

/* A copy had to be left out. If it was an early one, the message backs off as if it had gone. */
void cm_repair_skipped(struct cm_repair_entry *entry, u64 now)
{
	struct cm_repair *repair = cm_repair_of(entry->peer);

	spin_lock(&repair->lock);
	if (entry->place == CM_ENTRY_GRANTED) {
		entry->skipped += entry->skipped < U8_MAX;
		cm_entry_wait(entry, now);
	}
	spin_unlock(&repair->lock);
}

/* Takes a repair from the budget, or else a probe. */
static bool cm_repair_afford_copy(struct cm_repair *repair, u64 now)
{
	lockdep_assert_held(&repair->lock);
	if (cm_budget_take_repair(&repair->budget, now))
		return true;
	if (now < cm_budget_probe_at(&repair->budget, 0, now))
		return false;
	cm_budget_take_probe(&repair->budget, now);
	return true;
}

/*
 * The peer has repeated the REQ that this REP answers. Within two round trips the
 * two have only crossed. Later it is a sign of loss, or of a long queue. Once the REP
 * has had a regular copy too, a queue is the likelier, unless the port is known to be lossy.
 */
bool cm_repair_may_echo(struct cm_repair_entry *rep, u64 now)
{
	struct cm_repair *repair = cm_repair_of(rep->peer);
	bool may;

	spin_lock(&repair->lock);
	may = now >= rep->last_sent + max(2ULL * cm_peer_rtt(rep->peer)->mean, CM_RTO_MIN / 2ULL);
	may = may && (!rep->regular_copies || cm_budget_is_lossy(&repair->budget, now));
	may = may && cm_repair_afford_copy(repair, now);
	spin_unlock(&repair->lock);
	return may;
}

/* Pays for a copy halfway to the next regular one, if the message may have early copies. */
bool cm_repair_may_remind(struct cm_repair_entry *entry, u64 now)
{
	struct cm_repair *repair = cm_repair_of(entry->peer);
	bool may;

	spin_lock(&repair->lock);
	may = entry->early_left && now >= entry->peer->copies_resume_at &&
	      cm_repair_afford_copy(repair, now);
	spin_unlock(&repair->lock);
	return may;
}

/*
 * Stock never repeats the DREQ of a destroyed connection. So of those that a peer
 * has not overtaken, only one in each interval has its regular copy.
 */
bool cm_repair_may_linger(struct cm_repair_entry *dreq, u64 interval, u64 now)
{
	struct cm_peer *peer = dreq->peer;
	bool may = true;

	spin_lock(&cm_repair_of(peer)->lock);
	if (cm_entry_peer_is_silent(dreq)) {
		may = !peer->lingered_at || now >= peer->lingered_at + interval / 2;
		if (may)
			peer->lingered_at = now;
	}
	spin_unlock(&cm_repair_of(peer)->lock);
	return may;
}

static void cm_evidence_add(struct cm_evidence *evidence, const struct cm_repair_entry *answered)
{
	evidence->answered_first_sent = max(evidence->answered_first_sent, answered->first_sent);
	if (!answered->copies && evidence->plain_answers < CM_PLAIN_ANSWERS_SAVED)
		evidence->plain_answers++;
}

/*
 * If the time-out is too short, every message has copies and every answer is prompt.
 * So that proves loss only beside something that a mere delay cannot bring about: a
 * newer message was answered first, or another was answered before it needed a copy.
 */
static bool cm_evidence_rules_out_delay(struct cm_evidence *evidence,
					const struct cm_repair_entry *entry)
{
	if (evidence->answered_first_sent > entry->first_sent)
		return true;
	if (!evidence->plain_answers)
		return false;
	evidence->plain_answers--;
	return true;
}

/* The peer has answered the transmission that was made at @sent, or a later one. */
static __always_inline void cm_repair_hear(const struct cm_repair_entry *entry, u64 sent, u64 now)
{
	struct cm_peer *peer = entry->peer;
	struct cm_repair *repair = cm_repair_of(peer);
	unsigned int left = CM_REPAIR_BATCH;
	struct cm_repair_entry *held;

	repair->answered_at = now;
	repair->answered_sent = max(repair->answered_sent, sent);
	cm_evidence_add(&repair->evidence, entry);
	repair->probes = 0;
	cm_budget_note_answer(&repair->budget, now);

	peer->answered_at = now;
	peer->answered_sent = max(peer->answered_sent, sent);
	cm_evidence_add(&peer->evidence, entry);
	if (peer->probe && !cm_entry_peer_is_silent(peer->probe))
		peer->probe = NULL;
	while (left-- && (held = list_first_entry_or_null(&peer->held, struct cm_repair_entry, link)) &&
	       !cm_entry_peer_is_silent(held))
		cm_entry_move(held, CM_ENTRY_QUEUED);
}

static bool cm_entry_answer_is_no_coincidence(const struct cm_repair_entry *entry, u64 now)
{
	return (now - entry->last_sent) * CM_NO_COINCIDENCE <=
	       entry->last_sent - entry->previous_sent;
}

/* Whether the latest copy was overdue, and the answer has followed it by about a round trip. */
static bool cm_entry_answer_is_prompt(const struct cm_repair_entry *entry, u64 timeout, u64 now)
{
	u64 delay = now - entry->last_sent, gap = entry->last_sent - entry->previous_sent;

	if (!cm_peer_rtt(entry->peer)->mean || delay > min(timeout, gap))
		return false;
	return entry->overtaken || entry->last_sent - entry->first_sent >= timeout ||
	       cm_entry_answer_is_no_coincidence(entry, now);
}

/* An answer to a message that has had copies. */
struct cm_answer {
	u64 least;
	u64 most;
	bool prompt;
	bool slow;	/* even @least is longer than the usual round trip */
	bool overtaken;
	bool lossy;
};

/*
 * Any copy may have been the one answered, so the round trip is between @least and
 * @most. Only if the latest was @needed is it known to be the former.
 */
static void cm_repair_estimate(struct cm_rtt *rtt, const struct cm_answer *answer, bool needed)
{
	if (needed && answer->lossy)
		cm_rtt_shrink(rtt, answer->least);
	else if (needed && answer->overtaken)
		cm_rtt_sample(rtt, answer->least);
	else if (answer->prompt || !answer->lossy)
		cm_rtt_sample(rtt, answer->most);
	else if (answer->slow)
		cm_rtt_sample(rtt, answer->least);
}

/*
 * For a copy that the port takes to have been needed. Other peers' answers do not show
 * that this one is not simply slower than they are, so its own time-out grows. Under
 * loss it grows once for all the messages that were in flight together, as TCP's does.
 */
static void cm_repair_estimate_peer(const struct cm_repair_entry *entry,
				    const struct cm_answer *answer, u64 now)
{
	struct cm_peer *peer = entry->peer;

	if (cm_evidence_rules_out_delay(&peer->evidence, entry)) {
		cm_repair_estimate(&peer->rtt, answer, true);
	} else if (!answer->lossy || entry->first_sent > peer->backed_off_at) {
		cm_repair_estimate(&peer->rtt, answer, false);
		peer->backed_off_at = now;
	}
}

/* Nothing in an answer says which copy it is for, so this must guess whether one was needed. */
static noinline void cm_repair_answer_to_copy(struct cm_repair_entry *entry, u64 now)
{
	struct cm_peer *peer = entry->peer;
	struct cm_repair *repair = cm_repair_of(peer);
	u64 timeout = max(cm_repair_timeout(peer, now), cm_rtt_timeout(&repair->rtt));
	struct cm_answer answer = {
		.least = now - entry->last_sent,
		.prompt = cm_entry_answer_is_prompt(entry, timeout, now),
		.overtaken = entry->overtaken,
	};
	bool no_coincidence = cm_entry_answer_is_no_coincidence(entry, now);
	bool needed = answer.prompt && (cm_evidence_rules_out_delay(&repair->evidence, entry) ||
					(cm_budget_is_lossy(&repair->budget, now) && no_coincidence));

	if (needed) {
		cm_budget_note_loss(&repair->budget, now);
		peer->lost_at = now;
	} else if (no_coincidence) {
		cm_budget_suspect_loss(&repair->budget, now);
	}
	/* The round trip may have grown. Doubling does the job of Karn's back-off. */
	answer.most = max(answer.least, min(now - entry->first_sent, 2 * timeout));
	/* A port's first measure must not be the wait after a packet that was lost. */
	if (!repair->rtt.mean && no_coincidence)
		answer.most = answer.least;
	answer.slow = answer.least > cm_peer_rtt(peer)->mean;
	answer.lossy = cm_budget_is_lossy(&repair->budget, now);
	cm_repair_estimate(&repair->rtt, &answer, needed);
	if (needed)
		cm_repair_estimate_peer(entry, &answer, now);
	else
		cm_repair_estimate(&peer->rtt, &answer, false);
	cm_repair_hear(entry, needed ? entry->last_sent : entry->first_sent, now);
}

/*
 * An MRA: the peer has the message, so it needs no more early copies. It overtakes no
 * other message, since the peer's CM sends it while its program is still behind.
 */
void cm_repair_acknowledged(struct cm_repair_entry *entry, u64 now)
{
	struct cm_repair *repair = cm_repair_of(entry->peer);

	spin_lock(&repair->lock);
	/* The first regular copy would have drawn this MRA, had both got through. */
	if (!entry->acknowledged && entry->regular_copies > 1)
		entry->peer->lost_at = now;
	entry->acknowledged = true;
	cm_entry_retire(entry, now);
	cm_repair_run(repair, now);
	spin_unlock(&repair->lock);
}

/*
 * The port has its first round trip, so the messages that were sent without one need not wait
 * for CM_RTO_UNKNOWN. A crowd of them is left alone, since this is done in one hold of the lock.
 */
static noinline void cm_repair_reschedule(struct cm_repair *repair, u64 now)
{
	struct rb_node *node = rb_first_cached(&repair->queue);
	struct cm_repair_entry *entry;
	u64 due;

	if (cm_repair_is_crowded(repair))
		return;
	list_for_each_entry(entry, &repair->young, link)
		entry->due = cm_entry_after_backoff(entry, entry->last_sent, now);
	while (node) {
		entry = cm_entry_of(node);
		node = rb_next(node);
		due = cm_entry_after_backoff(entry, entry->last_sent, now);
		if (due < entry->due)
			cm_entry_queue(entry, due);
	}
}

/* For a message that has been sent. */
void cm_repair_stop(struct cm_repair_entry *entry, bool answered, u64 now)
{
	struct cm_repair *repair = cm_repair_of(entry->peer);
	bool is_first_measure;

	spin_lock(&repair->lock);
	is_first_measure = answered && !repair->rtt.mean;
	cm_budget_note_end(&repair->budget);
	if (entry->needs_place)
		cm_retries_leave(entry);
	if (answered && entry->copies && !entry->acknowledged) {
		cm_repair_answer_to_copy(entry, now);
	} else if (answered) {
		/* The time of a slow program counts, or each request would draw an MRA. */
		cm_rtt_sample(&entry->peer->rtt, now - entry->first_sent);
		cm_rtt_sample(&repair->rtt, now - entry->first_sent);
		cm_repair_hear(entry, entry->first_sent, now);
	}
	cm_entry_retire(entry, now);
	if (is_first_measure)
		cm_repair_reschedule(repair, now);
	/* An answer changes nothing for young messages, and the timer is set for them already. */
	if (!RB_EMPTY_ROOT(&repair->queue.rb_root))
		cm_repair_run(repair, now);
	spin_unlock(&repair->lock);
}

void cm_repair_init(struct cm_repair *repair)
{
	spin_lock_init(&repair->lock);
	INIT_LIST_HEAD(&repair->young);
	cm_places_init(&repair->quota);
	cm_places_init(&repair->retries);
	repair->queue = RB_ROOT_CACHED;
	repair->timer_due = CM_NEVER;
	INIT_DELAYED_WORK(&repair->timer, cm_repair_timer);
}

/* Every message has been stopped. */
void cm_repair_exit(struct cm_repair *repair)
{
	cancel_delayed_work_sync(&repair->timer);
	WARN_ON_ONCE(!list_empty(&repair->young) || !RB_EMPTY_ROOT(&repair->queue.rb_root) ||
		     repair->quota.taken || repair->retries.taken);
}
