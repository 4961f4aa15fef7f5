"""The files that list other people's and other machines' keys. `Keyring` decides which of their lines count."""

import json
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skillmem.errors import BadInput
from skillmem.files import append_lines, read_limited
from skillmem.home import Home
from skillmem.store.git_folder import normalise_remote
from skillmem.store.projects import id_for
from skillmem.text import decode

#: The reach of a key that counts in every project and for the global memories. Any other reach is a project's id.
EVERYWHERE = "*"
#: No variable moves this, and only an image's builder or an administrator can write it. On Windows any user could
#: make `\etc`, or a folder in ProgramData, so there is none.
SYSTEM_FILE = None if sys.platform == "win32" else Path("/etc/skillmem/accepted-keys")
NAME_PATTERN = r"[\w .@'-]{1,40}"
_MAX_FILE_BYTES = 10_000_000


def is_key(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{64}", text) is not None


def as_name(text: str) -> str:
    """Return what of *text* can be the name of a key: 40 letters, digits, spaces and a little punctuation."""
    return " ".join(re.sub(r"[^\w .@'-]", " ", text).split())[:40].strip()


class KeyNames:
    """What the owner calls each key. The file has lines of `KEY NAME`, and a key's last line counts."""

    def __init__(self, home: Home) -> None:
        self._path = home.keys / "names"

    def get(self, key: str) -> str:
        with suppress(OSError, BadInput):
            lines = [words for words in _lines(self._path) if words[:1] == [key]]
            return as_name(" ".join(lines[-1][1:])) if lines else ""
        return ""

    def set(self, key: str, name: str) -> None:
        append_lines(self._path, f"{key} {as_name(name)}")


class Acceptance(NamedTuple):
    key: str
    reach: str
    signature: str | None = None  #: by this machine's key; None for one that was provisioned

    @property
    def message(self) -> bytes:
        return json.dumps(["skillmem-acceptance-1", self.key, self.reach]).encode()


class Acceptances:
    """The accepted and revoked keys.

    `accepted` is an append-only file, with lines of `accepted KEY REACH SIGNATURE` and `revoked KEY REACH BY`.

    The two `accepted-keys` files are for provisioning, with lines of `KEY` or `KEY PROJECT`.
    """

    def __init__(self, home: Home) -> None:
        self._path = home.keys / "accepted"
        self._provisioned = [path for path in (SYSTEM_FILE, home.keys / "accepted-keys") if path]
        self._seen: list[object] = []
        self._accepted: dict[str, dict[Acceptance, None]] = {}
        self._revoked: dict[str, dict[str, str]] = {}

    def of(self, key: str) -> list[Acceptance]:
        self._refresh()
        return list(self._accepted.get(key, ()))

    def all(self) -> list[Acceptance]:
        self._refresh()
        return [each for found in self._accepted.values() for each in found]

    def revocations(self) -> dict[str, dict[str, str]]:
        self._refresh()
        return self._revoked

    def accept(self, acceptance: Acceptance) -> None:
        append_lines(self._path, f"accepted {acceptance.key} {acceptance.reach} {acceptance.signature}")

    def revoke(self, key: str, reach: str, by: str) -> None:
        if reach not in self.revocations().get(key, ()):
            append_lines(self._path, f"revoked {key} {reach} {by}")

    def _refresh(self) -> None:
        stamps = [_stamp(path) for path in (self._path, *self._provisioned)]
        if stamps == self._seen:
            return
        found, revoked = [], dict[str, dict[str, str]]()
        lines, provisioned = [], []
        # Revocations are in the first file, so if that cannot be read, no other key counts.
        with suppress(OSError, BadInput):
            lines = _lines(self._path)
            for path in self._provisioned:
                with suppress(OSError, BadInput):
                    provisioned += _lines(path, provisioned=True)
        for words in lines:
            match words:
                case ["accepted", key, reach, signature]:
                    found.append(Acceptance(key, reach, signature))
                case ["revoked", key, reach, by]:
                    revoked.setdefault(key, {})[reach] = by
        for words in provisioned:
            match words:
                case [key] if is_key(key.lower()):
                    found.append(Acceptance(key.lower(), EVERYWHERE))
                case [key, project] if is_key(key.lower()) and project.isprintable():
                    is_id = re.fullmatch("[0-9a-f]{16}", project)
                    scope = project if is_id else id_for(normalise_remote(project, Path("/")))
                    found.append(Acceptance(key.lower(), scope))
        self._seen, self._accepted, self._revoked = stamps, {}, revoked
        for each in found:
            self._accepted.setdefault(each.key, {})[each] = None


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _lines(path: Path, *, provisioned: bool = False) -> list[list[str]]:
    try:
        data = read_limited(path, _MAX_FILE_BYTES)
    except FileNotFoundError:
        return []
    text = decode(data, "replace") if provisioned else data.decode("utf-8", "replace")
    return [line.partition("#")[0].split() for line in text.splitlines()]
