"""A remote can hold anything. What is past a limit is named, and the rest still syncs."""

import hashlib
import json
import random

import pytest

from skillmem.formats import frontmatter
from skillmem.lifecycle import evidence
from skillmem.lifecycle.evidence import EvidenceKind
from skillmem.review.verify import verify
from skillmem.sync import evidence as sync_evidence
from skillmem.sync import items, layout, run, status
from tests.support.caps import capped
from tests.support.sync import mutated, sync

pytestmark = pytest.mark.slow


@pytest.mark.posix
def test_huge_files_and_an_endless_tree_are_refused_under_a_cap(network):
    [machine] = network.joined(1)
    machine.sync()
    person, side = network.pusher(), b"\0" * 1_000_000
    sha256 = hashlib.sha256(side).hexdigest()
    listed = [f"{sha256} copy-{number}" for number in range(500)]
    aliases = "".join(f"a{level + 1}: &a{level + 1} [{f'*a{level},' * 9}]\n" for level in range(12))
    files = {
        "global/good.md": "Fine.",
        "global/huge.md": b"x" * (layout.MAX_TEXT_BYTES + 1),
        "global/aliases.md": f"---\na0: &a0 x\n{aliases}---\n",
        "global/deep.md": f"---\ntags: {'[' * 100_000}{']' * 100_000}\n---\n",
        "global/copies.md": frontmatter.join({"side_files": listed}, "The same side file, 500 times."),
        f"records/global/copies.d/file-{sha256}": side,
    }
    person.push(files)

    [remote] = json.loads(capped(machine.sandbox, "sync", "--json", code=0).stdout)["remotes"]

    causes = {"huge": "larger than", "aliases": "too many", "deep": "frontmatter", "copies": "bytes in all"}
    reasons = {each["file"]: each["reason"] for each in remote["skipped"]}
    assert [name for name, cause in causes.items() if cause not in reasons[f"global/{name}.md"]] == []
    assert machine.globals() == {"good": "Fine."}

    def git(*words, stdin=""):
        return person.sandbox.program("git", *words, cwd=person.folder, stdin=stdin, code=0).stdout.strip()

    entry = f"100644 blob {git('rev-parse', 'HEAD:README.md')}"
    for _ in range(5):
        tree = git("mktree", stdin="".join(f"{entry}\t{number:0200}\n" for number in range(100)))
        entry = f"040000 tree {tree}"
    git("push", "-q", "origin", f"{git('commit-tree', tree, '-p', 'HEAD', '-m', 'Ten billion files')}:main")

    assert "too many files" in capped(machine.sandbox, "sync", code=1).stdout
    assert machine.globals() == {"good": "Fine."}


def test_no_mangled_file_stops_a_sync_or_changes_an_approved_memory(network):
    [laptop] = network.joined(1)
    for number in range(12):
        laptop.rule(f"rule-{number}", f"Rule {number}.", tags=("ci",), everywhere=True, compare=False)
    before = laptop.globals()
    laptop.sync()
    person, chance = network.pusher(), random.Random(1)
    files = {}
    for slug in before:
        data = (person.folder / f"global/{slug}.md").read_bytes()
        folder = chance.choice(["projects/%20", "projects/a+", "projects/%FF", f"folders/_+{'0' * 16}", "memories"])
        parts = ("removed.md", "rival-0.md", "evidence-0.json", "unknown")
        paths = (f"global/{slug}.md", f"{folder}/{slug}.md", *(f"records/global/{slug}.d/{part}" for part in parts))
        files |= {path: mutated(chance, data) for path in paths}
    person.push(files)

    laptop.sync()
    head = network.head()
    laptop.sync()

    assert (laptop.globals(), all(map(laptop.trusts, before)), network.head()) == (before, True, head)
    assert not verify(laptop.workspace()).problems


def test_much_is_sent_in_portions_and_what_is_too_heavy_is_named(network, monkeypatch):
    laptop, desktop = network.joined(2)
    for number in range(run.MAX_PUSHES + 1):
        laptop.add(f"note-{number}", f"Note {number}.", everywhere=True, compare=False)
    laptop.add("heavy", "With a side file.", everywhere=True, side_files={"data": b"\0" * 101})
    monkeypatch.setattr(run, "PUSH_BYTES", 1)
    monkeypatch.setattr(items, "MAX_MEMORY_SIDE_BYTES", 100)

    sync(laptop, desktop)

    assert int(network.outsider.git("rev-list", "--count", "main", cwd=network.remote)) == run.MAX_PUSHES + 1
    assert desktop.globals().keys() == laptop.globals().keys() - {"heavy"}
    assert "bytes in all" in status.statuses(laptop.workspace())[0].problems["global/heavy.md"]


def test_slow_arrivals_let_other_writers_in_between_them(network, monkeypatch):
    laptop, desktop = network.joined(2)
    for number in range(2):
        laptop.add(f"note-{number}", f"Note {number}.", everywhere=True, compare=False)
    laptop.sync()
    pauses = []
    monkeypatch.setattr(run, "BATCH_SECONDS", -1)
    monkeypatch.setattr(run, "_yield_lock", lambda: pauses.append(desktop.store.db.in_transaction))

    desktop.sync()

    assert (desktop.globals(), set(pauses)) == (laptop.globals(), {False})


def test_a_stranger_cannot_pile_up_evidence_without_end(network, monkeypatch):
    laptop, stranger = network.joined(2)
    skill = laptop.add("flaky", "Pin the clock.")
    sync(laptop, stranger)
    monkeypatch.setattr(sync_evidence, "MAX_EVIDENCE_PER_MEMORY", 1)

    for conversation in ("one", "two"):
        evidence.record(stranger.store, stranger.find("flaky"), EvidenceKind.FIXED, conversation)
        sync(stranger, laptop)

    assert len(evidence.about(laptop.store, skill)) == 1


def test_side_files_that_both_sides_have_count_towards_no_limit(network, monkeypatch):
    laptop, desktop = network.joined(2)
    laptop.add("heavy", "With a side file.", everywhere=True, side_files={"data": b"\0" * 101})
    sync(laptop, desktop)
    monkeypatch.setattr(items, "MAX_MEMORY_SIDE_BYTES", 100)
    laptop.change("heavy", "Reworded.")
    sync(laptop, desktop)
    assert desktop.text("heavy") == "Reworded."
