import os
import select

import pytest

from skillmem import git
from skillmem.errors import BadInput
from skillmem.git import Git, GitFailed, TooMuchOutput, operand
from tests.support.exchange import fill, needs_git

pytestmark = needs_git


@pytest.mark.parametrize("value", ["", "--upload-pack=true", "-x", "ext::true", "a\nb"])
def test_an_operand_cannot_be_an_option_or_a_program(value):
    with pytest.raises(BadInput):
        operand(value)


@pytest.mark.parametrize("guarded", [True, False])
def test_no_hook_runs(sandbox, monkeypatch, guarded):
    hook = sandbox.folder / ".git/hooks/pre-commit"
    hook.parent.mkdir()
    hook.write_bytes(b"#!/bin/sh\ntouch ran\n")
    hook.chmod(0o755)
    if not guarded:
        monkeypatch.setattr(git, "_SETTINGS", ())
    Git(sandbox.folder, sandbox.env).run("commit", "--allow-empty", "-m", "first")
    assert (sandbox.folder / "ran").exists() is not guarded


def test_the_callers_repository_is_not_used(sandbox):
    env = sandbox.env | {"GIT_DIR": str(sandbox.repository("other") / ".git")}
    assert Git(sandbox.folder, env).text("rev-parse", "--absolute-git-dir") == (sandbox.folder / ".git").as_posix()


@pytest.mark.posix
def test_a_timeout_ends_the_programs_that_git_started(sandbox):
    os.mkfifo(sandbox.folder / "pipe")
    reader = os.open(sandbox.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(GitFailed, match="`git wait` took more than"):
        Git(sandbox.folder, sandbox.env, timeout=0.3).run("-c", "alias.wait=!sleep 60 >pipe", "wait")
    select.select([reader], [], [], 10)
    assert os.read(reader, 1) == b""  # it would raise if the writer still lived
    os.close(reader)


def test_a_failure_keeps_gits_words_apart_from_ours(sandbox):
    with pytest.raises(GitFailed) as failed:
        Git(sandbox.folder, sandbox.env).run("fetch", operands=[sandbox.root / "MARKER"])
    assert "MARKER" in failed.value.detail
    assert "MARKER" not in str(failed.value)


def test_endless_output_is_stopped_and_of_errors_the_end_is_kept(sandbox):
    run = Git(sandbox.folder, sandbox.env)
    with pytest.raises(TooMuchOutput, match="more than 1,000 bytes"):
        run.run("-c", "alias.talk=!yes", "talk", most=1000)
    errors = run.attempt("-c", "alias.talk=!seq 100000 >&2", "talk").stderr
    assert (len(errors), errors.split()[-1]) == (git._MAX_STDERR_BYTES, b"100000")


def test_input_larger_than_a_pipe_arrives_whole(sandbox):
    data = b"line\n" * 100_000
    assert Git(sandbox.folder, sandbox.env).run("stripspace", stdin=data) == data


def test_no_git_of_the_working_folder_is_run(tmp_path, monkeypatch):
    for name in ("git", "git.exe"):
        (fill(tmp_path, {name: "#!/bin/sh\n"}) / name).chmod(0o755)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GitFailed, match="not on the PATH"):
        Git(tmp_path, {"PATH": os.pathsep.join(["", "."])}).run("version")
