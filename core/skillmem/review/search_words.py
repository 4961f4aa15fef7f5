"""Split what the owner types in a search box into the words that a text must hold."""

from skillmem.recall.terms import query_terms

MAX_WORDS = 12
_PUNCTUATION = "\"'`“”„‘’«»()[]{}<>.,;:!?…。，？！"


def search_words(text: str) -> list[str]:
    """Return the words of *text* without the punctuation around them. Stop words count only if there is no other."""
    typed = text.replace("\0", " ").split()
    words = [word for each in typed if (word := each.strip(_PUNCTUATION))] or typed
    return list(dict.fromkeys([word for word in words if query_terms(word)] or words))[:MAX_WORDS]
