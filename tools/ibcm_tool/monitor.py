# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Connects, failures and disconnects, one line for each as it happens."""
import json
import time

from . import diagnose
from .family import EVENTS
from .filters import Selection
from .records import Record, date, owner_name, printable, span
from .source import Netlink

# The listeners, which name the owners of refused requests, are read no more often than this.
LISTENERS_LIFETIME_S = 1


def reason(event: Record) -> str:
    if event["event"] == "connect":
        return f"repeats: {event['retries']}" if event["retries"] else ""
    if not event["cause"]:
        return str(event["cause_code"])
    status = diagnose.storage_status(event)
    return f"{event['cause_code']} ({status.name if status else event['cause']})"


def describe(event: Record) -> str:
    stamp = f"{date(event['time'])}.{round(event['time'] * 1000) % 1000:03}"
    if event["event"] == "missed":
        return f"{stamp} missed     some events were lost, as they came faster than they were read"
    direction = "to" if event["role"] == "active" else "from"
    return printable(
        f"{stamp} {event['event']:10} {event['device']}/{event['port']} {event['local']} "
        f"{direction} {event['remote']} {event['service']} {owner_name(event) or '-'} "
        f"{span(event['duration_us'] / 1e6).replace(' ', '')} {reason(event)}".rstrip())


def watch(source: Netlink, selection: Selection, as_json: bool) -> None:
    """Returns when the module is unloaded."""
    selection.check(source.family.layouts[EVENTS].blank, [], source.devices)

    def show(event: Record) -> None:
        print(json.dumps(event) if as_json else describe(event), flush=True)

    for event in source.family.events():
        if event is None:
            show({"time": round(time.time(), 3), "event": "missed"})
            continue
        if source.tables and time.time() > source.time_of("listeners") + LISTENERS_LIFETIME_S:
            source = Netlink(source.family)
        source.name_owner(event)
        if selection.passes(event):
            show(event)
