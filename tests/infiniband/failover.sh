# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154 # subnet.sh sets it
# Documentation/example/cm_failover.c on the subnet of subnet.sh.

# said COUNT PATTERN: the kernel's log has that many such lines.
said() {
	[[ $(dmesg | grep -c -- "$2" || :) == "$1" ]]
}

echoed_over() {
	(($(</sys/module/cm_failover/parameters/echoed) > $1))
}

echoes() {
	await echoed_over $(($(</sys/module/cm_failover/parameters/echoed) + 5))
}

# fail_over FROM TO: that port of the client fails, and is repaired. Both ends log each step.
fail_over() {
	await said 2 "port $2 stands by"
	echoes
	echo "$1" >"$subnet/unplug"
	await said 2 "migrated to port $2"
	echoes
	echo "$1" >"$subnet/plug"
	opensm_sweep
}

failover_start() {
	dmesg --clear
	load cm_failover client=fabric0 server="0x$(guid 1 1),0x$(guid 1 2)"
}

# The example stops at the first block that is missing, repeated or changed.
failover_stop() {
	echoes
	said 0 'fabric.: failed'
	echo "   $(</sys/module/cm_failover/parameters/echoed) blocks came back, intact and in order."
	unload cm_failover
}

failover() {
	failover_start
	fail_over 1 2
	fail_over 2 1
	await said 4 'port 2 stands by'
	failover_stop
}
