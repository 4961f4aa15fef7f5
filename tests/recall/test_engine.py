import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skillmem.memory import GLOBAL, Content, Kind, skill_body
from skillmem.recall import gate, lexical
from skillmem.recall.queries import Command, Failure, Files, Prompt
from tests.support.recall import Shelf

SKILLS = {
    "heads": ("Fix multiple Alembic heads", '"Multiple head revisions are present"', "Run `alembic merge heads`."),
    "lock": ("Release a stuck Terraform lock", '"Error acquiring the state lock"', "Use force-unlock."),
    "race": ("Data race in the Go scheduler", "it fails now and then", "Go on with the race detector."),
    "tests": ("Run the tests", "before a commit", "Use make check."),
    "spam": ("Our emails land in spam", "mail is marked as junk", "Publish SPF and DKIM records."),
}
FILLER = (
    "I had a call with the sales people this morning. Maria is away until Thursday. The board wants a demo. "
    "The designers think the loyalty page feels cold. We will rethink onboarding later. Gardeners use phones. "
)


@pytest.fixture(params=["words", pytest.param("hybrid", marks=pytest.mark.semantic)])
def five(request, sandbox):
    """What a new user has, with and without the real model."""
    loaded = request.getfixturevalue("english") if request.param == "hybrid" else None
    shelf = Shelf(sandbox.home)
    for slug, (title, trigger, steps) in SKILLS.items():
        shelf.add(slug, title, skill_body(trigger, steps, "success"), kind=Kind.SKILL)
    if loaded:
        shelf.use(None)
    assert shelf.recaller.mode == request.param
    yield shelf
    shelf.close()


def test_the_gate_gives_what_is_asked_for_and_nothing_else(five):
    assert five.given("alembic complains about two heads after I rebased") == ["heads"]
    assert five.given("run the tests") == ["tests"]
    for prompt in (
        "yes, go on",
        "fix it",
        "that failed again",
        "the ferry timetable ignores holidays",
        "",
        "?!",
        FILLER,
    ):
        assert five.given(prompt) == [], prompt
    assert five.given("the ferry company wants a state of the art logo") == []
    assert all(hit.score < gate.TEXT for hit in five.recaller.near(Prompt("release the handbrake"), None))


def test_without_the_gate_a_shared_word_would_be_enough(five, monkeypatch):
    monkeypatch.setattr(gate, "estimate", lambda *judged: 1)
    assert "lock" in five.given("the ferry company wants a state of the art logo")


def test_one_sentence_of_a_long_request_is_enough(five):
    [hit] = five.recaller.relevant(Prompt(f"{FILLER * 3}Also, terraform says the state is locked. {FILLER}"), None)
    assert hit.memory.slug == "lock"


def test_an_error_is_found_among_its_frames(five):
    frames = "Traceback (most recent call last):\n" + '  File "/srv/scheduler/race.py", line 3, in go\n    go()\n' * 300
    known = f"{frames}util.CommandError: Multiple head revisions are present for given argument 'head'\nExit code 1"
    assert five.given(Failure("./up.sh", known)) == five.given(f"why?\n{known}") == ["heads"]
    assert five.given(Failure("./up.sh", f"{frames}KeyError: 'berth'")) == five.given(Failure("./up.sh", "")) == []


def test_explain_gives_figures_for_both_outcomes_and_no_stored_text(five):
    hits = five.recaller.near(Prompt("alembic has two heads and mail piles up"), None)
    assert [(hit.memory.slug, hit.score >= gate.POINTER) for hit in hits[:2]] == [("heads", True), ("spam", False)]
    assert all("needs" in hit.figures and "alembic" not in (hit.why + hit.figures).lower() for hit in hits)


def test_a_long_memory_is_searchable_to_its_end(five):
    five.add("handbook", "Handbook", f"{FILLER * 30}\n\nRotate the vault signing key every quarter with vaultctl.")
    assert five.given("how do I rotate the vault signing key with vaultctl")[:1] == ["handbook"]


def test_scopes_and_kinds_bound_every_answer(five):
    five.add("theirs", "Bake sourdough bread", "Edit oven.toml and run `bakectl start`.", scope="bakery")
    for cue in ("bake sourdough bread", Files(["oven.toml"]), Command("bakectl start")):
        assert (five.given(cue, ["bakery"]), five.given(cue, [GLOBAL]), five.given(cue, [])) == (["theirs"], [], [])
    assert "theirs" not in five.search("sourdough", kinds=[Kind.SKILL])
    assert five.search("sourdough", kinds=[Kind.NOTE]) == ["theirs"]


