# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Unpack Debian packages without installing them, through a private apt state in ./apt.

# The packages are those of this architecture.
architecture=amd64

private_apt() {
	"$1" -o Dir::Etc::SourceList="$PWD/apt/sources.list" -o Dir::Etc::SourceParts=- \
		-o Dir::State="$PWD/apt" -o Dir::State::Status=/dev/null -o Dir::Cache="$PWD/apt" \
		-o Acquire::Languages=none -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)" \
		-o APT::Architecture="$architecture" "${@:2}"
}

host_release() {
	sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# mirror [-security]: where the host gets its own release from, if anywhere.
mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --no-release-info --format '$(REPO_URI)' \
		"Release: $(host_release)${1:-}" 'Component: main' | sed -n 1p
}

# use_suites SUITE...
use_suites() {
	local suite main security

	main=$(mirror) security=$(mirror -security)
	[[ $main ]] || die "apt has no source for Debian $(host_release)"
	mkdir -p apt/lists/partial apt/archives/partial
	for suite; do
		if [[ $suite == *-security ]]; then
			# 6.12 is there alone, so guess where if the host takes no such updates.
			echo "deb [arch=$architecture] ${security:-${main%/}-security} $suite main"
		else
			echo "deb [arch=$architecture] $main $suite main"
		fi
	done >apt/sources.list
	step "Reading the package lists of $*" private_apt apt-get update --error-on=any
}

# dependencies PATTERN PACKAGE...: the packages' direct dependencies that match.
dependencies() {
	private_apt apt-cache depends --important "${@:2}" | sed -n 's/^ *Depends: //p' | grep -E "$1"
}

# closure [OPTION...] PACKAGE...: all that installing them would bring.
closure() {
	private_apt apt-get install -s --no-install-recommends "$@" | awk '$1 == "Inst" { print $2 }'
}

# unpack DIRECTORY PACKAGE...
unpack() {
	local deb

	step "Downloading ${*:2}" private_apt apt-get download "${@:2}"
	for deb in *.deb; do
		dpkg-deb -x "$deb" "$1"
		rm "$deb"
	done
}

# For "cached source": Linux 6.12 as linux.tar.xz.
fetch_source() {
	need xz-utils
	use_suites bookworm bookworm-security
	unpack . linux-source-6.12
	mv usr/src/linux-source-6.12.tar.xz linux.tar.xz
	rm -r apt usr
}
