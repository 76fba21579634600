# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""From a recorded failure to its likely cause and what to check."""
from typing import NamedTuple, Optional

from .records import Record


class Diagnosis(NamedTuple):
    """In the tables, {refuser}, {refused}, {local}, {remote} and the like stand for fields."""

    cause: str
    checks: tuple[str, ...]


def advice(cause: str, *checks: str) -> Diagnosis:
    return Diagnosis(cause, checks)


PATH_OUT = "The path to {remote}: 'rdma link' on both hosts, and ping (RoCE) or ibping."
FILTERS = "On RoCE, that no firewall or switch drops UDP port 4791, and that VLANs and RoCE " \
    "versions agree; on InfiniBand, that both ports are in the partition."
REFUSER_LOG = "The log of the service on {refuser}, and that host's kernel log."
PEER_VIEW = "What {remote} saw: 'ibcm why' there, or its cm_rx_msgs counters in sysfs."

NO_LISTENER = advice(
    "Nothing on {refuser} listens on {service}.",
    "That the service is running on {refuser}: 'rdma resource show cm_id' or "
    "'ibcm list listeners' there.",
    "That it listens for RDMA and not only for TCP, on this port and on this device.")
CONSUMER_REFUSED = advice(
    "The service on {refuser} saw the request and refused it.",
    REFUSER_LOG,
    "Its access rules (host NQN, initiator ACL, exports), the address it is bound to, and the "
    "queue sizes asked for.")
REDIRECT = advice(
    "{refuser} told {refused} to ask at another address. This is no fault if {refused} followed.",
    "That a connection to the new address came next: 'ibcm list'.")
BAD_GID = advice(
    "{refuser} could not use a GID in the path that {refused} asked for.",
    "That {refuser} still has the address, with the same VLAN and RoCE version: "
    "/sys/class/infiniband/*/ports/*/gids there.",
    "That {refuser} has a route back to {refused} through the same interface.")
BAD_PATH = advice(
    "{refuser} did not accept the path that {refused} asked for ({cause}).",
    "That the path record is current: 'saquery -p', and whether the subnet manager has just "
    "reconfigured the fabric.")
NO_ROOM = advice(
    "{refuser} had no room for another connection ({cause}).",
    "'rdma resource' on {refuser}, against the limits in 'ibv_devinfo -v'.", REFUSER_LOG)
INCOMPATIBLE = advice(
    "{refuser} does not support what {refused} asked for ({cause}).",
    "That both ends use the same QP type and compatible versions of the software.", REFUSER_LOG)
FORGOTTEN = advice(
    "{refuser} does not know this attempt: it had given up on it, or restarted.",
    "Whether {refused} took longer to answer than {refuser} waits.", PEER_VIEW)
STALE = advice(
    "{refuser} still had a connection with the QP or comm ID that {refused} used again, which "
    "happens after a crash or a lost disconnect.",
    "That the next attempt succeeds: this one clears the old connection.",
    "If it keeps happening, that no two devices have the same node GUID: 'ibv_devices'.")

# By the reason's number in the InfiniBand specification.
REJECTS = {
    **dict.fromkeys((1, 2, 3), NO_ROOM),
    4: advice("{refuser} stopped waiting for {refused}, or its program closed the connection "
              "before it was up.",
              "Whether the program on {refused} is slow to answer.",
              "Whether packets from {refused} reach {refuser}.", PEER_VIEW),
    **dict.fromkeys((5, 9, 11, 29, 31, 35), INCOMPATIBLE),
    **dict.fromkeys((6, 7), FORGOTTEN),
    8: NO_LISTENER,
    **dict.fromkeys((10, 30), STALE),
    **dict.fromkeys((12, 18), BAD_GID),
    **dict.fromkeys((13, 14, 15, 16, 17, 19, 20, 21, 22, 23, 32, 33), BAD_PATH),
    **dict.fromkeys((24, 25), REDIRECT),
    26: advice("{refuser} cannot use the path MTU that {refused} asked for.",
               "That active_mtu in 'ibv_devinfo' agrees on both hosts; on RoCE it follows the "
               "interface's MTU."),
    27: advice("{refused} asked for more RDMA reads at once than {refuser} allows.",
               "initiator_depth and responder_resources, against max_qp_rd_atom in "
               "'ibv_devinfo -v'."),
    28: CONSUMER_REFUSED,
}
SIDR_REFUSALS = {1: NO_LISTENER, 2: CONSUMER_REFUSED, 3: NO_ROOM, 4: REDIRECT, 5: INCOMPATIBLE}
UNKNOWN_REFUSAL = advice("{refuser} refused with code {code}, which has no standard meaning.",
                         REFUSER_LOG)

NO_ANSWER = advice(
    "Nothing came back from {remote}: it is down or unreachable, or it drops requests because "
    "its backlog is full.",
    PATH_OUT, FILTERS, "That rdma_cm or another consumer is loaded on {remote}.",
    "'ibcm list listeners' on {remote}, for drops.")
