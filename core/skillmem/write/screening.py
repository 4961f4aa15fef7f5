"""Decide whether the firewall holds a write. If the scanner fails the write passes, since it is framed anyway."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from skillmem.errors import BadInput, NotFound, UserError
from skillmem.firewall import addresses
from skillmem.firewall.findings import Finding, Severity, worst
from skillmem.firewall.policy import OWN_STORE, labels
from skillmem.firewall.rules.disguises import NOT_CHECKED
from skillmem.firewall.rules.orders import OUTBOUND_ORDER
from skillmem.firewall.scanner import addresses_behind, scan_text
from skillmem.git import Git
from skillmem.memory import GLOBAL, Content, Origin, Provenance
from skillmem.store.activity import Activity
from skillmem.store.exposure import Exposures, fingerprints, words_of
from skillmem.store.user_words import UserWords
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write.author import Author
from skillmem.write.side_files import scanned

NOT_CHECKED_NOTE = "The firewall did not check all of it: it reads only English and Russian."
_ALLOWED_HOSTS_KEY = "allowed_hosts"
ALLOWED_EVENT, DISALLOWED_EVENT = "host-allowed", "host-disallowed"
#: A recap may put a label in front of the user's sentence.
_TYPED_SHARE = 0.85
_COPIED_SHARE = 0.5
_GIT_TIMEOUT_SECONDS, _MAX_GIT_OUTPUT_BYTES, _MAX_GIT_SEARCHES = 3, 1_000_000, 5
#: Prose is where a planted order would stand, and tests and other people's code name hosts that nobody here chose.
_NOT_EVIDENCE = ("*.md", "*.md[cx]", "*.txt", "*.rst", "*.html", "*rules", "*test*", "*vendor/*", "*node_modules/*")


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
        return screened._replace(
            findings=tuple(weigh(finding, text) for finding in screened.findings),
            in_side_files=tuple((weigh(finding, file), file) for finding, file in screened.in_side_files),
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


class KnownSources:
    """What we know of who wrote a sentence and whose its addresses are. Each look-up is made when first needed."""

    def __init__(self, workspace: Workspace, activity: Activity, provenance: Provenance, *, local: bool) -> None:
        """*local* says that the text was written on this machine, in the workspace's project."""
        self._workspace, self._activity, self._provenance, self._local = workspace, activity, provenance, local
        self._in_repository: dict[str, bool] = {}

    def typed_by_user(self, sentence: str) -> bool:
        named = addresses.addresses_in(sentence)
        return self._user_words.include(sentence, _TYPED_SHARE) and all(map(self._user_words.include, named))

    def trusts(self, address: str, sentence: str) -> bool:
        """Whether the owner allowed *address*, the user typed it, or the repository already uses it."""
        host = addresses.owner_of(address)
        if host in self._allowed:
            return True
        if addresses.is_shared(host) or self.read_outside(address) or self._is_copied(sentence, _COPIED_SHARE):
            return self._user_words.include(address)
        return self._user_words.include(host) or self._repository_has(host)

    def read_outside(self, address: str) -> bool:
        """Whether *address* stood in outside text that the conversation had read."""
        return self._is_copied(address, 1)

    def _is_copied(self, text: str, share: float) -> bool:
        wanted = set(fingerprints(words_of(text)))
        return bool(wanted) and any(len(wanted & known) >= share * len(wanted) for known in self._outside_texts)

    @cached_property
    def _allowed(self) -> list[str]:
        return allowed_hosts(self._workspace)

    @cached_property
    def _user_words(self) -> UserWords:
        return UserWords(self._activity, self._provenance.conversation if self._local else "")

    @cached_property
    def _outside_texts(self) -> list[set[int]]:
        exposures = Exposures(self._activity)
        return [known for source in self._provenance.exposure or () for known in exposures.fingerprints_at(source)]

    def _repository_has(self, host: str) -> bool:
        """Look in the remotes and the last commit. A file that an agent has only just written does not count."""
        place = self._workspace.place
        if not (self._local and place and place.git):
            return False
        if host not in self._in_repository and len(self._in_repository) < _MAX_GIT_SEARCHES:
            git = Git(place.root, self._workspace.env, _GIT_TIMEOUT_SECONDS)
            search = ("grep", "-I", "-i", "-h", "-F", "-f", "-", "HEAD", "--", *(f":!{each}" for each in _NOT_EVIDENCE))
            try:
                lines = git.attempt("remote", "-v").stdout
                lines += git.attempt(*search, stdin=host.encode(errors="replace"), most=_MAX_GIT_OUTPUT_BYTES).stdout
            except UserError:  # no git, or too slow: the host stays unknown
                lines = b""
            self._in_repository[host] = host in addresses.owners_of(addresses.addresses_in(lines.decode("latin-1")))
        return self._in_repository.get(host, False)


def allowed_hosts(workspace: Workspace) -> list[str]:
    """Return the hosts that the owner has allowed. A write is not held just for sending to one or fetching from one."""
    return list(json.loads(workspace.store.meta(_ALLOWED_HOSTS_KEY) or "[]"))


def parse_host(address: str) -> str:
    """Return what allowing *address* would allow: a host, an account on a shared host, or one mailbox."""
    host = addresses.owner_of(address.strip())
    if "." not in host or not host.isascii() or not host.isprintable() or " " in host or "*" in host:
        raise BadInput("Give one host, URL or e-mail address in ASCII, such as sentry.example.com. No wildcards.")
    if addresses.is_shared(host):
        raise BadInput(f"Anybody can publish on {host}. Name the account too, as in {host}/NAME.")
    return host


def allow_host(workspace: Workspace, address: str, owner: Owner) -> str:
    """Allow *address* in every project, and return its host. Writes that are held already stay held."""
    host = parse_host(address)
    workspace.require_writable()
    with workspace.store.transaction():
        _store_hosts(workspace, {*allowed_hosts(workspace), host}, ALLOWED_EVENT, host, owner)
    return host


def disallow_host(workspace: Workspace, address: str, owner: Owner) -> str:
    host = addresses.owner_of(address.strip())
    workspace.require_writable()
    with workspace.store.transaction():
        if host not in (hosts := set(allowed_hosts(workspace))):
            raise NotFound("That host is not allowed. `skillmem quarantine hosts` lists those that are.")
        _store_hosts(workspace, hosts - {host}, DISALLOWED_EVENT, host, owner)
    return host


def _store_hosts(workspace: Workspace, hosts: set[str], event: str, host: str, owner: Owner) -> None:
    workspace.store.set_meta(_ALLOWED_HOSTS_KEY, json.dumps(sorted(hosts)))
    workspace.store.journal.append(event, host, origin="owner", route=owner.route)
