from hypothesis import given
from hypothesis import strategies as st

from skillmem.memory import Content, skill_body
from skillmem.recall.passages import excerpt, split

PADDING = "The committee met again and talked of nothing much. " * 200


def note(body):
    return Content(slug="note", title="Note", body=body)


@given(st.text(" \n.ab", max_size=400), st.integers(1, 60))
def test_splitting_loses_nothing_and_keeps_to_the_size(text, size):
    parts = split(text, size)
    assert "".join(parts) == text
    assert max(map(len, parts)) <= size


@given(st.lists(st.text(" \nab", max_size=300), min_size=4, max_size=4), st.integers(0, 500))
def test_an_excerpt_keeps_to_its_limit(parts, limit):
    assert len(excerpt(note(skill_body(*parts)), "a", limit)) <= limit


def test_the_excerpt_is_the_part_that_matched():
    shown = excerpt(note(f"{PADDING}Rotate the signing key with vaultctl. Then restart. {PADDING}"), "rotate key", 300)
    assert "Rotate the signing key with vaultctl. Then restart." in shown
    assert shown[0] == shown[-1] == "…"


def test_with_no_match_the_excerpt_is_the_start():
    assert excerpt(note(f"First things first. {PADDING}"), "zebra", 200).startswith("First things first.")


def test_a_skill_gives_up_its_trigger_before_its_steps_and_lessons():
    steps, lessons = "Run the merge. " * 20, "Never edit the revision by hand."
    shown = excerpt(note(skill_body(PADDING, steps, "success", lessons)), "committee", 500)
    assert steps.strip() in shown
    assert lessons in shown
    assert "**trigger:**" in shown


def test_long_steps_do_not_push_out_the_lessons():
    assert "Mind the lock." in excerpt(note(skill_body("a deploy", PADDING, "success", "Mind the lock.")), "", 400)
