# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Run the checkout's ibcm and judge what it prints.

packages+=(python3 libnl-genl-3-200)

ibcm() {
	"$TOP/tools/ibcm" "$@"
}

# prints PATTERN... -- ARGUMENT...: it succeeds, and each pattern matches a line.
prints() {
	exits_with 0 "$@"
}

# exits_with STATUS PATTERN... -- ARGUMENT...
exits_with() {
	local expected=$1 patterns=() pattern output status=0

	while shift && [[ $1 != -- ]]; do
		patterns+=("$1")
	done
	output=$(ibcm "${@:2}" 2>&1) || status=$?
	echo "$output"
	((status == expected)) || fail "exit status $status"
	for pattern in "${patterns[@]}"; do
		grep -qE -- "$pattern" <<<"$output" || fail "no line matches: $pattern"
	done
}
