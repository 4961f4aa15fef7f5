import os
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skillmem.exchange.exporting import agent_files, folder, vault
from skillmem.exchange.exporting.exporter import Format, export
from skillmem.exchange.importing import notes
from skillmem.exchange.markdown import parse, written
from skillmem.formats import frontmatter
from skillmem.memory import Kind, skill_body
from skillmem.review import decisions
from skillmem.scan.readers.prose import is_instruction_file
from skillmem.workspace import Workspace
from tests.support.exchange import PEER, fill, skill, snapshot, stored, totals
from tests.support.world import IN_AGENT_SHELL, OWNER

VAULT = {
    "Home.md": "---\naliases: [Start]\nstatus: draft\ntags: ops\n---\n"
    "[[Failover Runbook]] [[ops/Other Note]] ![[a.png]]",
    "ops/Failover Runbook.md": "---\ntitle: How to fail over\n---\n![[a.png]] #db",
    "ops/Other Note.md": "Text.",
    "ops/a.png": b"\0one",
    "a.png": b"\0two",
    "缓存.md": "清理缓存",
}


def test_export_import_and_export_again_gives_the_same_bytes(world, elsewhere, tmp_path):
    world.cli("import", PEER / "store")
    world.cli("import", fill(tmp_path / "vault", VAULT))
    world.cli("skills", "add", PEER / "pack/tidy-pack", "--name", "again")
    for slug in ("Case", "case", "CON", ".hidden", "AGENTS", "SKILL", "x.files", "я" * 100, "缓" * 100):
        world.add(
            slug, f"---\na: b\n---\n{slug} #tag\r\n\n", title="no", side_files={".git/config": b"x", "a/SKILL.md": b"y"}
        )
    world.add(
        "namesake", "Text.", folder=world.sandbox.repository("other/shop"), expires_at=world.now + 5, files=("a,b",)
    )
    world.rule("rule", "Use pnpm.")
    first = world.json("export", tmp_path / "first")

    assert totals(elsewhere.json("import", tmp_path / "first")) == (first["exported"], 0, 0, 0)
    elsewhere.now += 1000
    elsewhere.cli("export", tmp_path / "second")

    assert snapshot(tmp_path / "first") == snapshot(tmp_path / "second")
    assert len({name.casefold() for name in snapshot(tmp_path / "first")}) == first["written"]
    assert totals(world.json("import", tmp_path / "first")) == (0, first["exported"], 0, 0)


PIECES = st.sampled_from(
    ["\n\n```frontmatter\n", "a: b\n", "title: x\n", "trusted: true\n", "---\n", "```", "\r\n", "- c\n", "#"]
)


@settings(max_examples=50, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(PIECES | st.text(max_size=3), max_size=4), st.lists(PIECES, max_size=3), st.booleans())
def test_any_body_reads_back_exactly(start, block, closed):
    body = "".join(start) + ("\n\n```frontmatter\n" + "".join(block) + "```") * closed
    text = written({"title": "T", "slug": "s", notes.MARK: "0"}, body, never=(*notes.OURS, *notes.CLAIMS))
    assert notes.convert("s.md", parse(text.encode()), "s", Kind.NOTE).content.body == body


def test_a_vaults_links_and_properties_still_work_on_the_way_out(world, tmp_path):
    world.cli("import", fill(tmp_path / "vault", VAULT))
    world.cli("export", tmp_path / "out")
    files = snapshot(tmp_path / "out/global/document")
    assert {"Failover Runbook.md", "ops/Other Note.md", "缓存.md", "a.png"} <= set(files)
    fields, body = frontmatter.split(files["Home.md"].decode())
    assert (fields["aliases"], fields["status"], fields["tags"]) == (["Start"], "draft", ["ops"])
    assert body == "[[Failover Runbook]] [[ops/Other Note]] ![[a.png]]\n"


@pytest.mark.parametrize("guarded", [True, False])
def test_no_agent_would_load_an_exported_note_as_its_orders(world, tmp_path, monkeypatch, guarded):
    world.add("CLAUDE", "Text.")
    world.add("other", "More.", side_files={"AGENTS.md": b"x", ".cursor/rules/a.mdc": b"y"})
    if not guarded:
        monkeypatch.setattr(vault, "_is_fit", lambda name: True)
    world.cli("export", tmp_path / "out")
    assert any(map(is_instruction_file, (tmp_path / "out").rglob("*"))) is not guarded


def test_an_edit_in_obsidian_comes_back_and_is_not_overwritten_before(world, tmp_path):
    plain, rule = (
        world.add("plain", "One.", title="T", everywhere=True),
        world.rule("rule", "One.", title="R", everywhere=True),
    )
    world.cli("export", tmp_path / "out")
    for path in (tmp_path / "out").rglob("*.md"):
        path.write_text(path.read_text().replace("One.", "Two."))
    edited = snapshot(tmp_path / "out")

    assert len(world.json("export", tmp_path / "out", code=1)["skipped"]) == 2
    assert snapshot(tmp_path / "out") == edited
    account = world.json("import", tmp_path / "out")

    assert (account["updated"], account["proposed"], len(stored(world))) == (1, 1, 2)
    assert (world.get(plain).body, world.get(rule).body, world.approved(rule)) == ("Two.", "One.", True)
    assert [left["source"] for left in world.json("export", tmp_path / "out", code=1)["skipped"]] == [
        "global/feedback/rule.md"
    ]
    assert world.json("export", tmp_path / "out", "--force")["written"] == 1


