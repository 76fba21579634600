# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Clients and servers on rxe_pair, for the suites that watch them with ibcm.

. "$TOP/tests/system/srp.sh"
. "$TOP/tests/system/nvme.sh"
. "$TOP/tests/admin/ibcm.sh"
packages+=(gcc libc6-dev librdmacm-dev)
options+=(--timeout 900)

# The tests wait on these files, which costs far less than starting ibcm.
tables=/sys/kernel/debug/ib_cm

build_actor() {
	cc -O2 -Wall -Wextra -Werror -o "$OUT/actor" "$TOP/tests/admin/actor.c" -lrdmacm
}

# refusals PORT COUNT [DATA]
refusals() {
	"$OUT/actor" connect 10.0.0.1 10.0.0.2 "$@"
}

# start_server PORT [ADDRESS [PROGRAM]]: as $server.
start_server() {
	"${3:-rping}" -s -a "${2:-10.0.0.2}" -p "$1" -S 4000 &
	server=$!
	await listens "${2:-10.0.0.2}:$1"
}

listens() {
	[[ $(rdma resource show cm_id) == *"src-addr $1 "* ]] && rows listeners 1 "tcp:${1#*:} "
}

# start_client PORT [ADDRESS [OPTION...]]: as $client.
# shellcheck disable=SC2034 # the caller reads it
start_client() {
	rping -c -I 10.0.0.1 -a "${2:-10.0.0.2}" -p "$1" "${@:3}" &
	client=$!
}

# rows TABLE COUNT PATTERN: at least that many match.
rows() {
	(($(grep -cE -- "$3" "$tables/$1" || :) >= $2))
}

# hanging COUNT PATTERN: that many such attempts have waited for a second.
hanging() {
	await rows connections "$1" "$2.*,[0-9]{7,}:end:now$"
}

# A stopped process would outlive the case.
end_jobs() {
	jobs -p | xargs -r kill -KILL 2>/dev/null || :
	wait 2>/dev/null
}

# staged NAME FUNCTION [ARGUMENT...]
staged() {
	check "$1" with_jobs "${@:2}"
}

with_jobs() {
	trap end_jobs EXIT
	"$@"
}
