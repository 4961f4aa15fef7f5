"""Check that file names work, and stay distinct, on Linux, macOS and Windows."""

import re
import sys
import unicodedata

#: Of one name, in UTF-8. File systems allow 255, and writing a file takes a longer name for a moment.
MAX_NAME_CHARS = 200
#: Of a path below an export's folder, in characters. Windows allows 260 with the folder, unless it is told otherwise.
MAX_PATH_CHARS = 200
#: Folders of generated or downloaded files. A walk skips them.
TOOL_FOLDERS = frozenset({"node_modules", "__pycache__", "site-packages", "__MACOSX", ".venv", ".tox"})

#: HFS+ compares names without these.
_IGNORED = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
#: Windows refuses these characters, drops a last dot or space, and takes the other names for devices.
_NOT_ON_WINDOWS = re.compile(
    r'[<>:"/\\|?*\x00-\x1f]|[. ]\Z|\A(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[0-9¹²³]) *(?:\.|\Z)', re.IGNORECASE
)
#: Such as `AGENTS~1.MD`, by which Windows may know another file.
_SHORT_NAME = re.compile(r"[^.]{1,6}~[0-9]+(?:\.[^.]{1,3})?")


def key(name: str) -> str:
    """Normalise a name as a file system does that ignores case and Unicode form."""
    if name.isascii():
        return name.lower()
    # NTFS compares in upper case, where a dotless i is an i.
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", _IGNORED.sub("", name)).upper().casefold())


def is_fit(path: str) -> bool:
    """Whether every system can hold a file of that relative *path*, and a walk would find it again."""
    return len(path) <= MAX_PATH_CHARS and all(
        part
        and len(part.encode("utf-8", "surrogatepass")) <= MAX_NAME_CHARS
        and part not in TOOL_FOLDERS
        and not (_NOT_ON_WINDOWS.search(part) or _SHORT_NAME.fullmatch(part) or _IGNORED.search(part))
        for part in path.split("/")
    )


def is_relative(path: str) -> bool:
    """Whether *path* is relative on every system, and has no `..`."""
    parts = path.split("/")
    return bool(parts[0]) and ".." not in parts and not re.search(r"[\\\x00-\x1f]|\A\w:", path)


def stays_inside(path: str) -> bool:
    """Return whether an untrusted *path*, joined to a folder, names a file below it and no device. Links are not
    checked.

    Call this before touching the disk: on Windows, even looking at a path on another computer logs in there.
    """
    special = sys.platform == "win32" and any(_NOT_ON_WINDOWS.search(part) for part in path.split("/") if part != ".")
    return is_relative(path) and not special


class Names:
    """The paths of one export, kept apart on every file system."""

    def __init__(self) -> None:
        self._files: set[str] = set()
        self._folders: dict[str, str] = {}

    def claim(self, path: str) -> str | None:
        """*path*, with each folder spelled as it was first. None if it is taken, or lies below a file."""
        *folders, name = path.split("/")
        new, above = {}, ""
        for folder in folders:
            folded = key(above + folder)
            if folded in self._files:
                return None
            above = new[folded] = self._folders.get(folded, f"{above}{folder}/")
        if key(path) in self._files or key(path) in self._folders:
            return None
        self._files.add(key(path))
        self._folders |= new
        return above + name
