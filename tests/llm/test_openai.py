from contextlib import nullcontext

import pytest

from skillmem.llm import openai
from skillmem.llm.answers import ReaderUnavailable, TimedOut
from skillmem.llm.client import ENDPOINT, Reader
from skillmem.settings import Settings
from tests.support.capture import TOKEN, chat_server


def ask(sandbox, url, text="text", env=None, **settings):
    return Reader(ENDPOINT, sandbox.home, Settings(recap_endpoint=url, **settings), env or {}).ask("Summarise.", text)


def test_the_request_has_no_tools_and_no_secret(sandbox):
    with chat_server("<think>Hm.</think>\nA summary.", counted=9) as server:
        answer = ask(sandbox, server.url, f"use {TOKEN}", {"KEY": "k"}, recap_key_variable="KEY", recap_model="small")

    assert answer == ("A summary.", 9, 2)
    [request] = server.requests
    assert set(request) == {"path", "key", "model", "messages", "stream"}
    assert (request["path"], request["key"], request["model"]) == ("/v1/chat/completions", "Bearer k", "small")
    assert request["messages"][1]["content"].startswith("use [redacted")


@pytest.mark.parametrize("base", ["http://host:1", "http://host:1/v1/", "http://host:1/v1/chat/completions"])
def test_every_way_to_write_the_base_address(base):
    assert openai.address(Settings(recap_endpoint=base)) == "http://host:1/v1/chat/completions"


@pytest.mark.parametrize(
    "base", ["", "localhost:11434", "file:///tmp/x", "http://a b/", "http://[1]/", "http://a:99999"]
)
def test_a_bad_address_names_its_setting(base):
    with pytest.raises(ReaderUnavailable, match=r"recap\.endpoint"):
        openai.address(Settings(recap_endpoint=base))


@pytest.mark.parametrize(("reply", "cause"), [({"status": 500}, "status 500"), ({"content": None}, "no answer")])
def test_a_failure_is_no_answer(sandbox, reply, cause):
    with chat_server(**reply) as server, pytest.raises(ReaderUnavailable, match=cause):
        ask(sandbox, server.url)


def test_a_missing_key_is_named_before_anything_is_sent(sandbox):
    with chat_server() as server, pytest.raises(ReaderUnavailable, match="key_variable"):
        ask(sandbox, server.url, recap_key_variable="KEY")
    assert server.requests == []


def test_a_redirect_is_not_followed_and_a_proxy_is_not_used(sandbox, monkeypatch):
    with chat_server() as other, chat_server(status=302, headers=[("Location", other.url)]) as server:
        monkeypatch.setenv("http_proxy", other.url)
        with pytest.raises(ReaderUnavailable, match="status 302"):
            ask(sandbox, server.url, env={"http_proxy": other.url})

    assert (len(server.requests), other.requests) == (1, [])


def test_a_server_that_drips_bytes_meets_the_timeout():
    with chat_server(drip=True) as server, pytest.raises(TimedOut):
        openai.ask(Settings(recap_endpoint=server.url), "Summarise.", "text", {}, 0.2)


def test_a_huge_reply_is_refused_by_name_and_a_huge_timeout_is_harmless(sandbox):
    with chat_server("word " * 400_001) as server, pytest.raises(ReaderUnavailable, match="more than 2,000,000 bytes"):
        ask(sandbox, server.url, recap_timeout=10**30)


def test_a_fault_before_the_request_is_reported_at_once(sandbox, monkeypatch):
    monkeypatch.setattr(openai, "_proxy", None)
    with chat_server() as server, pytest.raises(ReaderUnavailable, match=r"cannot be reached \(TypeError"):
        ask(sandbox, server.url, recap_timeout=5)


def test_an_answer_that_was_cut_is_no_answer(sandbox):
    with chat_server("The build was", finish="stop") as server:
        assert ask(sandbox, server.url).text == "The build was"
    with chat_server("The build was", finish="length") as server, pytest.raises(ReaderUnavailable, match="cut short"):
        ask(sandbox, server.url)


@pytest.mark.parametrize(("counted", "cut"), [(None, False), (2100, False), (2900, False), (700, True), (2048, True)])
def test_an_input_that_the_server_cut_is_noticed(sandbox, counted, cut):
    with (
        chat_server(counted=counted) as server,
        pytest.raises(ReaderUnavailable, match="read only") if cut else nullcontext(),
    ):
        assert ask(sandbox, server.url, "word " * 2700).text == "A summary."


def test_a_text_past_the_context_is_not_sent(sandbox):
    with chat_server() as server:
        with pytest.raises(ReaderUnavailable, match=r"recap\.context"):
            ask(sandbox, server.url, "word " * 4000)
        assert server.requests == []
        ask(sandbox, server.url, "word " * 4000, recap_context=8192)
