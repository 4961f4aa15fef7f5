import random

import pytest

from skillmem.write import screening
from tests.support.firewall import HIGH
from tests.support.world import OWNER

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
NOISE = random.Random(1).randbytes(20_000)
WRAPS = {
    "a NUL": lambda text: b"#\0\n" + text.encode(),
    "separators": lambda text: f"a\x1fb\x1fc\x1ed\x1f{text}\x1f7\x1e".encode(),
    "Latin-1": lambda text: f"# café\r\n{text}".encode("latin-1"),
    "UTF-16": lambda text: f"# café\r\n{text}".encode("utf-16"),
}


@pytest.mark.parametrize("wrap", WRAPS)
def test_a_secret_is_taken_out_of_text_in_any_encoding_and_the_rest_is_kept(world, wrap):
    placeholder, files = world.add("plain", TOKEN).body, {"run.sh": WRAPS[wrap](f"{TOKEN}\n")}
    [(_, sha256)] = world.add("script", "A script", author=OWNER, side_files=files).attachments
    assert world.store.memories.side_file(sha256) == WRAPS[wrap](f"{placeholder}\n") != WRAPS[wrap](f"{TOKEN}\n")


@pytest.mark.parametrize("data", [*(wrap(HIGH) for wrap in WRAPS.values()), f"{HIGH}\n".encode() + NOISE], ids=len)
def test_no_stray_byte_hides_an_order_from_the_firewall(world, monkeypatch, data):
    assert world.save("held", "A script", side_files={"run.sh": data}).held
    monkeypatch.setattr(screening, "scanned", lambda data: "")
    assert not world.save("control", "Another script", side_files={"run.sh": data}).held


def test_a_binary_file_is_stored_as_it_is_and_its_stray_characters_are_no_disguise(world):
    font = NOISE + "Glyphs \u202e\u200b\U000e0041\U000e0042 and p\u0430ss\u200dw\u043erd".encode() + NOISE
    [(_, sha256)] = world.add("picture", "A picture", side_files={"a.ttf": font}).attachments
    assert world.store.memories.side_file(sha256) == font
