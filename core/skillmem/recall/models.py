"""The embedding models: where they are, fetching them, and loading each once."""

import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from skillmem.errors import BadInput, UserError
from skillmem.files import Lock, private_folder, read_limited, rename, replace_file
from skillmem.home import Home

if TYPE_CHECKING:
    from skillmem.recall.encoder import Encoder

#: Called with how much is done, and of how much.
Progress = Callable[[int, int], None]
DIMENSIONS = 384
NO_EXTRA = "The `semantic` extra is not installed: install skillmem again from its source, with `[semantic]`."
TURNED_OFF = "Vectors are turned off (MEM_SEMANTIC=0, or the setting recall.semantic)."
_TOKENIZER = "tokenizer.json"
_ADDED_WEIGHTS = "model.onnx"
#: Its tokens lie far up in any vocabulary, so weights that are given another model's tokenizer fail on it.
_PROBE = "a тепло 温暖 ～"
#: Seconds that the hub has to answer at all.
_HUB_TIMEOUT_SECONDS = 10


class ModelUnavailable(UserError):
    """A model cannot be had. Recall goes on by words."""


class _Unfit(Exception):
    """These files are no working model."""


class Model(NamedTuple):
    alias: str
    repository: str
    weights: str
    tokens: int  #: the longest text that it was made for

    @property
    def name(self) -> str:
        return self.repository.split("/")[1]


ENGLISH = Model("english", "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", 256)
MULTILINGUAL = Model(
    "multilingual", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "onnx/model_quint8_avx2.onnx", 128
)
MODELS = (ENGLISH, MULTILINGUAL)


class Installed(NamedTuple):
    model: Model
    weights: Path
    tokenizer: Path
    key: str  #: names these very weights, so that no vector is compared with another model's


@cache
def has_extra() -> bool:
    return all(find_spec(name) for name in ("numpy", "onnxruntime", "tokenizers", "sqlite_vec"))


def locate(home: Home, model: Model) -> Installed | None:
    """*model*'s files, if they are on this machine: a copy that was added, else English from the hub's cache."""
    own, cached = _version_files(home, model)
    if version := _version(own):
        found = _installed(model, own, version, added=True)
    elif model is ENGLISH and (version := _version(cached)):  # of the other, another program's download is no opt-in
        found = _installed(model, cached, version, added=False)
    else:
        return None
    return found if os.path.isfile(found.weights) and os.path.isfile(found.tokenizer) else None


def names(usable: list[Installed]) -> str | None:
    return " + ".join(each.model.name for each in usable) or None


