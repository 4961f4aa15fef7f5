import os
import select

import pytest

from skillmem.errors import BadInput
from skillmem.exchange import git
from skillmem.exchange.git import Git, GitFailed, operand


@pytest.mark.parametrize("value", ["", "--upload-pack=true", "-x", "ext::true", "a\nb"])
def test_an_operand_cannot_be_an_option_or_a_program(value):
    with pytest.raises(BadInput):
        operand(value)


@pytest.mark.parametrize("guarded", [True, False])
def test_no_hook_runs(sandbox, monkeypatch, guarded):
    hook = sandbox.folder / ".git/hooks/pre-commit"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\ntouch ran\n")
    hook.chmod(0o755)
    if not guarded:
        monkeypatch.setattr(git, "_SETTINGS", ())
    Git(sandbox.folder, sandbox.env).run("commit", "--allow-empty", "-m", "first")
    assert (sandbox.folder / "ran").exists() is not guarded


def test_the_callers_repository_is_not_used(sandbox):
    env = sandbox.env | {"GIT_DIR": str(sandbox.repository("other") / ".git")}
    assert Git(sandbox.folder, env).text("rev-parse", "--absolute-git-dir") == str(sandbox.folder / ".git")


def test_a_timeout_ends_the_programs_that_git_started(sandbox):
    os.mkfifo(sandbox.folder / "pipe")
    reader = os.open(sandbox.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(GitFailed, match="was stopped"):
        Git(sandbox.folder, sandbox.env, timeout=0.5).run("-c", "alias.wait=!sleep 60 >pipe", "wait")
    select.select([reader], [], [], 10)
    assert os.read(reader, 1) == b""  # it would raise if the writer still lived
    os.close(reader)


def test_a_failure_keeps_gits_words_apart_from_ours(sandbox):
    with pytest.raises(GitFailed) as failed:
        Git(sandbox.folder, sandbox.env).run("fetch", operands=[sandbox.root / "MARKER"])
    assert "MARKER" in failed.value.detail
    assert "MARKER" not in str(failed.value)
