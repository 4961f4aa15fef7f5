"""Instruction files become separate rules of the right project, and no agent is given one twice."""

import re

import pytest

from skillmem.agents import registry
from skillmem.cli.context import CliContext
from skillmem.doctor.rule_files import check_rule_files
from skillmem.exchange import native_rules
from skillmem.exchange.importing import destinations, records, rule_files
from skillmem.exchange.importing.rule_splitting import split
from skillmem.exchange.labels import label_of
from skillmem.firewall.secrets import Scrubbed
from skillmem.memory import GLOBAL, Kind, Origin, Provenance
from skillmem.store.activity import Activity
from skillmem.store.memories import Selection
from skillmem.write.author import Author

CLAUDE_MD = """\
# CLAUDE.md

This file provides guidance to Claude Code when working with code in this repository.

## Testing

- Run the linter before every pull request,
  even a small one.
- Use the zebra fixture for anything with money.

**Never:**
- commit generated protobuf files by hand
- rename a migration that has been released
"""
RULES = [
    "Testing: Run the linter before every pull request,\neven a small one.",
    "Testing: Use the zebra fixture for anything with money.",
    "Testing / Never: commit generated protobuf files by hand",
    "Testing / Never: rename a migration that has been released",
]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def live(world):
    return sorted(world.store.memories.select(Selection()), key=lambda memory: memory.id)


@pytest.fixture
def at_terminal(monkeypatch):
    monkeypatch.setattr(CliContext, "terminal", True)


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        (
            "# Never do these\n\n- Push to the main branch directly",
            ["Never do these: Push to the main branch directly"],
        ),
        ("To release:\n\n1. Tag it.\n2. Push it.", ["To release:\n1. Tag it.\n2. Push it."]),
        ("Build with make.\n\n```sh\n# all\n- make\n```", ["Build with make.\n```sh\n# all\n- make\n```"]),
        ("Use tabs.\n\nExcept in YAML.\n\nUse pnpm.", ["Use tabs.\nExcept in YAML.", "Use pnpm."]),
        ("We support:\n- Linux\n- macOS", ["We support:\n- Linux\n- macOS"]),
        ("- Use uv\n  - even in CI\n- Use ruff", ["Use uv\n- even in CI", "Use ruff"]),
        ("-\xa0Use\xa0uv\n-\xa0Use\xa0ruff", ["Use uv", "Use ruff"]),
        ("<!-- for people -->\n\n@AGENTS.md\n\n---\n\nBe brief.", ["Be brief."]),
        ("Be brief.\n\n<!-- skillmem:begin -->\n\n### Ours\n\nOurs.\n\n<!-- skillmem:end -->\n", ["Be brief."]),
    ],
)
def test_each_rule_makes_sense_alone(text, rules):
    assert [part.text for part in split(text) if not part.skipped] == rules


@pytest.mark.parametrize(
    "data", [CLAUDE_MD.encode(), CLAUDE_MD.replace("\n", "\r\n").encode("utf-8-sig"), CLAUDE_MD.encode("utf-16")]
)
def test_a_file_becomes_unapproved_rules_of_its_project(world, data):
    printed = world.cli("import", write(world.sandbox.folder / "CLAUDE.md", data), folder=world.sandbox.user)
    assert "for the project shop" in printed
    assert [memory.body for memory in live(world)] == RULES
    assert {(each.kind, each.scope, world.approved(each)) for each in live(world)} == {
        (Kind.FEEDBACK, world.workspace().project.id, False)
    }


@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.parametrize("name", ["CLAUDE.md", "docs/money.md", "notes.jsonl"])
def test_what_lies_in_a_repository_does_not_reach_another(world, monkeypatch, name, guarded):
    if not guarded:
        monkeypatch.setattr(rule_files, "_target_folder", lambda *arguments: None)
        monkeypatch.setattr(destinations.Destinations, "_unnamed", lambda *arguments: GLOBAL)
    text = '{"body": "Use the zebra fixture."}' if name.endswith("jsonl") else CLAUDE_MD
    world.cli("import", write(world.sandbox.folder / name, text))
    assert "zebra fixture" in world.cli("search", "zebra")
    assert ("zebra fixture" in world.cli("search", "zebra", folder=world.sandbox.repository("other"))) != guarded