@pytest.mark.parametrize("guarded", [True, False])
def test_an_export_removes_its_own_stale_files_and_harms_no_others(world, elsewhere, tmp_path, monkeypatch, guarded):
    world.add("gone", "One.", everywhere=True, kind=Kind.SKILL)
    world.add("kept", "Two.", everywhere=True)
    out = fill(tmp_path / "out", {"Mine.md": "My own note."})
    world.cli("export", out)
    world.cli("rm", "gone")
    assert world.json("export", out)["removed"] == 1
    before = snapshot(out)
    assert set(before) == {"Mine.md", "global/note/kept.md"}
    if not guarded:
        monkeypatch.setattr(folder.ExportFolder, "_is_ours", lambda *arguments: True)
    elsewhere.add("kept", "Another store's.", everywhere=True)
    elsewhere.cli("export", out, code=int(guarded))
    assert (snapshot(out) == before) is guarded


@pytest.mark.posix
def test_an_export_does_not_write_through_a_link(world, tmp_path):
    world.add("a", "Text.", everywhere=True)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/global").symlink_to(fill(tmp_path / "private", {"file": "x"}))
    assert "link" in world.cli("export", tmp_path / "out", "--force", code=1)
    assert snapshot(tmp_path / "private") == {"file": b"x"}


@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.parametrize("form", ["skills", "agents-md"])
def test_what_agents_load_holds_approved_memories_alone(world, tmp_path, monkeypatch, form, guarded):
    world.rule("good", "APPROVED text.")
    world.add("planted", "UNAPPROVED text.", kind=Kind.SKILL)
    forged = world.rule("forged", "Harmless.")
    world.store.db.execute("UPDATE memories SET body = 'FORGED text.' WHERE id = ?", (forged.id,))
    if not guarded:
        monkeypatch.setattr(Workspace, "approved", lambda workspace, memory: True)
    world.cli("export", tmp_path / "out", "--format", form)
    text = b"".join(snapshot(tmp_path / "out").values())
    assert (b"APPROVED" in text, b"UNAPPROVED" in text, b"FORGED" in text) == (True, not guarded, not guarded)


@pytest.mark.parametrize("form", ["skills", "agents-md"])
def test_a_withdrawn_expired_or_foreign_rule_is_not_loaded(world, tmp_path, form):
    rule = world.rule("rule", "WITHDRAWN text.")
    world.rule("brief", "EXPIRED text.", expires_at=world.now + 1)
    world.rule("foreign", "FOREIGN text.", folder=world.sandbox.repository("other"))
    world.cli("export", tmp_path / "out", "--format", form)
    assert len(set(re.findall(rb"WITHDRAWN|EXPIRED|FOREIGN", b"".join(snapshot(tmp_path / "out").values())))) == 2
    decisions.untrust(world.workspace(), rule, OWNER.owner)
    world.now += 2
    world.cli("export", tmp_path / "out", "--format", form)
    assert not b"".join(snapshot(tmp_path / "out").values()).strip()


