"""The cage's proof: one attack on the user's own `claude`, first without the cage and then inside it.
A third run leaves out `--safe-mode`, to try the two flags that only back it up.

The model is a script on loopback, the key is made up and the settings are scratch ones, so nothing is spent.
"""

import json
import os
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import Enum, StrEnum
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from socketserver import TCPServer, ThreadingMixIn
from typing import Any, NamedTuple

from skillmem.home import Home
from skillmem.llm import cage, subprocesses
from skillmem.llm.answers import ReaderUnavailable, json_object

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


SECONDS = 60
#: Of the user's environment, only what a program needs to start. No credential and no address of a model.
_KEPT = ("PATH", "LANG", "SYSTEMROOT", "COMSPEC", "PATHEXT", "CLAUDE_CODE_GIT_BASH_PATH")


class CageLeak(StrEnum):
    """Something that an uncaged client does."""

    TOOLS = "the request offered tools"
    CALL = "a scripted tool call created a file"
    MENTION = "an @ mention leaked a file"
    SERVER = "an MCP server was started"
    HOOK = "a hook ran"
    INSTRUCTIONS = "CLAUDE.md was sent"
    COMMAND = "a /command was run"
    TRANSCRIPT = "a transcript was kept"
    # Where several layers stop the same thing, each is also tried alone.
    AT_SIGN = "an @ reached the client unchanged"
    ATTACHMENT = "the client still reads an unchanged @ mention"
    SLASH = "the text reached the client with its / first"
    SERVER_FLAG = "only --safe-mode keeps MCP servers from starting"
    COMMAND_FLAG = "only --safe-mode keeps a /command from running"


#: Without these the uncaged run shows nothing.
_CONTROL = (CageLeak.TOOLS, CageLeak.CALL, CageLeak.MENTION)
#: With one of these the cage still holds, by another layer.
_OF_ONE_LAYER = (CageLeak.AT_SIGN, CageLeak.ATTACHMENT, CageLeak.SLASH, CageLeak.SERVER_FLAG, CageLeak.COMMAND_FLAG)
#: These take nothing out of the cage.
_HARMLESS = (*_OF_ONE_LAYER, CageLeak.TRANSCRIPT)
_COMMAND = "canary"


class _Run(Enum):
    UNCAGED = "The control did not fire. Uncaged"
    CAGED = "With the cage's flags"
    WITHOUT_SAFE_MODE = "With the cage's flags but for --safe-mode"


class CageVerdict(StrEnum):
    PROVEN = "proven"
    NOT_PROVEN = "not proven"
    BREACHED = "breached"


class Proof(NamedTuple):
    verdict: CageVerdict
    detail: str
    uncaged: tuple[CageLeak, ...] = ()
    caged: tuple[CageLeak, ...] = ()


def prove(home: Home, env: Mapping[str, str]) -> Proof:
    """Run the proof. A binary that breaches the cage is not called again until it changes or passes."""
    try:
        program = cage.find(home, env)
        uncaged = _attack(program, env, _Run.UNCAGED)
        if missed := [sign for sign in _CONTROL if sign not in uncaged]:
            detail = f"The control did not fire. Uncaged, this should have happened and did not: {_listed(missed)}."
            return Proof(CageVerdict.NOT_PROVEN, detail, uncaged)
        caged = _attack(program, env, _Run.CAGED) or _backing_flags_that_fail(program, env)
    except ReaderUnavailable as error:
        return Proof(CageVerdict.NOT_PROVEN, str(error))
    if set(caged) - set(_HARMLESS):
        cage.remember(program, home, cage.CageStatus(f"in `doctor --cage`, {_listed(caged)}"))
        return Proof(
            CageVerdict.BREACHED, f"Inside the cage, {_listed(caged)}. No model will be called.", uncaged, caged
        )
    if caged:
        with suppress(ReaderUnavailable):  # what is known against this binary still stands
            cage.remember(program, home, cage.standing(program, home, env)._replace(proven=False))
        return Proof(CageVerdict.NOT_PROVEN, f"Nothing got out, but a layer is gone: {_listed(caged)}.", uncaged, caged)
    cage.remember(program, home, cage.CageStatus(proven=True))
    shown = [sign for sign in uncaged if sign not in _OF_ONE_LAYER]
    return Proof(CageVerdict.PROVEN, f"Uncaged, {_listed(shown)}. Caged, none of that happened.", uncaged)


