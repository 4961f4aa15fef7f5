import random
import stat
from contextlib import closing

import apsw
import pytest

from skillmem.memory import Kind
from skillmem.recall import index, meaning, models, upkeep
from skillmem.recall.engine import Recaller
from skillmem.recall.upkeep import embed_pending, erase_vectors
from skillmem.recall.vectors import Vectors, discard
from tests.support.recall import Thesaurus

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
    assert stat.S_IMODE(shelf.home.vectors.stat().st_mode) == 0o600


def test_of_a_backlog_a_prompt_embeds_only_the_newest_and_words_find_the_rest(shelf, model):
    with shelf.store.transaction():
        for number in range(120):
            shelf.add(f"n{number}", f"Note {number}")
        shelf.add("new", "Repair the wheel of a car")
    assert shelf.given(SYNONYMS) == ["new"]
    assert len(model.encoded) < 10
    assert "car" in shelf.given("repair a car wheel")
    assert embed_pending(shelf.store, model, limit=8) == 8
    steps = []
    assert embed_pending(shelf.store, model, progress=lambda *step: steps.append(step)) == steps[-1][0] == steps[-1][1]
    assert embed_pending(shelf.store, model) == 0
    assert set(shelf.given(SYNONYMS)) == {"car", "new"}


def test_the_residents_copy_gives_the_answers_of_a_lone_hook(shelf, model, monkeypatch):
    monkeypatch.setattr(meaning, "_SHORTLIST", 0)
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


@pytest.mark.parametrize("damage", ["garbage", "deleted", "DROP TABLE signs", "PRAGMA user_version = 7"])
def test_damaged_vectors_are_made_again(shelf, model, damage):
    embed_pending(shelf.store, model)
    if damage in ("garbage", "deleted"):
        discard(shelf.home.vectors)
        if damage == "garbage":
            shelf.home.vectors.write_bytes(b"garbage" * 1000)
    else:
        with closing(apsw.Connection(str(shelf.home.vectors))) as db:
            db.execute(damage)
    assert shelf.given(SYNONYMS) == ["car"]
    assert shelf.recaller.mode == "hybrid"


def test_locked_vectors_leave_words_and_say_so(shelf, model, monkeypatch):
    monkeypatch.setattr(meaning, "_PATIENCE", 0)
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
    monkeypatch.setattr(models, "has_extra", lambda: False)
    monkeypatch.setattr(upkeep, "has_extra", lambda: False)
    if erased:
        erase_vectors(shelf.store)
    assert (vector not in b"".join(each.read_bytes() for each in shelf.home.data.glob("vectors.db*"))) is erased
