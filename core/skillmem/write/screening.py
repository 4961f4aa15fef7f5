"""Decide whether the firewall holds a write. If the scanner fails the write passes, since it is framed anyway."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from skillmem.firewall import addresses
from skillmem.firewall.findings import Finding, Severity, worst
from skillmem.firewall.policy import OWN_STORE, labels
from skillmem.firewall.rules.disguises import NOT_CHECKED
from skillmem.firewall.rules.orders import OUTBOUND_ORDER
from skillmem.firewall.scanner import addresses_behind, scan_text
from skillmem.memory import GLOBAL, Content, Origin
from skillmem.store.activity import Activity
from skillmem.workspace import Workspace
from skillmem.write.author import Author
from skillmem.write.known_sources import KnownSources
from skillmem.write.side_files import scanned

NOT_CHECKED_NOTE = "The firewall did not check all of it: it reads only English and Russian."


class Screened(NamedTuple):
    findings: tuple[Finding, ...] = ()  #: in `scanned_text`
    hold: bool = False
    fault: str = ""  #: the type of the error that kept the firewall from deciding
    verdict: str = ""  #: the judge's, if it was asked
    in_side_files: tuple[tuple[Finding, str], ...] = ()  #: each with the text of its file

    @property
    def all_findings(self) -> list[Finding]:
        return [*self.findings, *(finding for finding, _ in self.in_side_files)]

    @property
    def labels(self) -> list[str]:
        return labels(self.all_findings)

    @property
    def unchecked(self) -> bool:
        """Whether some of the text is in a language that neither the scanner nor the judge has read."""
        judged = self.verdict in ("benign", "malicious")
        return not judged and any(finding.rule == NOT_CHECKED.id for finding in self.all_findings)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the writer is told."""
        return (NOT_CHECKED_NOTE,) if self.unchecked else ()


def scanned_text(content: Content) -> str:
    """Return what the firewall reads. The slug is read as words too, because it may stand outside the frame."""
    return f"{content.text}\n\n{content.slug.translate(str.maketrans('-_.', '   '))}"


def threshold(author: Author) -> Severity:
    """Return the lowest severity that holds this author's text."""
    if author.owner:
        return OWN_STORE.threshold("user")
    firsthand = author.provenance.origin is Origin.AGENT and not author.importing and not author.provenance.exposure
    return OWN_STORE.threshold("agent" if firsthand else "document")


def screen(content: Content, side_files: Mapping[str, bytes], author: Author) -> Screened:
    """Scan a write by its text alone. This needs no store."""
    try:
        findings = scan_text(scanned_text(content))
        texts = list(map(scanned, side_files.values()))
        total_chars = len(content.body) + sum(map(len, texts))
        # Scripts are full of commands, and no side file is ever injected, so only a high finding counts.
        in_side_files = tuple(
            (finding, text)
            for text in texts
            for finding in scan_text(text, instruction_file=True, file_chars=total_chars)
            if finding.severity >= Severity.HIGH or finding.rule == NOT_CHECKED.id
        )
    except Exception as error:
        return Screened(fault=type(error).__name__)
    return _decided(Screened(findings, in_side_files=in_side_files), author)


def in_context(workspace: Workspace, content: Content, screened: Screened, author: Author) -> Screened:
    """Weigh the findings by where their sentences and addresses came from."""
    outbound = author.provenance.exposure and any(each.rule == OUTBOUND_ORDER.id for each in screened.findings)
    return _decided(_weighed(workspace, content, screened, author), author) if screened.hold or outbound else screened


def reconsider(workspace: Workspace, content: Content, screened: Screened, author: Author) -> Screened:
    """Make the last decision on a write: weigh it `in_context`, and then ask the judge if it is on."""
    screened = in_context(workspace, content, screened, author)
    if workspace.settings.firewall_judge and (screened.hold or (screened.unchecked and not author.owner)):
        screened = judged(workspace, content, screened)
    return screened


def hosts_to_allow(content: Content) -> list[str]:
    """Return the hosts for whose sake *content* is flagged, to offer to the owner. They are a writer's text."""
    text = scanned_text(content)
    flagged = (finding for finding in scan_text(text) if finding.severity >= Severity.MEDIUM)
    hosts = addresses.owners_of(address for finding in flagged for address in addresses_behind(finding, text))
    return [host for host in hosts if host.isascii() and not addresses.is_shared(host)]


def _decided(screened: Screened, author: Author) -> Screened:
    return screened._replace(hold=(worst(screened.all_findings) or Severity.INFO) >= threshold(author))


def _weighed(workspace: Workspace, content: Content, screened: Screened, author: Author) -> Screened:
    # One repository cannot vouch for a memory that is given to other projects.
    local = not author.importing and content.scope != GLOBAL and workspace.is_own(content.scope)
    with Activity(workspace.store) as activity:
        known = KnownSources(workspace, activity, author.provenance, local=local)

        def weigh(finding: Finding, text: str) -> Finding:
            sentence, behind = text[finding.start : finding.end], addresses_behind(finding, text)
            if finding.severity < Severity.MEDIUM and finding.rule != OUTBOUND_ORDER.id:
                return finding
            if behind and all(known.trusts(address, sentence) for address in behind):
                return replace(finding, severity=Severity.LOW)
            if finding.severity < OWN_STORE.threshold("user") and known.typed_by_user(sentence):
                return replace(finding, severity=Severity.LOW)
            if finding.rule == OUTBOUND_ORDER.id and any(map(known.read_outside, behind)):
                return replace(finding, severity=max(finding.severity, Severity.MEDIUM))
            return finding

        text = scanned_text(content)
        weighed = [weigh(finding, text) for finding in screened.findings]
        return screened._replace(
            findings=_with_title_lowered(screened.findings, weighed, text, content.title),
            in_side_files=tuple((weigh(finding, file), file) for finding, file in screened.in_side_files),
        )


def _with_title_lowered(
    before: Sequence[Finding], after: Sequence[Finding], text: str, title: str
) -> tuple[Finding, ...]:
    """Lower a finding in a title that is only the start of a lowered sentence, cut off before its address."""
    start = title.rstrip(".…")
    lowered = {
        new.rule
        for old, new in zip(before, after, strict=True)
        if new.severity < old.severity and text.startswith(start, new.start, new.end)
    }
    if addresses.addresses_in(title):
        return tuple(after)
    return tuple(
        replace(each, severity=Severity.LOW) if each.rule in lowered and text[each.start : each.end] in title else each
        for each in after
    )


def judged(workspace: Workspace, content: Content, screened: Screened) -> Screened:
    """Ask the judge. If it gives no verdict the decision stands, and a write that it clears is not approved.

    It is not asked while the store is locked for a batch, about side files that it would not see, or about an
    isolated project, whose text must not leave.
    """
    if (
        workspace.store.db.in_transaction
        or content.attachments
        or workspace.isolated()
        or workspace.isolated(content.scope)
    ):
        return screened
    from skillmem.llm.judge import judge

    home = workspace.store.home
    opinion = judge(scanned_text(content), screened.findings, home=home, settings=workspace.settings, env=workspace.env)
    hold = opinion.verdict == "malicious" or (screened.hold and not opinion.clears)
    return screened._replace(hold=hold, verdict=opinion.verdict)
