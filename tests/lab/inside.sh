# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Guest side: loading and unloading modules, KUnit, soft-RoCE devices.

. "$TOP/tests/lab/check.sh"

run_script() {
	local directory

	for directory in ${UNPACKED:-}; do
		PATH=$directory/sbin:$directory/usr/sbin:$directory/usr/bin:$PATH
		export LD_LIBRARY_PATH=$directory/lib/x86_64-linux-gnu:$directory/usr/lib/x86_64-linux-gnu${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
	done
	ln -s "$KERNEL_DIR"/root/lib/modules/* /lib/modules
	mkdir /run/modprobe.d
	switch_cm "$CM"
	if [[ $KERNEL == debug ]]; then
		# KUnit's progress, in case of a crash.
		echo 7 >/proc/sys/kernel/printk
		# Guest time passes quickly, and each scan is slow. unload_all makes its own.
		[[ $(</proc/cmdline) == *kmemleak=off* ]] || echo scan=off >/sys/kernel/debug/kmemleak
		# insmod sleeps through each KUnit case, which may take 300 s.
		echo 310 >/proc/sys/kernel/hung_task_timeout_secs
	fi
	cd /tmp || return
	strictly . /script "$@"
	[[ -z ${COVERAGE:-} ]] || cp -r /sys/kernel/debug/gcov "$OUT"
	[[ $outcome == pass ]] && echo 0 >"$OUT/status$NODE" || echo 1 >"$OUT/status$NODE"
}

# switch_cm ours|stock: unload ib_cm, and have modprobe load that one from now on.
switch_cm() {
	unload ib_cm
	CM=$1
	if [[ $CM == ours ]]; then
		# shellcheck disable=SC2016 # modprobe expands it
		echo 'install ib_cm modprobe ib_core && insmod /modules/ib_cm.ko $CMDLINE_OPTS'
	fi >/run/modprobe.d/ours.conf
}

# load MODULE [PARAMETER...]: a test module or one of the kernel's, and all it depends on.
load() {
	local dependency

	if [[ ! -e /modules/$1.ko || $1 == ib_cm ]]; then
		modprobe "$@"
	elif [[ ! -d /sys/module/$1 ]]; then
		for dependency in $(modinfo -F depends "/modules/$1.ko" | tr , ' '); do
			[[ -d /sys/module/${dependency//-/_} ]] || load "$dependency"
		done
		insmod "/modules/$1.ko" "${@:2}"
	fi
	[[ ! -d /sys/module/ib_cm ]] || expect_cm
}

# The ib_cm that is loaded is the one that was asked for. Only ours is tainted as out of tree.
expect_cm() {
	local taint loaded=stock

	taint=$(</sys/module/ib_cm/taint)
	[[ $taint != *O* ]] || loaded=ours
	[[ $loaded == "$CM" ]] || fail "the ib_cm loaded is $loaded, not $CM"
}

# unload MODULE: and all that depends on it.
unload() {
	local holder

	[[ -d /sys/module/$1 ]] || return 0
	for holder in "/sys/module/$1"/holders/*; do
		unload "${holder##*/}"
	done
	await unused "$1"
	rmmod "$1"
}

unused() {
	[[ $(<"/sys/module/$1/refcnt") == 0 ]]
}

# Unload ib_cm while the devices are there, then the rest, and look for what is left over.
# Warnings, slab objects that remain among them, are found on the console by the host.
unload_all() {
	local kmemleak=/sys/kernel/debug/kmemleak leaks

	[[ ! -d /sys/module/ib_cm ]] || expect_cm
	unload ib_cm
	unload ib_core
	[[ $KERNEL == debug ]] || return 0
	grep -q 'debug_locks: *1' /proc/lockdep_stats || fail "lockdep has turned itself off"
	[[ $(</proc/cmdline) != *kmemleak=off* ]] || return 0
	# kmemleak reports only objects that are five seconds old and that two scans found unchanged.
	echo scan >$kmemleak
	sleep 5
	echo scan >$kmemleak
	leaks=$(<$kmemleak)
	[[ -z $leaks ]] || fail "$leaks"
}

# kunit MODULE [PARAMETER...]: load a test module, record each of its cases, and unload it.
kunit() {
	local suite

	echo -n "*.${CASE:-*}" >/sys/module/kunit/parameters/filter_glob
	load "$@"
	for suite in /sys/kernel/debug/kunit/*/results; do
		[[ -e $suite || ${CASE:-} ]] || fail "$1 has no KUnit suite"
		[[ -e $suite ]] || continue
		awk -f "$TOP/tests/lab/ktap.awk" "$suite" | tee -a "$OUT/results$NODE"
	done
	unload "$1"
}

# rxe_add DEVICE NETDEV ADDRESS...
rxe_add() {
	local address

	modprobe -q crc32_generic || :
	modprobe rdma_rxe
	ip link set "$2" up
	for address in "${@:3}"; do
		case $address in
		*:*) ip address add "$address/64" dev "$2" nodad ;;
		*) ip address add "$address/24" dev "$2" ;;
		esac
	done
	rdma link add "$1" type rxe netdev "$2"
}

# rxe0 on dummy0, as 10.0.0.1 and fd00::1. Its traffic never leaves rxe.
rxe_loopback() {
	ip link set lo up
	modprobe dummy numdummies=1
	rxe_add rxe0 dummy0 10.0.0.1 fd00::1
}

# rxe0 on veth0 (10.0.0.1, 02:00:00:00:00:01) and rxe1 on veth1 (10.0.0.2, 02:00:00:00:00:02).
# Traffic crosses the link, where netem sees it, if the client binds to its source address.
rxe_pair() {
	local i

	ip link set lo up
	ip link add veth0 address 02:00:00:00:00:01 type veth peer veth1 address 02:00:00:00:00:02
	echo 1 >/proc/sys/net/ipv4/conf/all/accept_local
	for i in 1 2; do
		rxe_add rxe$((i - 1)) veth$((i - 1)) 10.0.0.$i
	done
	for i in 1 2; do
		ip neighbour add 10.0.0.$((3 - i)) lladdr 02:00:00:00:00:0$((3 - i)) dev veth$((i - 1))
	done
}

# rxe0 on the link to the other guest, as 10.0.0.$NODE and fd00::$NODE.
rxe_link() {
	ip link set lo up
	modprobe virtio_net
	rxe_add rxe0 eth0 "10.0.0.$NODE" "fd00::$NODE"
}

# meet NAME: wait until the other guest has come to the same point.
meet() {
	: >"$OUT/meet-$1-$NODE"
	await arrived "$1"
}

arrived() {
	local other=$((3 - NODE))

	[[ ! -e $OUT/status$other || -e $OUT/meet-$1-$other ]] || fail "the other guest ended before '$1'"
	[[ -e $OUT/meet-$1-$other ]]
}
