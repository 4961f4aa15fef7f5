import json

import click

from skillmem import settings
from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option, text
from skillmem.cli.output import report, table, warn
from skillmem.errors import BadInput
from skillmem.settings import KEYS, Settings
from skillmem.trust.escaping import visible


@click.command()
@click.argument("words", metavar="[KEY [VALUE...]]", nargs=-1, type=text)
@click.option("--unset", is_flag=True, help="Go back to the default.")
@click.option("--add", is_flag=True, help="Add to a list. Without this, the values replace it.")
@json_option
@click.pass_obj
def command(cli: CliContext, words: tuple[str, ...], unset: bool, add: bool, as_json: bool) -> None:
    """Show the settings, or one; or change one. `get KEY` and `set KEY VALUE` work too."""
    if words[:1] in (("get",), ("set",), ("list",), ("unset",)):
        unset, words = unset or words[0] == "unset", words[1:]
    if words and words[0] not in KEYS:
        raise BadInput("There is no such setting. `skillmem config` lists them.")
    if words and (unset or words[1:]):
        cli.refuse_agent()
        _change(cli, words[0], None if unset else settings.parse(words[0], words[1:]), add)
    current = Settings.load(cli.home, cli.env)
    values = {key: getattr(current, KEYS[key]) for key in words[:1] or KEYS}
    if cli.for_agent:  # these name other projects
        values = {
            key: "(hidden from agents)" if key.startswith("projects.") else value for key, value in values.items()
        }
    rows = [(key, json.dumps(value, ensure_ascii=False), settings.meaning(key)) for key, value in values.items()]
    listing = f"{table(('setting', 'value', 'meaning'), rows)}\n\nThe file is {cli.home.settings}"
    report(as_json, values, rows[0][1] if words else listing)


def _change(cli: CliContext, key: str, value: object, add: bool) -> None:
    found = settings.stored(cli.home).get(key)
    before = list(map(str, found)) if isinstance(found, list) else []
    if add:
        if not isinstance(value, list):
            raise BadInput("--add takes a setting that is a list, and the values to add.")
        value = list(dict.fromkeys([*before, *value]))
    settings.change(cli.home, key, value)
    dropped = [each for each in before if not isinstance(value, list) or each not in value]
    if dropped and key == "projects.isolated":
        warn(visible(f"No longer isolated: {', '.join(dropped)}. To keep a rule and add another, use --add."))
