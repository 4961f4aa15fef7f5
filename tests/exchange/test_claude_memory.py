import json
import re

import pytest

from skillmem.memory import GLOBAL, Kind
from tests.support.exchange import fill, snapshot, stored, totals
from tests.support.world import IN_AGENT_SHELL


def memory_folder(world, about, slug):
    project = world.sandbox.user / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(about))
    text = f"---\nname: {slug}\ndescription: Replies: short\ntype: feedback\n---\n\nAbout {slug}.\n"
    return fill(
        project / "memory", {"feedback_short.md": text, "MEMORY.md": "# Index\n- [Short](feedback_short.md) — hook\n"}
    )


@pytest.mark.parametrize("given", [".claude", ".claude/projects", None])
def test_each_folder_goes_to_its_project(world, given):
    dotted = world.sandbox.repository("my-app.v2")
    memory_folder(world, world.sandbox.folder, "of-shop")
    memory_folder(world, dotted, "of-app")
    before = snapshot(world.sandbox.user / ".claude")
    assert totals(world.json(*(["import", world.sandbox.user / given] if given else ["migrate"]))) == (2, 0, 0, 2)
    seen = [
        [item["slug"] for item in world.json("ls", folder=folder)["items"]] for folder in (world.sandbox.folder, dotted)
    ]
    assert seen == [["of-shop"], ["of-app"]]
    memory = stored(world)["of-app"]
    assert (memory.title, memory.body, memory.kind) == ("Replies: short", "About of-app.", Kind.FEEDBACK)
    assert snapshot(world.sandbox.user / ".claude") == before


def test_a_transcript_tells_apart_two_folders_with_one_spelling(world):
    world.sandbox.repository("a/b")
    meant = world.sandbox.repository("a-b")
    folder = memory_folder(world, meant, "rule")
    fill(folder.parent, {"session.jsonl": json.dumps({"cwd": str(meant / "src")})})
    world.cli("import", folder)
    assert stored(world)["rule"].scope == world.workspace(meant).project.id


def test_a_project_that_is_gone_does_not_become_global(world):
    assert "project link" in world.cli("import", memory_folder(world, world.sandbox.root / "gone", "rule"))
    assert stored(world)["rule"].scope != GLOBAL


def test_an_index_with_text_of_its_own_is_kept(world):
    world.cli("import", fill(memory_folder(world, world.sandbox.folder, "rule"), {"MEMORY.md": "# Shop\n- Uses pnpm."}))
    assert stored(world)["MEMORY"].body == "# Shop\n- Uses pnpm."


def test_an_agent_and_a_dry_run_leave_other_projects_alone(world):
    other = world.sandbox.repository("other")
    memory_folder(world, world.sandbox.folder, "ours")
    memory_folder(world, other, "theirs")
    before = snapshot(other)
    assert world.json("import", world.sandbox.user / ".claude", "--dry-run")["imported"] == 2
    world.cli("migrate", env=IN_AGENT_SHELL, code=1)
    assert (list(stored(world)), snapshot(other)) == (["ours"], before)
