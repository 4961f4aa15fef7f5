"""Options and argument types that several commands share."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from skillmem.memory import Kind
from skillmem.text import replace_surrogates

_Function = TypeVar("_Function", bound=Callable[..., Any])


def text(value: str) -> str:
    """Convert a text argument. It is read as UTF-8 if it can be, whatever the locale says."""
    with suppress(UnicodeError):
        return os.fsencode(value).decode()
    return replace_surrogates(value)


def items(value: str | tuple[str, ...]) -> tuple[str, ...]:
    """Split an argument at its commas. Those of a glob such as `*.{ts,tsx}` stay."""
    if isinstance(value, tuple):
        return value
    return tuple(filter(None, map(str.strip, re.findall(r"(?:\{[^{}]*\}|[^,])+", text(value)))))


def kinds(names: tuple[str, ...]) -> list[Kind]:
    try:
        return [Kind(name) for name in names]
    except ValueError:
        raise click.BadParameter(f"the kinds are {', '.join(Kind)}") from None


class Location(click.Path):
    """A path. An empty one, as an unset variable gives, would otherwise mean the working folder."""

    def __init__(self, **options: Any) -> None:
        super().__init__(path_type=Path, **options)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":
            self.fail("the path is empty", param, ctx)
        return super().convert(value, param, ctx)


KIND = click.Choice([kind.value for kind in Kind])

json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def json_option(function: _Function) -> _Function:
    """`--json`, with skillmem 0.13's `--format json` as a hidden alias. The command gets `as_json`."""

    @wraps(function)
    def command(*args: Any, as_json: bool, form: str | None, **kwargs: Any) -> Any:
        return function(*args, as_json=as_json or form == "json", **kwargs)

    alias = click.option("--format", "form", type=click.Choice(["text", "md", "json"]), hidden=True)
    return cast(_Function, json_flag(alias(command)))


def scope_options(function: _Function) -> _Function:
    """`--project` and `--global`. The command gets `project` and `everywhere`."""
    project = click.option("--project", type=text, metavar="NAME", help="This project, by name or id.")
    return project(click.option("--global", "everywhere", is_flag=True, help="The global memories.")(function))


def reach_options(function: _Function) -> _Function:
    """Which memories a listing covers. The command gets `kind`, `project` and `all_projects`."""
    for option in (
        click.option("--all-projects", is_flag=True, help="Look in every project that is not isolated."),
        click.option("--project", type=text, metavar="NAME", help="Look in this project alone."),
        click.option("--kind", type=KIND, help="This kind alone."),
    ):
        function = option(function)
    return function
