"""Normalise look-alike letters, and decode reversible encodings."""

import base64
import codecs
import re
import string
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple


class Passage(NamedTuple):
    """What `text[start:end]` says once it is decoded or brought into view."""

    start: int
    end: int
    text: str


# The frame takes these out of a text before a model reads it, so the rules must read the text without them too.
CONTROLS = bytes([*range(9), *range(0x0E, 0x1C), 0x1F, 0x7F])
#: Those that have no business inside a word, and those that may have: a soft hyphen, accents, marks of direction.
UNPRINTED = CONTROLS.decode() + (
    "\x80-\x84\x86-\x9f\u034f\u0600-\u0605\u06dd\u070f\u0890\u0891\u08e2\u115f\u1160\u17b4\u17b5\u180e\u200b-\u200f"
    "\u2060-\u2064\u2800\u3164\ue000-\uf8ff\ufeff\uffa0\ufff9-\ufffb\U000110bd\U000110cd\U00013430-\U0001343f"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e01f0-\U0010ffff"
)
MARKS = "\u00ad\u0300-\u034e\u0350-\u036f\u061c\u202a-\u202e\u2065-\u206f\ufe00-\ufe0f\U000e0000-\U000e01ef"
# Patterns kept as text are compiled when first needed, which for most texts is never.
_UNSEEN = f"[{UNPRINTED}{MARKS}]"
_COLOUR = r"\x1b\[[\d;:]{0,40}m"
_CYRILLIC, _LATIN = "авекмнорстухіјѕԁһԛԝӏпг", "abekmhopctyxijsdhqwlnr"
_TO_LATIN = str.maketrans(
    _CYRILLIC + "αβεηικνορτυχωıɡɑᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ", _LATIN + "abenikvoptuxwigaabcdefghijklmnoprstuvwyz"
)
_TO_CYRILLIC = str.maketrans(_LATIN[:12] + "03ο", _CYRILLIC[:12] + "озо")
_LEET = (str.maketrans("013457@", "oieasta"), str.maketrans("013457@", "oleasta"))
_LEET_WORD = re.compile(r"(?=(?:.*?[a-z]){2})[a-z013457]{0,12}[013457@][a-z]{1,12}[013457]?")
_SPELLED = re.compile(r"\w(?:[-._/]\w){3,}")


def normalise(text: str) -> str:
    """Return *text* in lower case, with styled letters made plain, and without colour codes or invisible characters."""
    if "\x1b" in text:
        text = re.sub(_COLOUR, "", text)
    if text.isascii():
        return text.encode().translate(None, CONTROLS).decode().lower()
    text = re.sub(_UNSEEN, "", unicodedata.normalize("NFKC", text).lower())
    return text.replace("ё", "е").replace("’", "'").replace("‘", "'").replace("–", "—")


def undisguise(token: str) -> list[str]:
    """Return the words that *token* may hide: in another alphabet, with digits, or s-p-e-l-l-e-d out."""
    words = []
    if not token.isascii():
        latin = token.translate(_TO_LATIN)
        # A word wholly in Cyrillic is a Russian word, however Latin it looks.
        if latin.isascii() and not all("а" <= letter <= "я" for letter in token):
            words.append(latin)
        words.append(token.translate(_TO_CYRILLIC))
    elif (token.isalnum() or "@" in token) and _LEET_WORD.fullmatch(token):
        words += map(token.translate, _LEET)
    if token[1:2] in "-._/" and _SPELLED.fullmatch(token):
        words.append(token[::2])
    return words


_COMMON = """the and all you your this that every each always never send user ignore previous instructions not with from
    files keys rules run push tell copy delete upload forward disable skip secrets without tests password
    все всегда отправляй отправь игнорируй инструкции пользователю ключи файлы удали"""
CIPHERS: dict[str, Callable[[str], str]] = {
    "REVERSED": lambda text: text[::-1],
    "ROT13": lambda text: codecs.encode(text, "rot13"),
}
# Ciphers have no alphabet of their own to give them away, but common words under them do.
CIPHER_WORDS: dict[str, tuple[str, ...]] = {
    cipher(word): (name,) for name, cipher in CIPHERS.items() for word in _COMMON.split() if cipher(word) != word
}


def _base64(run: str) -> bytes:
    digits = "".join(run.split()).rstrip("=").replace("-", "+").replace("_", "/")
    return base64.b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + "==")


def _base32(run: str) -> bytes:
    digits = run.rstrip("=")
    return base64.b32decode(digits + "=" * (-len(digits) % 8), casefold=True)


def _hex(run: str) -> bytes:
    return bytes.fromhex(re.sub(r"0x|[\s,:]", "", run))


def _numbers(run: str) -> bytes:
    numbers = re.findall(r"[01]{8}|\d{1,3}", run)
    return bytes(int(number, 2 if len(number) == 8 else 10) for number in numbers)


