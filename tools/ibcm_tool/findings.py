# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Gathers what why can explain: failures, and the trouble that has left no record of its own.

Every finding has the columns of a failure, with None in those that do not apply.
"""
import time
from typing import Iterator

from . import owners, ports
from .diagnose import waited_ms
from .filters import Selection
from .records import Record
from .source import Source

# Nearly every healthy connect takes less.
HANGING_S = 1
SHORT_LIVED_S = 5
# Anything older is probably not what the administrator has just seen go wrong.
RECENT_S = 30


def pending(source: Source) -> list[Record]:
    """The one that has waited longest comes last."""
    waiting = [dict(connection, time=source.time_of("connections"), kind="pending",
                    cause_code="pending", cause="still waiting")
               for connection in source.records_with("connections", "history")
               if connection["history"] and waited_ms(connection) >= HANGING_S * 1000]
    return sorted(waiting, key=waited_ms)


def merge(attempts: list[Record]) -> list[Record]:
    """Like attempts become one with a count, as failures do."""
    merged: dict[tuple[str, ...], Record] = {}
    for attempt in attempts:
        key = tuple(attempt[column] for column in
                    ("device", "port", "local", "remote", "service", "state", "owner"))
        merged[key] = dict(attempt, count=merged.pop(key, {}).get("count", 0) + 1)
    return list(merged.values())


def backlogs(source: Source) -> Iterator[Record]:
    for listener in source.listeners.values():
        if listener["drops"]:
            yield {**{column: listener[column]
                      for column in ("device", "service", "handler", *owners.OWNER)},
                   "time": source.time_of("listeners") - listener["dropped_ms"] / 1000,
                   "role": "passive", "state": "LISTEN", "kind": "backlog",
                   "cause_code": "dropped", "cause": "requests are dropped",
                   "count": listener["drops"]}


def short_lives(source: Source) -> Iterator[Record]:
    for peer in source.records_with("peers", "lasted_ms"):
        if peer["lasted_ms"] is not None and peer["lasted_ms"] < SHORT_LIVED_S * 1000:
            yield {**{column: peer[column] for column in ("device", "port", "remote", "lasted_ms")},
                   "time": source.time_of("peers") - peer["ended_ms"] / 1000,
                   "service": peer["ended_service"], "kind": "short_lived",
                   "cause_code": "short_lived", "cause": "ended just after it came up"}


def gather(source: Source, selection: Selection) -> list[Record]:
    """Oldest first."""
    failures = source.table("failures")
    waiting, dropping, brief = pending(source), list(backlogs(source)), list(short_lives(source))
    selection.check(failures.columns, failures.records + waiting + dropping + brief, source.devices)
    # A dropped request leaves no trace of its sender, who may be any peer that is asked about.
    others = [*filter(selection.admits, dropping), *filter(selection.passes, brief),
              *merge(list(filter(selection.passes, waiting)))]
    blank = {**dict.fromkeys(failures.columns), "code": 0, "history": [], "count": 1}
    found = [*filter(selection.passes, failures.records), *({**blank, **other} for other in others)]
    return sorted(found, key=lambda finding: (finding["kind"] == "pending", finding["time"]))


def with_evidence(finding: Record, source: Source) -> Record:
    """Adds what the rest of this host says, as far as that can still bear on the finding."""
    age_s = max(0, round(time.time() - finding["time"], 3))
    evidence: Record = {"age_s": age_s}
    listener = source.listener_of(finding) if finding["role"] == "passive" else None
    if listener and listener["age_ms"] / 1000 >= source.time_of("listeners") - finding["time"]:
        evidence["listener"] = listener
    if source.live and age_s < RECENT_S:
        evidence["owner_stopped"] = owners.is_stopped(finding)
        if finding["kind"] in ("pending", "timeout", "abandoned"):
            evidence["unresolved"] = ports.unresolved_hop(finding["remote"])
    return {**finding, **evidence}
