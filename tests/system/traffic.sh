# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034 # the runner reads the settings
# Traffic through the stock rdma_cm, for the suites on Debian's kernels.

kernel=6.12
packages=(rdmacm-utils ibverbs-providers)
# A cache that is merged with others does not complain of objects left in it.
options=(--append slab_nomerge)

listening() {
	[[ $(rdma resource show cm_id) == *LISTEN* ]]
}

# counter GROUP/MESSAGE: the sum over all ports. MESSAGE may be a pattern.
counter() {
	# shellcheck disable=SC2086
	awk '{ sum += $1 } END { print sum }' /sys/class/infiniband/*/ports/*/$1
}

# exceeds GROUP/MESSAGE NUMBER
exceeds() {
	(($(counter "$1") > $2))
}

# through_cm MESSAGE COMMAND...: run it, and see the CM under test receive such a message.
through_cm() {
	local before

	expect_cm
	before=$(counter "cm_rx_msgs/$1")
	"${@:2}"
	exceeds "cm_rx_msgs/$1" "$before" || fail "the CM received no $1"
}

# lose_one_packet NETDEV: the next that it sends. This model leaves its lossy state at once, for good.
lose_one_packet() {
	tc qdisc add dev "$1" root netem loss gemodel 100% 0% 0% 100%
}

# dropped NETDEV: netem has lost a packet there.
dropped() {
	[[ $(tc -s qdisc show dev "$1") == *dropped\ [1-9]* ]]
}

# serve COMMAND...: start a server as $server, and wait until it listens.
serve() {
	timeout 200 "$@" &
	server=$!
	await listening
}

# server_of PROGRAM ADDRESS and client_of PROGRAM ADDRESS [SOURCE]
server_of() {
	case $1 in
	rping) serve rping -s -a "$2" -C 10 -V ;;
	*) serve "$1" -b "$2" -c 4 ;;
	esac
}

client_of() {
	case $1 in
	rping) [[ $(timeout 100 rping -c -a "$2" ${3:+-I "$3"} -C 10 -V -v | grep -c '^ping data') == 10 ]] ;;
	*) timeout 100 "$1" -s "$2" -c 4 ;;
	esac
}

# The message with which a server answers that program.
answer_to() {
	[[ $1 == udaddy ]] && echo sidr_rep || echo rep
}

# exchange PROGRAM ADDRESS [SOURCE]: both ends in this guest.
exchange() {
	server_of "$@"
	through_cm "$(answer_to "$1")" client_of "$@"
	wait "$server"
}

# refused ADDRESS [SOURCE]: nobody listens there, which is reason 8, invalid service ID.
refused() {
	through_cm rej rejected_with 8 "$@"
}

rejected_with() {
	local output

	output=$(timeout 100 rping -c -a "$2" ${3:+-I "$3"} -p 9 -C 1 2>&1) && fail "it connected"
	grep "RDMA_CM_EVENT_REJECTED, error $1$" <<<"$output" || fail "$output"
}
