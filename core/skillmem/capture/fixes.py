"""Follow each failed command to its end: what made it work, what that teaches, and what still fails."""

import re
import shlex
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from skillmem.agents.events import Action, Tool
from skillmem.capture.cleaning import line
from skillmem.capture.command_lines import Run, acting_runs
from skillmem.capture.failures import error_lines, has_failed, states_a_problem

#: After more commands than this, no one of them can be called the fix.
MAX_STEPS = 8
_MAX_OPEN_FAILURES, _MAX_LESSONS = 10, 20

#: The command was run in the wrong folder, or with a wrong path.
_WRONG_PLACE = re.compile(
    r"(?i)\bcd:|can't open file|cannot change to|file or directory not found|not a git repository|pathspec"
    r"|not a valid editable|does not appear to be a python project|directory not found|no tests? (?:ran|found)"
)
#: The code under work is wrong, and only an edit helps.
_WRONG_CODE = re.compile(r"(?i)assert|expected|\bFAIL|\.\w+(?::\d+)+:? |error TS\d|error\[E\d|NameError")
_MISSING_PROGRAM = re.compile(r"(?i)command not found|: not found$|is not recognized as")
_MISSING = re.compile(
    rf"{_MISSING_PROGRAM.pattern}|no module named|cannot find (?:module|package)|ImportError|not installed|go\.sum"
    r"|no required module|could not (?:find|resolve)|cannot open shared|cannot load such file"
)
_UNKNOWN_OPTION = re.compile(r"(?i)(?:unknown|unrecognized|invalid|illegal|no such) (?:flag|option|argument)")
_PYTHON_2 = re.compile(r"python2|Non-ASCII character|(?:ImportError|python): No module named \w|'module' object has no")
#: Flags that change what is printed or which tests are run, and so fix nothing.
_COSMETIC_FLAG = re.compile(
    r"-[vqxsk]+|--?(?:verbos\w+|quiet|silent|tb|colou?r|no-colou?r|no-header|run|count|short|maxfail|grep|filter"
    r"|deselect"
    r"|ignore|json|format|oneline|stat|name-only|m|t|n|C|dry-run|no-verify|force\S*|f|hard)(?:=.*)?"
)


class Lesson(NamedTuple):
    key: str  #: the same for the same action, whatever the conversation
    title: str  #: the whole lesson in one line
    trigger: str
    steps: str


@dataclass
class Failure:
    runs: list[Run]
    error: str
    by_python_2: bool
    steps: list[Run] = field(default_factory=list)  #: the commands that have worked since
    edited: dict[str, None] = field(default_factory=dict)  #: the files that were changed since
    certain: bool = True  #: nothing has happened since that could have fixed it

    @property
    def run(self) -> Run:
        """The program that the command was for."""
        return next((run for run in reversed(self.runs) if run.checks), self.runs[-1])

    def __str__(self) -> str:
        return f"`{show(self.run)}`" + (f" ({self.error})" if self.error else "")


