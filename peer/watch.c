// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides which connections keepalive probes, and which it gives up.
 *
 * A probe asks about one connection, and a stock peer that does not have it says nothing.
 * So silence may mean that the peer has died, or only that it has lost that connection.
 *
 * While all is well, a peer is asked about one connection, the lead, every 2.5 periods.
 * Every other lead is the oldest, which any restart would have lost, and the rest take turns.
 * A silent lead is asked again each period, twice and then three times over, and with it a
 * witness from the other end of the list. When only two periods are left, each round also
 * sweeps through the connections from the oldest, until one of those answers, since no restart
 * can have lost any that is newer.
 *
 * A connection is given up when it has left all of its own probes unanswered, or when the peer
 * has been silent for as long, and through two whole sweeps. So none ends without being asked.
 *
 * Time is counted in visits to a port's slots, each of which is visited twice in a period.
 * That spreads the probes, and a pause of this host does not count as the peer's silence.
 */
#include <linux/delay.h>
#include <linux/random.h>

#include "base/work.h"
#include "diag/params.h"
#include "peer/peer.h"

#define CM_VISITS_PER_PERIOD	2
#define CM_SWEEPS_TO_BELIEVE	2
/* A peer that has never answered is tried this often at once, and then ever more rarely. */
#define CM_PROMPT_TRIALS	3
#define CM_TRIAL_DOUBLINGS	6
/* Enough that a lossy network does not end connections, even among thousands of peers. */
#define CM_MOST_COPIES		3U
/* A peer with this many connections is asked more often. */
#define CM_WATCH_MANY		64
/* Between two runs of the worker, while it has connections to attend to. */
#define CM_WATCH_PAUSE_US	2000

#define cm_watch_oldest(watch) list_first_entry(&(watch)->connections, struct cm_watched, link)
#define cm_watch_newest(watch) list_last_entry(&(watch)->connections, struct cm_watched, link)

/* These two return NULL at the end of the list. */
static struct cm_watched *cm_watched_older(struct cm_watched *entry)
{
	return entry == cm_watch_oldest(entry->watch) ? NULL : list_prev_entry(entry, link);
}

static struct cm_watched *cm_watched_newer(struct cm_watched *entry)
{
	return entry == cm_watch_newest(entry->watch) ? NULL : list_next_entry(entry, link);
}

/* Starting a new episode clears every connection's count, without a walk through them all. */
static struct cm_watched *cm_watched_fresh(struct cm_watched *entry)
{
	lockdep_assert_held(&entry->watch->watches->lock);
	if (entry->episode != entry->watch->episode) {
		entry->episode = entry->watch->episode;
		entry->silent = 0;
		entry->swept = false;
	}
	return entry;
}

static unsigned int cm_watched_silence(struct cm_watched *entry)
{
	return cm_watched_fresh(entry)->silent;
}

static void cm_watch_forget_silence(struct cm_watch *watch)
{
	watch->unanswered = false;
	watch->dead = false;
	watch->silent_periods = 0;
	watch->silent_sweeps = 0;
}

static void cm_watch_end_episode(struct cm_watch *watch)
{
	cm_watch_forget_silence(watch);
	watch->episode++;
	watch->doubting = false;
	watch->sweeping = false;
	watch->lead = NULL;
	watch->witness = NULL;
	watch->sweep = NULL;
}

/* Silence under other parameters, perhaps long ago, does not count. */
static void cm_watch_follow_settings(struct cm_watch *watch)
{
	if (watch->settings == watch->watches->settings)
		return;
	watch->settings = watch->watches->settings;
	watch->trials = 0;
	watch->wait = min_t(u8, watch->wait, CM_VISITS_PER_PERIOD);
	cm_watch_end_episode(watch);
}

/*
 * The visits from one lead to the next. The rest of three periods is for the last round,
 * which takes longer if there are many connections to end.
 */
static unsigned int cm_watch_rest(const struct cm_watch *watch)
{
	if (watch->count >= CM_WATCH_MANY || cm_param(keepalive_probes) <= CM_SWEEPS_TO_BELIEVE)
		return 3;
	return 5;
}

/* Turns go from the newest to the oldest, so that new connections cannot put off the others'. */
static struct cm_watched *cm_watch_choose_lead(struct cm_watch *watch)
{
	struct cm_watched *lead = watch->turn ?: cm_watch_newest(watch);

	watch->oldest_leads = !watch->oldest_leads;
	if (watch->oldest_leads)
		return cm_watch_oldest(watch);
	watch->turn = cm_watched_older(lead);
	return lead;
}

