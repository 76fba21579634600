# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The guest's part of the demo. The messages come from the MAD layer's tracepoints, which lie
# beneath either CM.

. "$TOP/tests/system/traffic.sh"
. "$TOP/tests/infiniband/subnet.sh"
. "$TOP/tests/infiniband/failover.sh"
tracing=/sys/kernel/tracing

heading() {
	printf '\n%s\n\n' "$*"
}

# One run of rping. It fails unless ten verified pings came back.
show_rping() {
	: >$tracing/trace
	exchange rping 10.0.0.2 10.0.0.1 2> >(sed '/DISCONNECT EVENT\|^wait for RDMA_READ_ADV/d' >&2)
	awk -f "$TOP/tests/lab/ladder.awk" $tracing/trace
}

show_lost_packet() {
	lose_one_packet veth0
	show_rping
	dropped veth0
	tc qdisc del dev veth0 root
}

show_failover() {
	unload rdma_rxe
	load ib_umad
	load ib_subnet
	echo 0 >$subnet/add
	echo 1 >$subnet/add
	opensm_start
	failover_start
	fail_over 1 2
	await said 2 'port 1 stands by'
	dmesg --notime | sed -n 's/^infiniband fabric0:/   client:/p; s/^infiniband fabric1:/   server:/p'
	failover_stop
}

# Or the packet that is lost could be a router solicitation.
echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
rxe_pair
load rdma_ucm
echo 1 | tee $tracing/events/ib_mad/ib_mad_{ib_send_mad,recv_done_handler}/enable >/dev/null

echo
echo "Linux $(uname -r) with two soft-RoCE devices, its own rdma_cm, and our ib_cm.ko."
echo "The CPU is emulated, so all that takes computing is slower than on a real host."

heading "1. rping connects, sends ten pings by RDMA, verifies them and disconnects."
show_rping

heading "2. The same, but the link loses the first packet. To a port with no other traffic that looks
   just like a long queue, so it waits for its regular copy."
show_lost_packet
heading "   A busy port repairs a loss early. With quiet_probe_ms=0 this one does so too."
echo 0 >/sys/module/ib_cm/parameters/quiet_probe_ms
show_lost_packet

heading "3. The same loss with the kernel's own ib_cm."
switch_cm stock
load rdma_ucm
show_lost_packet

heading "4. Ours again. rping asks for a port where nobody listens, and 'ibcm why' explains."
switch_cm ours
load rdma_ucm
refused 10.0.0.2 10.0.0.1
echo
"$TOP/tools/ibcm" why --role active

heading "5. Native InfiniBand: two software adapters and a switch, under opensm. A connection loads
   an alternate path with LAP and APR, which stock cannot do. Then the cable of port 1 is pulled,
   and put back."
show_failover
