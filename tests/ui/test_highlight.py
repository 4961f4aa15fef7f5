"""Marking a text loses none of it, and hides none of it."""

from hypothesis import given
from hypothesis import strategies as st

from skillmem.trust.escaping import visible
from skillmem.ui.highlight import MAX_RUNS, Span, difference, runs, unspell

texts = st.text(st.sampled_from("ab \n]^-\\\u200b\u202e\r\x00\U000e0041😀"), max_size=12)
spans = st.lists(st.builds(Span, st.integers(-3, 15), st.integers(-3, 15), st.just("MW001")), max_size=3)


def joined(found):
    return "".join(run["text"] for run in found)


@given(texts.filter(lambda text: text.count("\n") < 6), spans)
def test_the_runs_spell_the_whole_text(text, marks):
    assert joined(runs(text, marks)) == visible(text)


@given(texts)
def test_an_untouched_text_leaves_the_editor_as_it_came(text):
    assert unspell(visible(text), text) == text


def test_a_text_cannot_fake_a_hidden_character():
    assert runs("<U+200B>\u200b") == [{"text": "<U+200B>"}, {"text": "<U+200B>", "hidden": True}]


def test_a_joiner_is_shown_only_where_it_joins_nothing():
    for joined_text in ("👩\u200d💻 at work", "🏳\ufe0f\u200d🌈", "می\u200cخواهم", "क्\u200dष"):
        assert runs(joined_text) == [{"text": joined_text}] == [{"text": visible(joined_text)}]
        assert not any(run.get("hidden") for line in difference("Old.", joined_text) for run in line["runs"])
    for hiding in ("pass\u200dword", "👩\u200d\u200d💻", "می\u200c\u200cخ", "密\u200c码", "👩\u200d"):
        assert any(run.get("hidden") for run in runs(hiding)), hiding
        assert not {"\u200c", "\u200d"} & set(visible(hiding))


def test_a_long_gap_cannot_push_the_rest_out_of_sight():
    assert joined(runs("Fine.\n" + " \n" * 200 + "And this.")) == "Fine.\n<200 empty lines>\nAnd this."


def test_the_worst_texts_are_shown_whole_in_few_runs():
    hidden = "".join(f"a{chr(code)}" for code in range(0xF0000, 0xF0000 + 3 * MAX_RUNS))
    assert (len(runs(hidden)), joined(runs(hidden))) == (MAX_RUNS + 1, visible(hidden))
    assert unspell(visible(hidden), hidden) == hidden

    old = [f"line {number % 150}" for number in range(30_000)]
    new = [line if number % 3 else "changed" for number, line in enumerate(old)]
    lines = difference("\n".join(old), "\n".join(new))  # difflib would take minutes
    assert [(line["sign"], joined(line["runs"])) for line in lines] == [
        ("-", "\n".join(old[:-2])),
        ("+", "\n".join(new[:-2])),
    ]


def test_a_difference_marks_the_words_that_changed():
    lines = difference("Same.\nWait for CI to pass.", "Same.\nDo not wait for CI to pass.")
    changed = [(line["sign"], [run["text"] for run in line["runs"] if "mark" in run]) for line in lines]
    assert changed == [(" ", []), ("-", ["Wait"]), ("+", ["Do not wait"])]
