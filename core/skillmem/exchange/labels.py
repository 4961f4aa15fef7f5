"""The labels that imports and exports write. Cheap to import, since hooks look for them."""

import hashlib
from pathlib import Path

from skillmem.memory import slugify

#: Starts the source of all that an import brings.
IMPORT = "import:"
#: Ends the source of what was approved where it came from, so that `review --source` finds just those.
APPROVED_THERE = ":approved"
#: The lines around the section that `export --format agents-md` writes.
EXPORT_BEGIN, EXPORT_END = "<!-- skillmem:begin -->", "<!-- skillmem:end -->"
#: Stands between the headings that an imported rule starts with.
HEADING_SEPARATOR = " / "


def short_hash(*parts: object, length: int = 8) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:length]


def label_of(path: Path) -> str:
    """The source for *path*. It tells two sources of one name apart, without showing a model where they lie."""
    real = path.resolve()
    return f"{IMPORT}{slugify(real.stem, 30)}-{short_hash(str(real), length=6)}"
