# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""usage: report.py DIRECTORY 'KERNEL...' LOAD...

Print the tables for the figures in DIRECTORY/KERNEL-CM/LOAD, and draw the latency plot.
"""
import math
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

Figures = dict[str, list[int]]


class Target(NamedTuple):
    text: str
    met: Callable[[float, float], bool]  # of ours and stock's


class Row(NamedTuple):
    load: str
    title: str
    value: Callable[[Figures], float]
    show: Callable[[float], str]
    target: Target


def lower(factor: float) -> Target:
    return Target(f"{factor}x lower", lambda ours, stock: ours * factor <= stock)


def at_most(limit: float, text: str) -> Target:
    return Target(text, lambda ours, _: ours <= limit)


def under(limit: float, text: str) -> Target:
    return Target(text, lambda ours, _: ours < limit)


def duration(us: float) -> str:
    return f"{us / 1e6:.3g} s" if us >= 999500 else f"{us / 1e3:.3g} ms"


def average(name: str) -> Callable[[Figures], float]:
    return lambda figures: mean(figures[name])


def total(name: str) -> Callable[[Figures], float]:
    return lambda figures: sum(figures[name])


def quotient(above: str, below: str) -> Callable[[Figures], float]:
    return lambda figures: sum(figures[above]) / sum(figures[below])


def p99(figures: Figures) -> float:
    latencies = sorted(figures["latency_us"])
    return latencies[math.ceil(len(latencies) * 0.99) - 1]


number = "{:,.0f}".format
percent = "{:.1%}".format
ZERO = at_most(0, "0")
RULE = Target("the rule", lambda ours, stock: ours <= stock * 1.25 + 100_000)


def failures(load: str) -> Row:
    return Row(load, "- failed", total("failed"), number, ZERO)


def loss_rows(loss: int, factor: int) -> list[Row]:
    load = f"loss{loss}"
    return [
        Row(load, f"2,000 connects at {loss}% loss: p99", p99, duration, lower(factor)),
        failures(load),
        Row(load, "- destroyed, server never told", total("untold"), number, ZERO),
    ]


ROWS = [
    *loss_rows(1, 100),
    *loss_rows(5, 40),
    Row("loss30", "1,000 at once at 30% loss: all up", average("us"), duration, lower(5)),
    Row("loss30", "- the median", lambda figures: median(figures["latency_us"]), duration, RULE),
    failures("loss30"),
    Row("slow_accept", "500 accepted in parallel after 500 ms", average("us"), duration, RULE),
    failures("slow_accept"),
    Row("all_asked", "500 accepted once all have asked", average("us"), duration, RULE),
    failures("all_asked"),
    Row("rtt_jump", "500 after the round trip jumps to 300 ms", average("us"), duration, RULE),
    failures("rtt_jump"),
    Row("backlog", "2,000 at once, backlog 16: all up", average("us"), duration, lower(20)),
    failures("backlog"),
    Row("serial", "600 one at a time: each", lambda f: sum(f["us"]) / len(f["latency_us"]),
        duration, lower(1.1)),
    failures("serial"),
    Row("at_once", "5,000 at once: all up", average("us"), duration, lower(1.1)),
    failures("at_once"),
    Row("at_once", "- messages repeated", quotient("repeats", "messages"), percent,
        under(0.02, "under 2%")),
    Row("ring", "10,000 into a ring of 512: all decided", average("us"), duration,
        under(2e6, "under 2 s")),
    failures("ring"),
    Row("fan_in", "1,000 hosts to one listener: failed", total("failed"), number, ZERO),
    Row("fan_in", "- all up", average("us"), duration, at_most(math.inf, "")),
    Row("fan_out", "One host to 1,000 peers: live failed", total("failed"), number, ZERO),
    Row("fan_out", "- all live up", average("us"), duration, at_most(math.inf, "")),
    Row("fan_out", "- cost of the dead tenth", lambda f: quotient("us", "live_us")(f) - 1, percent,
        under(0.1, "under 10%")),
    Row("life", "Instructions per connection life", average("instructions"), number, lower(1.6)),
    Row("eager", "The same, answering from the handlers", average("instructions"), number,
        lower(1.6)),
    Row("held", "Bytes per established end", average("bytes"), number, at_most(768, "at most 768")),
    Row("held", "Cost with 100,000 live over 10,000", quotient("instructions", "few_instructions"),
        "{:.2f}".format, at_most(1.2, "at most 1.2")),
]

COUNTS = {
    "handles": "Address handles",
    "buffers": "Send buffers",
    "cancels": "Searches to cancel a MAD",
    "lookups": "Trips through ib_addr's queue",
    "switches": "Context switches",
}


def read(path: Path) -> Figures:
    if not path.exists():
        sys.exit(f"error: no figures in {path}")
    figures: Figures = {}
    for name, value in map(str.split, path.read_text().splitlines()):
        figures.setdefault(name, []).append(int(value))
    return figures


def print_table(lines: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines)]
    for line in lines[0], ["-" * width for width in widths], *lines[1:]:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print()


def compare(row: Row, ours: Figures, stock: Figures) -> list[str]:
    mine, theirs = row.value(ours), row.value(stock)
    ratio = f"{theirs / mine:,.2f}" if mine > 0 and theirs > 0 else ""
    verdict = "yes" if row.target.met(mine, theirs) else "NO"
    return [row.load, row.title, row.show(theirs), row.show(mine), ratio,
            row.target.text, verdict if row.target.text else ""]


def print_counts(ours: Figures, stock: Figures) -> None:
    columns = [(link, figures) for link in ("fabric", "rxe") for figures in (stock, ours)]
    print_table([["Per connection", "Fabric, stock", "Fabric, ours", "rxe, stock", "rxe, ours"]] + [
        [title] + [f"{quotient(f'{link}_{name}', f'{link}_connections')(figures):.2f}"
                   for link, figures in columns]
        for name, title in COUNTS.items()])


def plot(kernel: str, curves: list[tuple[str, str, str, list[int]]]) -> str:
    """The share of connects that take longer than a time, on logarithmic axes."""
    def x(us: float) -> float:
        return round(70 + 100 * math.log10(max(us, 100) / 100), 1)

    def y(share: float) -> float:
        return round(40 - 75 * math.log10(share), 1)

    def text(left: float, top: float, words: str, anchor: str = "middle") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}">{words}</text>'

    parts = ['<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 360" width="700" '
             'font-family="sans-serif" font-size="13">',
             '<rect width="700" height="360" fill="white"/>',
             text(370, 22, f"Share of 2,000 connects on rxe that take longer (Linux {kernel})")]
    for us in (10 ** power for power in range(2, 9)):
        parts += [f'<path d="M{x(us)} 40V300" stroke="#ddd"/>', text(x(us), 318, duration(us))]
    for share in 1, 0.1, 0.01, 0.001:
        parts += [f'<path d="M70 {y(share)}H670" stroke="#ddd"/>',
                  text(62, y(share) + 4, f"{share * 100:g}%", "end")]
    for index, (label, colour, dashes, latencies) in enumerate(curves):
        points = dict.fromkeys(f"{x(us):.0f},{y(rank / len(latencies)):.0f}"
                               for rank, us in enumerate(sorted(latencies, reverse=True), 1))
        pen = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        parts += [f'<polyline points="{" ".join(points)}" {pen}/>',
                  f'<path d="M{80 + 150 * index} 342h28" {pen}/>',
                  text(114 + 150 * index, 346, label, "start")]
    return "\n".join(parts) + "\n</svg>\n"


def report(directory: Path, kernel: str, loads: list[str]) -> int:
    """Returns how many requests a listener of ours saw twice."""
    ours, stock = ({load: read(directory / f"{kernel}-{cm}" / load) for load in loads}
                   for cm in ("ours", "stock"))
    print()
    print_table([["Load", f"Linux {kernel}", "Stock", "Ours", "Ratio", "Target", "Met"]] +
                [compare(row, ours[row.load], stock[row.load]) for row in ROWS if row.load in ours])
    if "counts" in loads:
        print_counts(ours["counts"], stock["counts"])
    if "loss1" in loads and "loss5" in loads:
        picture = directory / f"latency-{kernel}.svg"
        picture.write_text(plot(kernel, [
            (f"{cm}, {loss}% loss", colour, dashes, figures[f"loss{loss}"]["latency_us"])
            for cm, colour, figures in (("stock", "#d55e00", stock), ("ours", "#0072b2", ours))
            for loss, dashes in ((1, "none"), (5, "6 3"))]))
        print(f"The latency plot is {picture}")
    return sum(sum(values) for figures in ours.values()
               for name, values in figures.items() if name.endswith("twice"))


if __name__ == "__main__":
    twice = sum(report(Path(sys.argv[1]), kernel, sys.argv[3:]) for kernel in sys.argv[2].split())
    print(f"Requests that a listener of ours saw twice: {twice}")
    sys.exit(twice != 0)
