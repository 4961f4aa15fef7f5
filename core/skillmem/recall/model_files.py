"""Install and remove embedding models: from their publisher, or from a folder."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from skillmem.errors import BadInput
from skillmem.files import Lock, private_folder, rename, replace_file
from skillmem.home import Home
from skillmem.recall import models
from skillmem.recall.models import (
    ENGLISH,
    MINILM,
    TOKENIZER,
    VERSION,
    WEIGHTS,
    BrokenModel,
    Installed,
    Model,
    ModelUnavailable,
    Progress,
)

PUBLISHED_WEIGHTS = "model.safetensors"
_HUB_TIMEOUT_SECONDS = 10


def fetch(home: Home, env: Mapping[str, str], progress: Progress | None = None, model: Model = ENGLISH) -> str:
    """Download and convert *model* unless a working copy is there, and return its name. *progress* counts bytes."""
    _require_runtime()
    if _works(home, model):
        return model.name
    if env.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise ModelUnavailable(f"HF_HUB_OFFLINE is set, so {model.name} was not fetched. {_other_ways(model)}")
    # The hub's client does not check a file in its cache, so a damaged one is deleted and asked for again.
    for last_try in (False, True):
        try:
            weights, tokenizer = _download(home, env, model, progress)
        except Exception as error:  # each HTTP library behind the hub's client has errors of its own
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"the hub answered {status}" if status else getattr(error, "strerror", None) or type(error).__name__
            raise ModelUnavailable(f"{model.name} could not be fetched ({cause}). {_other_ways(model)}") from error
        if not (wrong := _wrong_file(model, weights, tokenizer)):
            break
        for path in (wrong.resolve(), wrong):  # the blob, and the link to it
            path.unlink(missing_ok=True)
        if last_try:
            raise ModelUnavailable(
                f"The hub sent a {wrong.name} that is not the published one: its SHA-256 differs. {_other_ways(model)}"
            )
    try:
        _install(models.download_folder(home, model), model, weights, tokenizer)
    except (BrokenModel, OSError) as error:
        raise ModelUnavailable(f"{model.name} was fetched, but could not be set up: {str(error)[:200]}") from error
    if model is ENGLISH:
        remove(home, model)  # a copy of the user's would be preferred
    return model.name


def add(home: Home, model: Model, folder: Path) -> str:
    """Install the publisher's files or an ONNX export from *folder*, and return the model's name."""
    _require_runtime()
    weights = next(filter(Path.is_file, (folder / WEIGHTS, folder / PUBLISHED_WEIGHTS)), None)
    tokenizer = folder / TOKENIZER
    if not weights or not tokenizer.is_file():
        raise BadInput(
            f"{folder} has no {TOKENIZER if weights else 'weights'}. "
            f"It must hold {TOKENIZER}, and {PUBLISHED_WEIGHTS} or {WEIGHTS}."
        )
    models.require_size(weights, tokenizer)
    if weights.name == PUBLISHED_WEIGHTS and (wrong := _wrong_file(model, weights, tokenizer)):
        raise BadInput(f"{wrong} is not that of {model.repository} at {model.revision}: its SHA-256 differs.")
    # The two English models are scored differently, and only the earlier one has this kind of tokenizer.
    given = MINILM if model is ENGLISH and b'"WordPiece"' in tokenizer.read_bytes() else model
    try:
        _install(models.own_folder(home, given), given, weights, tokenizer)
    except BrokenModel as error:
        raise BadInput(f"{folder} holds no working copy of {given.name}: {str(error)[:200]}") from error
    if model is ENGLISH:
        _delete(models.own_folder(home, ENGLISH if given is MINILM else MINILM))
    return given.name


def remove(home: Home, model: Model) -> bool:
    """Delete the copy of *model* beside the store. The hub's cache is shared with other programs, and is left alone."""
    deleted = [_delete(models.own_folder(home, each)) for each in (model, MINILM) if each.alias == model.alias]
    return any(deleted)


