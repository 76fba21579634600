// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Packets for tshark, which scenarios.suite has decode them. */
#include "scenario.h"

SCENARIO(capture, IDLE, IB_GRH | ROCE)
{
	struct scenario *passive = another(s), *refused = another(s);

	/* Connections of earlier cases would add their repeats. */
	msleep(30000);
	ok(s, fabric_capture_start(s->fabric, 100));
	s->req.alternate_path = on(s, ROCE) ? NULL : &s->alternate;
	s->qpn = s->req.qp_num = 0xa1a2a3;
	s->peer_qpn = 0xb1b2b3;
	s->peer_id = 0xc1c2c3c4;
	reach(s, DREQ_SENT);

	passive->qpn = passive->rep.qp_num = 0xd1d2d3;
	passive->peer_id = 0xe1e2e3e4;
	reach(passive, TIMEWAIT);

	refused->peer_id = 0xf1f2f3f4;
	reach(refused, REQ_RCVD);
	ok(s, ib_send_cm_rej(refused->id, IB_CM_REJ_NO_RESOURCES, some_info, 9, some_data, 30));
	peer_waits_for(refused, REJ);

	/* Into memory: while the guest waited for the host, its clock would skip to the timers. */
	ok(s, fabric_capture_save(s->fabric, on(s, ROCE) ? "/tmp/roce.pcap" : "/tmp/ib.pcap"));
}
