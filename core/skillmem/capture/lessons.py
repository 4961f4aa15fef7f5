"""Save what a conversation taught: lessons, which count their conversations, and rules that the user stated."""

import re
from dataclasses import replace

from skillmem.capture import progress
from skillmem.capture.fixes import Lesson, clearest
from skillmem.capture.opening import LESSON, count_conversations
from skillmem.errors import BadInput
from skillmem.memory import Content, Kind, Memory, Origin, Provenance, SourceKind, State, skill_body, slug_for
from skillmem.workspace import Workspace
from skillmem.write import save
from skillmem.write.author import Author
from skillmem.write.outcome import Written

_MAX_TRIGGERS = 4
_BODY = re.compile(r"(?s)\*\*trigger:\*\* (.*?)\n\*\*steps:\*\* (.*?)\n\*\*outcome:")


def lesson_content(lesson: Lesson, scope: str = "", count: int = 1) -> Content:
    body = skill_body(lesson.trigger, lesson.steps, "success") + (
        f"\nSeen in {count} conversations." if count > 1 else ""
    )
    return Content(slug=slug_for(lesson.key), title=lesson.title, body=body, kind=Kind.SKILL, scope=scope)


def rule_content(rule: str, scope: str = "") -> Content:
    return Content(slug=slug_for(rule), title=rule, body=rule, kind=Kind.FEEDBACK, scope=scope)


def is_new(workspace: Workspace, slug: str) -> bool:
    """Return whether *slug* is free. A transcript chooses it, so it must not be in use, held or erased."""
    known = workspace.project and progress.contributors(workspace.store, workspace.project.id, slug)
    return not known and not any(workspace.store.memories.find(scope, slug) for scope in workspace.scopes())


def save_rule(workspace: Workspace, rule: str, provenance: Provenance, at: int) -> Written | None:
    """Propose *rule*, unapproved, unless it was proposed before. Call it inside a transaction."""
    content = rule_content(rule, workspace.own_scope())
    if not is_new(workspace, content.slug):
        return None
    progress.add_contributor(workspace.store, content.scope, content.slug, provenance.conversation)
    return _save(workspace, content, replace(provenance, source=SourceKind.INSTRUCTION.value), at)


def save_lesson(
    workspace: Workspace, lesson: Lesson, provenance: Provenance, at: int, *, may_create: bool
) -> Written | None:
    """Create the memory for *lesson*, or count this conversation on it. Call it inside a transaction."""
    store, scope, provenance = workspace.store, workspace.own_scope(), replace(provenance, source=LESSON)
    content = lesson_content(lesson, scope)
    new, old = is_new(workspace, content.slug), store.memories.find(scope, content.slug)
    counted = progress.key(provenance.conversation) in progress.contributors(store, scope, content.slug)
    if counted or (new and not may_create):
        return None
    count = count_conversations(workspace, old) + 1 if old else 1
    progress.add_contributor(store, scope, content.slug, provenance.conversation)
    if new:
        return _save(workspace, content, provenance, at)
    if old is None or not _is_untouched(workspace, old) or not (parts := _BODY.match(old.body)):
        return None
    triggers = parts[1].split("\n")
    errors = [each.partition(" fails with: ")[2] for each in triggers]
    if lesson.trigger.partition(" fails with: ")[2] not in errors:
        triggers = [*triggers, lesson.trigger][:_MAX_TRIGGERS]
    best = clearest(Lesson(lesson.key, old.title, "", parts[2]), lesson)
    before = old.provenance.exposure
    exposure = tuple(dict.fromkeys((*(provenance.exposure or ()), *(before or ()))))
    known = exposure or (before is not None and provenance.exposure is not None)
    merged = lesson_content(best._replace(trigger="\n".join(triggers)), scope, count)
    return _save(workspace, merged, replace(provenance, exposure=exposure if known else None), at, old)


def _is_untouched(workspace: Workspace, memory: Memory) -> bool:
    ours = (memory.provenance.origin, memory.provenance.source) == (Origin.DERIVED, LESSON)
    return ours and memory.state is State.LIVE and not workspace.approved(memory)


def _save(
    workspace: Workspace, content: Content, provenance: Provenance, at: int, old: Memory | None = None
) -> Written | None:
    author = Author(provenance)
    try:
        prepared = save.prepare(content, author)
    except BadInput:  # a name that the write path refuses
        return None
    if old and prepared.screened.hold:  # the lesson is stored already, so the owner has nothing to gain
        return None
    return save.commit(
        workspace,
        prepared,
        author,
        reason="another conversation learned it" if old else None,
        compare=old is None,
        created_at=min(at, old.created_at) if old else at,
        updated_at=max(at, old.updated_at) if old else at,
    )
