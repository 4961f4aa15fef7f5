"""Five stores, random work and a hostile network: all end the same, and no text that was acknowledged is lost."""

import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress

import pytest

from skillmem.git import Git
from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import EvidenceKind
from skillmem.review import decisions
from skillmem.review.verify import verify
from skillmem.store.journal import Journal
from skillmem.sync import conflicts, merge, run, setup
from skillmem.trust.ledger import ApprovalLedger
from tests.support.sandbox import BIN
from tests.support.sync import sync
from tests.support.world import OWNER

pytestmark = pytest.mark.slow
SLUGS = ("deploy", "lint", "release", "style", "tone")


class Killed(BaseException):
    """Nothing catches it, and open transactions are lost, as with a signal."""


class Story:
    def __init__(self, network, seed, *, remotes=1):
        self.network, self.random = network, random.Random(seed)
        self.machines = network.joined(5, accepting=True)
        self.remotes = [network.remote, *(network.bare(f"mirror-{number}") for number in range(1, remotes))]
        for remote in self.remotes[1:]:
            for machine in self.random.sample(self.machines, 3):
                setup.add(machine.workspace(), str(remote))
        #: Texts that were saved, and that nobody has since replaced, removed or declined with them in view.
        self.owed = set()
        self.faults = Counter()

    def tell(self, length):
        acts = {self.write: 9, self.remove: 2, self.approve: 2, self.reinforce: 1, self.decide: 2, self.sync: 7}
        acts |= {self.rejected: 1, self.unreachable: 1, self.raced: 2, self.killed: 4}
        deck = [act for act, count in acts.items() for _ in range(count * length)]
        for act in self.random.sample(deck, len(deck)):
            self.network.now += 1
            act(self.random.choice(self.machines), self.random.choice(SLUGS))

    def write(self, machine, slug):
        body, replaced = f"Note {self.network.now} about {slug}.", machine.text(slug)
        assert machine.save(slug, body, author=OWNER, reason="test", compare=False).memory.body == body
        self.owed = (self.owed - {replaced}) | {body}

    def remove(self, machine, slug):
        if machine.text(slug):
            waiting = machine.store.proposals.waiting(machine.find(slug))
            self.owed -= {machine.text(slug), *(each.content.body for each in waiting if each.content)}
            machine.remove(slug)

    def approve(self, machine, slug):
        if machine.text(slug):
            machine.untrust(slug) if machine.trusts(slug) else machine.approve(machine.find(slug))

    def reinforce(self, machine, slug):
        if machine.text(slug):
            evidence.record(machine.store, machine.find(slug), EvidenceKind.FIXED, str(self.network.now))

    def decide(self, machine, slug, reason=None):
        for proposal in machine.store.proposals.waiting():
            memory = machine.store.memories.get(proposal.memory_id)
            if memory.slug == slug and reason in (None, proposal.reason):
                # A declined text is refused on that machine for good, so stores would rightly differ over it.
                self.owed.discard(machine.text(slug))
                if proposal.content is None:
                    return self.remove(machine, slug)
                return decisions.accept(machine.workspace(), proposal, memory, OWNER.owner)
        return None

    def sync(self, machine, slug):
        machine.sync()

    def rejected(self, machine, slug):
        hook = self.random.choice(self.remotes) / "hooks/pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text("#!/bin/sh\nexit 1\n")
        hook.chmod(0o700)
        self.write(machine, slug)
        self.faults["rejected"] += "refused the push" in "".join(machine.errors())
        hook.unlink()

    def unreachable(self, machine, slug):
        remote = self.random.choice(self.remotes)
        away = remote.rename(remote.with_name("away"))
        self.faults["unreachable"] += "cannot be reached" in "".join(machine.errors())
        away.rename(remote)

    def raced(self, machine, slug):
        """Another machine pushes between this one's fetch and its push."""
        other = self.random.choice([each for each in self.machines if each is not machine])
        self.write(machine, slug)
        attempt = Git.attempt

        def overtaken(git, *words, **options):
            if "push" in words:
                patch.undo()
                self.network.now += 1
                self.write(other, self.random.choice(SLUGS))
                other.sync()
                self.faults["raced"] += 1
            return attempt(git, *words, **options)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Git, "attempt", overtaken)
            machine.sync()

    def killed(self, machine, slug):
        with self.fuse(self.random.randrange(1, 25)), suppress(Killed):
            machine.sync()

    @contextmanager
    def fuse(self, length):
        """Die after that many steps that outlast a process: a git command, a commit of the store, a ledger line."""

        def fused(step):
            def run(*arguments, **options):
                nonlocal length
                result = step(*arguments, **options)
                if not (length := length - 1):
                    self.faults["killed"] += 1
                    raise Killed
                return result

            return run

        with pytest.MonkeyPatch.context() as patch:
            for owner, name in ((Git, "attempt"), (Journal, "committed"), (ApprovalLedger, "append")):
                patch.setattr(owner, name, fused(getattr(owner, name)))
            yield

    def settle(self):
        """Sync until nothing moves. An unsigned change to an approved memory moves only when its owner says so."""
        for _ in range(20):
            before = self.heads()
            for machine in self.machines:
                machine.sync()
                for slug in SLUGS:
                    self.decide(machine, slug, merge.ELSEWHERE)
            if self.heads() == before:
                return
        pytest.fail("the machines never came to rest")

    def heads(self):
        tips = [self.network.outsider.git("for-each-ref", cwd=remote) for remote in self.remotes]
        return tips, [machine.store.journal.head() for machine in self.machines]

    def view(self, machine):
        def about(slug):
            helped = machine.workspace().standing(machine.find(slug)).helped
            return machine.text(slug), machine.trusts(slug), helped

        slugs = [each.slug for each in machine.store.memories.all()]  # a namesake gets a slug of its own
        return {slug: about(slug) for slug in slugs if machine.text(slug)}, sorted(machine.proposals())

    def lost(self):
        memories, waiting = self.view(self.machines[0])
        return self.owed - {text for text, *_ in memories.values()} - set(waiting)

    def check(self):
        self.settle()
        views = [self.view(machine) for machine in self.machines]
        assert views == [views[0]] * 5
        assert self.lost() == set()
        assert [verify(machine.workspace()).problems for machine in self.machines] == [[]] * 5