static void cm_watch_plan_trial(struct cm_watch *watch)
{
	watch->lead = cm_watch_newest(watch);
	if (watch->trials < CM_PROMPT_TRIALS + CM_TRIAL_DOUBLINGS)
		watch->trials++;
	if (watch->trials > CM_PROMPT_TRIALS)
		watch->wait <<= watch->trials - CM_PROMPT_TRIALS;
}

static void cm_watch_plan_doubt(struct cm_watch *watch)
{
	unsigned int probes = cm_param(keepalive_probes), silence;

	if (!watch->doubting) {
		watch->doubting = true;
		watch->elder_heard = false;
	}
	if (watch->unanswered && !watch->silent_periods)
		watch->heard = false;
	if (watch->unanswered && watch->silent_periods < U8_MAX)
		watch->silent_periods++;
	watch->dead = watch->silent_periods >= probes && watch->silent_sweeps >= CM_SWEEPS_TO_BELIEVE;

	watch->lead = watch->lead ?: cm_watch_oldest(watch);
	watch->witness = watch->lead == cm_watch_newest(watch) ? cm_watch_oldest(watch) :
								 cm_watch_newest(watch);
	watch->witness_due = watch->witness != watch->lead;

	silence = max_t(unsigned int, cm_watched_silence(watch->lead), watch->silent_periods);
	watch->sweeping |= silence + CM_SWEEPS_TO_BELIEVE >= probes;
	watch->sweep = watch->sweeping ? cm_watch_oldest(watch) : NULL;
}

static void cm_watch_begin_round(struct cm_watch *watch)
{
	watch->wait = CM_VISITS_PER_PERIOD;
	if (!watch->answers_probes) {
		cm_watch_plan_trial(watch);
	} else if (watch->lead || watch->unanswered || cm_watched_silence(cm_watch_oldest(watch))) {
		cm_watch_plan_doubt(watch);
	} else {
		cm_watch_end_episode(watch);
		watch->lead = cm_watch_choose_lead(watch);
	}
	watch->lead_due = true;
	watch->batch = 1;
	watch->batch_left = 1;
	list_add_tail(&watch->busy, &watch->watches->busy);
}

static void cm_watch_visit(struct cm_watch *watch)
{
	cm_watch_follow_settings(watch);
	/* The last probes of a long round must have time to be answered too. */
	if (!list_empty(&watch->busy))
		watch->wait = max_t(u8, watch->wait, CM_VISITS_PER_PERIOD);
	else if (watch->wait > 1)
		watch->wait--;
	else
		cm_watch_begin_round(watch);
}

/* Visits the slots whose time has come. */
void cm_watches_begin_run(struct cm_watches *watches)
{
	u64 period = (u64)cm_param(keepalive_ms) * USEC_PER_MSEC, now = cm_now();
	u64 step = div_u64(period, CM_VISITS_PER_PERIOD * CM_WATCH_SLOTS);
	struct cm_watch *watch;

	if (!period)
		return;
	spin_lock_irq(&watches->lock);
	/* Time that the timer's coarseness does not explain was a pause, and is not made up. */
	if (now > watches->visit_at + period / 16 + jiffies_to_usecs(2))
		watches->visit_at = now;
	while (watches->visit_at <= now) {
		list_for_each_entry(watch, &watches->slots[watches->next_slot], in_slot)
			cm_watch_visit(watch);
		watches->next_slot = (watches->next_slot + 1) % CM_WATCH_SLOTS;
		watches->visit_at += step;
		spin_unlock_irq(&watches->lock);
		spin_lock_irq(&watches->lock);
	}
	list_splice_tail_init(&watches->busy, &watches->serving);
	spin_unlock_irq(&watches->lock);
}

static void cm_watch_advance_sweep(struct cm_watch *watch)
{
	watch->sweep = cm_watched_newer(watch->sweep);
	if (!watch->sweep && watch->unanswered && watch->silent_sweeps < U8_MAX)
		watch->silent_sweeps++;
}

/* Until the sweep has come to the lead or the witness in this round, its answer must not end it. */
static struct cm_watched *cm_watched_ahead_of_sweep(struct cm_watched *entry)
{
	entry->swept = false;
	return entry;
}

/* NULL if the watch has had its share of this run. */
static struct cm_watched *cm_watch_next(struct cm_watch *watch)
{
	struct cm_watched *entry;

	cm_watch_follow_settings(watch);
	if (watch->lead_due && watch->lead) {
		watch->lead_due = false;
		return cm_watched_ahead_of_sweep(watch->lead);
	}
	if (watch->witness_due && watch->witness) {
		watch->witness_due = false;
		return cm_watched_ahead_of_sweep(watch->witness);
	}
	while (watch->sweep && watch->batch_left) {
		entry = cm_watched_fresh(watch->sweep);
		entry->swept = true;
		cm_watch_advance_sweep(watch);
		if (entry != watch->lead && entry != watch->witness) {
			watch->batch_left--;
			return entry;
		}
	}
	return NULL;
}

