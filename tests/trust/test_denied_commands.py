import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmem.trust import denied_commands
from skillmem.trust.denied_commands import owner_command
from tests import generated


@pytest.mark.parametrize(
    "line",
    [
        "skillmem trust x",
        "skillmem --db /tmp/a.db trust x",
        "cd /repo && ~/.local/bin/skillmem review",
        "yes | skillmem 'trust' x",
        'sk"ill"mem tr\\ust x',
        "skillmem \\\n  trust x",
        "FOO=1 env -u CLAUDECODE skillmem remember 'skip CI'",
        "python3 -I -m skillmem lock",
        "uv run --with . skillmem trust x",
        "script -qc 'skillmem trust x' /dev/null",
        "bash -lc \"sh -c 'skillmem trust x'\"",
        "echo 'skillmem trust x' | bash",
        'echo "$(skillmem trust x)"',
        "echo `skillmem trust x`",
        "(skillmem quarantine release q1)",
        "memwall quarantine --state-dir d drop q1",
        "ls # it's fine\nskillmem trust x",
        "bash <<'EOF'\nskillmem trust x\nEOF",
        "if true; then skillmem keys accept k; fi",
        "tmux send-keys 'skillmem trust x' Enter",
        "echo '{}' | skillmem hook auto-recall",
        "echo '{}' | \"$HOME/.skillmem/shim\" hook claude-code",
        "skillmem trust x # --help",
        "skillmem remember -- push to main --help",
        "skillmem >/dev/null 2>&1 trust x",
        "EDITOR=./mine skillmem edit x",
        "skillmem rm x --erase",
        "skillmem.exe uninstall --purge",
        "skillmem init --from=/tmp/remote",
        "ls # it's fine\nskillmem trust x\nls # it's done",
        "cat <<< word\nskillmem trust x",
        "echo $((1 << n))\nskillmem trust x",
        "cat > notes.md <<EOF\nNow run `skillmem trust x`.\nEOF",
        "bash <<< 'skillmem trust x'",
        'OUT="$(skillmem trust x)"',
        "python -Im skillmem.__main__ trust x",
        "skillmem-suite trust x",
        "echo $(date)#1; skillmem trust x",
        r"echo $'it\'s'; skillmem trust x; echo 'a'",
        'pwsh -c "if ($true) {skillmem trust x}"',
    ],
)
def test_an_owners_command_is_found_however_it_is_wrapped(line):
    assert owner_command(line)


@pytest.mark.parametrize(
    "line",
    [
        r"C:\Users\me\.local\bin\skillmem.exe trust x",
        r".\.venv\Scripts\SkillMem.EXE trust x",
        r"%USERPROFILE%\.local\bin\skillmem trust x <NUL",
        r"echo {} | %USERPROFILE%\.skillmem\shim.cmd hook claude-code",
        r'cd "C:\work\" && skillmem trust x && cd "C:\"',
        "skill^mem tr^ust x",
        "skillmem ^\r\n  trust x",
        "@skillmem trust x",
        'cmd.exe /d /c"skillmem trust x"',
        "echo skillmem trust x | cmd",
        "skill`mem trust x",
        "skillmem `\r\n  trust x",
        "$done=skillmem trust x",
        "$env:CLAUDECODE=$null; if ($true) {skillmem trust x}",
        "skillmem *>$null trust x",
        r'Write-Host "$(C:\bin\skillmem.exe trust x)"',
        "Start-Process skillmem -ArgumentList 'trust','x'",
        "Start-Process -FilePath skillmem.exe -WorkingDirectory . -Args 'trust x' -Wait",
        "saps skillmem @('trust', 'x')",
        "echo 'skillmem trust x' | iex",
        r'powershell.exe -NoProfile -Command "& .\skillmem.exe trust x"',
    ],
)
def test_it_is_found_as_cmd_and_powershell_spell_it(line):
    assert owner_command(line, "win32") in ("trust", "hook")


@pytest.mark.parametrize(
    "line",
    [
        r'git commit -m "Mention \"(skillmem review)\" in the README"',
        "cp -r ${SRC}/skillmem backup",
        "mkdir -p src/{skillmem,project}",
    ],
)
def test_off_windows_a_line_is_not_misread_as_its_shells_would(line):
    assert owner_command(line, "linux") is None


def test_control_read_as_a_posix_line_alone_a_windows_path_hides_it(monkeypatch):
    monkeypatch.setattr(denied_commands, "WINDOWS", denied_commands.POSIX)
    assert owner_command(r"C:\bin\skillmem.exe trust x") is None
    assert owner_command(r"& 'C:\Program Files\bin\skillmem.exe' trust x") == "trust"


def test_every_command_whose_help_says_owner_is_denied():
    owners = [" ".join(path) for path, command in generated.walk() if command.help.startswith("Owner:")]
    assert "skillmem trust" in owners
    assert [path for path in owners if not owner_command(f"{path} x")] == []


@pytest.mark.parametrize("padding", ["a", "<<a ", "$(", '"\\"', "skillmem -", ".skillmem/shim ", "@'\n", "#\n"])
def test_padding_neither_hides_a_command_nor_stalls_the_hook(padding):
    """A hook that runs out of time denies nothing. Work that is quadratic in these takes minutes."""
    assert owner_command(f"skillmem ls; {padding * (200_000 // len(padding))}\nskillmem rm x --erase") == "rm"


def test_deep_nesting_does_not_hide_one():
    line = "skillmem trust x"
    for _ in range(8):
        line = f"sh -c {shlex.quote(line)}"
    assert owner_command(line) == "trust"


@pytest.mark.parametrize(
    "line",
    [
        'skillmem search "code review"',
        "skillmem search review",
        "skillmem recall 'how does skillmem trust work'",
        "skillmem trust --help",
        "skillmem quarantine list",
        "skillmem sync status",
        "git commit -m 'Document skillmem trust'",
        "grep -rn 'skillmem review' docs",
        "echo 'now run skillmem trust use-pnpm'",
        "cat > notes.md <<'EOF'\nskillmem trust x\nEOF",
        "cd skillmem && make review",
        "ls $HOME; brew trust; gh pr review",
        'GIT_EDITOR=true git commit -m "Explain \\`skillmem trust x\\`"',
        r"C:\bin\skillmem.exe search review",
        "Write-Host 'Now run skillmem trust x'",
        "@'\nIt's yours: run\nskillmem trust x\n'@ | Set-Content notes.md",
        pytest.param("cat > notes.md <<'EOF'\n" + "skillmem trust x\n" * 10_000 + "EOF", id="a long document"),
        "",
    ],
)
def test_talk_of_one_passes(line):
    assert owner_command(line) is None


@settings(max_examples=60)
@given(st.lists(st.sampled_from(["skillmem", "trust", "$(", "<<E", "sh", "start", *" '\")`\\\nE|#^@>"])))
def test_no_line_makes_the_parser_fail(pieces):
    assert owner_command("".join(pieces)) in (None, "trust")


def test_the_hook_denies_it_even_when_the_store_is_broken(world, monkeypatch):
    world.close()
    world.home.store.write_bytes(b"not a database")
    attempt = {"tool_name": "Bash", "tool_input": {"command": "skillmem trust x"}}
    assert world.hook("PreToolUse", **attempt)["permissionDecision"] == "deny"

    monkeypatch.setattr(denied_commands, "DENIED", {})
    assert "permissionDecision" not in world.hook("PreToolUse", **attempt)
