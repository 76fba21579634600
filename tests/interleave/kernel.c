// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Stands in for the kernel's locks, memory and counters. */
#include <linux/llist.h>
#include <linux/percpu_counter.h>
#include <linux/random.h>
#include <linux/rhashtable.h>
#include <linux/slab.h>

#include "standin.h"

#define ARENA_SIZE SZ_256K

/* Memory is never used twice, so that a use after free is seen however late it comes. */
struct block {
	size_t size;
	enum { IN_USE, FREE, FREE_AFTER_RCU } state;
} __aligned(16);

static char arena[ARENA_SIZE] __aligned(16);
static size_t arena_used;

static void *allocate(size_t size)
{
	struct block *block = (void *)arena + arena_used;

	block->size = ALIGN(size, sizeof(*block));
	arena_used += sizeof(*block) + block->size;
	promise(arena_used <= ARENA_SIZE);
	return block + 1;
}

void kfree(const void *object)
{
	struct block *block = (struct block *)object - 1;

	if (!object)
		return;
	promise(block->state == IN_USE);
	block->state = FREE;
	/* The hash tables are too large to be worth it. */
	memset(block + 1, POISON_FREE, min_t(size_t, block->size, PAGE_SIZE));
}

bool all_memory_is_free(void)
{
	struct block *block;
	u8 *bytes;

	for (block = (void *)arena; (char *)block < arena + arena_used;
	     block = (void *)(bytes + block->size)) {
		bytes = (u8 *)(block + 1);
		if (block->state == IN_USE)
			return false;
		if (block->state == FREE && (*bytes != POISON_FREE ||
		    memcmp(bytes, bytes + 1, min_t(size_t, block->size, PAGE_SIZE) - 1)))
			broken("no write to freed memory");
	}
	return true;
}

void kvfree(const void *object)
{
	kfree(object);
}

void kvfree_call_rcu(struct rcu_head *head, void *object)
{
	((struct block *)object - 1)->state = FREE_AFTER_RCU;
}

void *__kmalloc_noprof(size_t size, gfp_t flags)
{
	return allocate(size);
}

void *__kmalloc_cache_noprof(struct kmem_cache *cache, gfp_t flags, size_t size)
{
	return allocate(size);
}

void *__kvmalloc_node_noprof(size_t size, gfp_t flags, int node)
{
	return allocate(size);
}

void __percpu *pcpu_alloc_noprof(size_t size, size_t align, bool reserved, gfp_t flags)
{
	return (__force void __percpu *)allocate(size);
}

void free_percpu(void __percpu *object)
{
	kfree((__force void *)object);
}

void *kmemdup_noprof(const void *source, size_t size, gfp_t flags)
{
	return memcpy(allocate(size), source, size);
}

/* A cache is only the size of its objects. */
struct kmem_cache *__kmem_cache_create_args(const char *name, unsigned int size,
					    struct kmem_cache_args *args, slab_flags_t flags)
{
	return (void *)(unsigned long)size;
}

void *kmem_cache_alloc_noprof(struct kmem_cache *cache, gfp_t flags)
{
	return allocate((unsigned long)cache);
}

unsigned int kmem_cache_size(struct kmem_cache *cache)
{
	return (unsigned long)cache;
}

void kmem_cache_free(struct kmem_cache *cache, void *object)
{
	kfree(object);
}

void __raw_spin_lock_init(raw_spinlock_t *lock, const char *name, struct lock_class_key *key,
			  short inner)
{
	*lock = (raw_spinlock_t) {
		.magic = SPINLOCK_MAGIC,
		.owner = SPINLOCK_OWNER_INIT,
		.dep_map.name = name,
	};
}

static bool lock_is_free(void *arg)
{
	raw_spinlock_t *lock = arg;

	if (lock->magic != SPINLOCK_MAGIC)
		broken("no use of a lock that has been freed");
	return lock->owner == SPINLOCK_OWNER_INIT;
}

/* A context is preempted whatever it holds, since the next one stands for another CPU. */
void _raw_spin_lock(raw_spinlock_t *lock)
{
	context_preempt(lock->dep_map.name, __builtin_return_address(0));
	context_wait(lock_is_free, lock);
	lock->owner = (void *)context_self();
}

void _raw_spin_unlock(raw_spinlock_t *lock)
{
	promise(lock->owner == context_self());
	lock->owner = SPINLOCK_OWNER_INIT;
}

void lock_acquire(struct lockdep_map *map, unsigned int subclass, int trylock, int read, int check,
		  struct lockdep_map *nest_lock, unsigned long ip)
{
	if (map == &rcu_lock_map)
		context_preempt("rcu_read_lock", __builtin_return_address(0));
}

int lock_is_held_type(const struct lockdep_map *map, int read)
{
	return container_of(map, raw_spinlock_t, dep_map)->owner == context_self();
}

/* This takes no lock, so it is a place of its own for a preemption. */
bool llist_add_batch(struct llist_node *first, struct llist_node *last, struct llist_head *head)
{
	context_preempt("llist_add", __builtin_return_address(0));
	last->next = head->first;
	head->first = first;
	return !last->next;
}

struct llist_node *llist_reverse_order(struct llist_node *node)
{
	struct llist_node *reversed = NULL;

	while (node) {
		swap(node->next, reversed);
		swap(node, reversed);
	}
	return reversed;
}

void refcount_warn_saturate(refcount_t *refs, enum refcount_saturation_type type)
{
	broken("no reference is taken from 0, or dropped twice");
}

bool refcount_dec_if_one(refcount_t *refs)
{
	return atomic_cmpxchg(&refs->refs, 1, 0) == 1;
}

void percpu_counter_add_batch(struct percpu_counter *counter, s64 amount, s32 batch)
{
	counter->count += amount;
}

int __percpu_counter_compare(struct percpu_counter *counter, s64 value, s32 batch)
{
	return (counter->count > value) - (counter->count < value);
}

/* The table never has to grow, so the kernel's inline functions do all the rest. */
int rhashtable_init_noprof(struct rhashtable *table, const struct rhashtable_params *params)
{
	struct bucket_table *buckets = allocate(struct_size(buckets, buckets, 16));

	buckets->size = 16;
	*table = (struct rhashtable) { .p = *params, .key_len = params->key_len, .max_elems = 16 };
	table->p.automatic_shrinking = false;
	table->p.min_size = buckets->size;
	RCU_INIT_POINTER(table->tbl, buckets);
	return 0;
}

void rhashtable_destroy(struct rhashtable *table)
{
	promise(!atomic_read(&table->nelems));
	kfree(rcu_access_pointer(table->tbl));
}

u32 get_random_u32(void)
{
	static u32 last = 1;

	return last *= GOLDEN_RATIO_32;
}

/* `interleave` gives these the names of the kernel's functions and variables that do not matter. */
long return_0(void)
{
	return 0;
}

long return_1(void)
{
	return 1;
}

const long zero[SZ_1K];

/* There is one set of per-CPU variables, at offset 0. */
DEFINE_PER_CPU_ALIGNED(struct pcpu_hot, pcpu_hot);
struct cpumask __cpu_possible_mask = { { 1 } };
atomic_t __num_online_cpus = ATOMIC_INIT(2);
int debug_locks = 1;
DEFINE_PER_CPU(int, hardirqs_enabled) = 1;

void kernel_init(void)
{
	static struct task_struct task;

	raw_cpu_write(pcpu_hot.current_task, &task);
}

#include <../lib/rbtree.c>