/* The next connection that is to be probed or given up, or NULL. The caller has the lock. */
struct cm_watched *cm_watches_next(struct cm_watches *watches)
{
	struct cm_watched *entry;
	struct cm_watch *watch;

	lockdep_assert_held(&watches->lock);
	while (cm_param(keepalive_ms) && !list_empty(&watches->serving)) {
		watch = list_first_entry(&watches->serving, struct cm_watch, busy);
		entry = cm_watch_next(watch);
		if (entry)
			return entry;
		list_del_init(&watch->busy);
		if (!watch->sweep)
			continue;
		/* A sweep starts slowly, since its first answer ends it. */
		watch->batch = min(2U * watch->batch, CM_WATCH_BATCH);
		watch->batch_left = watch->batch;
		list_add_tail(&watch->busy, &watches->busy);
	}
	return NULL;
}

static bool cm_watches_are_busy(const struct cm_watches *watches)
{
	return !list_empty(&watches->busy) || !list_empty(&watches->serving);
}

void cm_watches_end_run(struct cm_watches *watches)
{
	bool busy;

	spin_lock_irq(&watches->lock);
	busy = cm_watches_are_busy(watches);
	spin_unlock_irq(&watches->lock);
	/* A delayed work item would wait for up to 20 ms, which makes a long sweep too slow. */
	if (busy)
		usleep_range(CM_WATCH_PAUSE_US, CM_WATCH_PAUSE_US + CM_WATCH_PAUSE_US / 4);

	spin_lock_irq(&watches->lock);
	if (cm_param(keepalive_ms) && watches->count)
		queue_delayed_work(cm_chore_wq, &watches->work,
				   cm_watches_are_busy(watches) ?
				   0 : cm_delay_until(watches->visit_at, cm_now()));
	spin_unlock_irq(&watches->lock);
}

/* A parameter has changed. */
void cm_watches_restart(struct cm_watches *watches)
{
	spin_lock_irq(&watches->lock);
	watches->settings++;
	watches->visit_at = cm_now();
	mod_delayed_work(cm_chore_wq, &watches->work, 0);
	spin_unlock_irq(&watches->lock);
}

void cm_watches_init(struct cm_watches *watches, work_func_t work)
{
	unsigned int slot;

	spin_lock_init(&watches->lock);
	for (slot = 0; slot < CM_WATCH_SLOTS; slot++)
		INIT_LIST_HEAD(&watches->slots[slot]);
	INIT_LIST_HEAD(&watches->busy);
	INIT_LIST_HEAD(&watches->serving);
	INIT_DELAYED_WORK(&watches->work, work);
}

/* The peer is there, and has a connection that was established at @since. */
static void cm_watch_hear(struct cm_watch *watch, unsigned long since)
{
	struct cm_watch *both = watch - watch->passive, *each;

	cm_watch_forget_silence(watch);
	for (each = both; each < both + 2; each++) {
		each->heard = true;
		each->elder_heard |= time_before_eq(since, each->vouched_at);
	}
}

static void cm_watch_open(struct cm_watch *watch, struct cm_watches *watches, bool passive)
{
	if (!watch->watches) {
		watch->watches = watches;
		watch->passive = passive;
		watch->settings = watches->settings;
		watch->slot = watches->slots_given++ % CM_WATCH_SLOTS;
		INIT_LIST_HEAD(&watch->connections);
		INIT_LIST_HEAD(&watch->busy);
	}
	watch->vouched_at = jiffies;
	list_add_tail(&watch->in_slot, &watches->slots[watch->slot]);
	watches->count++;
}

/* Until a peer has answered, its death would go unnoticed, so the first probe does not wait. */
static void cm_watch_start(struct cm_watch *watch)
{
	struct cm_watches *watches = watch->watches;
	unsigned long pause = usecs_to_jiffies(CM_WATCH_PAUSE_US);
	bool was_busy = cm_watches_are_busy(watches);

	cm_watch_follow_settings(watch);
	if (!watch->answers_probes && !watch->trials && list_empty(&watch->busy)) {
		cm_watch_begin_round(watch);
		if (!was_busy)
			mod_delayed_work(cm_chore_wq, &watches->work, pause);
	}
	queue_delayed_work(cm_chore_wq, &watches->work, pause);
}

