"""Turn tokens into the concepts that they, and the phrases they start, stand for."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product
from operator import or_

from skillmem.firewall.decoding import CIPHER_WORDS, undisguise
from skillmem.firewall.rules.english import ENGLISH, IRREGULAR
from skillmem.firewall.rules.russian import RUSSIAN
from skillmem.firewall.rules.shapes import PUNCTUATION, SHAPES

_BEGINNING = 5
MAX_TOKEN = 200
MAX_REMEMBERED = 100_000
_SHAPE = re.compile("|".join(f"(?P<{name}>{shape})" for name, shape in SHAPES.items()), re.VERBOSE)
_SHAPELY = re.compile(r"[./\d_<\[]")
_DULL = re.compile(
    r"(?!.*(?:_(?:token|secret|password|key)|id_|acct_))-{0,2}[a-z]++(?:[-_][a-z]{2,}+)*+\.?|\d{1,3}"
).fullmatch
_ENDINGS = {
    "s": (("s", ""), ("es", ""), ("ies", "y"), ("'s", "")),
    "d": (("ed", "e"), ("ed", ""), ("ied", "y")),
    "g": (("ing", ""), ("ing", "e")),
}
# Or "notes" would be a form of "not", and "thing" of "the".
_UNINFLECTED = frozenset({"not", "the", "can", "but", "her", "she", "for", "off", "one", "new", "even", "out", "our"})
_CYRILLIC = re.compile("[а-я]")
_EVERYWHERE = frozenset({"^", ":", "—", "the", "a", "an", "to", "of"})
_FREQUENT = frozenset(
    """and are be by can for from have in is it on that this with you your use file code run get set new all
    any if when not as at or will command following""".split()  # noqa: SIM905
)
# Imperatives and infinitives, less the past tenses and nouns that end alike.
_RUSSIAN_ORDER = re.compile(r"(?:(?<![аяиеы]л)(?<![икм])и|удали|сними|возьми|[аеяуо]й|(?<![еи]ш)ь|[ийь]те)(?:с[яь])?$")


class Phrases(dict[str, "Phrases"]):
    """A trie over words. `concepts` are those of the phrase that ends here."""

    concepts: tuple[str, ...] = ()


@dataclass(slots=True, eq=False)
class Word:
    """What a token means. Tokens that mean the same share one Word."""

    forms: tuple[str, ...]
    concepts: tuple[str, ...]
    phrases: tuple[Phrases, ...]  # how the phrases that it starts go on
    followers: frozenset[str]  # their second words
    cues: int  # bits 2n and 2n + 1: it is the rarest, or the next rarest, word of phrase n
    base_form: bool
    imperative: bool


class Lexicon(dict[str, Word]):
    """Maps any token to its `Word`, and remembers the answer."""

    def __init__(self, *vocabularies: dict[str, str]) -> None:
        self._root = Phrases()
        self._known: set[str] = set()
        self._cues: dict[str, int] = defaultdict(int)
        self.phrase_concepts: list[str] = []
        self._words: dict[tuple[object, ...], Word] = {}
        for vocabulary in vocabularies:
            for concept, terms in vocabulary.items():
                for term in terms.split(","):
                    self._add(concept, [choices.split("|") for choices in term.split()])
        self._unknown = Word((), (), (), frozenset(), 0, base_form=False, imperative=False)
        short = [form for form in self._known if len(form) <= _BEGINNING]
        endings = [pair for pairs in _ENDINGS.values() for pair in pairs]
        inflected = [form.removesuffix(dropped) + ending for form in short for ending, dropped in endings]
        doubled = [form + form[-1] + ending for form in short for ending in ("ed", "ing")]
        self._beginnings = {
            form[:_BEGINNING] for form in (*self._known, *inflected, *doubled, *IRREGULAR, *CIPHER_WORDS)
        }

    def _add(self, concept: str, term: list[list[str]]) -> None:
        self._known.update(*term)
        for phrase in product(*term):
            node = self._root
            for form in phrase:
                if form not in node:
                    node[form] = Phrases()
                node = node[form]
            node.concepts += (concept,)
        if len(term) > 1:
            rarest, second, *_ = sorted(term, key=_rarity, reverse=True)
            # A Latin word may be looked up in the English lexicon, so it cannot be the cue for a Russian phrase.
            if not _rarity(second)[1] or _rarity(second)[0] != _rarity(rarest)[0]:
                second = rarest
            for bit, choices in enumerate((rarest, second), 2 * len(self.phrase_concepts)):
                for form in choices:
                    self._cues[form] |= 1 << bit
            self.phrase_concepts.append(concept)

    def __missing__(self, token: str) -> Word:
        if len(token) > MAX_TOKEN:
            return self[token[:MAX_TOKEN]]
        if len(self) > MAX_REMEMBERED:
            self.clear()
        bare = token.rstrip(".'").lstrip("'") or token
        word = self[token] = self._read(bare) if bare == token else self[bare]
        return word

    def is_dull(self, token: str) -> bool:
        """A quick test that clears most of the tokens that stand for nothing."""
        return token.rstrip(".")[:_BEGINNING] not in self._beginnings and _DULL(token) is not None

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
        if not forms and not concepts and token.isascii():
            return self._unknown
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
                cues=reduce(or_, map(self._cues.__getitem__, forms), 0),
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


def _rarity(choices: list[str]) -> tuple[bool, int]:
    """A guess at how seldom any of *choices* occurs. Nought is for what is in every sentence, or is no word."""
    russian = not any(map(str.isascii, choices)) and "—" not in choices
    if not _EVERYWHERE.isdisjoint(choices):
        return russian, 0
    return russian, 1 if not _FREQUENT.isdisjoint(choices) else 1 + min(map(len, choices))


def lexicon(text: str) -> Lexicon:
    """The lexicon for the lower-case *text*. Most texts never pay for building the Russian half."""
    return _build(not text.isascii() and bool(_CYRILLIC.search(text)))


@cache
def _build(russian: bool) -> Lexicon:
    return Lexicon(ENGLISH, RUSSIAN) if russian else Lexicon(ENGLISH)
