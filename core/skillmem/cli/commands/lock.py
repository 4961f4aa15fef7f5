import click

from skillmem.cli.context import CliContext
from skillmem.errors import BadInput


@click.command()
@click.option("--off", is_flag=True, help="Remove the passphrase.")
@click.pass_obj
def command(cli: CliContext, off: bool) -> None:
    """Owner: encrypt the signing key, so that nothing is approved without a passphrase."""
    cli.require_owner()
    keys = cli.workspace.approvals.keys
    if off and not keys.locked:
        click.echo("There is no passphrase.")
        return
    old = cli.passphrase("Current passphrase") if keys.locked else None
    keys.unlock(old)
    if off:
        keys.set_passphrase(None, old)
        click.echo("The passphrase is removed.")
        return
    cli.show("Every approval will need this passphrase, and codes in the chat will no longer work.")
    new = cli.passphrase("New passphrase")
    if not new or new != cli.passphrase("The passphrase again"):
        raise BadInput("The passphrase was empty, or the two differ. Nothing was changed.")
    keys.set_passphrase(new, old)
    click.echo(f"The signing key is locked. Older backups in {cli.home.backups} hold it as it was: delete them.")
