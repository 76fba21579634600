# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Whether the running kernel would load ours, found out without loading it."""
import re
from pathlib import Path
from typing import Iterator, Optional

from . import Error, boot, modules, signing
from .modules import CM, TREE, run

# What the kernel accepts for each type of parameter that ours has.
VALUES = {"bool": r"[yYnNtTfF01].*|[oO][nNfF].*", "uint": r"\+?(0[xX][0-9a-fA-F]+|[0-9]+)"}


def installed_file() -> Optional[Path]:
    """Also one that is too damaged to say what it is."""
    if modules.RELEASE in boot.releases():
        return modules.filename(CM)
    return next((file.path for file in modules.installed() if file.build.kind == "ours"), None)


def versions(table: str) -> dict[str, int]:
    rows = (line.split() for line in table.splitlines())
    return {row[1]: int(row[0], 16) for row in rows}


def imports(path: Path) -> dict[str, int]:
    try:
        return versions(run("modprobe", "--dump-modversions", str(path)))
    except Error:
        return {}  # The kernel has no symbol versions.


def version_problems(path: Path) -> Iterator[str]:
    """The kernel's own modules show its versions even where its headers are not installed."""
    kernel = versions(modules.attribute(TREE / "build/Module.symvers") or "")
    for module in (TREE / "kernel/drivers/infiniband/core").glob("*.ko*"):
        kernel.update(imports(module))
    ours = imports(path)
    if path == installed_file():
        ours.update(versions(modules.attribute(TREE / "ibcm.symvers") or ""))
    wrong = sorted(name for name, crc in ours.items() if kernel.get(name, crc) != crc)
    if wrong:
        yield (f"its symbol versions differ from this kernel's, for {wrong[0]} and "
               f"{len(wrong) - 1} more: build it again")


def option_problems(path: Path) -> Iterator[str]:
    types = dict(line.split(":") for line in run("modinfo", "-F", "parmtype", str(path)).split())
    for option in modules.configured_options():
        name, equals, value = option.partition("=")
        kind = types.get(name.replace("-", "_"), "")
        if kind in VALUES and not re.fullmatch(VALUES[kind], value.strip('"')) and (
                equals or kind != "bool"):
            yield f"modprobe's configuration gives it {option!r}, and {name} takes a {kind}"


def host_problems() -> Iterator[str]:
    core = modules.filename("ib_core")
    if not core:
        yield "this kernel has no ib_core module"
    elif run("modinfo", "-F", "intree", str(core)).strip() != "Y":
        yield f"this kernel has a vendor's RDMA stack, which ours cannot run on: {core}"
    if modules.attribute(Path("/proc/sys/kernel/modules_disabled")) == "1":
        yield "loading modules has been turned off, by kernel.modules_disabled"
    if re.search(rf"(^| )module_blacklist=(\S+,)?{CM}\b", modules.command_line()):
        yield f"the kernel's command line has {CM} in module_blacklist"


def file_problems(path: Path) -> Iterator[str]:
    try:
        file = modules.inspect(path)
    except Error as error:
        yield f"its file cannot be read as an {CM} module: {error}"
        return
    if file.build.kind != "ours":
        yield f"{path} is {file.build.kind}, not ours"
    elif file.release != modules.RELEASE:
        yield f"it is for Linux {file.release}, and this is {modules.RELEASE}"
    else:
        yield from filter(None, [signing.problem(path)])
        yield from version_problems(path)
        yield from option_problems(path)


def problems(given: Optional[Path]) -> tuple[Optional[Path], list[str]]:
    """The file that was looked at, and what stands in its way."""
    path = given or installed_file()
    found = list(host_problems())
    if not path:
        return None, [*found, f"it is not installed for Linux {modules.RELEASE}"]
    found += file_problems(path)
    # Damage inside a signed file shows only when the kernel checks the signature.
    if not found and not given and (why := boot.refusal()) and \
            boot.REFUSED.stat().st_mtime > path.stat().st_ctime:
        found.append(f"it was refused last time, and 'ibcm use ours' has not worked since: {why}")
    return path, found
