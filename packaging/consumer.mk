# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Include this in the Kbuild file of a module that uses rdma/ib_cm_ext.h.
ibcm-share := $(dir $(lastword $(MAKEFILE_LIST)))
ibcm-release := $(shell cut -s -d'"' -f2 $(objtree)/include/generated/utsrelease.h)

ccflags-y += -I$(ibcm-share)include
KBUILD_EXTRA_SYMBOLS += /lib/modules/$(ibcm-release)/ibcm.symvers