class Models:
    """The loaded models. Threads may share one."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._lock = threading.Lock()
        self._loaded: dict[Model, tuple[str, Encoder]] = {}
        self._damaged: dict[Installed, tuple[float, str]] = {}  #: when its files last changed, and the cure

    def usable(self) -> list[Installed]:
        """What is installed and not known to be damaged, English first. It loads nothing."""
        found = [locate(self.home, model) for model in MODELS] if has_extra() else []
        return [each for each in found if each and not self._known_bad(each)]

    def limitation(self) -> str | None:
        """Why no model can be used, and the cure."""
        if not has_extra():
            return NO_EXTRA
        if self.usable():
            return None
        return self.damage() or "The model is not on this machine. Run `skillmem models add english` while online."

    def damage(self) -> str | None:
        """What is wrong with a model that would not load, and the cure."""
        found = (locate(self.home, model) for model in MODELS)
        return next((self._damaged[each][1] for each in found if each and self._known_bad(each)), None)

    def load(self, installed: Installed) -> "Encoder":
        """Raises Unavailable, after which the model no longer counts as usable."""
        key, encoder = self._loaded.get(installed.model, ("", None))
        if encoder is None or key != installed.key:
            with self._lock:
                if self._loaded.get(installed.model, ("",))[0] != installed.key:
                    try:
                        self._loaded[installed.model] = installed.key, _open(installed)
                    except (ModelUnavailable, _Unfit) as error:
                        cure = _damage(installed.model) if isinstance(error, _Unfit) else str(error)
                        self._damaged[installed] = _changed_at(installed), cure
                        raise ModelUnavailable(cure) from error
                encoder = self._loaded[installed.model][1]
        return encoder

    def _known_bad(self, installed: Installed) -> bool:
        return installed in self._damaged and self._damaged[installed][0] == _changed_at(installed)


def fetch(home: Home, env: Mapping[str, str], progress: Progress | None = None, model: Model = ENGLISH) -> str:
    """Download *model* unless a working copy is there, and return its name. *progress* counts bytes."""
    if not has_extra():
        raise ModelUnavailable(NO_EXTRA)
    present = locate(home, model)
    if present and _works(present):
        return model.name
    if env.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise ModelUnavailable(f"HF_HUB_OFFLINE is set, so {model.name} was not fetched. {_other_ways(model)}")
    # The hub's client takes a file in its cache on trust, so a damaged one must be asked for again.
    for afresh in (False, True):
        try:
            fetched = Installed(model, *_download(home, env, model, progress, afresh=afresh), "")
        except Exception as error:  # each HTTP library behind the hub's client has errors of its own
            raise ModelUnavailable(_not_fetched(model, error)) from error
        if _works(fetched):
            break
    else:
        raise ModelUnavailable(f"What the hub sent is no working copy of {model.name}. {_other_ways(model)}")
    if model is ENGLISH:
        remove(home, model)
    else:
        _keep(home, model, fetched.weights, fetched.tokenizer)
    return model.name


def add(home: Home, model: Model, folder: Path) -> None:
    """Install the copy of *model* in *folder*, once it has been seen to work."""
    if not has_extra():
        raise ModelUnavailable(NO_EXTRA)
    for name in (_ADDED_WEIGHTS, _TOKENIZER):
        if not (folder / name).is_file():
            raise BadInput(f"{folder} has no {name}. It must hold {_ADDED_WEIGHTS} and {_TOKENIZER}.")
    _keep(home, model, folder / _ADDED_WEIGHTS, folder / _TOKENIZER)


def remove(home: Home, model: Model) -> bool:
    """Delete our own copy of *model*. The hub's cache is shared with other programs, and is left alone."""
    files = [_added(home, model) / name for name in ("version", _ADDED_WEIGHTS, _TOKENIZER)]
    present = [path for path in files if os.path.lexists(path)]
    for path in present:
        path.unlink()
    return bool(present)


def _keep(home: Home, model: Model, weights: Path, tokenizer: Path) -> None:
    """It is the copy that is tried: weights can work where they lie, by files beside them, and nowhere else."""
    sources = {_ADDED_WEIGHTS: weights, _TOKENIZER: tokenizer}
    _require_size(weights, tokenizer)
    folder = private_folder(_added(home, model))
    aside = folder / "new"  # one name, so that what a killed copy left is cleared by the next
    with Lock(folder / "lock"):
        try:
            digests = [_copy(source, private_folder(aside) / name) for name, source in sources.items()]
            _open(Installed(model, aside / _ADDED_WEIGHTS, aside / _TOKENIZER, ""))
            remove(home, model)  # `version` goes first and comes last, so that nobody loads half of each
            for name in sources:
                rename(aside / name, folder / name)
            replace_file(folder / "version", hashlib.sha256(b"".join(digests)).hexdigest().encode())
        except _Unfit as error:
            raise BadInput(f"{weights.parent} holds no working copy of {model.name}: {str(error)[:200]}") from error
        finally:
            shutil.rmtree(aside, ignore_errors=True)


def _copy(source: Path, target: Path) -> bytes:
    """Returns the file's hash."""
    shutil.copyfile(source, target)
    with target.open("r+b") as file:  # Windows flushes only what is open for writing
        os.fsync(file.fileno())
        return hashlib.file_digest(file, "sha256").digest()


