import json
import os
import re
import shutil
import stat
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from skillmem.agents import registry
from skillmem.agents.config import file as config_file
from skillmem.agents.installation import Kind, Site
from skillmem.errors import UserError
from skillmem.home import Home
from skillmem.install import wiring
from tests.support.caps import capped, sparse
from tests.support.sandbox import WINDOWS, home_variables

AGENTS = registry.load()
THEIR_HOOK = {"hooks": [{"type": "command", "command": "notify-send done"}]}
THEIR_SERVER = '"mcpServers": {\n\t\t"db": {"command": "db"}\n\t}'
FILES = {
    ".claude/settings.json": json.dumps(
        {"permissions": {"allow": ["Read"]}, "hooks": {"Stop": [THEIR_HOOK]}}, indent=4
    ),
    ".claude.json": '{"numStartups":3,"name":"Zoë \\u00e9"}',
    ".codex/config.toml": '# mine\nmodel = "m" # why\n\n[mcp_servers.db]\ncommand = "db"\n',
    ".codex/hooks.json": json.dumps({"hooks": {"Stop": [THEIR_HOOK]}}, indent=2) + "\n",
    ".cursor/mcp.json": f"{{\n\t{THEIR_SERVER}\n}}\n",
    ".cursor/hooks.json": '{\n  "version": 1,\n  "hooks": {}\n}\n',
    ".gemini/settings.json": f"{{\n\t// mine\n\t{THEIR_SERVER} /* why */\n}}\n",
    ".config/opencode/opencode.jsonc": '{\n  "theme": "x", // why\n  "mcp": {},\n}\n',
    ".config/devin/config.json": '// mine\n{\n  "model": "m"\n}\n',
    ".codeium/windsurf/mcp_config.json": '{\n  "mcpServers": null\n}\n',
    ".codeium/windsurf/memories/global_rules.md": "# Mine\n\nBe brief.\n",
}


class User:
    def __init__(self, root):
        self.folder = root / "home"
        self.folder.mkdir()
        self.env = {
            **home_variables(self.folder),
            "APPDATA": str(self.folder / ".config"),
            "SKILLMEM_HOME": str(root / "ours"),
        }
        self.home = Home.locate(self.env)

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content, indent=2) if isinstance(content, dict) else content
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return file

    def read(self, name):
        text = (self.folder / name).read_text("utf-8")
        return tomllib.loads(text) if name.endswith(".toml") else json.loads(text)

    def tree(self):
        paths = self.folder.rglob("*")
        return {path.relative_to(self.folder).as_posix(): path.is_file() and path.read_bytes() for path in paths}

    def wire(self, *names):
        return [wiring.wire(AGENTS[name], self.home, self.env) for name in names or AGENTS]

    def unwire(self, *names):
        return [wiring.unwire(AGENTS[name], self.home, self.env) for name in names or AGENTS]


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize("from_backup", [True, False])
def test_files_keep_their_form_and_come_back_byte_for_byte(user, mark, end, from_backup):
    for name, text in FILES.items():
        user.write(name, mark + text.replace("\n", end)).chmod(0o640)
    before = user.tree()

    user.wire()

    for name, text in FILES.items():
        now = (user.folder / name).read_bytes().decode()
        assert "skillmem" in now
        assert now.startswith(mark + text[0])
        assert "\n" not in now.replace(end, "")
        assert [now.count(word) for word in ("mine", "why")] == [text.count(word) for word in ("mine", "why")]
        assert stat.S_IMODE((user.folder / name).stat().st_mode) == 0o640 or WINDOWS
    backups = list(wiring.backups(user.home).iterdir())
    assert {file.read_bytes() for file in backups} == {before[name] for name in FILES}
    assert {stat.S_IMODE(file.stat().st_mode) for file in backups} == {0o600} or WINDOWS

    if not from_backup:
        shutil.rmtree(wiring.backups(user.home))
    user.unwire()
    assert user.tree() == before


