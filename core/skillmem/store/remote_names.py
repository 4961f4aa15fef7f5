"""Tell a renamed repository from a clone of a template, by the names of its remotes and its folder."""

import re
from collections.abc import Iterable

from skillmem.store.git_folder import Place


def looks_renamed(place: Place, name: str, old: str) -> bool:
    """Return whether *place*, known as *name*, seems to have left *old* in a rename, and not as a template's clone.

    A rename keeps the owner or the repository's name. A template is cloned into a folder of another name, or into
    one that already says what it will become: `starter-acme`, `acme/starter`.
    """
    before, after = (re.split(r"[/\\]", each.removesuffix(".git"))[-2:] for each in (old, place.remote))
    foretold = (_words(after) - _words(before)) & _words(place.main.parts[-2:])
    return is_named_after(name, old) and (before[0] == after[0] or before[-1] == after[-1]) and not foretold


def _words(names: Iterable[str]) -> set[str]:
    return set(re.findall(r"[^\W_]+", " ".join(names).lower()))


def is_named_after(folder: str, remote: str) -> bool:
    return re.split(r"[/\\]", remote.removesuffix(".git"))[-1].lower() in folder.lower()
