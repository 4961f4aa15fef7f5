import os
import threading

import click

from skillmem import resident
from skillmem.cli.context import DEFAULT_AGENT, CliContext
from skillmem.hooks import handler, launcher

#: The event that each name stands for when a payload does not say.
EVENTS = {
    "auto-recall": "UserPromptSubmit",
    "tool-recall": "PostToolUse",
    "session-history": "SessionStart",
    "session-recap": "Stop",
}


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="|".join(EVENTS), nargs=-1)
@click.pass_obj
def command(cli: CliContext, words: tuple[str, ...]) -> None:
    """Answer a Claude Code hook payload on stdin. `init` installs a faster launcher for the same code."""
    # Any name will do, and nothing here may exit 2: that would block the user's prompt.
    if cli.terminal or not words or words[0] not in EVENTS:
        click.echo(f"Give one of {', '.join(EVENTS)}, and a payload on stdin.", err=True)
        return
    deadline = threading.Timer(launcher.DEADLINE_SECONDS, os._exit, [0])
    deadline.start()
    try:
        if (given := handler.read_payload(launcher.read_input())) is not None:
            payload = {"hook_event_name": EVENTS[words[0]], **given}
            answer = resident.hook_answer(cli.home, cli.env, DEFAULT_AGENT, payload, cli.folder)
            handler.deliver(answer or handler.answer_here(cli.home, DEFAULT_AGENT, payload, cli.env), cli.env)
    finally:
        deadline.cancel()
