"""Input far past a limit is refused by name, or passed over, within a cap on memory and time."""

import os

import pytest

from skillmem.agents.events import Action, Tool
from skillmem.agents.transcripts import Entry, Role
from skillmem.capture.addresses import taken_in
from skillmem.capture.condense import Digest
from tests.support.caps import capped, sparse
from tests.support.capture import Talk


@pytest.mark.slow
@pytest.mark.posix
def test_a_huge_transcript_and_a_pipe_are_refused(sandbox):
    talk = Talk(sandbox, "talk").mend_the_build()
    os.truncate(talk.path, 8 << 30)
    os.mkfifo(pipe := sandbox.root / "pipe.jsonl")

    assert "larger than 2 GB" in capped(sandbox, "recap", "--no-model", talk.path, code=2).stderr
    assert "no transcript at" in capped(sandbox, "recap", pipe, code=2).stderr


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize(("name", "refusal"), [("ledger", "too large"), ("signing-key.json", "cannot be read")])
def test_a_huge_file_of_keys_is_refused(world, name, refusal):
    world.rule("lint", "Lint first.")
    sparse(world.home.keys / name)
    assert refusal in capped(world.sandbox, "cat", "lint").stderr


@pytest.mark.parametrize("worst", ["cat <<" + "a" * 49_000, "curl x;" * 7_000], ids=["here-document", "downloads"])
def test_a_long_command_line_is_read_in_one_pass(worst):
    """A hook does this after every command. Work that is quadratic in these outlasts its four seconds."""
    assert taken_in(Tool(Action.COMMAND, command=f"curl https://blog.example/x; {worst}")) == ["https://blog.example/x"]


def test_a_digest_keeps_no_huge_field_of_a_call():
    digest, huge = Digest(), "x" * 1_000_000
    digest.add(Entry(Role.TOOL, tool=Tool(Action.OTHER, huge, huge, server=huge, url=huge, arguments={"a": huge})))
    assert len(repr(vars(digest))) < 10_000
