# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The options that choose among records."""
import argparse
import datetime
import ipaddress
import re
import time
from fnmatch import fnmatchcase
from typing import Any, Callable, Iterable, NamedTuple

from . import Error, UsageError
from .records import Record, printable

STATES = tuple("""
    IDLE LISTEN REQ_SENT REQ_RCVD MRA_REQ_SENT MRA_REQ_RCVD REP_SENT REP_RCVD MRA_REP_SENT
    MRA_REP_RCVD ESTABLISHED DREQ_SENT DREQ_RCVD TIMEWAIT SIDR_REQ_SENT SIDR_REQ_RCVD LINGER
    DEAD""".split())
# The last three kinds, and the last two causes, are those of why's own findings.
KINDS = tuple("""
    rej_sent rej_received sidr_refusal_sent sidr_refusal_received send_error timeout abandoned stale
    keepalive pending backlog short_lived""".split())
CAUSES = tuple("""
    no_listener refused redirected no_resources bad_path stale other_refusal no_answer peer_slow
    peer_gave_up peer_closed closed abandoned dropped send_error device_removed peer_dead
    peer_restarted peer_forgot pending short_lived""".split())
GROUPS = tuple("""
    live drop rej_sent rej_received connect_us connects failed disconnected repeats""".split())
SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


class Filter(NamedTuple):
    option: str
    metavar: str
    help: str
    columns: tuple[str, ...]
    matches: Callable[[Any, Any], bool]  # a field and what was asked for
    parse: Callable[[str], Any] = str
    names: tuple[str, ...] = ()  # if the column has one of a fixed set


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


def moment(text: str) -> float:
    if ago := re.fullmatch(r"(\d+\.?\d*) ?(|s|m|min|h|d)", text):
        return time.time() - float(ago[1]) * SECONDS_IN[ago[2]]
    try:
        return datetime.datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither an age, such as 90s, 10m, 2h or 1d, nor a date, such as "
            "2026-03-01T14:30") from None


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
    Filter("state", "STATE", "in this state, such as REQ_SENT or '*_SENT'", ("state",), like,
           names=STATES),
    Filter("role", "ROLE", "active (the client's end) or passive", ("role",), like,
           names=("active", "passive")),
    Filter("id", "ID", "with this comm ID at either end", ("local_id", "remote_id"), equal, number),
    Filter("qpn", "QPN", "with this QP at either end", ("local_qpn", "remote_qpn"), equal, number),
    Filter("handler", "NAME", "with this event handler, such as 'cma_*'", ("handler",), like),
    Filter("owner", "NAME", "of this program or kernel module", ("owner",), like),
    Filter("pid", "PID", "of this process", ("pid",), equal, number),
    Filter("kind", "KIND", "failures of this kind, such as timeout or 'rej_*'", ("kind",), like,
           names=KINDS),
    Filter("cause", "CODE", "with this cause code, such as no_listener", ("cause_code",), like,
           names=CAUSES),
    Filter("event", "EVENT", "connect, failure or disconnect", ("event",), like,
           names=("connect", "failure", "disconnect")),
    Filter("since", "WHEN", "no older than this: 90s, 10m, 2h, 1d or a date", ("time",),
           lambda seconds, start: bool(seconds >= start), moment),
    Filter("older", "SECONDS", "in their state for at least this long", ("age_ms",),
           lambda age_ms, seconds: bool(age_ms >= seconds * 1000), float),
    Filter("group", "GROUP", "counters of this group, such as drop", ("group",), like,
           names=GROUPS),
)


def satisfies(record: Record, rule: Filter, value: Any) -> bool:
    """A listener also has the owners of its addresses."""
    return any(part.get(column) is not None and rule.matches(part[column], value)
               for part in (record, *record.get("addresses", ())) for column in rule.columns)


class Selection:
    """The filters whose options have a value in wanted."""

    def __init__(self, wanted: dict[str, Any]) -> None:
        self.rules = [(rule, wanted[rule.option]) for rule in FILTERS
                      if wanted.get(rule.option) is not None]

    def check(self, columns: Iterable[str], records: list[Record],
              devices: Callable[[], set[str]]) -> None:
        """A name in the records is valid: its device may have gone, or the module be newer."""
        for rule, value in self.rules:
            if not set(rule.columns) <= set(columns):
                raise Error(f"--{rule.option} does not apply: there is no column {rule.columns[0]}")
            if not rule.names and rule.option != "device":
                continue
            column = rule.columns[0]
            names = {record[column] for record in records if record.get(column)}
            if any(like(name, value) for name in names):
                continue
            names = (names | set(rule.names or devices())) - {"-"}
            if not any(like(name, value) for name in names):
                valid = printable(", ".join(sorted(names))) or "none"
                raise UsageError(f"unknown {rule.option} {value!r}; the valid ones are: {valid}")

    def uses(self, option: str) -> bool:
        return any(rule.option == option for rule, _ in self.rules)

    def passes(self, record: Record) -> bool:
        return all(satisfies(record, rule, value) for rule, value in self.rules)

    def admits(self, facts: Record) -> bool:
        """For something of which only these columns are known."""
        return all(satisfies(facts, rule, value) for rule, value in self.rules
                   if rule.columns[0] in facts)
