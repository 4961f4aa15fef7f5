"""Use an OpenAI-compatible server as the reader. It is offered no tools, and nothing here could run one."""

import json
import queue
import re
import threading
import urllib.error
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from skillmem.agents.readers import Answer, AnswerCut, ReaderUnavailable, count_tokens
from skillmem.llm.answers import MAX_OUTPUT_BYTES, TimedOut, json_object
from skillmem.settings import Settings

#: Tokens kept free for the answer, and for the thinking that some models do first. A verdict needs few.
_ANSWER_TOKENS, _VERDICT_TOKENS = 1200, 300
#: Roughly one token: a part of a word, a digit, a sign, a character of another script, or a run of white space.
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|[\u0400-\u04ff]{1,2}|([^\w\s])\1{0,7}|\S|\s{2,16}|\n")
#: A server that counts less than this share of our estimate has cut the input, if the gap is not a small one.
_MIN_COUNTED_SHARE, _MIN_CUT_TOKENS = 0.5, 400
_CONTEXT_ADVICE = "Set recap.context to the size of the model's context, or give the model a larger one."


def estimate_tokens(text: str) -> int:
    """Estimate the tokens in *text*, a little high. The model's own tokenizer is not at hand."""
    return sum(1 for _ in _TOKEN.finditer(text))


def fits(settings: Settings, text: str, *, surely: bool) -> bool:
    """Whether *text* leaves room for an answer. With *surely* it counts bytes, since no token is shorter."""
    if surely:
        return len(text.encode("utf-8", "replace")) + _VERDICT_TOKENS <= settings.recap_context
    return estimate_tokens(text) + min(_ANSWER_TOKENS, settings.recap_context // 3) <= settings.recap_context


def address(settings: Settings) -> str:
    """Return the address for requests. A base address with no path means `/v1`."""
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
    read, written = (count_tokens(document.get("usage"), key) for key in ("prompt_tokens", "completion_tokens"))
    if _input_was_cut(read, estimate_tokens(system + text)):
        raise ReaderUnavailable(
            f"The server at recap.endpoint read only {read:,} tokens of the text. {_CONTEXT_ADVICE}"
        )
    match document:
        case {"choices": [{"finish_reason": "length"}, *_]}:
            raise AnswerCut(_CONTEXT_ADVICE)
        case {"choices": [{"finish_reason": "content_filter"}, *_]}:
            raise AnswerCut
        case {"choices": [{"message": {"content": str(content)}}, *_]} if words := _after_thinking(content):
            return Answer(words, read, written)
    raise ReaderUnavailable("The server at recap.endpoint gave no answer that can be read.")


def _input_was_cut(counted: int, estimated: int) -> bool:
    """Ollama cuts a long prompt without an error: to its context, or to half of it plus two tokens."""
    if any(counted - 2**power in (-1, 0, 2) for power in range(9, 21)):
        return not 0.8 * estimated < counted < estimated  # a whole text has such a count now and then
    return 0 < counted < min(estimated * _MIN_COUNTED_SHARE, estimated - _MIN_CUT_TOKENS)


def _post(request: urllib.request.Request, env: Mapping[str, str], seconds: float) -> str | ReaderUnavailable:
    try:
        with _opener(request.full_url, env).open(request, timeout=seconds) as response:
            if response.status != 200:
                hint = " The text may be too long: see recap.context." if response.status in (400, 413) else ""
                return ReaderUnavailable(
                    f"The server at recap.endpoint answered with HTTP status {response.status}.{hint}"
                )
            data: bytes = response.read(MAX_OUTPUT_BYTES + 1)
    except Exception as error:  # this is a thread of its own: if it died, the caller would wait out its time
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        return ReaderUnavailable(f"The server at recap.endpoint cannot be reached ({type(cause).__name__}).")
    if len(data) > MAX_OUTPUT_BYTES:
        return ReaderUnavailable(f"The server at recap.endpoint sent more than {MAX_OUTPUT_BYTES:,} bytes.")
    return data.decode("utf-8", "replace")


def _opener(url: str, env: Mapping[str, str]) -> urllib.request.OpenerDirector:
    """Build an opener that follows no redirect: that would take the key to another host."""
    opener = urllib.request.OpenerDirector()
    opener.add_handler(_proxy(url, env))
    # The handler for HTTPS loads the system's certificates, which a local server has no use for.
    opener.add_handler(urllib.request.HTTPSHandler() if url.startswith("https:") else urllib.request.HTTPHandler())
    return opener


def _proxy(url: str, env: Mapping[str, str]) -> urllib.request.ProxyHandler:
    """Use a proxy for a remote HTTPS server alone, so that text for a local model never passes through one."""
    proxy = env.get("https_proxy") or env.get("HTTPS_PROXY")
    local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
    return urllib.request.ProxyHandler({"https": proxy} if proxy and not local else {})


def _after_thinking(content: str) -> str:
    """Remove the thoughts that local reasoning models put before the answer."""
    return re.sub(r"\A\s*<think>.*?(?:</think>|\Z)", "", content, flags=re.DOTALL).strip()
