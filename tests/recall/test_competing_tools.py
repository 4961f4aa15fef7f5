import pytest

from skillmem.memory import Kind
from skillmem.recall import gate
from skillmem.recall.queries import Failure, Prompt

TITLE = "Shuffle the elements of a vector randomly"


@pytest.mark.parametrize(
    ("body", "asked", "given"),
    [
        ("```ruby\nlist.shuffle\n```", "in Kotlin", False),
        ("Run tools/shuffle.py.", "in app.ts", True),
        ("Call shuffle. First seen with pip.", "with npm", True),
        ("```go\nrand.Shuffle()\n```", "with C++", False),
        ("In Ruby, call shuffle, as Rails does. See https://docs.example/python.", "in python", False),
        ("In Ruby, call shuffle, as Rails does.", "in Rails", True),
        ("In Ruby, call shuffle, as Rails does.", "and go on", True),
        ("In Ruby call shuffle, and in Kotlin shuffled.", "in Kotlin", True),
        ("Use Fisher and Yates's method.", "in Kotlin", True),
        ("In Ruby, have Postgres do it.", "in Kotlin with psql", True),
        ("Have Postgres do it.", "in Kotlin", True),
    ],
)
def test_a_note_on_a_rival_of_the_tool_that_is_asked_about_is_not_given(shelf, body, asked, given):
    shelf.add("a", TITLE, body)
    assert bool(shelf.given(f"{TITLE} {asked}")) is given
    assert shelf.search(f"{TITLE} {asked}") == ["a"]


def test_the_reason_is_told_and_without_the_check_it_would_be_given(shelf, monkeypatch):
    shelf.add("a", TITLE, "In Ruby, call shuffle, as Rails does.")
    assert "another tool" in shelf.recaller.explain(Prompt(f"{TITLE} in Kotlin"), None)[0].why
    monkeypatch.setattr(gate, "on_another_tool", lambda *_: False)
    assert shelf.given(f"{TITLE} in Kotlin") == ["a"]


def test_rules_a_projects_memories_and_errors_are_exempt(shelf):
    shelf.add("note", TITLE, "In Ruby and Rails.")
    shelf.add("rule", TITLE, "In Ruby and Rails.", kind=Kind.FEEDBACK)
    shelf.add("ours", TITLE, "In Ruby and Rails.", scope="shop")
    assert set(shelf.given(f"{TITLE} in Kotlin")) == {"rule", "ours"}
    assert "note" in shelf.given(Failure("./run", f"kotlin error: {TITLE}"))
