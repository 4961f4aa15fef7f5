"""An OpenAI-compatible server as the reader. It is offered no tools, and nothing here could run one."""

import json
import queue
import re
import threading
import urllib.error
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from skillmem.llm.answers import Answer, ReaderUnavailable, TimedOut, json_object, tokens
from skillmem.llm.subprocesses import OUTPUT_BYTES
from skillmem.settings import Settings


def address(settings: Settings) -> str:
    """Where requests go. A base address with no path means `/v1`."""
    base = settings.recap_endpoint.strip().rstrip("/").removesuffix("/chat/completions")
    with suppress(ValueError):  # a port or an IPv6 address that cannot be one
        shape = re.fullmatch(r"https?://(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?(/[!-~]*)?", base)
        if shape and urlsplit(base).port != 0:
            return f"{base}{'' if shape[1] else '/v1'}/chat/completions"
    raise ReaderUnavailable("The setting recap.endpoint must be an address such as http://localhost:11434/v1.")


def headers(settings: Settings, env: Mapping[str, str]) -> dict[str, str]:
    name = settings.recap_key_variable
    if name and not env.get(name, "").strip():
        raise ReaderUnavailable("The variable that the setting recap.key_variable names is not set.")
    return {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {env[name].strip()}"} if name else {})


def ask(settings: Settings, system: str, text: str, env: Mapping[str, str], seconds: float) -> Answer:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    body = json.dumps({"model": settings.recap_model, "messages": messages, "stream": False}).encode()
    request = urllib.request.Request(address(settings), body, headers(settings, env))
    # A socket's timeout holds for each read, so a server that drips bytes would never meet it.
    outcome: queue.Queue[str | ReaderUnavailable] = queue.Queue()
    threading.Thread(target=lambda: outcome.put(_post(request, env, seconds + 1)), daemon=True).start()
    try:
        reply = outcome.get(timeout=seconds)
    except queue.Empty:
        raise TimedOut(seconds) from None
    if isinstance(reply, ReaderUnavailable):
        raise reply
    document = json_object(reply) or {}
    match document:
        case {"choices": [{"message": {"content": str(content)}}, *_]} if words := _after_thinking(content):
            usage = document.get("usage")
            return Answer(words, tokens(usage, "prompt_tokens"), tokens(usage, "completion_tokens"))
    raise ReaderUnavailable("The server at recap.endpoint gave no answer that can be read.")


def _post(request: urllib.request.Request, env: Mapping[str, str], seconds: float) -> str | ReaderUnavailable:
    try:
        with _opener(request.full_url, env).open(request, timeout=seconds) as response:
            if response.status != 200:
                return ReaderUnavailable(f"The server at recap.endpoint answered with HTTP status {response.status}.")
            data: bytes = response.read(OUTPUT_BYTES + 1)
    except Exception as error:  # this is a thread of its own: if it died, the caller would wait out its time
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        return ReaderUnavailable(f"The server at recap.endpoint cannot be reached ({type(cause).__name__}).")
    if len(data) > OUTPUT_BYTES:
        return ReaderUnavailable(f"The server at recap.endpoint sent more than {OUTPUT_BYTES:,} bytes.")
    return data.decode("utf-8", "replace")


def _opener(url: str, env: Mapping[str, str]) -> urllib.request.OpenerDirector:
    """Built by hand so that it follows no redirect: that would take the key to another host."""
    opener = urllib.request.OpenerDirector()
    opener.add_handler(_proxy(url, env))
    # The handler for HTTPS loads the system's certificates, which a local server has no use for.
    opener.add_handler(urllib.request.HTTPSHandler() if url.startswith("https:") else urllib.request.HTTPHandler())
    return opener


def _proxy(url: str, env: Mapping[str, str]) -> urllib.request.ProxyHandler:
    """For a remote HTTPS server alone: a transcript meant for a local model never passes through a proxy."""
    proxy = env.get("https_proxy") or env.get("HTTPS_PROXY")
    local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
    return urllib.request.ProxyHandler({"https": proxy} if proxy and not local else {})


def _after_thinking(content: str) -> str:
    """Local reasoning models put their thoughts before the answer."""
    return re.sub(r"\A\s*<think>.*?(?:</think>|\Z)", "", content, flags=re.DOTALL).strip()
