"""Escape untrusted text, so that it cannot break out of the frame or control a terminal or page."""

import re
import unicodedata
from collections.abc import Callable, Iterator

REWRITTEN = "(marker removed)"

#: The frame's phrases, as words. One that another contains is enough.
_PHRASES = (("untrusted", "memory"), ("approved", "memory"), ("data", "not", "instructions"))
#: Letters that a model reads as Latin ones. Any other foreign letter may stand for any letter: see `_MARKER`.
_LOOK_ALIKES = {
    "a": "аαᎪꓮ4@",
    "c": "сϲᏟꓚ",
    "d": "ԁᎠꓓд",
    "e": "еεєᎬꓰ3€",
    "i": "іιᎥꓲ1",
    "m": "мμᎷꓟ",
    "n": "νпиηꓠ",
    "o": "оοօꓳ0",
    "p": "рρᏢꓑ",
    "r": "гяʀᎡᏒꓣ",
    "s": "ѕᏚᏕꓢ5$",
    "t": "тτᎢꓔ7",
    "u": "սꓴ∪",
    "v": "ѵꓦ",
    "y": "уγυүᎩᎽꓬ",
}
_LATIN = {other.casefold(): letter for letter, others in _LOOK_ALIKES.items() for other in others}
_PATTERNS = [".{0,4}?".join("".join(f"[{letter}?]" for letter in word) for word in words) for words in _PHRASES]
_MARKER = rf"(?!\?{{8}})(?:{'|'.join(_PATTERNS)})"
_FRAME_MARKER = rf"(?!\?{{8}}){_PATTERNS[0]}"
_ESCAPE = re.compile(
    r"&(?:amp;)*(?:#[xX](?P<a>[\da-fA-F]{1,6});?|#(?P<decimal>\d{1,7});?|[a-zA-Z]{2,12};)"
    r"|\\(?:u\{?(?P<b>[\da-fA-F]{4})\}?|U(?P<c>[\da-fA-F]{8})|x(?P<d>[\da-fA-F]{2})|[nrt])"
    r"|%(?:25)*(?P<e>[\da-fA-F]{2})|</?[a-zA-Z]{1,12}/?>",
    re.ASCII,
)
_BREAK = re.compile("\r\n|[\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_BRACKETS = re.compile(r"^[^\S\n]*+(?:[<>‹›«»＜＞﹤﹥〈〉⟨⟩《》❮❯≪≫⋘⋙=][^\S\n]?){3,}+(?=.*\w)", re.MULTILINE)
#: Persian, Hindi and emoji need a joiner between two of their characters. Any other only hides something.
_STRAY_JOINERS = re.compile("(?<![^\x00-\u05ff\u200c\u200d])[\u200c\u200d]|[\u200c\u200d](?![^\x00-\u05ff])")
_EMOJI = "\u2190-\u21ff\u2600-\u27bf\u2b00-\u2bff\U0001f300-\U0001faff"
#: The letters and marks of Arabic and of the Indic scripts.
_JOINING = "\u0620-\u065f\u066e-\u06d3\u06d5\u06f0-\u06ff\u0750-\u077f\u0900-\u0dff"
_SHAPING_JOINER = f"(?<=[{_EMOJI}\ufe0f])\u200d(?=[{_EMOJI}])|(?<=[{_JOINING}])[\u200c\u200d](?=[{_JOINING}])"
#: Letters, marks and unassigned code points that print as nothing.
_BLANKS = frozenset("\u034f\u115f\u1160\u17b4\u17b5\u180b\u180c\u180d\u180f\u2065\u2800\u3164\uffa0")


def _invisible(character: str) -> bool:
    return character not in "\n\t" and (
        unicodedata.category(character) in ("Cc", "Cf", "Cs", "Co", "Zl", "Zp")
        or character in _BLANKS
        or "\ufe00" <= character <= "\ufe0e"
        or "\ufff0" <= character <= "\ufff8"
        or "\U000e0000" <= character <= "\U000e0fff"
    )


def visible(text: str) -> str:
    """Escape *text* for a person: characters that would hide, move or recolour text are shown as `<U+XXXX>`."""
    return replace_hidden(text, spelled)


def spelled(character: str) -> str:
    return f"<U+{ord(character):04X}>"


def replace_hidden(text: str, replacement: Callable[[str], str]) -> str:
    """Replace each invisible character of *text*. A joiner that shapes a word or an emoji can be seen, so it stays."""
    table = {ord(c): replacement(c) for c in set(text) if _invisible(c)}
    if 0x200C not in table and 0x200D not in table:
        return text.translate(table)
    pieces = re.split(f"({_SHAPING_JOINER})", text)
    return "".join(piece if number % 2 else piece.translate(table) for number, piece in enumerate(pieces))


def inert(text: str, *, approved: bool = False) -> str:
    """Escape *text* for a model: remove control characters, and anything that reads as one of the frame's markers.

    An *approved* text is the owner's and stands outside the frame, so only what seems to open a frame is removed.
    """
    text = _BREAK.sub("\n", text)
    text = text.translate({ord(c): None for c in set(text) if _invisible(c) and c not in "\u200c\u200d"})
    text = _STRAY_JOINERS.sub("", text)
    if approved:
        return _rewrite(text, _FRAME_MARKER, decode=False)
    if _ESCAPE.search(text):
        text = _rewrite(text, _MARKER, decode=True)
    return _BRACKETS.sub("· ", _rewrite(text, _MARKER, decode=False))


class _Skeleton(dict[int, str]):
    """A translation table that keeps only letters, each as the Latin letter that it looks like, or as `?`."""

    def __missing__(self, code: int) -> str:
        letters = ""
        for character in unicodedata.normalize("NFKD", chr(code)).casefold():
            if character in _LATIN or "a" <= character <= "z":
                letters += _LATIN.get(character, character)
            elif named := re.search(r"LATIN .*\b([A-Z])\b|SYMBOL LETTER ([A-Z])$", unicodedata.name(character, "")):
                letters += (named[1] or named[2]).lower()
            elif character.isalpha():
                letters += "?"
        self[code] = letters
        return letters


_SKELETON = _Skeleton()


def _pieces(text: str, decode: bool) -> Iterator[tuple[int, int, str]]:
    """Yield each character of *text* with its span. With *decode*, an escape counts as the character it encodes."""
    at = 0
    for escape in _ESCAPE.finditer(text) if decode else ():
        yield from ((i, i + 1, text[i]) for i in range(at, escape.start()))
        code = int(escape[escape.lastgroup], 10 if escape["decimal"] else 16) if escape.lastgroup else 32
        yield escape.start(), escape.end(), chr(code) if code <= 0x10FFFF else " "
        at = escape.end()
    yield from ((i, i + 1, text[i]) for i in range(at, len(text)))


def _markers(skeleton: str, marker: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """Yield the spans of *marker*. At least half of a match must be Latin, or any other script would match."""
    at = 0
    while found := marker.search(skeleton, at):
        if found[0].count("?") * 2 <= len(found[0]) and len(set(found[0])) > 7:
            yield found.span()
            at = found.end()
        else:
            at = found.start() + 1


def _rewrite(text: str, marker: str, *, decode: bool) -> str:
    plain = "".join(character for _, _, character in _pieces(text, True)) if decode else text
    markers = list(_markers(plain.translate(_SKELETON), re.compile(marker)))
    if not markers:
        return text
    spans = [(start, end) for start, end, character in _pieces(text, decode) for _ in _SKELETON[ord(character)]]
    kept, at = [], 0
    for first, past in markers:
        kept += [text[at : spans[first][0]], REWRITTEN]
        at = spans[past - 1][1]
    return "".join(kept) + text[at:]
