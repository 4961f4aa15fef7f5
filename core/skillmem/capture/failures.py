"""Decide whether a command failed, even if the shell hid its status, and find the error in its output.

Hooks import this module, so its patterns are compiled on first use.
"""

import re
from functools import lru_cache

from skillmem.agents.events import Action, Tool
from skillmem.capture.command_lines import Run, parse_runs

#: Of a longer output, the start and the end are read.
MAX_OUTPUT_CHARS = 20_000
MAX_ERROR_LINE_CHARS = 300
_MAX_LINES = 400
COLOURS = r"\x1b\[[\d;?]*[A-Za-z]"

_FILE = r"[\w./\\@~-]{1,200}\.[a-zA-Z]{1,6}"
_POSITION = r"(?:\(\d+,\d+\)|(?::\d+){1,2})"
_EXCEPTION = r"(?:[\w.]{1,100}(?:Error|Exception)|Error|django\.\S{1,100})(?: \[\w+\])?: "
#: A test runner, a compiler, a linter or a task runner says that it failed.
_VERDICT = rf"""(?mx)^(?:
    [ ]{{0,8}}---[ ]FAIL: | [ ]?FAIL(?:ED)?(?:$|[\t :]) | panic:[ ] | ERROR[ ]\S+\.py\b | E[ ]{{3}}[ ]*\w
  | (?:=+[ ])?(?:\d+[ ]\w+,[ ])*[1-9]\d*[ ](?:failed|errors?)(?:,|[ ]in[ ]|$) | =+[ ](?:FAILURES|ERRORS)[ ]=
  | [ ]*(?:Tests?|Test[ ]Suites|Test[ ]Files):?[ ]+[1-9]\d*[ ]failed | [ ]+[1-9]\d*[ ]failing$ | \#[ ]fail[ ][1-9]
  | test[ ]result:[ ]FAILED | \d+[ ](?:examples?|tests?|runs),[ ](?:\d+[ ]assertions,[ ])?[1-9]\d*[ ]failures?
  | (?:\[\w+\][ ])?BUILD[ ]FAIL | Build[ ]FAILED | FAILURES! | Failed![ ] | [1-9]\d*[ ]issues?:$
  | Found[ ][1-9]\d*[ ]errors?(?![ ]\(\d+[ ]fixed,[ ]0) | ✖[ ]\d+[ ]problems?[ ]\([1-9]
  | \[[\w:.-]+\][ ]ERROR[ ] | mise[ ]ERROR[ ] | g?make(?:\[\d+\])?:[ ]\*\*\* | npm[ ](?:ERR!|error) | [ ]?ELIFECYCLE
  | error(?:\[E\d+\]|[ ]TS\d+): | {_FILE}{_POSITION}:?[ ](?:-[ ])?(?:fatal[ ])?error\b
  | [\w./\\-]{{1,200}}\.go:\d+:\d+:[ ] | [ ]![ ]\[(?:remote[ ])?rejected\] | CONFLICT[ ]\(
)"""
#: An error, which a passing test may also have logged.
_ERROR = rf"""(?mx)^(?:
    {_EXCEPTION} | Traceback[ ]\(most[ ]recent | (?:error|fatal|ERROR|FATAL):[ ](?!pip's[ ]dependency)
  | Segmentation[ ]fault
  | [^\s:]{{1,100}}:[^\n]{{0,200}}(?:command[ ]not[ ]found|:[ ]not[ ]found$|No[ ]module[ ]named|can't[ ]open[ ]file
    |Permission[ ]denied|cd:(?:\d+:)?[ ][^\n]{{0,200}}(?i:no[ ]such[ ]file)|Connection[ ]refused|error:[ ])
)"""
_PASSED = r"(?m)^(?:OK\b|ok[ \t]|PASS\b|Successfully |.{0,80}\b[1-9]\d* pass(?:ed|ing)\b|(?i:.{0,10}all .{0,20}passed))"

