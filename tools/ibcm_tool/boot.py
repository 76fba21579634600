# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Which ib_cm the next boot loads. The script that modprobe runs, /lib/ibcm/load, decides."""
import contextlib
import os
from pathlib import Path
from typing import Optional

from . import Error, modules
from .modules import run

STOCK_FLAG = Path("/etc/ibcm/stock")
LOADER = Path("/lib/ibcm/load")
REFRESH = "/lib/ibcm/refresh"
REFUSED = Path("/run/ibcm/refused")


def chosen() -> str:
    return "stock" if STOCK_FLAG.exists() else "ours"


def override() -> Optional[str]:
    """The choice on the running kernel's command line, which beats the stored one."""
    words = modules.command_line().split()
    return next((kind for kind in ("stock", "ours") if f"ibcm.default={kind}" in words), None)


def refusal() -> Optional[str]:
    """Why the loader fell back on stock, if it did so last time."""
    return modules.attribute(REFUSED) or None


def releases() -> list[str]:
    """The kernels that ours is installed for."""
    return sorted(path.parent.name for path in Path("/lib/modules").glob("*/ibcm.symvers"))


def next_boot(installed: list[modules.File]) -> Optional[str]:
    """What this kernel would try first."""
    if modules.RELEASE in releases() and LOADER.exists():
        return chosen()
    return next((file.build.kind for file in installed), None)


def store(kind: str) -> None:
    if kind == "stock":
        STOCK_FLAG.parent.mkdir(exist_ok=True)
        STOCK_FLAG.write_text("While this file exists, the kernel's own ib_cm is loaded.\n")
    else:
        STOCK_FLAG.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            STOCK_FLAG.parent.rmdir()


def choose(kind: str) -> list[str]:
    """Store the choice, and return the kernels that it affects."""
    if os.geteuid():
        raise Error("only root can set the default")
    kernels = releases()
    if kernels and not LOADER.exists():
        raise Error(f"ours was installed without {LOADER}, which makes the choice: "
                    "install this version first")
    before = chosen()
    store(kind)
    # Even if the choice is the same: the file may have been made or removed by hand.
    for done, release in enumerate(kernels):
        try:
            run(REFRESH, release)
        except Error as error:
            store(before)
            for rebuilt in kernels[:done]:
                with contextlib.suppress(Error):
                    run(REFRESH, rebuilt)
            raise Error(f"could not rebuild the initramfs of Linux {release}: {error}\n"
                        f"The default is still {before}.") from None
    return kernels
