# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The rule that ours must keep against stock, applied to the runs of one load."""
import math
from collections.abc import Callable
from itertools import product
from statistics import mean
from typing import NamedTuple

from loads import Gain, Load

TIME_FACTOR = 1.25
TIME_ALLOWANCE_US = 100_000
PACKET_FACTOR = 1.5
PACKETS_PER_HOST = 10
RUNS_IN_DOUBT = 15


class Run(NamedTuple):
    """What ibcm_compare.ko reports. The lists have the connects that were accepted or refused."""
    failed: int
    packets: int
    lost: int
    requests: int
    depth_needed: int
    backlog_needed: int
    hosts_of_ours: int
    both_ends_us: int
    latencies_us: list[int]
    ends_us: list[int]


class Verdict(NamedTuple):
    measure: str
    stock: float
    ours: float
    limit: float

    @property
    def holds(self) -> bool:
        return self.ours <= self.limit

    @property
    def share(self) -> float:
        """How much of the limit ours takes."""
        return self.ours / self.limit if self.limit else math.inf if self.ours else 0


def runs_of(load: Load) -> int:
    """Where loss is random, a few connects need more runs than many to show a difference.

    What a full queue or backlog drops is a matter of chance too.
    """
    if load.loss_ppm:
        return min(max(3, 600 // load.connects), 9)
    return 3 if load.depth or load.backlog else 1


def nth(values: list[int], n: int) -> float:
    """The nth smallest, counting from 1. A connect that failed never ends."""
    return 0 if not n else sorted(values)[n - 1] if n <= len(values) else math.inf


def percentile(load: Load, runs: list[Run], share: float) -> float:
    return nth([us for run in runs for us in run.latencies_us],
               math.ceil(load.connects * len(runs) * share))


def judge(load: Load, stock: list[Run], ours: list[Run]) -> list[Verdict]:
    def timely(measure: str, theirs: float, mine: float) -> Verdict:
        return Verdict(measure, theirs, mine, theirs * TIME_FACTOR + TIME_ALLOWANCE_US)

    def frugal(measure: str, count: Callable[[Run], int]) -> Verdict:
        theirs, mine = (mean(map(count, runs)) for runs in (stock, ours))
        return Verdict(measure, theirs, mine,
                       theirs * PACKET_FACTOR + PACKETS_PER_HOST * ours[0].hosts_of_ours)

    theirs, mine = (sum(run.failed for run in runs) for runs in (stock, ours))
    verdicts = [Verdict("failed", theirs, mine, theirs)]

    # To fail early is no way to finish early, so both are timed over as many connects.
    pairs = [(a.ends_us, b.ends_us, min(len(a.ends_us), len(b.ends_us)))
             for a, b in zip(stock, ours)]
    verdicts.append(timely("whole", mean(nth(a, n) for a, _, n in pairs),
                           mean(nth(b, n) for _, b, n in pairs)))
    if math.isfinite(median := percentile(load, stock, 0.5)):
        verdicts.append(timely("median", median, percentile(load, ours, 0.5)))

    if not any(run.lost for run in stock):
        verdicts.append(frugal("packets", lambda run: run.packets))
        if load.server == "stock":
            verdicts.append(frugal("requests", lambda run: run.requests))
    return verdicts


def is_in_doubt(load: Load, stock: list[Run], ours: list[Run]) -> bool:
    """Whether one run of ours breaks the rule against one of stock's, so that luck may decide.

    A slow run of stock's can hide a loss as easily as a slow one of ours can feign it. Random loss
    is the same for the same run on both modules, so there only those two are compared.
    """
    pairs = zip(stock, ours) if load.loss_ppm else product(stock, ours)
    return not all(verdict.holds for a, b in pairs for verdict in judge(load, [a], [b]))


def judge_gain(load: Load, gain: Gain, stock: list[Run], ours: list[Run]) -> Verdict:
    theirs, mine = (percentile(load, runs, 0.9) if gain.figure == "p90" else
                    mean(run.both_ends_us for run in runs) for runs in (stock, ours))
    return Verdict(gain.figure, theirs, mine, theirs / gain.times if gain.times else gain.under_us)
