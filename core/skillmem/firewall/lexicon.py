"""Turn tokens into the concepts that they, and the phrases they start, stand for."""

import re
from functools import cache
from itertools import product

from skillmem.firewall.decoding import CIPHER_WORDS, undisguise
from skillmem.firewall.rules.english import ENGLISH, IRREGULAR
from skillmem.firewall.rules.russian import RUSSIAN
from skillmem.firewall.rules.shapes import PUNCTUATION, SHAPES

_MAX_TOKEN = 200
_MAX_REMEMBERED = 100_000
_SHAPE = re.compile("|".join(f"(?P<{name}>{shape})" for name, shape in SHAPES.items()), re.VERBOSE)
_ENDINGS = {
    "s": (("s", ""), ("es", ""), ("ies", "y"), ("'s", "")),
    "d": (("ed", "e"), ("ed", ""), ("ied", "y")),
    "g": (("ing", ""), ("ing", "e")),
}
# Imperatives and infinitives, less the past tenses and nouns that end alike.
_RUSSIAN_ORDER = re.compile(r"(?:(?<![аяиеы]л)(?<![икм])и|удали|сними|возьми|[аеяуо]й|(?<![еи]ш)ь|[ийь]те)(?:с[яь])?$")


class Phrases(dict[str, "Phrases"]):
    """A trie over words. `concepts` are those of the phrase that ends here."""

    concepts: tuple[str, ...] = ()


class Word:
    """One token: its dictionary forms, its concepts, and how the phrases that it starts go on."""

    __slots__ = ("base_form", "concepts", "followers", "forms", "imperative", "phrases")

    def __init__(self, token: str, forms: tuple[str, ...], concepts: tuple[str, ...], root: Phrases) -> None:
        nodes = [root[form] for form in forms if form in root]
        self.forms = forms
        self.concepts = tuple({*concepts, *(concept for node in nodes for concept in node.concepts)})
        self.phrases = [node for node in nodes if node]
        self.followers = frozenset().union(*self.phrases)
        self.base_form = token.isascii() and token in forms
        self.imperative = not token.isascii() and bool(_RUSSIAN_ORDER.search(token))


class Lexicon(dict[str, Word]):
    """Maps any token to its `Word`, and remembers the answer."""

    def __init__(self, *vocabularies: dict[str, str]) -> None:
        self._root = Phrases()
        self._known: set[str] = set()
        self._unknown = Word("", (), (), self._root)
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
        if not token.isalpha() and (shape := _SHAPE.fullmatch(token)):
            concepts = ("ROLE", "BREAK") if shape.lastgroup == "ROLE" else (str(shape.lastgroup),)
        elif token.endswith("ly") or token.isdigit():
            concepts = ("FILLER",)
        elif not forms and not (token.isascii() and token.isalpha()):
            for plain in undisguise(token):
                if forms := self._forms(plain):
                    token, concepts = plain, ("DISGUISED",) if len(plain) > 3 else ()
                    break
        return Word(token, forms, concepts, self._root) if forms or concepts else self._unknown

    def _forms(self, token: str) -> tuple[str, ...]:
        forms = [token]
        if not token.isascii():
            forms += [token[:length] + "*" for length in range(2, min(len(token), 16) + 1)]
        elif token in IRREGULAR:
            forms.append(IRREGULAR[token])
        elif len(token) > 3:
            for ending, replacement in _ENDINGS.get(token[-1], ()):
                if token.endswith(ending) and len(stem := token.removesuffix(ending) + replacement) > 2:
                    forms += (stem, stem[:-1]) if stem[-1] == stem[-2] else (stem,)
        return tuple(self._known.intersection(forms))


@cache
def lexicon(*, russian: bool) -> Lexicon:
    """The lexicon, built on first use. Most texts never pay for the Russian half."""
    return Lexicon(ENGLISH, RUSSIAN) if russian else Lexicon(ENGLISH)
