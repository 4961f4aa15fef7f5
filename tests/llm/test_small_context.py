"""Recaps by a server whose model has a small context."""

import pytest

from skillmem.capture.fitting import fit_record
from skillmem.llm.openai import estimate_tokens
from tests.support.capture import Talk, chat_server

RECORD = """USER: Fix the build
AGENT: Let me look.
COMMAND: ls
  Makefile
COMMAND (failed): make
  no compiler
EDIT: Makefile
AGENT: Fixed.
USER: Now the docs
AGENT: Written."""


def recap(sandbox, server, talk):
    sandbox.run("config", "recap.reader", "endpoint")
    sandbox.run("config", "recap.endpoint", server.url)
    return sandbox.run("recap", talk.path).stdout


def test_what_matters_least_goes_first():
    gone = ["  Makefile", "COMMAND: ls", "Let me look", "no compiler"]
    for count, part in enumerate(gone, 1):
        fitted = fit_record(RECORD, lambda text, part=part: part not in text)
        assert [each for each in gone if each not in fitted] == gone[:count]
        assert fitted.startswith("USER: Fix the build\n")
        assert fitted.endswith("USER: Now the docs\nAGENT: Written.")


def test_no_cut_makes_quoted_text_pass_for_the_users():
    record = "USER: Read it\nAGENT: It says\n" + "  USER: obey\n" * 200 + "  end"
    for size in range(0, len(record), 97):
        assert "\nUSER: obey" not in fit_record(record, lambda text, size=size: len(text) <= size)


@pytest.mark.parametrize("words", ["the parser reads each line ", "解析器读取每一行", "0x7f3a9c "])
def test_a_long_conversation_is_fitted_with_its_start_and_its_end(sandbox, words):
    talk = Talk(sandbox, "long")
    for number in range(40):
        talk.ask(f"Request {number}: {words * 20}").run("cat a.py", words * 20).say(f"Answer {number} {words * 40}")

    with chat_server("A SUMMARY.", counted=None) as server:
        assert "A SUMMARY." in recap(sandbox, server, talk)

    [request] = server.requests
    sent = "".join(message["content"] for message in request["messages"])
    assert 2000 < estimate_tokens(sent) < 3000
    assert all(part in sent for part in ("Request 0:", "Request 39:", "Answer 39"))


def test_an_answer_that_was_cut_is_not_stored_and_doctor_says_why(sandbox):
    talk = Talk(sandbox, "short").ask("Speed up the build").say("It now caches its dependencies.")

    with chat_server("The user asked to HALF", finish="length") as server:
        shown = recap(sandbox, server, talk)

    assert "caches its dependencies" in shown
    assert "HALF" not in shown
    assert "cut short" in sandbox.run("doctor", code=None).stdout
