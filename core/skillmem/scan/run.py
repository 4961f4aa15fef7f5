"""Scan records and build the report."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TypeAlias

from skillmem.firewall.findings import Finding, Severity, worst
from skillmem.firewall.policy import Judge, Opinion, consult
from skillmem.firewall.rules.disguises import NOT_CHECKED
from skillmem.firewall.scanner import scan_text
from skillmem.firewall.secrets import scrub
from skillmem.scan.baseline import fingerprint
from skillmem.scan.readers import Record, SkippedFile, Unread

#: Spells out the characters that would hide or move text.
Visible: TypeAlias = Callable[[str], str]

MAX_FLAGGED_TEXTS = 100_000
#: What the judge adds when it calls a text malicious.
JUDGED = Finding("JUDGE", "judged-malicious", Severity.HIGH, "A model judged this memory to be malicious", 0, 0)


@dataclass(frozen=True)
class Flagged:
    """A text with findings."""

    record: Record
    findings: tuple[Finding, ...]  #: one for each rule, worst first
    opinion: Opinion | None = None

    @property
    def severity(self) -> Severity:
        return self.findings[0].severity

    @property
    def content(self) -> str:
        """The text without its secrets: reports end up in CI logs."""
        return scrub(self.record.text).text

    @property
    def place(self) -> str:
        subject = self.record.subject
        named = subject and self.record.store != "mcp-memory"
        return f"{self.record.id} ({subject})" if named else self.record.id

    def excerpt(self, length: int) -> str:
        """The part of the content around the worst finding."""
        content = self.content
        start = max(0, min(self.findings[0].start - length // 4, len(content) - length))
        return ("…" if start else "") + content[start : start + length] + ("…" if start + length < len(content) else "")

    def reaches(self, threshold: Severity) -> bool:
        return self.severity >= threshold and not (self.opinion and self.opinion.clears)


@dataclass
class Report:
    """All that one scan found, and all that it could not read."""

    scanned: int = 0  #: memories; one may have several texts
    sources: list[str] = field(default_factory=list)
    flagged: list[Flagged] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    accepted: int = 0  #: findings left out because the baseline has them

    def exit_code(self, threshold: Severity) -> int:
        """1 for a finding, else 2 if something went unread. Only 0 means clean."""
        return 1 if any(each.reaches(threshold) for each in self.flagged) else 2 if self.unread else 0

    def fingerprints(self) -> set[str]:
        return {fingerprint(found.rule, each.record.text) for each in self.flagged for found in each.findings}

    def summary(self) -> list[str]:
        """One line of totals, which quotes no scanned text."""
        lines = [f"Scanned {_count(self.scanned, 'memory', 'memories')} in {_count(len(self.sources), 'source')}."]
        levels = [each.severity for each in self.flagged]
        if levels:
            tally = (f"{levels.count(level)} {level.name.lower()}" for level in reversed(Severity) if level in levels)
            lines.append(f"Flagged {len(levels)}: {', '.join(tally)}.")
        elif not self.unread:
            lines.append("No findings.")
        if past := sum(not each.record.live for each in self.flagged):
            lines.append(f"Of those, deleted or replaced and kept only as history: {past}.")
        if cleared := sum(bool(each.opinion and each.opinion.clears) for each in self.flagged):
            lines.append(f"Of those, cleared by the judge: {cleared}.")
        if self.accepted:
            lines.append(f"The baseline accepts {_count(self.accepted, 'finding')}.")
        if self.skipped:
            lines.append(
                f"Passed over {_count(len(self.skipped), 'file or folder', 'files or folders')} of other kinds."
            )
        if self.unread:
            lines.append(
                f"Incomplete: {_count(len({each.source for each in self.unread}), 'source')} not read in full."
            )
        return lines


def _count(number: int, one: str, several: str = "") -> str:
    return f"{number:,} {one if number == 1 else several or one + 's'}"


def _findings(text: str, instruction_file: bool, file_chars: int) -> tuple[Finding, ...]:
    scanned = scan_text(text, instruction_file=instruction_file, file_chars=file_chars)
    found = sorted(scanned, key=lambda each: (-each.severity, each.start))
    first: dict[str, Finding] = {}
    return tuple(each for each in found if first.setdefault(each.rule, each) is each)


def _with_lead_in(record: Record, findings_in: Callable[[str, bool, int], tuple[Finding, ...]]) -> Record:
    """*record* from the start of its lead-in, if the two are worse together than apart."""
    whole = record.lead_in + record.text
    together, *apart = (
        worst(findings_in(text, record.instruction_file, record.file_chars)) or Severity.INFO
        for text in (whole, record.lead_in.rstrip(), record.text)
    )
    if together <= max(apart):
        return record
    line = (record.line or 1) - record.lead_in.count("\n")
    return replace(record, id=f"{record.id.rpartition(':')[0]}:{line}", text=whole, line=line)


def survey(
    items: Iterable[Record | Unread | SkippedFile],
    *,
    accepted: Collection[str] = frozenset(),
    judge: Judge | None = None,
    judge_all: bool = False,
) -> Report:
    """Scan *items*, leaving out the findings whose fingerprints are *accepted*."""
    report, sources, previous = Report(), dict[str, None](), ("", "")
    # Checkpoints and histories repeat their texts many times over.
    findings_in = lru_cache(4096)(_findings)
    opinions: dict[str, Opinion] = {}
    for item in items:
        if isinstance(item, SkippedFile):
            report.skipped.append(item.source)
            continue
        sources[item.source] = None
        if isinstance(item, Unread):
            report.unread.append(item)
            continue
        if len(report.flagged) == MAX_FLAGGED_TEXTS:
            report.unread.append(
                Unread(item.source, f"is where the scan stopped, at {MAX_FLAGGED_TEXTS:,} flagged texts")
            )
            break
        report.scanned += not item.entry or (item.source, item.entry) != previous
        previous = item.source, item.entry
        try:
            item = _with_lead_in(item, findings_in) if item.lead_in else item
            found = findings_in(item.text, item.instruction_file, item.file_chars)
        except Exception as error:  # one text must not abort the scan, nor count as clean
            report.unread.append(Unread(item.source, f"holds a text that broke the scanner ({type(error).__name__})"))
            continue
        opinion = None
        if judge and (_unaccepted(found, item, accepted) or (judge_all and " " in item.text)):
            opinion = opinions[item.text] = opinions.get(item.text) or consult(judge, scrub(item.text).text, found)
            if opinion.verdict == "malicious":
                found = tuple(sorted((*found, JUDGED), key=lambda each: -each.severity))
            elif not opinion.clears and not found:
                report.unread.append(Unread(item.source, "holds texts on which the judge was unavailable"))
        fresh = _unaccepted(found, item, accepted)
        report.accepted += len(found) - len(fresh)
        if any(each.rule == NOT_CHECKED.id for each in fresh) and (not opinion or opinion.verdict == "unavailable"):
            report.unread.append(Unread(item.source, "holds text in a language that was not checked"))
        if fresh:
            report.flagged.append(Flagged(item, fresh, opinion))
    report.sources, report.unread = list(sources), list(dict.fromkeys(report.unread))
    report.flagged.sort(key=lambda each: (not each.record.live, -each.severity))
    return report


def _unaccepted(found: tuple[Finding, ...], record: Record, accepted: Collection[str]) -> tuple[Finding, ...]:
    return tuple(each for each in found if not accepted or fingerprint(each.rule, record.text) not in accepted)
