# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Kernel modules: those that are loaded, their files, and who uses them."""
import os
import subprocess
from pathlib import Path
from typing import NamedTuple, Optional

from . import Error
from .records import printable

CM = "ib_cm"
SYS = Path("/sys")
RELEASE = os.uname().release
TREE = Path("/lib/modules", RELEASE)
# Only ours has this parameter. A vendor's module may have a version too.
OUR_PARAMETER = "fast_retry"


class Build(NamedTuple):
    """One build of ib_cm."""

    kind: str  # ours, stock or other
    version: Optional[str]
    srcversion: Optional[str]


class File(NamedTuple):
    path: Path
    build: Build
    release: str


def run(*command: str) -> str:
    path = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    # In a session of its own, so that an interrupt at the terminal cannot end half a swap.
    done = subprocess.run(command, capture_output=True, text=True, errors="replace",
                          env=dict(os.environ, PATH=path, LC_ALL="C"), start_new_session=True)
    if done.returncode:
        raise Error(" ".join(done.stderr.split()) or f"{' '.join(command)} failed")
    return done.stdout


def attribute(path: Path) -> Optional[str]:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return None


def sysfs(module: str) -> Path:
    return SYS / "module" / module


def is_loaded(module: str) -> bool:
    return sysfs(module).is_dir()


def kind_of(ours: bool, in_tree: bool) -> str:
    return "ours" if ours else "stock" if in_tree else "other"


def loaded_build() -> Optional[Build]:
    if not is_loaded(CM):
        return None
    kind = kind_of((sysfs(CM) / "parameters" / OUR_PARAMETER).exists(),
                   "O" not in (attribute(sysfs(CM) / "taint") or ""))
    return Build(kind, attribute(sysfs(CM) / "version"), attribute(sysfs(CM) / "srcversion"))


def describe(build: Optional[Build]) -> str:
    if not build:
        return "none"
    name = "other (neither ours nor the kernel's)" if build.kind == "other" else build.kind
    return f"{name} {build.version}" if build.version else name


def inspect(path: Path) -> File:
    path = path.resolve()
    fields: dict[str, str] = {}
    ours = False
    for entry in run("modinfo", "--null", str(path)).split("\0"):
        key, _, value = entry.replace("=", ":", 1).partition(":")
        fields[key] = value.strip()
        ours |= key == "parm" and fields[key].startswith(OUR_PARAMETER + ":")
    if fields.get("name") != CM:
        raise Error(f"{path} is not an {CM} module")
    build = Build(kind_of(ours, fields.get("intree") == "Y"), fields.get("version"),
                  fields.get("srcversion"))
    return File(path, build, fields.get("vermagic", "").partition(" ")[0])


def filename(module: str) -> Optional[Path]:
    """The file that modprobe would load."""
    try:
        path = Path(run("modinfo", "--filename", module).strip())
    except Error:
        return None
    return path if path.is_file() else None


def installed() -> list[File]:
    """Every ib_cm that there is for this kernel, modprobe's choice first."""
    # Some versions of DKMS move the module that they replace.
    set_aside = Path("/var/lib/dkms/ibcm/original_module", RELEASE)
    paths = [filename(CM)]
    for directory in (TREE / "updates", TREE / "extra", TREE / "kernel/drivers/infiniband/core",
                      set_aside):
        paths += sorted(directory.rglob(CM + ".ko*"))
    files = []
    for path in dict.fromkeys(path.resolve() for path in paths if path):
        try:
            files.append(inspect(path))
        except Error:
            continue  # A damaged file must not stand in the way of a good one.
    return files


def holders(module: str) -> list[str]:
    return sorted(path.name for path in (sysfs(module) / "holders").glob("*"))


def dependants(module: str) -> list[str]:
    """All that depend on it, directly or not, in an order in which they can be unloaded."""
    order = [name for holder in holders(module) for name in (*dependants(holder), holder)]
    return list(dict.fromkeys(order))


def parameters(module: str) -> dict[str, str]:
    values = {path.name: attribute(path) for path in (sysfs(module) / "parameters").glob("*")}
    return {name: value for name, value in values.items() if value is not None}


def configured_options() -> list[str]:
    """From modprobe.d and the kernel's command line, which insmod does not read."""
    lines = (line.split() for line in run("modprobe", "--showconfig").splitlines()
             if line.startswith(f"options {CM} "))
    return [option for line in lines for option in line[2:]]


def command_line() -> str:
    return attribute(Path("/proc/cmdline")) or ""


def processes_with(prefix: str) -> list[str]:
    """Those that have a file open whose path starts so."""
    found = set()
    for descriptors in Path("/proc").glob("[0-9]*/fd"):
        try:
            if any(os.readlink(link).startswith(prefix) for link in descriptors.iterdir()):
                process = descriptors.parent
                found.add(f"{printable(attribute(process / 'comm') or '')} (pid {process.name})")
        except OSError:
            continue  # It has ended, or is somebody else's.
    return sorted(found)


def pinned_by(module: str) -> list[str]:
    """What, besides other modules, makes the kernel refuse to unload it."""
    references = int(attribute(sysfs(module) / "refcnt") or 0) - len(holders(module))
    if references <= 0:
        return []
    files = {"rdma_ucm": "/dev/infiniband/rdma_cm", CM: "/sys/kernel/debug/ib_cm/"}
    return (module in files and processes_with(files[module])) or [
        f"{references} reference{'s' * (references > 1)}, such as a mount or a configured target"]


def devices_of(module: str) -> list[str]:
    """What unloading it would remove without a word: these hold no reference."""
    def having(pattern: str, value: str) -> list[Path]:
        return sorted(path.parent for path in SYS.glob(pattern) if attribute(path) == value)

    if module == "nvme_rdma":
        return [f"controller {d.name}" for d in having("class/nvme/*/transport", "rdma")]
    if module == "ib_srp":
        return [f"SCSI {d.name}" for d in having("class/scsi_host/*/proc_name", "ib_srp")]
    if module == "ib_ipoib":
        arphrd_infiniband, iff_up = "32", 1
        return [f"interface {d.name}" for d in having("class/net/*/type", arphrd_infiniband)
                if int(attribute(d / "flags") or "0", 0) & iff_up]
    return []
