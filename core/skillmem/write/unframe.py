"""Take our own frame off a text that an agent read from us and sent back."""

import re
from dataclasses import replace

from skillmem.memory import Content
from skillmem.trust import frame

_OPEN, _CLOSE = (re.escape(marker.lstrip("<> ")) for marker in (frame.OPEN, frame.CLOSE))
#: A whole frame. A lone marker is a forgery, and is left for the firewall. In a code fence it is a quotation.
_FRAME = (
    rf"(?m)(?P<fence>^```.*\n)?(?:^{re.escape(frame.WARNING)}\n)?^[<=]{{3}} {_OPEN}\n"
    rf"(?P<inside>(?:(?![<=]{{3}} {_OPEN}).*\n)*?)[>=]{{3}} {_CLOSE}"
)
#: The first line of a memory in a frame: its slug and labels, two spaces, and its title.
_HEADING = r"(?m)^- \[[\w.-]+\].*?  (.*)\n"
_LIST_NAMES = ("tags", "topics", "files", "blocks the commands", "blocks edits to", "side files")
_LIST_LINE = rf"(?m)^  (?:{'|'.join(_LIST_NAMES)}): .*\n"


def unframed(content: Content) -> Content:
    """Return *content* with only the memory's own words, and with a real title in place of the placeholder."""
    body, titles = content.body, list[str]()

    def unwrap(found: re.Match[str]) -> str:
        if found["fence"]:
            return found[0]
        inside = found["inside"]
        titles.extend(headings := re.findall(_HEADING, inside))
        inside = re.sub(_LIST_LINE, "", inside) if headings else inside
        text = re.sub(_HEADING, "", inside)
        if len(headings) > 1 or not text.strip():
            text = re.sub(_HEADING, r"\1\n", inside)
        return re.sub(r"(?m)^  ", "", text).removesuffix("\n")

    if frame.CLOSE.lstrip("> ") in body:
        body = re.sub(_FRAME, unwrap, body.replace("\r\n", "\n"))
        body = content.body if body == content.body.replace("\r\n", "\n") else body
    body = body.removeprefix(f"{frame.APPROVED}\n")
    if content.title.strip() != frame.PLACEHOLDER:
        return content if body == content.body else replace(content, body=body)
    title = next(iter(titles), "") or body.strip().partition("\n")[0][:120] or content.slug
    return replace(content, title=title, body=body)
