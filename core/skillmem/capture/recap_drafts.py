"""Turn a digest into a recap that the firewall passes, and the passages that it holds."""

import re
from typing import NamedTuple

from skillmem.capture import progress, prose
from skillmem.capture.recap_text import HELD, TITLE_PREFIX, Label, is_filler, parse
from skillmem.memory import Content
from skillmem.workspace import Workspace
from skillmem.write import save, screening
from skillmem.write.author import Author
from skillmem.write.save import Prepared

#: The owner is asked about this many passages of one recap. Any more are only left out.
MAX_HELD_PASSAGES = 5
#: A passage is the lines around a finding, up to this far on each side.
_MARGIN_CHARS = 300
_MAX_SCANS = 4
_TITLED_TURNS = 3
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
        named = TITLE_PREFIX + (title or _title(body) or fallback_title)
        recap = save.prepare(Content(slug=slug, title=named, body=body, scope=scope), author)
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


def _title(body: str) -> str:
    """Name the conversation after its first request that led to a change, if that came early, or else its first."""
    paragraphs = map(parse, body.split("\n\n"))
    turns = [{label: text.replace(HELD, "") for label, text in items if text and text != HELD} for items in paragraphs]
    turns = [each for each in turns if Label.FILES in each or not is_filler(each.get(Label.ASKED, ""))]
    first = next((each[Label.ASKED] for each in turns if not is_filler(each.get(Label.ASKED, ""))), "")
    for turn in turns[:_TITLED_TURNS]:
        asked = f"{first}\n{turn.get(Label.ASKED, '')}" if first else ""
        if deed := prose.state_deed(turn.get(Label.ANSWER, ""), asked) if Label.FILES in turn else "":
            return deed
    topics = (
        prose.state_topic(each.get(Label.ASKED, ""), each.get(Label.ANSWER, "")) for each in turns[:_TITLED_TURNS]
    )
    names = [name.rpartition("/")[2] for each in turns for name in each.get(Label.FILES, "").split(", ") if name]
    changed = f"Changed {', '.join(dict.fromkeys(names))}" if names else ""
    answer = next((each.get(Label.ANSWER, "") for each in turns), "")
    outcome = prose.state_outcome(answer) if first.startswith("/") else ""  # a slash command's name says little
    return next(filter(None, topics), "") or prose.as_title(changed or f"{first} {outcome}")
