# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""usage: scripted_peer.py NETDEV

Play the host 10.0.0.2 on that end of a veth pair, with nothing but RoCE v2 CM packets.

Each line of the input is a protocol (nfs, nvme or srp) and the steps of one exchange. A step
sends the message that it names, or with a leading "?" waits for it. Sends that follow each other
have all arrived before the kernel acts on the first, unless PAUSE stands between them. The answer
to each line is "ok", or says what did not come. Outside an exchange, every request is refused and
nothing else is answered.
"""

import ipaddress
import itertools
import os
import select
import socket
import struct
import sys
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

PEER_IP, HOST_IP = (ipaddress.IPv4Address(f"10.0.0.{n}").packed for n in (2, 1))
PEER_MAC, HOST_MAC = (bytes([2, 0, 0, 0, 0, n]) for n in (2, 1))
PEER_GUID = 0x0200_00FF_FE00_0002
ETH_P_IP = 0x800
ROCE_PORT = 4791
MAD_OFFSET = 14 + 20 + 8 + 12 + 8
PATIENCE = 600

ATTRIBUTES = dict(zip(["REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP"], itertools.count(0x10)))
REASONS = {"TIMEOUT": 4, "NO_SERVICE": 8, "STALE": 10, "REJ": 28}
PORTS = {"nfs": 20049, "nvme": 4420, "srp": 5555}
ABOUT_REQ, ABOUT_REP, ABOUT_OTHER = range(3)
CM_TIMEOUT = 18
SRP_BUFFER_FORMATS = 6
SRP_UNIT = 8260


def frame(attribute: int, tid: int, body: bytes) -> bytes:
    mad = struct.pack(">BBBBIQHHI232s", 1, 7, 2, 3, 0, tid, attribute, 0, 0, body)
    payload = struct.pack(">II", 0x8001_0000, 1) + mad
    length = 8 + 12 + len(payload) + 4

    def headers(variant: int, checksum: int) -> bytes:
        """The invariant CRC covers these with all ones in the fields that routers may change."""
        return (
            struct.pack(">BBHHHBBH4s4s", 0x45, variant, 20 + length, 0, 0x4000, variant or 64,
                        socket.IPPROTO_UDP, checksum, PEER_IP, HOST_IP)
            + struct.pack(">HHHH", 0xC000, ROCE_PORT, length, variant * 0x101)
            + struct.pack(">BBHII", 0x64, 0, 0xFFFF, variant << 24 | 1, 0)
        )

    checksum = -sum(struct.unpack_from(">10H", headers(0, 0))) % 0xFFFF
    icrc = zlib.crc32(b"\xff" * 8 + headers(0xFF, 0xFFFF) + payload)
    return (struct.pack(">6s6sH", HOST_MAC, PEER_MAC, ETH_P_IP) + headers(0, checksum) + payload
            + struct.pack("<I", icrc))


def gid(address: bytes) -> bytes:
    return bytes(10) + b"\xff\xff" + address


def login(protocol: str) -> bytes:
    """What that protocol's server wants in a request, after the header of rdma_cm."""
    if protocol == "nvme":
        return struct.pack("<HHHH", 0, 0, 32, 31)
    if protocol == "srp":
        guid = bytes.fromhex(Path("/sys/class/infiniband/rxe0/node_guid").read_text()
                             .replace(":", ""))
        return struct.pack(">QHBBI16s16s", 0, SRP_BUFFER_FORMATS, 0, 0, SRP_UNIT,
                           os.urandom(16), guid * 2)
    return b""


def welcome(protocol: str) -> bytes:
    """What that protocol's client wants in a reply."""
    if protocol == "srp":
        return struct.pack(">B3xIQIIH", 0xC0, 16, 0, SRP_UNIT, 512, SRP_BUFFER_FORMATS)
    return b""