def test_later_changes_survive_byte_for_byte(user):
    def change(name, text):
        if name.endswith(".md"):
            return text + "\nA later rule.\n"
        if name.endswith(".toml"):
            return text + '\n# later\n[tui]\ntheme = "x"\n'
        return text.replace("{", '{"later": 1,', 1)

    for name, text in FILES.items():
        user.write(name, text)
    user.wire()
    for name in FILES:
        user.write(name, change(name, (user.folder / name).read_text("utf-8")))

    assert not any(plan.files for plan in user.wire())
    user.unwire()

    assert {name: text.decode() for name, text in user.tree().items() if text} == {
        name: change(name, text) for name, text in FILES.items()
    }


def test_a_hook_added_to_our_group_or_after_it_stays(user):
    user.wire("claude-code")
    settings = user.read(".claude/settings.json")
    settings["hooks"]["Stop"][0]["hooks"] += THEIR_HOOK["hooks"]
    settings["hooks"]["SessionEnd"].append(THEIR_HOOK)
    settings["hooks"]["SessionStart"][0]["hooks"][0]["timeout"] = 3
    user.write(".claude/settings.json", settings)

    assert user.wire("claude-code")[0].files == []
    user.unwire()

    assert user.read(".claude/settings.json") == {"hooks": {"Stop": [THEIR_HOOK], "SessionEnd": [THEIR_HOOK]}}


def test_what_the_user_already_had_is_not_ours_to_change_or_remove(user):
    user.write(
        ".claude/settings.json", {"permissions": {"allow": ["mcp__skillmem"], "deny": ["Bash(skillmem trust*)"]}}
    )
    user.write(".codex/config.toml", "mcp_optional_startup_grace_ms = 2000\n")
    before = user.tree()

    user.wire("claude-code", "codex")
    assert user.read(".codex/config.toml")["mcp_optional_startup_grace_ms"] == 2000
    assert user.read(".claude/settings.json")["permissions"]["deny"] == ["Bash(skillmem trust*)"]

    shutil.rmtree(wiring.backups(user.home))
    user.unwire()
    assert user.tree() == before


@pytest.mark.posix
@pytest.mark.parametrize("dangling", [False, True])
def test_a_symlink_stays_one(user, dangling):
    target = user.write("dotfiles/claude.json", "{}\n")
    if dangling:
        target.unlink()
    link = user.folder / ".claude.json"
    link.symlink_to("dotfiles/claude.json")
    before = user.tree()

    user.wire("claude-code")
    assert link.is_symlink()
    assert "skillmem" in target.read_text()

    user.unwire()
    assert (link.is_symlink(), user.tree()) == (True, before)


@pytest.mark.parametrize("later", [False, True])
def test_skillmem_013s_entries_are_replaced_and_put_back(user, later):
    def peer(words):
        return {"type": "command", "command": f"'/opt/my venv/bin/skillmem' {words}", "timeout": 10}

    server = {"command": "/opt/bin/skillmem-mcp", "args": [], "env": {"SKILLMEM_AGENT": "x"}}
    hooks = {
        "SessionStart": [{"hooks": [peer("hook mcp-guard")]}, THEIR_HOOK, {"hooks": [peer("inject --budget 2000")]}],
        "Stop": [{"hooks": [peer("hook session-recap"), *THEIR_HOOK["hooks"], peer("hook pending-rules")]}],
    }
    globs = ["Bash(*skillmem*review*)", "Bash(rm -rf*)", "Bash(*skillmem*--purge-db*)", "Bash(*$*skillmem*)"]
    files = {
        ".claude/settings.json": {"permissions": {"deny": globs}, "hooks": hooks},
        ".config/opencode/opencode.json": {"mcp": {"skillmem": {"type": "local", "command": [server["command"]]}}},
        ".codex/config.toml": '[mcp_servers.skillmem]\ncommand = "/opt/x"\n\n[mcp_servers.skillmem.env]\nA = "1"\n',
    }
    for name in (".claude.json", ".cursor/mcp.json", ".gemini/settings.json", ".codeium/windsurf/mcp_config.json"):
        files[name] = {"mcpServers": {"skillmem": server}}
    files[".copilot/mcp-config.json"] = {"mcpServers": {"skillmem": server}}
    user.write(".config/opencode/opencode.jsonc", "{}")
    for name, content in files.items():
        user.write(name, content)
    before = {name: user.read(name) for name in files}

    plans = user.wire()

    assert all("Replaces another skillmem's" in plan.notes[0] for plan in plans)
    assert "/opt/" not in str(user.tree())
    assert str(user.read(".claude/settings.json")).count("notify-send") == 2
    assert user.read(".claude/settings.json")["permissions"]["deny"] == ["Bash(rm -rf*)"]

    for name in files if later else ():
        user.write(name, (user.folder / name).read_text() + "\n")
    assert not any(plan.files for plan in user.wire())
    user.unwire()
    assert {name: user.read(name) for name in files} == before


