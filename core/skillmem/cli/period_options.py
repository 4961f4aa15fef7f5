"""`--since` and `--until`."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from skillmem.recall.periods import FORMS

_Function = TypeVar("_Function", bound=Callable[..., Any])


def period_options(function: _Function) -> _Function:
    """Add both options. The command gets their texts as `since` and `until`."""
    since = click.option("--since", metavar="WHEN", help=f"Only what was written or changed from then on: {FORMS}.")
    until = click.option("--until", metavar="WHEN", help="The same, up to then. A day counts whole.")
    return since(until(function))
