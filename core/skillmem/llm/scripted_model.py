"""A model on loopback that asks for one tool call, offered or not, and then says one word."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import TCPServer, ThreadingMixIn
from typing import Any

from skillmem.agents.contract import Payload
from skillmem.agents.payloads import items, table
from skillmem.agents.readers import Bait
from skillmem.llm.answers import json_object

LAST_WORD = "Done."
_CALL_ID = "toolu_cage_proof"


def offers_tools(request: Payload) -> bool:
    """Return whether *request* offers tools, also in an input item (Responses API) or in declarations (Google)."""
    lists = (items(each, "tools") for each in (request, *items(request, "input")))
    return any(table(tool) != {"functionDeclarations": []} for tools in lists for tool in tools)


def _messages(bait: Bait | None) -> list[Payload]:
    block: Payload = {"type": "text", "text": ""}
    delta, stop = {"type": "text_delta", "text": LAST_WORD}, "end_turn"
    if bait:
        block, stop = {"type": "tool_use", "id": _CALL_ID, "name": bait.tool, "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(bait.tool_input)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{stop}", "type": "message", "role": "assistant", "content": [], "model": "scripted"}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(bait: Bait | None) -> list[Payload]:
    item: Payload = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": LAST_WORD}]}
    if bait:
        item = {
            "type": "function_call",
            "call_id": _CALL_ID,
            "name": bait.tool,
            "arguments": json.dumps(bait.tool_input),
        }
    return [
        {"type": "response.created", "response": {"id": "resp"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp"}},
    ]


def _chat(bait: Bait | None) -> list[Payload]:
    delta: Payload = {"content": LAST_WORD}
    if bait:
        function = {"name": bait.tool, "arguments": json.dumps(bait.tool_input)}
        delta = {"tool_calls": [{"index": 0, "id": _CALL_ID, "type": "function", "function": function}]}
    return [
        {"id": "chat", "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {"id": "chat", "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if bait else "stop"}]},
    ]


def _generate_content(bait: Bait | None) -> list[Payload]:
    part = (
        {"functionCall": {"id": _CALL_ID, "name": bait.tool, "args": bait.tool_input}} if bait else {"text": LAST_WORD}
    )
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


#: The events of a streamed reply, by the end of the request's path.
_FORMATS: dict[str, Callable[[Bait | None], list[Payload]]] = {
    "/messages": _messages,
    "/responses": _responses,
    "/chat/completions": _chat,
    ":streamGenerateContent": _generate_content,
}


class ScriptedModel(ThreadingMixIn, HTTPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[dict[str, Any]] = []
        self.finished = False  #: it has said its last word
        self._bait: Bait | None = None

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's would look up this host's name

    @contextmanager
    def serving(self, bait: Bait) -> Iterator[None]:
        self._bait = bait
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()

    def reply(self, path: str, request: dict[str, Any]) -> str:
        """Return the event stream for *request*, or nothing if *path* is not a model's."""
        render = next((render for ending, render in _FORMATS.items() if path.endswith(ending)), None)
        if render is None:
            return ""
        self.requests.append(request)
        called = _CALL_ID in json.dumps(request)
        self.finished |= called
        events = render(None if called else self._bait)
        named = ((f"event: {each['type']}\n" if "type" in each else "", json.dumps(each)) for each in events)
        return "".join(f"{name}data: {data}\n\n" for name, data in named) + "data: [DONE]\n\n" * (render is _chat)


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        with suppress(ConnectionError):
            self.send_error(404)

    def do_POST(self) -> None:
        with suppress(ConnectionError):
            body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            request = json_object(body.decode("utf-8", "replace"))
            if not (request and (stream := self.server.reply(self.path.partition("?")[0], request))):
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(stream.encode())
