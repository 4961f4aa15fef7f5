"""Signed statements other than approvals: what one machine tells others through a remote that it does not trust."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from skillmem.trust.keys import Signer, SyncKey, verifies


class StatementKind(StrEnum):
    WITHDRAWN = "withdrawn"  #: an approval's id
    REVOKED = "revoked"  #: a key
    EVIDENCE = "evidence"  #: a memory's path, then a line for each piece
    ERASED = "erased"  #: a memory's path, the erasure's id, then the fingerprint of each text
    MOVED = "moved"  #: a project's old folder, its new one, `renamed` or `left`, a folder tag and the time
    NAMED = "named"  #: what the key's holder calls it, and the time
    SAME_PROJECT = "same-project"  #: ids that name one project. It widens approvals, so a sync key cannot sign it


class Statement(NamedTuple):
    says: StatementKind
    about: tuple[str, ...]
    key: str
    deputy: str = ""  #: the sync key that signed for *key*, if any
    certificate: str = ""
    signature: str = ""

    @classmethod
    def signed(cls, says: StatementKind, about: Iterable[str], by: Signer | SyncKey) -> Statement:
        if isinstance(by, SyncKey):
            unsigned, signer = cls(says, tuple(about), by.key, by.signer.public, by.certificate), by.signer
        else:
            unsigned, signer = cls(says, tuple(about), by.public), by
        return unsigned._replace(signature=signer.sign(unsigned._message))

    @classmethod
    def verified(cls, data: bytes) -> Statement | None:
        """Return the statement in *data* if its signature is valid. This does not check that the key is accepted."""
        try:
            fields = json.loads(data)
            about, rest = fields["about"], [fields[name] for name in cls._fields[2:]]
            if not isinstance(about, list) or not about or not all(isinstance(each, str) for each in about):
                return None
            if not all(re.fullmatch("[0-9a-f]*", value) for value in rest):
                return None
            found = cls(StatementKind(fields["says"]), tuple(about), *rest)
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
        certified = not found.deputy or (
            found.says is not StatementKind.SAME_PROJECT
            and verifies(found.key, found.certificate, SyncKey.certificate_message(found.deputy))
        )
        return found if certified and verifies(found.deputy or found.key, found.signature, found._message) else None

    def encode(self) -> bytes:
        return (json.dumps(self._asdict(), indent=1) + "\n").encode()

    @property
    def _message(self) -> bytes:
        return json.dumps(["skillmem-statement-1", self.says, self.about, self.key]).encode()
