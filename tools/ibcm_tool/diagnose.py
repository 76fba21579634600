# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""From a finding to its likely cause and what to check."""
from typing import NamedTuple, Optional

from .records import Record, owner_name, printable, span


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
    "queue sizes asked for.",
    "That active_mtu in 'ibv_devinfo' is no smaller on the server than on the client.")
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

REJ_TIMEOUT = 4
# By the reason's number in the InfiniBand specification.
REJECTS = {
    **dict.fromkeys((1, 2, 3), NO_ROOM),
    REJ_TIMEOUT: advice(
        "{refuser} stopped waiting for {refused}, or its program closed the connection before it "
        "was up.",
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


class Status(NamedTuple):
    """What a storage target says in the private data of its refusal."""

    name: str
    check: str


VERSIONS = "That the initiator and the target have compatible versions."
QUEUE_SIZE = "The queue size that the host asks for (--queue-size of 'nvme connect'), against " \
    "the target's limit. Linux takes at most 32 entries for the admin queue."
READ_DEPTH = "max_qp_rd_atom and max_qp_init_rd_atom in 'ibv_devinfo -v' on both hosts."
TARGET_ROOM = "Free memory and 'rdma resource' on {refuser}, and its kernel log."
STATUSES = {
    ("nvme", 1): Status("NVMe: invalid private data length", VERSIONS),
    ("nvme", 2): Status("NVMe: invalid record format", VERSIONS),
    ("nvme", 3): Status("NVMe: invalid queue ID", "--nr-io-queues of 'nvme connect', against the "
                        "number of queues that the target has."),
    ("nvme", 4): Status("NVMe: invalid host send queue size", QUEUE_SIZE),
    ("nvme", 5): Status("NVMe: invalid host receive queue size", QUEUE_SIZE),
    ("nvme", 6): Status("NVMe: no resources", TARGET_ROOM),
    ("nvme", 7): Status("NVMe: invalid inbound RDMA read depth", READ_DEPTH),
    ("nvme", 8): Status("NVMe: invalid outbound RDMA read depth", READ_DEPTH),
    ("nvme", 9): Status("NVMe: invalid controller ID", "Whether the target has restarted, or has "
                        "dropped the controller, since the admin queue was connected."),
    ("srp", 0x10000): Status("SRP: unable to establish the channel", REFUSER_LOG),
    ("srp", 0x10001): Status("SRP: insufficient resources",
                             "That the target port is enabled. " + TARGET_ROOM),
    ("srp", 0x10002): Status("SRP: the requested IU length is too large",
                             "max_it_iu_size of the login, against the target's srp_max_req_size."),
    ("srp", 0x10003): Status("SRP: unable to associate the channel",
                             "id_ext and ioc_guid of the login, against 'ibsrpdm -c'."),
    ("srp", 0x10004): Status("SRP: unsupported descriptor format", VERSIONS),
    ("srp", 0x10005): Status("SRP: multiple channels are not supported",
                             "That the login has ch_count=1."),
    ("srp", 0x10006): Status("SRP: channel limit reached", "That the target has an ACL for this "
                             "initiator: Linux gives this reason when it has none."),
}

NO_ANSWER = advice(
    "Nothing came back from {remote}: it is down or unreachable, or it drops requests because "
    "its backlog is full.",
    PATH_OUT, FILTERS, "That rdma_cm or another consumer is loaded on {remote}.",
    "'ibcm list listeners' on {remote}, for drops.")
LINK_DOWN = advice(
    "This host's own link is down: {device} port {port} was not ACTIVE.",
    "'rdma link' and 'ip link' here, the cable, and the switch's port.",
    "On InfiniBand, that a subnet manager is running: 'sminfo'.")
NO_NEIGHBOUR = advice(
    "{unresolved} does not answer ARP or neighbour discovery, so nothing reaches {remote}: it is "
    "off, its link is down, or it is in another VLAN.",
    "'ip neighbour show {unresolved}' after a ping.",
    "That both hosts and their switch ports are in the same VLAN: 'ip -d link'.")
NEVER_ANSWERED = advice(
    "Nothing came back from {remote}, which has never answered this host, or not for minutes.",
    FILTERS, "That rdma_cm or another consumer is loaded on {remote}.", PATH_OUT,
    "'ibcm list listeners' on {remote}, in case its backlog has been full all along.")
FELL_SILENT = NO_ANSWER._replace(
    cause="Nothing came back from {remote}, although it answered {answered} earlier. It has gone "
    "down or become unreachable since, or it drops requests because its backlog is full.")
ANSWERS_OTHERS = advice(
    "{remote} has answered other messages meanwhile, but not this request for {service}: that "
    "service's backlog is probably full.",
    "'ibcm why' or 'ibcm list listeners' on {remote}, for drops.",
    "Whether its program is stuck, stopped or overloaded.")
NO_RTU = advice(
    "This host accepted, but {remote} never confirmed: replies do not reach it, or its program "
    "is stuck or gone.",
    "The way back. " + PATH_OUT, FILTERS, PEER_VIEW)
SLOW_PEER = advice(
    "{remote} has the message and asked for more time (MRA), but its program has not answered.",
    "Whether the program on {remote} is stuck, stopped or overloaded.", PEER_VIEW)
NO_DREP = advice(
    "{remote} never confirmed the disconnect. It may still think that it is connected.",
    "Whether {remote} has crashed or restarted.", PATH_OUT)
SILENCES = {
    "REP_SENT": NO_RTU, "MRA_REQ_RCVD": SLOW_PEER, "MRA_REP_RCVD": SLOW_PEER, "DREQ_SENT": NO_DREP,
    "LINGER": NO_DREP,
}
# The states in which the peer waits for a program on this host, and what that has been given.
OWING = {"REQ_RCVD": "request", "MRA_REQ_SENT": "request", "SIDR_REQ_RCVD": "request",
         "REP_RCVD": "reply", "MRA_REP_SENT": "reply"}
NEVER_SENT = advice(
    "The request never left this host: it was waiting behind a burst of earlier ones to {remote}.",
    "Whether the parameter max_window is set very low.")
REPLACED = advice(
    "{remote} used this connection's QP for a new one, so it has restarted or its disconnect "
    "was lost. The old connection was closed.",
    "Whether {remote} or its program has restarted.", STALE.checks[1])
SEND_ERROR = advice("{device} could not send a message ({cause}).",
                    "That {device} port {port} is ACTIVE: 'rdma link'.", "The kernel log.")

OWNER_STATE = "What it is doing: 'ps -o pid,stat,wchan,cmd', or for a module the kernel log."
LOCAL_SLOW = advice(
    "On this host, {owner} was given the {given} and has not answered it.{stopped}{dropping}",
    OWNER_STATE)
BACKLOG = advice(
    "Requests come faster than {owner} takes them, or it takes none.{stopped}{dropping} Their "
    "senders get no answer, and ask again.",
    OWNER_STATE,
    "The backlog that it gives rdma_listen(), and the sysctl net.rdma_ucm.max_backlog.",
    "'ibcm list stats --group drop', in case one of the module's limits is the reason.")
SHORT_LIVED = advice(
    "The CM did its part, and one end closed the connection after {lasted}. Unless the program "
    "meant to, the fault lies after the CM.",
    "The logs of both programs and kernels, for a login that was refused: a wrong NVMe subsystem "
    "or host NQN, iSCSI target or export.",
    "That large packets get through: 'ping -M do -s SIZE {remote}', with 28 less than the MTU.",
    "Which end closes: 'ibcm monitor'.")

PEER_DEAD = advice(
    "{remote} stopped answering keepalive probes, so its connections were closed: it has lost "
    "power, has crashed or is cut off.",
    PATH_OUT, "If it was only a long outage, the module's keepalive_ms and keepalive_probes.")
LOSSES = {
    "peer dead": PEER_DEAD,
    "peer restarted": advice(
        "{remote} answers for its newer connections but not for the older ones, so it has "
        "restarted. The older ones were closed.", "'uptime' and the kernel log on {remote}."),
    "peer has forgotten the connection": advice(
        "{remote} is alive, but no longer has this connection: its disconnect was lost.",
        "The log of the program on {remote}.", PEER_VIEW),
}
NEWER = advice("The module is newer than this command, and says: {cause}.", PEER_VIEW)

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


def waited_ms(failure: Record) -> float:
    return float(failure["history"][-1].get("time_us", 0) / 1000)


def unanswered_request(failure: Record) -> Diagnosis:
    if not any(note["kind"] == "tx" for note in failure["history"]):
        return NEVER_SENT
    if "answered_ms" not in failure:
        return NO_ANSWER
    if failure["answered_ms"] is None:
        return NEVER_ANSWERED
    return ANSWERS_OTHERS if failure["answered_ms"] <= waited_ms(failure) else FELL_SILENT


def cause_of_silence(failure: Record) -> Diagnosis:
    """What is known of this host comes before what is guessed of the peer."""
    if failure.get("link") == "down":
        return LINK_DOWN
    if drop := telling_drop(failure):
        return drop
    if failure.get("unresolved"):
        return NO_NEIGHBOUR
    if failure["state"] in ("REQ_SENT", "SIDR_REQ_SENT"):
        return unanswered_request(failure)
    return SILENCES.get(failure["state"], NO_ANSWER)


def silence(failure: Record) -> Diagnosis:
    found = cause_of_silence(failure)
    if failure["kind"] == "abandoned":
        return Diagnosis("The program on this host stopped waiting. " + found.cause,
                         ("Whether its own time-out is too short.", *found.checks))
    return found


def waits_for_this_host(failure: Record) -> bool:
    """The peer is waiting for a program here, or has given that up."""
    gave_up = failure["kind"] == "rej_received" and failure["code"] == REJ_TIMEOUT
    return failure["state"] in OWING and (gave_up or failure["kind"] == "pending")


def storage_status(failure: Record) -> Optional[Status]:
    protocol, number = failure.get("protocol"), failure.get("status") or 0
    if not protocol:
        return None
    return STATUSES.get((protocol, number), Status(f"{protocol} status {number:#x}", REFUSER_LOG))


def refusal(failure: Record) -> Diagnosis:
    if status := storage_status(failure):
        return advice("The target on {refuser} refused, and gave this reason. {status}.",
                      status.check)
    return REJECTS.get(failure["code"], UNKNOWN_REFUSAL)


def choose(failure: Record) -> Diagnosis:
    kind = failure["kind"]
    if waits_for_this_host(failure):
        return LOCAL_SLOW
    if kind in ("rej_sent", "rej_received"):
        return refusal(failure)
    if kind in ("sidr_refusal_sent", "sidr_refusal_received"):
        return SIDR_REFUSALS.get(failure["code"], UNKNOWN_REFUSAL)
    if kind in ("timeout", "abandoned", "pending"):
        return silence(failure)
    if kind == "send_error":
        return LINK_DOWN if failure.get("link") == "down" else telling_drop(failure) or SEND_ERROR
    if kind == "keepalive":
        return LINK_DOWN if failure.get("link") == "down" else LOSSES.get(failure["cause"], NEWER)
    return {"stale": REPLACED, "backlog": BACKLOG, "short_lived": SHORT_LIVED}.get(kind, NEWER)


def dropping(listener: Optional[Record]) -> str:
    if not listener or not listener["drops"]:
        return ""
    return (f" Its listener on {listener['service']} has dropped {listener['drops']} requests, the "
            f"last {span(listener['dropped_ms'] / 1000)} ago, and {listener['unanswered']} are "
            "waiting.")


def diagnose(failure: Record) -> Diagnosis:
    ends = [failure["local"], failure["remote"]]
    refuser, refused = ends if failure["kind"].endswith("_sent") else reversed(ends)
    status = storage_status(failure)
    fields = dict(
        failure, refuser=refuser, refused=refused, status=status and status.name,
        owner=owner_name(failure) or "the program", given=OWING.get(failure["state"]),
        stopped=" That process is stopped." if failure.get("owner_stopped") else "",
        dropping=dropping(failure.get("listener")),
        answered=span((failure.get("answered_ms") or 0) / 1000),
        lasted=span((failure.get("lasted_ms") or 0) / 1000))
    cause, checks = choose(failure)
    return Diagnosis(printable(cause.format_map(fields)),
                     tuple(printable(check.format_map(fields)) for check in checks))
