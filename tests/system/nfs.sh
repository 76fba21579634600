# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# An NFS over RDMA server and its client, in one guest. It needs storage.sh.

unpacked+=(nfs-kernel-server)

nfsd=/proc/fs/nfsd

nfs_load() {
	load nfsd
	load rpcrdma
	mkdir -p /mnt /var/lib/nfs/v4recovery
	mount -t nfsd nfsd $nfsd
	echo 10 >$nfsd/nfsv4gracetime
}

nfs_listen() {
	echo -3 +4 +4.2 >$nfsd/versions
	echo rdma 20049 >$nfsd/portlist
	echo 2 >$nfsd/threads
}

nfs_stop() {
	echo 0 >$nfsd/threads
}

nfs_checksum() {
	local mountd

	nfs_load
	mkdir /export
	: >/var/lib/nfs/etab
	mount -t tmpfs tmpfs /export
	: >/export/file
	exportfs -i -o rw,fsid=0,insecure,no_root_squash,no_subtree_check 10.0.0.1:/export
	rpc.mountd --foreground --no-nfs-version 3 &
	mountd=$!
	nfs_listen

	through_cm rep mount.nfs 10.0.0.1:/ /mnt -o vers=4.2,proto=rdma,port=20049
	round_trip /mnt/file /export/file
	umount /mnt

	nfs_stop
	kill $mountd
	wait $mountd || :
}