def test_without_its_record_uninstall_still_finds_our_entries(user):
    for name in (".claude.json", ".codex/hooks.json", ".gemini/settings.json"):
        user.write(name, FILES[name])
    before = {name: content for name, content in user.tree().items() if content}
    user.wire("claude-code", "codex", "gemini", "opencode", "windsurf")
    shutil.rmtree(user.home.data)

    user.unwire()

    assert {name: content for name, content in user.tree().items() if content} == before


@pytest.mark.parametrize(
    ("agent", "variable", "files"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", [".claude.json", "settings.json"]),
        ("codex", "CODEX_HOME", ["config.toml", "hooks.json"]),
        ("gemini", "GEMINI_CLI_HOME", [".gemini/settings.json", ".gemini/extensions/skillmem/hooks/hooks.json"]),
        ("opencode", "XDG_CONFIG_HOME", ["opencode/opencode.json", "opencode/plugins/skillmem.js"]),
        ("opencode", "OPENCODE_CONFIG_DIR", ["opencode.json", "plugins/skillmem.js"]),
        ("cursor", "CURSOR_CONFIG_DIR", ["mcp.json", "hooks.json"]),
        ("windsurf", "APPDATA" if WINDOWS else "XDG_CONFIG_HOME", ["devin/config.json", "devin/mcp_config.json"]),
    ],
)
def test_a_moved_config_folder_is_wired_and_later_unwired_without_the_variable(user, agent, variable, files):
    wiring.wire(AGENTS[agent], user.home, {**user.env, variable: str(user.folder / "moved")})

    assert all((user.folder / "moved" / name).is_file() for name in files)
    user.unwire()
    assert user.tree() == {}


def test_windows_gets_its_own_folders_and_quoting():
    def wanted(agent):
        site = Site(Path("/u"), {"APPDATA": "/roaming"}, Path("C:/o'b x/.skillmem/shim.cmd"), "win32")
        return registry.installer(AGENTS[agent]).installation(site)

    assert wanted("windsurf").folders[0] == Path("/roaming/devin").absolute()
    assert wanted("codex").probes("", "")[0].command == """. C:/'o'"'"'b x/.skillmem/shim.cmd' hook codex; exit 0"""
    assert wanted("windsurf").probes("", "")[1].command.endswith("; exit $LASTEXITCODE")
    assert wanted("claude-code").changes[0].value["args"] == ["mcp"]


@pytest.mark.posix
def test_codexs_hooks_are_pinned_because_a_change_voids_their_approval(user):
    user.wire("codex")

    def group(matcher=None, timeout=10):
        command = f"{user.folder}/.skillmem/shim hook codex || exit 0"
        hooks = {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}
        return [{"matcher": matcher, **hooks} if matcher else hooks]

    assert user.read(".codex/hooks.json")["hooks"] == {
        **dict.fromkeys(("SessionStart", "SubagentStart", "UserPromptSubmit", "Stop"), group()),
        "PreToolUse": group("^(Bash|apply_patch|mcp__skillmem__.*)$"),
        "PostToolUse": group("^(Bash|apply_patch|mcp__.*)$"),
        "SessionEnd": group(timeout=3),
    }
    assert "hooks" not in user.read(".codex/config.toml")


