"""The embedding models: where they are, fetching them, and loading each once."""

import hashlib
import os
import threading
from collections.abc import Callable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from skillmem.errors import BadInput, UserError
from skillmem.files import private_folder, replace_file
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
#: Seconds that the hub has to answer at all.
_PATIENCE = 10


class Unavailable(UserError):
    """A model cannot be had. Recall goes on by words."""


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
    try:
        version = _added(home, model).joinpath("version").read_text("ascii")
        folder, weights = _added(home, model), _ADDED_WEIGHTS
    except (OSError, ValueError):
        if model is not ENGLISH:  # another program's download is no opt-in
            return None
        cached = home.models / f"models--{model.repository.replace('/', '--')}"
        try:
            version = (cached / "refs" / "main").read_text("ascii").strip()
        except (OSError, ValueError):
            return None
        folder, weights = cached / "snapshots" / version, model.weights
    found = Installed(model, folder / weights, folder / _TOKENIZER, f"{model.name}@{version[:12]}")
    return found if os.path.isfile(found.weights) and os.path.isfile(found.tokenizer) else None


def names(usable: list[Installed]) -> str | None:
    return " + ".join(each.model.name for each in usable) or None


class Models:
    """The loaded models. Threads may share one."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._lock = threading.Lock()
        self._loaded: dict[Model, tuple[str, Encoder]] = {}
        self._damaged: dict[Installed, float] = {}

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
        if damaged := next(iter(self._damaged), None):
            return _damage(damaged)
        return "The model is not on this machine. Run `skillmem models add english` while online."

    def load(self, installed: Installed) -> "Encoder":
        """Raises Unavailable, after which the model no longer counts as usable."""
        key, encoder = self._loaded.get(installed.model, ("", None))
        if encoder is None or key != installed.key:
            with self._lock:
                if self._loaded.get(installed.model, ("",))[0] != installed.key:
                    try:
                        self._loaded[installed.model] = installed.key, _open(installed)
                    except Exception as error:  # the runtimes raise plain Exception
                        self._damaged[installed] = _changed_at(installed)
                        raise Unavailable(_damage(installed)) from error
                encoder = self._loaded[installed.model][1]
        return encoder

    def _known_bad(self, installed: Installed) -> bool:
        return installed in self._damaged and self._damaged[installed] == _changed_at(installed)


def fetch(home: Home, env: Mapping[str, str], progress: Progress | None = None, model: Model = ENGLISH) -> str:
    """Download *model* unless a working copy is there, and return its name. *progress* counts bytes."""
    if not has_extra():
        raise Unavailable(NO_EXTRA)
    present = locate(home, model)
    if present and _works(present):
        return model.name
    if env.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise Unavailable(f"HF_HUB_OFFLINE is set, so {model.name} was not fetched. {_other_ways(model)}")
    try:
        weights, tokenizer = _download(home, env, model, progress, afresh=present is not None)
    except Exception as error:  # each HTTP library behind the hub's client has errors of its own
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"the hub answered {status}" if status else getattr(error, "strerror", None) or type(error).__name__
        raise Unavailable(f"{model.name} could not be fetched ({cause}). {_other_ways(model)}") from error
    if model is ENGLISH:
        remove(home, model)
    else:
        _keep(home, model, weights, tokenizer)
    return model.name


def add(home: Home, model: Model, folder: Path) -> None:
    """Install the copy of *model* in *folder*, once it has been seen to work."""
    if not has_extra():
        raise Unavailable(NO_EXTRA)
    for name in (_ADDED_WEIGHTS, _TOKENIZER):
        if not (folder / name).is_file():
            raise BadInput(f"{folder} has no {name}. It must hold {_ADDED_WEIGHTS} and {_TOKENIZER}.")
    _keep(home, model, folder / _ADDED_WEIGHTS, folder / _TOKENIZER)


def remove(home: Home, model: Model) -> bool:
    """Delete our own copy of *model*. The hub's cache is shared with other programs, and is left alone."""
    files = [_added(home, model) / name for name in ("version", _ADDED_WEIGHTS, _TOKENIZER)]
    present = [path for path in files if path.exists()]
    for path in present:
        path.unlink()
    return bool(present)


def _keep(home: Home, model: Model, weights: Path, tokenizer: Path) -> None:
    try:
        contents = {_ADDED_WEIGHTS: weights.read_bytes(), _TOKENIZER: tokenizer.read_bytes()}
    except OSError as error:
        raise BadInput(f"{error.filename} cannot be read: {error.strerror}.") from error
    version = hashlib.sha256(b"".join(hashlib.sha256(data).digest() for data in contents.values())).hexdigest()
    try:
        _open(Installed(model, weights, tokenizer, version))
    except Exception as error:
        raise BadInput(f"{weights.parent} holds no working copy of {model.name}: {str(error)[:200]}") from error
    remove(home, model)  # `version` goes first and comes last, so that nobody loads half of each
    for name, data in {**contents, "version": version.encode()}.items():
        replace_file(private_folder(_added(home, model)) / name, data)


def _download(
    home: Home, env: Mapping[str, str], model: Model, progress: Progress | None, *, afresh: bool
) -> tuple[Path, Path]:
    import huggingface_hub as hub
    from tqdm import tqdm

    endpoint = env.get("HF_ENDPOINT") or None
    # The download itself tries again for half a minute. This one request fails at once when there is no network.
    address = hub.hf_hub_url(model.repository, model.weights, endpoint=endpoint)
    hub.get_hf_file_metadata(address, token=False, timeout=_PATIENCE)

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
    from skillmem.recall.encoder import Encoder

    encoder = Encoder(installed.weights, installed.tokenizer, installed.model.tokens)
    if (shape := encoder.encode("a").shape) != (DIMENSIONS,):
        raise ValueError(f"its vectors have the shape {shape}, not {DIMENSIONS} numbers.")
    return encoder


def _works(installed: Installed) -> bool:
    try:
        _open(installed)
    except Exception:
        return False
    return True


def _added(home: Home, model: Model) -> Path:
    return home.data / "models" / model.alias


def _changed_at(installed: Installed) -> float:
    try:
        return max(installed.weights.stat().st_mtime, installed.tokenizer.stat().st_mtime)
    except OSError:
        return 0


def _damage(installed: Installed) -> str:
    model = installed.model
    return f"{model.name} cannot be loaded. Run `skillmem models add {model.alias}` to fetch it again."


def _other_ways(model: Model) -> str:
    return f"Run `skillmem models add {model.alias}` when online, or give it a copy with `--from DIR`."
