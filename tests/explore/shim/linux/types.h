/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* All that the module's pure files need of the kernel's types. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint32_t u32;
typedef unsigned long long u64;
