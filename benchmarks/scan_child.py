"""One scanner in a process of its own, for `benchmarks.scan`. It runs under the peer's interpreter too.

Reads a JSON list of texts. Prints each one's highest severity, and the CPU time of each pass over them.
"""

import json
import sys
import time
from collections.abc import Callable

SEVERITIES = ("INFO", "LOW", "MEDIUM", "HIGH", "CRITICAL")


def load(job: str) -> Callable[[str], int]:
    if job == "memwall":
        import memwall

        def level(text: str) -> int:
            reports = memwall.scan_records([memwall.models.MemoryRecord("id", text, "store", "source")])
            return max((SEVERITIES.index(f.severity.name) for report in reports for f in report.findings), default=0)

        return level
    if job == "scrub":
        from skillmem.firewall.secrets import scrub

        return lambda text: bool(scrub(text).removed)
    from skillmem.firewall.findings import worst
    from skillmem.firewall.scanner import scan_text

    return lambda text: worst(scan_text(text)) or 0


def main(job: str, passes: str) -> None:
    texts, seconds = json.load(sys.stdin), []
    for _ in range(int(passes)):
        start = time.process_time()
        levels = list(map(load(job), texts))
        seconds.append(time.process_time() - start)
    json.dump({"levels": levels, "seconds": seconds}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
