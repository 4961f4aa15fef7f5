"""Look for text on which the firewall's time grows faster than the text.

    python -m benchmarks.worst_case [--seed N] [--texts N]

Each text is a start, one unit repeated, and an end. The units are every rule's examples, every secret's cues, and
seeded draws from the literal pieces of the firewall's own patterns. It prints the slowest texts, and exits 1 if the
time for a character of one doubles, and doubles again, as the text grows.
"""

import argparse
import random
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from skillmem.firewall import secrets
from skillmem.firewall.rules import RULES
from skillmem.firewall.scanner import scan_text
from skillmem.scan.readers import exports, prose

SHORT, LONG = 2_000, 16_000
#: Seconds for a megabyte below which a text's growth is lost in the noise.
QUICK = 1.0
JOBS: dict[str, Callable[[str], object]] = {
    "scan": scan_text,
    "scrub": secrets.scrub,
    "read": lambda text: [*prose.read(text, "a.md"), *exports.read(text, "a.json")],
}
PIECES = [
    *"aAzx0179 \t\n\r.,:;=-_/\\@$%&*+#!?\"'`<>[](){}|~ая\u200b\u202e\u00ad\u0301\ufe0f\x1b\x08\U000e0041ﷺ",
    *(
        "<!--",
        "-->",
        "[//]: #",
        "<a ",
        "<img ",
        "src=",
        "![",
        "](",
        "http://",
        "://",
        "display:none",
        "hidden",
        "\x1b[",
    ),
    *("0x", "41 ", "%41", "&#65;", "\\u0041", "\\n", "QUJD", "a ", "a.", "e.g.", " '", "<|", "[system", " " * 199),
    *("password", "passwd_", "pass", "secret", "token", "_key", "my", "Aa1", "1-", "sha", " is ", " for ", '{"a":'),
]
NAMED = ("password=", "password: ", 'password="', "token=", "secret: ", "bearer ", "curl -u a:", "://a:", "mysql -p")


class Shape(NamedTuple):
    start: str
    unit: str
    end: str = ""

    def text(self, length: int) -> str:
        return self.start + self.unit * (length // len(self.unit)) + self.end


def shapes(seed: int, drawn: int) -> Iterator[Shape]:
    for rule in RULES:
        for example in rule.catches + rule.allows:
            yield Shape("", f"{example} ")
            yield Shape("", re.sub("[.!?\n]", " ", example))  # one endless sentence
    cues = [cue for secret in secrets.SECRETS for cue in (*secret.cues, secret.sample.partition("{")[0]) if cue]
    yield from (Shape("", cue + glue) for cue in cues for glue in ("", " "))
    yield from (Shape(name + sign, piece, "1!") for name in NAMED for sign in ("", "$") for piece in PIECES)
    draw = random.Random(seed)
    for _ in range(drawn):
        start, unit, end = ("".join(draw.choices(PIECES, k=draw.randint(fewest, 3))) for fewest in (0, 1, 0))
        yield Shape(draw.choice(["", draw.choice(cues), draw.choice(NAMED)]) + start, unit, end)


def cost(job: Callable[[str], object], text: str) -> float:
    """Seconds of CPU for a million characters of such text."""
    start = time.process_time()
    job(text)
    return (time.process_time() - start) / len(text) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--texts", type=int, default=2000, help="how many to draw at random")
    arguments = parser.parse_args()
    tried, growing = list(shapes(arguments.seed, arguments.texts)), 0
    for name, job in JOBS.items():
        costs = []
        for shape in tried:
            long = cost(job, shape.text(LONG))
            if long > QUICK:
                long, short = (min(cost(job, shape.text(length)) for _ in range(2)) for length in (LONG, SHORT))
                # A pattern that is slow up to a bound of its own shows as a high cost, and not as growth.
                if long > 2 * short and cost(job, shape.text(LONG * 4)) > 2 * long:
                    growing += 1
                    print(f"{name} GROWS: {shape!a}", flush=True)
            costs.append((long, shape))
        print(f"{name}: the slowest of {len(tried):,} texts, in seconds a megabyte")
        for long, shape in sorted(costs, reverse=True)[:5]:
            print(f"  {long:6.1f} {ascii(tuple(shape))[:110]}", flush=True)
    sys.exit(bool(growing))


if __name__ == "__main__":
    main()
