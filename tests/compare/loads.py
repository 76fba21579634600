# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The loads of `make compare`: named ones, and one of each kind drawn for each seed."""
import math
import random
import string
from typing import NamedTuple, TypeVar

T = TypeVar("T")
# As a depth or a backlog: the least with which stock's connects lose nothing on that kernel.
JUST_ENOUGH = -1


class Load(NamedTuple):
    """The parameters of ibcm_compare.ko, which load.h explains."""
    connects: int
    clients: int = 1
    peers: int = 1
    known: int = 0
    gap_us: int = 0
    patience_ms: int = 0
    teardown: str = "destroy"
    separate: int = 0
    skew_us: int = 0
    think_us: int = 0
    past_loss: int = 0
    first_rtt_us: int = 0
    jump_ms: int = 0
    rtt_us: int = 0
    loss_ppm: int = 0
    rate: int = 0
    depth: int = 0
    burst: int = 0
    accept: str = "parallel"
    accept_us: int = 0
    mra: int = 1
    backlog: int = 0
    reject_percent: int = 0
    client: str = "ours"
    server: str = "ours"


class Gain(NamedTuple):
    """One of our figures must be this many times under stock's, or under this many microseconds."""
    figure: str
    times: float = 0
    under_us: float = math.inf


MANY_PEERS = Load(1000, peers=200, known=200)
LONE = Load(50, rate=100)
SHAPED = Load(100, clients=50, known=1, gap_us=2000, separate=1, think_us=1000, rate=20, burst=100,
              server="stock")

NAMED = {
    "slow_accept": Load(500, accept_us=500_000),
    "slow_accept_known": Load(500, known=1, accept_us=500_000, mra=0),
    "all_asked": Load(500, accept="all"),
    "all_asked_no_mra": Load(500, accept="all", mra=0),
    "impatient": Load(1500, gap_us=20_000, accept_us=500_000, patience_ms=5000),
    "rtt_jump": Load(500, known=1, rtt_us=300_000),
    "loss30": Load(1000, loss_ppm=300_000),
    "queue1000": MANY_PEERS._replace(rate=1000),
    "queue100": MANY_PEERS._replace(rate=100),
    "slow_reject": MANY_PEERS._replace(accept="handler", accept_us=2000, reject_percent=100,
                                       server="stock"),
    "dead_peer": Load(500, teardown="dead"),
    "short_queue": MANY_PEERS._replace(rate=1000, depth=32),
    "first_contact": Load(200, peers=201, known=1, loss_ppm=50_000),
    # More REPs in a row than a receive ring holds. A stock server takes seconds to repeat one.
    "run_of_reps": Load(727, known=1, teardown="disconnect", server="stock"),
    "lone_clients": LONE._replace(clients=50, known=1, gap_us=10_000, server="stock"),
    "lone_servers": LONE._replace(peers=50, known=50, client="stock"),
    "lone_loss": Load(100, known=1, gap_us=2_000_000, loss_ppm=50_000),
    "lone_incast": Load(50, clients=50, known=1, accept_us=1000, backlog=16, server="stock"),
    # Each host has one prompt answer, and then the link's allowance has run out.
    "lone_shaper": SHAPED,
}

# Bursts that are larger than any that is drawn, where stock's window on 7.x is hard to match.
FAR = Load(3000, first_rtt_us=100_000, rtt_us=100_000, server="stock")
SLOW_PEERS = Load(1000, peers=10, known=10, accept="turn", accept_us=1_000_000, mra=0)
LATE_FIT = Load(600, accept_us=5_000_000, mra=0, backlog=JUST_ENOUGH, server="stock")
LARGE = {
    "slow_server": Load(1200, known=1, accept="turn", accept_us=160_000, mra=0),
    "slow_backlog": Load(1700, known=1, accept="spread", accept_us=1_900_000, backlog=88),
    "slower_server": Load(400, known=1, accept="turn", accept_us=700_000, mra=0),
    "late_first_answer": Load(1000, known=1, accept_us=5_000_000, backlog=16),
    "far_short_queue": FAR._replace(rate=20_000, depth=64),
    "far_slow_link": FAR._replace(rate=3000, depth=200),
    "far_burst": FAR._replace(connects=4000, rate=100_000, depth=1024),
    "slow_peers": SLOW_PEERS,
    "slow_peers_backlog": SLOW_PEERS._replace(backlog=20),
    "short_backlogs": SLOW_PEERS._replace(accept="parallel", accept_us=500_000, backlog=16),
    "tiny_backlogs": SLOW_PEERS._replace(peers=140, backlog=1, server="stock"),
    "slow_peers_reject": SLOW_PEERS._replace(peers=100, accept_us=5_000_000, reject_percent=100,
                                             server="stock"),
    "slow_disconnect": Load(2700, known=1, teardown="disconnect", rate=106, depth=148,
                            accept="turn", accept_us=74_000, mra=0),
    # The queue outlasts all the retries, so every copy of a message is in it at once.
    "overload": Load(300, clients=50, gap_us=78_000, rate=12, mra=0),
    "lossy_overload": Load(300, peers=50, known=50, gap_us=68_000, loss_ppm=57_000, rate=14,
                           accept_us=30_000, client="stock"),
    # Stock sends the rest of these only as the first time out, which these servers wait for.
    "all_asked_few": Load(130, accept="all", mra=0),
    "all_asked_peers": Load(200, peers=4, accept="all", mra=0),
    "all_asked_steady": Load(140, gap_us=33_000, accept="all", mra=0),
    # Stock takes longer over sending these than one REQ's retries last.
    "all_asked_many": Load(2500, accept="all", mra=0),
    # The first answer comes only after one timeout, or two.
    "late_fit": LATE_FIT,
    "later_fit": LATE_FIT._replace(accept_us=11_000_000),
    # Some REQs time out while others are answered.
    "late_spread": Load(1000, accept="spread", accept_us=5_000_000, mra=0, server="stock"),
    # Far more REQs from each host than are held, with not one place to spare.
    "long_far_fit": Load(2000, clients=2, separate=1, think_us=250, first_rtt_us=400_000,
                         rtt_us=400_000, accept="turn", accept_us=160, backlog=JUST_ENOUGH,
                         server="stock"),
}

