"""Editing a memory in the person's own editor."""

import json
import tomllib
from dataclasses import replace

import click

from skillmem.cli.context import CliContext
from skillmem.errors import BadInput
from skillmem.memory import LIST_FIELDS, Content, Kind
from skillmem.write.cleaning import Cleaner

_DELIMITER = "+++"


def as_document(content: Content) -> str:
    fields = {name: getattr(content, name) for name in ("title", "kind", *LIST_FIELDS)}
    lines = (
        f"{name} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", "\\u007f") for name, value in fields.items()
    )
    return "\n".join([_DELIMITER, *lines, _DELIMITER, content.body]) + "\n"


def from_document(document: str, content: Content) -> Content:
    head, found, body = document.removeprefix(f"{_DELIMITER}\n").partition(f"\n{_DELIMITER}\n")
    try:
        if not found:
            raise ValueError(f"the two {_DELIMITER} lines around the fields are missing")
        fields = tomllib.loads(head)
        lists = {name: fields.get(name, []) for name in LIST_FIELDS}
        if not all(isinstance(value, list) for value in lists.values()):
            raise ValueError(f"each of {', '.join(LIST_FIELDS)} must be a list")
        title, kind = str(fields.get("title", "")), Kind(fields.get("kind", content.kind))
    except ValueError as error:
        raise BadInput(f"That cannot be read: {error}.") from error
    lists = {name: tuple(map(str, value)) for name, value in lists.items()}
    return replace(content, title=title, kind=kind, body=body.removesuffix("\n"), **lists)


def edited(cli: CliContext, content: Content) -> Content | None:
    """Open *content* in the editor. Return the result, or None if unchanged. After a mistake it opens again."""
    document = as_document(content)
    editor = cli.env.get("VISUAL") or cli.env.get("EDITOR")
    while True:
        document = click.edit(document, editor=editor, extension=".md", require_save=False) or document
        try:
            changed = from_document(document, content)
            Cleaner().content(changed)
        except BadInput as error:
            cli.show(str(error))
            if cli.ask("Give up this edit? [y/N]") in ("y", "q"):  # the end of input reads as q
                raise
        else:
            return None if changed == content else changed
