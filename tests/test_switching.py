"""What users of skillmem 0.13 rely on: its tools, commands, flags and variables."""

import shutil

import click
import pytest

from skillmem.cli.group import skillmem
from skillmem.memory import Kind
from skillmem.settings import Settings
from tests.support.exchange import PEER, fill, snapshot, stored

AGENTS = "--claude-code --codex --cursor --windsurf --gemini --opencode --all-agents"
FLAGS = {
    "learn": "-t --title --trigger --steps --outcome --lessons --project --tags",
    "write": "--slug --title --kind --project --agent --body --body-file --ttl-days --reason --force "
    "--check-conflicts --no-check-conflicts",
    "recall": "-n --limit --no-reinforce --format",
    "search": "--kind --project --limit --notes --no-notes --format",
    "ls": "--kind --project --limit",
    "cat": "--history --links",
    "trust": "--untrust",
    "review": "--types",
    "rm": "--reason",
    "reinforce": "--evidence",
    "pin": "--off",
    "skills add": "--name --dry-run",
    "skills ls": "",
    "skills rm": "--reason",
    "export-all": "",
    "import-vault": "--project --kind --skip-frontmatter-memories",
    "migrate": "--source",
    "inject": "--types --budget --per-kind --format",
    "recap": "--force --no-force",
    "init": f"{AGENTS} --migrate-existing --skip-migrate --mcp-binary --hooks",
    "uninstall": "--claude-code --no-claude-code --codex --no-codex --editors --no-editors --keep-db --purge-db",
    "doctor": "",
    "verify": "--strict",
    "mcp": "",
}
SKILL = {"slug": "heads", "title": "Merge heads", "trigger": "Alembic has two heads", "steps": "Merge them"}
LISTED = "slug kind title project updated_at origin trusted"
ROW = (
    "id slug kind title body project tags topics agent attachments ttl_days freshness_until "
    "content_hash strength pinned confirmed_count failure_count origin trusted_at created_at updated_at lifecycle "
    "access_count last_accessed_at"
)


def has(result, keys):
    assert set(keys.split()) - set(result) == set()
    return result


@pytest.mark.parametrize(("words", "flags"), FLAGS.items(), ids=FLAGS)
def test_its_commands_take_its_flags(words, flags):
    command = skillmem
    for word in words.split():
        command = command.get_command(click.Context(command), word)
    assert (
        set(flags.split()) - {name for each in command.params for name in (*each.opts, *each.secondary_opts)} == set()
    )


def test_its_nine_tools_take_its_arguments_and_give_its_keys(world):
    lists = {"project": "shop", "tags": ["db"], "topics": ["migrations"]}
    extras = {"ttl_days": 30, "check_conflicts": True, **lists}
    has(
        world.tool("mem_learn", **SKILL, outcome="success", lessons="Rebase", visibility="public", **extras),
        "ok slug id kind",
    )
    assert (
        has(world.tool("mem_write", slug="n", title="Boards", body="See [[heads]].", **extras), "ok slug id")["kind"]
        == "note"
    )
    changed = world.tool(
        "mem_update", slug="n", body="[[heads]]", reason="shorter", title="B", kind="reference", tags=None
    )
    assert (has(changed, "ok slug")["history_entries"], stored(world)["n"].tags) == (1, ())

    [found] = has(world.tool("mem_search", query="alembic", kind="skill", project="shop", limit=5), "count")["results"]
    has(found, f"{LISTED} rank snippet")
    [listed] = has(world.tool("mem_list", kind="reference", project=None, limit=5), "count")["items"]
    has(listed, LISTED)
    got = has(world.tool("mem_get", slug="n", include_history=True), f"{ROW} trusted links_in")
    assert (got["links_out"], len(got["history"])) == (["heads"], 1)
    [skill] = has(world.tool("mem_recall", query="alembic two heads", limit=1, auto_reinforce=False), "count")["skills"]
    has(
        skill,
        "slug title body strength access_count score freshness agent topics origin trusted_at kind tags trusted",
    )
    for evidence in ("self_report", "test_passed", "diff_accepted", "user_confirmed", "failure"):
        reinforced = world.tool("mem_reinforce", slug="heads", evidence=evidence)
        assert has(reinforced, "slug strength access_count confirmed_count failure_count")["evidence"] == evidence
    assert has(world.tool("mem_pin", slug="heads", pinned=True), "slug changed lifecycle")["pinned"] is True
    assert list(world.tool("mem_get", slug="missing", error=True)) == ["error"]


