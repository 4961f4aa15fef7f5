from pathlib import Path

import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import Location, json_option
from skillmem.cli.output import counted, progress, report, table
from skillmem.errors import NotFound
from skillmem.recall import model_files, models
from skillmem.recall.models import TURNED_OFF
from skillmem.recall.vector_updates import embed_pending
from skillmem.settings import Settings

_BY_ALIAS = {model.alias: model for model in models.MODELS}
_which = click.argument("alias", metavar="{english|multilingual}", type=click.Choice(list(_BY_ALIAS)))


@click.group()
def command() -> None:
    """The models that recall by meaning."""


@command.command("ls")
@json_option
@click.pass_obj
def list_models(cli: CliContext, as_json: bool) -> None:
    """Show which models are on this machine."""
    located = ((model, models.locate(cli.home, model)) for model in models.MODELS)
    found = {copy.model if copy else model: copy for model, copy in located}
    items = [
        {"alias": model.alias, "name": model.name, "installed": bool(copy), "path": copy and copy.weights}
        for model, copy in found.items()
    ]
    semantic = Settings.load(cli.home, cli.env).recall_semantic
    limitation = models.Models(cli.home).limitation() if semantic else TURNED_OFF
    rows = [(model.alias, model.name, "yes" if copy else "no") for model, copy in found.items()]
    text = table(("model", "name", "installed"), rows) + (f"\n{limitation}" if limitation else "")
    report(as_json, {"count": len(items), "items": items, "limitation": limitation}, text)


@command.command()
@_which
@click.option(
    "--from",
    "folder",
    type=Location(exists=True, file_okay=False),
    metavar="DIR",
    help="Download nothing: take tokenizer.json, and model.safetensors or model.onnx, from here.",
)
@json_option
@click.pass_obj
def add(cli: CliContext, alias: str, folder: Path | None, as_json: bool) -> None:
    """Install a model, and embed the memories with it."""
    model = _BY_ALIAS[alias]
    if folder:
        cli.refuse_agent()  # a model of its own making would choose what every project recalls
        name = model_files.add(cli.home, model, folder)
    else:
        with progress(f"Fetching {model.name}") as advance:
            name = model_files.fetch(cli.home, cli.env, advance, model)
    embedded, outcome = 0, TURNED_OFF
    if cli.workspace.settings.recall_semantic:
        with progress("Embedding") as advance:
            embedded = embed_pending(cli.workspace.store, progress=advance)
        outcome = f"Embedded {counted(embedded, 'memory', 'memories')}."
    report(as_json, {"alias": alias, "name": name, "embedded": embedded}, f"{name} is installed. {outcome}")


@command.command()
@_which
@json_option
@click.pass_obj
def rm(cli: CliContext, alias: str, as_json: bool) -> None:
    """Remove a model that `models add` copied. The Hugging Face cache is left alone."""
    cli.refuse_agent()
    model = _BY_ALIAS[alias]
    if not model_files.remove(cli.home, model):
        raise NotFound(f"skillmem has no copy of its own of {model.name}.")
    report(as_json, {"alias": alias, "name": model.name, "removed": True}, f"{model.name} is removed.")
