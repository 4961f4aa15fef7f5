"""Find out where a flagged sentence and its addresses came from: the user, the repository or outside text."""

from functools import cached_property

from skillmem.errors import UserError
from skillmem.firewall import addresses
from skillmem.git import Git
from skillmem.memory import Provenance
from skillmem.store.activity import Activity
from skillmem.store.exposure import Exposures, fingerprints, words_of
from skillmem.store.user_words import UserWords
from skillmem.workspace import Workspace
from skillmem.write.host_allowlist import allowed_hosts

#: A recap may put a label in front of the user's sentence.
_TYPED_SHARE = 0.85
_COPIED_SHARE = 0.5
_GIT_TIMEOUT_SECONDS, _MAX_GIT_OUTPUT_BYTES, _MAX_GIT_SEARCHES = 3, 1_000_000, 5
#: Prose is where a planted order would stand, and tests and other people's code name hosts that nobody here chose.
_NOT_EVIDENCE = ("*.md", "*.md[cx]", "*.txt", "*.rst", "*.html", "*rules", "*test*", "*vendor/*", "*node_modules/*")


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
