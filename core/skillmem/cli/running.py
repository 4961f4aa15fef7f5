"""The one exit of a command: an expected failure is a sentence, and a bug goes to the log."""

import io
import os
import re
import sys
import traceback
from typing import NoReturn

import apsw
import click

from skillmem import diagnostics
from skillmem.cli.output import print_json
from skillmem.errors import UserError
from skillmem.home import Home
from skillmem.store.database import explain
from skillmem.trust.escaping import visible

BUG, INTERRUPTED = 3, 130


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
        _print_error(error.format_message())
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        click.echo("Stopped.", err=True)
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        _silence_stdout()
        sys.exit(0)
    except UserError as error:
        _fail(name, str(error), error.exit_code)
    except apsw.Error as error:
        _fail(name, str(explain(error, Home.locate(os.environ).store)), 1)
    except OverflowError:
        _fail(name, "A number is too large.", 2)
    except OSError as error:
        _fail(name, _cause(error), 1)
    except Exception as error:
        # Its text may quote a memory, and an agent may be reading.
        home, message = Home.locate(os.environ), f"A command failed ({type(error).__name__})."
        diagnostics.failed(home, "cli", message, traceback.format_exc())
        _fail(name, f"{message} This is a fault in skillmem; the details are in {diagnostics.log_path(home)}.", BUG)
    sys.exit(status if isinstance(status, int) else 0)


def _cause(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        try:
            os.getcwd()
        except FileNotFoundError:
            return "The working folder no longer exists. Go to another."
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."


def _silence_stdout() -> None:
    """Or Python would try to flush it again as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_error(message: str) -> None:
    """A script that asked for JSON gets it for a failure too."""
    try:
        if re.search(r"\0--json\0|\0--format[\0=]json\0", "\0".join([*sys.argv, ""])):
            print_json({"error": message})
        sys.stdout.flush()
    except OSError:
        _silence_stdout()


def _fail(name: str, message: str, status: int) -> NoReturn:
    _print_error(message)
    click.echo(f"{name}: {visible(message)}", err=True)
    sys.exit(status)
