"""The owner's Ed25519 key, its optional passphrase, and the keys whose approvals count here."""

from __future__ import annotations

import hashlib
import json
import os
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from skillmem.errors import BadInput, Broken, Refused
from skillmem.files import Lock, read_limited, replace_file
from skillmem.home import Home
from skillmem.trust.accepted_keys import EVERYWHERE, Acceptance, Acceptances, KeyNames

if TYPE_CHECKING:  # imported late, so that a hook with no approval to check stays fast
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

SCRYPT_COST = 2**17
#: A file that asks for more would take gigabytes to open.
_COSTS = [2**power for power in range(1, 21)]
_SECRET_BYTES, _FILE_BYTES = 32, 100_000


class Signer:
    """The unlocked signing key."""

    def __init__(self, secret: bytes) -> None:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        self._key = Ed25519PrivateKey.from_private_bytes(secret)
        self.public = self._key.public_key().public_bytes_raw().hex()

    def sign(self, message: bytes) -> str:
        return self._key.sign(message).hex()


@lru_cache(maxsize=4096)
def verifies(public: str, signature: str, message: bytes) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public)).verify(bytes.fromhex(signature), message)
    except (InvalidSignature, ValueError):
        return False
    return True


def fingerprint(public: str) -> str:
    return hashlib.sha256(public.encode()).hexdigest()[:32]


class SyncKey(NamedTuple):
    """A second key, which no passphrase covers, so that a background sync can sign. It can never approve."""

    signer: Signer
    key: str  #: the key that it speaks for
    certificate: str

    @staticmethod
    def certificate_message(public: str) -> bytes:
        """Return the message that the certificate signs."""
        return json.dumps(["skillmem-deputy-1", public]).encode()


class Keyring:
    """This machine's key, and the other keys that it accepts."""

    def __init__(self, home: Home) -> None:
        self._acceptances = Acceptances(home)
        self.names = KeyNames(home)
        self._folder = home.keys
        self._path = home.keys / "signing-key.json"

    @property
    def public(self) -> str | None:
        """This machine's key. There is none until something has to be signed."""
        return self._read().get("public")

    @property
    def locked(self) -> bool:
        return "sealed" in self._read()

    def accepts(self, public: str, scope: str) -> bool:
        """Whether an approval signed by *public* counts for a memory in *scope*."""
        if public == self.public:
            return True
        candidates = self._acceptances.of(public)
        covering = (each for each in candidates if each.reach in (EVERYWHERE, scope) and self._is_valid(each))
        return any(covering) and not self.revoked(public, scope)

    def accepted(self) -> list[Acceptance]:
        """The acceptances of other keys that are in force."""
        genuine = filter(self._is_valid, self._acceptances.all())
        return [each for each in genuine if each.key != self.public and not self.revoked(each.key, each.reach)]

    def accept(self, public: str, reach: str, signer: Signer) -> None:
        """Accept *public* for one project, or EVERYWHERE. The record is signed, so it needs the passphrase."""
        if self.revoked(public, reach):
            raise Refused("That key was revoked, which is for good. Its holder needs a new one.")
        self._acceptances.accept(Acceptance(public, reach, signer.sign(Acceptance(public, reach).message)))

    def revoke(self, public: str, reach: str, by: str) -> None:
        """Revoke *public* permanently, in one project or EVERYWHERE. *by* is the key that asked for it."""
        self._acceptances.revoke(public, reach, by)

    def revoked(self, public: str, scope: str) -> bool:
        reaches = self._acceptances.revocations().get(public, {})
        return EVERYWHERE in reaches or scope in reaches

    def revocations(self) -> dict[str, dict[str, str]]:
        """Return, for each revoked key, where it is revoked and by which key."""
        return self._acceptances.revocations()

    def sync_key(self) -> SyncKey:
        if "deputy" not in self._read() and not self.locked:
            self.set_passphrase(None)
        stored = self._read()
        try:
            return SyncKey(Signer(bytes.fromhex(stored["deputy"])), stored["public"], stored["certificate"])
        except (KeyError, ValueError) as error:
            raise self._damaged() from error

    def _is_valid(self, acceptance: Acceptance) -> bool:
        """Check our signature on *acceptance*.

        A provisioned key has none, so it would bypass a passphrase and does not count under one.
        """
        if acceptance.signature is None:
            return not self.locked
        return verifies(self.public or "", acceptance.signature, acceptance.message)

    def unlock(self, passphrase: str | None = None) -> Signer:
        """Return this machine's signing key. Create it if there is none."""
        with Lock(self._folder / "key.lock"):
            return Signer(self._secret(passphrase))

    def set_passphrase(self, new: str | None, old: str | None = None) -> None:
        """Encrypt the key under *new*, or with None store it plain."""
        with Lock(self._folder / "key.lock"):  # lock the read too, or `sync_key` could undo a new passphrase
            self._write(self._secret(old), new)

    def _secret(self, passphrase: str | None) -> bytes:
        if not self._path.exists():
            self._write(os.urandom(_SECRET_BYTES), None)
        stored = self._read()
        try:
            if "sealed" not in stored:
                return self._checked(bytes.fromhex(stored["secret"]))
            salt, cost, sealed = bytes.fromhex(stored["salt"]), int(stored["cost"]), bytes.fromhex(stored["sealed"])
        except (KeyError, ValueError) as error:
            raise self._damaged() from error
        if cost not in _COSTS:
            raise self._damaged()
        if passphrase is None:
            raise Refused("The signing key has a passphrase. Approve in a terminal, with `skillmem trust`.")
        from cryptography.exceptions import InvalidTag

        try:
            return self._checked(_cipher(passphrase, salt, cost).decrypt(bytes(12), sealed, None))
        except InvalidTag:
            raise Refused("That is not the passphrase.") from None

    def _checked(self, secret: bytes) -> bytes:
        """Return *secret* if it matches the public key. Another would sign approvals that never count."""
        if len(secret) != _SECRET_BYTES or Signer(secret).public != self.public:
            raise self._damaged()
        return secret

    def _write(self, secret: bytes, passphrase: str | None) -> None:
        signer, deputy = Signer(secret), hashlib.sha256(b"skillmem-deputy-1" + secret).digest()
        certificate = signer.sign(SyncKey.certificate_message(Signer(deputy).public))
        stored = {"public": signer.public, "deputy": deputy.hex(), "certificate": certificate}
        if passphrase is None:
            stored["secret"] = secret.hex()
        else:
            salt = os.urandom(16)  # a fresh salt gives a fresh cipher key, so the nonce can be fixed
            sealed = _cipher(passphrase, salt, SCRYPT_COST).encrypt(bytes(12), secret, None)
            stored |= {"salt": salt.hex(), "cost": str(SCRYPT_COST), "sealed": sealed.hex()}
        replace_file(self._path, json.dumps(stored, indent=1).encode())

    def _read(self) -> dict[str, str]:
        try:
            stored = json.loads(read_limited(self._path, _FILE_BYTES))
            return {name: str(value) for name, value in stored.items()}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, AttributeError, RecursionError, BadInput) as error:
            raise self._damaged() from error

    def _damaged(self) -> Broken:
        return Broken(f"The signing key in {self._path} cannot be read. Restore it, or delete it and approve again.")


def _cipher(passphrase: str, salt: bytes, cost: int) -> ChaCha20Poly1305:
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

    return ChaCha20Poly1305(Scrypt(salt, 32, cost, 8, 1).derive(passphrase.encode("utf-8", "surrogateescape")))
