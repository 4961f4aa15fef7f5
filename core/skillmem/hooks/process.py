"""The hook's own process, when no resident has answered for it, or when there are jobs to start."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from skillmem.agents.contract import Payload
from skillmem.home import Home
from skillmem.hooks import call
from skillmem.hooks.call import Answer
from skillmem.hooks.desk import Desk
from skillmem.setup import jobs


def finish(name: str, payload: bytes, reply: bytes) -> int:
    """For the launcher: deliver the resident's *reply*, or work one out. Returns the client's exit status."""
    if reply:
        return deliver(Answer.decode(reply), os.environ)
    return deliver(answer_here(Home.locate(os.environ), name, call.read_payload(payload), os.environ), os.environ)


def answer_here(home: Home, name: str, payload: Payload | None, env: Mapping[str, str]) -> Answer:
    """The same code as the resident runs, so the same answer."""
    try:
        cwd = Path.cwd()
    except OSError:
        cwd = None
    desk, agents = Desk(home), call.integrations(home)
    try:
        return call.answer(desk, agents, name, payload, env, cwd)
    finally:
        desk.close()


def deliver(answer: Answer, env: Mapping[str, str]) -> int:
    for stream, text in ((sys.stdout, answer.output.stdout), (sys.stderr, answer.output.stderr)):
        with suppress(OSError):  # the client has stopped listening
            stream.buffer.write(text.encode("utf-8", "replace"))
            stream.buffer.flush()
    for job in answer.jobs:
        jobs.start(job, env)
    return answer.output.code
