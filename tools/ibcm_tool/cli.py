# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The command line. Each command returns its result twice: as data and as text."""
import argparse
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any, Callable

from . import (Error, UsageError, boot, check, completion, debugfs, filters, metrics, modules,
               monitor, records, selftest, swap, why)
from .filters import Selection
from .modules import CM, describe
from .source import Debugfs, Netlink, NotKept, Source, open_source

Result = tuple[Any, str]

EXIT_FAILURE, EXIT_USAGE, EXIT_NO_MATCH = 1, 2, 3
# These would make a table too wide, and are what why draws and explains. --json has them.
UNLISTED = ("history", "link", "answered_ms", "first_time", "protocol", "status")


def version() -> str:
    """The file is beside the command once installed, and above it in a checkout."""
    files = (folder / "VERSION" for folder in Path(__file__).resolve().parents)
    return next((file.read_text().strip() for file in files if file.exists()), "unknown")


def source_of(args: argparse.Namespace) -> Source:
    # Python would act on an interrupt only after libnl has stopped waiting.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return open_source(vars(args).get("directory"))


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


def listed_columns(table: records.Table) -> list[str]:
    """In the failures, the cause keeps the place that it had when it was the last column."""
    columns = [column for column in table.columns if column not in UNLISTED]
    if "cause" in columns:
        columns.remove("cause")
        columns.insert(columns.index("code") + 1, "cause")
    return columns


def list_records(args: argparse.Namespace) -> Result:
    source, selection = source_of(args), Selection(vars(args))
    table = source.table(args.file)
    selection.check(table.columns, table.records, source.devices)
    selected = list(filter(selection.passes, table.records))
    if args.file in ("stats", "counters") and not args.all:
        selected = [record for record in selected if record["count"]]
    return selected, "" if args.json else records.tabulate(listed_columns(table), selected)


def explain(args: argparse.Namespace) -> Result:
    if args.address and args.peer:
        raise UsageError("give the peer once: as an argument, or with --peer")
    selection = Selection(dict(vars(args), peer=args.peer or args.address))
    return why.report(source_of(args), selection, args.last)


def watch(args: argparse.Namespace) -> Result:
    source = source_of(args)
    if isinstance(source, Debugfs):
        raise Error(f"there are no events: {source.obstacle}")
    assert isinstance(source, Netlink)
    monitor.watch(source, Selection(vars(args)), args.json)
    raise Error(f"{CM} has been unloaded")


def export(args: argparse.Namespace) -> Result:
    """A host that has gone back to stock says so, and does not leave its last figures standing."""
    try:
        source = source_of(args)
        counters = source.table("counters").records
        text = metrics.render(counters, source.table("stats").records)
    except NotKept as absence:
        counters, text = [], metrics.render_absence(str(absence))
    if args.textfile:
        metrics.write_atomically(args.textfile, text)
    return counters, "" if args.textfile else text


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


def add_saved_copy(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from", dest="directory", type=Path, metavar="DIRECTORY",
                        help=f"read a copy of {debugfs.DIRECTORY}")


def add_filters(parser: argparse.ArgumentParser, without: tuple[str, ...]) -> None:
    group = parser.add_argument_group("filters", "Only records that pass all of them.")
    for rule in filters.FILTERS:
        if rule.option not in without:
            group.add_argument(f"--{rule.option}", type=rule.parse, metavar=rule.metavar,
                               help=rule.help)


def add_record_options(parser: argparse.ArgumentParser, without: tuple[str, ...]) -> None:
    add_saved_copy(parser)
    parser.add_argument("--exit-code", action="store_true",
                        help=f"exit with {EXIT_NO_MATCH} if nothing matches")
    add_filters(parser, without)


def make_parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="ibcm", description="See what the InfiniBand CM is doing, and swap it.",
        epilog="'ibcm COMMAND --help' and ibcm(8) have more.")
    top.add_argument("--json", action="store_true", help="print JSON")
    top.add_argument("--version", action="version", version=f"%(prog)s {version()}")
    top.set_defaults(exit_code=False)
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
    parser.add_argument("file", nargs="?", choices=records.TABLES, default="connections")
    parser.add_argument("--all", action="store_true", help="include counters that are zero")
    add_record_options(parser, without=("event",))

    parser = command("why", explain, "explain the latest failure, or a connect that hangs")
    parser.add_argument("address", nargs="?", type=filters.address, metavar="PEER",
                        help="short for --peer")
    parser.add_argument("-n", "--last", type=positive, default=1, metavar="N",
                        help="explain the latest N")
    add_record_options(parser, without=("event", "older", "group"))

    parser = command("monitor", watch, "print each connect, failure and disconnect as it happens")
    add_filters(parser, without=("since", "older", "group"))

    parser = command("metrics", export, "print the counters for Prometheus")
    parser.add_argument("--textfile", type=Path, metavar="FILE",
                        help="replace this file atomically, for node_exporter, and print nothing")
    add_saved_copy(parser)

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


def exit_status(args: argparse.Namespace, data: Any) -> int:
    if isinstance(data, dict) and data.get("ok") is False:
        return EXIT_FAILURE
    return EXIT_NO_MATCH if args.exit_code and not data else 0


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if sys.argv[1:2] == [completion.REQUEST]:
        print(*completion.candidates(make_parser(), sys.argv[2:]), sep="\n")
        return 0
    args = make_parser().parse_args()
    try:
        data, text = args.run(args)
    except (Error, OSError, UnicodeError) as error:
        print(f"ibcm: {error}", file=sys.stderr)
        if args.json:
            print(json.dumps({"error": str(error)}))
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILURE
    if args.json or text:
        print(json.dumps(data) if args.json else text)
    return exit_status(args, data)
