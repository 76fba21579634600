// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "cm_compat.h"
#include "cm_work.h"

/* Per CPU. More would only make address handles side by side. */
#define CM_RECLAIM_WORKERS 4

struct workqueue_struct *cm_event_wq, *cm_inbox_wq, *cm_timer_wq, *cm_chore_wq;

int cm_work_init(void)
{
	cm_event_wq = alloc_workqueue("ib_cm", WQ_PERCPU, WQ_MAX_ACTIVE);
	if (!cm_event_wq)
		return -ENOMEM;
	cm_inbox_wq = alloc_workqueue("ib_cm_inbox", WQ_PERCPU | WQ_MEM_RECLAIM, 0);
	if (!cm_inbox_wq)
		goto err_event;
	cm_timer_wq = alloc_workqueue("ib_cm_timer", WQ_PERCPU | WQ_MEM_RECLAIM,
				      CM_RECLAIM_WORKERS);
	if (!cm_timer_wq)
		goto err_inbox;
	cm_chore_wq = alloc_workqueue("ib_cm_chore", WQ_PERCPU | WQ_MEM_RECLAIM,
				      CM_RECLAIM_WORKERS);
	if (!cm_chore_wq)
		goto err_timer;
	return 0;

err_timer:
	destroy_workqueue(cm_timer_wq);
err_inbox:
	destroy_workqueue(cm_inbox_wq);
err_event:
	destroy_workqueue(cm_event_wq);
	return -ENOMEM;
}

void cm_work_exit(void)
{
	/* First, as a handler's return may yet have to destroy an ID and cancel its timer. */
	destroy_workqueue(cm_event_wq);
	destroy_workqueue(cm_inbox_wq);
	destroy_workqueue(cm_timer_wq);
	destroy_workqueue(cm_chore_wq);
}
