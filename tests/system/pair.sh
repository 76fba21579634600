# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034 # the runner reads the settings
# Two guests, ours against stock, each as client and as server.

. "$TOP/tests/system/traffic.sh"
cores=2

host() {
	boot_pair "${cm:?}" stock
}

as_server() {
	server_of "$1" "$2$NODE"
	meet "$3"
	wait "$server"
	expect_cm
}

as_client() {
	meet "$3"
	through_cm "$(answer_to "$1")" client_of "$1" "$2$((3 - NODE))"
}

# both_ways NAME PROGRAM NETWORK
both_ways() {
	local serving role

	for serving in 1 2; do
		((serving == NODE)) && role=server || role=client
		check "$1/${CM}_as_$role" "as_$role" "$2" "$3" "$1-$serving"
	done
}
