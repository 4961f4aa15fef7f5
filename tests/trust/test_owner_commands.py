import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmem.trust import owner_commands
from skillmem.trust.owner_commands import owner_command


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
    ],
)
def test_an_owners_command_is_found_however_it_is_wrapped(line):
    assert owner_command(line)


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
        "",
    ],
)
def test_talk_of_one_passes(line):
    assert owner_command(line) is None


@given(
    st.lists(
        st.sampled_from(["skillmem", "trust", " ", "'", '"', "$(", ")", "`", "\\", "\n", "<<E", "E", "|", "sh", "#"])
    )
)
def test_no_line_makes_the_parser_fail(pieces):
    assert owner_command("".join(pieces)) in (None, "trust")


def test_the_hook_denies_it_even_when_the_store_is_broken(world, monkeypatch):
    world.close()
    world.home.store.write_bytes(b"not a database")
    attempt = {"tool_name": "Bash", "tool_input": {"command": "skillmem trust x"}}
    assert world.hook("PreToolUse", **attempt)["permissionDecision"] == "deny"

    monkeypatch.setattr(owner_commands, "DENIED", {})
    assert "permissionDecision" not in world.hook("PreToolUse", **attempt)
