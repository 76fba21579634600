# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# An NVMe over RDMA target and its host, in one guest.

. "$TOP/tests/system/storage.sh"
unpacked+=(nvme-cli)

subsystem=/sys/kernel/config/nvmet/subsystems/disk
port=/sys/kernel/config/nvmet/ports/1

# nvme_export ADDRESS
nvme_export() {
	make_disk
	load nvmet_rdma
	load nvme_rdma
	load loop
	mkdir $subsystem $subsystem/namespaces/1 $port
	put "$(losetup --find --show /tmp/disk)" $subsystem/namespaces/1/device_path
	put 1 $subsystem/attr_allow_any_host $subsystem/namespaces/1/enable
	put rdma $port/addr_trtype
	put ipv4 $port/addr_adrfam
	put "$1" $port/addr_traddr
	put 4420 $port/addr_trsvcid
	ln -s $subsystem $port/subsystems
}

nvme_remove() {
	rm -f $port/subsystems/disk
	rmdir $port $subsystem/namespaces/1 $subsystem
	losetup --detach-all
}

# nvme_connect ADDRESS SOURCE
nvme_connect() {
	through_cm rep nvme connect --transport rdma --traddr "$1" --host-traddr "$2" --trsvcid 4420 \
		--nqn disk --hostnqn nqn.2014-08.org.example:host --reconnect-delay 1 \
		--hostid 00000000-0000-4000-8000-000000000001
}

# nvme_session ADDRESS SOURCE COMMAND...: run it while connected.
nvme_session() {
	nvme_connect "$1" "$2"
	"${@:3}"
	through_cm dreq nvme disconnect --nqn disk
}

nvme_round_trip() {
	await exists '/dev/nvme*n1'
	round_trip /dev/nvme*n1
}
