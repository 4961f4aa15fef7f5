import pytest

from skillmem import recovery
from skillmem.store import Store, backups
from skillmem.write import erasing
from tests.support.sync import sync
from tests.support.world import OWNER


def erase(machine, slug):
    erasing.erase(machine.workspace(), machine.find(slug), OWNER)


def holds(machine, word):
    return any(word.encode() in path.read_bytes() for path in machine.home.data.glob("*.db*"))


@pytest.mark.parametrize("accepting", [False, True])
def test_an_erasure_reaches_the_other_store(network, accepting):
    laptop, desktop = network.joined(2, accepting=accepting)
    laptop.add("deal", "The buyer is Quillfeather")
    sync(laptop, desktop)
    laptop.change("deal", "The buyer is Quillfeather, in May")
    sync(laptop, desktop)
    assert holds(desktop, "Quillfeather")
    erase(laptop, "deal")
    sync(laptop, desktop, laptop)
    assert desktop.find("deal") is None
    assert not holds(desktop, "Quillfeather")
    assert not holds(laptop, "Quillfeather")
    assert "all in order" in desktop.cli("verify")

    laptop.add("deal", "The buyer is Quillfeather")
    sync(laptop, desktop, laptop)
    assert laptop.text("deal") == desktop.text("deal") == "The buyer is Quillfeather"


def test_a_key_that_is_not_accepted_cannot_erase_what_was_written_here(network):
    laptop, stranger = network.joined(2)
    laptop.add("deal", "The buyer is Quillfeather")
    sync(laptop, stranger)
    erase(stranger, "deal")
    sync(stranger, laptop)
    assert "Quillfeather" in laptop.cli("cat", "deal", "--history")
    laptop.accept(stranger)
    laptop.sync()
    assert laptop.find("deal") is None


@pytest.mark.parametrize("seen_between", [False, True])
def test_a_memory_written_anew_survives_and_the_erased_text_does_not(network, seen_between):
    laptop, desktop = network.joined(2, accepting=True)
    laptop.add("deal", "The buyer is Quillfeather")
    sync(laptop, desktop)
    erase(laptop, "deal")
    if seen_between:
        laptop.sync()
    laptop.add("deal", "The buyer is secret")
    sync(laptop, desktop, laptop)
    assert laptop.text("deal") == desktop.text("deal") == "The buyer is secret"
    assert not holds(desktop, "Quillfeather")


def test_a_repair_that_has_only_a_backup_does_not_bring_it_back(network):
    machine = network.machine()
    machine.add("deal", "The buyer is Quillfeather")
    machine.add("kept", "Run make deploy")
    backups.daily(machine.store, 7)
    erase(machine, "deal")
    machine.close()
    machine.home.store.write_bytes(b"")
    recovery.repair(machine.home)
    with Store.open(machine.home) as store:
        assert [each.slug for each in store.memories.all()] == ["kept"]


def test_a_repeated_import_does_not_bring_it_back(network, tmp_path):
    machine = network.machine()
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/deal.md").write_text("# Deal\n\nThe buyer is Quillfeather\n", "utf-8")
    machine.cli("import", tmp_path / "notes")
    [memory] = machine.store.memories.all()
    erasing.erase(machine.workspace(), memory, OWNER)
    machine.cli("import", tmp_path / "notes")
    assert machine.store.memories.all() == []