class FailureTracker:
    """Takes a conversation's tool calls in order."""

    def __init__(self) -> None:
        self.lessons: dict[str, Lesson] = {}
        self._open: deque[Failure] = deque(maxlen=_MAX_OPEN_FAILURES)

    @property
    def still_failing(self) -> list[Failure]:
        return [each for each in self._open if each.certain and each.run.checks]

    def doubt(self) -> None:
        """Note that something unseen may have fixed the failures so far."""
        for failure in self._open:
            failure.certain = False

    def add(self, tool: Tool) -> list[str]:
        """Take a call. Return a line for each failure that it shows to be fixed."""
        if tool.action is Action.EDIT and not tool.failed:
            self._note_changes([], tool.files)
        if tool.action is not Action.COMMAND:
            return []
        failed = has_failed(tool)
        if not (failed or self._open) or not (runs := list(acting_runs(tool.command))):
            return []
        if failed:
            self._failed(runs, tool.output)
            return []
        fixed = self._worked(runs) if failed is False else []
        self._note_changes(runs, ())
        return fixed

    def _failed(self, runs: list[Run], output: str) -> None:
        error = line("".join(error_lines(output, 1)), 200)
        if _WRONG_PLACE.search(error):
            return
        failure = Failure(runs, error, bool(_PYTHON_2.search(output)))
        for earlier in [each for each in self._open if _is_retry(each.run, failure.run)]:
            if _interpreter(earlier.run) == _interpreter(failure.run):
                self._open.remove(earlier)
                if earlier.error != error and _MISSING.search(earlier.error):  # it got further
                    self._learn(_by_setup(earlier, [step for step in earlier.steps if _supplies(step, earlier.error)]))
            else:
                earlier.certain = False
        self._open.append(failure)

    def _worked(self, runs: list[Run]) -> list[str]:
        fixed = []
        for failure in list(self._open):
            retry = next((run for run in runs if _is_retry(failure.run, run)), None)
            before = runs[: runs.index(retry)] if retry else []
            failure.steps += [run for run in before if run not in failure.runs]
            lesson = _by_interpreter(failure, runs, is_retry=bool(retry)) or (
                _by_retry(failure, retry) if retry else _by_runner(failure, runs)
            )
            if lesson or retry:
                self._open.remove(failure)
                self._learn(lesson)
                if remedy := lesson.steps if lesson else _remedy(failure):
                    fixed.append(f"{failure}. Fix: {remedy}")
        return fixed

    def _note_changes(self, runs: list[Run], files: Iterable[str]) -> None:
        for failure in self._open:
            failure.certain &= bool(runs) and all(run.checks and not run.redirected for run in runs)
            if len(failure.steps) <= MAX_STEPS:
                failure.steps += [run for run in runs if run not in failure.steps]
            if len(failure.edited) <= MAX_STEPS:
                failure.edited |= dict.fromkeys(files)

    def _learn(self, lesson: Lesson | None) -> None:
        if lesson and len(self.lessons) < _MAX_LESSONS:
            self.lessons[lesson.key] = clearest(lesson, self.lessons.get(lesson.key, lesson))


def clearest(*lessons: Lesson) -> Lesson:
    """Return the best wording of one lesson: it names the cause, the plainest program, and a script's folder."""

    def rank(lesson: Lesson) -> tuple[bool, int, bool, int]:
        action = "".join(lesson.title.split("`")[-2:-1]).split() or [""]
        return (
            " fails here" in lesson.title,
            len(action[0]),
            "/" not in action[-1] and "." in action[-1],
            len(lesson.title),
        )

    return min(lessons, key=rank)


def show(run: Run, length: int = 160) -> str:
    """Return *run* as a command that can be typed."""
    return line(" ".join([*run.settings, *map(_quoted, (*run.prefix, *run.words))]), length)


def _quoted(word: str) -> str:
    return shlex.quote(word) if re.search(r"[\s;&|<>()]", word) else word


def _base_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def _interpreter(run: Run) -> str:
    """Return the first word as typed: a wrapper, an interpreter, or the program itself."""
    return (*run.prefix, *run.words)[0]


def _job(run: Run) -> str:
    """Return the program with its subcommand, and without the files or tests of one day."""
    subcommands = []
    for word in run.words[1:3]:
        if not re.fullmatch(r"[a-z][a-z:-]*|build_ext", word) or run.program.endswith((".py", "pytest")):
            break
        subcommands.append(word)
    return " ".join([run.program, *subcommands])


