"""Move lines between a client and its server, and track the open requests."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import IO, NamedTuple

from skillmem.gateway import messages, tools
from skillmem.gateway.guard import GatewayCall, Guard
from skillmem.gateway.messages import Message
from skillmem.gateway.server import Running

#: Seconds that a server gets after its client has left: to answer the open requests, and then to exit.
_ANSWER_TIMEOUT_SECONDS, _EXIT_TIMEOUT_SECONDS = 30.0, 2.0
#: A server never answers a request that was cancelled, so past this many the oldest is given up.
MAX_OPEN_REQUESTS = 10_000
_MEMORY_METHODS = ("tools/call", "resources/read")


class _OpenRequest(NamedTuple):
    """A request that the server has not answered."""

    method: object
    tool: str = ""
    call: GatewayCall | None = None
    notice: str = ""
    ours: Callable[[str | None], None] | None = None  #: takes the reply to a request that the client never made


class Proxy:
    """One client and one server, with a thread for each direction."""

    def __init__(self, guard: Guard, server: Running, client_in: IO[bytes], client_out: IO[bytes]) -> None:
        self._guard = guard
        self._server = server
        self._client_in, self._client_out = client_in, client_out
        self._open: dict[object, deque[_OpenRequest]] = {}
        self._open_count = 0
        self._open_lock, self._to_client, self._to_server = threading.Lock(), threading.Lock(), threading.Lock()
        self._client_left = threading.Event()
        self._interrupted = self._closing = False
        #: Why the gateway itself gave up, if it did.
        self.complaint = ""
        self._ending: SimpleQueue[None] = SimpleQueue()  # unlike an Event, safe to use from a signal handler

    def run(self) -> int:
        """Serve until either side ends. The exit status is 0 only if the client left and the server had not failed."""
        replies = self._start(self._pump_replies)
        self._start(self._pump_requests)
        self._start(self._server.process.wait)  # its output stays open if a child of its own lives on
        self._ending.get()
        self._closing = True
        expected = (self._client_left.is_set() or self._interrupted) and not self.complaint
        deadline = time.monotonic() + _ANSWER_TIMEOUT_SECONDS
        while expected and self._open and not self._interrupted and time.monotonic() < deadline:
            if self._server.process.poll() is not None:
                break
            time.sleep(0.02)
        status = self._server.stop(0 if self._interrupted else _EXIT_TIMEOUT_SECONDS) or 0
        status = 0 if self._interrupted else status  # a signal to our group ends the server too
        replies.join(_EXIT_TIMEOUT_SECONDS)
        if self.complaint:
            self._settle_all(self.complaint)
            return 1
        self._settle_all("" if expected and not status else f"The memory server ended (status {status}) unexpectedly.")
        return 128 - status if status < 0 else status or int(not expected)

    def interrupt(self) -> None:
        """Make `run` end the server and return. It may be called from a signal handler."""
        self._interrupted = True
        self._ending.put(None)

    def release(self, request: str, timeout: float) -> str | None:
        """Send a request of our own, and return the server's reply, which the client never sees."""
        request_id, answered, replies = f"skillmem-{os.urandom(8).hex()}", threading.Event(), list[str | None]()

        def take(reply: str | None) -> None:
            replies.append(reply)
            answered.set()

        self._expect(request_id, _OpenRequest("tools/call", ours=take))
        if self._closing or not self._send_server(messages.with_id(request, request_id) + "\n"):
            self._close(request_id)
            # No reply would mean that it may have been stored, and it would never be sent again.
            return messages.failure(request_id, "The gateway is closing, and did not send the write.")
        return replies[0] if answered.wait(timeout) else None

    def _start(self, job: Callable[[], object]) -> threading.Thread:
        def run() -> None:
            try:
                with self._within_limits():
                    job()
            finally:
                self._ending.put(None)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    @contextmanager
    def _within_limits(self) -> Iterator[None]:
        try:
            yield
        except messages.TooLong as error:
            self.complaint = f"The gateway stopped at {error}."

    def _pump_requests(self) -> None:
        with suppress(OSError), self._within_limits():
            for text in messages.lines(self._client_in):
                members = messages.batch(text)
                outcomes = [self._request(messages.parse(each)) for each in members or [text]]
                onward = [forward for forward, _ in outcomes if forward is not None]
                answers = [answer for _, answer in outcomes if answer is not None]
                if onward:
                    self._send_server(text if onward == (members or [text]) else _line(onward, members))
                if answers:  # at once: a server that ignores batches would never give us a reply to join them to
                    self._send_client(_line(answers, members))
        self._client_left.set()
        with self._to_server:
            self._server.hang_up()

    def _request(self, message: Message) -> tuple[str | None, str | None]:
        """Return the text to forward to the server, and the text to send straight back to the client."""
        forward, call, notice = self._guard.request(message)
        if forward is None:
            return None, messages.refusal(message, notice) if "id" in message.body else None
        method = message.body.get("method")
        if method and message.id is not None:
            self._expect(message.id, _OpenRequest(method, message.tool, call, notice))
        elif call:
            self._guard.log.record("unanswered", call)
        return forward, None

    def _pump_replies(self) -> None:
        for line in messages.lines(self._server.output):
            # A server that dies in the middle of a line must not swallow the errors that follow it.
            text = line if line.endswith("\n") else line + "\n"
            members = messages.batch(text)
            onward = [each for member in members or [text] if (each := self._reply(messages.parse(member))) is not None]
            if onward:
                self._send_client(text if onward == (members or [text]) else _line(onward, members))

    def _reply(self, message: Message) -> str | None:
        request = None if "method" in message.body else self._close(message.id)
        if request is None:
            return message.text
        if request.ours:
            request.ours(message.text)
            return None
        if request.method == "tools/list":
            self._guard.read_only |= tools.hints(messages.member(message.body, "result"))
        if request.call:
            self._guard.log.record("allowed" if messages.succeeded(message) else "rejected", request.call)
        if request.method in _MEMORY_METHODS:
            return self._guard.reply(message, request.tool, request.notice)
        return message.text

    def _expect(self, request_id: object, request: _OpenRequest) -> None:
        with self._open_lock:
            self._open.setdefault(request_id, deque()).append(request)
            self._open_count += 1
            if self._open_count <= MAX_OPEN_REQUESTS:
                return
            oldest = next(iter(self._open))
        self._give_up(oldest, f"The memory server has left more than {MAX_OPEN_REQUESTS:,} requests unanswered.")

    def _close(self, request_id: object) -> _OpenRequest | None:
        with self._open_lock:
            if not (waiting := self._open.get(request_id)):
                return None
            if len(waiting) == 1:
                del self._open[request_id]
            self._open_count -= 1
            return waiting.popleft()

    def _settle_all(self, complaint: str) -> None:
        for request_id in list(self._open):
            self._give_up(request_id, complaint)

    def _give_up(self, request_id: object, complaint: str) -> None:
        while request := self._close(request_id):
            if request.call:
                self._guard.log.record("unanswered", request.call)
            if request.ours:
                request.ours(None)
            elif complaint:
                self._send_client(messages.failure(request_id, complaint) + "\n")

    def _send_server(self, text: str) -> bool:
        with self._to_server:
            return self._server.send(messages.encode(text))

    def _send_client(self, text: str) -> None:
        try:
            with self._to_client:
                self._client_out.write(messages.encode(text))
                self._client_out.flush()
        except (OSError, ValueError):
            self._client_left.set()
            self._ending.put(None)


def _line(texts: list[str], members: list[str] | None) -> str:
    return (texts[0].rstrip() if members is None else f"[{','.join(texts)}]") + "\n"
