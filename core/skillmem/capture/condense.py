"""Gather what is worth keeping of a transcript, in one pass and in bounded memory."""

import os
import re
from collections import Counter, deque
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from skillmem.agents.events import Action, Tool
from skillmem.agents.payloads import items, text
from skillmem.agents.tools import SERVER
from skillmem.agents.transcripts import Entry, Role
from skillmem.capture import prose
from skillmem.capture.addresses import is_ours, taken_in
from skillmem.capture.cleaning import cleaned, clipped, line, shortened, tail
from skillmem.capture.command_lines import Run, acting_runs, parse_runs
from skillmem.capture.failures import has_failed
from skillmem.capture.fixes import FailureTracker, Lesson, show
from skillmem.capture.instructions import find_instructions
from skillmem.capture.recap_text import Label, RecapItem, is_filler

#: The most that a model is given of what is new.
MAX_MODEL_CHARS = 30_000
#: A request or an answer keeps its start and its end. In a very long conversation the limit shrinks.
MAX_TEXT_CHARS, MIN_TEXT_CHARS = 6000, 375
MAX_RECAP_CHARS = 300_000
_MAX_MODEL_ENTRIES = 150
_MAX_FILES, _MAX_FILES_NAMED, _MAX_NOTES, _MAX_UNREAD_KINDS = 200, 30, 4, 50
_MIN_REPORT_CHARS = 400
_MAX_DECLINED_CHARS = 80

_PUBLISHES = re.compile(
    r"git (?:push|merge|rebase|cherry-pick|revert|tag (?:-[as] )?\w\S*|switch -c|checkout -b)\b"
    r"|(?:gh|glab) \w+ (?:create|merge|close)"
    r"|(?:\S+ ){0,2}\S*(?:deploy|publish|release)|(?:terraform|kubectl|helm) (?:apply|upgrade)"
)
#: Most commands are one look or one scratch script. These are not worth parsing.
_PLAINLY_ROUTINE = re.compile(
    r"""(?:(?:cd [^\s;&|]+|pwd) && )?(?:(?:ls|cat|grep|find|head|tail|wc|pwd|git (?:status|diff|log|show))\b[^;&\n]*"""
    r"""|python[\d.]* -c "(?:[^"\\]|\\.)*+"(?: 2>&1)?|python[\d.]* (?:\S+/)?test_\w+\.py(?: 2>&1)?"""
    r"""|(?:python[\d.]*|cat > \S+) << ?'?(\w+)'?\n(?:(?!\1\n)[^\n]*+\n)*+\1\n?)""",
    re.DOTALL,
)
_ASKS_THE_USER = re.compile(r"(?i)ask_?user|^question$|request_user_input")
_STARTS_A_SUBAGENT = re.compile(r"(?i)task|(?:\w*[_.]|\w*sub)?agent")
#: Clients keep their plans in their own folder. They are no change to the project.
_CLIENT_PLAN = re.compile(r".+[/\\]\.\w+[/\\]plans[/\\]")
_SUBAGENT_NOT_READ = "work of a subagent"


@dataclass
class Turn:
    """A request and what came of it. Its texts are clean once it is closed."""

    request: str = ""
    answer: str = ""
    report: str = ""  #: the longest message since the last edit: a short closing remark may follow the real answer
    files: dict[str, None] = field(default_factory=dict)
    commands: dict[str, str] = field(default_factory=dict)  #: the last of each job
    notes: list[RecapItem] = field(default_factory=list)
    instructions: list[str] = field(default_factory=list)
    saved_a_memory: bool = False

    def note(self, label: Label, words: str) -> None:
        if sum(item.label is label for item in self.notes) < _MAX_NOTES:
            item = RecapItem(label, line(words, 500))
            self.notes += [item] * (item not in self.notes)

    def is_replaced_by(self, request: str) -> bool:
        """Return whether nothing came of this request, and it was sent again or was a command for the client."""
        if self.answer or self.files or self.commands or self.notes:
            return False
        return request.startswith(self.request) or re.fullmatch(r"/[\w:-]+", self.request) is not None

    def items(self) -> list[RecapItem]:
        files = list(self.files)
        more = f" and {len(files) - _MAX_FILES_NAMED} more" if len(files) > _MAX_FILES_NAMED else ""
        return [
            RecapItem(Label.ASKED, self.request),
            RecapItem(Label.ANSWER, self.answer),
            RecapItem(Label.FILES, ", ".join(files[:_MAX_FILES_NAMED]) + more),
            RecapItem(Label.RAN, ", ".join(list(self.commands.values())[-2 * _MAX_NOTES :])),
            *self.notes,
        ]

    @property
    def size(self) -> int:
        return sum(len(item.text) + 20 for item in self.items())


