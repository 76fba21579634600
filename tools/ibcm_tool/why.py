# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Chooses the findings to show, draws each as a ladder of messages, and explains it."""
import textwrap
import time
from typing import Iterator

from . import findings, ports
from .diagnose import diagnose, waited_ms, waits_for_this_host
from .filters import Selection
from .findings import RECENT_S
from .records import Record, date, owner_name, printable, span
from .source import Source

TIME_WIDTH = 12
RUNG_WIDTH = 34
TEXT_WIDTH = 79
MOST_LISTED = 5

OUTCOMES = {
    "rej_sent": "refused by this host",
    "rej_received": "refused by the peer",
    "sidr_refusal_sent": "refused by this host",
    "sidr_refusal_received": "refused by the peer",
    "timeout": "timed out",
    "abandoned": "abandoned",
    "stale": "stale",
    "send_error": "not sent",
    "keepalive": "lost",
}
BEYOND_THE_CM = (
    "Before it, the address must resolve, which fails if a link is down or the VLAN or route is "
    "wrong: 'rdma link', 'ip route get ADDRESS', and 'ip neighbour' after a ping.",
    "After it, a connection that is up can be closed by a refused login, such as one for a wrong "
    "NVMe subsystem: see both kernel logs, and 'ibcm monitor'.",
    "Or it stalls on its first large message, if MTUs differ on the way: "
    "'ping -M do -s SIZE ADDRESS', with 28 less than the MTU.",
)


def duration(microseconds: int) -> str:
    if microseconds < 1_000_000:
        return f"{microseconds / 1e3:.3f} ms"
    return f"{microseconds / 1e6:.3f} s "


def rung(note: Record, failure: Record) -> str:
    """This host is on the left. The time of several copies is that of the last."""
    if note["kind"] == "gap":
        return f"{'':{TIME_WIDTH}}  :{'(more messages)':^{RUNG_WIDTH}}:"
    label = note["what"] + (f" x{note['copies']}" if note["copies"] > 1 else "")
    if note["kind"] == "tx":
        between = f" {label} ".center(RUNG_WIDTH - 1, "-") + ">"
    elif note["kind"] == "rx":
        between = "<" + f" {label} ".center(RUNG_WIDTH - 1, "-")
    elif note["kind"] == "drop":
        between = f" dropped: {label}"
    else:
        between = f" {'waiting' if note['what'] == 'now' else 'failed'} in {failure['state']}"
    return f"{duration(note['time_us']):>{TIME_WIDTH}}  |{between:{RUNG_WIDTH}}|"


def ladder(failure: Record) -> list[str]:
    def heading(left: str, right: str) -> str:
        return f"{'':{TIME_WIDTH}}  {left:{RUNG_WIDTH}} {right}"

    return [heading("this host", "peer"), heading(failure["local"], failure["remote"]),
            *(rung(note, failure) for note in failure["history"])]


def wrap(lead: str, text: str) -> str:
    return textwrap.fill(text, TEXT_WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead),
                         break_on_hyphens=False, break_long_words=False)


def headline(finding: Record) -> str:
    kind, service = finding["kind"], finding["service"]
    if kind == "backlog":
        return (f"{finding['device']} {service}: the listener of {owner_name(finding)} has dropped "
                f"{finding['count']} requests")
    if kind == "short_lived":
        return f"{finding['remote']} {service}: a connection {finding['cause']}"
    ends = [finding["local"], finding["remote"]]
    client, server = ends if finding["role"] == "active" else reversed(ends)
    if kind == "pending":
        outcome = f"still waiting after {span(waited_ms(finding) / 1000)}"
    elif waits_for_this_host(finding):
        outcome = f"the peer gave up waiting for {owner_name(finding) or 'this host'}"
    else:
        code = f" ({finding['code']})" if finding["code"] else ""
        outcome = f"{OUTCOMES.get(kind, kind)}: {finding['cause']}{code}"
    return f"{client} to {server} {service}: {outcome}"


def age(finding: Record) -> str:
    seconds = time.time() - finding["time"]
    return f"{span(seconds)} ago" if seconds >= 1 else "just now"