def test_another_process_is_seen_at_once(five):
    assert five.given("descale the espresso machine") == []
    other = Shelf(five.home)
    other.add("coffee", "Descale the espresso machine", "Use citric acid.")
    other.close()
    assert five.given("descale the espresso machine") == ["coffee"]


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text(max_size=8) | st.sampled_from(['"', "*", "NEAR(", " AND ", "title:", "^", "\0", "[", "<<", "\n"]))
)
def test_no_query_is_a_syntax_error(shelf, pieces):
    text = "".join(pieces)
    shelf.add("a", f"Kiln {text}", text, files=(text,))
    assert shelf.search(f"kiln {text}") == ["a"]
    for cue in (Prompt(text), Files([text]), Command(text), Failure(text, text)):
        assert set(shelf.given(cue)) <= {"a"}


def test_words_that_are_common_elsewhere_still_find_this_projects_memory(shelf, monkeypatch):
    monkeypatch.setattr(lexical, "_POSTINGS", 0)
    with shelf.store.transaction():
        for number in range(450):
            shelf.add(f"n{number}", "Deploy", "zeppelin" * (number == 0), scope="other")
        shelf.add("ours", "Deploy", scope="shop")
    assert shelf.search("deploy zeppelin", ["shop"]) == ["ours"]


def test_similar_offers_neighbours_of_the_same_scope(shelf):
    shelf.add("never", "Never force push to main")
    shelf.add("elsewhere", "Never force push to main", scope="other")
    shelf.add("unlike", "Water the plants")
    mine = shelf.add("always", "Always force push to main")
    assert [memory.slug for memory in shelf.recaller.similar(mine)] == ["never"]
    assert shelf.recaller.similar(Content(slug="empty", title="", body="")) == []


@pytest.mark.semantic
def test_a_memory_just_written_is_found_by_other_words(english, sandbox):
    shelf = Shelf(sandbox.home)
    shelf.add("oom", "CUDA out of memory while fine-tuning", "Halve the batch size and accumulate gradients.")
    prompt = "training the network exhausts the GPU's VRAM"
    assert shelf.given(prompt) == []
    shelf.use(None)
    assert shelf.given(prompt) == ["oom"]
    shelf.add("borscht", "Рецепт борща", "Свёклу запекают отдельно.")
    assert shelf.given("поезд опаздывает на вокзал") == []  # to the English model, all Russian is alike
    assert shelf.given("какой рецепт борща?") == ["borscht"]
    shelf.close()


@pytest.mark.semantic
def test_cues_that_need_no_model_import_none(english, sandbox):
    script = """if True:
        import os, sys
        from skillmem.home import Home
        from skillmem.recall.queries import *
        from skillmem.recall.engine import Recaller
        from skillmem.store import Store
        home = Home.locate(os.environ)
        recaller = Recaller(Store.open(home), home, True)
        for cue in (Prompt("yes, go on"), Files(["a.py"]), Command("make deploy"), Prompt("fire the kiln")):
            recaller.relevant(cue, None)
            print("numpy" in sys.modules)
    """
    shelf = Shelf(sandbox.home)
    shelf.add("a", "Kiln")
    shelf.close()
    printed = subprocess.check_output([sys.executable, "-c", script], env=sandbox.env, text=True)
    assert printed.split() == ["False", "False", "False", "True"]


def test_a_search_may_be_for_a_keyword_a_begun_word_or_a_synonym(shelf):
    shelf.add("sql", "Filter groups with HAVING")
    shelf.add("k8s", "Drain a Kubernetes node")
    shelf.add("db", "Reset the database")
    assert [shelf.search(query) for query in ("having", "kube", "db")] == [["sql"], ["k8s"], ["db"]]
    assert shelf.given("kube") == []


EVERYDAY = {
    "tests cant reach postgres": (
        "Start the test database before pytest",
        "pytest fails with connection refused on port 5432",
        "Run `docker compose up -d db`, and wait until postgres is healthy.",
    ),
    "e2e is red again on CI, login one. passes on my machine": (
        "Fix the flaky Playwright login test",
        "login.spec.ts times out in CI and passes locally",
        "Wait for the session response before asserting on the page.",
    ),
    "fix the mypy errors": (
        "Type stubs for third-party libraries",
        "mypy reports that library stubs are not installed",
        "Add the `types-` package to the dev group. Do not add ignore comments.",
    ),
    "add Orders the same way as Items": (
        "Add a new API resource",
        "a new model needs CRUD endpoints",
        "Copy the Items model, routes and client, register the router, and generate a migration.",
    ),
}


def test_a_lesson_that_was_saved_twice_does_not_silence_itself(five):
    def chance():
        return five.recaller.near(Prompt("mail ends up as junk"), None)[0].score

    alone = chance()
    five.add("spam-2", "Our emails are landing in spam", skill_body(*SKILLS["spam"][1:], "success"), kind=Kind.SKILL)
    assert chance() > 0.8 * alone > gate.POINTER


def test_everyday_words_get_at_least_a_pointer(five):
    for number, (title, trigger, steps) in enumerate(EVERYDAY.values()):
        five.add(f"s{number}", title, skill_body(trigger, steps, "success"), kind=Kind.SKILL)
    assert [prompt for number, prompt in enumerate(EVERYDAY) if f"s{number}" not in five.given(prompt)] == []