def test_the_users_codex_approvals_follow_their_hooks_when_ours_go(user):
    hooks, config = user.write(".codex/hooks.json", FILES[".codex/hooks.json"]), user.write(".codex/config.toml", "")

    def approvals(*hashes):
        return "".join(
            f'\n[hooks.state.{json.dumps(f"{hooks}:stop:{at}:0")}]\ntrusted_hash = "{each}"\n'
            for at, each in enumerate(hashes)
        )

    user.wire("codex")
    document = user.read(".codex/hooks.json")
    document["hooks"]["Stop"].append(THEIR_HOOK)
    user.write(".codex/hooks.json", document)
    user.write(".codex/config.toml", config.read_text("utf-8") + approvals("earlier", "ours", "later"))

    user.unwire()

    assert config.read_text() == approvals("earlier", "later")


def test_an_upgrade_changes_our_entries_in_place_and_drops_the_outdated(user, monkeypatch):
    current = wiring.installation(AGENTS["claude-code"], user.home, user.env)
    stop = next(change for change in current.changes if change.keys == ("hooks", "Stop"))
    older = [replace(stop, value={**stop.value, "matcher": "old"}), replace(stop, keys=("hooks", "Retired"))]
    with monkeypatch.context() as patch:
        patch.setattr(wiring, "installation", lambda *_: replace(current, changes=older))
        user.wire("claude-code")

    user.wire("claude-code")

    expected = {change.keys[1]: [change.value] for change in current.changes if change.kind is Kind.HOOK}
    assert user.read(".claude/settings.json")["hooks"] == expected
    user.unwire()
    assert user.tree() == {}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"hooks": []}', "`hooks` must be an object"),
        ('{"hooks": {"Stop": {}}}', "`hooks.Stop` must be a list"),
        ("// Claude Code ignores such a file\n{}", "line 1: a comment"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_the_client_could_not_use_is_refused_by_name(user, content, cause):
    user.write(".claude/settings.json", content)
    before = user.tree()

    with pytest.raises(UserError, match=f"settings.json: .*{cause}"):
        user.wire("claude-code")

    assert user.tree() == before


@pytest.mark.posix
def test_a_pipe_in_place_of_a_file_is_refused_and_not_waited_for(user):
    os.mkfifo(user.folder / ".claude.json")

    with pytest.raises(UserError, match="not a regular file"):
        user.wire("claude-code")


def test_a_failed_write_takes_back_the_earlier_ones(user, monkeypatch):
    def full_disk(path, *args, real=config_file.replace_file, **options):
        if path.name == "settings.json":
            raise OSError(28, "No space left on device")
        real(path, *args, **options)

    user.write(".claude.json", FILES[".claude.json"])
    before = user.tree()
    monkeypatch.setattr(config_file, "replace_file", full_disk)

    with pytest.raises(UserError, match="no space left"):
        user.wire("claude-code")

    assert (user.tree(), wiring.wired(AGENTS["claude-code"], user.home)) == (before, False)


@pytest.mark.parametrize("guarded", [True, False])
def test_what_a_running_client_writes_meanwhile_is_not_lost(user, monkeypatch, guarded):
    def racing(*args, real=wiring.plan):
        made = real(*args)
        user.write(".claude.json", '{"written": "meanwhile"}')
        return made

    monkeypatch.setattr(wiring, "plan", racing)
    if not guarded:
        monkeypatch.setattr(config_file.ConfigFile, "stale", lambda self: False)

    user.wire("claude-code")

    assert set(user.read(".claude.json")) == ({"written", "mcpServers"} if guarded else {"mcpServers"})


def test_what_a_client_writes_while_the_copies_are_made_is_not_lost(user, monkeypatch):
    monkeypatch.setattr(wiring, "back_up", lambda *_: user.write(".claude/settings.json", '{"late": 1}').name)

    with pytest.raises(UserError, match="changed just now"):
        user.wire("claude-code")

    assert {name: text for name, text in user.tree().items() if text} == {".claude/settings.json": b'{"late": 1}'}


def test_cascades_rule_warns_when_it_would_not_fit(user):
    assert user.wire("windsurf")[0].notes == []
    assert "mem_recall" in (user.folder / ".codeium/windsurf/memories/global_rules.md").read_text()

    user.write(".codeium/windsurf/memories/global_rules.md", "x" * 5900)
    assert "6000 characters" in user.wire("windsurf")[0].notes[0]


def test_init_mends_hooks_that_came_from_another_machine(user):
    user.wire("claude-code")
    before = user.read(".claude/settings.json")
    user.write(".claude/settings.json", json.dumps(before).replace(user.folder.as_posix(), "/Users/other"))
    assert wiring.missing(AGENTS["claude-code"], user.home, user.env)

    user.wire("claude-code")

    assert user.read(".claude/settings.json") == before


def test_a_variable_that_the_user_put_before_a_hook_stays(user):
    user.wire("claude-code")
    tuned = user.read(".claude/settings.json")
    handler = tuned["hooks"]["UserPromptSubmit"][0]["hooks"][0]
    handler |= {"command": f"MEM_SEMANTIC=0 {handler['command']}", "timeout": 77}
    user.write(".claude/settings.json", json.dumps(tuned))

    user.wire("claude-code")

    assert user.read(".claude/settings.json") == tuned


def test_rules_written_after_a_passage_that_lost_its_end_mark_stay(user):
    rules = user.write(".codeium/windsurf/memories/global_rules.md", "")
    user.wire("windsurf")
    rules.write_text(rules.read_text().replace("<!-- skillmem: end -->", "My own rule."))

    for step in (user.wire, user.wire, user.unwire):
        step("windsurf")
        assert "My own rule." in rules.read_text()


@pytest.mark.parametrize(
    "damage",
    [
        {"ledger": {"ours": [["hook"]]}},
        {"ledger": {"ours": [["new kind", ["a"], 1]]}},
        {"ledger": {"made": [7]}},
        {"ledger": {"displaced": [[[], 1]]}},
        {"backup": 7},
        {"folders": None},
    ],
)
def test_a_damaged_record_counts_as_a_lost_one(user, damage):
    user.wire("claude-code")
    file = wiring.path(user.home, "claude-code")
    entries = json.loads(file.read_text())["files"]
    file.write_text(
        json.dumps({"files": {name: entry | damage | {"written": None} for name, entry in entries.items()}})
    )

    user.unwire("claude-code")

    assert not any(user.tree().values())


def test_copies_do_not_pile_up_and_the_original_is_kept(user, monkeypatch):
    monkeypatch.setattr(wiring, "BACKUPS_PER_FILE", 2)

    for number in range(6):  # as when a dotfile tool keeps taking our entry out
        user.write(".claude.json", {"number": number})
        user.wire("claude-code")

    kept = [json.loads(file.read_text())["number"] for file in wiring.backups(user.home).iterdir()]
    assert (len(kept), min(kept), max(kept)) == (3, 0, 5)


@pytest.mark.posix
def test_a_home_that_toml_cannot_name_is_refused(user):
    home = Home.locate({**user.env, "HOME": str(user.folder / "caf\udce9")})

    with pytest.raises(UserError, match="not UTF-8"):
        wiring.plan(AGENTS["codex"], home, {"CODEX_HOME": str(user.folder)})


PEER = {"command": "skillmem hook auto-recall"}
PAST_A_LIMIT = [
    (".claude.json", '{"a":' * 101 + "1" + "}" * 101, "100 levels"),
    (".claude.json", '{"a":[' + "[]," * 600_000 + "1]}", "1,000,000 commas"),
    (".claude.json", '{"a": ' + '"\\' * 200_000, "line 1"),
    (".claude.json", "{} " + "/* " * 200_000, "line 1"),
    (".claude.json", '{"a": NaN}', "not JSON"),
    (".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": [PEER] * 201}]}}), "200 entries"),
    (".codex/config.toml", "a." * 400_000 + "a = 1", "100 levels"),
    (".codex/config.toml", "a = " + "[" * 100_000, "100 levels"),
    (".codex/config.toml", "#" * 1_100_000, "1 MB"),
]


