"""Run one scanner in a process of its own, for `benchmarks.scan`. It also runs under a release or under memwall.

It reads a JSON list of texts, and prints whether each is flagged and the CPU time that it took.
"""

import io
import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

SEMANTIC_PACKAGES = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub")


def load_memwall(job: str) -> Callable[[str], bool]:
    import memwall

    levels = ("HIGH", "CRITICAL", *(["MEDIUM"] if job == "import" else []))

    def flagged(text: str) -> bool:
        reports = memwall.scan_records([memwall.models.MemoryRecord("id", text, "store", "source")])
        return any(finding.severity.name in levels for report in reports for finding in report.findings)

    return flagged


def load_skillmem(job: str) -> Callable[[str], bool]:
    if job == "file":
        return flagged_as_file
    # The first release calls this module `saving`, and keeps the classes that it imports in other modules.
    save = import_module("skillmem.write.save" if find_spec("skillmem.write.save") else "skillmem.write.saving")
    origin = save.Origin.AGENT if job == "write" else save.Origin.DERIVED
    author = save.Author(save.Provenance(origin, exposure=()))
    return lambda text: save.prepare(save.Content(slug="note", title="Note", body=text), author).screened.hold


def flagged_as_file(text: str) -> bool:
    """Whether `skillmem scan` finds something at high or above in an instruction file with this text."""
    from skillmem.cli import main as run_command

    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        path = Path(folder, "AGENTS.md")
        path.write_text(text, encoding="utf-8")
        sys.argv = ["skillmem", "scan", "-q", str(path)]
        try:
            run_command()
        except SystemExit as stop:
            return stop.code == 1
    return False


def main(scanner: str, job: str) -> None:
    if scanner == "without-semantic":
        sys.modules.update(dict.fromkeys(SEMANTIC_PACKAGES))  # importing one now fails
    texts, start = json.load(sys.stdin), time.process_time()
    flagged = list(map((load_memwall if scanner == "memwall" else load_skillmem)(job), texts))
    json.dump({"flagged": flagged, "seconds": time.process_time() - start}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
