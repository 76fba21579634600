/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* All that can happen next. */
#ifndef MOVES_H
#define MOVES_H

#include "world.h"

#define MAX_MOVES 256

struct move {
	void (*make)(struct world *w, const struct move *move);
	int at;			/* the index of an end, a message or a host */
	enum cm_input input;
	union message forged;
	bool fails;		/* the send, or resolving a LAP's path */
};

struct moves {
	struct move list[MAX_MOVES];
	int count;
};

void moves_begin(struct world *w);
void moves_list(const struct world *w, struct moves *moves);

#endif /* MOVES_H */
