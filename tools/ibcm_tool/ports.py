# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""This host's RDMA ports, as sysfs describes them, and the network beneath them."""
import functools
import ipaddress
import json
from pathlib import Path
from typing import Any, NamedTuple, Optional, Union

from . import Error
from .modules import SYS, attribute, run

Interface = Union[ipaddress.IPv4Interface, ipaddress.IPv6Interface]


class Port(NamedTuple):
    path: Path

    @property
    def device(self) -> Path:
        return self.path.parent.parent

    def describe(self) -> dict[str, Union[str, int]]:
        driver = self.device / "device/driver"
        return {
            "device": self.device.name,
            "port": int(self.path.name),
            "link": attribute(self.path / "link_layer") or "unknown",
            # A software device has no bus, and gives its driver's name as its description.
            "driver": driver.resolve().name if driver.exists()
            else attribute(self.device / "node_desc") or "unknown",
            "firmware": attribute(self.device / "fw_ver") or "none",
            "board": attribute(self.device / "board_id") or "unknown",
        }

    def is_active(self) -> bool:
        return attribute(self.path / "state") == "4: ACTIVE"

    def has_cm(self) -> bool:
        """An iWARP port does not."""
        return (self.path / "cm_tx_msgs").is_dir()

    def count(self, counter: str) -> int:
        return int(attribute(self.path / counter) or 0)

    def netdevs(self) -> set[str]:
        """RoCE names them beside its GIDs. An IPoIB interface's address ends in the port's GUID."""
        names = {attribute(entry) for entry in self.path.glob("gid_attrs/ndevs/*")}
        guid = (attribute(self.path / "gids/0") or "").replace(":", "")[16:]
        for address in SYS.glob("class/net/*/address"):
            digits = (attribute(address) or "").replace(":", "")
            if len(digits) == 40 and digits[24:] == guid:
                names.add(address.parent.name)
        return {name for name in names if name}

    def addresses(self) -> list[Interface]:
        netdevs = self.netdevs()
        return [ipaddress.ip_interface(f"{address['local']}/{address['prefixlen']}")
                for link in json.loads(run("ip", "-json", "address", "show", "up"))
                if link.get("ifname") in netdevs
                for address in link["addr_info"] if address["scope"] == "global"]


def all_ports() -> list[Port]:
    return [Port(path) for path in sorted(SYS.glob("class/infiniband/*/ports/*"))]


@functools.cache
def interface_mtu(device: str, number: int) -> Optional[int]:
    """The largest of those that a RoCE port's GIDs are on."""
    port = Port(SYS / "class/infiniband" / device / "ports" / str(number))
    if attribute(port.path / "link_layer") != "Ethernet":
        return None
    return max((int(attribute(SYS / "class/net" / name / "mtu") or 0) for name in port.netdevs()),
               default=0) or None


def ask_ip(*question: str) -> Any:
    """Empty if there is no answer, as for an address to which there is no route."""
    try:
        return json.loads(run("ip", "-json", *question))
    except (Error, FileNotFoundError):
        return []


@functools.cache
def unresolved_neighbours() -> dict[str, str]:
    """The addresses that do not answer ARP or neighbour discovery, with their RDMA interfaces."""
    failed = ask_ip("neighbour", "show", "nud", "failed", "nud", "incomplete")
    netdevs = {name for port in all_ports() for name in port.netdevs()} if failed else set()
    return {entry["dst"]: entry["dev"] for entry in failed if entry["dev"] in netdevs}


def unresolved_hop(remote: str) -> Optional[str]:
    """That address or the router on the way to it, if it is one of those."""
    unresolved = unresolved_neighbours()
    if not unresolved or remote.startswith("lid:"):
        return None
    hops = [remote, *(route.get("gateway") for route in ask_ip("route", "get", remote))]
    return next((hop for hop in hops if hop in unresolved), None)
