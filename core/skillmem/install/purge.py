"""Delete all our data. The folders may be shared, as with skillmem 0.13, so only our own names are touched."""

import glob
import shutil
from contextlib import suppress
from pathlib import Path

from skillmem.errors import UserError
from skillmem.files import remove_tree
from skillmem.home import DATA_FILES, STATE_FILES, Home
from skillmem.store.schema import APPLICATION_ID


def ours(home: Home) -> list[Path]:
    """The files and folders that a purge deletes. The Hugging Face cache is every program's, and stays."""
    databases = [home.vectors, *([home.store] if _is_our_store(home) else [])]
    found = [path for file in databases for path in _with_sidecar_files(file)]
    found += [path for pattern in DATA_FILES for path in home.data.glob(pattern)]
    found += [path for pattern in STATE_FILES for path in home.state.glob(pattern)]
    return sorted({*found, *([home.settings] if home.settings.exists() else [])})


def purge(home: Home) -> list[Path]:
    """Delete what is ours, and return what is left in our folders."""
    for path in ours(home):
        try:
            if path.is_dir() and not path.is_symlink():
                remove_tree(path)
                with suppress(FileNotFoundError):
                    shutil.rmtree(path)  # to learn why, if anything is left
            else:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"Cannot delete {error.filename}: {error.strerror}.") from error
    folders = list(dict.fromkeys([home.state, home.config, home.data]))
    for folder in (home.keys, home.backups, home.data / "models", *folders):
        with suppress(OSError):  # it holds someone else's files
            folder.rmdir()
    return sorted(path for folder in folders if folder.is_dir() for path in folder.iterdir())


def _is_our_store(home: Home) -> bool:
    """`SKILLMEM_DB` may name another program's database. Our own default is ours even when it is damaged."""
    try:
        with home.store.open("rb") as file:
            marked = int.from_bytes(file.read(72)[68:]) == APPLICATION_ID
    except OSError:
        marked = False
    return marked or not home.store_is_moved


def _with_sidecar_files(database: Path) -> list[Path]:
    endings = ("", "-wal", "-shm", "-journal", ".lock", ".new.lock", ".damaged-*")
    return [path for ending in endings for path in database.parent.glob(glob.escape(database.name) + ending)]
