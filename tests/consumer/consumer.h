/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The tests' consumer: it makes IDs, takes requests, and sends the usual messages. What
 * is done about each event is left to an observer. endpoint.h records the events for KUnit,
 * tests/scale counts them, and tests/compare times them.
 */
#ifndef IBCM_TEST_CONSUMER_H
#define IBCM_TEST_CONSUMER_H

#include <rdma/ib_cm_ext.h>

/* The consumer links to no ib_cm, so that a guest can have two. */
struct cm_calls {
	typeof(&ib_create_cm_id) create;
	typeof(&ib_cm_insert_listen) insert_listen;
	typeof(&ib_destroy_cm_id) destroy;
	typeof(&ib_cm_listen) listen;
	typeof(&ib_send_cm_req) req;
	typeof(&ib_send_cm_rep) rep;
	typeof(&ib_send_cm_rtu) rtu;
	typeof(&ib_send_cm_rej) rej;
	typeof(&ib_send_cm_dreq) dreq;
	typeof(&ib_send_cm_drep) drep;
	typeof(&ib_send_cm_sidr_rep) sidr_rep;
	typeof(&ib_prepare_cm_mra) prepare_mra;
};

/* Those of whichever module the file is linked to. Kernels differ in their call for an MRA. */
#define CM_CALLS(mra) {									\
	ib_create_cm_id, ib_cm_insert_listen, ib_destroy_cm_id, ib_cm_listen,		\
	ib_send_cm_req, ib_send_cm_rep, ib_send_cm_rtu, ib_send_cm_rej,			\
	ib_send_cm_dreq, ib_send_cm_drep, ib_send_cm_sidr_rep, mra,			\
}

/* An ID's context, which an observer embeds in what it knows of the ID. */
struct consumer {
	const struct cm_calls *cm;
	const struct observer *observer;
	struct ib_cm_id *id;
	void *inherited;	/* the context that a request came with */
};

/* Both run in the handler. */
struct observer {
	/* Finds a place for a request, which then has its event. An ERR_PTR() refuses it. */
	struct consumer *(*admit)(struct consumer *listener, const struct ib_cm_event *request);
	/* Its result is the handler's. */
	int (*event)(struct consumer *consumer, const struct ib_cm_event *event);
};

/* A shared ID has no context, so its requests go to the oldest of these that names it. */
struct consumer_share {
	struct consumer *consumer;
	struct ib_device *device;
	__be64 service_id;
	struct list_head node;
};

/* The caller has set @consumer's calls and observer. */
int consumer_create(struct consumer *consumer, struct ib_device *device);
int consumer_listen(struct consumer *consumer, struct ib_device *device, __be64 service_id);
int consumer_share(struct consumer *consumer, struct consumer_share *share,
		   struct ib_device *device, __be64 service_id);
void consumer_unshare(struct consumer_share *share);
/* Does nothing if there is no ID. */
void consumer_destroy(struct consumer *consumer);

/* Sends a REQ with rdma_cm's time-outs. */
int consumer_connect(struct consumer *consumer, struct sa_path_rec *path, __be64 service_id,
		     u32 psn);
int consumer_disconnect(struct consumer *consumer);
/* Agrees to a REQ, REP, DREQ or SIDR_REQ. Other events need no answer. */
int consumer_agree(struct consumer *consumer, enum ib_cm_event_type event);

/* Never the same twice, since a connection can outlive its case. */
u32 fresh_qpn(void);

#endif /* IBCM_TEST_CONSUMER_H */
