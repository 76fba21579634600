# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Turn a guest into a Debian host that software can be installed on. All changes stay in memory.

unpacked+=(dkms initramfs-tools)
packages+=(dpkg-dev lsb-release openssl pahole sysvinit-utils)

# On the host: one package that stands for all that the guest is going to have.
describe_packages() {
	local provided

	# shellcheck disable=SC2016 # dpkg-query expands it
	provided=$(dpkg-query -Wf '${db:Status-Status} ${Package} (= ${Version})\n' |
		sed -n '/ dkms \| ibcm-dkms /d; s/^installed \(.*\)/\1, /p' | tr -d '\n')
	provided+="dkms (= $(grep -m1 -oP '"dkms-\K[0-9.]+' "$CACHE/packages/dkms/usr/sbin/dkms"))"
	printf '%s\n' 'Package: host' 'Status: install ok installed' 'Architecture: all' 'Version: 1' \
		'Multi-Arch: allowed' 'Maintainer: none' 'Description: none' "Provides: $provided" \
		>"$OUT/dpkg-status"
}

overlay() {
	mkdir -p "/overlay$1"/{upper,work}
	mount -t overlay overlay -o "lowerdir=$1,upperdir=/overlay$1/upper,workdir=/overlay$1/work" "$1"
}

# Only the modules that the tests load, or depmod would take minutes each time.
copy_kernel() {
	local from=$KERNEL_DIR/root/lib/modules/$release

	mkdir -p "$tree"
	modprobe -d "$KERNEL_DIR/root" --show-depends -a rdma_ucm rdma_rxe dummy crc32_generic |
		sed -n 's|^insmod .*/\(kernel/[^ ]*\).*|\1|p' | sort -u |
		(cd "$from" && xargs cp --parents -t "$tree" modules.{builtin,builtin.modinfo,order})
	ln -s "$KERNEL_DIR/build" "$tree/build"
	cp "$KERNEL_DIR/root/boot/config-$release" /boot
	depmod
}

make_root_writable() {
	local package

	release=$(uname -r)
	tree=/lib/modules/$release
	modprobe overlay
	mkdir -p /overlay /var/{tmp,log} /var/lib/dpkg/{info,updates}
	# The first root has no extended attributes for overlayfs to keep its state in.
	mount -t tmpfs tmpfs /overlay
	overlay /usr
	overlay /etc
	/busybox rm -r /lib
	/busybox ln -s usr/lib /lib

	# Whatever the host has of these is not the guest's.
	rm -rf /lib/modules /etc/{dpkg/dpkg.cfg.d,kernel,initramfs-tools} /usr/share/initramfs-tools
	for package in ${UNPACKED:?}; do
		tar -C "$package" -c --exclude={doc,man,locale,'*systemd*'} . |
			tar -C / -x --keep-directory-symlink
	done
	export PATH=/usr/local/sbin:/usr/sbin:/usr/bin
	unset LD_LIBRARY_PATH
	cp "$OUT/dpkg-status" /var/lib/dpkg/status
	: >/var/lib/dpkg/info/host.list
	echo 1 >/var/lib/dpkg/info/format
	copy_kernel

	# Debian's has ib_cm for the sake of nvme_rdma, among hundreds of drivers. This one is small.
	printf '%s\n' MODULES=list BUSYBOX=n COMPRESS=gzip COMPRESSLEVEL=1 RESUME=none FSTYPE=none \
		>/etc/initramfs-tools/conf.d/small
	echo rdma_ucm >/etc/initramfs-tools/modules
	rm -r /usr/share/initramfs-tools/hooks/*
	: >"/boot/initrd.img-$release"
}
