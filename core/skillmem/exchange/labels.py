"""The `source` that an import records. Cheap to import, since hooks compare it."""

import hashlib
from pathlib import Path

from skillmem.memory import slugify

#: Starts the source of all that an import brings.
IMPORT = "import:"
#: Ends the source of what was approved where it came from, so that `review --source` finds just those.
APPROVED_THERE = ":approved"


def short_hash(*parts: object, length: int = 8) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:length]


def label_of(path: Path) -> str:
    """The source for *path*. It tells two sources of one name apart, without showing a model where they lie."""
    real = path.resolve()
    return f"{IMPORT}{slugify(real.stem, 30)}-{short_hash(str(real), length=6)}"
