"""The one way to a model: secrets out, the cage confirmed, the call counted."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from skillmem.firewall.secrets import scrub
from skillmem.home import Home
from skillmem.llm import cage, openai, usage
from skillmem.llm.answers import Answer, ReaderUnavailable
from skillmem.settings import Settings

#: Values of the setting `recap.reader`.
AUTO, CAGED, ENDPOINT, NONE = "auto", cage.PROGRAM, "endpoint", "none"
#: Seconds, whatever the setting recap.timeout says.
LONGEST_WAIT = 3600


@dataclass(frozen=True)
class Reader:
    kind: str  #: CAGED or ENDPOINT
    home: Home
    settings: Settings
    env: Mapping[str, str]
    capped: bool = True  #: False when a person asked for this very call
    clock: Callable[[], float] = time.time

    def check(self) -> None:
        """Raise `ReaderUnavailable` if this reader may not be called. It calls no model."""
        self._call()

    def ask(self, system: str, text: str) -> Answer:
        """The answer to *text* under our instructions, *system*. Every failure is `ReaderUnavailable`."""
        call = self._call()
        usage.begin(self.home, self.clock(), self.settings.recap_daily_cap if self.capped else None)
        try:
            answer = call(system, scrub(text).text)
        except ReaderUnavailable as error:
            raise self.failure(error) from None
        except OSError as error:
            raise self.failure(ReaderUnavailable(f"The reader failed: {error.strerror}.")) from None
        usage.answered(self.home, answer)
        return answer

    def failure(self, error: ReaderUnavailable) -> ReaderUnavailable:
        """Record for `doctor` that the last call was of no use."""
        usage.failed(self.home, self.clock(), error)
        return error

    def _call(self) -> Callable[[str, str], Answer]:
        settings, seconds = self.settings, min(self.settings.recap_timeout, LONGEST_WAIT)
        if self.kind == ENDPOINT:
            openai.address(settings)
            openai.headers(settings, self.env)
            return partial(openai.ask, settings, env=self.env, seconds=seconds)
        if self.kind != CAGED:
            raise ReaderUnavailable("No reader is set (the setting recap.reader).")
        try:
            program = cage.confirmed(self.home, self.env)
        except OSError as error:
            raise ReaderUnavailable(f"The cage cannot be confirmed: {error.strerror}.") from error
        return partial(cage.ask, program, settings.recap_model, home=self.home, env=self.env, seconds=seconds)
