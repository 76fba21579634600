# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Turn the results of one KUnit suite into lines "pass NAME" and "fail NAME": one for each
# case, or for each parameter of a case. A skip or a missing result is a failure.

function report(verdict, name) {
	if (verdict == "fail") {
		printf "%s", diagnostics > "/dev/stderr"
		failures++
	}
	print verdict, name
	diagnostics = ""
}

/^    # Subtest: / { suite = $3; next }
/^        # Subtest: / { parent = $3; next }
/^    1\.\.[0-9]+$/ { planned = substr($1, 4) + 0; next }

/^ *(not )?ok [0-9]+/ {
	verdict = $1 == "ok" && !/# SKIP/ ? "pass" : "fail"
	name = $0
	sub(/^ *(not )?ok [0-9]+ */, "", name)
	if (/^        /) {
		report(verdict, parent "/" name)
		parameters++
	} else if (/^    /) {
		cases++
		if (!parameters || verdict == "fail" && failures == earlier_failures)
			report(verdict, name)
		parameters = 0
		earlier_failures = failures
	} else {
		whole = verdict
	}
	next
}

{ diagnostics = diagnostics $0 "\n" }

END {
	if (!cases || cases != planned || whole != "pass" && !failures)
		report("fail", suite " (" cases + 0 " results of " planned + 0 ")")
}
