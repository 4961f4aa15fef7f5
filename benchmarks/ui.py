"""How long each request of the web page takes on a large store, over HTTP.

    python benchmarks/ui.py [--memories 100000] [--keep FOLDER]

The store is generated: 20 projects, bodies of 60 words, 1% approved, 500 rules that wait, 20,000 injections.
Recall runs on words alone.
"""

import argparse
import http.client
import json
import random
import statistics
import tempfile
import threading
import time
from itertools import accumulate
from pathlib import Path
from urllib.parse import urlencode

from skillmem.home import Home
from skillmem.memory import Content, Kind, Origin, Provenance
from skillmem.review import decisions
from skillmem.store.activity import Activity, Injection
from skillmem.trust.owner import Owner
from skillmem.ui.context import WebSite
from skillmem.ui.server import WebServer
from skillmem.workspace import Workspace
from skillmem.write import save
from skillmem.write.author import Author
from skillmem.write.screening import Screened

AGENTS = ("claude-code", "codex", "cursor", "gemini", "opencode", "windsurf")
OWNER = Owner("benchmark")
ROUNDS = 7


def vocabulary() -> list[str]:
    """Made-up words, the commonest first."""
    chance, syllables = random.Random(1), [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
    return list(dict.fromkeys("".join(chance.choices(syllables, k=chance.randint(2, 4))) for _ in range(30_000)))


def generate(workspace: Workspace, count: int, words: list[str]) -> None:
    chance, store = random.Random(2), workspace.store
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    scopes = [workspace.own_scope(), *(save.destination(workspace, project=f"project-{n}") for n in range(19))]
    with store.transaction():
        for number in range(count):
            title, body = (" ".join(chance.choices(words, cum_weights=weights, k=length)) for length in (6, 60))
            kind = Kind.FEEDBACK if number % max(1, count // 500) == 1 else chance.choice((Kind.SKILL, Kind.NOTE))
            content = Content(slug=f"memory-{number}", title=title, body=body, kind=kind, scope=chance.choice(scopes))
            source = Provenance(Origin.AGENT, chance.choice(AGENTS))
            written = save.admit(workspace, save.Draft(content, source), Author(source), Screened())
            if number % 100 == 0 and written.memory:
                decisions.approve(workspace, written.memory, OWNER)
    with Activity(store) as activity:
        activity.record(
            Injection(
                at, chance.choice(AGENTS), f"talk-{at // 4000}", chance.choice(scopes), given, "prompt", False, 500, ""
            )
            for at in range(store.now() - 20_000 * 380, store.now(), 380)
            for given in [chance.randint(1, count)]
        )


def requests(words: list[str]) -> dict[str, tuple[str, dict[str, object]]]:
    return {
        "overview": ("overview", {}),
        "inbox": ("inbox", {}),
        "inbox, all unapproved": ("inbox", {"tab": "unapproved"}),
        "library": ("library", {}),
        "library, filtered": ("library", {"agent": "codex", "kind": "skill", "trust": "unapproved"}),
        "search, one letter": ("library", {"q": words[0][0]}),
        "search, a common word": ("library", {"q": words[5]}),
        "search, half a rare word": ("library", {"q": max(words[9000:9100], key=len)[:6]}),
        "search, three words": ("library", {"q": " ".join(words[300:303])}),
        "search, no match": ("library", {"q": "xyzzy"}),
        "a memory": ("memory", {"id": 101}),
        "activity": ("activity", {}),
        "plots": ("stats", {}),
        "try a prompt": ("try", {"prompt": " ".join(words[2000:2008])}),
        "audit log": ("log", {}),
        "audit log, searched": ("log", {"q": "memory-4242"}),
        "audit log, a common word": ("log", {"q": words[0]}),
        "audit log, not ASCII": ("log", {"q": "миграция"}),
        "doctor": ("doctor", {}),
    }


def measure(server: WebServer, words: list[str]) -> None:
    headers: dict[str, str] = {}

    def ask(route: str, arguments: dict[str, object]) -> dict[str, object]:
        connection = http.client.HTTPConnection("127.0.0.1", server.access.port)
        if route in ("session", "try"):
            connection.request("POST", f"/api/{route}", json.dumps(arguments).encode(), headers)
        else:
            connection.request("GET", f"/api/{route}?{urlencode(arguments)}", headers=headers)
        response = connection.getresponse()
        answer: dict[str, object] = json.load(response)
        connection.close()
        assert response.status == 200, answer
        return answer

    key = server.access.address().partition("#key=")[2]
    headers["Authorization"] = f"Bearer {ask('session', {'key': key})['credential']}"
    print(f"{'milliseconds':28}{'first':>8}{'median':>8}{'of CPU':>8}")
    for name, request in requests(words).items():
        waited: list[float] = []
        worked: list[float] = []
        while len(waited) < ROUNDS and sum(waited) < 5:
            start, cpu = time.perf_counter(), time.process_time()
            ask(*request)
            waited.append(time.perf_counter() - start)
            worked.append(time.process_time() - cpu)
        figures = waited[0], statistics.median(waited), statistics.median(worked)
        print(f"{name:28}" + "".join(f"{figure * 1000:8.0f}" for figure in figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="Keep the store in this folder, and use it again.")
    options, words = parser.parse_args(), vocabulary()
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.keep or Path(scratch)).absolute()
        env, folder = {"HOME": str(root), "MEM_SEMANTIC": "0"}, root / "work"
        home = Home.locate(env)
        folder.mkdir(parents=True, exist_ok=True)
        if not home.store.exists():
            with Workspace.open(home, env, folder, for_agent=False) as workspace:
                generate(workspace, options.memories, words)
        with WebServer(WebSite(home, env, folder, owner=OWNER, for_agent=False)) as server:
            thread = threading.Thread(target=server.run, daemon=True)
            thread.start()
            measure(server, words)
            server.stop()
            thread.join()


if __name__ == "__main__":
    main()
