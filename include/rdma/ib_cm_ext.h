/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Additions to the kernel's <rdma/ib_cm.h>. With this header the API is the
 * same on every kernel: both MRA calls are declared, and the compiler checks
 * the one that the kernel also declares.
 */
#ifndef IB_CM_EXT_H
#define IB_CM_EXT_H

#include <rdma/ib_cm.h>

#ifndef IB_CM_MRA_FLAG_DELAY
#define IB_CM_MRA_FLAG_DELAY 0x80
#endif

/**
 * ib_send_cm_mra - Ask the peer to wait longer for our answer.
 * @cm_id: An ID in REQ_RCVD or REP_RCVD, or an established one in LAP_RCVD.
 * @service_timeout: The wait, 4.096 us * 2^n, in the low five bits. With
 *   IB_CM_MRA_FLAG_DELAY nothing is sent until the peer repeats its message.
 * @private_data: Sent with the MRA, or NULL.
 * @private_data_len: At most IB_CM_MRA_PRIVATE_DATA_SIZE.
 *
 * Context: Process context. Does not sleep.
 * Return: 0, -ENOMEM, or -EINVAL for a wrong state or length.
 */
int ib_send_cm_mra(struct ib_cm_id *cm_id, u8 service_timeout,
		   const void *private_data, u8 private_data_len);

/**
 * ib_prepare_cm_mra - Answer the peer's repeats with an MRA of about a minute.
 * @cm_id: As for ib_send_cm_mra().
 *
 * The same as ib_send_cm_mra() with IB_CM_MRA_FLAG_DELAY, a service time-out
 * of 24 and no private data.
 *
 * Context: Process context. Does not sleep.
 * Return: 0, or -EINVAL for a wrong state.
 */
int ib_prepare_cm_mra(struct ib_cm_id *cm_id);

/**
 * ib_send_cm_lap - Propose an alternate path to the peer.
 * @cm_id: An established ID in LAP_UNINIT or LAP_IDLE.
 * @alternate_path: The path, from one of the ID's device's ports.
 * @private_data: Sent with the LAP, or NULL.
 * @private_data_len: At most IB_CM_LAP_PRIVATE_DATA_SIZE.
 *
 * IB_CM_APR_RECEIVED or IB_CM_LAP_ERROR follows, unless the connection leaves
 * ESTABLISHED first. The path takes effect only if the APR reports success.
 *
 * Context: Process context. May sleep.
 * Return: 0, -ENOMEM, the error of resolving the path, or -EINVAL for a wrong
 * state or length.
 */
int ib_send_cm_lap(struct ib_cm_id *cm_id, struct sa_path_rec *alternate_path,
		   const void *private_data, u8 private_data_len);

/**
 * ib_send_cm_apr - Accept or refuse the alternate path that the peer proposed.
 * @cm_id: An established ID in LAP_RCVD or MRA_LAP_SENT.
 * @status: IB_CM_APR_SUCCESS makes the path the ID's alternate.
 * @info: Additional information for @status, or NULL.
 * @info_length: At most IB_CM_APR_INFO_LENGTH.
 * @private_data: Sent with the APR, or NULL.
 * @private_data_len: At most IB_CM_APR_PRIVATE_DATA_SIZE.
 *
 * If the IB_CM_LAP_RECEIVED handler returns 0 having sent neither an APR nor
 * an MRA, the CM answers IB_CM_APR_UNSUPPORTED.
 *
 * Context: Process context. Does not sleep.
 * Return: 0, -ENOMEM, or -EINVAL for a wrong state or length.
 */
int ib_send_cm_apr(struct ib_cm_id *cm_id, enum ib_cm_apr_status status,
		   void *info, u8 info_length, const void *private_data,
		   u8 private_data_len);

/**
 * ib_cm_set_backlog - Limit a listener's unanswered connection requests.
 * @listener: An ID in LISTEN.
 * @n: While this many REQs are unanswered, further ones are dropped silently
 *   and their senders repeat them. 0, the default, sets no limit.
 *
 * A request is answered by a REP or a REJ, or by destroying or dropping its ID.
 *
 * Context: Any context.
 * Return: 0, or -EINVAL if @listener is not listening.
 */
int ib_cm_set_backlog(struct ib_cm_id *listener, unsigned int n);

/**
 * ib_cm_drop_id - Destroy an unanswered request as if it had never arrived.
 * @cm_id: The ID. Not to be called from its own handler, which returns -ENOMEM
 *   for the same effect.
 *
 * In REQ_RCVD and MRA_REQ_SENT nothing is sent and nothing is remembered, so
 * the peer's next repeat is offered as a new request. In any other state this
 * is ib_destroy_cm_id().
 *
 * Context: Process context. Waits for a running handler of @cm_id.
 */
void ib_cm_drop_id(struct ib_cm_id *cm_id);

#endif /* IB_CM_EXT_H */
