import tempfile
import textwrap
from pathlib import Path

import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option
from skillmem.cli.output import report
from skillmem.errors import UserError


@click.command()
@json_option
@click.pass_obj
def command(cli: CliContext, as_json: bool) -> None:
    """Play the whole job on a scratch store, through the real MCP server and hooks. It needs no agent."""
    from skillmem.cli.demo import Scene, play

    scenes: list[Scene] = []

    def show(scene: Scene) -> None:
        scenes.append(scene)
        if not as_json:
            click.secho(f"\n{len(scenes)}. {scene.heading}", bold=True)
            click.echo(textwrap.indent(scene.shown, "   "))

    with tempfile.TemporaryDirectory(prefix="skillmem-demo-", ignore_cleanup_errors=True) as folder:
        play(Path(folder), cli.home, cli.env, show)
    if failed := [str(number) for number, scene in enumerate(scenes, 1) if not scene.as_told]:
        raise UserError(f"The demo failed in step {', '.join(failed)}. `skillmem doctor` may say why.")
    closing = "\nThat was a scratch store, now deleted. `skillmem init` sets up the real one."
    report(as_json, {"ok": True, "steps": [scene._asdict() for scene in scenes]}, closing)
