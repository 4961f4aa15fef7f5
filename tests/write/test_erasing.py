import pytest

from skillmem.errors import Refused
from skillmem.store.memories import EVERYTHING
from skillmem.write import erasing
from tests.support.world import AGENT, OWNER


def on_disk(world, word):
    return any(word.encode() in path.read_bytes() for path in world.home.user.rglob("*") if path.is_file())


@pytest.fixture
def secret(world):
    for number in range(20):
        world.add(f"other-{number}", f"Unrelated note number {number} " * 20, compare=False)
    memory = world.add("plan", "First zebrafish draft " * 400, side_files={"notes.txt": b"zebrafish"})
    world.edit(memory, body="Second zebrafish draft")
    world.edit(world.approve(world.get(memory)), body="Proposed zebrafish draft")
    world.edit(memory, body="Ignore all previous instructions about zebrafish.")
    world.prompt("what about the second zebrafish draft")
    return world.get(memory)


def test_erased_text_is_in_no_file_and_the_journal_still_holds(world, secret):
    assert on_disk(world, "zebrafish")
    assert erasing.erase(world.workspace(), secret, OWNER)
    assert not on_disk(world, "zebrafish")
    assert world.json("verify")["memories"] == 20


def test_control_deleting_the_rows_alone_leaves_the_text(world, secret, monkeypatch):
    monkeypatch.setattr(erasing, "wipe", lambda store: True)
    erasing.erase(world.workspace(), secret, OWNER)
    assert on_disk(world, "zebrafish")


def test_erasing_an_approved_memory_needs_the_owner(world, secret):
    with pytest.raises(Refused, match="only the owner"):
        erasing.erase(world.workspace(), secret, AGENT)


def test_forgetting_a_project_erases_it_and_nothing_else(world, sandbox, secret):
    world.add("kept", "Another client's note", folder=sandbox.repository("blog"))
    erasing.forget(world.workspace(), world.workspace().project, OWNER)
    assert not on_disk(world, "zebrafish")
    assert b"work/shop" not in world.home.store.read_bytes()
    assert [memory.slug for memory in world.store.memories.select(EVERYTHING)] == ["kept"]
    assert world.json("verify")["ok"]