# Made to break the rule, for "Where the rule ends" in performance.md. Unlike in lone_shaper, the
# link falls to its rate only once every host has had enough answers to be busy.
LIMITS = {
    "shaper": SHAPED._replace(connects=500, burst=800),
}

BY_NAME = NAMED | LARGE | LIMITS

GAINS = {
    "loss30": Gain("both_ends", times=5),
    "short_queue": Gain("both_ends", times=10),
    "first_contact": Gain("p90", under_us=50_000),
}

# For all the requests together, where they are served one after another. A sleeping handler stops
# the whole of the stock module, in this guest the clients' side too.
LONGEST_SERVICE_US = {"turn": 200_000_000, "handler": 10_000_000}
LONGEST_ARRIVAL_US = 30_000_000
# About how long stock takes to make an ID and send its REQ.
STOCK_CALL_US = 12


def draw(seed: int) -> Load:
    dice = random.Random(seed)

    def scale(least: int, most: int) -> int:
        """Each order of magnitude is as likely as the next."""
        return min(int(least * ((most + 1) / least) ** dice.random()), most)

    def maybe(chance: float, value: int) -> int:
        return value if dice.random() < chance else 0

    def pick(*choices: str) -> str:
        return choices[int(dice.random() * len(choices))]

    clients = maybe(0.3, scale(2, 50)) or maybe(0.1, 50) or 1
    peers = maybe(0.5 if clients == 1 else 0.2, scale(2, 1000)) or 1
    connects = max(scale(1, 1000), scale(1, 1000), clients, peers)
    rtt_us = maybe(0.7, scale(100, 500_000))
    jumps = dice.random() < 0.3
    rate = maybe(0.45, scale(100, 100_000))
    accept = pick("turn", "turn", "parallel", "parallel", "spread", "all", "handler")
    accept_us = maybe(0.7, scale(100, 5_000_000))
    if accept in LONGEST_SERVICE_US:
        accept_us = min(accept_us, LONGEST_SERVICE_US[accept] // connects)
    client, server = pick("ours/ours", "ours/ours", "ours/stock", "ours/stock",
                          "stock/ours").split("/")
    return Load(
        connects, clients, peers,
        known=maybe(0.6, peers),
        gap_us=min(maybe(0.45, scale(200, 200_000)), LONGEST_ARRIVAL_US // connects),
        teardown=pick("destroy", "disconnect"),
        first_rtt_us=maybe(0.7, scale(100, 500_000)) if jumps else rtt_us,
        jump_ms=maybe(0.5 * jumps, scale(1, 5000)),
        rtt_us=rtt_us,
        loss_ppm=maybe(0.4, max(scale(5000, 600_000), scale(5000, 600_000))),
        rate=rate,
        depth=maybe(0.5 * bool(rate), scale(8, 1024)),
        accept=accept,
        accept_us=accept_us,
        mra=maybe(0.6, 1),
        backlog=maybe(0.35 * (accept not in ("all", "handler")), scale(1, 256)),
        reject_percent=maybe(0.3, int(pick("10", "50", "100"))),
        client=client,
        server=server)


class Dice(random.Random):
    def scale(self, least: float, most: float) -> float:
        return least * math.pow(most / least, self.random())

    def pick(self, *choices: T) -> T:
        return choices[int(self.random() * len(choices))]


def draw_quiet(seed: int) -> Load:
    """Many hosts with a few connects each, on a link that is about full.

    The hosts share no budget, so this is where one needless copy from each does most harm.
    """
    dice = Dice(f"quiet{seed}")
    scale, pick = dice.scale, dice.pick
    hosts = pick(50, 50, int(scale(10, 50)))
    clients, peers = pick((hosts, 1), (hosts, 1), (1, hosts))
    rate = int(scale(10, 1000))
    # A connect sends two packets toward the server.
    gap_us = int(2e6 / rate / scale(0.8, 3))
    rtt_us = pick(0, 0, int(scale(100, 500_000)))
    client, server = pick(("ours", "ours"), ("ours", "stock") if peers == 1 else ("stock", "ours"))
    return Load(
        hosts * pick(1, int(scale(1, 4)), int(scale(2, 21))), clients, peers,
        known=pick(0, peers, peers),
        gap_us=pick(0, gap_us, gap_us, gap_us),
        first_rtt_us=pick(0, rtt_us),
        rtt_us=rtt_us,
        loss_ppm=pick(0, 0, 0, int(scale(5000, 100_000))),
        rate=rate,
        accept=pick("parallel", "spread"),
        accept_us=pick(0, 0, int(scale(1000, 5_000_000))),
        mra=pick(0, 1),
        client=client,
        server=server)


def draw_after_loss(seed: int) -> Load:
    """The same, for hosts that have all lost a packet, with a pause of over 1 s since."""
    load = draw_quiet(seed)
    return load._replace(known=load.peers, past_loss=1)


def draw_after_recent_loss(seed: int) -> Load:
    """The same, where the hosts repaired that loss early, and the pause is only just over 1 s."""
    return draw_after_loss(seed)._replace(past_loss=2)


def draw_incast(seed: int) -> Load:
    """Many hosts that start together, into a backlog or a queue that a quick burst overflows.

    Whichever module sends faster loses more, and a host with a few connects repairs few.
    """
    dice = Dice(f"incast{seed}")
    scale, pick = dice.scale, dice.pick
    clients = pick(50, int(scale(5, 50)))
    peers = pick(1, 1, int(scale(2, 6)))
    rtt_us = pick(0, int(scale(100, 500_000)), int(scale(10_000, 500_000)))
    load = Load(int(clients * scale(1, 20)), clients, peers,
                known=pick(0, peers),
                first_rtt_us=pick(0, rtt_us, rtt_us),
                rtt_us=rtt_us,
                server=pick("ours", "stock", "stock"))
    return pick(
        load._replace(backlog=int(scale(4, 64)), accept_us=pick(0, int(scale(10, 1000)))),
        load._replace(rate=int(scale(10_000, 100_000)), depth=int(scale(8, 256))))


def draw_even_incast(seed: int) -> Load:
    """The same at a rate that both modules keep up with, as hosts with their own CPUs would."""
    load = draw_incast(seed)
    scale = Dice(f"j{seed}").scale
    gap_us = int(scale(70, 300))
    if load.backlog:
        return load._replace(gap_us=gap_us,
                             accept_us=int(gap_us * load.backlog * load.peers * scale(0.5, 3)))
    return load._replace(gap_us=gap_us, rate=int(2e6 / gap_us / scale(1, 5)))


def draw_small_burst(seed: int) -> Load:
    """One host's burst to a near peer, too small to earn many copies, that only just fits."""
    dice = Dice(f"k{seed}")
    scale, pick = dice.scale, dice.pick
    load = Load(int(scale(4, 64)), known=pick(0, 1), server=pick("ours", "stock", "stock"))
    rtt_us = pick(0, int(scale(50, 2000)))
    load = load._replace(first_rtt_us=rtt_us, rtt_us=rtt_us)
    return pick(
        load._replace(backlog=max(1, int(load.connects / scale(1, 4))),
                      accept_us=pick(0, int(scale(10, 1000)))),
        load._replace(rate=int(scale(5000, 100_000)),
                      depth=max(2, int(load.connects / scale(1, 8)))))


def draw_medium_burst(seed: int) -> Load:
    """The same with more connects than a port's holds last for, and the least room for stock.

    Some break the rule, as performance.md says under "Where the rule ends".
    """
    dice = Dice(f"m{seed}")
    load = draw_small_burst(seed)._replace(connects=int(dice.scale(65, 500)))
    if load.backlog:
        return load._replace(backlog=JUST_ENOUGH)
    return load._replace(depth=JUST_ENOUGH, rate=int(dice.scale(15_000, 100_000)))


def draw_large_burst(seed: int) -> Load:
    """Thousands of connects with nothing in their way, where any pacing can only cost time."""
    dice = Dice(f"b{seed}")
    scale, pick = dice.scale, dice.pick
    rtt_us = pick(0, 0, int(scale(100, 20_000)))
    return Load(int(scale(1000, 5000)), pick(1, 2, int(scale(3, 50)), 50),
                known=pick(0, 1),
                first_rtt_us=rtt_us,
                rtt_us=rtt_us,
                server=pick("ours", "stock"),
                accept=pick("parallel", "handler"))


def draw_busy_jump(seed: int) -> Load:
    """Many hosts on a link that is about full, whose round trip jumps once all may probe."""
    dice = Dice(f"x{seed}")
    scale, pick = dice.scale, dice.pick
    answers_to_be_busy = 8
    hosts = pick(50, 50, int(scale(10, 50)))
    rate = int(scale(2 * hosts, 2000))
    gap_us = int(2e6 / rate * scale(0.8, 1.6))
    return Load(hosts * (answers_to_be_busy + pick(1, 1, 2, 4)), hosts,
                known=1,
                gap_us=gap_us,
                rate=rate,
                rtt_us=int(scale(20_000, 500_000)),
                jump_ms=hosts * answers_to_be_busy * gap_us // 1000,
                server=pick("ours", "stock"))


def draw_host_incast(seed: int) -> Load:
    """Separate hosts that connect flat out, into a backlog or a queue that is only about enough.

    A server or link takes their requests at between their own rate and a fifth of it.
    """
    dice = Dice(f"h{seed}")
    scale, pick = dice.scale, dice.pick
    clients = pick(50, int(scale(2, 50)), int(scale(2, 10)))
    each = int(scale(2, min(200, 2000 / clients)))
    think_us = pick(0, int(scale(1, 300)))
    rtt_us = pick(int(scale(2, 100)), int(scale(100, 500_000)))
    load = Load(clients * each, clients,
                known=pick(0, 1),
                separate=1,
                skew_us=pick(0, int(scale(10, 10_000))),
                think_us=think_us,
                first_rtt_us=rtt_us,
                rtt_us=rtt_us,
                server=pick("ours", "stock", "stock"))
    arriving_us = each * (STOCK_CALL_US + think_us) + load.skew_us
    serving_us = arriving_us * scale(1, 5)
    room = max(2, int(load.connects * (1 - arriving_us / serving_us) * scale(0.7, 1.5)))
    return pick(
        load._replace(backlog=room, accept="turn", accept_us=math.ceil(serving_us / load.connects)),
        load._replace(depth=room, rate=int(1e6 * load.connects / serving_us)))


def draw_exact_fit(seed: int) -> Load:
    """The same with not one place to spare for stock, so that to be any faster is to lose."""
    load = draw_host_incast(seed)
    return load._replace(depth=JUST_ENOUGH) if load.depth else load._replace(backlog=JUST_ENOUGH)


def draw_long_fit(seed: int) -> Load:
    """An exact fit for more REQs from each host than stock's window on 7.x holds.

    That window then decides the room, so any REQ that is sent beyond it is dropped.
    """
    dice = Dice(f"f{seed}")
    scale, pick = dice.scale, dice.pick
    clients = pick(1, 2, int(scale(2, 8)))
    think_us = pick(0, int(scale(1, 300)))
    rtt_us = pick(int(scale(2, 10_000)), int(scale(10_000, 500_000)))
    load = Load(clients * int(scale(150, 2000 / clients)), clients,
                known=pick(0, 1),
                separate=1,
                think_us=think_us,
                first_rtt_us=rtt_us,
                rtt_us=rtt_us,
                mra=pick(0, 1),
                server=pick("ours", "stock", "stock"))
    serving_us = (STOCK_CALL_US + think_us) / clients * scale(1, 5)
    return pick(
        load._replace(backlog=JUST_ENOUGH, accept="turn", accept_us=math.ceil(serving_us)),
        load._replace(backlog=JUST_ENOUGH, accept=pick("parallel", "spread"),
                      accept_us=int(scale(10_000, 5_000_000))),
        load._replace(depth=JUST_ENOUGH, rate=int(1e6 / serving_us)))


# By the letter before the seed.
DRAWS = {"": draw, "q": draw_quiet, "w": draw_after_loss, "r": draw_after_recent_loss,
         "i": draw_incast, "j": draw_even_incast, "k": draw_small_burst, "m": draw_medium_burst,
         "b": draw_large_burst, "x": draw_busy_jump, "h": draw_host_incast, "e": draw_exact_fit,
         "f": draw_long_fit}
# Before the name of a load, this makes its clients separate hosts.
SEPARATE = "separate:"


def find(name: str) -> Load:
    if name.startswith(SEPARATE):
        return find(name.removeprefix(SEPARATE))._replace(separate=1)
    if name in BY_NAME:
        return BY_NAME[name]
    kind = name.rstrip(string.digits)
    return DRAWS[kind](int(name.removeprefix(kind)))
