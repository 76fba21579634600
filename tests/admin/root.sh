# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2034 # the runner and inside.sh read the settings
# Turn a guest into a Debian host that software can be installed on. All changes stay in memory.

. "$TOP/tests/system/traffic.sh"
. "$TOP/tests/admin/ibcm.sh"
# The suite may have chosen others.
: "${dkms:=dkms}" "${generator:=initramfs-tools}"
unpacked+=("$dkms" "$generator")
packages+=(dpkg-dev keyutils lsb-release openssl pahole python3 sysvinit-utils)
cm=stock
options+=(--memory 3072 --timeout 3600)

# On the host: one package that stands for all that the guest is going to have.
describe_packages() {
	local provided

	# shellcheck disable=SC2016 # dpkg-query expands it
	provided=$(dpkg-query -Wf '${db:Status-Status} ${Package} (= ${Version})\n' |
		sed -n '/ dkms \| ibcm-dkms /d; s/^installed \(.*\)/\1, /p' | tr -d '\n')
	provided+="dkms (= $(grep -m1 -oP '"dkms[-:]\K[0-9.]+' "$CACHE/packages/$dkms/usr/sbin/dkms"))"
	printf '%s\n' 'Package: host' 'Status: install ok installed' 'Architecture: all' 'Version: 1' \
		'Multi-Arch: allowed' 'Maintainer: none' 'Description: none' "Provides: $provided" \
		>"$OUT/dpkg-status"
}

# On the host: $OUT/clone, with the module built. The guest would take ten times as long.
build_clone() {
	copy_checkout "$OUT/source"
	git -C "$OUT/source" init -q
	git -C "$OUT/source" add .
	git -C "$OUT/source" -c user.name=test -c user.email=test@example.invalid commit -qm Snapshot
	git clone "file://$OUT/source" "$OUT/clone"
	make -s -C "$OUT/clone" KDIR="$CACHE/kernels/$kernel/build"
}

overlay() {
	mkdir -p "/overlay$1"/{upper,work}
	mount -t overlay overlay -o "lowerdir=$1,upperdir=/overlay$1/upper,workdir=/overlay$1/work" "$1"
}

# Only the modules that the tests load, or depmod would take minutes each time.
copy_kernel() {
	local from=$KERNEL_DIR/root/lib/modules/$release

	mkdir -p "$tree"
	modprobe -d "$KERNEL_DIR/root" --show-depends -a rdma_ucm rdma_rxe ib_ipoib dummy crc32_generic |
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

	mount -t securityfs securityfs /sys/kernel/security
	"set_up_${generator%%-*}"
	: >"$image"
}

# Debian's has ib_cm for the sake of nvme_rdma, among hundreds of drivers. This one is small.
set_up_initramfs() {
	printf '%s\n' MODULES=list BUSYBOX=auto COMPRESS=gzip COMPRESSLEVEL=1 RESUME=none FSTYPE=none \
		>/etc/initramfs-tools/conf.d/small
	echo rdma_ucm >/etc/initramfs-tools/modules
	find /usr/share/initramfs-tools/hooks -type f ! -name klibc-utils ! -name zz-busybox -delete
	image=/boot/initrd.img-$release
}

# With it, DKMS and depmod are made to behave as in the RHEL family.
set_up_dracut() {
	find /usr/lib/dracut/modules.d -mindepth 1 -maxdepth 1 ! -name '*bash' -exec rm -r {} +
	printf '%s\n' 'add_drivers+=" rdma_ucm "' 'compress="gzip -1"' hostonly=no early_microcode=no \
		'install_items+=" /sbin/modprobe "' >/etc/dracut.conf.d/small.conf
	rm /etc/os-release
	echo ID=rhel >/etc/os-release
	mkdir -p /etc/depmod.d
	echo 'search updates extra built-in weak-updates' >/etc/depmod.d/dist.conf
	image=/boot/initramfs-$release.img
}

# modprobe_picks ours|stock
modprobe_picks() {
	CM=$1
	unload ib_cm
	load rdma_ucm
	exchange rping 10.0.0.1
}

# initramfs_picks ours|stock [IMAGE]: with nothing but its own programs, modules and configuration.
initramfs_picks() {
	local inside folder

	CM=$1
	unload ib_cm
	inside=$(mktemp -d)
	zcat "${2:-$image}" | cpio --quiet -i -d -D "$inside"
	for folder in dev proc sys run; do
		mkdir -p "$inside/$folder"
		mount --bind "/$folder" "$inside/$folder"
	done
	env -i PATH=/sbin:/bin MODPROBE_OPTIONS=-qb /usr/sbin/chroot "$inside" /sbin/modprobe rdma_ucm
	exchange rping 10.0.0.1
}
