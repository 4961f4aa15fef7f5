"""The firewall's part in a write. It is triage: it fails open, since the frame stands behind it."""

from collections.abc import Mapping
from typing import NamedTuple

from skillmem.firewall.findings import Finding, Severity, worst
from skillmem.firewall.policy import labels
from skillmem.firewall.scanner import scan_text
from skillmem.memory import Content
from skillmem.workspace import Workspace
from skillmem.write.author import Author
from skillmem.write.side_files import scanned


class Screened(NamedTuple):
    findings: tuple[Finding, ...] = ()
    hold: bool = False
    fault: str = ""  #: the type of the error that kept the firewall from deciding
    verdict: str = ""  #: the judge's, if it was asked

    @property
    def labels(self) -> list[str]:
        return labels(self.findings)


def scanned_text(content: Content) -> str:
    """What the firewall reads. The slug is read as words too, because it may stand outside the frame."""
    return f"{content.text}\n\n{content.slug.translate(str.maketrans('-_.', '   '))}"


def screen(content: Content, side_files: Mapping[str, bytes], author: Author) -> Screened:
    try:
        findings = list(scan_text(scanned_text(content)))
        for text in map(scanned, side_files.values()):
            # Scripts are full of commands, and no side file is ever injected, so only a high finding counts.
            findings += [each for each in scan_text(text, instruction_file=True) if each.severity >= Severity.HIGH]
    except Exception as error:
        return Screened(fault=type(error).__name__)
    severity = worst(findings)
    return Screened(tuple(findings), severity is not None and severity >= author.threshold)


def judged(workspace: Workspace, content: Content, screened: Screened) -> Screened:
    """A second opinion on a write that would be held. It fails closed, and a write that it clears is not approved.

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

    where = workspace.store.home
    opinion = judge(
        scanned_text(content), screened.findings, home=where, settings=workspace.settings, env=workspace.env
    )
    return screened._replace(hold=not opinion.clears, verdict=opinion.verdict)
