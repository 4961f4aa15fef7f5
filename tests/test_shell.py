"""The shell tokenizer finds the programs that a line runs, and no text that only names one."""

import pytest

from skillmem import shell


def programs(line):
    return [" ".join(each.words) for each in shell.invocations(line)]


@pytest.mark.parametrize(
    "line",
    [
        "make test",
        "cd web && make test 2>&1 | tail -5",
        "false || make test; ls",
        "(make test) &",
        "if make test; then echo ok; fi",
        "for x in a b; do CI=1 make test; done",
        "{ make test; }",
        "sudo -u deploy env -u A B=1 nice -n 5 timeout -s KILL 30 make test",
        "uv --directory api run --with ruff make test",
        "pnpm --filter web exec make test",
        "docker compose -f dev.yml exec -e A=1 web make test",
        "kubectl -n dev exec pod -- make test",
        "ssh -p 22 host 'cd app && make test'",
        "bash -euo pipefail -c 'make test'",
        "bash -lc \"sh -c 'make test'\"",
        "eval 'make test'",
        "echo 'make test' | sh",
        "bash <<'END'\nmake test\nEND",
        "cat <<END\n$(make test)\nEND",
        'echo "it says $(make test)"',
        "echo `make test`",
        "ls | xargs -n 1 make test",
        "find . -name Makefile -execdir make test",
        "python3.12 -X dev -m make test",
        "make \\\n  test",
        "cmd /c make test",
        "powershell -NoProfile -Command make test",
    ],
)
def test_a_command_is_found_inside_lists_wrappers_and_shells(line):
    assert "make test" in programs(line)


@pytest.mark.parametrize(
    "line",
    [
        "echo make test",
        "git commit -m 'run make test; make test'",
        'git commit -m "run \\`make test\\`"',
        "git commit -m \"$(cat <<'END'\nmake test\n\n`make test`\nEND\n)\"",
        "cat > notes.md <<END\nmake test\nEND",
        "ls # && make test",
        "command -v make test",
        "python -c 'make test'",
        "python - <<END\nmake test\nEND",
        "grep -rn 'make test' . | sort",
    ],
)
def test_text_that_names_a_command_is_not_one(line):
    assert "make" not in [each.program for each in shell.invocations(line)]


def test_a_windows_path_keeps_its_backslashes():
    [found] = shell.invocations(r".venv\Scripts\python.exe -m pytest tests\unit")
    assert found.words == ["pytest", r"tests\unit"]
    assert shell.program_name(r"C:\Python\Python3.12.EXE") == "python"


def test_cd_holds_until_its_subshell_ends():
    found = shell.invocations("cd a; (cd b && make > log); make; cd /tmp; make")
    made = [(each.folder, each.outputs) for each in found if each.program == "make"]
    assert made == [("a/b", ("log",)), ("a", ()), ("/tmp", ())]


@pytest.mark.parametrize("piece", ["eval ", "sudo ", "bash -c ", "( ", "'", '"$(', "a=1 ", "find -exec ", "sh <<A\n"])
def test_nesting_has_an_end(piece):
    assert len(shell.invocations(piece * 2000 + "make")) < 20_000


def test_a_line_of_many_cd_commands_does_not_build_an_endless_path():
    assert max(len(each.folder) for each in shell.invocations("cd a; " * 2_000 + "make")) <= 1_000
