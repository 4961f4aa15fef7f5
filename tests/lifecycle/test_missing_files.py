from dataclasses import replace

import pytest

from skillmem.lifecycle import missing_files

TREE = (
    *("src/tax.py", "src/ui/cart.tsx", "app/[id]/page.tsx", ".github/workflows/ci.yml", "db/migrations/1.sql"),
    *("src/main/java/com/shop/Till.java", "docs/cafe\u0301.md", "node_modules/left/pad.js"),
)


@pytest.fixture
def gone(world, sandbox):
    for name in TREE:
        (sandbox.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (sandbox.folder / name).touch()
    memory = world.add("tax", "Rates")
    return lambda *files, body="Rates": (
        missing_files.exists(replace(memory, files=files, body=body), sandbox.folder) is False
    )


def test_a_glob_that_recalls_a_file_of_the_tree_is_never_marked(gone):
    there = (
        *("src/tax.py", "src/*.py", "tax.py", "src/ui/*.{ts,tsx}", "src\\ui\\cart.tsx", "app/[id]/*.tsx", "ci.yml"),
        *("migrations/", "Till.java", "SRC/Tax.py", "docs/caf\u00e9.md", "*/workflows/*.yml", "src/**/*.java"),
    )
    assert list(filter(gone, there)) == []
    assert not gone("src/old.py", "src/*.py")


def test_files_that_are_gone_are_marked(gone):
    missing = ("src/old.py", "old.py", "lib/**/*.py", "src/*.{rs,go}", "pad.js", "*/workflows/*.rs")
    assert tuple(filter(gone, missing)) == missing


def test_what_cannot_be_told_is_not_marked(gone, monkeypatch):
    unknown = ("**/*.rs", "*.rs", "a\0b/*", "*/../*/../nope", "/elsewhere/*", "C:\\work\\a.py", "~/.zshrc")
    assert list(filter(gone, unknown)) == []
    monkeypatch.setattr(missing_files, "_MAX_NAMES_READ", 10)
    assert not gone("old.py")


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"body": "The rates are in src/tax.py."}, "src/tax.py"),
        ({"body": "Run cd backend && uv run bash scripts/prestart.sh"}, "backend/scripts/prestart.sh"),
        ({"body": "Never edit these", "files": ("src/*.gen.ts",)}, "src/api.gen.ts"),
    ],
)
def test_files_are_gone_only_after_they_were_there(world, sandbox, fields, path):
    file = sandbox.folder / path
    file.parent.mkdir(parents=True)
    (sandbox.folder / "scripts").mkdir()
    world.add("advice", **fields)
    assert "files are gone" not in world.cli("cat", "advice")
    file.touch()
    assert "files are gone" not in world.cli("cat", "advice")
    file.unlink()
    assert "files are gone" in world.cli("cat", "advice")
