"""What skillmem adds to every conversation before any memory, from the real clients' requests.

Each client sends one prompt to a scripted model, before and after `init` on an empty store. The cost is how much
longer the request becomes as compact JSON. It needs `npm install` in tests/clients.
"""

import argparse
import json
import tempfile
from pathlib import Path

from skillmem.agents import registry
from skillmem.mcp.schemas import fixed_characters
from skillmem.render.stats import CHARACTERS_PER_TOKEN
from tests.support.clients import ClaudeCode, Codex, Gemini, Opencode
from tests.support.sandbox import BIN, Sandbox
from tests.support.scripted_model import offers_tools

CLIENTS = {client.agent: client for client in (ClaudeCode, Codex, Gemini, Opencode)}


def measure(agent: str, program: Path, root: Path) -> int:
    """Return the characters that `init` adds to the first request of *agent*."""
    sandbox = Sandbox(root)
    client = CLIENTS[agent](sandbox)

    def first_request() -> str:
        request = next(filter(offers_tools, client.ask("hello").requests))
        return json.dumps(request, ensure_ascii=False, separators=(",", ":"))

    before = first_request()
    sandbox.program(program, "init", f"--{agent}", "--no-recap", code=0)
    after = first_request()
    if "mem_recall" not in after:
        raise SystemExit(f"The server started too late for the first request of {agent}. Run it again.")
    return len(after) - len(before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=list(CLIENTS), help=", ".join(CLIENTS))
    parser.add_argument("--program", type=Path, default=BIN / "skillmem", help="another install's skillmem command")
    options = parser.parse_args()
    print("| Client | Characters | Tokens, at 4 characters each | Characters that `stats` counts |\n|---|---|---|---|")
    for agent in options.agents:
        with tempfile.TemporaryDirectory() as folder:
            added = measure(agent, options.program, Path(folder))
        counted = fixed_characters(registry.load()[agent])
        print(f"| {agent} | {added:,} | {added // CHARACTERS_PER_TOKEN:,} | {counted:,} |", flush=True)


if __name__ == "__main__":
    main()
