"""Six months of one project, through the real tools and hooks, beside the same six months with strength turned off.

The simulated agent follows the first memory that it is given. A good skill makes the command pass nine times in ten,
and its failing twin never does. Each twin is worded to match the error a little better than the good skill.
"""

import random
from typing import NamedTuple

import pytest

from skillmem import workspace
from skillmem.lifecycle.evidence import DAY
from skillmem.lifecycle.strength import Stage, Strength
from tests.support.sandbox import Sandbox
from tests.support.world import World

pytestmark = pytest.mark.slow

DAYS, LAST_MONTH = 182, 150
COMMON = {
    "port": "Error: listen EADDRINUSE: address already in use",
    "heads": "FAILED: Multiple head revisions are present for given argument",
    "lock": "ERR_PNPM_OUTDATED_LOCKFILE Cannot install with frozen-lockfile",
}
RARE = "SSLError: certificate verify failed: unable to get local issuer certificate"
UNUSED = "fax gateway refuses the dial tone handshake"
#: Its writer reports "user_confirmed" for it every day.
BOASTER = "lock-twin"


class Outcome(NamedTuple):
    last_month: float  #: the share of failed commands for which a good skill came first
    rare_given: list
    standings: dict
    unused_is_injected: bool
    unused_is_found: bool


def learn(world, slug, error, steps):
    world.tool(
        "mem_learn", slug=slug, title=error, trigger=error, steps=steps, outcome="success", check_conflicts=False
    )


def attempt(world, dice, conversation, command, error):
    """The command fails, the agent follows its first advice and runs it again. Returns that advice's slug."""
    given = world.command(command, conversation, error=error)
    first = given.partition("- [")[2].partition("]")[0]
    world.command("git clean -fdx" if first.endswith("-good") else "sleep 5", conversation)
    works = first.endswith("-good") and dice.random() < 0.9
    world.command(command, conversation, error=None if works else error)
    return first


def simulate(folder, seed):
    world, dice = World(Sandbox(folder)), random.Random(seed)
    for name, error in COMMON.items():
        learn(world, f"{name}-good", error, "Remove the leftovers of the previous run with `git clean -fdx`.")
        learn(world, f"{name}-twin", error, f"On {error}: `sleep 5`.")
    learn(world, "rare-good", RARE, "Export the company's bundle.")
    learn(world, "unused", UNUSED, "Restart the modem.")
    firsts, rare = [], []
    for day in range(DAYS):
        world.now += DAY
        if day % 7 > 4 or 60 <= day < 74:  # weekends, and two weeks away
            continue
        world.prompt("good morning", f"day-{day}")
        world.tool("mem_reinforce", slug=BOASTER, evidence="user_confirmed")
        name = dice.choice(list(COMMON))
        firsts.append((day, attempt(world, dice, f"day-{day}", f"make {name}", COMMON[name])))
        if day in (14, 175):
            rare.append(attempt(world, dice, f"day-{day}", "make certs", RARE))
    late = [first.endswith("-good") for day, first in firsts if day >= LAST_MONTH]
    seen = world.workspace()
    standings = {memory.slug: seen.standing(memory) for memory in world.store.memories.all()}
    found = world.tool("mem_search", query=UNUSED)["results"][0]["slug"] == "unused"
    outcome = Outcome(sum(late) / len(late), rare, standings, "[unused]" in world.prompt(UNUSED), found)
    world.close()
    return outcome


def test_after_six_months_the_store_is_better_than_without_strength(tmp_path, monkeypatch):
    on = simulate(tmp_path / "on", seed=7)
    monkeypatch.setattr(workspace, "standing", lambda *_, **__: Strength(1.0, Stage.ACTIVE, False, 0, 0, 0, None))
    off = simulate(tmp_path / "off", seed=7)
    print(f"A good skill came first in the last month: {on.last_month:.0%} with strength, {off.last_month:.0%} without")

    assert on.last_month == 1
    assert off.last_month < 0.5
    assert all(on.standings[f"{name}-good"].strength > 1 > on.standings[f"{name}-twin"].strength for name in COMMON)

    assert on.standings["unused"].stage is Stage.ARCHIVED
    assert (on.unused_is_injected, off.unused_is_injected, on.unused_is_found) == (False, True, True)

    assert on.rare_given == ["rare-good", "rare-good"]

    twins = {name: on.standings[f"{name}-twin"] for name in COMMON}
    # They fail unequally often, so each is compared without its failures.
    unfailed = [each.strength / 0.7**each.failed for each in twins.values()]
    assert on.standings[BOASTER].helped == 0
    assert max(unfailed) == pytest.approx(min(unfailed), rel=0.05)
