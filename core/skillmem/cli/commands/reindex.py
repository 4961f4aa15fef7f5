import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option
from skillmem.cli.output import counted, progress, report
from skillmem.recall import index
from skillmem.recall.vector_updates import embed_pending, forget_vectors, status


@click.command()
@click.option("--all", "afresh", is_flag=True, help="Also make again the vectors that are already there.")
@json_option
@click.pass_obj
def command(cli: CliContext, afresh: bool, as_json: bool) -> None:
    """Rebuild the word index, and return once every vector is there."""
    workspace = cli.workspace
    workspace.require_writable()
    store, semantic = workspace.store, workspace.settings.recall_semantic
    indexed, embedded = index.rebuild(store), 0
    if semantic:
        if afresh:
            forget_vectors(store)
        with progress("Embedding") as advance:
            while done := embed_pending(store, progress=advance):  # agents may be writing meanwhile
                embedded += done
    found = status(store, cli.home, semantic)
    vectors = f"No vectors: {found.limitation}" if found.limitation else f"Embedded {embedded:,} with {found.model}."
    lines = [f"Indexed {counted(indexed, 'memory', 'memories')}.", vectors, found.suggestion]
    report(as_json, {"indexed": indexed, "embedded": embedded, **found._asdict()}, "\n".join(filter(None, lines)))
