# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What the storage protocols share: a disk to export, and a checksum through it.

. "$TOP/tests/system/traffic.sh"

make_disk() {
	modprobe configfs
	mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
	truncate -s 16M /tmp/disk
}

# put VALUE FILE...
put() {
	echo -n "$1" | tee "${@:2}" >/dev/null
}

exists() {
	compgen -G "$1" >/dev/null
}

# round_trip PATH [BACKING]: what is written to PATH reaches the server's file and comes back.
round_trip() {
	local size=${SIZE:-4M} written stored returned

	head -c "$size" /dev/urandom >/tmp/data
	dd if=/tmp/data of="$1" bs=256K oflag=direct conv=nocreat,fsync status=none
	written=$(sha256sum </tmp/data)
	stored=$(head -c "$size" "${2:-/tmp/disk}" | sha256sum)
	returned=$(dd if="$1" bs=256K count="$size" iflag=direct,count_bytes status=none | sha256sum)
	[[ $stored == "$written" && $returned == "$written" ]] ||
		fail "wrote $written, stored $stored, read $returned"
}

# The disk as a LIO backstore, mapped as LUN 0 of that target portal group.
lio_export() {
	local store=/sys/kernel/config/target/core/fileio_0/disk

	modprobe target_core_file
	mkdir -p $store "$1/lun/lun_0"
	put fd_dev_name=/tmp/disk,fd_dev_size=16777216 $store/control
	put 1 $store/enable
	ln -s $store "$1/lun/lun_0/disk"
}

# lio_remove GROUP: take down that target portal group, its target and its fabric.
lio_remove() {
	put 0 "$1/enable"
	rm "$1/lun/lun_0/disk"
	rmdir "$1/lun/lun_0" "$1" "${1%/*}" "${1%/*/*}" /sys/kernel/config/target/core/fileio_0{/disk,}
}