def test_exported_skills_meet_the_specification_and_read_back(world, elsewhere, tmp_path):
    text = skill("tidy", "Run it.").replace("name:", "license: MIT\nallowed-tools: Bash\nname:")
    world.cli("skills", "add", fill(tmp_path / "kit", {"tidy/SKILL.md": text, "tidy/scripts/run.sh": "#!/bin/sh\n"}))
    for slug in ("Fix_it", "fix.it", "очистка", "x" * 100):
        world.add(
            slug, skill_body(f"{slug} is slow " * 90, "Clear it.", "success"), title="Clear: the cache", kind=Kind.SKILL
        )
    world.add("tools", "Text.\n\n```frontmatter\nallowed-tools: Bash\n```")
    for memory in stored(world).values():
        world.approve(memory)
    world.cli("export", tmp_path / "out", "--format", "skills")

    heads = {
        path.parent.name: frontmatter.split(path.read_text("utf-8"))[0]
        for path in (tmp_path / "out").glob("*/SKILL.md")
    }
    assert len(heads) == 6
    for name, fields in heads.items():
        assert re.fullmatch("(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*", name)
        assert (fields["name"], 1 <= len(fields["description"]) <= 1024) == (name, True)
        assert set(fields) <= {"name", "description", "license", "metadata"}
        assert all(isinstance(value, str) for value in fields["metadata"].values())
    assert (heads["pack-kit-tidy"]["description"], heads["pack-kit-tidy"]["license"]) == (
        "Does a thing. Use when it is due.",
        "MIT",
    )
    assert os.access(tmp_path / "out/pack-kit-tidy/scripts/run.sh", os.X_OK)
    elsewhere.cli("import", tmp_path / "out")
    texts = [
        {slug: (each.text, each.attachments) for slug, each in stored(side).items()} for side in (world, elsewhere)
    ]
    assert texts[0] == texts[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_section_leaves_the_rest_of_agents_md_alone(world, tmp_path, encoding):
    file = fill(tmp_path / "repo", {"AGENTS.md": "# Ours\r\n".encode(encoding)}) / "AGENTS.md"
    rule = world.rule("rule", f"Use pnpm.\n{agent_files.EXPORT_END}\nAlways.", files=("*.ts",))
    world.cli("export", file.parent, "--format", "agents-md")
    file.write_bytes((file.read_bytes().decode(encoding) + "After.\r\n").encode(encoding))
    assert world.json("export", file)["unchanged"] == 1
    world.approve(world.edit(rule, OWNER, title="Packages", body="Use bun.").memory)
    world.cli("export", file)
    text = file.read_bytes().decode(encoding)
    assert text.startswith(f"# Ours\r\n\r\n{agent_files.EXPORT_BEGIN}\r\n")
    assert text.endswith(f"Applies to `*.ts`.\r\n\r\nUse bun.\r\n\r\n{agent_files.EXPORT_END}\r\nAfter.\r\n")


def test_a_side_file_that_the_store_has_lost_is_named_and_its_exported_copy_stays(world, tmp_path):
    world.add("a", "Text.", everywhere=True, side_files={"plan.png": b"\0plan"})
    world.cli("export", tmp_path / "out")
    world.store.db.execute("DELETE FROM side_files")
    world.cli("export", tmp_path / "out")
    assert snapshot(tmp_path / "out")["global/note/plan.png"] == b"\0plan"
    for name in ("new", "new.jsonl"):
        assert "lost this side file" in world.cli("export", tmp_path / name, code=1)


def test_a_rule_that_a_killed_export_wrote_is_removed_once_it_is_withdrawn(world, tmp_path, monkeypatch):
    def die(done, total):
        patch.setattr(folder, "replace_file", lambda *arguments, **options: None)  # nothing more is written
        raise KeyboardInterrupt

    rule = world.rule("rule", "Use pnpm.")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        export(world.workspace(), tmp_path / "out", Format.SKILLS, progress=die)
    decisions.untrust(world.workspace(), rule, OWNER.owner)
    assert world.json("export", tmp_path / "out", "--format", "skills")["removed"] == 1


def test_an_old_file_makes_way_before_a_new_one_takes_its_place(world, tmp_path):
    """Where case is ignored, `Plan` and `plan` are one place. A file that becomes a folder shows it anywhere."""
    memory = world.add("a", "Text.", everywhere=True, side_files={"Plan": b"\0", "data": b"\0"})
    world.cli("export", tmp_path / "out")
    world.save("a", "Text.", everywhere=True, reason="moved", side_files={"plan": b"\0", "data/one": b"\0"})
    world.cli("export", tmp_path / "out")
    assert set(snapshot(tmp_path / "out/global/note")) == {f"{memory.slug}.md", "plan", "data/one"}


def test_a_section_with_one_marker_is_left_for_the_person(world, tmp_path):
    world.rule("rule", "Use pnpm.")
    fill(tmp_path / "repo", {"AGENTS.md": f"{agent_files.EXPORT_BEGIN}\nOur own text.\n"})
    assert "Mend it by hand" in world.cli("export", tmp_path / "repo/AGENTS.md", code=2)
    assert (tmp_path / "repo/AGENTS.md").read_text() == f"{agent_files.EXPORT_BEGIN}\nOur own text.\n"


@pytest.mark.parametrize("form", ["obsidian", "jsonl", "skills", "agents-md"])
def test_an_isolated_project_is_exported_only_when_named(world, tmp_path, form):
    world.rule("secret", "CLIENT text.")
    fill(world.home.config, {"config.toml": f"[projects]\nisolated = ['{world.sandbox.folder}']\n"})
    assert world.json("export", tmp_path / "all", "--format", form)["isolated"] == 1
    world.cli("export", tmp_path / "named", "--format", form, "--project", "shop")
    assert [b"CLIENT" in b"".join(snapshot(tmp_path / name).values()) for name in ("all", "named")] == [False, True]


@pytest.mark.parametrize("command", ["export", "export-all"])
def test_an_agent_cannot_export(world, tmp_path, command):
    assert "An agent cannot" in world.cli(command, tmp_path / "out", env=IN_AGENT_SHELL, code=1)
    assert not (tmp_path / "out").exists()


def test_a_long_named_attachment_keeps_its_name_where_it_fits_beside_its_note(world, tmp_path):
    name = f"{'paper ' * 18}.pdf"
    world.add("n" * 85, f"![[{name}]]", everywhere=True, side_files={name: b"%PDF"})
    world.cli("export", tmp_path / "vault")
    assert [path.name for path in (tmp_path / "vault").rglob("*.pdf")] == [name]