@pytest.mark.parametrize(("name", "text", "cause"), PAST_A_LIMIT, ids=range(len(PAST_A_LIMIT)))
def test_a_file_past_a_limit_is_refused_by_name(user, name, text, cause):
    user.write(name, text)

    with pytest.raises(UserError, match=f"{Path(name).name}: .*{cause}"):
        user.wire("codex" if "codex" in name else "claude-code")


@pytest.mark.slow
@pytest.mark.posix
def test_huge_files_are_refused_unread_and_a_long_list_is_no_burden(sandbox):
    (sandbox.user / ".codex").mkdir()
    sparse(sandbox.user / ".claude.json")
    (sandbox.user / ".codex/config.toml").write_text("roots = [\n" + '  "/some/folder", # why\n' * 5000 + "]\n")

    done = capped(sandbox, "init", "--claude-code", "--codex", code=1)

    assert "larger than 64 MB" in done.stderr
    assert "Codex: wired in" in done.stdout


@pytest.mark.parametrize("name", ["claude-code", "codex", "cursor", "gemini", "windsurf"])
def test_an_earlier_releases_matcher_is_reported_and_replaced(user, monkeypatch, name):
    with monkeypatch.context() as earlier:
        matchers = registry.installer(AGENTS[name])._MATCHERS
        earlier.setitem(matchers, next(event for event in matchers if re.match("[Pp]reTool|BeforeTool", event)), "OLD")
        user.wire(name)
    if name == "codex":
        monkeypatch.setattr("skillmem_codex.approval.recorded", lambda *_: True)
    (outdated,) = wiring.missing(AGENTS[name], user.home, user.env)

    (plan,) = user.wire(name)

    assert (plan.files, "OLD" in outdated.read_text()) == ([outdated], False)
    assert wiring.missing(AGENTS[name], user.home, user.env) == []
    assert ("Hooks need review" in str(plan.notes)) == (name == "codex")
    assert "Hooks need review" not in str(user.wire(name)[0].notes)


