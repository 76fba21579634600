# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Sum gcov's annotated sources: a line ran if it did in any of them. Print a table, write the
# other lines to the file named by "missed", and fail below "target" percent.

function row(name, ran, all) {
	return sprintf("%-28s %5d of %5d %6.1f%%", name, ran, all, 100 * ran / all)
}

BEGIN { FS = ":" }

# Our headers count and the kernel's do not.
$3 == "Source" && $2 + 0 == 0 {
	file = $4
	if (!sub(/.*\/work\/[^\/]*\/build\/[^\/]*\/(\.\/)*/, "", file))
		file = ""
	next
}

file != "" && $1 ~ /^ *([0-9]+\*?|#####)$/ {
	place = file ":" $2 + 0
	hits[place] += $1
	text[place] = substr($0, length($1 $2) + 3)
}

END {
	list = "sort -t: -k1,1 -k2,2n >'" missed "'"
	printf "" | list
	for (place in hits) {
		split(place, part)
		lines[part[1]]++
		all++
		if (hits[place]) {
			covered[part[1]]++
			ran++
		} else {
			print place ":" text[place] | list
		}
	}
	close(list)
	if (!all) {
		print "error: gcov counted nothing"
		exit 1
	}
	for (file in lines)
		print row(file, covered[file], lines[file]) | "sort"
	close("sort")
	print row("total", ran, all)
	print "The lines that never ran are in " missed
	exit 100 * ran < target * all
}
