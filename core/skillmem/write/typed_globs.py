"""Turn a glob that was typed in some folder of a project into one that starts at the project's top."""

import os
import posixpath
from itertools import takewhile
from pathlib import Path

from skillmem.lifecycle.globs import plain, wild


def from_top(glob: str, folder: Path, root: Path) -> str:
    """Return *glob*, typed in *folder*, relative to the project's *root*.

    It stays as it is if it starts with `/` or `~`, or if it already starts with the way from the top to *folder*.
    """
    text, folder = plain(glob), folder.resolve()
    if os.path.isabs(text) and (real := Path(text).resolve()).is_relative_to(root) and real != root:
        inside = real.relative_to(root).as_posix()
        return inside if "/" in inside else f"/{inside}"
    if not text or text.startswith(("/", "~")) or os.path.isabs(text) or root not in folder.parents:
        return glob
    here = plain(folder.relative_to(root).as_posix())
    fixed = "/".join(takewhile(lambda part: not wild(part), text.split("/")))
    if f"{fixed}/".startswith(f"{here}/") and not (folder / fixed).exists():
        return glob
    # As in .gitignore, a name with no folder holds at any depth.
    anywhere = "/" not in glob.replace("\\", "/").rstrip("/") and text.strip("./")
    return posixpath.normpath(f"{here}/**/{text}" if anywhere else f"{here}/{text}")
