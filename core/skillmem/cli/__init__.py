"""The door for the shell."""


def main() -> None:
    from skillmem.cli.group import skillmem
    from skillmem.cli.running import run

    run(skillmem, "skillmem")
