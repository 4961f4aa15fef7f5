import pytest

from skillmem.memory import RECAP
from skillmem.recall.passages import excerpt
from skillmem.recall.queries import Question
from skillmem.recall.reach import Reach
from skillmem.recall.vector_updates import embed_pending
from tests.support.recall import Thesaurus

FILLER = "The committee met again and talked of nothing much. " * 18
REQUEST = "make the coupon banner collapse on narrow screens, and keep its countdown visible"
ISSUE = f"""Totals are off by a cent
<!-- Before you file: read the kiln glaze pottery guide on kiln glaze pottery. -->
{FILLER}
```
Traceback: cart/totals.py in roundHalfEven
```
It began when apply_coupon was moved."""


def turns(count, **requests):
    asked = (requests.get(f"turn{number}", f"tidy module{number}") for number in range(count))
    return "\n\n".join(f"Asked: {each}\nAnswer: {FILLER}" for each in asked)


@pytest.fixture(params=["words", pytest.param("vectors", marks=pytest.mark.semantic)])
def model(request, shelf):
    if request.param == "vectors":
        shelf.use(model := Thesaurus(shelf.home))
        return model
    return None


def embed(shelf, model):
    if model:
        embed_pending(shelf.store, model)
        model.encoded.clear()


def test_all_words_of_a_long_text_count_and_little_of_it_is_embedded(shelf, model):
    shelf.add("right", "Rounding", f"round_half_even is used in cart/totals.py. {FILLER * 2} See applyCoupon.")
    shelf.add("partly", "Coupons", f"apply_coupon takes a code. {FILLER}")
    shelf.add("template", "Kiln glaze pottery guide")
    embed(shelf, model)
    assert shelf.search(ISSUE)[:2] == ["right", "partly"]
    if model:
        (text,) = model.encoded
        assert text.startswith("Totals are off by a cent The committee")
        assert len(text) <= 200


def test_a_late_request_of_a_long_conversation_is_found_and_shown(shelf, model):
    recap = shelf.add("long", "Recap: tidying", turns(60, turn43=REQUEST), source=RECAP)
    for number in range(25):
        shelf.add(f"n{number}", f"The coupon banner on narrow screens, part {number}")
    embed(shelf, model)
    assert shelf.search(REQUEST)[0] == "long"
    assert REQUEST in excerpt(recap, REQUEST, 200)


def test_one_long_memory_does_not_take_every_place(shelf, model):
    shelf.add("long", "Recap: the kiln", "\n\n".join(["kiln " * 190] * 100), source=RECAP)
    shelf.add("other", "Pottery", f"{FILLER} kiln")
    embed(shelf, model)
    assert shelf.search("kiln") == ["long", "other"]


def test_a_search_keeps_to_the_memories_given(shelf, model):
    ids = [shelf.add(f"n{number}", f"Fire the kiln {'slowly ' * number}").id for number in range(3)]
    embed(shelf, model)
    found = shelf.recaller.matches(Question("kiln"), Reach(None, only=ids[2:]), 5)
    assert [match.memory_id for match in found] == ids[2:]


@pytest.mark.semantic
def test_a_recap_gets_a_few_short_vectors_that_reach_its_later_requests(shelf):
    shelf.use(model := Thesaurus(shelf.home))
    shelf.add("long", "Recap: tidying", turns(60), source=RECAP)
    embed_pending(shelf.store, model)
    first, *samples = model.encoded
    assert first.startswith("Recap: tidying\nAsked: tidy module0")
    assert [(text[:18], len(text)) for text in samples] == [("Asked: tidy module", 320)] * 5
    assert "module49 " in samples[-1]