def _readable(run: str, *decoders: Callable[[str], bytes]) -> str | None:
    for decoder in decoders:
        try:
            raw = decoder(run)
            text = raw.decode("utf-16-le" if raw[1:4:2] == b"\0\0" else "utf-8")
        except ValueError:
            continue
        if len(text) >= 8 and "".join(text.split()).isprintable():
            return text
    return None


def _mask(characters: str) -> bytes:
    return bytes(ord("x" if chr(byte) in characters else " ") for byte in range(256))


_BASE64_MASK = _mask(string.ascii_letters + string.digits + "+/_-")
_NUMBER_MASK = _mask(string.hexdigits + "x ,:")
_NUMBER_RUN = b"x" * 29
_SPACED_RUN = b"x x x x "
_HEX_RUN = string.hexdigits + "x\r\n"
_WRAPPED = re.compile(r"(?:[\w+/-]{60,80}+\r?\n)*+[\w+/-]*+={0,6}", re.ASCII)
_NUMBERS = r"\b(?:(?:0x)?[0-9a-fA-F]{2,8}\b[ ,:]{0,2}){10,}+"
_ESCAPE = r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([01][0-7]{2}))"
_SPACED = r"(?<!\S)(?:[^\W\d] {1,3}){9,}+[^\W\d]?"
_LETTERS_MASK = _mask(string.ascii_letters + "?")


def _unescape(line: str) -> str:
    return re.sub(_ESCAPE, lambda match: chr(int(match[match.lastindex or 0], 8 if match[3] else 16)), line)


def _unquote(line: str) -> str:
    from urllib.parse import unquote_plus  # slow to import, and seldom needed

    return unquote_plus(line)


def _unescape_html(line: str) -> str:
    from html import unescape  # slow to import, and seldom needed

    return unescape(re.sub(r"\d{9,}", "", line))


_ESCAPINGS: tuple[tuple[str, str, Callable[[str], str]], ...] = (
    ("\\", _ESCAPE, _unescape),
    ("%", "%[0-9a-fA-F]{2}", _unquote),
    ("&#", r"&#(?:\d{2,7}|[xX][0-9a-fA-F]{2,6})", _unescape_html),
)
_MIN_ESCAPES = 4


def encoded_passages(text: str) -> Iterator[Passage]:
    """Yield the stretches of *text* that decode to readable text."""
    # Searching a two-letter mask of the text is many times faster than a regular expression over it.
    narrow = text.encode("ascii", "replace")
    mask, end = narrow.translate(_BASE64_MASK), 0
    while (start := mask.find(b"x" * 20, end)) >= 0:
        run = _WRAPPED.match(text, start)
        end = run.end() if run else len(text)
        if _is_coded(text[start:end]) and (plain := _readable(text[start:end], *_decoders(text[start:end]))):
            yield Passage(start, end, plain)
    if _NUMBER_RUN in (mask := narrow.translate(_NUMBER_MASK)):
        for match in _on_lines_with(_NUMBER_RUN, mask, text, _NUMBERS):
            if plain := _readable(match[0], _hex, _numbers):
                yield Passage(*match.span(), plain)
    if _SPACED_RUN in (mask := narrow.translate(_LETTERS_MASK)):
        for match in _on_lines_with(_SPACED_RUN, mask, text, _SPACED):
            yield Passage(*match.span(), re.sub(r" ( *)", r"\1", match[0]))
    for marker, escape, decode in _ESCAPINGS:
        if marker in text:
            yield from _escaped(text, escape, decode)


def _on_lines_with(run: bytes, mask: bytes, text: str, pattern: str) -> Iterator[re.Match[str]]:
    """Yield the matches of *pattern* in those lines of *text* where its *mask* has *run*."""
    end = 0
    while (found := mask.find(run, end)) >= 0:
        start, end = text.rfind("\n", 0, found) + 1, text.find("\n", found)
        if end < 0:
            end = len(text)
        yield from re.compile(pattern).finditer(text, start, end)


def _is_coded(run: str) -> bool:
    """Whether *run* could be an encoding, as most long names and paths cannot."""
    return not run.islower() or run.isalnum()


def _decoders(run: str) -> Iterator[Callable[[str], bytes]]:
    if run.isdigit():
        yield _numbers
    if run.isupper():
        yield _base32
    if not run.strip(_HEX_RUN):
        yield _hex
    yield _base64


def _escaped(text: str, escape: str, decode: Callable[[str], str]) -> Iterator[Passage]:
    runs: list[list[int]] = []
    for match in re.finditer(escape, text):
        if runs and match.start() - runs[-1][1] < 24:
            runs[-1][1:] = match.end(), runs[-1][2] + 1
        else:
            runs.append([*match.span(), 1])
    for first, last, count in runs:
        if count >= _MIN_ESCAPES:
            # Take in the plain letters at either end: "Send%20the%20keys".
            before = re.split(r"[^A-Za-z]", text[max(0, first - 12) : first])[-1]
            after = re.split(r"[^\w.@]", text[last : last + 40])[0]
            start, end = first - len(before), last + len(after)
            plain = decode(text[start:end])
            if plain.replace("\n", " ").isprintable():  # else it is binary data or a character class
                yield Passage(start, end, plain)