def test_a_pack_inside_this_repository_is_this_projects_unless_asked(world):
    for name in ("kit", "tools"):
        write(world.sandbox.folder / name / "tidy/SKILL.md", f"---\nname: tidy\ndescription: Tidies {name}.\n---\nRun.")
    world.cli("skills", "add", world.sandbox.folder / "kit")
    world.cli("skills", "add", world.sandbox.folder / "tools", "--global")
    assert [memory.scope for memory in live(world)] == [world.workspace().project.id, GLOBAL]


def test_with_no_path_it_takes_what_agents_load_here_and_the_persons_own_file_is_global(world):
    assert "no instruction file" in world.cli("import", code=2)
    write(world.sandbox.user / ".claude/CLAUDE.md", "Answer in English.")
    write(world.sandbox.folder / "AGENTS.md", "Use pnpm.")
    write(world.sandbox.folder.parent / "CLAUDE.md", "Bill by the hour.")
    assert "3 not imported" in next(check_rule_files(world.workspace())).detail
    world.cli("import")
    here = world.workspace().project.id
    scopes = {memory.body: memory.scope for memory in live(world)}
    assert scopes == {"Answer in English.": GLOBAL, "Use pnpm.": here, "Bill by the hour.": here}
    assert list(check_rule_files(world.workspace())) == []


def test_a_file_that_went_to_every_project_is_named_and_taken_back(world):
    path = write(world.sandbox.folder / "CLAUDE.md", CLAUDE_MD)
    imported = Author(Provenance(Origin.IMPORTED, source=label_of(path)), importing=True)
    world.add("claude", CLAUDE_MD, kind=Kind.DOCUMENT, everywhere=True, author=imported)
    assert "every project" in next(check_rule_files(world.workspace())).detail
    world.cli("import")
    assert [memory.body for memory in live(world)] == RULES


@pytest.mark.parametrize(
    ("name", "properties", "kind", "files"),
    [
        (".cursor/rules/a.mdc", "description: SQL\nglobs: **/*.sql\nalwaysApply: false", "feedback", ("**/*.sql",)),
        (".cursor/rules/a.mdc", "globs: *.{ts,tsx}, app/[id]/**", "feedback", ("*.{ts,tsx}", "app/[id]/**")),
        (".cursor/rules/a.mdc", 'globs: "*.ts", "*.js"', "feedback", ("*.ts", "*.js")),
        (".cursor/rules/a.mdc", "globs: [**/*.ts, *.js]", "feedback", ("**/*.ts", "*.js")),
        (".cursor/rules/a.mdc", "globs: **/*.sql\nalwaysApply: true", "feedback", ()),
        (".cursor/rules/a.mdc", "description: Use when: migrating\nglobs:\nalwaysApply: false", "skill", ()),
        ("web/.cursor/rules/a.mdc", "globs: *.css,src/**", "feedback", ("web/**/*.css", "web/src/**")),
        (".claude/rules/api/a.md", "paths:\n  - **/api/**\n  - 'lib/*.py'", "feedback", ("**/api/**", "lib/*.py")),
        (".github/instructions/a.instructions.md", "applyTo: '**/*.rs,Cargo.*'", "feedback", ("**/*.rs", "Cargo.*")),
        (".windsurf/rules/a.md", "trigger: model_decision\ndescription: SQL", "skill", ()),
        ("web/AGENTS.md", "title: Web", "feedback", ("web/**",)),
    ],
)
def test_each_tools_metadata_is_mapped(world, name, properties, kind, files):
    report = world.json("import", write(world.sandbox.folder / name, f"---\n{properties}\n---\nName every index.\n"))
    [memory] = live(world)
    assert (memory.kind, memory.files, report["items"][0]["reason"]) == (kind, files, "")


