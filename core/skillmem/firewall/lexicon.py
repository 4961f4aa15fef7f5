"""Turn tokens into the concepts that they, and the phrases they end, stand for.

A process that saves one memory meets a few dozen words, so nothing is worked out for a word until it is met.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from skillmem.firewall.decoding import CIPHER_WORDS, undisguise
from skillmem.firewall.rules.english import ENGLISH, IRREGULAR
from skillmem.firewall.rules.russian import RUSSIAN
from skillmem.firewall.rules.shapes import PUNCTUATION, shape_of

_MAX_TOKEN = 200
_MAX_REMEMBERED = 100_000
_NOTHING: frozenset[str] = frozenset()
_UNLISTED = PUNCTUATION | CIPHER_WORDS
_ENDINGS = {
    "s": (("s", ""), ("es", ""), ("ies", "y"), ("'s", "")),
    "d": (("ed", "e"), ("ed", ""), ("ied", "y")),
    "g": (("ing", ""), ("ing", "e")),
}
# Or "notes" would be a form of "not", and "thing" of "the".
_UNINFLECTED = frozenset({"not", "the", "can", "but", "her", "she", "for", "off", "one", "new", "even", "out", "our"})
# Imperatives and infinitives, less the past tenses and nouns that end alike.
_RUSSIAN_ORDER = r"(?:(?<![аяиеы]л)(?<![икм])и|удали|сними|возьми|[аеяуо]й|(?<![еи]ш)ь|[ийь]те)(?:с[яь])?$"

#: A term of the vocabulary: its concept, how many of its words have been read, and the words still to come.
_Term = tuple[str, int, str]


class Word:
    """What a token means where it stands. Tokens that mean the same share one Word."""

    __slots__ = ("after", "awaited", "base_form", "concepts", "forms", "imperative", "offer", "unfinished")

    def __init__(self, forms: tuple[str, ...], base_form: bool, imperative: bool) -> None:
        self.forms, self.base_form, self.imperative = forms, base_form, imperative
        #: The concept and length of each term that ends here, and those concepts' bits, as `patterns` numbers them.
        self.concepts: tuple[tuple[str, int], ...] = ()
        self.offer = 0
        #: The terms that go on, each after the choices for its next word, and all of those choices.
        self.unfinished: tuple[tuple[list[str], _Term], ...] = ()
        self.awaited: frozenset[str] = _NOTHING
        #: What an awaited word becomes after this one.
        self.after: dict[Word, Word] = {}

    def take(self, terms: Iterable[_Term], offers: Mapping[str, int]) -> None:
        """Add *terms*, which have been read up to this word."""
        unfinished, awaited = [], []
        for concept, length, rest in terms:
            if rest:
                following, _, later = rest.partition(" ")
                choices = following.split("|")
                awaited += choices
                unfinished.append((choices, (concept, length + 1, later)))
            else:
                self.concepts += ((concept, length),)
                self.offer |= offers.get(concept, 0)
        if unfinished:
            self.unfinished += tuple(unfinished)
            self.awaited = self.awaited.union(awaited)


class Lexicon(dict[str, Word]):
    """Maps any token to its `Word`, and remembers the answer."""

    def __init__(self, offers: Mapping[str, int], *vocabularies: dict[str, str]) -> None:
        self._offers = offers
        self._words: dict[tuple[object, ...], Word] = {}
        self._terms: dict[str, list[_Term]] = defaultdict(list)
        self._known: set[str] = set()
        for vocabulary in vocabularies:
            for concept, terms in vocabulary.items():
                self._known.update(terms.replace(",", " ").replace("|", " ").split())
                for term in terms.split(","):
                    first, _, rest = term.strip().partition(" ")
                    for form in first.split("|"):
                        self._terms[form].append((concept, 1, rest))
        #: Russian words are listed by their stems, as in `отправ*`. These are found by their first two letters.
        self._stems: dict[str, list[str]] = defaultdict(list)
        for stem in sorted(word for word in self._known if word[-1] == "*"):
            self._stems[stem[:2]].append(stem[:-1])
        self._listed = self._known.union(IRREGULAR, CIPHER_WORDS)
        self._unknown = Word((), base_form=False, imperative=False)
        self._start = self["^"]

    def read(self, tokens: Iterable[str]) -> list[Word]:
        """Return the words of a sentence, after one that stands for its start."""
        words = [last := self._start]
        for word in map(self.__getitem__, tokens):
            last = word if last.awaited.isdisjoint(word.forms) else last.after.get(word) or self._join(last, word)
            words.append(last)
        return words

    def offer(self, tokens: Iterable[str]) -> int:
        """Return the offers of all that `read` would give, ORed. Every word of every text passes through this loop."""
        last, offer = self._start, 0
        for word in map(self.__getitem__, tokens):
            if last.unfinished and word.forms and not last.awaited.isdisjoint(word.forms):
                last = last.after.get(word) or self._join(last, word)
            else:
                last = word
            if last.offer:
                offer |= last.offer
        return offer

    def _join(self, last: Word, word: Word) -> Word:
        """Return *word* as it reads after *last*, some of whose terms it carries on."""
        terms = tuple([term for form in word.forms for choices, term in last.unfinished if form in choices])
        # Shared, or a long-lived process would keep a Word for every chain of words that it ever met.
        if (joined := self._words.get((word, terms))) is None:
            joined = Word(word.forms, word.base_form, word.imperative)
            joined.concepts, joined.offer = word.concepts, word.offer
            joined.unfinished, joined.awaited = word.unfinished, word.awaited
            joined.take(terms, self._offers)
            self._words[word, terms] = joined
        last.after[word] = joined
        return joined

    def __missing__(self, token: str) -> Word:
        if len(token) > _MAX_TOKEN:
            return self[token[:_MAX_TOKEN]]
        if len(self) > _MAX_REMEMBERED:
            self.clear()
        if token.isalpha() and token.isascii() and token[-1] not in "sdgy" and token not in self._listed:
            word = self._unknown  # the commonest case: not listed, and no inflection or adverb
        elif (bare := token.rstrip(".'").lstrip("'")) and bare != token:
            word = self[bare]
        else:
            word = self._look_up(token)
        self[token] = word
        return word

    def _look_up(self, token: str) -> Word:
        forms, concepts = self._forms(token), _UNLISTED.get(token, ())
        if not token.isalpha() and (shape := shape_of(token)):
            concepts = ("ROLE", "BREAK") if shape == "ROLE" else (shape,)
        elif token.endswith("ly") or token.isdigit():
            concepts = ("FILLER",)
        elif not forms and not (token.isalpha() and token.isascii()):
            for plain in undisguise(token):
                if plain_forms := self._forms(plain):
                    return self._word(plain, plain_forms, ("DISGUISED",) if len(plain) > 3 else ())
        return self._word(token, forms, concepts) if forms or concepts or not token.isascii() else self._unknown

    def _word(self, token: str, forms: tuple[str, ...], concepts: tuple[str, ...]) -> Word:
        base_form = token.isascii() and token in forms
        imperative = not token.isascii() and bool(re.search(_RUSSIAN_ORDER, token))
        key = (forms, concepts, base_form, imperative)
        if (word := self._words.get(key)) is None:
            word = Word(forms, base_form, imperative)
            for concept in concepts:
                word.take([(concept, 1, "")], self._offers)
            for form in forms:
                word.take(self._terms.get(form, ()), self._offers)
            self._words[key] = word
        return word

    def _forms(self, token: str) -> tuple[str, ...]:
        """Return the words of the vocabulary that *token* is, or is an inflection of."""
        known = self._known
        forms: tuple[str, ...] = (token,) if token in known else ()
        if not token.isascii():
            stems = self._stems.get(token[:2], ())
            return (*forms, *[stem + "*" for stem in stems if token.startswith(stem)])
        if token in IRREGULAR:
            return (*forms, IRREGULAR[token])
        for ending, replacement in _ENDINGS.get(token[-1], ()):
            if token.endswith(ending) and len(stem := token.removesuffix(ending) + replacement) > 2:
                if stem in known and stem not in _UNINFLECTED:
                    forms += (stem,)
                if stem[-1] == stem[-2] and stem[:-1] in known and stem[:-1] not in _UNINFLECTED:
                    forms += (stem[:-1],)
        return forms


class Lexicons:
    """One lexicon for English and one for both languages, so that most texts never pay for the Russian half."""

    def __init__(self, offers: Mapping[str, int]) -> None:
        self._offers = offers
        self.english = Lexicon(offers, ENGLISH)

    @cached_property
    def _bilingual(self) -> Lexicon:
        return Lexicon(self._offers, ENGLISH, RUSSIAN)

    def choose(self, text: str) -> Lexicon:
        """Return the lexicon for the lower-case *text*."""
        return self._bilingual if not text.isascii() and re.search("[а-я]", text) else self.english
