import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmem.formats import frontmatter
from skillmem.formats.frontmatter import BadFrontmatter

TEXT = st.text() | st.sampled_from(
    ["---", "a\n---\nb", "no", "1.10", "null", " x ", "\x85", "\ufeff", "a\r\nb", "<<", "="]
)
VALUES = TEXT | st.integers() | st.booleans() | st.none() | st.lists(TEXT, max_size=3)
BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{last}'] * 9)}]\n" for last, name in zip("abcde", "bcdef", strict=True)
)


@settings(max_examples=60)
@given(st.dictionaries(TEXT, VALUES, max_size=4), TEXT)
def test_what_is_joined_splits_into_the_same(fields, body):
    assert frontmatter.split(frontmatter.join(fields, body)) == (fields, body)


@pytest.mark.parametrize("text", ["", "plain", "---\ntitle: never closed\n", "text\n---\na: b\n---\n"])
def test_without_frontmatter_all_is_body(text):
    assert frontmatter.split(text) == ({}, text)


def test_untyped_values_stay_as_written():
    assert frontmatter.parse("a: no\nb: 1.10\nc: [010]\nd:\n", typed=False) == {
        "a": "no",
        "b": "1.10",
        "c": ["010"],
        "d": None,
    }


@pytest.mark.parametrize(
    "block",
    [
        BOMB,
        "a: &a [*a]\n",
        "a: " + "[" * 100_000 + "\n",
        "a: " + "x" * 300_000 + "\n",
        "a: 1\na: 2\n",
        "- MARKER\n",
        "a: !!python/name:os.getcwd\n",
        "a: !!int MARKER\n",
        "a: !!timestamp MARKER\n",
        "a: 2026-13-45\n",
        "a: [MARKER\n",
    ],
    ids=range(11),
)
def test_hostile_yaml_is_refused_without_being_quoted(block):
    with pytest.raises(BadFrontmatter) as refused:
        frontmatter.split(f"---\n{block}---\nbody")
    assert "MARKER" not in str(refused.value)


def test_without_the_limit_the_aliases_expand(monkeypatch):
    monkeypatch.setattr(frontmatter, "_measure", lambda block: None)
    assert len(str(frontmatter.parse(BOMB))) > 1000 * len(BOMB)