def _require_runtime() -> None:
    if missing := models.missing_runtime():
        raise ModelUnavailable(missing)


def _works(home: Home, model: Model) -> bool:
    if (present := models.locate(home, model)) and present.model is model:
        with suppress(BrokenModel):
            return bool(models.open_encoder(present))
    return False


def _wrong_file(model: Model, weights: Path, tokenizer: Path) -> Path | None:
    pinned = {weights: model.weights_sha256, tokenizer: model.tokenizer_sha256}
    return next((path for path, sha256 in pinned.items() if _hash(path) != sha256), None)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _install(folder: Path, model: Model, weights: Path, tokenizer: Path) -> None:
    """Build the model in a temporary folder, test it there, and move it into *folder*.

    The copy is what is tested, because an ONNX file may depend on other files beside it.
    """
    staging = private_folder(folder) / "new"  # one name, so that the next run clears what a killed one left
    with Lock(folder / "lock"):
        try:
            shutil.copyfile(tokenizer, private_folder(staging) / TOKENIZER)
            if weights.name == PUBLISHED_WEIGHTS:
                _convert(model, weights, staging / WEIGHTS)
            else:
                shutil.copyfile(weights, staging / WEIGHTS)
            models.open_encoder(Installed(model, staging / WEIGHTS, staging / TOKENIZER, ""))
            version = hashlib.sha256((_hash(staging / WEIGHTS) + _hash(staging / TOKENIZER)).encode()).hexdigest()
            with suppress(OSError):
                if all(_hash(folder / name) == _hash(staging / name) for name in (WEIGHTS, TOKENIZER)):
                    return replace_file(folder / VERSION, version.encode())  # another process may be loading them
            _delete(folder)
            for name in (WEIGHTS, TOKENIZER):
                with (staging / name).open("r+b") as file:  # Windows flushes only what is open for writing
                    os.fsync(file.fileno())
                rename(staging / name, folder / name)
            return replace_file(folder / VERSION, version.encode())
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _convert(model: Model, weights: Path, target: Path) -> None:
    try:
        from skillmem.recall.conversion import convert
    except ImportError as error:
        raise ModelUnavailable(
            f"Setting up {model.name} needs the package {error.name}. Install skillmem again, with `[semantic]`."
        ) from error
    convert(model, weights, target)


def _delete(folder: Path) -> bool:
    """Delete a model's files.

    The version file goes first and is written last, so that nobody loads half of one model and half of another.
    """
    present = [folder / name for name in (VERSION, WEIGHTS, TOKENIZER) if os.path.lexists(folder / name)]
    for path in present:
        path.unlink()
    return bool(present)


def _download(home: Home, env: Mapping[str, str], model: Model, progress: Progress | None) -> tuple[Path, Path]:
    import huggingface_hub as hub
    from tqdm import tqdm

    source: dict[str, Any] = {"revision": model.revision, "endpoint": env.get("HF_ENDPOINT") or None}
    # The download itself tries again for half a minute. This one request fails at once when there is no network.
    address = hub.hf_hub_url(model.repository, PUBLISHED_WEIGHTS, **source)
    hub.get_hf_file_metadata(address, token=False, timeout=_HUB_TIMEOUT_SECONDS)

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, total: int | None = None, initial: int = 0, **options: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if progress:
                progress(int(self.n), int(self.total or 0))

    options: dict[str, Any] = {**source, "cache_dir": home.models, "token": False, "tqdm_class": Bar}
    tokenizer, weights = (
        Path(hub.hf_hub_download(model.repository, name, **options)) for name in (TOKENIZER, PUBLISHED_WEIGHTS)
    )
    return weights, tokenizer


def _other_ways(model: Model) -> str:
    return (
        f"Run `skillmem models add {model.alias}` when online, or add `--from DIR` "
        f"with {PUBLISHED_WEIGHTS} and {TOKENIZER} of {model.repository}."
    )
