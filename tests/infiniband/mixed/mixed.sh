# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Ours on one adapter and stock on the other. mixed.h says how.

# On the host: copies of the CM's consumers in $OUT, whose calls go to ibcm_either. They have no
# versions for the new names, and so must have none at all.
mixed_redirect() {
	local directory module

	directory=$("$LAB/kernel" 6.12)
	awk '$3 ~ /\/ib_cm$/ && $2 != "ibcm_reject_msg" { print $2, "either_" $2 }' \
		"$directory/build/Module.symvers" >"$OUT/symbols"
	for module in rdma_cm ib_ipoib ib_srp ib_srpt; do
		xzcat "$(modinfo -b "$directory/root" -k "$(<"$directory/release")" -n $module)" >"$OUT/$module.ko"
		objcopy --redefine-syms "$OUT/symbols" --remove-section __versions "$OUT/$module.ko"
	done
}

# mixed_load DEVICE: ours takes that one.
mixed_load() {
	cp "$OUT"/*.ko /modules
	load ibcm_beside adapter="$1"
	load ibcm_either
}

# ours_has_only DEVICE: of the four ends of IPoIB's two connections.
ours_has_only() {
	ipoib_up
	big_ping 10.1.0.2
	[[ $(awk '/ESTABLISHED/ { print $1 }' /sys/kernel/debug/ib_cm/connections) == "$1"$'\n'"$1" ]]
	ip link set client1 down
}