def particulars(finding: Record) -> Iterator[str]:
    place = f"{date(finding['time'])} ({age(finding)}), {finding['device']}"
    if finding["port"]:
        place += f" port {finding['port']}"
    if finding["history"]:
        place += f", local ID {finding['local_id']}, remote ID {finding['remote_id']}"
    yield place
    details = (("owner", owner_name(finding)), ("cgroup", finding.get("cgroup")),
               ("source port", finding.get("source_port")), ("path MTU", finding.get("mtu")))
    if known := [f"{label} {value}" for label, value in details if value]:
        yield ", ".join(known)
    if finding["history"] and (count := finding.get("count") or 1) > 1:
        yield (f"{count} such attempts are waiting; this is the oldest."
               if finding["kind"] == "pending"
               else f"{count} times since {date(finding['first_time'])}; this is the latest.")


def explain(finding: Record) -> str:
    drawing = ["", *ladder(finding)] if finding["history"] else []
    return "\n".join([
        *map(printable, [headline(finding), *particulars(finding), *drawing]), "",
        wrap("Likely cause: ", finding["likely_cause"]), "Check:",
        *(wrap("  - ", check) for check in finding["checks"])])


def annotate(finding: Record, source: Source) -> Record:
    finding = findings.with_evidence(finding, source)
    cause, checks = diagnose(finding)
    return dict(finding, likely_cause=cause, checks=checks)


def itemize(title: str, items: list[str]) -> list[str]:
    """One paragraph, or none if there are no items."""
    more = [f"and {len(items) - MOST_LISTED} more"] if len(items) > MOST_LISTED else []
    lines = (wrap("  - ", printable(item)) for item in items[:MOST_LISTED] + more)
    return ["\n".join([title, *lines])] if items else []


def faults_of_host(source: Source, selection: Selection) -> Iterator[str]:
    """Those that leave no record, since they strike before or after the CM."""
    for address, netdev in ports.unresolved_neighbours().items():
        if selection.admits({"remote": address}):
            yield (f"{address} does not answer ARP or neighbour discovery on {netdev}: it is off, "
                   "or in another VLAN.")
    for connection in source.records_with("connections", "mtu"):
        room = ports.interface_mtu(connection["device"], connection["port"])
        if room and room <= connection["mtu"] and selection.admits(connection):
            yield ("The connection with {remote} for {service} has a path MTU of {mtu}, which does "
                   "not fit the interface's MTU of {room}.".format(room=room, **connection))
    for port in ports.all_ports():
        place = {"device": port.device.name, "port": int(port.path.name)}
        if not port.is_active() and selection.admits(place):
            yield "{device} port {port} is not ACTIVE.".format_map(place)


def report(source: Source, selection: Selection, last: int) -> tuple[list[Record], str]:
    """A short connection may well be healthy, so it is a result only if it was asked for."""
    found = findings.gather(source, selection)
    asked_by_name = selection.uses("kind") or selection.uses("cause")
    faults = [finding for finding in found if asked_by_name or finding["kind"] != "short_lived"]
    shown = [annotate(finding, source) for finding in faults[-last:]]
    paragraphs = list(map(explain, shown)) or [
        "No recorded failure matches." if source.table("failures").records
        else "No failure is recorded."]

    recently = source.time_of("failures") - RECENT_S
    paragraphs += itemize(f"Also in the last {RECENT_S} s:", [
        f"{headline(finding)} ({age(finding)})"
        for finding in reversed(faults[:-last]) if finding["time"] > recently])
    if found and found[-1]["kind"] == "short_lived" and not asked_by_name:
        paragraphs.append(explain(annotate(found[-1], source)))
    if source.live:
        paragraphs += itemize("On this host now:",
                              list(dict.fromkeys(faults_of_host(source, selection))))
    if not shown or shown[-1]["time"] <= recently:
        paragraphs += itemize("If what you saw is not here, it failed before or after the CM:",
                              list(BEYOND_THE_CM))
    return shown, "\n\n".join(paragraphs)
