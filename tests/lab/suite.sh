# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034 # tests/run reads the settings
# Host side of a suite. Documentation/testing.md says what a .suite file holds.

. "$LAB/check.sh"

suite_variants() (
	suite_read "$1" -
	echo "${variants[@]:--}"
)

# suite_read FILE VARIANT
suite_read() {
	SUITE_FILE=$1 VARIANT=${2#-}
	SUITE=$(basename "$1" .suite)${VARIANT:+-$VARIANT}
	variants=() kernel=debug cm=$DEFAULT_CM options=() packages=() unpacked=() soak=no cores=1
	launcher=guest
	# shellcheck disable=SC1090
	. "$1"
	[[ ${options[*]} != *--smp* ]] || cores=2
}

# boot [OPTION...]: run the suite's guest function in a guest, then unload everything.
boot() {
	# shellcheck disable=SC2016 # for the guest
	"$LAB/$launcher" --kernel "$kernel" --cm "$cm" --out "$OUT" "${options[@]}" ${COVERAGE:+--coverage} \
		--env "VARIANT=$VARIANT" --env "CASE=$CASE" --env "UNPACKED=${unpacked[*]/#/$CACHE/packages/}" \
		"$@" -c '. "$1"; guest; unload_all' "$SUITE_FILE"
}

# boot_pair CM CM [OPTION...]: the same in two linked guests. The options are for the second.
boot_pair() {
	local first status=0

	boot --node 1 --cm "$1" &
	first=$!
	boot --node 2 --cm "${@:2}" || status=$?
	wait "$first"
	return $status
}

# shellcheck disable=SC2119,SC2120 # suites that need more define their own
host() {
	boot
}

# suite_run CASE TALLY: print the results, and append them to the file TALLY.
suite_run() {
	local start=$SECONDS results

	CASE=$1 OUT=$WORK/out/$SUITE
	rm -rf "$OUT"
	mkdir "$OUT"
	: >"$OUT/results"
	strictly host &>"$OUT/log"
	[[ $outcome == pass ]] || echo "fail (the suite as a whole)" >>"$OUT/results"
	results=$(cat "$OUT"/results*)
	[[ $results ]] || results="fail ${CASE:-*} (no such case)"
	results=$(awk -v suite="$SUITE" '{ $2 = suite "/" $2; print }' <<<"$results")
	{
		flock 9
		if grep -q ^fail <<<"$results"; then
			grep -av '^pass ' "$OUT/log" | tail -n 100 | sed 's/^/  | /'
		fi
		echo "$results"
		say "$SUITE took $((SECONDS - start)) s"
		printf '%s\ndone\n' "$results" >&9
	} 9>>"$2"
}
