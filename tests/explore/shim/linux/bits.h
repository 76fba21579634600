/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#define BIT(n) (1UL << (n))
