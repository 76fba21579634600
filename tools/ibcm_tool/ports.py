# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""This host's RDMA ports, as sysfs describes them."""
import ipaddress
import json
from pathlib import Path
from typing import NamedTuple, Union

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
