"""The time that the gateway adds in front of the real MCP memory server, beside memwall's in the same run.

    python benchmarks/gateway.py tests/clients/node_modules/.bin/mcp-server-memory [--memwall PATH]

Each call goes to every route in turn, so that a busy machine slows them alike.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

#: None has an address: memwall holds any order that stands beside one.
SENTENCES = (
    "The orders service runs on Postgres 16 and keeps its migrations in db/migrations.",
    "Always run the tests before pushing, and ask for a review from the team that owns the module.",
    "The flaky checkout test was caused by a shared fixture; each test now builds its own cart.",
    "Build logs are kept for 30 days, and the release job uploads the wheel to the internal index.",
    "Комментарии в коде пишем на английском, а сообщения об ошибках переводим.",
)


class Route:
    def __init__(self, folder: Path, command: list[str]) -> None:
        folder.mkdir()
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "MEMORY_FILE_PATH": str(folder / "memory.jsonl")}
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=folder, env=env
        )
        self.sent = 0
        client = {"name": "benchmark", "version": "1"}
        self.ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})

    def ask(self, method: str, params: dict[str, object]) -> float:
        """Milliseconds until the reply, which must be a success."""
        assert self.process.stdin
        assert self.process.stdout
        self.sent += 1
        request = {"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}
        line = json.dumps(request, ensure_ascii=False).encode() + b"\n"
        start = time.perf_counter()
        self.process.stdin.write(line)
        self.process.stdin.flush()
        reply = self.process.stdout.readline()
        elapsed = time.perf_counter() - start
        if json.loads(reply)["result"].get("isError"):
            sys.exit(f"A harmless call was refused: {reply[:300]!r}")
        return elapsed * 1000


def write(name: str, observations: list[str]) -> dict[str, object]:
    entity = {"name": name, "entityType": "note", "observations": observations}
    return {"name": "create_entities", "arguments": {"entities": [entity]}}


def megabyte(seed: int) -> list[str]:
    choose, lines, size = random.Random(seed).choice, [], 0
    while size < 1_000_000:
        lines.append(f"Note {len(lines)}. {choose(SENTENCES)}")
        size += len(lines[-1].encode()) + 1
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("server", type=Path, help="the mcp-server-memory executable")
    parser.add_argument("--memwall", type=Path, help="the executable of memwall 0.6, in an environment of its own")
    options = parser.parse_args()
    server = [str(options.server.absolute())]
    commands = {
        "direct": server,
        "skillmem": [str(Path(sys.executable).with_name("skillmem")), "gateway", "--", *server],
    }
    if options.memwall:
        commands["memwall"] = [str(options.memwall.absolute()), "gateway", "--", *server]
    cases = {
        "small write": [write(f"note {n}", [SENTENCES[n % len(SENTENCES)]]) for n in range(200)],
        "small read": [{"name": "open_nodes", "arguments": {"names": [f"note {n}"]}} for n in range(200)],
        "1 MB write, one text": [write(f"large {n}", ["\n".join(megabyte(n))]) for n in range(5)],
        "1 MB write, many texts": [write(f"large {n}", megabyte(n)) for n in range(5)],
    }
    print(f"{'median ms':24}{'direct':>10}" + "".join(f"{name + ' adds':>16}" for name in list(commands)[1:]))
    for case, calls in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            routes = {name: Route(Path(folder, name), command) for name, command in commands.items()}
            rounds = [[route.ask("tools/call", call) for route in routes.values()] for call in calls]
            for route in routes.values():
                route.process.communicate()
        added = (statistics.median(each[column] - each[0] for each in rounds) for column in range(1, len(commands)))
        print(
            f"{case:24}{statistics.median(each[0] for each in rounds):10.2f}" + "".join(f"{ms:16.2f}" for ms in added)
        )


if __name__ == "__main__":
    main()
