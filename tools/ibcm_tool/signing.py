# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Whether the running kernel would accept a module's signature."""
import os
import shutil
import subprocess
from pathlib import Path
from typing import Optional

from . import Error, modules
from .modules import SYS, run

MAGIC = b"~Module signature appended~\n"
TRAILER_BYTES = 12  # struct module_signature, which ends with the signature's length
DECOMPRESSORS = {".xz": "xz", ".zst": "zstd", ".gz": "gzip"}
# What insmod says for the errors that the kernel gives a bad or missing signature.
REFUSALS = ("Operation not permitted", "Key was rejected", "Required key not available")
UNSIGNED = "this host loads only signed modules, and it is not signed"
KEYRINGS = (".builtin_trusted_keys", ".secondary_trusted_keys", ".platform")


def required() -> bool:
    lockdown = modules.attribute(SYS / "kernel/security/lockdown") or "[none]"
    return "[none]" not in lockdown or modules.parameters("module").get("sig_enforce") == "Y"


def members(der: bytes) -> list[bytes]:
    """The contents of each DER value in a row of them."""
    found = []
    while der:
        start, length = 2, der[1]
        if length & 0x80:
            start += length & 0x7f
            length = int.from_bytes(der[2:start], "big")
        found.append(der[start:start + length])
        der = der[start + length:]
    return found


def unpacked(path: Path) -> bytes:
    if path.suffix not in DECOMPRESSORS:
        return path.read_bytes()
    done = subprocess.run([DECOMPRESSORS[path.suffix], "-dc", path], capture_output=True)
    if done.returncode:
        raise Error(f"{path} cannot be decompressed")
    return done.stdout


def key_id(path: Path) -> bytes:
    """
    What the kernel finds the key by: its serial number and issuer. The signer's name would not
    do, since DKMS gives every key that it makes the same one.
    """
    image = unpacked(path)[:-len(MAGIC)]
    length = int.from_bytes(image[-4:], "big")
    try:
        value = image[-TRAILER_BYTES - length:-TRAILER_BYTES]
        # ContentInfo, its content, SignedData, its signers, the first, and who that is.
        for index in (0, 1, 0, -1, 0, 1):
            value = members(value)[index]
        issuer, serial = members(value)
    except (IndexError, ValueError):
        raise Error(f"the signature of {path} names no issuer and serial number") from None
    return serial + issuer


def is_enrolled(key: bytes) -> bool:
    if os.geteuid():
        raise Error("only root can see which keys are enrolled")
    if not shutil.which("keyctl"):
        raise Error("keyctl is needed to see which keys are enrolled: install keyutils")
    for keyring in KEYRINGS:
        try:
            run("keyctl", "search", f"%:{keyring}", "asymmetric", f"ex:{key.hex()}")
        except Error as error:
            # Root may search these keyrings, but is denied the key that it finds there.
            if "Permission denied" not in str(error):
                continue
        return True
    return False


def is_missing(path: Path) -> bool:
    return required() and not unpacked(path).endswith(MAGIC)


def problem(path: Path) -> Optional[str]:
    if not required():
        return None
    if is_missing(path):
        return UNSIGNED
    if not is_enrolled(key_id(path)):
        signer = run("modinfo", "-F", "signer", str(path)).strip()
        return ("this host loads only signed modules, and the key that signed it "
                f"({signer!r}) is not enrolled")
    return None
