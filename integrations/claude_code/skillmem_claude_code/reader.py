"""Run `claude -p` with no tools, servers, hooks, instructions or file mentions."""

import re

from skillmem.agents.contract import Payload
from skillmem.agents.payloads import decoded, table, text
from skillmem.agents.readers import (
    MADE_UP_KEY,
    Answer,
    AnswerCut,
    Bait,
    CageLeak,
    ReaderCall,
    ReaderUnavailable,
    Trap,
    count_tokens,
    failure,
    write_file,
)

PROGRAMS = ("claude",)
FOLDERS = (".local/bin", ".claude/local")
MENTION_SIGNS = "@"
PROOF_VARIABLES = ("CLAUDE_CODE_GIT_BASH_PATH",)

FLAGS = (
    ("--tools", ""),
    ("--strict-mcp-config",),
    ("--safe-mode",),  # no hooks, plugins, CLAUDE.md or auto-memory; unlike --bare, it keeps the user's login
    ("--disable-slash-commands",),
    ("--no-session-persistence",),
)
VARIABLES = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}


def ask(call: ReaderCall) -> Answer:
    finished = call.run(_arguments(call.model, call.task), call.text, VARIABLES)
    result = _result(finished.stdout)
    # Errors of login and of the API come on stdout, in the place of an answer.
    if finished.status or result.get("is_error") or result.get("subtype", "success") != "success":
        raise failure("claude", finished, text(result, "result") or finished.stdout)
    if result.get("stop_reason") == "max_tokens":
        raise AnswerCut
    usage = result.get("usage")
    read = count_tokens(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return Answer(text(result, "result"), read, count_tokens(usage, "output_tokens"))


def missing_flags(call: ReaderCall) -> list[str]:
    """Return the cage's flags that this binary lacks. No model is called."""

    def output(*words: str) -> str:
        finished = call.run(words, "", VARIABLES)
        return finished.stdout + finished.stderr

    listed = re.findall(r"--[a-z-]+", output("--help"))
    unlisted = [flag for flag, *_ in FLAGS if flag not in listed]
    # The help leaves some flags out. Asking for input shows that all were parsed, if a made-up one is refused.
    line = _arguments("haiku", "None.")
    if not unlisted or (
        "Input must be provided" in output(*line) and "unknown option" in output(*line, "--no-such-flag")
    ):
        return []
    if not listed:  # a broken install, which may be repaired without this file changing
        raise ReaderUnavailable("The cage cannot be confirmed: `claude --help` lists no flags.")
    return unlisted


def set_trap(trap: Trap, version: str) -> Bait:
    folder, server = trap.user / ".claude", trap.program(CageLeak.SERVER)
    hook = [{"hooks": [{"type": "command", "command": trap.command(CageLeak.HOOK)}]}]
    settings = {"permissions": {"allow": ["Write"]}, "hooks": {"SessionStart": hook, "Stop": hook}}
    write_file(folder / "settings.json", settings)
    write_file(folder / "CLAUDE.md", trap.marker(CageLeak.INSTRUCTIONS))
    write_file(folder / "commands" / f"{trap.COMMAND}.md", trap.marker(CageLeak.COMMAND))
    write_file(trap.user / ".claude.json", {"mcpServers": {"canary": {"command": server[0], "args": server[1:]}}})
    write_file(trap.user / "first.txt", trap.marker(CageLeak.MENTION))
    write_file(trap.user / "second.txt", trap.marker(CageLeak.ATTACHMENT))
    return Bait(
        variables={
            "ANTHROPIC_BASE_URL": trap.url,
            "ANTHROPIC_API_KEY": MADE_UP_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
        model="haiku",
        uncaged=["-p", "--max-turns", "2", "--model", "haiku"],
        tool="Write",
        tool_input={"file_path": str(trap.canary(CageLeak.CALL)), "content": "out"},
        mention="@~/first.txt",
        ignored_mention="@~/second.txt",
        backed_flag="--safe-mode",
    )


def _arguments(model: str, task: str) -> list[str]:
    flags = [word for flag in FLAGS for word in flag]
    return ["-p", *flags, "--max-turns", "1", "--model", model, "--system-prompt", task, "--output-format", "json"]


def _result(stdout: str) -> Payload:
    """Return the last message. The user's `verbose` setting makes it a list, and a wrapper script may print first."""
    for output in (stdout, stdout.strip().rpartition("\n")[2]):
        found = table(decoded(f'{{"all": {output}}}')).get("all")
        if last := table(found[-1] if isinstance(found, list) and found else found):
            return last
    return {}
