// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Breadth first, so that the first run to break a promise is a shortest one. */
#include <assert.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "moves.h"
#include "promises.h"
#include "search.h"
#include "trace.h"

/* Address space: only the pages that are used take memory. */
#define MAX_NODES	(1U << 23)
#define MAX_EDGES	(8 * MAX_NODES)
#define BUCKETS		(2 * MAX_NODES)

static_assert(sizeof(struct world) % sizeof(u64) == 0, "hash() reads whole words");

struct node {
	struct world world;
	u32 parent;
	u32 first_edge;
};

struct bucket {
	u32 hash;
	u32 node;	/* plus one */
};

struct graph {
	struct node *nodes;
	struct bucket *buckets;
	u32 *edges;
	u32 node_count, edge_count;
};

const struct bounds *bounds;

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(1, "%s", bounds->name);
	return memory;
}

static u32 hash(const struct world *w)
{
	u64 words[sizeof(*w) / sizeof(u64)], sum = 0;

	memcpy(words, w, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum = (sum ^ sum >> 29 ^ words[i]) * 0x9e3779b97f4a7c15;
	return sum >> 32;
}

/* Whole states are compared, so none is ever taken for another. */
static u32 find_or_add(struct graph *graph, const struct world *w, u32 sum, u32 parent)
{
	struct bucket *bucket;

	for (u32 at = sum;; at++) {
		bucket = &graph->buckets[at % BUCKETS];
		if (!bucket->node)
			break;
		if (bucket->hash == sum &&
		    !memcmp(&graph->nodes[bucket->node - 1].world, w, sizeof(*w)))
			return bucket->node - 1;
	}
	if (graph->node_count == MAX_NODES - 1)
		errx(1, "%s: more than %u states", bounds->name, graph->node_count);
	graph->nodes[graph->node_count] = (struct node) { .world = *w, .parent = parent };
	*bucket = (struct bucket) { sum, ++graph->node_count };
	return bucket->node - 1;
}

static void make_move(const struct world *from, const struct move *move, struct world *to)
{
	*to = *from;
	move->make(to, move);
	promises_of_world(to);
}

static struct move move_between(const struct world *from, const struct world *to)
{
	struct moves moves;
	struct world next;

	moves_list(from, &moves);
	for (int i = 0; i < moves.count; i++) {
		make_move(from, &moves.list[i], &next);
		if (!memcmp(&next, to, sizeof(next)))
			return moves.list[i];
	}
	abort();
}

/* Prints the run that leads to @node and, if @last is not NULL, that move. */
static bool report(const struct graph *graph, u32 node, const struct move *last)
{
	struct move *run;
	struct world w;
	int length = 0;

	printf("FAILED in search '%s': %s\n", bounds->name, broken);
	for (u32 at = node; at; at = graph->nodes[at].parent)
		length++;
	run = allocate(length + 1, sizeof(*run));
	for (int i = length; i--; node = graph->nodes[node].parent)
		run[i] = move_between(&graph->nodes[graph->nodes[node].parent].world,
				      &graph->nodes[node].world);
	if (last)
		run[length++] = *last;

	trace_begin();
	moves_begin(&w);
	for (int i = 0; i < length; i++)
		run[i].make(&w, &run[i]);
	trace_end();
	free(run);
	return false;
}

static bool expand(struct graph *graph, u32 node)
{
	static struct world next[MAX_MOVES];
	static struct moves moves;
	const struct world *w = &graph->nodes[node].world;
	u32 sums[MAX_MOVES];
	int count = 0;

	moves_list(w, &moves);
	if (!moves.count)
		promises_of_last_world(w);
	if (broken)
		return report(graph, node, NULL);

	for (int i = 0; i < moves.count; i++) {
		make_move(w, &moves.list[i], &next[count]);
		if (broken)
			return report(graph, node, &moves.list[i]);
		if (bounds->forged_ids && !memcmp(&next[count], w, sizeof(*w)))
			continue;
		/* Waiting for the buckets one after another would take most of the time. */
		sums[count] = hash(&next[count]);
		__builtin_prefetch(&graph->buckets[sums[count++] % BUCKETS]);
	}
	if (graph->edge_count + count > MAX_EDGES)
		errx(1, "%s: more than %u moves", bounds->name, MAX_EDGES);
	graph->nodes[node].first_edge = graph->edge_count;
	for (int i = 0; i < count; i++)
		graph->edges[graph->edge_count++] = find_or_add(graph, &next[i], sums[i], node);
	return true;
}

enum mark { UNSEEN, ON_PATH, ENDS_SURELY };

/* With no cycle in the graph, every run comes to a state that has no moves. */
static bool every_run_ends(const struct graph *graph, u32 node, u8 *marks)
{
	if (!expect(marks[node] != ON_PATH, "every run ends; from here one can go round for ever"))
		return report(graph, node, NULL);
	if (marks[node] == ENDS_SURELY)
		return true;

	marks[node] = ON_PATH;
	for (u32 i = graph->nodes[node].first_edge; i < graph->nodes[node + 1].first_edge; i++)
		if (!every_run_ends(graph, graph->edges[i], marks))
			return false;
	marks[node] = ENDS_SURELY;
	return true;
}

static bool walk(struct graph *graph)
{
	struct world first;
	u8 *marks;
	bool ends;

	moves_begin(&first);
	find_or_add(graph, &first, hash(&first), 0);
	for (u32 node = 0; node < graph->node_count; node++)
		if (!expand(graph, node))
			return false;
	graph->nodes[graph->node_count].first_edge = graph->edge_count;

	/* A forger can go on for ever. */
	if (bounds->forged_ids)
		return true;
	marks = allocate(graph->node_count, 1);
	ends = every_run_ends(graph, 0, marks);
	free(marks);
	return ends;
}

bool search(const struct bounds *within)
{
	struct graph graph = {};
	bool holds;

	bounds = within;
	broken = NULL;
	graph.nodes = allocate(MAX_NODES, sizeof(*graph.nodes));
	graph.buckets = allocate(BUCKETS, sizeof(*graph.buckets));
	graph.edges = allocate(MAX_EDGES, sizeof(*graph.edges));
	holds = walk(&graph);
	if (holds)
		printf("%-10s %8u states, %8u moves\n", bounds->name, graph.node_count,
		       graph.edge_count);
	free(graph.nodes);
	free(graph.buckets);
	free(graph.edges);
	return holds;
}