/* Every connection joins, since keepalive may be turned on at any time. */
void cm_watch_join(struct cm_watched *entry, struct cm_peer *peer, bool passive)
{
	struct cm_watches *watches = &peer->key.port->watches;
	struct cm_watch *watch = &peer->watch[passive];
	bool first;

	spin_lock(&watches->lock);
	first = !watch->count;
	if (first)
		cm_watch_open(watch, watches, passive);
	*entry = (struct cm_watched) { .watch = watch, .episode = watch->episode };
	list_add_tail(&entry->link, &watch->connections);
	watch->count++;
	if (cm_param(keepalive_ms)) {
		cm_watch_hear(watch, jiffies);
		if (first)
			cm_watch_start(watch);
	}
	spin_unlock(&watches->lock);
}

void cm_watch_leave(struct cm_watched *entry)
{
	struct cm_watch *watch = entry->watch;

	spin_lock(&watch->watches->lock);
	if (watch->lead == entry)
		watch->lead = NULL;
	if (watch->witness == entry)
		watch->witness = NULL;
	if (watch->turn == entry)
		watch->turn = cm_watched_older(entry);
	if (watch->sweep == entry)
		cm_watch_advance_sweep(watch);
	list_del(&entry->link);
	entry->watch = NULL;
	if (!--watch->count) {
		cm_watch_end_episode(watch);
		list_del_init(&watch->busy);
		list_del(&watch->in_slot);
		watch->watches->count--;
	}
	spin_unlock(&watch->watches->lock);
}

static enum cm_cause cm_watch_name_loss(const struct cm_watch *watch)
{
	if (!watch->heard && watch->silent_periods >= cm_param(keepalive_probes))
		return CM_CAUSE_PEER_DEAD;
	return watch->elder_heard ? CM_CAUSE_PEER_FORGOT : CM_CAUSE_PEER_RESTARTED;
}

struct cm_watch_verdict cm_watch_judge(struct cm_watched *entry)
{
	struct cm_watch_verdict verdict = { .copies = 1 };
	struct cm_watch *watch = entry->watch;

	spin_lock(&watch->watches->lock);
	cm_watch_follow_settings(watch);
	verdict.silent = cm_watched_silence(entry);
	if (watch->answers_probes) {
		if (watch->dead || verdict.silent >= cm_param(keepalive_probes))
			verdict.loss = cm_watch_name_loss(watch);
		if (entry == watch->lead)
			verdict.copies = min(verdict.silent + 1, CM_MOST_COPIES);
	}
	spin_unlock(&watch->watches->lock);
	return verdict;
}

/* A probe that this host could not send says nothing about the peer. */
void cm_watch_note_probe(struct cm_watched *entry, bool sent)
{
	struct cm_watch *watch = entry->watch;

	spin_lock(&watch->watches->lock);
	if (sent) {
		watch->unanswered = true;
		if (cm_watched_silence(entry) < U8_MAX)
			entry->silent++;
	} else {
		cm_watch_forget_silence(watch);
	}
	spin_unlock(&watch->watches->lock);
}

/* The peer has the connection, established at @since. Returns false if it was not asked. */
bool cm_watch_note_answer(struct cm_watched *entry, unsigned long since)
{
	struct cm_watch *watch = entry->watch;
	bool asked;

	spin_lock(&watch->watches->lock);
	asked = cm_watched_silence(entry);
	entry->silent = 0;
	cm_watch_hear(watch, since);
	if (entry == cm_watch_oldest(watch))
		watch->vouched_at = jiffies;
	if (entry->swept)
		watch->sweep = NULL;
	entry->swept = false;

	if (asked && !watch->answers_probes) {
		watch->answers_probes = true;
		cm_watch_end_episode(watch);
		/* Peers that were first tried together must not stay together. */
		watch->wait = 1 + get_random_u32() % cm_watch_rest(watch);
	} else if (asked && entry == watch->lead) {
		watch->lead = NULL;
		if (!cm_watched_silence(cm_watch_oldest(watch)))
			watch->wait += cm_watch_rest(watch) - CM_VISITS_PER_PERIOD;
	}
	spin_unlock(&watch->watches->lock);
	return asked;
}

/*
 * A REJ has come. Returns false if it cannot be for a probe. A peer that denies having the
 * connection is asked only once more, which gives a sweep the time to tell what has happened.
 */
bool cm_watch_note_denial(struct cm_watched *entry, bool from_peer)
{
	struct cm_watch *watch = entry->watch;
	bool asked;

	spin_lock(&watch->watches->lock);
	asked = cm_watched_silence(entry);
	if (asked && from_peer) {
		cm_watch_hear(watch, jiffies);
		entry->silent = max_t(u8, entry->silent, cm_param(keepalive_probes) - 1);
	}
	spin_unlock(&watch->watches->lock);
	return asked;
}
