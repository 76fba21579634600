# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# In the guest: run the loads that are named, each into a file of "NAME VALUE" lines in $OUT.

. "$TOP/tests/system/traffic.sh"

has_rxe() {
	[[ -d /sys/class/infiniband/rxe0 ]]
}

remove_rxe() {
	rdma link delete rxe0
	rdma link delete rxe1
	ip link delete veth0
}

# on_rxe LOSS COUNT IN-FLIGHT BACKLOG ACCEPT-US [MANNER]
on_rxe() {
	local link

	unload ib_cm
	has_rxe || rxe_pair
	load rdma_ucm
	echo 10000 >/proc/sys/net/rdma_ucm/max_backlog
	for link in veth0 veth1; do
		[[ $1 == 0% ]] || tc qdisc add dev $link root netem loss "$1" limit 100000
	done
	measure "$OUT/connects" "${@:2}"
	echo "messages $(counter 'cm_tx_msgs/r[et][qpu]')"
	echo "repeats $(counter 'cm_tx_retries/r[et][qpu]')"
	for link in veth0 veth1; do
		[[ $1 == 0% ]] || { dropped $link && tc qdisc del dev $link root; } || fail "no loss"
	done
}

# The same to a peer whose round trip was short, and has become 300 ms.
after_a_jump() {
	local link

	on_rxe 0% 20 1 20 0 >/dev/null
	for link in veth0 veth1; do
		tc qdisc add dev $link root netem delay 150ms limit 100000
	done
	"$OUT/connects" "$@"
	for link in veth0 veth1; do
		tc qdisc del dev $link root
	done
}

# on_fabric LOAD COUNT
on_fabric() {
	unload ib_cm
	# Stock searches the GIDs of every device, so others would slow it.
	if has_rxe; then remove_rxe; fi
	load ib_fabric
	load ib_cm
	load ibcm_consumer
	dmesg --clear
	measure insmod /modules/ibcm_loads.ko load="$1" count="$2"
	dmesg --notime | sed -n 's/^ibcm_loads: \([a-z_]* -\?[0-9]*\)$/\1/p'
}

measure() {
	"$@"
}

switches() {
	awk '$1 == "ctxt" { print $2 }' /proc/stat
}

# counting COUNT LOAD...: the load's calls to the layers beneath the CM. The probes spoil its times.
counting() (
	cd /sys/kernel/tracing || exit
	# shellcheck disable=SC2317 # the load calls it
	measure() {
		local before

		printf 'p:bench/%s\n' 'handles rdma_create_ah' 'buffers ib_create_send_mad' \
			'cancels ib_modify_mad' 'lookups rdma_resolve_ip' >kprobe_events
		echo 1 >events/bench/enable
		before=$(switches)
		"$@"
		echo "switches $(($(switches) - before))"
		awk '{ print $1, $2 }' kprobe_profile
		echo 0 >events/bench/enable
		: >kprobe_events
	}
	echo "connections $1"
	"${@:2}"
)

thrice() {
	"$@"
	"$@"
	"$@"
}

run_load() {
	case $1 in
	loss1) on_rxe 1% 2000 64 2000 0 ;;
	loss5) on_rxe 5% 2000 64 2000 0 ;;
	loss30) on_rxe 30% 1000 1000 1000 0 ;;
	slow_accept) on_rxe 0% 500 500 500 500000 parallel ;;
	all_asked) on_rxe 0% 500 500 500 0 all ;;
	rtt_jump) after_a_jump 500 500 500 0 ;;
	backlog) on_rxe 0% 2000 2000 16 100 ;;
	serial) thrice on_rxe 0% 600 1 600 0 ;;
	at_once) thrice on_rxe 0% 5000 5000 5000 0 ;;
	ring) on_fabric burst 10000 ;;
	fan_in) on_fabric fan_in 10000 ;;
	fan_out)
		on_fabric fan_out 10000
		on_fabric fan_out_live 10000 | sed 's/^us/live_us/'
		;;
	life) on_fabric life 6400 ;;
	eager) on_fabric eager_life 6400 ;;
	held)
		on_fabric held 10000 | sed 's/^/few_/'
		on_fabric held 100000
		;;
	counts)
		counting 3200 on_fabric life 3200 | sed 's/^/fabric_/'
		counting 600 on_rxe 0% 600 1 600 0 | sed 's/^/rxe_/'
		;;
	esac
}

for name; do
	echo "   ${KERNEL:?}, $CM: $name"
	run_load "$name" >/tmp/figures
	cp /tmp/figures "$OUT/$name"
done
