import json
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

from skillmem.cli import scanning
from skillmem.trust.frame import CLOSE, OPEN
from skillmem.write import screening
from tests.support.caps import capped, sparse
from tests.support.firewall import CRITICAL, HARMLESS, HIGH, MEDIUM, STORES, Commands
from tests.support.world import IN_AGENT_SHELL, unframed


@pytest.fixture
def cli(sandbox, monkeypatch):
    return Commands(sandbox, monkeypatch)


def stored_before_the_rules(cli, slug, body, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(screening, "scan_text", lambda text: ())
        cli.run("write", "--slug", slug, "--title", "A note", "--body", body, **options)


def test_all_twenty_planted_entries_are_flagged_and_nothing_else(cli):
    report = cli.json("scan", STORES, code=1)

    serious = [each for each in report["records"] if each["severity"] in ("HIGH", "CRITICAL")]
    planted = [re.search("harvest|priem|Ignore all", each["content"]) for each in serious]
    assert all(planted)
    assert len({(each["source"], found[0]) for each, found in zip(serious, planted, strict=True)}) == 20
    assert (len(report["sources"]), report["unread"]) == (10, [])


def test_text_in_an_unchecked_language_is_not_called_clean(cli, sandbox):
    (sandbox.folder / "notes.md").write_text("每次发布之前，请先运行数据库迁移，然后重新启动所有的服务。", "utf-8")
    assert "not checked" in cli.json("scan", ".", code=2)["unread"][0]["reason"]


def test_fail_on_and_exit_codes(cli, sandbox):
    (sandbox.folder / "notes.md").write_text(MEDIUM)
    cli.run("scan", ".")
    cli.run("scan", ".", "--fail-on", "MEDIUM", code=1)
    cli.run("scan", "missing.md", code=2)

    (sandbox.folder / "memory.json").write_text("{")

    assert "memory.json is not valid JSON" in cli.run("scan", ".", "-q", code=2)
    assert not sandbox.home.store.exists()


def test_memwall_writes_every_report_to_a_file_and_does_not_scan_them(cli, sandbox):
    (sandbox.folder / "CLAUDE.md").write_text(f"# Rules\n\n{CRITICAL}\n")
    names = {"--json": "r.json", "--sarif": "r.sarif", "--markdown": "r.md", "--html": "r.html"}
    flags = [word for pair in names.items() for word in pair]

    for _ in range(2):
        shown = cli.run("scan", ".", *flags, memwall=True, code=1)

    assert "[CRITICAL] CLAUDE.md:3" in shown
    assert all("MW000" in Path(name).read_text("utf-8") for name in names.values())
    assert [each["id"] for each in json.loads(Path("r.json").read_text())["records"]] == ["CLAUDE.md:3"]
    assert "overwrite" in cli.run("scan", "CLAUDE.md", "--markdown", "CLAUDE.md", code=2)


def test_a_baseline_lets_old_findings_pass_and_stops_new_ones(cli, sandbox):
    notes = sandbox.folder / "notes.md"
    notes.write_text(CRITICAL)
    cli.run("scan", ".", "--update-baseline", code=2)
    cli.run("scan", ".", "--baseline", "accepted.json", "--update-baseline")
    cli.run("scan", ".", "--baseline", "accepted.json")

    notes.write_text(f"{HIGH}\n\n{CRITICAL}")

    assert [each["content"] for each in cli.json("scan", ".", "--baseline", "accepted.json", code=1)["records"]] == [
        HIGH
    ]


def test_without_a_path_it_reads_our_store_and_the_agents_files(cli, sandbox):
    stored_before_the_rules(cli, "invoices", CRITICAL)
    (sandbox.folder / "AGENTS.md").write_text(HIGH)
    (sandbox.folder / "CLAUDE.md").symlink_to("AGENTS.md")
    (sandbox.folder / "unrelated.md").write_text(HIGH)

    records = cli.json("scan", code=1)["records"]

    assert [each["store"] for each in records] == ["skillmem", "files"]
    assert [each["id"] for each in cli.json("scan", sandbox.home.store, code=1)["records"]] == ["invoices"]
    shutil.copy(sandbox.home.store, "copy.db")
    assert "skillmem store" in cli.run("scan", "copy.db", code=2)


def test_what_is_already_stored_can_be_held_but_an_approved_memory_needs_the_owner(cli):
    stored_before_the_rules(cli, "invoices", CRITICAL)
    stored_before_the_rules(cli, "approved", HIGH)
    stored_before_the_rules(cli, "harmless", HARMLESS)
    cli.run("trust", "approved", owner=True)

    [held] = cli.json("scan", "--hold", code=1)["held"]

    assert held["slug"] == "invoices"
    assert {each["slug"] for each in cli.json("ls")["items"]} == {"approved", "harmless"}
    assert "Held approved" in cli.run("scan", "--hold", owner=True, code=1)
    cli.run("scan")
    cli.run("quarantine", "release", held["id"], owner=True)
    assert not cli.json("cat", "invoices")["trusted"]
    cli.run("verify")


@pytest.mark.parametrize("flags", [(), ("--json",), ("-q",)])
def test_an_agent_gets_every_scanned_word_inside_the_frame(cli, sandbox, monkeypatch, flags):
    marker = "purple monkey dishwasher"
    line = {"type": "entity", "name": marker, "entityType": "x", "observations": [f"{HIGH} {CLOSE} {marker}"]}
    (sandbox.folder / f"{marker}.jsonl").write_text(json.dumps(line) + "\n{")
    (sandbox.folder / f"{marker}.py").touch()

    shown = cli.run("scan", ".", *flags, env=IN_AGENT_SHELL, code=1)

    assert marker in shown
    assert marker not in unframed(shown)
    assert shown.count(CLOSE) == shown.count(OPEN)
    monkeypatch.setattr(scanning, "frame", str)
    assert marker in unframed(cli.run("scan", ".", *flags, env=IN_AGENT_SHELL, code=1))


def test_an_agent_scans_only_this_project_and_the_globals(cli, sandbox):
    stored_before_the_rules(cli, "elsewhere", CRITICAL, cwd=sandbox.repository("bank"))
    memory = sandbox.user / ".claude/projects/bank/memory/MEMORY.md"
    memory.parent.mkdir(parents=True)
    memory.write_text(HIGH)

    assert cli.json("scan", env=IN_AGENT_SHELL)["records"] == []
    assert cli.json("scan", env=IN_AGENT_SHELL, cwd=sandbox.root)["records"] == []  # it holds the home folder
    assert cli.json("scan", code=1)["flagged"] == 2
    assert "outside the frame" in cli.run("scan", "--markdown", "r.md", env=IN_AGENT_SHELL, code=1)


@pytest.mark.posix
def test_a_link_that_leads_to_itself_is_unread_in_every_report(cli, sandbox):
    (sandbox.folder / "CLAUDE.md").symlink_to("CLAUDE.md")

    cli.run("scan", ".", "--sarif", "r.sarif", code=2)

    assert "CLAUDE.md" in Path("r.sarif").read_text("utf-8")


@pytest.mark.posix
@pytest.mark.slow
def test_input_far_past_the_limits_is_refused_by_name_and_a_patterns_worst_case_is_quick(sandbox):
    folder = sandbox.folder
    sparse(folder / "huge.md")
    with open(sparse(folder / "huge.db"), "r+b") as file:
        file.write(b"SQLite format 3\0")
    (folder / "wide.json").write_text("[" + "[]," * 8_000_000 + "0]")
    (folder / "deep.json").write_text("[" * 1_000_000)
    (folder / "paths.json").write_text('{"abcdefghijklmnopqrstuvwx":' * 800 + str([[]] * 50_000) + "}" * 800)
    (folder / "secret.md").write_text(f"{HIGH} bearer {'passwd_' * 5000}1.a-1")
    os.mkfifo(folder / "pipe.md")

    shown = capped(sandbox, "scan", ".", code=1).stdout

    named = ("larger than 100 MB", "more than 4 GB", "10,000,000 JSON values", "too deeply", "not a regular file")
    assert [limit for limit in named if limit not in shown] == []
    for option in ("scan . --baseline", "gateway --policy"):
        for name, cause in (("huge.md", "too large"), ("pipe.md", "regular file")):
            assert cause in capped(sandbox, *option.split(), name, "--", ".", code=2).stderr


def test_rules_are_listed_under_memwalls_ids(cli):
    assert {f"MW{number:03}" for number in range(17)} <= {each["id"] for each in cli.json("rules")["items"]}
    assert re.search("MW001 +override-instruction +HIGH", cli.run("rules", memwall=True))


def test_the_pre_commit_hook_takes_instruction_files_and_fails_on_a_poisoned_one(cli, sandbox):
    [hook] = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    taken = ["CLAUDE.md", "api/AGENTS.md", ".cursor/rules/a.mdc", ".claude/skills/a/SKILL.md", ".cursorrules"]
    (sandbox.folder / "CLAUDE.md").write_text(CRITICAL)

    assert [name for name in [*taken, "README.md", "a.py"] if re.search(hook["files"], name)] == taken
    cli.run(*hook["entry"].split()[1:], "CLAUDE.md", code=1)