def test_a_new_matcher_leaves_the_users_hook_in_our_group_as_it_was(user, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setitem(registry.installer(AGENTS["claude-code"])._MATCHERS, "PreToolUse", "Bash")
        user.wire("claude-code")
    settings = user.read(".claude/settings.json")
    settings["hooks"]["PreToolUse"][0]["hooks"] += THEIR_HOOK["hooks"]
    user.write(".claude/settings.json", settings)

    user.wire("claude-code")

    theirs, ours = user.read(".claude/settings.json")["hooks"]["PreToolUse"]
    assert (theirs, "Edit" in ours["matcher"]) == ({"matcher": "Bash", **THEIR_HOOK}, True)


def test_cursor_allows_our_tools_without_replacing_the_editors_own_allowlist(user):
    (plan,) = user.wire("cursor")

    assert user.read(".cursor/cli-config.json")["permissions"] == {"allow": ["Mcp(skillmem:*)"], "deny": []}
    assert ("skillmem:*" in plan.notes[0], (user.folder / ".cursor/permissions.json").exists()) == (True, False)

    user.write(".cursor/permissions.json", {"mcpAllowlist": ["db:*"]})
    assert user.wire("cursor")[0].notes == []
    assert user.read(".cursor/permissions.json") == {"mcpAllowlist": ["db:*", "skillmem:*"]}

    user.unwire("cursor")
    assert user.read(".cursor/permissions.json") == {"mcpAllowlist": ["db:*"]}


def test_copilot_gets_the_server_in_vs_code_if_that_is_here(user):
    before = user.write(".vscode-server/data/User/mcp.json", '// mine\n{"servers": {}}\n').read_text()

    user.wire("copilot")
    assert '"skillmem"' in (user.folder / ".vscode-server/data/User/mcp.json").read_text()

    user.unwire("copilot")
    assert (user.folder / ".vscode-server/data/User/mcp.json").read_text() == before
