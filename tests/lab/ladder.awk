# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Draw the CM messages of one connection from a trace of ib_mad's sends and receives.

BEGIN { split("REQ MRA REJ REP RTU DREQ DREP", names) }

# The word after the first that matches.
function after(pattern,    i) {
	for (i = 1; i < NF; i++)
		if ($i ~ pattern)
			return $(i + 1)
}

# Their attribute IDs are 0x10 to 0x16.
function message(    id) {
	id = after("^attr_id$")
	return names[substr(id, length(id)) + 1]
}

/ib_mad_ib_send_mad:/ {
	match($0, /[0-9]+\.[0-9]+:/)
	time[++count] = substr($0, RSTART, RLENGTH - 1) * 1000
	name[count] = message()
	port[count] = after("^ib_mad_")
	missing[name[count]]++
}

/ib_mad_recv_done_handler:/ { missing[message()]-- }

END {
	printf "%13s   %-18s%s\n", "", "client", "server"
	for (i = 1; i <= count; i++) {
		label = substr("---- " name[i] " ------", 1, 15)
		# Copies look alike. It is the first packet that the demo's link loses.
		if (missing[name[i]]-- > 0)
			arrow = substr("-" label, 1, 11) "x lost"
		else
			arrow = port[i] == port[1] ? "-" label "->" : "<" label "--"
		printf "%10.1f ms      %s\n", time[i] - time[1], arrow
		if (name[i] == "RTU" && !established)
			established = time[i]
	}
	if (!established)
		exit 1
	printf "\n   Connected in %.0f ms.\n", established - time[1]
}
