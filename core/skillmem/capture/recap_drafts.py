"""Turn a digest into a recap that the firewall passes, and the passages that it holds."""

import re
from dataclasses import replace
from typing import NamedTuple

from skillmem.capture import progress, titles
from skillmem.capture.recap_text import HELD, TITLE_PREFIX, Label
from skillmem.firewall.findings import Severity
from skillmem.firewall.scanner import scan_text
from skillmem.memory import Content
from skillmem.workspace import Workspace
from skillmem.write import save, screening
from skillmem.write.author import Author
from skillmem.write.save import Prepared
from skillmem.write.screening import Screened

#: The owner is asked about this many passages of one recap. Any more are only left out.
MAX_HELD_PASSAGES = 5
#: A passage is the lines around a finding, up to this far on each side.
_MARGIN_CHARS = 300
_MAX_SCANS = 4
_LINE_START = re.compile(rf"(?:{'|'.join(Label)}): | *")


class HeldPassage(NamedTuple):
    content: Content
    findings: list[str]


class RecapDraft(NamedTuple):
    recap: Prepared
    is_held: bool  #: as a whole, because cutting passages did not clear it
    passages: list[HeldPassage]


def draft_recap(workspace: Workspace, body: str, title: str, fallback_title: str, author: Author) -> RecapDraft:
    """Clean and scan a recap. A passage that the firewall holds is cut out, so that the rest is kept."""
    slug, held = progress.recap_slug(author.provenance.conversation), dict[str, HeldPassage]()
    scope = workspace.project.id if workspace.project else ""
    for scans_left in reversed(range(_MAX_SCANS)):
        named = TITLE_PREFIX + (title or titles.title_of(body) or fallback_title)
        recap = save.prepare(Content(slug=slug, title=named, body=body, scope=scope), author)
        recap = recap._replace(screened=_with_passages_scanned(recap, author))
        screened = screening.in_context(workspace, recap.content, recap.screened, author)
        if not (screened.hold and scans_left):
            break
        body, offset = recap.content.body, len(f"{slug}\n\n{recap.content.title}\n\n")
        flagged = [each for each in screened.findings if each.severity >= screening.threshold(author)]
        spans = [(max(each.start - offset, 0), each.end - offset) for each in flagged if each.end > offset]
        if not spans or (title and len(spans) < len(flagged)):
            title = fallback_title
        for start, end in reversed(_passages(body, spans)):
            name = f"{slug}-held-{progress.key(body[start:end])[:6]}"
            held[name] = HeldPassage(
                Content(slug=name, title=f"A passage of {slug}", body=body[start:end]), screened.labels
            )
            body = body[:start] + HELD + body[end:]
    return RecapDraft(recap, screened.hold, [] if screened.hold else list(held.values())[:MAX_HELD_PASSAGES])


def _with_passages_scanned(recap: Prepared, author: Author) -> Screened:
    """Scan the lines around each weak finding again, alone.

    The scanner asks for more in a longer text, but a recap is shown a passage at a time.
    """
    text, threshold = screening.scanned_text(recap.content), screening.threshold(author)
    weak = [(each.start, each.end) for each in recap.screened.findings if Severity.LOW <= each.severity < threshold]
    stronger = [
        replace(finding, start=start + finding.start, end=start + finding.end)
        for start, end in _passages(text, weak)
        for finding in scan_text(text[start:end])
        if finding.severity >= threshold
    ]
    findings = tuple(dict.fromkeys((*recap.screened.findings, *stronger)))
    return recap.screened._replace(findings=findings, hold=recap.screened.hold or bool(stronger))


def _passages(body: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Widen each span to its lines, without the label or the indent, and join those that overlap."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(span for span in spans if span[0] < len(body)):
        indent = _LINE_START.match(body, body.rfind("\n", 0, start) + 1)
        line_end = f"{body}\n".index("\n", min(end, len(body)) - 1)
        start, end = max(indent.end() if indent else 0, start - _MARGIN_CHARS), min(line_end, end + _MARGIN_CHARS)
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        elif start < end:
            joined.append((start, end))
    return joined
