# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The command line. Each command returns its result twice: as data and as text."""
import argparse
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any, Callable, Optional

from . import Error, boot, check, modules, records, selftest, swap, why
from .modules import CM, Build

Result = tuple[Any, str]


def describe(build: Optional[Build]) -> str:
    if not build:
        return "none"
    name = "other (neither ours nor the kernel's)" if build.kind == "other" else build.kind
    return f"{name} {build.version}" if build.version else name


def read_table(directory: Optional[Path], name: str) -> records.Table:
    if directory:
        return records.read(directory, name)
    build = modules.loaded_build()
    if not build or build.kind != "ours":
        raise Error(f"only our {CM} keeps these records, and the one loaded is {describe(build)}")
    try:
        return records.read(records.DEBUGFS, name)
    except PermissionError:
        raise Error(f"only root can read {records.DEBUGFS}") from None
    except FileNotFoundError:
        raise Error("debugfs is not mounted: mount -t debugfs none /sys/kernel/debug") from None


def status(_: argparse.Namespace) -> Result:
    loaded = modules.loaded_build()
    files = modules.installed()
    next_boot, override, refusal = boot.next_boot(files), boot.override(), boot.refusal()
    default = next((file.path for file in files if file.build.kind == next_boot), None)
    users = {module: modules.pinned_by(module) or modules.devices_of(module)
             for module in [CM, *reversed(modules.dependants(CM))]}
    data = {
        "kernel": modules.RELEASE,
        "loaded": loaded.kind if loaded else None,
        "version": loaded.version if loaded else None,
        "holders": modules.holders(CM),
        "dependants": list(users)[1:],
        "busy": {module: names for module, names in users.items() if names},
        "installed": [{"kind": file.build.kind, "version": file.build.version,
                       "path": str(file.path), "default": file.path == default}
                      for file in files],
        "next_boot": next_boot,
        "override": override,
        "refused": refusal,
    }
    held = [module + (f" ({', '.join(above)})" if (above := modules.dependants(module)) else "")
            for module in modules.holders(CM)]
    lines = [("Loaded", describe(loaded)), ("Kernel", modules.RELEASE),
             ("Held by", ", ".join(held) or "nothing")]
    if refusal:
        lines.insert(1, ("Refused", f"ours: {refusal}"))
    lines += [("Busy", f"{module}: {', '.join(names)}") for module, names in users.items() if names]
    lines += [("Default" if file.path == default else "Installed",
               f"{describe(file.build)}, {file.path}") for file in files]
    if override:
        lines.append(("Override", f"this boot has ibcm.default={override}"))
    return data, "\n".join(f"{label + ':':11}{text}" for label, text in lines)


def list_records(args: argparse.Namespace) -> Result:
    table = read_table(args.directory, args.file)
    selected = records.select(table, vars(args))
    if args.file == "stats" and not args.all:
        selected = [record for record in selected if record["count"]]
    # A history is too long for a table: it is what why draws.
    columns = [column for column in table.columns if column != "history"]
    rows = [[why.date(record[c]) if c == "time" else str(record[c]) for c in columns]
            for record in selected]
    return selected, records.tabulate(columns, rows)


def explain(args: argparse.Namespace) -> Result:
    table = read_table(args.directory, "failures")
    failures = records.select(table, vars(args))[-args.last:]
    nothing = "No recorded failure matches." if table.records else "No failure is recorded."
    return ([why.annotate(failure) for failure in failures],
            "\n\n".join(map(why.explain, failures)) or nothing)


def use(args: argparse.Namespace) -> Result:
    build, path, reloaded = swap.use(args.kind, args.module, args.force)
    data = {"loaded": build.kind, "version": build.version, "changed": bool(path),
            "path": path and str(path), "reloaded": reloaded}
    if not path:
        return data, f"Already using {describe(build)}."
    return data, f"Now using {describe(build)}, from {path}." + (
        f"\nReloaded {', '.join(reloaded)}." if reloaded else "")


def set_default(args: argparse.Namespace) -> Result:
    kernels = boot.choose(args.kind) if args.kind else boot.releases()
    lines = [f"The default is {boot.chosen()}."]
    if boot.override() not in (None, boot.chosen()):
        lines.append(f"ibcm.default={boot.override()} overrides that, for as long as it is on "
                     "the kernel's command line.")
    elif modules.RELEASE not in kernels:
        lines.append(f"Ours is not installed for Linux {modules.RELEASE}; "
                     "the choice will hold once it is.")
    elif args.kind:
        lines.append(f"It is loaded at the next boot, or now by 'ibcm use {args.kind}'.")
    return {"default": boot.chosen(), "kernels": kernels}, "\n".join(lines)


