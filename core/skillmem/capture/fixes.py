"""Commands that failed and then worked, with what was done in between."""

import re
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property

from skillmem.agents.events import Action, Tool
from skillmem.capture.addresses import commands, program_of
from skillmem.capture.cleaning import cleaned, line

#: A failure that is followed by more changes than this was not mended by a few steps.
MOST_STEPS = 8
_OPEN_FAILURES, _KEPT = 10, 20
#: These only look: their failure is an answer, and their success mends nothing.
_LOOKING = re.compile(
    r"(?:cd|ls|cat|head|tail|less|[ef]?grep|rg|find|fd|which|type|pwd|echo|printf|wc|diff|stat|file|test|\[|tree"
    r"|ps|sleep|true|false|sort|uniq|cut|jq|awk|nl|sed -n|git (?:status|diff|log|show|grep|blame|ls-files)"
    r"|dir|findstr|where|get-childitem|get-content|select-string|test-path)(?: |$)"
)
_COMPLAINT = re.compile(r"(?i)error|fatal|fail|exception|not found|no such|cannot|can't|denied|refused|missing|unable")
_STILL_FAILING = re.compile(r"(?i)(?<!\b0 )(?<!no )(?:\bfail(?:ed|ing)?\b|error\b|ERR!|\bfatal\b|not found)")
_ROUTINE = re.compile(
    r"(?i)assert|expected|syntaxerror|\b\d+ (?:failed|errors?)\b|:\d+(?::\d+)?: |error TS\d|error\[E\d"
)


@dataclass
class Fix:
    failed: str  #: the command
    aim: list[str]  #: its words that do something
    output: str
    steps: list[Tool] = field(default_factory=list)
    worked: str = ""  #: the same command, or a variant of it

    @cached_property
    def error(self) -> str:
        """The line of the output that says most."""
        lines = [each for each in cleaned(self.output).splitlines() if each.strip()]
        lines = [
            each for each in lines if not re.fullmatch(r"(?i)(?:error: )?exit (?:code|status):? \d+", each.strip())
        ]
        complaints = [
            each for each in lines if _COMPLAINT.search(each) and not each.startswith(("Traceback", "  File"))
        ]
        telling = [each for each in complaints if re.search(r"\w(?:Error|Exception): ", each)]
        return line(next(iter(telling[-1:] or complaints or lines[-1:]), ""), 200)

    @property
    def varied(self) -> bool:
        return _manner(self.worked) != _manner(self.failed)

    @property
    def remedy(self) -> str:
        done = [f"run `{line(step.command, 200)}`" if step.command else _edit(step) for step in self.steps]
        if self.varied:
            done.append(f"run `{line(self.worked, 300)}` instead")
        return ", then ".join(dict.fromkeys(done))

    @property
    def reusable(self) -> bool:
        """A test that failed until its code was written teaches nothing for next time."""
        by_edits_alone = not any(step.command for step in self.steps) and not self.varied
        return bool(self.error) and not (by_edits_alone and _ROUTINE.search(self.error))


class Fixes:
    def __init__(self) -> None:
        self.found: deque[Fix] = deque(maxlen=_KEPT)
        self.open: deque[Fix] = deque(maxlen=_OPEN_FAILURES)

    def add(self, tool: Tool) -> None:
        if tool.action is Action.EDIT and tool.files and not tool.failed:
            self._step(tool)
        elif tool.action is Action.COMMAND and (tool.failed or self.open) and (words := _doing(tool.command)):
            same = next((fix for fix in self.open if _alike(fix.aim, words)), None)
            if not tool.failed:
                if same and _worked(tool):
                    self._close(same, tool)
                if same not in self.open:
                    self._step(tool)
            elif same is None:
                self.open.append(Fix(tool.command, words, tool.output))

    def _close(self, fix: Fix, tool: Tool) -> None:
        self.open.remove(fix)
        fix.worked = tool.command
        if len(fix.steps) <= MOST_STEPS and (fix.steps or fix.varied):
            self.found.append(fix)

    def _step(self, tool: Tool) -> None:
        step = Tool(tool.action, files=tool.files, command=tool.command)
        for fix in self.open:
            if len(fix.steps) <= MOST_STEPS and step not in fix.steps:
                fix.steps.append(step)


def only_looks(command: str) -> bool:
    """Whether *command* does no more than list, search or print files."""
    return not _doing(command)


def _edit(step: Tool) -> str:
    return f"edit {line(', '.join(step.files), 200)}"


def _parts(command: str) -> list[list[str]]:
    return list(commands(re.sub(r"\d?>&\d|\d?>\s*(?:/dev/null|\$null|(?i:nul)\b)", "", command[:2000])))


def _doing(command: str) -> list[str]:
    """The words of *command*, less the parts that only look. A program has one name, whatever its path or version."""
    parts = ([program_of(words[0]).rstrip("0123456789."), *words[1:]] for words in _parts(command))
    acting = (part for part in parts if not _LOOKING.match(" ".join(part)) and not {"--help", "--version"} & set(part))
    return [word for part in acting for word in part]


def _manner(command: str) -> list[str]:
    """All that could make one try differ from another: its words, its folder and its variables."""
    acting = [
        word for part in _parts(command) if part[0] == "cd" or not _LOOKING.match(" ".join(part)) for word in part
    ]
    return acting + re.findall(r"\b[A-Z_]+=\S*|\bsudo\b", command[:2000])


def _worked(tool: Tool) -> bool:
    """A pipe or `|| true` hides a command's exit status, so then its output decides."""
    if "|" in tool.command and _STILL_FAILING.search(tool.output):
        return False
    return tool.failed is False


def _alike(failed: list[str], later: list[str]) -> bool:
    """Whether *later* is another try at *failed*: the same words, with other flags or more around them."""
    aims, later_aims = ([word for word in words if not word.startswith("-")] for words in (failed, later))
    if len(aims) == 1:  # `pytest`, then `pytest one_test.py`, is a smaller job, and `pip install pytest` is a step
        return later_aims[-1:] == aims and not {"install", "add", "i", "-S"} & set(later)
    return bool(aims) and set(aims) <= set(later)