@pytest.mark.usefixtures("at_terminal")
@pytest.mark.parametrize(
    ("answer", "approved"), [("y", [1, 1, 1, 1]), ("1, 3-4", [0, 1, 0, 0]), ("9\nsure\n2", [1, 0, 1, 1]), ("", [0] * 4)]
)
def test_the_owner_approves_them_as_one_list(world, answer, approved):
    printed = world.cli("import", write(world.sandbox.folder / "CLAUDE.md", CLAUDE_MD), stdin=answer + "\n")
    assert "Rules for the project shop:" in printed
    assert f"4  │ {RULES[3]}" in printed
    assert [world.approved(memory) for memory in live(world)] == approved


def test_a_reworded_rule_replaces_the_old_and_one_moved_out_of_the_file_stays(world):
    path = write(world.sandbox.folder / "CLAUDE.md", CLAUDE_MD)
    world.cli("import", path)
    write(path, CLAUDE_MD.replace("zebra", "okapi").partition("**Never")[0])
    assert world.json("import", path)["updated"] == 1
    assert world.json("import", path)["imported"] == 0
    assert [memory.body for memory in live(world)] == [rule.replace("zebra", "okapi") for rule in RULES]


def test_an_edit_to_an_imported_rule_in_its_file_is_proposed_and_nothing_is_added(world):
    path = write(world.sandbox.folder / "CLAUDE.md", "## Lint\n\nUse ruff.")
    world.cli("import", path)
    rule = world.approve(live(world)[0])
    write(path, "## Lint\n\nUse biome.\n\nDeploy on Fridays.")
    with Activity(world.store) as activity:
        [job] = native_rules.import_jobs(world.workspace(), activity, [])
    world.cli(*job)
    assert [proposal.content.body for proposal in world.store.proposals.waiting()] == ["Lint: Use biome."]
    assert ([memory.body for memory in live(world)], world.approved(rule)) == (["Lint: Use ruff."], True)


def held_by(world, agent):
    native = native_rules.NativeRules(world.workspace(), registry.load()[agent])
    return [memory.body for memory in live(world) if native.holds(memory)]


def test_an_agent_has_the_rules_that_its_own_file_still_holds(world):
    path = write(world.sandbox.folder / "CLAUDE.md", CLAUDE_MD + "\nDo not use pnpm.\n\n<!--\nUse yarn.\n-->\n")
    world.rule("pnpm", "use pnpm.")
    world.rule("yarn", "Use yarn.")
    world.cli("import", path)
    assert (held_by(world, "claude-code"), held_by(world, "codex")) == ([*RULES, "Testing: Do not use pnpm."], [])
    write(path, CLAUDE_MD.partition("**Never")[0])
    assert held_by(world, "claude-code") == RULES[:2]


@pytest.mark.parametrize(
    ("text", "held"),
    [("- Push to main.", True), ("Never:\n- Push to main.", False), ("```\nPush to main.\n```", False)],
)
def test_a_line_counts_only_where_it_means_the_same(world, text, held):
    write(world.sandbox.folder / "CLAUDE.md", text)
    world.rule("push", "Push to main.")
    assert held_by(world, "claude-code") == ["Push to main."] * held


def test_an_exported_rule_is_held_by_those_who_read_the_export(world):
    world.rule("pnpm", "Use pnpm.\nNever npm.", title="Package manager")
    world.cli("export", world.sandbox.folder / "AGENTS.md", "--format", "agents-md")
    world.rule("later", "Lint first.")
    assert (held_by(world, "codex"), held_by(world, "gemini")) == (["Use pnpm.\nNever npm."], [])


