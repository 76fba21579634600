/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Comes before each of the twin's sources, and keeps its names apart from stock's. */
#include <linux/export.h>
#include <linux/tracepoint-defs.h>

#undef EXPORT_SYMBOL
#define EXPORT_SYMBOL(symbol)
#undef tracepoint_enabled
#define tracepoint_enabled(tracepoint) false
#define ib_register_client twin_register_client
