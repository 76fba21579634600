// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions, which only fast registration fills, and copying between buffers. */
#include "managed.h"

/* The low byte of a key is the consumer's. Key 0 is the local DMA key. */
#define KEY_SHIFT	8
#define MR_INDEXES	XA_LIMIT(1, U32_MAX >> KEY_SHIFT)

struct fabric_mr {
	struct ib_mr ib;
	bool valid;
	u32 key;
	int access;
	u32 page_count, max_pages;
	u64 pages[];
};

#define to_mr(mr) container_of(mr, struct fabric_mr, ib)

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct fabric_mr *mr;
	u32 index;
	int err;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	mr = kzalloc(struct_size(mr, pages, max_pages), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	err = xa_alloc(&to_fabric_switch(pd->device)->mrs, &index, mr, MR_INDEXES, GFP_KERNEL);
	if (err) {
		kfree(mr);
		return ERR_PTR(err);
	}
	mr->max_pages = max_pages;
	mr->ib.lkey = index << KEY_SHIFT;
	mr->ib.rkey = mr->ib.lkey;
	return &mr->ib;
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	struct fabric_switch *sw = to_fabric_switch(mr->device);
	unsigned long flags;

	xa_erase(&sw->mrs, mr->lkey >> KEY_SHIFT);
	/* A copy that has found the region holds this lock. */
	spin_lock_irqsave(&sw->lock, flags);
	kfree(to_mr(mr));
	spin_unlock_irqrestore(&sw->lock, flags);
	return 0;
}

static int add_page(struct ib_mr *ib, u64 address)
{
	struct fabric_mr *mr = to_mr(ib);

	if (mr->page_count == mr->max_pages)
		return -ENOMEM;
	mr->pages[mr->page_count++] = address;
	return 0;
}

static int map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int count, unsigned int *offset)
{
	to_mr(mr)->page_count = 0;
	return ib_sg_to_pages(mr, sg, count, offset, add_page);
}

void fabric_mr_register(const struct ib_reg_wr *wr)
{
	struct fabric_mr *mr = to_mr(wr->mr);

	mr->key = wr->key;
	mr->access = wr->access;
	mr->valid = true;
}

bool fabric_mr_invalidate(struct fabric_switch *sw, u32 key)
{
	struct fabric_mr *mr = xa_load(&sw->mrs, key >> KEY_SHIFT);

	lockdep_assert_held(&sw->lock);
	if (mr)
		mr->valid = false;
	return mr;
}

static void *locate_in_mr(struct fabric_mr *mr, u64 address, u32 *length)
{
	u64 offset = address - mr->ib.iova;

	if (offset >= mr->ib.length || *length > mr->ib.length - offset)
		return NULL;
	offset += offset_in_page(mr->ib.iova);
	*length = min_t(u32, *length, PAGE_SIZE - offset_in_page(offset));
	return fabric_dma_to_ptr(mr->pages[offset >> PAGE_SHIFT]) + offset_in_page(offset);
}

/* Finds byte @at of @buffer, and cuts @length to what is contiguous there. NULL if forbidden. */
static void *locate(struct fabric_switch *sw, const struct fabric_buffer *buffer, u32 at,
		    u32 *length)
{
	const struct ib_sge *sge = buffer->sge, *end = sge + buffer->count;
	struct fabric_mr *mr;

	for (at += buffer->offset; sge < end && at >= sge->length; sge++)
		at -= sge->length;
	if (sge == end)
		return NULL;
	*length = min(*length, sge->length - at);
	if (!sge->lkey)
		return buffer->access ? NULL : fabric_dma_to_ptr(sge->addr + at);

	mr = xa_load(&sw->mrs, sge->lkey >> KEY_SHIFT);
	if (!mr || !mr->valid || mr->key != sge->lkey || buffer->access & ~mr->access)
		return NULL;
	return locate_in_mr(mr, sge->addr + at, length);
}

/* False if either buffer is too short, or its key does not allow the access. */
bool fabric_copy(struct fabric_switch *sw, const struct fabric_buffer *to,
		 const struct fabric_buffer *from, u32 length)
{
	u32 done, part;

	lockdep_assert_held(&sw->lock);
	for (done = 0; done < length; done += part) {
		void *source, *target;

		part = length - done;
		source = locate(sw, from, done, &part);
		target = locate(sw, to, done, &part);
		if (!source || !target)
			return false;
		memcpy(target, source, part);
	}
	return true;
}

const struct ib_device_ops fabric_memory_ops = {
	.alloc_mr = alloc_mr,
	.map_mr_sg = map_mr_sg,
	.dereg_mr = dereg_mr,
};
