# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Connect, disconnect and be refused on each port, with rdma-core's rping."""
import contextlib
import ipaddress
import shutil
import socket
import subprocess
import time
from typing import Any, Callable, Iterator, Optional

from . import Error, modules, ports
from .ports import Port

DEFAULT_SERVICE = 7174  # rping's own
UNUSED_SERVICE = 9
# Stock repeats a lost message after 4.6 s, so this allows for three losses.
PATIENCE_S = 20
NOBODY_LISTENS = "RDMA_CM_EVENT_REJECTED, error 8"
PASS = "pass"


def eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def complaint(stderr: str, status: int) -> str:
    """The first error. Warnings of libibverbs may come before it, and go on in indented lines."""
    errors = (line for line in stderr.splitlines()
              if line[:1].strip() and not line.startswith("libibverbs: Warning"))
    return next(errors, f"rping ended with status {status}")


class Trial:
    """One port's test. Its counters show that the messages did not take another port."""

    def __init__(self, port: Port, source: str, target: str) -> None:
        self.port, self.source, self.target = port, source, target
        self.error: Optional[str] = None

    def received(self, *messages: str) -> int:
        return sum(self.port.count(f"cm_rx_msgs/{message}") for message in messages)

    def ping(self, service: int) -> bool:
        command = ["rping", "-c", "-V", "-C", "3", "-I", self.source, "-a", self.target,
                   "-p", str(service)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace",
                                  timeout=PATIENCE_S)
        except subprocess.TimeoutExpired:
            self.error = f"no answer in {PATIENCE_S} s"
            return False
        self.error = complaint(done.stderr, done.returncode) if done.returncode else None
        return not self.error

    def was_refused(self) -> bool:
        return (self.error or "").endswith(NOBODY_LISTENS)

    def connect(self, service: int, server: Optional["subprocess.Popen[str]"]) -> str:
        before = self.received("rep")
        # Our own server may not be listening yet.
        eventually(lambda: self.ping(service) or not self.was_refused() or
                   not server or server.poll() is not None)
        if server and server.stderr and self.error and server.poll() is not None:
            return f"FAIL: the server ended: {complaint(server.stderr.read(), server.returncode)}"
        if self.was_refused():
            return f"FAIL: nothing listens there; run: rping -s -P -a {self.target} -p {service}"
        if self.error:
            return f"FAIL: {self.error}"
        return PASS if self.received("rep") > before else "FAIL: it connected through another port"

    def refuse(self) -> str:
        before = self.received("rej")
        self.ping(UNUSED_SERVICE)
        if not self.was_refused():
            return f"FAIL: {self.error or f'something listens on port {UNUSED_SERVICE}'}"
        return PASS if self.received("rej") > before else "FAIL: it was refused on another port"

    def run(self, service: int, server: Optional["subprocess.Popen[str]"]) -> dict[str, str]:
        # If both ends disconnect at once, each takes the other's DREQ for the answer.
        answers = ("drep",) if server else ("drep", "dreq")
        before = self.received(*answers)
        results = {"connect": self.connect(service, server)}
        if results["connect"] != PASS:
            results["disconnect"] = "not tried"
        elif eventually(lambda: self.received(*answers) > before):
            results["disconnect"] = PASS
        else:
            results["disconnect"] = f"FAIL: no answer in {PATIENCE_S} s"
        results["refuse"] = self.refuse()
        return results


@contextlib.contextmanager
def serving(address: str, service: int) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(["rping", "-s", "-V", "-a", address, "-p", str(service)], text=True,
                          errors="replace", stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE) as server:
        try:
            yield server
        finally:
            server.kill()


def resolve(peer: str) -> list[str]:
    try:
        return [str(entry[4][0]) for entry in socket.getaddrinfo(peer, None)]
    except socket.gaierror as error:
        raise Error(f"cannot find the address of {peer!r}: {error.strerror}") from None


def choose_ends(port: Port, targets: list[str]) -> Optional[tuple[str, str]]:
    """A source and a target, on one network if possible."""
    sources = port.addresses()
    if not targets:
        return (str(sources[0].ip), str(sources[0].ip)) if sources else None
    pairs = [(source, target) for target in map(ipaddress.ip_address, targets)
             for source in sources if source.version == target.version]
    pairs.sort(key=lambda pair: pair[1] not in pair[0].network)
    return (str(pairs[0][0].ip), str(pairs[0][1])) if pairs else None


def test_port(port: Port, targets: list[str], service: int) -> dict[str, Any]:
    report: dict[str, Any] = {**port.describe(), "result": "skipped"}
    if not port.is_active():
        return {**report, "why": "it is not active"}
    if not port.has_cm():
        return {**report, "why": "it does not use ib_cm"}
    ends = choose_ends(port, targets)
    if not ends:
        return {**report, "why": "it has no IP address" + " of the peer's kind" * bool(targets)}
    trial = Trial(port, *ends)
    if targets:
        steps = trial.run(service, None)
    else:
        with serving(trial.source, service) as server:
            steps = trial.run(service, server)
    return {**report, "source": trial.source, "target": trial.target, "steps": steps,
            "result": PASS if set(steps.values()) == {PASS} else "FAIL"}


def test(peer: Optional[str], service: int, device: Optional[str],
         number: Optional[int]) -> list[dict[str, Any]]:
    if not shutil.which("rping"):
        raise Error("rping is not installed: it is in rdmacm-utils, or librdmacm-utils")
    # The kernel would load it for rping, and with it an ib_cm.
    if not modules.is_loaded("rdma_ucm"):
        raise Error("rping needs a module that is not loaded: modprobe rdma_ucm")
    targets = resolve(peer) if peer else []
    selected = [port for port in ports.all_ports()
                if device in (None, port.device.name) and number in (None, int(port.path.name))]
    if not selected:
        raise Error("there is no such RDMA port" if device or number else "there is no RDMA port")
    return [test_port(port, targets, service) for port in selected]


def describe(report: dict[str, Any]) -> str:
    lines = ["{device} port {port}: {result}".format_map(report),
             "  {link}, driver {driver}, firmware {firmware}, board {board}".format_map(report)]
    if "why" in report:
        lines[0] += f", since {report['why']}"
    else:
        lines.append("  from {source} to {target}".format_map(report))
        lines += [f"  {step + ':':12}{result}" for step, result in report["steps"].items()]
    return "\n".join(lines)
