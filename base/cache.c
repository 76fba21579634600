// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeps freed objects for reuse, as the network stack does with its buffers. A connection's
 * life takes ten large objects, which a burst frees in batches and so by the slab allocator's
 * slow path. Documentation/performance.md has what that would cost.
 */
#include <linux/mm.h>

#include "base/cache.h"

void *cm_cache_alloc_new(struct cm_cache *cache, size_t cleared, gfp_t gfp)
{
	void *object = kmem_cache_zalloc(cache->slab, gfp | __GFP_NOWARN);

	/* Where no object is reused, this shows up code that takes the rest for zeros. */
	if (!CM_CACHE_KEEPS_SPARES && object)
		memset(object + cleared, POISON_INUSE, kmem_cache_size(cache->slab) - cleared);
	return object;
}

/* Any context. */
void cm_cache_free(struct cm_cache *cache, void *object)
{
	struct cm_spares *spares;
	unsigned long flags;
	bool kept = false;

	/* A kernel that is told to wipe freed memory must get it back. */
	if (CM_CACHE_KEEPS_SPARES && !want_init_on_free()) {
		local_irq_save(flags);
		spares = this_cpu_ptr(cache->spares);
		kept = spares->count < CM_CACHE_SPARES;
		if (kept)
			spares->objects[spares->count++] = object;
		local_irq_restore(flags);
	}
	if (!kept)
		kmem_cache_free(cache->slab, object);
}

/* Takes @slab, which is NULL if there was no memory for it. */
int cm_cache_init(struct cm_cache *cache, struct kmem_cache *slab)
{
	cache->slab = slab;
	cache->spares = slab ? alloc_percpu(struct cm_spares) : NULL;
	if (cache->spares)
		return 0;
	kmem_cache_destroy(slab);
	return -ENOMEM;
}

void cm_cache_exit(struct cm_cache *cache)
{
	struct cm_spares *spares;
	int cpu;

	for_each_possible_cpu(cpu) {
		spares = per_cpu_ptr(cache->spares, cpu);
		while (spares->count)
			kmem_cache_free(cache->slab, spares->objects[--spares->count]);
	}
	free_percpu(cache->spares);
	kmem_cache_destroy(cache->slab);
}