def would_load(args: argparse.Namespace) -> Result:
    path, problems = check.problems(args.module)
    data = {"ok": not problems, "path": path and str(path), "problems": problems}
    if problems:
        return data, "\n  ".join(["Ours would not load:", *problems])
    return data, f"Ours would load, from {path}."


def self_test(args: argparse.Namespace) -> Result:
    reports = selftest.test(args.peer, args.service, args.device, args.port)
    results = [report["result"] for report in reports]
    build = modules.loaded_build()
    data = {"ok": "pass" in results and "FAIL" not in results, "kernel": modules.RELEASE,
            "loaded": build and build.kind, "version": build and build.version, "ports": reports}
    return data, "\n".join([
        f"Linux {modules.RELEASE} on {os.uname().machine}, {CM} {describe(build)}",
        *map(selftest.describe, reports),
        f"{results.count('pass')} passed, {results.count('FAIL')} failed, "
        f"{results.count('skipped')} skipped"])


def service_port(text: str) -> int:
    if not 0 < int(text) < 65536 or int(text) == selftest.UNUSED_SERVICE:
        raise ValueError(text)
    return int(text)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_record_options(parser: argparse.ArgumentParser, without: tuple[str, ...] = ()) -> None:
    parser.add_argument("--from", dest="directory", type=Path, metavar="DIRECTORY",
                        help=f"read a copy of {records.DEBUGFS}")
    group = parser.add_argument_group("filters", "Only records that pass all of them.")
    for rule in records.FILTERS:
        if rule.option not in without:
            group.add_argument(f"--{rule.option}", type=rule.parse, metavar=rule.metavar,
                               help=rule.help)


def make_parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="ibcm", description="See what the InfiniBand CM is doing, and swap it.",
        epilog="'ibcm COMMAND --help' and ibcm(8) have more.")
    top.add_argument("--json", action="store_true", help="print JSON")
    commands = top.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, run: Callable[[argparse.Namespace], Result],
                text: str) -> argparse.ArgumentParser:
        parser = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS,
                            help="print JSON")
        parser.set_defaults(run=run)
        return parser

    command("status", status, "say which ib_cm is loaded, and who holds it")

    parser = command("list", list_records, "list connections, or other records")
    parser.add_argument("file", nargs="?", choices=records.FILES, default="connections")
    parser.add_argument("--all", action="store_true", help="include counters that are zero")
    add_record_options(parser)

    parser = command("why", explain, "explain the latest failure")
    parser.add_argument("-n", "--last", type=positive, default=1, metavar="N",
                        help="explain the latest N")
    add_record_options(parser, without=("handler", "older", "group"))

    parser = command("use", use, "swap the loaded ib_cm, until the next boot")
    parser.add_argument("kind", choices=("ours", "stock"))
    parser.add_argument("--module", type=Path, metavar="FILE",
                        help="load this file, not the installed one")
    parser.add_argument("--force", action="store_true",
                        help="even if that removes NVMe, SRP or IPoIB devices, or if the loaded "
                        "module could not be put back")

    parser = command("default", set_default, "show or set the ib_cm that the next boot loads")
    parser.add_argument("kind", nargs="?", choices=("ours", "stock"))

    parser = command("check", would_load, "say whether ours would load on this host")
    parser.add_argument("--module", type=Path, metavar="FILE",
                        help="look at this file, not the installed one")

    parser = command("selftest", self_test, "connect, disconnect and be refused on each port")
    parser.add_argument("--peer", metavar="HOST",
                        help="test against this host, which runs 'rping -s -P -a ADDRESS'")
    parser.add_argument("--device", metavar="NAME", help="only this RDMA device")
    parser.add_argument("--port", type=positive, metavar="N", help="only this port")
    parser.add_argument("--service", type=service_port, default=selftest.DEFAULT_SERVICE,
                        metavar="N", help="the port number that rping listens on (%(default)s)")
    return top


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    args = make_parser().parse_args()
    try:
        data, text = args.run(args)
    except (Error, OSError, UnicodeError) as error:
        print(f"ibcm: {error}", file=sys.stderr)
        if args.json:
            print(json.dumps({"error": str(error)}))
        return 1
    print(json.dumps(data) if args.json else text)
    return int(isinstance(data, dict) and data.get("ok") is False)
