# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What the suites of this folder share.

# scenarios [PARAMETER...]: in the guest.
scenarios() {
	echo 64 >/sys/kernel/tracing/buffer_size_kb
	load ib_cm
	# Scenarios about early copies turn them on. But for those of quiet.c, they need no traffic first.
	[[ $CM == stock ]] || echo 0 | tee /sys/module/ib_cm/parameters/{fast_retry,quiet_probe_ms} >/dev/null
	kunit ibcm_scenarios "$@"
}

# On the host: the scenarios that called differs(), or are for our module alone.
differing() {
	sed -n 's/.*# \([a-z0-9_]*\)-.*: not as on stock.*/\1/p' "$OUT/console.log" | sort -u
}

# The names in the last column of the tables of Documentation/differences.md.
listed() {
	# shellcheck disable=SC2016 # Markdown's quotes
	awk -F'|' '/^## Reading the tables/ { on = 1 } on && /^\|/ { print $(NF - 1) }' \
		"$TOP/Documentation/differences.md" | grep -o '`[a-z0-9_]*`' | tr -d '`' | sort -u
}

differences_are_listed() {
	local name

	[[ $(differing) ]] || fail "no scenario reported a difference"
	for name in $(comm -23 <(differing) <(listed)); do
		fail "$name differs from stock, and Documentation/differences.md does not name it"
	done
	for name in $(listed); do
		grep -q "^SCENARIO($name," "$TOP"/tests/scenarios/*.c ||
			fail "Documentation/differences.md names $name, which is no scenario"
	done
}