def _is_retry(failed: Run, later: Run) -> bool:
    """Return whether *later* does the job of *failed*, or a job that includes it."""
    if failed.program != later.program or (failed.is_inline_script and failed.words[1:] != later.words[1:]):
        return False
    values = {word for flag, word in zip(later.words, later.words[1:], strict=False) if flag.startswith("--")}
    targets = [word for word in later.operands if word in failed.operands or word not in values]

    def covers(target: str) -> bool:
        whole_tree = target.removesuffix("...").removeprefix("./").rstrip("/") in ("", ".")
        within = target.removesuffix("...").removeprefix("./").rstrip("/")
        return whole_tree or any(
            _base_name(each) == _base_name(target) or re.match(rf"(?:\./)?{re.escape(within)}(?:[/.]|::)", each)
            for each in failed.operands
        )

    if not failed.checks:
        return list(map(_base_name, targets)) == list(map(_base_name, failed.operands))
    narrower = {"-k", "-run", "-t", "--grep"} & (set(later.flags) - set(failed.flags))
    return _job(later).split()[1:] == _job(failed).split()[1:] and all(map(covers, targets)) and not narrower


def _lesson(failure: Failure, key: str, title: str, steps: str) -> Lesson | None:
    if not failure.error:
        return None
    return Lesson(
        line(key, 200), line(title, 200), f"`{show(failure.run, 100)}` fails with: {failure.error}", line(steps, 600)
    )


def _cause(failure: Failure) -> str:
    return line(re.sub(r"^(?:\S*[/\\]\S*: |(?i:\w*error): )+", "", failure.error), 70)


def _fails_here(failure: Failure) -> str:
    cause = _cause(failure)
    return "fails here" if cause.endswith("…") else f"fails here ({cause})"


def _by_interpreter(failure: Failure, runs: Sequence[Run], *, is_retry: bool) -> Lesson | None:
    """Another version of the same program worked: `python3` for `python`."""
    old = _interpreter(failure.run)
    family = _base_name(old).rstrip("0123456789.")
    versions = (_interpreter(run) for run in runs if _base_name(_interpreter(run)).rstrip("0123456789.") == family)
    new = next((each for each in versions if _base_name(each) != _base_name(old)), "")
    if not new or len(_base_name(new)) < len(_base_name(old)):
        return None
    if _MISSING_PROGRAM.search(failure.error) and old in failure.error:
        problem = "is not installed here"
    elif old == "python" and (
        failure.by_python_2 or (is_retry and "SyntaxError" in failure.error and not failure.edited)
    ):
        problem = "is Python 2 here"
    elif is_retry and not (failure.edited or any(step.sets_up for step in failure.steps)):
        problem = _fails_here(failure)
    else:
        return None
    return _lesson(
        failure, f"instead of {_base_name(old)}", f"`{old}` {problem}; use `{new}`", f"Use `{new}`, not `{old}`"
    )


def _by_retry(failure: Failure, worked: Run) -> Lesson | None:
    """The same job worked with another wrapper, a setting or a flag, or after a setup command."""
    failed, job = failure.run, _job(failure.run)
    if len(failure.steps) > MAX_STEPS or failed.changes_files:
        return None
    setup = [step for step in failure.steps if step.sets_up]
    if failure.edited or any(step.changes_files for step in failure.steps):  # the edit may have been the fix
        return _by_setup(failure, [step for step in setup if _supplies(step, failure.error)])
    if setup:
        return _by_setup(failure, setup)
    added = [each for each in worked.settings if each not in failed.settings]
    dropped = [flag for flag in failed.flags if flag not in worked.flags and flag.partition("=")[0] in failure.error]
    if dropped and _UNKNOWN_OPTION.search(failure.error):
        name = dropped[0].partition("=")[0]
        return _lesson(
            failure, f"{job} without {name}", f"`{job}` has no option `{name}` here", f"Run `{show(worked)}`"
        )
    if set(failed.operands) <= set(worked.operands):
        added += _added_flags(failed, worked)
    if added:
        names, change = " ".join(each.partition("=")[0] for each in added), " ".join(added)
        return _lesson(failure, f"{job} needs {names}", f"`{job}` needs `{change}` here", f"Run `{show(worked)}`")
    old, new = (" ".join((*run.prefix, run.words[0])) for run in (failed, worked))
    moved_script = failed.prefix == worked.prefix and ("/" in old or "\\" in old or bool(failed.prefix))
    if old != new and not (moved_script or failure.by_python_2 or _WRONG_CODE.search(failure.error)):
        title = f"`{old}` {_fails_here(failure)}; use `{new}`"
        return _lesson(failure, f"{job} through {_interpreter(worked)}", title, f"Run `{show(worked)}`")
    others = [step for step in failure.steps if not (step.checks or step.is_inline_script)]
    return _by_setup(failure, others) if len(failure.steps) == 1 and not _WRONG_CODE.search(failure.error) else None