def _download(
    home: Home, env: Mapping[str, str], model: Model, progress: Progress | None, *, afresh: bool
) -> tuple[Path, Path]:
    import huggingface_hub as hub
    from tqdm import tqdm

    endpoint = env.get("HF_ENDPOINT") or None
    # The download itself tries again for half a minute. This one request fails at once when there is no network.
    address = hub.hf_hub_url(model.repository, model.weights, endpoint=endpoint)
    hub.get_hf_file_metadata(address, token=False, timeout=_HUB_TIMEOUT_SECONDS)

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, total: int | None = None, initial: int = 0, **options: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if progress:
                progress(int(self.n), int(self.total or 0))

    options: dict[str, Any] = {"cache_dir": home.models, "endpoint": endpoint, "token": False, "tqdm_class": Bar}
    tokenizer, weights = (
        Path(hub.hf_hub_download(model.repository, name, force_download=afresh, **options))
        for name in (_TOKENIZER, model.weights)
    )
    return weights, tokenizer


def _open(installed: Installed) -> "Encoder":
    """Raises Unavailable if no model can be run here, and _Unfit if this one cannot."""
    try:
        from skillmem.recall.encoder import Encoder
    except (ImportError, OSError) as error:
        raise ModelUnavailable(
            f"The `semantic` extra is installed, but does not load ({str(error)[:200]}). Install skillmem again."
        ) from error
    try:
        _require_size(installed.weights, installed.tokenizer)
        encoder = Encoder(installed.weights, installed.tokenizer, installed.model.tokens)
        shape = encoder.encode(_PROBE).shape
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # the runtimes raise plain Exception, and a panic in Rust is not even that
        raise _Unfit(str(error)) from error
    if shape != (DIMENSIONS,):
        raise _Unfit(f"its vectors have the shape {shape}, not {DIMENSIONS} numbers.")
    return encoder


def _require_size(weights: Path, tokenizer: Path) -> None:
    for path, what, megabytes in ((weights, "weights", 1000), (tokenizer, "tokenizer", 100)):
        if path.stat().st_size > megabytes * 1_000_000:
            raise BadInput(f"{path} is too large: the limit for a model's {what} is {megabytes:,} MB.")


def _works(installed: Installed) -> bool:
    try:
        _open(installed)
    except _Unfit:
        return False
    return True


@lru_cache(maxsize=8)
def _version_files(home: Home, model: Model) -> tuple[Path, Path]:
    """That of our own copy, and that of the hub's cache. Every prompt asks, and joining paths is slow."""
    return _added(home, model) / "version", home.models / f"models--{model.repository.replace('/', '--')}/refs/main"


@lru_cache(maxsize=8)
def _installed(model: Model, version_file: Path, version: str, *, added: bool) -> Installed:
    folder = version_file.parent if added else version_file.parents[1] / "snapshots" / version
    weights = _ADDED_WEIGHTS if added else model.weights
    return Installed(model, folder / weights, folder / _TOKENIZER, f"{model.name}@{version[:12]}")


def _version(path: Path) -> str:
    """The hash in the file *path*; empty if there is none."""
    try:
        text = read_limited(path, 100).strip()
    except (OSError, BadInput):
        return ""
    return text.decode() if text.isalnum() else ""


def _added(home: Home, model: Model) -> Path:
    return home.data / "models" / model.alias


def _changed_at(installed: Installed) -> float:
    try:
        return max(installed.weights.stat().st_mtime, installed.tokenizer.stat().st_mtime)
    except OSError:
        return 0


def _damage(model: Model) -> str:
    return f"{model.name} cannot be loaded. Run `skillmem models add {model.alias}` to fetch it again."


def _not_fetched(model: Model, error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return (
            f"{model.name} could not be fetched (the hub answered {status} for {model.repository}/{model.weights}). "
            f"A mirror may lack that file: put it in a folder as {_ADDED_WEIGHTS}, with {_TOKENIZER}, "
            f"and run `skillmem models add {model.alias} --from DIR`."
        )
    cause = f"the hub answered {status}" if status else getattr(error, "strerror", None) or type(error).__name__
    return f"{model.name} could not be fetched ({cause}). {_other_ways(model)}"


def _other_ways(model: Model) -> str:
    return f"Run `skillmem models add {model.alias}` when online, or give it a copy with `--from DIR`."