@pytest.mark.posix
def test_five_stores_converge_and_lose_nothing(network):
    story = Story(network, seed=1, remotes=2)

    story.tell(2)

    story.check()
    assert story.owed
    assert set(+story.faults) == {"rejected", "unreachable", "raced", "killed"}


def test_the_story_notices_a_lost_text(network, monkeypatch):
    story = Story(network, 0)
    story.machines = story.machines[:2]
    story.write(story.machines[0], "deploy")
    sync(*story.machines)
    monkeypatch.setattr(conflicts, "queue_for_review", lambda *arguments: None)
    for machine in story.machines:
        network.now += 1
        story.write(machine, "deploy")

    story.settle()

    assert len(story.lost()) == 1


@pytest.mark.posix
def test_a_process_that_is_killed_midway_loses_nothing(network):
    laptop, desktop = network.joined(2)
    for number in range(3 * run.BATCH_MEMORIES):
        laptop.add(f"note-{number}", f"Note {number}.", everywhere=True, compare=False)
    laptop.sync()
    desktop.add("mine", "From the desktop.", everywhere=True)

    with subprocess.Popen([BIN / "skillmem", "sync"], env=desktop.sandbox.env, cwd=desktop.sandbox.folder) as process:
        while process.poll() is None and len(desktop.globals()) == 1:
            time.sleep(0.002)
        process.kill()

    assert process.returncode == -signal.SIGKILL
    sync(desktop, laptop)
    assert len(desktop.globals()) == 3 * run.BATCH_MEMORIES + 1
    assert (desktop.globals(), desktop.proposals()) == (laptop.globals(), [])
