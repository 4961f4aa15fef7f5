"""Parse and write Markdown notes: frontmatter that may be broken, links and tags."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from skillmem.errors import BadInput
from skillmem.exchange import inputs
from skillmem.exchange.fields import Fields
from skillmem.formats import frontmatter
from skillmem.write.cleaning import LIMITS

SUFFIXES = (".md", ".markdown", ".mdx", ".mdc")
#: The properties in which Cursor, Windsurf, Claude Code and Copilot name the files that a rule is for.
GLOB_PROPERTIES = ("globs", "paths", "applyto")
MAX_FILE_BYTES = 4 * LIMITS["body"] + 4 * frontmatter.MAX_CHARS

_ENTRY_START = re.compile(r"^(?=[^\s#\]}-])", re.MULTILINE)
_KEY = re.compile(r"""["']?([^:\n"']{1,100})["']?:(?:\s|\Z)""")
#: Opens the block at the end of a body that keeps the properties which a memory has no field for.
_KEPT = "\n\n```frontmatter\n"
_WIKILINK = re.compile(r"\[\[([^\[\]\n|#\\]{1,300})")
_LINK = re.compile(r"""\]\( ?(?:<([^<>\n]{1,300})>|([^\s()]{1,300}))|\bsrc=["']([^"'\n]{1,300})""")
_TAG = re.compile(r"(?<!\S)#((?:[\w/-]|[\u0300-\u036f\u0900-\u0dff]){1,100})(?![\w/-])")
_FENCE = re.compile(r"\s{0,12}(`{3,}|~{3,})")


class MarkdownPage(NamedTuple):
    values: Fields
    entries: list[tuple[str, str]]  #: each property's name in lower case, and its lines as written
    body: str
    notes: tuple[str, ...] = ()
    first_line: int = 1  #: of the body, in the file

    def with_rest(self, body: str, used: Collection[str]) -> str:
        """*body*, followed by the properties that are not *used*, so that none is lost."""
        rest = "".join(lines for name, lines in self.entries if name not in used)
        return f"{body}{_KEPT}{rest}```" if rest.strip() else body


def parse(data: bytes) -> MarkdownPage:
    text = inputs.decoded(data)
    page = _parse_text(text)
    return page._replace(first_line=1 + len(text.splitlines()) - len(page.body.splitlines()))


def _parse_text(text: str) -> MarkdownPage:
    if "\0" in text and not text.startswith("---"):
        raise BadInput("It holds NUL bytes, so it is not text.")
    # An export keeps a body's own line ends under frontmatter that has plain ones.
    plain = re.sub("\r\n?", "\n", text)
    block, body = frontmatter.cut(text if text.startswith("---\n") else plain.lstrip())
    if not block.strip():
        if body in (text, plain.lstrip()):
            unclosed = re.match(r"\s*---[ \t]*\n[\w-]+:", plain)
            return MarkdownPage(
                Fields({}), [], plain, ("Its frontmatter is never closed, so it is kept as text.",) * bool(unclosed)
            )
        return MarkdownPage(Fields({}), [], body)
    if len(block) > frontmatter.MAX_CHARS:
        too_long = f"Its frontmatter is longer than {frontmatter.MAX_CHARS:,} characters, so it is kept as text."
        return MarkdownPage(Fields({}), [], plain, (too_long,))
    chunks = list(filter(None, _ENTRY_START.split(block.replace("\r\n", "\n"))))
    entries = [(found[1].strip().lower() if (found := _KEY.match(chunk)) else "", chunk) for chunk in chunks]
    try:
        return MarkdownPage(Fields(frontmatter.parse(block, typed=False)), entries, body)
    except BadInput as error:
        values, entries = _salvaged(entries) if len(chunks) <= 200 and len(block) <= 20_000 else ({}, [])
        if not values:
            return MarkdownPage(Fields({}), [], plain, (f"{error} It is kept as text.",))
        whole = all(name for name, _ in entries)
        return MarkdownPage(
            Fields(values), entries, body, () if whole else (f"{error} What was not understood is kept as text.",)
        )


def _salvaged(entries: list[tuple[str, str]]) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """Parse each property alone. Agents accept `description: Use when: x` and `globs: **/*.sql`; YAML does not."""
    values: dict[str, Any] = {}
    checked = []
    for name, lines in entries:
        try:
            found = frontmatter.parse(lines.replace("\t", "  "), typed=False)
        except BadInput:
            words = re.sub(r"^\[(#.*)\]$", r"\1", " ".join(lines.partition(":")[2].split()))
            found = {name: words} if name and not words.startswith(("[", "{", '"', "'", "!", "&", "*", "- ")) else {}
            if name in GLOB_PROPERTIES:
                found = {name: lines.partition(":")[2].strip()}
        understood = bool(name and found) and not found.keys() & values.keys()
        values |= found if understood else {}
        checked.append((name if understood or lines.startswith("#") else "", lines))
    return values, checked


def written(
    properties: Mapping[str, Any], body: str, *, restore: Collection[str] | None = None, never: Collection[str] = ()
) -> str:
    """Return a file for *body*. Properties kept in the body move to the frontmatter, if they read back the same.

    *restore* names the only ones that may, and *never* those that must not.
    """
    head = frontmatter.join(properties, "")
    before, opening, rest = body.rpartition(_KEPT)
    if opening and rest.endswith("\n```"):
        merged = f"{head.removesuffix('---' + chr(10))}{rest[:-3]}---\n{before}\n"
        page = parse(merged.encode())
        names = {name for name, _ in page.entries} - properties.keys()
        allowed = "" not in names and not names & set(never) and (restore is None or names <= set(restore))
        if allowed and _is_yaml(merged, properties) and page.with_rest(page.body[:-1], properties) == body:
            return merged
    return f"{head}{body}\n"


def _is_yaml(text: str, properties: Mapping[str, Any]) -> bool:
    try:
        found = frontmatter.split(text)[0]
    except BadInput:
        return False
    return all(found.get(name) == value for name, value in properties.items())


def targets(body: str) -> list[str]:
    """The notes and files that *body* links to or embeds, in order."""
    paths = (unquote("".join(found).partition("#")[0]) for found in _LINK.findall(body))
    local = (path for path in paths if not re.match(r"[a-zA-Z][\w+.-]*:|//", path))
    return list(dict.fromkeys(filter(None, map(str.strip, (*_WIKILINK.findall(body), *local)))))


def inline_tags(body: str) -> Iterator[str]:
    for line in _prose(body) if "#" in body else ():
        yield from (tag for tag in _TAG.findall(re.sub("`[^`]*`", "`", line)) if not tag.isdigit())


def heading(body: str) -> str:
    """The top-level heading that *body* opens with."""
    found = re.match(r"#[ \t]+(.*)", body.lstrip())
    return found[1].strip() if found else ""


def _prose(body: str) -> Iterator[str]:
    fence = ""
    for line in body.split("\n"):
        marks = found[1] if (found := _FENCE.match(line)) else ""
        if fence:
            fence = "" if marks.startswith(fence) else fence
        elif marks:
            fence = marks
        elif not line.startswith(("    ", "\t")) or line.lstrip().startswith(("-", "*", "+")):
            yield line
