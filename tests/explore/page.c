// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Writes Documentation/states.md from the table. */
#include <stdarg.h>
#include <stdio.h>

#include "cells.h"
#include "names.h"
#include "page.h"

static const char introduction[] =
	"# States\n\n"
	"Generated from `proto/fsm.c` by `tests/explore/explore --write-page`; do not edit.\n"
	"[verification.md](verification.md) says how the table is checked.\n\n"
	"Consumers never see two of the states. An ID in LINGER has been destroyed and still\n"
	"repeats its DREQ. DEAD is the end, and the state in which a message for no connection is\n"
	"judged.\n\n"
	"## Diagrams\n\n"
	"The first two leave out destroy, device removal, send errors and REJ 10, and draw a state\n"
	"and its MRA state as one.\n";

static const char legend[] =
	"\n## Tables\n\n"
	"For each input, the first row that has the state decides. A LAP state in the second column\n"
	"implies ESTABLISHED. Three effects follow from the states and are not listed:\n\n"
	"- A REQ, REP, DREQ, SIDR_REQ or LAP is repeated while the state waits for its answer.\n"
	"- Leaving ESTABLISHED ends a LAP that is under way.\n"
	"- If sending fails, nothing changes, unless the row says otherwise.\n\n"
	"*Keep* saves a message, and *replay* answers a duplicate with the saved one. If none is\n"
	"saved, a REJ, APR or SIDR_REP is sent only where the row has a code. A *refused* call returns\n"
	"`-EINVAL`, and a *dropped* message is counted under the name given.\n";

static const char *const alt_phrases[] = {
	[CM_ALT_PROPOSE] = "hold the proposed path",
	[CM_ALT_LOAD] = "load the proposed path",
	[CM_ALT_DISCARD] = "discard the proposed path",
	[CM_ALT_MIGRATE] = "migrate",
};

/* Printed before the next item of a list. */
static const char *separator;

static void item(const char *between, const char *format, ...)
{
	va_list args;

	fputs(separator, stdout);
	separator = between;
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
}

static void print_message(const char *verb, enum cm_msg_type type, const struct cm_effects *effects)
{
	item("; ", "%s %s", verb, msg_names[type]);
	if (effects->code)
		printf(" %d", effects->code);
	if (type == CM_MSG_REJ || type == CM_MSG_MRA)
		printf(" (of %s)", subject_names[effects->subject]);
}

static void print_effects(enum cm_input input, const struct cm_effects *effects)
{
	if (effects->send)
		print_message(effects->keep ? "send and keep" : "send", effects->send, effects);
	else if (effects->keep)
		print_message("keep", effects->keep, effects);
	if (effects->reply)
		print_message(effects->replay ? "replay" : "reply", effects->reply, effects);
	if (effects->event)
		item("; ", "raise %s", event_names[effects->event]);
	if (effects->msg == CM_PENDING_EXTEND || effects->lap_msg == CM_PENDING_EXTEND)
		item("; ", "wait longer");
	if (effects->alt)
		item("; ", "%s", alt_phrases[effects->alt]);
	if (effects->forget)
		item("; ", "forget the request");
	if (effects->unsent && (!effects->next || effects->unsent == effects->next))
		item("; ", "a failed send does not stop this");
	else if (effects->unsent)
		item("; ", "to %s if sending fails", state_names[effects->unsent]);

	if (!effects->drop || effects->reply)
		return;
	if (input < CM_RX_REQ)
		item("; ", "refused");
	else if (input < CM_ON_TIMEOUT)
		item("; ", "dropped: `%s`", drop_names[effects->drop]);
	else
		item("; ", "nothing");
}

static void print_set(u32 set, const char *const *names, int count)
{
	for (int member = 1; member < count; member++)
		if (cm_state_in(member, set))
			item(", ", "%s", names[member]);
}

