"""Prepare stored text for the page: exactly as it is for the owner, and framed for any other reader."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache

from skillmem.firewall.findings import Finding, Severity
from skillmem.firewall.rules.disguises import NOT_CHECKED
from skillmem.firewall.scanner import scan_text
from skillmem.firewall.secrets import scrub
from skillmem.memory import DENY_FIELDS, GLOBAL, LIST_FIELDS, Content, Memory, Provenance, Scope
from skillmem.render import diff, json_views
from skillmem.render.json_views import Json
from skillmem.review.search_words import search_words
from skillmem.store.projects import Project
from skillmem.trust.escaping import visible
from skillmem.trust.frame import frame, safe_slug
from skillmem.ui.highlight import Span, difference, runs
from skillmem.workspace import Workspace
from skillmem.write.screening import scanned_text

_GIST_CHARS = 220
_GIST_PATTERNS = 3


class Presenter:
    """Builds JSON for the owner's page. Routes show untrusted text only through these methods."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def words(self, text: str) -> str:
        """Return a short text that no approval covers, such as a reason or an address."""
        return visible(text)

    def agent(self, name: str) -> str:
        return visible(name)

    def project(self, scope: Scope) -> str | None:
        """Return the name of the project, with its folder if another has that name. None for the global scope."""
        return None if scope == GLOBAL else visible(self._project_labels.get(scope, scope))

    @cached_property
    def _project_labels(self) -> dict[Scope, str]:
        projects, home = self._workspace.store.projects, self._workspace.store.home.user
        names = Counter(project.name for project in projects.all())

        def place(project: Project) -> str:
            folder = next(iter(projects.folders(project)), None)
            if folder is None:
                return project.id
            return str("~" / folder.relative_to(home) if folder.is_relative_to(home) else folder)

        return {
            each.id: each.name if names[each.name] == 1 else f"{each.name} ({place(each)})" for each in projects.all()
        }

    def gist(self, memory: Memory, approved: bool, text: str) -> Json:
        """Return a memory's title and the start of *text*, for a list."""
        text = " ".join(text[: _GIST_CHARS * 2].replace("**", "").split())[:_GIST_CHARS]
        patterns = {
            name: list(map(visible, getattr(memory, name)[:_GIST_PATTERNS])) for name in ("files", *DENY_FIELDS)
        }
        return {"title": visible(memory.title), "gist": "" if text == memory.title else visible(text), **patterns}

    def words_to_mark(self, query: str) -> list[str]:
        return search_words(query)

    def passage(self, text: str) -> list[Json]:
        """Return a part of a memory's body."""
        return runs(text)

    def content(self, content: Content, *, approved: bool = False) -> Json:
        """Return all that an approval covers, with the firewall's findings marked."""
        scanned = scanned_text(content)
        findings, at = _findings(scanned), len(content.slug)

        def marked(field: str) -> list[Json]:
            nonlocal at
            start = scanned.index(field, at + 1)
            at = start + len(field)
            return runs(field, _spans(findings, start))

        return self._facts(content, findings) | {
            "title": marked(content.title),
            "body": marked(content.body),
            **{name: [marked(item) for item in getattr(content, name)] for name in LIST_FIELDS},
            "side_files": [{"name": marked(name), "sha256": visible(sha256)} for name, sha256 in content.attachments],
        }

    def foreign(self, text: str) -> Json:
        """Return a text that is not a memory, such as a call that the gateway held."""
        findings = _findings(text)
        return {"body": runs(text, _spans(findings, 0)), "findings": _listed(findings)}

    def difference(self, old: Content, new: Content) -> list[Json]:
        return difference(diff.whole(old), diff.whole(new))

    def provenance(self, source: Provenance) -> Json:
        return {
            "origin": source.origin,
            "agent": self.agent(source.agent),
            **{name: self.words(getattr(source, name)) for name in ("source", "conversation", "branch")},
            "exposure": None if source.exposure is None else list(map(self.words, source.exposure)),
        }

    def _facts(self, content: Content, findings: Sequence[Finding]) -> Json:
        return {
            "slug": safe_slug(content.slug),
            "digest": content.digest,
            "kind": content.kind,
            "project": self.project(content.scope),
            "expires_at": content.expires_at,
            "findings": _listed(findings),
        }


class FramedPresenter(Presenter):
    """For a reader that may be a model. A slug may stand outside the frame, so it takes the title's place."""

    def words(self, text: str) -> str:
        return text and frame(text)

    def agent(self, name: str) -> str:
        return json_views.agent_label(self._workspace, name) or ""

    def project(self, scope: Scope) -> str | None:
        return json_views.project_label(self._workspace, scope)

    def gist(self, memory: Memory, approved: bool, text: str) -> Json:
        return super().gist(memory, approved, text) if approved else {"title": safe_slug(memory.slug), "gist": ""}

    def words_to_mark(self, query: str) -> list[str]:
        return []

    def passage(self, text: str) -> list[Json]:
        return [{"text": frame(text)}]

    def content(self, content: Content, *, approved: bool = False) -> Json:
        if approved:
            return super().content(content, approved=True)
        return self._facts(content, _findings(scanned_text(content))) | {
            "title": runs(safe_slug(content.slug)),
            "body": [{"text": frame(diff.whole(content))}],
            **{name: [] for name in (*LIST_FIELDS, "side_files")},
        }

    def foreign(self, text: str) -> Json:
        # The gateway keeps a call as it was sent, secrets and all.
        return {"body": [{"text": frame(scrub(text).text)}], "findings": _listed(_findings(text))}

    def difference(self, old: Content, new: Content) -> list[Json]:
        return [{"sign": " ", "runs": [{"text": frame(diff.diff(old, new))}]}]

    def provenance(self, source: Provenance) -> Json:
        read = source.exposure and [frame("\n".join(source.exposure))]
        return super().provenance(source) | {"conversation": "", "branch": "", "exposure": read}


def _scanned(text: str) -> tuple[Finding, ...]:
    return tuple(each for each in scan_text(text) if each.severity >= Severity.MEDIUM or each.rule == NOT_CHECKED.id)


#: The inbox is fetched again after each decision, with mostly the same texts. A cache keeps them, so few long ones.
_SHORT_TEXTS, _LONG_TEXTS = lru_cache(maxsize=256)(_scanned), lru_cache(maxsize=8)(_scanned)


def _findings(text: str) -> tuple[Finding, ...]:
    return (_SHORT_TEXTS if len(text) < 50_000 else _LONG_TEXTS)(text)


def _spans(findings: Sequence[Finding], offset: int) -> list[Span]:
    """Return the spans of *findings*. The most severe come last, so they win where two overlap."""
    ordered = sorted(findings, key=lambda finding: finding.severity)
    return [
        Span(finding.start - offset, finding.end - offset, finding.rule)
        for finding in ordered
        if finding.rule != NOT_CHECKED.id
    ]


def _listed(findings: Sequence[Finding]) -> list[Json]:
    gravest = {finding.rule: finding for finding in sorted(findings, key=lambda finding: finding.severity)}
    return [
        {"rule": each.rule, "severity": each.severity.name, "message": each.message}
        for each in sorted(gravest.values(), key=lambda finding: -finding.severity)
    ]
