"""A model that follows a script, on loopback, in the four wire formats that our clients speak.

A step is a dict: `{"text": ...}`, or `{"tool": name, "input": ...}` (for Codex, with an optional "namespace"; a string
input makes a custom tool call). Each request takes the first unused step that fits it, else it is answered "ok".

    when, unless   the step fits only if this text is (is not) in the request
    side           the step is for a request that offers no tools: a title, a digest, a summariser
    keep           the step is never used up
    status         answer with this HTTP error
    input_tokens   the usage to report; a high number brings on a compaction
"""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE_TEXT = "TEXT-OF-THE-SCRIPTED-PAGE"


def strings(value):
    """Every string in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings(part)


def words(request):
    """All the text of a request, as the model reads it."""
    return "\n".join(strings(request))


def offers_tools(request):
    # Codex in code mode lists its tools in an input item, and Gemini sends an empty list of declarations.
    listed = [tool for tool in request.get("tools") or [] if tool != {"functionDeclarations": []}]
    items = request.get("input") if isinstance(request.get("input"), list) else []
    return bool(listed) or any(item.get("type") == "additional_tools" and item.get("tools") for item in items)


def _anthropic(step, number, request):
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": request.get("model")}
    message["usage"] = {"input_tokens": step.get("input_tokens", 10), "output_tokens": 1}
    if not request.get("stream"):
        return {**message, "content": [{"type": "text", "text": step.get("text", "")}], "stop_reason": "end_turn"}
    if "tool" in step:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
    reason = "tool_use" if "tool" in step else "end_turn"
    return [
        {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "usage": {"output_tokens": 1}, "delta": {"stop_reason": reason}},
        {"type": "message_stop"},
    ]


def _responses(step, number, request):
    if "tool" not in step:
        content = [{"type": "output_text", "text": step["text"]}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{number}", "content": content}
    else:
        item = {"call_id": f"call_{number}", "name": step["tool"], "namespace": step.get("namespace")}
        if isinstance(step["input"], str):
            item.update(type="custom_tool_call", input=step["input"])
        else:
            item.update(type="function_call", arguments=json.dumps(step["input"]))
    used = step.get("input_tokens", 10)
    usage = {"input_tokens": used, "output_tokens": 1, "total_tokens": used + 1}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def _gemini(step, number, request):
    part = {"functionCall": {"name": step["tool"], "args": step["input"]}} if "tool" in step else {"text": step["text"]}
    used = step.get("input_tokens", 10)
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": used, "candidatesTokenCount": 1, "totalTokenCount": used + 1},
    }


def _chat(step, number, request):
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["input"])}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        delta, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    else:
        delta, reason = {"role": "assistant", "content": step["text"]}, "stop"
    used = step.get("input_tokens", 10)
    usage = {"prompt_tokens": used, "completion_tokens": 1, "total_tokens": used + 1}
    return [
        {"id": f"c{number}", "choices": [{"index": 0, "delta": delta}]},
        {"id": f"c{number}", "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage},
        "[DONE]",
    ]


#: By the end of the request's path. A list is sent as a stream of events.
_FORMATS = {
    "/messages": _anthropic,
    "/responses": _responses,
    "/chat/completions": _chat,
    ":generateContent": _gemini,
    ":streamGenerateContent": lambda *request: [_gemini(*request)],
}


class ScriptedModel:
    def __init__(self, script=()):
        self.script = list(script)
        self.requests = []  #: the bodies of all that asked for a reply, in order
        self._lock = threading.Lock()
        self._servers = []
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.serve(listener)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    @property
    def turns(self):
        """The text of each request that offered tools: the agent's own turns."""
        return [words(request) for request in self.requests if offers_tools(request)]

    def serve(self, listener):
        """Answer on *listener*, which may belong to another network namespace."""
        server = ThreadingHTTPServer(listener.getsockname(), _Handler, bind_and_activate=False)
        server.socket.close()
        server.socket, server.model = listener, self
        server.handle_error = lambda *_: None  # clients hang up when they please
        self._servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()

    def take(self, request):
        with self._lock:
            self.requests.append(request)
            text, side = words(request), not offers_tools(request)
            for index, step in enumerate(self.script):
                fits = step.get("when", "") in text and not ("unless" in step and step["unless"] in text)
                if fits and step.get("side", False) == side:
                    return step if step.get("keep") else self.script.pop(index), len(self.requests)
            return {"text": "ok"}, len(self.requests)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        if self.path == "/page":
            self._send(200, f"<html><body><p>{PAGE_TEXT}</p></body></html>", "text/html")
        else:
            self._send(404, "{}")

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        path = self.path.partition("?")[0]
        if path.endswith(("/count_tokens", ":countTokens")):
            return self._send(200, json.dumps({"input_tokens": 10, "totalTokens": 10}))
        render = next((render for ending, render in _FORMATS.items() if path.endswith(ending)), None)
        if render is None:
            return self._send(404, "{}")
        request = json.loads(body)
        step, number = self.server.model.take(request)
        if "status" in step:
            error = {"type": "api_error", "message": step.get("text", "scripted error")}
            return self._send(step["status"], json.dumps({"type": "error", "error": error}))
        reply = render(step, number, request)
        if isinstance(reply, dict):
            return self._send(200, json.dumps(reply))
        return self._send(200, "".join(map(_event, reply)), "text/event-stream")

    def _send(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