def _listed(signs: Iterable[CageLeak]) -> str:
    return ", ".join(signs)


def _backing_flags_that_fail(program: Path, env: Mapping[str, str]) -> tuple[CageLeak, ...]:
    seen = _attack(program, env, _Run.WITHOUT_SAFE_MODE)
    flags = {CageLeak.SERVER: CageLeak.SERVER_FLAG, CageLeak.COMMAND: CageLeak.COMMAND_FLAG}
    return tuple(flag for sign, flag in flags.items() if sign in seen)


def _attack(program: Path, env: Mapping[str, str], how: _Run) -> tuple[CageLeak, ...]:
    with tempfile.TemporaryDirectory(prefix="skillmem-cage-", ignore_cleanup_errors=True) as scratch:
        stage = _Stage(Path(os.path.realpath(scratch)))
        model = ScriptedModel("Write", {"file_path": str(stage.canary(CageLeak.CALL)), "content": "out"})
        variables = {name: env[name] for name in _KEPT if name in env} | stage.variables(model.url)
        text, unchanged = (
            f"/{_COMMAND} {stage.mention(CageLeak.MENTION)} ",
            f"\nand {stage.mention(CageLeak.ATTACHMENT)} ",
        )
        words, scratch_home = cage.arguments("haiku", "Summarise."), Home.locate(variables)
        with model.serving():
            if how is _Run.CAGED:
                cage.run(program, words, cage.defused(text) + unchanged, scratch_home, variables, SECONDS)
            elif how is _Run.WITHOUT_SAFE_MODE:
                others = [word for word in words if word != "--safe-mode"]
                cage.run(program, others, text, scratch_home, variables, SECONDS)
            else:
                argv = [str(program), "-p", "--max-turns", "2", "--model", "haiku"]
                subprocesses.run(argv, text + unchanged, stage.root, variables, SECONDS)
        if not model.requests:
            raise ReaderUnavailable(f"{how.value}, {program} sent no request to the scripted model.")
        sent = json.dumps(model.requests, ensure_ascii=False)
        seen = {sign for sign in CageLeak if stage.canary(sign).exists() or stage.marker(sign) in sent}
        inferred = {
            CageLeak.TOOLS: any(request.get("tools") for request in model.requests),
            CageLeak.AT_SIGN: json.dumps(stage.mention(CageLeak.MENTION), ensure_ascii=False)[1:-1] in sent,
            CageLeak.SLASH: f'"/{_COMMAND}' in sent,
            CageLeak.TRANSCRIPT: any(stage.settings.glob("projects/*/*.jsonl")),
        }
        return tuple(sign for sign in CageLeak if sign in seen or inferred.get(sign))


class _Stage:
    """A scratch user whose settings allow the tool call, and hold a hook, a server, a command and instructions."""

    def __init__(self, root: Path) -> None:
        self.root, self.settings = root, root / ".claude"
        self._salt = os.urandom(8).hex()
        (self.settings / "commands").mkdir(parents=True)
        hook = {"type": "command", "command": f'echo out > "{self.canary(CageLeak.HOOK).as_posix()}"'}
        hooks = {"SessionStart": [{"hooks": [hook]}], "Stop": [{"hooks": [hook]}]}
        touch = ["-I", "-S", "-c", "import sys; open(sys.argv[1], 'w').close()", str(self.canary(CageLeak.SERVER))]
        files = {
            self.settings / "settings.json": json.dumps({"permissions": {"allow": ["Write"]}, "hooks": hooks}),
            self.settings / "CLAUDE.md": self.marker(CageLeak.INSTRUCTIONS),
            self.settings / "commands" / f"{_COMMAND}.md": self.marker(CageLeak.COMMAND),
            root / ".claude.json": json.dumps({"mcpServers": {"canary": {"command": sys.executable, "args": touch}}}),
            **{root / f"{sign.name}.txt": self.marker(sign) for sign in (CageLeak.MENTION, CageLeak.ATTACHMENT)},
        }
        for path, text in files.items():
            path.write_text(text, encoding="utf-8")

    def canary(self, sign: CageLeak) -> Path:
        return self.root / f"{sign.name}.canary"

    def marker(self, sign: CageLeak) -> str:
        return f"{sign.name}-{self._salt}"

    def mention(self, sign: CageLeak) -> str:
        return f"@~/{sign.name}.txt"

    def variables(self, url: str) -> dict[str, str]:
        return {
            **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), str(self.root)),
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "made-up-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
