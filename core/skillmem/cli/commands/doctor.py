import time

import click

from skillmem.cli.context import CliContext
from skillmem.cli.options import json_option
from skillmem.cli.output import report, table
from skillmem.doctor import agents
from skillmem.doctor.agents import AgentStatus
from skillmem.doctor.checks import examine
from skillmem.doctor.recaps import prove_cages
from skillmem.doctor.report import Check, Level
from skillmem.render.diff import when
from skillmem.trust.escaping import visible


@click.command()
@click.option("--cage", is_flag=True, help="Also prove that each summariser has no tools. It spends nothing.")
@json_option
@click.pass_obj
def command(cli: CliContext, cage: bool, as_json: bool) -> None:
    """Check everything, and say how to fix what is wrong. It runs each installed command for real."""
    proof = prove_cages(cli.home, cli.env, time.time()) if cage else []
    checks = proof + examine(cli.home, cli.env, cli.folder, for_agent=cli.for_agent)
    rows = agents.rows(cli.home, cli.env)
    ok = not any(check.level is Level.BROKEN for check in checks) and not any(row.broken for row in rows)
    document = {"ok": ok, "checks": [check._asdict() for check in checks], "agents": [row.as_json() for row in rows]}
    heading = ("agent", "found", "wired", "hooks approved", "last recall", "last error", "fix")
    parts = [
        "\n".join(map(_line, checks)),
        table(heading, map(_cells, rows)),
        "\n".join(visible(f"{row.title}: {remark}") for row in rows for remark in _remarks(row)),
        "Nothing is broken." if ok else "Something is broken.",
        "\n".join(visible(f"Next, for {row.title}: {step}") for row in rows for step in row.next_steps),
    ]
    report(as_json, document, "\n\n".join(filter(None, parts)))
    if not ok:
        raise click.exceptions.Exit(1)


def _line(check: Check) -> str:
    colour = {Level.OK: "green", Level.WARNING: "yellow", Level.BROKEN: "red"}[check.level]
    fix = f"\n{'':20}{visible(check.cure)}" if check.cure else ""
    return f"{click.style(f'{check.level:8}', fg=colour)} {check.name:10} {visible(check.detail)}{fix}"


def _cells(row: AgentStatus) -> tuple[str, ...]:
    facts = ({True: "yes", False: "no", None: "-"}[value] for value in (row.found, row.wired, row.approved))
    times = (when(at) if at else "-" for at in (row.last_recall, row.last_error_at))
    return (row.title, *facts, *times, "see below" if row.broken or row.next_steps else row.cure)


def _remarks(row: AgentStatus) -> list[str]:
    remarks = [*row.problems, row.cure] if row.broken else []
    return [*remarks, f"last error: {row.last_error}"] if row.last_error else remarks
