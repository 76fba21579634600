# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""usage: rds_echo.py ADDRESS [SERVER]

Echo RDS datagrams at ADDRESS, or send them to SERVER and compare what comes back.
"""

import os
import socket
import sys

PORT = 4000
SIZES = range(1, 65536, 1024)


def serve(rds: socket.socket) -> None:
    print("bound", flush=True)
    while True:
        data, sender = rds.recvfrom(SIZES.stop)
        rds.sendto(data, sender)


def ask(rds: socket.socket, server: str) -> None:
    for size in SIZES:
        data = os.urandom(size)
        rds.sendto(data, (server, PORT))
        if rds.recv(SIZES.stop) != data:
            sys.exit(f"the datagram of {size} bytes came back changed")


def main() -> None:
    with socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET) as rds:
        rds.bind((sys.argv[1], PORT))
        if len(sys.argv) > 2:
            ask(rds, sys.argv[2])
        else:
            serve(rds)


if __name__ == "__main__":
    main()
