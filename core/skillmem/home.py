"""Where skillmem keeps its files."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_STAMP = "[0-9]" * 8 + "-" + "[0-9]" * 6
#: Globs for every file of ours in the data folder and the state folder, beside the store, its vectors and the
#: settings. Other programs may share these folders, so a purge deletes only what is listed here.
DATA_FILES = (
    *("keys/signing-key.json", "keys/ledger*", "keys/anchor*", "keys/accepted*", "keys/*.lock"),
    *("keys/names", "keys/erased"),
    *(f"backups/*-????????-{_STAMP}.zip", "backups/format-*.db", "backups/daily.lock", "backups/.daily-*"),
    *("models/english", "models/multilingual", "sync", "exports"),
    *(".recovery-*", "wired", "config-backups", "integrations"),
)
STATE_FILES = (
    *("activity-*.db*", "errors.log", "errors.old.log", "health", "run", "gateways", "reader", "open-*.html"),
    *("usage.json", "usage.lock", "recap.lock", "recap-*.lock", "wiring.lock"),
)
#: The shim sets this to `default_folders()`, joined by colons, so that a hook need not import platformdirs.
DEFAULTS_VARIABLE = "SKILLMEM_DEFAULT_FOLDERS"
_XDG_VARIABLES = ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")


def default_folders() -> tuple[str, ...]:
    """Return the system's folders for data, settings and state, relative to the home folder. Not for Windows."""
    return _ask_platformdirs(sys.platform)


@cache
def _ask_platformdirs(platform: str) -> tuple[str, ...]:
    from platformdirs.macos import MacOS
    from platformdirs.unix import Unix

    # It reads this process's variables, but the resident serves other processes. `Home.locate` applies theirs.
    hidden = {name: os.environ.pop(name) for name in _XDG_VARIABLES if name in os.environ}
    try:
        system = MacOS() if platform == "darwin" else Unix()
        folders = (system.user_data_dir, system.user_config_dir, system.user_state_dir)
        return tuple(os.path.relpath(folder, Path.home()) for folder in folders)
    finally:
        os.environ.update(hidden)


@dataclass(frozen=True)
class Home:
    user: Path  #: the person's own home folder
    data: Path  #: what must not be lost: the store, keys, backups
    config: Path
    state: Path  #: what may be lost: logs, the socket, records of conversations
    store: Path
    models: Path  #: the Hugging Face cache

    @classmethod
    def locate(cls, env: Mapping[str, str], store: Path | None = None) -> Home:
        """Find the folders of the process whose variables are *env*."""

        def folder(name: str, default: Path) -> Path:
            return Path(env[name]).expanduser().absolute() if env.get(name) else default

        profile = env.get("USERPROFILE") if sys.platform == "win32" else None
        user = Path(profile or env.get("HOME") or Path.home())
        if env.get("SKILLMEM_HOME"):
            data = config = folder("SKILLMEM_HOME", user)
            state = data / "state"
        elif sys.platform == "win32":
            data = config = folder("LOCALAPPDATA", user / "AppData" / "Local") / "skillmem"
            state = data / "state"
        else:
            carried = env.get(DEFAULTS_VARIABLE, "").split(":")
            bases = [user / each for each in (carried if len(carried) == 3 else default_folders())]
            if sys.platform != "darwin":
                bases = list(map(folder, _XDG_VARIABLES, bases))
            data, config, state = (base / "skillmem" for base in bases)
            state = data / "state" if sys.platform == "darwin" else state
        hub = folder("HF_HOME", folder("XDG_CACHE_HOME", user / ".cache") / "huggingface") / "hub"
        return cls(
            user=user,
            data=data,
            config=config,
            state=folder("SKILLMEM_STATE_DIR", state),
            store=store.absolute() if store else folder("SKILLMEM_DB", data / "store.db"),
            models=folder("HF_HUB_CACHE", hub),
        )

    @property
    def store_is_moved(self) -> bool:
        """Whether `--db` or `SKILLMEM_DB` names another store than the data folder's own."""
        return self.store != self.data / "store.db"

    @property
    def settings(self) -> Path:
        return self.config / "config.toml"

    @property
    def keys(self) -> Path:
        """Signing keys and the ledger of approvals: outside the store, so that no change to it can forge trust."""
        return self.data / "keys"

    @property
    def shims(self) -> Path:
        """The shim's folder, which no variable moves."""
        return self.user / ".skillmem"

    @property
    def store_pointer(self) -> Path:
        """The file that names the store that `init` set up.

        It is outside the data folder, so it reveals that folder's loss.
        """
        return self.shims / "store-path"

    @property
    def backups(self) -> Path:
        return self.data / "backups"

    @property
    def vectors(self) -> Path:
        return self.store.with_name("vectors.db" if self.store.name == "store.db" else f"{self.store.name}.vectors.db")
