# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Replace the loaded ib_cm, or leave things as they were."""
import fcntl
import os
import signal
from pathlib import Path
from typing import NamedTuple, Optional

from . import Error, boot, modules, signing
from .modules import CM, Build, File, run

STATE = Path("/run/ibcm")
# A link to the file last loaded: the kernel does not say where a module came from.
LAST_LOADED = STATE / "ib_cm.ko"

Settings = dict[str, dict[str, str]]  # the parameters of each module


class Outcome(NamedTuple):
    build: Build
    loaded_from: Optional[Path]  # None if it was in use already
    reloaded: list[str]


def choose(kind: str, path: Optional[Path], installed: list[File]) -> File:
    files = [modules.inspect(path)] if path else [f for f in installed if f.build.kind == kind]
    if not files:
        raise Error(f"{kind} is not installed for Linux {modules.RELEASE}; "
                    "install it, or name its file with --module")
    file = files[0]
    if file.build.kind != kind:
        raise Error(f"{file.path} is {file.build.kind}, not {kind}")
    if path and file.release != modules.RELEASE:
        raise Error(f"{file.path} is for Linux {file.release}, and this is {modules.RELEASE}")
    return file


def way_back(old: Build, new: File, installed: list[File]) -> Optional[File]:
    """The loaded module's file. After an upgrade that is gone, and another must do."""
    files = list(installed)
    try:
        files.insert(0, modules.inspect(LAST_LOADED))
    except Error:
        pass
    return next((file for file in files if file.build == old), None) or next(
        (file for file in installed if file.build != new.build), None)


def obstacles(order: list[str], force: bool) -> list[str]:
    found = []
    for module in order:
        users = modules.pinned_by(module) or ([] if force else modules.devices_of(module))
        if users:
            found.append(f"{module} is in use by {', '.join(users)}")
        elif module != CM and not modules.filename(module):
            found.append(f"{module} is not installed, so it could not be reloaded: unload it first")
    return found


def load(module: str, command: list[str], before: dict[str, str]) -> None:
    """And once more, if it then lacks parameters that had been set by hand."""
    run(*command)
    if not modules.is_loaded(module):
        raise Error(f"{' '.join(command)} did not load it")
    now = modules.parameters(module)
    lost = [f'{name}="{value}"' for name, value in before.items() if now.get(name, value) != value]
    if lost:
        run("rmmod", module)
        run(*command, *lost)


def load_cm(file: File, before: dict[str, str]) -> None:
    # Stock has no parameters, and would log each of ours as unknown.
    options = modules.configured_options() if file.build.kind != "stock" else []
    run("modprobe", "ib_core")
    try:
        load(CM, ["insmod", str(file.path), *options], before)
    except Error as error:
        if signing.required() and any(words in str(error) for words in signing.REFUSALS):
            raise Error("this host loads only signed modules, and that one is not signed with "
                        f"an enrolled key ({error})") from None
        raise
    if file.build.kind == "ours":
        boot.REFUSED.unlink(missing_ok=True)
    LAST_LOADED.unlink(missing_ok=True)
    LAST_LOADED.symlink_to(file.path)


def load_dependant(module: str, settings: Settings) -> None:
    if not modules.is_loaded(module):
        load(module, ["modprobe", module], settings[module])


def unload_all() -> None:
    if modules.is_loaded(CM):
        for module in (*modules.dependants(CM), CM):
            run("rmmod", module)


def restore(old: Optional[File], settings: Settings, new_is_in: bool) -> str:
    """Put back as much as can be, and say how that went."""
    try:
        if new_is_in:
            unload_all()
        if old and not modules.is_loaded(CM):
            load_cm(old, settings[CM])
    except Error as error:
        return f"Going back failed too: {error}"
    build = modules.loaded_build()
    if not build:
        return f"No {CM} is loaded."
    problems = []
    for module in reversed([module for module in settings if module != CM]):
        try:
            load_dependant(module, settings)
        except Error as error:
            problems.append(f" {module} is not: {error}")
    return f"{build.kind.capitalize()} is back." + "".join(problems)


def replace(new: File, old: Optional[File], order: list[str]) -> None:
    settings = {module: modules.parameters(module) for module in order}
    new_is_in = False
    try:
        for module in order:
            doing = f"unload {module}"
            run("rmmod", module)
        new_is_in = True
        doing = f"load {new.path}"
        load_cm(new, settings.get(CM, {}))
        for module in reversed(order[:-1]):
            doing = f"reload {module}"
            load_dependant(module, settings)
            # The script that modprobe runs goes over to stock for a module that refuses ours.
            if modules.loaded_build() != new.build:
                raise Error(f"it does not load on that {CM}")
    except (Error, OSError) as error:
        raise Error(f"could not {doing}: {error}\n{restore(old, settings, new_is_in)}") from None


def use(kind: str, path: Optional[Path], force: bool) -> Outcome:
    if os.geteuid():
        raise Error("only root can swap modules")
    STATE.mkdir(exist_ok=True)
    with open(STATE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        installed = modules.installed()
        old = modules.loaded_build()
        if old and old.kind == kind and not path and not any(
                file.build.kind == kind for file in installed):
            return Outcome(old, None, [])
        new = choose(kind, path, installed)
        if old == new.build:
            return Outcome(new.build, None, [])

        order = [*modules.dependants(CM), CM] if old else []
        back = way_back(old, new, installed) if old else None
        found = obstacles(order, force)
        # Unloading for a module that is sure to be refused would end connections for nothing.
        if new.build.kind == "ours" and signing.is_missing(new.path):
            found.append(f"cannot load {new.path}: {signing.UNSIGNED}")
        if old and not back and not force:
            found.append(f"the loaded {CM} is not installed, so it could not be put back if "
                         "the load failed: --force goes on without it")
        if found:
            raise Error("\n".join([*found, "Nothing was changed."]))

        # The terminal may be on an interface that is about to go.
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        replace(new, back, order)
        return Outcome(new.build, new.path, order[:-1][::-1])
