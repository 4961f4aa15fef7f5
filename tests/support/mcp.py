"""A bare MCP client on stdio, which speaks either protocol generation and shows every line the server prints."""

import json
import subprocess

from tests.support.sandbox import BIN

MODERN, CLASSIC = "2026-07-28", "2025-06-18"


class Server:
    def __init__(self, sandbox, client="claude-code", protocol=CLASSIC, command=None, cwd=None, env=None):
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
            self._meta = {f"{prefix}protocolVersion": protocol, f"{prefix}clientCapabilities": {}}
            self._meta |= {f"{prefix}clientInfo": info} if client else {}
            self.greeting = self.request("server/discover")
        else:
            self.greeting = self.request("initialize", protocolVersion=protocol, capabilities={}, clientInfo=info)
            self.send({"method": "notifications/initialized"})

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method, **params):
        self._number += 1
        self.send(
            {"id": self._number, "method": method, "params": params | ({"_meta": self._meta} if self._meta else {})}
        )
        reply = json.loads(self.process.stdout.readline())
        assert reply["id"] == self._number
        return reply["result"]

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
        self.process.communicate() if not self.process.stdin.closed else None
