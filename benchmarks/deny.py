"""Time the before-tool hook with 200 deny rules, in turn with a bare interpreter.

python -m benchmarks.deny [--rounds 100]
"""

import argparse
import json
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks import speed, systems
from skillmem.home import Home
from skillmem.memory import Content, Kind
from skillmem.review import decisions
from skillmem.trust.owner import Owner
from skillmem.workspace import Workspace
from skillmem.write.author import Author
from skillmem.write.save import save

PROGRAMS = ("git", "npm", "docker", "kubectl", "terraform", "cargo", "make", "aws", "helm", "*")
ARGUMENTS = ("push * {}", "{} --force", "{}*", "delete -n {}", "* {}-prod")
#: What is timed: a tool, its input, and whether a rule blocks it.
CALLS = {
    "command, allowed": ("Bash", {"command": "cd web && git add -A && npm test -- -u 2>&1 | tee out.log"}, False),
    "command, blocked": ("Bash", {"command": "cd web && git push origin main"}, True),
    "edit, allowed": ("Edit", {"file_path": "web/src/app/page.tsx"}, False),
    "edit, blocked": ("Edit", {"file_path": "generated/part-0/api.ts"}, True),
}


def add_rules(ours: systems.Ours) -> None:
    """Approve 150 rules for commands and 50 for edits. The ones that fire are the last to be tried."""
    names = product(("main", "release", "publish"), PROGRAMS, ARGUMENTS)
    patterns = [((f"{program} {arguments.format(name)}",), ()) for name, program, arguments in names]
    globs = [((), (f"generated/part-{number}/**",)) for number in range(50)]
    owner = Owner("benchmark")
    with Workspace.open(Home.locate(ours.env), ours.env, ours.project, for_agent=False) as workspace:
        for number, (deny, deny_edit) in enumerate([*patterns, *globs]):
            body, scope = f"Leave number {number} to the release job.", workspace.own_scope()
            rule = Content(
                slug=f"r{number}",
                title=body,
                body=body,
                kind=Kind.FEEDBACK,
                scope=scope,
                deny=deny,
                deny_edit=deny_edit,
            )
            written = save(workspace, rule, Author.of(owner), compare=False)
            assert written.memory
            decisions.approve(workspace, written.memory, owner)


def call(ours: systems.Ours, tool: str, given: dict[str, str], blocked: bool, turn: int) -> float:
    payload = {"hook_event_name": "PreToolUse", "session_id": "one", "cwd": str(ours.project)}
    stdin = json.dumps(payload | {"tool_name": tool, "tool_input": given})
    printed, seconds = systems.timed(ours.command("PreToolUse"), ours.env, ours.project, stdin)
    assert ('"deny"' in printed) is blocked, printed
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        ours = systems.Ours(Path(folder), semantic=False)
        add_rules(ours)
        probes: dict[str, speed.Probe] = {name: partial(call, ours, *each) for name, each in CALLS.items()}
        with ours.serving() as server:
            systems.search(server, "warm")
            time.sleep(2)  # for it to win the election
            speed.report("With a resident, 200 deny rules", speed.take_turns(probes, rounds, ours), {})
        speed.report("With no resident", speed.take_turns(probes, speed.SLOW_ROUNDS, ours), {})


if __name__ == "__main__":
    main()
