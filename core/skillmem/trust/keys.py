"""The owner's Ed25519 key, its optional passphrase, and the keys whose approvals count here."""

from __future__ import annotations

import hashlib
import json
import os
from functools import lru_cache
from typing import TYPE_CHECKING

from skillmem.errors import Broken, Refused
from skillmem.files import Lock, replace_file
from skillmem.home import Home

if TYPE_CHECKING:  # cryptography is imported late: a hook that meets no approval never pays for it
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

SCRYPT_COST = 2**17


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


class Keyring:
    def __init__(self, home: Home) -> None:
        self._folder = home.keys
        self._path = home.keys / "signing-key.json"

    @property
    def public(self) -> str | None:
        """This machine's key. There is none until the first approval."""
        return self._read().get("public")

    @property
    def locked(self) -> bool:
        return "sealed" in self._read()

    def accepts(self, public: str, scope: str) -> bool:
        """Whether an approval signed by *public* counts for a memory in *scope*."""
        return public == self.public

    def unlock(self, passphrase: str | None = None) -> Signer:
        return Signer(self._secret(passphrase))

    def set_passphrase(self, new: str | None, old: str | None = None) -> None:
        """Encrypt the key under *new*, or with None store it plain."""
        secret = self._secret(old)
        with Lock(self._folder / "key.lock"):
            self._write(secret, new)

    def _secret(self, passphrase: str | None) -> bytes:
        with Lock(self._folder / "key.lock"):
            if not self._path.exists():
                self._write(os.urandom(32), None)
        stored = self._read()
        try:
            if "sealed" not in stored:
                return bytes.fromhex(stored["secret"])
            salt, cost, sealed = bytes.fromhex(stored["salt"]), int(stored["cost"]), bytes.fromhex(stored["sealed"])
        except (KeyError, ValueError) as error:
            raise self._damaged() from error
        if passphrase is None:
            raise Refused("The signing key has a passphrase. Approve in a terminal, with `skillmem trust`.")
        from cryptography.exceptions import InvalidTag

        try:
            return _cipher(passphrase, salt, cost).decrypt(bytes(12), sealed, None)
        except InvalidTag:
            raise Refused("That is not the passphrase.") from None

    def _write(self, secret: bytes, passphrase: str | None) -> None:
        stored = {"public": Signer(secret).public}
        if passphrase is None:
            stored["secret"] = secret.hex()
        else:
            salt = os.urandom(16)  # a fresh salt gives a fresh cipher key, so the nonce can be fixed
            sealed = _cipher(passphrase, salt, SCRYPT_COST).encrypt(bytes(12), secret, None)
            stored |= {"salt": salt.hex(), "cost": str(SCRYPT_COST), "sealed": sealed.hex()}
        replace_file(self._path, json.dumps(stored, indent=1).encode())

    def _read(self) -> dict[str, str]:
        try:
            return {name: str(value) for name, value in json.loads(self._path.read_bytes()).items()}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, AttributeError) as error:
            raise self._damaged() from error

    def _damaged(self) -> Broken:
        return Broken(f"The signing key in {self._path} cannot be read. Restore it, or delete it and approve again.")


def _cipher(passphrase: str, salt: bytes, cost: int) -> ChaCha20Poly1305:
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

    return ChaCha20Poly1305(Scrypt(salt, 32, cost, 8, 1).derive(passphrase.encode("utf-8", "surrogateescape")))