@dataclass
class Exchange:
    protocol: str
    local_id: int  # Also its QP number.
    remote_id: int = 0
    remote_qpn: int = 0
    tid: int = 0
    about: int = ABOUT_OTHER

    def req(self) -> bytes:
        port = PORTS[self.protocol]
        return (
            struct.pack(">I4xQQ8xIII", self.local_id, 0x0106_0000 | port, PEER_GUID,
                        self.local_id << 8 | 1, 1, CM_TIMEOUT << 3)
            + struct.pack(">IHBB", CM_TIMEOUT << 3 | 1, 0xFFFF, 3 << 4, 2 << 4)
            + struct.pack(">HH16s16s4xBBBB44x", 0xFFFF, 0xFFFF, gid(PEER_IP), gid(HOST_IP),
                          0, 64, 0, 14 << 3)
            + struct.pack(">BBH12x4s12x4s", 0, 4 << 4, 999, PEER_IP, HOST_IP)
            + login(self.protocol)
        )

    def message(self, step: str) -> bytes:
        body = struct.pack(">II", self.local_id, self.remote_id)
        if step == "REQ":
            body = self.req()
        elif step == "REP":
            body += struct.pack(">4xI8xBB2xQ", self.local_id << 8, 1, 1, PEER_GUID)
            body += welcome(self.protocol)
        elif step == "MRA":
            body += struct.pack(">BB", self.about << 6, CM_TIMEOUT << 3)
        elif step == "DREQ":
            body += struct.pack(">I", self.remote_qpn << 8)
        elif step in REASONS:
            body += struct.pack(">BBHQ", self.about << 6, 8 << 1, REASONS[step], PEER_GUID)
        return frame(ATTRIBUTES["REJ" if step in REASONS else step], self.tid, body)

    def hear(self, name: str, mad: bytes) -> None:
        self.tid, self.remote_id = struct.unpack_from(">8xQ8xI", mad)
        self.about = {"REQ": ABOUT_REQ, "REP": ABOUT_REP}.get(name, ABOUT_OTHER)
        if name in ("REQ", "REP"):
            self.remote_qpn = struct.unpack_from(">I", mad, 56 if name == "REQ" else 36)[0] >> 8


class Peer:
    def __init__(self, netdev: str) -> None:
        self.link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self.link.bind((netdev, ETH_P_IP))
        self.ids = itertools.count(0x100)
        self.requests_taken: set[bytes] = set()

    def receive(self) -> tuple[str, bytes]:
        """The name is empty for a packet of another QP, or a copy of a scripted request."""
        packet = self.link.recv(9000)
        mad = packet[MAD_OFFSET:]
        if packet[47:50] != b"\0\0\1" or mad[24:28] in self.requests_taken and mad[17] == 0x10:
            return "", mad
        return next((name for name, value in ATTRIBUTES.items() if value == mad[17]), ""), mad

    def refuse(self, name: str, mad: bytes) -> None:
        if name == "REQ":
            refusal = Exchange("", 0)
            refusal.hear(name, mad)
            self.link.send(refusal.message("NO_SERVICE"))

    def wait_for(self, wanted: str, exchange: Exchange) -> bool:
        deadline = time.monotonic() + PATIENCE
        while select.select([self.link], [], [], max(deadline - time.monotonic(), 0))[0]:
            name, mad = self.receive()
            if name == wanted == "REQ":
                self.requests_taken.add(mad[24:28])
            elif name != wanted or struct.unpack_from(">I", mad, 28)[0] != exchange.local_id:
                self.refuse(name, mad)
                continue
            exchange.hear(name, mad)
            return True
        return False

    def play(self, protocol: str, *steps: str) -> str:
        exchange = Exchange(protocol, next(self.ids))
        for step in steps:
            if step == "PAUSE":
                time.sleep(0.1)
            elif not step.startswith("?"):
                self.link.send(exchange.message(step))
            elif not self.wait_for(step[1:], exchange):
                return f"no {step[1:]} came"
        return "ok"


def main() -> None:
    peer = Peer(sys.argv[1])
    # On one CPU, no worker of the kernel now runs between two of our sends.
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    print("ok", flush=True)
    while True:
        if sys.stdin not in select.select([sys.stdin, peer.link], [], [])[0]:
            peer.refuse(*peer.receive())
        elif line := sys.stdin.readline():
            print(peer.play(*line.split()), flush=True)
        else:
            return


if __name__ == "__main__":
    main()