NO_RTU = advice(
    "This host accepted, but {remote} never confirmed: replies do not reach it, or its program "
    "is stuck or gone.",
    "The way back. " + PATH_OUT, FILTERS, PEER_VIEW)
SLOW_PEER = advice(
    "{remote} has the message and asked for more time (MRA), but its program never answered.",
    "Whether the program on {remote} is stuck, stopped or overloaded.", PEER_VIEW)
NO_DREP = advice(
    "{remote} never confirmed the disconnect. It may still think that it is connected.",
    "Whether {remote} has crashed or restarted.", PATH_OUT)
SILENCES = {
    "REQ_SENT": NO_ANSWER, "SIDR_REQ_SENT": NO_ANSWER, "REP_SENT": NO_RTU,
    "MRA_REQ_RCVD": SLOW_PEER, "MRA_REP_RCVD": SLOW_PEER, "DREQ_SENT": NO_DREP, "LINGER": NO_DREP,
}
NEVER_SENT = advice(
    "The request never left this host: it was waiting behind a burst of earlier ones to {remote}.",
    "Whether the parameter max_window is set very low.")
REPLACED = advice(
    "{remote} used this connection's QP for a new one, so it has restarted or its disconnect "
    "was lost. The old connection was closed.",
    "Whether {remote} or its program has restarted.", STALE.checks[1])
SEND_ERROR = advice("{device} could not send a message ({cause}).",
                    "That {device} port {port} is ACTIVE: 'rdma link'.", "The kernel log.")

# A drop in the history that explains a silence better than the silence does.
MISMATCH = advice("Messages from {remote} did not match this connection, and were dropped.",
                  "The icm_drop tracepoint, or a capture, for what they hold.", PEER_VIEW)
DROPS = {
    "wrong_sender": advice(
        "An answer came, but from another address than that of {remote}, and was dropped.",
        "Where it came from: the icm_drop tracepoint.",
        "Whether the fabric rewrites addresses. If so, set the module's check_sender to N."),
    "wrong_qpn": MISMATCH,
    "wrong_tid": MISMATCH,
    "no_neighbour": advice("This host could not learn the MAC address of {remote}.",
                           "'ip neighbour' and 'ip route get {remote}'.", PATH_OUT),
    "source_gid_gone": advice("The local address {local} was removed while it was in use.",
                              "'ip address', and what reconfigured the interface."),
    "no_memory": advice("This host had no memory to send with.", "The kernel log, and 'free'."),
    "peer_limit": advice("The CM knows as many peers as it may.",
                         "'ibcm list stats --group live', against the module's max_peers."),
    "send_failed": SEND_ERROR._replace(cause="{device} could not send a message."),
    "send_stalled": SEND_ERROR._replace(cause="{device} took a message and never finished sending "
                                        "it. On RoCE, the link may be paused."),
}


def telling_drop(failure: Record) -> Optional[Diagnosis]:
    """Only one after which the exchange got no further."""
    for note in reversed(failure["history"]):
        if note["kind"] == "drop" and note["what"] in DROPS:
            return DROPS[note["what"]]
        if note["kind"] == "rx":
            break
    return None


def silence(failure: Record) -> Diagnosis:
    sent = any(note["kind"] == "tx" for note in failure["history"])
    unsent = not sent and failure["state"] == "REQ_SENT"
    found = telling_drop(failure)
    if found is None:
        found = NEVER_SENT if unsent else SILENCES.get(failure["state"], NO_ANSWER)
    if failure["kind"] == "abandoned":
        return Diagnosis("The program on this host stopped waiting. " + found.cause,
                         ("Whether its own time-out is too short.", *found.checks))
    return found


def choose(failure: Record) -> Diagnosis:
    kind = failure["kind"]
    if kind in ("rej_sent", "rej_received"):
        return REJECTS.get(failure["code"], UNKNOWN_REFUSAL)
    if kind in ("sidr_refusal_sent", "sidr_refusal_received"):
        return SIDR_REFUSALS.get(failure["code"], UNKNOWN_REFUSAL)
    if kind in ("timeout", "abandoned"):
        return silence(failure)
    if kind == "stale":
        return REPLACED
    if kind == "send_error":
        return telling_drop(failure) or SEND_ERROR
    return advice("The module is newer than this command, and says: {cause}.", PEER_VIEW)


def diagnose(failure: Record) -> Diagnosis:
    ends = [failure["local"], failure["remote"]]
    refuser, refused = ends if failure["kind"].endswith("_sent") else reversed(ends)
    fields = dict(failure, refuser=refuser, refused=refused)
    cause, checks = choose(failure)
    return Diagnosis(cause.format_map(fields), tuple(c.format_map(fields) for c in checks))
