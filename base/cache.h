/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A slab cache, with a few freed objects on each CPU ready for the next allocations. */
#ifndef CM_CACHE_H
#define CM_CACHE_H

#include <linux/percpu.h>
#include <linux/slab.h>

/* Enough for a batch of handlers at each end of a connection within this host. */
#define CM_CACHE_SPARES 128

struct cm_spares {
	unsigned int count;
	void *objects[CM_CACHE_SPARES];
};

struct cm_cache {
	struct kmem_cache *slab;
	struct cm_spares __percpu *spares;
};

int cm_cache_init(struct cm_cache *cache, struct kmem_cache *slab);
void cm_cache_exit(struct cm_cache *cache);
void *cm_cache_alloc_new(struct cm_cache *cache, size_t cleared, gfp_t gfp);
void cm_cache_free(struct cm_cache *cache, void *object);

/* KASAN must see every free. */
#define CM_CACHE_KEEPS_SPARES (!IS_ENABLED(CONFIG_KASAN))

/* Any context that suits @gfp. Only the first @cleared bytes are sure to be zeros. */
static __always_inline void *cm_cache_alloc(struct cm_cache *cache, size_t cleared, gfp_t gfp)
{
	struct cm_spares *spares;
	unsigned long flags;
	void *object = NULL;

	if (CM_CACHE_KEEPS_SPARES) {
		local_irq_save(flags);
		spares = this_cpu_ptr(cache->spares);
		if (spares->count)
			object = spares->objects[--spares->count];
		local_irq_restore(flags);
	}
	if (!object)
		return cm_cache_alloc_new(cache, cleared, gfp);
	return memset(object, 0, cleared);
}

#endif /* CM_CACHE_H */