static void print_rule(enum cm_input input, const struct cm_rule *rule)
{
	const struct cm_effects *effects = &rule->effects;
	bool first = rule == cm_fsm_rules[input];

	printf(first ? "| **%s** | " : "| | ", input_names[input]);
	separator = "";
	if (rule->states == CM_ANY_STATE)
		fputs(first ? "any" : "any other", stdout);
	else if (rule->laps)
		print_set(cells_of_rule(input, rule).laps, lap_names, CM_LAP_STATE_COUNT);
	else
		print_set(cells_of_rule(input, rule).states, state_names, CM_STATE_COUNT);

	printf(" | %s%s%s | ", state_names[effects->next],
	       effects->next && effects->next_lap ? ", " : "", lap_names[effects->next_lap]);
	separator = "";
	if (rule->impossible)
		printf("cannot happen");
	else if (rule->as_destroy)
		printf("as CALL_DESTROY");
	else
		print_effects(input, effects);
	puts(" |");
}

static void print_table(const char *title, enum cm_input first, enum cm_input end)
{
	printf("\n### %s\n\n| Input | State | Next | Effects |\n|---|---|---|---|\n", title);
	for (enum cm_input input = first; input < end; input++) {
		const struct cm_rule *rule = cm_fsm_rules[input];

		do
			print_rule(input, rule);
		while (rule++->states != CM_ANY_STATE);
	}
}

static enum cm_state drawn_as(enum cm_state state)
{
	switch (state) {
	case CM_MRA_REQ_RCVD:
		return CM_REQ_SENT;
	case CM_MRA_REQ_SENT:
		return CM_REQ_RCVD;
	case CM_MRA_REP_RCVD:
		return CM_REP_SENT;
	case CM_MRA_REP_SENT:
		return CM_REP_RCVD;
	default:
		return state;
	}
}

static bool connection_moves(int from, int to, enum cm_input input)
{
	if (input == CM_ON_DEVICE_GONE || input == CM_ON_SEND_ERROR || input == CM_RX_REJ_STALE)
		return false;
	for (int state = CM_IDLE; state < CM_STATE_COUNT; state++)
		if ((int)drawn_as(state) == from &&
		    (int)drawn_as(decide(state, CM_LAP_UNINIT, input).next) == to)
			return true;
	return false;
}

static bool lap_moves(int from, int to, enum cm_input input)
{
	struct cm_effects effects = decide(CM_ESTABLISHED, from, input);

	return !effects.next && (int)effects.next_lap == to;
}

static void print_diagram(const char *title, u32 set, const char *const *names,
			  bool (*moves)(int from, int to, enum cm_input input))
{
	printf("\n### %s\n\n```mermaid\nstateDiagram-v2\n", title);
	for (u32 froms = set; froms; froms &= froms - 1) {
		for (u32 tos = set; tos; tos &= tos - 1) {
			int from = __builtin_ctz(froms), to = __builtin_ctz(tos), inputs = 0;

			for (int input = 0; from != to && input < CM_INPUT_COUNT; input++) {
				if (!moves(from, to, input))
					continue;
				if (!inputs++)
					printf("    %s --> %s", names[from], names[to]);
				printf("%s %s", inputs == 1 ? ":" : ",", input_names[input]);
			}
			if (inputs)
				putchar('\n');
		}
	}
	puts("```");
}

void page_print(void)
{
	u32 datagram = CM_IN(SIDR_REQ_SENT) | CM_IN(SIDR_REQ_RCVD);
	u32 connected = (CM_IN(LINGER) - CM_IN(REQ_SENT)) & ~datagram;

	fputs(introduction, stdout);
	print_diagram("Connections", CM_IN(IDLE) | connected, state_names, connection_moves);
	print_diagram("Listening and SIDR", CM_IN(IDLE) | CM_IN(LISTEN) | datagram, state_names,
		      connection_moves);
	print_diagram("Alternate paths, within ESTABLISHED",
		      CM_LAP_AT_REST | CM_AWAITING_APR | CM_OWING_APR, lap_names, lap_moves);
	fputs(legend, stdout);
	print_table("Calls", CM_CALL_LISTEN, CM_RX_REQ);
	print_table("Received messages", CM_RX_REQ, CM_ON_TIMEOUT);
	print_table("Timers and other causes", CM_ON_TIMEOUT, CM_INPUT_COUNT);
}
