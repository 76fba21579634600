# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A failure, drawn as a ladder of messages and explained."""
import textwrap
import time

from .diagnose import diagnose
from .records import Record

TIME_WIDTH = 12
RUNG_WIDTH = 34
TEXT_WIDTH = 79

OUTCOMES = {
    "rej_sent": "refused by this host",
    "rej_received": "refused by the peer",
    "sidr_refusal_sent": "refused by this host",
    "sidr_refusal_received": "refused by the peer",
    "timeout": "timed out",
    "abandoned": "abandoned",
    "stale": "stale",
    "send_error": "not sent",
}


def date(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(seconds))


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
        between = f" failed in {failure['state']}"
    return f"{duration(note['time_us']):>{TIME_WIDTH}}  |{between:{RUNG_WIDTH}}|"


def ladder(failure: Record) -> list[str]:
    def heading(left: str, right: str) -> str:
        return f"{'':{TIME_WIDTH}}  {left:{RUNG_WIDTH}} {right}"

    return [heading("this host", "peer"), heading(failure["local"], failure["remote"]),
            *(rung(note, failure) for note in failure["history"])]


def wrap(lead: str, text: str) -> str:
    return textwrap.fill(text, TEXT_WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead),
                         break_on_hyphens=False, break_long_words=False)


def explain(failure: Record) -> str:
    ends = [failure["local"], failure["remote"]]
    client, server = ends if failure["role"] == "active" else reversed(ends)
    outcome = OUTCOMES.get(failure["kind"], failure["kind"])
    code = f" ({failure['code']})" if failure["code"] else ""
    cause, checks = diagnose(failure)
    return "\n".join([
        f"{client} to {server} {failure['service']}: {outcome}: {failure['cause']}{code}",
        f"{date(failure['time'])}, {failure['device']} port {failure['port']}, "
        f"local ID {failure['local_id']}, remote ID {failure['remote_id']}",
        "", *ladder(failure), "",
        wrap("Likely cause: ", cause), "Check:", *(wrap("  - ", check) for check in checks)])


def annotate(failure: Record) -> Record:
    cause, checks = diagnose(failure)
    return dict(failure, likely_cause=cause, checks=checks)
