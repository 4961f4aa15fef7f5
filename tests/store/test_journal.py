import pytest

from skillmem.store.journal import JournalCheckpoint


@pytest.fixture
def written(world):
    for number in range(4):
        world.add(f"note-{number}", f"Text number {number}", compare=False)
    return world


def test_an_untouched_journal_passes_and_holds_no_text(written):
    assert written.store.journal.faults() == []
    assert not any(word in str(list(written.store.journal.entries())) for word in ("Text", "note-"))


@pytest.mark.parametrize(
    ("sql", "fault"),
    [
        ("UPDATE journal SET origin = 'owner' WHERE seq = 2", "entry 2 was changed"),
        ("DELETE FROM journal WHERE seq = 2", "entries 2 to 2 were removed"),
        ("DELETE FROM journal WHERE seq = 1", "entries 1 to 1 were removed"),
        ("DELETE FROM journal WHERE seq > 2", "cut off"),
        ("DELETE FROM journal", "cut off"),
    ],
)
def test_verify_names_a_changed_removed_or_cut_off_entry(written, sql, fault):
    written.store.db.execute(sql)
    assert fault in written.cli("verify", code=1)


def test_later_writes_do_not_hide_a_cut(written):
    written.store.db.execute("DELETE FROM journal WHERE seq = 4")
    for number in range(3):
        written.add(f"later-{number}", f"Later text {number}", compare=False)
    assert "cut off" in written.store.journal.faults()[0]


def test_control_without_the_anchor_a_cut_goes_unnoticed(written, monkeypatch):
    written.store.db.execute("DELETE FROM journal WHERE seq = 4")
    monkeypatch.setattr(JournalCheckpoint, "read", lambda self: (0, ""))
    assert written.store.journal.faults() == []


def test_a_failed_transaction_leaves_no_entry(written):
    head = written.store.journal.head()

    def fail():
        with written.store.transaction():
            written.store.journal.append("written")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert (written.store.journal.head(), written.store.journal.faults()) == (head, [])
