// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeps a burst of REQs from building a queue that is longer than their time-out.
 *
 * Behind a slow link, the REQs at the end of a large burst wait so long that they are
 * sent again, and so are the REPs whose RTUs queue behind them. No copy is needed, and
 * each makes the queue longer. Holding the end of the burst back costs no time, as long
 * as the link is what limits it. But if the peers are merely slow to accept, it would.
 *
 * So a port's window closes when a burst has filled it, and stays closed only while
 * the answers look like those of one long queue: they keep coming, in order, and too
 * slowly to finish soon. Anything else opens it for the rest of the burst. Silence
 * therefore delays a burst once, by CM_WINDOW_PATIENCE and an eighth of its age.
 */
#include "base/work.h"
#include "diag/params.h"
#include "peer/peer.h"

/* A burst is this many more unanswered REQs within CM_WINDOW_PATIENCE. */
#define CM_WINDOW_BURST		256
/* A closed window shrinks to this, since each answer puts an RTU in the queue too. */
#define CM_WINDOW_SIZE		128
/* These two are in microseconds. */
#define CM_WINDOW_PATIENCE	50000
#define CM_WINDOW_LONG_QUEUE	2000000
/* REQs that are let go in one hold of the lock. */
#define CM_WINDOW_BATCH		32

static struct cm_window *cm_window_of(const struct cm_repair_entry *req)
{
	return &req->peer->key.port->window;
}

static spinlock_t *cm_window_lock(struct cm_window *window)
{
	return &container_of(window, struct cm_port, window)->repair.lock;
}

/* Callers read the clock before they take the lock, so @time may be from before the burst. */
static u64 cm_window_burst_age(const struct cm_window *window, u64 time)
{
	return time - min(time, window->burst_start);
}

static void cm_window_unlist(struct cm_window *window, struct cm_repair_entry *req)
{
	list_del(&req->link);
	WRITE_ONCE(req->place, CM_ENTRY_UNLISTED);
	window->waiting_count--;
}

/*
 * Every other REQ that a closed window lets go is the newest. So one that has nothing
 * to do with the burst is soon sent, and if its answer overtakes, the window opens.
 */
static void cm_window_let_go(struct cm_window *window, bool newest)
{
	struct list_head *link = newest ? window->waiting.prev : window->waiting.next;
	struct cm_repair_entry *req = list_entry(link, struct cm_repair_entry, link);

	lockdep_assert_held(cm_window_lock(window));
	if (list_empty(&window->waiting))
		return;
	/* Older REQs to its peer may come to wait behind it, so it counts as the oldest here. */
	req->asked_at = list_first_entry(&window->waiting, struct cm_repair_entry, link)->asked_at;
	cm_window_unlist(window, req);
	req->in_window = true;
	window->unanswered++;
	cm_paced_add_asleep(req);
}

static void cm_window_open(struct cm_window *window)
{
	window->state = CM_WINDOW_OPENED;
	mod_delayed_work(cm_timer_wq, &window->timer, 0);
}

static void cm_window_timer(struct work_struct *work)
{
	struct cm_window *window = container_of(work, struct cm_window, timer.work);
	unsigned int left = CM_WINDOW_BATCH;
	u64 now, deadline;

	spin_lock_irq(cm_window_lock(window));
	now = cm_now();
	/* Other packets in a long queue leave gaps between its answers. */
	deadline = window->heard_at + CM_WINDOW_PATIENCE +
		   cm_window_burst_age(window, window->heard_at) / 8;
	if (window->state == CM_WINDOW_CLOSED && now < deadline) {
		queue_delayed_work(cm_timer_wq, &window->timer, cm_delay_until(deadline, now));
	} else if (window->state != CM_WINDOW_IDLE) {
		while (left--)
			cm_window_let_go(window, false);
		window->state = CM_WINDOW_OPENED;
		if (window->waiting_count)
			cm_window_open(window);
	}
	spin_unlock_irq(cm_window_lock(window));
}

static void cm_window_watch_for_burst(struct cm_window *window, u64 now)
{
	if (now >= window->burst_start + CM_WINDOW_PATIENCE) {
		window->burst_start = now;
		window->before_burst = window->unanswered;
		window->answers = 0;
	}
	if (window->unanswered < window->before_burst + CM_WINDOW_BURST || !cm_port_window_is_on())
		return;
	window->state = CM_WINDOW_CLOSED;
	window->heard_at = now;
	window->answered_sent = window->burst_start;
	queue_delayed_work(cm_timer_wq, &window->timer, cm_delay_until(CM_WINDOW_PATIENCE, 0));
}

/* Whether the REQ may go. If not, it will be woken when it may. */
bool cm_window_admit(struct cm_repair_entry *req, u64 now)
{
	struct cm_window *window = cm_window_of(req);

	lockdep_assert_held(cm_window_lock(window));
	if (req->in_window || req->place == CM_ENTRY_WINDOWED)
		return req->in_window;
	if (window->state == CM_WINDOW_IDLE)
		cm_window_watch_for_burst(window, now);

	/* While an opened window lets its REQs go, new ones keep their place behind them. */
	if (window->state == CM_WINDOW_CLOSED || window->waiting_count) {
		list_add_tail(&req->link, &window->waiting);
		WRITE_ONCE(req->place, CM_ENTRY_WINDOWED);
		window->waiting_count++;
		return false;
	}
	req->in_window = true;
	window->unanswered++;
	return true;
}

static bool cm_window_sees_long_queue(const struct cm_window *window,
				      const struct cm_repair_entry *answered, u64 now)
{
	u64 ahead = window->unanswered + window->waiting_count;

	return answered->first_sent >= window->answered_sent &&
	       cm_window_burst_age(window, now) * ahead > (u64)CM_WINDOW_LONG_QUEUE * window->answers;
}

/* The REQ has ended, whether or not it was let go. */
void cm_window_leave(struct cm_repair_entry *req, bool answered, u64 now)
{
	struct cm_window *window = cm_window_of(req);

	lockdep_assert_held(cm_window_lock(window));
	if (req->place == CM_ENTRY_WINDOWED)
		cm_window_unlist(window, req);
	window->unanswered -= req->in_window;
	window->answers += answered;

	if (window->state == CM_WINDOW_CLOSED && answered) {
		if (!window->waiting_count || !cm_window_sees_long_queue(window, req, now)) {
			cm_window_open(window);
			return;
		}
		window->heard_at = now;
		window->answered_sent = req->first_sent;
		if (window->unanswered < CM_WINDOW_SIZE || window->answers % 2)
			cm_window_let_go(window, ++window->released % 2);
	} else if (window->state == CM_WINDOW_OPENED && !window->waiting_count &&
		   window->unanswered < window->before_burst + CM_WINDOW_SIZE) {
		window->state = CM_WINDOW_IDLE;
	}
}

void cm_window_init(struct cm_window *window)
{
	INIT_LIST_HEAD(&window->waiting);
	INIT_DELAYED_WORK(&window->timer, cm_window_timer);
}

/* Every REQ has ended. */
void cm_window_exit(struct cm_window *window)
{
	cancel_delayed_work_sync(&window->timer);
}
