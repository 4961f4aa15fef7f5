import sys
from typing import BinaryIO

import click

from skillmem.cli import saving
from skillmem.cli.context import CliContext
from skillmem.cli.options import KIND, items, json_option, scope_options, text
from skillmem.errors import BadInput
from skillmem.memory import Kind
from skillmem.text import decode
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
    cli: CliContext,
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
    reason, expires_at = reason or ("forced" if force else None), expiry(ttl_days, cli.workspace.store.now())
    fields = {
        "title": title,
        "body": body,
        "kind": kind and Kind(kind),
        "tags": tags,
        "files": files,
        "expires_at": expires_at,
    }
    saving.upsert(
        cli,
        slug,
        fields,
        as_json,
        project=project,
        everywhere=everywhere,
        reason=reason,
        supersedes=supersedes,
        compare=check_conflicts,
        agent=agent,
    )


def _read(file: BinaryIO) -> str:
    max_bytes = 4 * LIMITS["body"]
    data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise BadInput(f"The body is too long; the limit is {LIMITS['body']:,} characters.")
    return decode(data).replace("\r\n", "\n").replace("\r", "\n").rstrip()
