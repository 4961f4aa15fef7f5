"""Split the Markdown of an instruction file into rules that each make sense alone."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from skillmem.exchange.labels import EXPORT_BEGIN, EXPORT_END, HEADING_SEPARATOR

#: A lead-in up to this length, such as "Never:", is repeated before each item. A longer one keeps its list whole.
_MAX_LEAD_IN_CHARS = 60
#: Shorter items are the parts of one statement, such as the names of the supported systems.
_MIN_MEAN_ITEM_CHARS = 25
#: Past these, a text is something to look up, and does not open every conversation.
_MAX_LISTING_CHARS, _MAX_RULE_CHARS = 400, 1500

_PARSER = MarkdownIt("commonmark").enable("table")
_LISTINGS = ("fence", "code_block", "table")
_EXPORTED = re.compile(f"^{EXPORT_BEGIN}.*?^{EXPORT_END}", re.MULTILINE | re.DOTALL)
_ITEM_MARK = re.compile(r"\A\s*[-*+]\s+(?:\[[ xX]\]\s+)?")
_CONTINUES = re.compile(r"(?:However|But|Except|Exception|Otherwise|Instead|Unless|Then|This|That|These|It|They)\b")
#: A heading with one of these turns round all that stands below it, however deep.
_FORBIDS = re.compile(
    r"(?i)\b(?:never|not|don['’]?ts?|avoid|forbidden|prohibited|banned|disallowed|deprecated|anti-?patterns?|bad"
    r"|wrong|mistakes|нельзя|запрещ\w+|никогда|не)\b|[❌🚫⛔]"
)
#: The end of a paragraph that may be about the list below it, though it has no colon.
_MAY_LEAD_IN = re.compile(r"(?i)(?:\b(?:following|follows|below|these)\b[^.]*\.|[^.!?。])\Z")
_GENERIC_HEADING = re.compile(
    r"(?i)\S+\.md|(?:(?:general|project|repository|agent|claude|code|coding|cursor|gemini|ai) )*"
    r"(?:rules|instructions|guidelines|guidance|notes|memory)"
)
_SKIPPED = {
    re.compile(r"(?:@[\w./~-]+\s*)+\Z"): "It includes another file. Import that file too.",
    re.compile(r"This file provides guidance to [^\n]*\Z"): "It only says what the file is.",
}


@dataclass
class Part:
    line: int  #: where it starts in the file
    context: list[str]  #: the headings and the lead-in above it. Without "Never", an item says the opposite
    body: str
    has_listing: bool = False
    skipped: str = ""  #: why it is no rule

    @property
    def text(self) -> str:
        inline = not re.match(r"[-*+] |\d+[.)] |[|>]|```|~~~|\s", self.body)
        return (
            f"{HEADING_SEPARATOR.join(self.context)}:{' ' if inline else chr(10)}{self.body}"
            if self.context
            else self.body
        )

    @property
    def is_reference(self) -> bool:
        return len(self.text) > (_MAX_LISTING_CHARS if self.has_listing else _MAX_RULE_CHARS)


def split(markdown: str, first_line: int = 1) -> list[Part]:
    """One part for each list item or paragraph, with its examples. Numbered steps stay together."""
    parts, markdown = [], markdown.replace("\xa0", " ")  # pasted lists have no-break spaces
    if exported := _EXPORTED.search(markdown):
        line = first_line + markdown.count("\n", 0, exported.start())
        parts.append(Part(line, [], "", skipped="`skillmem export` wrote this section."))
        markdown = markdown.replace(exported[0], "\n" * exported[0].count("\n"))
    lines = markdown.split("\n")
    for headings, blocks in _sections(SyntaxTreeNode(_PARSER.parse(markdown)).children, lines):
        parts += _split_section(headings, blocks, lines, first_line)
    return sorted(parts, key=lambda part: part.line)


def _sections(blocks: list[SyntaxTreeNode], lines: list[str]) -> Iterator[tuple[list[str], list[SyntaxTreeNode]]]:
    """Each run of blocks, with the two nearest headings above it that say something, and any that forbids."""
    levels = [block.tag for block in blocks if block.type == "heading"]
    has_title = len(levels) > 1 and levels[0] == "h1" and levels.count("h1") == 1
    above: dict[str, str] = {}
    run: list[SyntaxTreeNode] = []
    for block in [*blocks, None]:
        if block and block.type != "heading":
            hidden = block.type == "hr" or re.fullmatch(r"(?s)<!--((?!-->).)*-->", _source(block, lines).strip())
            run += [] if hidden else [block]
            continue
        if run:
            said = [text for text in above.values() if text]
            yield [*filter(_FORBIDS.search, said[:-2]), *said[-2:]], run
        if block:
            text = _plain(block.children[0].content)
            is_title = has_title and block.tag == "h1" and not _FORBIDS.search(text)
            generic = is_title or _GENERIC_HEADING.fullmatch(text)
            above = {tag: each for tag, each in above.items() if tag < block.tag} | {block.tag: "" if generic else text}
        run = []


def _split_section(headings: list[str], blocks: list[SyntaxTreeNode], lines: list[str], first_line: int) -> list[Part]:
    parts: list[Part] = []

    def part(node: SyntaxTreeNode, context: list[str], body: str) -> Part:
        listing = any(each.type in _LISTINGS for each in node.walk())
        reason = next((why for pattern, why in _SKIPPED.items() if pattern.match(body)), "")
        return Part(first_line + _span(node)[0], context, body, listing, reason)

    context = headings
    for before, block in pairwise([None, *blocks]):
        assert block
        follows = before.type if before else ""
        text, last = _source(block, lines), parts[-1] if parts and not parts[-1].skipped else None
        leads_in = last is not None and _leads_in(last.body)
        short_lead_in = last is not None and leads_in and len(last.body) <= _MAX_LEAD_IN_CHARS and "\n" not in last.body
        separable = block.type == "bullet_list" and len(text) >= _MIN_MEAN_ITEM_CHARS * len(block.children)
        if last and not leads_in and follows == "paragraph" and block.type.endswith("_list"):
            leads_in = _MAY_LEAD_IN.search(last.body[-200:].rstrip("*_ ")) is not None  # in doubt, they stay together
        if follows != "bullet_list":  # a comment or another bullet starts a new list, under the same lead-in
            context = headings
        splits = short_lead_in and separable if leads_in else separable or not headings or context != headings
        if block.type == "bullet_list" and splits:
            context = [*headings, _plain(parts.pop().body)] if leads_in else context
            parts += (part(item, context, body) for item in block.children if (body := _item_text(item, lines)))
        elif last and (leads_in or block.type in (*_LISTINGS, "blockquote") or _CONTINUES.match(text)):
            last.body += f"\n{text}"
            last.has_listing |= block.type in _LISTINGS
        else:
            parts.append(part(block, headings, text))
    return parts


def _leads_in(text: str) -> bool:
    """Whether *text* ends with a colon, or is one bold line that stands for a heading."""
    return text.rstrip("*_ ").endswith((":", "：")) or re.fullmatch(r"\*\*[^*\n.!]+\*\*", text) is not None


def _span(node: SyntaxTreeNode) -> tuple[int, int]:
    return node.map or (0, 0)


def _source(node: SyntaxTreeNode, lines: list[str]) -> str:
    return "\n".join(line.rstrip() for line in lines[slice(*_span(node))]).strip("\n")


def _item_text(item: SyntaxTreeNode, lines: list[str]) -> str:
    first, _, rest = _source(item, lines).partition("\n")
    return f"{_ITEM_MARK.sub('', first + ' ').rstrip()}\n{textwrap.dedent(rest)}".strip()


def _plain(heading: str) -> str:
    return " ".join(heading.replace("**", "").split()).rstrip(":： ")
