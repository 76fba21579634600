# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""
Relay frames between two guests, in the current folder, reversing the ICRC of RoCE packets.
Soft-RoCE writes that checksum in its CPU's byte order, so a big-endian guest and a
little-endian one drop all of each other's packets, whichever ib_cm they run.
"""
import contextlib
import select
import socket

# By EtherType: where the IP header names its protocol, and where the UDP header starts.
OFFSETS = {b"\x08\x00": (23, 34), b"\x86\xdd": (20, 54)}
ROCE_PORT = (4791).to_bytes(2, "big")


def mended(frame):
    protocol, udp = OFFSETS.get(frame[12:14], (0, 0))
    if not udp or frame[protocol] != socket.IPPROTO_UDP or frame[udp + 2:udp + 4] != ROCE_PORT:
        return frame
    end = udp + int.from_bytes(frame[udp + 4:udp + 6], "big")
    return frame[:end - 4] + frame[end - 4:end][::-1] + frame[end:]


destinations = {}
for node in (1, 2):
    end = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    end.bind(f"relay{node}")
    destinations[end] = f"link{3 - node}"
while True:
    for end in select.select(destinations, [], [])[0]:
        # The other guest may not be there yet, or any more.
        with contextlib.suppress(OSError):
            end.sendto(mended(end.recv(65536)), destinations[end])