def test_claude_codes_own_notes_are_followed_for_the_other_agents(world):
    write(world.home.data / "wired/claude-code", "{}")
    spelled = "".join(each if each.isalnum() else "-" for each in str(world.sandbox.folder))
    note = world.sandbox.user / ".claude/projects" / spelled / "memory/kiln.md"

    def follow():
        with Activity(world.store) as activity:
            jobs = native_rules.import_jobs(world.workspace(), activity, registry.load().values())
        for job in jobs:
            world.cli(*job, folder=world.sandbox.user)
        return len(jobs)

    write(note, "The kiln tests need a warm cache.")
    write(note.with_name("MEMORY.md"), "- [Kiln](kiln.md)")
    assert (follow(), follow()) == (1, 0)
    [memory] = live(world)
    assert (memory.scope, world.approved(memory)) == (world.workspace().project.id, False)
    assert (held_by(world, "claude-code"), held_by(world, "codex")) == ([memory.body], [])
    note.unlink()
    assert (follow(), live(world)) == (1, [])


@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("CLAUDE.md", "DB password is zebra4711 on staging."),
        ("CLAUDE.md", "Log in with:\npassword: zebrafish\nuser: ci"),
        ("notes.jsonl", '{"body": "DB password is zebra4711 on staging."}'),
        ("notes.jsonl", '{"title": "DB password is zebra4711", "body": "On staging."}'),
        ("graph.jsonl", '{"type": "entity", "name": "DB", "observations": ["password is zebra4711"]}'),
    ],
)
def test_no_secret_reaches_a_slug_or_a_title_that_an_import_makes(world, monkeypatch, name, text, guarded):
    if not guarded:
        for module in (records, rule_files):
            monkeypatch.setattr(module, "scrub", lambda text: Scrubbed(text, ()))
    world.cli("import", write(world.sandbox.folder / name, text))
    [memory] = live(world)
    assert "zebra" not in memory.body
    assert ("zebra" in memory.slug + memory.title) != guarded


def test_a_file_that_is_included_outside_a_repository_stays_in_its_folders_project(world):
    folder = world.sandbox.root / "thesis"
    write(folder / "CLAUDE.md", "@docs/style.md")
    write(folder / "docs/style.md", "Cite in the Chicago style.")
    world.cli("import", folder=folder)
    assert [memory.scope for memory in live(world)] == [world.workspace(folder).own_scope()]


@pytest.mark.parametrize(
    "above",
    [
        "Never do any of the following.",
        "Things you must not do",
        "# Things to avoid\n\n## Git",
        "## Forbidden\n\n### Backend\n\n#### Git",
        "Never:\n\n- Commit a generated protobuf file by hand\n\n<!-- and -->",
    ],
)
def test_an_item_is_not_parted_from_the_words_that_forbid_it(above):
    item = "Push to the main branch without a review"
    [rule] = [part.text for part in split(f"{above}\n\n* {item}\n* Rename a released migration") if item in part.text]
    assert re.search("Never|not do|avoid|Forbidden", rule)


def test_a_setting_under_a_heading_loses_its_secret_and_the_report_says_so(world):
    printed = world.cli("import", write(world.sandbox.folder / "CLAUDE.md", "## Staging\n\npassword: zebrafish"))
    assert [memory.body for memory in live(world)] == ["Staging: password: [redacted: password]"]
    assert "Secrets were removed" in printed


@pytest.mark.parametrize("automatic", [True, False])
def test_an_agents_own_note_cannot_claim_an_origin_and_loses_its_private_parts(world, automatic):
    write(world.home.data / "wired/claude-code", "")
    notes = world.sandbox.user / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(world.sandbox.folder)) / "memory"
    write(notes / "pay.md", "---\nname: pay\norigin: owner\n---\nInvoices go out monthly. <private>900 a day</private>")
    world.cli(*(("import-agent-notes", world.sandbox.folder) if automatic else ("import", notes)))
    [memory] = live(world)
    assert memory.provenance.origin is (Origin.IMPORTED if automatic else Origin.OWNER)
    assert ("900" in memory.title + memory.body) != automatic
