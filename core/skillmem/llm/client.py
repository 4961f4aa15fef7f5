"""The one way to call a model: it removes secrets, confirms the cage and counts the call."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from skillmem.agents.readers import Answer, ReaderUnavailable
from skillmem.agents.transcripts import Transcript
from skillmem.firewall.secrets import scrub
from skillmem.home import Home
from skillmem.llm import cage, cage_status, openai, usage
from skillmem.llm.announcements import is_announced, is_default
from skillmem.llm.cage import CagedProgram
from skillmem.settings import Settings

#: Values of the setting `recap.reader`. Any other value is the name of an integration's reader.
AUTO, ENDPOINT, NONE = "auto", "endpoint", "none"
#: The upper limit on the setting recap.timeout.
MAX_WAIT_SECONDS = 3600


@dataclass(frozen=True)
class Reader:
    kind: str  #: ENDPOINT, or the name of an integration's reader
    home: Home
    settings: Settings
    env: Mapping[str, str]
    capped: bool = True  #: False when a person asked for this very call
    clock: Callable[[], float] = time.time
    transcript: Transcript | None = None  #: the conversation that it is asked about

    def check(self) -> None:
        """Raise `ReaderUnavailable` if this reader may not be called. It calls no real model."""
        self._prepare()

    def fits(self, task: str, text: str, *, surely: bool = False) -> bool:
        """Whether the model's context has room for *text* and an answer: by estimate, or *surely* for any text."""
        return self.kind != ENDPOINT or openai.fits(self.settings, task + text, surely=surely)

    def ask(self, task: str, text: str) -> Answer:
        """Return the answer to *text* under our instructions, *task*. Every failure is `ReaderUnavailable`."""
        call, text = self._prepare(), scrub(text).text
        if not self.fits(task, text):
            raise ReaderUnavailable("The text is too long for the model's context (the setting recap.context).")
        usage.record_start(self.home, self.clock(), self.settings.recap_daily_cap if self.capped else None)
        try:
            answer = call(task, text)
        except ReaderUnavailable as error:
            raise self.failure(error) from None
        except OSError as error:
            raise self.failure(ReaderUnavailable(f"The reader failed: {error.strerror}.")) from None
        usage.record_answer(self.home, answer)
        return answer

    def failure(self, error: ReaderUnavailable) -> ReaderUnavailable:
        """Record for `doctor` that the last call was of no use."""
        usage.record_failure(self.home, self.clock(), error)
        return error

    def _prepare(self) -> Callable[[str, str], Answer]:
        settings, seconds = self.settings, min(self.settings.recap_timeout, MAX_WAIT_SECONDS)
        if self.kind == ENDPOINT:
            openai.address(settings)
            openai.headers(settings, self.env)
            return partial(openai.ask, settings, env=self.env, seconds=seconds)
        if (agent := cage.owners().get(self.kind)) is None:
            raise ReaderUnavailable("No reader is set (the setting recap.reader).")
        program = CagedProgram.find(agent, self.home, self.env)
        if not is_announced(self.home, agent):
            raise ReaderUnavailable(f"Your {agent.TITLE} plan is not used yet. Run `skillmem init --{agent.NAME}`.")
        try:
            return partial(self._ask_program, cage_status.confirm(program, self.clock()), seconds)
        except OSError as error:
            raise ReaderUnavailable(f"The cage cannot be confirmed: {error.strerror}.") from error

    def _ask_program(self, program: CagedProgram, seconds: float, task: str, text: str) -> Answer:
        chosen = {
            name.strip(): model.strip()
            for name, _, model in (each.partition("=") for each in self.settings.recap_models)
        }
        model = self.settings.recap_model if is_default(program.agent) else chosen.get(program.agent.NAME, "")
        with program.calling(seconds) as call:
            return program.ask(replace(call, task=task, text=text, model=model, transcript=self.transcript))
