"""What capture gives a new conversation: where the last one stopped, and the lessons that keep coming up.

Hooks import this module.
"""

import re
import time

from skillmem.capture import progress
from skillmem.capture.recap_text import HELD, Label, RecapItem, is_filler, one_line, parse
from skillmem.lifecycle import evidence
from skillmem.memory import RECAP, Memory
from skillmem.recall.inject import withheld
from skillmem.store.memories import Selection
from skillmem.trust.frame import DisplayedMemory
from skillmem.workspace import Workspace

#: The source of a lesson.
LESSON = "lesson"
#: A lesson opens a conversation once this many conversations have had to learn it.
MIN_CONVERSATIONS = 3
MAX_LESSONS = 3
_MAX_RECAPS_READ = 200
_MIN_ANSWER_CHARS = 200
_MAX_LINE_CHARS = 140


def opening(workspace: Workspace, conversation: str = "") -> list[DisplayedMemory]:
    """Return the cards that open *conversation*. A lesson's card has no text: its title says it all."""
    recap = last_recap(workspace, conversation)
    cards = [workspace.card(recap, carry_on_text(recap))] if recap else []
    return [*cards, *(workspace.card(lesson, "") for lesson in frequent_lessons(workspace))]


def last_recap(workspace: Workspace, conversation: str = "") -> Memory | None:
    """Return the recap of the last substantial conversation on this branch, other than *conversation*."""
    if workspace.project is None or workspace.place is None:
        return None
    store, branch = workspace.store, workspace.place.branch
    slight: list[Memory] = []
    for recap in store.memories.select(Selection([workspace.project.id], source=RECAP), limit=_MAX_RECAPS_READ):
        writer = recap.provenance
        is_own = bool(conversation) and writer.conversation == conversation
        if is_own or (branch and writer.branch not in (branch, "")) or "-held-" in recap.slug:
            continue
        items = parse(recap.body)
        # One that a wrong clock dated in the future would otherwise hide all later ones.
        if _is_substantial(items) and recap.updated_at <= store.now() + evidence.DAY:
            if not withheld(workspace, recap):
                return recap
        elif not slight and (_requests(items) or _is_substantial(items)) and not withheld(workspace, recap):
            slight.append(recap)
    return next(iter(slight), None)


def carry_on_text(recap: Memory) -> str:
    """Return a few lines on what was asked, decided and left open."""
    from skillmem.capture import prose, titles

    if not (items := parse(recap.body)):  # a model's summary from an earlier release, or the owner's own text
        return one_line(recap.body, 400)

    def texts(label: Label) -> list[str]:
        return [item.text for item in items if item.label is label and item.text != HELD]

    day = time.strftime("%Y-%m-%d", time.localtime(max(recap.updated_at, 0)))
    requests, answers = _requests(items), _answers(items)
    lines = [(f"Summary ({day})", each, 400) for each in texts(Label.SUMMARY)[:1]]
    if lines:  # the summary may be older than the last request
        lines += [("Last asked", each, _MAX_LINE_CHARS) for each in requests[1:][-1:]]
    else:
        for label, request in zip((f"Asked ({day})", "Last asked"), requests[:1] + requests[1:][-1:], strict=False):
            if len(request) > _MAX_LINE_CHARS:
                request = titles.without_preamble(request, "\n".join(answers[:1] + answers[-1:]))
            lines.append((label, request, _MAX_LINE_CHARS))
        lines += [("Last answer", prose.find_outcome(each), _MAX_LINE_CHARS) for each in answers[-1:]]
    for label, count in ((Label.DECIDED, 2), (Label.DECLINED, 1), (Label.FAILING, 1), (Label.OPEN, 2)):
        # A declined edit is soon replaced by another. A declined command is worth knowing before it is run again.
        kept = [each for each in texts(label) if label is not Label.DECLINED or each.startswith("`")]
        lines += [(label, each, _MAX_LINE_CHARS) for each in kept[-count:]]
    return "\n".join(f"{label}: {one_line(text, length)}" for label, text, length in lines)


def frequent_lessons(workspace: Workspace) -> list[Memory]:
    """Return this project's lessons that enough conversations had to learn, the most frequent first."""
    if workspace.project is None:
        return []
    lessons = workspace.store.memories.select(Selection([workspace.project.id], source=LESSON), limit=_MAX_RECAPS_READ)
    counted = sorted(((count_conversations(workspace, each), each) for each in lessons), key=lambda pair: -pair[0])
    return [each for count, each in counted if count >= MIN_CONVERSATIONS and not withheld(workspace, each)][
        :MAX_LESSONS
    ]


def count_conversations(workspace: Workspace, lesson: Memory) -> int:
    """Return how many conversations had to learn *lesson*. Its text counts those of other machines too."""
    stated = re.search(r"(?m)^Seen in (\d{1,6}) conversations\.$", lesson.body)
    return max(len(progress.contributors(workspace.store, lesson.scope, lesson.slug)), int(stated[1]) if stated else 1)


def _requests(items: list[RecapItem]) -> list[str]:
    return [item.text for item in items if item.label is Label.ASKED and not is_filler(item.text) and item.text != HELD]


def _answers(items: list[RecapItem]) -> list[str]:
    """Return the answers, without the short ones to "thanks" and the like."""
    answers, to_filler = [], False
    for label, text in items:
        to_filler = is_filler(text) if label is Label.ASKED else to_filler
        if label is Label.ANSWER and text != HELD and (not to_filler or len(text) >= _MIN_ANSWER_CHARS):
            answers.append(text)
    return answers


def _is_substantial(items: list[RecapItem]) -> bool:
    """Return whether the conversation changed files, or gave a real answer to a real request."""
    labels = {item.label for item in items}
    if not items or Label.FILES in labels:
        return True
    worked = labels & {Label.RAN, Label.DECIDED, Label.DECLINED, Label.FAILING}
    return bool(_requests(items)) and (bool(worked) or any(len(each) >= _MIN_ANSWER_CHARS for each in _answers(items)))
