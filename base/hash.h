/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The hash of keys that a peer chooses. It is the inner function of UMAC (RFC 4418), so
 * without the secret two keys collide only by chance. It takes one multiplication for every
 * eight bytes, and for a peer's key about half of jhash's instructions.
 */
#ifndef CM_HASH_H
#define CM_HASH_H

#include <linux/hash.h>
#include <linux/string.h>

#define CM_HASH_MAX_BYTES 64

/* Each table has its own, filled with random bytes. */
struct cm_hash_secret {
	u32 words[CM_HASH_MAX_BYTES / sizeof(u32)];
};

/* @size is a constant, and a multiple of 8. */
static __always_inline u32 cm_hash(const void *key, size_t size, u32 seed,
				   const struct cm_hash_secret *secret)
{
	const u32 *words = secret->words;
	const void *end = key + size;
	u64 sum = seed;
	u32 pair[2];

	BUILD_BUG_ON(size % sizeof(pair) || size > CM_HASH_MAX_BYTES);
	for (; key < end; key += sizeof(pair), words += ARRAY_SIZE(pair)) {
		memcpy(pair, key, sizeof(pair));
		sum += (u64)(pair[0] + words[0]) * (pair[1] + words[1]);
	}
	/* Consecutive keys give evenly spaced sums, which could otherwise share a few buckets. */
	return hash_64(sum ^ sum >> 32, 32);
}

#endif /* CM_HASH_H */
