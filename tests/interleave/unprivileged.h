/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A program may not turn interrupts off, as some of the kernel's inline functions do. */
asm(".macro cli\n.endm\n.macro sti\n.endm");
