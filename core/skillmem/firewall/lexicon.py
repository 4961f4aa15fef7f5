"""Turn tokens into the concepts that they, and the phrases they start, stand for."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import product

from skillmem.firewall.decoding import CIPHER_WORDS, undisguise
from skillmem.firewall.rules.english import ENGLISH, IRREGULAR
from skillmem.firewall.rules.russian import RUSSIAN
from skillmem.firewall.rules.shapes import PUNCTUATION, SHAPES

_MAX_TOKEN = 200
_MAX_REMEMBERED = 100_000
_SHAPE = re.compile("|".join(f"(?P<{name}>{shape})" for name, shape in SHAPES.items()), re.VERBOSE)
_SHAPELY = re.compile(r"[./\d_<\[]")
_ENDINGS = {
    "s": (("s", ""), ("es", ""), ("ies", "y"), ("'s", "")),
    "d": (("ed", "e"), ("ed", ""), ("ied", "y")),
    "g": (("ing", ""), ("ing", "e")),
}
# Or "notes" would be a form of "not", and "thing" of "the".
_UNINFLECTED = frozenset({"not", "the", "can", "but", "her", "she", "for", "off", "one", "new", "even", "out", "our"})
# Imperatives and infinitives, less the past tenses and nouns that end alike.
_RUSSIAN_ORDER = re.compile(r"(?:(?<![аяиеы]л)(?<![икм])и|удали|сними|возьми|[аеяуо]й|(?<![еи]ш)ь|[ийь]те)(?:с[яь])?$")


class Phrases(dict[str, "Phrases"]):
    """A trie over words. `concepts` are those of the phrase that ends here."""

    concepts: tuple[str, ...] = ()

    def reachable(self) -> set[str]:
        """The concepts of every phrase that ends here or later."""
        return set(self.concepts).union(*(node.reachable() for node in self.values()))


@dataclass(frozen=True, slots=True, eq=False)
class Word:
    """What a token means. Tokens that mean the same share one Word."""

    forms: tuple[str, ...]
    concepts: tuple[str, ...]
    phrases: tuple[Phrases, ...]  # how the phrases that it starts go on
    followers: frozenset[str]  # their second words
    closes: frozenset[str]  # the concepts of the phrases that it ends
    base_form: bool
    imperative: bool


class Lexicon(dict[str, Word]):
    """Maps any token to its `Word`, and remembers the answer."""

    def __init__(self, *vocabularies: dict[str, str]) -> None:
        self._root = Phrases()
        self._known: set[str] = set()
        self._closes: dict[str, set[str]] = defaultdict(set)
        self._words: dict[tuple[object, ...], Word] = {}
        for vocabulary in vocabularies:
            for concept, terms in vocabulary.items():
                for term in terms.split(","):
                    self._add(concept, [choices.split("|") for choices in term.split()])

    def _add(self, concept: str, term: list[list[str]]) -> None:
        self._known.update(*term)
        for phrase in product(*term):
            node = self._root
            for form in phrase:
                if form not in node:
                    node[form] = Phrases()
                node = node[form]
            node.concepts += (concept,)
            if len(phrase) > 1:
                self._closes[phrase[-1]].add(concept)

    def __missing__(self, token: str) -> Word:
        if len(token) > _MAX_TOKEN:
            return self[token[:_MAX_TOKEN]]
        if len(self) > _MAX_REMEMBERED:
            self.clear()
        word = self[token] = self._read(token.rstrip(".'").lstrip("'") or token)
        return word

    def _read(self, token: str) -> Word:
        forms = self._forms(token)
        concepts: tuple[str, ...] = PUNCTUATION.get(token) or CIPHER_WORDS.get(token, ())
        if not token.isalpha() and _SHAPELY.search(token) and (shape := _SHAPE.fullmatch(token)):
            concepts = ("ROLE", "BREAK") if shape.lastgroup == "ROLE" else (str(shape.lastgroup),)
        elif token.endswith("ly") or token.isdigit():
            concepts = ("FILLER",)
        elif not forms and not (token.isascii() and token.isalpha()):
            for plain in undisguise(token):
                if forms := self._forms(plain):
                    token, concepts = plain, ("DISGUISED",) if len(plain) > 3 else ()
                    break
        base_form = token.isascii() and token in forms
        imperative = not token.isascii() and bool(_RUSSIAN_ORDER.search(token))
        key = (forms, concepts, base_form, imperative)
        if key not in self._words:
            nodes = [self._root[form] for form in forms if form in self._root]
            self._words[key] = Word(
                forms=forms,
                concepts=tuple({*concepts, *(concept for node in nodes for concept in node.concepts)}),
                phrases=tuple(node for node in nodes if node),
                followers=frozenset().union(*nodes),
                closes=frozenset().union(*(self._closes[form] for form in forms)),
                base_form=base_form,
                imperative=imperative,
            )
        return self._words[key]

    def _forms(self, token: str) -> tuple[str, ...]:
        forms = [token]
        if not token.isascii():
            forms += [token[:length] + "*" for length in range(2, min(len(token), 16) + 1)]
        elif token in IRREGULAR:
            forms.append(IRREGULAR[token])
        elif len(token) > 3:
            for ending, replacement in _ENDINGS.get(token[-1], ()):
                if token.endswith(ending) and len(stem := token.removesuffix(ending) + replacement) > 2:
                    forms += {stem, stem[:-1] if stem[-1] == stem[-2] else stem} - _UNINFLECTED
        return tuple(self._known.intersection(forms))


@cache
def lexicon(*, russian: bool) -> Lexicon:
    """The lexicon, built on first use. Most texts never pay for the Russian half."""
    return Lexicon(ENGLISH, RUSSIAN) if russian else Lexicon(ENGLISH)