#: A runner's closing words and other lines that are the same for every failure.
_SUMMARY = r"""(?x)
    (?i:(?:error:[ ])?(?:command[ ]failed[ ]with[ ]|process[ ]exited[ ]with[ ])?(?:exit[ ])?
        (?:code|status):?[ ]-?\d+\.?$)
  | (?:\[[\w:.-]+\]|\w+)[ ]ERROR[ ](?:task[ ]failed|Run[ ]with) | \[[\w:.-]+\][ ]\$ | FAIL(?:$|\t) | FAILED[ ]\(
  | [=!_-]{3,}[ ](?!FAIL:)
  | g?make(?:\[\d+\])?:[ ](?:\*\*\*[ ]\[|Leaving|Entering) | ELIFECYCLE | error[ ]Command[ ]failed | Traceback[ ]\(
  | npm[ ](?:ERR!|error)(?:$|[ ](?:code|errno|path|command|Lifecycle|A[ ]complete|Test[ ]failed|workspace|location))
  | \d+[ ](?:issues?|failed|errors?|failing|problems?)\b | \*[ ]\w+:[ ]\d+$ | Found[ ]\d+[ ]error | ✖[ ]\d+
  | File[ ]" | raise[ ]
  | (?:Tests?|Test[ ]Suites|Test[ ]Files):?[ ]+\d | test[ ]result: | (?:\[\w+\][ ])?BUILD[ ]FAIL | at[ ]\S+[ ]\(
  | error:[ ](?:could[ ]not[ ]compile|aborting[ ]due|test[ ]failed,|Recipe[ ]|subprocess-exited|failed[ ]to[ ]push)
  | task:[ ]Failed[ ]to[ ]run | note:[ ] | ╰─>[ ]See[ ]above | hint:[ ] | .{0,200}too[ ]many[ ]errors$
  | .{0,200}Warning:[ ] | ok[ \t] | Node\.js[ ]v
"""
#: Python prints this at every start if a package's `.pth` file is broken, and then goes on.
_STARTUP_NOISE = r"(?ms)^Error processing line \d+ of .{0,2000}?(?:^Remainder of file ignored|^  \w+Error: [^\n]*)"
_COMPLAINT = (
    r"(?i)error|fatal|fail|exception|not found|no such|cannot|can't|denied|refused|missing|unable|unknown|invalid"
    r"|rejected|not recognized|no module|no rule"
)


def has_failed(tool: Tool) -> bool | None:
    """Return whether the call *tool* failed, or None if neither the client nor the output says.

    A pipe, `;` or `|| true` hides a program's exit status, so then the output decides. Printing a log is no failure.
    """
    if tool.failed or tool.action is not Action.COMMAND or not tool.output:
        return tool.failed
    if tool.failed is False and not re.search(r"[|;\n]", tool.command.strip()):
        return False
    if not _shows_failure(tool.output):
        return tool.failed
    runs = parse_runs(tool.command)
    acting = [run for run in runs if not run.looks and not run.changes_files]
    if any(map(_prints_a_file, runs)):
        acting = [run for run in acting if run.checks or run.redirected]
    status_is_shown = tool.failed is False and len(runs) == 1
    return True if acting and not status_is_shown else tool.failed


def error_lines(output: str, limit: int = 3) -> list[str]:
    """Return up to *limit* lines of *output* that state the error itself, the most telling first."""
    distinct = list(dict.fromkeys(line.rstrip()[: 2 * MAX_ERROR_LINE_CHARS] for line in _readable(output).splitlines()))
    del distinct[_MAX_LINES // 2 : -_MAX_LINES // 2]
    is_summary = re.compile(_SUMMARY).match
    lines = [line for line in distinct if line and not is_summary(line.lstrip())]

    def matching(pattern: str, among: list[str] = lines) -> list[str]:
        return list(filter(re.compile(pattern).search, among))

    located = matching(rf"^\s*{_FILE}{_POSITION}:? +(?!in )\S+ ")
    found = [
        *reversed(matching(rf"^(?:E +)?{_EXCEPTION}")),
        *matching(r"^\S", located),  # by a compiler or a linter
        *matching("^E   "),
        *matching(rf"{_COMPLAINT}|expected|want|should|got ", located),  # by a test, which also logs much else
        *matching(_ERROR),
        *matching(_VERDICT),
    ]
    found = found or matching(_COMPLAINT) or lines[-1:]
    tidy = (line.removeprefix("E  ").strip()[:MAX_ERROR_LINE_CHARS] for line in found)
    return list(dict.fromkeys(tidy))[:limit]


def states_a_problem(line: str) -> bool:
    """Return whether *line* reads like an error. `error_lines` falls back on the last line, which may not."""
    return re.search(_COMPLAINT, line) is not None


@lru_cache(maxsize=1)
def _shows_failure(output: str) -> bool:
    output = _readable(output)
    return bool(re.search(_VERDICT, output) or (re.search(_ERROR, output) and not re.search(_PASSED, output)))


def _prints_a_file(run: Run) -> bool:
    """Whether *run* shows a file or a log, and is not a filter in a pipe."""
    takes_a_pattern = run.program.endswith("grep") or run.program in ("rg", "sed", "awk", "jq", "select-string")
    return run.views and len(run.operands) > takes_a_pattern


def _readable(output: str) -> str:
    if len(output) > MAX_OUTPUT_CHARS:
        output = f"{output[: MAX_OUTPUT_CHARS // 2]}\n{output[-MAX_OUTPUT_CHARS // 2 :]}"
    output = re.sub(COLOURS, "", output).replace("\r\n", "\n")
    return re.sub(_STARTUP_NOISE, "", output) if "Error processing line" in output else output
