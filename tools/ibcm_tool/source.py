# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Where the tables come from: netlink, debugfs if that cannot be had, or a saved copy."""
import functools
import time
from pathlib import Path
from typing import Optional

from . import Error, debugfs, modules, netlink, owners, ports
from .family import Family
from .modules import CM
from .records import TABLES, Record, Table

TOO_OLD = f"the {CM} that is loaded is from before netlink and the ports' counters"
NO_LIBRARY = f"{netlink.LIBRARY} is not installed (it is in libnl-genl-3-200, or libnl3)"


class NotKept(Error):
    """The module that is loaded, if one is, does not keep what was asked for."""


class Source:
    """One look at the tables: each is read once."""

    live = True

    def __init__(self) -> None:
        self.tables: dict[str, Table] = {}

    def read(self, name: str) -> Table:
        raise NotImplementedError

    def has(self, name: str) -> bool:
        return True

    def table(self, name: str) -> Table:
        if name not in self.tables:
            self.tables[name] = self.read(name)
        return self.tables[name]

    def records_with(self, name: str, column: str) -> list[Record]:
        """Empty if the table is missing, or is from before it had that column."""
        if self.has(name) and column in self.table(name).columns:
            return self.table(name).records
        return []

    def time_of(self, name: str) -> float:
        """The moment from which that table's ages count."""
        return time.time()

    def devices(self) -> set[str]:
        return {port.device.name for port in ports.all_ports()}

    @functools.cached_property
    def listeners(self) -> dict[tuple[str, str], Record]:
        return {(listener["device"], listener["service"]): listener
                for listener in self.records_with("listeners", "dropped_ms")}

    def listener_of(self, record: Record) -> Optional[Record]:
        return self.listeners.get((record["device"], record["service"]))


class Netlink(Source):
    def __init__(self, family: Family) -> None:
        super().__init__()
        self.family = family
        self.times: dict[str, float] = {}

    def read(self, name: str) -> Table:
        table = self.family.read(name)
        self.times[name] = time.time()
        if name == "listeners":
            owners.name_listeners(table.records)
            table.columns.append("addresses")
        elif name in ("connections", "failures"):
            for record in table.records:
                self.name_owner(record)
        return table

    def time_of(self, name: str) -> float:
        self.table(name)
        return self.times[name]

    def name_owner(self, record: Record) -> None:
        if owners.lacks_owner(record) and (listener := self.listener_of(record)):
            age_s = (self.time_of("listeners") - record["time"] if "time" in record
                     else record["age_ms"] / 1000)
            owners.name_request(record, age_s, listener)


class Debugfs(Source):
    def __init__(self, obstacle: str) -> None:
        super().__init__()
        self.obstacle = obstacle  # to using netlink

    def has(self, name: str) -> bool:
        return name != "counters" or self.obstacle != TOO_OLD

    def read(self, name: str) -> Table:
        if not self.has(name):
            raise NotKept(self.obstacle)
        try:
            return debugfs.read(debugfs.DIRECTORY, name)
        except PermissionError:
            problem = f"only root can read {debugfs.DIRECTORY}, and not under lockdown"
        except FileNotFoundError:
            problem = "debugfs is not mounted: mount -t debugfs none /sys/kernel/debug"
        raise Error(f"{self.obstacle}, and {problem}")


class Saved(Source):
    live = False

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.directory = directory

    def has(self, name: str) -> bool:
        return debugfs.path_of(self.directory, name).exists()

    def read(self, name: str) -> Table:
        return debugfs.read(self.directory, name)

    def time_of(self, name: str) -> float:
        """A copy may have kept the file's own time, which is when the module was loaded."""
        failures = self.records_with("failures", "time")
        return max([debugfs.path_of(self.directory, name).stat().st_mtime,
                    *(float(failure["time"]) for failure in failures[-1:])])

    def devices(self) -> set[str]:
        return {record["device"] for name in TABLES for record in self.records_with(name, "device")}


def open_source(directory: Optional[Path] = None) -> Source:
    if directory:
        return Saved(directory)
    try:
        netlink.libnl()
    except OSError:
        obstacle = NO_LIBRARY
    else:
        try:
            return Netlink(Family())
        except FileNotFoundError:
            obstacle = TOO_OLD
    build = modules.loaded_build()
    if not build or build.kind != "ours":
        raise NotKept(f"only our {CM} keeps these records, and the one loaded is "
                      f"{modules.describe(build)}")
    return Debugfs(obstacle)
