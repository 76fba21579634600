// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <stdarg.h>
#include <stdio.h>

#include "names.h"
#include "trace.h"

#define INDENT "        "

/* The number of the next move, or 0 while silent. */
static int number;

void trace_begin(void)
{
	number = 1;
}

void trace_end(void)
{
	number = 0;
}

static void print_id(int id)
{
	if (id)
		printf("%c%d", 'A' + (id - 1) / ENDS_PER_HOST, (id - 1) % ENDS_PER_HOST + 1);
	else
		putchar('0');
}

static void print_message(union message msg)
{
	printf("%s(", msg_names[msg.type]);
	print_id(msg.local_id);
	putchar('>');
	print_id(msg.remote_id);
	if (msg.type == CM_MSG_REJ || msg.type == CM_MSG_MRA)
		printf(", of %s", subject_names[msg.subject]);
	if (msg.code)
		printf(", code %d", msg.code);
	if (msg.tag)
		printf(", %s %d", msg.type >= CM_MSG_LAP ? "TID" : "QP", msg.tag);
	putchar(')');
}

void trace(const char *line)
{
	if (number)
		printf(INDENT "%s\n", line);
}

/* @id, if not 0, is the subject of the sentence. */
void trace_move(int id, const char *format, ...)
{
	va_list args;

	if (!number)
		return;
	printf("%4d. ", number++);
	if (id) {
		print_id(id);
		putchar(' ');
	}
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

void trace_message(union message msg, const char *fate)
{
	if (!number)
		return;
	printf("%4d. ", number++);
	print_message(msg);
	printf(" %s\n", fate);
}

void trace_send(union message msg)
{
	if (!number)
		return;
	printf(INDENT "  sends ");
	print_message(msg);
	putchar('\n');
}

/* @conn is NULL for a message that finds no connection, and @id is 0 if it finds nothing. */
void trace_input(int id, const struct conn *conn, const struct step *step)
{
	if (!number)
		return;
	printf(INDENT "%s for ", input_names[step->input]);
	if (id) {
		print_id(id);
		printf(conn ? " in %s" : ", which is only remembered",
		       conn ? state_names[conn->state] : "");
	} else {
		printf("no connection");
	}
	if (conn && conn->lap_state != CM_LAP_UNINIT)
		printf(", %s", lap_names[conn->lap_state]);
	if (step->effects.drop)
		printf(": %s", drop_names[step->effects.drop]);
	putchar('\n');
}

void trace_outcome(const struct conn *before, const struct conn *after,
		   const struct cm_effects *effects)
{
	if (!number)
		return;
	if (after->state != before->state)
		printf(INDENT "  goes to %s\n", state_names[after->state]);
	if (after->lap_state != before->lap_state)
		printf(INDENT "  goes to %s\n", lap_names[after->lap_state]);
	if (effects->event)
		printf(INDENT "  raises %s\n", event_names[effects->event]);
}
