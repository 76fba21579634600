/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef PAGE_H
#define PAGE_H

void page_print(void);

#endif /* PAGE_H */
