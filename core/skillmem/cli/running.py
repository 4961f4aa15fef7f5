"""Run a command and exit. An expected failure is printed as a sentence, and a bug goes to the log."""

import io
import os
import re
import sys
from typing import NoReturn

import click

from skillmem.cli.output import print_json
from skillmem.errors import UserError
from skillmem.trust.escaping import visible

EXIT_BUG, EXIT_INTERRUPTED = 3, 130


def run(command: click.Command, name: str) -> NoReturn:
    for name_of_stream, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name_of_stream) is None:  # it was closed, and the next file opened would take its number
            setattr(sys, name_of_stream, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # whatever the locale or code page says
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        # On Windows click would expand `*`, `~` and `%NAME%` in every argument, a rule's text among them.
        status = command.main(prog_name=name, standalone_mode=False, windows_expand_args=False)
        sys.stdout.flush()
    except click.ClickException as error:
        _print_json_error(error.format_message())
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        click.echo("Stopped.", err=True)
        sys.exit(EXIT_INTERRUPTED)
    except BrokenPipeError:
        _silence_stdout()
        sys.exit(0)
    except Exception as error:
        _fail(name, *_explain(error))
    sys.exit(status if isinstance(status, int) else 0)


def _explain(error: Exception) -> tuple[str, int]:
    """Return the message and the exit status for *error*. The imports are here to keep `--help` fast."""
    import traceback

    import apsw

    from skillmem import diagnostics
    from skillmem.home import Home
    from skillmem.store.database import explain

    match error:
        case UserError():
            return str(error), error.exit_code
        case apsw.Error():
            return str(explain(error, Home.locate(os.environ).store)), 1
        case OverflowError():
            return "A number is too large.", 2
        case OSError():
            return _describe_os_error(error), 1
    # Its text may quote a memory, and an agent may be reading.
    home, message = Home.locate(os.environ), f"A command failed ({type(error).__name__})."
    diagnostics.failed(home, "cli", message, traceback.format_exc())
    return f"{message} This is a fault in skillmem; the details are in {diagnostics.log_path(home)}.", EXIT_BUG


def _describe_os_error(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        try:
            os.getcwd()
        except FileNotFoundError:
            return "The working folder no longer exists. Go to another."
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."


def _silence_stdout() -> None:
    """Point stdout at the null device, or Python would flush it again at exit and print an error."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_json_error(message: str) -> None:
    """Print the failure as JSON too, if JSON was asked for."""
    try:
        if re.search(r"\0--json\0|\0--format[\0=]json\0", "\0".join([*sys.argv, ""])):
            print_json({"error": message})
        sys.stdout.flush()
    except OSError:
        _silence_stdout()


def _fail(name: str, message: str, status: int) -> NoReturn:
    _print_json_error(message)
    click.echo(f"{name}: {visible(message)}", err=True)
    sys.exit(status)
