import hashlib
import json
import os
import shutil
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from skillmem.errors import BadInput
from skillmem.recall import models
from skillmem.recall.engine import Recaller
from skillmem.recall.vector_updates import status
from tests.support.caps import capped, sparse
from tests.support.world import IN_AGENT_SHELL


@pytest.fixture
def copy(english, tmp_path):
    """A folder for `--from`. The English model stands in for the multilingual one, which is five times its size."""
    (folder := tmp_path / "copy").mkdir()
    shutil.copyfile(english.weights, folder / "model.onnx")
    shutil.copyfile(english.tokenizer, folder / "tokenizer.json")
    return folder


@pytest.fixture
def hub(english, world, tmp_path):
    """A model hub on loopback and an empty cache. It serves what a test puts in the dict, by repository and name."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            data = files.get(tuple(self.path[1:].split("/resolve/main/")))
            self.send_response(404 if data is None else 200)
            self.send_header("X-Repo-Commit", hashlib.sha1(b"".join(files.values())).hexdigest())
            self.send_header("ETag", hashlib.sha256(data or b"").hexdigest())
            self.send_header("Content-Length", str(len(data or b"")))
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD() or b"")

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        world.sandbox.env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_CACHE": str(tmp_path)}
        yield files
        server.shutdown()


def publish(hub, model, weights, tokenizer):
    hub |= {(model.repository, model.weights): weights, (model.repository, "tokenizer.json"): tokenizer}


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
    with pytest.raises(models.ModelUnavailable, match="HF_HUB_OFFLINE"):
        models.fetch(sandbox.home, {"HF_HUB_OFFLINE": "1"})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(models.ModelUnavailable, match=r"could not be fetched .*--from DIR"):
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


@pytest.mark.slow
@pytest.mark.semantic
@pytest.mark.parametrize("model", models.MODELS, ids=lambda model: model.alias)
def test_a_download_is_tried_before_it_counts_and_a_damaged_cache_is_fetched_again(english, hub, world, model):
    add, tokenizer = ("models", "add", model.alias), english.tokenizer.read_bytes()
    assert f"404 for {model.repository}/{model.weights}" in world.cli(*add, code=1)
    publish(hub, model, b"<html>Please sign in</html>", tokenizer)
    assert "no working copy" in world.cli(*add, code=1)
    publish(hub, model, english.weights.read_bytes(), tokenizer)
    world.cli(*add)
    for blob in world.sandbox.home.models.glob("models--*/*/**/*"):
        if blob.is_file() and blob.stat().st_size > 1_000_000:
            blob.write_bytes(b"cut short")
    if model is models.MULTILINGUAL:
        models.remove(world.sandbox.home, model)
    world.cli(*add)
    assert status(world.store, world.sandbox.home, True).model == model.name


@pytest.mark.slow
@pytest.mark.semantic
def test_one_damaged_model_of_two_is_named_and_the_other_serves(copy, world):
    world.add("borscht", "Свёклу для борща запекают отдельно.")
    models.add(world.sandbox.home, models.MULTILINGUAL, copy)
    models.locate(world.home, models.MULTILINGUAL).tokenizer.write_text("{")
    assert world.json("recall", "свёкла для борща")["count"] == 1
    found = status(world.store, world.sandbox.home, True)
    assert (found.model, "`skillmem models add multilingual` to fetch" in found.suggestion) == (
        models.ENGLISH.name,
        True,
    )


@pytest.mark.slow
@pytest.mark.semantic
@pytest.mark.parametrize("fault", ["another model's tokenizer", "a tokenizer that panics"])
def test_files_that_would_fail_in_a_hook_are_refused_and_the_old_copy_stays(copy, sandbox, fault):
    models.add(sandbox.home, models.ENGLISH, copy)
    before = models.locate(sandbox.home, models.ENGLISH)
    tokenizer = json.loads((copy / "tokenizer.json").read_bytes())
    if "panics" in fault:
        tokenizer["normalizer"] = {"type": "Precompiled", "precompiled_charsmap": None}
    else:
        tokenizer["model"]["vocab"]["т"] = 200_000
    (copy / "tokenizer.json").write_text(json.dumps(tokenizer))
    with pytest.raises(BadInput, match="no working copy"):
        models.add(sandbox.home, models.ENGLISH, copy)
    assert models.locate(sandbox.home, models.ENGLISH) == before
    assert not (before.weights.parent / "new").exists()


@pytest.mark.semantic
def test_a_runtime_that_does_not_load_is_not_blamed_on_the_model(english, shelf, sandbox, monkeypatch):
    monkeypatch.setitem(sys.modules, "skillmem.recall.encoder", None)
    assert "Install skillmem again" in status(shelf.store, sandbox.home, True).limitation


@pytest.mark.parametrize("kind", ["huge", "binary", pytest.param("a pipe", marks=pytest.mark.posix)])
def test_a_spoilt_version_file_is_no_model(sandbox, kind):
    (folder := sandbox.home.data / "models" / "multilingual").mkdir(parents=True)
    for name in ("model.onnx", "tokenizer.json"):
        (folder / name).touch()
    if kind == "a pipe":
        os.mkfifo(folder / "version")
    else:
        (folder / "version").write_bytes(b"a" * 1000 if kind == "huge" else b"\0\x1b")
    assert models.locate(sandbox.home, models.MULTILINGUAL) is None


@pytest.mark.slow
@pytest.mark.semantic
def test_a_huge_model_is_refused_unread(sandbox):
    sparse(sandbox.folder / "model.onnx")
    (sandbox.folder / "tokenizer.json").touch()
    done = capped(sandbox, "models", "add", "english", "--from", sandbox.folder)
    assert (done.returncode, "the limit for a model's weights is 1,000 MB" in done.stderr) == (2, True)


def test_reindex_on_words_alone_says_so(world):
    world.add("kiln", "Fire the kiln slowly.")
    assert world.cli("reindex").startswith("Indexed 1 memory.\nNo vectors: ")
