"""One file's pending edit: read it, change its document, show the difference, save it."""

import codecs
import difflib
import os
import stat
import sys
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from skillmem.agents.config.document import ConfigDocument, Unparsable
from skillmem.agents.config.json_document import JsonDocument
from skillmem.agents.config.text_document import TextDocument
from skillmem.agents.config.toml_document import TomlDocument
from skillmem.errors import UserError
from skillmem.files import replace_file


class Syntax(StrEnum):
    """The syntax that the client accepts. A file that the client would reject is not edited."""

    JSON = "json"
    JSON_COMMENTS = "json-comments"
    JSONC = "jsonc"  #: comments and trailing commas
    TOML = "toml"
    TEXT = "text"

    @property
    def megabytes(self) -> int:
        """The largest file that is edited. Claude Code keeps its history in one of the JSON files."""
        return 1 if self in (Syntax.TOML, Syntax.TEXT) else 64

    def parse(self, text: str) -> ConfigDocument:
        if self is Syntax.TOML:
            return TomlDocument(text)
        if self is Syntax.TEXT:
            return TextDocument(text)
        return JsonDocument(text, comments=self is not Syntax.JSON, trailing_commas=self is Syntax.JSONC)


class ConfigFile:
    """A file being edited. `before` and `after` are its bytes, or None where there is no file."""

    def __init__(self, path: Path, syntax: Syntax) -> None:
        self.path, self.syntax = path, syntax
        self.target = Path(os.path.realpath(path))  # a link stays a link
        self.before = self._read()
        self.load(self.before)

    def load(self, content: bytes | None) -> None:
        """Start again from *content*. With None, the file is deleted unless something is added."""
        self._absent = content is None
        content = content or b""
        self._mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise self.refusal("it is UTF-16, not UTF-8")
        try:
            text = content.removeprefix(self._mark).decode()
            # A file with mixed line ends is edited as it is, so that none of them changes.
            self._newline = next((end for end in ("\r\n", "\r") if _ends_lines(end, text)), "\n")
            self.document = self.syntax.parse(text.replace(self._newline, "\n"))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self.refusal(f"line {line} is not UTF-8") from None
        except Unparsable as error:
            raise self.refusal(str(error)) from None

    @property
    def after(self) -> bytes | None:
        if self._absent and not self.document.text:
            return None
        try:
            return self._mark + self.document.text.replace("\n", self._newline).encode()
        except UnicodeEncodeError:
            raise self.refusal("the name of the home folder is not UTF-8, so it cannot be written there") from None

    @property
    def changed(self) -> bool:
        return self.after != self.before

    def refusal(self, why: str) -> UserError:
        return UserError(f"Cannot edit {self.path}: {why}. It is unchanged; correct it and try again.")

    def diff(self) -> str:
        old, new = ((content or b"").decode().splitlines() for content in (self.before, self.after))
        was, now = (os.devnull if content is None else str(self.path) for content in (self.before, self.after))
        return "".join(f"{line}\n" for line in difflib.unified_diff(old, new, was, now, n=2, lineterm=""))

    def stale(self) -> bool:
        """Whether someone else has written the file since it was read."""
        return self._read() != self.before

    def save(self) -> None:
        self._write(self.after)

    def revert(self) -> None:
        self._write(self.before)

    def _read(self) -> bytes | None:
        try:
            status = self.target.stat()
            if not stat.S_ISREG(status.st_mode):
                raise self.refusal("it is not a regular file")
            if status.st_size > self.syntax.megabytes << 20:
                raise self.refusal(f"it is larger than {self.syntax.megabytes} MB")
            return self.target.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self.refusal(str(error.strerror).lower()) from None

    def _write(self, content: bytes | None) -> None:
        try:
            if content is None:
                self.target.unlink(missing_ok=True)
                return
            self.target.parent.mkdir(parents=True, exist_ok=True)
            old = self.target.stat() if self.target.exists() else None
            replace_file(self.target, content, mode=stat.S_IMODE(old.st_mode) if old else 0o600)
            if old and sys.platform != "win32":
                with suppress(OSError):  # only root may, and not on every file system
                    os.chown(self.target, old.st_uid, old.st_gid)
        except OSError as error:
            raise self.refusal(str(error.strerror).lower()) from None


def is_writable(path: Path) -> bool:
    """Whether *path* can be replaced. It cannot if it is a link into a read-only folder, as Nix makes them."""
    folder = next(parent for parent in Path(os.path.realpath(path)).parents if os.path.exists(parent))
    return os.access(folder, os.W_OK)


def peek(path: Path, syntax: Syntax) -> ConfigDocument:
    """The document at *path*, to look at. One that is missing or broken reads as empty."""
    try:
        return ConfigFile(path, syntax).document
    except UserError:
        return syntax.parse("")


def _ends_lines(end: str, text: str) -> bool:
    rest = text.replace(end, "")
    return end in text and "\n" not in rest and "\r" not in rest
