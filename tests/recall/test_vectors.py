import random
import stat
from contextlib import closing
from unittest.mock import Mock

import apsw
import pytest

from skillmem.memory import Kind
from skillmem.recall import index, models, semantic, vector_updates
from skillmem.recall.engine import Recaller
from skillmem.recall.vector_updates import embed_pending, erase_vectors
from skillmem.recall.vectors import Vectors, discard
from tests.support.recall import Thesaurus
from tests.support.sandbox import WINDOWS

pytestmark = pytest.mark.semantic
SYNONYMS = "mend automobile tyre"


@pytest.fixture
def model(shelf):
    shelf.use(model := Thesaurus(shelf.home))
    shelf.add("car", "Repair a car wheel")
    return model


def test_vectors_follow_edits_and_retirements(shelf, model):
    shelf.recaller.warm()
    assert shelf.given(SYNONYMS) == ["car"]
    shelf.add("car", "Bake bread")
    assert shelf.given(SYNONYMS) == []
    memory = shelf.add("car", "Repair a car wheel")
    assert shelf.given(SYNONYMS) == ["car"]
    shelf.retire(memory)
    assert shelf.given(SYNONYMS) == []
    assert WINDOWS or stat.S_IMODE(shelf.home.vectors.stat().st_mode) == 0o600


def test_of_a_backlog_a_prompt_embeds_only_the_newest_and_words_find_the_rest(shelf, model):
    with shelf.store.transaction():
        for number in range(120):
            shelf.add(f"n{number}", f"Note {number}")
        shelf.add("new", "Repair the wheel of a car")
    assert shelf.given(SYNONYMS) == ["new"]
    assert len(model.encoded) < 10
    assert "car" in shelf.search("repair a car wheel")
    assert embed_pending(shelf.store, model, limit=8) == 8
    steps = []
    assert embed_pending(shelf.store, model, progress=lambda *step: steps.append(step)) == steps[-1][0] == steps[-1][1]
    assert embed_pending(shelf.store, model) == 0
    assert set(shelf.search(SYNONYMS, limit=2)) == {"car", "new"}


def test_the_residents_copy_gives_the_answers_of_a_lone_hook(shelf, model):
    dice, words = random.Random(1), [f"word{number}" for number in range(30)]
    shelf.recaller.warm()
    for _ in range(3):
        with shelf.store.transaction():
            for number in dice.sample(range(150), 80):
                fields = {"scope": "ab"[number % 2], "kind": dice.choice([Kind.NOTE, Kind.SKILL])}
                shelf.add(f"n{number}", " ".join(dice.sample(words, 2)), **fields)
        embed_pending(shelf.store, model)
        for scopes, kinds in ((None, None), (["a"], None), (["b"], [Kind.SKILL]), (["none"], None)):
            query = " ".join(dice.sample(words, 2))
            with closing(Recaller(shelf.store, shelf.home, True, model)) as lone:
                assert lone.search(query, scopes, kinds=kinds, limit=20) == shelf.recaller.search(
                    query, scopes, kinds=kinds, limit=20
                )


