# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Who is behind rdma_cm's listeners.

rdma_cm has one listener in the CM for each port number, whatever the addresses and programs that
share it. The RDMA core knows those, and tells them through its own netlink interface.
"""
import collections
import contextlib
import functools
import socket
import struct
from pathlib import Path
from typing import Iterator, Optional

from . import netlink
from .netlink import attributes, number, text
from .records import Record, service_name

RDMA_CM = "rdma_cm"
OWNER = ("owner", "pid", "cgroup")
OWING_REP = ("REQ_RCVD", "MRA_REQ_SENT")

# From <rdma/rdma_netlink.h>.
NLDEV = 5 << 10
NLDEV_GET, NLDEV_RES_CM_ID_GET = NLDEV | 1, NLDEV | 11
DEV_INDEX, DEV_NAME = 1, 2
RES_STATE, RES_PID, RES_KERN_NAME, RES_CM_ID, _, RES_PS, RES_SRC_ADDR = range(27, 34)
RDMA_CM_LISTEN = 8
AF_IB = 27


def process_file(pid: int, name: str) -> Optional[str]:
    try:
        return text(Path("/proc", str(pid), name).read_bytes()).removesuffix("\n")
    except OSError:
        return None


def process(pid: int) -> Record:
    cgroups = (process_file(pid, "cgroup") or "").split("\n")
    return {"owner": process_file(pid, "comm"), "pid": pid,
            "cgroup": next((line[3:] for line in cgroups if line.startswith("0::")), None)}


def is_stopped(owner: Record) -> bool:
    """The name is compared too, since the pid may by now be another process's."""
    start = f"{owner.get('pid')} ({owner.get('owner')}) "
    stat = process_file(owner.get("pid") or 0, "stat") or ""
    return stat.startswith((start + "T", start + "t"))


def bound_to(sockaddr: bytes, space: int) -> tuple[str, int]:
    """The address and the service ID."""
    family = number(sockaddr[:2])
    if family == AF_IB:
        gid, service_id = struct.unpack_from(">8x16sQ", sockaddr)
        return socket.inet_ntop(socket.AF_INET6, gid), service_id
    port, ipv4, ipv6 = struct.unpack_from(">2xH4s16s", sockaddr)
    return socket.inet_ntop(family, ipv4 if family == socket.AF_INET else ipv6), space << 16 | port


def listening_ids(nldev: netlink.Socket, index: bytes) -> Iterator[dict[int, bytes]]:
    for message in nldev.dump(NLDEV_RES_CM_ID_GET, netlink.attribute(DEV_INDEX, index)):
        for _, entry in attributes(dict(attributes(message)).get(RES_CM_ID, b"")):
            fields = dict(attributes(entry))
            if number(fields[RES_STATE]) == RDMA_CM_LISTEN and RES_SRC_ADDR in fields:
                yield fields


def bindings() -> dict[tuple[str, str], list[Record]]:
    """By device and service, each address that is listened on, with its owner."""
    found = collections.defaultdict(list)
    describe = functools.cache(process)
    with contextlib.closing(netlink.Socket(netlink.NETLINK_RDMA)) as nldev:
        for device in [dict(attributes(message)) for message in nldev.dump(NLDEV_GET)]:
            for fields in listening_ids(nldev, device[DEV_INDEX]):
                address, service_id = bound_to(fields[RES_SRC_ADDR], number(fields[RES_PS]))
                owner = describe(number(fields[RES_PID])) if RES_PID in fields else {
                    "owner": text(fields.get(RES_KERN_NAME, b"")) or None, "pid": 0, "cgroup": None}
                found[text(device[DEV_NAME]), service_name(service_id)].append(
                    {"address": address, **owner})
    return found


def sole_owner(addresses: list[Record]) -> Record:
    """Empty if there are several."""
    owners = {tuple(bound[column] for column in OWNER) for bound in addresses}
    return dict(zip(OWNER, owners.pop())) if len(owners) == 1 else {}


def name_listeners(listeners: list[Record]) -> None:
    found = bindings() if any(listener["owner"] == RDMA_CM for listener in listeners) else {}
    for listener in listeners:
        listener["addresses"] = found.get((listener["device"], listener["service"]), [])
        listener.update(sole_owner(listener["addresses"]))


def lacks_owner(record: Record) -> bool:
    """The module knows who accepts a request, but can only guess whom one is waiting for."""
    return record["role"] == "passive" and record["handler"].startswith("cma_") and (
        record["owner"] == RDMA_CM or record["state"] in OWING_REP)


def name_request(record: Record, age_s: float, listener: Record) -> None:
    """A listener that is newer than the request may be another program's."""
    if listener["age_ms"] / 1000 >= age_s:
        exact = [bound for bound in listener["addresses"] if bound["address"] == record["local"]]
        record.update(sole_owner(exact or listener["addresses"]))