class Digest:
    """Give it each entry with `add`, then call `finish`. Paths are made relative to *root*."""

    def __init__(self, root: Path | None = None, folder: Path | None = None) -> None:
        self._root, self._folder = root, folder or root
        self.turns: list[Turn] = []
        self.failures = FailureTracker()
        self.unread: Counter[str] = Counter()
        self.entries = 0
        self.started_at = self.ended_at = 0.0
        self.branch = ""
        self.empty = True  #: the agent has yet to say or do anything
        self._turn = Turn()
        self._size, self._text_chars, self._omitted = 0, MAX_TEXT_CHARS, 0
        self._declined = ""
        self._subagents_started, self._saw_subagent = 0, False
        self._project_path = lru_cache(_MAX_FILES)(self._find_project_path)
        self._to_do: list[str] = []
        self._latest: deque[tuple[int, Entry]] = deque(maxlen=_MAX_MODEL_ENTRIES)

    def add(self, entry: Entry) -> None:
        if entry.role is Role.UNREAD:
            if entry.text in self.unread or len(self.unread) < _MAX_UNREAD_KINDS:
                self.unread[entry.text] += 1
            return
        self.entries += 1
        self.branch = entry.branch or self.branch
        if entry.at:
            self.started_at, self.ended_at = min(self.started_at or entry.at, entry.at), max(self.ended_at, entry.at)
        if entry.tool and entry.declined:
            self._add_declined(entry.tool, entry.text)
        elif entry.tool and entry.by_subagent:
            self._add_subagent_call(entry.tool)
        elif entry.tool:
            self._add_tool(entry.tool)
        elif entry.role is Role.PERSON:
            self._add_request(entry.text)
        else:
            self._add_answer(entry.text)

    def finish(self) -> None:
        self._note_declined("")
        self._close_turn()
        if self._subagents_started and not self._saw_subagent:
            self.unread[_SUBAGENT_NOT_READ] = self._subagents_started

    def paragraphs(self) -> list[list[RecapItem]]:
        found = [turn.items() for turn in self.turns]
        if self._omitted:
            found.insert(1, [RecapItem(Label.OMITTED, f"{self._omitted} requests")])
        last = next((turn for turn in reversed(self.turns) if not is_filler(turn.request) or turn.files), Turn())
        points = [*self._to_do, *prose.find_open_points(last.answer)]
        if last.request and not (last.answer or last.files or last.commands) and last is self.turns[-1]:
            points.append(f"No answer yet to: {last.request}")
        failing = [RecapItem(Label.FAILING, self._relative(str(each))) for each in self.failures.still_failing[-2:]]
        left_open = [RecapItem(Label.OPEN, line(each, 240)) for each in points[:_MAX_NOTES]]
        unread = ", ".join(f"{kind} ({count})" for kind, count in self.unread.most_common(_MAX_NOTES))
        return [*found, [*failing, *left_open, RecapItem(Label.OMITTED, unread)]]

    def lessons(self) -> list[Lesson]:
        return [Lesson(*map(self._relative, lesson)) for lesson in self.failures.lessons.values()]

    def instructions(self) -> list[str]:
        """Return the standing rules that the user stated, unless the agent saved something in answer."""
        return [rule for turn in self.turns if not turn.saved_a_memory for rule in turn.instructions]

    def for_model(self, start: int = 0) -> str:
        """Return the first request, and as much as fits of the end of the entries after *start*.

        It holds no secret, private part, recalled text or fetched content.
        """
        lines: list[str] = []
        room = MAX_MODEL_CHARS
        for number, entry in reversed(self._latest):
            if number <= start or (room := room - len(words := _for_model(entry))) < 0:
                break
            lines.append(words)
        first = next((turn.request for turn in self.turns if turn.request), "")
        if first and not start and (room < 0 or len(self._latest) == _MAX_MODEL_ENTRIES):
            lines += ["[…]", _for_model(Entry(Role.PERSON, first))]
        return "\n".join(reversed(lines))

    def _remember(self, entry: Entry) -> None:
        self._latest.append((self.entries, entry))

    def _add_request(self, words: str) -> None:
        self._note_declined(words)
        if self._turn.is_replaced_by(words):
            self._turn.request = ""
        self._close_turn()
        self._turn.request = words
        if not is_filler(words):
            self.failures.doubt()
        self._remember(Entry(Role.PERSON, words))

    def _add_answer(self, words: str) -> None:
        turn, self.empty = self._turn, False
        turn.answer, turn.report = words, max(turn.report, words, key=len)
        if prose.find_decisions(words, by_user=False):
            for sentence in prose.find_decisions(cleaned(words), by_user=False):
                turn.note(Label.DECIDED, sentence)
        self._remember(Entry(Role.ASSISTANT, words))

    def _add_declined(self, tool: Tool, words: str) -> None:
        self._note_declined("")
        self.empty = False
        if plan := text(tool.arguments, "plan"):
            self._add_answer(plan)
        subject = tool.command or ", ".join(map(self._project_path, tool.files[:5])) or tool.url or tool.name
        kind = {Action.COMMAND: "", Action.EDIT: "an edit of "}.get(tool.action, "a call of ")
        if len(subject) > _MAX_DECLINED_CHARS and (runs := acting_runs(tool.command)):
            subject = " && ".join(show(run, _MAX_DECLINED_CHARS // 2) for run in runs[-2:])
        if tool.command and all(run.checks for run in acting_runs(tool.command)):
            kind = "a run of "  # it would have changed nothing, so the next conversation need not know
        self._declined = f"{kind}`{line(self._relative(subject), 160)}`"
        self._remember(Entry(Role.TOOL, self._declined, declined=True))
        if words:
            self._add_request(words)

    def _note_declined(self, words: str) -> None:
        """What the user says next is their reason."""
        if self._declined:
            self._turn.note(Label.DECLINED, self._declined + (f". The user said: {words}" if words else ""))
        self._declined = ""

    def _add_subagent_call(self, tool: Tool) -> None:
        """Its changes and lessons count. Its plans are its own, and another one may have fixed what it saw fail."""
        self._saw_subagent = True
        if tool.action in (Action.EDIT, Action.COMMAND):
            self._add_tool(tool)
            self.failures.doubt()

    def _add_tool(self, tool: Tool) -> None:
        turn, self.empty = self._turn, False
        self._note_declined("")
        if is_ours(tool) or _runs_us(tool.command):  # memory must not feed on itself
            if re.search(r"write|learn|remember", tool.command or tool.name):
                turn.saved_a_memory = True
            return
        if tool.action in (Action.OTHER, Action.MCP):
            self._add_planning(tool)
        files = tuple(self._project_path(name[:500]) for name in tool.files[:20])
        output = tool.output if tool.action is Action.COMMAND and not taken_in(tool) else ""  # never fetched text
        tool = Tool(
            tool.action,
            tool.name[:200],
            server=tool.server[:200],
            files=files,
            command=tool.command[:20_000],
            url=tool.url[:2000],
            output=output,
            failed=has_failed(tool),
        )
        if tool.action is Action.EDIT and not tool.failed and len(turn.files) < _MAX_FILES:
            new = (name for name in files if name not in turn.files and not _CLIENT_PLAN.match(name))
            turn.files |= dict.fromkeys(line(name, 300) for name in new)
            turn.report = ""
        if tool.action is Action.COMMAND and not tool.failed and not _PLAINLY_ROUTINE.fullmatch(tool.command):
            self._add_command(tool)
        for fixed in self.failures.add(tool):
            turn.note(Label.FIXED, self._relative(fixed))
        self._remember(Entry(Role.TOOL, tool=tool))

    def _add_command(self, tool: Tool) -> None:
        turn = self._turn
        for run in acting_runs(tool.command):
            if run.program == "rm":  # a scratch file was no change
                gone = tuple(f"/{self._project_path(name)}" for name in run.operands[:20])
                turn.files = {name: None for name in turn.files if not f"/{name}".endswith(gone)}
            elif any(f"/{name}".endswith(f"/{run.program}") for name in turn.files):
                continue  # a script that was written to try something out
            elif shown := _command_that_matters(run, tool.output):
                job = " ".join(run.plain.split()[: 1 if run.program.endswith(("pytest", ".py")) else 3])
                turn.commands.pop(job, None)
                turn.commands[job] = self._relative(shown)
                if len(turn.commands) > _MAX_FILES:
                    del turn.commands[next(iter(turn.commands))]

    def _add_planning(self, tool: Tool) -> None:
        """Take the user's choices, an approved plan and the to-do list from the tools that agents have for them."""
        is_subagent = tool.action is Action.OTHER and bool(_STARTS_A_SUBAGENT.fullmatch(tool.name))
        self._subagents_started += is_subagent
        if is_subagent or "agent" in tool.name.lower() or tool.action is Action.MCP:
            self.failures.doubt()
        if tool.failed or tool.action is Action.MCP:
            return
        if _ASKS_THE_USER.search(tool.name) and tool.output:
            answers = cleaned(tool.output)
            pairs = re.findall(r'"([^"]{1,500})"="([^"]{1,500})"', answers)
            for choice in [prose.state_choice(*pair) for pair in pairs] or [answers]:
                if choice:
                    self._turn.note(Label.DECIDED, choice)
        elif plan := text(tool.arguments, "plan"):
            self._add_answer(plan)
            self._turn.note(Label.DECIDED, f"Approved: {next(prose.sentences(cleaned(plan)), 'a plan')}")
        elif steps := items(tool.arguments, "todos") or items(tool.arguments, "plan"):
            waiting = (step for step in steps if text(step, "status") in ("pending", "in_progress"))
            self._to_do = [text(step, "content", "description", "step")[:5000] for step in waiting][:_MAX_NOTES]

    def _close_turn(self) -> None:
        turn, self._turn = self._turn, Turn()
        if len(turn.report) >= max(_MIN_REPORT_CHARS, 2 * len(turn.answer)):
            turn.answer = f"{turn.report}\n{turn.answer}"
        request = self._relative(cleaned(turn.request))
        turn.instructions = find_instructions(request)
        if len(request) < 1000:
            for sentence in prose.find_decisions(request, by_user=True):
                turn.note(Label.DECIDED, sentence)
        turn.request, turn.report = shortened(request, self._text_chars), ""
        turn.answer = shortened(self._relative(cleaned(turn.answer)), self._text_chars)
        if any(item.text for item in turn.items()):
            self.turns.append(turn)
            self._size += turn.size
            self._shrink()

    def _shrink(self) -> None:
        """Keep the recap within its limit: first with shorter texts, and last without the oldest requests."""
        while self._size > MAX_RECAP_CHARS and self._text_chars > MIN_TEXT_CHARS:
            self._text_chars //= 2
            for turn in self.turns:
                turn.request, turn.answer = (shortened(each, self._text_chars) for each in (turn.request, turn.answer))
            self._size = sum(turn.size for turn in self.turns)
        while self._size > MAX_RECAP_CHARS:
            self._size -= self.turns.pop(1).size
            self._omitted += 1

    def _find_project_path(self, name: str) -> str:
        if self._root is None or self._folder is None:
            return name
        path = Path(os.path.normpath(self._folder / name))
        # The root has its links resolved, and the transcript's folder may not.
        inside = next((each for each in (self._root, self._folder) if path.is_relative_to(each)), None)
        return path.relative_to(inside).as_posix() if inside else name

    def _relative(self, words: str) -> str:
        return words.replace(f"{self._root}{os.sep}", "") if self._root and self._root.name else words


def _command_that_matters(run: Run, output: str) -> str:
    if run.plain.startswith("git commit"):
        made = re.search(r"(?m)^\[\S+ (?:\(root-commit\) )?([0-9a-f]{7,})\] (.+)", output)
        return f"`git commit` ({made[1]} {line(made[2], 100)})" if made else f"`{show(run, 100)}`"
    routine = run.plain.startswith(("test_", "git fetch", "export"))  # a scratch script, or no step of the work
    matters = run.checks or run.sets_up or _PUBLISHES.match(run.plain)
    return f"`{show(run)}`" if matters and not (run.is_inline_script or routine) else ""


def _runs_us(command: str) -> bool:
    pattern = rf"{SERVER} (?:\S+ )*?(?:recall|search|cat|ls|inject|why|quarantine|recap|learn|write|remember)\b"
    return SERVER in command and any(re.match(pattern, run.plain) for run in parse_runs(command))


def _for_model(entry: Entry) -> str:
    tool = entry.tool
    if entry.declined:
        return f"DECLINED BY THE USER: {entry.text}"
    if tool is None:
        words = "\n  ".join(clipped(entry.text, 2000).splitlines())  # no line of it can pass for the user's
        return f"{'USER' if entry.role is Role.PERSON else 'AGENT'}: {words}"
    subject = tool.command or ", ".join(tool.files) or " ".join(taken_in(tool)[:1]) or tool.name
    call = f"{tool.action.upper()}{' (failed)' if tool.failed else ''}: {line(subject, 400)}"
    shows_a_file = not (tool.failed or acting_runs(tool.command))  # some agents read with `cat`
    return call if shows_a_file else f"{call}\n{tail(tool.output, 700 if tool.failed else 200)}".rstrip()
