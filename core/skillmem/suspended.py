"""Find suspended processes. Ctrl-Z on an agent stops its MCP server too, with whatever locks that holds."""

import os
from contextlib import suppress
from pathlib import Path


def is_suspended(pid: int) -> bool:
    import psutil  # hooks import this module, and rarely need it

    try:
        return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    except psutil.Error:
        return False


def describe_holders(path: Path) -> str:
    """Name each suspended process that has *path* open, and say what to do. Empty if there is none."""
    import psutil

    wanted, sentences = os.path.realpath(path), []
    for pid in filter(is_suspended, psutil.pids()):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if any(file.path == wanted for file in process.open_files()):
                parent = process.parent()
                origin = f" (started by {parent.name()})" if parent else ""
                sentences.append(
                    f"Process {pid}{origin} is suspended and has the store open. "
                    f"Resume it (`fg` in its terminal, or `kill -CONT {pid}`) or end it."
                )
    return " ".join(sentences)
