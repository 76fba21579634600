# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The module's debugfs files, as records that can be filtered and tabulated."""
import ipaddress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Callable, NamedTuple

from . import Error

DEBUGFS = Path("/sys/kernel/debug/ib_cm")
FILES = ("connections", "listeners", "peers", "failures", "stats")
NUMBERS = frozenset("""
    port local_id remote_id local_qpn remote_qpn age_ms retries users backlog unanswered requests
    drops rtt_us rto_us window repeats timeouts count code""".split())

Record = dict[str, Any]


class Table(NamedTuple):
    columns: list[str]
    records: list[Record]


class Filter(NamedTuple):
    option: str
    metavar: str
    help: str
    columns: tuple[str, ...]
    matches: Callable[[Any, Any], bool]  # a field and what was asked for
    parse: Callable[[str], Any] = str


def parse_note(text: str) -> Record:
    """One entry of a history: MICROSECONDS:KIND:WHAT[*COPIES], or ... for missing ones."""
    if text == "...":
        return {"kind": "gap"}
    time, kind, what = text.split(":")
    what, _, copies = what.partition("*")
    return {"time_us": int(time), "kind": kind, "what": what, "copies": int(copies or 1)}


def parse_field(column: str, text: str) -> Any:
    if column in NUMBERS:
        return int(text)
    if column == "time":
        return float(text)
    if column == "history":
        return [parse_note(note) for note in text.split(",")]
    return text


def read(directory: Path, name: str) -> Table:
    """Columns are found by the header. Only the last may contain spaces."""
    path = directory / name
    lines = path.read_text().splitlines()
    if not lines:
        raise Error(f"{path} has no header")
    columns = lines[0].split()
    records = []
    for number, line in enumerate(lines[1:], start=2):
        fields = line.split(maxsplit=len(columns) - 1)
        try:
            if len(fields) != len(columns):
                raise ValueError(f"{len(fields)} fields under {len(columns)} headings")
            records.append({c: parse_field(c, field) for c, field in zip(columns, fields)})
        except ValueError as error:
            raise Error(f"{path}, line {number}: {error}") from None
    return Table(columns, records)


def like(field: str, pattern: str) -> bool:
    return fnmatchcase(field.lower(), pattern.lower())


def equal(field: int, wanted: int) -> bool:
    return field == wanted


def number(text: str) -> int:
    return int(text, 0)


def address(text: str) -> Any:
    if text.startswith("lid:"):
        return f"lid:{number(text[4:])}"
    return ipaddress.ip_network(text, strict=False)


def within(field: str, wanted: Any) -> bool:
    if field.startswith("lid:") or isinstance(wanted, str):
        return bool(field == wanted)
    return ipaddress.ip_address(field) in wanted


def is_service(field: str, wanted: str) -> bool:
    if wanted.lower().startswith("0x") and field.startswith("0x"):
        return field[2:].lstrip("0") == wanted[2:].lstrip("0").lower()
    return like(field, f"*:{wanted}" if wanted.isdigit() else wanted)


FILTERS = (
    Filter("device", "NAME", "on this RDMA device", ("device",), like),
    Filter("port", "N", "on this port of the device", ("port",), equal, number),
    Filter("peer", "ADDRESS", "with this IP address, GID, network or lid:N", ("remote",),
           within, address),
    Filter("service", "SERVICE", "for this service: 4420, tcp:4420 or 0x...", ("service",),
           is_service),
    Filter("state", "STATE", "in this state, such as REQ_SENT or '*_SENT'", ("state",), like),
    Filter("role", "ROLE", "active (the client's end) or passive", ("role",), like),
    Filter("id", "ID", "with this comm ID at either end", ("local_id", "remote_id"), equal, number),
    Filter("qpn", "QPN", "with this QP at either end", ("local_qpn", "remote_qpn"), equal, number),
    Filter("handler", "NAME", "of this consumer, such as 'cma_*'", ("handler",), like),
    Filter("older", "SECONDS", "in their state for at least this long", ("age_ms",),
           lambda age_ms, seconds: bool(age_ms >= seconds * 1000), float),
    Filter("group", "GROUP", "counters of this group, such as drop", ("group",), like),
)


def select(table: Table, wanted: dict[str, Any]) -> list[Record]:
    """The records that pass every filter whose option has a value in wanted."""
    records = table.records
    for rule in FILTERS:
        value = wanted.get(rule.option)
        if value is None:
            continue
        if not set(rule.columns) <= set(table.columns):
            raise Error(f"--{rule.option} does not apply: there is no column {rule.columns[0]}")
        records = [record for record in records
                   if any(rule.matches(record[column], value) for column in rule.columns)]
    return records


def tabulate(columns: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, cells)) for cells in zip(columns, *rows)]
    return "\n".join(
        "  ".join(cell.rjust(width) if column in NUMBERS else cell.ljust(width)
                  for column, cell, width in zip(columns, row, widths)).rstrip()
        for row in [columns, *rows])
