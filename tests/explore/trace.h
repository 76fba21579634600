/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tells the story of a run. Silent during the search, which replays a run that fails. */
#ifndef TRACE_H
#define TRACE_H

#include "world.h"

void trace_begin(void);
void trace_end(void);
void trace(const char *line);
void trace_move(int id, const char *format, ...);
void trace_message(union message msg, const char *fate);
void trace_send(union message msg);
void trace_input(int id, const struct conn *conn, const struct step *step);
void trace_outcome(const struct conn *before, const struct conn *after,
		   const struct cm_effects *effects);

#endif /* TRACE_H */
