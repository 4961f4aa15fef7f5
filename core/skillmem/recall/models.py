"""The embedding models: which exist, where their files are, and loading each once."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from skillmem.errors import BadInput, UserError
from skillmem.files import read_limited
from skillmem.home import Home

if TYPE_CHECKING:
    from skillmem.recall.encoder import Encoder

#: Called with how much is done, and of how much.
Progress = Callable[[int, int], None]
DIMENSIONS = 384
TURNED_OFF = "Vectors are turned off (MEM_SEMANTIC=0, or the setting recall.semantic)."
#: The files of an installed model. VERSION holds the hash of the other two.
WEIGHTS, TOKENIZER, VERSION = "model.onnx", "tokenizer.json", "version"
#: Its tokens have high ids in any vocabulary, so weights that are given another model's tokenizer fail on it.
_PROBE = "a тепло 温暖 ～"


class ModelUnavailable(UserError):
    """A model cannot be used. Recall goes on by words."""


class BrokenModel(Exception):
    """The files are not a working model."""


class Model(NamedTuple):
    alias: str
    repository: str
    architecture: str
    tokens: int  #: how much of a text it reads
    floor: float = 0  #: the cosine that it gives two unrelated texts
    revision: str = ""
    weights_sha256: str = ""
    tokenizer_sha256: str = ""

    @property
    def name(self) -> str:
        return self.repository.split("/")[1]


ENGLISH = Model(
    "english",
    "ibm-granite/granite-embedding-small-english-r2",
    "modernbert",
    tokens=256,
    floor=0.7,
    revision="2ab6fa8ea2d674564defd37171ae19079b864b33",
    weights_sha256="dcbfaf2ee50d358763cbc0c08e5b045ecbf6aeb02dc0e86ffb910029bf9ebb5f",
    tokenizer_sha256="6c8aaa9a542084f2457eab775d4eeb51f92a70c0fd9de28d5edb0ddec3c08d30",
)
MULTILINGUAL = Model(
    "multilingual",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "bert",
    tokens=128,
    revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    weights_sha256="eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
    tokenizer_sha256="2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
)
MODELS = (ENGLISH, MULTILINGUAL)
#: The English model of release 1.0. It is never fetched, and serves where it is the only one on the machine.
MINILM = Model("english", "Xenova/all-MiniLM-L6-v2", "bert", tokens=256)


class Installed(NamedTuple):
    model: Model
    weights: Path
    tokenizer: Path
    key: str  #: names these very weights, so that no vector is compared with another model's


@cache
def missing_runtime() -> str | None:
    """Why this installation cannot run a model, and the fix."""
    if all(find_spec(name) for name in ("numpy", "onnxruntime", "tokenizers")):
        return None
    import sysconfig

    # Where onnxruntime has no wheel, the extra installs nothing.
    system = f"Python {sys.version_info.major}.{sys.version_info.minor} on {sysconfig.get_platform()}"
    return (
        "The `semantic` extra is not installed: install skillmem again from its source, with `[semantic]`. "
        f"If you did, onnxruntime has no build for this system ({system})."
    )


def locate(home: Home, model: Model) -> Installed | None:
    """The files that serve as *model* on this machine. A copy that the user added comes first."""
    for candidate, version_file in _version_files(home, model):
        if version := _read_version(version_file):
            found = _installed(candidate, version_file, version)
            if os.path.isfile(found.weights) and os.path.isfile(found.tokenizer):
                return found
    return None


def own_folder(home: Home, model: Model) -> Path:
    """The folder beside the store for a copy of *model*."""
    return home.data / "models" / (model.name if model is ENGLISH else model.alias)


def download_folder(home: Home, model: Model) -> Path:
    """The folder for a downloaded *model*. English is shared by all stores; the other is each store's own choice."""
    return _repository_folder(home, model) / "skillmem" if model is ENGLISH else own_folder(home, model)


def names(usable: list[Installed]) -> str | None:
    return " + ".join(each.model.name for each in usable) or None


