import click

from skillmem.cli import saving
from skillmem.cli.context import Shell
from skillmem.cli.options import items, json_option, scope_options, text
from skillmem.errors import BadInput
from skillmem.memory import OUTCOMES, Content, Kind, skill_body
from skillmem.write.cleaning import expiry
from skillmem.write.saving import destination


@click.command()
@click.argument("slug", type=text)
@click.option("-t", "--title", type=text, required=True, help="The problem and its fix, in one line.")
@click.option("--trigger", type=text, required=True, help="The situation in which it applies.")
@click.option("--steps", type=text, required=True, help="What to do.")
@click.option("--outcome", type=click.Choice(OUTCOMES), required=True)
@click.option("--lessons", type=text, default="", help="What to watch for.")
@click.option("--tags", type=items, default=(), metavar="A,B")
@click.option("--files", type=items, default=(), metavar="GLOB,GLOB", help="Recall it when one is read or edited.")
@click.option("--ttl-days", type=int, help="Let it expire.")
@click.option("--reason", type=text, help="Change an existing skill, for this reason.")
@saving.supersedes_option
@scope_options
@json_option
@click.pass_obj
def command(
    shell: Shell,
    slug: str,
    title: str,
    trigger: str,
    steps: str,
    outcome: str,
    lessons: str,
    tags: tuple[str, ...],
    files: tuple[str, ...],
    ttl_days: int | None,
    reason: str | None,
    supersedes: str | None,
    project: str | None,
    everywhere: bool,
    as_json: bool,
) -> None:
    """Save a skill: how something was solved."""
    if not trigger.strip() or not steps.strip():
        raise BadInput("A skill needs a trigger and steps.")
    content = Content(
        slug=slug,
        title=title,
        body=skill_body(trigger, steps, outcome, lessons),
        kind=Kind.SKILL,
        scope=destination(shell.library, project=project, everywhere=everywhere),
        tags=tags,
        files=files,
        expires_at=expiry(ttl_days, shell.library.store.now()),
    )
    saving.save(shell, content, as_json, reason=reason, supersedes=supersedes)
