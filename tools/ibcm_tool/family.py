# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The module's generic netlink family. The numbers are those of <rdma/ib_cm_netlink.h>."""
import errno
import functools
import socket
import struct
from typing import Any, Callable, Iterator, NamedTuple, Optional

from . import Error, netlink
from .netlink import attributes, number, text
from .records import Record, Table, absent, service_name

NAME, VERSION, EVENTS = "ib_cm", 1, "events"
GET_COLUMNS = 1
A_TABLE, A_COMMAND, A_NAME, A_ATTRIBUTE, A_FORMAT = range(2, 7)
ADDRESS_IPV4, ADDRESS_LID = 1, 4
NOTE_TIME_US, NOTE_KIND, NOTE_WHAT, NOTE_COPIES, NOTE_AFTER_GAP = range(2, 7)

GENL_HEADER = struct.Struct("BBxx")
CTRL_CMD_DELFAMILY, CTRL_ATTR_FAMILY_NAME = 2, 2
SO_RCVBUFFORCE = 33
# Room for a burst of about 3,000 events.
EVENT_BUFFER = 2 << 20


@functools.lru_cache(maxsize=4096)
def address(nest: bytes) -> str:
    form, value = next(attributes(nest))
    if form == ADDRESS_LID:
        return f"lid:{number(value)}"
    return socket.inet_ntop(socket.AF_INET if form == ADDRESS_IPV4 else socket.AF_INET6, value)


def history(nest: bytes) -> list[Record]:
    notes: list[Record] = []
    for _, value in attributes(nest):
        note = dict(attributes(value))
        if NOTE_AFTER_GAP in note:
            notes.append({"kind": "gap"})
        notes.append({"time_us": number(note[NOTE_TIME_US]), "kind": text(note[NOTE_KIND]),
                      "what": text(note[NOTE_WHAT]), "copies": number(note[NOTE_COPIES])})
    return notes


# By enum ibcm_format. Dates are to the millisecond, as in debugfs.
DECODERS: dict[int, Callable[[bytes], Any]] = {
    1: number,
    2: text,
    3: address,
    4: lambda value: service_name(number(value)),
    5: lambda value: number(value) // 1_000_000 / 1000,
    6: history,
}


class Layout(NamedTuple):
    command: int
    columns: dict[int, tuple[str, Callable[[bytes], Any]]]  # by attribute
    blank: Record

    def decode(self, message: bytes) -> Record:
        record = dict(self.blank)
        for kind, value in attributes(message, GENL_HEADER.size):
            if column := self.columns.get(kind):
                record[column[0]] = column[1](value)
        return record


class Family:
    """The module describes its tables, so columns that are newer than this command show too."""

    def __init__(self) -> None:
        self.socket = netlink.Socket(netlink.NETLINK_GENERIC)
        self.id = self.socket.resolve(NAME)
        self.layouts: dict[str, Layout] = {}
        for message in self.dump(GET_COLUMNS):
            column = dict(attributes(message, GENL_HEADER.size))
            layout = self.layouts.setdefault(text(column[A_TABLE]),
                                             Layout(number(column[A_COMMAND]), {}, {}))
            name, decoder = text(column[A_NAME]), DECODERS.get(number(column[A_FORMAT]), bytes.hex)
            layout.columns[number(column[A_ATTRIBUTE])] = name, decoder
            layout.blank[name] = absent(name)

    def dump(self, command: int) -> list[bytes]:
        try:
            return self.socket.dump(self.id, GENL_HEADER.pack(command, VERSION))
        except PermissionError:
            raise Error("this needs root, or CAP_NET_ADMIN; only the counters are open to "
                        "everyone") from None

    def read(self, name: str) -> Table:
        layout = self.layouts[name]
        return Table(list(layout.blank), list(map(layout.decode, self.dump(layout.command))))

    def events(self) -> Iterator[Optional[Record]]:
        """They end when the module is unloaded. None stands for some that were lost."""
        layout = self.layouts[EVENTS]
        # The root of a user namespace could join the group, and would wait in vain.
        self.read("failures")
        listener = netlink.Socket(netlink.NETLINK_GENERIC)
        listener.set_option(SO_RCVBUFFORCE, EVENT_BUFFER)
        listener.join(self.socket.resolve_group("nlctrl", "notify"))
        listener.join(self.socket.resolve_group(NAME, EVENTS))
        while True:
            try:
                messages = listener.receive()
            except OSError as error:
                if error.errno != errno.ENOBUFS:
                    raise
                yield None
                continue
            for kind, message in messages:
                if kind == self.id:
                    yield layout.decode(message)
                elif announces_unload(message):
                    return


def announces_unload(message: bytes) -> bool:
    return (message[0] == CTRL_CMD_DELFAMILY and
            text(dict(attributes(message, GENL_HEADER.size))[CTRL_ATTR_FAMILY_NAME]) == NAME)
