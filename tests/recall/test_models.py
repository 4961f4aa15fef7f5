import hashlib
import json
import os
import shutil
import socket
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from skillmem.errors import BadInput
from skillmem.recall import model_files, models
from skillmem.recall.engine import Recaller
from skillmem.recall.vector_updates import status
from skillmem.recall.vectors import Vectors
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
    """A model hub on loopback and an empty cache. It serves what a test puts in the dict, by path."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            data = files.get(self.path)
            self.send_response(404 if data is None else 200)
            self.send_header("X-Repo-Commit", self.path.split("/")[-2])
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


def published(english):
    """The folder of the publisher's own files in the hub's cache."""
    return english.weights.parents[1] / "snapshots" / models.ENGLISH.revision


def publish(hub, name, data):
    hub[f"/{models.ENGLISH.repository}/resolve/{models.ENGLISH.revision}/{name}"] = data


@pytest.fixture
def packages(monkeypatch):
    """Call it with the names of the packages that are to seem missing."""
    models.missing_runtime.cache_clear()
    yield lambda *missing: monkeypatch.setattr(models, "find_spec", lambda name: name not in missing)
    models.missing_runtime.cache_clear()


@pytest.mark.parametrize(
    ("missing", "fix"),
    [
        ((), "skillmem models add english"),
        (("numpy", "onnxruntime", "tokenizers", "huggingface_hub"), "[semantic]"),
        (("onnxruntime",), "onnxruntime has no build for this system (Python 3."),
    ],
)
def test_with_no_model_words_work_and_the_cause_is_named(shelf, packages, missing, fix):
    packages(*missing)
    shelf.add("a", "Fire the kiln")
    shelf.use(None)
    assert shelf.given("fire the kiln") == ["a"]
    assert (shelf.recaller.mode, shelf.recaller.model) == ("words", None)
    assert fix in shelf.recaller.limitation
    assert status(shelf.store, shelf.home, True).limitation == shelf.recaller.limitation
    assert not shelf.home.models.exists()


@pytest.mark.semantic
def test_fetching_offline_names_the_cause(sandbox):
    with pytest.raises(models.ModelUnavailable, match="HF_HUB_OFFLINE"):
        model_files.fetch(sandbox.home, {"HF_HUB_OFFLINE": "1"})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(models.ModelUnavailable, match=r"could not be fetched .*--from DIR"):
            model_files.fetch(sandbox.home, {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}"})


@pytest.mark.semantic
def test_a_damaged_model_leaves_words_until_it_is_mended(shelf, copy):
    shelf.add("a", "Fire the kiln")
    model_files.add(shelf.home, models.ENGLISH, copy)
    models.locate(shelf.home, models.ENGLISH).weights.write_bytes(b"cut short")
    recaller = Recaller(shelf.store, shelf.home, True)
    assert [hit.memory.slug for hit in recaller.search("kiln", None, limit=5)] == ["a"]
    assert "cannot be loaded" in recaller.limitation
    model_files.add(shelf.home, models.ENGLISH, copy)
    assert [hit.memory.slug for hit in recaller.search("pottery oven", None, limit=5)] == ["a"]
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
    found = world.json("search", "свёкла")
    assert "multilingual" in found["model"]
    assert found["results"][0]["slug"] == "borscht"
    world.cli("models", "rm", "multilingual")
    assert world.json("recall", "свёкла")["model"] == models.ENGLISH.name


@pytest.mark.semantic
def test_a_folder_without_a_working_model_changes_nothing(copy, world):
    (copy / "model.onnx").write_text("not a model")
    assert "no working copy" in world.cli("models", "add", "multilingual", "--from", copy, code=2)
    (copy / "tokenizer.json").unlink()
    assert "has no tokenizer.json" in world.cli("models", "add", "multilingual", "--from", copy, code=2)
    assert models.locate(world.home, models.MULTILINGUAL) is None


#: The signs of the vector that PyTorch and transformers give for a long text, from the published weights.
REFERENCE_SIGNS = {
    "english": "9d37cd543f16103cd198a57b8d3e55fa43fad5e79980358f35e89d82d2fe27f63d3c36bfd61d95b2d75671fe73ccbaa3",
    "multilingual": "f0584ab9755e16edaf149ffb8eaf2d192860c6a306091ebd88505a58d8c2f9b0aa82677a89cecfee9db741b677b46f04",
}


@pytest.mark.semantic
@pytest.mark.parametrize(
    ("model", "repeats"), [(models.ENGLISH, 2), pytest.param(models.MULTILINGUAL, 1, marks=pytest.mark.slow)]
)
def test_a_model_fetched_from_its_publisher_gives_the_publishers_vectors(sandbox, model, repeats):
    import numpy as np

    model_files.fetch(sandbox.with_vectors().home, sandbox.env, model=model)
    text = " ".join(f"Step {n}: fire the kiln slowly." for n in range(14)) * repeats
    vector = models.open_encoder(models.locate(sandbox.home, model)).encode(text)
    expected = np.unpackbits(np.frombuffer(bytes.fromhex(REFERENCE_SIGNS[model.alias]), np.uint8))
    assert np.mean((vector > 0) == expected) > 0.95


@pytest.mark.slow
@pytest.mark.semantic
def test_a_download_is_checked_by_hash_and_a_damaged_cache_is_fetched_again(english, hub, world):
    add, weights = ("models", "add", "english"), (published(english) / "model.safetensors").read_bytes()
    assert "the hub answered 404" in world.cli(*add, code=1)
    publish(hub, "tokenizer.json", english.tokenizer.read_bytes())
    publish(hub, "model.safetensors", weights[:-1] + bytes([weights[-1] ^ 1]))  # it would still load
    assert "model.safetensors that is not the published one" in world.cli(*add, code=1)
    assert models.locate(world.sandbox.home, models.ENGLISH) is None
    publish(hub, "model.safetensors", weights)
    world.cli(*add)
    assert status(world.store, world.sandbox.home, True).model == models.ENGLISH.name


@pytest.mark.slow
@pytest.mark.semantic
def test_the_publishers_files_are_taken_from_a_folder_and_checked_by_hash(english, world):
    assert "SHA-256 differs" in world.cli("models", "add", "multilingual", "--from", published(english), code=2)
    world.cli("models", "add", "english", "--from", published(english))
    added = models.locate(world.sandbox.home, models.ENGLISH)
    assert (added.key, added.weights.is_relative_to(world.home.data)) == (english.key, True)


@pytest.mark.semantic
def test_an_upgraded_install_uses_its_earlier_model_until_the_new_one_is_added(copy, world):
    world.add("kiln", "Fire the kiln slowly.")
    shutil.copytree(copy, earlier := world.home.data / "models" / "english")
    (earlier / "version").write_text("0123abcd")
    found = world.json("reindex")
    assert (found["model"], found["embedded"]) == ("all-MiniLM-L6-v2", 1)
    assert "models add english" in found["suggestion"]
    assert world.json("models", "add", "english", "--from", copy)["embedded"] == 1
    assert world.json("reindex").items() >= {"model": models.ENGLISH.name, "suggestion": None}.items()
    with closing(Vectors(world.home.vectors, 0)) as vectors:
        assert len(vectors.models()) == 1


@pytest.mark.slow
@pytest.mark.semantic
def test_one_damaged_model_of_two_is_named_and_the_other_serves(copy, world):
    world.add("borscht", "Свёклу для борща запекают отдельно.")
    model_files.add(world.sandbox.home, models.MULTILINGUAL, copy)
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
    model_files.add(sandbox.home, models.ENGLISH, copy)
    before = models.locate(sandbox.home, models.ENGLISH)
    tokenizer = json.loads((copy / "tokenizer.json").read_bytes())
    if "panics" in fault:
        tokenizer["normalizer"] = {"type": "Precompiled", "precompiled_charsmap": None}
    else:
        tokenizer["model"]["vocab"]["a"] = 200_000
    (copy / "tokenizer.json").write_text(json.dumps(tokenizer))
    with pytest.raises(BadInput, match="no working copy"):
        model_files.add(sandbox.home, models.ENGLISH, copy)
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
