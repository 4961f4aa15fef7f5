"""Clean and scan an import's texts in a second process, one batch ahead of the one that is being stored."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TypeVar

from skillmem.errors import BadInput
from skillmem.memory import Content
from skillmem.write.author import Author
from skillmem.write.save import Prepared, prepare

#: The arguments of `prepare`, or None where there is nothing to prepare.
Task = tuple[Content, Author, Mapping[str, bytes] | None] | None
_Batch = TypeVar("_Batch")

#: For fewer texts, starting a process takes longer than it saves.
MIN_TEXTS_FOR_WORKER = 500


def ahead(batches: Iterable[tuple[_Batch, list[Task]]], total: int) -> Iterator[tuple[_Batch, list[Prepared | None]]]:
    """Yield each batch with its prepared texts. Bad input gives None, and raises when the caller prepares it."""
    if total < MIN_TEXTS_FOR_WORKER or (os.cpu_count() or 1) < 2:
        yield from ((batch, _prepare_all(tasks)) for batch, tasks in batches)
        return
    # It ends when its stdin does, however this process ends. Its own session keeps Ctrl-C from it.
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    helper = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True)
    assert helper.stdin
    try:
        sent = None
        for batch, tasks in batches:
            ready = sent and (sent[0], _receive(helper, sent[1]))
            with suppress(OSError):
                pickle.dump(tasks, helper.stdin)
                helper.stdin.flush()
            sent = batch, tasks
            if ready:
                yield ready
        if sent:
            yield sent[0], _receive(helper, sent[1])
    finally:
        helper.kill()
        with suppress(OSError):
            helper.communicate()


def _receive(helper: "subprocess.Popen[bytes]", tasks: list[Task]) -> list[Prepared | None]:
    assert helper.stdout
    try:
        return list(pickle.load(helper.stdout))
    except (EOFError, pickle.UnpicklingError):  # it has died, which costs only time
        helper.kill()
        return _prepare_all(tasks)


def _prepare_all(tasks: list[Task]) -> list[Prepared | None]:
    done: list[Prepared | None] = [None] * len(tasks)
    for place, task in enumerate(tasks):
        with suppress(BadInput):
            done[place] = task and prepare(*task)
    return done


if __name__ == "__main__":
    with suppress(EOFError):
        while True:
            pickle.dump(_prepare_all(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
