# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Include this in the Kbuild file of a module that uses rdma/ib_cm_ext.h.
ibcm-share := $(dir $(lastword $(MAKEFILE_LIST)))
ibcm-release := $(shell cut -s -d'"' -f2 $(objtree)/include/generated/utsrelease.h)
# Installing fills in the prefix. What stands before it is the DESTDIR, wherever that is now.
ibcm-root := $(patsubst %$(abspath @PREFIX@/share/ibcm),%,$(filter %$(abspath @PREFIX@/share/ibcm),\
	$(abspath $(ibcm-share))))

ccflags-y += -I$(ibcm-share)include
KBUILD_EXTRA_SYMBOLS += $(ibcm-root)/lib/modules/$(ibcm-release)/ibcm.symvers
