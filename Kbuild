# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

obj-m := ib_cm.o

# From the top layer down. An object may use only those after it, which `make lint` checks.
ib_cm-y := cm.o
ib_cm-y += $(addprefix admin/,netlink.o debugfs.o sysfs.o reader.o tables.o)
ib_cm-y += $(addprefix device/,device.o registry.o)
ib_cm-y += $(addprefix rx/,receive.o request.o lap.o messages.o conflict.o match.o keepalive.o \
			   challenge.o get.o reply.o extra.o rx.o)
ib_cm-y += $(addprefix conn/,active.o qp.o deliver.o id.o timer.o step.o compose.o retransmit.o \
			     report.o event.o batch.o listener.o conn.o)
ib_cm-y += cm_timewait.o cm_mad.o
ib_cm-y += $(addprefix peer/,ah.o address.o route.o peer.o pace.o quota.o turns.o spread.o window.o \
			     paced.o repair.o retries.o watch.o)
ib_cm-y += $(addprefix diag/,refusal.o trace.o monitor.o failures.o history.o owner.o causes.o \
			     stats.o params.o)
ib_cm-y += $(addprefix base/,aging.o cache.o work.o)
ib_cm-y += $(addprefix proto/,msgs.o fsm.o schedule.o budget.o)

# Only when compiling: `make clean` reads this file without the kernel's configuration.
ifdef need-modorder

ifeq ($(CONFIG_INFINIBAND),)
$(error this kernel has no RDMA support for ib_cm to run on: CONFIG_INFINIBAND is not set)
endif
ifeq ($(CONFIG_INFINIBAND),y)
$(error this kernel's ib_cm is built in (CONFIG_INFINIBAND=y), so no module can replace it)
endif
ibcm-top := $(dir $(lastword $(MAKEFILE_LIST)))
ibcm-missing := $(shell $(CONFIG_SHELL) $(ibcm-top)scripts/requirements $(objtree) 2>&1)
$(if $(ibcm-missing),$(error $(ibcm-missing)))

# Vendors backport freely, so ask the headers and not the version number.
ibcm-probe = $(shell grep -qsw $(1) $(srctree)/include/$(2) && echo -DHAVE_$(1))
ibcm-features := $(call ibcm-probe,WQ_PERCPU,linux/workqueue.h) \
		 $(call ibcm-probe,timer_delete,linux/timer.h) \
		 $(call ibcm-probe,hrtimer_setup,linux/hrtimer.h) \
		 $(call ibcm-probe,get_random_u8,linux/random.h) \
		 $(call ibcm-probe,IB_ACCESS_FLUSH_GLOBAL,rdma/ib_verbs.h) \
		 $(call ibcm-probe,ib_dmah,rdma/ib_verbs.h) \
		 $(call ibcm-probe,primary_path_inbound,rdma/ib_cm.h) \
		 $(call ibcm-probe,service_mask,rdma/ib_cm.h) \
		 $(if $(wildcard $(srctree)/include/trace/misc/rdma.h),-DHAVE_TRACE_MISC_RDMA)

ccflags-y := -I$(src) -I$(src)/include $(ibcm-features)
CFLAGS_cm.o := -DIBCM_VERSION='"$(file <$(src)/VERSION)"'

# A symbol's CRC covers structures that only ib_core's private headers define, so
# ours would differ from stock's, and stock consumers would not load. The compiler
# has checked the prototypes against the kernel's header: take the kernel's CRCs.
ifdef CONFIG_MODVERSIONS
$(obj)/cm.o: private cmd_gen_symversions_c = $(call gen_symversions,c); \
	$(CONFIG_SHELL) $(src)/scripts/crcs adopt $(objtree)/Module.symvers $(dot-target).cmd
# An older Kbuild, such as that of 5.15 and of RHEL 9.4, hands them to the linker in a script.
ifneq ($(shell grep -sw cmd_modversions_c $(srctree)/scripts/Makefile.build),)
$(obj)/cm.o: private cmd_gensymtypes_c += | \
	$(CONFIG_SHELL) $(src)/scripts/crcs filter $(objtree)/Module.symvers
endif
endif

endif
