"""A bare MCP client on stdio, which speaks either protocol generation and shows every line the server prints."""

import json
import subprocess

from tests.support.sandbox import BIN

MODERN, CLASSIC = "2026-07-28", "2025-06-18"


class Server:
    def __init__(self, sandbox, client="claude-code", protocol=CLASSIC, command=None, cwd=None, env=None, offers=None):
        """*offers* maps a capability, `roots` or `elicitation`, to a function that answers its questions."""
        self._offers = offers or {}
        capabilities = {name: {} for name in self._offers}
        self.process = subprocess.Popen(
            command or [BIN / "skillmem", "mcp"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=cwd or sandbox.folder,
            env={**sandbox.env, **(env or {})},
        )
        self._number, self._meta = 0, {}
        info = {"name": client, "version": "1"}
        if protocol == MODERN:
            prefix = "io.modelcontextprotocol/"
            self._meta = {f"{prefix}protocolVersion": protocol, f"{prefix}clientCapabilities": capabilities}
            self._meta |= {f"{prefix}clientInfo": info} if client else {}
            self.greeting = self.request("server/discover")
        else:
            self.greeting = self.request(
                "initialize", protocolVersion=protocol, capabilities=capabilities, clientInfo=info
            )
            self.send({"method": "notifications/initialized"})

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method, **params):
        self._number += 1
        self.send(
            {"id": self._number, "method": method, "params": params | ({"_meta": self._meta} if self._meta else {})}
        )
        while "method" in (reply := json.loads(self.process.stdout.readline())):
            self.send({"id": reply["id"], "result": self._answer(reply)})
        assert reply["id"] == self._number
        if questions := reply["result"].get("inputRequests"):
            answers = {key: self._answer(question) for key, question in questions.items()}
            return self.request(
                method, **params | {"inputResponses": answers, "requestState": reply["result"]["requestState"]}
            )
        return reply["result"]

    def _answer(self, question):
        return self._offers[question["method"].partition("/")[0]](question.get("params"))

    def call(self, name, **arguments):
        result = self.request("tools/call", name=name, arguments=arguments)
        [block] = result["content"]
        assert not result.get("structuredContent")
        answer = json.loads(block["text"])
        assert bool(result.get("isError")) == ("error" in answer)
        return answer

    def close(self):
        self.process.stdin.close()
        status = self.process.wait(30)
        self.process.stdout.close()
        return status

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        if not self.process.stdin.closed:
            self.process.communicate()
