# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# An SRP target. It needs storage.sh.

no_scsi_host() {
	! exists '/sys/class/scsi_host/*'
}

scsi_round_trip() {
	await exists '/sys/block/sd*/queue'
	round_trip /dev/sd?
}

# srp_offer DEVICE INITIATOR: on its port 1. Sets $guid and $group.
srp_offer() {
	make_disk
	load sd_mod
	load ib_srpt
	load ib_srp
	guid=$(cut -d: -f5- "/sys/class/infiniband/$1/ports/1/gids/0")
	group=/sys/kernel/config/target/srpt/$guid/$guid
	mkdir -p "$group"
	lio_export "$group"
	mkdir -p "$group/acls/$2/lun_0"
	ln -s "$group/lun/lun_0" "$group/acls/$2/lun_0/disk"
	put 1 "$group/enable"
}

# srp_export INITIATOR: on rxe0, where it listens through rdma_cm.
srp_export() {
	srp_offer rxe0 "$1"
	put 5555 /sys/kernel/config/target/srpt/discovery_auth/rdma_cm_port
}

srp_remove() {
	put 0 /sys/kernel/config/target/srpt/discovery_auth/rdma_cm_port
	rm "$group"/acls/*/lun_0/disk
	rmdir "$group"/acls/*/lun_0 "$group"/acls/*
	lio_remove "$group"
}
