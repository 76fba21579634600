// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Kbuild does not let two modules share an object file. */
#include "scale/crowd.c"
