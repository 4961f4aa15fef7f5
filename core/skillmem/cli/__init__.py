"""The command line."""


def main() -> None:
    try:
        from skillmem.cli.group import skillmem
        from skillmem.cli.running import run
    except KeyboardInterrupt:  # loading takes long enough for a Ctrl-C
        raise SystemExit(130) from None

    run(skillmem, "skillmem")
