# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The counters, in Prometheus's text format."""
import itertools
import os
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

from . import Error
from .records import Record

HISTOGRAM = "ibcm_connect_duration_seconds"


class Metric(NamedTuple):
    name: str
    type: str
    help: str
    group: str
    row: Optional[str] = None  # the one row of the group that it shows
    label: Optional[str] = None  # or the label that tells the group's rows apart


OF_PORTS = (
    Metric("ibcm_connects_attempted_total", "counter", "Connection requests sent or received.",
           "connects", row="attempted"),
    Metric("ibcm_connects_established_total", "counter", "Attempts that became connections.",
           "connects", row="established"),
    Metric("ibcm_connects_failed_total", "counter", "Attempts that ended before they were up.",
           "failed", label="cause"),
    Metric("ibcm_disconnects_total", "counter", "Established connections that have ended.",
           "disconnected", label="cause"),
    Metric("ibcm_connections", "gauge", "Connections that are established now.",
           "live", row="established"),
    Metric("ibcm_repeats_total", "counter", "Further copies sent of a message.",
           "repeats", label="message"),
    Metric("ibcm_drops_total", "counter", "Messages dropped.", "drop", label="reason"),
)
OBJECTS = Metric("ibcm_objects", "gauge", "What the module holds now, for all devices.",
                 "live", label="kind")


def heading(name: str, kind: str, text: str) -> list[str]:
    return [f"# HELP {name} {text}", f"# TYPE {name} {kind}"]


def sample(name: str, labels: dict[str, str], value: float) -> str:
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
    inside = ",".join(f'{label}="{text.translate(escapes)}"' for label, text in labels.items())
    return f"{name}{{{inside}}} {value}" if labels else f"{name} {value}"


def place(row: Record) -> dict[str, str]:
    return {column: str(row[column]) for column in ("device", "port", "role") if row.get(column)}


def series(metric: Metric, rows: list[Record]) -> Iterator[str]:
    yield from heading(metric.name, metric.type, metric.help)
    for row in rows:
        if row["group"] == metric.group and metric.row in (None, row["name"]):
            label = {metric.label: row["name"]} if metric.label else {}
            yield sample(metric.name, {**place(row), **label}, row["count"])


def histogram(counters: list[Record]) -> Iterator[str]:
    """The count is the sum of the buckets, which were read at another moment than the total."""
    yield from heading(HISTOGRAM, "histogram", "Time from the first message to being established.")
    for labels, rows in itertools.groupby(counters, place):
        count, total_us = 0, None
        for row in rows:
            if (row["group"], row["name"]) == ("connects", "total_us"):
                total_us = row["count"]
            elif row["group"] == "connect_us":
                count += row["count"]
                limit = "+Inf" if row["name"] == "more" else f"{int(row['name'][1:]) / 1e6:.6f}"
                yield sample(f"{HISTOGRAM}_bucket", {**labels, "le": limit}, count)
        if total_us is not None:
            yield sample(f"{HISTOGRAM}_sum", labels, total_us / 1e6)
            yield sample(f"{HISTOGRAM}_count", labels, count)


def up(value: bool) -> list[str]:
    return [*heading("ibcm_up", "gauge", "Whether an ib_cm that has these counters is loaded."),
            sample("ibcm_up", {}, int(value))]


def render(counters: list[Record], stats: list[Record]) -> str:
    of_ports = (line for metric in OF_PORTS for line in series(metric, counters))
    return "\n".join([*up(True), *of_ports, *histogram(counters), *series(OBJECTS, stats)])


def render_absence(reason: str) -> str:
    return "\n".join([f"# No counters: {reason}.", *up(False)])


def write_atomically(path: Path, text: str) -> None:
    """node_exporter reads only names that end in .prom, so it never sees the temporary file."""
    try:
        with tempfile.TemporaryDirectory(prefix=".ibcm", dir=path.parent) as directory:
            draft = Path(directory, "metrics")
            draft.write_text(text + "\n", encoding="utf-8")
            draft.chmod(0o644)
            os.replace(draft, path)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None
