// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "names.h"

#define NAME(name)		#name,
#define DROP_NAME(id, name)	name,

const char *const state_names[] = { "", CM_STATES(NAME) };
const char *const lap_names[] = { "", CM_LAP_STATES(NAME) };
const char *const event_names[] = { "", CM_EVENTS(NAME) };
const char *const msg_names[] = { "", CM_MSGS(NAME) };
const char *const input_names[] = { CM_INPUTS(NAME) };
const char *const subject_names[] = { "REQ", "REP", "other" };
const char *const drop_names[] = { "", CM_DROPS(DROP_NAME) };
