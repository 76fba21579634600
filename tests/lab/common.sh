# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034 # for the scripts that source this one
# Host side: paths, messages, the cache and the host's packages.

set -euo pipefail
shopt -s inherit_errexit

PATH=$PATH:/usr/sbin:/sbin
TOP=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
LAB=$TOP/tests/lab
CACHE=$(realpath -m "${XDG_CACHE_HOME:-$HOME/.cache}/ibcm")
WORK=$CACHE/work/$(basename "$TOP")-$(cksum <<<"$TOP" | cut -d' ' -f1)
GUEST_PACKAGES=(qemu-system-x86 busybox-static cpio kmod iproute2 rsync xz-utils)

# The flags and variables of a calling make must not reach Kbuild.
unset MAKEFLAGS MAKELEVEL MFLAGS

say() {
	echo "== $*" >&2
}

die() {
	echo "error: $*" >&2
	exit 1
}

# Print the comment at the head of the calling script.
usage() {
	sed -n '3,/^$/s/^# \?//p' "$0" >&2
	exit 2
}

# step TITLE COMMAND...: run a long command, showing its latest line every 20 s
# and its output only if it fails.
step() {
	local title=$1 start=$SECONDS line last='' shown=$SECONDS log

	shift
	say "$title"
	log=$(mktemp)
	"$@" 2>&1 | tee "$log" | while read -r -t 20 line || (($? > 128)); do
		last=${line:-$last}
		if ((SECONDS - shown >= 20)); then
			shown=$SECONDS
			echo "   $((SECONDS - start)) s: ${last:0:70}" >&2
		fi
	done || {
		tail -n 40 "$log" >&2
		die "$title: failed; the whole output is in $log"
	}
	rm "$log"
}

# require_debian OS-RELEASE-FILE: the kernels, compilers and package names are Debian's.
require_debian() {
	grep -qsxE 'VERSION_CODENAME="?(bookworm|trixie)"?' "$1" && grep -qsx ID=debian "$1" && return
	die "the demo and the tests need Debian 12 or 13. On another system, run them in a container:
  podman run --rm -it -v $(printf %q "$TOP"):/ibcm:z -v ibcm-cache:/root/.cache -w /ibcm debian:13 \\
    sh -c 'apt-get update && apt-get install -y make && make demo && make test'
docker takes the same arguments. The container needs no privileges."
}

# patiently COMMAND...: run apt-get, waiting for its locks. Its own option waits for one of three.
patiently() {
	local output

	until output=$("$@" 2>&1 | tee >(cat >&2)); do
		[[ $output == *'Could not get lock'* ]] || return 1
		echo "Waiting for another program to release apt's lock"
		sleep 3
	done
}

# need PACKAGE...: install those that the host lacks.
need() {
	local package present missing=() sudo=()
	local apt_get=(env LC_ALL=C DEBIAN_FRONTEND=noninteractive apt-get)

	# A package that was renamed in Debian 13 is provided under its other name.
	present=$(dpkg-query -Wf '${db:Status-Status} ${Package}, ${Provides},\n' | grep ^installed)
	for package; do
		[[ $present == *" $package"[\ ,]* ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	((EUID == 0)) || sudo=(sudo)
	"${sudo[@]}" true || die "as root, run: apt-get install ${missing[*]}"
	step "Updating the package lists" patiently "${sudo[@]}" "${apt_get[@]}" update
	step "Installing ${missing[*]}" patiently "${sudo[@]}" "${apt_get[@]}" \
		install -y --no-install-recommends "${missing[@]}"
}

# copy_checkout DIRECTORY: bring its sources up to date, and leave what was built there.
copy_checkout() {
	need rsync
	rsync -rlpc --delete --exclude=.git --exclude-from="$TOP/.gitignore" "$TOP/" "$1"
}

# judge_console FILE: end the script if a guest's kernel has complained there.
judge_console() {
	! grep -aE -m1 -A60 \
		'WARNING:|BUG[: ]|Oops|Kernel panic|UBSAN:|cut here|Call [Tt]race:|INFO: (task|rcu|trying)' \
		"$1" >&2 || die "the kernel complained; see $1"
}

# link_options NODE: QEMU's end of the link between two guests that run in one folder.
# If a program has made the socket relayNODE there, the frames go to that.
link_options() {
	local remote=link$((3 - $1))

	[[ ! -S relay$1 ]] || remote=relay$1
	echo "dgram,id=link,local.type=unix,local.path=link$1,remote.type=unix,remote.path=$remote"
}

# cached NAME KEY COMMAND...: unless $CACHE/NAME was completed with this KEY,
# empty it and run COMMAND there. Concurrent callers wait for the first.
cached() (
	dir=$CACHE/$1 key=$2

	shift 2
	mkdir -p "$(dirname "$dir")"
	exec {lock}>"$dir.lock"
	flock -n "$lock" || {
		say "Waiting for another run to finish $dir"
		flock "$lock"
	}
	[[ -e $dir/.complete && $(<"$dir/.complete") == "$key" ]] && return
	rm -rf "$dir"
	mkdir "$dir"
	cd "$dir"
	"$@"
	echo "$key" >"$dir/.complete"
)

require_debian /etc/os-release
