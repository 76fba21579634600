# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

obj-m := ib_cm.o
ib_cm-y := cm.o cm_active.o cm_aging.o cm_attempt.o cm_conn.o cm_debugfs.o cm_event.o cm_fsm.o \
	   cm_handle.o cm_history.o cm_id.o cm_inbox.o cm_lane.o cm_lap.o cm_listen.o cm_mad.o \
	   cm_msgs.o cm_outbox.o cm_params.o cm_path.o cm_peer.o cm_qp.o cm_recv.o cm_reply.o \
	   cm_request.o cm_route.o cm_schedule.o cm_stats.o cm_timewait.o cm_trace.o cm_window.o \
	   cm_work.o

# Only when compiling: `make clean` reads this file without the kernel's configuration.
ifdef need-modorder

ifneq ($(shell test $(VERSION)$(shell printf %03d $(PATCHLEVEL)) -ge 6001 && echo y),y)
$(error ib_cm needs Linux 6.1 or later, and these headers are for $(VERSION).$(PATCHLEVEL))
endif
ifeq ($(CONFIG_INFINIBAND),)
$(error this kernel has no RDMA support for ib_cm to run on: CONFIG_INFINIBAND is not set)
endif
ifeq ($(CONFIG_INFINIBAND),y)
$(error this kernel's ib_cm is built in (CONFIG_INFINIBAND=y), so no module can replace it)
endif

# Vendors backport freely, so ask the headers and not the version number.
ibcm-probe = $(shell grep -qw $(1) $(srctree)/include/$(2) && echo -DHAVE_$(1))
ibcm-features := $(call ibcm-probe,WQ_PERCPU,linux/workqueue.h) \
		 $(call ibcm-probe,IB_ACCESS_FLUSH_GLOBAL,rdma/ib_verbs.h)

ccflags-y := -I$(src)/include $(ibcm-features)
CFLAGS_cm.o := -DIBCM_VERSION='"$(shell cat $(src)/VERSION)"'
CFLAGS_cm_trace.o := -I$(src)

# A symbol's CRC covers structures that only ib_core's private headers define, so
# ours would differ from stock's, and stock consumers would not load. The compiler
# has checked the prototypes against the kernel's header: take the kernel's CRCs.
ifdef CONFIG_MODVERSIONS
$(obj)/cm.o: private cmd_gen_symversions_c = $(call gen_symversions,c); \
	$(CONFIG_SHELL) $(src)/scripts/crcs adopt $(objtree)/Module.symvers $(dot-target).cmd
endif

endif
