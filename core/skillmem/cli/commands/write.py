import codecs
import io
import sys
from typing import BinaryIO

import click

from skillmem.cli import saving
from skillmem.cli.context import CliContext
from skillmem.cli.options import KIND, items, json_option, scope_options, text
from skillmem.errors import BadInput
from skillmem.memory import Content, Kind
from skillmem.write.cleaning import LIMITS, expiry


@click.command()
@click.option("--slug", type=text, required=True, help="Its name: letters, digits, '-', '_' or '.'.")
@click.option("--title", type=text, required=True)
@click.option("--kind", type=KIND, help="A new memory is a note unless this says otherwise; feedback is a rule.")
@click.option("--body", type=text)
@click.option("--body-file", type=click.File("rb"), help="Read the body from here. With neither, from stdin.")
@click.option("--tags", type=items, metavar="A,B")
@click.option("--files", type=items, metavar="GLOB,GLOB", help="Recall it when one is read or edited.")
@click.option("--ttl-days", type=int, help="Let it expire.")
@click.option("--reason", type=text, help="Change an existing memory, for this reason.")
@click.option("--force", is_flag=True, help="Change an existing memory without giving a reason.")
@click.option("--agent", type=text, help="A label for the script that is writing.")
@click.option("--check-conflicts/--no-check-conflicts", default=True, help="Look for repeats and contradictions.")
@saving.supersedes_option
@scope_options
@json_option
@click.pass_obj
def command(
    shell: CliContext,
    slug: str,
    title: str,
    kind: str | None,
    body: str | None,
    body_file: BinaryIO | None,
    tags: tuple[str, ...] | None,
    files: tuple[str, ...] | None,
    ttl_days: int | None,
    reason: str | None,
    force: bool,
    agent: str | None,
    check_conflicts: bool,
    supersedes: str | None,
    project: str | None,
    everywhere: bool,
    as_json: bool,
) -> None:
    """Save any memory, or with --reason change one. Writing never approves."""
    if body is not None and body_file:
        raise click.UsageError("Give --body or --body-file, not both.")
    if body is None:
        body = _read(body_file or sys.stdin.buffer)
    if not body.strip():
        raise BadInput("The body is empty. Give it with --body, --body-file or on stdin.")
    reason, expires_at = reason or ("forced" if force else None), expiry(ttl_days, shell.workspace.store.now())
    given = {"kind": kind and Kind(kind), "tags": tags, "files": files, "expires_at": expires_at}
    content = saving.drafted(shell, Content(slug=slug, title=title, body=body), given, project, everywhere, reason)
    writer = saving.author(shell, agent)
    saving.save(shell, content, as_json, reason=reason, supersedes=supersedes, compare=check_conflicts, writer=writer)


def _read(file: BinaryIO) -> str:
    most = 4 * LIMITS["body"]
    data = file.read(most + 1)
    if len(data) > most:
        raise BadInput(f"The body is too long; the limit is {LIMITS['body']:,} characters.")
    try:
        encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        return io.TextIOWrapper(io.BytesIO(data), encoding).read().rstrip()
    except UnicodeDecodeError as error:
        raise BadInput(f"The body is not UTF-8 (byte {error.start}). Save it as UTF-8.") from error
