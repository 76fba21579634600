# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Cases and their results, on the host and in a guest. tests/run counts the lines of $OUT/results.

fail() {
	echo "$*" >&2
	exit 1
}

# result pass|fail NAME
result() {
	echo "$1 $2" | tee -a "$OUT/results${NODE:-}"
}

# strictly COMMAND...: run it in a subshell that ends, with its jobs, at the first command that
# fails, and set $outcome to pass or fail. Bash ignores set -e inside a condition, so
# neither this nor its callers may stand in one.
strictly() {
	set +e
	(
		set -eE -o pipefail
		shopt -s inherit_errexit
		trap '[[ $- != *e* ]] || echo "${BASH_SOURCE[0]##*/}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
		trap 'jobs -pr | xargs -r kill 2>/dev/null || :' EXIT
		"$@"
	)
	case $? in
	0) outcome=pass ;;
	*) outcome=fail ;;
	esac
	set -e
}

# check NAME[/DETAIL] COMMAND...: one case, unless $CASE selects others.
check() {
	# shellcheck disable=SC2053 # CASE is a pattern
	[[ ${1%%/*} == ${CASE:-*} ]] || return 0
	strictly "${@:2}"
	result "$outcome" "$1"
}

# await COMMAND...: repeat it until it succeeds, for up to $PATIENCE seconds.
await() {
	local deadline=$((SECONDS + ${PATIENCE:-120}))

	until "$@"; do
		((SECONDS < deadline)) || fail "gave up waiting for: $*"
		sleep 0.2
	done
}
