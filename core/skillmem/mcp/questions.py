"""Questions to the client in the middle of a tool call: its roots, or a form for the person.

Before protocol 2026-07-28 the server sends a request. Since then it ends the call with `input_required`, and the client
calls again with the answer. A tool call runs in a thread of its own and waits there, so it sees no difference.
"""

import queue
import secrets
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext

ROOTS_TIMEOUT_SECONDS, FORM_TIMEOUT_SECONDS = 2, 3_600
_KEY = "answer"

Question = types.ListRootsRequest | types.ElicitRequest


class RunningCall:
    """A tool call in its thread. It satisfies `session.Asker`."""

    def __init__(
        self, work: Callable[["RunningCall"], types.CallToolResult], offered: types.ClientCapabilities
    ) -> None:
        self._offered = offered
        self.steps = queue.SimpleQueue[Question | types.CallToolResult]()
        self.answers = queue.SimpleQueue[object]()
        threading.Thread(target=lambda: self.steps.put(work(self)), name="tool call", daemon=True).start()

    def list_roots(self) -> list[Path]:
        answer = self._ask(types.ListRootsRequest()) if self._offered.roots else None
        urls = [urlsplit(str(root.uri)) for root in answer.roots] if isinstance(answer, types.ListRootsResult) else []
        return [Path(url2pathname(url.path)) for url in urls if url.netloc in ("", "localhost")]

    def ask_person(self, message: str, choices: Sequence[str]) -> str | None:
        forms = self._offered.elicitation
        if forms is None or (forms.url and not forms.form):
            return None
        # The field is required: a client that runs with full access may accept an empty form by itself.
        field = {"type": "string", "title": "Your decision", "enum": list(choices)}
        schema = {"type": "object", "properties": {"decision": field}, "required": ["decision"]}
        form = types.ElicitRequestFormParams(message=message, requested_schema=schema)
        answer = self._ask(types.ElicitRequest(params=form))
        if isinstance(answer, types.ElicitResult) and answer.action == "accept":
            return next((choice for choice in choices if choice == (answer.content or {}).get("decision")), None)
        return None

    def _ask(self, question: Question) -> object:
        self.steps.put(question)
        try:
            return self.answers.get(timeout=FORM_TIMEOUT_SECONDS)
        except queue.Empty:
            return None


class CallRunner:
    """Runs one client's tool calls, and carries their questions and answers."""

    def __init__(self) -> None:
        self._waiting: dict[str | None, RunningCall] = {}

    async def run(
        self,
        context: ServerRequestContext[Any],
        params: types.CallToolRequestParams,
        work: Callable[[RunningCall], types.CallToolResult],
    ) -> types.CallToolResult | types.InputRequiredResult:
        if call := self._waiting.pop(params.request_state, None):
            call.answers.put((params.input_responses or {}).get(_KEY))
        else:
            call = RunningCall(work, context.session.client_capabilities or types.ClientCapabilities())
        while not isinstance(step := await anyio.to_thread.run_sync(call.steps.get), types.CallToolResult):
            if not context.session.can_send_request:
                self._waiting[state := secrets.token_hex()] = call
                return types.InputRequiredResult(input_requests={_KEY: step}, request_state=state)
            answer = None
            try:
                answer = await _send(context, step)
            finally:  # a cancelled call must not leave its thread waiting
                call.answers.put(answer)
        return step


async def _send(context: ServerRequestContext[Any], question: Question) -> object:
    """Return the client's answer, or None if it fails or takes too long."""
    with suppress(Exception):
        if isinstance(question, types.ListRootsRequest):
            return await context.session.send_request(question, types.ListRootsResult, ROOTS_TIMEOUT_SECONDS)
        return await context.session.send_request(question, types.ElicitResult, FORM_TIMEOUT_SECONDS)
    return None