def test_its_command_lines_mean_the_same(world):
    learn = ("learn", "heads", "-t", "Merge heads", "--trigger", "two heads", "--outcome", "success", "--tags", "a,b")
    world.cli(*learn, "--steps", "merge")
    world.cli(*learn, "--steps", "rebase", code=1)
    write = ("write", "--slug", "n", "--title", "Boards", "--agent", "script", "--ttl-days", "3")
    world.cli(*write, stdin="Grafana has them.")
    world.cli(*write, "--body", "Kibana has them.", "--force")
    assert (stored(world)["n"].body, stored(world)["n"].provenance.agent) == ("Kibana has them.", "script")
    assert '"heads"' in world.cli("recall", "two heads", "-n", "1", "--no-reinforce", "--format", "json")
    assert [
        ('"n"' in world.cli("search", "kibana", flag, "--format", "json")) for flag in ("--notes", "--no-notes")
    ] == [True, False]
    assert "Grafana" in world.cli("cat", "n", "--history", "--links")
    world.cli("cat", "missing", code=1)
    world.cli("rm", "n", "--reason", "obsolete")
    world.cli("verify", "--strict")


def test_its_names_for_import_and_export_work_and_are_hidden(world, tmp_path):
    world.cli("import-vault", PEER / "obsidian-export", "--skip-frontmatter-memories")
    assert not stored(world)
    world.cli("import-vault", PEER / "obsidian-vault", "--project", "ops", "--kind", "reference")
    runbook = stored(world)["ops-failover-runbook"]
    assert (runbook.kind, world.workspace().project_name(runbook.scope)) == (Kind.REFERENCE, "ops")
    world.cli("import-vault", fill(tmp_path / "mixed", {"good.md": "Text.", "bad.md": b"\xff\xfe\xfd"}), code=1)
    memory = "---\nname: {}\ndescription: Keep it short\nmetadata:\n  type: feedback\n---\nLead with the answer."
    world.cli("migrate", "--source", fill(tmp_path / "a", {"a.md": memory.format("short")}))
    world.cli("migrate", env={"SKILLMEM_SOURCE_DIR": str(fill(tmp_path / "b", {"b.md": memory.format("brief")}))})
    assert stored(world)["short"].kind is stored(world)["brief"].kind is Kind.FEEDBACK
    world.cli("export-all", tmp_path / "out")
    assert len(list((tmp_path / "out").rglob("*.md"))) == len(stored(world)) == 4
    assert not {"import-vault", "export-all", "migrate"} & set(world.cli("--help").split())


def test_its_variables_work(world, tmp_path):
    write = ("write", "--slug", "n", "--title", "T", "--body", "Text.")
    moved = {"SKILLMEM_HOME": str(tmp_path / "data")}
    world.cli(*write, env=moved)
    named = moved | {"SKILLMEM_DB": str(tmp_path / "named.db")}
    world.cli("init", "--no-agents", env=named)
    world.cli(*write, env=named)
    world.cli("--db", tmp_path / "flag.db", "init", "--no-agents")
    world.cli("--db", tmp_path / "flag.db", *write)
    assert all((tmp_path / name).is_file() for name in ("data/store.db", "named.db", "flag.db"))
    assert not stored(world)
    for env, on in (({}, True), ({"SKILLMEM_NO_RECAP": "1", "MEM_SEMANTIC": "0"}, False)):
        settings = Settings.load(world.home, env)
        assert (settings.recap_enabled, settings.recall_semantic) == (on, on)
    world.sandbox.env["SKILLMEM_AGENT"] = "codex"
    world.tool("mem_learn", client="some-client", **SKILL, outcome="success")
    assert stored(world)["heads"].provenance.agent == "codex"


def test_its_store_is_never_written_to(world, tmp_path):
    old = shutil.copytree(PEER / "store", tmp_path / "old")
    before = snapshot(old)
    assert "skillmem import" in world.cli("ls", env={"SKILLMEM_DB": str(old / "memory.db")}, code=1)
    assert snapshot(old) == before


@pytest.mark.slow
def test_init_notices_its_store_and_offers_the_import(sandbox):
    shutil.copytree(PEER / "store", sandbox.home.data)
    assert f"skillmem import {sandbox.home.data / 'memory.db'}" in sandbox.run("init", "--no-agents").stderr
    assert "Approved where they came from" in sandbox.owner("init", "--no-agents", answers=["y", "y", "y", "q"])
    assert sandbox.json("cat", "user-profile")["trusted"] is True
    assert "0.13" not in sandbox.run("init", "--no-agents").stderr
    assert snapshot(PEER / "store").items() <= snapshot(sandbox.home.data).items()
