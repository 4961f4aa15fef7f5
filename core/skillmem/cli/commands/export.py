from dataclasses import asdict
from pathlib import Path

import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import Location, items, json_flag, kinds, scope_options
from skillmem.cli.output import counted, progress, report
from skillmem.exchange.exporting.exporter import Format, export
from skillmem.trust.escaping import visible

_BY_SUFFIX = {".jsonl": Format.JSONL, ".md": Format.AGENTS_MD}


@click.command()
@click.argument("path", metavar="DIR", type=Location())
@click.option("--format", "form", type=click.Choice([each.value for each in Format]), help="By default, obsidian.")
@click.option("--kind", type=items, metavar="KIND,KIND", help="These kinds alone.")
@click.option("--force", is_flag=True, help="Overwrite files that were edited, or that another export wrote.")
@scope_options
@json_flag
@click.pass_obj
def command(
    cli: CliContext,
    path: Path,
    form: str | None,
    kind: tuple[str, ...] | None,
    force: bool,
    project: str | None,
    everywhere: bool,
    as_json: bool,
) -> None:
    """Write memories to plain files.

    obsidian and jsonl hold every project; jsonl also has the history. skills and agents-md are loaded by agents, so
    they hold only what is approved, for this project and globally.
    """
    cli.refuse_agent()
    chosen = Format(form) if form else _BY_SUFFIX.get(path.suffix.lower(), Format.OBSIDIAN)
    with progress("Exporting") as advance:
        done = export(
            cli.workspace,
            path,
            chosen,
            project=project,
            only_global=everywhere,
            kinds=kinds(kind) if kind else None,
            force=force,
            progress=advance,
        )
    files = f"{done.written:,} written, {done.unchanged:,} unchanged, {done.removed:,} removed"
    lines = [
        *(f"skipped  {left.place}  {left.reason}" for left in done.skipped),
        *(f"renamed  {name} -> {written}" for name, written in done.renamed.items()),
        f"Exported {counted(done.memories, 'memory', 'memories')} to {path} as {chosen}. Files: {files}.",
    ]
    if done.held:
        lines.append(f"It also has {counted(done.held, 'held write')}, which an import holds again.")
    if done.unapproved:
        lines.append(f"Left out {done.unapproved:,} unapproved: agents load this format with no frame.")
    if done.isolated:
        lines.append(f"Left out {counted(done.isolated, 'isolated project')}. Name one with --project.")
    document = asdict(done) | {"skipped": [{"source": left.place, "reason": left.reason} for left in done.skipped]}
    document = {"exported": document.pop("memories"), "format": chosen, "path": path, **document}
    report(as_json, document, visible("\n".join(lines)))
    if done.skipped:
        click.get_current_context().exit(1)
