# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Netlink sockets, through libnl.

That is the library on which libibverbs depends. pyroute2 would take longer to load than this
command takes to run, and a minute to decode a large table.
"""
import ctypes
import errno
import functools
import os
import socket
import struct
import sys
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from typing import Any, Iterator

LIBRARY = "libnl-genl-3.so.200"
NETLINK_GENERIC, NETLINK_RDMA = 16, 20
NLM_F_DUMP = 0x300
NLA_TYPE_MASK = 0x3FFF
NL_CB_VALID, NL_CB_CUSTOM, NL_OK = 0, 3, 0
MESSAGE_HEADER = struct.Struct("IH10x")
ATTRIBUTE_HEADER = struct.Struct("HH")
# The library has error numbers of its own. It reports an overrun as a lack of memory.
ERRNOS = {5: errno.ENOBUFS, 12: errno.ENOENT, 27: errno.EACCES, 28: errno.EPERM}

Callback = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "nl_socket_alloc": (c_void_p,),
    "nl_socket_free": (None, c_void_p),
    "nl_socket_disable_auto_ack": (None, c_void_p),
    "nl_socket_modify_cb": (c_int, c_void_p, c_int, c_int, Callback, c_void_p),
    "nl_socket_add_membership": (c_int, c_void_p, c_int),
    "nl_socket_get_fd": (c_int, c_void_p),
    "nl_connect": (c_int, c_void_p, c_int),
    "nl_send_simple": (c_int, c_void_p, c_int, c_int, c_char_p, c_size_t),
    "nl_recvmsgs_default": (c_int, c_void_p),
    "nl_geterror": (c_char_p, c_int),
    "nlmsg_hdr": (c_void_p, c_void_p),
    "genl_ctrl_resolve": (c_int, c_void_p, c_char_p),
    "genl_ctrl_resolve_grp": (c_int, c_void_p, c_char_p, c_char_p),
}


@functools.cache
def libnl() -> ctypes.CDLL:
    library = ctypes.CDLL(LIBRARY)
    for name, (result, *arguments) in PROTOTYPES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ERRNOS.get(-result, errno.EIO),
                      f"netlink: {libnl().nl_geterror(result).decode()}")
    return result


class Socket:
    """Messages are given and taken without their netlink header."""

    def __init__(self, protocol: int) -> None:
        self.library = libnl()
        self.handle = self.library.nl_socket_alloc()
        self.received: list[tuple[int, bytes]] = []
        self.callback = Callback(self.take)
        self.library.nl_socket_disable_auto_ack(self.handle)
        self.library.nl_socket_modify_cb(self.handle, NL_CB_VALID, NL_CB_CUSTOM, self.callback,
                                         None)
        checked(self.library.nl_connect(self.handle, protocol))

    def close(self) -> None:
        self.library.nl_socket_free(self.handle)

    def take(self, message: int, _: int) -> int:
        header = self.library.nlmsg_hdr(message)
        length, kind = MESSAGE_HEADER.unpack(ctypes.string_at(header, MESSAGE_HEADER.size))
        self.received.append((kind, ctypes.string_at(header, length)[MESSAGE_HEADER.size:]))
        return NL_OK

    def receive(self) -> list[tuple[int, bytes]]:
        """Waits for one message, or for all of a dump. Each comes with its type."""
        self.received = []
        checked(self.library.nl_recvmsgs_default(self.handle))
        return self.received

    def dump(self, kind: int, request: bytes = b"") -> list[bytes]:
        checked(self.library.nl_send_simple(self.handle, kind, NLM_F_DUMP, request, len(request)))
        return [message for _, message in self.receive()]

    def resolve(self, family: str) -> int:
        return checked(self.library.genl_ctrl_resolve(self.handle, family.encode()))

    def resolve_group(self, family: str, group: str) -> int:
        return checked(self.library.genl_ctrl_resolve_grp(self.handle, family.encode(),
                                                          group.encode()))

    def join(self, group: int) -> None:
        checked(self.library.nl_socket_add_membership(self.handle, group))

    def set_option(self, option: int, value: int) -> None:
        with socket.socket(fileno=os.dup(self.library.nl_socket_get_fd(self.handle))) as copy:
            copy.setsockopt(socket.SOL_SOCKET, option, value)


def attributes(data: bytes, offset: int = 0) -> Iterator[tuple[int, bytes]]:
    while offset < len(data):
        length, kind = ATTRIBUTE_HEADER.unpack_from(data, offset)
        yield kind & NLA_TYPE_MASK, data[offset + ATTRIBUTE_HEADER.size:offset + length]
        offset += (length + 3) & ~3


def attribute(kind: int, value: bytes) -> bytes:
    return ATTRIBUTE_HEADER.pack(ATTRIBUTE_HEADER.size + len(value), kind) + value


def number(value: bytes) -> int:
    return int.from_bytes(value, sys.byteorder)


def text(value: bytes) -> str:
    return value.rstrip(b"\0").decode(errors="backslashreplace")
