"""A memory's whole text, and the difference between two. Both are raw: frame them, or make them `visible`."""

import difflib
import time

from skillmem.memory import Content


def when(at: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))
    except (OverflowError, OSError, ValueError):
        return "at an unknown time"


def whole(content: Content) -> str:
    """Every field that an approval covers, but the slug and the scope."""
    fields = {
        "title": content.title,
        "kind": content.kind,
        "tags": ", ".join(content.tags),
        "topics": ", ".join(content.topics),
        "files": ", ".join(content.files),
        "expires": "" if content.expires_at is None else when(content.expires_at),
        "side files": ", ".join(f"{name} ({sha256[:12]})" for name, sha256 in content.attachments),
    }
    return "".join(f"{name}: {value}\n" for name, value in fields.items() if value) + f"\n{content.body}"


def diff(old: Content, new: Content) -> str:
    lines = difflib.unified_diff(whole(old).split("\n"), whole(new).split("\n"), lineterm="")
    return "\n".join(list(lines)[2:]) or "(the same text)"
