# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The module's tables, wherever they were read from, and how their values are shown."""
import functools
import re
import time
from typing import Any, NamedTuple, Optional

TABLES = ("connections", "listeners", "peers", "failures", "stats", "counters")
NUMBERS = frozenset("""
    port local_id remote_id local_qpn remote_qpn age_ms retries users backlog unanswered requests
    drops rtt_us rto_us window repeats timeouts count code pid source_port mtu answered_ms
    dropped_ms connect_us ended_ms lasted_ms heard_ms seq status""".split())
DATES = ("time", "first_time")
PORT_SPACES = {0x106: "tcp", 0x111: "udp", 0x13F: "ib", 0x2: "ipoib"}

Record = dict[str, Any]


class Table(NamedTuple):
    columns: list[str]
    records: list[Record]


def absent(column: str) -> Optional[str]:
    """Stands for no value. Scripts have always had a dash in two of the columns."""
    return "-" if column in ("device", "handler") else None


def service_name(service_id: int) -> str:
    space = PORT_SPACES.get(service_id >> 16)
    return f"{space}:{service_id & 0xFFFF}" if space else f"0x{service_id:016x}"


@functools.lru_cache(maxsize=4096)
def printable(text: str, also: str = "") -> str:
    """Escapes all that a terminal might act on, and the characters of also."""
    return re.sub(f"[^ -~]|[\\0{re.escape(also)}]",
                  lambda match: "".join(f"\\x{byte:02x}" for byte in match[0].encode()), text)


def date(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(seconds))


def span(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def owner_name(record: Record) -> Optional[str]:
    """One word, such as rping[412] or nvme_rdma."""
    name = printable(record.get("owner") or "", " ,=[]")
    return f"{name}[{record['pid']}]" if record.get("pid") else name or None


def cell(column: str, record: Record) -> str:
    value = record[column]
    if value is None:
        return "-"
    if column in NUMBERS:
        return str(value)
    if column in DATES:
        return date(value)
    if column == "addresses":
        return ",".join(f"{bound['address']}={owner_name(bound) or '-'}" for bound in value) or "-"
    return printable(str(value), "" if column == "cause" else " ")


def tabulate(columns: list[str], records: list[Record]) -> str:
    rows = [list(map(printable, columns)),
            *([cell(column, record) for column in columns] for record in records)]
    widths = [max(map(len, cells)) for cells in zip(*rows)]
    return "\n".join(
        "  ".join(text.rjust(width) if column in NUMBERS else text.ljust(width)
                  for column, text, width in zip(columns, row, widths)).rstrip()
        for row in rows)