class Models:
    """The loaded models. Threads may share one."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._lock = threading.Lock()
        self._loaded: dict[str, tuple[str, Encoder]] = {}  #: the key and the encoder, by alias
        self._damaged: dict[Installed, tuple[float, str]] = {}  #: when its files last changed, and the fix

    def usable(self) -> list[Installed]:
        """What is installed and not known to be damaged, English first. It loads nothing."""
        found = [] if missing_runtime() else [locate(self.home, model) for model in MODELS]
        return [each for each in found if each and not self._known_bad(each)]

    def limitation(self) -> str | None:
        """Why no model can be used, and the fix."""
        if self.usable():
            return None
        absent = "The model is not on this machine. Run `skillmem models add english` while online."
        return missing_runtime() or self.damage() or absent

    def damage(self) -> str | None:
        """What is wrong with a model that would not load, and the fix."""
        found = (locate(self.home, model) for model in MODELS)
        return next((self._damaged[each][1] for each in found if each and self._known_bad(each)), None)

    def load(self, installed: Installed) -> "Encoder":
        """Return the model's encoder. Raise ModelUnavailable if it does not load, and mark it as unusable."""
        alias = installed.model.alias
        if (loaded := self._loaded.get(alias)) and loaded[0] == installed.key:
            return loaded[1]  # without the lock, which a thread that loads the other model may hold for seconds
        with self._lock:
            if self._loaded.get(alias, ("",))[0] != installed.key:
                try:
                    self._loaded[alias] = installed.key, open_encoder(installed)
                except (ModelUnavailable, BrokenModel) as error:
                    fix = str(error)
                    if isinstance(error, BrokenModel):
                        fix = f"{installed.model.name} cannot be loaded. Run `skillmem models add {alias}` to fetch it."
                    self._damaged[installed] = _changed_at(installed), fix
                    raise ModelUnavailable(fix) from error
            return self._loaded[alias][1]

    def _known_bad(self, installed: Installed) -> bool:
        return installed in self._damaged and self._damaged[installed][0] == _changed_at(installed)


def open_encoder(installed: Installed) -> "Encoder":
    """Load and try a model. Raises ModelUnavailable if no model can run here, and BrokenModel if this one cannot."""
    try:
        from skillmem.recall.encoder import Encoder
    except (ImportError, OSError) as error:
        raise ModelUnavailable(
            f"The `semantic` extra is installed, but does not load ({str(error)[:200]}). Install skillmem again."
        ) from error
    try:
        require_size(installed.weights, installed.tokenizer)
        model = installed.model
        encoder = Encoder(installed.weights, installed.tokenizer, model.tokens, model.architecture == "modernbert")
        shape = encoder.encode(_PROBE).shape
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # the runtimes raise plain Exception, and a panic in Rust is not even that
        raise BrokenModel(str(error)) from error
    if shape != (DIMENSIONS,):
        raise BrokenModel(f"its vectors have the shape {shape}, not {DIMENSIONS} numbers.")
    return encoder


def require_size(weights: Path, tokenizer: Path) -> None:
    for path, what, megabytes in ((weights, "weights", 1000), (tokenizer, "tokenizer", 100)):
        if path.stat().st_size > megabytes * 1_000_000:
            raise BadInput(f"{path} is too large: the limit for a model's {what} is {megabytes:,} MB.")


def _repository_folder(home: Home, model: Model) -> Path:
    return home.models / f"models--{model.repository.replace('/', '--')}"


@lru_cache(maxsize=8)
def _version_files(home: Home, model: Model) -> list[tuple[Model, Path]]:
    """Where to look for *model*, best first. Every prompt asks, and joining paths is slow."""
    if model is not ENGLISH:
        return [(model, own_folder(home, model) / VERSION)]
    return [
        (ENGLISH, own_folder(home, ENGLISH) / VERSION),
        (MINILM, own_folder(home, MINILM) / VERSION),
        (ENGLISH, download_folder(home, ENGLISH) / VERSION),
        (MINILM, _repository_folder(home, MINILM) / "refs/main"),
    ]


@lru_cache(maxsize=8)
def _installed(model: Model, version_file: Path, version: str) -> Installed:
    folder, weights = version_file.parent, WEIGHTS
    if version_file.name != VERSION:  # the hub's own layout
        folder, weights = folder.parent / "snapshots" / version, "onnx/model_quantized.onnx"
    return Installed(model, folder / weights, folder / TOKENIZER, f"{model.name}@{version[:12]}")


def _read_version(path: Path) -> str:
    """The hash in the file *path*; empty if there is none."""
    try:
        text = read_limited(path, 100).strip()
    except (OSError, BadInput):
        return ""
    return text.decode() if text.isalnum() else ""


def _changed_at(installed: Installed) -> float:
    try:
        return max(installed.weights.stat().st_mtime, installed.tokenizer.stat().st_mtime)
    except OSError:
        return 0
