"""Commands that failed and then worked, with what was done in between."""

import re
from collections import deque
from dataclasses import dataclass, field

from skillmem.agents.events import Action, Tool
from skillmem.capture.addresses import commands, program_of
from skillmem.capture.wording import cleaned, line

#: A failure that is followed by more changes than this was not mended by a few steps.
MOST_STEPS = 8
_OPEN_FAILURES, _KEPT = 10, 20
#: These only look: their failure is an answer, and their success mends nothing.
_LOOKING = re.compile(
    r"(?:cd|ls|cat|head|tail|less|[ef]?grep|rg|find|fd|which|type|pwd|echo|printf|wc|diff|stat|file|test|\[|tree"
    r"|ps|sleep|true|false|sort|uniq|cut|jq|awk|nl|sed -n|git (?:status|diff|log|show|grep|blame|ls-files))(?: |$)"
)
_COMPLAINT = re.compile(r"(?i)error|fatal|fail|exception|not found|no such|cannot|can't|denied|refused|missing|unable")
_ROUTINE = re.compile(
    r"(?i)assert|expected|syntaxerror|\b\d+ (?:failed|errors?)\b|:\d+(?::\d+)?: |error TS\d|error\[E\d"
)


@dataclass
class Fix:
    failed: str  #: the command
    output: str
    steps: list[Tool] = field(default_factory=list)
    worked: str = ""  #: the same command, or a variant of it

    @property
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
    def remedy(self) -> str:
        done = [f"run `{line(step.command, 200)}`" if step.command else _edit(step) for step in self.steps]
        if _words(self.worked) != _words(self.failed):
            done.append(f"run `{line(self.worked, 300)}` instead")
        return ", then ".join(dict.fromkeys(done))

    @property
    def reusable(self) -> bool:
        """A test that failed until its code was written teaches nothing for next time."""
        by_edits_alone = not any(step.command for step in self.steps) and _words(self.worked) == _words(self.failed)
        return bool(self.error) and not (by_edits_alone and _ROUTINE.search(self.error))


class Fixes:
    def __init__(self) -> None:
        self.found: deque[Fix] = deque(maxlen=_KEPT)
        self.open: deque[Fix] = deque(maxlen=_OPEN_FAILURES)

    def add(self, tool: Tool) -> None:
        if tool.action is Action.EDIT and tool.files and not tool.failed:
            self._step(tool)
        elif tool.action is Action.COMMAND and (tool.failed or self.open) and (words := _words(tool.command)):
            same = next((fix for fix in self.open if _alike(_words(fix.failed), words)), None)
            if not tool.failed:
                if same and tool.failed is not None:
                    self._close(same, tool)
                self._step(tool)
            elif same is None:
                self.open.append(Fix(tool.command, tool.output))

    def _close(self, fix: Fix, tool: Tool) -> None:
        self.open.remove(fix)
        fix.worked = tool.command
        if len(fix.steps) <= MOST_STEPS and (fix.steps or _words(fix.failed) != _words(fix.worked)):
            self.found.append(fix)

    def _step(self, tool: Tool) -> None:
        step = Tool(tool.action, files=tool.files, command=tool.command)
        for fix in self.open:
            if len(fix.steps) <= MOST_STEPS and step not in fix.steps:
                fix.steps.append(step)


def _edit(step: Tool) -> str:
    return f"edit {line(', '.join(step.files), 200)}"


def _words(command: str) -> list[str]:
    """What *command* does, less its redirections and the parts that only look. Variables set for it come last."""
    bare = re.sub(r"\d?>&\d|\d?>\s*/dev/null", "", command[:2000])
    parts = ([program_of(words[0]), *words[1:]] for words in commands(bare))
    words = [word for part in parts if not _LOOKING.match(" ".join(part)) for word in part]
    return words and words + [each for each in re.findall(r"\b[A-Z_]+=\S*|\bsudo\b", bare) if each not in words]


def _alike(failed: list[str], later: list[str]) -> bool:
    """Whether *later* is another try at *failed*: the same words, with other flags or more around them."""
    aims = [word for word in failed if not word.startswith("-") and "=" not in word]
    if len(aims) == 1 and failed != later:  # `pytest`, then `pytest one_test.py`, is a smaller job
        return [word for word in later if not word.startswith("-") and "=" not in word][-1:] == aims
    return failed == later or (bool(aims) and set(aims) <= set(later))
