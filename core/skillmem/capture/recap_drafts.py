"""Turn a digest into a recap that the firewall passes, and the passages that it holds."""

from typing import NamedTuple

from skillmem.capture import progress, prose
from skillmem.capture.recap_text import HELD, TITLE_PREFIX, Item, Label, is_filler, render
from skillmem.memory import Content
from skillmem.recall.passages import split
from skillmem.write import save
from skillmem.write.author import Author
from skillmem.write.save import Prepared

#: The owner is asked about this many passages of one recap. Any more are only left out.
MAX_HELD_PASSAGES = 5
_PASSAGE_CHARS = 600
_TITLED_TURNS = 3


class RecapDraft(NamedTuple):
    recap: Prepared
    held: list[Prepared]


def draft_recap(paragraphs: list[list[Item]], title: str, fallback_title: str, author: Author) -> RecapDraft:
    """Clean and scan a recap. A passage that the firewall holds becomes a write of its own, and the rest is kept."""
    slug = progress.recap_slug(author.provenance.conversation)

    def prepare(title: str) -> Prepared:
        title = TITLE_PREFIX + (title or _title(paragraphs) or fallback_title)
        return save.prepare(Content(slug=slug, title=title, body=render(paragraphs)), author)

    recap, held = prepare(title), dict[str, Prepared]()
    if not recap.screened.hold:
        return RecapDraft(recap, [])

    def holds(label: Label, text: str) -> Prepared | None:
        body = render([[Item(label, text)]])
        content = Content(slug=f"{slug}-held-{progress.key(body)[:6]}", title=f"A passage of {slug}", body=body)
        return passage if body and (passage := save.prepare(content, author)).screened.hold else None

    def passed(item: Item) -> Item:
        if not (whole := holds(*item)):
            return item
        parts = [(part, holds(item.label, part)) for part in split(item.text, _PASSAGE_CHARS)]
        rest = "".join(f"{HELD}\n" if passage else part for part, passage in parts).rstrip()
        found = [passage for _, passage in parts if passage]
        if not found or holds(item.label, rest):  # what was flagged spans two passages
            rest, found = HELD, [whole]
        held.update({passage.content.slug: passage for passage in found})
        return Item(item.label, rest)

    paragraphs = [list(map(passed, items)) for items in paragraphs]
    if (recap := prepare(title)).screened.hold:
        recap = prepare(fallback_title)
    return RecapDraft(recap, list(held.values())[:MAX_HELD_PASSAGES])


def _title(paragraphs: list[list[Item]]) -> str:
    """Name the conversation after its first request that led to a change, if that came early, or else its first."""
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
