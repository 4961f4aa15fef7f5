import json

import pytest

from skillmem.errors import Broken, Refused
from skillmem.files import private_folder
from skillmem.home import Home
from skillmem.store.projects import id_for
from skillmem.trust import accepted_keys, keys
from skillmem.trust.accepted_keys import EVERYWHERE
from skillmem.trust.keys import Keyring, Signer
from skillmem.trust.statements import Statement, StatementKind
from tests.support.sandbox import home_variables

OTHER = Signer(bytes(range(32)))
SHOP, BANK = id_for("remote:git.example/acme/shop"), id_for("remote:git.example/acme/bank")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "SCRYPT_COST", 2)
    monkeypatch.setattr(accepted_keys, "SYSTEM_FILE", tmp_path / "system-keys")
    found = Home.locate(home_variables(tmp_path))
    private_folder(found.keys)
    return found


def reach(ring):
    return [ring.accepts(OTHER.public, scope) for scope in ("", SHOP, BANK)]


def test_a_key_counts_where_it_was_accepted_until_it_is_revoked(home):
    ring, resident = Keyring(home), Keyring(home)
    assert reach(resident) == [False, False, False]
    ring.accept(OTHER.public, SHOP, ring.unlock())
    assert reach(resident) == [False, True, False]
    ring.accept(OTHER.public, EVERYWHERE, ring.unlock())
    ring.revoke(OTHER.public, BANK, ring.public)
    assert reach(resident) == [True, True, False]

    ring.revoke(OTHER.public, EVERYWHERE, ring.public)

    assert (reach(resident), resident.accepted()) == ([False, False, False], [])
    with pytest.raises(Refused, match="for good"):
        ring.accept(OTHER.public, SHOP, ring.unlock())


def test_an_acceptance_that_our_key_did_not_sign_does_not_count(home, monkeypatch):
    ring = Keyring(home)
    ring.set_passphrase("open sesame")
    ring.accept(OTHER.public, EVERYWHERE, OTHER)
    assert reach(ring) == [False, False, False]

    monkeypatch.setattr(keys, "verifies", lambda *signed: True)
    assert reach(ring) == [True, True, True]


@pytest.mark.parametrize("project", [SHOP, "git@git.example:acme/shop.git", "https://git.example/acme/shop"])
@pytest.mark.parametrize("system", [True, False])
def test_provisioned_keys_count_unless_there_is_a_passphrase(home, project, system):
    path = accepted_keys.SYSTEM_FILE if system else home.keys / "accepted-keys"
    path.write_bytes(f"\ufeff# The team\r\nnot-a-key\r\n{OTHER.public.upper()}\t{project} # the lead\r\n".encode())
    ring = Keyring(home)
    assert reach(ring) == [False, True, False]

    ring.set_passphrase("open sesame")

    assert reach(ring) == [False, False, False]


def test_a_deputy_signs_without_the_passphrase_but_cannot_widen_trust(home):
    ring = Keyring(home)
    ring.set_passphrase("open sesame")
    deputy = ring.sync_key()

    assert Statement.verified(Statement.signed(StatementKind.WITHDRAWN, ["1"], deputy).encode()).key == ring.public
    assert not ring.accepts(deputy.signer.public, "")
    assert not Statement.verified(Statement.signed(StatementKind.SAME_PROJECT, [SHOP, BANK], deputy).encode())
    assert Statement.verified(
        Statement.signed(StatementKind.SAME_PROJECT, [SHOP, BANK], ring.unlock("open sesame")).encode()
    )


@pytest.mark.parametrize("change", [{"about": ("2",)}, {"says": "revoked"}, {"key": OTHER.public}, {"deputy": ""}])
def test_a_changed_statement_is_no_statement(home, change):
    assert not Statement.verified(
        Statement.signed(StatementKind.WITHDRAWN, ["1"], Keyring(home).sync_key())._replace(**change).encode()
    )


@pytest.mark.parametrize("data", [b"", b"\xff", b"[]", b"1", b'{"about": [1]}', b"[" * 100_000])
def test_junk_is_no_statement(data):
    assert not Statement.verified(data)


def test_keys_that_powershell_wrote_count_beside_a_file_that_cannot_be_read(home):
    accepted_keys.SYSTEM_FILE.mkdir()
    (home.keys / "accepted-keys").write_bytes(f"{OTHER.public} \0\r\n{OTHER.public} {SHOP}\r\n".encode("utf-16"))
    assert reach(Keyring(home)) == [False, True, False]


def test_if_the_revocations_cannot_be_read_no_other_key_counts(home):
    (home.keys / "accepted-keys").write_text(OTHER.public)
    assert reach(Keyring(home)) == [True, True, True]
    (home.keys / "accepted").mkdir()
    assert reach(Keyring(home)) == [False, False, False]


@pytest.mark.parametrize(
    "damage",
    [{"secret": "00"}, {"secret": "00" * 32}, *({"sealed": "00", "salt": "00", "cost": cost} for cost in (3, 2**40))],
)
def test_a_damaged_key_is_named_before_it_signs_or_takes_all_memory(home, damage):
    ring, path = Keyring(home), home.keys / "signing-key.json"
    ring.unlock()
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(Broken, match=r"signing-key\.json cannot be read"):
        ring.unlock("open sesame")
