# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Reads the module's files in debugfs, or a saved copy of them."""
import re
from pathlib import Path
from typing import Any

from . import Error
from .records import DATES, NUMBERS, Record, Table, absent

DIRECTORY = Path("/sys/kernel/debug/ib_cm")
ENDS = "device port role local remote service local_id remote_id local_qpn remote_qpn state"
# Every version of the module has had these columns.
REQUIRED = {
    "connections": ENDS,
    "listeners": "device service requests drops",
    "peers": "device port remote",
    "failures": f"time {ENDS} kind code history cause",
    "stats": "group name count",
    "counters": "device port role group name count",
}


def parse_note(text: str) -> Record:
    """One entry of a history: MICROSECONDS:KIND:WHAT[*COPIES], or ... for missing ones."""
    if text == "...":
        return {"kind": "gap"}
    time, kind, what = text.split(":")
    what, _, copies = what.partition("*")
    return {"time_us": int(time), "kind": kind, "what": what, "copies": int(copies or 1)}


def unescape(text: str) -> str:
    data = re.sub(rb"\\x([0-9a-f]{2})", lambda match: bytes([int(match[1], 16)]), text.encode())
    return data.decode(errors="backslashreplace")


def parse_field(column: str, text: str) -> Any:
    if text == "-":
        return absent(column)
    if column in NUMBERS:
        return int(text)
    if column in DATES:
        return float(text)
    if column == "history":
        return [parse_note(note) for note in text.split(",")]
    return unescape(text) if "\\" in text else text


def parse_row(columns: list[str], line: str) -> Record:
    """Only the last column may contain spaces."""
    fields = line.split(maxsplit=len(columns) - 1)
    if len(fields) != len(columns):
        raise ValueError(f"{len(fields)} fields under {len(columns)} headings")
    return {column: parse_field(column, field) for column, field in zip(columns, fields)}


def path_of(directory: Path, name: str) -> Path:
    """Where a table's first file could take no more columns, a second one has them."""
    fuller = directory / f"{name}_v2"
    return fuller if fuller.exists() else directory / name


def read(directory: Path, name: str) -> Table:
    path = path_of(directory, name)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise Error(f"{path} is not UTF-8 text: save it again in that encoding") from None
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), start=1)
             if line.strip()]
    if not lines:
        raise Error(f"{path} has no header")
    columns = lines[0][1].split()
    for column in REQUIRED[name].split():
        if column not in columns:
            raise Error(f"{path}, line {lines[0][0]}: the header has no column '{column}'")
    records = []
    for number, line in lines[1:]:
        try:
            records.append(parse_row(columns, line))
        except ValueError as error:
            raise Error(f"{path}, line {number}: {error}") from None
    return Table(columns, records)
