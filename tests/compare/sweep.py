# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""usage: sweep.py plan-trials|plan|plan-more|report DIRECTORY LOAD...

plan-trials  Write to DIRECTORY/plan the runs that show how much room stock needs.
plan         Write the runs of the loads themselves.
plan-more    Write further ones, for the loads that those runs have left in doubt.
report       Judge all the runs, which are in DIRECTORY/figures.

With ALL_IN_DOUBT=yes in the environment, every load has the further runs.
"""
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from judge import RUNS_IN_DOUBT, Run, Verdict, is_in_doubt, judge, judge_gain, runs_of
from loads import BY_NAME, DRAWS, GAINS, JUST_ENOUGH, LARGE, NAMED, SEPARATE, Load, find

STAGES = ("plan-trials", "plan", "plan-more")
WORST_SHOWN = 3
COUNTS = ("failed", "packets", "requests")


def expand(words: list[str]) -> Iterator[str]:
    for word in words:
        seeds = re.fullmatch(rf"({'|'.join(DRAWS)})(\d+)(?:-(\d+))?", word)
        if word.startswith(SEPARATE):
            names = expand([word.removeprefix(SEPARATE)])
            yield from (SEPARATE + name for name in names
                        if find(name).clients > 1 and not find(name).separate)
        elif word == "named":
            yield from NAMED
        elif word == "large":
            yield from LARGE
        elif seeds:
            kind, first, last = seeds.groups()
            yield from (f"{kind}{seed}" for seed in range(int(first), int(last or first) + 1))
        elif word in BY_NAME:
            yield word
        else:
            sys.exit(f"error: {word} is no seed, range of seeds, or one of: {' '.join(BY_NAME)}")


def on_stock(load: Load) -> Load:
    return load._replace(client="stock", server="stock")


def parameters(load: Load, runs: range) -> list[str]:
    """Those of the module, for each run."""
    words = " ".join(f"{name}={value}" for name, value in load._asdict().items())
    return [f"{words} seed={run + 1}" for run in runs]


def read_figures(directory: Path) -> dict[str, Run]:
    path = directory / "figures"
    runs = {}
    for line in path.read_text().splitlines() if path.exists() else []:
        words, numbers = line.split(":")
        (failed, packets, lost, requests, depth, backlog, hosts, both_ends,
         *times) = map(int, numbers.split())
        runs[words] = Run(failed, packets, lost, requests, depth, backlog, hosts, both_ends,
                          times[::2], times[1::2])
    return runs


def trials(load: Load) -> list[str]:
    """The runs of stock with room to spare, which show how much it needs."""
    if JUST_ENOUGH not in (load.depth, load.backlog):
        return []
    return parameters(on_stock(load)._replace(depth=0, backlog=0), range(runs_of(load)))


def fitted(figures: dict[str, Run], name: str) -> Load:
    load = find(name)
    runs = [figures[words] for words in trials(load)]
    if load.depth == JUST_ENOUGH:
        return load._replace(depth=max(run.depth_needed for run in runs))
    if load.backlog == JUST_ENOUGH:
        return load._replace(backlog=max(run.backlog_needed for run in runs))
    return load


def outcomes(figures: dict[str, Run], load: Load, count: int) -> tuple[list[Run], list[Run]]:
    """Stock's first so many runs, and ours."""
    stock, ours = ([figures[words] for words in parameters(each, range(count))]
                   for each in (on_stock(load), load))
    return stock, ours


def runs_needed(figures: dict[str, Run], load: Load) -> int:
    count = runs_of(load)
    if os.getenv("ALL_IN_DOUBT") == "yes" or is_in_doubt(load, *outcomes(figures, load, count)):
        return RUNS_IN_DOUBT
    return count


def plan(directory: Path, names: list[str], stage: str) -> None:
    known = read_figures(directory)
    lines: list[str] = []
    for name in names:
        if stage == "plan-trials":
            lines += [words for words in trials(find(name)) if words not in known]
            continue
        load = fitted(known, name)
        runs = (range(runs_of(load)) if stage == "plan" else
                range(runs_of(load), runs_needed(known, load)))
        lines += [words for words in parameters(on_stock(load), runs) if words not in known]
        lines += parameters(load, runs)
    (directory / "plan").write_text("".join(f"{line}\n" for line in lines))


def show(measure: str, value: float) -> str:
    return f"{value:,.0f}" if measure in COUNTS else f"{value / 1000:,.1f} ms"


def describe(verdict: Verdict) -> str:
    stock, ours, limit = (show(verdict.measure, value) for value in verdict[1:])
    ratio = f" ({verdict.ours / verdict.stock:.2f}x)" if verdict.stock else ""
    return f"{verdict.measure}: stock {stock}, ours {ours}{ratio}, limit {limit}"


def report(directory: Path, names: list[str]) -> bool:
    figures, kernel = read_figures(directory), directory.name
    verdicts: list[tuple[Verdict, str]] = []
    print(f"\nLinux {kernel}")
    for name in names:
        load = fitted(figures, name)
        stock, ours = outcomes(figures, load, runs_needed(figures, load))
        own = judge(load, stock, ours)
        if name in GAINS:
            own.append(judge_gain(load, GAINS[name], stock, ours))
        if name in NAMED or len(names) == 1:
            print(f"  {name}", *map(describe, own), sep="\n    ")
        if is_in_doubt(load, stock[:runs_of(load)], ours[:runs_of(load)]):
            print(f"  {name} was in doubt, and is judged by {len(ours)} runs")
        verdicts += [(verdict, name) for verdict in own]
    if len(names) == 1:
        print(" ", fitted(figures, names[0]))

    print("Nearest to each limit, and all that are past it")
    verdicts.sort(key=lambda pair: (pair[0].measure, -pair[0].share))
    for index, (verdict, name) in enumerate(verdicts):
        rank = sum(other.measure == verdict.measure for other, _ in verdicts[:index])
        if rank < WORST_SHOWN or not verdict.holds:
            print(f"  {'' if verdict.holds else 'BROKEN '}{describe(verdict)}:",
                  f"make compare T='--kernel {kernel} {name}'")
    broken = {name for verdict, name in verdicts if not verdict.holds}
    print(f"{len(names) - len(broken)} of {len(names)} loads hold on {kernel}")
    return not broken


if __name__ == "__main__":
    command, folder, *arguments = sys.argv[1:]
    if command in STAGES:
        plan(Path(folder), list(expand(arguments)), command)
    else:
        sys.exit(not report(Path(folder), list(expand(arguments))))
