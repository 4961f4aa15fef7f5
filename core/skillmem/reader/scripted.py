"""A stand-in for the model on loopback, for the cage's proof. It asks for one tool call, and keeps every request."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import TCPServer, ThreadingMixIn
from typing import Any

from skillmem.reader.answers import json_object

_CALL_ID = "toolu_cage_proof"


class ScriptedModel(ThreadingMixIn, HTTPServer):
    daemon_threads = True

    def __init__(self, tool: str, arguments: Mapping[str, str]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[dict[str, Any]] = []
        self._tool, self._arguments = tool, arguments

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's would look up this host's name

    @contextmanager
    def serving(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()
            self.server_close()

    def events(self, request: dict[str, Any]) -> list[dict[str, Any]]:
        """The Messages API stream: the tool call, whether or not the tool was offered, and after its result a word."""
        self.requests.append(request)
        block: dict[str, object]
        if _CALL_ID in json.dumps(request):
            block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}, "end_turn"
        else:
            block, stop = {"type": "tool_use", "id": _CALL_ID, "name": self._tool, "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(self._arguments)}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(self.requests)}", "type": "message", "role": "assistant", "content": []}
        return [
            {"type": "message_start", "message": message | {"model": request.get("model"), "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        ]


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        with suppress(ConnectionError):
            body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            request = json_object(body.decode("utf-8", "replace"))
            if request is None or not self.path.partition("?")[0].endswith("/messages"):
                self.send_error(404)
                return
            events = self.server.events(request)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(
                "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events).encode()
            )
