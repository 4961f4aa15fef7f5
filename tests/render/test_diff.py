import random

from skillmem.render import diff


def test_a_short_text_gets_a_hunk_for_each_change():
    old = [f"line {number}" for number in range(2000)]
    shown = list(diff.hunks(old, ["first", *old[1:-1], "last"]))
    assert [line for line in shown if line[0] in "+-"] == ["-line 0", "+first", "-line 1999", "+last"]


def test_texts_that_would_take_difflib_minutes_get_one_hunk_that_hides_nothing(monkeypatch):
    monkeypatch.setattr(diff, "difflib", None)
    dice = random.Random(0)
    old, new = ([str(dice.randrange(150)) for _ in range(20_000)] for _ in "ab")
    header, *lines = diff.hunks(["same", "a", *old, "a", "end"], ["same", "b", *new, "b", "end"])
    assert header == "@@ -2,20002 +2,20002 @@"
    assert lines == [*(f"-{line}" for line in ("a", *old, "a")), *(f"+{line}" for line in ("b", *new, "b"))]
    assert list(diff.hunks(old, old)) == []
