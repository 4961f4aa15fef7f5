"""The scrubber: how many generated secrets it removes whole, and which lines of real files it changes.

    python -m benchmarks.secrets [DATA/scan] [--seed N] [--show]

Every name is tried in every syntax with every alphabet that the syntax can hold. A secret counts as removed when no
five of its characters are left in a row.
"""

import argparse
import gzip
import json
import random
import string
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from skillmem.firewall.secrets import scrub

PASSWORD_NAMES = ("DB_PASSWORD", "password", "DB_PASSWORD_RO", "SMTP_PASS", "adminPassword", "MYSQL_PWD", "passphrase")
SECRET_NAMES = ("SECRET_KEY", "SYNC_SECRET", "client_secret", "JWT_SECRET_PROD", "webhookSecret", "SECRET_KEY_BASE")
TOKEN_NAMES = ("API_KEY", "access_token", "STRIPE_API_KEY_LIVE", "authToken", "ENCRYPTION_KEY", "SESSION_COOKIE")
#: Each syntax, and the characters that cannot be in a value there.
SYNTAXES = {
    "NAME=VALUE": " ",
    "export NAME='VALUE'": "'",
    'NAME="VALUE" ./run.sh': '"',
    "NAME = 'VALUE'": "'",
    "db:\n  NAME: VALUE\n  port: 5432": " ",
    'db:\n  NAME: "VALUE"  # rotated in May': '"',
    "[db]\nNAME = VALUE\n": " ",
    '{"NAME": "VALUE", "port": 1}': '"',
    "env:\n  - name: NAME\n    value: VALUE\n": " ",
    '{"name": "NAME", "value": "VALUE"}': '"',
    "os.getenv('NAME', 'VALUE')": "'",
    "const it = process.env.NAME || 'VALUE';": "'",
    "define('NAME', 'VALUE');": "'",
    "connect(host='db', NAME='VALUE')": "'",
    "'NAME' => 'VALUE',": "'",
    "<NAME>VALUE</NAME>": "<>&",
    '<add key="NAME" value="VALUE" />': '"',
    "ENV NAME VALUE": " ",
    "docker run -e NAME=VALUE app": " ;&|<>()",
    "image: ${NAME:-VALUE}": " {}",
    "user: admin, NAME: VALUE": " ",
    "The NAME is `VALUE`.": " `",
}
LETTERS = string.ascii_letters + string.digits
#: Each alphabet with the shortest and longest value.
ALPHABETS = {
    "hex": ("0123456789abcdef", 24, 64),
    "letters and digits": (LETTERS, 16, 40),
    "base64": (LETTERS + "+/", 24, 64),
    "base64url": (LETTERS + "-_", 22, 64),
    "Django": (string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)", 50, 50),
    "password manager": (LETTERS + "!@#$%^&*", 10, 24),
    "all punctuation": (LETTERS + "!#$%&()*+,-./:;<=>?@[]^_{|}~", 12, 32),
}
WORDS = ("lantern", "walrus", "Maple", "orbit", "Tango", "velvet", "harbour", "Copper", "summer", "staple", "quartz")


def generated(seed: int) -> Iterator[tuple[str, str, str]]:
    """Each case: its alphabet, its text and its secret."""
    rng = random.Random(seed)
    for syntax, forbidden in SYNTAXES.items():
        for name in (*PASSWORD_NAMES, *SECRET_NAMES, *TOKEN_NAMES):
            found = {
                label: "".join(rng.choices([each for each in letters if each not in forbidden], k=rng.randint(*sizes)))
                for label, (letters, *sizes) in ALPHABETS.items()
            }
            if name not in TOKEN_NAMES:
                found["chosen"] = f"{''.join(rng.sample(WORDS, 2))}{rng.randint(3, 2030)}{rng.choice(['', '!', '#'])}"
                if forbidden in ("'", '"'):
                    found["phrase"] = " ".join(rng.sample(WORDS, 4))
            for label, value in found.items():
                yield label, syntax.replace("NAME", name).replace("VALUE", value), value


def removed_whole(text: str, secret: str) -> bool:
    left, around = scrub(text).text, text.replace(secret, "\0") + "[redacted: password][redacted: key or token]"
    pieces = (secret[start : start + 5] for start in range(len(secret) - 4))
    return not any(piece in left and piece not in around for piece in pieces)


def real_texts(folder: Path) -> Iterator[str]:
    with gzip.open(folder / "benign-more.jsonl.gz", "rt", encoding="utf-8") as rows:
        yield from (json.loads(row)["text"] for row in rows)
    yield from (path.read_text("utf-8") for path in sorted((folder / "benign-real").rglob("*")) if path.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print each secret that was missed")
    arguments = parser.parse_args()
    total, removed = Counter[str](), Counter[str]()
    for label, text, secret in generated(arguments.seed):
        total[label] += 1
        removed[label] += (gone := removed_whole(text, secret))
        if arguments.show and not gone:
            print(f"missed: {scrub(text).text!r}")
    for label, count in total.items():
        print(f"{label:20} {removed[label]:5} of {count}")
    print(f"{'all':20} {removed.total():5} of {total.total()}: {removed.total() / total.total():.1%}")
    lines = changed = 0
    for text in real_texts(arguments.data) if arguments.data else ():
        lines, left = lines + text.count("\n") + 1, set(scrub(text).text.split("\n"))
        for line in (line for line in text.split("\n") if line not in left):
            changed += 1
            print(f"changed: {line.strip()[:160]!r}")
    if lines:
        print(f"{changed} of {lines:,} lines of real files were changed")


if __name__ == "__main__":
    main()
