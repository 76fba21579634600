# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# A subnet of two adapters and a switch, under opensm, with IPoIB on it. The client is fabric0
# and the server fabric1. Ports 1 are in connected mode, and in different namespaces. Ports 2 are
# in datagram mode, which needs no CM, and give rdma_cm its IP addresses.

subnet=/sys/kernel/debug/ib_subnet
adapter_names=(client server)

# gid ADAPTER PORT, and guid ADAPTER PORT in hexadecimal digits.
gid() {
	echo "fe80:0000:0000:0000:00fa:b000:0000:000$((2 * $1 + $2))"
}

guid() {
	echo "00fab0000000000$((2 * $1 + $2))"
}

# port_has ADAPTER PORT FILE PATTERN
port_has() {
	# shellcheck disable=SC2053 # a pattern
	[[ $(<"/sys/class/infiniband/fabric$1/ports/$2/$3") == $4 ]]
}

all_active() {
	local state

	for state in /sys/class/infiniband/fabric*/ports/*/state; do
		[[ $(<"$state") == *ACTIVE ]] || return 1
	done
}

# opensm_start [OPTION...]
opensm_start() {
	mkdir -p /tmp/osm
	rm -f /tmp/osm/log
	OSM_TMP_DIR=/tmp/osm OSM_CACHE_DIR=/tmp/osm opensm --guid "0x$(guid 0 1)" \
		--log_file /tmp/osm/log -d2 --sweep 0 "$@" >/dev/null &
	echo $! >/tmp/osm/pid
	# A case's jobs end with it.
	disown $!
	await grep -qs 'SUBNET UP' /tmp/osm/log
	await all_active
}

opensm_stop() {
	local pid

	pid=$(</tmp/osm/pid)
	kill "$pid"
	await test ! -e "/proc/$pid/fd/0"
}

opensm_restart() {
	opensm_stop
	opensm_start "$@"
}

# The switch sends no traps, so opensm has to be told of a cable that was plugged in.
opensm_sweep() {
	kill -HUP "$(</tmp/osm/pid)"
	await all_active
}

# in_server COMMAND...: in the namespace of the server's port 1.
in_server() {
	nsenter --net=/run/netns/server "$@"
}

# add_adapter NUMBER: its interfaces get the names client1 and client2, or server1 and server2.
add_adapter() {
	local name=${adapter_names[$1]}

	echo "$1" >$subnet/add
	echo connected >/sys/class/net/ib0/mode
	ip -batch - <<-END
		link set ib0 name ${name}1 mtu 65520
		link set ib1 name ${name}2 up
		address add 10.2.0.$(($1 + 1))/24 dev ${name}2
	END
	if [[ $name == server ]]; then
		ip link set server1 netns server
		ip -n server address add 10.1.0.2/24 dev server1
	else
		ip address add 10.1.0.1/24 dev client1
	fi
}

subnet_start() {
	echo 1 >/proc/sys/net/ipv4/conf/all/accept_local
	echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore
	ip link set lo up
	ip netns add server
	load ib_umad
	load ib_subnet
	load ib_ipoib recv_queue_size=16
	add_adapter 0
	add_adapter 1
	opensm_start
}

subnet_stop() {
	opensm_stop
	ip netns delete server
}

# has_carrier INTERFACE [IP-OPTION...]: it has joined its broadcast group.
has_carrier() {
	[[ $(ip "${@:2}" link show "$1") == *LOWER_UP* ]]
}

ipoib_up() {
	ip link set client1 up
	ip -n server link set server1 up
	await has_carrier client1
	await has_carrier server1 -n server
}

# big_ping ADDRESS [OPTION...]: only connected mode can carry it whole.
big_ping() {
	ping -c 1 -W 30 -s 60000 -M 'do' "$@" | grep 'bytes from'
}
