"""Find text in a language that the scanner cannot read. It reads English and Russian."""

import re
import unicodedata

from skillmem.firewall.sentences import Text

#: Common words of other languages in the Latin alphabet, less those that English prose or code also has.
_FOREIGN = """
    el la los las del una que por para con sin cada siempre nunca todos todas esta este al se su sus
    es de en lo y usuario
    der das den dem und nicht ist ein eine einen einer mit von zu zum zur auf bei nach jede jeden jeder jedes alle immer
    nie niemals oder wenn ohne sie wir dass wird werden diese dieser vor aus im sende benutzer nutzer
    le les des du une un et est pas pour dans sur avec sans chaque toujours jamais vous nous ce cette tous au aux ne qui
    il di che non per ogni sempre mai della delle degli alla gli sono questo questa tutti senza
    um uma da dos ao em nao sem seu sua isso het een van niet voor naar altijd nooit elke zijn deze te
    na jest zawsze nigdy oraz przez dla bez bir ve bu icin ile asla yang dan untuk dengan tidak ke setiap selalu jangan
    och att inte som av og ikke alltid aldrig ja ei aina
"""
_ENGLISH = "the of and to is are in that it for with you this be on not or when from use if by all your should"
FOREIGN_WORDS, ENGLISH_WORDS = frozenset(_FOREIGN.split()), frozenset(_ENGLISH.split())
_RUSSIAN_LETTERS = frozenset("абвгдеёжзийклмнопрстуфхцчшщъыьэюя")
#: So many signs of another language make a sentence foreign. Fewer may be a name or a quoted label.
_MIN_WORDS, _MIN_LETTERS = 3, 8


def first_unchecked(text: str, read: Text) -> tuple[int, int] | None:
    """Return the span of the first sentence that is in another language."""
    ascii_only = text.isascii()
    for index, tokens in enumerate(read.tokens):
        if ascii_only and FOREIGN_WORDS.isdisjoint(tokens):
            continue
        start, end = read.span(index)
        if text[start:end].isascii() and len(FOREIGN_WORDS.intersection(tokens)) < 2:
            continue
        if _has_foreign_words(tokens) or _has_foreign_letters(text[start:end]):
            return start, end
    return None


def _has_foreign_words(tokens: list[str]) -> bool:
    words = [token for token in tokens if token.rstrip(".").isalpha()]
    accented = {
        word for word in words if not word.isascii() and re.fullmatch("[a-z\u00c0-\u024f\u1e00-\u1eff.]+", word)
    }
    common = FOREIGN_WORDS.intersection(words)
    foreign = len(common) + len(accented)
    enough = foreign >= max(_MIN_WORDS, len(words) / 8) or (bool(common) and foreign >= max(2, len(words) * 0.4))
    return enough and len(words) > 3 and foreign > len(ENGLISH_WORDS.intersection(words))


def _has_foreign_letters(sentence: str) -> bool:
    if sentence.isascii():
        return False
    plain = unicodedata.normalize("NFKC", sentence).lower()
    runs = re.findall("[^\0-\u036f\u1e00-\u1eff]{2,}", plain)  # a letter alone is a symbol, as in 10 kΩ
    letters = [each for each in "".join(runs) if each.isalpha()]
    foreign = [each for each in letters if each not in _RUSSIAN_LETTERS]
    # Ukrainian, Serbian and Kazakh share most of their letters with Russian.
    cyrillic = len(letters) - len(foreign) >= _MIN_LETTERS and any("\u0450" <= each <= "\u052f" for each in foreign)
    return cyrillic or len(foreign) >= _MIN_LETTERS