def _added_flags(failed: Run, worked: Run) -> list[str]:
    flags, known = [], {flag.partition("=")[0] for flag in failed.flags}
    for flag, following in zip(worked.words, (*worked.words[1:], ""), strict=True):
        if flag.startswith("-") and flag.partition("=")[0] not in known and not _COSMETIC_FLAG.fullmatch(flag):
            has_value = following and not following.startswith("-") and following not in failed.words
            flags.append(f"{flag}={following}" if has_value and flag.startswith("--") else flag)
    return flags


def _supplies(step: Run, error: str) -> bool:
    """Return whether *step* installs what *error* misses: by name, or all of the project's dependencies."""
    packages = _packages(step)
    named = any(word in package for package in packages for word in re.findall(r"[a-z]\w{2,}", error.lower()))
    return step.installs and bool(_MISSING.search(error)) and (named or not packages)


def _packages(step: Run) -> list[str]:
    operands = step.operands[1:] if step.installs else []
    names = (re.split(r"[=<>~\[]|(?<=.)@", word)[0].lower() for word in operands if word not in ("install", "tidy"))
    is_local = {"-e", "-r", "--editable"} & set(step.flags)
    return [] if is_local else sorted(name for name in names if re.match(r"@?[a-z]", name))


def _by_setup(failure: Failure, steps: Sequence[Run]) -> Lesson | None:
    about_packages = _MISSING.search(failure.error) or re.search(r"(?i)version|requires|attribute", failure.error)
    steps = [step for step in steps if about_packages or not step.installs]
    if not steps or not states_a_problem(failure.error):
        return None
    step = next((each for each in reversed(steps) if _supplies(each, failure.error)), steps[-1])
    missing = re.search(
        r"(?i)(?:no module named|cannot find (?:module|package)|depends on) ['\"]?([\w@/-]+)", failure.error
    )
    key = (
        f"install {missing[1]}"
        if missing and _packages(step)
        else " ".join(["run", *step.plain.split()[:2], *_packages(step)])
    )
    commands = ", then ".join(f"`{show(each)}`" for each in steps[-3:])
    return _lesson(failure, key, f'On "{_cause(failure)}", run `{show(step, 90)}`', f"Run {commands}")


def _by_runner(failure: Failure, runs: Sequence[Run]) -> Lesson | None:
    """Another program did the same job straight after: the project's own test runner, or its package manager."""
    failed, worked = failure.run, runs[-1]
    if failure.edited or failure.steps or failure.by_python_2 or failed.program == worked.program:
        return None
    if _WRONG_CODE.search(failure.error) or not states_a_problem(failure.error):
        return None
    names = [{*re.findall(r"[a-z]\w{3,}", " ".join(run.operands))} - {"test", "tests"} for run in (failed, worked)]
    same_job = bool(failed.operands) and failed.operands == worked.operands
    if not (
        same_job or (failed.checks and worked.checks and names[0] & names[1] and not failed.program.endswith(".py"))
    ):
        return None
    new = " ".join((*worked.prefix, worked.words[0]))
    title = f"`{failed.program}` {_fails_here(failure)}; use `{new}`"
    return _lesson(failure, f"instead of {failed.program}", title, f"Run `{show(worked)}`")


def _remedy(failure: Failure) -> str:
    done = [f"run `{show(step)}`" for step in failure.steps if step.sets_up][:3]
    if failure.edited and not failure.by_python_2 and not failure.run.program.endswith(".py"):  # not a scratch script
        done.append(f"edit {line(', '.join(failure.edited), 200)}")
    return ", then ".join(done)
