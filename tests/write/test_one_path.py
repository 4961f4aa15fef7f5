"""Only `write` changes memories, proposals and evidence, and SQL on their tables stays in `store`."""

import ast
import re
from pathlib import Path

import pytest

import skillmem
from skillmem.store.memories import Memories
from skillmem.store.proposals import Proposals

ROOT = Path(skillmem.__file__).parent
CHANGES = r"(?i)\b(?:INSERT(?: OR \w+)? INTO|UPDATE|DELETE FROM) "
TABLES = "memories|history|side_files|rejections|look_alikes|proposals|evidence"
#: `lifecycle` keeps the evidence table, and records what hooks observe. The vector file has its own `memories`.
ALLOWED = ("write/", "store/", "lifecycle/evidence.py", "lifecycle/outcomes.py", "recall/vectors.py")


def mutators(table):
    """Return the methods of the class *table* that run a changing statement, themselves or through another."""
    tree = ast.parse((ROOT.parent / f"{table.__module__.replace('.', '/')}.py").read_text("utf-8"))
    [body] = [node.body for node in tree.body if getattr(node, "name", "") == table.__name__]
    sources = {node.name: ast.unparse(node) for node in body if isinstance(node, ast.FunctionDef)}
    direct = {name for name, source in sources.items() if re.search(CHANGES, source)}
    return direct | {name for name, source in sources.items() if any(f"self.{each}(" in source for each in direct)}


FORBIDDEN = re.compile(
    rf"\bmemories\.(?:{'|'.join(mutators(Memories))}|_?where)\(|\bproposals\.(?:{'|'.join(mutators(Proposals))})\("
    rf"|\bevidence\.(?:add|record)\(|(?:INSERT(?: OR \w+)? INTO|UPDATE|DELETE FROM) (?:{TABLES})\b"
)


def test_no_other_package_changes_the_store():
    files = {path.relative_to(ROOT).as_posix(): path for path in ROOT.rglob("*.py")}
    found = [
        f"{name}: {call}"
        for name, path in files.items()
        if not name.startswith(ALLOWED)
        for call in FORBIDDEN.findall(path.read_text("utf-8"))
    ]
    assert found == []


@pytest.mark.parametrize(
    "line",
    [
        "store.memories.set_state(memory, state)",
        "store.memories.insert(content, provenance)",
        "proposals.remove(each)",
        "evidence.record(store, memory, kind, name)",
        'db.execute("DELETE FROM look_alikes")',
    ],
)
def test_control_a_direct_change_is_noticed(line):
    assert FORBIDDEN.search(line)