def spoil(path, damage):
    if damage.split()[0].isupper():
        with closing(apsw.Connection(str(path))) as db:
            db.execute(damage)
        return
    whole = path.read_bytes()
    discard(path)
    if damage != "deleted":
        path.write_bytes({"garbage": b"garbage" * 1000, "half": whole[: len(whole) // 2], "empty": b""}[damage])


@pytest.mark.parametrize("mended_by", ["a prompt", "reindex"])
@pytest.mark.parametrize(
    "damage",
    [
        *("garbage", "deleted", "half", "empty", "DROP TABLE vectors", "PRAGMA user_version = 7"),
        *("UPDATE models SET change = 'text'", "UPDATE models SET build = CAST(x'ff' AS TEXT)"),
    ],
)
def test_damaged_vectors_are_made_again(shelf, model, damage, mended_by):
    embed_pending(shelf.store, model)
    spoil(shelf.home.vectors, damage)
    if mended_by == "reindex":
        embed_pending(shelf.store, model)
    assert shelf.given(SYNONYMS) == ["car"]
    assert shelf.recaller.mode == "hybrid"


@pytest.mark.posix
def test_vectors_deleted_under_a_resident_are_made_again(shelf, model):
    shelf.recaller.warm()
    assert shelf.given(SYNONYMS) == ["car"]
    shelf.home.vectors.unlink()
    assert embed_pending(shelf.store, model) == 1
    shelf.add("new", "Repair the wheel of a car")
    assert set(shelf.given(SYNONYMS)) == {"car", "new"}


def test_a_vector_of_the_wrong_length_is_made_again(shelf, model):
    embed_pending(shelf.store, model)
    spoil(shelf.home.vectors, "UPDATE vectors SET vector = x'00'")
    assert shelf.given(SYNONYMS) == ["car"]


def test_vectors_that_cannot_be_opened_leave_words_and_are_named(shelf, model, monkeypatch):
    monkeypatch.setattr(vector_updates, "Models", lambda home: model)
    shelf.home.vectors.mkdir()
    assert shelf.given("repair a car wheel") == ["car"]
    for limitation in (shelf.recaller.limitation, vector_updates.status(shelf.store, shelf.home, True).limitation):
        assert str(shelf.home.vectors) in limitation


@pytest.mark.parametrize("error", [apsw.FullError, apsw.IOError, apsw.CantOpenError])
def test_a_full_or_failing_disk_costs_no_vector(shelf, model, monkeypatch, error):
    embed_pending(shelf.store, model)
    with monkeypatch.context() as patch:
        patch.setattr(Vectors, "follow", Mock(side_effect=error))
        assert shelf.given("repair a car wheel") == ["car"]
    assert embed_pending(shelf.store, model) == 0


def test_all_are_made_again_even_where_an_open_file_cannot_be_deleted(shelf, model, monkeypatch):
    embed_pending(shelf.store, model)
    shelf.recaller.warm()
    monkeypatch.setattr(vector_updates, "discard", lambda path: None)
    vector_updates.forget_vectors(shelf.store)
    assert embed_pending(shelf.store, model) == 1
    assert shelf.given(SYNONYMS) == ["car"]


def test_locked_vectors_leave_words_and_say_so(shelf, model, monkeypatch):
    monkeypatch.setattr(semantic, "_LOCK_TIMEOUT_SECONDS", 0)
    with closing(Vectors(shelf.home.vectors, 0)) as other:
        other.db.execute("BEGIN IMMEDIATE")
        assert shelf.given("repair a car wheel") == ["car"]
        assert shelf.recaller.mode == "words"
    assert shelf.given(SYNONYMS) == ["car"]


def test_a_restored_store_does_not_meet_the_vectors_of_its_lost_future(shelf, model, tmp_path):
    shelf.store.copy_to(tmp_path / "backup.db")
    shelf.add("later", "Bake bread")
    embed_pending(shelf.store, model)
    with (
        closing(apsw.Connection(str(tmp_path / "backup.db"))) as old,
        shelf.store.db.backup("main", old, "main") as copy,
    ):
        copy.step()
    shelf.add("instead", "Repair the wheel of a car")
    assert set(shelf.given(SYNONYMS)) == {"car", "instead"}


def test_a_rebuilt_index_keeps_its_vectors_and_new_weights_do_not(shelf, model):
    assert embed_pending(shelf.store, model) == 1
    index.rebuild(shelf.store)
    assert embed_pending(shelf.store, model) == 0
    assert embed_pending(shelf.store, Thesaurus(shelf.home, "2")) == 1


def test_a_row_changed_behind_the_index_is_not_waited_for_forever(shelf, model):
    shelf.store.db.execute("UPDATE memories SET body = 'changed'")
    embed_pending(shelf.store, model)
    assert embed_pending(shelf.store, model) == 0


@pytest.mark.parametrize("erased", [True, False])
def test_erasing_takes_the_vector_out_of_the_file_even_without_the_extra(shelf, model, monkeypatch, erased):
    embed_pending(shelf.store, model)
    with closing(apsw.Connection(str(shelf.home.vectors))) as db:
        vector = db.execute("SELECT vector FROM vectors").get
    shelf.retire(shelf.store.memories.find("", "car"))
    monkeypatch.setattr(models, "missing_runtime", lambda: "no extra")
    if erased:
        erase_vectors(shelf.store)
    assert (vector not in b"".join(each.read_bytes() for each in shelf.home.data.glob("vectors.db*"))) is erased
