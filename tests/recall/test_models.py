import shutil
import socket

import pytest

from skillmem.recall import models
from skillmem.recall.engine import Recaller
from skillmem.recall.upkeep import status
from tests.support.desk import IN_AGENT_SHELL


@pytest.fixture
def copy(english, tmp_path):
    """A folder for `--from`. The English model stands in for the multilingual one, which is five times its size."""
    (folder := tmp_path / "copy").mkdir()
    shutil.copyfile(english.weights, folder / "model.onnx")
    shutil.copyfile(english.tokenizer, folder / "tokenizer.json")
    return folder


@pytest.mark.parametrize(("extra", "cure"), [(True, "skillmem models add english"), (False, "[semantic]")])
def test_with_no_model_words_work_and_the_cure_is_named(shelf, monkeypatch, extra, cure):
    monkeypatch.setattr(models, "has_extra", lambda: extra)
    shelf.add("a", "Fire the kiln")
    shelf.use(None)
    assert shelf.given("fire the kiln") == ["a"]
    assert (shelf.recaller.mode, shelf.recaller.model) == ("words", None)
    assert cure in shelf.recaller.limitation
    assert status(shelf.store, shelf.home, True).limitation == shelf.recaller.limitation
    assert not shelf.home.models.exists()


@pytest.mark.semantic
def test_fetching_offline_names_the_cause(sandbox):
    with pytest.raises(models.Unavailable, match="HF_HUB_OFFLINE"):
        models.fetch(sandbox.home, {"HF_HUB_OFFLINE": "1"})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(models.Unavailable, match=r"could not be fetched .*--from DIR"):
            models.fetch(sandbox.home, {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}"})


@pytest.mark.semantic
def test_a_damaged_model_leaves_words_until_it_is_mended(shelf, copy):
    shelf.add("a", "Fire the kiln")
    models.add(shelf.home, models.ENGLISH, copy)
    models.locate(shelf.home, models.ENGLISH).weights.write_bytes(b"cut short")
    recaller = Recaller(shelf.store, shelf.home, True)
    assert [hit.memory.slug for hit in recaller.search("kiln", None, limit=5)] == ["a"]
    assert "cannot be loaded" in recaller.limitation
    models.add(shelf.home, models.ENGLISH, copy)
    assert "cosine" in recaller.search("kiln", None, limit=5)[0].why
    assert recaller.mode == "hybrid"
    recaller.close()


@pytest.mark.semantic
def test_the_multilingual_model_is_suggested_added_used_and_removed(copy, world):
    world.add("borscht", "Свёклу для борща запекают отдельно.")
    world.add("kiln", "Fire the kiln slowly.")
    assert "models add multilingual" in world.json("reindex")["suggestion"]
    assert "An agent cannot" in world.cli("models", "add", "multilingual", "--from", copy, env=IN_AGENT_SHELL, code=1)
    assert world.json("models", "add", "multilingual", "--from", copy)["embedded"] == 2
    assert [each["installed"] for each in world.json("models", "ls")["items"]] == [True, True]
    assert world.json("reindex").items() >= {"suggestion": None, "pending": 0, "embedded": 0}.items()
    found = world.json("recall", "свёкла", "--explain")
    assert "multilingual" in found["model"]
    assert "cosine" in found["explain"][0]["reason"]
    world.cli("models", "rm", "multilingual")
    assert world.json("recall", "свёкла")["model"] == "all-MiniLM-L6-v2"


@pytest.mark.semantic
def test_a_folder_without_a_working_model_changes_nothing(copy, world):
    (copy / "model.onnx").write_text("not a model")
    assert "no working copy" in world.cli("models", "add", "multilingual", "--from", copy, code=2)
    (copy / "tokenizer.json").unlink()
    assert "has no tokenizer.json" in world.cli("models", "add", "multilingual", "--from", copy, code=2)
    assert models.locate(world.home, models.MULTILINGUAL) is None


def test_reindex_on_words_alone_says_so(world):
    world.add("kiln", "Fire the kiln slowly.")
    assert world.cli("reindex").startswith("Indexed 1 memory.\nNo vectors: ")
