"""Print reports as JSON or text, tables and progress bars.

Stored text is escaped, so it cannot control the terminal.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from skillmem.trust.escaping import visible

_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def print_json(document: object) -> None:
    text = json.dumps(document, ensure_ascii=False, indent=2, default=str)
    click.echo(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def report(as_json: bool, document: object, text: str) -> None:
    """Print *document* or *text*. Stored text in either must come from `trust.frame` or `render.json_views`."""
    if as_json:
        print_json(document)
    elif text:
        click.echo(text)


def warn(text: str) -> None:
    click.echo(text, err=True)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns that line up, and that `grep` and `cut` can still read."""
    cells = [[visible(str(cell)).replace("\n", " ") for cell in row] for row in (heading, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on stderr, if that is a terminal. Call what it yields with the work done and the total."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)
