# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154 # subnet.sh and srp.sh set them
# A whole life of each consumer on the subnet of subnet.sh. It needs nvme.sh and srp.sh too.

declare -A attribute_ids=(
	[REQ]=0x10 [MRA]=0x11 [REJ]=0x12 [REP]=0x13 [RTU]=0x14 [DREQ]=0x15 [DREP]=0x16
	[SIDR_REQ]=0x17 [SIDR_REP]=0x18 [LAP]=0x19 [APR]=0x1a
)
export SIZE=256K

consumers_load() {
	load ib_srp reconnect_delay=1
	load ib_srpt
}

no_connections() {
	local connections=/sys/kernel/debug/ib_cm/connections lines

	[[ $(<"$subnet/rc_qps") == 0 ]] || return 1
	# Stock does not list its connections.
	[[ -e $connections ]] || return 0
	mapfile lines <$connections
	((${#lines[@]} == 1))
}

# A DREQ to a peer that has gone is repeated for a minute and a half. Looking is what costs time.
nothing_left() {
	local seconds

	for seconds in 0.1 1 2 4 8 16 32 64 64; do
		no_connections && return
		sleep $seconds
	done
	cat /sys/kernel/debug/ib_cm/connections || :
	fail "left over: $(<"$subnet/rc_qps") QPs, and the connections above"
}

cleanly() {
	"$@"
	nothing_left
}

# The initiator has gone. Stock sends a destroyed connection's DREQ only once, so if that is lost,
# the target keeps its end until it is removed.
target_lets_go() {
	[[ ${lost:-} == DREQ && $CM == stock && $VARIANT != ours_client ]] || nothing_left
}

# losing MESSAGE COMMAND...: the fabric loses the first such message.
losing() {
	local lost=$1

	echo "${attribute_ids[$1]}" >"$subnet/lose"
	cleanly "${@:2}"
	[[ $(<"$subnet/lose") == 0 ]] || fail "no $1 was sent"
}

# Each direction has a connection of its own. The server's ends follow the client's.
ipoib() {
	ipoib_up
	through_cm req big_ping 10.1.0.2
	[[ $(<"$subnet/rc_qps") == 4 ]]
	ip link set client1 down
}

# ipoib_in_partition PKEY
ipoib_in_partition() {
	ipoib_up
	ip -batch - <<-END
		link add child link client1 type ipoib pkey $1 mode connected
		link set child up mtu 65520
		address add 10.3.0.1/24 dev child
	END
	ip -n server -batch - <<-END
		link add child link server1 type ipoib pkey $1 mode connected
		link set child up mtu 65520
		address add 10.3.0.2/24 dev child
	END
	await has_carrier child
	await has_carrier child -n server
	through_cm req big_ping 10.3.0.2
	# IPoIB destroys a deleted link's CQs without waiting for the work item that destroys its QPs.
	ip link set client1 down
	nothing_left
	ip link delete child
	ip -n server link delete child
}

# The target names an initiator by its port's GUID, which is the end of its GID.
srp_admit() {
	srp_offer fabric1 "${1:20}"
}

# The target listens on the node GUID of the first adapter that it saw. A dgid bypasses rdma_cm.
srp_login() {
	local service target

	service=$(guid 0 1) target=$(gid 1 1)
	echo "id_ext=$service,ioc_guid=$service,service_id=$service,dgid=${target//:/},pkey=${SRP_PKEY:-ffff}" \
		>/sys/class/infiniband_srp/srp-fabric0-1/add_target
}

srp_logout() {
	put 1 /sys/class/srp_remote_ports/port-*/delete
	await no_scsi_host
}

srp() {
	srp_admit "$(gid 0 1)"
	through_cm rep srp_login
	scsi_round_trip
	srp_logout
	target_lets_go
	srp_remove
}

# The target's reason travels in the REJ's private data.
srp_refused() {
	dmesg --clear
	srp_admit "$(gid 0 2)"
	srp_login && fail "it logged in"
	dmesg | grep 'SRP LOGIN.* REJECTED, reason 0x00010006'
	await no_scsi_host
	srp_remove
}

srp_is_running() {
	[[ $(cat /sys/class/srp_remote_ports/port-*/state) == running ]]
}

srp_reconnects() {
	local replies

	srp_admit "$(gid 0 1)"
	srp_login
	scsi_round_trip
	replies=$(counter cm_rx_msgs/rep)
	through_cm dreq put 0 "$group/enable"
	put 1 "$group/enable"
	await exceeds cm_rx_msgs/rep "$replies"
	await srp_is_running
	scsi_round_trip
	srp_logout
	srp_remove
}

nvme_checksum() {
	await has_carrier client2
	await has_carrier server2
	nvme_export 10.2.0.2
	nvme_connect 10.2.0.2 10.2.0.1
	nvme_round_trip
	nvme disconnect --nqn disk
	target_lets_go
	nvme_remove
}

# af_ib [PARAMETER...]: see af_ib.c. Busybox's insmod would hide a failure, by trying again.
# shellcheck disable=SC2120 # the suite passes them
af_ib() {
	insmod /modules/ibcm_af_ib.ko from="$(gid 0 1)" to="$(gid 1 1)" "$@"
	rmmod ibcm_af_ib
}

# keep_reading DEVICE: reads may fail while the subnet changes.
keep_reading() {
	while [[ -e /tmp/traffic ]]; do
		dd if="$1" of=/dev/null bs=64K count=4 iflag=direct 2>/dev/null || :
		sleep 1
	done
}

traffic_start() {
	ipoib_up
	big_ping 10.1.0.2
	srp_admit "$(gid 0 1)"
	srp_login
	await has_carrier client2
	await has_carrier server2
	nvme_export 10.2.0.2
	nvme_connect 10.2.0.2 10.2.0.1
	storage_is_intact
	: >/tmp/traffic
	keep_reading /dev/sd? &
	keep_reading /dev/nvme*n1 &
	ping -i 0.2 -s 60000 -M 'do' 10.1.0.2 &>/dev/null &
	pinger=$!
}

traffic_stop() {
	rm /tmp/traffic
	kill "$pinger" || :
}

storage_is_intact() {
	scsi_round_trip
	nvme_round_trip
}

readable() {
	dd if="$1" of=/dev/null bs=4K count=1 iflag=direct status=none
}

# under_traffic COMMAND...: IPoIB, SRP and NVMe are busy during it, and all work after it.
under_traffic() {
	traffic_start
	"$@"
	await big_ping 10.1.0.2 -W 2
	await readable /dev/sd?
	await readable /dev/nvme*n1
	storage_is_intact
	af_ib
	traffic_stop
	wait
	srp_logout
	nvme disconnect --nqn disk
	ip link set client1 down
	# A DREQ to a LID that has gone never arrives, and IPoIB keeps an idle end for ten minutes.
	ip -n server link set server1 down
	nothing_left
	nvme_remove
	srp_remove
}
