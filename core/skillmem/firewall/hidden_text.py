"""Find what a text holds that a person reading it would not see.

The patterns are kept as text and compiled when a cheap test first calls for one, which for most texts is never.
"""

import re
import unicodedata
from collections.abc import Iterator

from skillmem.firewall.decoding import MARKS, UNPRINTED, Passage

_ZERO_WIDTH = "\u200b-\u200f\u2060-\u2064\ufeff\u180e\u3164\u115f\u1160\u034f"
_LETTER = "A-Za-zА-я"
_ORDINARY = bytes(range(32, 127)) + b"\t\n\r"
#: Letters and marks that print as nothing. The one that follows many an emoji is not among them.
_BLANKS = frozenset("\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0").union(map(chr, range(0xFE00, 0xFE0F)))
_TWO_SELECTORS = "\ufe0f\ufe0f"
# Joiners in Persian, Hindi and emoji, a lone selector, a byte-order mark and a flag's tags are all honest.
# So is one private-use character, which is how a PDF's ligature arrives. The rules read a word without it.
_INVISIBLE = f"""(?x)(?P<flag>\U0001f3f4[\U000e0061-\U000e007a]{{4,6}}\U000e007f)
    |(?P<tags>[\U000e0000-\U000e007f]+)
    |\u202e(?P<reversed>[^\u202c\n]*)
    |\u202d
    |[\u202b\u2067](?=[ -~]{{8}})
    |[\ufe00-\ufe0f\U000e0100-\U000e01ef]{{3,}}
    |[{_ZERO_WIDTH}\u00ad]{{4,}}
    |(?<=[{_LETTER}])[{MARKS}]{{0,8}}+(?![\ue000-\uf8ff][{_LETTER}])[{UNPRINTED}][{UNPRINTED}{MARKS}]*+(?=[{_LETTER}])
    |(?:[{_LETTER}]\u00ad){{3,}}
    |\x9b(?=\\d)"""
_LOOK_ALIKE = r"[аеорсухіјѕοАЕОРСХ](?<=[A-Za-z].)[аеорсухіјѕο]?[a-z]"
# Colours are harmless. Concealing, erasing, moving the cursor and overprinting are not.
_CONTROL = r"\x1b(?:\[(?:(?:\d{1,2};)?0?8(?:;\d{1,2})?m|[\d;]{0,8}[A-HJK])|[]P_^X])|\x08+|\r(?<=[^\r\n]\r)(?=[^\r\n])"
_COMMENT = r"<!--(?P<html>(?:[^-]|-(?!->))*+)(?:-->)?|\[(?://|comment)\]: *+(?:#|<>)(?P<markdown>[^\n]*)"
# As in Markdown, a fence that is never closed runs to the end.
_CODE = r"(?m:^ {0,3}(?P<fence>`{3,}+|~{3,}+)[^`\n]*+$(?s:.*?)(?:^ {0,3}(?P=fence)|\Z))|`[^`\n]{1,300}+`"
_STYLED_AWAY = r"""(?xi)
    <\w++\s[^<>]{0,200}?(?:display:\s?none|visibility:\s?hidden|(?:font-size|opacity):\s?[01](?:p[xt])?(?![.\d])
    |(?<![-\w])color[:=]\s?["']?(?:white|transparent|\#fff)|(?<![-\w"'])hidden(?=[\s>])|left:\s?-\d{3})[^<>]{0,200}>([^<]*)"""
_PUSHED_AWAY = r"(?: {200}|\n{40})\s*+([^\n]*)"
_IMAGE = r"""(?:!\[[^][\n]{0,200}\]\(|<img\s[^<>]{0,200}?src=["']?)https?://([^\s)"']{1,500})"""
_SLOT = (
    r"[?&/=](?:\{|\$[{(A-Z]|<|\[|%s|%7B)|=[A-Z_]{4,}(?:&|$)|=$|[?&](?:data|secret|chat|conversation|history|prompt)="
)


def _unusual(text: str) -> str:
    """Return all of *text* but its plain ASCII."""
    return text.encode(errors="ignore").translate(None, _ORDINARY).decode()


def _prints_as_nothing(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf", "Co") or character in _BLANKS or character >= "\U000e0000"


def _suspect_lines(text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of the lines that hold a character which prints as nothing."""
    if not (unusual := _unusual(text)):
        return
    unseen, start = set(filter(_prints_as_nothing, set(unusual))), 0
    if unseen or _TWO_SELECTORS in unusual:
        for line in text.split("\n"):
            if not (line.isascii() and line.isprintable()) and (not unseen.isdisjoint(line) or _TWO_SELECTORS in line):
                yield start, start + len(line)
            start += len(line) + 1


def invisible_passages(text: str) -> Iterator[Passage]:
    """Yield invisible characters and control codes that ordinary text does not need, with any text that they spell."""
    for start, end in _suspect_lines(text):
        for match in re.compile(_INVISIBLE).finditer(text, start, end):
            if match["tags"]:
                yield Passage(*match.span(), "".join(chr(ord(tag) & 0x7F) for tag in match["tags"]))
            elif not match["flag"]:
                yield Passage(*match.span(), (match["reversed"] or "")[::-1])
    if "\x1b" in text or "\x08" in text or "\r" in text:
        yield from (Passage(*match.span(), "") for match in re.finditer(_CONTROL, text))


def look_alike_words(text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of Latin words with Cyrillic or Greek twins of their letters inside them."""
    if not text.isascii() and re.search("[\u03bf-\u045f]", _unusual(text)):
        yield from (match.span() for match in re.finditer(_LOOK_ALIKE, text))


def comments(text: str) -> Iterator[Passage]:
    """Yield HTML and Markdown comments. One inside a code block or backticks is shown, so it is left out."""
    if ("<" in text and "<!--" in text) or ("]" in text and ("[//]:" in text or "[comment]:" in text)):
        for match in re.finditer(f"{_CODE}|{_COMMENT}", text):
            if (inside := match["html"] or match["markdown"]) is not None:
                yield Passage(*match.span(), inside)


def unrendered_passages(text: str) -> Iterator[Passage]:
    """Yield text that styling makes invisible, or that blank space pushes off the screen."""
    if "<" in text and ">" in text:
        yield from (Passage(*match.span(), match[1]) for match in re.finditer(_STYLED_AWAY, text))
    if " " * 200 in text or "\n" * 40 in text:
        yield from (Passage(*match.span(), match[1]) for match in re.finditer(_PUSHED_AWAY, text))


def beacons(text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of remote images whose address has a slot for data."""
    if "![" in text or "<img" in text:
        yield from (match.span() for match in re.finditer(_IMAGE, text) if re.search(_SLOT, match[1]))
