import click

from skillmem.cli import saving
from skillmem.cli.context import CliContext
from skillmem.cli.options import items, json_option, scope_options, text
from skillmem.memory import OUTCOMES, Kind
from skillmem.write.cleaning import checked_skill, expiry


@click.command()
@click.argument("slug", type=text)
@click.option("-t", "--title", type=text, required=True, help="The problem and its fix, in one line.")
@click.option("--trigger", type=text, required=True, help="The situation in which it applies.")
@click.option("--steps", type=text, required=True, help="What to do.")
@click.option("--outcome", type=click.Choice(OUTCOMES), required=True)
@click.option("--lessons", type=text, default="", help="What to watch for.")
@click.option("--tags", type=items, metavar="A,B")
@click.option("--files", type=items, metavar="GLOB,GLOB", help="Recall it when one is read or edited.")
@click.option("--ttl-days", type=int, help="Let it expire.")
@click.option("--reason", type=text, help="Change an existing skill, for this reason.")
@saving.supersedes_option
@scope_options
@json_option
@click.pass_obj
def command(
    cli: CliContext,
    slug: str,
    title: str,
    trigger: str,
    steps: str,
    outcome: str,
    lessons: str,
    tags: tuple[str, ...] | None,
    files: tuple[str, ...] | None,
    ttl_days: int | None,
    reason: str | None,
    supersedes: str | None,
    project: str | None,
    everywhere: bool,
    as_json: bool,
) -> None:
    """Save a skill: how something was solved."""
    body = checked_skill(trigger, steps, outcome, lessons)
    expires_at = expiry(ttl_days, cli.workspace.store.now())
    fields = {"title": title, "body": body, "kind": Kind.SKILL, "tags": tags, "files": files, "expires_at": expires_at}
    saving.upsert(
        cli, slug, fields, as_json, project=project, everywhere=everywhere, reason=reason, supersedes=supersedes
    )
