import pytest

from skillmem.review import verify as review_verify
from skillmem.review.verify import verify


@pytest.fixture
def note(world):
    lists = {"tags": ("a", 'б"'), "topics": ("t",), "files": ("src\\*.py",)}
    return world.add("заметка", 'Any "text" 😀\n\twith\\escapes', expires_at=2_000_000_000, **lists)


def test_only_memories_with_an_approval_or_a_side_file_are_checked_the_long_way(world, note, monkeypatch):
    world.add("plain", "Plain text", everywhere=True)
    world.rule("rule", "Lint first.")
    world.add("script", "Run the script", side_files={"run.sh": b"true"})
    checked = []
    monkeypatch.setattr(review_verify, "_flaws", lambda workspace, memory, recorded: checked.append(memory.slug) or ())

    verdict = verify(world.workspace())

    assert (checked, verdict.memories, verdict.approved) == (["rule", "script"], 4, 1)


@pytest.mark.parametrize(
    "change",
    [
        *(f"{column} = {column} || 'x'" for column in ("scope", "slug", "title", "body", "tags")),
        *(f"{column} = '[]'" for column in ("tags", "topics", "files")),
        "topics = topics || ',' || files, files = ''",
        "kind = 'user'",
        "state = 'retired'",
        "expires_at = NULL",
        'attachments = \'[["run.sh", "00"]]\'',
    ],
)
def test_any_change_to_an_unapproved_row_is_named(world, note, change):
    assert verify(world.workspace()).problems == []
    world.store.db.execute(f"UPDATE memories SET {change}")
    assert "changed or added outside skillmem" in verify(world.workspace()).problems[0]


def test_a_deleted_approval_and_a_deleted_row_are_noticed(world, note):
    world.rule("rule", "Lint first.")
    world.store.db.execute("DELETE FROM approvals; DELETE FROM memories WHERE id = ?", (note.id,))
    assert verify(world.workspace()).problems == [
        "rule: its approval was deleted outside skillmem.",
        "1 of the memories in the journal are gone from the store.",
    ]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ("""UPDATE journal SET event = 'withdrawn', detail = '{"approvals": 5}'""", "entry 1 was changed"),
        ("UPDATE memories SET body = CAST(x'ff' AS TEXT)", "not UTF-8"),
    ],
)
def test_junk_in_a_row_is_a_problem_and_no_crash(world, note, change, problem):
    world.store.db.execute(change)
    assert problem in world.cli("verify", code=1)
